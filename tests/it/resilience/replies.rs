//! Replies in odd forms: read where their meaning is certain, and else one tenant's error.

use horus_sync::sandbox::{Failure, Fault, Forms, Quirk};
use serde_json::{Value, json};

use super::scenario::{Scenario, applied, apply, count, representatives, world};
use crate::support::World;

/// Edits each item that `request` lists.
pub fn rewrite_each(
    world: &World,
    request: &'static str,
    edit: impl Fn(&mut Value) + Send + Sync + 'static,
) {
    world.sandbox.set_rewrite(move |r, json| {
        if r.to_string() == request {
            json["data"]
                .as_array_mut()
                .into_iter()
                .flatten()
                .for_each(&edit);
        }
    });
}

fn remove(object: &mut Value, key: &str) {
    object.as_object_mut().unwrap().remove(key);
}

/// Tenants `a`, `b` and `c`, of which only `a` and `b` are still declared.
fn three_tenants() -> World {
    let world = World::new();
    world.declare_each(["a", "b", "c"], "");
    world.apply(&[]);
    world.declare_each(["a", "b"], &representatives(1));
    world
}

#[test]
fn ids_and_versions_may_be_text_and_groups_objects() {
    fn odd(json: &mut Value) {
        let Some(fields) = json.as_object_mut() else {
            return json.as_array_mut().into_iter().flatten().for_each(odd);
        };
        for (key, value) in fields {
            if value.is_u64() && (key == "id" || key == "versao" || key.ends_with("Id")) {
                *value = value.to_string().into();
            } else if let ("groups", Some(ids)) = (key.as_str(), value.as_array_mut()) {
                ids.iter_mut()
                    .for_each(|id| *id = json!({ "id": id, "nome": "G" }));
            } else {
                odd(value);
            }
        }
    }
    let forms = Forms::default();
    for scenario in Scenario::BOTH {
        scenario.survives(&forms, &scenario.reference(&forms).1, |world| {
            world.sandbox.set_rewrite(|_, json| odd(json));
            world.run(&Scenario::APPLY).code(0);
        });
    }
    let world = World::new();
    rewrite_each(&world, "GET /tenants/templates", |t| {
        t["versao"] = format!("9{}", t["id"]).into()
    });
    world.declare("");
    world.plan(&[]).code(0).says(" version 9");
}

#[test]
fn null_is_an_empty_list_or_no_name_and_a_missing_list_is_an_error() {
    let mart = "datamarts:\n  Vitrine: { tables: [Vendas], owners: [] }";
    let body = format!(
        "{}{mart}\ncredentials: {{ ERP: {{ database: d }} }}",
        representatives(1)
    );
    let world = applied(Forms::default(), &body);
    rewrite_each(&world, "GET /tenant/datamart", |d| {
        d["owners"] = Value::Null
    });
    world.assert_converged();
    rewrite_each(&world, "GET /tenants", |t| {
        t["bi_apps"][0]["nome"] = Value::Null
    });
    world.assert_converged();
    rewrite_each(&world, "GET /tenant/credentials", |c| {
        c["fields"] = Value::Null
    });
    assert_eq!(world.plan(&[]).changes(), ["update credential ERP"]);
    rewrite_each(&world, "GET /tenant/datamart", |d| remove(d, "owners"));
    world.plan(&[]).code(1).says("`data[0]` lacks `owners`");
}

#[test]
fn a_wrong_shape_is_asked_for_once_and_named_by_its_path() {
    let world = World::having(&representatives(1));
    rewrite_each(&world, "GET /tenant/users", |user| {
        user["bi_desks"] = json!(["hunter2"])
    });
    let run = world.plan(&[]).code(1);
    run.says("`data[0].bi_desks[0]`").never_says("hunter2");
    assert_eq!(count(&world, "GET /tenant/users"), 1);
}

