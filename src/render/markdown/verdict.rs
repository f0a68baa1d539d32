//! The top of a comment: the verdict in one line, and the totals.

use super::tenants::Progress;
use crate::access::Verdict;
use crate::plan::{Origin, Plan, Status, offline};
use crate::render::diagnostics::GroupedDiagnostic;
use crate::render::words::{self, count};
use crate::render::{Verb, text};

/// How a pipeline finds its comment again, to edit it in place.
const MARKER: &str = "<!-- horus-sync -->";

pub fn of(plan: &Plan, verb: Verb, warnings: &[&GroupedDiagnostic]) -> String {
    let tenants = || plan.tenants.iter();
    let held = tenants().flat_map(|tenant| tenant.held_by()).count();
    let mut lines = tenants().flat_map(|tenant| &tenant.access);
    let needs_a_look = !warnings.is_empty()
        || tenants().any(|tenant| !tenant.risks.is_empty())
        || lines.any(|line| line.comparison.verdict != Verdict::Narrower);
    let (icon, state) = if plan.has_problems() {
        ("❌", "Failed".to_owned())
    } else if held > 0 {
        ("⛔", format!("Held by {}", count(held, "risk", "risks")))
    } else if plan.summary().changes() == 0 {
        (if needs_a_look { "⚠️" } else { "✅" }, "No changes".into())
    } else if verb == Verb::Apply {
        ("✅", "Applied".into())
    } else {
        (if needs_a_look { "⚠️" } else { "✅" }, "To review".into())
    };
    let facts = facts(plan, verb, warnings).join("; ");
    let colon = if facts.is_empty() { "" } else { ": " };
    let (command, totals) = match verb {
        Verb::Diff => ("diff", words::totals(plan)),
        Verb::Plan => ("plan", words::totals(plan)),
        Verb::Apply => ("apply", text::writes(plan)),
    };
    let statuses = words::statuses(plan);
    let totals = match (plan.has_problems(), plan.tenants.is_empty()) {
        (true, true) => "stopped before it looked at any tenant".into(),
        (true, false) if verb != Verb::Apply => {
            format!("incomplete until the errors are fixed; so far, {totals}. Tenants: {statuses}")
        }
        _ => format!("{totals}. Tenants: {statuses}"),
    };
    let drift = drift(plan);
    format!(
        "## {icon} {state}{colon}{facts}\n\n`horus-sync {command}`: {totals}.{drift}\n\n{MARKER}\n\n"
    )
}

fn facts(plan: &Plan, verb: Verb, warnings: &[&GroupedDiagnostic]) -> Vec<String> {
    let tenants = || plan.tenants.iter();
    let all_happens = tenants().all(|tenant| Progress::of(tenant, verb) == Progress::AsShown);
    let effect = match all_happens {
        true => words::effect(plan).or_else(|| {
            // A risk or a warning may be about people whom the report cannot list.
            let is_sure = !plan.has_problems()
                && warnings.is_empty()
                && tenants().all(|t| t.risks.is_empty());
            (is_sure && plan.summary().changes() > 0).then(|| "nobody's access changes".into())
        }),
        false => {
            let applied = plan.count(Status::Applied);
            Some(count(applied, "tenant applied", "tenants applied"))
        }
    };
    let accepted = tenants().flat_map(|t| &t.risks).filter(|r| r.allowed);
    let general = plan.warnings.iter();
    let dropped = general
        .chain(tenants().flat_map(|tenant| &tenant.warnings))
        .filter(|warning| warning.code == offline::NO_LONGER_MANAGED);
    let others = warnings.iter().map(|told| told.diagnostic.code);
    let others = others.filter(|code| *code != offline::NO_LONGER_MANAGED);
    let counts = [
        (accepted.count(), "risk accepted", "risks accepted"),
        (
            dropped.count(),
            "tenant is no longer managed",
            "tenants are no longer managed",
        ),
        (others.count(), "warning", "warnings"),
    ];
    let counts = counts.into_iter().filter(|(n, ..)| *n > 0);
    let counts = counts.map(|(n, one, many)| count(n, one, many));
    effect.into_iter().chain(counts).collect()
}

fn drift(plan: &Plan) -> String {
    let changes = plan.tenants.iter().flat_map(|tenant| &tenant.changes);
    match changes.filter(|c| c.origin == Some(Origin::Drift)).count() {
        0 => String::new(),
        n => format!(
            " **Drift:** {} not from this revision: HorusBI already differed from the manifests.",
            count(n, "change is", "changes are")
        ),
    }
}
