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

use self::budget::{Budget, Noun, folded, headed, list};
use super::diagnostics::{self, Severity};
use super::{Context, Verb, count};
use crate::plan::{Plan, offline};

/// Errors that get room before even the risks: enough to say why the report may be wrong.
const FIRST_ERRORS: usize = 5;

const ERRORS: Noun = ("error", "errors");
const WARNINGS: Noun = ("warning", "warnings");
const GUARDS: Noun = ("change to a guard", "changes to guards");
const SOURCES: Noun = ("change to a data source", "changes to data sources");
const MORE: Noun = ("person who may see more", "people who may see more");
const LESS: Noun = ("person who sees less", "people who see less");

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
    let mut errors = notes::bullets("❌", &errors);
    let other_errors = errors.split_off(errors.len().min(FIRST_ERRORS));
    let (more, less) = access::bullets(plan, verb);
    let people_who_lose = less.iter().map(|bullet| bullet.count).sum();

    let budget = &mut Budget::after(&verdict);
    let first_errors = budget.fit(errors, ERRORS);
    let risks = risks::section(plan, context, budget);
    let [guards, sources, more, doubts] = budget.share([
        (guards::guards(plan), GUARDS),
        (guards::data_sources(plan, verb), SOURCES),
        (more, MORE),
        (notes::bullets("?", &doubts), WARNINGS),
    ]);
    let other_errors = budget.fit(other_errors, ERRORS);
    let stopped = match verb {
        Verb::Diff | Verb::Plan => tenants::offboarding(plan, budget),
        Verb::Apply => tenants::unfinished(plan, budget),
    };
    let shown_warnings = notes::bullets("⚠️", &warnings);
    let [shown_warnings, less] = budget.share([(shown_warnings, WARNINGS), (less, LESS)]);
    let fold = |heading, n, (one, many): Noun, bullets: Vec<String>| {
        headed(heading, folded(&count(n, one, many), &bullets.concat()))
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
        fold("Warnings", warnings.len(), WARNINGS, shown_warnings),
        fold("Who sees less", people_who_lose, ("person", "people"), less),
        changes::section(plan, verb, budget),
        changes::kept_edits(plan, budget),
        changes::resends(plan, verb, budget),
        tenants::safeguards(plan, verb, budget),
        budget.closing_note(),
    ]
    .concat()
}
