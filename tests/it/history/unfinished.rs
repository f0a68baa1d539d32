//! The writes of an apply that fails or is killed are its own, and no console edits.

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm};

use super::*;
use crate::resilience::interruption::signal_at;
use crate::resilience::scenario::Scenario;

#[test]
fn no_kill_leaves_a_console_edit() {
    for form in [GrantForm::Structured, GrantForm::Sql, GrantForm::Absent] {
        let (scenario, forms) = (Scenario::Reorganisation, Forms::from(form));
        let (requests, _) = scenario.reference(&forms);
        let writes = requests.iter().filter_map(|request| request.write_number);
        // The resilience tests kill after every write in each form. Here a sample is enough.
        let step = if form == GrantForm::Structured { 1 } else { 4 };
        for write in writes.step_by(step) {
            let world = scenario.stage(&forms);
            signal_at(&world, &Scenario::APPLY, write, "KILL");
            snapshot(&world);
            world.run(&Scenario::APPLY).code(0);
            world.assert_converged();
            let told = told(&world, &[]);
            let is_own = told.iter().all(|event| event.starts_with("apply"));
            assert!(is_own, "{form:?}, write {write}: {told:#?}");
        }
    }
}

#[test]
fn an_edit_made_after_a_kill_is_still_a_console_edit() {
    let world = World::having(STORE);
    let since = now();
    world.edit("horus.yaml", "[Diretoria] }", "[Loja] }");
    signal_at(&world, &["apply", "--yes"], 1, "KILL");
    (world.sandbox.add_to_admin_group("1234", "dora@x.com")).unwrap();
    snapshot(&world);
    assert_eq!(
        told(&world, &["--since", &since]),
        [
            "apply: update user dora@x.com => dora@x.com narrower",
            "console: update user dora@x.com => dora@x.com wider"
        ]
    );
}

#[test]
fn a_failed_apply_records_what_arrived_and_nothing_else() {
    let world = World::having(STORE);
    let since = now();
    let users = "bia@x.com: { deleted: true }\n  caio@x.com: { groups: [Loja] }";
    world.declare(&STORE.replace("bia@x.com: { groups: [Loja] }", users));
    world.sandbox.set_faults(|request| {
        let creates = request.to_string() == "POST /tenant/users";
        creates.then(|| Fault::before(Failure::Status(400)))
    });
    world.run(&["apply", "--yes"]).code(1);
    assert_eq!(
        told(&world, &["--since", &since]),
        ["apply: delete user bia@x.com => bia@x.com narrower"]
    );
    world.sandbox.clear_faults();
    world.apply(&[]);
}
