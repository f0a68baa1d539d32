//! `apply --removals-only`.

use super::*;

#[test]
fn it_sends_what_is_asked_for_by_name_and_nothing_else() {
    let mut world = World::new();
    let all = "groups: { G: {} }\nusers: { a@x.com: {}, b@x.com: {}, c@x.com: {}, d@x.com: {} }";
    world.declare_each(["1234", "other"], all);
    world.apply(&[]);
    world.declare(&format!(
        "variables: {{ KEY: {{ secret: UNSET }} }}\ngroups: {{ G: {{ deleted: true }} }}\n\
         users: {{ a@x.com: {{ deleted: true }}, b@x.com: {{ until: {} }}, e@x.com: {{ desks: [Nada] }} }}",
        day(-1)
    ));
    offboard(&world, "c@x.com");
    world.unset_env("HORUS_SECRET_AGENT_TOKEN");
    world.sandbox.clear_log();

    let run = apply(&world, &["--removals-only"]).code(0);
    assert_eq!(run.statuses(), ["1234 applied", "other applied"]);
    assert_eq!(world.writes(), [REMOVE; 4]);
    assert_eq!(people(&world, "1234"), ["d"]);
    assert_eq!(people(&world, "other"), ["a", "b", "d"]);

    // With nobody left to remove, it reads the list of tenants and each one's users.
    world.sandbox.clear_log();
    apply(&world, &["--removals-only"]).code(0);
    assert_eq!(world.sandbox.counts(), (3, 0));
}

#[test]
fn it_creates_and_deletes_no_tenant() {
    let world = World::having("users: { a@x.com: {} }");
    world.declare("deleted: true");
    world.write(
        "new.yaml",
        format!("tenants:\n{}", crate::support::tenant("new", "")),
    );
    apply(
        &world,
        &["--removals-only", "--allow", "delete-tenant:1234"],
    )
    .code(0);
    assert_eq!(world.sandbox.counts(), (1, 0));
}

#[test]
fn a_removal_that_it_cannot_send_fails_the_run() {
    let world = World::having("users: {}");
    world.declare("users: { suporte@suaempresa.com.br: { deleted: true } }");
    apply(&world, &["--removals-only"])
        .code(1)
        .says("settings.offboard");
    assert_eq!(world.writes(), [""; 0]);
}
