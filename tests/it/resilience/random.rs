//! Random edits of random tenants, cut short at a random write, in each form of grants.

use horus_sync::sandbox::{Forms, GrantForm, Quirk};

use super::interruption::signal_at;
use super::scenario::{assert_no_exposure, contents, world};
use crate::proof::generate::{EVERY_RISK, Generator, Operators};

/// `KILL_CASES=1000` runs more of them.
#[test]
fn a_random_edit_that_is_killed_is_finished_with_no_one_over_exposed() {
    let cases = std::env::var("KILL_CASES").map_or(12, |cases| cases.parse().unwrap());
    let apply = [&["apply", "--yes"][..], &EVERY_RISK].concat();
    let mut killed = 0;
    for seed in 0..cases {
        let form = [GrantForm::Structured, GrantForm::Sql, GrantForm::Absent][seed as usize % 3];
        let (old, new) = Generator::new(seed, Operators::Sets)
            .tangled(seed % 2 == 1)
            .pair();
        println!("seed {seed}, {form:?}");
        let [calm, cut] = [Forms::default(), Forms::from(form).with(Quirk::NoIds)].map(|forms| {
            let world = world(forms);
            world.write("horus.yaml", old.manifest());
            world.run(&apply).code(0);
            world.write("horus.yaml", new.manifest());
            world.sandbox.clear_log();
            world
        });
        calm.run(&apply).code(0);
        let write = fastrand::Rng::with_seed(seed).usize(1..=calm.writes().len().max(1));

        let before = cut.snapshot("1234");
        cut.sandbox.set_history(true);
        killed += u64::from(signal_at(&cut, &apply, write, "KILL").status.is_none());
        cut.run(&apply).code(0);
        assert_eq!(
            contents(&cut.snapshot("1234")),
            contents(&calm.snapshot("1234"))
        );
        assert_no_exposure(&cut, Some(before));
        cut.assert_converged();
    }
    assert!(2 * killed > cases, "only {killed} runs were killed");
}
