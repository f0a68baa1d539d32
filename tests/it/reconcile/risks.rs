//! Each risk holds its tenant until that very risk is accepted.

use jiff::ToSpan;

use crate::support::{World, today};

fn people(numbers: std::ops::Range<usize>, rights: &str) -> String {
    let users = numbers.map(|n| format!("  u{n}@x.com: {rights}\n"));
    format!("users:\n{}", users.collect::<String>())
}

fn allow(world: &World, entry: &str) {
    let root = world.read("horus.yaml");
    let root = root.split("allow:").next().unwrap();
    world.write("horus.yaml", format!("{root}allow:\n  {entry}\n"));
}

/// `--yes` is no consent, nor is a token for another tenant.
#[track_caller]
fn held_until_allowed(world: &World, token: &str) {
    assert_eq!(world.plan(&[]).code(3).risks(), [token]);
    let other = token.replace("1234", "5678");
    world
        .run(&["apply", "--yes", "--allow", &other])
        .code(3)
        .says(token);
    assert_eq!(world.writes(), [""; 0]);
    world.apply(&["--allow", token]);
}

#[test]
fn deleting_a_tenant() {
    let world = World::having("");
    world.declare("deleted: true");
    held_until_allowed(&world, "delete-tenant:1234");
    assert!(world.sandbox.snapshot("1234").is_none());
}

#[test]
fn deactivating_a_tenant() {
    let world = World::having("");
    world.declare("active: false");
    held_until_allowed(&world, "deactivate-tenant:1234");
    assert!(!world.snapshot("1234").active);
}

#[test]
fn deleting_a_group() {
    let world = World::having("groups: { Loja 12: {} }");
    world.declare("groups: {}");
    held_until_allowed(&world, "delete-group:1234:Loja 12");
    assert!(world.snapshot("1234").group("Loja 12").is_none());
}

#[test]
fn deleting_a_protected_variable() {
    let world = World::having("variables: { KEY: { secret: AGENT_TOKEN }, PLAIN: x }");
    world.declare("variables: {}");
    held_until_allowed(&world, "delete-secret:1234:KEY");
    assert!(!world.snapshot("1234").variables.contains_key("KEY"));
}

#[test]
fn losing_a_filter() {
    let store = "groups: { Loja 12: { tables: { Vendas: { filters: { LOJA: 12 } } } } }\n";
    let world = World::having(&format!(
        "{store}users: {{ carla@x.com: {{ desks: [Comercial], groups: [Loja 12] }} }}"
    ));
    world.edit("horus.yaml", ", groups: [Loja 12]", "");
    held_until_allowed(&world, "unfilter:1234:carla@x.com");
}

#[test]
fn mass_removal_is_over_twenty_people_or_over_thirty_percent() {
    for (total, removed, is_mass) in [
        (2, 1, false),
        (10, 3, false),
        (10, 4, true),
        (100, 20, false),
        (100, 21, true),
    ] {
        let world = World::having(&people(0..total, "{}"));
        world.declare(&people(removed..total, "{}"));
        match is_mass {
            true => held_until_allowed(&world, "mass-removal:1234"),
            false => drop(world.apply(&[])),
        }
        assert_eq!(world.writes().len(), removed);
    }
}

#[test]
fn leaving_people_with_nothing_is_a_mass_removal_and_deleting_them_by_name_is_not() {
    let world = World::having(&people(0..4, "{ desks: [RH] }"));
    world.declare(&people(0..4, "{}"));
    held_until_allowed(&world, "mass-removal:1234");
    world.declare(&people(0..4, "{ deleted: true }"));
    world.apply(&[]);
}

#[test]
fn a_held_tenant_still_offboards() {
    let world = World::having(&format!("groups: {{ G: {{}} }}\n{}", people(0..2, "{}")));
    world.declare("groups: {}\nusers: { u0@x.com: { deleted: true }, u1@x.com: { desks: [RH] } }");
    world.run(&["apply", "--yes"]).code(3);
    assert_eq!(world.writes(), ["POST /tenant/users/delete"]);
    world.apply(&["--allow", "delete-group:*:G"]);
}

#[test]
fn consent_in_the_root_file_lasts_until_its_day_and_at_most_thirty() {
    let world = World::having("groups: { 'Loja #1: Sul': {} }");
    world.declare("groups: {}");
    for (days, code) in [(-1, 3), (0, 0), (30, 0), (31, 1)] {
        allow(
            &world,
            &format!("delete-group:*: {}", today() + days.days()),
        );
        world.run(&["plan"]).code(code);
    }
}

#[test]
fn the_line_that_a_plan_proposes_can_be_pasted() {
    let world = World::having("groups: { 'Loja #1: [Sul]': {} }");
    world.declare("groups: {}");
    let plan = world.run(&["plan"]).code(3).stdout;
    let line = plan.lines().find(|line| line.contains("delete-group:"));
    allow(&world, line.unwrap().trim());
    world.apply(&[]).says("Accepted:");
}

#[test]
fn an_error_outranks_a_hold_and_a_hold_outranks_pending() {
    let world = World::having("groups: { G: {} }");
    world.declare("groups: {}");
    world.run(&["plan", "--detailed-exitcode"]).code(3);
    world.write("other.yaml", "tenants: { \"5678\": { nome: X } }");
    world.run(&["plan", "--detailed-exitcode"]).code(1);
}
