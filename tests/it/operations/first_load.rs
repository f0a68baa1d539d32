//! `apply --load`.

use super::*;

const STORE: &str = "\
credentials: { ERP: { hostname: db } }
users: { ana@x.com: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } } } } }";

#[test]
fn a_new_tenant_is_loaded_last_and_only_once() {
    let world = World::new();
    world.declare(STORE);
    let report = world.apply(&["--load", "--format", "json"]).json();
    assert_eq!(report["tenants"][0]["status"], "applied");
    assert_eq!(report["loads"][0]["loads"][0]["rows"], ALL_ROWS);
    assert_eq!(
        world.writes().last().unwrap(),
        "POST /tenant/etl-schedules/run"
    );

    world.sandbox.clear_log();
    world.apply(&["--load"]).says("Loads: none.");
    assert!(world.writes().is_empty());
}

#[test]
fn a_first_load_that_failed_fails_the_apply_and_is_tried_again() {
    let world = World::having(STORE);
    world.sandbox.fail_next_load("1234", "FLOW_FAILED").unwrap();
    world
        .run(&["apply", "--yes", "--load"])
        .code(1)
        .says("a flow failed");
    world.apply(&["--load"]);
    assert_eq!(world.snapshot("1234").rows(), ALL_ROWS);
}

#[test]
fn a_reactivated_tenant_is_loaded_and_an_inactive_one_is_not() {
    let world = World::having(STORE);
    world.run(&["load"]).code(0);
    world.declare(&format!("{STORE}\nactive: false"));
    world.apply(&["--load", "--allow", "deactivate-tenant:1234"]);
    world.run(&["load"]).code(0).says("it is inactive");
    assert_eq!(world.snapshot("1234").rows(), 0);

    world.declare(&format!("{STORE}\nactive: true"));
    world.apply(&["--load"]);
    assert_eq!(world.snapshot("1234").rows(), ALL_ROWS);
}

#[test]
fn a_tenant_that_an_earlier_run_reactivated_is_loaded_once() {
    let world = World::having(STORE);
    world.run(&["load"]).code(0);
    world.declare(&format!("{STORE}\nactive: false"));
    world.apply(&["--allow", "deactivate-tenant:1234"]);
    world.declare(&format!("{STORE}\nactive: true"));
    world.apply(&[]).says("tables are empty");
    assert_eq!(world.snapshot("1234").rows(), 0);
    world.apply(&["--load"]);
    assert_eq!(world.snapshot("1234").rows(), ALL_ROWS);
    world.apply(&["--load"]).says("Loads: none.");
}

#[test]
fn a_tenant_that_is_not_ready_is_not_loaded() {
    let world = World::new();
    let tenants = [
        tenant("agent", ERP).replace("{ secret: AGENT_TOKEN }", "dedicated"),
        tenant("empty", ""),
        tenant("typo", &STORE.replace("LOJA", "LOJAS")),
    ];
    world.write(
        "horus.yaml",
        format!("{SETTINGS}tenants:\n{}", tenants.concat()),
    );
    world
        .run(&["apply", "--yes", "--load"])
        .code(1)
        .says("tenant agent is not loaded: its dedicated agent")
        .says("tenant empty is not loaded: credential ERP is empty")
        .says("no column LOJAS");
    assert!(sent(&world, "/tenant/etl-schedules").is_empty());
}

#[test]
fn a_load_from_before_the_change_does_not_count() {
    let world = World::having(STORE);
    let earlier = start_hanging_load(&world, "1234");
    world.apply(&["--load"]).says("already running");
    world.edit(
        "horus.yaml",
        "hostname: db",
        "hostname: db, database: other",
    );
    finish_when_asked(&world, "1234", earlier.clone());
    let report = world
        .apply(&["--load", "--allow=data-source:*", "--format", "json"])
        .json();
    let load = &report["loads"][0]["loads"][0];
    assert_eq!(load["status"], "succeeded");
    assert_ne!(load["execution"], earlier);
}

#[test]
fn a_deadline_needs_a_load() {
    let run = World::new().run(&["apply", "--yes", "--deadline", "5"]);
    run.code(1).says("--load");
}

#[test]
fn a_tenant_that_declares_none_of_this_costs_no_request_for_it() {
    let world = World::having("users: { ana@x.com: { name: Ana, desks: [Comercial] } }");
    world.edit("horus.yaml", "name: Ana", "name: Ana Souza");
    world.run(&["apply", "--yes"]).code(0);
    let mut requests: Vec<_> = world
        .sandbox
        .log()
        .iter()
        .map(ToString::to_string)
        .collect();
    requests.sort();
    assert_eq!(
        requests,
        [
            "GET /tenant/groups",
            "GET /tenant/tables",
            "GET /tenant/users",
            "GET /tenant/users",
            "GET /tenants",
            "PUT /tenant/users"
        ]
    );
    world.assert_converged();
}
