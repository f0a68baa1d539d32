//! Schedules, kinds of flow, unlisted tables and late reads around a template.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use horus_sync::sandbox::{Failure, Fault, Omissions, Quirk};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::*;

fn in_seconds(seconds: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_secs(seconds)
}

#[test]
fn no_template_is_sent_just_before_a_schedule() {
    let world = behind(&["1"], STORE);
    let daily = |at: Timestamp| json!({ "type": "timer", "period": 1440, "start_time": at.strftime("%H:%M").to_string() });
    let often = json!({ "type": "timer", "period": 5, "start_time": "00:00" });
    let in_brasilia = daily(in_seconds(180 - 3 * 3600));
    for (trigger, deadline) in [
        (daily(in_seconds(180)), "5"),
        (in_brasilia, "5"),
        (often, "3600"),
    ] {
        world.sandbox.set_triggers("1", json!([trigger])).unwrap();
        let run = json(&world, &[&UPGRADE[..], &["--deadline", deadline]].concat()).code(1);
        assert_eq!(run.listed("problems", &["code"]), ["schedule-due"]);
        assert_eq!(upgrades(&run.says("Carga Diária")), ["1 not_started"]);
    }
    assert!(world.writes().is_empty());

    // It fired almost a minute ago, so the wait is short.
    let fired = in_seconds(-57);
    let triggers =
        json!([{ "type": "timer", "period": 1440, "start_when": fired }, { "type": "cron" }]);
    world.sandbox.set_triggers("1", triggers).unwrap();
    world.sandbox.set_faults(move |request| {
        let is_early = request.write_number.is_some() && in_seconds(-60) < fired;
        is_early.then(|| Fault::before(Failure::Status(403)))
    });
    let run = json(&world, &UPGRADE).code(0);
    assert_eq!(run.listed("warnings", &["code"]), ["schedule-unknown"]);
    assert_upgraded(&world, "1");
}

#[test]
fn a_table_that_the_api_does_not_list_is_reloaded_too() {
    let forgetful = STORE.lines().filter(|line| !line.contains('#'));
    let world = behind(&["1"], &itertools::join(forgetful, "\n"));
    world.sandbox.set_omissions(Omissions {
        tables: vec!["Devolucoes".into()],
        ..Omissions::default()
    });
    let run = json(&world, &UPGRADE).code(0);
    let load = run.json()["upgrades"][0]["loads"][1].clone();
    assert_eq!([&load["name"], &load["status"]], ["Devolucoes", "started"]);
    world.sandbox.finish_loads("1").unwrap();
    assert_eq!(world.snapshot("1").rows(), ALL_ROWS + 410);
}

#[test]
fn a_flow_that_needs_a_period_stops_no_other() {
    for needs_period in [false, true] {
        let world = behind(&["1"], STORE);
        world
            .sandbox
            .set_load_type("1", "Vendas", "Temporal")
            .unwrap();
        if needs_period {
            world.sandbox.set_forms(Quirk::PeriodRequired);
        }
        let run = world.run(&UPGRADE).code(i32::from(needs_period));
        let tables = world.snapshot("1").tables;
        assert_eq!(tables["Devolucoes"].rows, 410);
        assert_eq!(tables["Vendas"].rows == 0, needs_period);
        if needs_period {
            run.says("--flow 'Carga Vendas' --context Temporal:Year:");
            world.run(&UPGRADE).code(0).says("1 already current");
        }
    }
}

#[test]
fn a_template_that_lands_and_is_refused_is_not_forgotten() {
    let world = behind(&["1"], STORE);
    let refuse = || Fault::after(Failure::Status(400));
    world
        .sandbox
        .set_faults(move |r| (r.write_number == Some(1)).then(refuse));
    world
        .run(&UPGRADE)
        .code(1)
        .says("Devolucoes for group Loja");
    world.run(&["load"]).code(1).says("its upgrade stopped");
    world.run(&UPGRADE).code(0);
    assert_upgraded(&world, "1");
    world.assert_converged();
}

#[test]
fn names_that_show_late_are_waited_for() {
    let world = behind(&["1"], STORE);
    world.sandbox.set_read_lag(Duration::from_hours(1));
    let (sandbox, reads) = (world.sandbox.handle(), AtomicUsize::new(0));
    world.sandbox.set_faults(move |request| {
        let sandbox = sandbox.clone();
        // Two reads come before the template, and the next two are stale.
        (request.path == "/tenant/tables" && reads.fetch_add(1, Relaxed) == 3)
            .then(|| Fault::run_after(move || sandbox.set_read_lag(Duration::ZERO)))
    });
    world.run(&UPGRADE).code(0);
    assert_upgraded(&world, "1");
    world.assert_converged();
}

#[test]
fn a_template_that_lands_and_is_answered_429_still_has_its_tables_reloaded() {
    let world = behind(&["1"], STORE);
    let limit = || Fault::after(Failure::TooManyRequests { retry_after: 0 });
    world
        .sandbox
        .set_faults(move |r| (r.write_number == Some(1)).then(limit));
    world.run(&UPGRADE).code(0);
    assert_upgraded(&world, "1");
}
