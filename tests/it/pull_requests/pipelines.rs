//! The pipelines that `init` writes, from a first commit to a reviewed and applied pull request.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::forge::Forge;
use super::runner::Runner;
use super::*;
use crate::support::yaml::as_json;

const SCRIPT: &str = ".horus/pipeline.sh";
const SECRET: &str = "hunter2-of-the-erp";

/// Stands in for SOPS. Its files are only encoded, in Base64.
const SOPS: &str = r#"#!/bin/sh
[ "$1" = exec-env ] && [ "$SOPS_AGE_KEY" = the-age-key ] || exit 128
exec env $(openssl base64 -d -A -in "$2") sh -c "$3"
"#;

/// Does what `init` says to do next, with releases in `releases`.
fn repository(host: &str, releases: &World) -> World {
    let world = World::new();
    world.run(&["init", "--ci", host]).code(0);
    let publish = |file: &str, text: &str| {
        releases.write(file, text);
        hex::encode(Sha256::digest(text))
    };
    let asset = format!(
        "v{}/horus-sync-x86_64-unknown-linux-musl",
        env!("CARGO_PKG_VERSION")
    );
    let binary = format!(
        "#!/bin/sh\nexec '{}' \"$@\"\n",
        env!("CARGO_BIN_EXE_horus-sync")
    );
    let address = format!("file://{}", releases.path().display());
    let settings = [
        ("HORUS_SYNC_RELEASES_URL", address.clone()),
        ("HORUS_SYNC_SHA256", publish(&asset, &binary)),
        ("SOPS_URL", format!("{address}/sops")),
        ("SOPS_SHA256", publish("sops", SOPS)),
    ];
    for (name, value) in settings {
        world.edit(
            SCRIPT,
            &format!("\n{name}="),
            &format!("\n{name}={value} #"),
        );
    }
    let secrets = ["AGENT_TOKEN", "API_KEY_1234", "ERP_1234"];
    let secrets = secrets.map(|name| format!("HORUS_SECRET_{name}={SECRET}\n"));
    world.write("secrets.sops.env", BASE64_STANDARD.encode(secrets.concat()));
    world.commit();
    world
}

fn runner(origin: &World) -> Runner<'_> {
    Runner {
        origin,
        forge: Forge::start(),
        secrets: [
            (
                "HORUS_CLIENT_TOKEN",
                origin.sandbox.client_token().to_owned(),
            ),
            ("RECEIPTS_KEY", "the-receipts-key".into()),
            ("SOPS_AGE_KEY", "the-age-key".into()),
        ]
        .into(),
        cache: None,
    }
}

fn first_pull_request(host: &str, job: fn(&mut Runner, &str) -> Run) {
    let releases = World::new();
    let world = repository(host, &releases);
    let runner = &mut runner(&world);
    job(runner, "apply")
        .code(0)
        .says("Applied")
        .never_says(SECRET);
    assert!(format!("{:?}", world.sandbox.writes()).contains(SECRET));
    assert!(runner.cache.as_ref().unwrap().starts_with(b"Salted__"));

    // The receipts come back from the cache, so no secret is sent again.
    world.sandbox.clear_log();
    job(runner, "apply").code(0);
    assert!(world.writes().is_empty());

    world.git(&["switch", "--create", "change"]);
    edit(&world, ("groups: [Loja 12]", "groups: [Diretoria]"));
    world.commit();
    // Meanwhile `main` moves on, with a change that is not this request's.
    world.git(&["switch", "main"]);
    edit(&world, ("username: leitura", "username: consulta"));
    world.commit();
    world.git(&["switch", "change"]);
    (0..120).for_each(|_| runner.forge.someone_says("Quoting <!-- horus-sync -->"));
    world.sandbox.clear_log();
    job(runner, "review").code(3);
    let report = runner.forge.report();
    assert!(
        report.starts_with("## ⛔ Held by 1 risk") && !report.contains("consulta"),
        "{report}"
    );

    world.write(
        "horus.yaml",
        world.read("horus.yaml") + lines_to_paste(&report),
    );
    world.commit();
    job(runner, "review").code(0);
    assert!(runner.forge.report().contains("**Accepted**"));
    assert_eq!(world.sandbox.counts(), (0, 0));

    world.git(&["switch", "main"]);
    world.git(&["merge", "--no-edit", "change"]);
    job(runner, "apply").code(0).says("1 person sees more");
    job(runner, "drift").code(0).says("No changes");
    ungroup_by_hand(&world, "elisa@lojaexemplo.com.br");
    world.sandbox.clear_log();
    job(runner, "drift")
        .code(2)
        .says("elisa@lojaexemplo.com.br");
    assert!(world.writes().is_empty());

    // A new key costs one resend.
    runner.secrets.insert("RECEIPTS_KEY", "another".into());
    job(runner, "apply").code(0).says("Sent again");
    world.assert_converged();
}

#[test]
#[ignore = "needs sh, curl, jq and openssl; .ci/run runs it"]
fn on_github() {
    first_pull_request("github", |runner, job| runner.github(job));
}

#[test]
#[ignore = "needs sh, curl, jq and openssl; .ci/run runs it"]
fn on_gitlab() {
    first_pull_request("gitlab", |runner, job| runner.gitlab(job));
}

#[test]
#[ignore = "needs sh, curl, jq and openssl; .ci/run runs it"]
fn a_download_that_is_not_the_pinned_one_never_runs() {
    let releases = World::new();
    let world = repository("github", &releases);
    releases.write("sops", format!("{SOPS}# Replaced."));
    runner(&world)
        .github("apply")
        .code(1)
        .says("sops does not have the pinned checksum");
    world.edit(SCRIPT, "\nHORUS_SYNC_SHA256=", "\nHORUS_SYNC_SHA256= #");
    world.commit();
    runner(&world)
        .github("apply")
        .code(1)
        .says("set HORUS_SYNC_SHA256");
    assert_eq!(world.sandbox.counts(), (0, 0));
}

#[test]
fn the_review_job_names_no_secret_and_applies_queue() {
    let read = |file| as_json(&std::fs::read_to_string(file).unwrap());
    let github = read("examples/pipelines/github.yml");
    let review = github["jobs"]["review"].to_string();
    assert!(
        review.contains("diff") && !review.contains("secrets.") && !review.contains("environment")
    );
    assert_eq!(
        github["jobs"]["apply"]["concurrency"],
        json!({ "group": "horus-sync-apply", "cancel-in-progress": false })
    );
    let gitlab = read("examples/pipelines/gitlab.yml");
    assert!(gitlab[gitlab["apply"]["extends"].as_str().unwrap()]["resource_group"].is_string());
}
