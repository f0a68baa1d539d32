//! SIGKILL after each write, Ctrl-C, SIGTERM, and a reader that goes away.

use std::process::Stdio;
use std::sync::mpsc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use horus_sync::sandbox::{Fault, Forms, GrantForm};

use super::scenario::{Scenario, representatives};
use crate::support::{Run, World, send_signal};

/// Runs the program, and sends it `signal` between the effect of its nth write and the answer.
pub fn signal_at(world: &World, arguments: &[&str], write: usize, signal: &'static str) -> Run {
    let (sender, receiver) = mpsc::channel::<u32>();
    let receiver = Arc::new(Mutex::new(receiver));
    world.sandbox.set_faults(move |request| {
        let receiver = receiver.clone();
        let send = move || {
            let pid = receiver.lock().unwrap().recv().unwrap();
            send_signal(pid, signal);
            if signal != "KILL" {
                // The handler runs a moment after the signal is sent.
                std::thread::sleep(Duration::from_millis(500));
            }
        };
        (request.write_number == Some(write)).then(|| Fault::run_after(send))
    });
    let mut command = world.command(arguments);
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    sender.send(child.id()).unwrap();
    let run = child.wait_with_output().unwrap().into();
    world.sandbox.clear_faults();
    run
}

fn kill_after_each_write(form: GrantForm) {
    let forms = Forms::from(form);
    for scenario in Scenario::BOTH {
        let (requests, expected) = scenario.reference(&forms);
        for request in requests {
            let Some(write) = request.write_number else {
                continue;
            };
            println!("{scenario:?}: write {write}, {request} {}", request.body);
            scenario.survives(&forms, &expected, |world| {
                assert_eq!(
                    signal_at(world, &Scenario::APPLY, write, "KILL").status,
                    None
                );
                world.run(&Scenario::APPLY).code(0);
            });
        }
    }
}

#[test]
fn a_kill_after_any_write_is_finished_by_the_next_run() {
    kill_after_each_write(GrantForm::Structured);
}

#[test]
fn a_kill_needs_no_consent_where_grants_are_text() {
    kill_after_each_write(GrantForm::Sql);
}

#[test]
fn a_kill_needs_no_consent_where_grants_are_hidden() {
    kill_after_each_write(GrantForm::Absent);
}

#[test]
fn a_signal_finishes_the_request_in_flight_and_reports_the_rest() {
    for signal in ["INT", "TERM"] {
        let world = World::new();
        world.declare(&representatives(1));
        world.apply(&[]);
        world.declare(&representatives(11));
        let arguments = ["apply", "--yes", "--format", "json", "--concurrency", "1"];
        let run = signal_at(&world, &arguments, 4, signal)
            .code(1)
            .says("interrupted");
        let outcome = &run.json()["tenants"][0]["writes"];
        let count = |list: &str| outcome[list].as_array().unwrap().len();
        assert_eq!(
            ["done", "failed", "not_tried"].map(count),
            [4, 0, 6],
            "{run}"
        );
        let users = world.snapshot("1234").users;
        assert_eq!(
            users
                .keys()
                .filter(|login| login.starts_with("rep"))
                .count(),
            5
        );
        world.apply(&[]);
    }
}

#[test]
fn a_closed_pipe_is_no_panic_and_stops_no_write() {
    let world = World::new();
    world.declare(&representatives(3));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = world.command(&["apply", "--yes", "-v"]);
    let status = command
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .status();
    assert_eq!(status.unwrap().code(), Some(0));
    world.assert_converged();
}
