//! Logins and values as mail programs, spreadsheets and old encodings leave them.

use horus_sync::model::{ColumnKind, Misfit, SecretRef, Secrets};

use super::*;
use crate::support::World;

/// The tenant whose `p.csv` is `csv`. Each row is a user with the keys of `user`.
fn from_rows(options: &str, user: &str, csv: impl AsRef<[u8]>) -> DeclaredTenant {
    let manifest = format!(
        "tenants:\n  t:\n    params: {{ p: {{ csv: p.csv, {options} }} }}
    generate: [{{ for_each: p, users: {{ '${{each.email}}': {{ {user} }} }} }}]"
    );
    let folder = folder(&[("t.yaml", &manifest)]);
    write(folder.path(), "p.csv", csv);
    only(manifest::load(folder.path(), TODAY))
}

const IN_STORE: &str = "tables: { T: { filters: { C: '${each.loja}' } } }";
const NOT_IN_STORE: &str = "tables: { T: { filters: { C: { ne: '${each.loja}' } } } }";

fn user(login: &str, condition: &str) -> String {
    format!("{login}: {{ tables: {{ T: {{ filters: {{ C: {condition} }} }} }} }}")
}

#[track_caller]
fn assert_refused(tenant: &DeclaredTenant, code: &str, line: u32) {
    assert_eq!(codes(&tenant.problems), [code], "{:#?}", tenant.problems);
    let at = tenant.problems[0].at.as_ref().unwrap();
    assert_eq!(at.row.as_deref().unwrap_or(at).line, line);
}

#[test]
fn what_is_plainly_the_same_address_is_the_same_person() {
    for cell in [
        "\u{200e}ana@x.com",
        "\u{202a}ana@x.com\u{202c}",
        "an\u{ad}a@x\u{200d}.com",
        "MAILTO:Ana@x.com",
        "Ana Souza <ana@x.com>",
        "ana@x.com <mailto:ana@x.com>",
        "'ana@x.com',",
        "ana@x.com.",
    ] {
        let tenant = from_rows(
            "",
            IN_STORE,
            format!("email;loja\n{cell};1\u{200f}\nana@x.com;2"),
        );
        assert_means(
            &tenant,
            &format!("users: {{ {} }}", user("ana@x.com", "[1, 2]")),
        );
    }
    let typed = tenant("users: { 'mailto:ana@x.com': {}, \"b\u{200e}ia@x.com\": {} }");
    assert_means(&typed, "users: { ana@x.com: {}, bia@x.com: {} }");
}

#[test]
fn a_row_that_is_not_a_login_like_the_others_is_refused() {
    for cell in [
        "Total",
        "Gerentes",
        "bia@x",
        "bia@@x.com",
        "bia@x..com",
        "bia@x.com*",
        "=bia@x.com",
        "bi\u{430}@x.com",
        "a@x.com <b@x.com>",
    ] {
        let tenant = from_rows("", IN_STORE, format!("email;loja\nana@x.com;1\n{cell};12"));
        assert_refused(&tenant, "invalid-value", 3);
    }
    let twin = from_rows("", IN_STORE, "email;loja\nbi\u{430}@x.com;1");
    assert!(twin.problems[0].to_string().contains("U+0430"));
    let words = "email;loja\nana;1\nbia;1\ncaio@x.com;1\n";
    assert_eq!(from_rows("", IN_STORE, words).spec.users.entries.len(), 3);
    assert!(from_rows("", IN_STORE, words).problems.is_empty());
    assert_refused(
        &from_rows("", IN_STORE, format!("{words}TOTAL;3")),
        "invalid-value",
        5,
    );
}

#[test]
fn a_second_header_gives_the_order_of_the_rows_under_it() {
    let csv = "email;loja;setor\na@x.com;1;7\nEmail;Setor;Loja\nb@x.com;7;2\n";
    let users = [user("a@x.com", "1"), user("b@x.com", "2")].join(", ");
    assert_means(
        &from_rows("", IN_STORE, csv),
        &format!("users: {{ {users} }}"),
    );
    let other = from_rows("", IN_STORE, csv.replace("Setor", "Cargo"));
    assert_refused(&other, "csv-syntax", 3);
}

