//! Policies that test values: `for_each`, both bounds, later days, waivers and administrators.

use horus_sync::sandbox::{Forms, GrantForm};
use jiff::ToSpan;
use serde_json::json;

use crate::support::{Run, SETTINGS, World, tenant, today};

const OWN_STORE: &str = "\
name: Own store
for_each: stores
who: { groups: ['Loja ${each}'], except_users: ['auditor@*'] }
table: [Vendas, 'Met*']
require:
  rows_within: { LOJA: '${each}' }
  sees_rows: { LOJA: '${each}' }
  sees_apps: [Funil de Vendas]
";

const STORES: &str = "\
params: { stores: [01, 12] }
groups:
  Loja 01: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 01 } }, Metas: { filters: { LOJA: 01 } } } }
  Loja 12: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } }, Metas: { filters: { LOJA: 12 } } } }
users:
  ana@x.com: { groups: [Loja 01] }
  bia@x.com: { groups: [Loja 12] }
  auditor@x.com: { groups: [Loja 01, Loja 12] }
";

const STORE_12: &str = "Vendas: { filters: { LOJA: 12 } }";

fn root(policy: &str, tenants: &str) -> String {
    let policy = policy.trim_end().replace('\n', "\n    ");
    format!("{SETTINGS}policies:\n  - {policy}\ntenants:\n{tenants}")
}

fn declare(world: &World, policy: &str, body: &str) {
    world.write("horus.yaml", root(policy, &tenant("1234", body)));
}

fn declared(policy: &str, body: &str) -> World {
    let world = World::new();
    declare(&world, policy, body);
    world
}

fn validate(world: &World) -> Run {
    world.run(&["validate", "--format", "json"])
}

/// Each problem's message from the person's login on.
#[track_caller]
fn breaches(run: &Run) -> Vec<String> {
    let messages = run.listed("problems", &["message"]);
    let rest = |message: &String| {
        message
            .split_once("\": ")
            .map_or(message.clone(), |(_, rest)| rest.to_owned())
    };
    let breaches: Vec<_> = messages.iter().map(rest).collect();
    assert_eq!(run.status, Some(i32::from(!breaches.is_empty())), "{run}");
    breaches
}

#[track_caller]
fn assert_one(run: &Run, start: &str) {
    let found = breaches(run);
    assert!(
        found.len() == 1 && found[0].starts_with(start),
        "{start}: {run}"
    );
}

fn quoted<'a>(hint: &'a str, key: &str) -> &'a str {
    hint.split('`').find(|part| part.starts_with(key)).unwrap()
}

/// The YAML that the first hint of a problem offers, from `key` on.
fn to_paste(run: &Run, key: &str) -> String {
    let hint = run.listed("problems", &["hint"]).remove(0);
    quoted(&hint, key).to_owned()
}

#[test]
fn a_store_sees_its_own_rows_no_more_and_no_less() {
    let world = declared(OWN_STORE, STORES);
    let run = world.run(&["validate"]).code(0);
    run.says("Policy \"Own store\" covers 2 people in 1 tenant.");
    world.apply(&[]);
    let bia = "bia@x.com: { groups: [Loja 12] }";
    for (old, new, breach) in [
        (
            STORE_12,
            "Vendas: { filters: { LOJA: [01, 02, 12] } }",
            "bia@x.com sees Vendas with LOJA IN (01, 02, 12) (not within LOJA = 12), through grant of group Loja 12",
        ),
        (
            "Metas: { filters: { LOJA: 12 } }",
            "Metas: {}",
            "bia@x.com sees Metas with no filter on LOJA (not within LOJA = 12)",
        ),
        (
            STORE_12,
            "Vendas: { filters: { LOJA: 12, REGIAO: Sul } }",
            "bia@x.com must see the rows of Vendas with LOJA = 12, but is limited to LOJA = 12 AND REGIAO = Sul",
        ),
        (
            STORE_12,
            "Vendas: { filters: { LOJA: 12 }, expires: 2099-12-31 }",
            "bia@x.com, from 2100-01-01 when a grant has expired, sees Vendas with no filter on LOJA",
        ),
        (
            bia,
            "bia@x.com: { groups: [Loja 12], hide_apps: [Funil de Vendas] }",
            "bia@x.com must see app Funil de Vendas, but their own hide_apps hides it",
        ),
        (
            "Loja 12: { desks: [Comercial], ",
            "Loja 12: { ",
            "bia@x.com must see the rows of Metas with LOJA = 12, but has no desk with an app",
        ),
    ] {
        declare(&world, OWN_STORE, &STORES.replace(old, new));
        assert_one(&validate(&world), breach);
        let plan = world.plan(&[]);
        assert_one(&plan, breach);
        assert_eq!(plan.statuses(), ["1234 failed"]);
    }
}

