//! `horus-sync why`, and what `access --user` says of the same causes.

use horus_sync::sandbox::{Forms, GrantForm};
use serde_json::{Value, json};

use super::{ERP, json};
use crate::support::{Run, World};

const PEOPLE: &str = "\
groups:
  Loja 12:
    desks: [Comercial]
    hide_apps: [Margens]
    tables:
      Vendas:
        filters: { LOJA: 12 }
        hide_columns: [MARGEM]
  Loja 13: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 13 } } } }
users:
  ana@x.com: { groups: [Loja 12] }
  both@x.com: { groups: [Loja 12, Loja 13] }
  nodesk@x.com: { tables: { Vendas: { filters: { LOJA: 12 } } } }
  noapp@x.com: { desks: [RH], hide_apps: [Folha de Pagamento] }
  old@x.com: { tables: { Vendas: { expires: 2020-01-31 } } }
  typed@x.com:
    desks: [Comercial]
    tables: { Vendas: { filters: { VALOR: { gte: 1000 }, DATA: { gte: 2026-01-01 } } } }
  blocked@x.com: { groups: [Loja 12] }
  own@x.com: { groups: [Loja 13] }
datamarts:
  Mart:
    tables: [Vendas, Metas]
    owners: [ana@x.com]
    groups: { Loja 13: { Metas: { filters: { LOJA: 13 } } } }
    users:
      blocked@x.com: { Vendas: { allowed: false } }
      own@x.com: { Metas: { filters: { LOJA: [13, 14] } } }
";

fn ask(world: &World, question: &str) -> Run {
    let (user, rest) = question.split_once(' ').unwrap();
    let user = format!("{user}@x.com");
    let head = ["why", "--tenant", "1234", "--user", &user, "--table"];
    json(
        world,
        &[&head[..], &Vec::from_iter(rest.split(' '))].concat(),
    )
}

/// Some reason must hold `words`, and name the first line of the manifest that holds `written`.
#[track_caller]
fn check(world: &World, question: &str, sees: Option<bool>, words: &str, written: &str) {
    let run = ask(world, question).code(0);
    let (answer, manifest) = (run.json(), world.read("horus.yaml"));
    let line = manifest.lines().position(|line| line.contains(written));
    let place = match written {
        "" => "not in the manifests)".to_owned(),
        _ => format!("horus.yaml:{})", line.unwrap() + 1),
    };
    let reasons = answer["reasons"].as_array().unwrap().iter();
    let mut reasons = reasons.filter_map(Value::as_str);
    assert_eq!(answer["sees"], json!(sees), "{question}: {run}");
    assert!(
        reasons.any(|reason| reason.contains(words) && reason.contains(&place)),
        "{question}: no {words:?} at {place} in {run}"
    );
}

#[test]
fn the_manifests_and_the_platform_give_each_reason_with_its_place() {
    let world = World::having(PEOPLE);
    world.run(&["catalogue"]).code(0);
    let (yes, no) = (Some(true), Some(false));
    #[rustfmt::skip]
    let cases = [
        ("ana Vendas", yes, "App Margens is hidden", "hide_apps: [Margens]"),
        ("ana vendas --row loja=12", yes, "Column MARGEM is hidden", "hide_columns"),
        ("ana Vendas --row LOJA=13", no, "fails the filter LOJA = 12", "LOJA: 12"),
        ("ana Vendas --row LOJA=", no, "fails the filter LOJA = 12", "LOJA: 12"),
        ("ana Vendas --row REGIAO=Sul", None, "--row LOJA=VALUE", "LOJA: 12"),
        ("ana Metas --row LOJA=13", yes, "ALL ROWS", "ana@x.com:"),
        ("both Vendas", no, "on LOJA contradict", "both@x.com:"),
        ("nodesk Vendas --row LOJA=12", no, "no desk", "nodesk@x.com:"),
        ("noapp Funcionarios", no, "no dashboard on their own desk RH", "noapp@x.com:"),
        ("old Vendas", no, "After 2020-01-31, their own grant expired", "old@x.com:"),
        ("typed Vendas --row VALOR=1.000,50 --row DATA=31/01/2026", yes, "passes", "gte: 1000"),
        ("typed Vendas --row VALOR=999", no, "fails the filter VALOR", "gte: 1000"),
        ("blocked Vendas", no, "blocked by", "allowed: false"),
        ("own Metas --row LOJA=13", yes, "passes", "[13, 14]"),
        ("own Metas --row LOJA=14", None, "disagree", "own@x.com:"),
        ("own Metas --row LOJA=15", no, "fails", "[13, 14]"),
        ("anna Vendas", no, "did you mean ana@x.com", "name: Cliente"),
    ];
    for (question, sees, words, written) in cases {
        let written = written.replace("name: Cliente", "\"1234\":");
        check(&world, question, sees, words, &written);
        check(&world, &format!("{question} --live"), sees, words, &written);
    }
    assert_eq!(world.writes(), [""; 0]);
    let refused = ask(&world, "ana Vendas --row LOJA=13").json();
    assert_eq!(refused["reasons"].as_array().unwrap().len(), 1, "{refused}");

    let access = |user| world.run(&["access", "--user", user]).code(0);
    access("nodesk@x.com").says("no dashboard: they have no desk");
    access("noapp@x.com").says("no dashboard: their desks show them no app");
    access("old@x.com").says("Vendas: own grant expired after 2020-01-31");
    access("ana@x.com").never_says("dashboard");
}

