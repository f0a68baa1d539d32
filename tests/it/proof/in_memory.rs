//! The planner's writes, applied to a tenant in memory so that every subset can be judged.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use horus_sync::access::Verdict;
use horus_sync::model::{Desired, Holder, Login, State, Write};
use horus_sync::plan::{Kind, TenantPlan};
use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::TestError;
use serde_json::{Value, json};

use super::cases::{Counter, check, runner};
use super::manifest::{Change, Edit, Manifest};
use super::simulate::{Bench, after, holdings, make_admin, read_back};
use super::strategies::{Density, Operators, any_change, change, changing, edit, tenant};
use crate::support::judge::Gain;

pub struct Case {
    pub before: State,
    desired: Desired,
    pub plan: TenantPlan,
    pub after: State,
}

impl Case {
    pub fn new(bench: &Bench, change: &Change) -> Self {
        let (mut before, desired) = (bench.build(&change.old), bench.load(&change.new));
        if let Some(login) = change.admin {
            make_admin(&mut before, login);
        }
        let plan = bench.plan(&before, &desired, None);
        Self::of(before, desired, plan)
    }

    pub fn of(before: State, desired: Desired, plan: TenantPlan) -> Self {
        let after = after(&before, plan.steps.waves.iter().flatten());
        Self {
            before,
            desired,
            plan,
            after,
        }
    }

    fn people(&self) -> BTreeSet<&Login> {
        self.before
            .users
            .keys()
            .chain(self.after.users.keys())
            .collect()
    }

    /// Whether the write can alter what this person sees, at any point.
    fn reaches(&self, write: &Write, login: &Login) -> bool {
        let group = match write {
            Write::UpdateGroup(group) | Write::CreateGroup(group) => &group.label,
            Write::DeleteGroup(label)
            | Write::GrantInDatamart {
                holder: Holder::Group(label),
                ..
            } => label,
            other => return other.login() == Some(login),
        };
        let mut sides = [&self.before, &self.after]
            .into_iter()
            .filter_map(|state| state.users.get(login));
        sides.any(|user| user.groups.contains(group))
    }

    /// Someone who, after some subset of some wave, is within neither their before nor their after.
    pub fn over_exposed(&self, bench: &Bench, waves: &[Vec<Write>]) -> Option<String> {
        for login in self.people() {
            let limits = bench.limits(&[&self.before, &self.after], login);
            let mut state = self.before.clone();
            for (number, wave) in (1..).zip(waves) {
                let relevant = wave.iter().filter(|write| self.reaches(write, login));
                for subset in relevant.powerset().skip(1) {
                    let partly = after(&state, subset.iter().copied());
                    if let Some(excess) = limits.excess(&holdings(&partly, login)) {
                        let writes = subset.iter().format("; ");
                        return Some(format!("{login} after {writes} in wave {number}: {excess}"));
                    }
                }
                state = after(&state, wave);
            }
        }
        None
    }
}

