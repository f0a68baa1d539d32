//! The README's story, on `examples/retail`.

use std::fs;

use jiff::ToSpan;

use crate::support::{World, repository, today};

const MANIFEST: &str = "tenants/1234.yaml";

#[test]
fn the_first_command_needs_no_token_secret_or_address() {
    let mut world = World::example("retail");
    for name in ["HORUS_CLIENT_TOKEN", "HORUS_SECRET_AGENT_TOKEN"] {
        world.unset_env(name);
    }
    world
        .run(&["apply", ".", "--sandbox", "--yes"])
        .code(0)
        .says("Tenants: 2 applied");
    world
        .run(&["plan", "--sandbox", "--detailed-exitcode"])
        .code(0)
        .says("Plan: no changes. Tenants: 2 unchanged.");
    // HORUS_API_URL still names the test's own sandbox.
    assert_eq!(world.sandbox.counts(), (0, 0));
}

#[test]
fn apply_builds_what_the_example_says() {
    let tenant = World::live_example("retail").snapshot("1234");
    assert_eq!(tenant.name, "Loja Exemplo (cliente 1234)");
    assert_eq!(tenant.template, Some(540));
    assert_eq!(tenant.variables["CNPJ_EMPRESA"].value, "01234567000190");
    assert!(!tenant.variables["CNPJ_EMPRESA"].protected);
    assert_eq!(tenant.variables["API_KEY"].value, "value-of-API_KEY_1234");
    assert!(tenant.variables["API_KEY"].protected);
    assert_eq!(tenant.credentials["ERP"]["hostname"], "10.0.0.12");
    assert_eq!(tenant.credentials["ERP"]["password"], "value-of-ERP_1234");

    let store = tenant.group("Loja 02").unwrap();
    let sales = &store.rights.grants["Vendas"];
    assert_eq!(sales.filters[0].to_string(), "LOJA = 02");
    assert!(sales.export && !sales.show_unlinked);
    assert_eq!(Vec::from_iter(&store.members), ["bruno@lojaexemplo.com.br"]);
    let ana = &tenant.users["ana.souza@lojaexemplo.com.br"];
    assert_eq!(ana.name, "Ana Souza");
    assert_eq!(
        ana.rights.grants["Vendas"].filters[0].to_string(),
        "REPRESENTANTE = 10"
    );
}

#[test]
fn one_edited_filter_is_one_change_and_one_write() {
    let world = World::live_example("retail");
    world.edit(MANIFEST, "REPRESENTANTE: 10", "REPRESENTANTE: 11");
    let plan = world.plan(&["--detailed-exitcode"]).code(2);
    assert_eq!(plan.changes(), ["update user ana.souza@lojaexemplo.com.br"]);
    assert_eq!(world.writes(), [""; 0]);
    world.apply(&[]);
    assert_eq!(world.writes(), ["PUT /tenant/users"]);
}

/// Carla leaves her store's group, and another store loses export.
fn the_readmes_edit() -> World {
    let world = World::live_example("retail");
    world.edit(
        MANIFEST,
        "        groups: [Loja 12]\n        desks",
        "        desks",
    );
    world.edit(
        MANIFEST,
        "{ LOJA: 02 }\n            export: true",
        "{ LOJA: 02 }",
    );
    world
}

#[test]
fn the_readme_shows_a_real_plan() {
    let plan = the_readmes_edit().run(&["plan"]).code(3).stdout;
    let plan = plan.replace(&(today() + 7.days()).to_string(), "2027-01-11");
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    assert!(readme.contains(&plan), "the README should show:\n{plan}");
}

#[test]
fn the_json_of_a_plan() {
    let plan = the_readmes_edit().plan(&["--tenant", "1234"]).code(3);
    let mut json = plan.json();
    // Both depend on the sandbox's port.
    json["api"] = "…".into();
    json["tenants"][0]["digest"] = "…".into();
    insta::assert_snapshot!(serde_json::to_string_pretty(&json).unwrap());
}
