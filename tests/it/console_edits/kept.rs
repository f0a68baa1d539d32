//! `console_edits: keep`.

use super::*;

#[test]
fn edits_stay_and_are_listed() {
    for form in FORMS {
        let world = stores(form, "console_edits: keep");
        let console = Console(&world);
        console.remove("ana@x.com");
        console.add_group("Estagiários");
        console.add("zeca@x.com", &["Estagiários"]);
        console.move_to("caio@x.com", &["Loja 12"]);
        let run = apply(&world, &[]).code(0);
        assert_eq!(run.statuses(), ["1234 unchanged"]);
        assert_eq!(
            edits(&run),
            [
                "kept create group Estagiários",
                "kept delete user ana@x.com",
                "kept update user caio@x.com",
                "kept create user zeca@x.com",
            ]
        );
        assert_eq!(world.writes(), [""; 0]);
        world.assert_converged();
        for format in ["text", "markdown"] {
            let run = world.run(&["plan", "--format", format]).code(0);
            run.says("Console edits that stay").says("zeca@x.com");
        }
    }
}

#[test]
fn changes_arrive_field_by_field_and_a_dropped_person_is_removed() {
    let world = keeping();
    let console = Console(&world);
    console.move_to("bia@x.com", &["Loja 12"]);
    console.move_to("davi@x.com", &["Loja 12"]);
    console.remove("ana@x.com");
    world.apply(&[]);
    for login in ["ana", "bia"] {
        let entry = format!("{login}@x.com: {{");
        world.edit(
            "horus.yaml",
            &entry,
            &format!("{entry} hide_apps: [Margens],"),
        );
    }
    world.edit(
        "horus.yaml",
        "      davi@x.com: { groups: [Loja 15] }\n",
        "",
    );
    world.apply(&[]);
    let tenant = world.snapshot("1234");
    assert_eq!(tenant.users["bia@x.com"].rights.hidden_apps.len(), 1);
    assert_eq!(groups_of(&world, "bia@x.com").unwrap(), "Loja 12");
    assert_eq!(groups_of(&world, "ana@x.com"), None);
    assert_eq!(groups_of(&world, "davi@x.com"), None);
}

#[test]
fn the_parts_of_one_grant_merge() {
    let world = keeping();
    Console(&world).edit("LOJA: 12 } }", "LOJA: 12 }, hide_columns: [MARGEM] }");
    world.edit("horus.yaml", "LOJA: 12", "LOJA: [12, 13]");
    world.apply(&[]);
    let grant = &rights_of(&world, "Loja 12").grants["Vendas"];
    assert!(grant.hidden_columns.contains("MARGEM"));
    assert_eq!(grant.filters[0].values, ["12", "13"]);
}

#[test]
fn an_edit_that_the_manifests_take_over_is_no_longer_one() {
    let world = keeping();
    Console(&world).add("zeca@x.com", &["Loja 12"]);
    let without = world.read("horus.yaml");
    world.edit(
        "horus.yaml",
        "      ana@",
        "      zeca@x.com: { groups: [Loja 12] }\n      ana@",
    );
    assert_eq!(edits(&apply(&world, &[]).code(0)), [""; 0]);
    world.write("horus.yaml", without);
    world.apply(&[]);
    assert_eq!(groups_of(&world, "zeca@x.com"), None);
}

#[test]
fn a_removal_by_name_wins_over_the_console() {
    let world = keeping();
    world.edit(
        "horus.yaml",
        "ana@x.com: { groups: [Loja 12] }",
        "ana@x.com: { deleted: true }",
    );
    world.apply(&[]);
    Console(&world).add("ana@x.com", &["Loja 12"]);
    world.apply(&[]);
    assert_eq!(groups_of(&world, "ana@x.com"), None);
}

#[test]
fn a_tenant_with_a_mistake_does_not_lose_the_people_that_it_keeps() {
    let world = keeping();
    Console(&world).add("zeca@x.com", &["Loja 12"]);
    world.edit(
        "horus.yaml",
        "      davi@x.com: { groups: [Loja 15] }\n",
        "",
    );
    world.edit("horus.yaml", "[RH]", "[RJ]");
    apply(&world, &[]).code(1);
    assert_eq!(groups_of(&world, "davi@x.com"), None);
    assert!(groups_of(&world, "zeca@x.com").is_some());
    world.edit("horus.yaml", "[RJ]", "[RH]");
    world.apply(&[]);
}

#[test]
fn policies_judge_the_result() {
    let world = keeping();
    let policy =
        "policies:\n  - { name: By store, table: Vendas, require: { filter_on: [LOJA] } }\n";
    world.write("horus.yaml", world.read("horus.yaml") + policy);
    world.assert_converged();
    Console(&world).move_to("bia@x.com", &["Pessoal"]);
    apply(&world, &[])
        .code(1)
        .says("By store")
        .says("bia@x.com");
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn going_back_to_undo_undoes_what_was_kept() {
    let world = keeping();
    Console(&world).move_to("ana@x.com", &["Loja 12", "Pessoal"]);
    Console(&world).remove("caio@x.com");
    world.apply(&[]);
    world.edit("horus.yaml", "console_edits: keep", "console_edits: undo");
    apply(&world, &[]).code(3);
    assert_eq!(groups_of(&world, "ana@x.com").unwrap(), "Loja 12");
    assert_only_held(&world, &["undo-edit:1234:caio@x.com"]);
}

#[test]
fn a_review_treats_the_key_as_a_guard() {
    let diff = |world: &World| world.run(&["diff", "--base", "HEAD", "--format", "markdown"]);
    let world = World::new();
    world.declare(STORES);
    world.commit();
    let blueprint = "blueprints:\n  open: { console_edits: keep }\n";
    world.declare(&format!("{STORES}extends: [open]"));
    world.write("horus.yaml", world.read("horus.yaml") + blueprint);
    diff(&world)
        .code(3)
        .says("unguard:1234")
        .says("console_edits");
    world.commit();

    // With a desk from the console, leaving her group would show Bia every row.
    let kept = world.read("horus.yaml");
    world.edit("horus.yaml", "[Loja 12, Pessoal]", "[]");
    diff(&world)
        .code(0)
        .never_says("✅")
        .says("which this tenant keeps");
    world.write("horus.yaml", &kept);
    world.edit(
        "horus.yaml",
        "      davi@x.com: { groups: [Loja 15] }\n",
        "",
    );
    diff(&world).code(0).says("✅");
    world.write("horus.yaml", kept.replace("edits: keep", "edits: undo"));
    diff(&world).code(0).says("✅").says("console_edits");
}

#[test]
fn any_other_word_is_an_error() {
    let world = World::new();
    world.declare("console_edits: kep");
    world.run(&["validate"]).code(1).says("did you mean keep?");
}
