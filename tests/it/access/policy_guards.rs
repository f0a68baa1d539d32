//! What a review shows and holds when a policy, a waiver or `admins` changes.

use jiff::ToSpan;

use crate::support::{SETTINGS, World, today};

const POLICIES: &str = "\
policies:
  - name: Store ${each}
    for_each: stores
    who: { groups: ['Loja ${each}'], except_users: ['auditor@*'] }
    table: [Vendas, Metas]
    require:
      rows_within: { LOJA: '${each}' }
      sees_rows: { LOJA: '${each}' }
  - name: Own sales
    for_each: people
    where: { papel: rep }
    who: { users: ['${each.email}'] }
    table: Vendas
    require:
      rows_within: { REPRESENTANTE: '${each.codigo}', DATA: { gte: '${since}' } }
tenants:
  '1234':
    admins: [dona@x.com]
    params: { stores: [01, 12], since: 2026-01-01, people: { csv: people.csv } }
    generate:
      - for_each: people
        users:
          ${each.email}:
            name: ${each.nome}
            tables: { Vendas: { filters: { REPRESENTANTE: '${each.codigo}', DATA: { gte: 2027-01-01 } } } }
    groups:
      Loja 01: { desks: [Comercial], tables: { Vendas: &s01 { filters: { LOJA: 01 } }, Metas: *s01 } }
      Loja 12: { desks: [Comercial], tables: { Vendas: &s12 { filters: { LOJA: 12 } }, Metas: *s12 } }
    users:
      bia@x.com: { groups: [Loja 12] }
";

const PEOPLE: &str = "email;nome;papel;codigo\nana@x.com;Ana;rep;10\nrui@x.com;Rui;rep;11\n";

fn guarded() -> World {
    let world = World::new();
    world.write("horus.yaml", format!("{SETTINGS}{POLICIES}"));
    world.write("people.csv", PEOPLE);
    world.commit();
    world
}

/// Makes the edits in whichever file has the text. Returns the guards, each as "weaker: MESSAGE" or
/// "changed: MESSAGE", and whether the tenant is held.
#[track_caller]
fn review(world: &World, edits: &[(&str, &str)]) -> (String, bool) {
    for (old, new) in edits {
        let file = if PEOPLE.contains(old) {
            "people.csv"
        } else {
            "horus.yaml"
        };
        world.edit(file, old, new);
    }
    let run = world.run(&["diff", "--base", "HEAD", "--format", "json"]);
    world.git(&["checkout", "."]);
    let report = run.json();
    let guards = report["guards"].as_array().unwrap().iter().map(|guard| {
        let state = if guard["weaker"] == true {
            "weaker"
        } else {
            "changed"
        };
        format!("{state}: {}\n", guard["message"].as_str().unwrap())
    });
    (
        guards.collect(),
        run.risks().contains(&"unguard:1234".to_owned()),
    )
}

#[test]
fn an_edit_of_a_policy_is_weaker_only_if_it_asks_less() {
    let world = guarded();
    let within = "rows_within: { LOJA: '${each}' }";
    let sees = "sees_rows: { LOJA: '${each}' }";
    let waive = format!(
        "for_each: stores\n    waive: {{ '1234:bia@x.com': {} }}",
        today() + 9.days()
    );
    for (old, new, is_weaker) in [
        ("'auditor@*'", "'auditor@*', bia@x.com", true),
        ("'auditor@*'", "auditor@x.com", false),
        (
            "except_users",
            "except_tenants: ['12*'], except_users",
            true,
        ),
        ("[Vendas, Metas]", "Vendas", true),
        ("table: Vendas", "table: 'Vend*'", false),
        (within, "rows_within: { LOJA: ['${each}', 99] }", true),
        (
            within,
            "rows_within: { LOJA: '${each}', CANAL: Web }",
            false,
        ),
        (within, "", true),
        (sees, "sees_rows: { LOJA: '${each}', CANAL: Web }", true),
        (sees, "sees_rows: { LOJA: ['${each}', 99] }", false),
        (sees, "sees_rows: {}", false),
        (sees, "", true),
        (
            "      rows_within: { R",
            "      sees_rows: { CANAL: Web }\n      rows_within: { R",
            false,
        ),
        (
            "      rows_within: { R",
            "      sees_apps: [Margens]\n      rows_within: { R",
            false,
        ),
        ("papel: rep", "papel: outro", true),
        ("for_each: stores", &waive, true),
    ] {
        let (guards, is_held) = review(&world, &[(old, new)]);
        assert!(
            !guards.is_empty() && !guards.contains("through a param"),
            "{new}: {guards}"
        );
        assert_eq!(
            (guards.contains("weaker: "), is_held),
            (is_weaker, false),
            "{old} → {new}: {guards}"
        );
    }
}

