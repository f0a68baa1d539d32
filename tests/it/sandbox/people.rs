//! Users, groups, table grants and function rights.

use horus_sync::sandbox::snapshot::GroupKind;
use serde_json::{Value, json};

use super::{ANA, Shop, find, len, new_tenant, ok, pluck, with};

#[test]
fn a_refused_write_changes_nothing() {
    let shop = Shop::new();
    shop.ok("POST /tenant/users", json!({ "login": ANA }));
    let built_in = |kind| {
        shop.first
            .groups
            .iter()
            .find(|group| group.kind == kind)
            .unwrap()
            .id
    };
    let grant = |fields| json!({ "tables": [with(json!({ "tableId": shop.vendas() }), fields)] });
    let filter =
        |operator, value| grant(json!({ "filters": [shop.filter("LOJA", operator, value)] }));
    let foreign = shop.first.tables["Metas"].columns["LOJA"];
    let invalid = "400 TABLE_ACCESS_INVALID";
    for (fields, expected) in [
        (json!({ "groups": [99] }), "404 GROUP_NOT_FOUND"),
        (
            json!({ "groups": [built_in(GroupKind::Admin)] }),
            "403 ADMIN_GROUP_NOT_ALLOWED",
        ),
        (
            json!({ "groups": [built_in(GroupKind::Provider)] }),
            "403 MANAGED_BY_PROVIDER",
        ),
        (json!({ "bi_desks": [99] }), "404 DESK_NOT_FOUND"),
        (json!({ "apps_deny": [99] }), "404 APP_NOT_FOUND"),
        (
            json!({ "tables": [{ "tableId": 99 }] }),
            "404 TABLE_NOT_FOUND",
        ),
        (grant(json!({ "hidden_columns": [foreign] })), invalid),
        (
            grant(
                json!({ "filters": [{ "column": { "column_id": foreign }, "operator": "IS NULL" }] }),
            ),
            invalid,
        ),
        (grant(json!({ "expires_in": "31/12/2030" })), invalid),
        (filter("=", Value::Null), invalid),
        (filter("IN", json!("12")), invalid),
        (filter("IN", json!([])), invalid),
        (filter("BETWEEN", json!(["1"])), invalid),
        (filter("IS NULL", json!("1")), invalid),
        (filter("<>", json!("1")), invalid),
    ] {
        let body = with(
            json!({ "nome": "Outra", "bi_desks": [shop.first.desks["RH"]] }),
            fields,
        );
        shop.refuses(
            "PUT /tenant/users",
            with(body.clone(), json!({ "login": ANA })),
            expected,
        );
        shop.refuses(
            "POST /tenant/users",
            with(body, json!({ "login": "rui@loja.example" })),
            expected,
        );
    }
    shop.refuses(
        "POST /tenant/users",
        json!({ "login": ANA.to_uppercase() }),
        "409 USER_LOGIN_TAKEN",
    );
    for request in [
        "PUT /tenant/users",
        "DELETE /tenant/users/delete",
        "POST /tenant/login",
    ] {
        shop.refuses(
            request,
            json!({ "login": "rui@loja.example" }),
            "404 USER_NOT_FOUND",
        );
    }
    shop.refuses(
        "POST /tenant/groups",
        json!({ "nome": " " }),
        "400 VALIDATION_ERROR",
    );
    shop.refuses(
        "POST /tenant/groups",
        json!({ "nome": "A", "id": 1 }),
        "400 VALIDATION_ERROR",
    );
    shop.refuses(
        "POST /tenant/groups",
        json!({ "nome": "A", "bi_desks": [99] }),
        "404 DESK_NOT_FOUND",
    );
    shop.refuses(
        "POST /tenant/groups",
        json!({ "nome": "A", "users": [1] }),
        "400 VALIDATION_ERROR",
    );
}

#[test]
fn lists_replace_but_a_grants_omitted_fields_stay() {
    let shop = Shop::new();
    let full = json!({
        "tableId": shop.vendas(), "filters": [shop.filter("LOJA", "IN", json!(["01", "02"]))],
        "allow_export": true, "hidden_columns": [shop.first.tables["Vendas"].columns["MARGEM"]],
        "show_unlinked": false, "expires_in": "2030-12-31",
    });
    shop.ok(
        "POST /tenant/users",
        json!({ "login": ANA, "tables": [full] }),
    );
    shop.ok("PUT /tenant/users", json!({ "login": ANA, "nome": "Ana" }));
    shop.ok(
        "PUT /tenant/users",
        json!({ "login": ANA, "tables": [{ "tableId": shop.vendas() }] }),
    );
    assert_eq!(shop.ana()["tables"], json!([full]));
    assert_eq!(
        shop.now().users[ANA].rights.grants["Vendas"].filters[0].to_string(),
        "LOJA IN 01, 02"
    );

    let cleared = json!({ "tableId": shop.vendas(), "filters": [], "expires_in": null });
    shop.ok(
        "PUT /tenant/users",
        json!({ "login": ANA, "tables": [cleared] }),
    );
    assert_eq!(shop.ana()["tables"], json!([with(full, cleared)]));
    shop.ok("PUT /tenant/users", json!({ "login": ANA, "tables": [] }));
    assert_eq!(shop.ana()["tables"], json!([]));
}

