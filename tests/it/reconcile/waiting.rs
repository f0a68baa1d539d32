//! What happens in HorusBI while a plan waits: for a reviewer, at the prompt, or for another apply.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use horus_sync::sandbox::GrantForm;
use serde_json::{Value, json};

use crate::support::{Run, World};

const APPLY: [&str; 3] = ["apply", "--plan", "plan.json"];

/// The manifests own the groups' desks, and leave their filters to the console.
fn stores(ana: &str) -> World {
    stores_under(GrantForm::Structured, ana)
}

fn stores_under(form: GrantForm, ana: &str) -> World {
    let groups = |first: &str, second: &str| {
        format!(
            "groups:
  Loja 02: {{ desks: [Comercial], {first} }}
  Loja 12: {{ desks: [Comercial], {second} }}
  Todas: {{ desks: [Comercial] }}
users:
  ana@x.com: {{ groups: [{ana}] }}
  bia@x.com: {{ groups: [Loja 02] }}"
        )
    };
    let filter = |store| format!("tables: {{ Vendas: {{ filters: {{ LOJA: {store} }} }} }}");
    let world = World::new();
    world.sandbox.set_forms(form);
    world.declare(&groups(&filter("02"), &filter("12")));
    world.apply(&[]);
    world.sandbox.clear_log();
    world.declare(&groups("ignore: [tables]", "ignore: [tables]"));
    world
}

fn move_ana(world: &World, from: &str) {
    let ana = |group| format!("ana@x.com: {{ groups: [{group}]");
    world.edit("horus.yaml", &ana(from), &ana("Loja 12"));
}

fn clear_filter(world: &World, group: &str) {
    let groups = world.by_hand("1234", "GET", "/tenant/groups", Value::Null);
    let mut groups = groups["data"].as_array().unwrap().iter();
    let id = &groups.find(|each| each["nome"] == group).unwrap()["id"];
    let body = json!({ "id": id, "tables": [] });
    world.by_hand("1234", "PUT", "/tenant/groups", body);
}

/// As the first release wrote it.
fn drop_fingerprints(world: &World) {
    let mut plan: Value = serde_json::from_str(&world.read("plan.json")).unwrap();
    let tenant = plan["tenants"][0].as_object_mut().unwrap();
    tenant.remove("after").unwrap();
    world.write("plan.json", plan.to_string());
}

#[test]
fn a_plan_in_the_words_of_the_first_release_still_applies() {
    let world = World::having("users: {}");
    world.declare("users: { ana@x.com: { desks: [RH] } }");
    world.run(&["plan", "--out", "plan.json"]).code(0);
    drop_fingerprints(&world);
    let mut plan: Value = serde_json::from_str(&world.read("plan.json")).unwrap();
    plan["tenants"][0]["access"][0]["differences"] = json!([
        "tables with no grant: no access → ALL ROWS",
        "gains apps: Folha de Pagamento"
    ]);
    world.write("plan.json", plan.to_string());
    world.run(&APPLY).code(0);
    world.assert_converged();
}

#[test]
fn a_saved_plan_is_stale_when_someone_would_see_more_than_it_showed() {
    // From `Todas`, the plan shows a loss, and the fresh one has no line for Ana at all.
    for (form, from, is_old) in [
        (GrantForm::Structured, "Loja 02", false),
        (GrantForm::Structured, "Loja 02", true),
        (GrantForm::Structured, "Todas", false),
        (GrantForm::Structured, "Todas", true),
        (GrantForm::Sql, "Loja 02", false),
        (GrantForm::SqlFiltered, "Todas", false),
    ] {
        let world = stores_under(form, from);
        move_ana(&world, from);
        world.run(&["plan", "--out", "plan.json"]).code(0);
        if is_old {
            drop_fingerprints(&world);
        }
        clear_filter(&world, "Loja 12");
        let run = world.run(&[&APPLY[..], &["--allow", "unfilter:*"]].concat());
        run.code(1)
            .says("was saved: ana@x.com would get other access than it showed");
        assert_eq!(world.writes(), [""; 0]);
    }
}

#[test]
fn an_edit_that_reaches_nobody_in_the_plan_leaves_it_fresh() {
    for is_old in [false, true] {
        let world = stores("Todas");
        move_ana(&world, "Todas");
        world.run(&["plan", "--out", "plan.json"]).code(0);
        if is_old {
            drop_fingerprints(&world);
        }
        clear_filter(&world, "Loja 02");
        world.run(&APPLY).code(0).says("1 applied");
        world.assert_converged();
    }
}

