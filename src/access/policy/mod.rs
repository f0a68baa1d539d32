//! Holds a state to the policies, today and on the day after each grant expires.
//!
//! `docs/policies.md` says what each requirement means.

mod explain;
mod judge;
mod roster;
mod rule;
mod standing;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::Date;

use self::judge::Judge;
use self::roster::Roster;
use self::rule::Rule;
use super::{Side, Viewer};
use crate::model::{Diagnostic, Login, Place, Policy, Spot, State, TenantSpec, User};

/// What becomes of grants that cannot be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unknowns {
    /// Offline, where only what the manifests say is checked.
    Pass,
    Fail,
}

/// One tenant to hold to its policies.
pub struct PolicyCheck<'a> {
    pub policies: &'a [Arc<Policy>],
    /// For each person's `until`, past which they see nothing.
    pub spec: &'a TenantSpec,
    pub after: &'a State,
    /// What is live, where a breach that it has too need not stop the plan.
    pub before: Option<&'a State>,
    pub unknowns: Unknowns,
    pub today: Date,
}

pub struct Breach<'a> {
    pub policy: &'a Policy,
    pub login: &'a Login,
    /// How they break it, as the rest of a sentence about them.
    pub how: String,
    /// The day on which it starts, if that is after today.
    pub from: Option<Date>,
    /// It is live already, and the plan makes it no worse.
    pub is_standing: bool,
}

#[derive(Default)]
pub struct PolicyResults<'a> {
    pub breaches: Vec<Breach<'a>>,
    /// Values of policies that do not fit their column here.
    pub problems: Vec<Diagnostic>,
    /// How many people each written policy covers.
    pub covered: BTreeMap<Spot, usize>,
    /// A datamart grant could change the result, so it is sure only if those were read.
    pub needs_datamarts: bool,
}

impl<'a> PolicyCheck<'a> {
    pub fn run(&self, viewer: Viewer<'a>, is_exempt: impl Fn(&Login) -> bool) -> PolicyResults<'a> {
        let mut results = PolicyResults::default();
        if self.policies.is_empty() {
            return results;
        }
        let (state, catalogue) = (self.after, viewer.catalogue);
        let rules = self.policies.iter().map(|p| Rule::new(p, catalogue));
        let (rules, problems): (Vec<_>, Vec<_>) = rules.partition_result();
        let problems = problems.into_iter().map(|problem| *problem);
        let place = |p: &Diagnostic| p.at.as_ref().map(Place::spot);
        results.problems = problems.unique_by(place).collect();

        let roster = Roster::new(state, is_exempt);
        let side = Side::new(state);
        let mut judge = Judge {
            viewer,
            unknowns: self.unknowns,
        };
        let before = LazyCell::new(|| self.before.map(Side::new));
        // For each person, the last written policy that has counted them.
        let mut counted = vec![None; roster.people.len()];
        for rule in &rules {
            let policy = rule.policy;
            let covered = results.covered.entry(policy.spot()).or_default();
            for at in roster.chosen(&policy.who) {
                let person @ (login, user) = roster.people[at];
                *covered += usize::from(counted[at].replace(policy.spot()) != Some(policy.spot()));
                if (policy.waivers.as_ref()).is_some_and(|all| all.excuse(login, self.today)) {
                    continue;
                }
                results.needs_datamarts |= policy.needs_datamarts();
                for day in self.days(&side, login, user) {
                    let case = judge.case(&side, person, day);
                    let shortfalls = judge.shortfalls(rule, &case);
                    if shortfalls.is_empty() {
                        // A datamart grant could open a table that is out of their reach.
                        let mut tables = rule.tables.iter();
                        results.needs_datamarts = results.needs_datamarts
                            || tables.any(|table| judge.most(&case.view, table.label).is_none());
                        continue;
                    }
                    let how = explain::explain(&judge, rule, &case, &shortfalls);
                    let is_standing = (before.as_ref()).is_some_and(|before| {
                        self.is_standing(&mut judge, rule, person, [before, &side])
                    });
                    // A datamart grant may be the very filter that the policy asks for.
                    results.needs_datamarts = true;
                    results.breaches.push(Breach {
                        policy,
                        login,
                        how,
                        from: (day > self.today).then_some(day),
                        is_standing,
                    });
                    break;
                }
            }
        }
        results
    }

    fn days(
        &self,
        side: &Side<'a>,
        login: &Login,
        user: &'a User,
    ) -> impl Iterator<Item = Date> + use<> {
        let mut later = side.later_days(login, user, self.today);
        later.retain(|day| self.spec.until(login).is_none_or(|last| *day <= last));
        [self.today].into_iter().chain(later)
    }

    fn is_standing(
        &self,
        judge: &mut Judge<'a>,
        rule: &'a Rule<'a>,
        (login, user): (&'a Login, &'a User),
        [old_side, side]: [&Side<'a>; 2],
    ) -> bool {
        let Some(old) = old_side.state.users.get(login) else {
            return false;
        };
        let days = self
            .days(old_side, login, old)
            .merge(self.days(side, login, user));
        let groups = old_side.groups_of(old).map(|(_, group)| &group.name);
        rule.policy.who.takes_member_of(&groups.collect_vec())
            && days.dedup().all(|day| {
                let before = judge.case(old_side, (login, old), day);
                let after = judge.case(side, (login, user), day);
                standing::is_no_worse(judge, rule, &before, &after)
            })
    }
}
