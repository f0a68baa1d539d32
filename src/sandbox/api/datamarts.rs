//! Datamarts and their grants: one write per holder and table, columns by name, and no delete.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::grant_forms::FilterView;
use super::reply::{self, Outcome, Refusal};
use super::users::Person;
use super::{Scope, content, present, rights};
use crate::sandbox::options::Quirk;
use crate::sandbox::state::{BRASILIA, Filter, Id, Table};

const OPERATORS: [&str; 7] = ["=", "!=", ">", "<", ">=", "<=", "IN"];

#[derive(Clone, Copy)]
pub enum Holder {
    User,
    Group,
}

impl Holder {
    pub fn from_route(segment: &str) -> Result<Self, Refusal> {
        [Self::User, Self::Group]
            .into_iter()
            .find(|holder| holder.word() == segment)
            .ok_or_else(Refusal::no_route)
    }

    fn pick<T>(self, for_user: T, for_group: T) -> T {
        match self {
            Self::User => for_user,
            Self::Group => for_group,
        }
    }

    fn word(self) -> &'static str {
        self.pick("user", "group")
    }

    /// The user or group as the API shows it, unless it is removed or hidden.
    fn view(self, scope: &Scope, id: Id) -> Option<Value> {
        let tenant = &scope.tenant;
        match self {
            Self::User => {
                let account = scope
                    .accounts
                    .get(id)
                    .filter(|_| tenant.members.contains_key(&id))?;
                Some(json!(Person::from(account)))
            }
            Self::Group => {
                let group = tenant
                    .groups
                    .get(&id)
                    .filter(|_| id != tenant.provider_group)?;
                Some(json!({ "id": id, "nome": group.name }))
            }
        }
    }

    fn check(self, scope: &Scope, id: Option<Id>) -> Result<Id, Refusal> {
        let id = id.filter(|&id| self.view(scope, id).is_some());
        id.ok_or_else(|| Refusal::invalid(format!("Invalid {}Id", self.word())))
    }
}

#[derive(Deserialize)]
pub struct Save {
    id: Option<Id>,
    nome: String,
    dm_tables: Vec<TableRef>,
    owners: Vec<OwnerRef>,
}

#[derive(Deserialize)]
struct TableRef {
    #[serde(rename = "tableId")]
    id: Id,
}

#[derive(Deserialize)]
struct OwnerRef {
    #[serde(rename = "userId")]
    id: Id,
}

#[derive(Deserialize)]
pub struct GrantInput {
    #[serde(rename = "userId")]
    user: Option<Id>,
    #[serde(rename = "groupId")]
    group: Option<Id>,
    #[serde(rename = "tableId")]
    table: Id,
    allowed: bool,
    allow_export: bool,
    #[serde(default, deserialize_with = "present")]
    expires_in: Option<Option<String>>,
    hidden_columns: Option<Vec<String>>,
    filters: Option<Vec<Filter<String>>>,
}

#[derive(Serialize)]
struct GrantView<'a> {
    filters: Vec<FilterView<'a, Value>>,
    #[serde(flatten)]
    rest: Value,
}

pub fn list(scope: Scope) -> Outcome {
    let mut views = Vec::new();
    for (id, datamart) in scope.env.shuffled(&scope.tenant.datamarts) {
        let owner = |&id| Some(json!({ "userId": id, "user": Holder::User.view(&scope, id)? }));
        let owners: Vec<_> = datamart.owners.iter().filter_map(owner).collect();
        let tables = scope
            .env
            .shuffled(&datamart.tables)
            .into_iter()
            .filter_map(|&id| {
                let table =
                    content::table_view(id, scope.tenant.catalog.tables.get(&id)?, scope.env);
                Some(json!({ "tableId": id, "table": table }))
            });
        let tables: Vec<_> = tables.collect();
        views.push(json!({ "id": id, "nome": datamart.name, "dm_tables": tables, "owners": scope.env.shuffled(owners) }));
    }
    reply::data(views)
}

pub fn save(scope: Scope, body: Save) -> Outcome {
    if body
        .id
        .is_some_and(|id| !scope.tenant.datamarts.contains_key(&id))
    {
        return Err(no_datamart());
    }
    if body.nome.trim().is_empty() {
        return Err(Refusal::invalid("Nome do datamart é obrigatório"));
    }
    if body
        .dm_tables
        .iter()
        .any(|table| !scope.tenant.catalog.tables.contains_key(&table.id))
    {
        return Err(Refusal::invalid("Invalid tableId"));
    }
    if body.id.is_none() && body.owners.is_empty() && scope.env.has(Quirk::OwnerRequired) {
        return Err(Refusal::invalid("Informe ao menos um responsável"));
    }
    let owners = body
        .owners
        .iter()
        .map(|owner| Holder::User.check(&scope, Some(owner.id)));
    let owners = owners.collect::<Result<_, _>>()?;
    let id = body.id.unwrap_or_else(|| scope.ids.general.take());
    let datamart = scope.tenant.datamarts.entry(id).or_default();
    datamart.name = body.nome;
    datamart.tables = body.dm_tables.iter().map(|table| table.id).collect();
    datamart.owners = owners;
    reply::done()
}

