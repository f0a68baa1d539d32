//! A server that accepts `tables` and ignores it.

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm, Quirk, Snapshot};
use serde_json::{Value, json};

use super::scenario::{applied, apply, assert_no_exposure, call, count, representatives, world};
use crate::support::World;
use crate::support::judge::Holdings;

const FORMS: [GrantForm; 3] = [GrantForm::Structured, GrantForm::Sql, GrantForm::Absent];

const OWN_DESKS: &str = "\
users:
  ana@x.com: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 1 } } } }
  bia@x.com: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 2 } } } }";

const STORE: &str = "\
groups:
  Loja: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 1 } } } }
users:
  ana@x.com: { groups: [Loja] }";

/// The customer's people who have a desk and no filter.
pub fn exposed(tenant: &Snapshot) -> Vec<String> {
    let is_exposed = |login: &&String| {
        let rights = Holdings::of(tenant, login).rights;
        let mut grants = rights.iter().flat_map(|rights| rights.grants.values());
        login.ends_with("@x.com")
            && rights.iter().any(|rights| !rights.desks.is_empty())
            && grants.all(|grant| grant.filters.is_empty())
    };
    tenant.users.keys().filter(is_exposed).cloned().collect()
}

pub fn ever_exposed(world: &World) -> Vec<String> {
    let history = world.sandbox.history();
    let steps = history.iter().filter_map(|step| step.tenant.as_ref());
    steps.flat_map(exposed).collect()
}

fn dropping(form: GrantForm) -> Forms {
    Forms::from(form).with(Quirk::DroppedTables)
}

#[test]
fn a_first_apply_exposes_no_one_but_for_one_person_and_one_write_where_reads_show_tables() {
    for form in FORMS {
        for body in [&representatives(3), OWN_DESKS, STORE] {
            println!("{form:?}:\n{body}");
            let world = world(dropping(form));
            world.sandbox.set_history(true);
            world.declare(body);
            let moments = usize::from(form == GrantForm::Structured && body != STORE);
            for _ in 0..2 {
                apply(&world, &[]).code(1).says("filters-dropped");
                assert_eq!(ever_exposed(&world).len(), moments);
                assert_eq!(exposed(&world.snapshot("1234")), [""; 0]);
            }
            world.sandbox.set_forms(form);
            apply(&world, &[]).code(0);
            assert_eq!(ever_exposed(&world), [""; 0]);
            world.assert_converged();
        }
    }
}

#[test]
fn where_reads_show_tables_a_write_that_can_expose_no_one_goes_first() {
    let world = world(Quirk::DroppedTables);
    world.sandbox.set_history(true);
    let no_desk = "caio@x.com: { tables: { Vendas: { filters: { LOJA: 3 } } } }";
    world.declare(&format!("{OWN_DESKS}\n  {no_desk}"));
    apply(&world, &[]).code(1).says("filters-dropped");
    assert_eq!(ever_exposed(&world), [""; 0]);
    world.sandbox.set_forms(Forms::default());
    world.apply(&[]);
}

#[test]
fn where_grants_are_text_the_first_filtered_write_has_no_desks_and_is_read_back() {
    let world = world(GrantForm::Sql);
    world.declare(OWN_DESKS);
    apply(&world, &[]).code(0);
    let log = world.sandbox.log();
    let first = log
        .iter()
        .position(|r| r.body["tables"][0].is_object())
        .unwrap();
    assert_eq!(log[first].body["bi_desks"], json!([]));
    assert_eq!(log[first + 1].to_string(), "GET /tenant/users");
    world.assert_converged();
}

#[test]
fn a_healthy_server_gets_one_write_a_user() {
    let ungrouped = applied(Forms::default(), OWN_DESKS);
    let create = "POST /tenant/users";
    assert_eq!(ungrouped.writes(), ["POST /tenants", create, create]);

    let world = World::new();
    for (people, new) in [(20, 20), (30, 10)] {
        world.declare(&representatives(people));
        apply(&world, &[]).code(0);
        assert_eq!(count(&world, "POST /tenant/users"), new);
        assert_eq!(count(&world, "PUT /tenant/users"), 0);
        world.assert_converged();
    }
}

