//! What `apply` makes of a tenant whose status is `failed`.

use super::*;

#[test]
fn a_failed_load_is_never_taken_for_a_failed_template() {
    let world = World::having(ERP);
    world.run(&["load"]).code(0);
    world.sandbox.fail_next_load("1234", "FLOW_FAILED").unwrap();
    world.run(&["load"]).code(1);
    assert_eq!(world.snapshot("1234").status, "failed");
    world.sandbox.clear_log();
    world.apply(&["--load"]);
    assert!(sent(&world, "/tenant/templates").is_empty());
    assert_eq!(world.snapshot("1234").rows(), ALL_ROWS);
}

#[test]
fn repairing_a_tenant_with_data_needs_consent_and_is_followed_by_its_load() {
    let world = World::having(ERP);
    world.run(&["load"]).code(0);
    world.sandbox.fail_template("1234", "tables").unwrap();
    world.sandbox.clear_log();
    let held = json(&world, &["apply", "--yes", "--load"]).code(3);
    assert_eq!(held.risks(), ["overwrite:1234"]);
    assert!(world.writes().is_empty());

    world.apply(&["--load", "--allow", "overwrite:1234"]);
    let tenant = world.snapshot("1234");
    assert_eq!((tenant.status, tenant.rows()), ("ready", ALL_ROWS));
}
