//! Random pairs of states through the real binary, judged after every write that the sandbox took.

use super::cases::check;
use super::strategies::{EVERY_RISK, Operators, any_change};
use crate::support::World;
use crate::support::judge::assert_never_over_exposed;

#[test]
fn apply_exposes_nobody_and_leaves_an_empty_plan() {
    check(25, any_change(Operators::All), |change| {
        let world = World::new();
        world.write("horus.yaml", change.old.text());
        world.apply(&[]);
        let before = world.snapshot("1234");

        world.write("horus.yaml", change.new.text());
        world.sandbox.set_history(true);
        world.apply(&EVERY_RISK);
        let history = world.sandbox.history();
        let between = history.iter().filter_map(|step| step.tenant.as_ref());
        assert_never_over_exposed(&before, between, &world.snapshot("1234"));
        Ok(())
    });
}