#[test]
fn whoever_gets_a_desk_without_their_filter_loses_it_and_the_tenant_stops() {
    let world = World::new();
    world.declare(&representatives(1));
    world.apply(&[]);
    world.sandbox.set_forms(Quirk::DroppedTables);
    world.declare(&representatives(6));
    apply(&world, &[])
        .code(1)
        .says("taken away from user rep1@x.com");
    assert_eq!(count(&world, "POST /tenant/users"), 1);
    assert_eq!(exposed(&world.snapshot("1234")), [""; 0]);
    world.sandbox.set_forms(Forms::default());
    world.apply(&[]);
}

#[test]
fn an_exposure_that_cannot_be_undone_is_named() {
    let world = applied(Forms::default(), &representatives(1));
    world.sandbox.set_forms(Quirk::DroppedTables);
    world
        .sandbox
        .set_faults(|r| (r.method == "PUT").then(|| Fault::before(Failure::Status(400))));
    world.declare(&representatives(2));
    let problems = apply(&world, &[])
        .code(1)
        .listed("problems", &["code", "message"]);
    let last = problems.last().unwrap();
    assert!(
        last.starts_with("exposed") && last.ends_with("user rep1@x.com"),
        "{last}"
    );
    world.sandbox.clear_faults();
    world.sandbox.set_forms(Forms::default());
    world.apply(&[]);
}

#[test]
fn a_group_that_gets_a_desk_without_its_filter_loses_that_desk() {
    let world = World::new();
    world.declare(&format!(
        "{OWN_DESKS}\n  caio@x.com: {{ groups: [Loja] }}\ngroups:\n  Loja: {{}}"
    ));
    world.apply(&[]);
    world.sandbox.set_forms(Quirk::DroppedTables);
    let store = "Loja: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 1 } } } }";
    world.edit("horus.yaml", "Loja: {}", store);
    apply(&world, &[]).code(1).says("filters-dropped");
    assert_eq!(exposed(&world.snapshot("1234")), [""; 0]);
    world.sandbox.set_forms(Forms::default());
    world.apply(&[]);
}

#[test]
fn an_edit_of_a_filter_that_is_ignored_is_an_error_and_takes_nothing_away() {
    for form in [GrantForm::Structured, GrantForm::Sql] {
        let world = world(form);
        world.declare(OWN_DESKS);
        world.apply(&[]);
        let before = world.snapshot("1234");
        world.sandbox.set_forms(dropping(form));
        world.edit("horus.yaml", "LOJA: 2", "LOJA: 3");
        apply(&world, &[]).code(1).says("filters-dropped");
        assert_eq!(world.snapshot("1234"), before);
        world.sandbox.set_forms(form);
        world.apply(&[]);
    }
}

/// Ana's own grant shows every row but for her group's filter.
const HELD_BY_HER_GROUP: &str = "\
groups:
  Loja: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 1 } } } }
  Outra: { desks: [RH] }
users:
  ana@x.com: { groups: [Loja], tables: { Vendas: { export: true } } }";

#[test]
fn neither_the_probe_nor_an_undoing_takes_someone_out_of_the_group_that_filters_them() {
    for form in [GrantForm::Structured, GrantForm::Sql] {
        let world = applied(form, HELD_BY_HER_GROUP);
        let before = world.snapshot("1234");
        let moved = "[Outra], tables: { Vendas: { filters: { LOJA: 2 },";
        world.edit("horus.yaml", "[Loja], tables: { Vendas: {", moved);
        world.sandbox.set_forms(dropping(form));
        apply(&world, &[]).code(1).says("filters-dropped");
        assert_eq!(world.snapshot("1234"), before);

        world.sandbox.set_forms(form);
        world.sandbox.set_history(true);
        apply(&world, &[]).code(0);
        assert_no_exposure(&world, Some(before));
        world.assert_converged();
    }
}

