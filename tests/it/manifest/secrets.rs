//! A secret that was written into a file by mistake reaches no message and no excerpt.

use super::*;

const MARKER: &str = "hunter2";

/// Every message, and all the text of every file that a problem points into.
fn everything_shown(desired: &Desired) -> String {
    let problems = problems(desired);
    assert!(!problems.is_empty());
    let shown = problems.iter().map(|problem| {
        let places = problem
            .at
            .iter()
            .chain(problem.also.iter().map(|(_, at)| at));
        let places = places
            .flat_map(|at| [Some(at), at.row.as_deref()])
            .flatten();
        places.fold(problem.to_string(), |text, at| text + &at.source.shown)
    });
    shown.collect()
}

#[test]
fn literal_secrets_are_refused() {
    for body in [
        "users: { a: { password: x } }",
        "credentials: { ERP: { password: x } }",
        "credentials: { ERP: { Senha: x } }",
        "credentials: { ERP: { url: 'a;b=******' } }",
        "variables: { V: '******' }",
        "agent: x",
    ] {
        assert_eq!(codes(&tenant(body).problems), ["literal-secret"], "{body}");
    }
}

#[test]
fn no_spelling_of_a_secret_is_shown() {
    let in_user = [
        "password: X",
        "Password: X",
        "senha: X",
        "pwd: X",
        "pasword: X",
        "passwrod: X",
        "snha: X",
        "'password': \"X",
        "password X",
        "password:X",
        "password: |\n          a\n\n          X",
        "password:\n        - X",
        "password:\nX",
        "password: { X }",
        "password: *X",
        "password: !X a",
        "password: ${X}",
        "password: \"a\nX\"",
        "# old password: X",
    ];
    let in_tenant = [
        "agent: X",
        "users: { a: { password:X } }",
        "users: { a: { password: a,X } }",
        "variables: { API_KEY: X }",
        "variables: { DSN: 'postgres://me:X@db/erp' }",
        "variables: { DSN: 'Server=db;Pwd=X' }",
        "credentials:\n      ERP:\n        geheim: X",
        "params: { p: X }\n    users: { a: { password: '${p}' } }",
        "domain: &p X\n    users: { a: { password: *p } }",
    ];
    let in_user = in_user.map(|line| format!("users:\n      a:\n        {line}"));
    for body in in_user.into_iter().chain(in_tenant.map(String::from)) {
        let yaml = format!(
            "tenants:\n  t:\n    typo: 1\n    {}\n",
            body.replace('X', MARKER)
        );
        for yaml in [format!("{yaml}  ]"), yaml] {
            let shown = everything_shown(&load_root(&yaml));
            assert!(!shown.contains(MARKER), "{yaml}\n{shown}");
            assert!(shown.contains("typo: 1"), "{yaml}");
        }
    }
}

#[test]
fn references_to_secrets_are_shown() {
    let yaml = "tenants:\n  t:\n    typo: 1\n    agent: dedicated\n    credentials:\n      ERP:\n        hostname: db\n        password: { secret: ERP_1 }\n    users:\n      a@x: { name: Ana }\n";
    assert!(everything_shown(&load_root(yaml)).ends_with(yaml));
}

#[test]
fn a_csv_with_passwords_is_not_shown() {
    let cases = [
        ("email;Senha\n", "{}"),
        ("", "{}"),
        ("email;x\n", "{ password: '${each.x}' }"),
    ];
    for (header, user) in cases {
        let yaml = format!(
            "tenants: {{ t: {{ params: {{ p: {{ csv: p.csv }} }},\n  generate: [{{ for_each: p, users: {{ '${{each.email}}':\n    {user} }} }}] }} }}"
        );
        let csv = format!("{header}a@x;{MARKER}\n;{MARKER}\n");
        let shown = everything_shown(&load(&[("horus.yaml", &yaml), ("p.csv", &csv)]));
        assert!(!shown.contains(MARKER), "{shown}");
    }
}
