//! Each switch of the sandbox changes exactly the checks that it should.

use std::collections::BTreeSet;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use horus_sync::model::checks::{ALL, Method};
use horus_sync::sandbox::{Flaw, GrantForm, Options, Quirk};
use itertools::{Itertools, chain};
use serde_json::json;

use super::{SCRATCH, examine, platform, results, under, whole};
use crate::support::World;

const NO_FILTERS: &str = "filters-stored fails, numbers-kept untested, operators-accepted untested, unfiltered-grants-shown untested";

/// The flags of the sandbox, the results that then differ from the default's, and the exit code.
#[rustfmt::skip]
const CASES: &[(&str, &[&str], i32)] = &[
    ("--grants structured", &[], 0),
    ("--grants verbose", &["fields-documented fails"], 0),
    ("--grants sql", &["grants-readable fails, numbers-kept untested, sql-stable holds"], 0),
    ("--grants sql-filtered", &["grants-readable fails, numbers-kept untested, sql-stable holds, unfiltered-grants-shown fails"], 0),
    ("--grants absent", &["grants-readable fails, invalid-grant-refused untested, numbers-kept untested, unfiltered-grants-shown untested"], 0),
    ("--quirk legacy-errors", &["error-codes fails"], 0),
    ("--quirk no-ids", &["created-ids fails"], 0),
    ("--quirk half-created-groups", &["writes-atomic fails"], 0),
    ("--quirk half-created-tenants", &[], 0),
    ("--quirk variables-as-object", &["variables-listed fails, overrides-readable fails, overrides-kept untested, secrets-protected untested"], 0),
    ("--quirk ignored-filters", &["query-filters fails"], 0),
    ("--quirk ignored-paging", &["paging fails"], 0),
    ("--quirk dropped-tables", &[NO_FILTERS], 1),
    ("--quirk dropped-tables --grants sql", &[NO_FILTERS, "grants-readable fails"], 1),
    ("--quirk dropped-tables --grants absent", &[NO_FILTERS, "grants-readable fails, invalid-grant-refused untested"], 1),
    ("--quirk inactive-token-refused", &["inactive-readable fails"], 0),
    ("--quirk extra-fields", &["fields-documented fails"], 0),
    ("--quirk unknown-statuses", &["statuses-known fails"], 0),
    ("--quirk echoing-errors", &[], 0),
    ("--quirk offline-agent", &[], 0),
    ("--quirk case-sensitive-logins", &["logins-ignore-case fails"], 0),
    ("--quirk datamart-column-ids", &[], 0),
    ("--quirk typed-numbers", &["numbers-kept fails"], 0),
    ("--quirk owner-required", &[], 0),
    ("--quirk period-required", &[], 0),
    ("--quirk kept-overrides", &["overrides-kept holds"], 0),
    ("--quirk hidden-overrides", &["overrides-readable fails, overrides-kept untested"], 0),
    ("--flaw partial-writes", &["writes-atomic fails"], 1),
    ("--flaw partial-writes --grants absent", &["writes-atomic fails, grants-readable fails, invalid-grant-refused untested, numbers-kept untested, unfiltered-grants-shown untested"], 1),
    ("--flaw unchecked-tables", &["invalid-grant-refused fails"], 0),
    ("--flaw null-needs-value", &["operators-accepted fails"], 0),
    ("--flaw unstable-sql --grants sql", &["grants-readable fails, numbers-kept untested, sql-stable fails"], 0),
    ("--flaw merged-old-rights", &["old-rights-replaced fails"], 1),
    ("--flaw dropped-config", &["config-kept fails"], 1),
    ("--flaw unprotected-secrets", &["secrets-protected fails"], 0),
    ("--clock-ahead 4", &[], 0),
    ("--clock-ahead 90", &["clock fails"], 1),
    ("--read-lag 120", &[], 0),
    ("--rate-limit 40", &[], 0),
    ("--seats 1", &[], 0),
    ("--main-domain bi.example", &[], 0),
    ("--admin-group Gestores", &[], 0),
    ("--admin-group Gestores --with-group Administradores", &["admin-group fails"], 1),
    ("--omit-group Staff --with-group Staff", &["groups-listed fails"], 1),
    ("--omit-membership Staff --with-group Staff", &["memberships-listed fails"], 1),
    ("--omit-table Metas", &[], 0),
];

