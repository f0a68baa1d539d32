//! A tenant's life after its manifest is applied: loads, upgrades, function rights and datamarts.

mod datamarts;
mod example;
mod first_load;
mod functions;
mod leaks;
mod loads;
mod login;
mod onboarding;
mod status;
mod upgrade;
mod why;

use serde_json::Value;

use crate::support::{Run, SETTINGS, World, tenant};

/// With it, a tenant can load.
const ERP: &str = "credentials: { ERP: { hostname: db } }\n";

/// The rows that a load of every table of version 3 brings.
const ALL_ROWS: u64 = 18_721;

/// A world that has those tenants, and an empty log.
fn fleet(keys: &[&str], body: &str) -> World {
    let world = World::new();
    world.declare_each(keys, body);
    world.apply(&[]);
    world.sandbox.clear_log();
    world
}

fn json(world: &World, arguments: &[&str]) -> Run {
    world.run(&[arguments, &["--format", "json"]].concat())
}

/// The bodies of the requests to `path` since the log was cleared.
fn sent(world: &World, path: &str) -> Vec<Value> {
    let log = world.sandbox.log().into_iter();
    log.filter(|r| r.path.starts_with(path))
        .map(|r| r.body)
        .collect()
}

/// Starts the tenant's daily schedule as another client would. It runs until it is finished by hand.
fn start_hanging_load(world: &World, key: &str) -> String {
    world.sandbox.hang_next_load(key).unwrap();
    let listed = world.by_hand(key, "GET", "/tenant/etl-schedules", Value::Null);
    let mut schedules = listed["data"].as_array().unwrap().iter();
    let daily = schedules
        .find(|schedule| schedule["ativo"] == true)
        .unwrap();
    let body = serde_json::json!({ "scheduleId": daily["id"] });
    let started = world.by_hand(key, "POST", "/tenant/etl-schedules/run", body);
    started["executionId"].as_str().unwrap().to_owned()
}

/// Ends the tenant's open loads just after the program first asks about `execution`.
fn finish_when_asked(world: &World, key: &'static str, execution: String) {
    let handle = horus_sync::sandbox::Handle::clone(&world.sandbox);
    world.sandbox.set_faults(move |request| {
        let handle = handle.clone();
        let finish = move || handle.finish_loads(key).unwrap();
        (request.path.ends_with(&execution)).then(|| horus_sync::sandbox::Fault::run_after(finish))
    });
}
