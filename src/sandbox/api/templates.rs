//! Listing templates and applying one. Content is matched by name, so its ids never change.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{self, Outcome, Refusal};
use super::{Env, Scope};
use crate::sandbox::product::{self, TEMPLATES, TableSpec, Template, TemplateContent};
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

fn all(env: &Env) -> Vec<Template> {
    let own = env
        .options
        .product
        .iter()
        .flat_map(|own| own.templates.clone());
    let all = TEMPLATES
        .into_iter()
        .chain(own)
        .unique_by(|template| template.id);
    all.unique_by(|template| (template.line.to_lowercase(), template.version))
        .collect()
}

pub fn find(env: &Env, id: Id) -> Result<Template, Refusal> {
    let found = all(env).into_iter().find(|template| template.id == id);
    found.ok_or_else(not_found)
}

pub fn not_found() -> Refusal {
    Refusal::not_found("TEMPLATE_NOT_FOUND", "Template not found")
}

pub fn list(platform: &Platform, env: &mut Env) -> Outcome {
    let (all, sample) = (all(env), find(env, current(platform))?);
    reply::data(env.shuffled(all.iter().map(|template| {
        let line = all.iter().filter(|other| other.is_in_line_of(template));
        let (line, current) = match line.max_by_key(|other| other.version) {
            Some(newest) if !newest.is_in_line_of(&sample) => (newest.id, newest),
            _ => (product::LINE_ID, &sample),
        };
        let status = match template.version.cmp(&current.version) {
            std::cmp::Ordering::Less => "deprecated",
            std::cmp::Ordering::Equal => "current",
            std::cmp::Ordering::Greater => "published",
        };
        json!({
            "id": template.id, "nome": current.line, "versao": template.version, "status": status,
            "linha": { "id": line, "nome": current.line }, "vigente": template.id == current.id,
        })
    })))
}

pub fn apply(mut scope: Scope, body: Apply) -> Outcome {
    scope.require_active()?;
    let template = find(scope.env, body.template_id)?;
    let content = content(&scope, &template);
    let mut answer = json!({ "success": true, "reloadPlan": [] });
    if body.dry_run {
        answer["dryRun"] = true.into();
    } else {
        answer["reloadPlan"] = install(&mut scope, &template)?.into();
    }
    if body.espelhar {
        let mut catalog = scope.tenant.catalog.clone();
        answer["pruned"] = prune(&mut catalog, &content).into();
        if !body.dry_run {
            scope.tenant.catalog = catalog;
            scope.tenant.forget_removed_content();
        }
    }
    reply::bare(answer)
}

/// The user's product is the same in every version. If it is only a copy of the sample, a tenant
/// starts with it and can then move between the sample's versions.
fn content(scope: &Scope, template: &Template) -> Arc<TemplateContent> {
    let is_upgrade = scope.tenant.template.is_some() && TEMPLATES.contains(template);
    match scope.env.setup(scope.tenant) {
        Some(own) if !(is_upgrade && own.content.is_sample()) => own.content.clone(),
        _ => template.sample_content().into(),
    }
}

/// Gives a tenant from an earlier run exactly what the user's product has now.
pub fn refresh(mut scope: Scope) -> Result<(), Refusal> {
    let template = find(scope.env, product::DEFAULT_TEMPLATE)?;
    let (content, built_from) = (content(&scope, &template), scope.tenant.template);
    if built_from.is_some() && !content.is_sample() {
        install(&mut scope, &template)?;
        let tenant = scope.tenant;
        tenant.template = built_from;
        prune(&mut tenant.catalog, &content);
        tenant
            .catalog
            .desks
            .retain(|_, desk| content.desks.contains_key(desk));
        tenant.forget_removed_content();
    }
    Ok(())
}

