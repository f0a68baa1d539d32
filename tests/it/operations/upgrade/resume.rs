//! An upgrade that is cut at any point is finished by the next, its reload included.

use horus_sync::sandbox::{Failure, Fault, Quirk};

use super::*;
use crate::resilience::interruption::signal_at;

/// No load was asked for while the new table had no filter.
#[track_caller]
fn assert_filter_came_first(world: &World) {
    let history = world.sandbox.history();
    let is_load = |path: &str| path.ends_with("/reload") || path.ends_with("/run");
    let loads: Vec<_> = history
        .iter()
        .filter(|step| is_load(&step.request.path))
        .collect();
    assert!(!loads.is_empty());
    for tenant in loads.iter().flat_map(|step| &step.tenant) {
        assert_eq!(filters(tenant, "Loja", "Devolucoes"), "LOJA = 12");
    }
}

#[test]
fn after_a_kill_at_any_write() {
    for write in 1..=3 {
        let world = behind(&["1"], STORE);
        world.sandbox.set_history(true);
        assert_eq!(signal_at(&world, &UPGRADE, write, "KILL").status, None);
        if write < 3 {
            world.run(&["load"]).code(1).says("its upgrade stopped");
        }
        world.run(&UPGRADE).code(0).says("Left unfinished");
        assert_upgraded(&world, "1");
        assert_filter_came_first(&world);
        assert_eq!(templated(&world).len(), if write == 1 { 2 } else { 1 });
        world.assert_converged();
    }
}

#[test]
fn ctrl_c_after_the_template_still_writes_the_filters() {
    let world = behind(&["1", "2"], STORE);
    signal_at(&world, &UPGRADE, 1, "INT")
        .code(1)
        .says("interrupted");
    assert_eq!(
        world.writes(),
        ["POST /tenant/templates/apply", "PUT /tenant/groups"]
    );
    assert_eq!(
        filters(&world.snapshot("1"), "Loja", "Devolucoes"),
        "LOJA = 12"
    );
    world.run(&UPGRADE).code(0);
    assert_eq!(templated(&world), ["1", "2"]);
    assert_upgraded(&world, "1");
}

#[test]
fn an_answer_that_is_lost_at_any_write_is_settled_in_the_same_run() {
    for write in 1..=3 {
        let world = behind(&["1"], STORE);
        world.sandbox.set_history(true);
        let lose = || Fault::after(Failure::Drop);
        world
            .sandbox
            .set_faults(move |r| (r.write_number == Some(write)).then(lose));
        world.run(&UPGRADE).code(0);
        assert_upgraded(&world, "1");
        assert_filter_came_first(&world);
    }
}

#[test]
fn an_offline_agent_leaves_the_reload_for_the_next_run_even_without_receipts() {
    for keeps_receipts in [true, false] {
        let world = behind(&["1"], STORE);
        world.sandbox.set_agent_online("1", false).unwrap();
        world
            .run(&UPGRADE)
            .code(1)
            .says("no ETL agent is online")
            .says("1 unfinished");
        world.sandbox.set_agent_online("1", true).unwrap();
        if !keeps_receipts {
            std::fs::remove_dir_all(world.path().join(".horus-sync")).unwrap();
        }
        world.run(&UPGRADE).code(0);
        assert_upgraded(&world, "1");
        assert_eq!(templated(&world).len(), if keeps_receipts { 1 } else { 2 });
    }
}

#[test]
fn a_reload_that_outlasts_the_deadline_is_not_sent_again_once_it_ends() {
    let world = behind(&["1"], STORE);
    world.sandbox.hang_next_load("1").unwrap();
    let run = world.run(&[&UPGRADE[..], &["--deadline", "1"]].concat());
    run.code(1)
        .says("the reload of table Vendas is still running");
    world.sandbox.finish_loads("1").unwrap();
    world.sandbox.clear_log();
    world.run(&UPGRADE).code(0).says("1 upgraded");
    assert!(world.writes().is_empty());
    assert_upgraded(&world, "1");
}

#[test]
fn a_template_that_fails_part_way_is_sent_again_by_the_next_run_only() {
    for quirk in [Quirk::ExtraFields, Quirk::LegacyErrors] {
        let world = behind(&["1", "2"], STORE);
        world.sandbox.set_forms(quirk);
        world.sandbox.fail_next_template("tables");
        let run = json(&world, &UPGRADE)
            .code(1)
            .says("cannot apply template 560");
        assert_eq!(upgrades(&run), ["1 unfinished", "2 not_started"]);
        assert_eq!(templated(&world), ["1"]);
        world.run(&UPGRADE).code(0);
        assert_upgraded(&world, "1");
        world.assert_converged();
    }
}

#[test]
fn a_template_that_is_refused_leaves_nothing_to_resume() {
    let world = behind(&["1"], STORE);
    let refuse = || Fault::before(Failure::Status(403));
    world
        .sandbox
        .set_faults(move |r| r.path.ends_with("/apply").then(refuse));
    assert_eq!(upgrades(&json(&world, &UPGRADE).code(1)), ["1 not_started"]);
    world.run(&["load"]).code(0);
}

#[test]
fn with_nowhere_to_keep_its_receipt_it_does_not_begin() {
    let world = behind(&["1"], STORE);
    let run = world.run(
        &[
            &UPGRADE[..],
            &["--receipts=horus.yaml/receipts.json", "--history=history"],
        ]
        .concat(),
    );
    run.code(1).says("cannot save the receipts");
    assert!(world.writes().is_empty());
}
