//! What the vendor's pages warn of about users and groups.

use std::time::Duration;

use horus_sync::sandbox::snapshot::Rights;
use horus_sync::sandbox::{Failure, Fault, Forms, Quirk};
use serde_json::json;

use super::scenario::{applied, apply, bodies, call, count, representatives};
use crate::support::World;

const EVERYTHING: &str = "\
groups:
  Loja: { desks: [RH] }
users:
  ana@x.com:
    groups: [Loja]
    desks: [Comercial]
    hide_apps: [Margens]
    tables:
      Vendas:
        { filters: { LOJA: 1 }, hide_columns: [MARGEM], export: true, expires: 2099-12-31 }";

const ONE_GROUP: &str =
    "groups: { Loja: { desks: [RH] } }\nusers: { ana@x.com: { groups: [Loja] } }";

#[test]
fn a_grant_is_sent_with_all_six_fields_so_that_none_keeps_its_old_value() {
    let world = applied(Forms::default(), EVERYTHING);
    world.declare("users: { ana@x.com: { tables: { Vendas: {} } } }");
    world.apply(&["--allow", "unfilter:*"]);
    let grant = json!({
        "tableId": world.snapshot("1234").tables["Vendas"].id, "filters": [], "hidden_columns": [],
        "allow_export": false, "show_unlinked": true, "expires_in": null,
    });
    let sent = bodies(&world, "PUT /tenant/users").pop().unwrap();
    assert_eq!(sent["tables"], json!([grant]));
}

#[test]
fn someone_who_comes_back_gets_none_of_their_old_rights() {
    let world = applied(Forms::default(), EVERYTHING);
    for entry in ["{ deleted: true }", "{}"] {
        world.declare(&format!("users: {{ ana@x.com: {entry} }}"));
        world.apply(&[]);
    }
    let ana = &world.snapshot("1234").users["ana@x.com"];
    assert_eq!((ana.groups.len(), &ana.rights), (0, &Rights::default()));
}

#[test]
fn one_login_has_one_name_across_the_manifests() {
    let world = World::new();
    world.declare_each(["a", "b"], "users: { ana@x.com: { name: Ana } }");
    world.apply(&[]);
    world.edit("horus.yaml", "name: Ana", "name: Outra");
    apply(&world, &[]).code(1).says("ana@x.com").says("Outra");
    assert_eq!(world.writes(), [""; 0]);
    world.edit("horus.yaml", "name: Ana", "name: Outra");
    world.apply(&[]).says("in every tenant of the platform");
}

#[test]
fn a_password_goes_only_with_a_creation() {
    let mut world = World::new();
    for (password, desk) in [("first", "RH"), ("second", "Comercial")] {
        world.set_env("HORUS_SECRET_ANA", password);
        world.declare(&format!(
            "users: {{ ana@x.com: {{ password: {{ secret: ANA }}, desks: [{desk}] }} }}"
        ));
        world.apply(&[]);
    }
    assert_eq!(bodies(&world, "POST /tenant/users")[0]["password"], "first");
    assert_eq!(bodies(&world, "PUT /tenant/users")[0].get("password"), None);
}

#[test]
fn the_admin_and_provider_groups_stay_out_of_the_diff_and_of_the_request() {
    let world = applied(Forms::default(), ONE_GROUP);
    world
        .sandbox
        .add_to_admin_group("1234", "ana@x.com")
        .unwrap();
    world
        .sandbox
        .add_to_provider_group("1234", "ana@x.com")
        .unwrap();
    world.assert_converged();
    world.edit("horus.yaml", "groups: [Loja]", "desks: [RH]");
    world.apply(&["--allow", "unfilter:*"]);
    assert_eq!(bodies(&world, "PUT /tenant/users")[0]["groups"], json!([]));
    let groups = &world.snapshot("1234").users["ana@x.com"].groups;
    assert!(
        groups
            .iter()
            .eq(["Administradores", "Equipe do Fornecedor"])
    );
}

#[test]
fn a_groups_members_are_never_written_through_the_group() {
    let world = applied(Forms::default(), ONE_GROUP);
    world.edit("horus.yaml", "[RH]", "[RH, Comercial]");
    world.apply(&[]);
    for request in ["POST /tenant/groups", "PUT /tenant/groups"] {
        assert_eq!(bodies(&world, request)[0].get("users"), None);
    }
    assert!(
        world
            .snapshot("1234")
            .group("Loja")
            .unwrap()
            .members
            .contains("ana@x.com")
    );
}

