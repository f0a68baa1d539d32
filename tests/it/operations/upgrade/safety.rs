//! No table holds data before its filter exists.

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm, Quirk};

use super::*;

const SHUT: &str = "LOJA IS NULL AND LOJA IS NOT NULL";

fn by_channel() -> String {
    STORE.replace(
        "Vendas: { filters: { LOJA: 12 } }",
        "Vendas: { filters: { CANAL: Web } }",
    )
}

#[test]
fn a_filter_whose_column_is_gone_shuts_the_table_and_stops_the_fleet() {
    for form in [GrantForm::Structured, GrantForm::Sql, GrantForm::Absent] {
        let options = Options {
            forms: form.into(),
            ..Options::default()
        };
        let world = behind_with(options, &["1", "2"], &by_channel());
        let run = world
            .run(&UPGRADE)
            .code(1)
            .says("no column CANAL in table Vendas of tenant 1");
        run.says("Devolucoes and Vendas for group Loja");
        let tenant = world.snapshot("1");
        assert!(is_shut(&tenant, "Loja", "Vendas") && is_shut(&tenant, "Loja", "Devolucoes"));
        assert!(tenant.group("Diretoria").unwrap().rights.grants.is_empty());
        world
            .run(&["load", "--tenant", "1"])
            .code(1)
            .says("its upgrade stopped");
        world.run(&UPGRADE).code(1).says("no column CANAL");
        assert_eq!(world.snapshot("1").tables["Vendas"].rows, 0);
        assert_eq!(templated(&world), ["1"]);

        world.declare_each(["1", "2"], &STORE.replace("# ", ""));
        world.run(&UPGRADE).code(0);
        assert_eq!(templated(&world), ["1", "2"]);
        ["1", "2"]
            .iter()
            .for_each(|key| assert_upgraded(&world, key));
        world.assert_converged();
    }
}

#[test]
fn the_first_tenant_shows_what_would_break_in_the_next() {
    let world = behind(&["1", "2"], STORE);
    let tenants = [tenant("1", STORE), tenant("2", &by_channel())].concat();
    world.write(
        "horus.yaml",
        format!("{SETTINGS}tenants:\n{}", tenants.replace("# ", "")),
    );
    for _ in 0..2 {
        let run = json(&world, &UPGRADE)
            .code(1)
            .says("no column CANAL in table Vendas of tenant 2");
        assert_eq!(upgrades(&run)[1], "2 not_started");
    }
    assert_eq!(templated(&world), ["1"]);
}

#[test]
fn a_broken_filter_that_no_manifest_owns_is_an_error_too() {
    let people = "users: { ana@x.com: { groups: [Loja] }, dora@x.com: { groups: [Diretoria] } }";
    let datamart = "
datamarts:
  D: { tables: [Vendas], owners: [dora@x.com], groups: { Loja: { Vendas: { filters: { CANAL: Web } } } } }";
    for body in [by_channel(), format!("{STORE}{datamart}")] {
        let world = behind(&["1"], &body);
        world.declare_each(["1"], &format!("{ERP}{people}"));
        let run = world
            .run(&UPGRADE)
            .code(1)
            .says("leaves Vendas without a column");
        run.says("Vendas for user ana@x.com");
        let tenant = world.snapshot("1");
        assert_eq!(
            tenant.users["ana@x.com"].rights.grants["Vendas"]
                .filters
                .len(),
            2
        );
        assert_eq!(tenant.tables["Vendas"].rows, 0);

        let mended = body.replace("CANAL: Web", "LOJA: 12").replace("# ", "");
        world.declare_each(["1"], &mended);
        world
            .run(&[&UPGRADE[..], &["--allow", "unfilter:1:ana@x.com"]].concat())
            .code(0);
        assert_upgraded(&world, "1");
        world.assert_converged();
    }
}

#[test]
fn a_filter_moves_to_another_column_in_every_form_of_the_api() {
    let forms = [GrantForm::Verbose, GrantForm::Sql, GrantForm::Absent].map(Forms::from);
    for forms in forms.into_iter().chain([Quirk::UnknownStatuses.into()]) {
        let options = Options {
            forms,
            ..Options::default()
        };
        let world = behind_with(options, &["1"], &by_channel());
        world.edit("horus.yaml", "CANAL: Web", "REGIAO: Sul");
        world.run(&UPGRADE).code(0);
        assert_upgraded(&world, "1");
        assert_eq!(
            filters(&world.snapshot("1"), "Loja", "Vendas"),
            "REGIAO = Sul"
        );
        world.assert_converged();
    }
}