#[test]
fn an_unreadable_tenant_fails_alone_and_is_not_created_again() {
    for field in ["ativo", "id", "external_id"] {
        let world = three_tenants();
        rewrite_each(&world, "GET /tenants", move |tenant| {
            if tenant["external_id"] != "a" {
                tenant[field] = json!(["hunter2"]);
            }
        });
        let run = apply(&world, &[]).code(1).says(field).never_says("hunter2");
        assert_eq!(run.statuses(), ["a applied", "b failed"], "{run}");
        assert_eq!(count(&world, "POST /tenants"), 0);
        apply(&world, &["--tenant", "b"]).code(1);
        assert_eq!(world.writes(), [""; 0]);
        world
            .run(&["import", "all"])
            .code(1)
            .says("Imported 1 tenant");
        std::fs::remove_dir_all(world.path().join("all")).unwrap();
        world.run(&["status"]).code(1).says("unreadable");
        world.declare_each(["a"], &representatives(1));
        world.assert_converged();
    }
}

#[test]
fn only_the_tenants_in_use_are_completed_and_each_keeps_its_error() {
    let world = three_tenants();
    rewrite_each(&world, "GET /tenants", |tenant| remove(tenant, "bi_desks"));
    world.sandbox.set_faults(|r| {
        let is_refused = r.path == "/tenant" && r.tenant.as_deref() != Some("a");
        is_refused.then(|| Fault::before(Failure::RefusedToken))
    });
    let run = apply(&world, &[]).code(1);
    assert_eq!(run.statuses(), ["a applied", "b failed"], "{run}");
    assert_eq!(count(&world, "GET /tenant"), 2);
    world
        .run(&["access", "--live", "--tenant", "a"])
        .code(0)
        .says("Comercial");
    world.sandbox.clear_faults();
    world.apply(&[]);
}

#[test]
fn a_tenant_without_external_id_is_created_once_and_its_id_is_told() {
    for is_lost in [false, true] {
        let world = world(Quirk::IgnoredFilters);
        rewrite_each(&world, "GET /tenants", |tenant| {
            remove(tenant, "external_id")
        });
        world.sandbox.set_faults(move |r| {
            (is_lost && r.write_number == Some(1)).then(|| Fault::after(Failure::Status(502)))
        });
        world.declare(&representatives(1));
        let run = apply(&world, &[]).code(0);
        assert_eq!(count(&world, "POST /tenants"), 1);
        let id = format!("id: {}", world.snapshot("1234").id);
        run.says(&format!("write `{id}`"));
        world.declare(&format!("{id}\n{}", representatives(1)));
        world.assert_converged();
    }
}

#[test]
fn a_failure_inside_data_keeps_its_message() {
    let world = World::having("groups: { Loja: {} }");
    world.declare("groups: { Loja: { functions: { suites: [bi] } } }");
    for path in ["/tenant/groups/functions", "/tenant/groups/functions/list"] {
        world.sandbox.set_rewrite(move |r, json| {
            if r.path == path {
                json["data"] = json!({ "success": false, "message": "Grupo não encontrado" });
            }
        });
        apply(&world, &[]).code(1).says("Grupo não encontrado");
    }
}

#[test]
fn an_import_from_an_empty_sandbox_points_to_another() {
    let run = World::new().run(&["import", "new", "--sandbox"]).code(1);
    run.says("the sandbox of new is empty").says("--state");
}

#[test]
fn an_import_goes_on_without_the_credentials_endpoint() {
    let world = World::having("variables: { CITY: Recife }");
    world.sandbox.set_faults(|r| {
        (r.path == "/tenant/credentials").then(|| Fault::before(Failure::Status(404)))
    });
    let run = world.run(&["import", "all", "--with-values"]).code(0);
    run.says("credentials of 1 tenant are not imported");
    assert!(world.read("all/tenants/1234.yaml").contains("Recife"));
    world.run(&["plan", "all", "--detailed-exitcode"]).code(0);
}
