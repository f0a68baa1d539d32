//! A plan as one pull request comment: the verdict, risks, who sees more, then folded details.

mod access;
mod budget;
mod changes;
mod escape;
mod notes;
mod risks;
mod tenants;
mod verdict;

use self::budget::Budget;
use super::diagnostics::{self, Severity};
use super::{Context, Verb};
use crate::plan::Plan;

/// Sections are made in order of importance, for the first to be made is the last to be cut.
pub fn plan(plan: &Plan, context: Context) -> String {
    let verb = context.verb;
    let told = diagnostics::of_plan(plan);
    let (errors, warnings): (Vec<_>, Vec<_>) =
        told.iter().partition(|t| t.severity == Severity::Error);
    let lines = access::Lines::of(plan, verb);

    let verdict = verdict::of(plan, verb, &warnings);
    let budget = &mut Budget::after(&verdict);
    let first_errors = notes::first_errors(&errors, budget);
    let risks = risks::section(plan, context.today, budget);
    let other_errors = notes::other_errors(&errors, budget);
    let stopped = match verb {
        Verb::Diff | Verb::Plan => tenants::offboarding(plan, budget),
        Verb::Apply => tenants::unfinished(plan, budget),
    };
    let more = lines.more(budget);
    let warnings = notes::warnings(&warnings, budget);
    let less = lines.less(budget);
    let changes = changes::section(plan, verb, budget);
    let resends = changes::resends(plan, verb, budget);
    [
        verdict,
        first_errors,
        other_errors,
        risks,
        more,
        stopped,
        warnings,
        less,
        changes,
        resends,
        budget.closing_note(),
    ]
    .concat()
}