#[test]
fn filter_on_needs_a_filter_that_narrows() {
    let cases = [
        ("LOJA", "12", true),
        ("LOJA", "[01, 02]", true),
        ("LOJA", "{ between: [01, 09] }", true),
        ("LOJA", "{ like: '1%' }", true),
        ("DATA", "{ gte: 2027-01-01 }", true),
        ("LOJA", "{ ne: zz }", false),
        ("LOJA", "{ like: '_%' }", false),
        ("LOJA", "{ is_null: false }", false),
        ("LOJA", "{ not_in: [01] }", false),
        ("VALOR", "{ gte: 0 }", false),
    ];
    let (mut policies, mut users, mut expected) = (Vec::new(), String::new(), Vec::new());
    for (n, (column, test, narrows)) in cases.into_iter().enumerate() {
        policies.push(format!(
            "{{ name: P{n}, who: {{ users: [u{n}@x.com] }}, table: Vendas, require: {{ filter_on: [{column}] }} }}"
        ));
        users += &format!(
            "  u{n}@x.com: {{ tables: {{ Vendas: {{ filters: {{ {column}: {test} }} }} }} }}\n"
        );
        expected.extend((!narrows).then(|| format!("u{n}@x.com")));
    }
    let world = World::having("");
    let tenants = tenant("1234", &format!("users:\n{users}"));
    world.write(
        "horus.yaml",
        format!(
            "{SETTINGS}policies: [{}]\ntenants:\n{tenants}",
            policies.join(", ")
        ),
    );
    for run in [validate(&world), world.plan(&[])] {
        let found = breaches(&run);
        assert!(
            found[0].contains("only LOJA != zz (too loose for filter_on)"),
            "{run}"
        );
        let logins: Vec<_> = found.iter().map(|text| &text[..8]).collect();
        assert_eq!(logins, expected);
    }
}

#[test]
fn rows_of_one_person_unite_and_other_rows_are_skipped() {
    let policy = "\
name: Own sales
for_each: people
where: { papel: rep }
who: { users: ['${each.email}'] }
table: Vendas
require: { rows_within: { REPRESENTANTE: '${each.codigo}' }, sees_rows: { REPRESENTANTE: '${each.codigo}' } }";
    let world = declared(
        policy,
        "\
params: { people: { csv: hr.csv } }
users:
  ana@x.com: { desks: [Comercial], tables: { Vendas: { filters: { REPRESENTANTE: [10, 11] } } } }
  bia@x.com: { desks: [Comercial] }
  caio@x.com: { deleted: true }",
    );
    let rows = "email;papel;codigo\nana@x.com;rep;10\nbia@x.com;diretora;\ncaio@x.com;rep;\n";
    world.write("hr.csv", format!("{rows}mailto:Ana@x.com;rep;11\n"));
    let report = validate(&world).code(0).json();
    assert_eq!(
        report["policies"],
        json!([{ "name": "Own sales", "people": 1, "tenants": 1 }])
    );
    world.write("hr.csv", rows);
    assert_one(
        &validate(&world),
        "ana@x.com sees Vendas with REPRESENTANTE IN (10, 11) (not within REPRESENTANTE = 10)",
    );
}

#[test]
fn values_are_compared_by_their_columns_type() {
    let body = "users: { ana@x.com: { desks: [Comercial], tables: { Vendas: { filters: { VALOR: { lte: 900 } } } } } }";
    let world = World::having(body);
    let within = |bound| {
        format!(
            "{{ name: P, table: Vendas, require: {{ rows_within: {{ VALOR: {{ lte: {bound} }} }} }} }}"
        )
    };
    declare(&world, &within("'1.000,00'"), body);
    world.assert_converged();
    declare(&world, &within("99"), body);
    assert_one(&world.plan(&[]), "ana@x.com sees Vendas with VALOR <= 900");
    declare(&world, &within("muito"), body);
    assert_eq!(
        world.plan(&[]).code(1).listed("problems", &["code"]),
        ["value-type"]
    );
}

