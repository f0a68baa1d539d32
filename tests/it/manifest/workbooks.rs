//! People from Excel workbooks, as people keep them.

use std::io::{Cursor, Write};

use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};

use super::*;
use crate::support::World;

/// Writes texts from the row `top` down. An empty text leaves its cell out.
fn fill(sheet: &mut Worksheet, top: u32, rows: &[&str]) {
    for (row, texts) in (top..).zip(rows) {
        for (column, text) in (0..).zip(texts.split(';')) {
            sheet.write(row, column, text).unwrap();
        }
    }
}

/// A workbook whose sheet Ativos has a header and one row, and then gets `edit`.
fn workbook(edit: impl FnOnce(&mut Worksheet)) -> Workbook {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name("Ativos").unwrap();
    fill(sheet, 0, &["email;codigo;fim", "ana@x;01"]);
    edit(sheet);
    workbook
}

fn read(mut workbook: Workbook, more: &str) -> DeclaredTenant {
    let bytes = workbook.save_to_buffer().unwrap();
    from_file("p.xlsx", bytes, &format!("xlsx: p.xlsx, {more}"))
}

fn with(edit: impl FnOnce(&mut Worksheet)) -> DeclaredTenant {
    read(workbook(edit), "")
}

fn with_number(column: u16, number: f64, format: &str) -> DeclaredTenant {
    let format = Format::new().set_num_format(format);
    with(|sheet| _ = sheet.write_with_format(1, column, number, &format).unwrap())
}

#[test]
fn a_number_is_read_as_it_is_shown_with_every_digit() {
    let cells = [
        (7.0, "General", "7"),
        (7.0, "000", "007"),
        (7.0, "@", "7"),
        (7.0, "\"L\"00", "L07"),
        (7.0, ";;;", "7"),
        (0.1 + 0.2, "General", "0.3"),
        (1234.0, "#,##0", "1234"),
        (1234.5, "#,##0.00", "1234.50"),
        (1_234_567_890.0, "000\\.000\\.000\\-00", "012.345.678-90"),
        (
            1_345_678_000_195.0,
            "00\\.000\\.000\\/0000\\-00",
            "01.345.678/0001-95",
        ),
        (
            1_345_678_000_195.0,
            "00\".\"000\".\"000\"/\"0000\"-\"00",
            "01.345.678/0001-95",
        ),
        (1_310_100.0, "00000\\-000", "01310-100"),
        (12_345_678_000_195.0, "General", "12345678000195"),
        (12_345_678_000_195.0, "0.00E+00", "12345678000195"),
        (999_999_999_999_999.0, "0", "999999999999999"),
        (1_234_567_890_123_456.0, "0", "1234567890123456"),
        (46_406.0, "dd/mm/yyyy", "2027-01-19"),
        (46_406.75, "mm-dd-yy", "2027-01-19"),
        (46_406.75, "dd/mm/yyyy hh:mm", "2027-01-19T18:00:00"),
    ];
    for (number, format, text) in cells {
        println!("{number} as {format}");
        assert_means(
            &with_number(1, number, format),
            &filtered(&[("ana@x", text)]),
        );
    }
    let padded = read(
        workbook(|sheet| _ = sheet.write(1, 1, 7)),
        "pad: { codigo: 3 }",
    );
    assert_means(&padded, &filtered(&[("ana@x", "007")]));
}

#[test]
fn a_date_needs_no_guess_about_day_and_month() {
    let day = ExcelDateTime::from_ymd(2027, 2, 3).unwrap();
    let format = Format::new().set_num_format_index(14);
    let tenant = with(|sheet| _ = sheet.write_with_format(1, 2, &day, &format));
    let expected = filtered(&[("ana@x", "01")]).replace("tables", "until: 2027-02-03, tables");
    assert_means(&tenant, &expected);
}

#[test]
fn titles_merged_cells_hidden_rows_formulas_and_notes_change_nothing() {
    let plain = Format::new();
    let tenant = with(|sheet| {
        sheet
            .merge_range(0, 0, 1, 4, "Equipe de janeiro", &plain)
            .unwrap();
        for (column, heading) in (0..).zip(["E-mail\ndo usuário", "CODIGO", "fim"]) {
            sheet
                .merge_range(3, column, 4, column, heading, &plain)
                .unwrap();
        }
        sheet.merge_range(3, 3, 3, 4, "Endereço", &plain).unwrap();
        sheet.write_row(4, 3, ["Rua", "Cidade"]).unwrap();
        fill(sheet, 5, &["ana@x", "rui@x", "", "eva@x", ";;;;;;uma nota"]);
        sheet.merge_range(5, 1, 6, 1, "01", &plain).unwrap();
        sheet
            .write(8, 1, Formula::new("=1+1").set_result("2"))
            .unwrap();
        sheet.set_row_hidden(6).unwrap();
        sheet.write(3, 0, "email").unwrap();
    });
    assert_means(
        &tenant,
        &filtered(&[("ana@x", "01"), ("rui@x", "01"), ("eva@x", "2")]),
    );
    let wrapped = workbook(|sheet| _ = sheet.write(0, 0, "E-mail\ndo usuário"));
    let tenant = read(wrapped, "columns: { email: E-mail do usuário }");
    assert_means(&tenant, &filtered(&[("ana@x", "01")]));
}

