//! `lost-zeros`: a spreadsheet has turned `003` into `3`.

use crate::support::World;

const PEOPLE: &str = "\
params: { people: { csv: people.csv, split: { code: '|' } } }
generate:
  - for_each: people
    users:
      ${each.email}: { tables: { Vendas: { filters: { LOJA: '${each.code}' } } } }";

fn live(body: &str, rows: &str) -> World {
    let world = World::new();
    world.declare(body);
    set_rows(&world, rows);
    world.apply(&[]);
    world.commit();
    world
}

fn set_rows(world: &World, rows: &str) {
    world.write("people.csv", format!("email;code\n{rows}"));
}

/// The risks, on which `diff` and `plan` agree.
fn risks(world: &World) -> Vec<String> {
    let offline = world.run(&["diff", "--base", "HEAD", "--format", "json"]);
    assert_eq!(offline.risks(), world.plan(&[]).risks());
    offline.risks()
}

#[test]
fn the_tenant_is_held_until_the_risk_is_accepted() {
    let world = live(PEOPLE, "a@x.com;12\nb@x.com;003|12");
    set_rows(&world, "a@x.com;12\nb@x.com;3|12");
    assert_eq!(risks(&world), ["lost-zeros:1234"]);
    world.sandbox.clear_log();
    let held = world.run(&["apply", "--yes"]).code(3);
    held.says("people.csv:3").says("LOJA 003 → 3");
    assert!(world.writes().is_empty());
    world.apply(&["--allow", "lost-zeros:1234"]);
}

#[test]
fn other_edits_of_a_code_are_not_held() {
    let world = live(PEOPLE, "a@x.com;003\nb@x.com;7");
    for rows in [
        "a@x.com;4\nb@x.com;7",
        "a@x.com;003|3\nb@x.com;007",
        "a@x.com;003\nb@x.com;7\nc@x.com;3",
    ] {
        set_rows(&world, rows);
        assert_eq!(risks(&world), [""; 0], "{rows}");
    }
    set_rows(&world, "a@x.com;003\nb@x.com;7");
    let by_hand = "users: { a@x.com: { tables: { Vendas: { filters: { LOJA: 3 } } } } }";
    world.declare(&format!("{PEOPLE}\n{by_hand}"));
    assert_eq!(risks(&world), [""; 0]);
}

#[test]
fn zeros_do_not_count_in_a_column_of_numbers() {
    let world = live(&PEOPLE.replace("LOJA", "VALOR"), "a@x.com;003|5");
    world.run(&["catalogue"]).code(0);
    set_rows(&world, "a@x.com;3|6");
    assert_eq!(risks(&world), [""; 0]);
}

#[test]
fn a_group_that_is_named_after_its_code_counts_too() {
    let body = PEOPLE
        .replace(", split: { code: '|' }", "")
        .replace("users:", "groups:")
        .replace("${each.email}", "Loja ${each.code}");
    let world = live(&body, ";01");
    set_rows(&world, ";1");
    assert!(risks(&world).contains(&"lost-zeros:1234".into()));
}
