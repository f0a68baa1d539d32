//! `plan --base` tells a change from drift, and `--changed` reads only what the change touches.

use itertools::Itertools;

use super::*;
use crate::support::today;

const CHANGED: [&str; 3] = ["--base", "HEAD", "--changed"];

#[test]
fn each_change_has_its_origin() {
    let world = live_store();
    edit(&world, ("[Financeiro]", "[RH]"));
    ungroup_by_hand(&world, "bia@x.com");
    world.by_hand(
        "1234",
        "POST",
        "/tenant/users",
        json!({ "login": "eva@x.com", "nome": "Eva" }),
    );
    edit(
        &world,
        ("ERP: { hostname: 10.0.0.12", "erp: { hostname: 10.0.0.13"),
    );
    let origins = world
        .plan(&["--base", "HEAD"])
        .code(3)
        .listed("changes", &["name", "origin"]);
    assert_eq!(
        origins
            .iter()
            .map(|origin| origin.to_lowercase())
            .sorted()
            .collect_vec(),
        [
            "bia@x.com drift",
            "davi@x.com change",
            "erp change",
            "eva@x.com drift"
        ]
    );
    world.forget_history();
    world.plan(&[]).never_says("origin");
    let run = world.run(&["plan", "--base", "HEAD", "--format", "markdown"]);
    run.says("**Drift:** 2 changes are not from this revision");
}

#[test]
fn one_changed_tenant_costs_the_same_in_any_fleet() {
    // The larger fleet does not fit in one page of the tenant list.
    let requests = [1, 120].map(|others| {
        let world = live_store();
        (0..others).for_each(|key| declare(&world, &key.to_string(), ""));
        world.commit();
        world.apply(&[]);
        edit(&world, ("[Financeiro]", "[RH]"));
        world.sandbox.clear_log();
        assert_eq!(
            world.plan(&CHANGED).code(0).changes(),
            ["update user davi@x.com"]
        );
        world
            .sandbox
            .log()
            .iter()
            .map(ToString::to_string)
            .sorted()
            .collect_vec()
    });
    assert_eq!(requests[0], requests[1]);
}

/// The tenants in the plan, which are all that it asked the API about.
#[track_caller]
fn read(world: &World) -> Vec<String> {
    world.sandbox.clear_log();
    let report = world.plan(&CHANGED).code(0).json();
    let tenants = report["tenants"].as_array().unwrap().iter();
    let keys = tenants
        .map(|t| t["tenant"].as_str().unwrap().to_owned())
        .collect_vec();
    let asked = world
        .sandbox
        .log()
        .into_iter()
        .filter_map(|request| request.tenant);
    assert_eq!(asked.sorted().dedup().collect_vec(), keys);
    keys
}

#[test]
fn blueprints_spreadsheets_and_consent_touch_their_tenants() {
    let world = World::example("fleet");
    world.apply(&[]);
    world.write(".gitignore", ".horus-sync/");
    world.commit();
    let consent = |subject| format!("allow: {{ 'unfilter:{subject}': {} }}\npolicies:", today());
    let cases: [(_, _, _, &[&str]); 7] = [
        ("people/2002.csv", "Gerente,02", "Gerente,01", &["2002"]),
        (
            "blueprints/retail.yaml",
            "[Margens]",
            "[]",
            &["2001", "2002", "2003"],
        ),
        // Tenant 2003 drops this group.
        (
            "blueprints/retail.yaml",
            "Regionais:\n",
            "Regionais:\n        hide_apps: [Margens]\n",
            &["2001", "2002"],
        ),
        (
            "tenants/2001.yaml",
            "[01, 02, 12]",
            "[12, 02, 01] # reordered",
            &[],
        ),
        (
            "horus.yaml",
            "policies:",
            &consent("2003:ana@x.com"),
            &["2003"],
        ),
        ("horus.yaml", "policies:", &consent("200:*"), &[]),
        (
            "horus.yaml",
            "policies:",
            &consent("200*"),
            &["2001", "2002", "2003"],
        ),
    ];
    for (file, old, new, touched) in cases {
        world.edit(file, old, new);
        assert_eq!(read(&world), touched, "{file}: {new}");
        world.git(&["checkout", "."]);
    }
    read(&world);
    assert_eq!(world.sandbox.counts(), (0, 0));
}

#[test]
fn changed_needs_a_base() {
    store().run(&["plan", "--changed"]).code(1).says("--base");
}