/// `--with-group NAME` is no switch: it adds a group to the scratch tenant, with one of the staff.
fn world(flags: &str) -> World {
    let (flags, group) = flags.split_once(" --with-group ").unwrap_or((flags, ""));
    let world = platform(Options::parse_from(chain(["sandbox"], flags.split(' '))));
    if !group.is_empty() {
        let group = json!({ "nome": group, "users": ["consultor@suaempresa.com.br"] });
        world.by_hand("1234", "POST", "/tenant/groups", group);
    }
    // Only a tenant whose credentials are filled is ready.
    let credentials = world.by_hand("padaria", "GET", "/tenant/credentials", json!(null));
    let path = format!("/tenant/credentials/{}", credentials["data"][0]["id"]);
    world.by_hand(
        "padaria",
        "PUT",
        &path,
        json!({ "fields": { "hostname": "db" } }),
    );
    world
}

#[test]
fn each_switch_changes_exactly_its_checks_and_the_tenant_ends_as_it_began() {
    let usual = results(&examine(&world(CASES[0].0)).code(0));
    let odd = usual.iter().filter(|(_, result)| *result == "fails");
    assert_eq!(odd.map(|(id, _)| id).collect_vec(), ["overrides-kept"]);
    for (flags, expected, code) in CASES {
        println!("{flags}");
        let world = world(flags);
        let before = whole(&world);
        let run = examine(&world).code(*code);
        let changed = results(&run)
            .into_iter()
            .filter(|(id, result)| usual[id] != *result);
        let changed: BTreeSet<_> = changed
            .map(|(id, result)| format!("{id} {result}"))
            .collect();
        let expected = expected.iter().flat_map(|some| some.split(", "));
        assert_eq!(changed, expected.map(str::to_owned).collect(), "{run}");
        assert_eq!(run.json()["problems"], json!([]));
        assert_eq!(whole(&world), before);
        let writes = world.sandbox.writes().into_iter();
        assert_eq!(
            writes
                .filter_map(|write| write.tenant)
                .dedup()
                .collect_vec(),
            ["1234"]
        );
        ["padaria", "Cliente 1234", "Loja Centro", "@", "sandbox-"]
            .into_iter()
            .fold(run, |run, name| run.never_says(name));
    }
}

#[test]
fn every_switch_has_a_case_and_every_check_that_a_program_tries_can_fail() {
    fn flags<T: ValueEnum>(flag: &str) -> Vec<String> {
        let name = |value: &T| format!("{flag} {}", value.to_possible_value().unwrap().get_name());
        T::value_variants().iter().map(name).collect()
    }
    for flag in [
        flags::<GrantForm>("--grants"),
        flags::<Quirk>("--quirk"),
        flags::<Flaw>("--flaw"),
    ]
    .concat()
    {
        assert!(CASES.iter().any(|case| case.0.starts_with(&flag)), "{flag}");
    }
    // The first fails by default, the second in the next test, and the rest in `connection`.
    let elsewhere = [
        "overrides-kept",
        "reads-fresh",
        "address",
        "certificate",
        "token",
    ];
    let expected = CASES
        .iter()
        .flat_map(|case| case.1)
        .flat_map(|some| some.split(", "));
    let failing = expected.filter_map(|result| result.strip_suffix(" fails"));
    let tried = ALL
        .iter()
        .filter(|check| matches!(check.method, Method::Reads | Method::Scratch));
    assert_eq!(
        BTreeSet::from_iter(chain(failing, elsewhere)),
        tried.map(|check| check.id).collect()
    );
}

#[test]
fn reads_that_lag_too_long_fail_their_own_check_and_no_other() {
    let world = under(GrantForm::Structured);
    let before = whole(&world);
    world.sandbox.set_read_lag(Duration::from_millis(5500));
    let results = results(&examine(&world).code(1));
    let failed = results.iter().filter(|(_, result)| *result == "fails");
    assert_eq!(failed.map(|(id, _)| id).collect_vec(), ["reads-fresh"]);
    assert_eq!(whole(&world), before);
}

#[test]
fn without_scratch_it_only_reads_and_needs_no_manifests() {
    let world = under(GrantForm::Absent);
    std::fs::remove_file(world.path().join("horus.yaml")).unwrap();
    insta::assert_snapshot!(world.run(&["doctor"]));
    assert_eq!(world.writes(), [""; 0]);
    assert_eq!(std::fs::read_dir(world.path()).unwrap().count(), 0);
}

#[test]
fn the_report_of_a_scratch_run() {
    let world = under(Quirk::ExtraFields);
    insta::assert_snapshot!(world.run(&[&SCRATCH[..], &["--yes"]].concat()));
}

#[test]
fn the_requests_do_not_grow_with_the_fleet() {
    let world = World::new();
    let requests = [5, 50].map(|size| {
        for key in 0..size {
            let tenant = json!({ "nome": format!("n{key}"), "external_id": format!("k{key}"), "ativo": true });
            super::as_vendor(&world, "POST", tenant);
        }
        world.sandbox.clear_log();
        world.run(&["doctor"]).code(0);
        world.sandbox.log().len()
    });
    assert_eq!(requests[0], requests[1]);
}
