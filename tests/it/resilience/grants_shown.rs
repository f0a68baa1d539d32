//! Grants that are stored as they were sent, and read back in another shape.

use horus_sync::sandbox::{Forms, GrantForm, Quirk};
use serde_json::{Value, json};

use super::filters::exposed;
use super::grants::{BOTH, edit_lists};
use super::scenario::{apply, world};
use crate::support::World;

fn edit_holders(world: &World, edit: impl Fn(&mut Value) + Send + Sync + 'static) {
    edit_lists(world, &["/tenant/users", "/tenant/groups"], move |all| {
        all.iter_mut().for_each(&edit)
    });
}

fn items<'a>(value: &'a mut Value, key: &str) -> &'a mut Vec<Value> {
    value[key].as_array_mut().unwrap()
}

#[track_caller]
fn assert_settles(world: &World) {
    world.apply(&[]);
    apply(world, &[]).code(0);
    assert_eq!(world.writes(), [""; 0]);
}

fn listing_only_filters(forms: Forms) -> World {
    let world = world(forms);
    edit_holders(&world, |holder| {
        items(holder, "table_restrictions").retain(|grant| grant["filters"] != "")
    });
    world
}

#[test]
fn text_may_leave_out_a_grant_with_no_filter() {
    let world = listing_only_filters(GrantForm::Sql.into());
    let group = BOTH.replacen("tables: {", "tables: { Metas: { export: true },", 1);
    world.declare(&format!(
        "{group}\n  davi@x.com: {{ tables: {{ Metas: {{}} }} }}"
    ));
    assert_settles(&world);
    world.edit("horus.yaml", "{ tables: { Metas: {} } }", "{}");
    world.apply(&[]);
    assert!(
        world.snapshot("1234").users["davi@x.com"]
            .rights
            .grants
            .is_empty()
    );
}

#[test]
fn a_grant_that_text_leaves_out_is_not_taken_on_trust() {
    let world = listing_only_filters(Forms::from(GrantForm::Sql).with(Quirk::DroppedTables));
    world.declare("users: { ana@x.com: { desks: [RH], tables: { Funcionarios: { hide_columns: [SALARIO] } } } }");
    apply(&world, &[]).code(1).says("filters-dropped");
    assert_eq!(exposed(&world.snapshot("1234")), [""; 0]);
    world.sandbox.set_forms(GrantForm::Sql);
    assert_settles(&world);
}

#[test]
fn text_may_list_datamart_grants() {
    let world = world(GrantForm::Sql);
    let sandbox = world.sandbox.handle();
    edit_holders(&world, move |holder| {
        let tenant = sandbox.snapshot("1234").unwrap();
        let name = holder
            .get("login")
            .unwrap_or(&holder["nome"])
            .as_str()
            .unwrap()
            .to_owned();
        let datamarts = tenant.datamarts.iter();
        let held = datamarts.flat_map(|d| d.groups.get(&name).or(d.users.get(&name)));
        for (table, grant) in held.flatten() {
            let sql = itertools::join(&grant.filters, " AND ");
            let row = json!({ "tableId": tenant.tables[table].id, "filters": sql });
            items(holder, "table_restrictions").push(row);
        }
    });
    world.declare(&format!(
        "{BOTH}
datamarts:
  D:
    tables: [Vendas, Metas]
    groups: {{ Loja: {{ Vendas: {{ filters: {{ REGIAO: Sul }} }}, Metas: {{}} }} }}
    users: {{ bia@x.com: {{ Metas: {{ filters: {{ LOJA: 7 }} }} }} }}"
    ));
    assert_settles(&world);
    for (old, new) in [
        ("Sul", "Norte"),
        ("LOJA: 7", "LOJA: 8"),
        ("LOJA: 2", "LOJA: 4"),
    ] {
        world.edit("horus.yaml", old, new);
        assert_settles(&world);
    }
}

fn edit_column_ids(world: &World, edit: fn(&Value) -> Value) {
    edit_holders(world, move |holder| {
        for filter in items(holder, "tables")
            .iter_mut()
            .flat_map(|grant| items(grant, "filters"))
        {
            filter["column"]["column_id"] = edit(&filter["column"]["column_id"]);
        }
    });
}

#[test]
fn a_column_id_may_be_text_and_one_that_cannot_be_read_is_unknown() {
    let world = World::new();
    edit_column_ids(&world, |id| id.to_string().into());
    world.declare(BOTH);
    assert_settles(&world);
    edit_column_ids(&world, |_| Value::Null);
    assert_eq!(world.plan(&[]).code(3).risks(), ["blind-write:1234"]);
}

#[test]
fn groups_may_be_objects_and_columns_null_but_an_absent_list_is_not_empty() {
    let world = World::having(BOTH);
    edit_lists(&world, &["/tenant/users"], |users| {
        for group in users.iter_mut().flat_map(|user| items(user, "groups")) {
            *group = json!({ "id": group, "nome": "Loja" });
        }
    });
    world.assert_converged();
    edit_lists(&world, &["/tenant/tables"], |tables| {
        let others = tables.iter_mut().filter(|table| table["nome"] != "Vendas");
        others.for_each(|table| table["columns"] = Value::Null);
    });
    world.assert_converged();
    for list in ["groups", "bi_desks", "apps_deny"] {
        edit_holders(&world, move |holder| {
            drop(holder.as_object_mut().unwrap().remove(list))
        });
        world.plan(&[]).code(1).says("api-unreadable");
    }
}

#[test]
fn an_expiry_may_be_the_end_of_its_day_in_brasilia_or_in_utc() {
    let world =
        World::having("users: { ana@x.com: { tables: { Metas: { expires: 2098-12-31 } } } }");
    for (shown, code) in [
        ("2099-01-01T02:59:59.000Z", 0),
        ("2098-12-31T23:59:59.999Z", 0),
        ("2098-12-31T03:00:00Z", 0),
        ("2099-01-01T03:00:00Z", 2),
        ("2099-01-01T00:00:00Z", 2),
    ] {
        edit_holders(&world, move |holder| {
            items(holder, "tables")
                .iter_mut()
                .for_each(|grant| grant["expires_in"] = shown.into());
        });
        world.run(&["plan", "--detailed-exitcode"]).code(code);
    }
}