/// Lays the template over the tenant, and returns the `reloadPlan`.
pub fn install(scope: &mut Scope, template: &Template) -> Result<Vec<Value>, Refusal> {
    let (content, agent_online) = (content(scope, template), scope.agent_online());
    let Scope {
        tenant, ids, env, ..
    } = scope;
    install_apps(&mut tenant.catalog, ids, &content);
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
    for spec in &content.tables {
        let (id, table) = table_for(&mut tenant.catalog, ids, spec);
        let reason = if table.columns.is_empty() {
            "created"
        } else {
            "rebuilt"
        };
        let (name, load_type, rows) = spec.flow();
        let flow = table.flow.get_or_insert_with(|| Flow {
            id: ids.general.take(),
            name,
            load_type: load_type.into(),
            rows,
        });
        let flow = flow.id;
        let columns = spec.columns.iter().map(|(name, data_type)| Column {
            id: table
                .column_named(name)
                .map_or_else(|| ids.general.take(), |column| column.id),
            name: name.into(),
            data_type: (*data_type).into(),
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
    let connections = env.setup(tenant).map_or(&[][..], |own| &own.connections);
    install_etl(tenant, &mut ids.general, connections, content.is_sample());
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

fn install_apps(catalog: &mut Catalog, ids: &mut Ids, content: &TemplateContent) {
    for name in product::DATA_DESKS {
        desk(&mut catalog.data_desks, &mut ids.data_desks, name);
    }
    for (desk_name, apps) in &content.desks {
        let desk = desk(&mut catalog.desks, &mut ids.desks, desk_name);
        for name in apps {
            let fits = |app: &App| app.desk == desk && app.name == *name;
            ensure(&mut catalog.apps, &mut ids.general, fits, || App {
                name: name.into(),
                desk,
            });
        }
    }
}

fn table_for<'a>(catalog: &'a mut Catalog, ids: &mut Ids, spec: &TableSpec) -> (Id, &'a mut Table) {
    let desk = desk(&mut catalog.data_desks, &mut ids.data_desks, &spec.desk);
    let fits = |table: &Table| table.desk == desk && table.name == spec.name;
    let new = || Table {
        name: spec.name.clone(),
        desk,
        ..Table::default()
    };
    ensure(&mut catalog.tables, &mut ids.general, fits, new)
}

/// The connections, schedules and variables. Values that the tenant already has stay.
fn install_etl(tenant: &mut Tenant, ids: &mut Sequence, connections: &[String], is_sample: bool) {
    let catalog = &mut tenant.catalog;
    let connections = connections.iter().map(String::as_str);
    for name in is_sample
        .then_some(product::CONNECTION)
        .into_iter()
        .chain(connections)
    {
        let new = || Credential {
            name: name.into(),
            kind: "ExtractPostgreSQL".into(),
            fields: BTreeMap::new(),
        };
        let fits = |other: &Credential| other.name.to_lowercase() == name.to_lowercase();
        ensure(&mut catalog.credentials, ids, fits, new);
    }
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
    for name in product::VARIABLES.into_iter().filter(|_| is_sample) {
        tenant.variables.entry(name.into()).or_insert(Variable {
            value: Scalar::Text(String::new()),
            protected: false,
            overrides: BTreeMap::new(),
        });
    }
}

/// Removes the product's content that this template lacks, and lists it.
fn prune(catalog: &mut Catalog, content: &TemplateContent) -> Vec<Value> {
    let mut pruned = Vec::new();
    let mut keep = |wanted: bool, kind: &str, id: Id, name: &str| {
        if !wanted {
            pruned.push(json!({ "type": kind, "id": id, "nome": name }));
        }
        wanted
    };
    catalog.apps.retain(|&id, app| {
        let apps = catalog
            .desks
            .get(&app.desk)
            .and_then(|desk| content.desks.get(desk));
        keep(
            apps.is_some_and(|apps| apps.contains(&app.name)),
            "app",
            id,
            &app.name,
        )
    });
    catalog.tables.retain(|&id, table| {
        let desk = catalog.data_desks.get(&table.desk);
        let is_this = |spec: &TableSpec| spec.name == table.name && Some(&spec.desk) == desk;
        let wanted = table.flow.is_none() || content.tables.iter().any(is_this);
        keep(wanted, "table", id, &table.name)
    });
    pruned
}
