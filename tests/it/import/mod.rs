//! `import`: what it writes plans clean, reads as a person's manifests, and holds no secret.

mod existing;
mod fleets;
mod patterns;
mod round_trip;
mod shop;

use std::fs;

use horus_sync::sandbox::{Failure, Fault, Forms};
use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use self::shop::Shop;
use crate::proof::cases::check;
use crate::support::{Run, World};

const AWKWARD: [&str; 20] = [
    "01", "no", "null", "~", "Não: #1", "${x}", "$${x}", "1e3", "12", "- a", "<<", "a, b]", "*",
    "'\"\\", "true", "deleted", "Loja", "LOJA", "a\nb", "../con",
];

/// Imports into the world's folder, and finds nothing to do there.
#[track_caller]
fn import(world: &World, arguments: &[&str]) -> Run {
    let run = world.run(&[&["import", "."], arguments].concat()).code(0);
    world.assert_converged();
    assert_eq!(world.writes(), [""; 0]);
    run
}

#[test]
fn a_fleet_reads_as_a_person_would_write_it() {
    let world = World::new();
    for key in ["1", "2"] {
        Shop::new(&world, key).store("01");
    }
    Shop::made(&world, "Ótica Sul", json!({ "nome": "Ótica Sul" })).group("Loja 01", json!([]));
    import(&world, &[]);

    assert!(
        world
            .read("horus.yaml")
            .contains(r#"users: ["*@suaempresa.com.br"]"#)
    );
    assert!(
        world
            .read("blueprints/common.yaml")
            .contains(r#"filters: { LOJA: "01" }"#)
    );
    assert_eq!(
        world.read("tenants/1.yaml"),
        "format: 1\ntenants:\n  \"1\":\n    name: Loja 1\n    extends: [common]\n    users:\n      \
         gerente01@1.example:\n        groups: [Loja 01]\n"
    );
    let adopted = world.read("tenants/otica-sul.yaml");
    assert!(
        adopted.contains("    id: ") && !adopted.contains("extends"),
        "{adopted}"
    );
}

#[test]
fn awkward_names_and_values_plan_clean() {
    let word = || select(&AWKWARD[..]);
    let ranges = ["IN", "NOT IN", "BETWEEN", "NOT BETWEEN"];
    let single = ["=", "!=", ">", "<", ">=", "<=", "LIKE", "NOT LIKE"];
    let test = prop_oneof![
        (
            select(ranges.to_vec()),
            [word(), word()].prop_map(|words| json!(words))
        ),
        (
            select(single.to_vec()),
            word().prop_map(|word| json!(format!("{word} ")))
        ),
        (select(vec!["=", "!="]), word().prop_map(Value::from)),
    ];
    let filter = (select(vec!["LOJA", "CANAL"]), test)
        .prop_map(|(column, (operator, value))| (column, operator, value));
    let grant = (vec(filter, 0..3), any::<bool>());
    let words = |count| subsequence(&AWKWARD[..], count).prop_shuffle();
    let users = vec((0..4, 0..3usize, grant.clone()), 4);
    let shops = vec((words(6), vec(grant, 6), users), 3);
    check(8, (words(3), shops), |(keys, shops)| {
        let world = World::new();
        for (key, (names, grants, users)) in keys.into_iter().zip(shops) {
            let shop = Shop::new(&world, key);
            let tables = |(filters, export): (Vec<_>, bool)| {
                let mut tables = shop.vendas(&filters);
                tables[0]["allow_export"] = json!(export);
                tables
            };
            let groups = names.into_iter().zip(grants);
            let groups = groups.map(|(name, grant)| shop.group(name, tables(grant)));
            let groups = groups.collect_vec();
            let logins = ["Ana", "o'neil", "a+${x}", "no"].into_iter().enumerate();
            for ((index, login), (domain, count, grant)) in logins.zip(users) {
                let login = format!("{login}@{domain}.example");
                shop.user(&login, &groups[index..][..count], tables(grant));
            }
        }
        import(&world, &["--with-values", "--with-functions"])
            .never_says("ignore:")
            .never_says("keep: [groups]");
        Ok(())
    });
}

#[test]
fn it_plans_clean_under_every_form_of_the_api() {
    for forms in Forms::each() {
        let world = World::new();
        Shop::new(&world, "1").store("01");
        world.sandbox.set_forms(forms);
        import(&world, &["--with-values"]);
    }
}

#[test]
fn what_no_manifest_can_say_is_left_alone_and_reported() {
    let world = World::new();
    let shop = Shop::new(&world, "1");
    shop.store("01");
    let twins = [
        shop.group("Vendas", json!([])),
        shop.group("Vendas", json!([])),
    ];
    shop.user("twin@x.example", &twins[..1], json!([]));
    shop.user(
        "gone@x.example",
        &[],
        shop.vendas(&[("CANAL", "=", json!("Web"))]),
    );
    shop.user("admin@x.example", &[], json!([]));
    world.sandbox.drop_column("1", "Vendas", "CANAL").unwrap();
    world
        .sandbox
        .add_to_admin_group("1", "admin@x.example")
        .unwrap();
    Shop::new(&world, "2");
    world.sandbox.fail_template("2", "tables").unwrap();

    import(&world, &[])
        .says("keep: [groups]")
        .says("gone@x.example")
        .says("tenant 2 is not imported");
    let file = world.read("tenants/1.yaml");
    for line in [
        "keep: [groups]",
        "ignore: [groups]",
        "ignore: [tables]",
        "admins: [admin@x.example, ",
    ] {
        assert!(file.contains(line), "no {line} in {file}");
    }
    assert!(!file.contains("Administradores"));
}

#[test]
fn values_are_written_only_when_asked_for_and_secrets_never() {
    let world = World::new();
    let variables = json!([
        { "key": "CNPJ_EMPRESA", "value": "01234567000190" },
        { "key": "API_KEY", "value": "marker" },
        { "key": "PROTEGIDA", "value": "marker", "is_secret": true },
        { "key": "DSN", "value": "postgres://me:marker@db/erp" },
        { "key": "OUTRA", "value": "marker0a1b2c3d4e5f6a7b" },
    ]);
    let shop = Shop::made(
        &world,
        "1",
        json!({ "nome": "Um", "external_id": "1", "development_variables": variables }),
    );
    let credential = format!(
        "/tenant/credentials/{}",
        shop.send("GET", "/tenant/credentials", Value::Null)["data"][0]["id"]
    );
    shop.send(
        "PUT",
        &credential,
        json!({ "fields": { "hostname": "db.example", "password": "marker" } }),
    );

    world.run(&["import", ".plain"]).code(0);
    let plain = world.read(".plain/tenants/1.yaml");
    assert!(
        !plain.contains("variables") && !plain.contains("credentials"),
        "{plain}"
    );
    import(&world, &["--with-values"])
        .says("API_KEY")
        .never_says("marker");
    let file = world.read("tenants/1.yaml");
    assert!(
        file.contains("01234567000190") && file.contains("db.example"),
        "{file}"
    );
    assert!(
        file.contains("keep: [variables]") && !file.contains("marker"),
        "{file}"
    );
}

#[test]
fn datamarts_and_function_rights_come_along() {
    let world = World::new();
    let shop = Shop::new(&world, "1");
    let group = shop.store("01");
    let table = world.snapshot("1").tables["Vendas"].id;
    shop.send(
        "POST",
        "/tenant/datamart",
        json!({ "nome": "Comercial", "dm_tables": [{ "tableId": table }], "owners": [] }),
    );
    let datamarts = shop.send("GET", "/tenant/datamart", Value::Null);
    let path = format!("/tenant/datamart/{}/group", datamarts["data"][0]["id"]);
    let filters = json!([{ "column": "LOJA", "operator": "=", "value": "01" }]);
    shop.send(
        "POST",
        &path,
        json!({ "groupId": group, "tableId": table, "allowed": true, "allow_export": false, "filters": filters }),
    );
    let matrix = json!([{ "alias": "bi_app", "read": true, "update": true }]);
    shop.send(
        "POST",
        "/tenant/groups/functions",
        json!({ "groupId": group, "suites": [{ "alias": "bi" }], "permissionMatrix": matrix }),
    );

    import(&world, &["--with-functions"]);
    let file = world.read("tenants/1.yaml");
    assert!(file.contains("bi_app: [read, update]"), "{file}");
    assert!(
        file.split_once("datamarts:")
            .unwrap()
            .1
            .contains(r#"{ LOJA: "01" }"#),
        "{file}"
    );
}

#[test]
fn people_groups_and_tables_take_three_requests_a_tenant() {
    let world = World::new();
    let shop = Shop::new(&world, "1");
    for number in ["01", "02", "03"] {
        shop.store(number);
    }
    Shop::new(&world, "2");
    world
        .run(&["import", ".", "--tenant", "1"])
        .code(0)
        .says("1 tenant");
    let requests = world
        .sandbox
        .log()
        .into_iter()
        .map(|request| request.path)
        .sorted()
        .collect_vec();
    assert_eq!(
        requests,
        [
            "/tenant/datamart",
            "/tenant/groups",
            "/tenant/tables",
            "/tenant/users",
            "/tenants"
        ]
    );
}

#[test]
fn nothing_is_written_if_any_file_is_in_the_way() {
    let world = World::new();
    Shop::new(&world, "1");
    Shop::new(&world, "2");
    for (dir, file) in [
        ("a", "a/tenants/2.yaml"),
        ("b", "b/tenants"),
        ("c", "c/horus.yaml"),
    ] {
        world.write(file, "mine");
        world.run(&["import", dir]).code(1).says("already exists");
        assert_eq!(world.read(file), "mine");
        assert_eq!(fs::read_dir(world.path().join(dir)).unwrap().count(), 1);
    }
    assert!(!world.path().join("a/tenants/1.yaml").exists());
}

#[test]
fn a_tenant_that_cannot_be_read_is_an_error_and_gets_no_file() {
    let world = World::new();
    Shop::new(&world, "1");
    Shop::new(&world, "2");
    world.sandbox.set_faults(|request| {
        (request.tenant.as_deref() == Some("2")).then(|| Fault::before(Failure::Status(403)))
    });
    world.run(&["import", "."]).code(1).says("read tenant 2");
    assert!(
        world.path().join("tenants/1.yaml").exists()
            && !world.path().join("tenants/2.yaml").exists()
    );
    world
        .run(&["import", "other", "--tenant", "3"])
        .code(1)
        .says("matches no tenant");
    assert!(!world.path().join("other").exists());
}

#[test]
fn git_is_told_to_leave_out_the_receipts_and_the_history() {
    let world = World::new();
    Shop::new(&world, "1").store("01");
    world.write(".gitignore", "*.log");
    import(&world, &[]);
    assert_eq!(world.read(".gitignore"), "*.log\n.horus-sync/\n");
}
