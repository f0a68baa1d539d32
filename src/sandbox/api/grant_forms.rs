//! Reading the rights of users and groups, with their grants in each form that the API may use.

use itertools::Itertools;
use rust_decimal::Decimal;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Env;
use crate::sandbox::options::{Flaw, GrantForm, Quirk};
use crate::sandbox::state::{Catalog, Column, Filter, Grant, Id, Operand, Rights, Scalar, Table};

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
    filters: Vec<FilterView<'a, ColumnView>>,
    allow_export: bool,
    hidden_columns: Vec<Id>,
    show_unlinked: bool,
    expires_in: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<Value>,
}

#[derive(Serialize)]
pub struct FilterView<'a, C> {
    column: C,
    operator: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<OperandView<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum OperandView<'a> {
    AsWritten(&'a Operand),
    /// Raw, because a JSON value would round a long number.
    Numbers(Box<RawValue>),
}

impl<'a, C> FilterView<'a, C> {
    /// `shown` stands for the column in the reply.
    pub fn new<S>(filter: &'a Filter<S>, shown: C, column: Option<&Column>, env: &Env) -> Self {
        let is_typed = env.has(Quirk::TypedNumbers)
            && column.is_some_and(|column| column.data_type == "Number");
        let view = |operand| match is_typed.then(|| as_numbers(operand)).flatten() {
            Some(numbers) => OperandView::Numbers(numbers),
            None => OperandView::AsWritten(operand),
        };
        Self {
            column: shown,
            operator: &filter.operator,
            value: filter.value.as_ref().map(view),
        }
    }
}

fn as_numbers(operand: &Operand) -> Option<Box<RawValue>> {
    let number = |value: &Scalar| {
        let number = Decimal::from_str_exact(&value.to_string()).ok()?;
        Some(number.normalize().to_string())
    };
    let json = match operand {
        Operand::One(value) => number(value)?,
        Operand::Many(values) => {
            let numbers: Vec<_> = values.iter().map(number).collect::<Option<_>>()?;
            format!("[{}]", numbers.join(","))
        }
    };
    RawValue::from_string(json).ok()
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
            GrantForm::Structured | GrantForm::Verbose => {
                let views = grants.map(|(grant, table)| structured(grant, table, env));
                view.tables = Some(views.collect());
            }
            GrantForm::Sql => view.table_restrictions = Some(grants.map(restriction).collect()),
            GrantForm::SqlFiltered => {
                let filtered = grants.filter(|(grant, _)| !grant.filters.is_empty());
                view.table_restrictions = Some(filtered.map(restriction).collect());
            }
            GrantForm::Absent => {}
        }
        if env.has_flaw(Flaw::UnstableSql) {
            for restriction in view.table_restrictions.iter_mut().flatten() {
                if let Value::String(sql) = &mut restriction["filters"]
                    && !sql.is_empty()
                {
                    *sql += &format!(" /* {} */", env.rng.u64(..));
                }
            }
        }
        view
    }
}

/// The grant as it was written or, in the verbose form, as a database would join it to its table.
fn structured<'a>(grant: &'a Grant, table: &Table, env: &mut Env) -> GrantView<'a> {
    let is_verbose = env.options.forms.grants == GrantForm::Verbose;
    let filters = grant.filters.iter().map(|filter| {
        let column = table.column(filter.column);
        let shown = ColumnView {
            column_id: filter.column,
            column_name: column
                .filter(|_| is_verbose)
                .map(|column| column.name.clone()),
        };
        FilterView::new(filter, shown, column, env)
    });
    let filters: Vec<_> = filters.collect();
    let time_of_day = if is_verbose { "T00:00:00.000Z" } else { "" };
    GrantView {
        table_id: grant.table,
        filters: env.shuffled(filters),
        allow_export: grant.export,
        hidden_columns: env.shuffled(grant.hidden_columns.iter().copied()),
        show_unlinked: grant.show_unlinked,
        expires_in: grant.expires.map(|date| format!("{date}{time_of_day}")),
        table: is_verbose.then(|| json!({ "id": grant.table, "nome": table.name })),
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
