//! What the vendor's pages warn of about variables and credentials.

use horus_sync::sandbox::{Forms, Quirk};
use serde_json::{Value, json};

use super::scenario::{applied, apply, bodies, call, count, meanwhile};
use crate::support::World;

const ERP: &str = "credentials:\n  ERP: { hostname: db-one, database: erp, username: reader }";

/// Replaces the tenant's variables, as a customer would in the console.
fn set_variables(world: &World, list: Value) -> impl Fn() + Clone + Send + Sync + use<> {
    let id = world.snapshot("1234").id;
    let body = json!({ "id": id, "ativo": true, "development_variables": list });
    call(world, "PUT /tenants", body)
}

/// A tenant whose connection has a password that no manifest knows.
fn with_stored_password() -> World {
    let mut world = applied(Forms::default(), "");
    world.set_env("HORUS_SECRET_ERP", "stored");
    world.declare(&ERP.replace(" }", ", password: { secret: ERP } }"));
    world.apply(&[]);
    world.declare(ERP);
    world
}

#[test]
fn variables_go_whole_as_a_list_with_kept_values_empty_ones_and_overrides() {
    let world = applied(Forms::default(), "");
    let agent = world.snapshot("1234").agent.id;
    let overrides = json!([{ "tokenId": agent, "value": "other" }]);
    let host = json!({ "key": "HOST", "value": "main", "agent_overrides": overrides });
    set_variables(&world, json!([host]))();
    world.declare("keep: [variables]\nvariables: { EMPTY: '' }");
    world.apply(&[]);
    let empty = json!({ "key": "EMPTY", "value": "" });
    let sent = bodies(&world, "PUT /tenants");
    assert_eq!(sent[0]["development_variables"], json!([empty, host]));
    assert_eq!(
        world.snapshot("1234").variables["HOST"].overrides[&agent],
        "other"
    );
}

#[test]
fn variables_are_not_sent_with_a_change_to_something_else() {
    let world = applied(Forms::default(), "variables: { A: b }");
    world.edit("horus.yaml", "Cliente 1234", "Outro nome");
    world.apply(&[]);
    let sent = bodies(&world, "PUT /tenants");
    assert_eq!(sent[0].get("development_variables"), None);
}

#[test]
fn a_kept_protected_variable_blocks_the_list_that_would_lose_it() {
    for forms in [Forms::default(), Quirk::VariablesAsObject.into()] {
        let world = applied(forms, "");
        set_variables(
            &world,
            json!([{ "key": "THEIRS", "value": "x", "is_secret": true }]),
        )();
        world.declare("keep: [variables]\nvariables: { A: b }");
        apply(&world, &[]).code(1).says("protected variable THEIRS");
        assert_eq!(world.writes(), [""; 0]);
        world.declare("keep: [variables]\nvariables: {}");
        world.assert_converged();
    }
}

#[test]
fn a_variable_entered_after_the_plan_is_not_lost() {
    let world = applied(Forms::default(), "");
    world.declare("keep: [variables]\nvariables: { A: b }");
    meanwhile(
        &world,
        set_variables(&world, json!([{ "key": "NEW", "value": "x" }])),
    );
    apply(&world, &[]).code(1).says("edited after the plan");
    assert_eq!(world.writes(), [""; 0]);
    world.sandbox.clear_faults();
    world.apply(&[]);
    assert!(world.snapshot("1234").variables.keys().eq(["A", "NEW"]));
}

#[test]
fn a_new_tenants_overrides_follow_its_creation() {
    let body = "variables:\n  HOST: { value: main, overrides: { 852: other } }";
    let world = applied(Forms::default(), body);
    assert_eq!(world.writes(), ["POST /tenants", "PUT /tenants"]);
    assert_eq!(
        world.snapshot("1234").variables["HOST"].overrides[&852],
        "other"
    );
}

#[test]
fn a_credential_gets_all_its_fields_and_keeps_a_password_that_is_left_out() {
    let world = with_stored_password();
    world.edit("horus.yaml", "reader", "writer");
    world.apply(&[]);
    let fields = world.snapshot("1234").credentials.remove("ERP").unwrap();
    assert!(
        fields.values().eq(["erp", "db-one", "stored", "writer"]),
        "{fields:?}"
    );
}

#[test]
fn a_host_that_is_a_secret_needs_the_password_declared() {
    let world = World::having(ERP);
    world.edit("horus.yaml", "db-one", "{ secret: AGENT_TOKEN }");
    apply(&world, &[]).code(1).says("host-without-password");
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn a_new_host_is_not_given_the_stored_password() {
    let world = with_stored_password();
    world.edit("horus.yaml", "db-one", "db-two");
    apply(&world, &[]).code(1).says("host-without-password");
    assert_eq!(world.writes(), [""; 0]);
    world.edit("horus.yaml", "reader", "reader, password: { secret: ERP }");
    world.apply(&["--allow", "data-source:1234"]);
}

#[test]
fn a_masked_field_is_no_change_and_its_mask_is_never_sent() {
    let mut world = applied(Forms::default(), "");
    world.declare(&ERP.replace(" }", ", extra: { secret: EXTRA } }"));
    for extra in ["ssl=1;token=first", "ssl=1;token=second"] {
        world.set_env("HORUS_SECRET_EXTRA", extra);
        apply(&world, &[]).code(0);
        assert_eq!(world.sandbox.writes()[0].body["fields"]["extra"], extra);
        assert_eq!(count(&world, "GET /tenant/credentials"), 2);
        world.assert_converged();
    }
}
