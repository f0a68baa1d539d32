//! `settings.renamed`. The sandbox's version 4 has DESCONTO in the place of CANAL, and Devolucoes in
//! the place of version 2's Estoque.

use horus_sync::sandbox::GrantForm;

use super::*;

const OLD: &str = "\
credentials: { ERP: { hostname: db } }
groups:
  Loja:
    desks: [Comercial]
    tables:
      Vendas: { filters: { CANAL: 7 } }
      Estoque: { filters: { LOJA: 12 }, hide_columns: [QUANTIDADE] }
users: { ana@x.com: { groups: [Loja] }, bia@x.com: { desks: [Comercial] } }
datamarts:
  D: { tables: [Vendas], owners: [ana@x.com], users: { bia@x.com: { Vendas: { filters: { CANAL: 8 } } } } }";

const ROOT: &str = "  desk_tables: { Comercial: [Vendas, Estoque] }
policies:
  - { name: P, who: { groups: [Loja] }, table: Estoque, require: { hidden: [QUANTIDADE] } }
  - { name: Q, table: Vendas, require: { filter_on: [CANAL] } }
tenants:";

const RENAMED: &str = "  renamed:
    tables: { Estoque: Devolucoes }
    columns: { Vendas: { CANAL: DESCONTO }, Devolucoes: { QUANTIDADE: VALOR } }
";

fn before_the_rename(form: GrantForm, has_catalogue: bool) -> World {
    let world = World::new();
    world.sandbox.set_forms(form);
    world.sandbox.set_current_version(2).unwrap();
    world.declare_each(["1", "2"], OLD);
    world.edit("horus.yaml", "tenants:", ROOT);
    world.apply(&["--load"]);
    if has_catalogue {
        world.run(&["catalogue"]).code(0);
    }
    world.commit();
    world.sandbox.clear_log();
    world
}

fn rename(world: &World, setting: &str, names: &[(&str, &str)]) {
    let text = world.read("horus.yaml");
    let text = (names.iter()).fold(text, |text, (old, new)| text.replace(old, new));
    let text = text.replace("settings:\n", &format!("settings:\n{setting}"));
    world.write("horus.yaml", text);
}

fn rename_all(world: &World) {
    let names = [
        ("Estoque", "Devolucoes"),
        ("CANAL", "DESCONTO"),
        ("QUANTIDADE", "VALOR"),
    ];
    rename(world, RENAMED, &names);
}

#[test]
fn the_rename_alone_is_no_change_and_no_risk_but_is_a_guard() {
    for (form, has_catalogue) in [(GrantForm::Structured, true), (GrantForm::Absent, false)] {
        let world = before_the_rename(form, has_catalogue);
        rename_all(&world);
        for command in ["diff", "plan"] {
            let run = json(&world, &[command, "--base", "HEAD"]).code(0);
            assert_eq!([run.changes(), run.risks()].concat(), [""; 0], "{run}");
            assert_eq!(run.listed("access", &["verdict"]), [""; 0], "{run}");
            run.says("settings.renamed.tables.Estoque");
        }
        let comment = world.run(&["diff", "--base", "HEAD", "--format", "markdown"]);
        comment.never_says("✅");

        // What is sent to a tenant has its own names.
        world.edit("horus.yaml", "DESCONTO: 8", "DESCONTO: 9");
        world.apply(&[]);
        let why = "why --tenant 1 --user bia@x.com --table Vendas --row DESCONTO=9 --live";
        let run = world.run(&Vec::from_iter(why.split(' ')));
        run.says("passes the filter CANAL = 9");
    }
}

