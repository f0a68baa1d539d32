//! What receipts spare, what they stand in for, and what losing them costs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm};
use serde_json::{Value, json};

use super::scenario::{Scenario, apply, representatives, world};
use crate::support::World;

const FILE: &str = ".horus-sync/receipts.json";
const RESENDS: [&str; 2] = ["PUT /tenants", "PUT /tenant/credentials"];

fn onboarded(forms: impl Into<Forms>) -> World {
    let world = Scenario::Onboarding.stage(&forms.into());
    world.apply(&[]);
    world
}

/// The writes of an apply that must succeed, without the ids in their paths.
#[track_caller]
fn writes(world: &World, arguments: &[&str]) -> Vec<String> {
    apply(world, arguments).code(0);
    let without_id = |write: &String| {
        write
            .trim_end_matches(|c: char| c == '/' || c.is_numeric())
            .to_owned()
    };
    let writes = world.writes().iter().map(without_id).collect();
    world.assert_converged();
    writes
}

fn age(value: &mut Value) {
    for (key, inner) in value.as_object_mut().into_iter().flatten() {
        match key.as_str() {
            "at" => *inner = json!("2020-01-01T00:00:00Z"),
            _ => age(inner),
        }
    }
}

#[test]
fn a_changed_secret_is_sent_with_no_flag_and_nothing_else_is() {
    let mut world = onboarded(Forms::default());
    assert_eq!(writes(&world, &[]), [""; 0]);
    world.set_env("HORUS_SECRET_ERP", "rotated");
    assert_eq!(writes(&world, &[]), ["PUT /tenant/credentials"]);
    world.set_env("HORUS_SECRET_API_KEY", "rotated too");
    assert_eq!(writes(&world, &[]), ["PUT /tenants"]);
    let live = world.snapshot("1234");
    assert_eq!(live.credentials["ERP"]["password"], "rotated");
    assert_eq!(live.variables["API_KEY"].value, "rotated too");
    assert_eq!(writes(&world, &["--resend"]), RESENDS);
}

#[test]
fn old_receipts_cost_one_resend_of_secrets_and_of_hidden_grants() {
    for (form, grants) in [(GrantForm::Structured, 0), (GrantForm::Absent, 6)] {
        let world = onboarded(form);
        let mut receipts: Value = serde_json::from_str(&world.read(FILE)).unwrap();
        age(&mut receipts);
        world.write(FILE, receipts.to_string());
        assert_eq!(writes(&world, &[]).len(), RESENDS.len() + grants);
        assert_eq!(writes(&world, &[]), [""; 0]);
    }
}

