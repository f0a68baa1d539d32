//! Random edits in the console between applies, in a tenant that undoes them and in one that keeps
//! them.

use std::collections::BTreeSet;

use horus_sync::model::*;
use horus_sync::plan::{Fate, Object, Observed, TenantPlan};
use itertools::{Itertools, chain};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;

use super::cases::{Counter, check};
use super::in_memory::Case;
use super::manifest::{Edit, Manifest};
use super::simulate::{Bench, after, holdings, read_back};
use super::strategies::{Density, EVERY_RISK, Operators, edit, tenant};

/// A tenant, what its admin then makes of it, and what its manifest becomes meanwhile.
#[derive(Clone, Debug)]
struct Story {
    old: Manifest,
    console: Manifest,
    new: Manifest,
    keeps: bool,
}

fn story() -> impl Strategy<Value = Story> {
    let start = [Density::Usual, Density::Tangled].map(|density| tenant(Operators::All, density));
    let edits = |least| vec(edit(Operators::All), least..=5);
    let all = (
        edits(1),
        edits(0),
        prop::strategy::Union::new(start),
        any::<bool>(),
    );
    all.prop_map(|(by_hand, in_git, start, keeps)| Story {
        old: Manifest::of(&start),
        console: Manifest::of(start.iter().chain(&by_hand)),
        new: {
            let mode = keeps.then(|| Edit::Set("console_edits".into(), "keep".into()));
            Manifest::of(chain!(&start, &in_git, &mode))
        },
        keeps,
    })
}

/// The tenant in HorusBI, and its history.
#[derive(Clone)]
struct Platform<'b> {
    bench: &'b Bench,
    state: State,
    ids: Ids,
    next_id: u64,
    agreed: Option<Agreed>,
    sent: Vec<Write>,
}

impl<'b> Platform<'b> {
    /// The old manifest is applied, and then edited in the console.
    fn stage(bench: &'b Bench, story: &Story) -> Self {
        let mut platform = Self {
            bench,
            state: State::default(),
            ids: Ids::default(),
            next_id: 0,
            agreed: None,
            sent: Vec::new(),
        };
        platform.apply(&bench.load(&story.old), &every_risk());
        let by_hand = bench.plan(&platform.state, &bench.load(&story.console), None);
        platform.take(&by_hand.steps.waves.concat());
        platform
    }

    fn plan(&self, desired: &Desired, consents: &[Consent]) -> TenantPlan {
        let observed = Observed {
            agreed: self.agreed.as_ref(),
            sent_writes: &self.sent,
            remembers: true,
            ..Observed::default()
        };
        let plan = (self.bench).plan_with(&self.state, &self.ids, desired, observed, consents);
        assert!(plan.problems.is_empty(), "{:?}", plan.problems);
        plan
    }

    /// A group keeps its id when it is renamed.
    fn take(&mut self, writes: &[Write]) {
        let written = after(&self.state, writes);
        let mut ids = Ids::default();
        for (label, group) in &written.groups {
            self.next_id += 1;
            let id = self.ids.groups.get(label).copied();
            ids.groups
                .insert(group.name.clone(), id.unwrap_or(GroupId(self.next_id)));
        }
        (self.state, self.ids) = (read_back(&written), ids);
        let users = &self.state.users;
        for datamart in self.state.datamarts.values_mut() {
            (datamart.grants).retain(|(holder, _), _| match holder {
                Holder::User(login) => users.contains_key(login),
                Holder::Group(_) => true,
            });
        }
    }

    /// As `apply` does it. Returns the plan that is read back, which has only what was held.
    fn apply(&mut self, desired: &Desired, consents: &[Consent]) -> TenantPlan {
        let plan = self.plan(desired, consents);
        assert!(!plan.is_stopped(), "{:?}", plan.risks);
        let writes = plan.steps.waves.concat();
        self.agreed = plan.agreed.clone();
        self.sent.extend(writes.clone());
        self.take(&writes);
        let again = self.plan(desired, consents);
        (self.agreed, self.sent) = (again.agreed.clone(), Vec::new());
        let mut unexpected = again.clone();
        plan.drop_waiting_from(&mut unexpected);
        assert!(unexpected.changes.is_empty(), "{:?}", unexpected.changes);
        assert!(plan.is_held_by_edits() || again.changes.is_empty());
        again
    }

    fn has_namesakes(&self, plan: &TenantPlan) -> bool {
        let written = after(&self.state, plan.steps.waves.iter().flatten());
        !written.groups.values().map(|g| &g.name).all_unique()
    }
}

