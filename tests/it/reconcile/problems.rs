//! Bad input: every problem at once, with its place, stopping only the tenant that it touches.

use horus_sync::sandbox::{Failure, Fault};

use crate::support::{SETTINGS, World, tenant};

const TWO: &str = "users:\n  ana@x.com: { desks: [RH] }\n  bia@x.com: { desks: [RH] }";

fn declare(world: &World, first: &str, second: &str) {
    world.write("horus.yaml", SETTINGS);
    world.write("a.yaml", format!("tenants:\n{}", tenant("1234", first)));
    world.write("b.yaml", format!("tenants:\n{}", tenant("5678", second)));
}

fn two_tenants() -> World {
    let world = World::new();
    declare(&world, TWO, TWO);
    world.apply(&[]);
    world.sandbox.clear_log();
    world
}

#[test]
fn every_wrong_name_comes_at_once_with_its_line_and_a_hint() {
    let world = World::having("");
    world.declare(
        "credentials:\n  EPR: { hostname: db }\n\
         groups:\n  Loja 12:\n    desks: [Comercal]\n    tables:\n      Vendas: { filters: { LOJAS: 12 } }\n\
         users:\n  ana@x.com: { groups: [Loja12] }",
    );
    insta::assert_snapshot!(world.run(&["plan"]));
    let plan = world.plan(&[]).code(1);
    assert_eq!(
        plan.listed("problems", &["file", "line"]),
        [10, 13, 15, 17].map(|line| format!("horus.yaml {line}"))
    );
}

#[test]
fn a_new_tenant_is_checked_against_a_sibling_before_it_is_created() {
    let world = World::having("");
    let new = tenant("5678", "groups: { G: { desks: [Comercal] } }");
    world.write("new.yaml", format!("tenants:\n{new}"));
    world
        .run(&["apply", "--yes"])
        .code(1)
        .says("judging by tenant 1234");
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn a_literal_password_is_refused_and_not_echoed() {
    let world = World::new();
    world.declare("credentials:\n  ERP: { hostname: db, password: hunter2 }");
    for command in ["validate", "plan"] {
        let run = world.run(&[command]).code(1);
        run.says("horus.yaml:10").never_says("hunter2");
    }
}

#[test]
fn a_stopped_tenant_only_offboards_and_the_others_go_on() {
    for mistake in [
        "{ desks: [Comercal] }",
        "{ deskz: [Comercial] }",
        "{ password: { secret: UNSET } }",
    ] {
        let world = two_tenants();
        let users = "users:\n  ana@x.com: { deleted: true }\n  bia@x.com: { desks: [Comercial] }";
        declare(&world, &format!("{users}\n  caio@x.com: {mistake}"), users);
        let run = world.run(&["apply", "--yes", "--format", "json"]).code(1);
        assert_eq!(run.statuses(), ["1234 failed", "5678 applied"], "{run}");
        for (key, desk) in [("1234", "RH"), ("5678", "Comercial")] {
            let users = world.snapshot(key).users;
            assert!(!users.contains_key("ana@x.com") && !users.contains_key("caio@x.com"));
            assert_eq!(Vec::from_iter(&users["bia@x.com"].rights.desks), [desk]);
        }
        declare(&world, users, users);
        world.apply(&[]);
    }
}

#[test]
fn a_mistake_in_the_root_file_stops_every_tenant() {
    let world = two_tenants();
    declare(&world, "users: {}", "users: {}");
    world.edit("horus.yaml", "protect", "protekt");
    world.run(&["apply", "--yes"]).code(1).says("protect");
    assert_eq!(world.sandbox.counts(), (0, 0));
}

#[test]
fn plan_needs_no_secret_and_apply_checks_them_before_the_first_write() {
    let mut world = World::new();
    world.declare("credentials:\n  ERP: { hostname: db, password: { secret: erp-1234 } }");
    world.run(&["plan"]).code(0);
    let refused = |world: &World| {
        let run = world.run(&["apply", "--yes"]).code(1);
        run.says("HORUS_SECRET_ERP_1234");
        assert_eq!(world.writes(), [""; 0]);
    };
    refused(&world);
    world.set_env("HORUS_SECRET_ERP_1234", "");
    refused(&world);
    world.set_env("HORUS_SECRET_ERP_1234", "a-real-password");
    world.apply(&[]);
}

#[test]
fn a_failed_read_is_an_error_and_never_an_empty_list() {
    let world = two_tenants();
    for path in [
        "/tenants",
        "/tenant/users",
        "/tenant/groups",
        "/tenant/tables",
    ] {
        world.sandbox.set_faults(move |request| {
            (request.path == path).then(|| Fault::before(Failure::Status(403)))
        });
        let run = world.run(&["apply", "--yes", "--format", "json"]).code(1);
        assert_eq!(run.changes(), [""; 0]);
        run.says(path);
    }
    assert_eq!(world.writes(), [""; 0]);
}
