//! Layers, placeholders and generators.

use super::*;

/// The tenant `body` over the blueprint `base`.
fn layered(base: &str, body: &str) -> DeclaredTenant {
    only(load_root(&format!(
        "blueprints:\n  b: {{ {base} }}\ntenants:\n  t: {{ extends: [b], {body} }}\n"
    )))
}

fn filtered(filters: &str) -> String {
    format!("users: {{ a: {{ tables: {{ T: {{ filters: {{ {filters} }} }} }} }} }}")
}

/// What the rows generate for one user.
fn from_rows(rows: &str, user: &str) -> DeclaredTenant {
    tenant(&format!(
        "params: {{ p: [{rows}] }}, generate: [{{ for_each: p, users: {{ a: {{ {user} }} }} }}]"
    ))
}

#[test]
fn maps_merge_and_lists_replace() {
    assert_means(
        &layered(
            "name: A, groups: { G: { desks: [X], tables: { T: { filters: { C: 1 } } } }, H: {} }",
            "name: B, groups: { G: { desks: [Y], tables: { T: { export: true, filters: {} } } } }",
        ),
        "name: B, groups: { G: { desks: [Y], tables: { T: { export: true, filters: { C: 1 } } } }, H: {} }",
    );
}

#[test]
fn a_columns_condition_replaces_and_other_columns_stay() {
    let base = filtered("C: { gt: 1, lt: 9 }, D: 2");
    assert_means(
        &layered(&base, &filtered("C: { ne: 5 }")),
        &filtered("C: { ne: 5 }, D: 2"),
    );
    assert_means(
        &layered(&base, &filtered("C: { deleted: true }")),
        &filtered("D: 2"),
    );
    assert_eq!(
        codes(&layered(&base, &filtered("c: 3")).problems),
        ["case-conflict"]
    );
    assert_eq!(
        codes(&layered(&base, &filtered("C: ")).problems),
        ["no-value"]
    );
}

#[test]
fn variables_and_templates_merge_by_their_meaning() {
    assert_means(
        &layered(
            "template: { line: L }, variables: { A: x, B: { secret: S }, C: { value: x, overrides: { 1: y } }, D: x }",
            "template: { id: 5 }, variables: { A: { overrides: { 1: y } }, B: { value: z }, C: { secret: T }, D: { deleted: true } }",
        ),
        "template: { id: 5 }, variables: { A: { value: x, overrides: { 1: y } }, B: z, C: { secret: T }, D: { deleted: true } }",
    );
}

#[test]
fn deleted_drops_an_inherited_entry() {
    assert_means(
        &layered(
            "users: { A: { name: A }, b: { tables: { T: {} } } }, credentials: { E: { host: h } }",
            "users: { a: { deleted: true }, b: { tables: { T: { deleted: true } } } }, credentials: { E: { deleted: true } }",
        ),
        "users: { a: { deleted: true }, b: {} }",
    );
    let revived = layered(
        "users: { a: { deleted: true } }",
        "users: { a: { name: A } }",
    );
    assert_eq!(
        (deleted_users(&revived), codes(&revived.warnings)),
        (vec!["a"], vec!["still-deleted"])
    );
}

#[test]
fn blueprints_extend_blueprints_but_not_in_a_circle() {
    let desired = load_root(
        "blueprints: { a: { name: A, domain: a }, b: { extends: a, name: B }, c: { extends: a }, x: { extends: x } }\n\
         tenants: { t: { extends: [b, c] }, u: { extends: x } }",
    );
    assert_means(&desired.tenants["t"], "name: B, domain: a");
    assert_eq!(codes(&problems(&desired)), ["blueprint-cycle"]);
}

#[test]
fn placeholders_are_filled_once_in_keys_and_values() {
    assert_means(
        &layered(
            "params: { n: 1, l: [x] }, name: '${tenant}-${n} {K} $${n}', domain: '${raw}',
             groups: { 'G${n}': { desks: [a, '${l}'], hide_apps: '${l}' } }",
            "params: { l: [y, z], raw: '$${n}: [' }",
        ),
        "name: 't-1 {K} $${n}', domain: '$${n}: [', groups: { G1: { desks: [a, y, z], hide_apps: [y, z] } }",
    );
}

