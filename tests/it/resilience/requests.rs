//! How many requests the common jobs take, and how many are in flight.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use horus_sync::sandbox::Fault;

use super::scenario::{apply, count, representatives};
use crate::support::World;

fn declare_fleet(world: &World, size: usize, body: &str) {
    world.declare_each((0..size).map(|n| format!("t{n}")), body);
}

fn requests(world: &World, arguments: &[&str]) -> usize {
    world.sandbox.clear_log();
    world.plan(arguments).code(0);
    world.sandbox.log().len()
}

#[test]
fn a_plan_takes_three_requests_a_tenant_and_one_a_page() {
    let world = World::new();
    declare_fleet(&world, 101, "users: {}");
    world.apply(&[]);
    assert_eq!(requests(&world, &[]), 3 * 101 + 2);
    assert_eq!(requests(&world, &["--tenant", "t100"]), 4);
}

#[test]
fn one_changed_user_is_one_write_and_one_read_back() {
    let world = World::new();
    world.declare(&representatives(5));
    world.apply(&[]);
    world.edit("horus.yaml", "REPRESENTANTE: 3", "REPRESENTANTE: 33");
    apply(&world, &[]).code(0);
    let log: Vec<_> = world
        .sandbox
        .log()
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(
        log[4..],
        [
            "GET /tenant/datamart",
            "PUT /tenant/users",
            "GET /tenant/users"
        ]
    );
    world.assert_converged();
}

#[test]
fn an_onboarding_costs_one_write_a_user_and_a_fixed_number_of_other_requests() {
    let world = World::new();
    world.declare(&representatives(40));
    apply(&world, &[]).code(0);
    assert_eq!(count(&world, "POST /tenant/users"), 40);
    assert_eq!(world.sandbox.counts(), (40 + 12, 40 + 2));
    world.assert_converged();
}

#[test]
fn concurrency_bounds_the_whole_run() {
    let world = World::new();
    declare_fleet(&world, 4, &representatives(6));
    world.sandbox.set_latency(Duration::from_millis(5));
    apply(&world, &["--concurrency", "3"]).code(0);
    assert!(world.sandbox.most_in_flight() <= 3);
    world.assert_converged();
}

#[test]
fn one_login_is_never_written_in_two_tenants_at_once() {
    let world = World::new();
    declare_fleet(&world, 6, "users: { ana@x.com: {} }");
    let (inside, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    world.sandbox.set_faults(move |request| {
        let (inside, most) = (inside.clone(), most.clone());
        let linger = move || {
            most.fetch_max(inside.fetch_add(1, SeqCst) + 1, SeqCst);
            std::thread::sleep(Duration::from_millis(20));
            inside.fetch_sub(1, SeqCst);
        };
        request.body["login"]
            .is_string()
            .then(|| Fault::run_after(linger))
    });
    world.apply(&[]);
    assert_eq!(
        (seen.load(SeqCst), count(&world, "POST /tenant/users")),
        (1, 6)
    );
}

#[test]
fn two_keys_for_one_tenant_stop_both() {
    let world = World::new();
    world.declare("");
    world.apply(&[]);
    let id = world.snapshot("1234").id;
    world.write(
        "other.yaml",
        format!("tenants:\n  again: {{ id: {id}, users: {{}} }}"),
    );
    let run = apply(&world, &[]).code(1);
    let codes = run.listed("problems", &["code"]);
    assert_eq!(codes.len(), 2);
    assert_eq!(
        BTreeSet::from_iter(codes),
        ["duplicate-tenant".to_owned()].into()
    );
}

/// Applies, and holds back the answer to the `nth` request for `held` until the `nth` for `other`
/// has come. A client that sends those one after the other times out, and asks again.
fn require_overlap(world: &World, held: &'static str, other: &'static str, nth: usize) {
    let seen = [held, other].map(|_| Arc::new(AtomicUsize::new(0)));
    world.sandbox.set_faults(move |request| {
        let [held_seen, other_seen] = seen.clone();
        other_seen.fetch_add(request.path.ends_with(other).into(), SeqCst);
        let is_held = request.path.ends_with(held) && held_seen.fetch_add(1, SeqCst) + 1 == nth;
        is_held.then(|| {
            Fault::run_after(move || {
                for _ in (0..3000).take_while(|_| other_seen.load(SeqCst) < nth) {
                    std::thread::sleep(Duration::from_millis(5));
                }
            })
        })
    });
    apply(world, &["--timeout", "10"]).code(0);
    assert_eq!(count(world, &format!("GET {held}")), nth);
    world.sandbox.clear_faults();
    world.assert_converged();
}

#[test]
fn a_hire_in_a_large_tenant_reads_the_datamarts_together_with_other_things() {
    let datamart = "datamarts: { D: { tables: [Metas], owners: [rep0@x.com] } }";
    let world = World::having(&(representatives(100) + datamart));
    world.declare(&representatives(101));
    require_overlap(&world, "/tenant/tables", "/tenant/datamart", 1);
    // The second read looks for old rights that came back.
    world.declare(&representatives(102));
    require_overlap(&world, "/tenant/datamart", "/user", 2);
}