#[test]
fn a_new_member_of_a_group_that_gains_makes_a_saved_plan_stale() {
    let group = |desks| {
        format!("groups:\n  G: {{ desks: [{desks}] }}\nusers:\n  ana@x.com: {{ ignore: [groups] }}")
    };
    let world = World::having(&group("Comercial"));
    world.declare(&group("Comercial, RH"));
    world.run(&["plan", "--out", "plan.json"]).code(0);
    let groups = world.by_hand("1234", "GET", "/tenant/groups", Value::Null);
    let mut groups = groups["data"].as_array().unwrap().iter();
    let id = &groups.find(|each| each["nome"] == "G").unwrap()["id"];
    let body = json!({ "login": "ana@x.com", "groups": [id] });
    world.by_hand("1234", "PUT", "/tenant/users", body);
    let run = world.run(&APPLY).code(1);
    run.says("ana@x.com would get other access");
    assert_eq!(world.writes(), [""; 0]);
}

/// Runs the command on a terminal, does `meanwhile` at its last question, and says yes to all.
pub fn at_the_prompt(world: &World, command: &str, meanwhile: impl FnOnce()) -> Run {
    let command = format!("'{}' {command}", env!("CARGO_BIN_EXE_horus-sync"));
    let mut script = world.program("script");
    script.args(["--quiet", "--return", "--command", &command, "/dev/null"]);
    let script = script.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = script.spawn().unwrap();
    let (mut keys, mut screen) = (child.stdin.take().unwrap(), Vec::new());
    let mut meanwhile = Some(meanwhile);
    for byte in BufReader::new(child.stdout.take().unwrap()).bytes() {
        screen.push(byte.unwrap());
        if screen.ends_with(b"[y/N] ") {
            if screen.ends_with(b"1 tenant? [y/N] ") {
                meanwhile.take().unwrap()();
            }
            keys.write_all(b"y\n").unwrap();
        }
    }
    Run {
        status: child.wait().unwrap().code(),
        stdout: String::from_utf8(screen).unwrap(),
        stderr: String::new(),
    }
}

#[test]
#[ignore = "needs script; .ci/run runs it"]
fn a_prompt_reads_again_and_sends_no_more_than_it_showed() {
    for command in ["apply", "upgrade"] {
        let world = stores("Todas");
        if command == "upgrade" {
            world.sandbox.set_current_version(4).unwrap();
        }
        move_ana(&world, "Todas");
        let run = at_the_prompt(&world, command, || clear_filter(&world, "Loja 12"));
        run.code(1)
            .says("was shown: ana@x.com would get other access");
        assert_eq!(world.writes(), [""; 0], "{command}");
    }
}

#[test]
#[ignore = "needs script; .ci/run runs it"]
fn a_risk_that_is_accepted_at_the_prompt_stays_accepted() {
    let world = stores("Loja 02");
    world.edit("horus.yaml", "[Loja 02] }", "[Todas] }");
    let run = at_the_prompt(&world, "apply", || clear_filter(&world, "Loja 12"));
    run.code(0).says("Accept unfilter:1234:ana@x.com?");
    world.assert_converged();
}

#[test]
fn a_second_apply_waits_and_plans_only_when_the_first_has_ended() {
    let world = World::having("groups: {}");
    world.declare("groups:\n  Loja 12: {}");
    let lock = std::fs::File::create(world.path().join(".horus-sync/receipts.json.run.lock"));
    let lock = lock.unwrap();
    lock.lock().unwrap();
    let start = || {
        let mut command = world.command(&["apply", "--yes"]);
        let command = command.stdout(Stdio::null()).stderr(Stdio::piped());
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        stderr.read_line(&mut line).unwrap();
        assert_eq!(
            line,
            "Waiting up to 15 min for another apply or upgrade. Ctrl-C stops.\n"
        );
        child
    };
    let children = [start(), start()];
    #[cfg(unix)]
    {
        let mut third = start();
        // Not INT, which a test that was started in the background has been told to ignore.
        crate::support::send_signal(third.id(), "TERM");
        assert!(!third.wait().unwrap().success());
    }
    assert_eq!(world.sandbox.counts(), (0, 0));
    world.run(&["plan"]).code(0);
    drop(lock);
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(world.writes(), ["POST /tenant/groups"]);
    world.assert_converged();
}
