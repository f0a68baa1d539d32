//! Writes that are stored, in whole or in part, though the answer is not a success.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm, Omissions};
use serde_json::{Value, json};

use super::filters::exposed;
use super::scenario::{applied, apply, assert_no_exposure, bodies, call, count, meanwhile};
use crate::support::World;

const FORMS: [GrantForm; 3] = [GrantForm::Structured, GrantForm::Sql, GrantForm::Absent];

const ANA: &str = "\
groups:
  Reps: { desks: [Comercial] }
  Loja: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } } } }
users:
  ana@x.com: { groups: [Reps], tables: { Vendas: { filters: { LOJA: 1 } } } }";

const BIA: &str = "bia@x.com: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 2 } } } }";

fn fail_first_write(world: &World, fault: fn() -> Fault) {
    (world.sandbox).set_faults(move |r| (r.write_number == Some(1)).then(fault));
}

#[test]
fn a_creation_that_stores_the_desk_and_is_refused_leaves_nobody_unfiltered() {
    for form in FORMS {
        let world = applied(form, ANA);
        world.declare(&format!("{ANA}\n  {BIA}"));
        world.sandbox.set_faults(|request| {
            let creates = request.to_string() == "POST /tenant/users";
            creates.then(|| Fault::partly(Failure::Status(400)))
        });
        let codes = apply(&world, &[]).code(1).listed("problems", &["code"]);
        assert!(codes.contains(&"api-refused".into()), "{form:?}: {codes:?}");
        assert_eq!(exposed(&world.snapshot("1234")), [""; 0], "{form:?}");
        world.sandbox.clear_faults();
        world.apply(&["--allow", "unfilter:*"]);
    }
}

#[test]
fn a_move_that_stores_the_group_and_is_refused_is_undone() {
    for form in FORMS {
        let in_store = ANA.replace(
            "[Reps], tables: { Vendas: { filters: { LOJA: 1 } } }",
            "[Loja]",
        );
        let world = applied(form, &in_store);
        let before = world.snapshot("1234");
        world.declare(ANA);
        // The write that moves her, which may follow a trial.
        let is_first = AtomicBool::new(true);
        world.sandbox.set_faults(move |request| {
            let moves = request.body["groups"].is_array() && is_first.swap(false, SeqCst);
            moves.then(|| Fault::partly(Failure::Status(400)))
        });
        let run = apply(&world, &[]).code(1);
        let after = world.snapshot("1234");
        assert_eq!(exposed(&after), [""; 0], "{form:?}");
        if form == GrantForm::Structured {
            run.says("access-withdrawn");
            assert_eq!(after, before);
        }
        world.sandbox.clear_faults();
        world.apply(&["--allow", "unfilter:*"]);
    }
}

#[test]
fn a_refused_update_that_wipes_the_grants_is_undone() {
    let world = applied(Forms::default(), ANA);
    let before = world.snapshot("1234");
    world.edit("horus.yaml", "LOJA: 1 ", "LOJA: 3 ");
    let wipe = json!({ "login": "ana@x.com", "tables": [] });
    let wipe = call(&world, "PUT /tenant/users", wipe);
    let fault = move || Fault::before(Failure::Status(400)).running(wipe.clone());
    (world.sandbox).set_faults(move |r| (r.write_number == Some(1)).then(&fault));
    apply(&world, &[]).code(1).never_says("exposed");
    assert_eq!(world.snapshot("1234"), before);
    world.sandbox.clear_faults();
    world.apply(&[]);
}

