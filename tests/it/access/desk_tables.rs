//! `settings.desk_tables`: a listed desk opens only its tables.

use crate::support::judge::assert_never_over_exposed;
use crate::support::{SETTINGS, World, tenant};

const LISTED: &str = "{ Comercial: [Vendas, Metas], RH: [Funcionarios] }";

const TEAM: &str = "\
groups:
  Loja: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } } } }
  Pessoal: { desks: [RH] }
  Contas: { desks: [Financeiro] }
users:
  ana@x.com: { groups: [Loja] }
  bia@x.com: { groups: [Pessoal] }
  caio@x.com: { groups: [Contas] }
";

fn declare(world: &World, listed: &str, body: &str) {
    let tenant = tenant("1234", body);
    world.write(
        "horus.yaml",
        format!("{SETTINGS}  desk_tables: {listed}\ntenants:\n{tenant}"),
    );
}

fn live() -> World {
    let world = World::having(TEAM);
    declare(&world, LISTED, TEAM);
    world.commit();
    world
}

#[test]
fn access_lists_only_those_whose_desk_opens_the_table() {
    let world = live();
    let who = |question: &[&str]| {
        let run = world.run(&[&["access", "--format", "json"], question].concat());
        run.code(0).listed("users", &["user"])
    };
    // Caio's desk is not listed, and no desk lists Resumo.
    assert_eq!(
        who(&["--table", "Funcionarios"]),
        ["bia@x.com", "caio@x.com"]
    );
    assert_eq!(
        who(&["--live", "--column", "SALARIO", "--user", "*@x.com"]),
        ["bia@x.com", "caio@x.com"]
    );
    assert_eq!(
        who(&["--live", "--table", "Resumo", "--user", "*@x.com"]).len(),
        3
    );
    let ana = world
        .run(&["access", "--user", "ana@x.com"])
        .never_says("Funcionarios");
    ana.says("Metas: ALL ROWS ← desk Comercial of group Loja")
        .says("that no desk lists: ALL ROWS");
}

#[test]
fn a_gained_desk_names_what_it_brings() {
    let world = live();
    declare(
        &world,
        LISTED,
        &TEAM.replace("[Loja] }", "[Loja, Pessoal] }"),
    );
    assert_eq!(
        world.plan(&[]).code(0).listed("access", &["differences"]),
        [r#"["Funcionarios: no access → ALL ROWS","gains apps: Folha de Pagamento"]"#]
    );
    world
        .run(&["diff", "--base", "HEAD"])
        .says("Funcionarios: no access → ALL ROWS")
        .never_says("Metas");
}

#[test]
fn a_filter_may_go_with_the_desk_that_opened_its_table_and_the_order_still_assumes_the_worst() {
    let world = live();
    let before = world.snapshot("1234");
    let moved = TEAM.replace("[Loja] }", "[Pessoal] }");
    world.declare(&moved);
    assert_eq!(world.plan(&[]).code(3).risks(), ["unfilter:1234:ana@x.com"]);

    declare(
        &world,
        LISTED,
        &moved.replace("desks: [Comercial]", "desks: [Comercial, RH]"),
    );
    world.sandbox.set_history(true);
    world.apply(&[]).says("Vendas: LOJA = 12 → no access");
    let history = world.sandbox.history();
    let between = history.iter().filter_map(|step| step.tenant.as_ref());
    assert_never_over_exposed(&before, between, &world.snapshot("1234"));
}

#[test]
fn a_policy_does_not_blame_a_desk_that_does_not_open_its_table() {
    let world = World::new();
    let policy = "policies: [{ name: P, who: { groups: [Loja] }, table: Funcionarios, require: { hidden: [SALARIO] } }]";
    for (listed, code) in [(LISTED, 0), ("{ RH: [Funcionarios] }", 1)] {
        declare(
            &world,
            listed,
            &TEAM.replace(
                "[RH] }",
                "[RH], tables: { Funcionarios: { hide_columns: [SALARIO] } } }",
            ),
        );
        world.edit("horus.yaml", "tenants:", &format!("{policy}\ntenants:"));
        world.run(&["validate"]).code(code);
    }
}

#[test]
fn its_names_are_checked() {
    let world = live();
    for (listed, words) in [
        ("{ Comercail: [Vendas] }", "did you mean Comercial"),
        ("{ Comercial: [Vendsa] }", "did you mean Vendas"),
    ] {
        declare(&world, listed, TEAM);
        world.run(&["validate"]).code(0).says(words);
        world
            .run(&["plan"])
            .code(1)
            .says(words)
            .says("horus.yaml:4");
    }
    declare(&world, "{ Comercial: [Resumo] }", TEAM);
    world.run(&["plan"]).code(1).says("ambiguous-name");
    declare(&world, "[Comercial]", TEAM);
    world.run(&["validate"]).code(1).says("horus.yaml:4");
    declare(&world, LISTED, TEAM);
    world.run(&["validate"]).code(0).never_says("warning[");
}