/// Checks every verdict on today against the rows, and returns how many of how many are `unknown`.
fn judge_verdicts(usual: u32, operators: Operators) -> (usize, usize) {
    let bench = Bench::new();
    let all = RefCell::new(Vec::new());
    check(usual, any_change(operators), |change| {
        let case = Case::new(&bench, &change);
        let lines = case.plan.access.iter().filter(|line| line.from.is_none());
        let verdicts = lines.flat_map(|line| {
            let people = line.people.iter();
            people.map(|person| (&person.login, line.comparison.verdict))
        });
        let verdicts: BTreeMap<_, _> = verdicts.collect();
        for login in case.people() {
            let [old, new] = [&case.before, &case.after].map(|state| bench.sights(state, login));
            let [gains, losses] = [(&new, &old), (&old, &new)].map(|(to, from)| {
                let by_reading = to.iter().zip(from);
                by_reading
                    .flat_map(|(to, from)| to.gains_over(from))
                    .collect_vec()
            });
            let verdict = |loses: bool| match (gains.is_empty(), loses) {
                (true, false) => None,
                (false, false) => Some(Verdict::Wider),
                (true, true) => Some(Verdict::Narrower),
                (false, true) => Some(Verdict::Mixed),
            };
            let truth = verdict(!losses.is_empty());
            // The model never counts on a link, so it may leave out a loss that only a link brings.
            let with_no_links = verdict(losses.iter().any(|l| !matches!(l, Gain::LinkedRows(_))));
            let said = verdicts.get(login).copied();
            // On sets, only the two readings and the tables linked to a blocked one leave doubt.
            let has_a_block = |state| {
                holdings(state, login)
                    .in_datamarts
                    .iter()
                    .any(|h| !h.allowed)
            };
            let may_be_unknown = operators == Operators::All
                || old[0] != old[1]
                || new[0] != new[1]
                || has_a_block(&case.after);
            prop_assert!(
                said == truth
                    || said == with_no_links
                    || (said == Some(Verdict::Unknown) && may_be_unknown),
                "{login} is said to be {said:?}, but gains {gains:?} and loses {losses:?}"
            );
        }
        all.borrow_mut().extend(verdicts.into_values());
        Ok(())
    });
    let counts = all.into_inner().into_iter().counts();
    assert!(counts.len() >= 3, "the edits are too tame: {counts:?}");
    let unknown = *counts.get(&Verdict::Unknown).unwrap_or(&0);
    let all = counts.values().sum();
    println!("{unknown} of {all} verdicts are unknown");
    (unknown, all)
}

#[test]
fn no_verdict_is_contradicted_and_few_are_unknown() {
    let (unknown, all) = judge_verdicts(200, Operators::All);
    assert!(unknown * 10 < all);
}

#[test]
fn a_verdict_on_sets_is_unknown_only_where_the_vendor_leaves_doubt() {
    judge_verdicts(100, Operators::Sets);
}

#[test]
fn no_subset_of_a_wave_over_exposes_anyone() {
    let bench = Bench::new();
    let splits = Counter::default();
    let cases = check(300, any_change(Operators::All), |change| {
        let case = Case::new(&bench, &change);
        splits.add(case.plan.changes.iter().any(|change| change.split));
        let fault = case.over_exposed(&bench, &case.plan.steps.waves);
        fault.map_or(Ok(()), |fault| Err(TestCaseError::fail(fault)))
    });
    println!("{splits} of {cases} cases need a split write");
    assert!(splits.get() > 0, "no case needed a split");
}

/// Each object's last write: groups, then users, then their datamart grants, then removals.
fn in_dependency_order(plan: &TenantPlan) -> Vec<Vec<Write>> {
    let mut waves = vec![Vec::new(); 5];
    let writes = plan.steps.waves.iter().flatten();
    for write in writes.rev().unique_by(ToString::to_string) {
        let wave = match write {
            Write::CreateGroup(_) | Write::UpdateGroup(_) | Write::SaveDatamart { .. } => 0,
            Write::CreateUser(_) => 1,
            Write::UpdateUser(_) => 2,
            Write::GrantInDatamart { .. } | Write::SetFunctions { .. } => 3,
            Write::RemoveUser(_) | Write::DeleteGroup(_) => 4,
        };
        waves[wave].push(write.clone());
    }
    waves
}

#[test]
fn plain_dependency_order_is_caught() {
    let bench = Bench::new();
    let caught = Counter::default();
    let cases = check(100, change(Operators::All, Density::Usual), |change| {
        let case = Case::new(&bench, &change);
        let waves = in_dependency_order(&case.plan);
        caught.add(case.over_exposed(&bench, &waves).is_some());
        Ok(())
    });
    println!("plain dependency order over-exposes someone in {caught} of {cases} cases");
    assert!(caught.get() * 10 >= cases, "only {caught} of {cases}");
}

#[test]
fn a_failure_shrinks_to_a_few_people_and_groups() {
    let bench = Bench::new();
    let result = runner(200).run(&change(Operators::All, Density::Usual), |change| {
        let case = Case::new(&bench, &change);
        let fault = case.over_exposed(&bench, &in_dependency_order(&case.plan));
        fault.map_or(Ok(()), |fault| Err(TestCaseError::fail(fault)))
    });
    let Err(TestError::Fail(fault, change)) = result else {
        panic!("{result:?}");
    };
    println!("{fault}: {change:#?}");
    let Case { before, after, .. } = Case::new(&bench, &change);
    assert!([before, after].iter().all(|s| s.holders().count() <= 5));
}

