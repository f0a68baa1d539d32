//! Who sees more and who sees less, each effect told once for all the tenants that have it.

use itertools::Itertools;

use super::budget::{Budget, folded, list};
use super::escape::{code, place, prose};
use super::tenants::{self, Progress, alike};
use crate::access::{Verdict, some_of};
use crate::model::Place;
use crate::plan::{AccessChange, Cause, Plan, TenantPlan};
use crate::render::{Verb, words};

/// The same effect, for the same reasons, in one tenant or more.
type Group<'a> = Vec<(&'a TenantPlan, &'a AccessChange, Progress)>;

pub struct Lines<'a> {
    more: Vec<Group<'a>>,
    less: Vec<Group<'a>>,
}

impl<'a> Lines<'a> {
    pub fn of(plan: &'a Plan, verb: Verb) -> Self {
        let all = plan.tenants.iter();
        let all = all.flat_map(|tenant| with_progress(tenant, verb));
        let mut groups = alike(all, |&(_, line, progress)| {
            (&line.comparison, &line.causes, progress)
        });
        // A day of onboarding must not bury what changes for someone who is already there.
        groups.sort_by_key(|group| {
            group.first().map(|(_, line, _)| {
                let moves = matches!(line.causes.first(), Some(Cause::Added | Cause::Removed));
                (moves, line.comparison.verdict)
            })
        });
        let narrows =
            |(_, line, _): &(_, &AccessChange, _)| line.comparison.verdict == Verdict::Narrower;
        let (less, more) = groups
            .into_iter()
            .partition(|group| group.iter().all(narrows));
        Self { more, less }
    }

    pub fn more(&self, budget: &mut Budget) -> String {
        let noun = ("person who may see more", "people who may see more");
        list(
            "Who sees more",
            &budget.fit(&self.more, noun, headcount, bullet),
        )
    }

    pub fn less(&self, budget: &mut Budget) -> String {
        let noun = ("person who sees less", "people who see less");
        let bullets = budget.fit(&self.less, noun, headcount, bullet);
        let people = self.less.iter().take(bullets.len()).map(headcount).sum();
        match bullets.is_empty() {
            true => String::new(),
            false => {
                let summary = words::count(people, "person", "people");
                format!(
                    "### Who sees less\n\n{}",
                    folded(&summary, &bullets.concat())
                )
            }
        }
    }
}

fn with_progress(
    tenant: &TenantPlan,
    verb: Verb,
) -> impl Iterator<Item = (&TenantPlan, &AccessChange, Progress)> {
    let of_person = Progress::of(tenant, verb).by_person(tenant);
    tenant.access.iter().map(move |line| {
        let mut each = line.people.iter().map(|person| of_person(&person.login));
        let short = each.find(|progress| *progress != Progress::AsShown);
        (tenant, line, short.unwrap_or(Progress::AsShown))
    })
}

fn headcount(group: &Group) -> usize {
    group.iter().map(|(_, line, _)| line.people.len()).sum()
}

fn bullet(group: &Group) -> String {
    let Some((_, line, progress)) = group.first() else {
        return String::new();
    };
    let people = group
        .iter()
        .flat_map(|(_, line, _)| &line.people)
        .collect_vec();
    let logins = code(&some_of(people.iter().map(|person| &person.login)));
    let who = match people.len() {
        1 => logins,
        n => format!("**{n} people** ({logins})"),
    };
    let verdict = line.comparison.verdict;
    let caution = match verdict {
        Verdict::Wider | Verdict::Narrower => "",
        Verdict::Mixed => ", both gaining and losing",
        Verdict::Unknown => ", with an effect that cannot be worked out",
    };
    let differences = line.comparison.differences.iter();
    let differences: String = differences
        .filter(|_| line.causes != [Cause::Removed])
        .map(|difference| format!("  - {}\n", code(&words::difference(difference))))
        .collect();
    let (symbol, progress) = (words::symbol(verdict), progress.prefix());
    let tenants = tenants::some(group.iter().map(|(tenant, ..)| *tenant));
    let why = prose(&words::causes(&line.causes));
    let at = people.first().and_then(|person| person.at.clone());
    // Each of a crowd has a row of their own.
    let at = at.map(|at| Place {
        row: at.row.filter(|_| people.len() == 1),
        ..at
    });
    let place = place(at.as_ref());
    format!(
        "- {symbol} {progress}{who} in {tenants}{caution}\n{differences}  - Why: {why}{place}\n"
    )
}
