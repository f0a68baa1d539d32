//! A marker in every token, secret and live value reaches no output and no file.

use std::fs;
use std::path::Path;

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm, Options, Quirk};
use serde_json::json;

use super::scenario::Scenario;
use crate::support::World;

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

/// Every command that reads manifests or the API. The test fails if another is added.
const COMMANDS: [&[&str]; 11] = [
    &["validate"],
    &["plan", "--out", "plan.json"],
    &["plan", "--base", "HEAD"],
    &["diff", "--base", "HEAD"],
    &["access"],
    &["access", "--live"],
    &["status"],
    &["import", ".imported"],
    &["apply", "--yes", "--resend"],
    &["load"],
    &["upgrade", "--yes"],
];

/// These print a token on purpose, or touch neither tokens nor secrets.
const EXEMPT: [&str; 6] = [
    "login-url",
    "sandbox",
    "schema",
    "completions",
    "init",
    "help",
];

fn marked_world() -> World {
    let mut world = World::with(Options {
        client_token: format!("client-{MARKER}"),
        token_prefix: format!("{MARKER}-"),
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
    let (status, _) = world
        .sandbox
        .call(world.sandbox.client_token(), "PUT", "/tenants", body);
    assert_eq!(status, 200);
    let credentials = world.by_hand("1234", "GET", "/tenant/credentials", json!(null));
    let path = format!("/tenant/credentials/{}", credentials["data"][0]["id"]);
    let fields =
        json!({ "hostname": format!("{MARKER}-host"), "extra": format!("{MARKER}-extra") });
    world.by_hand("1234", "PUT", &path, json!({ "fields": fields }));
}

/// The values after `--format` in a command's help.
fn formats(world: &World, command: &str) -> Vec<Vec<&'static str>> {
    let help = world.run(&[command, "--help"]).stdout;
    let offered = |format: &&str| help.contains("--format") && help.contains(*format);
    let others = ["json", "markdown", "csv"].into_iter().filter(offered);
    others
        .map(|format| vec!["--format", format])
        .chain([Vec::new()])
        .collect()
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

fn run_everything(world: &World, before_each: impl Fn()) {
    for command in COMMANDS {
        for format in formats(world, command[0]) {
            before_each();
            world
                .run(&[command, &format, &["-vvv"]].concat())
                .never_says(MARKER);
            assert_no_marker_in(world.path());
            let _ = fs::remove_dir_all(world.path().join(".imported"));
        }
    }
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
    for name in lines.filter_map(|line| line.split_whitespace().next()) {
        let covered = COMMANDS.iter().any(|command| command[0] == name);
        assert!(
            covered || EXEMPT.contains(&name),
            "add {name} to the marker test"
        );
    }
}

#[test]
fn no_command_shows_a_marker_when_all_goes_well() {
    let world = marked_world();
    world
        .apply(&["-vvv"])
        .says("POST /tenants 20")
        .never_says(MARKER);
    run_everything(&world, || edit_by_hand(&world));
    world.apply(&[]);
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
        run_everything(&world, || edit_by_hand(&world));
    }
}

#[test]
fn no_refused_request_of_an_onboarding_shows_a_marker() {
    let clean = marked_world();
    clean.run(&Scenario::APPLY).code(0);
    for number in 1..=clean.sandbox.log().len() {
        let world = marked_world();
        let refuse = || Fault::before(Failure::Status(400));
        world
            .sandbox
            .set_faults(move |r| (r.number == number).then(refuse));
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
