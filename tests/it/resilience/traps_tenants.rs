//! What the vendor's pages warn of about creating and updating a tenant.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use horus_sync::sandbox::{Failure, Fault, Forms, Options};
use serde_json::json;

use super::scenario::{applied, apply, bodies, call, count, meanwhile, representatives};
use crate::support::World;

#[test]
fn an_update_leaves_an_active_tenant_active() {
    let world = applied(Forms::default(), "");
    world.edit("horus.yaml", "Cliente 1234", "Outro nome");
    world.apply(&[]);
    let id = world.snapshot("1234").id;
    let sent = json!({ "id": id, "ativo": true, "nome": "Outro nome" });
    assert_eq!(bodies(&world, "PUT /tenants"), [sent]);
}

#[test]
fn a_suspension_between_the_plan_and_the_write_is_not_undone() {
    let world = applied(Forms::default(), "");
    world.declare("variables: { A: b }");
    let suspension = json!({ "id": world.snapshot("1234").id, "ativo": false });
    meanwhile(&world, call(&world, "PUT /tenants", suspension));
    world.apply(&[]);
    let live = world.snapshot("1234");
    assert!(!live.active && live.variables["A"].value == "b");
}

#[test]
fn a_creation_is_waited_for_beyond_the_timeout() {
    let world = World::new();
    world.declare("");
    let slow = || Fault::before(Failure::Delay(Duration::from_millis(1300)));
    world.sandbox.set_faults(move |r| r.is_write().then(slow));
    world.apply(&["--timeout", "1"]);
    let sent = bodies(&world, "POST /tenants");
    assert_eq!(sent.len(), 1);
    assert_eq!(
        (&sent[0]["external_id"], &sent[0]["templateId"]),
        (&json!("1234"), &json!(540))
    );
}

#[test]
fn a_tenant_that_someone_else_creates_first_is_compared_again() {
    let world = World::new();
    world.declare(&format!("variables: {{ A: b }}\n{}", representatives(1)));
    let theirs = json!({ "nome": "Deles", "external_id": "1234", "ativo": true });
    meanwhile(&world, call(&world, "POST /tenants", theirs));
    world.apply(&[]);
    assert_eq!(world.sandbox.tenants(), ["1234"]);
    let live = world.snapshot("1234");
    assert_eq!(
        (&*live.name, &*live.variables["A"].value),
        ("Cliente 1234", "b")
    );
}

#[test]
fn a_name_that_another_tenant_has_is_an_error_that_suggests_its_id() {
    let world = World::new();
    call(
        &world,
        "POST /tenants",
        json!({ "nome": "Cliente 1234", "ativo": true }),
    )();
    let id = format!("id: {}", world.snapshot("Cliente 1234").id);
    world.declare("");
    apply(&world, &[]).code(1).says("name-taken").says(&id);
    assert_eq!(world.writes(), [""; 0]);
    world.declare(&id);
    world.apply(&[]);
}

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
fn the_main_domain_wins_with_a_warning() {
    let world = World::with(Options {
        main_domain: Some("main.example".to_owned()),
        ..Options::default()
    });
    world.declare("domain: own.example");
    apply(&world, &[])
        .code(0)
        .says("its domain is main.example");
    let plan = |more: &[&str]| world.run(&[&["plan", "--detailed-exitcode"], more].concat());
    plan(&[]).code(0).says("domain-overridden");
    plan(&["--resend"]).code(2);
    world.declare("domain: other.example");
    plan(&[]).code(2);
    world.declare("domain: main.example");
    plan(&[]).code(0).never_says("domain-overridden");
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