#[test]
fn a_row_of_a_spreadsheet_is_named_beside_its_blueprint() {
    let world = World::new();
    world.write("people.csv", "email;loja\nbia@x.com;3\nana@x.com;12\n");
    world.declare(
        "params: { people: { csv: people.csv } }
generate:
  - for_each: people
    users:
      ${each.email}: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: '${each.loja}' } } } }",
    );
    let question = "why --tenant 1234 --user ana@x.com --table Vendas --row LOJA=3";
    let run = world.run(&Vec::from_iter(question.split(' '))).code(0);
    run.says("No:").says("horus.yaml:13, from people.csv:3");
    assert_eq!(world.sandbox.counts(), (0, 0));
}

#[test]
fn only_the_platform_knows_of_admins_edits_and_loads() {
    let world = World::having(&format!("{ERP}{PEOPLE}"));
    check(&world, "ana Vendas --live", Some(true), "never loaded", "");
    world.sandbox.fail_next_load("1234", "FLOW_FAILED").unwrap();
    world.run(&["load"]).code(1);
    check(&world, "ana Vendas --live", Some(true), "load failed", "");

    let admin = "both Vendas --live";
    (world.sandbox.add_to_admin_group("1234", "both@x.com")).unwrap();
    check(&world, admin, Some(true), "administrator", "both@x.com:");
    check(&world, admin, Some(true), "opposite answer", "both@x.com:");

    world.edit("horus.yaml", "LOJA: 12", "LOJA: 99");
    let row = "ana Vendas --row LOJA=12 --live";
    check(&world, row, Some(true), "passes the filter LOJA = 12", "");

    world.edit(
        "horus.yaml",
        "    groups:",
        "    active: false\n    groups:",
    );
    check(&world, "ana Vendas", Some(false), "inactive", "\"1234\":");
    world.edit("horus.yaml", "LOJA: 99", "LOJA: 12");
    world.apply(&["--allow", "deactivate-tenant:1234"]);
    check(&world, row, Some(false), "inactive", "\"1234\":");
}

#[test]
fn grants_that_the_api_hides_come_from_receipts_and_are_unknown_past_them() {
    let world = World::new();
    world.sandbox.set_forms(Forms::from(GrantForm::Absent));
    world.declare(PEOPLE);
    world.apply(&[]);
    let row = "ana Vendas --row LOJA=13 --live";
    check(&world, row, Some(false), "from the receipts", "");
    std::fs::remove_file(world.path().join(".horus-sync/receipts.json")).unwrap();
    check(&world, row, None, "Loja 12 are not known", "Loja 12:");
}

#[test]
fn what_the_manifests_leave_out_is_unknown() {
    let world = World::new();
    world.declare("keep: [users]\nusers:\n  ana@x.com: { ignore: [desks] }");
    check(&world, "ana Vendas", None, "not known", "ana@x.com:");
    check(&world, "bia Vendas", None, "--live", "\"1234\":");
}

#[test]
fn a_mistake_in_the_question_is_an_error_and_not_a_no() {
    let world = World::having(PEOPLE);
    for (question, words) in [
        ("ana Venda", "did you mean Vendas"),
        ("ana Venda --live", "did you mean Vendas"),
        ("ana Vendas --row LOJAS=1 --live", "did you mean LOJA"),
        ("ana Vendas --row VALOR=abc --live", "abc is not a number"),
        ("ana Vendas --row LOJA=1 --row loja=2", "LOJA twice"),
        ("ana Vendas --row LOJA", "such as LOJA=12"),
        ("ana Vendas --tenant 99", "matches no tenant"),
    ] {
        ask(&world, question).code(1).says(words);
    }
}
