//! `doctor --scratch` writes only where it may, and what it leaves is removed.

use std::process::Stdio;
use std::sync::mpsc;

use horus_sync::sandbox::{Failure, Fault, Flaw, Forms, GrantForm, Options};
use serde_json::json;

use super::{LOGIN, SCRATCH, as_vendor, examine, platform, results, under, whole};
use crate::support::{Run, World, send_signal};

#[test]
fn it_writes_nothing_to_a_tenant_that_is_not_fit() {
    let world = under(Forms::default());
    for (key, login, words) in [
        ("padaria", LOGIN, "does not cover 1 of"),
        ("padaria", "joana@padaria.example", "does not cover 1 of"),
        (
            "1234",
            "Suporte@suaempresa.com.br",
            "in the scratch tenant already",
        ),
        ("fechada", LOGIN, "is not active"),
        ("12345", LOGIN, "does not name exactly one"),
        ("*", LOGIN, "does not name exactly one"),
        ("1234", "a@x.com, b@x.com", "write one login"),
    ] {
        let run = world.run(&["doctor", "--yes", "--scratch", key, "--login", login]);
        run.code(1).says(words).never_says("joana");
    }
    let unasked = world.run(&SCRATCH).code(1);
    unasked.says("Create a group").says("pass --yes");
    world.write("horus.yaml", "settings: { protect: { usres: ['*'] } }");
    examine(&world).code(1).says("usres");
    std::fs::remove_file(world.path().join("horus.yaml")).unwrap();
    examine(&world)
        .code(1)
        .says("under settings.protect.users in horus.yaml");
    assert_eq!(world.writes(), [""; 0]);
}

/// Sends `signal` once the write with this number has taken effect.
fn interrupt(world: &World, write: usize, signal: &'static str) -> Run {
    let (tell, pid) = mpsc::channel();
    let pid = std::sync::Arc::new(std::sync::Mutex::new(pid));
    world.sandbox.set_faults(move |request| {
        let pid = pid.clone();
        let stop = move || send_signal(pid.lock().unwrap().recv().unwrap(), signal);
        (request.write_number == Some(write)).then(|| Fault::run_after(stop))
    });
    let mut command = world.command(&[&SCRATCH[..], &["--yes"]].concat());
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    tell.send(child.id()).unwrap();
    let run = child.wait_with_output().unwrap().into();
    world.sandbox.clear_faults();
    run
}

#[test]
fn after_a_kill_the_next_run_removes_what_was_left() {
    let world = under(Forms::default());
    let before = whole(&world);
    let usual = results(&examine(&world).code(0));
    let mut leftovers = 0;
    for write in (1..=world.writes().len()).step_by(4) {
        println!("killed at write {write}");
        assert_eq!(interrupt(&world, write, "KILL").status, None);
        leftovers += usize::from(whole(&world) != before);
        // Neither the login nor the receipts have to be those of the run that was killed.
        let next = [
            "doctor",
            "--scratch=1234",
            "--login=other@vendor.example",
            "--yes",
        ];
        let run = world.run(&[&next[..], &["--format=json", "--receipts=other.json"]].concat());
        assert_eq!(results(&run.code(0)), usual);
        assert_eq!(whole(&world), before);
    }
    assert!(leftovers > 5, "{leftovers}");
}

#[test]
fn ctrl_c_or_a_failure_removes_it_at_once() {
    let world = under(GrantForm::Absent);
    let before = whole(&world);
    examine(&world).code(0);
    let writes = world.writes().len();
    for write in (1..writes - 8).step_by(5) {
        interrupt(&world, write, "INT")
            .code(1)
            .says("error[interrupted]");
        assert_eq!(whole(&world), before, "Ctrl-C at write {write}");

        let fails = move |number| (number == Some(write)).then(|| Fault::after(Failure::Redirect));
        world
            .sandbox
            .set_faults(move |request| fails(request.write_number));
        examine(&world).code(1).says("api-redirect");
        assert_eq!(whole(&world), before, "a failure at write {write}");
    }
}

#[test]
fn lost_answers_change_no_result() {
    let world = under(GrantForm::Sql);
    let before = whole(&world);
    let usual = results(&examine(&world).code(0));
    let is_lost = |number: Option<usize>| number.is_some_and(|number| number % 3 == 1);
    (world.sandbox)
        .set_faults(move |r| is_lost(r.write_number).then(|| Fault::after(Failure::Drop)));
    let mut found = results(&examine(&world).code(0));
    found.insert("created-ids".into(), "holds".into());
    assert_eq!(found, usual);
    assert_eq!(whole(&world), before);
}

