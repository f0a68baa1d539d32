//! `login-url`.

use super::*;

const ANA: &str = "users: { ana@x.com: { desks: [Comercial] } }";

fn link(world: &World, options: &[&str]) -> Run {
    world.run(&[&["login-url", "--tenant", "1234", "--user"], options].concat())
}

#[test]
fn the_link_is_all_that_is_printed_and_takes_the_vendors_options() {
    let world = World::having(ANA);
    let plain = link(&world, &["ANA@x.com"]).code(0);
    assert_eq!(plain.stderr, "");
    let base = plain.stdout.strip_suffix("?showMenu=0\n").unwrap();
    assert!(base.starts_with("https://dataviz.horusbi.com.br/auth/api/"));
    assert_eq!(world.sandbox.counts(), (2, 1));

    let options = [
        "--menu",
        "show",
        "--desks-icon",
        "hide",
        "--route",
        "/app/report/1",
    ];
    let full = link(
        &world,
        &[&["ana@x.com", "--format", "json"], &options[..]].concat(),
    );
    let url = format!("{base}?showMenu=1&showDesksIcon=0&ref=L2FwcC9yZXBvcnQvMQ%3D%3D");
    assert_eq!(
        full.code(0).json(),
        serde_json::json!({ "format": 1, "tenant": "1234", "user": "ana@x.com", "url": url })
    );
    // A bare `+` in a query would be read as a space.
    link(&world, &["ana@x.com", "--route", "/a>"])
        .code(0)
        .says("&ref=L2E%2B\n");
}

#[test]
fn a_tenant_token_will_do_and_the_person_need_not_be_declared() {
    let mut world = World::having("");
    world.unset_env("HORUS_CLIENT_TOKEN");
    world.set_env("HORUS_TENANT_TOKEN", &world.snapshot("1234").token);
    link(&world, &["suporte@suaempresa.com.br"])
        .code(0)
        .says("/auth/api/");
    world
        .run(&["upgrade", "--yes"])
        .code(1)
        .says("use HORUS_CLIENT_TOKEN");
}

#[test]
fn bad_input_gives_no_link() {
    let world = fleet(&["1234", "1235"], ANA);
    link(&world, &["anna@x.com"])
        .code(1)
        .says("did you mean ana@x.com?");
    world.sandbox.clear_log();
    for route in [
        "app/1",
        "//elsewhere.example",
        "/\\elsewhere.example",
        "https://x.example",
    ] {
        link(&world, &["ana@x.com", "--route", route])
            .code(1)
            .says("a path inside HorusBI");
    }
    link(&world, &["ana@x.com", "--tenant", "1235"])
        .code(1)
        .says("2 are selected");
    world
        .run(&["login-url", "--user", "ana@x.com"])
        .code(1)
        .says("--tenant");
    assert!(world.writes().is_empty());

    world.declare(&format!("{ANA}\nactive: false"));
    world.apply(&["--allow", "deactivate-tenant:1234"]);
    link(&world, &["ana@x.com"]).code(1).says("is inactive");
}
