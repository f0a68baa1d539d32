//! Which tenants are upgraded, in which order, and what is shown first.

use std::time::Duration;

use super::*;

#[test]
fn one_tenant_goes_the_whole_way_before_the_rest_and_none_is_done_twice() {
    let world = behind(&["1", "2", "3"], STORE);
    world
        .run(&["upgrade", "--dry-run"])
        .code(0)
        .says("1, 2, 3: table Devolucoes");
    world.run(&["upgrade"]).code(1).says("pass --yes");
    assert!(world.writes().is_empty());

    let run = json(&world, &UPGRADE).code(0);
    assert_eq!(upgrades(&run), ["1 upgraded", "2 upgraded", "3 upgraded"]);
    assert_eq!(run.statuses(), ["1 applied", "2 applied", "3 applied"]);
    let writes = world.sandbox.writes();
    let first = writes
        .iter()
        .take_while(|r| r.tenant.as_deref() == Some("1"));
    assert_eq!(
        first.map(ToString::to_string).collect::<Vec<_>>(),
        [
            "POST /tenant/templates/apply",
            "PUT /tenant/groups",
            "POST /tenant/templates/reload"
        ]
    );
    ["1", "2", "3"]
        .iter()
        .for_each(|key| assert_upgraded(&world, key));
    world.assert_converged();

    world.sandbox.clear_log();
    world.run(&UPGRADE).code(0).says("3 already current");
    assert_eq!(world.sandbox.counts(), (2, 0));
}

#[test]
fn it_stops_at_a_failure_and_goes_on_from_there() {
    let world = behind(&["1", "2", "3"], STORE);
    world.sandbox.fail_next_load("2", "AGENT_REJECTED").unwrap();
    let run = json(&world, &[&UPGRADE[..], &["--concurrency", "1"]].concat()).code(1);
    assert_eq!(
        upgrades(&run),
        ["1 upgraded", "2 unfinished", "3 not_started"]
    );
    run.says("the reload of table Vendas failed");
    world
        .run(&["status"])
        .code(0)
        .says("upgrade to template 560");

    world
        .run(&UPGRADE)
        .code(0)
        .says("2 upgraded, 1 already current");
    assert_eq!(templated(&world), ["1", "2", "3"]);
    ["1", "2", "3"]
        .iter()
        .for_each(|key| assert_upgraded(&world, key));
}

#[test]
fn a_tenant_that_apply_created_at_that_version_is_skipped() {
    let world = World::with(Options {
        provisioning_time: Duration::from_millis(300),
        ..Options::default()
    });
    world.declare(STORE);
    world.apply(&[]);
    world.sandbox.clear_log();
    assert_eq!(upgrades(&json(&world, &UPGRADE).code(0)), ["1234 current"]);
    assert!(world.writes().is_empty());
}

#[test]
fn apply_never_upgrades_and_upgrade_never_creates() {
    let world = behind(&["1"], ERP);
    world.apply(&[]);
    world.declare_each(["1", "2"], ERP);
    world.edit("horus.yaml", "{ line: Produto BI }", "default");
    let run = json(&world, &UPGRADE).code(0);
    assert_eq!(upgrades(&run), ["1 skipped", "2 skipped"]);
    assert!(world.writes().is_empty());
}

#[test]
fn an_unknown_version_or_a_missing_secret_is_an_error_before_anything_starts() {
    let world = behind(&["1", "2"], STORE);
    let manifest = world.read("horus.yaml");
    let (first, second) = manifest.split_at(manifest.find("\"2\"").unwrap());
    for (old, new, words) in [
        (
            "Produto BI }",
            "Produto BI, version: 9 }",
            "there is no template Produto BI version 9",
        ),
        (
            "hostname: db",
            "hostname: new, password: { secret: GONE }",
            "secret GONE is not set",
        ),
    ] {
        world.write("horus.yaml", format!("{first}{}", second.replace(old, new)));
        world
            .run(&UPGRADE)
            .code(1)
            .says(words)
            .says("2 not started");
    }
    assert!(world.writes().is_empty());
}

#[test]
fn a_risk_holds_the_tenant_before_its_template() {
    let world = behind(&["1"], STORE);
    world.edit(
        "horus.yaml",
        "Vendas: { filters: { LOJA: 12 } }",
        "Vendas: {}",
    );
    assert_eq!(
        json(&world, &UPGRADE).code(3).risks(),
        ["unfilter:1:ana@x.com"]
    );
    assert!(world.writes().is_empty());
    world
        .run(&[&UPGRADE[..], &["--allow", "unfilter:*"]].concat())
        .code(0);
    assert_upgraded(&world, "1");
}

#[test]
fn a_tenant_with_no_credentials_is_upgraded_and_not_reloaded() {
    let world = behind(&["1"], "");
    world
        .run(&UPGRADE)
        .code(0)
        .says("credential ERP is empty")
        .says("1 upgraded");
    assert_eq!(world.writes(), ["POST /tenant/templates/apply"]);
}

fn of_version_2(body: &str) -> World {
    let world = World::new();
    world.sandbox.set_current_version(2).unwrap();
    world.declare(body);
    world.apply(&["--load"]);
    world.sandbox.set_current_version(3).unwrap();
    world
}

#[test]
fn mirror_shows_what_it_prunes_first_and_only_it_prunes() {
    let world = of_version_2(STORE);
    let has_old = || world.snapshot("1234").tables.contains_key("Estoque");
    let pruned = "1234: app Painel Antigo, table Estoque";
    world
        .run(&["upgrade", "--mirror", "--dry-run"])
        .code(0)
        .says(pruned);
    world
        .run(&UPGRADE)
        .code(0)
        .says("1 upgraded")
        .never_says("Estoque");
    assert!(has_old());

    let mirror = [&UPGRADE[..], &["--mirror"]].concat();
    world.run(&mirror).code(0).says(pruned).says("1 upgraded");
    assert!(!has_old());
    world.run(&mirror).code(0).says("1 already current");
    world.assert_converged();
}

#[test]
fn mirror_refuses_to_prune_what_the_manifest_names() {
    let world = of_version_2("groups: { Loja: { tables: { Estoque: { filters: { LOJA: 1 } } } } }");
    world
        .run(&[&UPGRADE[..], &["--mirror"]].concat())
        .code(1)
        .says("no table Estoque");
    assert!(templated(&world).is_empty());
}
