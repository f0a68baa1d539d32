//! A plain tenant: its values, its defaults, and each thing that it refuses.

use horus_sync::model::{GrantSpec, Test};

use super::*;

fn grant(body: &str) -> GrantSpec {
    let tenant = tenant(&format!(
        "groups: {{ G: {{ tables: {{ T: {{ {body} }} }} }} }}"
    ));
    assert!(tenant.problems.is_empty(), "{:?}", tenant.problems);
    let (_, group) = tenant.spec.groups.present().next().unwrap();
    group.rights.tables.as_ref().unwrap()[0].clone()
}

#[test]
fn values_are_text_exactly_as_typed() {
    for typed in [
        "01",
        "1.10",
        "1e3",
        "NO",
        "0x1F",
        ".inf",
        "true",
        "01234567000190",
        "2027-01-02",
    ] {
        assert_eq!(
            grant(&format!("filters: {{ C: {typed} }}")).filters[0].1,
            Test::Eq(typed.into())
        );
    }
    assert_eq!(
        grant("filters: { C: 'null' }").filters[0].1,
        Test::Eq("null".into())
    );
}

#[test]
fn every_operator_is_read() {
    let filters = grant(
        "filters: { C: { eq: a, ne: a, gt: a, gte: a, lt: a, lte: a, like: a, not_like: a, in: [a], \
         not_in: [a], between: [a, b], not_between: [a, b], is_null: true, all: [{ is_null: false }] } }",
    );
    let operators: Vec<_> = filters
        .filters
        .iter()
        .map(|(_, test)| test.operator())
        .collect();
    assert_eq!(
        operators.join(","),
        "=,!=,>,>=,<,<=,LIKE,NOT LIKE,IN,NOT IN,BETWEEN,NOT BETWEEN,IS NULL,IS NOT NULL"
    );
}

#[test]
fn unlinked_tables_show_by_default_only_without_filters() {
    assert!(grant("").show_unlinked && !grant("").export);
    assert!(!grant("filters: { C: 1 }").show_unlinked);
    assert!(grant("filters: { C: 1 }, show_unlinked: true").show_unlinked);
}

#[test]
fn dates_are_read_as_people_write_them() {
    for typed in [
        "2030-12-31",
        "31/12/2030",
        "31.12.2030",
        "'31/12/2030 00:00:00'",
        "12/31/2030",
    ] {
        assert_eq!(
            grant(&format!("expires: {typed}")).expires,
            Some(date(2030, 12, 31))
        );
    }
    let unsure = tenant("users: { a: { tables: { T: { expires: 01/02/2030 } } } }");
    assert_eq!(
        unsure.problems[0].to_string(),
        "01/02/2030 could be read two ways; write 2030-02-01 or 2030-01-02"
    );
}

#[test]
fn a_section_is_the_whole_truth_only_when_written_and_not_kept() {
    let spec = tenant("users: {}, groups: {}, keep: [groups]").spec;
    assert_eq!(
        (spec.users.whole, spec.groups.whole, spec.variables.whole),
        (true, false, false)
    );
}

#[test]
fn anchors_and_merges_work() {
    let desired = load_root(
        "tenants:\n  t:\n    groups:\n      A: &a { desks: [X], hide_apps: [Y] }\n      B: *a\n      C: { <<: *a, desks: [Z] }\n",
    );
    assert_means(
        &only(desired),
        "groups: { A: { desks: X, hide_apps: Y }, B: { desks: X, hide_apps: Y }, C: { desks: Z, hide_apps: Y } }",
    );
}