#[test]
fn a_tenant_that_slips_out_of_a_policy_is_held() {
    let world = guarded();
    let rename = ("Loja 12: {", "Filial 12: { previously: [Loja 12],");
    let moved = ("[Loja 12] }", "[Filial 12] }");
    let left =
        "weaker: a group leaves policy \"Store ${each}\" by its new name: `Loja 12` → `Filial 12`";
    let cases: [(&[(&str, &str)], &str); 9] = [
        (
            &[("[dona@x.com]", "[dona@x.com, bia@x.com]")],
            "`admins`: `dona@x.com` → `bia@x.com, dona@x.com`",
        ),
        (
            &[("    admins: [dona@x.com]\n", "")],
            "`admins`: `dona@x.com` → (not written)",
        ),
        (
            &[("[01, 12]", "[01]")],
            "through a param, no longer has `require.rows_within.LOJA: 12;",
        ),
        (
            &[("2026-01-01", "2025-01-01")],
            "`2026-01-01` → `2025-01-01`",
        ),
        (&[("Ana;rep", "Ana Maria;outro")], "who.users: ana@x.com"),
        (&[rename, moved], left),
        (&[rename, moved, ("[01, 12]", "[01]")], left),
        (&[("Loja 12: {", "Filial 12: {"), moved], left),
        (
            &[
                (
                    "    users:\n      bia",
                    "      Filial 12: {}\n    users:\n      bia",
                ),
                moved,
            ],
            left,
        ),
    ];
    for (edits, told) in cases {
        let (guards, is_held) = review(&world, edits);
        assert!(is_held && guards.contains(told), "{edits:?}: {guards}");
    }
}

#[test]
fn a_row_excuses_only_what_it_fills_in_for_someone_in_the_manifests() {
    let world = guarded();
    let everyone_narrower = ("gte: 2027-01-01", "gte: 2027-02-01");
    let (guards, is_held) = review(&world, &[everyone_narrower, ("2026-01-01", "2025-01-01")]);
    assert!(is_held && guards.contains("`2025-01-01`"), "{guards}");

    world.edit(
        "horus.yaml",
        "    admins:",
        "    keep: [users]\n    admins:",
    );
    world.edit("horus.yaml", "      - for_each: people\n", "      - { for_each: people, where: { nome: Rui } }\n      - for_each: people\n        where: { nome: Ana }\n");
    world.commit();
    let (guards, is_held) = review(&world, &[("rep;11", "rep;12")]);
    assert!(is_held && guards.contains("`11` → `12`"), "{guards}");
}

#[test]
fn daily_work_and_stricter_params_are_not_held() {
    let world = guarded();
    let store_01 = "      Loja 01: { desks: [Comercial], tables: { Vendas: &s01 { filters: { LOJA: 01 } }, Metas: *s01 } }\n";
    let cases: [&[(&str, &str)]; 6] = [
        &[("rep;10", "rep;12")],
        &[("ana@x.com;Ana;rep;10\n", "")],
        &[("rui@x.com", "eva@x.com;Eva;rep;13\nrui@x.com")],
        &[("[Loja 12] }", "[Loja 01] }")],
        &[("[01, 12]", "[12]"), (store_01, "")],
        &[
            ("[01, 12]", "[01, 12, 13]"),
            (
                store_01,
                &(store_01.to_owned() + &store_01.replace("01", "13")),
            ),
        ],
    ];
    for edits in cases {
        assert_eq!(review(&world, edits), (String::new(), false), "{edits:?}");
    }
    for edit in [("2026-01-01", "2026-06-01"), ("[dona@x.com]", "[]")] {
        let (guards, is_held) = review(&world, &[edit]);
        assert!(
            guards.starts_with("changed: ") && !guards.contains("weaker: ") && !is_held,
            "{guards}"
        );
    }
}
