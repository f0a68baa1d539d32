//! `diff` finds its base after a move, through a submodule, and inside a Git hook.

use std::fs;

use super::*;

const RISK: [&str; 1] = ["unfilter:1234:carla@x.com"];

fn diff_of(world: &World, path: &str) -> Run {
    world.run(&["diff", path, "--base", "HEAD", "--format", "json"])
}

fn move_manifests(world: &World, from: &str, to: &str) {
    fs::create_dir_all(world.path().join(to)).unwrap();
    for name in ["horus.yaml", "tenants"] {
        let [old, new] = [from, to].map(|folder| world.path().join(folder).join(name));
        fs::rename(old, new).unwrap();
    }
}

#[test]
fn a_moved_folder_is_followed() {
    let world = store();
    for (from, to) in [(".", "bi"), ("bi", "ops/access"), ("ops/access", ".")] {
        move_manifests(&world, from, to);
        let file = format!("{to}/{FILE}");
        world.edit(&file, UNFILTER.0, UNFILTER.1);
        let run = diff_of(&world, to).code(3).never_says("base-invalid");
        assert_eq!(run.changes(), ["update user carla@x.com"], "{from} to {to}");
        assert_eq!(run.json()["guards"], json!([]));
        world.edit(
            &file,
            "carla@x.com: { groups: [Todos]",
            "carla@x.com: { groups: [Todos, Loja 12]",
        );
        world.commit();
    }
}

#[test]
fn a_renamed_file_is_followed_and_a_folder_that_stays_is_no_base() {
    let world = World::new();
    world.declare(STORE);
    world.commit();
    world.write("new/horus.yaml", world.read("horus.yaml"));
    assert_eq!(diff_of(&world, "new").changes()[0], "create tenant 1234");
    world.git(&["mv", "horus.yaml", "access.yaml"]);
    world.edit("access.yaml", UNFILTER.0, UNFILTER.1);
    assert_eq!(diff_of(&world, "access.yaml").code(3).risks(), RISK);
}

#[test]
fn a_submodule_is_read_at_the_commit_that_the_base_has() {
    let (inner, outer) = (store(), World::new());
    outer.commit();
    let address = inner.path().to_str().unwrap();
    outer.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        address,
        "bi",
    ]);
    outer.commit();
    outer.edit(&format!("bi/{FILE}"), UNFILTER.0, UNFILTER.1);
    outer.git(&["-C", "bi", "commit", "--all", "--message=Unfilter"]);
    for path in ["bi", "bi/tenants"] {
        assert_eq!(diff_of(&outer, path).code(3).risks(), RISK, "{path}");
    }

    let unknown = format!("160000,{},bi", "1".repeat(40));
    outer.git(&["update-index", "--cacheinfo", &unknown]);
    outer.git(&["commit", "--message=A commit that this clone lacks"]);
    for path in ["bi", "."] {
        diff_of(&outer, path)
            .code(1)
            .says("this clone lacks commit 1111");
    }
}

#[test]
fn gits_variables_do_not_mislead_it() {
    let mut world = store();
    move_manifests(&world, ".", "bi");
    world.commit();
    world.edit(&format!("bi/{FILE}"), UNFILTER.0, UNFILTER.1);
    let git_dir = world.path().join(".git").display().to_string();
    let variables = [
        ("GIT_DIR", ".git"),
        ("GIT_DIR", &git_dir),
        ("GIT_WORK_TREE", "."),
        ("GIT_OBJECT_DIRECTORY", "elsewhere"),
    ];
    for (name, value) in variables {
        world.set_env(name, value);
        assert_eq!(
            diff_of(&world, "bi").code(3).changes(),
            ["update user carla@x.com"],
            "{name}"
        );
    }
    // A work tree that has no `.git` of its own is known only by these variables.
    fs::rename(&git_dir, world.path().join("bare")).unwrap();
    world.set_env("GIT_DIR", "bare");
    assert_eq!(diff_of(&world, "bi").code(3).risks(), RISK);
}
