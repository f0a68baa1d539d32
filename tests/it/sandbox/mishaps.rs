//! The ways in which the sandbox misleads a client on request: lag, omissions and failing writes.

use std::io::Read;
use std::time::Duration;

use horus_sync::sandbox::{Failure, FaultRule, GrantForm, Landing, Omissions, Options, Quirk};
use serde_json::{Value, json};

use super::http::{exchange, open};
use super::{ANA, Shop, find, len, pluck};

#[test]
fn reads_lag_until_the_lag_is_over() {
    let shop = Shop::new();
    shop.sandbox.set_read_lag(Duration::from_hours(1));
    exchange(&shop, "POST /tenant/users", json!({ "login": ANA }));
    let listed = || exchange(&shop, "GET /tenant/users", Value::Null).contains(ANA);
    assert!(shop.now().users.contains_key(ANA) && !listed());
    let again = exchange(&shop, "POST /tenant/users", json!({ "login": ANA }));
    assert!(again.contains("USER_LOGIN_TAKEN"), "{again}");
    shop.sandbox.set_read_lag(Duration::ZERO);
    assert!(listed());
}

#[test]
fn a_rule_picks_its_requests_and_can_store_part_of_one() {
    let shop = Shop::new();
    let rule = FaultRule {
        failure: Some(Failure::Status(400)),
        on: Some("POST /tenant/users".into()),
        after: 1,
        times: Some(1),
        landing: Landing::Part,
        ..FaultRule::default()
    };
    shop.sandbox.set_faults(rule.hook());
    let outcomes = ["a", "b", "c"].map(|login| {
        exchange(&shop, "GET /tenant/users", Value::Null);
        let desks = [shop.first.desks["Comercial"]];
        let body = json!({ "login": login, "bi_desks": desks, "tables": shop.store_12() });
        let status = exchange(&shop, "POST /tenant/users", body)[9..12].to_owned();
        let rights = &shop.now().users[login].rights;
        format!("{status} {} {}", rights.desks.len(), rights.grants.len())
    });
    assert_eq!(outcomes, ["200 1 1", "400 1 0", "200 1 1"]);
}

#[test]
fn a_reply_can_be_empty_or_endless() {
    let shop = Shop::new();
    let fail = |how: &str| {
        let failure = Some(how.parse().unwrap());
        shop.sandbox.set_faults(
            FaultRule {
                failure,
                ..FaultRule::default()
            }
            .hook(),
        );
    };
    fail("empty-list");
    assert!(exchange(&shop, "GET /tenant/groups", Value::Null).ends_with(r#""data":[]}"#));
    fail("endless");
    let mut start = vec![0; 3 << 20];
    open(&shop, "GET /tenant/groups", &Value::Null)
        .read_exact(&mut start)
        .unwrap();
    assert!(start.starts_with(b"HTTP/1.1 200"));
}

#[test]
fn what_a_list_omits_is_still_there() {
    let shop = Shop::with(Options {
        admin_group: "Gestores".into(),
        omissions: Omissions {
            groups: vec!["A".into()],
            memberships: vec!["B".into()],
            tables: vec!["Vendas".into()],
        },
        forms: GrantForm::SqlFiltered.into(),
        ..Options::default()
    });
    let (a, b) = (shop.add_group("A"), shop.add_group("B"));
    let tables = json!([{ "tableId": shop.vendas() }]);
    shop.ok(
        "POST /tenant/users",
        json!({ "login": ANA, "groups": [a, b], "tables": tables }),
    );
    let groups = shop.get("/tenant/groups");
    assert_eq!(len(&groups), 2);
    assert_eq!(find(&groups, "nome", "Gestores")["users"], json!([1]));
    assert_eq!(shop.ana()["groups"], json!([a]));
    assert_eq!(shop.ana()["table_restrictions"], json!([]));
    let ana = &shop.now().users[ANA];
    assert_eq!((ana.groups.len(), ana.rights.grants.len()), (2, 1));

    let applied = shop.ok("POST /tenant/templates/apply", json!({ "templateId": 560 }));
    assert_eq!(
        pluck(&applied["reloadPlan"], "tableName"),
        json!(["Vendas", "Devolucoes"])
    );
    for list in [
        shop.get("/tenant/tables"),
        shop.get("/tenant")["dw_tables"].take(),
    ] {
        assert!(!list.to_string().contains("Vendas"), "{list}");
    }
}

#[test]
fn logins_can_differ_only_in_case() {
    let shop = Shop::new();
    shop.sandbox.set_forms(Quirk::CaseSensitiveLogins);
    for login in ["Ana@x.com", "ana@x.com"] {
        shop.ok("POST /tenant/users", json!({ "login": login }));
    }
    let users = shop.now().users;
    assert_ne!(users["Ana@x.com"].id, users["ana@x.com"].id);
}

#[test]
fn a_number_comes_back_with_every_digit() {
    let shop = Shop::new();
    shop.sandbox.set_forms(Quirk::TypedNumbers);
    let filters = [shop.filter("VALOR", "=", json!("0123456789012345678901.50"))];
    let tables = json!([{ "tableId": shop.vendas(), "filters": filters }]);
    shop.ok(
        "POST /tenant/users",
        json!({ "login": ANA, "tables": tables }),
    );
    let reply = exchange(&shop, "GET /tenant/users", Value::Null);
    assert!(
        reply.contains(r#""value":123456789012345678901.5}"#),
        "{reply}"
    );
}

#[test]
fn triggers_and_load_types_can_be_set() {
    let shop = Shop::new();
    let hourly = json!([{ "type": "timer", "period": 60 }]);
    shop.sandbox.set_triggers("1234", hourly.clone()).unwrap();
    assert_eq!(shop.get("/tenant/etl-schedules")[0]["triggers"], hourly);

    shop.sandbox
        .set_load_type("1234", "Metas", "Temporal")
        .unwrap();
    shop.sandbox.set_forms(Quirk::PeriodRequired);
    let flow = find(&shop.get("/tenant/flows"), "nome", "Carga Metas");
    let run = |context| json!({ "flowId": flow["id"], "context": context });
    shop.refuses(
        "POST /tenant/flows/run",
        run("Total"),
        "400 VALIDATION_ERROR",
    );
    shop.ok("POST /tenant/flows/run", run("Temporal:Days:30"));
}