#[test]
fn a_user_who_cannot_be_removed_is_reported_and_found_again() {
    let world = under(Forms::default());
    let before = whole(&world);
    let is_removal = |path: &str| path == "/tenant/users/delete";
    (world.sandbox)
        .set_faults(move |r| is_removal(&r.path).then(|| Fault::before(Failure::Status(403))));
    examine(&world).code(1).says("which removes what is left");
    assert!(world.snapshot("1234").users.contains_key(LOGIN));
    world.sandbox.clear_faults();
    examine(&world)
        .code(0)
        .says("an earlier run of doctor left");
    assert_eq!(whole(&world), before);
}

#[test]
fn the_login_never_sees_an_app_and_keeps_no_right() {
    let world = under(Forms::default());
    world.sandbox.set_history(true);
    examine(&world).code(0);
    let tenants = world
        .sandbox
        .history()
        .into_iter()
        .filter_map(|step| step.tenant);
    let mut with_desk = 0;
    for tenant in tenants {
        let Some(user) = tenant.users.get(LOGIN) else {
            continue;
        };
        let groups = tenant
            .groups
            .iter()
            .filter(|group| user.groups.contains(&group.name));
        if groups
            .map(|group| &group.rights)
            .chain([&user.rights])
            .any(|rights| !rights.desks.is_empty())
        {
            with_desk += 1;
            assert_eq!(user.rights.hidden_apps.len(), tenant.apps.len());
        }
    }
    assert!(with_desk > 0);
    world.by_hand("1234", "POST", "/tenant/users", json!({ "login": LOGIN }));
    let back = &world.snapshot("1234").users[LOGIN];
    assert!(
        back.groups.is_empty() && back.rights.desks.is_empty() && back.rights.grants.is_empty()
    );
}

#[test]
fn the_tenants_own_settings_survive() {
    let world = platform(Options {
        flaws: vec![Flaw::DroppedConfig],
        ..Options::default()
    });
    let tenant = world.snapshot("1234");
    let overrides = json!([{ "tokenId": tenant.agent.id, "value": "b" }]);
    let host = json!({ "key": "HOST", "value": "a", "agent_overrides": overrides });
    let secret = json!({ "key": "KEY", "value": "s", "is_secret": true });
    for (variables, result) in [
        (json!([host]), "holds"),
        (json!([host, secret]), "untested"),
    ] {
        let config = json!({ "features": { "enable_ai": true } });
        let update = json!({ "id": tenant.id, "ativo": true, "config": config, "development_variables": variables });
        as_vendor(&world, "PUT", update);
        let before = whole(&world);
        let results = results(&examine(&world).code(1));
        assert_eq!(
            [&results["config-kept"], &results["overrides-readable"]],
            ["fails", result]
        );
        assert_eq!(whole(&world), before);
    }
}

#[test]
fn a_tenant_token_tries_all_but_the_tenant_itself() {
    let mut world = under(Forms::default());
    world.unset_env("HORUS_CLIENT_TOKEN");
    world.set_env("HORUS_TENANT_TOKEN", &world.snapshot("1234").token);
    let results = results(&examine(&world).code(0));
    assert_eq!(
        [&results["filters-stored"], &results["config-kept"]],
        ["holds", "untested"]
    );
}

#[test]
fn the_servers_own_words_are_left_out() {
    let world = platform(Options {
        seats: Some(1),
        ..Options::default()
    });
    world.sandbox.set_seats(Some(0));
    let before = whole(&world);
    examine(&world)
        .code(1)
        .says("no-seat")
        .never_says("Limite de");
    assert_eq!(whole(&world), before);
}

#[test]
fn a_config_that_reads_do_not_show_is_never_sent() {
    let world = under(Forms::default());
    let id = world.snapshot("1234").id;
    as_vendor(
        &world,
        "PUT",
        json!({ "id": id, "ativo": true, "config": { "a": 1 } }),
    );
    let before = whole(&world);
    world.sandbox.set_rewrite(|request, reply| {
        if request.path == "/tenant" {
            reply["data"].as_object_mut().unwrap().remove("config");
        }
    });
    assert_eq!(results(&examine(&world).code(0))["config-kept"], "untested");
    assert_eq!(whole(&world), before);
}
