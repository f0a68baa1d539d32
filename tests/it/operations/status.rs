//! `status`.

use std::time::Duration;

use horus_sync::sandbox::{Failure, Fault};
use itertools::Itertools;

use super::*;

/// A tenant in each state.
fn varied() -> World {
    let world = World::new();
    let full = format!("{ERP}variables: {{ API_KEY: a, CNPJ_EMPRESA: b }}");
    let mut tenants = [
        tenant("empty", ""),
        tenant("failed", ""),
        tenant("half", &full),
        tenant("inactive", &format!("{full}\nactive: false")),
        tenant("loading", &full),
        tenant("new", &full),
        tenant("ready", &full),
        tenant("stranger", &full),
    ];
    world.write(
        "horus.yaml",
        format!("{SETTINGS}tenants:\n{}", tenants.concat()),
    );
    world.apply(&[]);
    world
        .run(&["load", "--tenant", "ready", "--tenant", "failed"])
        .code(1);
    world.sandbox.fail_template("half", "tables").unwrap();
    world
        .sandbox
        .keep_provisioning("new", Duration::from_secs(600))
        .unwrap();
    start_hanging_load(&world, "loading");
    tenants[7] = tenant("to-come", "");
    world.write(
        "horus.yaml",
        format!("{SETTINGS}tenants:\n{}", tenants.concat()),
    );
    world.sandbox.clear_log();
    world
}

#[test]
fn each_tenant_shows_its_state_what_it_waits_for_and_its_loads() {
    let world = varied();
    let text = world.run(&["status"]).code(0).stdout;
    let steady = |line: &str| match (line.find(" UTC"), line.find("6f1c2a8e")) {
        (Some(end), _) => format!("{}YYYY-MM-DD HH:MM{}", &line[..end - 16], &line[end..]),
        (_, Some(id)) => format!("{}ID{}", &line[..id], &line[id + 36..]),
        _ => line.to_owned(),
    };
    insta::assert_snapshot!(text.lines().map(steady).join("\n"));
    // The list, the tables of the five that have any, and the credentials that `failed` hides.
    assert_eq!(world.sandbox.counts(), (7, 0));

    let report = json(&world, &["status"]).code(0).json();
    let failed = &report["tenants"][1];
    assert_eq!(
        (&report["format"], &failed["state"]),
        (&1.into(), &"load_failed".into())
    );
    assert_eq!(failed["empty_credentials"], serde_json::json!(["ERP"]));
    assert_eq!(failed["template"], 540);
    let sales = &report["tenants"][6]["tables"][4];
    assert_eq!(
        (&sales["table"], &sales["rows"]),
        (&"Vendas".into(), &18_240.into())
    );
}

#[test]
fn a_tenant_that_cannot_be_read_is_an_error_and_still_has_its_line() {
    let world = fleet(&["1", "2"], ERP);
    let refuse = || Fault::before(Failure::Status(403));
    world
        .sandbox
        .set_faults(move |r| (r.tenant.as_deref() == Some("2")).then(refuse));
    let run = json(&world, &["status"])
        .code(1)
        .says("cannot read tenant 2");
    let tenants = &run.json()["tenants"];
    assert!(tenants[0]["tables"].is_array() && tenants[1]["tables"].is_null());
    world
        .run(&["status", "--tenant", "3"])
        .code(1)
        .says("matches no tenant");
}

#[test]
fn it_needs_no_manifest_and_works_with_a_tenant_token() {
    let mut world = fleet(&["1", "2"], ERP);
    world.unset_env("HORUS_CLIENT_TOKEN");
    world.set_env("HORUS_TENANT_TOKEN", &world.snapshot("2").token);
    world
        .run(&["status"])
        .code(0)
        .says("Tenants: 1 ready.")
        .says("Funcionarios");
    world.run(&["load", "--tenant", "2"]).code(0);
    std::fs::remove_file(world.path().join("horus.yaml")).unwrap();
    world
        .run(&["status"])
        .code(0)
        .says("2 (unmanaged)")
        .never_says("warning");
}
