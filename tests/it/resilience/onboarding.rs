//! Bringing a tenant up: waiting, repairing, its agent's token, and what it still lacks.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use horus_sync::sandbox::{Failure, Fault, Options};

use super::scenario::{apply, count, representatives};
use crate::support::World;

fn dedicated() -> World {
    let world = World::new();
    world.declare("");
    world.edit("horus.yaml", "{ secret: AGENT_TOKEN }", "dedicated");
    world
}

#[test]
fn a_tenant_that_is_provisioning_is_waited_for() {
    let world = World::with(Options {
        provisioning_time: Duration::from_millis(300),
        ..Options::default()
    });
    world.declare(&representatives(1));
    world.apply(&[]);
    assert_eq!(count(&world, "POST /tenant/templates/apply"), 0);
}

#[test]
fn a_template_that_fails_part_way_is_repaired_in_the_same_run() {
    let world = World::new();
    world.sandbox.fail_next_template("tables");
    world.declare(&representatives(1));
    world.apply(&[]);
    let calls = ["POST /tenants", "POST /tenant/templates/apply"];
    assert_eq!(calls.map(|call| count(&world, call)), [1, 1]);
}

#[test]
fn a_new_tenant_says_what_is_still_empty() {
    let world = World::new();
    world.declare("variables: { CNPJ_EMPRESA: 1 }");
    world
        .apply(&[])
        .says("still empty: credential ERP, variable API_KEY");
}

#[test]
fn the_main_domain_wins_with_a_warning() {
    let world = World::with(Options {
        main_domain: Some("main.example".to_owned()),
        ..Options::default()
    });
    world.declare("domain: own.example");
    apply(&world, &[])
        .code(0)
        .says("its domain is main.example");
    world.declare("domain: main.example");
    world.assert_converged();
}

#[test]
fn a_dedicated_agents_token_goes_to_a_private_file_and_nowhere_else() {
    let world = dedicated();
    let run = world.apply(&["--agent-tokens", "tokens", "-v"]);
    let token = world.snapshot("1234").agent.token;
    run.says("tokens/1234.token").never_says(&token);
    assert_eq!(world.read("tokens/1234.token").trim(), token);
    let file = fs::metadata(world.path().join("tokens/1234.token")).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_folder_that_cannot_take_the_token_stops_the_creation() {
    let world = dedicated();
    world.write("tokens", "a file");
    apply(&world, &["--agent-tokens", "tokens"])
        .code(1)
        .says("cannot write in tokens");
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn a_token_that_is_lost_with_its_answer_is_said_to_be_in_the_console() {
    let world = dedicated();
    world
        .sandbox
        .set_faults(|r| r.is_write().then(|| Fault::after(Failure::Drop)));
    world
        .apply(&["--agent-tokens", "tokens"])
        .says("HorusETL › Agentes");
    assert_eq!(
        fs::read_dir(world.path().join("tokens")).unwrap().count(),
        0
    );
}
