//! `diff --base`: the report between two revisions, wherever it runs and whatever the base holds.

use std::fs;

use super::*;

#[test]
fn it_needs_no_token_secret_or_network_and_leaves_no_trace() {
    let mut world = store();
    for name in [
        "CLIENT_TOKEN",
        "SECRET_AGENT_TOKEN",
        "SECRET_API_KEY",
        "SECRET_ERP",
    ] {
        world.unset_env(&format!("HORUS_{name}"));
    }
    edit(&world, UNFILTER);
    let run = diff(&world, "json").code(3);
    assert_eq!(run.changes(), ["update user carla@x.com"]);
    assert_eq!(
        run.listed("access", &["user", "verdict"]),
        ["carla@x.com wider"]
    );
    assert_eq!(run.risks(), ["unfilter:1234:carla@x.com"]);
    diff(&world, "text")
        .code(3)
        .says("Vendas: LOJA = 12 → ALL ROWS");
    assert_eq!(world.sandbox.counts(), (0, 0));
    let status = world.git(&["status", "--short", "--ignored"]).stdout;
    assert_eq!(status, " M tenants/1234.yaml\n");
}

#[test]
fn exit_codes_follow_changes_and_consent() {
    let world = store();
    let detailed = ["diff", "--base", "HEAD", "--detailed-exitcode"];
    edit(&world, ("    users:", "    # Only a comment.\n    users:"));
    world.run(&detailed).code(0).says("no changes");
    edit(&world, UNFILTER);
    world.run(&detailed).code(3);
    world
        .run(&[&detailed[..], &["--allow", "unfilter:*"]].concat())
        .code(2);
    world
        .run(&["diff", "--base", "HEAD", "--allow", "unfilter:*"])
        .code(0);
}

#[test]
fn it_works_from_a_subfolder_and_for_one() {
    let world = store();
    fs::create_dir(world.path().join("bi")).unwrap();
    world.git(&["mv", "horus.yaml", "tenants", "bi"]);
    world.write("compose.yaml", "services: {}");
    world.commit();
    world.edit("bi/tenants/1234.yaml", UNFILTER.0, UNFILTER.1);
    for (folder, path) in [("", "bi"), ("bi", "."), ("bi/tenants", "..")] {
        let mut command = world.command(&["diff", path, "--base", "HEAD", "--format", "json"]);
        let output = command.current_dir(world.path().join(folder)).output();
        let run = Run::from(output.unwrap()).code(3);
        assert_eq!(run.changes(), ["update user carla@x.com"]);
    }
}

#[test]
fn against_a_base_with_no_manifests_everything_is_new() {
    let world = World::new();
    world.commit();
    world.declare(STORE);
    let run = diff(&world, "json").code(0).never_says("base-invalid");
    assert_eq!(run.changes()[0], "create tenant 1234");
    assert_eq!(run.listed("access", &["verdict"]), ["wider"; 4]);
}

#[test]
fn spreadsheets_are_read_as_they_were_at_the_base() {
    let world = World::example("fleet");
    world.commit();
    world.edit("people/2002.csv", "Gerente,02", "Gerente,01");
    world.commit();
    let run = world
        .run(&["diff", "--base", "HEAD~1", "--format", "json"])
        .code(0);
    assert_eq!(run.changes(), ["update user nelson@boavista.example"]);
    run.says("Vendas: LOJA = 02 → LOJA = 01");
}

#[test]
fn a_shallow_clone_is_told_a_fetch_that_works() {
    let (origin, clone) = (store(), World::new());
    origin.git(&["switch", "--create", "change"]);
    edit(&origin, UNFILTER);
    origin.commit();
    let address = format!("file://{}", origin.path().display());
    clone.git(&["clone", "--depth=1", &address, "."]);
    for base in ["origin/main", "HEAD~1"] {
        let arguments = ["diff", "--base", base, "--format", "json"];
        let report = clone.run(&arguments).code(1).says("shallow").json();
        let hint = report["problems"][0]["hint"].as_str().unwrap();
        let fetch = hint.split_once("run git ").unwrap().1.split(',').next();
        clone.git(&fetch.unwrap().split(' ').collect::<Vec<_>>());
        assert_eq!(clone.run(&arguments).risks(), ["unfilter:1234:carla@x.com"]);
    }
}

