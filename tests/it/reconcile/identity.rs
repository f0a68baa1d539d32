//! Which live object a name means, and what is not believed of a listing.

use horus_sync::sandbox::{Failure, Fault, GrantForm, Options, Quirk};
use serde_json::{Value, json};

use crate::support::{SETTINGS, World, tenant};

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
fn an_empty_list_that_may_be_right_is_read_again_before_anything_is_created() {
    let world =
        World::having("users: { ana@x.com: {} }\ndatamarts: { Lojas: { tables: [Vendas] } }");
    for path in ["/tenant/users", "/tenant/datamart"] {
        let first = std::sync::Mutex::new(Some(Fault::before(Failure::EmptyList)));
        (world.sandbox).set_faults(move |r| first.lock().unwrap().take_if(|_| r.path == path));
        world.assert_converged();
    }
}

#[test]
fn two_datamarts_of_one_name_stop_the_tenant_until_one_is_chosen() {
    let world = World::having("datamarts:\n  Lojas: { tables: [Vendas] }");
    let body = json!({ "nome": "Lojas", "dm_tables": [], "owners": [] });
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

/// Tenants 1, 2 and so on, with these names. `-` is a deleted tenant.
fn name_tenants(world: &World, names: &[&str]) {
    let entry = |(key, name): (usize, &&str)| match *name {
        "-" => format!("  \"{key}\": {{ deleted: true }}\n"),
        _ => tenant(
            &key.to_string(),
            &format!("users: {{ u{key}@x.com: {{}} }}"),
        )
        .replace(&format!("Cliente {key}"), name),
    };
    let tenants: String = (1..).zip(names).map(entry).collect();
    world.write("horus.yaml", format!("{SETTINGS}tenants:\n{tenants}"));
}

#[test]
fn tenants_can_take_each_others_names() {
    let world = World::new();
    name_tenants(&world, &["Alfa", "Beta", "Gama"]);
    world.apply(&[]);
    for names in [
        &["Beta", "Alfa", "Gama"][..],
        &["Alfa", "Gama", "Delta"],
        &["Omega", "Gama", "-", "Alfa", "Delta"],
    ] {
        name_tenants(&world, names);
        let run = world.apply(&["--concurrency", "1", "--allow", "delete-tenant:3"]);
        run.says("so apply first renames that one to");
        for (key, name) in (1..).zip(names).filter(|(_, name)| **name != "-") {
            let live = world.snapshot(&key.to_string());
            assert_eq!(live.name, *name);
            let people = live.users.keys().filter(|login| login.ends_with("@x.com"));
            assert!(people.eq([&format!("u{key}@x.com")]));
        }
    }
}

#[test]
fn a_name_that_is_not_given_up_is_an_error_that_suggests_no_id() {
    let world = World::new();
    name_tenants(&world, &["Alfa", "Beta"]);
    world.apply(&[]);
    world.sandbox.clear_log();
    name_tenants(&world, &["Beta", "Alfa"]);
    let run = world.run(&["apply", "--yes", "--tenant", "1"]).code(1);
    run.says("name-taken").never_says("`id:");
    world.edit("horus.yaml", "u2@x.com: {}", "u2@x.com: { desks: [Typo] }");
    let run = world.run(&["apply", "--yes"]).code(1);
    run.says("cannot take the name of tenant 2, which is stopped");
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn a_group_that_was_renamed_in_the_console_is_offered_previously() {
    let stores = "groups:
  Loja 12: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } } } }
  Loja 13: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 13 } } } }
users:
  ana@x.com: { groups: [Loja 12] }";
    for form in [GrantForm::Structured, GrantForm::Sql, GrantForm::Absent] {
        let world = World::with(Options {
            forms: form.into(),
            ..Options::default()
        });
        world.declare(stores);
        world.apply(&[]);
        world.forget_history();
        // The first is known by its member, and the second by its rights.
        for store in [12, 13] {
            let id = world
                .snapshot("1234")
                .group(&format!("Loja {store}"))
                .unwrap()
                .id;
            let body = json!({ "id": id, "nome": format!("Filial {store}") });
            world.by_hand("1234", "PUT", "/tenant/groups", body);
        }
        let mut run = world.run(&["plan"]).code(3);
        for store in [12, 13] {
            let line = format!("previously: [Filial {store}]");
            run = run.says(&format!("`{line}` under Loja {store}"));
            let entry = format!("Loja {store}: {{");
            world.edit("horus.yaml", &entry, &format!("{entry} {line},"));
        }
        world.sandbox.clear_log();
        world.apply(&[]).never_says("group-renamed");
        assert_eq!(world.writes(), ["PUT /tenant/groups"; 2]);

        // One store closes, and another opens.
        world.declare(&stores.replace("13", "14"));
        world.run(&["plan"]).code(3).never_says("group-renamed");
    }
}

#[test]
fn an_unrelated_edit_keeps_a_grant_that_blank_restrictions_hide() {
    let world = World::new();
    world.sandbox.set_forms(GrantForm::SqlFiltered);
    world.declare("users:\n  ana@x.com: { desks: [RH] }");
    world.apply(&[]);
    let table = world.snapshot("1234").tables["Funcionarios"].id;
    let body = json!({ "login": "ana@x.com", "tables": [{ "tableId": table }] });
    world.by_hand("1234", "PUT", "/tenant/users", body);
    world.edit("horus.yaml", "[RH]", "[RH, Comercial]");
    world.apply(&[]);
    let ana = &world.snapshot("1234").users["ana@x.com"];
    assert!(ana.rights.grants.contains_key("Funcionarios"));
}
