//! What closes a report: the consent to paste, and the totals.

use itertools::{Itertools, chain};
use jiff::ToSpan;
use jiff::civil::Date;

use super::{clean, count};
use crate::access::Verdict;
use crate::plan::{Plan, Status, TenantPlan, ToldBy};

/// How long the consent that a report proposes lasts: time enough for a review.
const CONSENT_DAYS: i32 = 7;

/// One line of `allow:`, indented, that accepts the risk for a week.
pub fn consent_line(token: String, today: Date) -> String {
    let plain = token
        .chars()
        .all(|c| c.is_alphanumeric() || " :@._-+/".contains(c))
        && !token.contains(": ")
        && !token.ends_with([':', ' ']);
    let key = if plain {
        token
    } else {
        serde_json::Value::from(token).to_string()
    };
    let last_day = today.saturating_add(CONSENT_DAYS.days());
    format!("  {}: {last_day}", clean(&key))
}

/// "2 to create, 1 to update, 0 to delete", and the resends if there are any.
pub fn totals(plan: &Plan) -> String {
    let summary = plan.summary();
    let (create, update, delete) = (summary.create, summary.update, summary.delete);
    let changes = match summary.changes() {
        0 => "no changes".into(),
        _ => format!("{create} to create, {update} to update, {delete} to delete"),
    };
    match summary.resend {
        0 => changes,
        resend => format!("{changes}; {resend} to resend"),
    }
}

pub const PULL_EDITS: &str =
    "If the console is right, accept nothing: `horus-sync pull` puts its edits in the manifests.";

pub const KEPT_EDITS: &str = "Console edits that stay";

/// Says where a console edit would pass for a change, if any tenant has such changes.
pub fn no_history(plan: &Plan) -> Option<String> {
    let is_blind = |tenant: &&TenantPlan| {
        tenant.told_by == Some(ToldBy::Nothing)
            && tenant.changes.iter().any(|c| c.target().is_some())
    };
    let tenants = match plan.tenants.iter().filter(is_blind).count() {
        0 => return None,
        n => count(n, "tenant has", "tenants have"),
    };
    Some(format!(
        "{tenants} no history yet, so an edit made in the console counts as a change like any other."
    ))
}

/// "1 applied, 2 unchanged".
pub fn statuses(plan: &Plan) -> String {
    let all = [
        Status::Failed,
        Status::Held,
        Status::Pending,
        Status::Applied,
        Status::Unchanged,
    ];
    let counts = all.map(|status| (plan.count(status), status.as_str()));
    let counts = chain(counts, plan.unmanaged.map(|n| (n, "unmanaged")));
    let counts = counts.filter(|(n, _)| *n > 0);
    let text = counts.map(|(n, word)| format!("{n} {word}")).join(", ");
    if text.is_empty() { "none".into() } else { text }
}

/// "1 person sees more, 12 see less"; `None` where nobody's access changes.
pub fn effect(plan: &Plan) -> Option<String> {
    let headcounts = plan.tenants.iter().flat_map(TenantPlan::headcounts);
    let people = headcounts.into_grouping_map().sum();
    let parts = people.into_iter().sorted().map(|(verdict, n)| {
        let (one, many) = match verdict {
            Verdict::Wider => ("person sees more", "people see more"),
            Verdict::Mixed => ("person gains and loses", "people gain and lose"),
            Verdict::Unknown => ("person may see more", "people may see more"),
            Verdict::Narrower => ("person sees less", "people see less"),
        };
        count(n, one, many)
    });
    Some(parts.format(", ").to_string()).filter(|text| !text.is_empty())
}