#[test]
fn a_bad_cell_is_named_with_its_sheet() {
    let formula = |formula: Formula| with(|sheet| _ = sheet.write(1, 1, formula));
    let row = |row| with(|sheet| fill(sheet, 2, &[row]));
    let cases = [
        (row("rui@x"), "empty-cell", "Ativos!B3"),
        (row(";2"), "empty-cell", "Ativos!A3"),
        (row("Total;2"), "invalid-value", "Ativos!A3"),
        (row("rui@x;2;amanhã"), "invalid-value", "Ativos!C3"),
        (
            formula(Formula::new("=NA()").set_result("#N/A")),
            "mangled-cell",
            "Ativos!B2",
        ),
        (formula(Formula::new("=1+1")), "mangled-cell", "Ativos!B2"),
        (
            with_number(1, 1_234_567_890_123_450_000.0, "0"),
            "mangled-cell",
            "Ativos!B2",
        ),
        (
            with_number(2, -1.0, "dd/mm/yyyy"),
            "mangled-cell",
            "Ativos!C2",
        ),
        (
            with(|sheet| fill(sheet, 0, &["login"])),
            "missing-column",
            "Ativos, row 1",
        ),
    ];
    for (tenant, code, cell) in cases {
        assert_stopped(&tenant, code, &format!("p.xlsx ({cell})"));
    }
}

#[test]
fn the_sheet_is_the_named_one_or_the_only_one_with_the_columns() {
    let two = |rows: &[&str]| {
        let mut workbook = workbook(|_| {});
        fill(
            workbook
                .add_worksheet()
                .set_name("Antigos")
                .unwrap()
                .set_hidden(true),
            0,
            rows,
        );
        workbook
    };
    let (notes, old) = (["email;nota", "rui@x;1"], ["fim;codigo;email", ";2;rui@x"]);
    assert_means(&read(two(&notes), ""), &filtered(&[("ana@x", "01")]));
    assert_means(
        &read(two(&old), "sheet: ANTIGOS"),
        &filtered(&[("rui@x", "2")]),
    );
    for more in ["", "sheet: Novos"] {
        let problems = read(two(&old), more).problems;
        assert_eq!(codes(&problems), ["unknown-sheet"]);
        assert!(problems[0].to_string().contains("Ativos, Antigos (hidden)"));
    }
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let whole = workbook(|_| {}).save_to_buffer().unwrap();
    let mut empty = Workbook::new();
    empty.add_worksheet();
    let mut encrypted = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    encrypted
        .create_stream("EncryptedPackage")
        .unwrap()
        .write_all(b"...")
        .unwrap();
    let files = [
        (b"email;codigo;fim\n".to_vec(), "not an .xlsx workbook"),
        (Vec::new(), "not an .xlsx workbook"),
        (whole[..whole.len() / 2].to_vec(), "damaged"),
        (
            encrypted.into_inner().into_inner(),
            "protected by a password",
        ),
        (empty.save_to_buffer().unwrap(), "has no rows"),
    ];
    for (bytes, words) in files {
        let problems = from_file("p.xlsx", bytes, "xlsx: p.xlsx").problems;
        assert!(problems[0].to_string().contains(words), "{problems:?}");
    }
    let problems = from_file("p.xlsx", whole, "csv: p.xlsx").problems;
    assert!(
        problems[0]
            .to_string()
            .ends_with("write xlsx: before this path")
    );
}

#[test]
fn a_small_workbook_that_stands_for_too_much_is_refused() {
    let mut bytes = workbook(|_| {}).save_to_buffer().unwrap();
    // The first entry of the archive's directory now says that its part unpacks to 1 GiB.
    let entry = bytes
        .windows(4)
        .position(|mark| mark == b"PK\x01\x02")
        .unwrap();
    bytes[entry + 24..entry + 28].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    assert_eq!(
        codes(&from_file("p.xlsx", bytes, "xlsx: p.xlsx").problems),
        ["limit"]
    );
    let wide = with(|sheet| (2..3000).for_each(|row| _ = sheet.write(row, 16_000, 1)));
    assert_eq!(codes(&wide.problems), ["limit"]);
}

#[test]
fn workbooks_and_json_are_applied_and_reviewed_from_git() {
    let world = World::new();
    let save = |rows: &[&str]| {
        let mut workbook = workbook(|sheet| fill(sheet, 1, rows));
        world.write("equipe.xlsx", workbook.save_to_buffer().unwrap());
    };
    world.declare(
        "params:
  people: { xlsx: equipe.xlsx, pad: { codigo: 2 } }
  stores: { json: erp.json, at: lojas }
generate:
  - for_each: stores
    groups: { 'Loja ${each.n}': { desks: [Comercial], tables: { Vendas: { filters: { LOJA: '${each.n}' } } } } }
  - for_each: people
    users: { '${each.email}': { groups: ['Loja ${each.codigo}'] } }",
    );
    world.write("erp.json", r#"{"lojas": [{"n": "01"}]}"#);
    save(&["ana@loja.com.br;1"]);
    world.apply(&[]);
    world.commit();

    world.write("plan.json", "{}");
    let comment = || world.run(&["diff", "--base", "HEAD", "--format", "markdown"]);
    comment().says("Commit: ").never_says("not committed");
    world.write("erp.json", r#"{"lojas": [{"n": "01"}, {"n": "02"}]}"#);
    comment().says("not committed");
    save(&["ana@loja.com.br;1", "rui@loja.com.br;2"]);
    let diff = world.run(&["diff", "--base", "HEAD", "--format", "json"]);
    assert_eq!(diff.changes(), world.plan(&[]).changes());
    assert_eq!(diff.changes().len(), 2);
    world.apply(&[]);

    save(&["ana@loja.com.br;1", "rui@loja.com.br;#REF!"]);
    world
        .run(&["validate"])
        .code(1)
        .says("equipe.xlsx (Ativos!B3)");
}