#[test]
fn old_rights_return_with_a_user() {
    let shop = Shop::new();
    shop.ok(
        "POST /tenant/users",
        json!({ "login": ANA, "groups": [shop.add_group("A")], "tables": shop.store_12() }),
    );
    let before = shop.ana();
    shop.ok("POST /tenant/users/delete", json!({ "login": ANA }));
    assert_eq!(
        shop.get("/tenant/users?email=ana%40loja.example"),
        json!([])
    );
    shop.ok("POST /tenant/users", json!({ "login": ANA }));
    assert_eq!(
        shop.get(&format!("/tenant/users?id={}", before["id"])),
        json!([before])
    );
}

#[test]
fn accounts_belong_to_the_platform() {
    let shop = Shop::new();
    shop.ok(
        "POST /tenant/users",
        json!({ "login": ANA, "nome": "Ana", "password": "first" }),
    );
    let other = shop.ok("POST /tenants", new_tenant("2"));
    let body = json!({ "login": ANA, "nome": "Ana Souza", "password": "second" });
    ok(shop.sandbox.call(
        other["data"]["token"].as_str().unwrap(),
        "POST",
        "/tenant/users",
        body,
    ));
    let ana = &shop.now().users[ANA];
    assert_eq!(
        (ana.name.as_str(), ana.password.as_deref()),
        ("Ana Souza", Some("first"))
    );
}

#[test]
fn a_removal_frees_a_seat() {
    let shop = Shop::new();
    shop.sandbox.set_seats(Some(1));
    let rui = json!({ "login": "rui@loja.example" });
    shop.ok("POST /tenant/users", json!({ "login": ANA }));
    shop.refuses("POST /tenant/users", rui.clone(), "409 USER_QUOTA_EXCEEDED");
    shop.ok("POST /tenant/users/delete", json!({ "login": ANA }));
    shop.ok("POST /tenant/users", rui);
}

#[test]
fn the_guarded_groups_do_not_leave_by_omission() {
    let shop = Shop::new();
    assert_eq!(
        pluck(&shop.get("/tenant/groups"), "nome"),
        json!(["Administradores"])
    );
    assert_eq!(
        len(&find(
            &shop.get("/tenant/users"),
            "login",
            "consultor@suaempresa.com.br"
        )["groups"]),
        1
    );

    shop.ok(
        "POST /tenant/users",
        json!({ "login": ANA, "groups": [shop.add_group("A")] }),
    );
    shop.sandbox.add_to_admin_group("1234", ANA).unwrap();
    shop.sandbox.add_to_provider_group("1234", ANA).unwrap();
    shop.ok("PUT /tenant/users", json!({ "login": ANA, "groups": [] }));
    assert_eq!(
        json!(shop.now().users[ANA].groups),
        json!(["Administradores", "Equipe do Fornecedor"])
    );
}

#[test]
fn groups_may_share_a_name_and_take_members_by_login() {
    let shop = Shop::new();
    let ana = shop.ok("POST /tenant/users", json!({ "login": ANA }))["id"].take();
    let (first, second) = (shop.add_group("A"), shop.add_group("A"));
    assert_ne!(first, second);
    shop.ok(
        "PUT /tenant/groups",
        json!({ "id": second, "nome": "B", "users": [ANA] }),
    );
    assert_eq!(
        find(&shop.get("/tenant/groups"), "nome", "B")["users"],
        json!([ana])
    );
    shop.ok("POST /tenant/groups/delete", json!({ "id": second }));
    assert_eq!(shop.ana()["groups"], json!([]));
    shop.refuses(
        "DELETE /tenant/groups/delete",
        json!({ "id": second }),
        "404 GROUP_NOT_FOUND",
    );
}

#[test]
fn function_rights_need_their_suite_and_read() {
    let shop = Shop::new();
    let group = shop.add_group("A");
    let matrix = json!([
        { "alias": "bi_app", "read": true, "update": true },
        { "alias": "bi_dashboard", "update": true },
        { "alias": "dw_table", "read": true },
        { "alias": "typo", "read": true },
    ]);
    let suites = json!({ "groupId": group, "suites": [{ "alias": "bi" }] });
    let listing = || {
        shop.ok(
            "POST /tenant/groups/functions/list",
            json!({ "groupId": group }),
        )["data"]["data"]
            .take()
    };
    shop.ok(
        "POST /tenant/groups/functions",
        with(suites.clone(), json!({ "permissionMatrix": matrix })),
    );
    assert_eq!(listing()["suites"], json!(["bi"]));
    assert_eq!(
        pluck(&listing()["permissions"], "alias"),
        json!(["bi_app", "bi_dashboard"])
    );
    assert_eq!(
        pluck(&listing()["permissions"], "update"),
        json!([true, false])
    );
    shop.ok("POST /tenant/groups/functions", suites);
    assert_eq!(
        pluck(&listing()["permissions"], "read"),
        json!([false, false])
    );
}

#[test]
fn a_login_url_is_on_the_tenants_domain() {
    let shop = Shop::new();
    shop.ok("POST /tenant/users", json!({ "login": ANA }));
    let reply = shop.ok("POST /tenant/login", json!({ "login": ANA }));
    let token = reply["token"].as_str().unwrap();
    assert_eq!(
        reply["url"],
        format!("https://{}/auth/api/{token}?showMenu=0", shop.first.domain)
    );
    assert!(shop.ana()["ultimo_login"].is_string());
}
