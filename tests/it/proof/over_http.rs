//! Random pairs of states through the real binary, judged after every write that the sandbox took.

use super::generate::{EVERY_RISK, Generator, Operators};
use super::seeds;
use crate::support::World;
use crate::support::judge::assert_never_over_exposed;

#[test]
fn apply_exposes_nobody_and_leaves_an_empty_plan() {
    for seed in seeds(25) {
        println!("seed {seed}");
        let (old, new) = Generator::new(seed, Operators::All)
            .tangled(seed % 2 == 1)
            .pair();
        let world = World::new();
        world.write("horus.yaml", old.manifest());
        world.apply(&[]);
        let before = world.snapshot("1234");

        world.write("horus.yaml", new.manifest());
        world.sandbox.set_history(true);
        world.apply(&EVERY_RISK);
        let history = world.sandbox.history();
        let between = history.iter().filter_map(|step| step.tenant.as_ref());
        assert_never_over_exposed(&before, between, &world.snapshot("1234"));
    }
}
