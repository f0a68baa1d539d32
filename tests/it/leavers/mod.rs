//! People who leave: `until`, `settings.offboard`, and removals that wait for no other problem.

mod offboard;
mod removals_only;
mod stopped;
mod until;

use jiff::ToSpan;

use crate::support::{World, apply, diff, today};

const REMOVE: &str = "POST /tenant/users/delete";

fn day(days: i32) -> String {
    (today() + days.days()).to_string()
}

/// The people of a tenant, the vendor's staff aside, by what stands before the `@`.
fn people(world: &World, key: &str) -> Vec<String> {
    let logins = world.snapshot(key).users.into_keys();
    let names = logins.filter_map(|login| Some(login.strip_suffix("@x.com")?.to_owned()));
    names.collect()
}

/// Writes `settings.offboard` into the root file that [`World::declare`] made.
fn offboard(world: &World, logins: &str) {
    let settings = format!("settings:\n  offboard: [{logins}]\n");
    world.edit("horus.yaml", "settings:\n", &settings);
}
