//! A marker in every token, secret and live value reaches no output and no file.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm, Options, Quirk};
use serde_json::json;

use super::scenario::{Scenario, call};
use crate::support::{Run, World};

const MARKER: &str = "zq7marker";

const MANIFEST: &str = "\
variables:
  API_KEY: { secret: API_KEY }
  PLAIN: declared
keep: [variables]
credentials:
  ERP: { hostname: db, database: { secret: BASE }, password: { secret: ERP } }
users:
  ana@x.com:
    password: { secret: ANA }
    desks: [Comercial]
    tables: { Vendas: { filters: { LOJA: 1 } } }";

/// Every command but `sandbox`, which has a test of its own. A test fails if another is added.
const COMMANDS: &[&[&str]] = &[
    &["validate"],
    &["plan", "--out", "plan.json"],
    &["plan", "--base", "HEAD"],
    &["diff", "--base", "HEAD"],
    &["access"],
    &["access", "--live"],
    &["review", "--out", ".scratch"],
    &["status"],
    &["doctor"],
    &["import", ".scratch"],
    &["apply", "--plan", "plan.json"],
    &["apply", "--yes", "--resend", "--load"],
    &["apply", "--yes", "--sandbox"],
    &["pull"],
    &["snapshot"],
    &["history"],
    &["access", "--at=2999-01-01"],
    &["load"],
    &["upgrade", "--yes", "--allow=open-table:*"],
    &["upgrade", "--dry-run", "--mirror"],
    &["login-url", "--tenant", "1234", "--user", "ana@x.com"],
    &["init", ".scratch", "--ci", "github"],
    &["why", "--tenant=1234", "--user=ana@x.com", "--table=Vendas"],
    &[
        "why",
        "--tenant=1234",
        "--user=ana@x.com",
        "--table=Vendas",
        "--live",
    ],
    &["catalogue"],
    &["schema"],
    &["completions", "bash"],
    &["help"],
];

fn marked_world() -> World {
    let mut world = World::with(Options {
        client_token: format!("client-{MARKER}"),
        token_prefix: format!("{MARKER}-"),
        load_time: Duration::ZERO,
        forms: Forms::from(GrantForm::Absent).with(Quirk::EchoingErrors),
        ..Options::default()
    });
    for name in ["AGENT_TOKEN", "API_KEY", "BASE", "ERP", "ANA"] {
        world.set_env(
            &format!("HORUS_SECRET_{name}"),
            &format!("{MARKER}\"{name}"),
        );
    }
    world.declare(MANIFEST);
    // Each `apply` undoes a host that was entered by hand.
    let tomorrow = crate::support::today().tomorrow().unwrap();
    let allow = format!("allow: {{ 'data-source:1234': {tomorrow} }}\ntenants:");
    world.edit("horus.yaml", "tenants:", &allow);
    world.commit();
    world
}

/// Live values that no manifest holds, as a customer would enter them.
fn edit_by_hand(world: &World) {
    let variables = json!([
        { "key": "PLAIN", "value": format!("{MARKER}-plain") },
        { "key": "KEPT", "value": format!("{MARKER}-kept") },
    ]);
    let id = world.snapshot("1234").id;
    let body = json!({ "id": id, "ativo": true, "development_variables": variables });
    call(world, "PUT /tenants", body)();
    let credentials = world.by_hand("1234", "GET", "/tenant/credentials", json!(null));
    let path = format!("/tenant/credentials/{}", credentials["data"][0]["id"]);
    let fields =
        json!({ "hostname": format!("{MARKER}-host"), "extra": format!("{MARKER}-extra") });
    world.by_hand("1234", "PUT", &path, json!({ "fields": fields }));
}

/// `--format` with each value that the command's help offers, or nothing if it has no such flag.
fn formats(world: &World, command: &str) -> Vec<Option<String>> {
    let help = world.run(&[command, "-h"]).stdout;
    let Some((_, flag)) = help.split_once("--format <") else {
        return vec![None];
    };
    let values = flag
        .split_once("values:")
        .unwrap()
        .1
        .split(']')
        .next()
        .unwrap();
    let flag = |value: &str| Some(format!("--format={}", value.trim()));
    values.split(',').map(flag).collect()
}

fn assert_no_marker_in(folder: &Path) {
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            assert_no_marker_in(&path);
        } else {
            let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
            assert!(
                !text.contains(MARKER),
                "{} holds the marker",
                path.display()
            );
        }
    }
}

