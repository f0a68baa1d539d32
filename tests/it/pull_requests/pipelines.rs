//! The pipelines that `init` writes, from a first commit to the nightly pull request.

use std::sync::Mutex;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use horus_sync::sandbox::Fault;
use sha2::{Digest, Sha256};

use super::runner::{Host, Runner};
use super::*;
use crate::support::yaml::as_json;

const SCRIPT: &str = ".horus/pipeline.sh";
const ASSET: &str = "horus-sync-x86_64-unknown-linux-musl";
const SECRET: &str = "hunter2-of-the-erp";
const CARLA: &str = "carla@lojaexemplo.com.br";
const ELISA: &str = "elisa@lojaexemplo.com.br";

/// Stands in for SOPS. Its files are only encoded, in Base64.
const SOPS: &str = r#"#!/bin/sh
[ "$1" = exec-env ] && [ "$SOPS_AGE_KEY" = the-age-key ] || exit 128
[ "$2" = --same-process ] && shift && how=exec
$how env $(base64 -d <"$2") sh -c "$3"
"#;

/// Stands in for the released binary.
fn binary() -> String {
    let program = env!("CARGO_BIN_EXE_horus-sync");
    format!("#!/bin/sh\nexec '{program}' \"$@\"\n")
}

fn checksum(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn set(world: &World, name: &str, value: &str) {
    world.edit(
        SCRIPT,
        &format!("\n{name}="),
        &format!("\n{name}={value} #"),
    );
}

/// Publishes horus-sync and SOPS in the repository's `.git`, and points the script at them.
fn publish(world: &World, version: &str) {
    let release = format!(".git/releases/v{version}");
    world.write(&format!("{release}/{ASSET}"), binary());
    let sums = format!("0000  {ASSET}.exe\n{}  {ASSET}\n", checksum(&binary()));
    world.write(&format!("{release}/SHA256SUMS"), sums);
    world.write(".git/releases/sops", SOPS);
    let address = format!("file://{}/.git/releases", world.path().display());
    set(world, "HORUS_SYNC_RELEASES_URL", &address);
    set(world, "SOPS_URL", &format!("{address}/sops"));
    set(world, "SOPS_SHA256", &checksum(SOPS));
}

/// Does what `init` says to do next.
fn repository(host: Host) -> World {
    let world = World::new();
    let name = if host == Host::Github {
        "github"
    } else {
        "gitlab"
    };
    world.run(&["init", "--ci", name]).code(0);
    world.commit();
    publish(&world, env!("CARGO_PKG_VERSION"));
    let secrets = ["AGENT_TOKEN", "API_KEY_1234", "ERP_1234"];
    let secrets = secrets.map(|name| format!("HORUS_SECRET_{name}={SECRET}\n"));
    world.write("secrets.sops.env", BASE64_STANDARD.encode(secrets.concat()));
    world.commit();
    world
}

/// Runs `test` on each host, once the first `apply` has made the sample tenant.
fn on_each_host(test: impl Fn(&World, &mut Runner)) {
    for host in [Host::Github, Host::Gitlab] {
        let world = repository(host);
        let runner = &mut Runner::new(host, &world);
        runner
            .job("apply")
            .code(0)
            .says("Applied")
            .never_says(SECRET);
        assert!(format!("{:?}", world.sandbox.writes()).contains(SECRET));
        world.sandbox.clear_log();
        test(&world, runner);
    }
}

/// Commits the work tree to `main`, as the merge of request 7.
fn merge(world: &World, runner: &Runner) {
    world.commit();
    runner
        .forge
        .merge(&world.git(&["rev-parse", "main"]).stdout);
}

fn has(world: &World, login: &str) -> bool {
    world.snapshot("1234").users.contains_key(login)
}

fn remove_by_hand(world: &World, login: &str) {
    world.by_hand(
        "1234",
        "POST",
        "/tenant/users/delete",
        json!({ "login": login }),
    );
}

/// Gives Carla a last day that is past, and adds someone who must not be sent with her removal.
fn carla_leaves_and_another_joins(world: &World) {
    let newcomer = "nova@lojaexemplo.com.br: { groups: [Loja 12] }";
    let entries = format!("{newcomer}\n      {CARLA}:\n        until: 2020-12-31");
    edit(world, (&format!("{CARLA}:"), &entries));
}

#[test]
#[ignore = "needs sh, curl and jq; .ci/run runs it"]
fn a_pull_request_is_reviewed_applied_and_told_the_result() {
    on_each_host(|world, runner| {
        // The receipts come back from the branch, so no secret is sent again.
        runner.job("apply").code(0);
        assert!(world.writes().is_empty());
        let kept = world.git(&["log", "--patch", "horus-history"]);
        kept.says("receipts.json")
            .says(CARLA)
            .never_says(SECRET)
            .never_says(".lock");

        world.git(&["switch", "--create", "change"]);
        edit(world, ("groups: [Loja 12]", "groups: [Diretoria]"));
        world.commit();
        // Meanwhile `main` moves on, with a change that is not this request's.
        world.git(&["switch", "main"]);
        edit(world, ("username: leitura", "username: consulta"));
        world.commit();
        world.git(&["switch", "change"]);
        (0..120).for_each(|_| runner.forge.someone_says("Quoting <!-- horus-sync -->"));
        world.sandbox.clear_log();
        runner.job("review").code(3);
        let report = runner.forge.reports().concat();
        assert!(
            report.starts_with("## ⛔ Held by 1 risk") && !report.contains("consulta"),
            "{report}"
        );
        assert!(runner.machine.read("artifact/review.txt").contains(CARLA));

        world.write(
            "horus.yaml",
            world.read("horus.yaml") + lines_to_paste(&report),
        );
        world.commit();
        runner.job("review").code(0);
        assert_eq!(world.sandbox.counts(), (0, 0));

        world.git(&["switch", "main"]);
        world.git(&["merge", "--no-edit", "change"]);
        merge(world, runner);
        runner.job("apply").code(0);
        let [review, result] = &runner.forge.reports()[..] else {
            panic!("{:?}", runner.forge.reports());
        };
        assert!(review.contains("**Accepted**"), "{review}");
        assert!(
            result.starts_with("## ✅ Applied: 1 person sees more"),
            "{result}"
        );
        world.assert_converged();
    });
}

#[test]
#[ignore = "needs sh, curl and jq; .ci/run runs it"]
fn a_merge_queue_is_reviewed_against_its_base() {
    let world = repository(Host::Github);
    world.git(&["switch", "--create", "change"]);
    edit(&world, ("groups: [Loja 12]", "groups: [Diretoria]"));
    (0..3).for_each(|_| world.commit());
    let runner = Runner::new(Host::Github, &world);
    runner.merge_queue().code(3).says(CARLA);
    assert_eq!(runner.forge.reports(), [""; 0]);
}

#[test]
#[ignore = "needs sh, curl and jq; .ci/run runs it"]
fn a_merge_passes_if_only_console_edits_are_held() {
    on_each_host(|world, runner| {
        remove_by_hand(world, ELISA);
        carla_leaves_and_another_joins(world);
        merge(world, runner);
        runner.job("apply").code(0);
        assert!(has(world, "nova@lojaexemplo.com.br") && !has(world, ELISA));
        assert!(runner.forge.reports()[0].contains(&format!("undo-edit:1234:{ELISA}")));

        edit(world, ("{ groups: [Loja 12] }", "{ groups: [Diretoria] }"));
        merge(world, runner);
        runner.job("apply").code(3);
    });
}

#[test]
#[ignore = "needs sh, curl and jq; .ci/run runs it"]
fn the_nightly_job_removes_records_warns_and_proposes() {
    on_each_host(|world, runner| {
        runner.job("nightly").code(0).says("No changes");
        let tip = || world.git(&["rev-parse", "horus-pull"]).stdout;

        // Someone is fired, and someone is hired, in the console.
        remove_by_hand(world, ELISA);
        let hired = json!({ "login": "novo@lojaexemplo.com.br", "name": "Novo" });
        world.by_hand("1234", "POST", "/tenant/users", hired);
        carla_leaves_and_another_joins(world);
        world.commit();
        world.sandbox.clear_log();
        let run = runner.job("nightly").says("horus-sync plan");
        assert_ne!(run.status, Some(0));
        assert_eq!(world.writes(), ["POST /tenant/users/delete"]);
        assert!(!has(world, CARLA));
        world
            .git(&["show", "horus-history"])
            .says("novo@lojaexemplo.com.br");

        let (request, pushed) = (runner.forge.standing().expect(&run.stderr), tip());
        assert!(request.text.contains(ELISA), "{request:?}");
        assert_ne!(request.opened_at, pushed, "no push starts its review");
        let pulled = world.git(&["diff", "--unified=0", "main", "horus-pull"]);
        pulled.says("novo@").never_says(ELISA).never_says("nova@");

        // The same edits leave the branch alone, and with none left the request is closed.
        runner.job("nightly");
        assert_eq!(tip(), pushed);
        world.git(&["merge", "horus-pull"]);
        edit(
            world,
            (
                &format!("{ELISA}:"),
                &format!("{ELISA}:\n        deleted: true"),
            ),
        );
        merge(world, runner);
        runner.job("apply").code(0);
        runner.job("nightly").code(0);
        assert!(runner.forge.standing().is_none());
        world.assert_converged();
    });
}

#[test]
#[ignore = "needs sh, curl and jq; .ci/run runs it"]
fn a_job_that_cannot_fetch_the_history_only_removes() {
    on_each_host(|world, runner| {
        remove_by_hand(world, ELISA);
        carla_leaves_and_another_joins(world);
        merge(world, runner);
        // The branch is there, and its commit cannot be sent.
        let tip = world.git(&["rev-parse", "horus-history^{tree}"]).stdout;
        let object = format!(".git/objects/{}/{}", &tip[..2], tip[2..].trim());
        std::fs::remove_file(world.path().join(object)).unwrap();
        world.sandbox.clear_log();
        runner.job("apply").code(1);
        assert_eq!(world.writes(), ["POST /tenant/users/delete"]);
        assert!(runner.forge.reports()[0].contains("only removes people"));
        assert_ne!(runner.job("nightly").status, Some(0));
        assert!(runner.forge.standing().is_none() && world.writes().len() == 1);
    });
}

#[test]
#[ignore = "needs sh, curl and jq; .ci/run runs it"]
fn a_wrong_key_stops_no_removal() {
    for (key, says) in [
        ("HISTORY_KEY", "only removes people"),
        ("SOPS_AGE_KEY", "cannot be decrypted"),
    ] {
        let world = repository(Host::Github);
        let mut runner = Runner::new(Host::Github, &world);
        runner.job("apply").code(0);
        carla_leaves_and_another_joins(&world);
        world.commit();
        runner
            .secrets
            .insert(key, BASE64_STANDARD.encode("another"));
        runner.job("apply").code(1).says(says);
        assert!(!has(&world, CARLA));
    }
}

#[test]
#[ignore = "needs sh, curl and jq; .ci/run runs it"]
fn two_pushes_keep_each_others_lines() {
    on_each_host(|world, runner| {
        let other = World::new();
        let origin = world.path().to_str().unwrap();
        other.git(&["clone", "--branch", "horus-history", origin, "."]);
        let id = world.snapshot("1234").id;
        let file = other.git(&["ls-files", &format!("*/{id}.jsonl")]).stdout;
        let (file, line) = (file.trim(), "{\"from\":\"the other push\"}\n");
        other.write(file, other.read(file) + line);
        other.write(
            "receipts.json",
            other.read("receipts.json").replace("hmac", "other"),
        );
        other.git(&["commit", "--all", "--message=Another run"]);
        // It arrives while the job is writing.
        let other = Mutex::new(Some(other));
        world.sandbox.set_faults(move |request| {
            let other = other.lock().unwrap().take_if(|_| request.is_write())?;
            other.git(&["push"]);
            None
        });
        carla_leaves_and_another_joins(world);
        edit(world, ("username: leitura", "username: consulta"));
        merge(world, runner);
        runner.job("apply").code(0);
        let kept = world.git(&["show", &format!("horus-history:{file}")]);
        kept.says(line)
            .says("nova@lojaexemplo.com.br")
            .never_says("<<<<");
        world
            .git(&["show", "horus-history:receipts.json"])
            .never_says("other")
            .json();
    });
}

#[test]
#[ignore = "needs sh, curl and jq; .ci/run runs it"]
fn cancelling_stops_apply_and_still_reports() {
    for (host, signal) in [(Host::Github, "INT"), (Host::Gitlab, "TERM")] {
        let world = repository(host);
        let runner = Runner::new(host, &world);
        merge(&world, &runner);
        let running = runner.running.clone();
        world.sandbox.set_faults(move |request| {
            let running = running.clone();
            let cancel = move || {
                running.cancel(signal);
                // The handler runs a moment after the signal is sent.
                std::thread::sleep(Duration::from_millis(500));
            };
            (request.write_number == Some(1)).then(|| Fault::run_after(cancel))
        });
        runner.job("apply").code(1);
        assert_eq!(world.writes().len(), 1);
        assert!(runner.forge.reports()[0].contains("the run was interrupted"));
        world
            .git(&["ls-tree", "horus-history"])
            .says("receipts.json");
        runner.job("apply").code(0);
        world.assert_converged();
    }
}

#[test]
#[ignore = "needs sh, curl and jq; .ci/run runs it"]
fn a_binary_from_git_is_built_once() {
    for host in [Host::Github, Host::Gitlab] {
        let world = repository(host);
        let runner = Runner::new(host, &world);
        set(&world, "HORUS_SYNC_RELEASES_URL", "");
        world.commit();
        runner
            .job("apply")
            .code(1)
            .says("set HORUS_SYNC_RELEASES_URL or HORUS_SYNC_GIT_URL");

        set(&world, "HORUS_SYNC_GIT_URL", "file:///source");
        world.commit();
        runner.install("built", &binary());
        let build = "mkdir \"$8/bin\" && cp \"$(command -v built)\" \"$8/bin/horus-sync\"";
        runner.install("rustup", &format!("#!/bin/sh\necho \"$@\"\n{build}\n"));
        let source = format!("--git file:///source --rev v{}", env!("CARGO_PKG_VERSION"));
        runner.job("apply").code(0).says(&source);
        runner.job("apply").code(0).never_says(&source);
    }
}

#[test]
#[ignore = "needs sh, curl and jq; .ci/run runs it"]
fn a_program_that_is_not_the_expected_one_never_runs() {
    let world = repository(Host::Github);
    let runner = Runner::new(Host::Github, &world);
    let refused = |why| runner.job("apply").code(1).says(why);
    world.write(".git/releases/sops", format!("{SOPS}# Replaced."));
    refused("sops does not have the expected checksum");
    set(&world, "HORUS_SYNC_SHA256", &checksum("another"));
    world.commit();
    refused("musl does not have the expected checksum");
    world.write(".horus-sync/bin/planted", "");
    world.git(&["add", "--force", ".horus-sync"]);
    world.commit();
    refused("take .horus-sync out of Git");
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
#[ignore = "needs sh, curl and openssl; .ci/run runs it"]
fn the_script_of_the_first_release_still_works() {
    let mut world = repository(Host::Github);
    world.write(
        SCRIPT,
        include_str!("../project/stored/pipeline-0.1.0/pipeline.sh"),
    );
    publish(&world, "0.1.0");
    set(&world, "HORUS_SYNC_SHA256", &checksum(&binary()));
    world.commit();
    world.set_env("RECEIPTS_KEY", "the-receipts-key");
    world.set_env("SOPS_AGE_KEY", "the-age-key");
    let job = |steps: &str| {
        let script = format!("step() {{ sh {SCRIPT} \"$@\"; }}; step install; {steps}");
        Run::from(world.program("sh").args(["-ec", &script]).output().unwrap())
    };
    job("step apply; step seal-receipts")
        .code(0)
        .says("Applied");
    world.sandbox.clear_log();
    job("step apply; step drift").code(0);
    assert_eq!(world.writes(), [""; 0]);
    ungroup_by_hand(&world, ELISA);
    job("step drift").code(3).says(ELISA);
    edit(&world, ("groups: [Loja 12]", "groups: [Diretoria]"));
    job("step diff HEAD").code(3).says("Held by 1 risk");
}

#[test]
fn only_the_live_jobs_have_secrets_and_they_never_run_at_once() {
    let read = |file| as_json(&std::fs::read_to_string(file).unwrap());
    let github = read("examples/pipelines/github.yml");
    let jobs = &github["jobs"];
    let review = jobs["review"].to_string();
    assert!(
        review.contains("diff") && !review.contains("secrets.") && !review.contains("environment")
    );
    assert!(jobs["apply"]["concurrency"].is_string());
    assert_eq!(jobs["apply"]["concurrency"], jobs["nightly"]["concurrency"]);
    // Only the deploy key can push.
    assert!(
        jobs.as_object()
            .unwrap()
            .values()
            .all(|job| job["permissions"]["contents"] == "read")
    );

    let gitlab = read("examples/pipelines/gitlab.yml");
    assert_eq!(gitlab["apply"]["extends"], gitlab["nightly"]["extends"]);
    assert!(gitlab[gitlab["apply"]["extends"].as_str().unwrap()]["resource_group"].is_string());
}
