//! Listing templates and applying one. Content is matched by name, so its ids never change.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{self, Outcome, Refusal};
use super::{Env, Scope};
use crate::sandbox::product::{self, TableSpec, Template};
use crate::sandbox::state::{
    App, Build, Catalog, Column, Credential, Flow, Id, Ids, Platform, Scalar, Schedule, Sequence,
    Table, Tenant, Variable, id_where,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Apply {
    template_id: Id,
    #[serde(default)]
    espelhar: bool,
    #[serde(default)]
    dry_run: bool,
}

pub fn current(platform: &Platform) -> Id {
    platform
        .current_template
        .unwrap_or(product::DEFAULT_TEMPLATE)
}

pub fn find(id: Id) -> Result<Template, Refusal> {
    product::template(id).ok_or_else(not_found)
}

pub fn not_found() -> Refusal {
    Refusal::not_found("TEMPLATE_NOT_FOUND", "Template not found")
}

pub fn list(platform: &Platform, env: &mut Env) -> Outcome {
    let current = find(current(platform))?;
    reply::data(env.shuffled(product::TEMPLATES.map(|template| {
        let status = match template.version.cmp(&current.version) {
            std::cmp::Ordering::Less => "deprecated",
            std::cmp::Ordering::Equal => "current",
            std::cmp::Ordering::Greater => "published",
        };
        json!({
            "id": template.id, "nome": product::LINE_NAME, "versao": template.version, "status": status,
            "linha": { "id": product::LINE_ID, "nome": product::LINE_NAME },
            "vigente": template.id == current.id,
        })
    })))
}

pub fn apply(mut scope: Scope, body: Apply) -> Outcome {
    scope.require_active()?;
    let template = find(body.template_id)?;
    let mut answer = json!({ "success": true, "reloadPlan": [] });
    if body.dry_run {
        answer["dryRun"] = true.into();
    } else {
        answer["reloadPlan"] = install(&mut scope, template)?.into();
    }
    if body.espelhar {
        let mut catalog = scope.tenant.catalog.clone();
        answer["pruned"] = prune(&mut catalog, template).into();
        if !body.dry_run {
            scope.tenant.catalog = catalog;
            scope.tenant.forget_removed_content();
        }
    }
    reply::bare(answer)
}

/// Lays the template over the tenant, and returns the `reloadPlan`.
pub fn install(scope: &mut Scope, template: Template) -> Result<Vec<Value>, Refusal> {
    let agent_online = scope.agent_online();
    let Scope {
        tenant, ids, env, ..
    } = scope;
    install_apps(&mut tenant.catalog, ids, template);
    if let Some(step) = env.failing_step.take() {
        tenant.build = Build::Failed { step };
        return Err(Refusal::new(
            500,
            "TEMPLATE_FAILED",
            "Falha ao aplicar o template",
        ));
    }
    let repairing = matches!(tenant.build, Build::Failed { .. });
    let mut reload_plan = Vec::new();
    for spec in template.tables() {
        let (id, table) = table_for(&mut tenant.catalog, ids, spec);
        let reason = if table.columns.is_empty() {
            "created"
        } else {
            "rebuilt"
        };
        let flow = table
            .flow
            .get_or_insert_with(|| Flow {
                id: ids.general.take(),
                name: spec.flow.into(),
                load_type: spec.load_type.into(),
                rows: spec.rows,
            })
            .id;
        let columns = template.columns(spec).map(|(name, data_type)| Column {
            id: table
                .column_named(name)
                .map_or_else(|| ids.general.take(), |column| column.id),
            name: name.into(),
            data_type: data_type.into(),
        });
        let columns: Vec<_> = columns.collect();
        if repairing || columns != table.columns {
            (table.columns, table.rows) = (columns, 0);
            reload_plan.push(json!({
                "flowId": flow, "tableId": id, "tableName": spec.name, "tokenId": tenant.agent.id,
                "reason": reason, "agentOnline": agent_online,
            }));
        }
    }
    install_etl(tenant, &mut ids.general);
    (tenant.template, tenant.build) = (Some(template.id), Build::Done);
    Ok(reload_plan)
}

/// The entry that fits, or a new one.
fn ensure<'a, T>(
    entries: &'a mut BTreeMap<Id, T>,
    ids: &mut Sequence,
    fits: impl Fn(&T) -> bool,
    new: impl FnOnce() -> T,
) -> (Id, &'a mut T) {
    let id = id_where(entries, fits).unwrap_or_else(|| ids.take());
    (id, entries.entry(id).or_insert_with(new))
}

fn desk(desks: &mut BTreeMap<Id, String>, ids: &mut Sequence, name: &str) -> Id {
    ensure(desks, ids, |other| other == name, || name.into()).0
}

fn install_apps(catalog: &mut Catalog, ids: &mut Ids, template: Template) {
    for name in product::DATA_DESKS {
        desk(&mut catalog.data_desks, &mut ids.data_desks, name);
    }
    for (desk_name, name) in template.apps() {
        let desk = desk(&mut catalog.desks, &mut ids.desks, desk_name);
        let fits = |app: &App| app.desk == desk && app.name == name;
        ensure(&mut catalog.apps, &mut ids.general, fits, || App {
            name: name.into(),
            desk,
        });
    }
}

fn table_for<'a>(catalog: &'a mut Catalog, ids: &mut Ids, spec: &TableSpec) -> (Id, &'a mut Table) {
    let desk = desk(&mut catalog.data_desks, &mut ids.data_desks, spec.desk);
    let fits = |table: &Table| table.desk == desk && table.name == spec.name;
    let new = || Table {
        name: spec.name.into(),
        desk,
        ..Table::default()
    };
    ensure(&mut catalog.tables, &mut ids.general, fits, new)
}

/// The connection, schedules and variables. Values that the tenant already has stay.
fn install_etl(
    Tenant {
        catalog, variables, ..
    }: &mut Tenant,
    ids: &mut Sequence,
) {
    let (name, kind) = product::CONNECTION;
    let new = || Credential {
        name: name.into(),
        kind: kind.into(),
        fields: BTreeMap::new(),
    };
    ensure(
        &mut catalog.credentials,
        ids,
        |credential| credential.name == name,
        new,
    );
    let flows = catalog.flows();
    for (name, active) in product::SCHEDULES {
        let new = || Schedule {
            name: name.into(),
            active,
            flows: Vec::new(),
            triggers: None,
        };
        let (_, schedule) = ensure(&mut catalog.schedules, ids, |other| other.name == name, new);
        schedule.flows.clone_from(&flows);
    }
    for name in product::VARIABLES {
        variables.entry(name.into()).or_insert(Variable {
            value: Scalar::Text(String::new()),
            protected: false,
            overrides: BTreeMap::new(),
        });
    }
}

/// Removes the product's content that this template lacks, and lists it.
fn prune(catalog: &mut Catalog, template: Template) -> Vec<Value> {
    let mut pruned = Vec::new();
    let mut keep = |wanted: bool, kind: &str, id: Id, name: &str| {
        if !wanted {
            pruned.push(json!({ "type": kind, "id": id, "nome": name }));
        }
        wanted
    };
    catalog.apps.retain(|&id, app| {
        keep(
            template.apps().any(|(_, name)| name == app.name),
            "app",
            id,
            &app.name,
        )
    });
    catalog.tables.retain(|&id, table| {
        let wanted = table.flow.is_none() || template.tables().any(|spec| spec.name == table.name);
        keep(wanted, "table", id, &table.name)
    });
    pruned
}
