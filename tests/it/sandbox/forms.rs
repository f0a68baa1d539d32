//! Each reading of the points on which the vendor's pages are silent or disagree.

use horus_sync::sandbox::{Forms, GrantForm, Quirk};
use serde_json::{Value, json};

use super::{ANA, Shop, len, new_tenant};

fn shop_with(forms: impl Into<Forms>) -> Shop {
    let shop = Shop::new();
    shop.sandbox.set_forms(forms);
    shop
}

#[test]
fn grants_are_read_back_in_four_forms() {
    let shop = Shop::new();
    let filters = [
        shop.filter("LOJA", "NOT IN", json!(["01", "d'Or"])),
        shop.filter("VALOR", "BETWEEN", json!([1, 2])),
        shop.filter("CANAL", "IS NULL", Value::Null),
    ];
    let tables =
        json!([{ "tableId": shop.vendas(), "filters": filters, "expires_in": "2030-12-31" }]);
    shop.ok(
        "POST /tenant/users",
        json!({ "login": ANA, "tables": tables }),
    );
    let read = |form: GrantForm| {
        shop.sandbox.set_forms(form);
        let ana = shop.ana();
        (
            ana.get("tables")
                .map(|tables| tables[0]["expires_in"].clone()),
            ana.get("table_restrictions").cloned(),
        )
    };
    let sql = "LOJA NOT IN ('01', 'd''Or') AND VALOR BETWEEN 1 AND 2 AND CANAL IS NULL";
    assert_eq!(
        read(GrantForm::Structured),
        (Some(json!("2030-12-31")), None)
    );
    assert_eq!(
        read(GrantForm::Verbose),
        (Some(json!("2030-12-31T00:00:00.000Z")), None)
    );
    assert_eq!(
        read(GrantForm::Sql),
        (
            None,
            Some(json!([{ "tableId": shop.vendas(), "filters": sql }]))
        )
    );
    assert_eq!(read(GrantForm::Absent), (None, None));
}

#[test]
fn legacy_errors_hide_behind_200_and_500() {
    let shop = shop_with(Quirk::LegacyErrors);
    shop.sandbox.set_seats(Some(0));
    let ana = json!({ "login": ANA });
    assert_eq!(
        shop.send("PUT /tenant/users", ana.clone()),
        (
            200,
            json!({ "success": false, "message": "Usuário não encontrado" })
        )
    );
    assert_eq!(
        shop.send("POST /tenant/users", ana),
        (500, json!({ "error": "Limite de 0 usuário(s) atingido" }))
    );
}

#[test]
fn creates_may_return_no_id() {
    let shop = shop_with(Quirk::NoIds);
    assert_eq!(
        shop.ok("POST /tenant/users", json!({ "login": ANA })),
        json!({ "success": true })
    );
    assert_eq!(shop.add_group("A"), Value::Null);
}

#[test]
fn creates_may_fail_half_way() {
    let shop = shop_with(Forms::from(Quirk::HalfCreatedGroups).with(Quirk::HalfCreatedTenants));
    assert_eq!(
        shop.send(
            "POST /tenant/groups",
            json!({ "nome": "A", "tables": shop.store_12() })
        )
        .0,
        500
    );
    assert!(shop.now().group("A").unwrap().rights.grants.is_empty());

    assert_eq!(shop.send("POST /tenants", new_tenant("2")).0, 500);
    let again = &shop.ok("POST /tenants", new_tenant("2"))["data"];
    assert_eq!(
        (
            &again["created"],
            &again["status"],
            len(&again["dw_tables"])
        ),
        (&json!(false), &json!("failed"), 0)
    );
}

#[test]
fn variables_may_be_an_object_that_extra_fields_leave_alone() {
    let shop = shop_with(Forms::from(Quirk::VariablesAsObject).with(Quirk::ExtraFields));
    let variables =
        json!([{ "key": "A", "value": "1" }, { "key": "B", "value": "2", "is_secret": true }]);
    shop.ok(
        "PUT /tenants",
        json!({ "id": shop.first.id, "ativo": true, "development_variables": variables }),
    );
    let tenant = shop.get("/tenant");
    assert_eq!(
        tenant["development_variables"],
        json!({ "A": "1", "B": null })
    );
    assert!(tenant["bi_desks"][0]["novidade"].is_object());
}

#[test]
fn the_query_may_be_ignored() {
    let shop = shop_with(Forms::from(Quirk::IgnoredFilters).with(Quirk::IgnoredPaging));
    shop.ok("POST /tenants", new_tenant("2"));
    for path in [
        "/tenants?external_id=2",
        "/tenants?page_size=1",
        "/tenant/users?login=none",
    ] {
        assert_eq!(len(&shop.get(path)), 2, "{path}");
    }
}

#[test]
fn tables_may_be_dropped_while_the_desk_is_given() {
    let shop = shop_with(Quirk::DroppedTables);
    shop.ok(
        "POST /tenant/users",
        json!({ "login": ANA, "bi_desks": [shop.first.desks["RH"]], "tables": shop.store_12() }),
    );
    let rights = &shop.now().users[ANA].rights;
    assert_eq!((rights.desks.len(), rights.grants.len()), (1, 0));
}

#[test]
fn an_inactive_tenants_token_may_be_refused() {
    let shop = Shop::new();
    shop.ok(
        "PUT /tenants",
        json!({ "id": shop.first.id, "ativo": false }),
    );
    assert_eq!(shop.get("/tenant")["ativo"], false);
    shop.sandbox.set_forms(Quirk::InactiveTokenRefused);
    shop.refuses("GET /tenant", Value::Null, "401 UNAUTHORIZED");
}

#[test]
fn statuses_may_be_new_and_agents_offline() {
    let shop = shop_with(Quirk::UnknownStatuses);
    shop.load();
    assert_eq!(shop.get("/tenant")["status"], "optimizing");
    shop.sandbox.set_forms(Quirk::OfflineAgent);
    shop.run_daily();
    assert_eq!(
        shop.get("/tenant")["statusDetail"]["errorCode"],
        "AGENT_OFFLINE"
    );
}

#[test]
fn errors_repeat_the_request_only_when_told_to() {
    let shop = Shop::new();
    let body = json!({ "login": ANA, "groups": "hunter2" });
    for (forms, echoed) in [
        (Forms::default(), false),
        (Quirk::EchoingErrors.into(), true),
    ] {
        shop.sandbox.set_forms(forms);
        let reply = shop.send("PUT /tenant/users", body.clone()).1.to_string();
        assert_eq!(
            [reply.contains("hunter2"), reply.contains(&shop.first.token)],
            [echoed; 2]
        );
    }
}
