//! The files: where they are, and what happens when they are cut, damaged, merged or unwritable.

use std::fs;

use super::*;

/// An apply that has one removal and one other write to send.
fn remove_one_and_add_one(world: &World) -> Run {
    let users = "bia@x.com: { deleted: true }\n  caio@x.com: { groups: [Loja] }";
    world.declare(&STORE.replace("bia@x.com: { groups: [Loja] }", users));
    world.sandbox.clear_log();
    world.run(&["apply", "--yes"])
}

#[test]
fn a_tenant_that_has_not_changed_adds_nothing_and_plan_writes_nothing() {
    let world = World::having(STORE);
    let stored = world.read(&file(&world, "1234"));
    snapshot(&world);
    world.apply(&[]);
    move_to(&world, "ana@x.com", "Diretoria");
    let reads = fs::read(folder(&world).join("reads.jsonl")).unwrap();
    world.plan(&[]).code(0);
    assert_eq!(world.read(&file(&world, "1234")), stored);
    assert_eq!(fs::read(folder(&world).join("reads.jsonl")).unwrap(), reads);

    snapshot(&world);
    let added = world.read(&file(&world, "1234"));
    assert_eq!(added.strip_prefix(&stored).unwrap().lines().count(), 1);
}

#[test]
fn a_last_line_that_was_cut_is_trimmed_before_the_next() {
    let world = World::having(STORE);
    let (path, since) = (file(&world, "1234"), now());
    let sound = world.read(&path);
    remove(&world, "ana@x.com");
    snapshot(&world);
    let whole = world.read(&path);
    for (length, end) in [
        (sound.len() + 1, ""),
        (whole.len() - 9, "\n"),
        (whole.len() - 1, ""),
    ] {
        world.write(&path, format!("{}{end}", &whole[..length]));
        world.run(&["history"]).code(0);
        world.by_hand(
            "1234",
            "POST",
            "/tenant/groups",
            json!({ "nome": format!("G{length}") }),
        );
        snapshot(&world);
        let stored = world.read(&path);
        let mut added = stored.strip_prefix(&sound).unwrap().lines();
        assert!(added.all(|line| serde_json::from_str::<Value>(line).is_ok()));
        assert_eq!(
            told(&world, &["--since", &since, "--user", "ana@x.com"]).len(),
            1
        );
    }
}

#[test]
fn a_damaged_or_newer_file_is_left_alone_and_only_removals_go_out() {
    for (line, words) in [
        ("{\"format\":1,\"at\"", "line 2 of the history"),
        ("{\"format\":2,\"other\":[]}", "of a newer horus-sync"),
    ] {
        let world = World::having(STORE);
        let path = file(&world, "1234");
        world.edit(&path, "\n", &format!("\n{line}\n"));
        let (stored, name) = (world.read(&path), path.rsplit('/').next().unwrap());
        for command in [
            &["plan"][..],
            &["snapshot"],
            &["history"],
            &["access", "--at", &now()],
        ] {
            world.run(command).code(1).says(words).says(name);
        }
        let run = remove_one_and_add_one(&world).code(1);
        assert_eq!(run.stderr.matches(words).count(), 1, "{run}");
        assert_eq!(world.writes(), ["POST /tenant/users/delete"]);
        assert_eq!(world.read(&path), stored);
    }
}

#[test]
fn a_command_for_one_tenant_reads_no_other_tenants_file() {
    let world = World::new();
    world.declare_each(["1", "2"], STORE);
    world.apply(&[]);
    world.edit(&file(&world, "2"), "\n", "\ndamage\n");
    for command in ["plan", "history", "snapshot"] {
        world.run(&[command, "--tenant", "1"]).code(0);
    }
    assert_eq!(
        world.plan(&[]).code(1).statuses(),
        ["1 unchanged", "2 failed"]
    );
}

#[test]
fn a_history_that_cannot_be_saved_stops_every_write_but_removals() {
    let world = World::having(STORE);
    fs::remove_dir_all(world.path().join(".horus-sync/history")).unwrap();
    world.write(".horus-sync/history", "a file where the folder should be");
    let run = remove_one_and_add_one(&world).code(1);
    assert_eq!(
        run.stderr.matches("cannot save the history").count(),
        1,
        "{run}"
    );
    assert_eq!(world.writes(), ["POST /tenant/users/delete"]);

    world.declare_each(["new"], "");
    world
        .run(&["apply", "--yes"])
        .code(1)
        .says("cannot save the history");
    assert_eq!(world.sandbox.tenants(), ["1234"]);
    world.apply(&["--history", "elsewhere"]);
}

#[test]
fn each_address_has_its_own_history_beside_the_receipts() {
    let world = World::new();
    world.declare(STORE);
    let receipts = ["--receipts", "kept/receipts.json"];
    world
        .run(&[&["apply", "--yes", "--sandbox"], &receipts[..]].concat())
        .code(0);
    assert!(world.path().join("kept/history/sandbox").is_dir());
    assert!(!events(&world, &["--sandbox", "--history", "kept/history"]).is_empty());
    assert!(events(&world, &receipts).is_empty());
}

#[test]
fn a_new_tenant_does_not_inherit_the_history_of_its_id() {
    let world = World::new();
    let apply = || world.run(&["apply", "--yes", "--sandbox"]).code(0);
    world.declare(STORE);
    apply();
    fs::remove_file(world.path().join(".horus-sync/sandbox.json")).unwrap();
    apply();
    (world.run(&["plan", "--sandbox", "--detailed-exitcode"])).code(0);
    assert!(
        told(&world, &["--sandbox"])
            .iter()
            .all(|event| event.starts_with("apply"))
    );
}

#[test]
fn git_merges_two_appends_and_loses_neither() {
    let world = World::having(STORE);
    let since = now();
    world.commit();
    world.git(&["branch", "later"]);
    move_to(&world, "ana@x.com", "Diretoria");
    snapshot(&world);
    world.commit();

    // This side does not know of the first edit, and its lines come first in the merged file.
    world.git(&["switch", "--quiet", "later"]);
    remove(&world, "ana@x.com");
    snapshot(&world);
    world.commit();
    world.git(&["merge", "--quiet", "--no-edit", "main"]);
    assert_eq!(
        told(&world, &["--since", &since]),
        [
            "console: update user ana@x.com => ana@x.com wider",
            "console: delete user ana@x.com => ana@x.com narrower"
        ]
    );
    snapshot(&world).says("1 unchanged");
}

#[test]
fn a_damaged_history_removes_nobody_whom_the_console_may_have_added() {
    let world = World::having(&format!("console_edits: keep\n{STORE}"));
    world.by_hand(
        "1234",
        "POST",
        "/tenant/users",
        json!({ "login": "eva@x.com" }),
    );
    world.edit(&file(&world, "1234"), "\n", "\ndamage\n");
    world.sandbox.clear_log();
    world.run(&["apply", "--yes"]).code(1).says("is damaged");
    assert!(world.writes().is_empty());
}
