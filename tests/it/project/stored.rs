//! What users stored with a release opens, whole. The samples in `stored/` are never edited.

use horus_sync::sandbox::{GrantForm, Options};

use crate::support::{World, copy, repository};

const SAMPLES: &str = "tests/it/project/stored/1";

/// Its folder has the samples, with the sandbox's state where `--sandbox` looks for it.
fn stored() -> World {
    let world = World::new();
    copy(&repository().join(SAMPLES), world.path());
    world.write(".horus-sync/sandbox.json", world.read("sandbox.json"));
    world
}

#[test]
fn manifests_and_sandbox_state_still_agree() {
    let world = stored();
    world
        .run(&["plan", "--sandbox", "--detailed-exitcode"])
        .code(0);
    world
        .run(&["status", "--sandbox"])
        .code(0)
        .says("5/5 loaded");
}

#[test]
fn a_saved_plan_still_applies() {
    let world = stored();
    world.edit("horus.yaml", "LOJA: [01, 02]", "LOJA: [01, 03]");
    world.edit("horus.yaml", "10.0.0.12", "10.0.0.13");
    world
        .run(&[
            "apply",
            "--sandbox",
            "--plan",
            "plan.json",
            "--allow=data-source:*",
        ])
        .code(0)
        .says("1 applied");
    world
        .run(&["plan", "--sandbox", "--detailed-exitcode"])
        .code(0);
}

#[test]
fn receipts_still_stand_in_for_grants_and_the_template() {
    let files = stored();
    let world = World::with(Options {
        state_file: Some(files.path().join("sandbox.json")),
        forms: GrantForm::Absent.into(),
        ..Options::default()
    });
    copy(files.path(), world.path());
    assert_eq!(world.plan(&[]).code(3).risks(), ["blind-write:1234"]);

    let receipts = world.read("receipts.json");
    let receipts = receipts.replace("http://127.0.0.1:8080/v1", world.sandbox.url());
    world.write(".horus-sync/receipts.json", receipts);
    world.assert_converged();
    let status = world.run(&["status", "--format", "json"]).code(0).json();
    assert_eq!(status["tenants"][0]["template"], 540);
}

#[test]
fn a_history_still_tells_its_events_its_states_and_a_console_edit() {
    let world = World::new();
    copy(
        &repository().join(SAMPLES).with_file_name("history-1"),
        world.path(),
    );
    world.write(".horus-sync/sandbox.json", world.read("sandbox.json"));
    let run = |words: &[&str]| {
        world.run(&[words, &["--sandbox", "--history=history", "--format=json"]].concat())
    };

    let history = run(&["history"]).code(0).json();
    let events = history["events"].as_array().unwrap();
    let sources = Vec::from_iter(events.iter().map(|event| &event["source"]));
    assert_eq!(sources, ["apply", "apply", "console", "apply"]);
    assert_eq!(events[1]["author"], "Rita Alves <rita@suaempresa.com.br>");
    assert_eq!(events[1]["changes"].as_array().unwrap().len(), 7);

    let sees_margin = |at| {
        let question = ["access", "--at", at, "--column=MARGEM", "--user=*@loja*"];
        run(&question).code(0).listed("users", &["user"])
    };
    let (ana, dora) = ("ana@lojaexemplo.com.br", "dora@lojaexemplo.com.br");
    assert_eq!(sees_margin("2027-01-08T12:48:03.1Z"), [ana, dora]);
    assert_eq!(sees_margin("2027-01-08"), [dora]);
    assert_eq!(
        run(&["plan"]).code(3).risks(),
        ["undo-edit:1234:bia@lojaexemplo.com.br"]
    );
}
