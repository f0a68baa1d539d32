//! The planner's writes, applied to a tenant in memory so that every subset can be judged.

use std::collections::{BTreeMap, BTreeSet};

use horus_sync::access::Verdict;
use horus_sync::model::{Desired, Holder, Login, State, Write};
use horus_sync::plan::{Kind, TenantPlan};
use itertools::Itertools;

use super::generate::{self, Generator, Operators};
use super::seeds;
use super::simulate::{Bench, after, read_back};

struct Case {
    seed: u64,
    before: State,
    desired: Desired,
    plan: TenantPlan,
    after: State,
}

impl Case {
    fn new(bench: &Bench, seed: u64, (old, new): (generate::Tenant, generate::Tenant)) -> Self {
        let (before, desired) = (bench.build(&old), bench.load(&new));
        let plan = bench.plan(&before, &desired, None);
        let after = after(&before, plan.steps.waves.iter().flatten());
        Self {
            seed,
            before,
            desired,
            plan,
            after,
        }
    }

    fn random(bench: &Bench, seed: u64, operators: Operators) -> Self {
        Self::new(bench, seed, Generator::new(seed, operators).pair())
    }

    /// For each seed, a usual case and a tangled one.
    fn of_both_kinds(bench: &Bench, usual: u64) -> impl Iterator<Item = Self> {
        seeds(usual).flat_map(move |seed| {
            let tangled = Self::new(
                bench,
                seed,
                Generator::new(seed, Operators::All).tangled(true).pair(),
            );
            [Self::random(bench, seed, Operators::All), tangled]
        })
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
    fn over_exposed(&self, bench: &Bench, waves: &[Vec<Write>]) -> Option<String> {
        for login in self.people() {
            let limits = [&self.before, &self.after].map(|state| bench.sight(state, login));
            let mut state = self.before.clone();
            for (number, wave) in (1..).zip(waves) {
                let relevant = wave.iter().filter(|write| self.reaches(write, login));
                for subset in relevant.powerset().skip(1) {
                    let sight = bench.sight(&after(&state, subset.iter().copied()), login);
                    if !limits.iter().any(|limit| sight.within(limit)) {
                        return Some(format!(
                            "seed {}: {login} in wave {number}, after {subset:#?}",
                            self.seed
                        ));
                    }
                }
                state = after(&state, wave);
            }
        }
        None
    }
}

/// Checks every verdict against the rows, and returns how many of how many are `unknown`.
fn judge_verdicts(operators: Operators) -> (usize, usize) {
    let bench = Bench::new();
    let mut all = Vec::new();
    for case in seeds(500).map(|seed| Case::random(&bench, seed, operators)) {
        let lines = case.plan.access.iter();
        let verdicts = lines.flat_map(|line| {
            line.people
                .iter()
                .map(|p| (&p.login, line.comparison.verdict))
        });
        let verdicts: BTreeMap<_, _> = verdicts.collect();
        for login in case.people() {
            let (old, new) = (
                bench.sight(&case.before, login),
                bench.sight(&case.after, login),
            );
            let truth = match (!new.within(&old), !old.within(&new)) {
                (false, false) => None,
                (true, false) => Some(Verdict::Wider),
                (false, true) => Some(Verdict::Narrower),
                (true, true) => Some(Verdict::Mixed),
            };
            let said = verdicts.get(login).copied();
            assert!(
                said == truth || said == Some(Verdict::Unknown),
                "seed {}: {login} is {truth:?}, not {said:?}",
                case.seed
            );
        }
        all.extend(verdicts.into_values());
    }
    assert!(
        all.iter().unique().count() >= 3,
        "the edits are too tame: {:?}",
        all.iter().counts()
    );
    (
        all.iter()
            .filter(|verdict| **verdict == Verdict::Unknown)
            .count(),
        all.len(),
    )
}

#[test]
fn no_verdict_is_contradicted_and_few_are_unknown() {
    let (unknown, all) = judge_verdicts(Operators::All);
    println!("{unknown} of {all} verdicts are unknown");
    assert!(unknown * 10 < all, "{unknown} of {all}");
}

#[test]
fn no_verdict_on_sets_is_unknown() {
    assert_eq!(judge_verdicts(Operators::Sets).0, 0);
}

#[test]
fn no_subset_of_a_wave_over_exposes_anyone() {
    let bench = Bench::new();
    let mut splits = 0;
    for case in Case::of_both_kinds(&bench, 500) {
        if let Some(fault) = case.over_exposed(&bench, &case.plan.steps.waves) {
            panic!("{fault}");
        }
        splits += case
            .plan
            .changes
            .iter()
            .filter(|change| change.split)
            .count();
    }
    assert!(splits > 0, "no case needed a split");
}

#[test]
fn plain_dependency_order_is_caught() {
    let bench = Bench::new();
    let cases = seeds(100).map(|seed| Case::random(&bench, seed, Operators::All));
    let caught = cases.filter(|case| {
        // Each object's last write: groups, then users, then their datamart grants, then removals.
        let mut waves = vec![Vec::new(); 5];
        let writes = case.plan.steps.waves.iter().flatten();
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
        case.over_exposed(&bench, &waves).is_some()
    });
    let caught = caught.count();
    println!("plain dependency order over-exposes someone in {caught} cases");
    assert!(caught >= 5, "only {caught}");
}

#[test]
fn small_edits_cost_few_extra_writes() {
    let bench = Bench::new();
    let (mut writes, mut objects) = (0, 0);
    for seed in seeds(500) {
        let mut generator = Generator::new(seed, Operators::All);
        let old = generator.tenant();
        let new = generator.edited(&old, 3);
        let plan = Case::new(&bench, seed, (old, new)).plan;
        writes += plan.steps.len();
        for change in &plan.changes {
            // In a datamart, each grant is an object of its own.
            let grants = change
                .fields
                .iter()
                .map(|field| (&field.holder, &field.table));
            objects += if change.kind == Kind::Datamart {
                grants.unique().count()
            } else {
                1
            };
        }
    }
    println!("{writes} writes for {objects} changed objects");
    assert!(
        objects > 0 && writes * 10 <= objects * 11,
        "{writes} writes for {objects} objects"
    );
}

#[test]
fn a_run_stopped_after_any_write_is_finished_by_the_next() {
    let bench = Bench::new();
    for case in Case::of_both_kinds(&bench, 100) {
        let writes = case.plan.steps.waves.concat();
        let accepted = case
            .plan
            .risks
            .iter()
            .map(|risk| risk.token())
            .collect_vec();
        for sent in 1..=writes.len() {
            let context = format!("seed {}, stopped after {sent} writes", case.seed);
            let stopped = read_back(&after(&case.before, &writes[..sent]));
            let again = bench.plan(&stopped, &case.desired, case.plan.steps.target.as_deref());
            let new_risk = again
                .held_by()
                .find(|risk| !accepted.contains(&risk.token()));
            assert!(new_risk.is_none(), "{context}: {new_risk:?}");
            let finished = read_back(&after(&stopped, again.steps.waves.iter().flatten()));
            let last = bench.plan(&finished, &case.desired, None);
            assert!(
                last.steps.is_empty() && last.changes.is_empty(),
                "{context}: {:?}",
                last.changes
            );
            for login in case.people() {
                let same = bench.sight(&finished, login) == bench.sight(&case.after, login);
                assert!(same, "{context}: {login} ends up elsewhere");
            }
        }
    }
}
