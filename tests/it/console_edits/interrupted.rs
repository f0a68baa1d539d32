//! What an interrupted apply leaves behind is no console edit.

use super::*;
use crate::resilience::interruption::signal_at;

/// Both groups swap their stores, so each is first written with filters that leave no row.
fn swap_stores(world: &World) {
    let text = world.read("horus.yaml").replace("LOJA: 12", "LOJA: x");
    let text = text
        .replace("LOJA: 15", "LOJA: 12")
        .replace("LOJA: x", "LOJA: 15");
    let ana = "eva@x.com: { groups: [Loja 12] }\n      ana@x.com: { groups: [Loja 15] }";
    world.write(
        "horus.yaml",
        text.replace("ana@x.com: { groups: [Loja 12] }", ana),
    );
}

#[test]
fn the_next_run_finishes_our_writes_and_leaves_the_edits() {
    for (mode, code) in [("undo", 3), ("keep", 0)] {
        let stage = || {
            let world = stores(GrantForm::Structured, &format!("console_edits: {mode}"));
            Console(&world).edit("LOJA: 12 } }", "LOJA: 12 }, hide_columns: [MARGEM] }");
            swap_stores(&world);
            world
        };
        let contents = |world: &World| {
            let tenant = world.snapshot("1234");
            let groups = tenant.groups.iter().map(|group| &group.rights);
            let members = tenant
                .users
                .iter()
                .map(|(login, user)| (login, &user.groups));
            format!("{:?} {:?}", groups.collect_vec(), members.collect_vec())
        };
        let whole = stage();
        assert!(
            whole
                .plan(&[])
                .listed("changes", &["split"])
                .contains(&"true".into())
        );
        apply(&whole, &[]).code(code);
        assert!(contents(&whole).contains("MARGEM"));
        for write in 1..=whole.writes().len() {
            let world = stage();
            signal_at(&world, &["apply", "--yes"], write, "KILL");
            let run = apply(&world, &[]).code(code);
            assert_eq!(
                run.listed("console_edits", &["name"]),
                ["Loja 12"],
                "{write}"
            );
            assert_eq!(contents(&world), contents(&whole), "{mode}, write {write}");
            world.run(&["plan", "--detailed-exitcode"]).code(code);
        }
    }
}

#[test]
fn an_edit_made_after_the_interruption_is_still_an_edit() {
    let world = undoing();
    swap_stores(&world);
    signal_at(&world, &["apply", "--yes"], 1, "KILL");
    Console(&world).remove("ana@x.com");
    apply(&world, &[]).code(3);
    assert!(groups_of(&world, "eva@x.com").is_some());
    assert_only_held(&world, &["undo-edit:1234:ana@x.com"]);
}

#[test]
fn a_removal_of_ours_is_not_taken_for_the_consoles() {
    let world = undoing();
    let with_davi = world.read("horus.yaml");
    world.edit(
        "horus.yaml",
        "      davi@x.com: { groups: [Loja 15] }\n",
        "",
    );
    signal_at(&world, &["apply", "--yes"], 1, "KILL");
    assert_eq!(groups_of(&world, "davi@x.com"), None);
    world.write("horus.yaml", with_davi);
    world.apply(&[]);
}
