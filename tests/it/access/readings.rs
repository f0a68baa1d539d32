//! Where the vendor's pages leave room for doubt, what is reported is true either way.

use serde_json::json;

use crate::support::World;

const ACCESS: [&str; 2] = ["user", "verdict"];

fn datamart(of_group: &str, own: &str) -> String {
    format!(
        "groups: {{ G: {{ desks: [Comercial] }} }}
users: {{ ana@x.com: {{ groups: [G] }} }}
datamarts:
  D:
    tables: [Vendas]
    owners: [ana@x.com]
    groups: {{ G: {{ {of_group} }} }}
    users: {{ ana@x.com: {{ {own} }} }}"
    )
}

const STORE: &str = "Vendas: { filters: { LOJA: 12 } }";
const BLOCK: &str = "Vendas: { allowed: false }";

#[test]
fn an_own_datamart_grant_is_judged_as_adding_to_the_groups_and_as_replacing_it() {
    let world = World::having(&datamart(STORE, ""));
    world.commit();
    world.declare(&datamart(STORE, "Vendas: { filters: { LOJA: [12, 13] } }"));
    for command in [&["plan"][..], &["diff", "--base", "HEAD"]] {
        let run = world
            .run(&[command, &["--format", "json"]].concat())
            .code(0);
        assert_eq!(run.listed("access", &ACCESS), ["ana@x.com unknown"]);
        run.says(
            "LOJA = 12 → LOJA IN (12, 13) (if their own datamart grant replaces their group's)",
        );
    }
    world.declare(&datamart(
        STORE,
        "Vendas: { filters: { LOJA: 12, REGIAO: Sul } }",
    ));
    assert_eq!(
        world.plan(&[]).listed("access", &ACCESS),
        ["ana@x.com narrower"]
    );
    world.declare(&datamart(STORE, "Vendas: {}"));
    assert_eq!(world.plan(&[]).code(3).risks(), ["unfilter:1234:ana@x.com"]);
}

#[test]
fn access_and_policies_count_an_own_grant_that_may_lift_a_block() {
    let world = World::new();
    world.declare(&datamart(BLOCK, "Vendas: {}"));
    let audit = world
        .run(&["access", "--table", "Vendas", "--format", "json"])
        .code(0);
    assert_eq!(
        audit.listed("users", &["user", "certain"]),
        ["ana@x.com false"]
    );
    audit.says("ALL ROWS").says("which their own may replace");

    let policy = "policies: [{ name: Stores, table: Vendas, require: { filter_on: [LOJA] } }]";
    world.declare(&datamart(STORE, "Vendas: {}"));
    world.edit("horus.yaml", "tenants:", &format!("{policy}\ntenants:"));
    world
        .run(&["validate"])
        .code(1)
        .says("ana@x.com may see Vendas with no filter on LOJA");
}

#[test]
fn a_block_keeps_the_filters_of_the_grant_that_it_replaces() {
    for revoked in ["", BLOCK] {
        let world = World::having(&datamart(STORE, ""));
        world.declare(&datamart(revoked, ""));
        assert_eq!(
            world.plan(&[]).listed("access", &ACCESS),
            ["ana@x.com narrower"]
        );
        world.apply(&[]);
        let tenant = world.snapshot("1234");
        let block = &tenant.datamart("D").unwrap().groups["G"]["Vendas"];
        assert!(!block.allowed);
        assert_eq!(block.filters[0].to_string(), "LOJA = 12");
    }
}

#[test]
fn dropping_a_filter_on_a_blocked_table_may_open_the_linked_ones() {
    let filtered = format!("desks: [Comercial], tables: {{ {STORE} }}");
    let world = World::having(&datamart(BLOCK, "").replace("desks: [Comercial]", &filtered));
    world.declare(&datamart(BLOCK, ""));
    let plan = world.plan(&[]).says("may open rows of linked tables");
    assert_eq!(plan.listed("access", &ACCESS), ["ana@x.com unknown"]);
}

#[test]
fn an_admin_sees_everything_whatever_their_grants_say() {
    let world = World::having("users: { ana@x.com: { desks: [Comercial] } }");
    world
        .sandbox
        .add_to_admin_group("1234", "ana@x.com")
        .unwrap();
    world.declare(&format!(
        "users: {{ ana@x.com: {{ desks: [Comercial], tables: {{ {STORE} }} }} }}"
    ));
    let plan = world.plan(&[]).code(0);
    assert_eq!(plan.changes(), ["update user ana@x.com"]);
    assert_eq!(plan.json()["tenants"][0]["access"], json!([]));
    world.declare("users: { ana@x.com: { deleted: true } }");
    assert_eq!(
        world.plan(&[]).listed("access", &ACCESS),
        ["ana@x.com narrower"]
    );
}

#[test]
fn a_new_datamart_with_no_owner_is_a_warning() {
    let world = World::having("");
    for (owners, expected) in [("[ana@x.com]", &[][..]), ("[]", &["datamart-no-owner"])] {
        world.declare(&datamart("", "").replace("[ana@x.com]", owners));
        assert_eq!(
            world.plan(&[]).code(0).listed("warnings", &["code"]),
            expected
        );
    }
}
