//! Access that is allowed, and probably not what was meant.

use crate::support::World;

#[track_caller]
fn assert_warns(body: &str, expected: &[&str]) {
    let world = World::having("");
    world.declare(body);
    for command in [
        &["validate"][..],
        &["plan", "--allow", "unfilter:1234:caio@x.com"],
    ] {
        let run = world
            .run(&[command, &["--format", "json"]].concat())
            .code(0);
        assert_eq!(run.listed("warnings", &["code"]), expected, "{run}");
    }
}

#[test]
fn two_store_groups_leave_no_rows() {
    assert_warns(
        "groups:
  A: { tables: { Vendas: { filters: { LOJA: 01 } } } }
  B: { tables: { Vendas: { filters: { LOJA: 02 } } } }
users: { ana@x.com: { groups: [A, B] } }",
        &["no-rows"],
    );
}

#[test]
fn a_filter_that_expires_while_the_desk_stays() {
    let grant = "tables: { Vendas: { filters: { LOJA: 01 }, expires: 2999-12-31 } }";
    assert_warns(
        &format!("users: {{ ana@x.com: {{ desks: [Comercial], {grant} }} }}"),
        &["filter-expires"],
    );
    assert_warns(&format!("users: {{ ana@x.com: {{ {grant} }} }}"), &[]);
}

#[test]
fn the_one_member_with_no_filter() {
    assert_warns(
        "groups: { R: { desks: [Comercial] } }
users:
  ana@x.com: { groups: [R], tables: { Vendas: { filters: { REPRESENTANTE: 1 } } } }
  bia@x.com: { groups: [R], tables: { Vendas: { filters: { REPRESENTANTE: 2 } } } }
  caio@x.com: { groups: [R] }",
        &["alone-unfiltered"],
    );
}

#[test]
fn a_name_changes_on_the_whole_platform() {
    let world = World::having("users: { ana@x.com: { name: Ana } }");
    world.edit("horus.yaml", "name: Ana", "name: Ana Maria");
    let plan = world.plan(&[]).code(0);
    assert_eq!(plan.listed("warnings", &["code"]), ["platform-rename"]);
}
