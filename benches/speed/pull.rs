//! What `pull` costs beyond the plan that it starts from.

use serde_json::json;

use crate::measure::median;
use crate::rig::Rig;
use crate::shape::{Shape, login};

pub fn beyond_plan() {
    println!(
        "| Tenants × people | Edited in the console | `plan` | `pull` | Beyond `plan` |\n|---|---|---|---|---|"
    );
    for (tenants, people, edited) in [
        (100, 100, 3),
        (1_000, 100, 3),
        (1, 10_000, 1_000),
        (1, 100_000, 10_000),
    ] {
        let rig = Rig::new();
        let shape = Shape {
            in_csv: true,
            ..Shape::new(tenants, people, 5)
        };
        rig.declare("base", shape);
        rig.run("apply base --yes");
        for tenant in 0..tenants {
            edit(&rig, tenant, edited);
        }
        let plan = median(3, || rig.run("plan base"));
        let pull = median(3, || {
            rig.declare("base", shape);
            rig.run("pull base")
        });
        rig.run("plan base --detailed-exitcode");
        let (edited, beyond) = (tenants * edited, pull.seconds - plan.seconds);
        println!("| {tenants} × {people} | {edited} people | {plan} | {pull} | {beyond:.2} s |");
    }
}

/// In turn, a person gets a new name, which is a cell, or a desk, which is an exception.
fn edit(rig: &Rig, tenant: usize, people: usize) {
    let live = rig.sandbox.snapshot(&format!("t{tenant}")).unwrap();
    for person in 0..people {
        let login = login(tenant, person);
        let body = match person % 2 {
            0 => json!({ "login": login, "nome": "Outro Nome" }),
            _ => json!({ "login": login, "bi_desks": [live.desks["RH"]] }),
        };
        let (status, reply) = rig.sandbox.call(&live.token, "PUT", "/tenant/users", body);
        assert_eq!(status, 200, "{reply}");
    }
}
