//! `console_edits: undo`: what is undone, what is held, and what goes ahead meanwhile.

use super::*;

const ANA: &str = "undo-edit:1234:ana@x.com";

fn hire(world: &World) {
    world.edit(
        "horus.yaml",
        "      ana@",
        "      eva@x.com: { groups: [Loja 15] }\n      ana@",
    );
}

#[test]
fn someone_who_was_fired_in_the_console_is_not_added_again() {
    for form in FORMS {
        let world = stores(form, "");
        Console(&world).remove("ana@x.com");
        hire(&world);
        let run = apply(&world, &[]).code(3);
        assert_eq!(
            run.listed("changes", &["action", "name", "origin", "held"]),
            [
                "create eva@x.com change null",
                "create ana@x.com drift true"
            ]
        );
        assert_eq!(edits(&run), ["held delete user ana@x.com"]);
        assert_eq!(groups_of(&world, "ana@x.com"), None);
        assert_eq!(groups_of(&world, "eva@x.com").unwrap(), "Loja 15");
        assert_only_held(&world, &[ANA]);

        world.apply(&["--allow", ANA]);
        assert_eq!(groups_of(&world, "ana@x.com").unwrap(), "Loja 12");
    }
}

#[test]
fn the_reports_tell_what_is_held_from_what_is_sent() {
    let world = undoing();
    Console(&world).remove("ana@x.com");
    hire(&world);
    let text = world.run(&["plan"]).code(3).stdout;
    let until = crate::support::today() + jiff::Span::new().days(7);
    insta::assert_snapshot!(text.replace(&until.to_string(), "DATE"));
    let comment = world
        .run(&["apply", "--yes", "--format", "markdown"])
        .code(3)
        .stdout;
    let about = |login| comment.lines().filter(move |line| line.contains(login));
    assert!(
        about("ana@x.com").any(|line| line.contains("<b>Held:</b>")),
        "{comment}"
    );
    assert!(
        about("eva@x.com").all(|line| !line.contains("<b>")),
        "{comment}"
    );
}

#[test]
fn undo_edit_takes_no_star() {
    let run = undoing().run(&["plan", "--allow", "undo-edit:1234:*"]);
    run.code(1).says("undo-edit takes no *");
}

#[test]
fn an_edit_that_gave_access_is_undone() {
    let world = undoing();
    Console(&world).move_to("ana@x.com", &["Loja 12", "Pessoal"]);
    Console(&world).add("zeca@x.com", &["Loja 12"]);
    let run = apply(&world, &[]).code(0);
    assert_eq!(run.listed("changes", &["origin"]), ["drift", "drift"]);
    assert_eq!(
        edits(&run),
        [
            "undone update user ana@x.com",
            "undone create user zeca@x.com"
        ]
    );
    assert_eq!(groups_of(&world, "ana@x.com").unwrap(), "Loja 12");
    assert_eq!(groups_of(&world, "zeca@x.com"), None);
    world.assert_converged();
}

#[test]
fn a_group_made_in_the_console_does_not_hold_the_rest() {
    let world = undoing();
    Console(&world).add_group("Estagiários");
    world.edit(
        "horus.yaml",
        "      davi@x.com: { groups: [Loja 15] }\n",
        "",
    );
    world.edit(
        "horus.yaml",
        "ana@x.com: { groups: [Loja 12]",
        "ana@x.com: { groups: [Loja 15]",
    );
    apply(&world, &[]).code(3);
    assert_eq!(groups_of(&world, "davi@x.com"), None);
    assert_eq!(groups_of(&world, "ana@x.com").unwrap(), "Loja 15");
    assert_only_held(&world, &["delete-group:1234:Estagiários"]);
    world.apply(&["--allow", "delete-group:1234:Estagiários"]);
}