/// Returns each command's words with its run.
fn run_everything(world: &World) -> Vec<(String, Run)> {
    let mut runs = Vec::new();
    let mut versions = [4, 3].into_iter().cycle();
    for &command in COMMANDS {
        for format in formats(world, command[0]) {
            edit_by_hand(world);
            if command[0] == "upgrade" {
                // Another version each time, so that none of these runs has nothing to do.
                world
                    .sandbox
                    .set_current_version(versions.next().unwrap())
                    .unwrap();
            }
            let words: Vec<_> = ["-vvv"]
                .iter()
                .chain(command)
                .copied()
                .chain(format.as_deref())
                .collect();
            let run = world.run(&words).never_says(MARKER);
            runs.push((words.join(" "), run));
            assert_no_marker_in(world.path());
            let _ = fs::remove_dir_all(world.path().join(".scratch"));
        }
    }
    runs
}

#[test]
fn every_command_is_covered() {
    let help = World::new().run(&["--help"]).stdout;
    let section = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next();
    let lines = section
        .unwrap()
        .lines()
        .filter(|line| !line.starts_with("   "));
    let listed = lines.filter_map(|line| line.split_whitespace().next());
    let covered = COMMANDS.iter().map(|command| command[0]).chain(["sandbox"]);
    assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(covered));
}

#[test]
fn no_command_shows_a_marker_when_all_goes_well() {
    let world = marked_world();
    world
        .apply(&["-vvv"])
        .says("POST /tenants 20")
        .never_says(MARKER);
    let runs = run_everything(&world);
    assert!(
        runs.iter()
            .any(|(words, _)| words.ends_with("--format=csv"))
    );
    for (words, run) in runs {
        assert_eq!(run.status, Some(0), "{words}: {run}");
    }
    world.apply(&[]);
}

#[test]
fn no_command_shows_a_marker_with_a_tenant_token() {
    let mut world = marked_world();
    world.apply(&[]);
    world.unset_env("HORUS_CLIENT_TOKEN");
    world.set_env("HORUS_TENANT_TOKEN", &world.snapshot("1234").token);
    let runs = run_everything(&world);
    assert!(
        runs.iter()
            .any(|(_, run)| run.stderr.contains("GET /tenant 200"))
    );
}

#[test]
fn the_served_sandbox_shows_no_marker_of_its_environment() {
    let world = marked_world();
    let mut command = world.command(&["sandbox", "-vvv", "--state", "state.json"]);
    let mut server = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // It prints once it is serving.
    server
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut [0])
        .unwrap();
    crate::support::send_signal(server.id(), "TERM");
    Run::from(server.wait_with_output().unwrap())
        .says("HORUS_CLIENT_TOKEN=")
        .never_says(MARKER);
    assert_no_marker_in(world.path());
}

#[test]
fn no_command_shows_a_marker_when_the_server_echoes_it() {
    let world = marked_world();
    world.apply(&[]);
    for only_writes in [true, false] {
        let refuse = || Fault::before(Failure::Status(400));
        world
            .sandbox
            .set_faults(move |r| (r.is_write() || !only_writes).then(refuse));
        let runs = run_everything(&world);
        let refused = runs
            .iter()
            .filter(|(_, run)| run.to_string().contains("HTTP 400"));
        let refused: BTreeSet<_> = refused
            .filter_map(|(words, _)| words.split(' ').nth(1))
            .collect();
        let writers = BTreeSet::from(["apply", "load", "login-url", "upgrade"]);
        assert!(refused.is_superset(&writers), "{refused:?}");
    }
}

#[test]
fn no_refused_request_of_an_onboarding_shows_a_marker() {
    let clean = marked_world();
    clean.run(&Scenario::APPLY).code(0);
    for number in 1..=clean.sandbox.log().len() {
        let world = marked_world();
        // The web page is tried again, and the error that follows is final.
        world
            .sandbox
            .set_faults(move |r| match r.number.checked_sub(number) {
                Some(0) => Some(Fault::before(Failure::Html(502))),
                Some(1) => Some(Fault::before(Failure::Status(400))),
                _ => None,
            });
        world
            .run(&[&Scenario::APPLY[..], &["-vvv"]].concat())
            .never_says(MARKER);
        assert_no_marker_in(world.path());
    }
}

#[test]
fn the_apis_code_and_its_harmless_words_survive_an_echo() {
    let mut world = marked_world();
    world.set_env("HORUS_SECRET_AGENT_TOKEN", &format!("invalid-{MARKER}"));
    let run = world.run(&["apply", "--yes"]).code(1);
    run.says("POST /tenants")
        .says("HTTP 400, ")
        .never_says(MARKER);
}
