//! `load`.

use std::time::Duration;

use horus_sync::sandbox::{Failure, Fault, Quirk};
use itertools::Itertools;

use super::*;

const RUN: &str = "POST /tenant/etl-schedules/run";

#[test]
fn the_active_schedules_run_to_their_end_and_report_rows() {
    let world = World::having(ERP);
    world.sandbox.set_forms(Quirk::UnknownStatuses);
    world.sandbox.set_load_time(Duration::from_millis(500));
    insta::assert_snapshot!(world.run(&["load"]));
    assert_eq!(world.writes(), [RUN]);
    assert_eq!(world.snapshot("1234").rows(), ALL_ROWS);
}

#[test]
fn named_schedules_run_in_order_and_a_flow_gets_its_context() {
    let world = World::having(ERP);
    let both = [
        "load",
        "--schedule",
        "carga histórica",
        "--schedule",
        "Carga Diária",
    ];
    assert_eq!(
        json(&world, &both)
            .code(0)
            .listed("loads", &["kind", "name", "status", "rows"]),
        [
            "schedule Carga Histórica succeeded 18721",
            "schedule Carga Diária succeeded 18721"
        ]
    );
    let flow = [
        "load",
        "--flow",
        "Carga Metas",
        "--context",
        "temporal:month:01-2024",
    ];
    let run = json(&world, &flow).code(0);
    assert_eq!(
        run.listed("loads", &["kind", "name", "rows"]),
        ["flow Carga Metas 360"]
    );
    assert_eq!(
        sent(&world, "/tenant/flows/run")[0]["context"],
        "Temporal:Month:01-2024"
    );
    run.says("flow Carga Metas is made for Total loads, and the context is Temporal");
}

#[test]
fn each_error_code_is_explained_and_fails_the_run() {
    let world = World::having(ERP);
    for (code, words) in [
        ("AGENT_REJECTED", "the agent refused"),
        ("FLOW_FAILED", "a flow failed"),
        ("SCHEDULE_FAILED", "one of the schedule's flows failed"),
        ("NOT_STARTED", "within 2 hours"),
        ("TIMEOUT", "within 24 hours"),
        ("SOMETHING_NEW", "no known reason"),
    ] {
        world.sandbox.fail_next_load("1234", code).unwrap();
        let run = json(&world, &["load"])
            .code(1)
            .says(words)
            .says("Falha simulada");
        assert_eq!(
            run.listed("loads", &["status", "error_code"]),
            [format!("failed {code}")]
        );
    }
}

#[test]
fn an_offline_agent_fails_its_tenant_alone_although_the_api_answers_200() {
    let world = fleet(&["1", "2"], ERP);
    world.sandbox.set_agent_online("1", false).unwrap();
    let run = world.run(&["load"]).code(1);
    run.says("tenant 1: schedule Carga Diária failed: no ETL agent is online");
    assert_eq!(
        ["1", "2"].map(|key| world.snapshot(key).rows()),
        [0, ALL_ROWS]
    );
}

#[test]
fn a_run_that_was_already_going_is_waited_out_and_does_not_count() {
    let world = World::having(ERP);
    let earlier = start_hanging_load(&world, "1234");
    let run = json(&world, &["load", "--deadline", "1"]).code(1);
    assert_eq!(
        run.says("an earlier run of it")
            .listed("loads", &["status"]),
        ["not_started"]
    );

    world.sandbox.clear_log();
    finish_when_asked(&world, "1234", earlier.clone());
    let run = json(&world, &["load"]).code(0);
    assert_eq!(world.writes(), [RUN, RUN]);
    assert_ne!(run.listed("loads", &["execution"]), [earlier]);
}

#[test]
fn past_the_deadline_it_says_how_to_follow_and_that_works() {
    let world = World::having(ERP);
    world.sandbox.hang_next_load("1234").unwrap();
    let run = json(&world, &["load", "--deadline", "1"]).code(1);
    assert_eq!(run.listed("loads", &["status"]), ["running"]);
    let id = run.listed("loads", &["execution"]).remove(0);
    run.says("is still running")
        .says(&format!("horus-sync load --tenant 1234 --execution {id}"));

    world.sandbox.clear_log();
    finish_when_asked(&world, "1234", id.clone());
    let followed = world.run(&["load", "--tenant", "1234", "--execution", &id]);
    followed.code(0).says("1 succeeded; 18721 rows");
    assert!(world.writes().is_empty());
}

