//! The read-only lists of a tenant's content: tables, flows and schedules.

use serde_json::{Value, json};

use super::reply::{self, Outcome};
use super::{Env, Request, Scope, time};
use crate::sandbox::state::{BRASILIA, Id, Table, after};

pub fn tables(Scope { tenant, env, .. }: Scope, request: &Request) -> Outcome {
    let count_rows = request.parameter("linhas").as_deref() == Some("true");
    let mut views = Vec::new();
    for (&id, table) in env.shuffled(&tenant.visible_catalog().tables) {
        if env.options.omissions.tables.contains(&table.name) {
            continue;
        }
        let mut view = table_view(id, table, env);
        let last = table.last_load.as_ref();
        let brought = table.flow.as_ref().map_or(0, |flow| flow.rows);
        view["ultima_carga"] = json!(last.map(|load| time(load.at)));
        let status = |succeeded| if succeeded { "succeeded" } else { "failed" };
        view["status_ultima_carga"] = json!(last.map(|load| status(load.succeeded)));
        view["linhas_ultima_carga"] = json!(last.filter(|load| load.succeeded).map(|_| brought));
        if count_rows {
            view["linhas"] = table.rows.into();
        }
        views.push(view);
    }
    reply::data(views)
}

/// A table and its columns. It has no desk: only the tenant's own record shows that.
pub fn table_view(id: Id, table: &Table, env: &mut Env) -> Value {
    let columns = env.shuffled(table.columns.iter().map(|column| {
        json!({
            "id": column.id, "column_name": column.name, "data_type": column.data_type,
            "label": column_label(&column.name), "column_type": "column",
        })
    }));
    json!({ "id": id, "nome": table.name, "columns": columns })
}

/// `LOJA` is shown as `Loja`.
fn column_label(name: &str) -> String {
    let (first, rest) = name.split_at(name.ceil_char_boundary(1));
    match name {
        "REGIAO" => "Região".into(),
        "SALARIO" => "Salário".into(),
        _ => first.to_owned() + &rest.to_lowercase(),
    }
}

pub fn flows(Scope { tenant, env, .. }: Scope) -> Outcome {
    let views = tenant
        .visible_catalog()
        .tables
        .iter()
        .filter_map(|(id, table)| {
            let flow = table.flow.as_ref()?;
            Some(json!({
                "id": flow.id, "nome": flow.name, "deskId": table.desk, "tableId": id,
                "load_type": flow.load_type, "versao": 1,
            }))
        });
    reply::data(env.shuffled(views))
}

pub fn schedules(Scope { tenant, env, .. }: Scope) -> Outcome {
    let due = BRASILIA.to_datetime(after(env.started, env.options.schedules_due));
    let daily = json!([{
        "type": "timer", "period": 1440, "start_time": due.strftime("%H:%M").to_string(),
        "end_time": null, "start_when": null,
    }]);
    let views = tenant
        .visible_catalog()
        .schedules
        .iter()
        .map(|(id, schedule)| {
            let flows: Value = schedule
                .flows
                .iter()
                .map(|flow| json!({ "flowId": flow }))
                .collect();
            json!({
                "id": id, "nome": schedule.name, "ativo": schedule.active, "flows": flows,
                "triggers": schedule.triggers.as_ref().unwrap_or(&daily),
            })
        });
    reply::data(env.shuffled(views))
}
