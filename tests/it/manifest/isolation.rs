//! Which files are read, and how far a problem reaches.

use super::*;

const GOOD: (&str, &str) = ("good.yaml", "tenants: { good: {} }");

#[test]
fn hidden_and_ignored_files_are_not_read() {
    let desired = load(&[
        ("a/b/c.yml", "tenants: { t: {} }"),
        (".github/ci.yaml", "on: push"),
        ("compose.yaml", "services: {}"),
        (".horusignore", "compose.yaml"),
        (".gitignore", "a"),
    ]);
    assert_eq!(only(desired).key.as_str(), "t");
}

#[test]
fn nothing_to_read_is_fatal() {
    assert_eq!(codes(&load(&[]).fatal), ["no-manifests"]);
    assert_eq!(codes(&load_root("# nothing\n").fatal), ["no-manifests"]);
    assert_eq!(
        codes(&manifest::load("no/such/path".as_ref(), TODAY).fatal),
        ["no-manifests"]
    );
}

#[test]
fn one_file_is_its_own_root() {
    let folder = folder(&[("one.yaml", "settings: { protect: { users: [] } }"), GOOD]);
    let desired = manifest::load(&folder.path().join("one.yaml"), TODAY);
    assert!(desired.protect.users.is_some() && desired.tenants.is_empty());
}

#[test]
fn a_file_that_does_not_parse_stops_all_only_if_it_is_the_root() {
    for broken in [
        "tenants: [",
        "a: 1\n---\nb: 2",
        "a: &a [*a]",
        "[a]: b",
        "\ta: 1\n\tb: \"",
        "\0",
    ] {
        let other = load(&[("other.yaml", broken), GOOD]);
        assert_eq!(
            (other.fatal.len(), other.problems.len()),
            (0, 1),
            "{broken}"
        );
        assert!(other.tenants["good"].problems.is_empty());
        assert_eq!(
            load(&[("horus.yaml", broken), GOOD]).fatal.len(),
            1,
            "{broken}"
        );
    }
}

#[test]
fn a_tenant_in_the_root_file_keeps_its_problems_to_itself() {
    let desired = load(&[
        (
            "horus.yaml",
            "tenants: { bad: { users: , name: a, name: b } }",
        ),
        GOOD,
    ]);
    assert_eq!(
        codes(&problems(&desired)),
        codes(&desired.tenants["bad"].problems)
    );
    assert_eq!(desired.tenants["bad"].problems.len(), 2);
}

#[test]
fn a_key_that_lost_its_indentation_stops_the_tenant_above_it() {
    let desired = load(&[
        ("t.yaml", "tenants:\n  t:\n    users: {}\nana@x: {}\n"),
        GOOD,
    ]);
    assert_eq!(codes(&desired.tenants["t"].problems), ["unknown-key"]);
    assert_eq!(problems(&desired).len(), 1);
}

#[test]
fn a_broken_blueprint_stops_those_who_extend_it() {
    let blueprint = ("b.yaml", "blueprints: { b: { name: [x] } }");
    assert_eq!(codes(&load(&[blueprint, GOOD]).problems), ["wrong-type"]);
    let desired = load(&[
        blueprint,
        ("t.yaml", "tenants: { t: { extends: b, name: x } }"),
        GOOD,
    ]);
    assert_eq!(codes(&desired.tenants["t"].problems), ["wrong-type"]);
    assert_eq!(problems(&desired).len(), 1);
}

#[test]
fn a_tenant_with_problems_still_offboards() {
    for problem in [
        "active: maybe",
        "extends: gone",
        "groups: ",
        "name: '${nothing}'",
    ] {
        let tenant = tenant(&format!(
            "{problem}, users: {{ a: {{ deleted: true, name: A }} }}"
        ));
        assert_eq!(tenant.problems.len(), 1, "{problem}");
        assert_eq!(deleted_users(&tenant), ["a"], "{problem}");
    }
}

#[test]
fn a_deletion_in_doubt_is_not_kept() {
    for body in [
        "id: x, users: { a: { deleted: true } }",
        "id: 1, id: 2, users: { a: { deleted: true } }",
        "Id: 1, users: { a: { deleted: true } }",
        "users: { a: { deleted: true }, A: {} }",
        "users: { a: { deleted: true, deleted: false } }",
        "users: { a: { deleted: true } }, users: { a: {} }",
    ] {
        let tenant = tenant(body);
        assert!(
            !tenant.problems.is_empty() && deleted_users(&tenant).is_empty(),
            "{body}"
        );
    }
}

#[test]
fn a_tenant_defined_twice_shows_both_places_and_removes_nobody() {
    let twice = "tenants: { t: { users: { a: { deleted: true } } } }";
    let tenant = only(load(&[("a.yaml", twice), ("b.yaml", twice)]));
    let problem = &tenant.problems[0];
    assert!(problem.at.as_ref().unwrap().source.path.ends_with("b.yaml"));
    assert!(problem.also[0].1.source.path.ends_with("a.yaml"));
    assert!(deleted_users(&tenant).is_empty());
}

#[test]
fn conflicts_between_tenants_stop_those_involved() {
    let desired = load_root(
        "tenants:
          a: { id: 1, users: { gone: { deleted: true } } }
          b: { id: 1 }
          c: { users: { x: { name: Ana } } }
          d: { users: { X: { name: Anna } } }
          e: { users: { x: {} } }",
    );
    let found: Vec<_> = desired
        .tenants
        .values()
        .map(|t| codes(&t.problems).join(","))
        .collect();
    assert_eq!(
        found,
        [
            "duplicate-id",
            "duplicate-id",
            "name-conflict",
            "name-conflict",
            ""
        ]
    );
    assert!(deleted_users(&desired.tenants["a"]).is_empty());
}

#[cfg(unix)]
#[test]
fn links_do_not_lead_outside() {
    let outside = folder(&[("x.yaml", "tenants: { x: {} }")]);
    let inside = folder(&[GOOD]);
    std::os::unix::fs::symlink(outside.path().join("x.yaml"), inside.path().join("x.yaml"))
        .unwrap();
    std::os::unix::fs::symlink(outside.path(), inside.path().join("more")).unwrap();
    let desired = manifest::load(inside.path(), TODAY);
    assert_eq!(
        codes(&desired.problems),
        ["outside-folder", "outside-folder"]
    );
    assert_eq!(desired.tenants.len(), 1);
}