#[test]
fn wrong_placeholders_are_errors() {
    let cases = [
        ("name: '${nope}'".to_owned(), "unknown-param"),
        ("name: '${open'".to_owned(), "placeholder"),
        ("name: '${each}'".to_owned(), "placeholder"),
        (
            "params: { l: [a] }, name: 'x${l}'".to_owned(),
            "placeholder",
        ),
        (
            format!("params: {{ l: [] }}, {}", filtered("C: ['${l}']")),
            "empty-filter",
        ),
        (
            format!("params: {{ e: '' }}, {}", filtered("C: { like: '${e}%' }")),
            "empty-value",
        ),
        (
            "params: { p: [] }, generate: [{ for_each: p, users: { a: { typo: 1 } } }]".to_owned(),
            "unknown-key",
        ),
    ];
    for (body, code) in cases {
        assert_eq!(codes(&tenant(&body).problems), [code], "{body}");
    }
    let bare = load_root("tenants:\n  t:\n    keep: [${kinds}]\n");
    assert!(
        bare.fatal[0].to_string().contains("needs quotes"),
        "{:?}",
        bare.fatal
    );
}

#[test]
fn a_mistyped_param_is_a_warning() {
    let tenant = layered(
        "params: { store: 1 }, name: '${store}'",
        "params: { stroe: 2 }",
    );
    assert_eq!(
        tenant.warnings[0].to_string(),
        "nothing uses the param stroe; did you mean store?"
    );
}

#[test]
fn written_entries_lie_over_generated_ones() {
    assert_means(
        &layered(
            "generate: [{ for_each: s, groups: { 'L${each}': { desks: X, tables: { T: { filters: { C: '${each}' } } } } } }],
             groups: { L01: { desks: Y } }",
            "params: { s: [01, 02] }",
        ),
        "groups: { L01: { desks: Y, tables: { T: { filters: { C: 01 } } } }, L02: { desks: X, tables: { T: { filters: { C: 02 } } } } }",
    );
}

#[test]
fn rows_for_one_name_unite_lists_and_one_filter_column() {
    assert_means(
        &from_rows(
            "{ g: G, c: 1 }, { g: H, c: 2 }, { g: G, c: 1 }",
            "groups: '${each.g}', tables: { T: { filters: { C: '${each.c}', D: x } } }",
        ),
        "users: { a: { groups: [G, H], tables: { T: { filters: { C: [1, 2], D: x } } } } }",
    );
}

#[test]
fn any_other_difference_between_rows_is_an_error() {
    for user in [
        "tables: { T: { filters: { C: '${each.x}', D: '${each.y}' } } }",
        "tables: { T: { filters: { C: { ne: '${each.x}' } } } }",
        "tables: { T: { filters: { C: { between: [0, '${each.x}'] } } } }",
        "tables: { T: { export: '${each.y}' } }",
        "name: '${each.x}'",
        "deleted: '${each.y}'",
    ] {
        let tenant = from_rows("{ x: 1, y: true }, { x: 2, y: false }", user);
        assert_eq!(codes(&tenant.problems), ["generated-conflict"], "{user}");
        assert!(tenant.problems[0].at.as_ref().unwrap().row.is_some());
        assert!(deleted_users(&tenant).is_empty());
    }
}

#[test]
fn an_override_that_overrides_nothing_gets_a_warning() {
    let with = |inherited: &str| {
        only(load_root(&format!(
            "blueprints: {{ b: {{ groups: {{ G: {{ tables: {{ {inherited} }} }} }} }} }}
tenants: {{ t: {{ extends: b, groups: {{ G: {{ tables: {{ Metas: {{ deleted: true }}, Vendas: {{ filters: {{ LOJA: {{ deleted: true }} }} }} }} }} }} }} }}"
        )))
    };
    assert!(
        with("Metas: {}, Vendas: { filters: { LOJA: 1 } }")
            .warnings
            .is_empty()
    );
    let warnings = with("Objetivos: {}, Vendas: { filters: { COD_LOJA: 1 } }").warnings;
    assert_eq!(codes(&warnings), ["unused-override"; 2]);
    assert!(
        warnings[0]
            .to_string()
            .starts_with("Metas is marked as deleted")
    );
}
