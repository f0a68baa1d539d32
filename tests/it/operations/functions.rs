//! A group's function rights.

use itertools::Itertools;

use super::*;

const ANALYSTS: &str = "\
groups:
  Analistas:
    functions: { suites: [bi, dw], allow: { bi_app: [read, update] }, block: [dw_table] }
  Outros: {}";

/// "bi dw: bi_app read update, dw_table blocked".
fn held(world: &World) -> String {
    let tenant = world.snapshot("1234");
    let group = tenant.group("Analistas").unwrap();
    let functions = group.functions.iter().map(|(alias, rights)| {
        let flags = [
            ("read", rights.read),
            ("update", rights.update),
            ("blocked", rights.is_blocked),
        ];
        let on = flags.iter().filter(|(_, on)| *on).map(|(word, _)| word);
        format!("{alias} {}", on.format(" "))
    });
    format!(
        "{}: {}",
        group.suites.iter().format(" "),
        functions.format(", ")
    )
}

#[test]
fn they_are_written_changed_and_emptied_and_cost_a_request_only_where_declared() {
    let world = World::having(ANALYSTS);
    assert_eq!(held(&world), "bi dw: bi_app read update, dw_table blocked");
    world.assert_converged();
    assert_eq!(sent(&world, "/tenant/groups/functions").len(), 1);

    world.sandbox.clear_log();
    world.edit(
        "horus.yaml",
        "[read, update] }, block: [dw_table]",
        "[read] }",
    );
    world
        .apply(&[])
        .says("functions.allow.bi_app: - update")
        .says("functions.block: - dw_table");
    // It takes a right away and lifts a block, so it is split.
    assert_eq!(world.writes(), ["POST /tenant/groups/functions"; 2]);
    assert_eq!(held(&world), "bi dw: bi_app read");

    world.declare("groups: { Analistas: {}, Outros: {} }");
    world.assert_converged();
    world.declare("groups: { Analistas: { functions: { suites: [] } }, Outros: {} }");
    world.apply(&[]);
    assert_eq!(held(&world), ": ");
}

#[test]
fn an_edit_by_hand_is_undone() {
    let world = World::having(ANALYSTS);
    let id = world.snapshot("1234").group("Analistas").unwrap().id;
    let body = serde_json::json!({ "groupId": id, "suites": [{ "alias": "hec" }] });
    world.by_hand("1234", "POST", "/tenant/groups/functions", body);
    assert_eq!(world.plan(&[]).changes(), ["update group Analistas"]);
    world.apply(&[]);
    assert_eq!(held(&world), "bi dw: bi_app read update, dw_table blocked");
}

#[test]
fn a_wrong_alias_or_suite_is_an_error_before_any_write() {
    let world = World::having("groups: { Outros: {} }");
    for (old, new, words) in [
        ("bi_app", "bi_ap", "did you mean bi_app"),
        ("dw_table", "dw_tables", "did you mean dw_table"),
        ("[bi, dw]", "[bi]", "add dw to `suites`"),
        ("[bi, dw]", "[bi, dw, hecc]", "did you mean hec"),
        ("[read, update]", "[update]", "read"),
        ("[read, update]", "[read, updat]", "update"),
    ] {
        world.declare(&ANALYSTS.replace(old, new));
        world.run(&["apply", "--yes"]).code(1).says(words);
    }
    assert!(world.writes().is_empty());
}

#[test]
fn a_wrong_alias_in_a_new_tenant_stops_it_before_its_groups() {
    let world = World::new();
    world.declare(&ANALYSTS.replace("bi_app", "bi_ap"));
    world
        .run(&["apply", "--yes"])
        .code(1)
        .says("did you mean bi_app");
    assert_eq!(world.writes(), ["POST /tenants"]);
}

#[test]
fn import_writes_them_when_asked_and_they_plan_clean() {
    let world = World::having(ANALYSTS);
    world.run(&["import", ".in", "--with-functions"]).code(0);
    assert!(
        world
            .read(".in/tenants/1234.yaml")
            .contains("bi_app: [read, update]")
    );
    world.run(&["plan", ".in", "--detailed-exitcode"]).code(0);
}
