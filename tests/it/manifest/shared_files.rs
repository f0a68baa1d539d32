//! One file for the whole fleet, and the rules that a param gives for a file's columns.

use super::*;

const MANIFEST: &str = "blueprints:
  b:
    params: { people: { csv: all.csv, columns: { cliente: Nº do cliente }, where: { cliente: '${tenant}' } } }
    generate:
      - for_each: people
        users: { '${each.email}': { tables: { T: { filters: { C: '${each.codigo}' } } } } }
tenants:
  '007': { extends: b }
  acme: { extends: b }
";
const ROWS: &str = "Nº do cliente;email;codigo\n007;ana@x;1\nACME;rui@x;2\n007;ana@x;3\n";

fn fleet(manifest: &str, more_rows: &str) -> Desired {
    load(&[
        ("horus.yaml", manifest),
        ("all.csv", &format!("{ROWS}{more_rows}")),
    ])
}

fn stopped(desired: &Desired) -> Vec<&str> {
    let stopped = desired.tenants.values().filter(|t| !t.problems.is_empty());
    stopped.map(|tenant| tenant.key.as_str()).collect()
}

#[test]
fn each_tenant_gets_its_own_rows() {
    let desired = fleet(MANIFEST, "");
    assert_means(&desired.tenants["007"], &filtered(&[("ana@x", "[1, 3]")]));
    assert_means(&desired.tenants["acme"], &filtered(&[("rui@x", "2")]));
    assert!(desired.warnings.is_empty());
}

#[test]
fn a_row_stops_the_tenants_that_it_may_belong_to() {
    let rows = [
        ("acme;bia@x;", "empty-cell", &["acme"][..]),
        ("7;bia@x;1", "unused-row", &["007"]),
        ("7.0;bia@x;1", "unused-row", &["007"]),
        ("Ácme.;bia@x;1", "unused-row", &["acme"]),
        (";bia@x;1", "unused-row", &["007", "acme"]),
        ("００７;bia@x;1", "unused-row", &["007"]),
        ("n/a;bia@x;1", "unused-row", &["007", "acme"]),
        ("#N/D;bia@x;1", "unused-row", &["007", "acme"]),
        ("bia@x;1", "csv-syntax", &["007", "acme"]),
    ];
    for (row, code, tenants) in rows {
        let desired = fleet(MANIFEST, row);
        assert_eq!(stopped(&desired), tenants, "{row}");
        assert_stopped(&desired.tenants[tenants[0]], code, "all.csv:5");
    }
    let padded = MANIFEST.replace("where:", "pad: { cliente: 3 }, where:");
    let expected = filtered(&[("ana@x", "[1, 3]"), ("bia@x", "1")]);
    assert_means(&fleet(&padded, "7;bia@x;1").tenants["007"], &expected);
}

#[test]
fn rows_of_other_customers_are_one_warning() {
    let desired = fleet(MANIFEST, "acne;bia@x;1\n99;eva@x;\n99;leo@x;2\n");
    assert!(stopped(&desired).is_empty());
    assert_eq!(codes(&desired.warnings), ["unused-row"]);
    assert!(
        desired.warnings[0]
            .to_string()
            .contains("nº do cliente acne, 99;")
    );
}

#[test]
fn a_tenant_with_no_row_is_stopped_unless_it_says_nobody() {
    let desired = fleet(&format!("{MANIFEST}  new: {{ extends: b }}\n"), "");
    assert_eq!(stopped(&desired), ["new"]);
    assert_eq!(codes(&desired.tenants["new"].problems), ["empty-csv"]);
    let nobody = format!("{MANIFEST}  new: {{ extends: b, params: {{ people: [] }} }}\n");
    assert!(stopped(&fleet(&nobody, "")).is_empty());
}

#[test]
fn a_condition_that_is_the_same_for_all_leaves_rows_out_on_purpose() {
    let manifest = MANIFEST.replace("'${tenant}'", "'${tenant}', codigo: [1, 2]");
    let desired = fleet(&manifest, "acme;bia@x;\n");
    assert_means(&desired.tenants["007"], &filtered(&[("ana@x", "1")]));
    assert!(stopped(&desired).is_empty() && desired.warnings.is_empty());
}

#[test]
fn a_tenant_may_send_another_kind_of_file() {
    let manifest = MANIFEST.replace(
        "acme: { extends: b",
        "acme: { extends: b, params: { people: { json: a.json, columns: { email: login } } }",
    );
    let json = r#"[{"nº do cliente": "acme", "login": "eva@x", "codigo": 5}]"#;
    let desired = load(&[
        ("horus.yaml", &manifest),
        ("all.csv", ROWS),
        ("a.json", json),
    ]);
    assert_means(&desired.tenants["acme"], &filtered(&[("eva@x", "5")]));
}

#[test]
fn pad_and_split_take_a_columns_name_or_its_heading() {
    let csv = "E-mail;Lojas;fim\nana@x;7|12.0|1234|A1;\n";
    for name in ["codigo", "LOJAS"] {
        let rules = format!("split: {{ {name}: '|' }}, pad: {{ {name}: 3 }}");
        let param = format!("csv: p.csv, columns: {{ email: e-mail, codigo: Lojas }}, {rules}");
        let expected = filtered(&[("ana@x", "[007, 012, 1234, A1]")]);
        assert_means(&from_file("p.csv", csv, &param), &expected);
    }
}

#[test]
fn a_mistake_in_the_param_reads_no_row() {
    let mistakes = [
        ("pad: { codigo: 000 }", "invalid-value"),
        ("pad: { codgo: 3 }", "missing-column"),
        ("were: { codigo: 1 }", "unknown-key"),
        ("where: { codigo: }", "no-value"),
        ("xlsx: p.xlsx", "invalid-value"),
    ];
    for (mistake, code) in mistakes {
        let tenant = from_file(
            "p.csv",
            "email;codigo;fim\na@x;1;\n",
            &format!("csv: p.csv, {mistake}"),
        );
        assert_eq!(codes(&tenant.problems), [code], "{mistake}");
        assert!(tenant.spec.users.entries.is_empty(), "{mistake}");
    }
}
