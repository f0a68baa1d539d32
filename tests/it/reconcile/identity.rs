//! Which live object a name means, and what is not believed of a listing.

use horus_sync::sandbox::{Failure, Fault, GrantForm, Options, Quirk};
use serde_json::{Value, json};

use crate::support::World;

fn id_of(world: &World, key: &str) -> Value {
    world.by_hand(key, "GET", "/tenant", Value::Null)["data"]["id"].take()
}

#[test]
fn an_id_never_adopts_a_tenant_that_has_another_key() {
    let world = World::new();
    world.declare_each(["1234", "5678"], "");
    world.apply(&[]);
    world.sandbox.clear_log();
    let other = id_of(&world, "5678");
    for key in ["1234", "local"] {
        world.declare_each([key], &format!("id: {other}\nusers:\n  ana@x.com: {{}}"));
        let run = world.run(&["apply", "--yes"]).code(1);
        run.says("which is the live tenant with the key 5678");
    }
    assert_eq!(world.writes(), [""; 0]);
    let status = world.run(&["status", "--format", "json"]).json();
    assert_eq!(status["tenants"][1]["tenant"], "5678");
}

#[test]
fn an_empty_list_that_cannot_be_empty_is_not_believed() {
    let world = World::having(
        "groups:\n  G: { tables: { Vendas: {} } }\nusers:\n  ana@x.com: { groups: [G] }",
    );
    for path in ["/tenant/groups", "/tenant/users", "/tenant/tables"] {
        let get = format!("GET {path}");
        let empty_for = |times: usize| {
            let (get, left) = (get.clone(), std::sync::Mutex::new(times));
            world.sandbox.set_faults(move |request| {
                let mut left = left.lock().unwrap();
                (request.to_string() == get && *left > 0).then(|| {
                    *left -= 1;
                    Fault::before(Failure::EmptyList)
                })
            });
        };
        empty_for(1);
        world.assert_converged();
        empty_for(usize::MAX);
        let run = world.run(&["apply", "--yes"]).code(1);
        run.says(&format!("{get} lists nothing, though"));
    }
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn two_datamarts_of_one_name_stop_the_tenant_until_one_is_chosen() {
    let world = World::having("datamarts:\n  Lojas: { tables: [Vendas] }");
    let body = json!({ "nome": "Lojas", "dm_tables": [], "dm_users": [] });
    world.by_hand("1234", "POST", "/tenant/datamart", body);
    let run = world.run(&["apply", "--yes"]).code(1);
    assert_eq!(world.writes(), [""; 0]);
    let (_, rest) = run.stderr.split_once("could be ").unwrap();
    let (label, _) = rest.split_once(" or ").unwrap();
    world.edit("horus.yaml", "Lojas", label);
    world.apply(&[]);
}

#[test]
fn two_users_of_one_login_are_never_taken_for_one() {
    let world = World::with(Options {
        forms: Quirk::CaseSensitiveLogins.into(),
        ..Options::default()
    });
    world.declare("users:\n  ana@x.com: { desks: [RH] }");
    world.apply(&[]);
    for login in [
        "Ana@x.com",
        "Eva@suaempresa.com.br",
        "eva@suaempresa.com.br",
    ] {
        world.by_hand("1234", "POST", "/tenant/users", json!({ "login": login }));
    }
    let run = world.plan(&[]).code(1);
    run.says("has several users whose login is ana@x.com");
    let people = |pattern| {
        let run = world.run(&["access", "--live", "--user", pattern, "--format", "json"]);
        run.listed("users", &["user"]).len()
    };
    assert_eq!(people("ana@*"), 2);

    world.declare("users:\n  ana@x.com: { deleted: true }");
    world.apply(&[]);
    assert_eq!((people("ana@*"), people("eva@*")), (0, 2));
}

#[test]
fn a_renamed_admin_group_is_still_the_admin_group() {
    let world = World::having("groups:\n  G: {}\nusers:\n  dona@x.com: { groups: [G] }");
    let sandbox = &world.sandbox;
    sandbox.add_to_admin_group("1234", "dona@x.com").unwrap();
    sandbox.rename_admin_group("1234", "Gestores").unwrap();
    let run = world.run(&["plan", "--detailed-exitcode"]).code(0);
    run.says("its oldest group, Gestores, is taken as its admin group");
    let access = world.run(&[
        "access",
        "--live",
        "--user",
        "dona@x.com",
        "--format",
        "json",
    ]);
    assert_eq!(access.listed("users", &["admin"]), ["true"]);

    world.edit("horus.yaml", "G: {}", "G: {}\n      Gestores: {}");
    world.plan(&[]).code(1).says("group Gestores is protected");
}

#[test]
fn blank_restrictions_may_hide_a_grant_that_only_hides_columns() {
    let ana = |more| format!("users:\n  ana@x.com: {{ {more} }}");
    let hiding = "desks: [RH], tables: { Funcionarios: { hide_columns: [SALARIO] } }";
    let world = World::having(&ana(hiding));
    std::fs::remove_dir_all(world.path().join(".horus-sync")).unwrap();
    world.sandbox.set_forms(GrantForm::SqlFiltered);
    world.declare(&ana("name: Ana Souza, desks: [RH]"));
    let run = world.run(&["apply", "--yes", "--format", "json"]).code(3);
    assert_eq!(run.risks(), ["blind-write:1234"]);
    assert_eq!(world.writes(), [""; 0]);
    let access = world.run(&[
        "access",
        "--live",
        "--user",
        "ana@x.com",
        "--format",
        "json",
    ]);
    assert_eq!(access.listed("users", &["certain"]), ["false"]);
}

#[test]
fn a_name_on_a_new_user_warns_that_it_may_rename_their_account() {
    let world = World::having("users:\n  ana@x.com: {}");
    world.edit("horus.yaml", "{}", "{}\n      bia@x.com: { name: Bia }");
    let warnings = || world.plan(&[]).listed("warnings", &["code"]);
    assert_eq!(warnings(), ["platform-rename"]);
    world.apply(&[]);
    assert_eq!(warnings(), [""; 0]);
}
