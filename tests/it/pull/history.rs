//! What is taken: console edits alone, a part of them, all that HorusBI has, or an earlier state.

use clap::ValueEnum;
use horus_sync::sandbox::GrantForm;
use jiff::Timestamp;
use serde_json::json;

use super::{Console, PEOPLE, TENANT, edits, live_in, pull, run, shop};
use crate::support::World;

/// The edits of a `pull` with these arguments, which must succeed.
#[track_caller]
fn pulled(world: &World, arguments: &[&str]) -> String {
    edits(world, || drop(run(world, arguments).code(0)))
}

#[test]
fn a_change_that_is_not_applied_yet_stays() {
    let world = shop();
    world.edit("people/t1.csv", "Gerente;01", "Gerente;02");
    world.edit("people/t1.csv", "Ana;ana@x.com", "Eva;eva@x.com");
    Console(&world, "t1").user("bia@x.com", json!({ "name": "Beatriz" }));
    let made = "people/t1.csv\n-Bia;bia@x.com;Gerente;02;202\n+Beatriz;bia@x.com;Gerente;02;202\n";
    assert_eq!(pulled(&world, &[]), made);
    let mut changes = world.plan(&[]).changes();
    changes.sort();
    assert_eq!(
        changes,
        [
            "create user eva@x.com",
            "delete user ana@x.com",
            "update user bia@x.com"
        ]
    );
    world.apply(&[]);
}

#[test]
fn with_no_history_it_takes_all_that_horusbi_has_and_says_so() {
    let world = shop();
    world.forget_history();
    world.edit("people/t1.csv", "Gerente;01", "Gerente;02");
    run(&world, &["--dry-run"])
        .code(0)
        .says("no history of tenant t1");
    pull(&world);
    assert_eq!(world.read("people/t1.csv"), PEOPLE);
}

