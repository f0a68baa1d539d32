//! Every command in every format, on shapes that have no goal, to find the next worst gap.
//!
//! With no latency, so that each figure is the work of the program and of the sandbox.

use std::time::Duration;

use crate::rig::{CONCURRENCY, Rig, floor};
use crate::shape::{Edit, Shape, login};

const SHAPES: [(&str, Shape); 6] = [
    ("10 people", Shape::new(1, 10, 2)),
    ("1,000 tenants × 100", Shape::new(1_000, 100, 5)),
    ("1 tenant × 100,000", Shape::new(1, 100_000, 1_000)),
    ("5,000 tenants × 2", Shape::new(5_000, 2, 1)),
    ("5,000 groups", Shape::new(1, 5_000, 5_000)),
    (
        "20 lists of 10,000",
        Shape {
            list: 10_000,
            ..Shape::new(1, 1_000, 20)
        },
    ),
];

/// `head` changes every group and person of `base`, and `next` also its template.
const COMMANDS: [&str; 25] = [
    "validate base",
    "apply base --yes",
    "plan base",
    "diff head --base base",
    "diff head --base base --format json",
    "diff head --base base --format markdown",
    "plan head",
    "plan head --format json",
    "plan head --format markdown",
    "plan head --base base --changed --out plan.json",
    "apply head --plan plan.json --format json",
    "access head",
    "access head --format json",
    "access head --format csv",
    "access head --live --column SALARIO",
    "import imported",
    "review head --out pages",
    "status head",
    "status head --format json",
    "upgrade next --yes",
    "load next",
    "login-url head --tenant t0 --user LOGIN",
    "why head --tenant t0 --user LOGIN --table Vendas",
    "why head --tenant t0 --user LOGIN --table Vendas --live",
    "catalogue next",
];

pub fn every_command() {
    let rigs = SHAPES.map(|(_, shape)| {
        let rig = Rig::new();
        rig.declare("base", shape);
        rig.declare("head", shape.edited(Edit::Everything));
        rig.declare("next", shape.edited(Edit::NextVersion));
        rig
    });
    println!(
        "| Seconds, MiB | {} |",
        SHAPES.map(|(name, _)| name).join(" | ")
    );
    println!("|---|{}", "---|".repeat(SHAPES.len()));
    for command in COMMANDS {
        let costs = rigs.each_ref().map(|rig| {
            let cost = rig.run(&command.replace("LOGIN", &login(0, 0)));
            format!("{:.2}, {:.0}", cost.seconds, cost.mebibytes)
        });
        println!("| `{command}` | {} |", costs.join(" | "));
    }
    drop(rigs);
    one_slow_tenant();
}

fn one_slow_tenant() {
    let shape = Shape::new(200, 10, 2);
    let rig = Rig::having(shape);
    rig.declare("head", shape.edited(Edit::Groups));
    let commands = ["plan base", "apply head --yes"];
    let even = commands.map(|command| rig.run(command));
    rig.run("apply base --yes");
    rig.sandbox.set_tenant_latency("t0", Duration::from_secs(1));
    println!(
        "\n| 200 tenants at 50 ms | Floor | All alike | One at 1 s a request |\n|---|---|---|---|"
    );
    for (command, even) in commands.into_iter().zip(even) {
        let (least, slow) = (floor(even.requests, CONCURRENCY), rig.run(command).seconds);
        println!("| `{command}` | {least:.2} s | {even} | {slow:.2} s |");
    }
}
