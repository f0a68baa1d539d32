//! Random changes through the real binary, judged after every write that the sandbox took.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm, Snapshot};
use proptest::prelude::*;
use proptest::sample::select;

use super::cases::{Counter, check};
use super::manifest::{Change, TENANT};
use super::strategies::{EVERY_RISK, Operators, any_change};
use crate::support::judge::assert_never_over_exposed;
use crate::support::{Run, World};

fn form() -> impl Strategy<Value = GrantForm> {
    select(&[GrantForm::Structured, GrantForm::Sql, GrantForm::Absent][..])
}

/// A world in which the old manifest is live and the new one is written, and its tenant.
fn stage(change: &Change, form: GrantForm) -> (World, Snapshot) {
    let world = World::new();
    world.sandbox.set_forms(Forms::from(form));
    world.write("horus.yaml", change.old.text());
    apply(&world).code(0);
    let is_there = |login: &&str| world.snapshot(TENANT).users.contains_key(*login);
    if let Some(login) = change.admin.filter(is_there) {
        world.sandbox.add_to_admin_group(TENANT, login).unwrap();
    }
    world.write("horus.yaml", change.new.text());
    world.sandbox.clear_log();
    world.sandbox.set_history(true);
    let before = world.snapshot(TENANT);
    (world, before)
}

fn apply(world: &World) -> Run {
    world.run(&[&["apply", "--yes"][..], &EVERY_RISK].concat())
}

/// Judges the history from this step on, once the tenant is as the manifest says.
#[track_caller]
fn assert_safe_and_finished(world: &World, before: &Snapshot, first_step: usize) {
    let history = world.sandbox.history();
    let between = history[first_step..]
        .iter()
        .filter_map(|s| s.tenant.as_ref());
    assert_never_over_exposed(before, between, &world.snapshot(TENANT));
    world.assert_converged();
}

#[test]
fn apply_exposes_nobody_and_leaves_an_empty_plan() {
    check(10, any_change(Operators::All), |change| {
        let (world, before) = stage(&change, GrantForm::Structured);
        apply(&world).code(0);
        assert_safe_and_finished(&world, &before, 0);
        Ok(())
    });
}

#[test]
fn reads_that_lag_behind_writes_expose_nobody() {
    let cases = (any_change(Operators::Sets), form(), 1..=3usize);
    check(6, cases, |(change, form, stale_reads)| {
        let (world, before) = stage(&change, form);
        world.sandbox.set_read_lag(Duration::from_hours(1));
        // Counting reads, and not time, gives the same run on a slow machine.
        let (sandbox, reads) = (world.sandbox.handle(), AtomicUsize::new(0));
        world.sandbox.set_faults(move |request| {
            let follows_a_write = !request.is_write() && sandbox.counts().1 > 0;
            if follows_a_write && reads.fetch_add(1, Relaxed) == stale_reads {
                sandbox.set_read_lag(Duration::ZERO);
            }
            None
        });
        apply(&world).code(0);
        world.sandbox.set_read_lag(Duration::ZERO);
        assert_safe_and_finished(&world, &before, 0);
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stored {
    Whole,
    Nothing,
    AllButTables,
}

#[test]
fn a_refused_write_exposes_nobody_whatever_was_stored() {
    let refused = Counter::default();
    let stored = select(&[Stored::Whole, Stored::Nothing, Stored::AllButTables][..]);
    let cases = (any_change(Operators::Sets), form(), stored, 1..=6usize);
    let cases = check(10, cases, |(change, form, stored, write)| {
        let (world, before) = stage(&change, form);
        let strike = match stored {
            Stored::Whole => Fault::after,
            Stored::Nothing => Fault::before,
            Stored::AllButTables => Fault::partly,
        };
        world.sandbox.set_faults(move |request| {
            (request.write_number == Some(write)).then(|| strike(Failure::Status(400)))
        });
        apply(&world);
        refused.add(world.writes().len() >= write);
        // No order helps against a write that is stored in part: what counts is how the run ends.
        let first_step = match stored {
            Stored::Whole | Stored::Nothing => 0,
            Stored::AllButTables => world.sandbox.history().len().saturating_sub(1),
        };
        world.sandbox.clear_faults();
        let allowing = [
            &["apply", "--yes", "--allow=blind-write:*"][..],
            &EVERY_RISK,
        ];
        world.run(&allowing.concat()).code(0);
        assert_safe_and_finished(&world, &before, first_step);
        Ok(())
    });
    assert!(3 * refused.get() > cases, "only {refused} were refused");
}
