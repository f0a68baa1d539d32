//! Groups, users and their filters reach the API as they are written.

use itertools::Itertools;
use serde_json::json;

use crate::support::World;

fn with_filters(filters: &str) -> String {
    format!("users:\n  ana@x.com: {{ tables: {{ Vendas: {{ filters: {filters} }} }} }}")
}

fn stored_filters(world: &World) -> Vec<String> {
    let tenant = world.snapshot("1234");
    let filters = &tenant.users["ana@x.com"].rights.grants["Vendas"].filters;
    filters.iter().map(ToString::to_string).sorted().collect()
}

#[test]
fn all_fourteen_operators_arrive_with_their_values_as_typed() {
    let world = World::having(&with_filters(
        "{ LOJA: { eq: 01, ne: NO, in: [1.10, 1e3], not_in: [007, 'a, b'] },\n    \
         VALOR: { gt: 1, gte: 2.50, lt: 9, lte: 8, between: [3, 4], not_between: [5, 6] },\n    \
         CANAL: { like: 'a%', not_like: \"d'%\", is_null: false }, REGIAO: { is_null: true } }",
    ));
    assert_eq!(
        stored_filters(&world),
        [
            "CANAL IS NOT NULL",
            "CANAL LIKE a%",
            "CANAL NOT LIKE d'%",
            "LOJA != NO",
            "LOJA = 01",
            "LOJA IN 1.10, 1e3",
            "LOJA NOT IN 007, a, b",
            "REGIAO IS NULL",
            "VALOR < 9",
            "VALOR <= 8",
            "VALOR > 1",
            "VALOR >= 2.50",
            "VALOR BETWEEN 3, 4",
            "VALOR NOT BETWEEN 5, 6",
        ]
    );
}

#[test]
fn a_pasted_no_break_space_is_a_space_unless_it_is_quoted() {
    let world = World::having(&with_filters(
        "{ LOJA: { ne: 01\u{a0} }, REGIAO: Rio\u{a0}Sul, CANAL: 'a\u{a0}b' }",
    ));
    assert_eq!(
        stored_filters(&world),
        ["CANAL = a\u{a0}b", "LOJA != 01", "REGIAO = Rio Sul"]
    );
    world.declare("domain:\u{a0}x.com\nusers: {}");
    world.run(&["validate"]).code(1).says("no-break spaces");
}

#[test]
fn filters_that_mean_the_same_are_no_change() {
    let world = World::having(&with_filters("{ LOJA: 12, REGIAO: [Sul, Norte] }"));
    world.declare(&with_filters(
        "{ regiao: { in: [Norte, Sul, Sul] }, LOJA: ['12'] }",
    ));
    world.assert_converged();
    world.declare(&with_filters("{ LOJA: 012, REGIAO: [Sul, Norte] }"));
    assert_eq!(world.plan(&[]).changes(), ["update user ana@x.com"]);
}

#[test]
fn a_rename_keeps_the_group_and_its_members() {
    let world = World::having(
        "groups: { Filial 12: { desks: [Comercial] } }\nusers: { ana@x.com: { groups: [Filial 12] } }",
    );
    let id = world.snapshot("1234").group("Filial 12").unwrap().id;
    world.declare("groups: { Loja 12: { previously: [Filial 12], desks: [Comercial] } }");
    let plan = world.plan(&[]).code(0);
    assert_eq!(plan.changes(), ["update group Loja 12"]);
    assert_eq!(plan.listed("access", &["user"]), [""; 0]);
    world.apply(&[]);
    assert_eq!(world.writes(), ["PUT /tenant/groups"]);
    let tenant = world.snapshot("1234");
    let group = tenant.group("Loja 12").unwrap();
    assert_eq!((group.id, group.members.len()), (id, 1));
}

#[test]
fn logins_match_in_any_case_and_names_in_any_composition() {
    let world = World::having("groups: { Gestão: {} }");
    let body = json!({ "login": "Ana.Souza@X.com", "nome": "Ana" });
    world.by_hand("1234", "POST", "/tenant/users", body);
    world.declare("groups: { \" Gesta\u{303}o \": {} }\nusers: { ANA.souza@x.COM: {} }");
    world.assert_converged();
}

#[test]
fn a_shared_name_needs_its_desk() {
    let world = World::having("");
    world.declare("groups: { G: { hide_apps: [Resumo] } }");
    world
        .run(&["plan"])
        .code(1)
        .says("Comercial/Resumo")
        .says("Financeiro/Resumo");
    world.declare(
        "groups: { G: { hide_apps: [Financeiro/Resumo], tables: { DW Financeiro/Resumo: {} } } }",
    );
    world.apply(&[]);
    let tenant = world.snapshot("1234");
    let rights = &tenant.group("G").unwrap().rights;
    assert_eq!(Vec::from_iter(&rights.hidden_apps), ["Financeiro/Resumo"]);
    assert_eq!(
        Vec::from_iter(rights.grants.keys()),
        ["DW Financeiro/Resumo"]
    );
}

#[test]
fn a_password_is_sent_only_at_creation() {
    let mut world = World::new();
    world.declare("users: { ana@x.com: { password: { secret: ana } } }");
    world.set_env("HORUS_SECRET_ANA", "the-first-password");
    world.apply(&[]);
    world.unset_env("HORUS_SECRET_ANA");
    world.edit("horus.yaml", "{ password", "{ desks: [RH], password");
    world.apply(&[]);
    let ana = &world.snapshot("1234").users["ana@x.com"];
    assert_eq!(ana.password.as_deref(), Some("the-first-password"));
    assert_eq!(ana.rights.desks.len(), 1);
}

#[test]
fn an_edit_by_hand_is_undone() {
    let world = World::having(&with_filters("{ LOJA: 12 }"));
    let body = json!({ "login": "ana@x.com", "tables": [] });
    world.by_hand("1234", "PUT", "/tenant/users", body);
    assert_eq!(world.plan(&[]).changes(), ["update user ana@x.com"]);
    world.apply(&["--allow", "undo-edit:1234:ana@x.com"]);
    assert_eq!(stored_filters(&world), ["LOJA = 12"]);
}