#[test]
fn a_damaged_cell_is_refused() {
    for (cell, code) in [
        ("#NULO!", "mangled-cell"),
        ("#¡VALOR!", "mangled-cell"),
        ("\\N", "empty-cell"),
        ("Err:502", "mangled-cell"),
        ("\u{1b}[32mSul", "mangled-cell"),
        ("S\u{fffd}O PAULO", "garbled-text"),
        ("SÃƒO PAULO", "garbled-text"),
    ] {
        assert_refused(
            &from_rows("", IN_STORE, format!("email;loja\na@x.com;{cell}")),
            code,
            2,
        );
    }
    let mixed = [
        "email;loja\na@x.com;São\n".as_bytes(),
        b"b@x.com;Concei\xe7\xe3o\n",
    ]
    .concat();
    assert!(codes(&from_rows("", IN_STORE, mixed).problems).contains(&"garbled-text"));
}

#[test]
fn a_code_that_an_export_guards_against_excel_is_its_digits() {
    for cell in ["=\"007\"", "\"=\"\"007\"\"\"", "'007"] {
        let tenant = from_rows("", IN_STORE, format!("email;loja\na@x.com;{cell}"));
        assert_means(&tenant, &format!("users: {{ {} }}", user("a@x.com", "007")));
    }
}

#[test]
fn a_code_with_decimals_is_not_split_and_excludes_nothing() {
    let csv = "email;loja\na@x.com;12,0";
    let tenant = from_rows("split: { loja: ',' }", IN_STORE, csv);
    assert_means(
        &tenant,
        &format!("users: {{ {} }}", user("a@x.com", "'12,0'")),
    );
    assert_eq!(codes(&tenant.warnings), ["decimal-cell"]);
    assert_refused(&from_rows("", NOT_IN_STORE, csv), "decimal-cell", 2);
}

#[test]
fn an_empty_split_cell_cannot_drop_what_limits_a_person() {
    let with = |user: &str| from_rows("split: { g: ',' }", user, "email;g\na@x.com;");
    for user in [
        "groups: '${each.g}'",
        "groups: [Todos, '${each.g}']",
        "tables: { T: { hide_columns: '${each.g}' } }",
    ] {
        assert_refused(&with(user), "empty-cell", 2);
    }
    assert_means(&with("desks: '${each.g}'"), "users: { a@x.com: {} }");
}

#[test]
fn a_guessed_accent_stays_out_of_a_negative_filter() {
    let expected = format!("users: {{ {} }}", user("a@x.com", "{ ne: SÃO PAULO }"));
    let file = |letter: &[u8]| [b"email;loja\na@x.com;S", letter, b"O PAULO"].concat();
    for (encoding, letter) in [("cp850", 0xc7), ("windows-1252", 0xc3), ("macintosh", 0xcc)] {
        assert_refused(
            &from_rows("", NOT_IN_STORE, file(&[letter])),
            "guessed-encoding",
            2,
        );
        let named = format!("encoding: {encoding}");
        assert_means(&from_rows(&named, NOT_IN_STORE, file(&[letter])), &expected);
        assert_means(
            &from_rows(&named, NOT_IN_STORE, file("Ã".as_bytes())),
            &expected,
        );
    }
    assert!(from_rows("", IN_STORE, file(&[0xc3])).problems.is_empty());
    let dos_name = from_rows("", "name: '${each.nome}'", b"email;nome\na@x.com;Jo\xc6o");
    assert_refused(&dos_name, "garbled-text", 2);
    let unknown = from_rows("encoding: ansi-ish", IN_STORE, file(b"A"));
    assert_eq!(codes(&unknown.problems), ["invalid-value"]);

    let folder = folder(&[]);
    let yaml = format!("tenants: {{ t: {{ {expected} }} }}");
    write(
        folder.path(),
        "t.yaml",
        encoding_rs::WINDOWS_1252.encode(&yaml).0,
    );
    assert_refused(
        &only(manifest::load(folder.path(), TODAY)),
        "guessed-encoding",
        1,
    );
}

#[test]
fn a_byte_order_mark_wins_over_the_named_encoding() {
    let text = "\u{feff}email;loja\na@x.com;São".encode_utf16();
    let csv = Vec::from_iter(text.flat_map(u16::to_le_bytes));
    let tenant = from_rows("encoding: cp850", IN_STORE, csv);
    assert_means(&tenant, &format!("users: {{ {} }}", user("a@x.com", "São")));
}

