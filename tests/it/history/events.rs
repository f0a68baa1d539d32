//! What `apply`, `upgrade` and `snapshot` record, as `history` tells it.

use horus_sync::sandbox::{GrantForm, Options};

use super::*;

#[test]
fn an_apply_is_recorded_with_its_commit_and_author() {
    let world = World::having(STORE);
    let since = now();
    world.edit(
        "horus.yaml",
        "bia@x.com: { groups: [Loja] }",
        "bia@x.com: { deleted: true }",
    );
    world.commit();
    world.apply(&[]);
    assert_eq!(
        told(&world, &["--since", &since]),
        ["apply: delete user bia@x.com => bia@x.com narrower"]
    );
    let (event, head) = (
        &events(&world, &["--since", &since])[0],
        world.git(&["rev-parse", "HEAD"]),
    );
    assert_eq!(event["commit"], head.stdout.trim());
    assert_eq!(event["author"], "Test <test@example.com>");
    assert_eq!(event["tenant"], "1234");
    world
        .run(&["history"])
        .code(0)
        .says("by Test <test@example.com>");
}

#[test]
fn a_snapshot_tells_when_someone_became_an_admin_and_sends_no_write() {
    let mut world = World::having(STORE);
    let since = now();
    (world.sandbox.add_to_admin_group("1234", "ana@x.com")).unwrap();
    remove(&world, "bia@x.com");
    world.sandbox.clear_log();
    snapshot(&world).says("Edited in the console: tenant 1234");
    assert!(world.writes().is_empty());

    world.unset_env("HORUS_CLIENT_TOKEN");
    world.sandbox.clear_log();
    assert_eq!(
        told(&world, &["--user", "ANA@x.com", "--since", &since]),
        ["console: update user ana@x.com => ana@x.com wider"]
    );
    let run = world.run(&["history", "--since", &since]).code(0);
    run.says("joins group Administradores")
        .says("loses all access");
    assert!(world.sandbox.log().is_empty());
}

#[test]
fn an_apply_tells_a_console_edit_that_it_finds_from_its_own_change() {
    let world = World::having(STORE);
    let since = now();
    move_to(&world, "ana@x.com", "Diretoria");
    world.apply(&[]);
    assert_eq!(
        told(&world, &["--since", &since]),
        [
            "console: update user ana@x.com => ana@x.com wider",
            "apply: update user ana@x.com => ana@x.com narrower"
        ]
    );
}

#[test]
fn a_change_to_a_group_reaches_its_members_and_a_rename_reaches_nobody() {
    let world = World::having(STORE);
    let (since, id) = (now(), world.snapshot("1234").group("Loja").unwrap().id);
    for body in [
        json!({ "id": id, "nome": "Filial" }),
        json!({ "id": id, "tables": [] }),
    ] {
        world.by_hand("1234", "PUT", "/tenant/groups", body);
        snapshot(&world);
    }
    assert_eq!(
        told(&world, &["--since", &since]),
        [
            "console: update group Filial =>",
            "console: update group Filial => ana@x.com wider, bia@x.com wider"
        ]
    );
    assert_eq!(
        told(&world, &["--since", &since, "--user", "bia@*"])[1],
        "console: update group Filial => bia@x.com wider"
    );
    assert!(told(&world, &["--since", &since, "--user", "dora@x.com"]).is_empty());
}

#[test]
fn a_grant_in_a_datamart_is_an_event_and_a_first_read_of_datamarts_is_none() {
    let world = World::having(STORE);
    let live = world.snapshot("1234");
    let (vendas, dora) = (live.tables["Vendas"].id, live.users["dora@x.com"].id);
    let datamart = json!({ "nome": "M", "dm_tables": [{ "tableId": vendas }], "owners": [] });
    world.by_hand("1234", "POST", "/tenant/datamart", datamart);
    std::fs::remove_dir_all(folder(&world)).unwrap();
    // An apply with nothing to do reads no datamart.
    world.apply(&[]);
    let at = world
        .run(&["access", "--at", &now(), "--format=json"])
        .code(0);
    assert!(
        at.listed("users", &["user", "certain"])
            .contains(&"dora@x.com false".into())
    );
    at.says("datamarts-unknown");

    let since = now();
    snapshot(&world);
    let id = world.snapshot("1234").datamart("M").unwrap().id;
    let block =
        json!({ "userId": dora, "tableId": vendas, "allowed": false, "allow_export": false });
    world.by_hand(
        "1234",
        "POST",
        &format!("/tenant/datamart/{id}/user"),
        block,
    );
    snapshot(&world);
    world.apply(&[]);
    assert_eq!(
        told(&world, &["--since", &since]),
        ["console: update datamart M => dora@x.com narrower"]
    );
}