/// Every risk but `undo-edit`, which takes no `*`.
fn every_risk() -> Vec<Consent> {
    let tokens = EVERY_RISK.iter().map(|flag| &flag["--allow=".len()..]);
    tokens.map(|token| token.parse().unwrap()).collect()
}

fn people<'s>(states: &[&'s State]) -> BTreeSet<&'s Login> {
    states.iter().flat_map(|state| state.users.keys()).collect()
}

/// Whether the manifests say the same of all that reaches this person, live or as declared.
fn is_left_alone(login: &Login, live: &State, old: &State, new: &State) -> bool {
    let users = [live, old].map(|state| state.users.get(login));
    let mut groups = users.into_iter().flatten().flat_map(|user| &user.groups);
    old.users.get(login) == new.users.get(login)
        && old.datamarts == new.datamarts
        && groups.all(|label| {
            let label = Name::new(label.as_str().trim_end_matches(" novo"));
            let renamed = Name::from(format!("{label} novo"));
            old.groups.get(&label) == new.groups.get(&label) && !new.groups.contains_key(&renamed)
        })
}

#[test]
fn nobody_regains_what_the_console_took_away() {
    let bench = Bench::new();
    let [took, held] = <[Counter; 2]>::default();
    let cases = check(100, story(), |story| {
        let mut platform = Platform::stage(&bench, &story);
        let [old, new] = [&story.old, &story.new].map(|manifest| bench.build(manifest));
        let (live, desired) = (platform.state.clone(), bench.load(&story.new));
        prop_assume!(!platform.has_namesakes(&platform.plan(&desired, &every_risk())));
        // The second run shows that the history still knows the edits.
        for _ in 0..2 {
            let again = platform.apply(&desired, &every_risk());
            held.add(again.is_held_by_edits());
            for login in people(&[&old, &live]) {
                let is_removed = !live.users.contains_key(login);
                prop_assert!(
                    !is_removed || !platform.state.users.contains_key(login),
                    "{login}"
                );
                let limits = bench.limits(&[&live], login);
                if is_left_alone(login, &live, &old, &new) {
                    took.add(limits.excess(&holdings(&old, login)).is_some());
                    let excess = limits.excess(&holdings(&platform.state, login));
                    prop_assert!(excess.is_none(), "{login} regains {excess:?}");
                }
            }
        }
        Ok(())
    });
    let (took, held) = (took.get() / 2, held.get() / 2);
    println!("the console took something from {took} people; {held} of {cases} cases were held");
    assert!(took * 5 > cases && held * 10 > cases);
}

/// Each list and each grant of a holder, by a name of its own.
fn fields(state: &State, holder: &Holder) -> Option<Vec<(String, String)>> {
    let rights = state.rights(holder)?;
    let grants = ["Vendas", "Metas"].map(|table| {
        let grant = rights.tables.known().and_then(|all| all.get(table));
        (table.to_owned(), format!("{grant:?}"))
    });
    let lists = [("desks", &rights.desks), ("hide_apps", &rights.hide_apps)];
    let lists = lists.map(|(name, list)| (name.to_owned(), format!("{list:?}")));
    Some(chain(lists, grants).collect())
}

fn assert_fields_arrive(story: &Story, states: [&State; 4], plan: &TenantPlan) -> TestCaseResult {
    let held = plan.changes.iter().filter(|change| change.held);
    let held: BTreeSet<_> = held.filter_map(|change| change.target()).collect();
    let [old, live, new, result] = states;
    for (holder, _) in new.holders() {
        let object = Object::from(holder.clone());
        let all = states.map(|state| fields(state, &holder));
        let [Some(old), Some(live), Some(new), Some(result)] = all else {
            // A removal in the console stays. Any other newcomer arrives.
            let is_new = !object.is_in(old) && !object.is_in(live);
            let is_listed = plan.console_edits.iter().any(|edit| edit.object == object);
            let is_there = object.is_in(result) || is_listed || held.contains(&object);
            prop_assert!(!is_new || is_there, "{object} did not arrive");
            continue;
        };
        for (old, live, new, result) in itertools::izip!(old, live, new, result) {
            let expected = match (story.keeps, old == live, old == new) {
                (true, _, true) => live,
                // A grant merges part by part.
                (true, false, false) if old.0 != "desks" && old.0 != "hide_apps" => continue,
                _ => new,
            };
            let is_right = result == expected || held.contains(&object);
            prop_assert!(is_right, "{object} has {result:?}, not {expected:?}");
        }
    }
    let mut dropped = old.users.keys().filter(|l| !new.users.contains_key(*l));
    prop_assert!(dropped.all(|login| !result.users.contains_key(login)));
    Ok(())
}

