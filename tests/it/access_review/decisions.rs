//! Decisions files as people save them, and what the next review says of each decision.

use jiff::ToSpan;

use super::{SHOP, assert_page_says, review, words};
use crate::support::{World, repository, today};

const HEADER: &str = "tenant;login;decision;note;reviewer;date";
const FIELDS: [&str; 6] = [
    "user",
    "decision",
    "carried_out",
    "note",
    "reviewer",
    "date",
];

fn state(world: &World) -> String {
    let report = review(world, &[]).code(0).json();
    report["tenants"][0]["review"].as_str().unwrap().into()
}

#[test]
fn the_next_review_shows_each_decision_and_whether_it_was_carried_out() {
    let world = World::having(SHOP);
    assert_eq!(state(&world), "not-started");
    let decide = |file: &str, days_ago: i64, rows: &[&str]| {
        let day = today() - days_ago.days();
        let rows = rows.iter().map(|row| format!("1234;{row};Rita;{day}\n"));
        world.write(file, format!("{HEADER}\n{}", String::from_iter(rows)));
    };
    decide(
        "reviews/c.csv",
        400,
        &["ana@x.com;keep;", "bia@x.com;keep;"],
    );
    assert_eq!(state(&world), "outdated");
    decide(
        "reviews/b.csv",
        2,
        &[
            "ana@x.com;manter;",
            "bia@x.com;remover;saiu",
            "dora@x.com;;",
        ],
    );
    assert_eq!(state(&world), "removals-pending");
    let day = (today() - 2.days()).strftime("%d/%m/%Y");
    let bia = format!("bia@x.com Remover, por Rita, em {day}: “saiu”");
    assert_page_says(
        &world,
        &["1 Remoção pendente", &format!("{bia} Ainda tem acesso")],
    );
    assert!(words(&world, "index.html").contains("1 remoção pendente"));

    world.edit(
        "horus.yaml",
        "{ name: Bia da Silva, groups: [Loja 02] }",
        "{ deleted: true }",
    );
    world.apply(&[]);
    assert_eq!(state(&world), "partial");
    let ana = format!("Revisão anterior: Manter, por Rita, em {day}");
    assert_page_says(&world, &[&ana, &format!("{bia} Remoção feita")]);
    decide("reviews/a.csv", 1, &["dora@x.com;keep;"]);
    assert_eq!(state(&world), "complete");
}

#[test]
fn a_file_reads_the_same_however_a_spreadsheet_saved_it() {
    let world = World::having(SHOP);
    let sample = "tests/it/project/stored/decisions-1/decisions.csv";
    let saved = std::fs::read_to_string(repository().join(sample)).unwrap();
    let plain = saved.trim_start_matches('\u{feff}');
    let utf16 = saved.replace(';', "\t").replace("\t ", "; ");
    let variants: [Vec<u8>; 9] = [
        saved.clone().into(),
        plain.replace("1234", "1.234").into(),
        plain.replace("1234", "1234,00").into(),
        encoding_rs::WINDOWS_1252.encode(plain).0.into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        plain.replace("2026-03-04", "04/03/2026").into(),
        plain.replace("2026-03-04", "4/3/26 00:00").into(),
        plain
            .replace("manter", " KEEP ")
            .replace("login", "Login")
            .replace("bia@", "Bia@")
            .into(),
        format!(
            "Revisão de março\n;;;;;\n{}",
            plain.replace('\n', "\n;;;;;\n\n")
        )
        .into(),
    ];
    for (n, bytes) in variants.iter().enumerate() {
        world.write("reviews/decisions.csv", bytes);
        let run = review(&world, &[]).code(0);
        assert_eq!(
            run.listed("decisions", &FIELDS),
            [
                "ana@x.com keep true =1+1,-2 Conceição Leão 2026-03-04",
                "bia@x.com remove false Saiu; não é mais \"gerente\" Conceição Leão 2026-03-04",
            ],
            "variant {n}: {run}"
        );
    }
}

#[test]
fn a_mistake_in_the_evidence_is_a_warning_with_its_row() {
    let world = World::having(SHOP);
    for (row, message) in [
        ("1234;bia@x.com;talvez;;;", "talvez is not a decision"),
        ("1234;bia@x.com;keep;;;ontem", "ontem is not a date"),
        (
            "1235;bia@x.com;remove;;;",
            "tenant 1235 is not in the manifests",
        ),
        ("1234;;keep;;;", "the row has no login"),
        (
            "1,23E+13;bia@x.com;keep;;;",
            "a spreadsheet has changed the tenant",
        ),
        (
            "1234;ana@x.com;remove;;;",
            "one row keeps ana@x.com and another removes them",
        ),
        ("1234;bia@x.com;keep;\"open;;", "a quoted cell continues"),
    ] {
        world.write(
            "reviews/a.csv",
            format!("{HEADER}\n1234;ana@x.com;keep;;;\n{row}\n"),
        );
        let run = review(&world, &[]).code(0).says(message).says("a.csv:3");
        assert_eq!(run.listed("decisions", &FIELDS[..2]), ["ana@x.com keep"]);
    }
}