#[test]
fn a_write_that_fails_after_the_template_shuts_the_new_table() {
    let world = behind(&["1"], STORE);
    let refuse = || Fault::before(Failure::Status(400));
    world
        .sandbox
        .set_faults(move |r| (r.write_number == Some(2)).then(refuse));
    world
        .run(&UPGRADE)
        .code(1)
        .says("Devolucoes for group Loja");
    let tenant = world.snapshot("1");
    assert_eq!(filters(&tenant, "Loja", "Devolucoes"), SHUT);
    assert_eq!(filters(&tenant, "Loja", "Vendas"), "LOJA = 12");
    assert!(sent(&world, "/tenant/templates/reload").is_empty());
    world.run(&UPGRADE).code(0);
    assert_upgraded(&world, "1");
}

#[test]
fn a_table_that_cannot_even_be_shut_is_said_to_be_open() {
    let world = behind(&["1"], STORE);
    let refuse = || Fault::before(Failure::Status(400));
    world
        .sandbox
        .set_faults(move |r| (r.method == "PUT").then(refuse));
    let run = world
        .run(&UPGRADE)
        .code(1)
        .says("could not be closed for group Loja");
    run.says("pause its schedules")
        .never_says("Closed in tenant");
}

#[test]
fn a_server_that_drops_filters_gets_no_reload() {
    let world = behind(&["1"], STORE);
    world.sandbox.set_forms(Forms::from(Quirk::DroppedTables));
    world.run(&UPGRADE).code(1).never_says("Closed in tenant");
    assert_eq!(world.snapshot("1").tables["Devolucoes"].rows, 0);
}

#[test]
fn a_load_that_is_running_ends_before_the_template_is_sent() {
    let world = behind(&["1"], STORE);
    let earlier = start_hanging_load(&world, "1");
    world
        .run(&[&UPGRADE[..], &["--deadline", "1"]].concat())
        .code(1)
        .says("still running");
    assert!(world.writes().is_empty());
    finish_when_asked(&world, "1", earlier);
    world.run(&UPGRADE).code(0);
    assert_upgraded(&world, "1");
}

#[test]
fn a_new_table_that_the_manifest_forgets_is_an_error_under_a_policy() {
    let forgetful = STORE.lines().filter(|line| !line.contains('#'));
    let world = behind(&["1"], &itertools::join(forgetful, "\n"));
    let manifest = world.read("horus.yaml");
    let policy = "policies:\n  - { name: P, who: { groups: [Loja] }, table: Devolucoes, require: { filter_on: [LOJA] } }\n";
    world.write("horus.yaml", format!("{policy}{manifest}"));
    world.run(&UPGRADE).code(1).says("Devolucoes");
    assert!(world.writes().is_empty());
}

#[test]
fn a_breach_that_shows_only_after_the_template_keeps_the_table_empty() {
    let forgetful = STORE.lines().filter(|line| !line.contains('#'));
    let world = behind(&["1"], &itertools::join(forgetful, "\n"));
    let manifest = world.read("horus.yaml");
    let policy = "policies:\n  - { name: P, who: { groups: [Diretoria] }, table: '[MD]e*', require: { hidden: [LOJA] } }\n";
    let hidden = "desks: [Comercial], tables: { Metas: { hide_columns: [LOJA] } } }";
    let manifest = manifest.replace("desks: [Comercial] }", hidden);
    world.write("horus.yaml", format!("{policy}{manifest}"));
    let run = world.run(&[&UPGRADE[..], &["--allow", "open-table:*"]].concat());
    run.code(1)
        .says("dora@x.com sees Devolucoes with LOJA shown");
    assert_eq!(templated(&world), ["1"]);
    assert!(
        !world
            .writes()
            .contains(&"POST /tenant/templates/reload".to_owned())
    );
}

#[test]
fn grants_that_cannot_be_read_are_said_to_be_unchecked() {
    let options = Options {
        forms: GrantForm::Absent.into(),
        ..Options::default()
    };
    let world = behind_with(options, &["1"], &format!("{STORE}\nkeep: [groups]"));
    world.by_hand(
        "1",
        "POST",
        "/tenant/groups",
        serde_json::json!({ "nome": "Antigo" }),
    );
    let run = world.run(&UPGRADE).code(0);
    run.says("dropped Vendas.CANAL")
        .says("filtered group Antigo");
}

#[test]
fn the_history_has_the_tables_that_a_held_upgrade_has_shut() {
    let forgetful = STORE.lines().filter(|line| !line.contains('#'));
    let world = behind(&["1"], &itertools::join(forgetful, "\n"));
    world.run(&UPGRADE).code(3);
    world.run(&["history"]).code(0).says("ALL ROWS → no rows");
}
