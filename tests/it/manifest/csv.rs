//! CSV as people save it, and the mistakes that must stop a tenant.

use super::*;

const MANIFEST: &str = "tenants:
  t:
    params: { people: { csv: data/p.csv, split: { código: ',' } } }
    users: { left@x: { deleted: true } }
    generate:
      - for_each: people
        where: { perfil: [Representante] }
        users:
          ${each.email}:
            name: ${each.nome}
            tables: { T: { filters: { C: '${each.código}' } } }
      - { for_each: people, where: { perfil: Saiu }, users: { '${each.email}': { deleted: true } } }
      - { for_each: people, where: { perfil: Outro } }
";
const CLEAN: &str = "email;nome;perfil;código\njoao@x;João Conceição;Representante;01\nana@x;;Representante;\"2,3\"\nzé@x;Zé;Outro;\n";

fn with(csv: impl AsRef<[u8]>) -> DeclaredTenant {
    let folder = folder(&[("t.yaml", MANIFEST)]);
    write(folder.path(), "data/p.csv", csv);
    only(manifest::load(folder.path(), TODAY))
}

#[test]
fn every_way_to_save_it_means_the_same() {
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}")
            .encode_utf16()
            .flat_map(order)
            .collect()
    };
    let texts = [
        CLEAN.to_owned(),
        CLEAN.replace(';', ","),
        CLEAN.replace(';', "\t"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ";;\n;;;;;\n\n"),
        CLEAN.replace('"', "").replace(';', " ;\u{a0}"),
        CLEAN.replace(';', ",").replace(',', ", "),
        CLEAN
            .replace("email", "EMAIL")
            .replace("código", "CÓDIGO")
            .replace("joao@x", "Joao@X")
            .replace("Rep", "REP"),
        CLEAN.replace('ã', "a\u{303}").replace('ó', "o\u{301}"),
        CLEAN.replace(' ', "\u{a0}"),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{CLEAN}"),
        format!("sep=;\n{CLEAN}"),
        format!("Pessoas, janeiro;;;\n\n{CLEAN}"),
        format!("{CLEAN}{CLEAN}"),
    ];
    let encoded: [Vec<u8>; 3] = [
        encoding_rs::WINDOWS_1252.encode(CLEAN).0.into_owned(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for csv in texts.map(String::into_bytes).into_iter().chain(encoded) {
        println!("{}", String::from_utf8_lossy(&csv));
        assert_means(
            &with(csv),
            "users: { left@x: { deleted: true }, ana@x: { tables: { T: { filters: { C: [2, 3] } } } },
              joao@x: { name: João Conceição, tables: { T: { filters: { C: [01] } } } } }",
        );
    }
}

#[test]
fn a_bad_row_stops_the_tenant_and_is_named() {
    let rows = [
        (";B;Representante;1", "empty-cell"),
        ("b@x;B;Representante;", "empty-cell"),
        ("b@x;B;Representante;,", "empty-cell"),
        ("b@x;B;Representante;NULL", "empty-cell"),
        ("b@x;B;Representante;1,23457E+13", "mangled-cell"),
        ("b@x;B;Representante;#N/D", "mangled-cell"),
        ("b@x;B;Representate;1", "unused-row"),
        ("b@x;B;Representante", "csv-syntax"),
        ("b@x;B;Representante;1;2", "csv-syntax"),
        (
            "b@x;B;Representante;\"1\nc@x;C;Representante;2",
            "csv-syntax",
        ),
        ("b@x, c@x;B;Representante;1", "invalid-value"),
    ];
    for (row, code) in rows {
        let tenant = with(format!("{CLEAN}\n{row}\ngone@x;;Saiu;\n"));
        assert_eq!(codes(&tenant.problems), [code], "{row}");
        let at = tenant.problems[0].at.as_ref().unwrap();
        let at = at.row.as_deref().unwrap_or(at);
        assert!(at.to_string().ends_with("p.csv:6"), "{row}: {at}");
        assert_eq!(at.excerpt(), row.lines().next());
        assert_eq!(deleted_users(&tenant), ["left@x"], "{row}");
    }
}

#[test]
fn a_code_saved_as_a_decimal_is_a_warning() {
    let tenant = with(CLEAN.replace("01", "1.0"));
    assert_eq!(
        (codes(&tenant.problems), codes(&tenant.warnings)),
        (vec![], vec!["decimal-cell"])
    );
}

#[test]
fn a_file_with_no_rows_never_means_nobody() {
    let files = [
        ("", "empty-csv"),
        ("\n;;;\n", "empty-csv"),
        ("email;nome;perfil;código\n;;;\n", "empty-csv"),
        (
            "e-mail;nome;perfil;código\na@x;A;Outro;1\n",
            "missing-column",
        ),
        (
            "email;nome;perfil;código;Email\na@x;A;Outro;1;b@x\n",
            "duplicate-key",
        ),
        ("PK\u{3}\u{4}\0\0", "unreadable-file"),
    ];
    for (csv, code) in files {
        assert_eq!(codes(&with(csv).problems), [code], "{csv}");
    }
    assert_eq!(
        codes(&only(load(&[("t.yaml", MANIFEST)])).problems),
        ["unreadable-file"]
    );
}

#[test]
fn a_file_that_no_generator_reads_is_an_error() {
    let tenant = tenant(
        "params: { people: [], peple: { csv: p.csv } }, generate: [{ for_each: people, users: { '${each}': {} } }]",
    );
    assert_eq!(
        tenant.problems[0].to_string(),
        "no generator takes the rows of peple; did you mean people?"
    );
}

#[test]
fn only_a_csv_inside_the_folder_is_read() {
    for (path, code) in [("../p.csv", "outside-folder"), (".env", "unreadable-file")] {
        let manifest = MANIFEST.replace("data/p.csv", path);
        let folder = folder(&[
            ("in/t.yaml", &manifest),
            ("in/.env", CLEAN),
            ("p.csv", CLEAN),
        ]);
        let tenant = only(manifest::load(&folder.path().join("in"), TODAY));
        assert_eq!(codes(&tenant.problems), [code]);
    }
}
