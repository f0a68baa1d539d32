//! Exit codes, selection, and where tokens may go.

use crate::support::World;

fn three_tenants() -> World {
    let world = World::new();
    world.declare_each(["1001", "1002", "2001"], "");
    world
}

#[test]
fn a_usage_error_is_not_changes_pending() {
    let world = World::new();
    for arguments in [
        &["plan", "--no-such-flag"][..],
        &["frobnicate"],
        &[],
        &["plan", "--concurrency", "0"],
        &["plan", "--allow", "delete-tenant:*"],
    ] {
        world.run(arguments).code(1);
    }
    let report = world.plan(&["--no-such-flag"]).code(1).json();
    assert_eq!(report["problems"][0]["code"], "usage");
    let missing = world.run(&["diff", "--format", "json"]).code(1);
    assert!(missing.stdout.contains("--base"), "{missing}");
    world.run(&["--help"]).code(0);
    world.run(&["--version"]).code(0);
}

#[test]
fn pending_changes_are_exit_2_only_when_asked() {
    let world = three_tenants();
    world.run(&["plan"]).code(0);
    world.run(&["plan", "--detailed-exitcode"]).code(2);
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn apply_refuses_without_a_terminal_or_yes() {
    let world = three_tenants();
    world.run(&["apply"]).code(1).says("--yes");
    assert_eq!(world.sandbox.counts(), (0, 0));
}

#[test]
fn tenant_selects_by_key_or_glob() {
    let world = three_tenants();
    world.run(&["apply", "--yes", "--tenant", "100*"]).code(0);
    let mut created = world.sandbox.tenants();
    created.sort();
    assert_eq!(created, ["1001", "1002"]);
    let plan = world
        .plan(&["--tenant", "2001", "--tenant", "1001"])
        .code(0);
    assert_eq!(plan.statuses(), ["1001 unchanged", "2001 pending"]);
    world.apply(&[]);
}

#[test]
fn an_unmatched_tenant_is_an_error_and_nothing_is_written() {
    let world = three_tenants();
    world
        .run(&["apply", "--yes", "--tenant", "1001", "--tenant", "20001"])
        .code(1)
        .says("--tenant 20001 matches no tenant")
        .says("2001");
    assert_eq!(world.sandbox.counts(), (0, 0));
}

#[test]
fn a_missing_token_is_explained_in_the_format_asked_for() {
    let mut world = three_tenants();
    world.unset_env("HORUS_CLIENT_TOKEN");
    world.run(&["plan"]).code(1).says("HORUS_CLIENT_TOKEN");
    let report = world.plan(&[]).code(1).json();
    assert_eq!(report["format"], 1);
    assert_eq!(report["problems"][0]["code"], "no-token");
}

#[test]
fn plain_http_goes_only_to_loopback() {
    use horus_sync::api::Address;
    for refused in [
        "http://horus.invalid/v1",
        "http://127.0.0.1.invalid/v1",
        "ftp://127.0.0.1/v1",
    ] {
        assert!(refused.parse::<Address>().is_err(), "{refused}");
    }
    for taken in ["http://localhost:1/v1", "https://horus.invalid/v1"] {
        assert!(taken.parse::<Address>().is_ok(), "{taken}");
    }
}

#[test]
fn a_manifest_cannot_name_the_address() {
    let world = World::new();
    world.write(
        "horus.yaml",
        "settings:\n  api_url: http://127.0.0.1:1/v1\ntenants: {}\n",
    );
    world.run(&["plan"]).code(1).says("api_url");
    assert_eq!(world.sandbox.counts(), (0, 0));
}

#[test]
fn a_pipe_gets_no_colour_and_no_progress_bar() {
    let run = three_tenants().apply(&[]);
    assert!(!run.stdout.contains('\x1b'), "{run}");
    assert!(!run.stderr.contains(['\x1b', '\r']), "{run}");
}

#[test]
fn concurrency_bounds_the_requests_in_flight() {
    let world = World::new();
    let users: String = (0..30).map(|n| format!("  u{n}@x.com: {{}}\n")).collect();
    world.declare(&format!("users:\n{users}"));
    world
        .sandbox
        .set_latency(std::time::Duration::from_millis(10));
    world.run(&["apply", "--yes", "--concurrency", "3"]).code(0);
    let most = world.sandbox.most_in_flight();
    assert!((2..=3).contains(&most), "{most}");
    world.assert_converged();
}
