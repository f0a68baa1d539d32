//! Reading the rights of users and groups, with their grants in each form that the API may use.

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::Env;
use crate::sandbox::options::GrantForm;
use crate::sandbox::state::{Catalog, Filter, Grant, Id, Operand, Rights, Scalar, Table};

#[derive(Serialize)]
pub struct RightsView<'a> {
    bi_desks: Vec<Id>,
    apps_deny: Vec<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tables: Option<Vec<GrantView<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table_restrictions: Option<Vec<Value>>,
}

#[derive(Serialize)]
struct GrantView<'a> {
    #[serde(rename = "tableId")]
    table_id: Id,
    filters: Vec<FilterView<'a>>,
    allow_export: bool,
    hidden_columns: Vec<Id>,
    show_unlinked: bool,
    expires_in: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<Value>,
}

#[derive(Serialize)]
struct FilterView<'a> {
    column: ColumnView,
    operator: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a Operand>,
}

#[derive(Serialize)]
struct ColumnView {
    column_id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    column_name: Option<String>,
}

impl<'a> RightsView<'a> {
    pub fn new(rights: &'a Rights, catalog: &Catalog, env: &mut Env) -> Self {
        let mut view = Self {
            bi_desks: env.shuffled(rights.desks.iter().copied()),
            apps_deny: env.shuffled(rights.hidden_apps.iter().copied()),
            tables: None,
            table_restrictions: None,
        };
        let grants = env.shuffled(&rights.grants).into_iter();
        let grants = grants.filter_map(|grant| Some((grant, catalog.tables.get(&grant.table)?)));
        match env.options.forms.grants {
            GrantForm::Structured => {
                view.tables = Some(
                    grants
                        .map(|(grant, _)| structured(grant, None, env))
                        .collect(),
                );
            }
            GrantForm::Verbose => {
                view.tables = Some(
                    grants
                        .map(|(grant, table)| structured(grant, Some(table), env))
                        .collect(),
                );
            }
            GrantForm::Sql => view.table_restrictions = Some(grants.map(restriction).collect()),
            GrantForm::Absent => {}
        }
        view
    }
}

/// The grant as it was written, or with `verbose` as a database would join it to its table.
fn structured<'a>(grant: &'a Grant, verbose: Option<&Table>, env: &mut Env) -> GrantView<'a> {
    let filters = grant.filters.iter().map(|filter| FilterView {
        column: ColumnView {
            column_id: filter.column,
            column_name: verbose.and_then(|table| Some(table.column(filter.column)?.name.clone())),
        },
        operator: &filter.operator,
        value: filter.value.as_ref(),
    });
    let time_of_day = if verbose.is_some() {
        "T00:00:00.000Z"
    } else {
        ""
    };
    GrantView {
        table_id: grant.table,
        filters: env.shuffled(filters),
        allow_export: grant.export,
        hidden_columns: env.shuffled(grant.hidden_columns.iter().copied()),
        show_unlinked: grant.show_unlinked,
        expires_in: grant.expires.map(|date| format!("{date}{time_of_day}")),
        table: verbose.map(|table| json!({ "id": grant.table, "nome": table.name })),
    }
}

fn restriction((grant, table): (&Grant, &Table)) -> Value {
    let sql = grant
        .filters
        .iter()
        .map(|filter| condition(filter, table))
        .join(" AND ");
    json!({ "tableId": grant.table, "filters": sql })
}

fn condition(filter: &Filter<Id>, table: &Table) -> String {
    let mut literals = filter.values().iter().map(|value| match value {
        Scalar::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Scalar::Number(_) | Scalar::Flag(_) => value.to_string(),
    });
    let operand = match &filter.value {
        None => String::new(),
        Some(_) if filter.operator.ends_with("IN") => format!(" ({})", literals.join(", ")),
        Some(_) => format!(" {}", literals.join(" AND ")),
    };
    format!(
        "{} {}{operand}",
        table.column_label(filter.column),
        filter.operator
    )
}
