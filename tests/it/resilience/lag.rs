//! Reads that lag behind writes.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use clap::ValueEnum;
use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm, Quirk, RequestInfo};

use super::scenario::{Scenario, applied, apply, assert_no_exposure, count};
use crate::support::World;

/// After each write, the next `reads` reads do not show it. Counting them keeps the clock out.
pub fn lag(
    world: &World,
    reads: usize,
    fault: impl Fn(&RequestInfo) -> Option<Fault> + Send + Sync + 'static,
) {
    let (sandbox, since) = (world.sandbox.handle(), AtomicUsize::new(0));
    world.sandbox.set_faults(move |request| {
        if request.is_write() {
            since.store(0, SeqCst);
            sandbox.set_read_lag(Duration::from_hours(1));
        } else if since.fetch_add(1, SeqCst) >= reads {
            sandbox.set_read_lag(Duration::ZERO);
        }
        fault(request)
    });
}

pub fn end_lag(world: &World) {
    world.sandbox.clear_faults();
    world.sandbox.set_read_lag(Duration::ZERO);
}

const REPRESENTATIVE: &str = "\
groups:
  Reps: { desks: [Comercial] }
  Loja 12: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } } } }
users:
  ana@x.com: { groups: [Reps], tables: { Vendas: { filters: { REPRESENTANTE: 10 } } } }";

fn about_to_move(form: GrantForm) -> World {
    let world = applied(form, REPRESENTATIVE);
    let own = "[Reps], tables: { Vendas: { filters: { REPRESENTANTE: 10 } } }";
    world.edit("horus.yaml", own, "[Loja 12]");
    world.sandbox.set_history(true);
    world
}

#[test]
fn a_grant_with_no_filter_that_sql_text_shows_late_keeps_its_receipt() {
    let ana = "users: { ana@x.com: { tables: { Metas: {} } } }";
    let world = applied(GrantForm::Sql, ana);
    world.edit("horus.yaml", "Metas: {}", "Metas: {}, Vendas: {}");
    lag(&world, 1, |_| None);
    apply(&world, &[]).code(0);
    end_lag(&world);
    world.assert_converged();
}

#[test]
fn a_move_that_reads_show_late_is_not_rolled_back() {
    for &form in GrantForm::value_variants() {
        let world = about_to_move(form);
        let before = world.snapshot("1234");
        lag(&world, 2, |_| None);
        apply(&world, &[]).code(0);
        let ana = &world.snapshot("1234").users["ana@x.com"];
        assert!(ana.groups.iter().eq(["Loja 12"]) && ana.rights.grants.is_empty());
        assert_eq!(count(&world, "PUT /tenant/users"), 1);
        assert_no_exposure(&world, Some(before));
        end_lag(&world);
        world.assert_converged();
    }
}

#[test]
fn a_move_that_reads_never_show_is_an_error_and_is_left_alone() {
    let world = about_to_move(GrantForm::Structured);
    lag(&world, usize::MAX, |_| None);
    let run = apply(&world, &[]).code(1);
    assert_eq!(run.listed("problems", &["code"]), ["read-back"]);
    assert_eq!(world.writes(), ["PUT /tenant/users"]);
    end_lag(&world);
    world.assert_converged();
}

#[test]
fn every_kind_of_write_is_read_until_it_shows() {
    for forms in [Quirk::NoIds.into(), Forms::from(GrantForm::Sql)] {
        for scenario in Scenario::BOTH {
            println!("{scenario:?} under {forms:?}");
            let (requests, expected) = scenario.reference(&forms);
            scenario.survives(&forms, &expected, |world| {
                lag(world, 3, |_| None);
                world.run(&Scenario::APPLY).code(0);
                let writes = requests.iter().filter(|r| r.is_write()).count();
                assert_eq!(world.writes().len(), writes);
                end_lag(world);
            });
        }
    }
}

#[test]
fn an_update_does_not_undo_a_reactivation_that_reads_show_late() {
    let world = applied(Forms::default(), "active: false");
    world.declare("active: true\nvariables: { A: b }");
    lag(&world, 2, |_| None);
    apply(&world, &[]).code(0);
    assert!(world.snapshot("1234").active);
    end_lag(&world);
    world.assert_converged();
}

#[test]
fn a_creation_that_is_answered_429_and_shows_late_is_there_once() {
    let world = World::having("");
    world.declare(
        "groups: { Loja: {} }\nusers: { ana@x.com: { groups: [Loja] } }\n\
         datamarts: { D: { tables: [Vendas], owners: [ana@x.com] } }",
    );
    let seen = std::sync::Mutex::new(std::collections::BTreeSet::new());
    lag(&world, 2, move |request| {
        let is_first =
            request.method == "POST" && seen.lock().unwrap().insert(request.path.clone());
        is_first.then(|| Fault::after(Failure::TooManyRequests { retry_after: 0 }))
    });
    apply(&world, &["--concurrency", "1"]).code(0);
    let live = world.snapshot("1234");
    let stores = live.groups.iter().filter(|group| group.name == "Loja");
    assert_eq!((stores.count(), live.datamarts.len()), (1, 1));
    end_lag(&world);
    world.assert_converged();
}

#[test]
fn a_number_that_is_stored_in_another_spelling_is_not_a_dropped_filter() {
    let body = "users: { ana@x.com: { desks: [Comercial], tables: { Vendas: { filters: { VALOR: '12.50' } } } } }";
    let world = applied(Quirk::TypedNumbers, body);
    assert_eq!(world.writes(), ["POST /tenants", "POST /tenant/users"]);
}
