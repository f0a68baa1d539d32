//! Answers about templates and tables that tell less than the guide's examples do.

use horus_sync::sandbox::{Failure, Fault};
use serde_json::json;

use super::*;

fn edit_tables(world: &World, edit: fn(&mut serde_json::Map<String, Value>)) {
    world.sandbox.set_rewrite(move |request, reply| {
        if request.path == "/tenant/tables" {
            let tables = reply["data"].as_array_mut().unwrap().iter_mut();
            tables.filter_map(Value::as_object_mut).for_each(edit);
        }
    });
}

#[test]
fn a_table_with_no_row_count_is_reloaded_only_if_it_was_never_loaded() {
    let world = behind(&["1"], STORE);
    edit_tables(&world, |table| drop(table.remove("linhas")));
    let lose = || Fault::after(Failure::Drop);
    world
        .sandbox
        .set_faults(move |r| (r.write_number == Some(1)).then(lose));
    let run = json(&world, &UPGRADE).code(0);
    assert_eq!(run.listed("warnings", &["code"]), ["maybe-empty"]);
    let loads = run.json()["upgrades"][0]["loads"].clone();
    assert_eq!(loads[0]["name"], "Devolucoes");
    assert_eq!(sent(&world, "/tenant/flows/run").len(), 1);
    world.assert_converged();
}

#[test]
fn one_odd_item_leaves_the_rest_of_the_reload_plan() {
    for (item, counts) in [
        (json!({ "flowId": null, "tableId": 9 }), false),
        (json!(7), true),
    ] {
        let world = behind(&["1"], STORE);
        world.sandbox.set_rewrite(move |_, reply| {
            if let Some(Value::Array(plan)) = reply.get_mut("reloadPlan") {
                plan.push(item.clone());
            }
        });
        world.run(&UPGRADE).code(0);
        let batches = sent(&world, "/tenant/templates/reload");
        assert_eq!(batches[0]["items"].as_array().unwrap().len(), 2);
        let log = world.sandbox.log();
        assert_eq!(log.iter().any(|r| r.query.contains("linhas")), counts);
        assert_upgraded(&world, "1");
        world.assert_converged();
    }
}

#[test]
fn a_reload_that_cannot_be_followed_ends_with_a_warning_and_is_sent_once() {
    let edits: [fn(&mut serde_json::Map<String, Value>); 2] = [
        |table| table.retain(|key, _| !key.ends_with("ultima_carga")),
        |table| table["status_ultima_carga"] = "Finalizado".into(),
    ];
    for edit in edits {
        let world = behind(&["1"], STORE);
        edit_tables(&world, edit);
        let upgrade = [&UPGRADE[..], &["--deadline", "20"]].concat();
        json(&world, &upgrade).code(0).says("load-unfollowed");
        assert_eq!(upgrades(&json(&world, &upgrade).code(0)), ["1 current"]);
        assert_eq!(sent(&world, "/tenant/templates/reload").len(), 1);
        assert_upgraded(&world, "1");
        world.assert_converged();
    }
}

#[test]
fn the_tenants_status_still_tells_of_a_failed_reload() {
    let world = behind(&["1"], STORE);
    let sandbox = world.sandbox.handle();
    world.sandbox.set_rewrite(move |_, reply| {
        let reloads = sandbox
            .writes()
            .iter()
            .filter(|r| r.path.ends_with("/reload"))
            .count();
        let items = match reply.get_mut("data") {
            Some(Value::Array(items)) => items.iter_mut().collect(),
            one => Vec::from_iter(one),
        };
        for item in items.into_iter().filter_map(Value::as_object_mut) {
            item.remove("ultima_carga");
            if reloads == 1 && item.contains_key("statusDetail") {
                item["status"] = "failed".into();
                item["statusDetail"] = json!({ "step": "load", "errorCode": "FLOW_FAILED" });
            }
        }
    });
    json(&world, &UPGRADE).code(1).says("load-failed");
    world.run(&UPGRADE).code(0);
    assert_eq!(sent(&world, "/tenant/templates/reload").len(), 2);
    assert_upgraded(&world, "1");
    world.assert_converged();
}

#[test]
fn an_interrupted_template_is_repaired_with_consent_where_there_may_be_data() {
    for shows_loads in [true, false] {
        let world = fleet(&["1"], ERP);
        world.run(&["load"]).code(0);
        world.sandbox.fail_template("1", "tables").unwrap();
        world.sandbox.set_rewrite(move |_, reply| {
            let list = reply.get_mut("data").and_then(Value::as_array_mut);
            for item in list.into_iter().flatten().filter_map(Value::as_object_mut) {
                item.retain(|key, _| shows_loads || key != "ultima_carga");
                if item.get("status").is_some_and(|status| status == "failed") {
                    item["statusDetail"] = json!({ "errorCode": "INTERRUPTED" });
                }
            }
        });
        json(&world, &["status"]).says("template_failed");
        assert_eq!(world.plan(&[]).code(3).risks(), ["overwrite:1"]);
        world.apply(&["--allow", "overwrite:1"]);
    }
}
