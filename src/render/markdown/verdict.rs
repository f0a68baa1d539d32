//! The top of a comment: the verdict in one line, and the totals.

use itertools::Itertools;

use super::tenants::Completion;
use crate::plan::{Guard, GuardChange, Kind, Origin, Plan, Status, offline};
use crate::render::diagnostics::GroupedDiagnostic;
use crate::render::words::{self, count};
use crate::render::{Verb, text};

/// How a pipeline finds its comment again, to edit it in place.
const MARKER: &str = "<!-- horus-sync -->";

pub fn of(plan: &Plan, verb: Verb, warnings: &[&GroupedDiagnostic]) -> String {
    let tenants = || plan.tenants.iter();
    let held = tenants().flat_map(|tenant| tenant.held_by()).count();
    let by_promise = if plan.is_green() { "✅" } else { "⚠️" };
    let writes = plan.summary().changes() > 0;
    let (icon, state) = if plan.is_incomplete() {
        ("❌", "Failed".to_owned())
    } else if plan.has_problems() {
        ("❌", "Breaches that are live already".to_owned())
    } else if held > 0 {
        ("⛔", format!("Held by {}", count(held, "risk", "risks")))
    } else if verb == Verb::Apply && writes {
        ("✅", "Applied".into())
    } else if writes || !plan.review.guards.is_empty() || words::effect(plan).is_some() {
        (by_promise, "To review".into())
    } else {
        (by_promise, "No changes".into())
    };
    let facts = facts(plan, verb, warnings).join("; ");
    let colon = if facts.is_empty() { "" } else { ": " };
    let (command, totals) = match verb {
        Verb::Diff => ("diff", words::totals(plan)),
        Verb::Plan => ("plan", words::totals(plan)),
        Verb::Apply => ("apply", text::writes(plan)),
    };
    let statuses = words::statuses(plan);
    let totals = match (plan.is_incomplete(), plan.tenants.is_empty()) {
        (true, true) => "stopped before it looked at any tenant".into(),
        (true, false) if verb != Verb::Apply => {
            format!("incomplete until the errors are fixed; so far, {totals}. Tenants: {statuses}")
        }
        _ => format!("{totals}. Tenants: {statuses}"),
    };
    let no_history = words::no_history(plan).map_or_default(|note| format!(" {note}"));
    let (drift, commits) = (drift(plan) + &no_history, commits(plan));
    format!(
        "## {icon} {state}{colon}{facts}\n\n`horus-sync {command}`: {totals}.{drift}{commits}\n\n{MARKER}\n\n"
    )
}

fn facts(plan: &Plan, verb: Verb, warnings: &[&GroupedDiagnostic]) -> Vec<String> {
    let tenants = || plan.tenants.iter();
    let all_happens = tenants().all(|tenant| Completion::of(tenant, verb) == Completion::AsShown);
    let waits = verb == Verb::Apply && plan.count(Status::Held) > 0;
    let effect = match all_happens && !waits {
        true => words::effect(plan).or_else(|| {
            // Unless the plan is green, a change may reach people whom the report cannot list.
            let is_sure = plan.is_green() && plan.summary().changes() > 0;
            is_sure.then(|| "nobody's access changes".into())
        }),
        false => {
            let applied = plan.count(Status::Applied);
            Some(count(applied, "tenant applied", "tenants applied"))
        }
    };
    let accepted = tenants().flat_map(|t| &t.risks).filter(|r| r.allowed);
    let guards = || plan.review.guards.iter();
    let is_dropped = |change: &&GuardChange| change.guard == Guard::Dropped(Kind::Tenant, None);
    let dropped = guards().filter(is_dropped).count();
    let weaker = guards().filter(|change| change.weaker && !is_dropped(change));
    let weaker = weaker.unique_by(|change| (change.tenant.is_some(), &change.guard));
    let others = guards().filter(|change| !change.weaker);
    let others = others.unique_by(|change| &change.guard);
    let repointed = tenants().filter(|t| !t.preview && plan.data_sources(t).next().is_some());
    let is_unreadable = warnings
        .iter()
        .any(|told| told.diagnostic.code == offline::BASE_INVALID);
    let unreadable = is_unreadable.then(|| "the base cannot be read in full".into());
    let counts = [
        (
            dropped,
            "tenant is no longer managed",
            "tenants are no longer managed",
        ),
        (weaker.count(), "guard gets weaker", "guards get weaker"),
        (others.count(), "guard changes", "guards change"),
        (
            repointed.count(),
            "tenant's data source changes",
            "tenants' data sources change",
        ),
        (accepted.count(), "risk accepted", "risks accepted"),
        (warnings.len(), "warning", "warnings"),
    ];
    let counts = counts.into_iter().filter(|(n, ..)| *n > 0);
    let counts = counts.map(|(n, one, many)| count(n, one, many));
    unreadable.into_iter().chain(effect).chain(counts).collect()
}

/// The hosts shorten a whole commit id, and make it a link.
fn commits(plan: &Plan) -> String {
    let mut text = String::new();
    if let Some(commit) = &plan.review.commit {
        let edits = words::only_if(commit.is_edited, ", with edits that are not committed");
        text += &format!(" Commit: {}{edits}.", commit.id);
    }
    if let Some(id) = &plan.review.base_commit {
        text += &format!(" Base: {id}.");
    }
    text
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