#[test]
fn a_lost_answer_and_a_failed_poll_do_not_lose_the_load() {
    let world = World::having(ERP);
    let polls = std::sync::atomic::AtomicUsize::new(0);
    world.sandbox.set_faults(move |request| {
        let is_poll = request.path.starts_with("/tenant/executions");
        match request.write_number {
            Some(1) => Some(Fault::after(Failure::Drop)),
            _ if is_poll && polls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 1 => {
                Some(Fault::before(Failure::Html(403)))
            }
            _ => None,
        }
    });
    world.run(&["load"]).code(0).says("1 succeeded");
}

#[test]
fn bad_input_is_an_error_before_anything_starts() {
    let world = fleet(&["1", "2"], ERP);
    let context = |context| ["--flow", "Carga Metas", "--context", context];
    for (arguments, words) in [
        (
            &["--schedule", "Carga Diaria"][..],
            "did you mean Carga Diária",
        ),
        (
            &["--schedule", "Carga Diária", "--schedule", "X"],
            "no schedule X",
        ),
        (
            &["--flow", "Carga Meta", "--context", "Total"],
            "did you mean Carga Metas",
        ),
        (&["--flow", "Carga Metas"], "--context"),
        (&["--context", "Total"], "--flow"),
        (&context("Full"), "write Total, Incremental"),
        (&context("Temporal:Month:13-2024"), "write Total"),
        (&context("Temporal:Days:-1"), "write Total"),
        (&context("Temporal:Year:24"), "write Total"),
        (&["--execution", "../users"], "an execution id is"),
        (&["--execution", "abc"], "belongs to one tenant"),
        (
            &["--execution", "abc", "--tenant", "1"],
            "EXECUTION_NOT_FOUND",
        ),
        (&["--deadline", "0"], "--deadline"),
        (&["--tenant", "3"], "matches no tenant"),
    ] {
        world
            .run(&[&["load"], arguments].concat())
            .code(1)
            .says(words);
    }
    assert!(world.writes().is_empty());
}

#[test]
fn a_flow_that_one_tenant_lacks_starts_in_none() {
    let world = fleet(&["1", "2"], ERP);
    let version_4 = serde_json::json!({ "templateId": 560 });
    world.by_hand("1", "POST", "/tenant/templates/apply", version_4);
    let run = world.run(&["load", "--flow", "Carga Devolucoes", "--context", "Total"]);
    run.code(1).says("no flow Carga Devolucoes in tenant 2");
    assert!(world.writes().is_empty());
}

#[test]
fn a_tenant_that_cannot_load_stops_no_other() {
    let world = fleet(&["1", "2"], ERP);
    world.sandbox.fail_template("2", "tables").unwrap();
    world.declare_each(["1", "2", "3"], ERP);
    let run = json(&world, &["load"]).code(1);
    assert_eq!(run.listed("loads", &["status"]), ["succeeded"]);
    run.says("tenant 2 is not loaded: its template")
        .says("tenant 3 does not exist");
}

#[test]
fn a_hundred_tenants_are_followed_together_with_polling_that_backs_off() {
    let keys = (1..=100).map(|n| n.to_string()).collect_vec();
    let world = fleet(&keys.iter().map(String::as_str).collect_vec(), ERP);
    for key in &keys {
        world.sandbox.hang_next_load(key).unwrap();
    }
    let run = json(&world, &["load", "--deadline", "5"]).code(1);
    // None has ended, so none can have waited for another.
    assert_eq!(run.listed("loads", &["status"]), ["running"; 100]);
    let log = world.sandbox.log();
    let polls = log
        .iter()
        .filter(|r| r.path.starts_with("/tenant/executions"));
    let polls = polls.counts_by(|request| &request.tenant);
    assert_eq!(polls.len(), 100);
    // At the first pause of 200 ms throughout, there would be 25.
    assert!(polls.values().all(|n| *n <= 9), "{polls:?}");
    assert_eq!(log.len() - polls.values().sum::<usize>(), 1 + 3 * 100);
    assert!(world.sandbox.most_in_flight() <= 16);
}
