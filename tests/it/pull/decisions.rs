//! `pull --decisions`.

use rust_xlsxwriter::Workbook;
use serde_json::json;

use super::{Console, PEOPLE, TENANT, edits, files, live, run, shop};
use crate::support::{World, today};

const DECIDE: [&str; 2] = ["--decisions", ".horus-sync/saved.csv"];

fn decide(world: &World, rows: &[(&str, &str)]) {
    let rows = rows
        .iter()
        .map(|(login, word)| format!("t1;{login};{word};;Dona Maria;\r\n"));
    let rows: String = rows.collect();
    world.write(
        DECIDE[1],
        format!("\u{feff}tenant;login;decision;note;reviewer;date\r\n{rows}"),
    );
}

/// Pulls and applies the decisions, and returns the logins of the customer's people.
#[track_caller]
fn carry_out(world: &World) -> Vec<String> {
    run(world, &DECIDE).code(0);
    world.apply(&[]);
    let logins = world.snapshot("t1").users.into_keys();
    logins.filter(|login| login.ends_with("@x.com")).collect()
}

#[test]
fn a_removal_takes_the_row_and_the_file_is_kept() {
    let world = shop();
    // A console edit is no decision, so it is not pulled.
    Console(&world, "t1").user("ana@x.com", json!({ "name": "Ana Lima" }));
    decide(
        &world,
        &[
            ("ana@x.com", "manter"),
            ("BIA@x.com", "remover"),
            ("caio@x.com", ""),
        ],
    );
    assert_eq!(
        edits(&world, || drop(
            run(&world, &[&DECIDE[..], &["--dry-run"]].concat()).code(0)
        )),
        ""
    );
    assert_eq!(carry_out(&world), ["ana@x.com", "caio@x.com", "davi@x.com"]);
    assert_eq!(
        world.read("people/t1.csv"),
        PEOPLE.replace("Bia;bia@x.com;Gerente;01;202\n", "")
    );
    assert_eq!(
        world.read(&format!("reviews/{}-001-saved.csv", today())),
        world.read(DECIDE[1])
    );
    assert_eq!(
        edits(&world, || drop(
            run(&world, &DECIDE).code(0).says("Nothing to pull.")
        )),
        ""
    );
    assert_eq!(world.run(&["validate"]).code(0).stderr, "");
}

#[test]
fn someone_from_a_workbook_gets_an_exception() {
    let mut book = Workbook::new();
    let rows = PEOPLE.lines().map(|line| line.split(';'));
    book.add_worksheet().write_row_matrix(0, 0, rows).unwrap();
    let tenant = format!("{TENANT}      people: {{ xlsx: equipe.xlsx }}\n");
    let book = book.save_to_buffer().unwrap();
    let world = live(&[("t1.yaml", tenant.as_bytes()), ("equipe.xlsx", &book)]);
    decide(&world, &[("bia@x.com", "remove")]);
    assert_eq!(carry_out(&world), ["ana@x.com", "caio@x.com", "davi@x.com"]);
    assert_eq!(
        world.read("t1.yaml"),
        format!("{tenant}    users:\n      bia@x.com: {{ deleted: true }}\n")
    );
    assert_eq!(files(&world)[std::path::Path::new("equipe.xlsx")], book);
}

#[test]
fn people_whom_omission_would_not_remove_are_removed_too() {
    let world = shop();
    world.write("t1.yaml", format!("{TENANT}    console_edits: keep\n"));
    world.sandbox.add_to_admin_group("t1", "ana@x.com").unwrap();
    Console(&world, "t1").user("eva@x.com", json!({}));
    decide(&world, &[("ana@x.com", "remove"), ("eva@x.com", "remove")]);
    assert_eq!(carry_out(&world), ["bia@x.com", "caio@x.com", "davi@x.com"]);
}

#[test]
fn a_tenant_whose_people_are_not_managed_loses_only_that_person() {
    let world = live(&[(
        "t1.yaml",
        b"tenants:\n  t1: { name: Cliente, extends: [base] }\n",
    )]);
    for login in ["ana@x.com", "bia@x.com"] {
        Console(&world, "t1").user(login, json!({}));
    }
    decide(&world, &[("ana@x.com", "remove")]);
    assert_eq!(carry_out(&world), ["bia@x.com"]);
}

#[test]
fn a_wrong_row_is_an_error_and_nothing_is_written() {
    let world = shop();
    let staff = world
        .snapshot("t1")
        .users
        .into_keys()
        .find(|login| !login.ends_with("@x.com"))
        .unwrap();
    let cases = [
        (("caio@x.con", "keep"), "did you mean caio@x.com"),
        (("caio@x.com", "talvez"), "talvez is not a decision"),
        ((&staff, "remove"), "is protected"),
    ];
    for (row, words) in cases {
        decide(&world, &[("bia@x.com", "remove"), row]);
        let refused = || drop(run(&world, &DECIDE).code(1).says(words).says("saved.csv:3"));
        assert_eq!(edits(&world, refused), "");
    }
    world.write(DECIDE[1], "tenant,login,decision\nt9,ana@x.com,remove\n");
    run(&world, &DECIDE)
        .code(1)
        .says("tenant t9 is not in the manifests");
}

#[test]
fn a_pull_with_no_history_does_not_undo_a_decision() {
    let world = shop();
    decide(&world, &[("bia@x.com", "remove")]);
    run(&world, &DECIDE).code(0);
    world.forget_history();
    assert_eq!(
        edits(&world, || drop(run(&world, &[]).code(1).says("a review"))),
        ""
    );
}
