//! What `doctor` has found changes later plans for that address.

use horus_sync::sandbox::{Forms, GrantForm, Quirk};

use super::{examine, under};
use crate::support::{Run, World, copy, repository};

const PEOPLE: &str = "\
groups: { Loja: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 1 } } } } }
users: { ana@x.com: { groups: [Loja], tables: { Vendas: { filters: { REPRESENTANTE: 7 } } } } }";

fn trials(plan: &Run) -> usize {
    plan.listed("trials", &["name"]).len()
}

#[test]
fn a_proof_spares_real_people_the_trial_writes() {
    for form in [GrantForm::Sql, GrantForm::Absent] {
        let world = under(form);
        world.declare(PEOPLE);
        assert_eq!(trials(&world.plan(&[])), 2);
        examine(&world).code(0);
        assert_eq!(trials(&world.plan(&[])), 0);
        world.sandbox.clear_log();
        world.apply(&[]);
        assert_eq!(
            world.writes(),
            ["POST /tenant/groups", "POST /tenant/users"]
        );

        // The proof is about one address.
        let other = under(form);
        copy(
            &world.path().join(".horus-sync"),
            &other.path().join(".horus-sync"),
        );
        other.declare(PEOPLE);
        assert_eq!(trials(&other.plan(&[])), 2);
    }
}

#[test]
fn a_server_that_drops_filters_gets_none_until_doctor_says_otherwise() {
    let world = under(Forms::from(GrantForm::Absent).with(Quirk::DroppedTables));
    examine(&world).code(1);
    world.declare(PEOPLE);
    world.sandbox.clear_log();
    world.plan(&[]).code(1).says("filters-dropped");
    world.run(&["apply", "--yes"]).code(1).says("doctor found");
    assert_eq!(world.writes(), [""; 0]);

    world.sandbox.set_forms(GrantForm::Absent);
    examine(&world).code(0);
    world.apply(&[]);
}

#[test]
fn a_dropped_filter_withdraws_the_proof() {
    let world = under(GrantForm::Sql);
    examine(&world).code(0);
    world
        .sandbox
        .set_forms(Forms::from(GrantForm::Sql).with(Quirk::DroppedTables));
    world.declare(PEOPLE);
    world
        .run(&["apply", "--yes"])
        .code(1)
        .says("filters-dropped");
    assert!(!world.snapshot("1234").users.contains_key("ana@x.com"));
    assert!(trials(&world.plan(&[])) > 0);
}

fn risks_of_a_new_variable(world: &World) -> Vec<String> {
    world.declare("variables: { HOST: db }\nkeep: [variables]");
    world.plan(&[]).risks()
}

#[test]
fn variables_are_a_blind_write_where_overrides_may_be_lost_unseen() {
    let (object, hidden) = (Quirk::VariablesAsObject, Quirk::HiddenOverrides);
    for (examined, later, is_blind) in [
        (vec![], vec![], false),
        (vec![object], vec![object], true),
        (vec![hidden], vec![hidden], true),
        (vec![], vec![object], true),
        (vec![Quirk::KeptOverrides], vec![object], false),
    ] {
        println!("{examined:?}, then {later:?}");
        let world = under(examined.into_iter().fold(Forms::default(), Forms::with));
        assert!(risks_of_a_new_variable(&world).is_empty());
        examine(&world).code(0);
        world
            .sandbox
            .set_forms(later.into_iter().fold(Forms::default(), Forms::with));
        let expected = Vec::from_iter(is_blind.then_some("blind-write:1234"));
        assert_eq!(risks_of_a_new_variable(&world), expected);
        world.apply(&["--allow=blind-write:1234"]);
    }
}

#[test]
fn there_only_a_rotated_secret_is_resent_and_it_needs_consent() {
    let mut world = under(Quirk::VariablesAsObject);
    examine(&world).code(0);
    world.declare_each(["new"], "variables: { KEY: { secret: KEY } }");
    world.set_env("HORUS_SECRET_KEY", "first");
    world.apply(&[]);

    let receipts = world.read(".horus-sync/receipts.json");
    let this_year = format!("\"{}-", crate::support::today().year());
    world.write(
        ".horus-sync/receipts.json",
        receipts.replace(&this_year, "\"2001-"),
    );
    world.sandbox.clear_log();
    world.apply(&[]);
    world.set_env("HORUS_SECRET_KEY", "second");
    world
        .run(&["apply", "--yes"])
        .code(3)
        .says("blind-write:new");
    assert_eq!(world.writes(), [""; 0]);
    world.apply(&["--allow=blind-write:new"]);
    assert_eq!(world.snapshot("new").variables["KEY"].value, "second");
}

#[test]
fn stored_verdicts_still_count() {
    let world = under(Forms::from(GrantForm::Absent).with(Quirk::HiddenOverrides));
    let sample = repository().join("tests/it/project/stored/verdicts-1/receipts.json");
    let sample = std::fs::read_to_string(sample).unwrap();
    let receipts = sample.replace("http://127.0.0.1:8080/v1", world.sandbox.url());
    world.write(".horus-sync/receipts.json", receipts);
    assert_eq!(risks_of_a_new_variable(&world), ["blind-write:1234"]);
    world.declare(PEOPLE);
    world.apply(&[]).never_says("Trial");
    assert!(
        world
            .read(".horus-sync/receipts.json")
            .contains("overrides-readable")
    );
}
