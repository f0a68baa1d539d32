//! A fleet of 1,000 tenants, and one ten times as large.

use std::fmt::Display;
use std::time::Duration;

use crate::measure::{Cost, median};
use crate::planner;
use crate::rig::{CONCURRENCY, LATENCY, Rig, floor};
use crate::shape::{Edit, Shape};

pub const FLEET: Shape = Shape::new(1_000, 100, 5);
const TEN_FLEETS: Shape = Shape::new(10_000, 100, 5);

pub fn head() {
    println!("| Work | Measured |\n|---|---|");
}

pub fn row(work: &str, measured: impl Display) {
    println!("| {work} | {measured} |");
}

/// A cost beside the least time that its requests take.
pub fn beside_requests(cost: Cost) -> String {
    let ratio = cost.seconds / floor(cost.requests, CONCURRENCY);
    format!("{cost}: {ratio:.2}× the time of the requests")
}

fn ten_times(large: Cost, small: Cost) {
    let (cpu, memory) = (large.cpu / small.cpu, large.mebibytes / small.mebibytes);
    let measured = format!("{large}: {cpu:.1}× the CPU and {memory:.1}× the memory");
    row("The same, 10,000 tenants", measured);
}

pub fn report_and_order() {
    let plan = |people, edit| planner::seconds(Shape::new(1, people, people / 100), edit);
    head();
    for (edit, what) in [
        (Edit::Groups, "every group changes"),
        (Edit::Everything, "every group and person changes"),
    ] {
        let [half, whole] = [50_000, 100_000].map(|people| plan(people, edit));
        row(
            &format!("Planner, 100,000 people in 1,000 groups, {what}"),
            format!("{whole:.2} s; {half:.2} s for half as many"),
        );
    }
}

pub fn offline() {
    head();
    let rig = Rig::new();
    let validate = |shape, runs| {
        rig.declare("base", shape);
        median(runs, || rig.run("validate base"))
    };
    for (in_csv, with_policies, source) in [
        (false, false, "YAML"),
        (true, false, "a CSV file for each"),
        (true, true, "those, with a catalogue and two policies"),
    ] {
        let of = |shape| Shape {
            in_csv,
            with_policies,
            ..shape
        };
        let cost = validate(of(FLEET), 3);
        row(
            &format!("Validate 1,000 tenants × 100 people from {source}"),
            cost,
        );
        ten_times(validate(of(TEN_FLEETS), 1), cost);
    }
    for kind in ["csv", "xlsx", "json"] {
        let validate = |shape: Shape, runs| {
            shape.write_shared(&rig.path("base"), kind);
            median(runs, || rig.run("validate base"))
        };
        let cost = validate(FLEET, 3);
        row(
            &format!("Validate 1,000 tenants × 100 people from one .{kind} file"),
            cost,
        );
        if kind == "csv" {
            ten_times(validate(TEN_FLEETS, 1), cost);
        }
    }
    rig.declare("base", FLEET);
    rig.declare("head", FLEET.edited(Edit::Everything));
    let cost = median(3, || rig.run("diff head --base base --format markdown"));
    row("Diff of 1,000 tenants × 100 people, all changed", cost);
}

pub fn fleet() {
    head();
    let rig = Rig::having(FLEET);
    let one = median(3, || rig.run("plan base --tenant t500"));
    row("Plan of one tenant out of 1,000", one);

    let plan = |rig: &Rig| rig.run("plan base --detailed-exitcode");
    row(
        &format!("Plan, 1,000 tenants × 100 users, at {LATENCY:?} a request"),
        beside_requests(plan(&rig)),
    );
    let [small, large] = [rig, Rig::having(TEN_FLEETS)].map(|rig| {
        rig.sandbox.set_latency(Duration::ZERO);
        plan(&rig)
    });
    row("The same, with no latency", small);
    ten_times(large, small);
}
