//! With no history, and where the API does not show grants.

use super::*;

#[test]
fn with_no_history_every_difference_is_a_change_and_the_plan_says_so() {
    let world = undoing();
    world.run(&["plan"]).code(0).never_says("no history");
    world.forget_history();
    Console(&world).remove("ana@x.com");
    for format in ["text", "markdown"] {
        let run = world.run(&["plan", "--format", format]).code(0);
        run.says("1 tenant has no history yet");
    }
    assert_eq!(
        world.plan(&[]).json()["tenants"][0]["edits_told_by"],
        "nothing"
    );
    world.apply(&[]);
}

#[test]
fn a_base_stands_in_for_the_history() {
    let world = undoing();
    world.forget_history();
    world.commit();
    Console(&world).remove("ana@x.com");
    world.edit("horus.yaml", "[Loja 12, Pessoal]", "[Loja 12]");
    let run = apply(&world, &["--base", "HEAD"]).code(3);
    assert_eq!(run.json()["tenants"][0]["edits_told_by"], "base");
    assert_eq!(groups_of(&world, "bia@x.com").unwrap(), "Loja 12");
    // What the base told is now in the history.
    assert_only_held(&world, &["undo-edit:1234:ana@x.com"]);
}

#[test]
fn the_history_wins_over_a_base() {
    let world = undoing();
    world.edit(
        "horus.yaml",
        "      ana@",
        "      eva@x.com: { groups: [Loja 12] }\n      ana@",
    );
    world.commit();
    let run = apply(&world, &["--base", "HEAD"]).code(0);
    assert_eq!(
        run.listed("changes", &["name", "origin"]),
        ["eva@x.com change"]
    );
    world.assert_converged();
}

#[test]
fn a_held_tenant_is_remembered_from_its_first_apply() {
    let world = undoing();
    world.forget_history();
    world.edit("horus.yaml", "{ filters: { LOJA: 15 } }", "{}");
    apply(&world, &[]).code(3);
    Console(&world).remove("caio@x.com");
    apply(&world, &["--allow=unfilter:*"]).code(3);
    assert_eq!(groups_of(&world, "caio@x.com"), None);
    assert!(
        rights_of(&world, "Loja 15").grants["Vendas"]
            .filters
            .is_empty()
    );
}

/// Gives the group a filter that no receipt has.
fn refilter(world: &World) {
    world.sandbox.set_forms(Forms::from(GrantForm::Structured));
    Console(world).edit("LOJA: 12", "LOJA: 12, REPRESENTANTE: 7");
}

fn filters(world: &World) -> usize {
    rights_of(world, "Loja 12").grants["Vendas"].filters.len()
}

#[test]
fn a_filter_that_shows_only_as_other_text_is_held_or_kept() {
    for (mode, code) in [("undo", 3), ("keep", 0)] {
        let world = stores(GrantForm::Sql, &format!("console_edits: {mode}"));
        refilter(&world);
        world.sandbox.set_forms(Forms::from(GrantForm::Sql));
        world.edit(
            "horus.yaml",
            "caio@x.com: {",
            "caio@x.com: { hide_apps: [Margens],",
        );
        let run = apply(&world, &[]).code(code);
        assert_eq!(run.listed("console_edits", &["name"]), ["Loja 12"]);
        assert_eq!(world.writes(), ["PUT /tenant/users"]);
        assert_eq!(filters(&world), 2);
        if mode == "undo" {
            assert_only_held(&world, &["blind-write:1234"]);
            world.apply(&["--allow=blind-write:1234"]);
            assert_eq!(filters(&world), 1);
        }
        world.assert_converged();
    }
}

#[test]
fn grants_that_are_not_shown_cannot_be_kept_and_the_plan_says_so() {
    let world = stores(GrantForm::Absent, "console_edits: keep");
    world.run(&["plan"]).code(0).never_says("cannot keep");
    let run = world.run(&["plan", "--resend"]).code(0);
    run.says("cannot keep console edits to the grants of group Loja 12");
}

#[test]
fn an_upgrade_waits_for_a_held_edit_and_leaves_a_kept_one() {
    for (mode, code) in [("undo", 3), ("keep", 0)] {
        let world = World::new();
        world.sandbox.set_current_version(2).unwrap();
        world.declare(&format!("{STORES}console_edits: {mode}"));
        world.apply(&[]);
        Console(&world).edit("LOJA: 12 } }", "LOJA: 12 }, hide_columns: [MARGEM] }");
        world.sandbox.set_current_version(3).unwrap();
        world
            .run(&["upgrade", "--yes", "--allow=open-table:*"])
            .code(code);
        assert_eq!(world.writes().is_empty(), code == 3);
        let grant = &rights_of(&world, "Loja 12").grants["Vendas"];
        assert!(grant.hidden_columns.contains("MARGEM"));
        world.run(&["plan", "--detailed-exitcode"]).code(code);
    }
}