#[test]
fn an_unset_secret_skips_its_resend_and_an_empty_one_is_an_error() {
    let mut world = onboarded(Forms::default());
    world.unset_env("HORUS_SECRET_ERP");
    apply(&world, &[])
        .code(0)
        .says("resend of credential ERP is skipped");
    assert_eq!(world.writes(), [""; 0]);
    world.edit("horus.yaml", "db-one", "db-two");
    apply(&world, &[]).code(1).says("HORUS_SECRET_ERP");
    world.edit("horus.yaml", "db-two", "db-one");
    world.set_env("HORUS_SECRET_ERP", "");
    apply(&world, &[]).code(1).says("secret ERP is empty");
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn the_file_is_private_holds_no_grant_that_can_be_read_and_plan_leaves_it_alone() {
    let world = onboarded(Forms::default());
    let path = world.path().join(FILE);
    assert_eq!(
        fs::metadata(&path).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(!world.read(FILE).contains("ana@x.com"));

    world.write(FILE, "{ damaged");
    world.plan(&[]).code(0).says("receipts-damaged");
    assert_eq!(world.read(FILE), "{ damaged");
    assert_eq!(writes(&world, &[]), RESENDS);
    assert_eq!(writes(&world, &[]), [""; 0]);

    world.write(FILE, r#"{"format": 2}"#);
    assert_eq!(writes(&world, &[]), RESENDS);
    assert_eq!(world.read(FILE), r#"{"format": 2}"#);
}

#[test]
fn without_receipts_unreadable_grants_are_held_for_consent() {
    for form in [GrantForm::Sql, GrantForm::Absent] {
        let world = onboarded(form);
        fs::remove_file(world.path().join(FILE)).unwrap();
        assert_eq!(apply(&world, &[]).code(3).risks(), ["blind-write:1234"]);
        // With no receipt, the secrets may have been rotated, and they do not wait.
        let secrets = ["PUT /tenants", "PUT /tenant/credentials/"];
        let is_secret = |write: &String| secrets.iter().any(|start| write.starts_with(start));
        assert!(world.writes().iter().all(is_secret), "{:?}", world.writes());
        world.apply(&["--allow", "blind-write:1234"]);
        assert_eq!(writes(&world, &[]), [""; 0]);
    }
}

#[test]
fn a_receipt_is_not_believed_against_the_text_that_the_api_shows() {
    let world = onboarded(GrantForm::Sql);
    let table = &world.snapshot("1234").tables["Vendas"];
    let column = json!({ "column_id": table.columns["REPRESENTANTE"] });
    let filter = json!({ "column": column, "operator": "=", "value": "99" });
    let edit =
        json!({ "login": "ana@x.com", "tables": [{ "tableId": table.id, "filters": [filter] }] });
    world.by_hand("1234", "PUT", "/tenant/users", edit);
    let held = world.plan(&[]).code(3);
    assert_eq!(held.listed("resends", &["name"]), ["ana@x.com"]);
    world.apply(&["--allow", "blind-write:1234"]);
    let ana = &world.snapshot("1234").users["ana@x.com"];
    assert_eq!(ana.rights.grants["Vendas"].filters[0].values, ["10"]);
}

#[test]
fn an_unconfirmed_receipt_that_the_api_refuses_is_not_resent_for_ever() {
    let world = onboarded(GrantForm::Absent);
    let is_bad = |body: &Value| body["tables"][0]["filters"][0]["value"] == "bad";
    world.edit("horus.yaml", "REPRESENTANTE: 10", "REPRESENTANTE: bad");
    // The first answer is lost, which leaves the receipt unconfirmed.
    let refusal = |write| if write == Some(1) { 500 } else { 400 };
    world.sandbox.set_faults(move |r| {
        is_bad(&r.body).then(|| Fault::before(Failure::Status(refusal(r.write_number))))
    });
    apply(&world, &[]).code(1);
    world.edit("horus.yaml", "REPRESENTANTE: bad", "REPRESENTANTE: 10");
    world
        .sandbox
        .set_faults(move |r| is_bad(&r.body).then(|| Fault::before(Failure::Status(400))));
    world.apply(&[]);
}

#[test]
fn a_receipt_outlives_the_rename_of_its_group() {
    let world = world(GrantForm::Absent);
    let group = "desks: [RH], tables: { Vendas: { filters: { LOJA: 1 } } }";
    world.declare(&format!("groups:\n  Old: {{ {group} }}"));
    world.apply(&[]);
    world.declare(&format!("groups:\n  New: {{ previously: [Old], {group} }}"));
    assert_eq!(writes(&world, &[]), ["PUT /tenant/groups"]);
}

#[test]
fn runs_that_share_the_file_lose_none_of_each_others_receipts() {
    let world = world(GrantForm::Absent);
    let keys = ["a", "b", "c", "d"];
    world.declare_each(keys, &representatives(3));
    let runs = keys.map(|key| {
        let mut command = world.command(&["apply", "--yes", "--tenant", key]);
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    });
    assert_eq!(runs.map(|mut run| run.wait().unwrap().code()), [Some(0); 4]);
    assert_eq!(writes(&world, &[]), [""; 0]);
}

#[test]
fn receipts_that_cannot_be_saved_stop_only_writes_that_would_make_them_untrue() {
    let world = world(GrantForm::Absent);
    world.declare(&representatives(1));
    world.apply(&[]);
    let lock = world.path().join(format!("{FILE}.lock"));
    fs::remove_file(&lock).unwrap();
    fs::create_dir(&lock).unwrap();
    world.edit("horus.yaml", "REPRESENTANTE: 0", "REPRESENTANTE: 5");
    apply(&world, &[]).code(1).says("receipts-unsaved");
    assert_eq!(world.writes(), [""; 0]);

    fs::remove_file(world.path().join(FILE)).unwrap();
    apply(&world, &["--allow", "blind-write:*"])
        .code(0)
        .says("receipts-unsaved");
}
