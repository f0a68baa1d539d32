//! The tenant itself: adoption, renaming and reactivation.

use horus_sync::sandbox::Quirk;
use serde_json::json;

use crate::support::World;

fn created_by_hand(world: &World, name: &str) -> u64 {
    let body = json!({ "nome": name, "ativo": true });
    let sandbox = &world.sandbox;
    sandbox.call(sandbox.client_token(), "POST", "/tenants", body);
    world.snapshot(name).id
}

#[test]
fn id_adopts_a_tenant_that_has_no_external_id() {
    let world = World::new();
    let id = created_by_hand(&world, "Cliente 1234");
    world.declare("users: { ana@x.com: {} }");
    world.run(&["plan"]).code(1).says(&format!("`id: {id}`"));
    world.declare(&format!("id: {id}\nusers: {{ ana@x.com: {{}} }}"));
    world.apply(&[]);
    assert_eq!(world.writes(), ["POST /tenant/users"]);
}

#[test]
fn a_tenant_with_an_id_is_never_created() {
    let world = World::new();
    world.declare("id: 4242");
    world.run(&["apply", "--yes"]).code(1).says("never created");
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn creating_needs_a_name_a_template_and_an_agent() {
    let world = World::new();
    world.write("horus.yaml", "tenants: { \"1234\": { name: X } }");
    world.run(&["validate"]).code(0);
    world.run(&["plan"]).code(1).says("`template`, `agent`");
}

#[test]
fn name_and_domain_change_in_one_write() {
    let world = World::having("");
    world.declare("domain: bi.example.com");
    world.edit("horus.yaml", "Cliente 1234", "Outro Nome");
    world.apply(&[]);
    assert_eq!(world.writes(), ["PUT /tenants"]);
    let tenant = world.snapshot("1234");
    assert_eq!(
        (&*tenant.name, &*tenant.domain, tenant.active),
        ("Outro Nome", "bi.example.com", true)
    );
}

#[test]
fn an_inactive_tenant_stays_so_until_active_is_written() {
    let world = World::having("");
    world.declare("active: false");
    world.apply(&["--allow", "deactivate-tenant:1234"]);
    world.declare("users: { ana@x.com: {} }");
    world.apply(&[]).says("is inactive");
    assert!(!world.snapshot("1234").active);
    world.declare("active: true\nusers: { ana@x.com: {} }");
    world.apply(&[]);
    let tenant = world.snapshot("1234");
    assert!(tenant.active && tenant.users.contains_key("ana@x.com"));
}

/// An inactive tenant with Ana and Bia, whose manifest reactivates it without Bia.
fn reactivating() -> World {
    let store = "groups: { G: { tables: { Vendas: { filters: { LOJA: 12 } } } } }";
    let ana = "ana@x.com: { desks: [RH], groups: [G] }";
    let world = World::having(&format!("{store}\nusers: {{ {ana}, bia@x.com: {{}} }}"));
    world.declare("active: false");
    world.apply(&["--allow", "deactivate-tenant:1234"]);
    world.declare(&format!("active: true\n{store}\nusers: {{ {ana} }}"));
    world
}

#[test]
fn a_reactivation_shows_whom_it_removes() {
    let world = reactivating();
    let plan = world.plan(&[]).code(0);
    assert_eq!(
        plan.changes(),
        ["update tenant 1234", "delete user bia@x.com"]
    );
    assert_eq!(plan.listed("warnings", &["code"]), ["reactivated"]);
    world.apply(&[]);
}

#[test]
fn a_reactivation_that_could_not_show_someone_is_not_done_until_they_are_gone() {
    let world = reactivating();
    world.sandbox.set_forms(Quirk::InactiveTokenRefused);
    world
        .run(&["apply", "--yes"])
        .code(1)
        .says("still has bia@x.com");
    world.apply(&[]);
}

#[test]
fn a_risk_that_is_found_only_after_a_reactivation_is_told() {
    let world = reactivating();
    world.sandbox.set_forms(Quirk::InactiveTokenRefused);
    world.edit("horus.yaml", ", groups: [G] }", " }, bia@x.com: {}");
    let token = "unfilter:1234:ana@x.com";
    world.run(&["apply", "--yes"]).code(3).says(token);
    world.apply(&["--allow", token]);
}
