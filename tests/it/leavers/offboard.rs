//! `settings.offboard`.

use clap::ValueEnum;
use horus_sync::sandbox::{Failure, Fault, GrantForm};
use serde_json::{Value, json};

use super::*;

/// One of the vendor's staff, whom the sandbox puts in every tenant.
const STAFF: &str = "consultor@suaempresa.com.br";
const USERS: &str = "users: { ana@x.com: {}, bia@x.com: {} }";

/// Three live tenants, of which `c` is in no manifest. Ana and a consultant are offboarded.
fn fleet() -> World {
    let world = World::new();
    world.declare_each(["a", "b", "c"], USERS);
    world.apply(&[]);
    world.sandbox.add_to_admin_group("c", STAFF).unwrap();
    world.declare_each(["a", "b"], USERS);
    world.commit();
    offboard(
        &world,
        "Consultor@SuaEmpresa.com.br, ana@x.com, nobody@x.com",
    );
    world.sandbox.clear_log();
    world
}

/// The tenants that still have someone who is offboarded.
fn left_in(world: &World) -> Vec<&'static str> {
    let has_one = |key: &&str| {
        let users = world.snapshot(key).users;
        users.contains_key(STAFF) || users.contains_key("ana@x.com")
    };
    ["a", "b", "c"].into_iter().filter(has_one).collect()
}

fn deactivate(world: &World, key: &str) {
    let tenant = world.snapshot(key);
    let body = json!({ "id": tenant.id, "ativo": false });
    let (status, reply) =
        (world.sandbox).call(world.sandbox.client_token(), "PUT", "/tenants", body);
    assert_eq!(status, 200, "{reply}");
}

#[test]
fn they_leave_every_tenant_even_if_protected_declared_or_unmanaged() {
    let world = fleet();
    let plan = world.plan(&[]).code(0);
    assert_eq!(plan.statuses(), ["a pending", "b pending", "c pending"]);
    assert_eq!(plan.changes().len(), 6);
    let lists = world
        .sandbox
        .log()
        .into_iter()
        .filter(|r| r.path == "/tenants");
    assert_eq!(lists.count(), 1);

    world.apply(&[]);
    assert_eq!(world.writes(), [REMOVE; 6]);
    assert_eq!(left_in(&world), [""; 0]);
    assert_eq!(people(&world, "c"), ["bia"]);
    assert_eq!(world.plan(&[]).statuses(), ["a unchanged", "b unchanged"]);
}

#[test]
fn a_tenant_whose_files_are_broken_loses_them_too() {
    for broken in [
        "nome: X",
        "id: x",
        "id: 999",
        "users: {}\nusers: {}",
        "users: [",
    ] {
        let world = fleet();
        let entry = crate::support::tenant("c", broken);
        world.write("c.yaml", format!("tenants:\n{entry}"));
        apply(&world, &[]).code(1);
        assert_eq!(left_in(&world), [""; 0], "{broken}");
        assert_eq!(people(&world, "c"), ["bia"]);
    }
}

#[test]
fn tenant_limits_it() {
    let world = fleet();
    apply(&world, &["--tenant", "a"]).code(0);
    assert_eq!(left_in(&world), ["b", "c"]);
    apply(&world, &["--tenant", "c"]).code(0);
    assert_eq!(left_in(&world), ["b"]);
    apply(&world, &["--tenant", "d"])
        .code(1)
        .says("matches no tenant");
    world.apply(&["--tenant", "*"]);
}

#[test]
fn a_saved_plan_limits_it() {
    let world = fleet();
    world
        .run(&["plan", "--tenant", "[ac]", "--out", "plan.json"])
        .code(0);
    world.edit("horus.yaml", "nobody@x.com", "bia@x.com");
    world
        .run(&["apply", "--plan", "plan.json"])
        .code(1)
        .says("stale-plan");
    assert_eq!(left_in(&world), ["b"]);
    assert_eq!(people(&world, "c"), ["bia"]);

    // The same file can be applied again, though the unmanaged tenant now has nothing to show.
    world.edit("horus.yaml", "bia@x.com", "nobody@x.com");
    world.run(&["apply", "--plan", "plan.json"]).code(0);
    world.apply(&[]);
}

#[test]
fn an_inactive_tenant_that_cannot_be_read_is_a_warning_and_an_active_one_an_error() {
    let world = fleet();
    world.sandbox.set_faults(|request| {
        let is_refused = request.path == "/tenant/users" && request.tenant.as_deref() != Some("a");
        is_refused.then(|| Fault::before(Failure::Status(403)))
    });
    assert_eq!(
        world.plan(&[]).code(1).statuses(),
        ["a pending", "b failed", "c failed"]
    );
    deactivate(&world, "b");
    deactivate(&world, "c");
    let codes = apply(&world, &[]).code(0).listed("warnings", &["code"]);
    assert_eq!(
        codes,
        ["inactive", "offboard-unchecked", "offboard-unchecked"]
    );
    assert_eq!(left_in(&world), ["b", "c"]);

    world.sandbox.clear_faults();
    world.apply(&[]);
    assert_eq!(left_in(&world), [""; 0]);
}

#[test]
fn it_takes_only_exact_logins() {
    for wrong in ["'*@x.com'", "'an?@x.com'", "'a@x.com; b@x.com'", "''"] {
        let world = World::new();
        world.declare(USERS);
        offboard(&world, wrong);
        world.run(&["validate"]).code(1).says("horus.yaml:2");
    }
}

#[test]
fn a_review_is_green_for_a_new_login_and_not_for_one_that_is_taken_off() {
    let world = fleet();
    diff(&world, "markdown")
        .code(0)
        .says("## ✅")
        .says("settings.offboard");
    world.commit();
    let listed = world.read("horus.yaml");
    for (login, gains) in [(", nobody@x.com", 0), (", ana@x.com", 2)] {
        world.write("horus.yaml", listed.replacen(login, "", 1));
        diff(&world, "markdown").code(0).says("## ⚠️");
        let report = diff(&world, "json");
        assert_eq!(report.json()["guards"][0]["weaker"], true);
        assert_eq!(report.changes(), vec!["create user ana@x.com"; gains]);
    }
}

#[test]
fn it_works_under_each_form_of_grants_and_the_history_credits_apply() {
    for form in GrantForm::value_variants() {
        let world = fleet();
        world.sandbox.set_forms(*form);
        apply(&world, &["--removals-only"]).code(0);
        assert_eq!(left_in(&world), [""; 0]);
        world.run(&["snapshot"]).code(0);
        let asked = [
            "history",
            "--tenant",
            "c",
            "--user",
            "ana@x.com",
            "--format",
            "json",
        ];
        let history = world.run(&asked).code(0).json();
        let removes = |event: &&Value| event["changes"][0]["action"] == "delete";
        let mut events = history["events"].as_array().unwrap().iter();
        assert_eq!(
            events.find(removes).unwrap()["source"],
            "apply",
            "{history:#}"
        );
    }
}