#[test]
fn an_upgrade_carries_filters_to_the_new_names() {
    let forms = [GrantForm::Structured, GrantForm::Sql, GrantForm::Absent];
    for (form, has_catalogue) in forms.into_iter().zip([true, false, false]) {
        let world = before_the_rename(form, has_catalogue);
        rename_all(&world);
        world.sandbox.set_current_version(4).unwrap();
        let preview = json(&world, &["upgrade", "--dry-run"]).code(0);
        assert!(preview.changes().contains(&"update group Loja".to_owned()));
        let verdicts = preview.listed("access", &["verdict"]);
        assert!(verdicts.iter().all(|v| v == "narrower"), "{preview}");
        world
            .run(&[&UPGRADE[..], &["--tenant", "1"]].concat())
            .code(0);
        world.assert_converged();
        world.run(&UPGRADE).code(0);
        for key in ["1", "2"] {
            let tenant = world.snapshot(key);
            assert_eq!(filters(&tenant, "Loja", "Vendas"), "DESCONTO = 7");
            assert_eq!(filters(&tenant, "Loja", "Devolucoes"), "LOJA = 12");
            // The template does not remove the old table, which still has its rows.
            assert_eq!(filters(&tenant, "Loja", "Estoque"), "LOJA = 12");
        }
        let run = world.run(&["plan", "--detailed-exitcode"]).code(0);
        run.says("still has table Estoque");
        world.run(&[&UPGRADE[..], &["--mirror"]].concat()).code(0);
        let run = world.run(&["plan", "--detailed-exitcode"]).code(0);
        run.never_says("still has table Estoque");
    }
}

#[test]
fn a_filter_that_no_manifest_owns_stops_the_upgrade_before_the_template() {
    let world = before_the_rename(GrantForm::Structured, false);
    rename_all(&world);
    world.edit("horus.yaml", ", users: { bia@x.com: { Vendas", " } # ");
    world.sandbox.set_current_version(4).unwrap();
    world.run(&UPGRADE).code(1).says("user bia@x.com");
    assert_eq!(templated(&world), [""; 0]);
}

#[test]
fn one_column_cannot_pass_for_another_that_exists() {
    for has_catalogue in [false, true] {
        let world = before_the_rename(GrantForm::Structured, has_catalogue);
        let setting = "  renamed: { columns: { Vendas: { CANAL: REGIAO } } }\n";
        rename(&world, setting, &[("CANAL", "REGIAO")]);
        let comment = world.run(&["diff", "--base", "HEAD", "--format", "markdown"]);
        comment.code(has_catalogue.into()).never_says("✅");
        let run = world.run(&["apply", "--yes"]).code(1);
        run.says("has both CANAL and REGIAO");
        assert_eq!(world.writes(), [""; 0]);
    }
}

#[test]
fn names_may_form_a_chain_and_nothing_else() {
    let world = World::having("users: { ana@x.com: { tables: { Metas: {} } } }");
    let manifest = world.read("horus.yaml");
    for (tables, code, words) in [
        ("{ Alvos: Objetivos, Metas: Alvos }", 0, "unchanged"),
        ("{ DW Comercial/Metas: Objetivos }", 0, "unchanged"),
        ("{ Metas: Objetivos, Objetivos: Metas }", 1, "in a circle"),
        ("{ Metas: metas }", 1, "in a circle"),
        (
            "{ Metas: Objetivos, Alvos: objetivos }",
            1,
            "both Metas and Alvos",
        ),
        ("{ Metas: [A, B] }", 1, "horus.yaml:2"),
        ("{ Metas: }", 1, "horus.yaml:2"),
    ] {
        world.write("horus.yaml", &manifest);
        let setting = format!("  renamed: {{ tables: {tables} }}\n");
        rename(&world, &setting, &[("Metas", "Objetivos")]);
        world.run(&["plan"]).code(code).says(words);
    }
}

#[test]
fn policies_and_desk_tables_cover_the_table_that_is_left_behind() {
    let world = World::having(
        "users:
  ana@x.com: { desks: [Comercial] }
  bia@x.com: { desks: [RH] }
datamarts:
  D: { tables: [Vendas], users: { ana@x.com: { Vendas: { filters: { LOJA: 1 } } } } }",
    );
    world.run(&["catalogue"]).code(0);
    let root = "  renamed: { tables: { Metas: Vendas } }
  desk_tables: { Comercial: [Vendas], RH: [Funcionarios] }
policies: [{ name: P, table: Vendas, require: { filter_on: [LOJA] } }]
tenants:";
    world.edit("horus.yaml", "tenants:", root);
    for command in ["validate", "plan"] {
        let run = world.run(&[command]).code(1);
        run.says("ana@x.com sees Metas")
            .never_says("bia@x.com sees");
    }
}
