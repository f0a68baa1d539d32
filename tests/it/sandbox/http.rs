//! What happens on the wire: the log, latency, the rate limit and faults.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Barrier, mpsc};
use std::time::{Duration, Instant};

use horus_sync::sandbox::{Failure, Fault, Options, Sandbox};
use serde_json::{Value, json};

use super::{ANA, Shop};

/// Sends a request with the tenant's token, and does not wait for the answer.
pub fn open(shop: &Shop, request: &str, body: &Value) -> TcpStream {
    let address = shop
        .sandbox
        .url()
        .trim_start_matches("http://")
        .trim_end_matches("/v1");
    let (request, token, body) = (
        request.replacen(' ', " /v1", 1),
        &shop.first.token,
        body.to_string(),
    );
    let head = format!(
        "Host: {address}\r\nConnection: close\r\nAuthorization: Bearer {token}\r\nContent-Length: {}",
        body.len()
    );
    let mut stream = TcpStream::connect(address).unwrap();
    stream
        .write_all(format!("{request} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes())
        .unwrap();
    stream
}

/// Everything that the server sends, head included.
pub fn exchange(shop: &Shop, request: &str, body: Value) -> String {
    let mut answer = String::new();
    open(shop, request, &body)
        .read_to_string(&mut answer)
        .unwrap();
    answer
}

fn add_ana(shop: &Shop) -> String {
    exchange(shop, "POST /tenant/users", json!({ "login": ANA }))
}

#[test]
fn the_log_and_the_history_hold_what_came_over_http() {
    let shop = Shop::with(Options {
        history: true,
        ..Options::default()
    });
    exchange(&shop, "GET /tenant/users?id=1", Value::Null);
    exchange(
        &shop,
        "POST /tenant/groups/functions/list",
        json!({ "groupId": 1 }),
    );
    assert!(add_ana(&shop).starts_with("HTTP/1.1 200"));
    exchange(
        &shop,
        "DELETE /tenant/users/delete",
        json!({ "login": ANA }),
    );

    let log = shop.sandbox.log();
    let numbers: Vec<_> = log
        .iter()
        .map(|request| (request.number, request.write_number))
        .collect();
    assert_eq!(numbers, [(1, None), (2, None), (3, Some(1)), (4, Some(2))]);
    assert_eq!(
        (log[0].to_string().as_str(), log[0].query.as_str()),
        ("GET /tenant/users", "id=1")
    );
    assert_eq!(
        (log[2].tenant.as_deref(), &log[2].body),
        (Some("1234"), &json!({ "login": ANA }))
    );
    let present: Vec<_> = shop
        .sandbox
        .history()
        .into_iter()
        .map(|step| step.tenant.unwrap().users.contains_key(ANA))
        .collect();
    assert_eq!(present, [true, false]);
    shop.sandbox.clear_log();
    assert_eq!(
        (shop.sandbox.log().len(), shop.sandbox.counts()),
        (0, (0, 0))
    );
}

#[test]
fn each_failure_strikes_before_or_after_the_effect() {
    type Check = fn(&str) -> bool;
    let failures: [(Failure, Check); 7] = [
        (Failure::Status(503), |answer| {
            answer.starts_with("HTTP/1.1 503")
        }),
        (Failure::TooManyRequests { retry_after: 7 }, |answer| {
            answer.contains("retry-after: 7")
        }),
        (Failure::Html(502), |answer| {
            answer.starts_with("HTTP/1.1 502") && answer.contains("text/html")
        }),
        (Failure::CutBody, |answer| {
            answer.contains("\r\n\r\n{") && !answer.ends_with('}')
        }),
        (Failure::Drop, str::is_empty),
        (Failure::Redirect, |answer| {
            answer.contains("location: /v1/moved")
        }),
        (Failure::RefusedToken, |answer| {
            answer.starts_with("HTTP/1.1 401")
        }),
    ];
    for (failure, check) in failures {
        let shop = Shop::new();
        shop.sandbox
            .set_faults(move |request| match request.number {
                1 => Some(Fault::before(failure.clone())),
                _ => Some(Fault::after(failure.clone())),
            });
        for took_effect in [false, true] {
            let answer = add_ana(&shop);
            assert!(check(&answer), "{answer}");
            assert_eq!(shop.now().users.contains_key(ANA), took_effect, "{answer}");
        }
    }
}

#[test]
fn test_code_runs_between_the_effect_and_the_answer() {
    let shop = Shop::new();
    let (handle, (report, reported)) = (shop.sandbox.handle(), mpsc::channel());
    shop.sandbox.set_faults(move |_| {
        let (handle, report) = (handle.clone(), report.clone());
        Some(Fault::run_after(move || {
            report.send(handle.snapshot("1234").unwrap()).unwrap()
        }))
    });
    assert!(add_ana(&shop).starts_with("HTTP/1.1 200"));
    assert!(reported.try_recv().unwrap().users.contains_key(ANA));
}

#[test]
fn a_delayed_write_lands_after_the_client_has_gone() {
    let shop = Shop::new();
    let (arrive, arrived) = mpsc::channel();
    shop.sandbox.set_faults(move |_| {
        arrive.send(()).unwrap();
        Some(Fault::before(Failure::Delay(Duration::from_millis(50))))
    });
    let stream = open(&shop, "POST /tenant/users", &json!({ "login": ANA }));
    arrived.recv().unwrap();
    drop(stream);
    let began = Instant::now();
    while !shop.now().users.contains_key(ANA) {
        assert!(began.elapsed() < Duration::from_secs(20));
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn slow_requests_overlap() {
    let shop = Shop::new();
    let (latency, all_in) = (Duration::from_millis(60), Arc::new(Barrier::new(4)));
    shop.sandbox.set_tenant_latency("1234", latency);
    shop.sandbox.set_faults(move |_| {
        all_in.wait();
        None
    });
    let began = Instant::now();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| exchange(&shop, "GET /tenant", Value::Null));
        }
    });
    assert!(began.elapsed() >= latency);
    assert_eq!(shop.sandbox.most_in_flight(), 4);
}

#[test]
fn requests_over_the_rate_limit_get_429() {
    let shop = Shop::with(Options {
        rate_limit: Some(1),
        ..Options::default()
    });
    let answers: Vec<_> = (0..5)
        .map(|_| exchange(&shop, "GET /tenant", Value::Null))
        .collect();
    assert!(answers[0].starts_with("HTTP/1.1 200"));
    assert!(
        answers
            .iter()
            .any(|answer| answer.starts_with("HTTP/1.1 429") && answer.contains("retry-after: 1"))
    );
}

#[test]
fn a_body_of_megabytes_is_taken() {
    let shop = Shop::new();
    let stores: Value = (0..10_000).map(|store| format!("{store:0250}")).collect();
    let tables =
        json!([{ "tableId": shop.vendas(), "filters": [shop.filter("LOJA", "IN", stores)] }]);
    exchange(
        &shop,
        "POST /tenant/users",
        json!({ "login": ANA, "tables": tables }),
    );
    assert_eq!(
        shop.now().users[ANA].rights.grants["Vendas"].filters[0]
            .values
            .len(),
        10_000
    );
}

#[tokio::test]
async fn it_starts_inside_a_runtime_and_reports_a_taken_port() {
    let first = Sandbox::start(Options::default()).unwrap();
    let port = url::Url::parse(first.url()).unwrap().port().unwrap();
    let error = Sandbox::start(Options {
        port,
        ..Options::default()
    })
    .err()
    .unwrap();
    assert_eq!(
        error.to_string(),
        format!("the sandbox cannot listen on 127.0.0.1:{port}")
    );
    first.stop().unwrap();
}
