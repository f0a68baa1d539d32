//! Manifests, through the library: what they mean, what is refused, and what a mistake stops.

mod base;
mod blueprints;
mod csv;
mod damage;
mod examples;
mod isolation;
mod json;
mod limits;
mod root;
mod secrets;
mod shared_files;
mod tenant;
mod workbooks;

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

/// Asserts that the tenant has one problem, and where in a file of rows it is.
#[track_caller]
fn assert_stopped(tenant: &DeclaredTenant, code: &str, place: &str) {
    assert_eq!(codes(&tenant.problems), [code], "{:#?}", tenant.problems);
    let at = tenant.problems[0].at.as_ref().unwrap();
    let at = at.row.as_deref().unwrap_or(at).to_string();
    assert!(at.ends_with(place), "{at} does not end in {place}");
}

/// The tenant `t`, whose people come from the file `name`. `param` is the inside of its param.
fn from_file(name: &str, content: impl AsRef<[u8]>, param: &str) -> DeclaredTenant {
    let manifest = format!(
        "tenants:
  t:
    params: {{ people: {{ {param} }} }}
    generate:
      - for_each: people
        users:
          ${{each.email}}:
            until: ${{each.fim}}
            tables: {{ T: {{ filters: {{ C: '${{each.codigo}}' }} }} }}
"
    );
    let folder = folder(&[("t.yaml", &manifest)]);
    write(folder.path(), name, content);
    only(manifest::load(folder.path(), TODAY))
}

/// The tenant's keys when each of the `people` is filtered to a value or list.
fn filtered(people: &[(&str, &str)]) -> String {
    let person = |(login, code): &(&str, &str)| {
        format!("{login}: {{ tables: {{ T: {{ filters: {{ C: {code} }} }} }} }}")
    };
    let people: Vec<_> = people.iter().map(person).collect();
    format!("users: {{ {} }}", people.join(", "))
}

fn deleted_users(tenant: &DeclaredTenant) -> Vec<&str> {
    tenant
        .spec
        .users
        .deleted()
        .map(|login| login.as_str())
        .collect()
}