#[test]
fn an_unknown_revision_is_a_clear_error_with_nothing_written() {
    let world = store();
    for command in [
        &["diff"][..],
        &["plan", "--out", "plan.json"],
        &["apply", "--yes"],
    ] {
        let run = world.run(&[command, &["--base", "mian"]].concat()).code(1);
        run.says("the base mian is neither a Git revision nor a folder");
    }
    assert_eq!(world.sandbox.counts(), (0, 0));
    assert_eq!(world.git(&["status", "--short", "--ignored"]).stdout, "");
}

#[test]
fn a_deleted_file_leaves_its_tenant_unmanaged_and_is_held() {
    let world = live_store();
    fs::remove_file(world.path().join(FILE)).unwrap();
    for run in [
        diff(&world, "json"),
        world.plan(&["--base", "HEAD", "--changed"]),
    ] {
        let run = run.code(3).says("tenant 1234 is no longer managed");
        assert!(run.changes().is_empty());
        assert_eq!(run.risks(), ["unguard:1234"]);
    }
    diff(&world, "markdown").says("## ⛔ Held by 1 risk: 1 tenant is no longer managed\n");

    world.write(FILE, "tenants: [");
    diff(&world, "text").code(1).never_says("no longer managed");
}

const POLICY: &str = "policies:\n  - name: Own store only\n    who: { users: [carla@x.com] }\n    table: Vendas\n    require: { filter_on: [LOJA] }\n";

#[test]
fn no_consent_gets_past_a_policy() {
    let world = store();
    world.write("horus.yaml", format!("{SETTINGS}{POLICY}"));
    diff(&world, "text").code(0);
    edit(&world, UNFILTER);
    let arguments = [
        "diff",
        "--base",
        "HEAD",
        "--allow",
        "unfilter:*",
        "--format",
        "json",
    ];
    let run = world.run(&arguments).code(1).says("Own store only");
    assert_eq!(
        run.listed("problems", &["code", "file"]),
        [format!("policy {FILE}")]
    );
}

#[test]
fn an_edit_whose_effect_it_cannot_list_gets_a_warning() {
    let world = store();
    edit(&world, ("Produto BI", "Produto BI, version: 4"));
    let run = diff(&world, "markdown").code(0).says("`upgrade` does");
    run.says("## ⚠️ No changes: 1 warning\n");

    edit(&world, ("    users:", "    keep: [users]\n    users:"));
    world.commit();
    edit(&world, ("LOJA: 12 }", "LOJA: 12 }, hide_columns: [MARGEM]"));
    let run = diff(&world, "markdown").code(0).says("## ⚠️ To review");
    run.says(
        "### Who sees more\n\n- ? tenant 1234: the change to group Loja 12 may also reach people",
    );
}

#[test]
fn a_mistake_at_the_base_does_not_block_its_repair() {
    let world = store();
    edit(&world, ("users:", "usres:"));
    world.commit();
    edit(&world, ("usres:", "users:"));
    diff(&world, "text").code(0).says("the base has a mistake");
    diff(&world, "markdown").says("## ⚠️ To review: the base cannot be read in full;");
}

#[test]
fn a_new_warning_shows_once_though_the_tenant_expands_as_before() {
    let world = store();
    let lost = "Todos: { tables: { Metas: { deleted: true } }, desks";
    edit(&world, ("Todos: { desks", lost));
    let diff = || world.run(&["diff", "--base", "HEAD"]).code(0);
    diff().says("unused-override");
    world.commit();
    diff().never_says("unused-override");
}
