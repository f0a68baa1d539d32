//! Tenants, their variables and their credentials.

use std::collections::HashSet;

use horus_sync::sandbox::Options;
use serde_json::{Value, json};

use super::{Shop, find, len, new_tenant, pluck, with};

#[test]
fn a_create_is_safe_to_repeat_and_shows_a_dedicated_token_once() {
    let shop = Shop::with(Options {
        token_prefix: "MARK".into(),
        ..Options::default()
    });
    let body = with(
        new_tenant("2"),
        json!({ "token": null, "development_variables": { "API_KEY": "" } }),
    );
    let first = &shop.ok("POST /tenants", body.clone())["data"];
    let again = &shop.ok("POST /tenants", body)["data"];

    assert_eq!(
        (&first["created"], &again["created"]),
        (&json!(true), &json!(false))
    );
    assert_eq!(first["token"], again["token"]);
    assert!(first["token"].as_str().unwrap().starts_with("MARK"));
    assert!(
        first["agent"]["token"]
            .as_str()
            .unwrap()
            .starts_with("MARK")
    );
    assert_eq!(again["agent"].get("token"), None);
    assert_eq!(first["status"], "awaiting_credentials");
    assert_eq!(first["variaveisVazias"], json!(["CNPJ_EMPRESA"]));
    assert_eq!(pluck(&first["credenciaisVazias"], "nome"), json!(["ERP"]));
}

#[test]
fn a_refused_create_leaves_no_tenant() {
    let shop = Shop::new();
    let overridden =
        json!([{ "key": "A", "value": "1", "agent_overrides": [{ "tokenId": 1, "value": "2" }] }]);
    for (fields, expected) in [
        (json!({ "nome": "Loja 1234" }), "409 TENANT_NAME_TAKEN"),
        (json!({ "ativo": null }), "400 VALIDATION_ERROR"),
        (
            json!({ "external_id": "9".repeat(256) }),
            "400 VALIDATION_ERROR",
        ),
        (json!({ "token": "invalid-1" }), "400 INVALID_AGENT_TOKEN"),
        (json!({ "templateId": 1 }), "404 TEMPLATE_NOT_FOUND"),
        (
            json!({ "templateId": 540, "templateGroupId": 12 }),
            "400 VALIDATION_ERROR",
        ),
        (
            json!({ "development_variables": { "A": null } }),
            "400 VALIDATION_ERROR",
        ),
        (
            json!({ "development_variables": [{ "key": "A" }] }),
            "400 VALIDATION_ERROR",
        ),
        (
            json!({ "development_variables": overridden }),
            "400 VALIDATION_ERROR",
        ),
    ] {
        shop.refuses("POST /tenants", with(new_tenant("2"), fields), expected);
    }
    assert_eq!(shop.sandbox.tenants(), ["1234"]);
}

#[test]
fn each_token_opens_only_its_own_level() {
    let Shop { sandbox, first } = Shop::new();
    for (token, path) in [
        (first.token.as_str(), "/tenants"),
        (sandbox.client_token(), "/tenant"),
        ("", "/tenant"),
    ] {
        assert_eq!(sandbox.call(token, "GET", path, Value::Null).0, 401);
    }
}

#[test]
fn ids_differ_between_tenants_and_collide_between_kinds_of_desk() {
    let shop = Shop::new();
    shop.ok("POST /tenants", new_tenant("2"));
    let other = shop.sandbox.snapshot("2").unwrap();
    assert_ne!(other.desks["Comercial"], shop.first.desks["Comercial"]);
    assert_ne!(
        other.tables["Vendas"].columns["LOJA"],
        shop.first.tables["Vendas"].columns["LOJA"]
    );
    assert_eq!(other.agent, shop.first.agent);
    assert_eq!(
        find(&shop.get("/tenant")["dw_desks"], "nome", "DW RH")["id"],
        shop.first.desks["Comercial"]
    );
}