#[test]
fn unmanaged_and_deleted_tenants_are_recorded() {
    let world = World::new();
    world.declare_each(["1", "2"], "users: { ana@x.com: { desks: [Comercial] } }");
    world.apply(&[]);
    std::fs::remove_dir_all(folder(&world)).unwrap();
    world.declare_each(["1"], "");
    snapshot(&world).says("Recorded for the first time: tenant 1, 2");
    let first = told(&world, &["--tenant", "2"]);
    assert!(first.len() == 1 && first[0].starts_with("first-seen: create tenant 2"));
    assert!(first[0].contains("ana@x.com wider"));

    let (before, id) = (now(), world.snapshot("2").id);
    let token = world.sandbox.client_token();
    let (status, _) = (world.sandbox).call(token, "POST", "/tenants/delete", json!({ "id": id }));
    assert_eq!(status, 200);
    snapshot(&world);
    snapshot(&world).says("1 tenant recorded, 1 unchanged");
    let gone = told(&world, &["--since", &before]);
    assert!(gone.len() == 1 && gone[0].starts_with("console: delete tenant 2"));
    let ana = |at: &str| world.run(&["access", "--at", at, "--user", "ana@x.com"]);
    ana(&before).code(0).says("in 2 of 2 tenants");
    ana(&now()).code(0).says("in 1 of 1 tenant");
    (world.run(&["history", "--tenant", "3"]).code(1)).says("--tenant 3 matches no tenant");
}

#[test]
fn variables_and_credentials_are_recorded_by_name_alone() {
    let mut world = World::having("");
    world.set_env("HORUS_SECRET_S", "hidden-value");
    let since = now();
    world.declare(
        "variables: { CNPJ_EMPRESA: plain-value, API_KEY: { secret: S } }
credentials: { ERP: { hostname: db-value, password: { secret: S } } }
users: { ana@x.com: { password: { secret: S } } }",
    );
    world.apply(&[]);
    snapshot(&world);
    let event = told(&world, &["--since", &since]).pop().unwrap();
    for change in ["variable CNPJ_EMPRESA", "credential ERP", "user ana@x.com"] {
        assert!(
            event.starts_with("apply") && event.contains(change),
            "{event}"
        );
    }
    let stored = world.read(&file(&world, "1234"));
    assert!(!stored.contains("-value") && !stored.contains(&world.snapshot("1234").token));
}

#[test]
fn an_upgrade_is_no_console_edit() {
    let world = World::new();
    let body =
        "credentials: { ERP: { hostname: db } }\nusers: { dora@x.com: { desks: [Comercial] } }";
    world.declare(body);
    world.apply(&["--load"]);
    let since = now();
    world.sandbox.set_current_version(4).unwrap();
    world.run(&["upgrade", "--dry-run"]).code(0);
    world.run(&["upgrade", "--yes"]).code(0);
    snapshot(&world).says("1 unchanged");
    let told = told(&world, &["--since", &since]);
    assert!(
        told.len() == 1 && told[0].starts_with("apply: update tenant 1234 => dora@x.com wider")
    );
    (world.run(&["history", "--since", &since]).code(0)).says("table Devolucoes");
}

#[test]
fn grants_that_the_api_does_not_show_are_recorded_as_unknown() {
    for form in [GrantForm::Sql, GrantForm::Absent] {
        let world = World::with(Options {
            forms: form.into(),
            ..Options::default()
        });
        world.declare(STORE);
        world.apply(&[]);
        let since = now();
        snapshot(&world).says("1 unchanged");
        let ana = || {
            let at = [
                "access",
                "--at",
                &now(),
                "--user=ana@x.com",
                "--format=json",
            ];
            world
                .run(&at)
                .code(0)
                .listed("users", &["certain", "from_receipt"])
        };
        assert_eq!(ana(), ["false true"]);

        std::fs::remove_file(world.path().join(".horus-sync/receipts.json")).unwrap();
        snapshot(&world);
        assert_eq!(ana(), ["false false"]);
        let found = events(&world, &["--since", &since]);
        match form {
            GrantForm::Absent => assert!(found.is_empty()),
            _ => assert_eq!(found[0]["changes"][0]["fields"][0]["new"]["unknown"], true),
        }
    }
}

