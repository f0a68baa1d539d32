//! Random edits of random tenants, cut short at a random write, in each form of grants.

use horus_sync::sandbox::{Forms, GrantForm, Quirk};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::interruption::signal_at;
use super::scenario::{assert_no_exposure, contents, world};
use crate::proof::cases::{Counter, check};
use crate::proof::strategies::{EVERY_RISK, Operators, any_change};

#[test]
fn a_random_edit_that_is_killed_is_finished_with_no_one_over_exposed() {
    let apply = [&["apply", "--yes"][..], &EVERY_RISK].concat();
    let killed = Counter::default();
    let forms = select(&[GrantForm::Structured, GrantForm::Sql, GrantForm::Absent][..]);
    let cases = (any_change(Operators::Sets), forms, any::<Index>());
    let cases = check(12, cases, |(change, form, write)| {
        let [calm, cut] = [Forms::default(), Forms::from(form).with(Quirk::NoIds)].map(|forms| {
            let world = world(forms);
            world.write("horus.yaml", change.old.text());
            world.run(&apply).code(0);
            world.write("horus.yaml", change.new.text());
            world.sandbox.clear_log();
            world
        });
        calm.run(&apply).code(0);
        let write = 1 + write.index(calm.writes().len().max(1));

        let before = cut.snapshot("1234");
        cut.sandbox.set_history(true);
        killed.add(signal_at(&cut, &apply, write, "KILL").status.is_none());
        cut.run(&apply).code(0);
        prop_assert_eq!(
            contents(&cut.snapshot("1234")),
            contents(&calm.snapshot("1234"))
        );
        assert_no_exposure(&cut, Some(before));
        cut.assert_converged();
        Ok(())
    });
    assert!(2 * killed.get() > cases, "only {killed} runs were killed");
}
