//! Manifests, through the library: what they mean, what is refused, and what a mistake stops.

mod base;
mod blueprints;
mod csv;
mod damage;
mod examples;
mod isolation;
mod limits;
mod root;
mod secrets;
mod tenant;

use std::fs;
use std::path::Path;

use horus_sync::manifest;
use horus_sync::model::{DeclaredTenant, Desired, Diagnostic};
use jiff::civil::{Date, date};
use tempfile::TempDir;

const TODAY: Date = date(2027, 1, 2);

fn write(folder: &Path, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    let path = folder.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, content) in files {
        write(folder.path(), path, content);
    }
    folder
}

fn load(files: &[(&str, &str)]) -> Desired {
    manifest::load(folder(files).path(), TODAY)
}

fn load_root(yaml: &str) -> Desired {
    load(&[("horus.yaml", yaml)])
}

/// The tenant `t`, whose keys are `body` in flow style.
fn tenant(body: &str) -> DeclaredTenant {
    only(load_root(&format!("tenants:\n  t: {{ {body} }}\n")))
}

fn only(mut desired: Desired) -> DeclaredTenant {
    assert!(
        desired.fatal.is_empty() && desired.problems.is_empty(),
        "{desired:#?}"
    );
    assert_eq!(desired.tenants.len(), 1);
    desired.tenants.pop_first().unwrap().1
}

fn problems(desired: &Desired) -> Vec<Diagnostic> {
    let of_tenants = desired.tenants.values().flat_map(|tenant| &tenant.problems);
    desired
        .fatal
        .iter()
        .chain(&desired.problems)
        .chain(of_tenants)
        .cloned()
        .collect()
}

fn codes(problems: &[Diagnostic]) -> Vec<&'static str> {
    problems.iter().map(|problem| problem.code).collect()
}

/// Asserts that the tenant has no problem, and means what the plain tenant `body` does.
#[track_caller]
fn assert_means(actual: &DeclaredTenant, body: &str) {
    let expected = tenant(body);
    assert!(expected.problems.is_empty(), "{:#?}", expected.problems);
    assert!(actual.problems.is_empty(), "{:#?}", actual.problems);
    assert!(
        actual.spec == expected.spec,
        "{}is not\n{}",
        manifest::show(actual),
        manifest::show(&expected)
    );
}

fn deleted_users(tenant: &DeclaredTenant) -> Vec<&str> {
    tenant
        .spec
        .users
        .deleted()
        .map(|login| login.as_str())
        .collect()
}