#[test]
fn csv_has_a_row_for_each_change_and_person_and_runs_no_formula() {
    let world = World::having(STORE);
    let since = now();
    world.by_hand(
        "1234",
        "POST",
        "/tenant/groups",
        json!({ "nome": "=1;＝2" }),
    );
    move_to(&world, "ana@x.com", "Diretoria");
    snapshot(&world);
    let run = world
        .run(&["history", "--since", &since, "--format=csv"])
        .code(0);
    let mut reader = csv::Reader::from_reader(run.stdout.as_bytes());
    let rows = reader.records().map(|row| {
        let row = row.unwrap();
        [1, 2, 5, 6, 7].map(|column| &row[column]).join(" ")
    });
    assert_eq!(
        rows.collect_vec(),
        [
            "1234 console group '=1;'＝2 create",
            "1234 console user ana@x.com update",
            "1234 console access ana@x.com wider"
        ]
    );
}

#[test]
fn a_snapshot_that_agrees_with_the_manifests_is_enough_to_tell_a_console_edit() {
    let world = World::having(&format!(
        "credentials: {{ ERP: {{ hostname: db }} }}\n{STORE}"
    ));
    let told_by = || world.plan(&[]).json()["tenants"][0]["edits_told_by"].clone();
    std::fs::remove_dir_all(folder(&world)).unwrap();
    // Nothing says which side has moved, so no value counts as agreed.
    move_to(&world, "ana@x.com", "Diretoria");
    snapshot(&world);
    assert_eq!(told_by(), "nothing");

    move_to(&world, "ana@x.com", "Loja");
    snapshot(&world);
    remove(&world, "bia@x.com");
    snapshot(&world);
    assert_eq!(told_by(), "history");
    assert_eq!(
        world.plan(&[]).code(3).risks(),
        ["undo-edit:1234:bia@x.com"]
    );
}

#[test]
fn a_removal_is_recorded_where_only_the_users_were_read() {
    let world = World::having(STORE);
    let since = now();
    world.edit(
        "horus.yaml",
        "bia@x.com: { groups: [Loja] }",
        "bia@x.com: { deleted: true }",
    );
    world.run(&["apply", "--yes", "--removals-only"]).code(0);
    snapshot(&world).says("1 unchanged");
    assert_eq!(
        told(&world, &["--since", &since]),
        ["apply: delete user bia@x.com => bia@x.com narrower"]
    );

    std::fs::remove_dir_all(folder(&world)).unwrap();
    world.edit(
        "horus.yaml",
        "ana@x.com: { groups: [Loja] }",
        "ana@x.com: { deleted: true }",
    );
    world.run(&["apply", "--yes", "--removals-only"]).code(0);
    snapshot(&world);
    let ana = told(&world, &["--user", "ana@x.com"]);
    assert!(
        ana.len() == 2 && ana[1].starts_with("apply: delete user"),
        "{ana:?}"
    );
    assert!(
        told(&world, &[])
            .iter()
            .all(|event| !event.starts_with("console"))
    );
    world.assert_converged();
}

fn offboard(world: &World, login: &str) {
    let settings = format!("settings:\n  offboard: [{login}]\n");
    world.edit("horus.yaml", "settings:\n", &settings);
}

#[test]
fn someone_who_is_added_in_the_console_and_removed_that_night_is_on_record() {
    let world = World::having(STORE);
    offboard(&world, "rui@x.com");
    let body = json!({ "login": "rui@x.com" });
    world.by_hand("1234", "POST", "/tenant/users", body);
    world.run(&["apply", "--removals-only", "--yes"]).code(0);
    let told = told(&world, &["--user", "rui@x.com"]);
    let changes = told.iter().map(|e| e.split(" =>").next().unwrap());
    assert_eq!(
        changes.collect_vec(),
        [
            "console: create user rui@x.com",
            "apply: delete user rui@x.com"
        ]
    );
    world.assert_converged();
}

#[test]
fn removing_the_last_member_of_a_providers_group_is_no_console_edit() {
    for arguments in [
        &["apply", "--yes"][..],
        &["apply", "--yes", "--removals-only"],
    ] {
        let world = World::having(STORE);
        offboard(&world, "consultor@suaempresa.com.br");
        world.run(arguments).code(0);
        snapshot(&world).says("1 unchanged");
        let lines = world.read(&file(&world, "1234"));
        assert!(!lines.contains(r#""source":"console""#), "{lines}");
    }
}

#[test]
fn a_snapshot_does_not_call_a_tenant_new_for_reading_its_datamarts() {
    let world = World::having(STORE);
    std::fs::remove_dir_all(folder(&world)).unwrap();
    world.apply(&[]);
    snapshot(&world)
        .says("1 unchanged")
        .never_says("first time");
}
