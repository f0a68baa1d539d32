//! The writes that `apply` adds by itself: trials before a wave, and repairs after a failure.

use horus_sync::model::{GrantForm, GrantFormats, Grants, Holder, Login, State, Write};
use horus_sync::plan::{PartialWrite, RollBack};
use itertools::Itertools;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::cases::{Counter, check};
use super::in_memory::Case;
use super::simulate::{Bench, after, holdings};
use super::strategies::{Operators, any_change};
use crate::support::today;

/// What a server that ignores the field `tables` makes of a write.
fn ignoring_tables(write: &Write) -> Write {
    let mut write = write.clone();
    match &mut write {
        Write::CreateUser(user) | Write::UpdateUser(user) => user.rights.tables = None,
        Write::CreateGroup(group) | Write::UpdateGroup(group) => group.rights.tables = None,
        _ => {}
    }
    write
}

#[test]
fn a_trial_exposes_nobody_whether_or_not_its_grants_are_stored() {
    let bench = Bench::new();
    let tried = Counter::default();
    let form = option::of(select(&[GrantForm::Hidden, GrantForm::Text][..]));
    let cases = check(40, (any_change(Operators::All), form), |(change, form)| {
        let (groups, users) = (form, form);
        bench.grant_formats.set(GrantFormats { groups, users });
        let case = Case::new(&bench, &change);
        let waves = &case.plan.steps.waves;
        for trial in &case.plan.steps.safeguards.trials {
            let (earlier, mut later) = (&waves[..trial.wave], waves[trial.wave..].to_vec());
            later[0][trial.index] = later[0][trial.index].as_update();
            let stored = [earlier, &[vec![trial.first.clone()]], &later].concat();
            let ignored = [earlier, &[vec![ignoring_tables(&trial.first)]]].concat();
            for (outcome, waves) in [("stored", stored), ("ignored", ignored)] {
                let fault = case.over_exposed(&bench, &waves);
                prop_assert!(fault.is_none(), "{:?} is {outcome}: {fault:?}", trial.first);
            }
            tried.add(1usize);
        }
        Ok(())
    });
    println!("{tried} trials in {cases} cases");
    assert!(tried.get() * 2 > cases);
}

/// What became of the writes that seem to have failed, and what the read after them shows.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    /// They are stored without their grants, and the read shows it.
    GrantsDropped,
    /// The same, where the API shows no grants.
    GrantsDroppedUnseen,
    /// They are stored whole, but the read shows them without their grants.
    ReadIsPartlyOld,
    /// They are stored whole, but the read is from before them.
    ReadIsOld,
}

const MISHAPS: &[Mishap] = {
    use Mishap::*;
    &[
        GrantsDropped,
        GrantsDroppedUnseen,
        ReadIsPartlyOld,
        ReadIsOld,
    ]
};

fn hide_grants(state: &mut State, holder: &Holder) {
    let rights = match holder {
        Holder::Group(label) => state.groups.get_mut(label).map(|group| &mut group.rights),
        Holder::User(login) => state.users.get_mut(login).map(|user| &mut user.rights),
    };
    rights.unwrap().tables = Grants::Unknown;
}

#[test]
fn a_repair_exposes_nobody_and_names_whoever_it_leaves_exposed() {
    let bench = Bench::new();
    let [harmful, left_exposed] = <[Counter; 2]>::default();
    // For each write of the wave: whether it fails, and if not, whether it was sent.
    let fates = [(proptest::bool::weighted(0.7), any::<bool>()); 8];
    let failure = (select(MISHAPS), any::<bool>(), any::<Index>(), fates);
    check(
        120,
        (any_change(Operators::All), failure),
        |(change, failure)| {
            let (mishap, was_refused, wave, fates) = failure;
            let case = Case::new(&bench, &change);
            let waves = &case.plan.steps.waves;
            let has_grants =
                |write: &Write| write.rights().is_some_and(|(_, r)| r.tables.is_some());
            let choices = waves.iter().positions(|wave| wave.iter().any(has_grants));
            let choices = choices.collect_vec();
            let Some(&wave) = (!choices.is_empty()).then(|| wave.get(&choices)) else {
                return Ok(());
            };
            let writes = waves[wave].iter().zip(fates.iter().cycle());
            let (failed, others): (Vec<_>, Vec<_>) =
                writes.partition(|(write, (fails, _))| *fails && has_grants(write));
            let failed = failed.into_iter().map(|(write, _)| write).collect_vec();
            let sent = others.into_iter().filter(|(_, (_, is_sent))| *is_sent);
            let earlier = waves[..wave].iter().flatten();
            let before = after(&case.before, earlier.chain(sent.map(|(write, _)| write)));

            let partly = after(
                &before,
                &failed.iter().copied().map(ignoring_tables).collect_vec(),
            );
            let (mut truth, mut found) = match mishap {
                Mishap::GrantsDropped | Mishap::GrantsDroppedUnseen => (partly.clone(), partly),
                Mishap::ReadIsPartlyOld => (after(&before, failed.iter().copied()), partly),
                Mishap::ReadIsOld => (after(&before, failed.iter().copied()), before.clone()),
            };
            let holders = failed.iter().filter_map(|write| write.holder());
            for holder in holders.filter(|_| mishap == Mishap::GrantsDroppedUnseen) {
                hide_grants(&mut found, &holder);
            }
            let failures = failed.iter().map(|&write| PartialWrite {
                write: write.clone(),
                was_refused,
            });
            let roll_back = RollBack {
                before: &before,
                found: &found,
                failures: &failures.collect_vec(),
                safeguards: &case.plan.steps.safeguards,
                catalogue: &bench.catalogue,
                today: today(),
            };
            let repairs = roll_back.plan();

            let excess = |state: &State, login: &Login, earlier: Option<&State>| {
                let limits = [&case.before, &case.after].into_iter().chain(earlier);
                let limits = bench.limits(&limits.collect_vec(), login);
                limits.excess(&holdings(state, login))
            };
            let anyone_exposed =
                |state: &State| state.users.keys().any(|l| excess(state, l, None).is_some());
            harmful.add(anyone_exposed(&truth));
            let failed = failed.iter().join("; ");
            let is_dropping = matches!(mishap, Mishap::GrantsDropped | Mishap::GrantsDroppedUnseen);
            for (repair, writes) in &repairs.rounds {
                let stored = writes
                    .iter()
                    .map(|write| match is_dropping && !was_refused {
                        true => ignoring_tables(write),
                        false => write.clone(),
                    });
                let stored = stored.collect_vec();
                for subset in stored.iter().powerset().skip(1) {
                    let state = after(&truth, subset.iter().copied());
                    for login in state.users.keys() {
                        let excess = excess(&state, login, Some(&truth));
                        prop_assert!(
                            excess.is_none(),
                            "after {failed} failed, {repair:?} {subset:?} shows {login} {excess:?}"
                        );
                    }
                }
                truth = after(&truth, &stored);
            }
            for (login, user) in &truth.users {
                let groups = user.groups.iter().cloned().map(Holder::Group);
                let mut holders = groups.chain([Holder::User(login.clone())]);
                let is_named = holders.any(|holder| repairs.exposed.contains(&holder));
                let excess = excess(&truth, login, None);
                prop_assert!(
                    is_named || excess.is_none(),
                    "after {failed} failed, {repairs:?} leaves {login} with {excess:?}"
                );
            }
            left_exposed.add(anyone_exposed(&truth));
            Ok(())
        },
    );
    println!(
        "{harmful} failures expose someone; after the repairs, {left_exposed} still do and say so"
    );
    assert!(harmful.get() > left_exposed.get());
}
