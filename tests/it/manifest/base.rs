//! The manifests at a Git revision, or in another folder.

use std::process::Command;

use super::*;

const TENANT: &str = "tenants: { t: { params: { p: { csv: p.csv } }, generate: [{ for_each: p, users: { '${each.email}': {} } }] } }";

fn git(folder: &Path, arguments: &[&str]) {
    let mut git = Command::new("git");
    git.current_dir(folder)
        .env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = git
        .args(["-c", "user.name=T", "-c", "user.email=t@example.com"])
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// Two commits: one with no manifests, then one with them under `bi`.
fn repository() -> TempDir {
    let repository = folder(&[("README", ""), (".gitattributes", "*.csv export-ignore")]);
    let root = repository.path();
    git(root, &["init", "--initial-branch=main"]);
    let commit =
        || [&["add", "."][..], &["commit", "-m", "x"]].map(|arguments| git(root, arguments));
    commit();
    write(
        root,
        "bi/horus.yaml",
        format!("allow: {{ 'unfilter:*': 2099-01-01 }}\n{TENANT}"),
    );
    write(root, "bi/p.csv", "email\nthen@x\n");
    write(root, "bi/other.yaml", "not: a manifest");
    write(root, "bi/.horusignore", "other.yaml");
    commit();
    write(root, "bi/p.csv", "email\nnow@x\n");
    write(root, "bi/.horusignore", "");
    repository
}

#[test]
fn every_file_is_as_it_was_at_the_revision() {
    let repository = repository();
    for path in ["bi", "bi/horus.yaml"] {
        let path = repository.path().join(path);
        let tenant = only(manifest::load_base(&path, "main", TODAY).unwrap());
        assert_means(&tenant, "users: { then@x: {} }");
        let place = tenant.spec.at.to_string();
        assert!(
            place.starts_with("main:") && place.ends_with("bi/horus.yaml:2"),
            "{place}"
        );
    }
}

#[test]
fn a_base_with_no_manifests_is_empty() {
    let repository = repository();
    for path in ["", "bi", "bi/horus.yaml"] {
        let desired = manifest::load_base(&repository.path().join(path), "HEAD~1", TODAY).unwrap();
        assert!(
            desired.tenants.is_empty() && problems(&desired).is_empty(),
            "{path}"
        );
    }
}

#[test]
fn an_unknown_revision_is_an_error_and_never_an_option() {
    let repository = repository();
    for rev in [
        "nope",
        "",
        "--all",
        "-h",
        "^HEAD",
        "HEAD~1..HEAD",
        "HEAD:bi",
    ] {
        let problem = manifest::load_base(repository.path(), rev, TODAY).unwrap_err();
        assert_eq!(problem.code, "unknown-base", "{rev}");
    }
}

#[test]
fn a_shallow_clone_is_told_what_to_fetch() {
    let (origin, clone) = (repository(), folder(&[]));
    git(origin.path(), &["branch", "old", "HEAD~1"]);
    git(
        clone.path(),
        &[
            "clone",
            "--depth=1",
            &format!("file://{}", origin.path().display()),
            ".",
        ],
    );
    let hint = manifest::load_base(clone.path(), "origin/old", TODAY)
        .unwrap_err()
        .hint
        .unwrap();
    let (_, fetch) = hint.split_once("run git ").unwrap();
    git(clone.path(), &fetch.split(' ').collect::<Vec<_>>());
    assert!(manifest::load_base(clone.path(), "origin/old", TODAY).is_ok());
}

#[test]
fn a_folder_is_a_base_too() {
    let (now, then) = (
        folder(&[]),
        folder(&[("t.yaml", TENANT), ("p.csv", "email\nthen@x")]),
    );
    let base = manifest::load_base(now.path(), then.path().to_str().unwrap(), TODAY).unwrap();
    assert_means(&only(base), "users: { then@x: {} }");
}
