//! What only the root file holds: settings, policies and consent.

use super::*;

#[test]
fn protected_users_are_unset_until_written() {
    assert!(load_root("tenants: {}").protect.users.is_none());
    assert_eq!(
        load_root("settings: { protect: { users: [] } }")
            .protect
            .users,
        Some(Default::default())
    );
}

#[test]
fn consent_that_ended_is_a_warning_and_one_too_far_ahead_an_error() {
    let until = |day| load_root(&format!("allow:\n  unfilter:1:a@x: {day}\n"));
    let (ended, last, far) = (
        until("2027-01-01"),
        until("2027-02-01"),
        until("2027-02-02"),
    );
    assert_eq!(
        (codes(&ended.fatal), codes(&ended.warnings)),
        (vec![], vec!["expired-consent"])
    );
    assert!(last.fatal.is_empty() && last.warnings.is_empty());
    assert_eq!(last.allow[0].until, Some(date(2027, 2, 1)));
    assert_eq!(codes(&far.fatal), ["invalid-consent"]);
}

#[test]
fn a_policy_that_would_check_nothing_is_fatal() {
    let cases = [
        ("{ name: p }", "missing-key"),
        ("{ name: p, require: {} }", "missing-key"),
        ("{ require: { login: a } }", "missing-key"),
        ("{ name: p, require: { filter_on: [C] } }", "missing-key"),
        (
            "{ name: p, table: T, require: { export: true } }",
            "invalid-value",
        ),
        (
            "{ name: p, table: T, require: { hidden: [] } }",
            "empty-value",
        ),
        (
            "{ name: p, who: { group: [G] }, require: { login: a } }",
            "unknown-key",
        ),
        (
            "{ name: p, who: { tenants: [t, u] }, require: { login: a } }",
            "unmatched-selector",
        ),
    ];
    for (policy, code) in cases {
        let desired = load_root(&format!("policies: [{policy}]\ntenants: {{ t: {{}} }}"));
        assert_eq!(codes(&desired.fatal), [code], "{policy}");
    }
}

#[test]
fn policies_take_each_tenants_params() {
    let desired = load_root(
        "policies: [{ name: p, who: { tenants: ['a*'] }, require: { login: ['*@${domain}'] } }]\n\
         tenants: { a1: { params: { domain: x.example } }, a2: {}, b: {} }",
    );
    assert_eq!(
        desired.tenants["a1"].policies[0].require.login[0].as_str(),
        "*@x.example"
    );
    assert_eq!(codes(&desired.tenants["a2"].problems), ["unknown-param"]);
    assert!(desired.tenants["b"].policies.is_empty() && desired.tenants["b"].problems.is_empty());
}

#[test]
fn other_files_may_not_hold_them() {
    for key in [
        "settings: {}",
        "policies: []",
        "allow: { 'unfilter:*': 2027-01-03 }",
    ] {
        let desired = load(&[("sub/horus.yaml", key)]);
        assert_eq!(codes(&desired.fatal), ["root-only"]);
        assert!(desired.allow.is_empty());
    }
}

#[test]
fn a_newer_format_is_refused_without_guessing_at_its_keys() {
    assert!(problems(&load_root("format: 1")).is_empty());
    assert_eq!(
        codes(&load_root("format: 2\nfleets: {}").fatal),
        ["newer-format"]
    );
}