#[test]
fn a_dry_run_prints_the_same_and_writes_nothing() {
    let world = shop();
    Console(&world, "t1").user("bia@x.com", json!({ "groups": ["Loja 02"] }));
    let dry = run(&world, &["--dry-run"]).code(0);
    assert_eq!(world.read("people/t1.csv"), PEOPLE);
    insta::assert_snapshot!(dry, @r"
    exit 0
    --- stdout
    Would edit people/t1.csv

    Tenant t1 · Cliente t1

      Access
      ◆ bia@x.com   Vendas: LOJA = 01 → LOJA = 02
                    leaves group Loja 01, joins group Loja 02 (horus.yaml:28)

      Changes
      ~ user bia@x.com   groups: - Loja 01, + Loja 02

    Access: 1 person gains and loses.
    Diff: 0 to create, 1 to update, 0 to delete. Tenants: 1 pending.
    --- stderr
    ");
    world.commit();
    let real = run(&world, &[]).code(0).stdout;
    assert_eq!(real, dry.stdout.replace("Would edit", "Edited"));
    assert!(real.ends_with(&world.run(&["diff", "--base", "main"]).stdout));
}

#[test]
fn it_makes_the_requests_of_a_plan() {
    let world = shop();
    Console(&world, "t1").remove_user("ana@x.com");
    let requests = |arguments: &[&str]| {
        world.sandbox.clear_log();
        world.run(arguments);
        world.sandbox.counts()
    };
    assert_eq!(requests(&["plan"]), requests(&["pull"]));
}

#[test]
fn user_and_group_choose_what_is_pulled() {
    let world = shop();
    let console = Console(&world, "t1");
    console.group("Auditoria", json!({ "desks": ["RH"] }));
    console.group("Regionais", json!({ "hide_apps": ["Margens"] }));
    console.user("eva@x.com", json!({ "groups": ["Auditoria"] }));
    console.remove_user("ana@x.com");
    run(&world, &["--user", "nobody@*"])
        .code(1)
        .says("no selected tenant has a user that matches nobody@*");
    // The new group comes with the person who is in it.
    insta::assert_snapshot!(pulled(&world, &["--user", "EVA@*"]), @r"
    t1.yaml
    +    groups:
    +      Auditoria:
    +        desks: [RH]
    +    users:
    +      eva@x.com:
    +        groups: [Auditoria]
    ");
    insta::assert_snapshot!(pulled(&world, &["--group", "Reg*"]), @r"
    t1.yaml
    +      Regionais:
    +        hide_apps: [Margens]
    ");
    assert_eq!(pull(&world), "people/t1.csv\n-Ana;ana@x.com;Diretor;;201\n");
}

#[test]
fn skip_held_lists_what_apply_would_hold() {
    let world = shop();
    let console = Console(&world, "t1");
    console.remove_user("ana@x.com");
    console.user("bia@x.com", json!({ "name": "Beatriz" }));
    let listed = run(&world, &["--skip-held", "--format", "markdown"]).code(0);
    let listed = listed.says("edit of user ana@x.com in tenant t1 is held");
    assert!(
        listed.stdout.contains("<!-- horus-sync: held -->") && listed.stdout.contains("ana@x.com"),
        "{listed}"
    );
    assert_eq!(
        world.read("people/t1.csv"),
        PEOPLE.replace("Bia", "Beatriz")
    );
    run(&world, &["--format", "markdown"])
        .code(0)
        .never_says("horus-sync: held");
    world.assert_converged();
}

#[test]
fn at_restores_an_earlier_state() {
    let world = shop();
    let (then, before) = (Timestamp::now().to_string(), world.snapshot("t1").users);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    world.edit("people/t1.csv", "Ana;ana@x.com", "Eva;eva@x.com");
    world.edit("people/t1.csv", "Gerente;01", "Diretor;01");
    let renamed = "    groups:\n      Regionais: { deleted: true }\n      Sul: { previously: [Regionais], desks: [Comercial] }\n    users: { davi@x.com: { groups: [Sul] } }\n";
    world.write("t1.yaml", format!("{TENANT}{renamed}"));
    world.apply(&["--allow", "unfilter:*"]);
    insta::assert_snapshot!(pulled(&world, &["--at", &then]), @r"
    people/t1.csv
    -Eva;eva@x.com;Diretor;;201
    -Bia;bia@x.com;Diretor;01;202
    +Bia;bia@x.com;Gerente;01;202
    +Ana;ana@x.com;Diretor;;
    t1.yaml
    -      Regionais: { deleted: true }
    -      Sul: { previously: [Regionais], desks: [Comercial] }
    -    users: { davi@x.com: { groups: [Sul] } }
    +      Regionais: { previously: [Sul] }
    ");
    world.apply(&["--allow", "unfilter:*"]);
    let after = world.snapshot("t1").users;
    assert!(before.keys().eq(after.keys()));
    assert!(
        before
            .values()
            .zip(after.values())
            .all(|(a, b)| a.groups == b.groups && a.rights == b.rights)
    );
    run(&world, &["--at", "2020-01-01"])
        .code(1)
        .says("the history does not have tenant t1 at that time");
}

#[test]
fn a_person_who_is_back_in_the_console_loses_their_exception() {
    let world = shop();
    world.write(
        "t1.yaml",
        format!("{TENANT}    users:\n      bia@x.com: {{ deleted: true }}\n"),
    );
    assert_eq!(pulled(&world, &[]), "");
    world.apply(&[]);
    Console(&world, "t1").user("bia@x.com", json!({ "groups": ["Loja 01"] }));
    pull(&world);
    assert_eq!(world.read("t1.yaml"), TENANT);
}

#[test]
fn nobody_who_has_left_is_brought_back() {
    let world = shop();
    world.write(
        "t1.yaml",
        format!("{TENANT}    users:\n      bia@x.com: {{ until: 2020-01-01 }}\n"),
    );
    world.edit(
        "horus.yaml",
        "settings:\n",
        "settings:\n  offboard: [caio@x.com]\n",
    );
    world.forget_history();
    let refused = || {
        drop(
            run(&world, &[])
                .code(1)
                .says("user bia@x.com")
                .says("user caio@x.com"),
        )
    };
    assert_eq!(edits(&world, refused), "");
}

#[test]
fn a_history_that_cannot_be_read_is_not_taken_for_none() {
    let world = shop();
    world.edit("people/t1.csv", "Gerente;01", "Gerente;02");
    let folders = std::fs::read_dir(world.path().join(".horus-sync/history")).unwrap();
    let folder = folders
        .map(|entry| entry.unwrap().path())
        .find(|path| path.is_dir())
        .unwrap();
    std::fs::write(
        folder.join(format!("{}.jsonl", world.snapshot("t1").id)),
        "{\"format\":99}\n",
    )
    .unwrap();
    assert_eq!(edits(&world, || drop(run(&world, &[]).code(1))), "");
}

#[test]
fn a_variable_is_named_and_never_written() {
    let world = shop();
    world.write(
        "t1.yaml",
        format!("{TENANT}    variables: {{ CNPJ_EMPRESA: new }}\n"),
    );
    run(&world, &[])
        .code(0)
        .says("does not take: variable CNPJ_EMPRESA");
    world.forget_history();
    assert_eq!(
        edits(&world, || drop(
            run(&world, &[]).code(1).says("variable CNPJ_EMPRESA")
        )),
        ""
    );
}

#[test]
fn grants_that_the_api_does_not_show_are_never_guessed() {
    for (&grants, has_history) in itertools::iproduct!(GrantForm::value_variants(), [true, false]) {
        let world = World::new();
        world.sandbox.set_forms(grants);
        let world = live_in(
            world,
            &[
                ("t1.yaml", TENANT.as_bytes()),
                ("people/t1.csv", PEOPLE.as_bytes()),
            ],
        );
        if !has_history {
            world.forget_history();
        }
        let console = Console(&world, "t1");
        let tables = json!({ "Vendas": { "filters": [["LOJA", "=", "02"]] } });
        console.user("davi@x.com", json!({ "name": "David", "tables": tables }));
        console.user(
            "eva@x.com",
            json!({ "name": "Eva", "groups": ["Regionais"], "tables": tables }),
        );
        let before = world.snapshot("t1").users;
        let is_hidden = !matches!(grants, GrantForm::Structured | GrantForm::Verbose);
        // Where the grants are hidden, the plan asks to send them again.
        let made = if is_hidden {
            pulled(&world, &[])
        } else {
            pull(&world)
        };
        assert_eq!(
            made.contains("+David;davi@x.com;Regional;01;204"),
            is_hidden,
            "{grants:?}: {made}"
        );
        assert_eq!(
            made.contains("+David;davi@x.com;Regional;02;204"),
            !is_hidden,
            "{grants:?}: {made}"
        );
        assert_eq!(
            run(&world, &[]).stderr.contains("grants-not-shown"),
            is_hidden,
            "{grants:?}"
        );
        world
            .run(&["apply", "--yes", "--resend", "--allow", "blind-write:*"])
            .code(0);
        assert!(
            world.snapshot("t1").users["eva@x.com"].rights == before["eva@x.com"].rights,
            "{grants:?}: {made}"
        );
    }
}

#[test]
fn at_leaves_out_staff_who_have_left_since() {
    let world = shop();
    let then = Timestamp::now().to_string();
    let offboard = "settings:\n  offboard: [consultor@suaempresa.com.br]\n";
    world.edit("horus.yaml", "settings:\n", offboard);
    world.apply(&[]);
    assert_eq!(pulled(&world, &["--at", &then]), "");
}
