//! The product line, and what applying a template does to a tenant.

use std::time::Duration;

use serde_json::{Value, json};

use super::{ANA, Shop, find, len, new_tenant, pluck, with};

fn apply(shop: &Shop, body: Value) -> Value {
    shop.ok("POST /tenant/templates/apply", body)
}

#[test]
fn the_line_moves_and_the_default_template_does_not() {
    let shop = Shop::new();
    assert_eq!(
        find(&shop.get("/tenants/templates"), "status", "current")["id"],
        540
    );
    shop.sandbox.set_current_version(4).unwrap();
    assert_eq!(
        find(&shop.get("/tenants/templates"), "status", "current")["id"],
        560
    );
    shop.ok(
        "POST /tenants",
        with(new_tenant("line"), json!({ "templateGroupId": 12 })),
    );
    shop.ok("POST /tenants", new_tenant("default"));
    let installed =
        ["line", "default", "1234"].map(|key| shop.sandbox.snapshot(key).unwrap().template);
    assert_eq!(installed, [Some(560), Some(540), Some(540)]);
}

#[test]
fn an_upgrade_keeps_ids_and_empties_what_it_rebuilds() {
    let shop = Shop::new();
    shop.load();
    let tables =
        json!([{ "tableId": shop.vendas(), "filters": [shop.filter("CANAL", "=", json!("web"))] }]);
    shop.ok(
        "POST /tenant/users",
        json!({ "login": ANA, "tables": tables }),
    );

    let plan = &apply(&shop, json!({ "templateId": 560 }))["reloadPlan"];
    assert_eq!(pluck(plan, "tableName"), json!(["Vendas", "Devolucoes"]));
    assert_eq!(pluck(plan, "reason"), json!(["rebuilt", "created"]));
    let (old, now) = (&shop.first.tables["Vendas"], shop.now());
    let vendas = &now.tables["Vendas"];
    assert_eq!(
        (vendas.id, vendas.columns["LOJA"], vendas.rows),
        (old.id, old.columns["LOJA"], 0)
    );
    assert!(now.tables["Metas"].rows > 0);
    assert_eq!(
        now.users[ANA].rights.grants["Vendas"].filters[0].column,
        format!("#{}", old.columns["CANAL"])
    );

    shop.refuses(
        "POST /tenant/templates/reload",
        json!({ "items": plan }),
        "400 VALIDATION_ERROR",
    );
    let items = json!({ "items": [with(plan[0].clone(), json!({ "context": "Total" }))] });
    for (online, status) in [(false, "skipped_offline"), (true, "enqueued")] {
        shop.sandbox.set_agent_online("1234", online).unwrap();
        assert_eq!(
            shop.ok("POST /tenant/templates/reload", items.clone())["results"][0]["status"],
            status
        );
        shop.sandbox.finish_loads("1234").unwrap();
        assert_eq!(shop.now().tables["Vendas"].rows > 0, online);
    }
}

#[test]
fn only_a_mirror_prunes_and_a_dry_run_changes_nothing() {
    let shop = Shop::new();
    apply(&shop, json!({ "templateId": 512 }));
    apply(&shop, json!({ "templateId": 540 }));
    shop.sandbox
        .add_table("1234", "Própria", &[("LOJA", "String")])
        .unwrap();
    let before = shop.now();

    let preview = apply(
        &shop,
        json!({ "templateId": 560, "espelhar": true, "dryRun": true }),
    );
    assert_eq!(
        pluck(&preview["pruned"], "nome"),
        json!(["Painel Antigo", "Estoque"])
    );
    assert_eq!(shop.now(), before);
    apply(&shop, json!({ "templateId": 540, "espelhar": true }));
    shop.sandbox.drop_table("1234", "Própria").unwrap();
    assert_eq!(shop.now(), shop.first);
}

#[test]
fn a_failed_template_is_repaired_at_the_cost_of_the_data() {
    let shop = Shop::new();
    shop.load();
    shop.sandbox.fail_next_template("flows");
    assert_eq!(
        shop.send("POST /tenant/templates/apply", json!({ "templateId": 540 }))
            .0,
        500
    );
    let tenant = shop.get("/tenant");
    assert_eq!(
        (&tenant["status"], &tenant["statusDetail"]["step"]),
        (&json!("failed"), &json!("flows"))
    );
    apply(&shop, json!({ "templateId": 540 }));
    assert_eq!((shop.now().status, shop.now().rows()), ("ready", 0));
}

#[test]
fn a_provisioning_tenant_shows_no_content() {
    let shop = Shop::new();
    for (seconds, status, tables) in [(600, "provisioning", 0), (0, "awaiting_credentials", 5)] {
        shop.sandbox
            .keep_provisioning("1234", Duration::from_secs(seconds))
            .unwrap();
        assert_eq!(shop.get("/tenants")[0]["status"], status);
        assert_eq!(len(&shop.get("/tenant/tables")), tables);
    }
}

#[test]
fn dropping_content_in_the_console_drops_the_rights_on_it() {
    let shop = Shop::new();
    let (desk, app) = (
        shop.first.desks["Comercial"],
        shop.first.apps["Comercial/Resumo"].id,
    );
    shop.ok(
        "POST /tenant/users",
        json!({ "login": ANA, "bi_desks": [desk], "apps_deny": [app], "tables": shop.store_12() }),
    );
    shop.sandbox.drop_desk("1234", "Comercial").unwrap();
    shop.sandbox.drop_table("1234", "Vendas").unwrap();
    let ana = shop.ana();
    assert_eq!(
        [&ana["bi_desks"], &ana["apps_deny"], &ana["tables"]].map(len),
        [0; 3]
    );
    assert!(shop.sandbox.drop_column("1234", "Resumo", "LOJA").is_err());
    shop.sandbox
        .drop_column("1234", "DW Comercial/Resumo", "LOJA")
        .unwrap();
}