#[test]
fn a_block_made_in_the_console_breaks_a_must_see_policy() {
    let world = declared(OWN_STORE, STORES);
    world.apply(&[]);
    let live = world.snapshot("1234");
    let (vendas, bia) = (live.tables["Vendas"].id, live.users["bia@x.com"].id);
    let mart = json!({ "nome": "M", "dm_tables": [{ "tableId": vendas }], "owners": [] });
    world.by_hand("1234", "POST", "/tenant/datamart", mart);
    let id = world.snapshot("1234").datamart("M").unwrap().id;
    let block =
        json!({ "userId": bia, "tableId": vendas, "allowed": false, "allow_export": false });
    world.by_hand(
        "1234",
        "POST",
        &format!("/tenant/datamart/{id}/user"),
        block,
    );
    assert_one(
        &world.plan(&[]),
        "bia@x.com must see the rows of Vendas with LOJA = 12, but a datamart blocks it",
    );
}

#[test]
fn where_grants_are_not_shown_receipts_prove_it_and_the_rest_is_unknown() {
    for form in [GrantForm::Sql, GrantForm::SqlFiltered, GrantForm::Absent] {
        let world = declared(OWN_STORE, STORES);
        world.sandbox.set_forms(Forms::from(form));
        world.apply(&[]);
        let kept = "params: { stores: [12] }\nkeep: [users, groups]";
        declare(&world, OWN_STORE, kept);
        world.assert_converged();
        let run = world.plan(&["--receipts", "none.json"]);
        assert_one(&run, "bia@x.com may see Metas with no filter on LOJA");
        run.says("but whether they do is unknown, with ")
            .says("unknown grants of group Loja 12");
    }
}

#[test]
fn a_live_breach_fails_the_run_and_stops_only_a_plan_that_makes_it_worse() {
    let with = |stores: &str| {
        STORES.replace(
            STORE_12,
            &format!("Vendas: {{ filters: {{ LOJA: {stores} }} }}"),
        )
    };
    let live = with("[01, 02]");
    let world = World::having(&live);
    world.commit();
    let hired = |store| format!("{live}  caio@x.com: {{ groups: [Loja {store}] }}");
    for (body, status) in [
        (live.clone(), "unchanged"),
        (with("[01]"), "pending"),
        (with("[01, 02, 12]"), "pending"),
        (with("[01, 03]"), "failed"),
        (
            live.replace("[01, 02] }", "[01, 02] }, export: true"),
            "failed",
        ),
        (hired("12"), "failed"),
        (hired("01"), "pending"),
    ] {
        declare(&world, OWN_STORE, &body);
        let diff = world.run(&["diff", "--base", "HEAD", "--format", "json"]);
        for run in [diff, world.plan(&[])] {
            assert!(
                breaches(&run)
                    .iter()
                    .any(|b| b.starts_with("bia@x.com sees Vendas"))
            );
            assert_eq!(run.statuses(), [format!("1234 {status}")], "{body}{run}");
        }
    }
    let run = world.run(&["apply", "--yes", "--format", "json"]).code(1);
    assert_eq!(run.statuses(), ["1234 applied"]);
    assert!(world.snapshot("1234").users.contains_key("caio@x.com"));

    let waive = to_paste(&run, "waive:");
    declare(&world, &format!("{OWN_STORE}{waive}"), &hired("01"));
    world.assert_converged();
}

#[test]
fn a_waiver_is_for_one_tenant_and_lasts_at_most_a_year() {
    let world = World::new();
    let tenants = ["a", "b"]
        .map(|key| tenant(key, "users: { ana@y.com: {} }"))
        .concat();
    let check = |waive: &str| {
        let policy = format!("name: P\nrequire: {{ login: ['*@x.com'] }}\n{waive}");
        world.write("horus.yaml", root(&policy, &tenants));
        validate(&world)
    };
    let until =
        |key, days: i64| format!("waive: {{ '{key}:ana@y.com': {} }}", today() + days.days());
    assert_eq!(
        check(&until("a", 0)).statuses(),
        ["a unchanged", "b failed"]
    );
    check(&until("*", 365)).code(0);
    check(&until("*", -1)).code(1).says("expired-waiver");
    check(&until("*", 367))
        .code(1)
        .says("a waiver may last at most a year");
    check(&until("c", 1)).code(1).says("unused-waiver");
    check("waive: { ana@y.com: 2020-01-01 }")
        .code(1)
        .says("is not a tenant and a login");

    let report = check("").json();
    let hint = report["warnings"][0]["hint"].as_str().unwrap();
    check(quoted(hint, "waive:")).code(0);
    // A policy that has waivers already must not be given a second `waive`.
    let ended = until("a", -1).replace(" }", &format!(", 'b:bia@y.com': {} }}", today()));
    let run = check(&ended).code(1).says("let the policy's waive have");
    let report = run.json();
    let hint = report["warnings"][1]["hint"].as_str().unwrap();
    let line = quoted(hint, "waive:");
    assert!(line.contains("b:bia@y.com"), "{line}");
    check(line).code(0).never_says("expired-waiver");
    assert_eq!(
        check("who: { except_tenants: [b] }").statuses(),
        ["a failed", "b unchanged"]
    );
}

