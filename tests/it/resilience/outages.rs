//! Bad days: outages, rate limits that never end, and replies that never end.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Stdio;

use flate2::Compression;
use flate2::write::GzEncoder;
use horus_sync::sandbox::{Failure, Fault, FaultRule};

use super::scenario::{apply, count, representatives};
use crate::support::{Run, World, send_signal};

fn failing(failure: Failure) -> FaultRule {
    FaultRule {
        failure: Some(failure),
        after: 1,
        ..FaultRule::default()
    }
}

#[test]
fn an_outage_of_ten_seconds_is_ridden_out_and_announced_once() {
    let mut world = World::having("users: {}");
    world.unset_env("HORUS_RETRY_FOR");
    world.declare(&representatives(3));
    let outage = FaultRule {
        millis: Some(10_000),
        ..failing(Failure::Drop)
    };
    world.sandbox.set_faults(outage.hook());
    let run = world.apply(&[]).says("for the API (GET /tenant/");
    assert_eq!(run.stderr.matches("Waiting up to 11").count(), 1, "{run}");
}

#[test]
fn endless_failures_end_on_time_however_many_tenants_are_left() {
    let keys = || (0..100).map(|key| key.to_string());
    let world = World::new();
    world.declare_each(keys(), "users: {}");
    world.apply(&[]);
    let too_many = Failure::TooManyRequests { retry_after: 30 };
    for (failure, code) in [
        (too_many, "api-rate-limit"),
        (Failure::Status(503), "api-failed"),
    ] {
        world.sandbox.clear_log();
        world.sandbox.set_faults(failing(failure).hook());
        let run = world
            .plan(&["--retry-for", "1", "--concurrency", "2"])
            .code(1);
        assert_eq!(run.listed("problems", &["code"]), [code; 100]);
        // One attempt at each of the reads would be 300 requests.
        assert!(
            world.sandbox.log().len() < 150,
            "{}",
            world.sandbox.log().len()
        );
    }
}

#[test]
fn ctrl_c_ends_a_long_wait() {
    let too_many = Failure::TooManyRequests { retry_after: 3600 };
    for (failure, line) in [
        (
            too_many,
            " s because the API asks for a pause. Ctrl-C stops.",
        ),
        (Failure::Status(503), " s for the API ("),
    ] {
        let world = World::having("users: {}");
        world.declare("users: { ana@x.com: {} }");
        let handle = world.sandbox.handle();
        // From the first write on, reads fail too.
        world
            .sandbox
            .set_faults(move |_| (handle.counts().1 > 0).then(|| Fault::before(failure.clone())));
        let mut command = world.command(&["apply", "--yes", "--retry-for", "40"]);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map(Result::unwrap);
        let waiting = stderr.find(|line| line.starts_with("Waiting")).unwrap();
        assert!(waiting.contains(line), "{waiting}");

        send_signal(child.id(), "INT");
        // A wait that ran to its end would be reported as the API's failure.
        let errors: Vec<_> = stderr.filter(|line| line.starts_with("error")).collect();
        let is_interrupted = |line: &String| line.starts_with("error[interrupted]");
        assert!(
            !errors.is_empty() && errors.iter().all(is_interrupted),
            "{errors:?}"
        );
        Run::from(child.wait_with_output().unwrap()).code(1);
        world.sandbox.clear_faults();
        world.apply(&[]);
    }
}

#[test]
fn a_creation_that_lands_and_is_answered_429_is_made_once() {
    let world = World::having("users: {}");
    let mart = "datamarts: { Vitrine: { tables: [Vendas], owners: [ana@x.com] } }";
    world.declare(&format!(
        "groups: {{ Loja: {{}} }}\nusers: {{ ana@x.com: {{}} }}\n{mart}"
    ));
    world.sandbox.set_faults(|request| {
        let creates = request.method == "POST" && request.body["id"].is_null();
        creates.then(|| Fault::after(Failure::TooManyRequests { retry_after: 0 }))
    });
    apply(&world, &[]).code(0);
    assert_eq!(count(&world, "POST /tenant/users"), 1);
    let tenant = world.snapshot("1234");
    assert!(tenant.group("Loja").is_some() && tenant.datamart("Vitrine").is_some());
    world.assert_converged();
}

const TOO_LONG: &str = "the answer is longer than the limit of 256 MB";

#[test]
fn an_endless_reply_is_refused_and_not_asked_for_again() {
    let world = World::new();
    world.declare("");
    world
        .sandbox
        .set_faults(|_| Some(Fault::before(Failure::Endless)));
    world.run(&["plan"]).code(1).says(TOO_LONG);
    assert_eq!(count(&world, "GET /tenants"), 1);
}

#[test]
fn the_limit_counts_the_bytes_after_gzip() {
    // After a flush the compressed bytes stand alone, so one megabyte's worth can be repeated.
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    let mut megabyte = || {
        gzip.write_all(&vec![b' '; 1_000_000]).unwrap();
        gzip.flush().unwrap();
        std::mem::take(gzip.get_mut())
    };
    let body = [megabyte(), megabyte().repeat(300)].concat();
    assert!(body.len() < 4_000_000);

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut world = World::new();
    world.set_env(
        "HORUS_API_URL",
        &format!("http://{}/v1", listener.local_addr().unwrap()),
    );
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n";
            // The client hangs up before the end.
            let _ = stream.read(&mut [0; 4096]);
            let _ = stream.write_all(&[head, &body[..]].concat());
        }
    });
    world.declare("");
    world.run(&["plan"]).code(1).says(TOO_LONG);
}
