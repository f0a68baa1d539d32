//! A fault before and after each request, random faults, and what each kind of failure says.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm, Quirk};
use itertools::Itertools;
use proptest::arbitrary::any;
use proptest::collection::vec;
use proptest::option;

use super::scenario::{
    Scenario, apply, assert_no_exposure, call, contents, count, representatives, world,
};
use crate::proof::cases::check;
use crate::support::World;

fn passing_failure(choice: usize) -> Failure {
    match choice % 4 {
        0 => Failure::Status(500),
        1 => Failure::Drop,
        2 => Failure::Html(502),
        _ => Failure::CutBody,
    }
}

fn fault_at_each_request(scenario: Scenario, forms: Forms) {
    let (requests, expected) = scenario.reference(&forms);
    for request in requests {
        for strike in [Fault::before, Fault::after] {
            let number = request.number;
            println!("{scenario:?}: request {number}, {request}");
            scenario.survives(&forms, &expected, |world| {
                let fault = move || strike(passing_failure(number));
                world
                    .sandbox
                    .set_faults(move |r| (r.number == number).then(fault));
                world.run(&Scenario::APPLY).code(0);
            });
        }
    }
}

#[test]
fn an_onboarding_survives_a_fault_around_each_request() {
    fault_at_each_request(Scenario::Onboarding, Forms::default());
}

#[test]
fn a_reorganisation_survives_a_fault_around_each_request() {
    fault_at_each_request(Scenario::Reorganisation, Quirk::NoIds.into());
}

#[test]
fn a_hundred_users_survive_one_fault_in_ten() {
    let calm = World::new();
    calm.declare(&representatives(100));
    calm.apply(&[]);
    let faults = vec(option::weighted(0.1, any::<(bool, u8)>()), 200);
    check(1, vec(faults, 3), |faults| {
        let forms = [GrantForm::Structured, GrantForm::Sql, GrantForm::Absent];
        for (form, faults) in forms.into_iter().zip(faults) {
            let world = world(form);
            world.declare(&representatives(100));
            world.sandbox.set_history(true);
            world.sandbox.set_faults(move |request| {
                let (is_before, kind) = faults[request.number % faults.len()]?;
                let strike = if is_before {
                    Fault::before
                } else {
                    Fault::after
                };
                Some(strike(passing_failure(kind.into())))
            });
            world.apply(&[]);
            assert_eq!(
                contents(&world.snapshot("1234")),
                contents(&calm.snapshot("1234"))
            );
            assert_no_exposure(&world, None);
        }
        Ok(())
    });
}

#[test]
fn a_write_that_keeps_failing_stops_later_waves_and_names_who_is_left_shut() {
    let (forms, scenario) = (Forms::default(), Scenario::Reorganisation);
    scenario.survives(&forms, &scenario.reference(&forms).1, |world| {
        world.sandbox.set_faults(|request| {
            let grants = request.is_write() && request.path.ends_with("/user");
            grants.then(|| Fault::before(Failure::Status(422)))
        });
        let run = world.run(&Scenario::APPLY).code(1);
        run.says("HTTP 422").says("too little: user davi@x.com");
        assert!(world.snapshot("1234").group("Antigo").is_some());
        world.sandbox.clear_faults();
        world.run(&Scenario::APPLY).code(0);
    });
}

#[test]
fn each_kind_of_failure_gets_a_plain_message() {
    let cases = [
        (Failure::Html(404), "a web page (HTTP 404)", 1),
        (Failure::Redirect, "a redirect (HTTP 307)", 1),
        (Failure::RefusedToken, "the token was refused", 1),
        (Failure::CutBody, "closed before the answer was complete", 9),
        (
            Failure::Delay(Duration::from_secs(2)),
            "no answer within 1 s",
            9,
        ),
    ];
    std::thread::scope(|scope| {
        for (failure, words, most_requests) in cases {
            scope.spawn(move || {
                let world = World::new();
                world.declare("");
                world
                    .sandbox
                    .set_faults(move |_| Some(Fault::before(failure.clone())));
                world.run(&["plan", "--timeout", "1"]).code(1).says(words);
                let log = world.sandbox.log();
                assert!(log.len() <= most_requests && log.iter().all(|r| r.path == "/tenants"));
            });
        }
    });
}

