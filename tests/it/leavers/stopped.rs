//! What a tenant that is held or has failed still gets: its removals and its rotated secrets.

use horus_sync::sandbox::{Failure, Fault};

use super::*;

const TENANT: &str = "\
variables: { CNPJ: '1', API_KEY: { secret: API_KEY } }
credentials: { ERP: { hostname: db, password: { secret: ERP } } }
groups: { G: {} }
users:
  a@x.com: { desks: [Comercial] }
  b@x.com: {}
  c@x.com: {}
  d@x.com: {}
";

/// Each edit of `horus.yaml` that stops the tenant, with the exit code that it gives.
const STOPS: [(&str, &str, i32); 5] = [
    ("{ G: {} }", "{}", 3),
    ("[Comercial]", "[Comercal]", 1),
    ("desks: [Comercial]", "groups: [H]", 1),
    (
        "  d@x.com: {}\n",
        "  d@x.com: {}\n      e@x.com: { password: { secret: UNSET } }\n",
        1,
    ),
    (
        "d@x.com: {}\n",
        "d@x.com: { desks: [RH] }\npolicies: [{ name: P, require: { no_desks: [RH] } }]\n",
        1,
    ),
];

/// The tenant is live and committed, and both of its secrets have been rotated since.
fn rotated() -> World {
    let mut world = World::new();
    let set_secrets = |world: &mut World, value| {
        world.set_env("HORUS_SECRET_API_KEY", value);
        world.set_env("HORUS_SECRET_ERP", value);
        world.set_env("HORUS_SECRET_OTHER", "another-secret");
    };
    set_secrets(&mut world, "the-old-secret");
    world.declare(TENANT);
    world.apply(&[]);
    world.commit();
    set_secrets(&mut world, "the-new-secret");
    world.sandbox.clear_log();
    world
}

/// Whether the variable, and the credential, no longer have the old secret.
fn sent_secrets(world: &World) -> [bool; 2] {
    let tenant = world.snapshot("1234");
    let values = [
        &tenant.variables["API_KEY"].value,
        &tenant.credentials["ERP"]["password"],
    ];
    values.map(|value| value != "the-old-secret")
}

fn omit(world: &World, name: &str) {
    world.edit("horus.yaml", &format!("      {name}@x.com: {{}}\n"), "");
}

#[test]
fn it_gets_its_removals_and_rotated_secrets_as_the_plan_says() {
    for (old, new, code) in STOPS {
        let world = rotated();
        omit(&world, "b");
        world.edit("horus.yaml", old, new);
        let shown =
            "apply still removes b@x.com, and sends the secrets of the variables, credential ERP";
        let run = world.run(&["apply", "--yes"]).code(code).says(shown);
        assert_eq!(people(&world, "1234"), ["a", "c", "d"], "{run}");
        assert_eq!(sent_secrets(&world), [true; 2], "{run}");
        assert_eq!(world.writes().len(), 3, "{run}");

        world.sandbox.clear_log();
        apply(&world, &[]).code(code);
        assert_eq!(world.writes(), [""; 0]);
        world.declare(TENANT);
        omit(&world, "b");
        world.apply(&[]);
    }
}

#[test]
fn a_plan_lists_those_writes_in_each_format() {
    let world = rotated();
    omit(&world, "b");
    world.edit("horus.yaml", "[Comercial]", "[Comercal]");
    let plan = world.plan(&[]).code(1);
    assert_eq!(plan.changes(), ["delete user b@x.com"]);
    assert_eq!(
        plan.json()["tenants"][0]["sent_anyway"],
        serde_json::json!([
            "remove user b@x.com",
            "resend the variables",
            "fill credential ERP"
        ])
    );
    world
        .run(&["plan", "--format", "markdown"])
        .says("apply still removes `b@x.com`");
}

#[test]
fn a_removal_by_omission_waits_when_it_is_in_doubt() {
    let world = rotated();
    let id = format!("id: {}\n    groups:", world.snapshot("1234").id);
    world.run(&["plan", "--out", "plan.json"]).code(0);
    let cases: [(&str, &str, &[&str]); 5] = [
        ("      c@x.com: {}\n", "", &[]),
        (
            "  protect:\n    users: ['*@suaempresa.com.br']",
            "  protect: {}",
            &[],
        ),
        ("groups:", &id, &["--base", "HEAD"]),
        ("CNPJ", "CNPJ", &["--plan", "plan.json"]),
        ("groups:", "grupos:", &[]),
    ];
    for (old, new, arguments) in cases {
        for (stop, with, _) in &STOPS[..2] {
            world.declare(TENANT);
            omit(&world, "b");
            world.edit("horus.yaml", stop, with);
            world.edit("horus.yaml", old, new);
            let run = apply(&world, arguments);
            assert_eq!(people(&world, "1234"), ["a", "b", "c", "d"], "{run}");
        }
    }

    // Once the mass removal is accepted, it no longer waits for the tenant's other problem.
    world.declare(TENANT);
    omit(&world, "b");
    omit(&world, "c");
    world.edit("horus.yaml", "[Comercial]", "[Comercal]");
    apply(&world, &["--allow", "mass-removal:1234"]).code(1);
    assert_eq!(people(&world, "1234"), ["a", "d"]);
}

#[test]
fn a_secret_waits_where_its_write_would_change_something_else() {
    let cases: [(&str, &str, &[&str], [bool; 2]); 6] = [
        (
            "hostname: db",
            "hostname: { secret: OTHER }",
            &[],
            [true, false],
        ),
        ("hostname: db", "hostname: other", &[], [true, false]),
        ("secret: ERP", "secret: OTHER", &[], [true, false]),
        ("CNPJ: '1'", "CNPJ: '2'", &[], [false, true]),
        (
            "secret: API_KEY",
            "secret: OTHER",
            &["--base", "HEAD"],
            [false, true],
        ),
        (
            "users:\n      a",
            "nome: X\n    users:\n      a",
            &[],
            [false, false],
        ),
    ];
    for (old, new, arguments, sent) in cases {
        let world = rotated();
        world.edit("horus.yaml", "{ G: {} }", "{}");
        world.edit("horus.yaml", old, new);
        let run = apply(&world, arguments);
        assert_eq!(sent_secrets(&world), sent, "{new}: {run}");
    }
}

#[test]
fn a_write_or_a_read_that_fails_stops_no_removal_by_omission() {
    for (method, path) in [
        ("PUT", "/tenants"),
        ("GET", "/credentials"),
        ("GET", "/tables"),
        ("GET", "/datamart"),
    ] {
        let world = rotated();
        omit(&world, "b");
        world.edit("horus.yaml", "CNPJ: '1'", "CNPJ: '2'");
        world.sandbox.set_faults(move |request| {
            let fails = request.method == method && request.path.ends_with(path);
            fails.then(|| Fault::before(Failure::Status(403)))
        });
        let run = apply(&world, &[]).code(1);
        assert_eq!(people(&world, "1234"), ["a", "c", "d"], "{path}: {run}");
        world.sandbox.clear_faults();
        world.apply(&[]);
    }
}

#[test]
fn a_repair_that_is_held_stops_no_removal_by_name() {
    let world = rotated();
    world.run(&["load"]).code(0);
    world.sandbox.fail_template("1234", "tables").unwrap();
    world.edit("horus.yaml", "b@x.com: {}", "b@x.com: { deleted: true }");
    let run = apply(&world, &[]).code(3);
    assert_eq!(run.risks(), ["overwrite:1234"]);
    assert_eq!(people(&world, "1234"), ["a", "c", "d"], "{run}");
    world.apply(&["--allow", "overwrite:1234"]);
}
