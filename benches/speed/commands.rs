//! Every command in every format, on a small, a wide and a deep fleet.
//!
//! With no latency, so that each figure is the work of the program and of the sandbox.

use crate::rig::Rig;
use crate::shape::{Edit, Shape, login};

const SHAPES: [(&str, Shape); 3] = [
    ("10 people", Shape::new(1, 10, 2)),
    ("1,000 tenants × 100", Shape::new(1_000, 100, 5)),
    ("1 tenant × 100,000", Shape::new(1, 100_000, 1_000)),
];

/// `head` changes every group and person of `base`, and `next` also its template.
const COMMANDS: &[&str] = &[
    "validate base",
    "apply base --yes",
    "plan base",
    "diff head --base base",
    "diff head --base base --format markdown",
    "plan head",
    "plan head --format json",
    "plan head --base base --changed --out plan.json",
    "apply head --plan plan.json --format json",
    "access head",
    "access head --format csv",
    "access head --live --column SALARIO",
    "import imported",
    "status head",
    "doctor",
    "snapshot head",
    "history head",
    "review head --out pages",
    "upgrade next --yes --allow open-table:*",
    "load next",
    "login-url head --tenant t0 --user LOGIN",
    "why head --tenant t0 --user LOGIN --table Vendas",
    "why head --tenant t0 --user LOGIN --table Vendas --live",
    "catalogue next",
];

pub fn every_command() {
    let rigs = SHAPES.map(|(_, shape)| {
        let rig = Rig::new().with_one_history();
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
}