#[test]
fn an_invalid_grant_is_never_the_last_write_to_anyone() {
    let is_invalid = |body: &Value| body["tables"][1]["tableId"] == i32::MAX;
    for failure in [None, Some(Failure::Redirect)] {
        let old = "users: { bia@x.com: { desks: [Comercial], tables: { Metas: {} } } }";
        let world = applied(GrantForm::Absent, old);
        let before = world.snapshot("1234");
        world.declare(&format!("users:\n  {BIA}"));
        // The server clears her grants before it comes upon the invalid one.
        let wipe = json!({ "login": "bia@x.com", "tables": [] });
        let wipe = call(&world, "PUT /tenant/users", wipe);
        let fails = failure.is_some();
        let fault = move || match failure.clone() {
            Some(failure) => Fault::after(failure).running(wipe.clone()),
            None => Fault::run_after(wipe.clone()),
        };
        (world.sandbox).set_faults(move |r| is_invalid(&r.body).then(&fault));
        apply(&world, &[]).code(fails.into());
        let sent = bodies(&world, "PUT /tenant/users");
        assert_eq!(sent.iter().rev().position(is_invalid), Some(1));
        match fails {
            true => assert_eq!(world.snapshot("1234"), before),
            false => assert_eq!(exposed(&world.snapshot("1234")), [""; 0]),
        }
        world.sandbox.clear_faults();
        world.apply(&[]);
    }
}

#[test]
fn a_creation_that_lands_and_is_answered_429_is_not_sent_again() {
    let world = World::having("users: { ana@x.com: {} }");
    let mut body = "users: { ana@x.com: {}, bia@x.com: {} }".to_owned();
    for (request, more) in [
        ("POST /tenant/users", ""),
        ("POST /tenant/groups", "\ngroups: { Loja: {} }"),
        (
            "POST /tenant/datamart",
            "\ndatamarts: { D: { tables: [Vendas], owners: [ana@x.com] } }",
        ),
    ] {
        body.push_str(more);
        world.declare(&body);
        fail_first_write(&world, || {
            Fault::after(Failure::TooManyRequests { retry_after: 0 })
        });
        apply(&world, &[]).code(0);
        let creations = bodies(&world, request);
        assert_eq!(creations.iter().filter(|b| b["id"].is_null()).count(), 1);
        world.assert_converged();
    }
}

#[test]
fn removing_what_is_already_gone_is_a_success() {
    let world = World::having("groups: { Loja: {} }");
    let group = json!({ "id": world.snapshot("1234").group("Loja").unwrap().id });
    let delete = call(&world, "POST /tenant/groups/delete", group);
    let just_before =
        move || Fault::before(Failure::Delay(Default::default())).running(delete.clone());
    world
        .sandbox
        .set_faults(move |r| r.is_write().then(&just_before));
    world.declare("groups: {}");
    world.apply(&["--allow", "delete-group:*"]);

    world.declare("deleted: true");
    fail_first_write(&world, || Fault::after(Failure::Status(404)));
    world.apply(&["--allow", "delete-tenant:1234"]);
}

#[test]
fn an_update_sends_only_the_lists_that_change() {
    for form in FORMS {
        let world = applied(form, ANA);
        let before = world.snapshot("1234");
        // Sending `groups` would take her out of a group that her record does not show.
        world.edit("horus.yaml", "groups: [Reps],", "name: Ana,");
        world.sandbox.set_omissions(Omissions {
            memberships: vec!["Reps".into()],
            ..Omissions::default()
        });
        world.edit("horus.yaml", "Loja: {", "Filial: { previously: [Loja],");
        world.sandbox.set_history(true);
        apply(&world, &[]).code(0);
        let name = json!({ "login": "ana@x.com", "nome": "Ana" });
        assert_eq!(bodies(&world, "PUT /tenant/users"), [name], "{form:?}");
        let name = json!({ "id": before.group("Loja").unwrap().id, "nome": "Filial" });
        assert_eq!(bodies(&world, "PUT /tenant/groups"), [name], "{form:?}");
        assert!(
            world.snapshot("1234").users["ana@x.com"]
                .groups
                .contains("Reps")
        );
        assert_no_exposure(&world, Some(before));
        world.assert_converged();
    }
}

#[test]
fn a_third_datamart_of_one_name_is_never_created() {
    let world = World::having("datamarts: { D: { tables: [Vendas] } }");
    let twin = json!({ "nome": "D", "dm_tables": [], "owners": [] });
    meanwhile(&world, call(&world, "POST /tenant/datamart", twin));
    apply(&world, &[]).code(1);
    assert_eq!(count(&world, "POST /tenant/datamart"), 0);
    assert_eq!(world.snapshot("1234").datamarts.len(), 2);
}