#[test]
fn a_manager_who_is_made_an_admin_sees_everything_until_declared() {
    let world = declared(OWN_STORE, STORES);
    world.apply(&[]);
    world
        .sandbox
        .add_to_admin_group("1234", "bia@x.com")
        .unwrap();
    let run = world.plan(&[]);
    assert_one(
        &run,
        "bia@x.com sees Metas with no filter on LOJA (not within LOJA = 12), through being an administrator",
    );
    let admins = to_paste(&run, "admins:");
    assert_eq!(admins, "admins: [bia@x.com]");
    declare(&world, OWN_STORE, &format!("{STORES}{admins}"));
    world.assert_converged();
}

#[test]
fn an_undeclared_admin_fails_the_run_and_stops_no_change() {
    let world = World::having("users: { ana@x.com: {}, bia@x.com: {} }");
    for login in ["ana@x.com", "bia@x.com"] {
        world.sandbox.add_to_admin_group("1234", login).unwrap();
    }
    world.declare("admins: [Ana@x.com]");
    let run = world.plan(&[]).code(1);
    assert_eq!(run.listed("problems", &["code"]), ["undeclared-admin"]);
    assert_eq!(to_paste(&run, "admins:"), "admins: [ana@x.com, bia@x.com]");

    world.declare("admins: [ana@x.com]\nkeep: [users]\nusers: { caio@x.com: {} }");
    world
        .run(&["apply", "--yes"])
        .code(1)
        .says("bia@x.com is an administrator");
    world.edit("horus.yaml", "[ana@x.com]", "[ana@x.com, bia@x.com]");
    world.assert_converged();
    world.edit("horus.yaml", "bia@x.com]", "'*']");
    world.run(&["validate"]).code(1).says("admins takes logins");
}

#[test]
fn a_policy_that_covers_nobody_gets_a_warning() {
    let world = declared(OWN_STORE, &STORES.replace("stores: [01, 12]", "stores: []"));
    world
        .run(&["validate"])
        .code(0)
        .says("warning[policy-covers-nobody]");
}

#[test]
fn both_bounds_hold_under_each_reading_of_a_datamart_grant() {
    // The grants are ANDed to store 12, unless Ana's own takes the place of her group's.
    let body = "\
groups: { Loja: { desks: [Comercial] } }
users: { ana@x.com: { groups: [Loja] } }
datamarts:
  M:
    tables: [Vendas]
    groups: { Loja: { Vendas: { filters: { LOJA: 12 } } } }
    users: { ana@x.com: { Vendas: { filters: { LOJA: [12, 13] } } } }";
    for (require, code) in [
        (
            "rows_within: { LOJA: [12, 13] }, sees_rows: { LOJA: 12 }",
            0,
        ),
        ("rows_within: { LOJA: 12 }", 1),
        ("sees_rows: { LOJA: [12, 13] }", 1),
    ] {
        let policy = format!("{{ name: P, table: Vendas, require: {{ {require} }} }}");
        validate(&declared(&policy, body)).code(code);
    }
}

#[test]
fn a_name_is_no_typo_because_its_tenant_was_not_selected() {
    let world = World::new();
    let policy = "{ name: P, who: { tenants: [b] }, require: { sees_apps: [Margens] } }";
    let tenants = ["a", "b"].map(|key| tenant(key, "users: { ana@x.com: { desks: [Comercial] } }"));
    world.write(
        "horus.yaml",
        root("{ name: Q, require: { login: ['*'] } }", &tenants.concat()),
    );
    world.apply(&[]);
    world.write("horus.yaml", root(policy, &tenants.concat()));
    world.plan(&["--tenant", "a"]).code(0);
    world.edit("horus.yaml", "Margens", "Margem");
    world
        .plan(&[])
        .code(1)
        .says("no app in any tenant matches Margem");
}

#[test]
fn a_policy_may_use_the_other_name_of_a_renamed_column() {
    let world = declared(&OWN_STORE.replace("LOJA", "LOJAS"), STORES);
    validate(&world).code(1).says("policy-unmatched");
    let renamed =
        "settings:\n  renamed: { columns: { Vendas: { LOJA: LOJAS }, Metas: { LOJA: LOJAS } } }\n";
    world.edit("horus.yaml", "settings:\n", renamed);
    validate(&world).code(0).never_says("policy-unmatched");
}