#[test]
fn a_risk_of_the_manifests_still_holds_the_whole_tenant() {
    let world = undoing();
    Console(&world).remove("ana@x.com");
    world.edit("horus.yaml", "{ filters: { LOJA: 15 } }", "{}");
    let run = apply(&world, &[]).code(3);
    assert_eq!(run.json()["tenants"][0]["held_by_edits"], false);
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn only_the_edited_fields_are_left() {
    let world = undoing();
    Console(&world).edit("LOJA: 12 } }", "LOJA: 12 }, hide_columns: [MARGEM] }");
    world.edit(
        "horus.yaml",
        "Loja 12: { desks",
        "Loja 12: { hide_apps: [Margens], desks",
    );
    apply(&world, &[])
        .code(3)
        .says("would show more to ana@x.com, bia@x.com");
    let rights = &rights_of(&world, "Loja 12");
    assert!(rights.grants["Vendas"].hidden_columns.contains("MARGEM"));
    assert!(rights.hidden_apps.iter().any(|app| app.contains("Margens")));
    assert_only_held(&world, &["undo-edit:1234:Loja 12"]);
}

#[test]
fn two_edits_that_hide_each_other_are_both_held() {
    let world = undoing();
    Console(&world).edit("Pessoal: { desks: [RH] }", "Pessoal: {}");
    Console(&world).move_to("bia@x.com", &["Loja 12"]);
    assert_only_held(
        &world,
        &["undo-edit:1234:Pessoal", "undo-edit:1234:bia@x.com"],
    );
}

#[test]
fn where_both_sides_changed_a_field_the_manifests_win_once_that_is_accepted() {
    for world in [undoing(), keeping()] {
        Console(&world).move_to("ana@x.com", &[]);
        world.edit(
            "horus.yaml",
            "ana@x.com: { groups: [Loja 12]",
            "ana@x.com: { groups: [Loja 15]",
        );
        assert_only_held(&world, &[ANA]);
        world.apply(&["--allow", ANA]);
        assert_eq!(groups_of(&world, "ana@x.com").unwrap(), "Loja 15");
    }
}

#[test]
fn a_change_waits_if_with_a_held_edit_it_shows_what_nobody_approved() {
    let world = undoing();
    Console(&world).delete_group("Loja 15");
    // Without her group's filter, her own desk would show Eva every row.
    let eva = "      eva@x.com: { groups: [Loja 15], desks: [Financeiro] }\n      ana@";
    world.edit("horus.yaml", "      ana@", eva);
    world.edit("horus.yaml", "[Loja 12, Pessoal]", "[Loja 12]");
    apply(&world, &[]).code(3);
    assert_eq!(groups_of(&world, "eva@x.com"), None);
    assert_eq!(groups_of(&world, "bia@x.com").unwrap(), "Loja 12");
    assert_only_held(&world, &["undo-edit:1234:Loja 15"]);

    world.apply(&["--allow", "undo-edit:1234:Loja 15"]);
    for login in ["caio@x.com", "eva@x.com"] {
        assert_eq!(groups_of(&world, login).unwrap(), "Loja 15");
    }
}

#[test]
fn many_people_added_in_the_console_wait_for_mass_removal_and_a_leaver_does_not() {
    let world = undoing();
    for n in 0..5 {
        Console(&world).add(&format!("p{n}@x.com"), &["Loja 12"]);
    }
    world.edit(
        "horus.yaml",
        "      davi@x.com: { groups: [Loja 15] }\n",
        "",
    );
    apply(&world, &[]).code(3);
    assert_eq!(groups_of(&world, "davi@x.com"), None);
    assert!(groups_of(&world, "p0@x.com").is_some());
    assert_only_held(&world, &["mass-removal:1234"]);
}

#[test]
fn the_next_export_does_not_bring_back_someone_who_was_removed_in_the_console() {
    for world in [undoing(), keeping()] {
        let with_everyone = world.read("horus.yaml");
        Console(&world).remove("ana@x.com");
        world.edit("horus.yaml", "      ana@x.com: { groups: [Loja 12] }\n", "");
        world.edit(
            "horus.yaml",
            "      davi@x.com: { groups: [Loja 15] }\n",
            "",
        );
        world.apply(&[]);
        world.write("horus.yaml", with_everyone);
        apply(&world, &[])
            .code(3)
            .says("was last removed in the console");
        assert!(
            groups_of(&world, "davi@x.com").is_some(),
            "the manifests removed him"
        );
        assert_only_held(&world, &[ANA]);
        world.apply(&["--allow", ANA]);
    }
}

#[test]
fn someone_whom_a_review_removed_is_not_added_again() {
    let world = undoing();
    let with_ana = world.read("horus.yaml");
    let decisions =
        "tenant,login,decision,note,reviewer,date\n1234,ana@x.com,remover,,Rita,2026-01-05\n";
    world.write("reviews/2026-01-05-001-loja.csv", decisions);
    world.edit("horus.yaml", "      ana@x.com: { groups: [Loja 12] }\n", "");
    world.apply(&[]);
    world.commit();
    world.write("horus.yaml", with_ana);
    let diff = world.run(&["diff", "--base", "HEAD", "--format", "json"]);
    assert_eq!(
        diff.code(3).says("decision of an access review").risks(),
        [ANA]
    );
    assert_only_held(&world, &[ANA]);
    world.apply(&["--allow", ANA]);
}

#[test]
fn a_saved_plan_sends_its_part_and_later_what_is_accepted() {
    let world = undoing();
    Console(&world).move_to("bia@x.com", &["Loja 12"]);
    world.edit(
        "horus.yaml",
        "bia@x.com: {",
        "bia@x.com: { hide_apps: [Margens],",
    );
    let accept = "--allow=undo-edit:1234:bia@x.com";
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("plan.json");
    let file = file.to_str().unwrap();
    world.run(&["plan", "--out", file]).code(3);
    for _ in 0..2 {
        world.run(&["apply", "--plan", file]).code(3);
    }
    assert_eq!(world.writes(), ["PUT /tenant/users"]);
    assert_eq!(groups_of(&world, "bia@x.com").unwrap(), "Loja 12");

    world.edit("horus.yaml", "[Margens]", "[]");
    world.run(&["plan", "--out", file]).code(3);
    world.run(&["apply", "--plan", file, accept]).code(0);
    world.assert_converged();
}

#[test]
#[ignore = "needs script; .ci/run runs it"]
fn an_edit_is_undone_if_that_is_accepted_at_the_prompt() {
    let world = undoing();
    Console(&world).remove("ana@x.com");
    crate::reconcile::waiting::at_the_prompt(&world, "apply", || {}).code(0);
    world.assert_converged();
}

#[test]
fn a_function_right_that_was_taken_away_is_not_given_back() {
    let world = undoing();
    let functions = "Pessoal: { functions: { suites: [bi], allow: { bi_app: [read, update] } },";
    world.edit("horus.yaml", "Pessoal: {", functions);
    world.apply(&[]);
    Console(&world).edit("[read, update]", "[read]");
    assert_only_held(&world, &["undo-edit:1234:Pessoal"]);
    world.apply(&["--allow", "undo-edit:1234:Pessoal"]);
}

#[test]
fn a_hold_that_ends_with_another_edit_is_sent_by_the_next_run() {
    let world = undoing();
    Console(&world).add_group("Extra");
    Console(&world).move_to("ana@x.com", &["Loja 12", "Extra"]);
    world.edit("horus.yaml", "[Loja 12] }", "[Loja 15] }");
    let run = apply(&world, &["--allow=delete-group:1234:Extra"]).code(3);
    assert!(run.risks().contains(&ANA.into()));
    world.apply(&[]);
    assert_eq!(groups_of(&world, "ana@x.com").unwrap(), "Loja 15");
}

#[test]
fn a_name_that_is_not_sent_gets_no_warning() {
    for (world, code) in [(undoing(), 3), (keeping(), 0)] {
        world.edit("horus.yaml", "ana@x.com: {", "ana@x.com: { name: Ana,");
        world.apply(&[]);
        Console(&world).remove("ana@x.com");
        let plan = world.run(&["plan"]).code(code);
        plan.never_says("platform-rename");
        let accepted = world.run(&["plan", "--allow", ANA]).code(0);
        assert_eq!(accepted.to_string().contains("platform-rename"), code == 3);
    }
}
