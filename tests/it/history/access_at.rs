//! `access --at`.

use super::*;

fn sees_margin(world: &World, at: &str) -> Vec<String> {
    let question = ["--column=MARGEM", "--user=*@x.com", "--format=json"];
    let run = world.run(&[&["access", "--at", at], &question[..]].concat());
    run.code(0).listed("users", &["user"])
}

#[test]
fn it_says_who_could_see_a_column_then_with_no_token_and_no_manifests() {
    let mut world = World::having(STORE);
    let before = now();
    move_to(&world, "ana@x.com", "Diretoria");
    snapshot(&world);
    let during = now();
    world.apply(&[]);

    world.unset_env("HORUS_CLIENT_TOKEN");
    std::fs::remove_file(world.path().join("horus.yaml")).unwrap();
    assert_eq!(sees_margin(&world, &before), ["dora@x.com"]);
    assert_eq!(sees_margin(&world, &during), ["ana@x.com", "dora@x.com"]);
    let today = crate::support::today().to_string();
    assert_eq!(sees_margin(&world, &today), ["dora@x.com"]);
    // The time that an event shows includes that event.
    let edit = &events(&world, &["--since", &before])[0];
    assert_eq!(sees_margin(&world, edit["at"].as_str().unwrap()).len(), 2);
}

#[test]
fn it_agrees_with_the_platform() {
    let world = World::live_example("retail");
    snapshot(&world);
    let answer = |source: &[&str]| {
        let run = world.run(&[&["access", "--format=json"], source].concat());
        let keys = [
            "user", "admin", "certain", "groups", "desks", "apps", "tables",
        ];
        run.code(0).listed("users", &keys)
    };
    let live = answer(&["--live"]);
    assert!(live.len() > 5);
    assert_eq!(answer(&["--at", &now()]), live);
}

#[test]
fn it_says_when_the_state_was_last_confirmed() {
    let world = World::having(STORE);
    let tenant = |at: &str| {
        let run = world.run(&["access", "--at", at, "--format=json"]).code(0);
        run.json()["tenants"][0].clone()
    };
    let time = |text: &str| text.parse::<jiff::Timestamp>().unwrap();
    let confirmed = |at: &str| time(tenant(at)["confirmed"].as_str().unwrap());
    let first = now();
    snapshot(&world);
    let second = now();
    remove(&world, "ana@x.com");
    snapshot(&world);

    assert!(confirmed(&first) <= time(&first));
    assert!(time(&first) < confirmed(&second) && confirmed(&second) <= time(&second));
    assert!(tenant(&first)["next_edit"].is_null());
    let text = world.run(&["access", "--at", &second]).code(0);
    text.says("Last confirmed at")
        .says("may be older than this answer");
}

#[test]
fn grants_expire_by_the_day_that_is_asked_about() {
    let world = World::new();
    world.declare(&STORE.replace("[MARGEM]", "[MARGEM], expires: 2099-01-31"));
    world.apply(&["--allow=unfilter:*"]);
    assert_eq!(sees_margin(&world, "2099-01-31").len(), 1);
    assert_eq!(sees_margin(&world, "2099-02-01").len(), 3);
}

#[test]
fn a_time_before_the_history_is_an_error() {
    let world = World::new();
    world.declare(STORE);
    let at = |when: &str| world.run(&["access", "--at", when]).code(1);
    at(&now()).says("there is no history");
    world.apply(&[]);
    at("2020-03-03").says("2020-03-03 is before the history, which starts at");
    at("03/04/2020").says("2020-04-03 or 2020-03-04");
    std::fs::remove_dir_all(folder(&world)).unwrap();
    snapshot(&world);
    at("2020-03-03").says("is before the history");
}
