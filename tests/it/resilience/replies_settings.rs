//! Variables and credentials on servers that show less of them, or more, than the sandbox does.

use horus_sync::sandbox::Forms;
use serde_json::{Value, json};

use super::replies::rewrite_each;
use super::scenario::{applied, apply, bodies, call};
use crate::support::World;

fn host(overrides: &str) -> String {
    format!("variables:\n  HOST: {{ value: main, overrides: {{ {overrides} }} }}")
}

fn rewrite_variables(world: &World, edit: impl Fn(&mut Value) + Send + Sync + 'static) {
    rewrite_each(world, "GET /tenants", move |tenant| {
        let variables = tenant["development_variables"].as_array_mut();
        variables.into_iter().flatten().for_each(&edit);
    });
}

fn hiding_overrides() -> World {
    let world = applied(Forms::default(), "variables: { HOST: main }");
    rewrite_variables(&world, |variable| {
        variable.as_object_mut().unwrap().remove("agent_overrides");
    });
    world
}

fn set_by_hand(world: &World, variable: Value) {
    let id = world.snapshot("1234").id;
    let body = json!({ "id": id, "ativo": true, "development_variables": [variable] });
    call(world, "PUT /tenants", body)();
}

/// Applies what must be a change in the plan, and returns the variables that were sent.
#[track_caller]
fn change(world: &World, body: &str) -> Value {
    world.declare(body);
    world.plan(&["--detailed-exitcode"]).code(2);
    world.sandbox.clear_log();
    world.apply(&[]);
    bodies(world, "PUT /tenants")[0]["development_variables"].take()
}

#[test]
fn overrides_that_nobody_knows_of_are_not_cleared() {
    let sent = change(&hiding_overrides(), "variables: { HOST: other }");
    assert_eq!(sent[0], json!({ "key": "HOST", "value": "other" }));
}

#[test]
fn adding_editing_and_dropping_an_override_are_changes_that_converge() {
    let showing = applied(Forms::default(), "variables: { HOST: main }");
    for world in [showing, hiding_overrides()] {
        for value in ["first", "second"] {
            let sent = change(&world, &host(&format!("852: {value}")));
            assert_eq!(sent[0]["agent_overrides"][0]["value"], value);
            apply(&world, &[]).code(0);
            assert_eq!(world.writes(), [""; 0]);
        }
        let sent = change(&world, "variables: { HOST: main }");
        assert_eq!(sent[0]["agent_overrides"], json!([]));
    }
}

#[test]
fn a_hidden_secret_override_needs_no_secret_to_plan_and_can_be_resent() {
    let mut world = hiding_overrides();
    change(&world, &host("852: { secret: AGENT_TOKEN }"));
    apply(&world, &["--resend"]).code(0);
    assert_eq!(world.writes(), ["PUT /tenants"]);
    world.unset_env("HORUS_SECRET_AGENT_TOKEN");
    world.assert_converged();
}

#[test]
fn a_shown_override_that_is_removed_by_hand_is_a_change() {
    let world = applied(Forms::default(), &host("852: first"));
    set_by_hand(&world, json!({ "key": "HOST", "value": "main" }));
    change(&world, &host("852: first"));
}

#[test]
fn a_secret_that_the_server_shows_converges_with_a_warning() {
    let mut world = applied(Forms::default(), "");
    let sandbox = world.sandbox.handle();
    rewrite_each(&world, "GET /tenants", move |tenant| {
        let sent = sandbox.writes().pop().map(|write| write.body);
        let value = &sent.unwrap_or_default()["development_variables"][0]["value"];
        tenant["development_variables"] = json!({ "KEY": value.as_str().unwrap_or("") });
    });
    world.declare("variables: { KEY: { secret: KEY } }");
    let warning = "does not protect variable KEY";
    for value in ["hunter2-first", "hunter2-second"] {
        world.set_env("HORUS_SECRET_KEY", value);
        world.apply(&[]).says(warning).never_says("hunter2");
        let sent = bodies(&world, "PUT /tenants").pop().unwrap();
        assert_eq!(sent["development_variables"][0]["value"], value);
    }
    assert!(!world.read(".horus-sync/receipts.json").contains("hunter2"));
    world.unset_env("HORUS_SECRET_KEY");
    let plan = world.plan(&["--detailed-exitcode"]).code(0);
    plan.says(warning).never_says("hunter2");
}

#[test]
fn a_secret_that_is_unprotected_by_hand_is_a_change() {
    let body = "variables: { KEY: { secret: AGENT_TOKEN } }";
    let world = applied(Forms::default(), body);
    let variable = json!({ "key": "KEY", "value": "the-agent-token", "is_secret": false });
    set_by_hand(&world, variable);
    change(&world, body);
    assert!(world.snapshot("1234").variables["KEY"].protected);
}

#[test]
fn plain_text_over_a_protected_variable_needs_consent_once() {
    let body = "variables: { KEY: { secret: AGENT_TOKEN } }";
    let world = applied(Forms::default(), body);
    world.commit();
    world.declare("variables: { KEY: oops }");
    let token = "delete-secret:1234:KEY";
    let plan = world.plan(&[]);
    assert_eq!(plan.changes(), ["update variable KEY"]);
    assert_eq!(plan.risks(), [token]);
    let diff = world.run(&["diff", "--base", "HEAD", "--format", "json"]);
    assert_eq!(diff.risks(), [token]);
    apply(&world, &[]);
    assert_eq!(world.writes(), [""; 0]);
    world.apply(&["--allow", token]);
    world.apply(&["--resend"]);
}

#[test]
fn plain_text_over_a_masked_field_is_a_change_until_it_is_sent() {
    let body = "credentials:\n  ERP: { extra: 'token=one', password: { secret: AGENT_TOKEN } }";
    let mut world = applied(Forms::default(), body);
    world.edit("horus.yaml", "one", "two");
    assert_eq!(world.plan(&[]).changes(), ["update credential ERP"]);
    world.apply(&[]);
    world.unset_env("HORUS_SECRET_AGENT_TOKEN");
    world.assert_converged();
}

#[test]
fn credential_fields_keep_their_json_types() {
    let world = applied(Forms::default(), "");
    let listed = world.by_hand("1234", "GET", "/tenant/credentials", Value::Null);
    let mut all = listed["data"].as_array().unwrap().iter();
    let id = &all.find(|each| each["nome"] == "ERP").unwrap()["id"];
    let fields = json!({ "encrypt": false, "pool": 5, "wait": 9, "database": "7" });
    let path = format!("/tenant/credentials/{id}");
    world.by_hand("1234", "PUT", &path, json!({ "fields": fields }));
    world.declare("credentials:\n  ERP: { encrypt: false, pool: 6, wait: 09, database: 8 }");
    world.apply(&["--allow", "data-source:1234"]);
    assert_eq!(
        bodies(&world, &format!("PUT {path}"))[0]["fields"],
        json!({ "encrypt": false, "pool": 6, "wait": "09", "database": "8" })
    );
}
