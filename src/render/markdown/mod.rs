//! A plan as one pull request comment: the verdict, errors, risks, guards, data sources and who
//! sees more, then the rest, folded.

mod access;
mod budget;
mod bullet;
mod changes;
mod escape;
mod guards;
mod notes;
mod risks;
mod tenants;
mod verdict;

use self::budget::{Budget, folded, list};
use super::diagnostics::{self, Severity};
use super::{Context, Verb, count};
use crate::plan::{Plan, offline};

/// Errors that get room before even the risks: enough to say why the report may be wrong.
const FIRST_ERRORS: usize = 5;

/// Sections get their room in order of importance, which is not quite the order of reading.
pub fn plan(plan: &Plan, context: Context) -> String {
    let verb = context.verb;
    let told = diagnostics::of_plan(plan);
    let (errors, warnings): (Vec<_>, Vec<_>) =
        told.iter().partition(|t| t.severity == Severity::Error);
    let verdict = verdict::of(plan, verb, &warnings);
    let (doubts, warnings): (Vec<_>, Vec<_>) = warnings
        .iter()
        .partition(|told| offline::MAY_WIDEN.contains(&told.diagnostic.code));
    let errors = notes::bullets("❌", &errors);
    let (first_errors, other_errors) = errors.split_at(errors.len().min(FIRST_ERRORS));
    let (more, less) = access::bullets(plan, verb);
    let people_who_lose = less.iter().map(|bullet| bullet.count).sum();

    let budget = &mut Budget::after(&verdict);
    let [first_errors] = budget.fit_rarest([(first_errors, ("error", "errors"))]);
    let risks = risks::section(plan, context.today, budget);
    let [guards, sources, more, doubts] = budget.fit_rarest([
        (
            &guards::guards(plan),
            ("change to a guard", "changes to guards"),
        ),
        (
            &guards::data_sources(plan, verb),
            ("change to a data source", "changes to data sources"),
        ),
        (
            &more,
            ("person who may see more", "people who may see more"),
        ),
        (&notes::bullets("?", &doubts), ("warning", "warnings")),
    ]);
    let [other_errors] = budget.fit_rarest([(other_errors, ("error", "errors"))]);
    let stopped = match verb {
        Verb::Diff | Verb::Plan => tenants::offboarding(plan, budget),
        Verb::Apply => tenants::unfinished(plan, budget),
    };
    let [shown_warnings, less] = budget.fit_rarest([
        (&notes::bullets("⚠️", &warnings), ("warning", "warnings")),
        (&less, ("person who sees less", "people who see less")),
    ]);
    let fold = |heading: &str, summary: String, bullets: Vec<String>| match bullets.is_empty() {
        true => String::new(),
        false => format!("### {heading}\n\n{}", folded(&summary, &bullets.concat())),
    };
    [
        verdict,
        list("Errors", &first_errors),
        folded(
            &count(other_errors.len(), "more error", "more errors"),
            &other_errors.concat(),
        ),
        risks,
        list("Guards", &guards),
        list("Data sources", &sources),
        list("Who sees more", &[doubts, more].concat()),
        stopped,
        fold(
            "Warnings",
            count(warnings.len(), "warning", "warnings"),
            shown_warnings,
        ),
        fold(
            "Who sees less",
            count(people_who_lose, "person", "people"),
            less,
        ),
        changes::section(plan, verb, budget),
        changes::resends(plan, verb, budget),
        budget.closing_note(),
    ]
    .concat()
}