#[test]
fn small_edits_cost_few_extra_writes() {
    let bench = Bench::new();
    let [writes, objects] = <[Counter; 2]>::default();
    let edits = vec(edit(Operators::All), 1..=3).boxed();
    let changes = changing(tenant(Operators::All, Density::Usual), edits);
    check(100, changes, |change| {
        let plan = Case::new(&bench, &change).plan;
        writes.add(plan.steps.len());
        for change in &plan.changes {
            // In a datamart, each grant is an object of its own.
            let grants = change.fields.iter().map(|f| (&f.holder, &f.table));
            objects.add(match change.kind == Kind::Datamart {
                true => grants.unique().count(),
                false => 1,
            });
        }
        Ok(())
    });
    println!("{writes} writes for {objects} changed objects");
    assert!(objects.get() > 0 && writes.get() * 10 <= objects.get() * 11);
}

fn is_finished_after_any_stop(bench: &Bench, change: &Change) -> Result<(), TestCaseError> {
    let case = Case::new(bench, change);
    let writes = case.plan.steps.waves.concat();
    let accepted = case.plan.risks.iter().map(|r| r.token()).collect_vec();
    for sent in 1..=writes.len() {
        let context = format!("stopped after {}", writes[..sent].iter().format("; "));
        let stopped = read_back(&after(&case.before, &writes[..sent]));
        let again = bench.plan(&stopped, &case.desired, case.plan.steps.target.as_deref());
        let new_risk = again
            .held_by()
            .find(|risk| !accepted.contains(&risk.token()));
        prop_assert!(new_risk.is_none(), "{context}: {new_risk:?}");
        let finished = read_back(&after(&stopped, again.steps.waves.iter().flatten()));
        let last = bench.plan(&finished, &case.desired, None);
        let is_done = last.steps.is_empty() && last.changes.is_empty();
        prop_assert!(is_done, "{context}: {:?}", last.changes);
        for login in case.people() {
            let same = bench.sights(&finished, login) == bench.sights(&case.after, login);
            prop_assert!(same, "{context}: {login} ends up elsewhere");
        }
    }
    Ok(())
}

#[test]
fn a_run_stopped_after_any_write_is_finished_by_the_next() {
    let bench = Bench::new();
    check(50, any_change(Operators::All), |change| {
        is_finished_after_any_stop(&bench, &change)
    });
}

#[test]
fn a_stopped_run_that_turns_a_datamart_grant_into_a_block_needs_no_new_consent() {
    let manifest = |keys: Value| {
        let keys = keys.as_object().unwrap().clone().into_iter();
        Manifest::of(&keys.map(|(key, value)| Edit::Set(key, value)).collect_vec())
    };
    let store = json!({ "filters": { "LOJA": { "eq": "01" } } });
    let old = manifest(json!({
        "groups": { "G1": { "desks": ["Comercial"], "tables": { "Metas": store } } },
        "users": { "u0@x.com": { "groups": ["G1"], "tables": { "Vendas": store } } },
        "datamarts": { "Comercial": {
            "tables": ["Vendas", "Metas"],
            "groups": { "G1": { "Metas": {} } },
            "users": { "u0@x.com": { "Vendas": { "filters": { "VALOR": { "eq": "5" } } } } },
        } },
    }));
    let new = manifest(json!({
        "groups": { "G1": { "tables": { "Vendas": { "hide_columns": ["LOJA"] } } } },
        "users": { "u0@x.com": { "groups": [] }, "u3@x.com": { "groups": ["G1"] } },
        "datamarts": { "Comercial": {
            "tables": ["Vendas", "Metas"],
            "groups": {},
            "users": { "u0@x.com": { "Vendas": { "allowed": false, "expires": "2020-01-01" } } },
        } },
    }));
    let admin = None;
    is_finished_after_any_stop(&Bench::new(), &Change { old, new, admin }).unwrap();
}
