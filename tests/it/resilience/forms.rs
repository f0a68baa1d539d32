//! Every reading of the vendor's pages leads to the same tenant.

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm, Options, Quirk};
use serde_json::Value;

use super::scenario::{Scenario, applied, apply, count, representatives, world};
use crate::support::World;

#[test]
fn each_form_converges_and_a_second_apply_writes_nothing() {
    let oldest = Forms::from(GrantForm::Sql)
        .with(Quirk::LegacyErrors)
        .with(Quirk::NoIds)
        .with(Quirk::VariablesAsObject)
        .with(Quirk::IgnoredFilters)
        .with(Quirk::IgnoredPaging);
    let worst = Forms::from(GrantForm::Absent)
        .with(Quirk::NoIds)
        .with(Quirk::HalfCreatedGroups)
        .with(Quirk::HalfCreatedTenants);
    let mute = Forms::from(Quirk::LegacyErrors).with(Quirk::HalfCreatedGroups);
    // A server that drops `tables` cannot converge: see `filters`.
    let each = Forms::each().filter(|forms| !forms.has(Quirk::DroppedTables));
    let all: Vec<_> = each.chain([oldest, worst, mute]).collect();
    for scenario in Scenario::BOTH {
        let (_, expected) = scenario.reference(&Forms::default());
        for forms in &all {
            println!("{scenario:?} under {forms:?}");
            scenario.survives(forms, &expected, |world| {
                world.run(&Scenario::APPLY).code(0);
                let (_, writes) = world.sandbox.counts();
                world.run(&Scenario::APPLY).code(0);
                assert_eq!(world.sandbox.counts().1, writes);
            });
        }
    }
}

#[test]
fn overrides_converge_whether_or_not_they_are_shown() {
    for forms in [Forms::default(), Quirk::VariablesAsObject.into()] {
        let world = world(forms);
        world.declare("");
        world.apply(&[]);
        let agent = world.snapshot("1234").agent.id;
        for value in ["first", "second"] {
            world.declare(&format!(
                "variables:\n  HOST: {{ value: main, overrides: {{ {agent}: {value} }} }}"
            ));
            world.apply(&[]);
            assert_eq!(
                world.snapshot("1234").variables["HOST"].overrides[&agent],
                value
            );
        }
    }
}

#[test]
fn an_inactive_tenant_whose_token_is_refused_is_left_last_and_woken_first() {
    let world = world(Quirk::InactiveTokenRefused);
    world.declare(&format!("active: false\n{}", representatives(1)));
    world.apply(&[]);
    let asleep = world.snapshot("1234");
    assert!(!asleep.active && asleep.users.contains_key("rep0@x.com"));

    world.declare(&format!("active: true\n{}", representatives(2)));
    world.apply(&[]);
    let awake = world.snapshot("1234");
    assert!(awake.active && awake.users.contains_key("rep1@x.com"));
}

#[test]
fn an_ignored_filter_never_picks_another_tenant() {
    let world = world(Quirk::IgnoredFilters);
    world.declare_each(["a", "b", "c"], "");
    world.apply(&[]);
    world.declare_each(["a", "b", "c"], &representatives(1));
    apply(&world, &["--tenant", "b"]).code(0);
    let has_user = |key| world.snapshot(key).users.contains_key("rep0@x.com");
    assert_eq!(["a", "b", "c"].map(has_user), [false, true, false]);
    world.apply(&[]);
}

#[test]
fn a_full_tenant_gets_its_removals_and_edits_and_names_who_is_left_out() {
    for forms in [
        Forms::default(),
        Quirk::LegacyErrors.into(),
        GrantForm::Sql.into(),
    ] {
        let world = World::with(Options {
            seats: Some(2),
            forms,
            ..Options::default()
        });
        world.declare(&representatives(2));
        world.apply(&[]);
        let people = representatives(5).replace("REPRESENTANTE: 1 ", "REPRESENTANTE: 7 ");
        let mart = "datamarts:\n  Vitrine: { tables: [Vendas], owners: [rep1@x.com, rep3@x.com, rep4@x.com] }";
        world.declare(&format!("{people}{mart}"));
        world.edit(
            "horus.yaml",
            "rep0@x.com: {",
            "rep0@x.com: { deleted: true } # {",
        );

        let run = apply(&world, &["--concurrency", "1"]).code(1);
        let problems = run.listed("problems", &["code", "message"]);
        assert_eq!(problems.len(), 1, "{run}");
        assert!(problems[0].starts_with("no-seat"), "{run}");
        assert!(problems[0].contains("rep3@x.com") && problems[0].contains("rep4@x.com"));
        assert_eq!(
            count(&world, "POST /tenant/users"),
            3,
            "a full tenant is not retried"
        );
        let full = world.snapshot("1234");
        assert!(!full.users.contains_key("rep0@x.com") && full.users.contains_key("rep2@x.com"));
        assert_eq!(
            full.users["rep1@x.com"].rights.grants["Vendas"].filters[0].values,
            ["7"]
        );
        assert_eq!(full.datamart("Vitrine").unwrap().owners.len(), 1);

        world.sandbox.set_seats(None);
        world.apply(&[]);
    }
}

#[test]
fn function_rights_do_not_depend_on_the_admin_groups_listing() {
    let world = applied(Forms::default(), "");
    let admin = world.snapshot("1234").group("Administradores").unwrap().id;
    let asks_for_admin = move |body: &Value| body["groupId"] == admin;
    world
        .sandbox
        .set_faults(move |r| asks_for_admin(&r.body).then(|| Fault::before(Failure::Status(403))));
    world.declare("groups:\n  Loja: { functions: { suites: [bi], allow: { bi_app: [read] } } }");
    world.apply(&[]);
    assert!(world.sandbox.log().iter().any(|r| asks_for_admin(&r.body)));
}
