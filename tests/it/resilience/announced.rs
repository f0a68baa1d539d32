//! `plan` names everything that `apply` writes to, and the report counts every write.

use std::collections::BTreeSet;

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm, Quirk, RequestInfo, Snapshot};
use serde_json::Value;

use super::scenario::{Scenario, applied, apply};
use crate::support::{Run, World};

/// What a write is about, as a plan names it: `user ana@x.com`. `history` has the tenant as it was
/// before and after, newest first.
fn target(write: &RequestInfo, history: &[Snapshot]) -> String {
    let text = |key: &str| write.body[key].as_str().map(str::to_owned);
    let path: Vec<_> = write.path.split('/').skip(1).collect();
    match path[..] {
        ["tenants", ..] => "tenant".to_owned(),
        ["tenant", "templates", _] => "tenant".to_owned(),
        ["tenant", "credentials", _] => "credential ERP".to_owned(),
        ["tenant", "users", ..] => format!("user {}", text("login").unwrap()),
        ["tenant", "groups", ..] => {
            let mut groups = history.iter().flat_map(|tenant| &tenant.groups);
            let group = groups.find(|g| write.body["id"] == g.id || write.body["groupId"] == g.id);
            let name = group.map(|group| group.name.clone()).or(text("nome"));
            format!("group {}", name.unwrap())
        }
        ["tenant", "datamart", ..] => "datamart Vitrine".to_owned(),
        _ => panic!("an unexpected write: {write}"),
    }
}

/// Plans, then applies with `arguments`, and holds the sandbox's log and the report to the plan.
#[track_caller]
fn apply_as_planned(world: &World, arguments: &[&str]) -> (Run, Run) {
    let plan = world.plan(arguments).code(0);
    let before = world.sandbox.snapshot("1234");
    let run = apply(world, arguments);
    let history = [world.sandbox.snapshot("1234"), before];
    let history: Vec<_> = history.into_iter().flatten().collect();

    let names = |list| BTreeSet::from_iter(plan.listed(list, &["kind", "name"]));
    let mut named = &names("changes") | &names("resends");
    if named
        .iter()
        .any(|n| n.starts_with("tenant ") || n.starts_with("variable "))
    {
        named.insert("tenant".to_owned());
    }
    for write in world.sandbox.writes() {
        let target = target(&write, &history);
        assert!(named.contains(&target), "{write} goes to {target}: {plan}");
        let tables = write.body["tables"].as_array().into_iter().flatten();
        if tables.into_iter().any(|grant| grant["tableId"] == i32::MAX) {
            assert!(names("trials").contains(&target), "{target}: {plan}");
        }
    }

    let repairs = plan.listed("repairs", &["groups", "users"]).concat();
    for write in reported(&run) {
        let (words, kind) = write.rsplit_once(" (").unwrap_or_default();
        let is_named = match kind {
            "trial)" => names("trials").iter().any(|name| words.ends_with(name)),
            "repair)" => repairs.contains(words.rsplit(' ').next().unwrap()),
            _ => true,
        };
        assert!(is_named, "{write}: {plan}");
    }
    (plan, run)
}

/// The writes that the report says were sent.
fn reported(run: &Run) -> Vec<String> {
    let writes = &run.json()["tenants"][0]["writes"];
    let sent = ["done", "failed"].map(|list| writes[list].as_array().unwrap().clone());
    let text = |write: &Value| write.as_str().unwrap().to_owned();
    sent.iter().flatten().map(text).collect()
}

#[test]
fn no_write_goes_to_anything_that_the_plan_did_not_name() {
    let dropping = [GrantForm::Sql, GrantForm::Absent];
    let dropping = dropping.map(|form| Forms::from(form).with(Quirk::DroppedTables));
    for forms in Forms::each().chain(dropping) {
        for scenario in Scenario::BOTH {
            println!("{scenario:?} under {forms:?}");
            let drops = forms.has(Quirk::DroppedTables);
            let world = match drops {
                true => scenario.stage(&forms.grants.into()),
                false => scenario.stage(&forms),
            };
            world.sandbox.set_forms(forms.clone());
            let (_, run) = apply_as_planned(&world, &Scenario::APPLY[2..]);
            // A write that fails half-way counts once, with the request that completes it.
            let fails = forms.has(Quirk::HalfCreatedGroups) || forms.has(Quirk::HalfCreatedTenants);
            if !drops && !fails {
                assert_eq!(reported(&run.code(0)).len(), world.writes().len());
                world.assert_converged();
            }
        }
    }
}

const ANA: &str =
    "users: { ana@x.com: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 1 } } } } }";

#[test]
fn a_trial_is_in_the_plan_wherever_one_is_sent() {
    for (form, writes) in [
        (GrantForm::Structured, 1),
        (GrantForm::Sql, 2),
        (GrantForm::Absent, 3),
    ] {
        let world = applied(form, "");
        world.declare(ANA);
        let says_so = world
            .run(&["plan"])
            .stdout
            .contains("may go first to user ana@x.com");
        let (plan, run) = apply_as_planned(&world, &[]);
        assert_eq!(
            (world.writes().len(), reported(&run).len()),
            (writes, writes)
        );
        assert_eq!(says_so, writes > 1);
        assert_eq!(plan.listed("trials", &["name"]).len(), usize::from(says_so));
        world.assert_converged();
    }
}

#[test]
fn a_repair_is_in_the_plan_and_in_the_report() {
    let world = applied(Forms::default(), "");
    world.declare(ANA);
    let plan = world.run(&["plan"]);
    plan.says("if a write goes wrong: undo, take-desks");
    let partly = || Fault::partly(Failure::Status(400));
    (world.sandbox).set_faults(move |r| (r.write_number == Some(1)).then(partly));
    let (_, run) = apply_as_planned(&world, &[]);
    assert_eq!(world.writes().len(), 2);
    assert_eq!(
        reported(&run),
        ["update user ana@x.com (repair)", "create user ana@x.com"]
    );
    world.apply(&["--allow", "unfilter:*"]);
}