#[test]
fn a_grant_that_is_stored_without_its_filter_costs_the_desks_that_were_there_before() {
    for form in [GrantForm::Structured, GrantForm::Sql] {
        let world = applied(form, OWN_DESKS);
        let table = world.snapshot("1234").tables["Vendas"].id;
        let bare = json!({ "login": "bia@x.com", "tables": [{ "tableId": table, "filters": [] }] });
        let strip = call(&world, "PUT /tenant/users", bare);
        world
            .sandbox
            .set_faults(move |r| r.is_write().then(|| Fault::run_after(strip.clone())));
        world.edit("horus.yaml", "LOJA: 2", "LOJA: 3");
        apply(&world, &[])
            .code(1)
            .says("taken away from user bia@x.com");
        assert_eq!(exposed(&world.snapshot("1234")), [""; 0]);
        world.sandbox.clear_faults();
        world.apply(&["--allow", "blind-write:*"]);
    }
}

#[test]
fn a_creation_that_stops_between_the_desk_and_the_filter_is_completed_or_undone() {
    for update_works in [true, false] {
        let world = applied(Forms::default(), OWN_DESKS);
        let desk = world.snapshot("1234").desks["Comercial"];
        let half = call(
            &world,
            "POST /tenant/users",
            json!({ "login": "caio@x.com", "bi_desks": [desk] }),
        );
        world.sandbox.set_faults(move |r| match r.write_number {
            Some(1) => Some(Fault::before(Failure::Status(500)).running(half.clone())),
            Some(2) if !update_works => Some(Fault::before(Failure::Status(400))),
            _ => None,
        });
        let caio =
            "caio@x.com: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 3 } } } }";
        world.declare(&format!("{OWN_DESKS}\n  {caio}"));
        apply(&world, &[]).code(i32::from(!update_works));
        assert_eq!(count(&world, "POST /tenant/users"), 1);
        assert_eq!(exposed(&world.snapshot("1234")), [""; 0]);
        world.sandbox.clear_faults();
        world.apply(&[]);
    }
}

#[test]
fn a_blind_resend_does_not_pass_for_proof_that_filters_are_stored() {
    let world = applied(GrantForm::Sql, STORE);
    std::fs::remove_file(world.path().join(".horus-sync/receipts.json")).unwrap();
    let bia = "bia@x.com: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 2 } } } }";
    world.declare(&format!("{STORE}\n  {bia}"));
    world.sandbox.set_forms(dropping(GrantForm::Sql));
    world.sandbox.set_history(true);
    apply(&world, &["--allow", "blind-write:*"])
        .code(1)
        .says("filters-dropped");
    assert_eq!(ever_exposed(&world), [""; 0]);
    world.sandbox.set_forms(GrantForm::Sql);
    world.apply(&["--allow", "blind-write:*"]);
}

#[test]
fn one_tenants_dropped_filter_keeps_the_others_from_sending_theirs() {
    let world = world(dropping(GrantForm::Sql));
    world.declare_each(["a", "b", "c"], OWN_DESKS);
    let run = apply(&world, &[]).code(1).never_says("left-shut");
    assert_eq!(run.listed("problems", &["code"]), ["filters-dropped"; 3]);
    let tenants = run.json()["tenants"].as_array().unwrap().clone();
    let tried = json!(["create the tenant", "create user ana@x.com (trial)"]);
    let has_trial = |tenant: &&Value| tenant["writes"]["done"] == tried;
    assert_eq!(tenants.iter().filter(has_trial).count(), 1, "{run}");
    // A write that was never sent has not failed.
    assert!(tenants.iter().all(|t| t["writes"]["failed"] == json!([])));
    assert_eq!(count(&world, "POST /tenant/users"), 1);
    world.sandbox.set_forms(GrantForm::Sql);
    world.apply(&[]);
}
