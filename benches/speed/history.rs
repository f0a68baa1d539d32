//! What the history costs: to record a fleet, to plan with it, and to read a year of it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::measure::median;
use crate::rig::Rig;
use crate::scale::{FLEET, beside_requests, head, row};
use crate::shape::{Shape, login};

const DAYS: i32 = 365;

pub fn costs() {
    head();
    of_a_fleet();
    of_a_year();
}

fn of_a_fleet() {
    let rig = Rig::having(FLEET);
    for work in ["first", "next"] {
        let cost = rig.run("snapshot base --history=new");
        let work = format!("The {work} snapshot of 1,000 tenants × 100 people");
        row(&work, beside_requests(cost));
    }
    let without = rig.run("plan base --detailed-exitcode --history=none");
    let with = rig.run("plan base --detailed-exitcode");
    let ratio = with.seconds / without.seconds;
    let measured = format!("{with}: {ratio:.2}× the time without it");
    row("Plan with their history", measured);
}

fn of_a_year() {
    let rig = Rig::having(Shape::new(200, 100, 5));
    let bytes = add_a_year(&rig.path("base/.horus-sync/history"));
    let year = format!("a year of 200 tenants ({} MiB)", bytes >> 20);
    let without = median(3, || rig.run("plan base --history=none"));
    let with = median(3, || rig.run("plan base"));
    let extra = with.seconds - without.seconds;
    let measured = format!("{with}: {extra:.2} s more than with no history");
    row(&format!("Plan, with {year}"), measured);
    for command in [
        format!("history base --user {}", login(7, 7)),
        format!("access base --at {:.0} --column MARGEM", night(DAYS)),
    ] {
        let cost = median(3, || rig.run(&command));
        let work = format!("`{}`, with {year}", command.replace(" base", ""));
        row(&work, cost);
    }
}

fn night(day: i32) -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(24) * day
}

/// Adds the lines of a snapshot for each night, in which one person in a hundred has another
/// filter. Real snapshots would take many minutes. It returns the size of the history.
fn add_a_year(history: &Path) -> u64 {
    let paths = |folder: &Path| folder.read_dir().unwrap().map(|e| e.unwrap().path());
    let folder = paths(history).find(|path| path.is_dir()).unwrap();
    for path in paths(&folder) {
        let text = fs::read_to_string(&path).unwrap();
        let last: Value = serde_json::from_str(text.lines().next_back().unwrap()).unwrap();
        let mut file = File::options().append(true).open(&path).unwrap();
        for day in 1..=DAYS {
            let mut line = json!({ "format": 1, "at": night(day) });
            match last["seen"]["users"].as_object() {
                Some(users) => {
                    let (login, user) = users.iter().nth(day as usize % users.len()).unwrap();
                    let mut user = user.clone();
                    let filter = &mut user["holds"]["tables"]["Vendas"]["filters"][0];
                    filter["test"]["eq"] = format!("day {day}").into();
                    line["tenant"] = last["tenant"].clone();
                    line["source"] = "console".into();
                    line["seen"] = json!({ "users": { login: user } });
                }
                None => line["tenants"] = last.get("tenants").unwrap().clone(),
            }
            file.write_all(format!("{line}\n").as_bytes()).unwrap();
        }
    }
    paths(&folder)
        .map(|path| path.metadata().unwrap().len())
        .sum()
}
