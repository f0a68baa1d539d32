//! A tenant token manages its own tenant's people, and nothing else.

use super::scenario::{apply, representatives};
use crate::support::World;

fn declare(world: &World, body: &str) {
    world.declare_each(["a", "b"], body);
}

/// Two tenants, and only the token of tenant a.
fn world() -> World {
    let mut world = World::new();
    declare(&world, "");
    world.apply(&[]);
    world.unset_env("HORUS_CLIENT_TOKEN");
    world.set_env("HORUS_TENANT_TOKEN", &world.snapshot("a").token);
    world
}

#[test]
fn it_manages_its_own_people_and_refuses_any_other_tenant() {
    let world = world();
    declare(&world, &representatives(2));
    let run = apply(&world, &[]).code(1);
    assert_eq!(run.listed("problems", &["code"]), ["wrong-tenant"]);
    let log = world.sandbox.log();
    assert!(
        log.iter()
            .all(|r| r.tenant.as_deref() == Some("a") && r.path != "/tenants")
    );
    assert!(world.snapshot("a").users.contains_key("rep1@x.com"));
    world
        .run(&["plan", "--tenant", "a", "--detailed-exitcode"])
        .code(0);
}

#[test]
fn it_cannot_change_the_tenant_itself() {
    let world = world();
    for body in ["variables: { A: b }", "deleted: true", "active: false"] {
        declare(&world, body);
        apply(&world, &["--tenant", "a"])
            .code(1)
            .says("needs-client-token");
        assert_eq!(world.writes(), [""; 0]);
    }
}

#[test]
fn a_wrong_token_costs_one_request() {
    let mut world = world();
    world.set_env("HORUS_TENANT_TOKEN", "not-a-token");
    apply(&world, &[]).code(1).says("token-refused");
    assert_eq!(world.sandbox.log().len(), 1);
}
