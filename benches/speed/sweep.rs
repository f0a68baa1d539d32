//! Grows each list and map that a user can write to ten times its size, through every command, to
//! find work that grows faster than its input.

use std::env;

use horus_sync::{cli, manifest};

use crate::axis::{self, Axis, LOGIN, Version};
use crate::measure::Cost;
use crate::rig::Rig;

/// These need no tenant to exist.
const OFFLINE: [&str; 5] = [
    "validate base",
    "diff head --base base",
    "diff head --base base --format markdown",
    "access head --format csv",
    "why head --tenant t0 --user LOGIN --table Vendas",
];

/// In this order, after the first apply of `base`. `ALLOW` accepts every risk but
/// `undo-edit`, so the plan after the console edits may hold the tenant.
const LIVE: &[&str] = &[
    "plan head --base base --out plan.json --format json ALLOW",
    "apply head --plan plan.json ALLOW",
    "plan head",
    "access head --live",
    "status head",
    "doctor",
    "import imported",
    CONSOLE,
    "plan head --format markdown ALLOW",
    "snapshot head",
    "history head",
    "access head --at TODAY",
    "review head --out pages",
    "pull head --dry-run",
    "apply head --yes --history console ALLOW",
    "upgrade next --yes ALLOW",
    "load next",
    "catalogue next",
];

/// To the other commands, what a run with its own history changes is an edit made in the console.
const CONSOLE: &str = "apply base --yes --history console ALLOW";

const RISKS: [&str; 7] = [
    "delete-group",
    "mass-removal",
    "unfilter",
    "blind-write",
    "data-source",
    "unguard",
    "open-table",
];

pub fn every_axis() {
    let only = env::var("AXIS").ok();
    let scale = env::var("SCALE").map_or(1, |scale| scale.parse().unwrap());
    let is_wanted = |axis: &Axis| {
        only.as_ref()
            .is_none_or(|words| words.split(',').any(|word| axis.name.contains(word)))
    };
    println!(
        "| What grows | Size | Command that grows most | CPU seconds | CPU | Memory, at most |"
    );
    println!("|---|---|---|---|---|---|");
    for mut axis in axis::all().into_iter().filter(is_wanted) {
        axis.size *= scale;
        let [small, large] = [axis.size, 10 * axis.size].map(|size| costs(&axis, size));
        let pairs = small.iter().zip(&large);
        let mut rows: Vec<_> = pairs
            .map(|((name, a), (_, b))| (b.cpu / a.cpu, name, a, b))
            .collect();
        let memory = |a: &Cost, b: &Cost| b.mebibytes / a.mebibytes;
        let most_memory = rows
            .iter()
            .map(|(.., a, b)| memory(a, b))
            .fold(0.0, f64::max);
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        rows.truncate(if only.is_some() { rows.len() } else { 1 });
        for (growth, command, a, b) in rows {
            let memory = only.as_ref().map_or(most_memory, |_| memory(a, b));
            println!(
                "| {} | {} → {} | `{}` | {:.3} → {:.3} | {growth:.1}× | {memory:.1}× |",
                axis.name,
                axis.size,
                10 * axis.size,
                command.replace(" ALLOW", ""),
                a.cpu,
                b.cpu,
            );
        }
    }
}

fn costs(axis: &Axis, size: usize) -> Vec<(&'static str, Cost)> {
    let rig = rig(axis, size);
    let allow = RISKS.map(|risk| format!("--allow {risk}:*")).join(" ");
    let run = |command: &'static str, codes: &[i32]| {
        let arguments = command.replace("ALLOW", &allow).replace("LOGIN", LOGIN);
        let arguments = arguments.replace("TODAY", &axis::today().to_string());
        (command, rig.run_to(&arguments, codes))
    };
    if axis.is_wrong {
        let offline = OFFLINE[..3].iter().chain(&["plan base"]);
        return offline.map(|command| run(command, &[0, 1, 3])).collect();
    }
    // `diff` ends with 3 when it holds a tenant.
    let mut costs = Vec::from(OFFLINE.map(|command| run(command, &[0, 3])));
    costs.push(run("apply base --yes ALLOW", &[0]));
    for _ in (0..size).filter(|_| axis.is_repeated) {
        run("apply head --yes ALLOW", &[0]);
        run("apply base --yes ALLOW", &[0]);
    }
    costs.extend(LIVE.iter().map(|command| run(command, &[0, 3])));
    costs
}

/// A sandbox that serves the axis's own product, if it has one, and the folders of its versions.
fn rig(axis: &Axis, size: usize) -> Rig {
    let product = |version| {
        let folder = tempfile::tempdir().unwrap();
        axis.write(folder.path(), size, version);
        cli::sandbox_product(&manifest::load(folder.path(), axis::today()))
    };
    let both = product(Version::Base).zip(product(Version::Next));
    let rig = Rig::serving(both.map(|(mut base, next)| {
        base.templates.extend(next.templates);
        base.functions.extend(next.functions);
        base
    }));
    rig.sandbox.set_load_time(std::time::Duration::ZERO);
    axis.write(&rig.path("base"), size, Version::Base);
    axis.write(&rig.path("head"), size, Version::Head);
    axis.write(&rig.path("next"), size, Version::Next);
    rig.with_one_history()
}