#[test]
fn a_429_pauses_the_run_and_loses_nothing() {
    let world = World::new();
    world.declare(&representatives(60));
    world.sandbox.set_rate_limit(Some(50));
    apply(&world, &[]).code(0);
    let refused = world.sandbox.log().iter().filter(|r| r.throttled).count();
    assert!(refused <= 32, "{refused} requests were refused");
    world.sandbox.set_rate_limit(None);
    world.assert_converged();
}

#[test]
fn after_a_429_nothing_starts_until_retry_after_and_then_fewer_are_in_flight() {
    let world = World::new();
    world.declare("users: {}");
    world.apply(&[]);
    let users = (0..12).map(|n| format!("u{n}@x.com: {{}}")).join(", ");
    world.declare(&format!("users: {{ {users} }}"));
    world.sandbox.set_latency(Duration::from_millis(60));
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let seen = arrivals.clone();
    world.sandbox.set_faults(move |request| {
        arrivals.lock().unwrap().push(Instant::now());
        (request.number == 1).then(|| Fault::before(Failure::TooManyRequests { retry_after: 1 }))
    });
    apply(&world, &["--concurrency", "12"]).code(0);
    let seen = seen.lock().unwrap().clone();
    assert!(seen[1] - seen[0] >= Duration::from_secs(1));
    // Half of twelve, and one more for each second since.
    let regained = (*seen.last().unwrap() - seen[0]).as_secs() as usize;
    assert!(world.sandbox.most_in_flight() <= 6 + regained);
    world.assert_converged();
}

#[test]
fn a_tenant_that_cannot_be_read_is_offboarded_and_stops_no_other() {
    let world = World::new();
    let declare = |body| world.declare_each(["a", "b"], body);
    declare("users: { ana@x.com: {} }");
    world.apply(&[]);
    declare("users: { ana@x.com: { deleted: true }, bia@x.com: {} }");
    world.sandbox.set_faults(|request| {
        let broken = request.path == "/tenant/groups" && request.tenant.as_deref() == Some("a");
        broken.then(|| Fault::before(Failure::Status(403)))
    });
    apply(&world, &[]).code(1).says("cannot read tenant a");
    let has = |key, login| world.snapshot(key).users.contains_key(login);
    assert!(!has("a", "ana@x.com") && !has("a", "bia@x.com"));
    assert!(!has("b", "ana@x.com") && has("b", "bia@x.com"));
    world.sandbox.clear_faults();
    world.apply(&[]);
}

#[test]
fn offboarding_goes_ahead_when_an_earlier_step_fails() {
    let world = World::new();
    world.declare("users: { ana@x.com: {} }");
    world.apply(&[]);
    world.declare("variables: { A: b }\nusers: { ana@x.com: { deleted: true }, bia@x.com: {} }");
    world
        .sandbox
        .set_faults(|r| (r.method == "PUT").then(|| Fault::before(Failure::Status(400))));
    apply(&world, &[]).code(1);
    assert_eq!(
        world.writes(),
        ["PUT /tenants", "POST /tenant/users/delete"]
    );
    world.sandbox.clear_faults();
    world.apply(&[]);
}

#[test]
fn a_write_that_is_accepted_and_undone_is_an_error() {
    let world = World::new();
    world.declare("users: {}");
    world.apply(&[]);
    world.declare("users: { ana@x.com: { desks: [RH] } }");
    let body = serde_json::json!({ "login": "ana@x.com", "bi_desks": [] });
    let undo = call(&world, "PUT /tenant/users", body);
    world
        .sandbox
        .set_faults(move |r| r.is_write().then(|| Fault::run_after(undo.clone())));
    apply(&world, &[])
        .code(1)
        .says("still differ: user ana@x.com (desks)");
    world.sandbox.clear_faults();
    world.apply(&[]);
}

#[test]
fn a_deletion_whose_answer_is_lost_is_not_repeated() {
    let world = World::new();
    world.declare("");
    world.apply(&[]);
    world.declare("deleted: true");
    world
        .sandbox
        .set_faults(|r| r.is_write().then(|| Fault::after(Failure::Drop)));
    apply(&world, &["--allow", "delete-tenant:1234"]).code(0);
    assert_eq!(count(&world, "POST /tenants/delete"), 1);
    world.assert_converged();
}
