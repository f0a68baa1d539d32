//! Starting loads and following them.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Shop, find, len};

fn ready_shop() -> Shop {
    let shop = Shop::new();
    shop.set_credential(json!({ "hostname": "db" }));
    shop
}

fn execution(shop: &Shop, started: &Value) -> Value {
    shop.get(&format!(
        "/tenant/executions/{}",
        started["executionId"].as_str().unwrap()
    ))
}

#[test]
fn a_load_is_queued_and_starts_only_once() {
    let shop = ready_shop();
    shop.sandbox.set_load_time(Duration::from_secs(600));
    let (first, second) = (shop.run_daily(), shop.run_daily());
    assert_eq!(
        (first.get("alreadyRunning"), &second["alreadyRunning"]),
        (None, &json!(true))
    );
    assert_eq!(first["executionId"], second["executionId"]);
    assert_eq!(execution(&shop, &first)["status"], "queued");
    assert_eq!(shop.now().status, "loading");
}

#[test]
fn a_load_ends_with_time_unless_it_hangs() {
    let shop = ready_shop();
    shop.sandbox.set_load_time(Duration::ZERO);
    let done = execution(&shop, &shop.run_daily());
    assert_eq!(
        (&done["status"], len(&done["flows"])),
        (&json!("succeeded"), 5)
    );
    assert!(done["finishedAt"].is_string());
    assert_eq!(done["flows"][0]["rows"], 18_240);
    assert_eq!(
        find(&shop.get("/tenant/tables?linhas=true"), "nome", "Vendas")["linhas"],
        18_240
    );

    shop.sandbox.hang_next_load("1234").unwrap();
    let hung = execution(&shop, &shop.run_daily());
    assert_eq!(
        (&hung["status"], &hung["finishedAt"]),
        (&json!("running"), &Value::Null)
    );
}

#[test]
fn a_doomed_load_is_accepted_and_then_fails_the_tenant() {
    for code in ["AGENT_OFFLINE", "SCHEDULE_FAILED", "TIMEOUT"] {
        let shop = ready_shop();
        match code {
            "AGENT_OFFLINE" => shop.sandbox.set_agent_online("1234", false).unwrap(),
            "SCHEDULE_FAILED" => shop.set_credential(json!({})),
            _ => shop.sandbox.fail_next_load("1234", code).unwrap(),
        }
        let started = shop.run_daily();
        shop.sandbox.finish_loads("1234").unwrap();
        assert_eq!(execution(&shop, &started)["errorCode"], code);
        let detail = &shop.get("/tenant")["statusDetail"];
        assert_eq!(
            (&detail["step"], &detail["executionId"]),
            (&json!("load"), &started["executionId"])
        );
        assert_eq!((shop.now().status, shop.now().rows()), ("failed", 0));
    }
}

#[test]
fn a_flow_needs_a_known_context() {
    let shop = ready_shop();
    let flow = shop.get("/tenant/flows")[0]["id"].take();
    for context in [
        Value::Null,
        json!("total"),
        json!("Temporal:Days"),
        json!("Temporal:Month:13-2024"),
    ] {
        shop.refuses(
            "POST /tenant/flows/run",
            json!({ "flowId": flow, "context": context }),
            "400 VALIDATION_ERROR",
        );
    }
    shop.refuses(
        "POST /tenant/flows/run",
        json!({ "flowId": 1, "context": "Total" }),
        "404 FLOW_NOT_FOUND",
    );
    shop.refuses(
        "GET /tenant/executions/other",
        Value::Null,
        "404 EXECUTION_NOT_FOUND",
    );
    for context in [
        "Total",
        "Incremental",
        "Temporal:Days:30",
        "Temporal:Year:2024",
        "Temporal:Month:01-2024",
    ] {
        let started = shop.ok(
            "POST /tenant/flows/run",
            json!({ "flowId": flow, "context": context }),
        );
        assert_eq!(execution(&shop, &started)["flowId"], flow);
    }
}
