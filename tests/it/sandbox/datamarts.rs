//! Datamarts, the second layer of grants.

use serde_json::{Value, json};

use super::{ANA, Shop, len, pluck, with};

fn comercial(shop: &Shop) -> Value {
    json!({ "nome": "Comercial", "dm_tables": [{ "tableId": shop.vendas() }], "owners": [{ "userId": 1 }] })
}

#[test]
fn a_post_without_an_id_makes_another_datamart() {
    let shop = Shop::new();
    assert_eq!(
        shop.ok("POST /tenant/datamart", comercial(&shop)),
        json!({ "success": true })
    );
    let id = shop.get("/tenant/datamart")[0]["id"].take();
    shop.ok(
        "POST /tenant/datamart",
        with(comercial(&shop), json!({ "id": id, "owners": [] })),
    );
    assert_eq!(pluck(&shop.get("/tenant/datamart"), "owners"), json!([[]]));
    shop.ok("POST /tenant/datamart", comercial(&shop));
    assert_eq!(len(&shop.get("/tenant/datamart")), 2);
    for (fields, expected) in [
        (json!({ "id": 9 }), "404 DATAMART_NOT_FOUND"),
        (
            json!({ "owners": [{ "userId": 9 }] }),
            "400 VALIDATION_ERROR",
        ),
        (
            json!({ "dm_tables": [{ "tableId": 9 }] }),
            "400 VALIDATION_ERROR",
        ),
    ] {
        shop.refuses(
            "POST /tenant/datamart",
            with(comercial(&shop), fields),
            expected,
        );
    }
}

#[test]
fn grants_use_column_names_and_cannot_be_deleted() {
    let shop = Shop::new();
    shop.ok("POST /tenant/datamart", comercial(&shop));
    let id = shop.get("/tenant/datamart")[0]["id"].take();
    let ana = shop.ok("POST /tenant/users", json!({ "login": ANA }))["id"].take();
    for (word, holder) in [("user", ana), ("group", shop.add_group("A"))] {
        let path = format!("/tenant/datamart/{id}/{word}");
        let post = format!("POST {path}");
        let filter = |column, operator| json!({ "filters": [{ "column": column, "operator": operator, "value": "12" }] });
        let bare = json!({ format!("{word}Id"): holder, "tableId": shop.vendas(), "allowed": true, "allow_export": false });
        let grant = with(
            with(bare.clone(), filter("LOJA", "=")),
            json!({ "expires_in": "2030-12-31T23:59:59Z" }),
        );
        shop.ok(&post, grant.clone());
        shop.ok(&post, with(bare.clone(), json!({ "allowed": false })));

        let read = shop.get(&path);
        assert_eq!(pluck(&read, "allowed"), json!([false]));
        assert_eq!(
            (&read[0]["filters"], &read[0]["expires_in"]),
            (&grant["filters"], &grant["expires_in"])
        );
        assert_eq!(read[0][word]["id"], holder);
        shop.refuses(
            &post,
            with(bare.clone(), filter("LOJA", "LIKE")),
            "400 TABLE_ACCESS_INVALID",
        );
        shop.refuses(
            &post,
            with(bare.clone(), filter("NADA", "=")),
            "400 TABLE_ACCESS_INVALID",
        );
        shop.refuses(&format!("DELETE {path}"), bare, "404 NOT_FOUND");
    }
    shop.ok("PUT /tenant/users", json!({ "login": ANA, "tables": [] }));
    let now = shop.now();
    assert_eq!(
        now.datamart("Comercial").unwrap().users[ANA]["Vendas"].filters[0].to_string(),
        "LOJA = 12"
    );
}
