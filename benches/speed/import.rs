//! `import` of fleets that follow one template, beside the least time that its requests take.

use std::fs;

use crate::measure::median;
use crate::rig::{CONCURRENCY, Rig, floor};
use crate::shape::Shape;

pub fn fleets() {
    println!("| Tenants × people | `import` | Beyond its requests | Lines of YAML |");
    println!("|---|---|---|---|");
    for (tenants, people) in [(100, 100), (1000, 100), (10, 10_000)] {
        let rig = Rig::having(Shape::new(tenants, people, 5));
        let cost = median(3, || {
            fs::remove_dir_all(rig.path("imported")).ok();
            rig.run("import imported")
        });
        let beyond = cost.seconds - floor(cost.requests, CONCURRENCY);
        let folders = ["blueprints", "tenants"].map(|name| rig.path("imported").join(name));
        let files = folders
            .iter()
            .flat_map(|folder| fs::read_dir(folder).unwrap());
        let texts = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
        let lines: usize = texts.map(|text| text.lines().count()).sum();
        println!("| {tenants} × {people} | {cost} | {beyond:.2} s | {lines} |");
    }
}
