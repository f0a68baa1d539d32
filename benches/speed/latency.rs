//! Commands against a server that takes time to answer, beside the time that their requests need.

use std::time::Duration;

use crate::rig::{CONCURRENCY, LATENCY, Rig, floor};
use crate::shape::{Edit, Shape};

const READERS: &[&str] = &[
    "plan base",
    "plan head",
    "apply base --yes",
    "access base --live",
    "status base",
    "snapshot base",
    "review base --out pages",
    "import imported",
    "pull base",
    "catalogue base",
    "apply head --yes",
];

pub fn every_reader() {
    let shape = Shape::new(300, 10, 2);
    let rig = Rig::new().with_one_history().holding(shape);
    rig.declare("head", shape.edited(Edit::Groups));
    println!("| 300 tenants at {LATENCY:?} | Requests | Their time | Measured | Ratio |");
    println!("|---|---|---|---|---|");
    let row = |name: &str, command: &str| {
        let cost = rig.run(command);
        let (requests, seconds) = (cost.requests, cost.seconds);
        let least = floor(requests, CONCURRENCY);
        let ratio = seconds / least;
        println!(
            "| `{command}`{name} | {requests} | {least:.2} s | {seconds:.2} s | {ratio:.2}× |"
        );
    };
    READERS.iter().for_each(|command| row("", command));
    rig.sandbox.set_tenant_latency("t0", Duration::from_secs(1));
    for command in ["plan head", "apply base --yes"] {
        row(", one tenant at 1 s", command);
    }
}

pub fn under_a_rate_limit() {
    let rig = Rig::having(Shape::new(1, 0, 0));
    rig.declare("head", Shape::new(1, 1_000, 0));
    rig.sandbox.set_rate_limit(Some(50));
    let cost = rig.run("apply head --yes");
    println!("First apply of 1,000 users, with 50 requests a second allowed: {cost}.");
}