#[test]
fn a_group_that_was_half_created_is_completed_and_not_created_again() {
    let world = applied(Quirk::HalfCreatedGroups, ONE_GROUP);
    let requests = ["POST /tenant/groups", "PUT /tenant/groups"];
    assert_eq!(requests.map(|request| count(&world, request)), [1, 1]);
}

#[test]
fn a_creation_that_times_out_and_lands_late_is_waited_for() {
    let world = applied(Forms::default(), "");
    world.declare(ONE_GROUP);
    let late = || Fault::before(Failure::Delay(Duration::from_millis(1400)));
    world
        .sandbox
        .set_faults(move |r| (r.write_number == Some(1)).then(late));
    world.apply(&["--timeout", "1"]);
    assert_eq!(count(&world, "POST /tenant/groups"), 1);
}

#[test]
fn a_creation_that_lands_after_its_repeat_has_begun_leaves_one_group_and_one_user() {
    for forms in [Forms::default(), Quirk::NoIds.into()] {
        let world = applied(forms, "");
        world.declare(ONE_GROUP);
        let group = call(&world, "POST /tenant/groups", json!({ "nome": "Loja" }));
        let user = call(
            &world,
            "POST /tenant/users",
            json!({ "login": "ana@x.com" }),
        );
        let at_once = || Fault::before(Failure::Delay(Duration::ZERO));
        world.sandbox.set_faults(move |r| match r.write_number {
            Some(1 | 3) => Some(Fault::before(Failure::Html(504))),
            Some(2) => Some(at_once().running(group.clone())),
            Some(4) => Some(at_once().running(user.clone())),
            _ => None,
        });
        // Without ids, the run may keep the bare copy; its read-back then says so.
        world
            .run(&["apply", "--yes"])
            .says("a second copy of group Loja");
        assert!(
            world
                .snapshot("1234")
                .group("Loja")
                .unwrap()
                .members
                .contains("ana@x.com")
        );
        world.sandbox.clear_faults();
        world.apply(&[]);
    }
}

#[test]
fn a_removal_that_someone_else_made_first_is_done() {
    let world = applied(Forms::default(), "users: { ana@x.com: {} }");
    world.declare("users: { ana@x.com: { deleted: true } }");
    let remove = call(
        &world,
        "POST /tenant/users/delete",
        json!({ "login": "ana@x.com" }),
    );
    let first = move || Fault::before(Failure::Delay(Duration::ZERO)).running(remove.clone());
    world.sandbox.set_faults(move |r| r.is_write().then(&first));
    world.apply(&[]);
}

#[test]
fn two_groups_with_the_declared_name_are_an_error_and_neither_is_touched() {
    let world = applied(Forms::default(), ONE_GROUP);
    let twin = world.by_hand("1234", "POST", "/tenant/groups", json!({ "nome": "Loja" }));
    // The history knows the declared one by its id, and holds the deletion of the other.
    world.run(&["plan"]).code(3).says("delete-group");
    world.forget_history();
    apply(&world, &[])
        .code(1)
        .says(&format!("Loja (id {})", twin["id"]));
    assert_eq!(world.writes(), [""; 0]);
    world.by_hand(
        "1234",
        "POST",
        "/tenant/groups/delete",
        json!({ "id": twin["id"] }),
    );
    world.assert_converged();
}

#[test]
fn names_are_resolved_in_each_tenant_and_on_every_run() {
    let world = World::new();
    world.declare_each(["a", "b"], EVERYTHING);
    world.apply(&[]);
    let [a, b] = ["a", "b"].map(|key| world.snapshot(key));
    assert_ne!(
        (&a.desks, a.tables["Vendas"].id),
        (&b.desks, b.tables["Vendas"].id)
    );
    assert_eq!(a.users["ana@x.com"].rights, b.users["ana@x.com"].rights);

    world.sandbox.drop_desk("b", "RH").unwrap();
    world.sandbox.add_desk("b", "RH").unwrap();
    assert_eq!(world.plan(&[]).changes(), ["update group Loja"]);
    world.apply(&[]);
}

#[test]
fn a_seat_is_freed_before_it_is_needed() {
    let world = applied(Forms::default(), &representatives(2));
    world.sandbox.set_seats(Some(2));
    world.edit("horus.yaml", "rep1@x.com", "abel@x.com");
    apply(&world, &[]).code(0);
    assert_eq!(
        world.writes(),
        ["POST /tenant/users/delete", "POST /tenant/users"]
    );
    world.assert_converged();
}
