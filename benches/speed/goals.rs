//! The work for which the project has a goal. Each row says whether it is met.

use std::fmt::Display;

use crate::measure::{Cost, median};
use crate::peer::{self, Peer};
use crate::planner;
use crate::rig::{CONCURRENCY, Rig, floor};
use crate::shape::{Edit, Shape};

const ONE_TENANT: Shape = Shape::new(1, 1_000, 0);
pub const FLEET: Shape = Shape::new(1_000, 100, 5);
const TEN_FLEETS: Shape = Shape::new(10_000, 100, 5);

pub fn head() {
    println!("| Work | Measured | Goal | Met |\n|---|---|---|---|");
}

pub fn row(work: &str, measured: impl Display, goal: impl Display, is_met: bool) {
    let met = if is_met { "yes" } else { "**no**" };
    println!("| {work} | {measured} | {goal} | {met} |");
}

fn times_as_much(work: &str, large: Cost, small: Cost) {
    let (time, memory) = (
        large.seconds / small.seconds,
        large.mebibytes / small.mebibytes,
    );
    let measured = format!("{large}: {time:.1}× and {memory:.1}×");
    row(
        work,
        measured,
        "12× the row above",
        time.max(memory) <= 12.0,
    );
}

/// A rig in which the tenant exists, and `head` declares its people.
fn empty_tenant() -> Rig {
    let rig = Rig::having(Shape::new(1, 0, 0));
    rig.declare("head", ONE_TENANT);
    rig
}

fn first_apply(concurrency: usize) -> Cost {
    let cost = median(3, || {
        empty_tenant().run(&format!("apply head --yes --concurrency {concurrency}"))
    });
    let most = 1.1 * floor(ONE_TENANT.people, concurrency);
    row(
        &format!("First apply, 1,000 users, concurrency {concurrency}"),
        format!("{cost}, {} writes", cost.writes),
        format!("{most:.2} s, 50 MiB, 1000 writes"),
        cost.seconds <= most && cost.mebibytes < 50.0 && cost.writes == ONE_TENANT.people,
    );
    cost
}

pub fn beside_the_peer() {
    head();
    let [at_ten, at_default] = [10, CONCURRENCY].map(first_apply);
    let rig = Rig::having(ONE_TENANT);
    let plan = median(5, || rig.run("plan base --detailed-exitcode"));
    row(
        "Plan, nothing to do, 1,000 users",
        plan,
        "0.2 s, 50 MiB, 4 requests",
        plan.seconds <= 0.2 && plan.mebibytes < 50.0 && plan.requests == 4,
    );
    rig.declare("head", ONE_TENANT.edited(Edit::OnePerson));
    let mut folders = ["head", "base"].into_iter().cycle();
    let one = median(5, || {
        rig.run(&format!("apply {} --yes", folders.next().unwrap()))
    });
    row(
        "Plan and apply of one changed user",
        one,
        "1 write",
        one.writes == 1,
    );

    let Some(mut peer) = Peer::new(ONE_TENANT.people) else {
        let prefix = peer::PREFIX;
        return println!("\nOpenTofu was not run: {prefix} is not set. See docs/performance.md.");
    };
    let its_apply = median(3, || {
        peer = Peer::new(ONE_TENANT.people).unwrap();
        peer.run("apply -auto-approve")
    });
    let its_plan = median(3, || peer.run("plan -detailed-exitcode"));
    let mut codes = [1, 0].into_iter().cycle();
    let its_one = median(3, || {
        let code = codes.next().unwrap();
        peer.run(&format!("apply -auto-approve -var first_code={code}"))
    });
    // Both did the same work if the result is what the same manifest asks for.
    peer.rig.declare("head", ONE_TENANT.edited(Edit::OnePerson));
    peer.rig.run("plan head --detailed-exitcode");

    println!("\n| Work | horus-sync | OpenTofu | Faster | Goal | Met |\n|---|---|---|---|---|---|");
    for (work, ours, its, goal) in [
        ("Plan, nothing to do", plan, its_plan, 60.0),
        (
            "First apply, both at concurrency 10",
            at_ten,
            its_apply,
            2.0,
        ),
        ("First apply, at defaults", at_default, its_apply, 3.0),
        ("Plan and apply of one changed user", one, its_one, 25.0),
    ] {
        let ratio = its.seconds / ours.seconds;
        let measured = format!("{:.2} s | {its} | {ratio:.2}×", ours.seconds);
        row(work, measured, format!("{goal}×"), ratio >= goal);
    }
}

pub fn under_a_rate_limit() {
    head();
    let rig = empty_tenant();
    rig.sandbox.set_rate_limit(Some(50));
    let cost = rig.run("apply head --yes");
    let work = "First apply, 1,000 users, 50 requests a second allowed";
    row(work, cost, "26 s", cost.seconds <= 26.0);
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
            "1 s; 2.4× the half",
            whole < 1.0 && whole <= 2.4 * half,
        );
    }
}

pub fn offline() {
    head();
    let rig = Rig::new();
    for (in_csv, source) in [(false, "YAML"), (true, "CSV")] {
        let validate = |shape| {
            rig.declare("base", Shape { in_csv, ..shape });
            median(3, || rig.run("validate base"))
        };
        let cost = validate(FLEET);
        row(
            &format!("Validate 1,000 tenants × 100 people from {source}"),
            cost,
            "1.5 s, 300 MiB",
            cost.seconds <= 1.5 && cost.mebibytes <= 300.0,
        );
        times_as_much("The same, 10,000 tenants", validate(TEN_FLEETS), cost);

        let [checked, ten_checked] = [FLEET, TEN_FLEETS].map(|shape| {
            validate(Shape {
                with_policies: true,
                ..shape
            })
        });
        let ratio = checked.seconds / cost.seconds;
        row(
            &format!("Validate from {source} with a catalogue and two policies"),
            format!("{checked}: {ratio:.1}×"),
            "2× the time without them",
            ratio <= 2.0,
        );
        times_as_much("The same, 10,000 tenants", ten_checked, checked);
    }
    rig.declare("base", FLEET);
    rig.declare("head", FLEET.edited(Edit::Everything));
    let cost = median(3, || rig.run("diff head --base base --format markdown"));
    let work = "Diff of 1,000 tenants × 100 people, all changed";
    row(work, cost, "3 s", cost.seconds <= 3.0);
}

pub fn fleet() {
    head();
    let rig = Rig::having(FLEET);
    let one = median(3, || rig.run("plan base --tenant t500"));
    row(
        "Plan of one tenant out of 1,000",
        one,
        "4 requests",
        one.requests == 4,
    );

    let cost = rig.run("plan base --detailed-exitcode");
    let requests = 3 * FLEET.tenants + FLEET.tenants / 100;
    let most = 1.1 * floor(requests, CONCURRENCY);
    row(
        "Plan, 1,000 tenants × 100 users",
        cost,
        format!("{most:.2} s, 300 MiB, {requests} requests"),
        cost.seconds <= most && cost.mebibytes < 300.0 && cost.requests <= requests,
    );
    drop(rig);
    let large = Rig::having(TEN_FLEETS).run("plan base --detailed-exitcode");
    times_as_much("The same, 10,000 tenants", large, cost);
}
