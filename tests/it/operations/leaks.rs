//! No token or secret is in what these commands print or keep, while they do real work and fail.

use horus_sync::sandbox::{Failure, Fault, Options, Quirk};

use super::*;

const MARKER: &str = "kx4marker";

const COMMANDS: [&[&str]; 4] = [
    &["load"],
    &["upgrade", "--yes", "--mirror"],
    &["status"],
    &["login-url", "--tenant", "1234", "--user", "ana@x.com"],
];

fn marked() -> World {
    let mut world = World::with(Options {
        client_token: format!("client-{MARKER}"),
        token_prefix: format!("{MARKER}-"),
        forms: Quirk::EchoingErrors.into(),
        ..Options::default()
    });
    world.set_env("HORUS_SECRET_ERP", &format!("{MARKER}-password"));
    world.declare("credentials: { ERP: { password: { secret: ERP } } }\nusers: { ana@x.com: {} }");
    world.apply(&["--load", "-vv"]).never_says(MARKER);
    world.sandbox.set_current_version(4).unwrap();
    world
}

#[test]
fn nothing_shows_whichever_request_is_refused_with_an_echo() {
    let paths = [
        "none",
        "/run",
        "/executions",
        "/apply",
        "/reload",
        "/tables",
        "/login",
    ];
    for (path, format) in paths.into_iter().zip(["text", "json"].into_iter().cycle()) {
        let world = marked();
        let refuse = || Fault::before(Failure::Status(400));
        world
            .sandbox
            .set_faults(move |r| r.path.contains(path).then(refuse));
        let runs = COMMANDS.map(|command| {
            let run = world.run(&[command, &["--format", format, "-vv"]].concat());
            run.never_says(MARKER).status
        });
        assert_eq!(runs.contains(&Some(1)), path != "none", "{path}");
        assert!(!world.read(".horus-sync/receipts.json").contains(MARKER));
    }
}

#[test]
fn an_agents_error_that_repeats_a_secret_is_withheld() {
    let world = marked();
    let code = format!("{MARKER}-password");
    world.sandbox.fail_next_load("1234", &code).unwrap();
    json(&world, &["load"]).code(1).never_says(MARKER);
    json(&world, &["status"])
        .code(0)
        .says("load_failed")
        .never_says(MARKER);
}

#[test]
fn the_link_goes_to_stdout_alone() {
    let run = marked().run(&[COMMANDS[3], &["-vv"]].concat()).code(0);
    let token = run
        .stdout
        .rsplit('/')
        .next()
        .unwrap()
        .split('?')
        .next()
        .unwrap();
    assert!(run.stderr.contains("POST /tenant/login") && !run.stderr.contains(token));
}