#[test]
fn every_change_arrives_or_is_reported() {
    let bench = Bench::new();
    let [kept, released] = <[Counter; 2]>::default();
    let cases = check(100, story(), |story| {
        let mut platform = Platform::stage(&bench, &story);
        let [old, new] = [&story.old, &story.new].map(|manifest| bench.build(manifest));
        let (live, desired) = (platform.state.clone(), bench.load(&story.new));
        let plan = platform.plan(&desired, &every_risk());
        prop_assume!(!platform.has_namesakes(&plan));
        kept.add(
            plan.console_edits
                .iter()
                .any(|edit| edit.fate == Fate::Kept),
        );
        let mut again = platform.apply(&desired, &every_risk());
        assert_fields_arrive(&story, [&old, &live, &new, &platform.state], &plan)?;

        released.add(again.is_held_by_edits());
        let mut consents = every_risk();
        for _ in 0..3 {
            consents.extend(again.held_by().map(Risk::consent));
            again = platform.apply(&desired, &consents);
        }
        prop_assert!(again.changes.is_empty(), "{:?}", again.changes);
        if !story.keeps {
            let plain = bench.plan(&platform.state, &desired, None);
            prop_assert!(plain.changes.is_empty(), "{:?}", plain.changes);
        }
        Ok(())
    });
    println!("of {cases} cases, {kept} kept an edit and {released} were held until accepted");
    assert!(kept.get() * 5 > cases && released.get() * 10 > cases);
}

#[test]
fn a_partial_apply_over_exposes_nobody() {
    let bench = Bench::new();
    let partial = Counter::default();
    let cases = check(100, (story(), any::<bool>()), |(story, accepts)| {
        let platform = Platform::stage(&bench, &story);
        let desired = bench.load(&story.new);
        let plan = platform.plan(&desired, &if accepts { every_risk() } else { Vec::new() });
        if plan.is_stopped() {
            return Ok(());
        }
        partial.add(plan.is_held_by_edits() && plan.has_writes());
        let all = chain(every_risk(), plan.held_by().map(Risk::consent)).collect_vec();
        let whole = platform.plan(&desired, &all);
        prop_assume!(whole.held_by().next().is_none());
        let whole = after(&platform.state, whole.steps.waves.iter().flatten());
        let case = Case::of(platform.state, desired, plan);
        let fault = case.over_exposed(&bench, &case.plan.steps.waves);
        prop_assert!(fault.is_none(), "{fault:?}");
        for login in case.after.users.keys() {
            let limits = bench.limits(&[&case.before, &whole], login);
            let excess = limits.excess(&holdings(&case.after, login));
            prop_assert!(excess.is_none(), "{login} is left with {excess:?}");
        }
        Ok(())
    });
    println!("{partial} of {cases} applies sent one part and held another");
    assert!(partial.get() * 10 > cases);
}

#[test]
fn the_writes_of_an_interrupted_apply_are_no_console_edits() {
    let bench = Bench::new();
    let stops = Counter::default();
    check(25, story(), |story| {
        let start = Platform::stage(&bench, &story);
        let (desired, consents) = (bench.load(&story.new), every_risk());
        let plan = start.plan(&desired, &consents);
        prop_assume!(!start.has_namesakes(&plan));
        let mut whole = start.clone();
        let tokens = |plan: &TenantPlan| plan.held_by().map(Risk::token).collect::<BTreeSet<_>>();
        let held = tokens(&plan);
        whole.apply(&desired, &consents);
        let writes = plan.steps.waves.concat();
        for done in 0..writes.len() {
            stops.add(1usize);
            let context = format!("stopped after {}", writes[..done].iter().format("; "));
            let mut stopped = start.clone();
            // A write is recorded before it is sent.
            (stopped.agreed, stopped.sent) = (plan.agreed.clone(), writes[..=done].to_vec());
            stopped.take(&writes[..done]);
            let again = stopped.apply(&desired, &consents);
            if held.is_empty() {
                prop_assert!(tokens(&again).is_empty(), "{context}: {:?}", again.risks);
                for login in people(&[&whole.state, &stopped.state]) {
                    let [one, other] = [&whole, &stopped].map(|p| bench.sights(&p.state, login));
                    prop_assert!(one == other, "{context}: {login} ends up elsewhere");
                }
            }
        }
        Ok(())
    });
    println!("{stops} interrupted applies were finished");
}
