//! `doctor`, and what its results change.

mod connection;
mod effects;
mod first_day;
mod list;
#[cfg(unix)]
mod scratch;
mod switches;

use std::collections::BTreeMap;

use horus_sync::sandbox::{Forms, Options};
use serde_json::{Value, json};

use crate::support::{Run, SETTINGS, World};

const LOGIN: &str = "doctor@vendor.example";
const SCRATCH: [&str; 5] = ["doctor", "--scratch", "1234", "--login", LOGIN];

/// Three tenants: `1234` has only staff, `padaria` has a person, and `fechada` is inactive.
fn platform(options: Options) -> World {
    let forms = options.forms.clone();
    let world = World::with(options);
    world.sandbox.set_forms(Forms::default());
    for (key, active) in [("1234", true), ("padaria", true), ("fechada", false)] {
        let tenant = json!({
            "nome": format!("Cliente {key}"), "external_id": key, "ativo": active,
            "development_variables": { "CNPJ_EMPRESA": "0123" },
        });
        as_vendor(&world, "POST", tenant);
    }
    let sales = &world.snapshot("padaria").tables["Vendas"];
    let filter =
        json!({ "column": { "column_id": sales.columns["LOJA"] }, "operator": "=", "value": "1" });
    let group =
        json!({ "nome": "Loja Centro", "tables": [{ "tableId": sales.id, "filters": [filter] }] });
    let group = world.by_hand("padaria", "POST", "/tenant/groups", group);
    let user = json!({ "login": "joana@padaria.example", "groups": [group["id"]] });
    world.by_hand("padaria", "POST", "/tenant/users", user);
    world.sandbox.set_forms(forms);
    world.write("horus.yaml", SETTINGS);
    world
}

fn under(forms: impl Into<Forms>) -> World {
    platform(Options {
        forms: forms.into(),
        ..Options::default()
    })
}

#[track_caller]
fn as_vendor(world: &World, method: &str, body: Value) -> Value {
    let (status, reply) =
        (world.sandbox).call(world.sandbox.client_token(), method, "/tenants", body);
    assert_eq!(status, 200, "{reply}");
    reply
}

/// `doctor --scratch` as JSON, whatever its exit code.
fn examine(world: &World) -> Run {
    world.run(&[&SCRATCH[..], &["--yes", "--format=json"]].concat())
}

/// Each check's result, by its id.
#[track_caller]
fn results(run: &Run) -> BTreeMap<String, String> {
    let report = run.json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let checks = report["checks"].as_array().unwrap().iter();
    checks
        .map(|check| (text(&check["id"]), text(&check["result"])))
        .collect()
}

/// All of the scratch tenant, its `config` included.
fn whole(world: &World) -> String {
    let config = &world.by_hand("1234", "GET", "/tenant", json!(null))["data"]["config"];
    format!("{config} {:#?}", world.snapshot("1234"))
}
