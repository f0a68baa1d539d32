//! `plan --out` and `apply --plan`: what was reviewed is what is applied.

use super::*;

const APPLY: [&str; 3] = ["apply", "--plan", "plan.json"];

/// Live, with a saved plan that changes a user and a variable.
fn planned() -> World {
    let world = live_store();
    edit(&world, ("[Loja 02] }", "[Loja 02, Todos] }"));
    edit(&world, ("01234567000190", "9"));
    save(&world);
    world
}

fn save(world: &World) {
    world.run(&["plan", "--out", "plan.json"]).code(0);
}

#[test]
fn a_saved_plan_applies_without_asking_and_again() {
    let world = store();
    save(&world);
    assert_eq!(world.read("plan.json"), world.plan(&[]).stdout);
    assert!(!world.read("plan.json").contains("the-api-key"));
    world.run(&APPLY).code(0).says("1 applied");
    world.assert_converged();
    world.sandbox.clear_log();
    world.run(&APPLY).code(0);
    assert!(world.writes().is_empty());
}

#[test]
fn a_tenant_that_moved_is_refused_and_told_what_moved() {
    type Disturbance = fn(&World);
    let cases: [(Disturbance, &str); 6] = [
        (
            |w| ungroup_by_hand(w, "bia@x.com"),
            "user bia@x.com (groups changed in HorusBI)",
        ),
        (
            |w| ungroup_by_hand(w, "ana@x.com"),
            "it would also update user ana@x.com",
        ),
        (
            |w| edit(w, ("02, Todos]", "02, Loja 12]")),
            "user bia@x.com (groups would get another value)",
        ),
        (
            |w| edit(w, ("02, Todos]", "02, Todos], desks: [RH]")),
            "user bia@x.com (desks would change too)",
        ),
        (
            |w| edit(w, ("{ groups: [Loja 02, Todos] }", "{ deleted: true }")),
            "it would delete user bia@x.com, not update it",
        ),
        (
            |w| {
                edit(w, ("EMPRESA: 9", "EMPRESA: 777"));
                edit(w, ("02, Todos]", "02]"));
                w.apply(&[]);
                edit(w, ("EMPRESA: 777", "EMPRESA: 9"));
            },
            "variable CNPJ_EMPRESA changed in HorusBI",
        ),
    ];
    for (disturb, message) in cases {
        let world = planned();
        disturb(&world);
        world.sandbox.clear_log();
        let run = world.run(&APPLY).code(1);
        run.says(&format!(
            "tenant 1234 changed since the plan was saved: {message}"
        ));
        assert!(world.writes().is_empty(), "{message}");
    }
}

#[test]
fn a_stale_tenant_stops_no_other_and_no_reviewed_offboarding() {
    let world = live_store();
    declare(&world, "5678", "");
    edit(&world, ("{ desks: [Financeiro] }", "{ deleted: true }"));
    save(&world);
    declare(&world, "9999", "");
    edit(&world, ("{ groups: [Loja 02] }", "{ deleted: true }"));
    world
        .run(&APPLY)
        .code(1)
        .says("it would also delete user bia@x.com");
    assert_eq!(world.sandbox.tenants(), ["1234", "5678"]);
    assert_eq!(
        world.plan(&["--tenant", "1234"]).changes(),
        ["delete user bia@x.com"]
    );
    world.apply(&[]);
}

#[test]
fn a_login_a_secret_or_a_moved_line_does_not_make_it_stale() {
    let mut world = planned();
    let users = |world: &World| world.by_hand("1234", "GET", "/tenant/users", json!(null));
    let before = users(&world);
    world.by_hand(
        "1234",
        "POST",
        "/tenant/login",
        json!({ "login": "bia@x.com" }),
    );
    assert_ne!(before, users(&world), "the login left no trace");
    world.set_env("HORUS_SECRET_API_KEY", "rotated-key");
    world.set_env("HORUS_SECRET_ERP", "rotated-password");
    edit(&world, ("tenants:", "# A comment.\ntenants:"));
    world.run(&APPLY).code(0);
    let sent = format!("{:?}", world.sandbox.writes());
    assert!(sent.contains("rotated-key") && sent.contains("rotated-password"));
    world.assert_converged();
}

#[test]
fn saving_a_plan_accepts_no_risk() {
    let world = live_store();
    edit(&world, UNFILTER);
    world
        .run(&["plan", "--out", "plan.json", "--allow", "unfilter:*"])
        .code(0);
    world.run(&APPLY).code(3);
    assert!(world.writes().is_empty());
}

#[test]
fn a_damaged_foreign_or_newer_file_is_an_error_before_any_request() {
    let world = planned();
    let good = world.read("plan.json");
    let altered = |pointer: &str, value| {
        let mut plan: serde_json::Value = serde_json::from_str(&good).unwrap();
        *plan.pointer_mut(pointer).unwrap() = value;
        plan.to_string().into_bytes()
    };
    let cases = [
        (Vec::new(), "is damaged or is not a saved plan"),
        (
            good.as_bytes()[..good.len() / 2].to_vec(),
            "is damaged or is not a saved plan",
        ),
        (
            b"\xff\xfe\0hunter2".to_vec(),
            "is damaged or is not a saved plan",
        ),
        (
            br#"{"format": "hunter2"}"#.to_vec(),
            "is damaged or is not a saved plan",
        ),
        (
            world.read(".horus-sync/receipts.json").into(),
            "is damaged or is not a saved plan",
        ),
        (
            altered("/tenants/0/changes", json!([])),
            "is damaged: the digest of tenant 1234",
        ),
        (
            altered("/format", json!(2)),
            "has format 2, and this horus-sync reads format 1",
        ),
        (
            altered("/api", json!("sandbox")),
            "was made for sandbox, not for http://127.0.0.1",
        ),
        (diff(&world, "json").stdout.into(), "is an offline diff"),
    ];
    world.sandbox.clear_log();
    for (bytes, message) in cases {
        world.write("plan.json", bytes);
        let run = world.run(&APPLY).code(1).never_says("hunter2");
        run.says(&format!("plan.json {message}"));
    }
    world
        .run(&["apply", "--plan", "none.json"])
        .code(1)
        .says("cannot read the plan none.json");
    assert_eq!(world.sandbox.counts(), (0, 0));
}

#[test]
fn a_plan_of_other_manifests_writes_nothing() {
    let world = planned();
    std::fs::remove_file(world.path().join(FILE)).unwrap();
    declare(&world, "5678", "");
    world
        .run(&APPLY)
        .code(1)
        .says("tenant 1234, which these manifests do not have");
    assert!(world.writes().is_empty());
}

#[test]
fn a_failed_run_leaves_no_older_plan_to_apply() {
    let world = planned();
    world
        .run(&["plan", "--out", "plan.json", "--base", "nope"])
        .code(1);
    world
        .run(&APPLY)
        .code(1)
        .says("is the report of a run that failed");
    world
        .run(&["plan", "--out", "no/plan.json"])
        .code(1)
        .says("cannot save the plan in no/plan.json");
    assert!(world.writes().is_empty());
}