#[test]
fn each_mistake_is_one_problem_with_a_place_and_a_hint() {
    let in_tenant = [
        ("users: ", "no-value"),
        ("usres: {}", "unknown-key"),
        ("users: [a]", "wrong-type"),
        ("name: a, name: b", "duplicate-key"),
        ("name: !secret a", "syntax"),
        ("name: ''", "empty-value"),
        ("active: yes", "invalid-value"),
        ("id: abc", "invalid-value"),
        ("keep: [desks]", "invalid-value"),
        ("template: Produto", "invalid-value"),
        ("template: { version: 3 }", "missing-key"),
        ("template: { id: 1, line: A }", "invalid-value"),
        ("users: { a@x: {}, A@X: {} }", "duplicate-key"),
        (
            "users: { a: { ignore: [groups], groups: [G] } }",
            "ignored-field",
        ),
        ("users: { a: { groups: [G, ~] } }", "no-value"),
        ("groups: { é: {}, e\u{301}: {} }", "duplicate-key"),
        (
            "groups: { A: { previously: [B] }, B: {} }",
            "rename-conflict",
        ),
        (
            "groups: { A: { previously: [C] }, B: { previously: [C] } }",
            "rename-conflict",
        ),
        (
            "groups: { A: { functions: { allow: { f: [update] } } } }",
            "invalid-value",
        ),
        ("variables: { V: { overrides: { 1: a } } }", "missing-key"),
        (
            "variables: { V: { value: a, overrides: { x: a } } }",
            "invalid-value",
        ),
        ("credentials: { ERP: { deleted: true } }", "invalid-value"),
        (
            "datamarts: { D: { groups: { G: { T: { show_unlinked: false } } } } }",
            "unknown-key",
        ),
        (
            "datamarts: { D: { users: { a: { T: { filters: { C: { like: a } } } } } } }",
            "datamart-operator",
        ),
    ];
    let in_grant = [
        ("filters: { C: }", "no-value"),
        ("filters: { C: null }", "no-value"),
        ("filters: { C: ' ' }", "empty-filter"),
        ("filters: { C: [] }", "empty-filter"),
        ("filters: { C: {} }", "empty-filter"),
        ("filters: { C: { not_in: [] } }", "empty-filter"),
        ("filters: { C: { all: [] } }", "empty-filter"),
        ("filters: { C: { all: [1] } }", "wrong-type"),
        ("filters: { C: { between: [1] } }", "invalid-value"),
        ("filters: { C: { deleted: false } }", "invalid-value"),
        ("filters: { C: 1, C: 2 }", "duplicate-key"),
        ("filters: [C]", "wrong-type"),
        ("filter: { C: 1 }", "unknown-key"),
        ("expires: 31/02/2030", "invalid-value"),
    ];
    let in_grant = in_grant.map(|(body, code)| {
        (
            format!("users: {{ a: {{ tables: {{ T: {{ {body} }} }} }} }}"),
            code,
        )
    });
    for (body, code) in in_tenant
        .map(|(body, code)| (body.to_owned(), code))
        .into_iter()
        .chain(in_grant)
    {
        let problems = tenant(&body).problems;
        assert_eq!(codes(&problems), [code], "{body}: {problems:?}");
        assert!(
            problems[0].at.is_some() && problems[0].hint.is_some(),
            "{body}"
        );
    }
}

#[test]
fn all_problems_come_at_once_in_the_order_of_the_file() {
    let tenant = only(load_root(
        "tenants:\n  t:\n    users:\n      a: { grups: [G] }\n      A: {}\n    active: maybe\n",
    ));
    let places: Vec<_> = tenant
        .problems
        .iter()
        .flat_map(|p| &p.at)
        .map(|at| (at.line, at.column))
        .collect();
    assert_eq!(places, [(4, 12), (5, 7), (6, 13)]);
    assert_eq!(
        tenant.problems[0].to_string(),
        "a user has no key grups; did you mean groups?"
    );
    assert_eq!(tenant.problems[1].also[0].1.line, 4);
}

#[test]
fn what_show_prints_loads_as_the_same_tenant() {
    let tenant = tenant(
        r#"id: 7, name: "Não: #1", domain: a.example, active: false, deleted: true, agent: dedicated,
        template: { line: L, version: 3 }, keep: [users],
        variables: { A: '', B: { secret: S, overrides: { 8: "$${x}", 9: { secret: T } } }, C: { deleted: true } },
        credentials: { ERP: { port: 05432, password: { secret: P } } },
        groups: { "<<": { previously: [no], ignore: [desks], functions: { suites: [bi], allow: { f: [update, read] }, block: [g] } } },
        users: { a: { password: { secret: P }, ignore: [groups], hide_apps: [D/A], tables: {
          T: { filters: { A: [1], B: { all: [{ ne: "null" }, { ne: " x\n" }] }, C: { gt: 1, is_null: false } }, show_unlinked: true, expires: 2030-01-02 },
          U: { show_unlinked: false, export: true, hide_columns: [M] } } } },
        datamarts: { D: { tables: [], owners: [A], groups: { G: { T: { allowed: false } } }, users: {} } }"#,
    );
    assert!(tenant.problems.is_empty(), "{:?}", tenant.problems);
    let again = only(load_root(&manifest::show(&tenant)));
    assert!(again.problems.is_empty(), "{:?}", again.problems);
    assert_eq!(again.spec, tenant.spec);
}