#[test]
fn only_pages_come_in_order() {
    let shop = Shop::new();
    for key in 1..=6 {
        shop.ok("POST /tenants", new_tenant(&key.to_string()));
    }
    let orders: HashSet<_> = (0..5)
        .map(|_| pluck(&shop.get("/tenants"), "id").to_string())
        .collect();
    assert!(orders.len() > 1);

    let page = shop.ok(
        "GET /tenants?page=2&page_size=3&include_users=false",
        Value::Null,
    );
    assert_eq!(pluck(&page["data"], "external_id"), json!(["3", "4", "5"]));
    assert_eq!(
        page["pagination"],
        json!({ "page": 2, "page_size": 3, "total": 7 })
    );
    assert_eq!(page["data"][0].get("sys_users_tenants"), None);
    assert_eq!(
        len(&shop.get("/tenants?external_id=4")[0]["sys_users_tenants"]),
        2
    );
    assert_eq!(shop.get("/tenants?external_id=none"), json!([]));
    assert_eq!(
        shop.get(&format!("/tenants?page_size=100&page={}", usize::MAX)),
        json!([])
    );
    shop.refuses(
        "GET /tenants?page_size=101",
        Value::Null,
        "400 VALIDATION_ERROR",
    );
}

#[test]
fn a_put_needs_ativo_and_deactivating_wipes_the_warehouse() {
    let shop = Shop::new();
    let id = shop.first.id;
    shop.load();
    shop.refuses(
        "PUT /tenants",
        json!({ "id": id, "nome": "Outra" }),
        "400 VALIDATION_ERROR",
    );
    assert!(shop.now().rows() > 0);
    shop.ok("PUT /tenants", json!({ "id": id, "ativo": false }));
    shop.ok("PUT /tenants", json!({ "id": id, "ativo": true }));
    assert_eq!(shop.now().rows(), 0);
}

#[test]
fn renaming_or_deleting_frees_the_name() {
    let shop = Shop::new();
    let other = shop.ok("POST /tenants", new_tenant("2"))["data"]["id"].take();
    let rename = json!({ "id": shop.first.id, "ativo": true, "nome": "Loja 2" });
    shop.refuses("PUT /tenants", rename.clone(), "409 TENANT_NAME_TAKEN");
    shop.ok("DELETE /tenants", json!({ "id": other }));
    shop.refuses(
        "POST /tenants/delete",
        json!({ "id": other }),
        "404 TENANT_NOT_FOUND",
    );
    shop.ok("PUT /tenants", rename);
    shop.ok(
        "POST /tenants",
        json!({ "nome": "Loja 1234", "ativo": true }),
    );
    assert_eq!(shop.sandbox.tenants(), ["1234", "Loja 1234"]);
}

#[test]
fn the_main_domain_wins() {
    let shop = Shop::with(Options {
        main_domain: Some("bi.vendor.example".into()),
        ..Options::default()
    });
    shop.ok(
        "PUT /tenants",
        json!({ "id": shop.first.id, "ativo": true, "dominio": "own.example" }),
    );
    assert_eq!(shop.get("/tenant")["dominio"], "bi.vendor.example");
}

#[test]
fn variables_are_replaced_whole_and_stay_protected() {
    let shop = Shop::new();
    let put = |variables| {
        shop.ok(
            "PUT /tenants",
            json!({ "id": shop.first.id, "ativo": true, "development_variables": variables }),
        );
        shop.get("/tenant")["development_variables"].take()
    };
    let host = json!({ "key": "HOST", "value": "a", "agent_overrides": [{ "tokenId": 852, "value": "b" }] });
    let read = put(json!([host, { "key": "PWD", "value": "1", "is_secret": true }]));
    assert_eq!((len(&read), find(&read, "key", "HOST")), (2, host));

    let read = put(json!({ "HOST": "a", "PWD": "2" }));
    assert_eq!(
        find(&read, "key", "HOST"),
        json!({ "key": "HOST", "value": "a" })
    );
    assert_eq!(
        find(&read, "key", "PWD"),
        json!({ "key": "PWD", "is_secret": true })
    );
    assert_eq!(shop.now().variables["PWD"].value, "2");
}

#[test]
fn a_credential_keeps_only_an_omitted_password_and_masked_secrets() {
    let shop = Shop::new();
    shop.set_credential(json!({ "hostname": "a", "password": "p", "extra": "ssl=1;Pwd=x" }));
    assert_eq!(
        shop.get("/tenant/credentials")[0]["fields"],
        json!({ "hostname": "a", "extra": "ssl=1;Pwd=******" })
    );
    shop.set_credential(json!({ "extra": "Pwd=******;ssl=0" }));
    assert_eq!(
        json!(shop.now().credentials["ERP"]),
        json!({ "password": "p", "extra": "Pwd=x;ssl=0" })
    );
    assert_eq!(shop.now().status, "ready");
    shop.refuses(
        "PUT /tenant/credentials/1",
        json!({ "fields": {} }),
        "404 CREDENTIAL_NOT_FOUND",
    );
}