pub fn grants(scope: Scope, id: Id, holder: Holder) -> Outcome {
    let datamart = scope.tenant.datamarts.get(&id).ok_or_else(no_datamart)?;
    let held = holder.pick(&datamart.users, &datamart.groups);
    let all = held
        .iter()
        .flat_map(|(&id, grants)| grants.iter().map(move |grant| (id, grant)));
    let views = scope
        .env
        .shuffled(all)
        .into_iter()
        .filter_map(|(id, (table_id, grant))| {
            let table = scope.tenant.catalog.tables.get(table_id)?;
            let column_id = |name: &str| {
                let column = table.column_named(name)?;
                scope.env.has(Quirk::DatamartColumnIds).then_some(column.id)
            };
            let hidden = grant.hidden_columns.iter();
            let hidden = hidden.map(|name| column_id(name).map_or(json!(name), Value::from));
            let filters = grant.filters.iter().map(|filter| {
                let name = &filter.column;
                let shown = column_id(name).map_or(json!(name), |id| json!({ "column_id": id }));
                FilterView::new(filter, shown, table.column_named(name), scope.env)
            });
            Some(GrantView {
                filters: filters.collect(),
                rest: json!({
                    format!("{}Id", holder.word()): id,
                    holder.word(): holder.view(&scope, id)?,
                    "tableId": table_id,
                    "table": { "id": table_id, "nome": table.name },
                    "allowed": grant.allowed,
                    "allow_export": grant.export,
                    "expires_in": grant.expires,
                    "hidden_columns": hidden.collect::<Value>(),
                }),
            })
        });
    reply::data(views.collect::<Vec<_>>())
}

pub fn grant(scope: Scope, id: Id, holder: Holder, body: GrantInput) -> Outcome {
    let holder_id = holder.check(&scope, holder.pick(body.user, body.group))?;
    let datamart = scope.tenant.datamarts.get_mut(&id);
    let datamart = datamart.ok_or_else(no_datamart)?;
    let table = scope.tenant.catalog.tables.get(&body.table);
    body.check(table.ok_or_else(|| Refusal::not_found("TABLE_NOT_FOUND", "Table not found"))?)?;

    let held = holder.pick(&mut datamart.users, &mut datamart.groups);
    let grant = held
        .entry(holder_id)
        .or_default()
        .entry(body.table)
        .or_default();
    grant.allowed = body.allowed;
    grant.export = body.allow_export;
    if let Some(expires) = body.expires_in {
        grant.expires = expires.as_deref().and_then(moment);
    }
    if let Some(columns) = body.hidden_columns {
        grant.hidden_columns = columns;
    }
    if let Some(filters) = body.filters {
        grant.filters = filters;
    }
    reply::data(true)
}

impl GrantInput {
    fn check(&self, table: &Table) -> Result<(), Refusal> {
        let unknown = |column: &String| table.column_named(column).is_none();
        let bad_filter = |filter: &Filter<String>| {
            unknown(&filter.column)
                || !OPERATORS.contains(&filter.operator.as_str())
                || rights::filter_fault(filter).is_some()
        };
        let bad_time = |text: &String| moment(text).is_none();
        let checks = [
            ("filters", self.filters.iter().flatten().any(bad_filter)),
            (
                "hidden_columns",
                self.hidden_columns.iter().flatten().any(unknown),
            ),
            ("expires_in", self.expires_in.iter().flatten().any(bad_time)),
        ];
        let faults = checks.into_iter().filter(|(_, bad)| *bad);
        let faults = Vec::from_iter(faults.map(|(field, _)| field.to_owned()));
        if faults.is_empty() {
            Ok(())
        } else {
            Err(Refusal::invalid_grants(faults))
        }
    }
}

/// A timestamp, or a date taken at its start in Brasília.
fn moment(text: &str) -> Option<Timestamp> {
    text.parse()
        .or_else(|_| format!("{text}T00:00:00{BRASILIA}").parse())
        .ok()
}

fn no_datamart() -> Refusal {
    Refusal::not_found("DATAMART_NOT_FOUND", "Datamart not found")
}