#[test]
fn a_value_that_a_comment_may_have_cut_is_reported() {
    let with = |value: &str, condition: &str| {
        only(load_root(&format!(
            "tenants:\n t:\n  params:\n   p: {value}\n  variables: {{ V: '${{p}}' }}\n  groups:\n   G:\n    tables:\n     T:\n      filters:\n       C:\n        ne: {condition}\n"
        )))
    };
    assert_refused(&with("x", "Filial #2"), "cut-value", 12);
    assert_refused(&with("x", "Filial # 2"), "cut-value", 12);
    assert_refused(&with("Filial #Sul", "${p}"), "cut-value", 4);
    assert_eq!(codes(&with("Filial #2", "x").warnings), ["cut-value"]);
    for condition in [
        "'Filial #2'",
        "Filial # the old one",
        "Filial  #2",
        "12 #centro",
    ] {
        let tenant = with("x", condition);
        assert!(
            tenant.problems.is_empty() && tenant.warnings.is_empty(),
            "{condition}"
        );
    }
}

#[test]
fn a_secret_loses_its_last_line_end_and_nothing_else() {
    let secrets = Secrets::new([("HORUS_SECRET_P".into(), " a\nb \r\n".into())], false);
    assert_eq!(
        secrets.get(&SecretRef("P".into())).unwrap().expose(),
        " a\nb "
    );
}

#[test]
fn numbers_and_dates_are_read_by_their_column() {
    use ColumnKind::{Date, Number, Text};
    for (kind, written, sent) in [
        (Number, "1.234,00", "1234.00"),
        (Number, "1,234.50", "1234.50"),
        (Number, "-12,5", "-12.5"),
        (Number, "1.234.567", "1234567"),
        (Number, "0.125", "0.125"),
        (Number, "007", "007"),
        (Number, "1e3", "1e3"),
        (Date, "31/12/2027", "2027-12-31"),
        (Date, "2027-12-31 08:30:00", "2027-12-31 08:30:00"),
        (Text, "01/02/2027", "01/02/2027"),
    ] {
        assert_eq!(kind.read(written).unwrap(), sent);
    }
    let ambiguous = |one: &str, other: &str| Err(Misfit::Ambiguous(one.into(), other.into()));
    assert_eq!(
        Date.read("01/02/2027"),
        ambiguous("2027-02-01", "2027-01-02")
    );
    assert_eq!(Number.read("1.234"), ambiguous("1234", "1.2340"));
    for (kind, written) in [
        (Number, "R$ 10"),
        (Number, "1.23.4"),
        (Number, "-"),
        (Date, "46000"),
        (Date, "2027-02-30"),
    ] {
        assert_eq!(kind.read(written), Err(Misfit::OtherType), "{written}");
    }
    let long = "123456789012345678901234567890123";
    assert_eq!(
        Number.canonical(&format!("+0{long}.50")),
        format!("{long}.5")
    );
    assert_eq!(Date.canonical("2027-12-31T00:00:00.000Z"), "2027-12-31");
}

#[cfg(unix)]
#[test]
fn a_linked_folder_is_read_once() {
    let folder = folder(&[
        (".data/a.yaml", "tenants: { a: {} }"),
        (".data/old.yaml", "tenants: { old: {} }"),
        ("plain/b.yaml", "tenants: { b: {} }"),
        (".horusignore", "/tenants/old.yaml"),
    ]);
    let link = |target, at| std::os::unix::fs::symlink(target, folder.path().join(at)).unwrap();
    link(".data", "tenants");
    link("plain", "again");
    link("..", ".data/up");
    let desired = manifest::load(folder.path(), TODAY);
    assert!(problems(&desired).is_empty(), "{:#?}", problems(&desired));
    assert!(
        desired
            .tenants
            .keys()
            .map(|key| key.as_str())
            .eq(["a", "b"])
    );

    link("gone", "broken");
    let desired = manifest::load(folder.path(), TODAY);
    assert_eq!(codes(&desired.problems), ["unreadable-file"]);
}

#[test]
fn a_filter_value_must_fit_its_column() {
    let declared = |filters: &str| {
        format!("groups: {{ G: {{ tables: {{ Vendas: {{ filters: {{ {filters} }} }} }} }} }}")
    };
    let world = World::having(&declared("LOJA: 12"));
    world.declare(&declared("DATA: 01/02/2027, VALOR: { ne: muito }"));
    let run = world.run(&["plan"]).code(1);
    run.says("write 2027-02-01 or 2027-01-02")
        .says("muito is not one");

    world.declare(&declared("DATA: 31/12/2027, VALOR: { lt: '1.234,50' }"));
    world
        .apply(&[])
        .says("DATA = 2027-12-31")
        .says("VALOR < 1234.50");
    world.declare(&declared("DATA: 2027-12-31, VALOR: { lt: 01234.5 }"));
    world.assert_converged();
}
