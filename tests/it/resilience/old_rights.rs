//! People who are added again, and whose old rights the API gives back.

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm};
use serde_json::json;

use super::interruption::signal_at;
use super::lag::{end_lag, lag};
use super::scenario::{applied, apply, bodies};
use crate::support::{World, today};

const ANA: &str = "ana@x.com";

const SALARIES: &str = "\
users: { ana@x.com: {}, bia@x.com: {} }
datamarts:
  RH: { tables: [Funcionarios], owners: [bia@x.com], users: { ana@x.com: { Funcionarios: { export: true } } } }";

/// Removes Ana, then declares her as `entry`. `rest` stays declared all along.
fn remove_and_declare(world: &World, entry: &str, rest: &str) {
    let declare = |entry| {
        world.declare(&format!(
            "users: {{ {ANA}: {entry}, bia@x.com: {{}} }}\n{rest}"
        ))
    };
    declare("{ deleted: true }");
    world.apply(&[]);
    declare(entry);
}

#[test]
fn an_old_datamart_grant_is_cancelled() {
    let declared = "datamarts: { RH: { tables: [Funcionarios], users: {} } }";
    for (form, rest) in [
        (GrantForm::Structured, ""),
        (GrantForm::Sql, ""),
        (GrantForm::Absent, declared),
    ] {
        let world = applied(form, SALARIES);
        remove_and_declare(&world, "{}", rest);
        lag(&world, 2, |_| None);
        let run = apply(&world, &[]).code(0).says("old-rights-cancelled");
        assert!(run.stdout.contains("in datamart RH (repair)"), "{run}");
        let live = world.snapshot("1234");
        let grant = &live.datamart("RH").unwrap().users[ANA]["Funcionarios"];
        assert!(!grant.allowed && !grant.export && grant.expires.unwrap() < today());
        end_lag(&world);
        world.assert_converged();
        world.edit("horus.yaml", "ana@x.com: {}", "ana@x.com: { desks: [RH] }");
        let plan = world.run(&["plan", "--allow", "unfilter:*:*"]).code(0);
        plan.never_says("filter-expires");
    }
}

#[test]
fn the_next_run_checks_someone_whom_a_killed_run_added() {
    let kill = |world: &World| {
        signal_at(world, &["apply", "--yes"], 1, "KILL");
        world.run(&["plan"]).code(0).says("old-rights-unchecked");
    };
    for form in [GrantForm::Structured, GrantForm::Absent] {
        let world = applied(form, SALARIES);
        remove_and_declare(&world, "{}", "");
        kill(&world);
        apply(&world, &[]).code(0).says("old-rights-cancelled");
        world.assert_converged();

        // Once she is checked, what she is given in the console is hers to keep.
        world.sandbox.add_to_admin_group("1234", ANA).unwrap();
        apply(&world, &[]).code(0).never_says("old-rights");

        remove_and_declare(&world, "{}", "");
        kill(&world);
        apply(&world, &[]).code(1).says("in group Administradores");
        assert!(!world.snapshot("1234").users.contains_key(ANA));
    }
}

#[test]
fn someone_whose_old_datamart_grant_cannot_be_cancelled_is_removed_again() {
    let world = applied(Forms::default(), SALARIES);
    remove_and_declare(&world, "{}", "");
    world.sandbox.set_faults(|request| {
        let grants = request.is_write() && request.path.ends_with("/user");
        grants.then(|| Fault::before(Failure::Status(400)))
    });
    let run = apply(&world, &[]).code(1);
    run.says("came back with a grant on Funcionarios in datamart RH, so they were removed again");
    assert!(!world.snapshot("1234").users.contains_key(ANA));
    world.sandbox.clear_faults();
    world.apply(&[]);
}

#[test]
fn a_former_admin_is_removed_again_and_the_others_are_added() {
    for form in [
        GrantForm::Structured,
        GrantForm::SqlFiltered,
        GrantForm::Absent,
    ] {
        let world = applied(form, "users: { ana@x.com: {}, bia@x.com: {} }");
        world.sandbox.add_to_admin_group("1234", ANA).unwrap();
        remove_and_declare(&world, "{}, caio@x.com: {}", "");
        let run = apply(&world, &[]).code(1).says("in group Administradores");
        assert_eq!(run.listed("problems", &["code"]), ["old-rights"]);
        let users = world.snapshot("1234").users;
        assert!(!users.contains_key(ANA) && users.contains_key("caio@x.com"));
        world.edit("horus.yaml", "ana@x.com: {}, ", "");
        world.assert_converged();
    }
}

#[test]
fn a_former_admin_who_cannot_be_removed_is_named() {
    let world = applied(Forms::default(), "users: { ana@x.com: {}, bia@x.com: {} }");
    world.sandbox.add_to_admin_group("1234", ANA).unwrap();
    remove_and_declare(&world, "{}", "");
    let refusal = || Fault::before(Failure::RefusedToken);
    (world.sandbox).set_faults(move |r| r.path.ends_with("/delete").then(refusal));
    let codes = apply(&world, &[]).code(1).listed("problems", &["code"]);
    assert_eq!(codes, ["token-refused", "exposed"]);
}

#[test]
fn under_ignore_an_old_filter_stays_and_an_old_grant_that_shows_more_does_not() {
    let with = |grant| {
        format!("users: {{ ana@x.com: {{ tables: {{ Vendas: {grant} }} }}, bia@x.com: {{}} }}")
    };
    let again = "{ desks: [Comercial], ignore: [tables] }";
    for form in [GrantForm::Structured, GrantForm::Absent] {
        let world = applied(form, &with("{ filters: { LOJA: 12 } }"));
        remove_and_declare(&world, again, "");
        let run = apply(&world, &[]).code(0);
        let warns = run.stderr.contains("old-rights-unknown");
        assert_eq!(warns, form == GrantForm::Absent, "{run}");
        assert_eq!(
            bodies(&world, "POST /tenant/users")[0]["tables"],
            json!(null)
        );
        let ana = &world.snapshot("1234").users[ANA];
        assert_eq!(
            ana.rights.grants["Vendas"].filters[0].to_string(),
            "LOJA = 12"
        );
        world.assert_converged();
    }

    let world = applied(Forms::default(), &with("{ export: true }"));
    remove_and_declare(&world, again, "");
    apply(&world, &[])
        .code(1)
        .says("show more than the plan did");
    assert!(!world.snapshot("1234").users.contains_key(ANA));
    world.edit("horus.yaml", ", ignore: [tables]", "");
    world.apply(&[]);
}
