//! People from JSON files, as an ERP or a script writes them.

use super::*;

const ANA: &str = r#"{"email": "ana@x", "codigo": "007", "fim": null}"#;
const RUI: &str = r#"{"Email": "Rui <rui@x>", "CODIGO": 12345678901234567890, "outro": {"a": []}}"#;

fn with(json: &str, more: &str) -> DeclaredTenant {
    from_file("p.json", json, &format!("json: p.json, {more}"))
}

#[test]
fn every_way_to_write_it_means_the_same() {
    let files = [
        (format!("[{ANA},{RUI}]"), ""),
        (format!("\u{feff}[\r\n  {ANA},\r\n  {RUI}\r\n]\r\n"), ""),
        (format!("{ANA}\n\n{RUI}"), ""),
        (
            format!(r#"{{"n": 2, "Data": {{"lojas": [{ANA},{RUI}]}}}}"#),
            "at: data.lojas",
        ),
        (
            format!(r#"{{"a.b": [{{"c": [{ANA},{RUI}]}}]}}"#),
            "at: '$.a.b[0].c'",
        ),
        (
            format!("[{ANA},{RUI}]").replace("\"007\"", "7"),
            "pad: { codigo: 3 }",
        ),
        (
            format!("[{ANA},{RUI}]")
                .replace("\"007\"", "{\"n\": \"007\"}")
                .replace("CODIGO", "codigo.n"),
            "columns: { codigo: Codigo.N }",
        ),
    ];
    let expected = filtered(&[("ana@x", "007"), ("rui@x", "12345678901234567890")]);
    for (json, more) in files {
        println!("{json}");
        assert_means(&with(&json, more), &expected);
    }
    assert_means(&with(ANA, ""), &filtered(&[("ana@x", "007")]));
}

#[test]
fn a_list_or_a_split_text_holds_several_values() {
    for (value, more) in [
        (r#"[1, "02"]"#, ""),
        (r#""1|2""#, "split: { codigo: '|' },"),
    ] {
        let tenant = with(
            &ANA.replace("\"007\"", value),
            &format!("{more} pad: {{ codigo: 2 }}"),
        );
        assert_means(&tenant, &filtered(&[("ana@x", "[01, 02]")]));
    }
}

#[test]
fn a_bad_value_is_named_by_its_path() {
    let rows = [
        (r#"{"email": "b@x"}"#, "empty-cell", "[1].codigo)"),
        (
            r#"{"email": "b@x", "codigo": null}"#,
            "empty-cell",
            "[1].codigo)",
        ),
        (
            r#"{"email": "b@x", "codigo": []}"#,
            "empty-cell",
            "[1].codigo)",
        ),
        (
            r#"{"email": "b@x", "codigo": 1.2e+16}"#,
            "mangled-cell",
            "[1].codigo)",
        ),
        (
            r#"{"email": "b@x", "codigo": "SÃƒO"}"#,
            "garbled-text",
            "[1].codigo)",
        ),
        (
            r#"{"email": "b@x", "codigo": {"n": 1}}"#,
            "wrong-type",
            "[1].codigo)",
        ),
        (
            r#"{"email": "b@x", "codigo": "\ud800"}"#,
            "wrong-type",
            "[1].codigo)",
        ),
        (
            r#"{"email": "b@x", "codigo": 1, "Codigo": 2}"#,
            "duplicate-key",
            "[1].codigo)",
        ),
        (
            r#"{"email": "b@x", "codigo": 1, "fim": "logo"}"#,
            "invalid-value",
            "[1].fim)",
        ),
        (
            r#"{"email": "b@x, c@x", "codigo": 1}"#,
            "invalid-value",
            "[1].email)",
        ),
        ("[1]", "wrong-type", "[1])"),
    ];
    for (row, code, path) in rows {
        let tenant = with(&format!(r#"{{"data": [{ANA},{row}]}}"#), "at: data");
        assert_stopped(&tenant, code, &format!("p.json (data{path}"));
    }
    let lines = format!("{ANA}\n\n{}", rows[0].0);
    assert_stopped(&with(&lines, ""), "empty-cell", "p.json (line 3, codigo)");
}

#[test]
fn a_file_that_is_cut_short_or_has_no_rows_never_means_nobody() {
    let nested = format!(r#"{{"data": {{"lojas": [{ANA}]}}}}"#);
    let files = [
        ("", "", "empty-csv", "has no rows"),
        ("[]", "", "empty-csv", "has no rows"),
        (&format!("[{ANA},"), "", "syntax", "line 1 column 50"),
        (&format!("{ANA}\n{{\"email\""), "", "syntax", "line 2"),
        (&"[".repeat(100_000), "", "syntax", "not valid JSON"),
        (&nested, "", "missing-column", "give its path as at"),
        (
            &nested,
            "at: data.loja",
            "missing-column",
            "it has a list at data.lojas",
        ),
        (
            &ANA.replace("email", "e-mail"),
            "",
            "missing-column",
            "did you mean e-mail?",
        ),
        (
            &format!("{ANA}\n{ANA}"),
            "at: data",
            "invalid-value",
            "remove at",
        ),
        (
            ANA,
            "sheet: A",
            "invalid-value",
            "sheet cannot be used together with json",
        ),
    ];
    for (json, more, code, words) in files {
        let problems = with(json, more).problems;
        assert_eq!(codes(&problems), [code], "{words}");
        assert!(problems[0].to_string().contains(words), "{}", problems[0]);
    }
}

#[test]
fn a_programs_own_files_and_passwords_are_not_shown() {
    let tenant = from_file(".keys/p.json", ANA, "json: .keys/p.json");
    assert_eq!(codes(&tenant.problems), ["unreadable-file"]);
    let tenant = with(
        r#"{"email": "a@x", "codigo": 1, "fim": "hunter2", "senha": ""}"#,
        "",
    );
    assert_eq!(codes(&tenant.problems), ["invalid-value"]);
    assert!(!tenant.problems[0].to_string().contains("hunter2"));
}
