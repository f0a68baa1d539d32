//! Times the release binary against the sandbox, and prints Markdown tables.
//!
//! `cargo bench` runs every part; `cargo bench -- peer fleet` runs those named.
//! `AXIS=groups cargo bench -- sweep` gives every command's figures for the axes with that word,
//! and `SCALE=5` makes them five times as large.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout
)]

mod axis;
mod commands;
mod history;
mod import;
mod latency;
mod measure;
mod peer;
mod planner;
mod pull;
mod review;
mod rig;
mod scale;
mod shape;
mod sweep;

/// As in the binary, for the planner and the sandbox that run in this process.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PARTS: &[(&str, fn())] = &[
    ("pull", pull::beyond_plan),
    ("review", review::fleet),
    ("page", review::page),
    ("history", history::costs),
    ("peer", peer::beside_the_peer),
    ("latency", latency::every_reader),
    ("limit", latency::under_a_rate_limit),
    ("report", scale::report_and_order),
    ("offline", scale::offline),
    ("fleet", scale::fleet),
    ("commands", commands::every_command),
    ("import", import::fleets),
    ("sweep", sweep::every_axis),
];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, command @ ..] = &arguments[..]
        && flag == measure::FLAG
    {
        return measure::serve(command);
    }
    // Without this flag it is `cargo test --all-targets`, with a debug build.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let named: Vec<&String> = arguments.iter().filter(|a| !a.starts_with('-')).collect();
    let names = PARTS.iter().map(|(name, _)| *name).collect::<Vec<_>>();
    let unknown = named.iter().find(|name| !names.contains(&name.as_str()));
    assert!(unknown.is_none(), "the parts are {names:?}");

    let cores = std::thread::available_parallelism().unwrap();
    println!("{cores} cores, shared with the sandbox.");
    for (name, part) in PARTS.iter().copied() {
        if named.is_empty() || named.iter().any(|wanted| *wanted == name) {
            println!("\n## {name}\n");
            part();
        }
    }
}
