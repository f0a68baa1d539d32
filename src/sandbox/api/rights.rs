//! Writing the three lists that users and groups share: `bi_desks`, `apps_deny` and `tables`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use serde::Deserialize;

use super::reply::Refusal;
use super::{Env, present};
use crate::sandbox::options::{Flaw, Quirk};
use crate::sandbox::state::{Catalog, Filter, Grant, Id, Operand, Rights, Table};

/// A list that is sent replaces the old one; a list that is left out stays.
#[derive(Deserialize)]
pub struct Input {
    bi_desks: Option<BTreeSet<Id>>,
    apps_deny: Option<BTreeSet<Id>>,
    tables: Option<Vec<GrantInput>>,
}

#[derive(Deserialize)]
struct GrantInput {
    #[serde(rename = "tableId")]
    table: Id,
    filters: Option<Vec<Filter<ColumnRef>>>,
    allow_export: Option<bool>,
    hidden_columns: Option<Vec<Id>>,
    show_unlinked: Option<bool>,
    #[serde(default, deserialize_with = "present")]
    expires_in: Option<Option<String>>,
}

#[derive(Deserialize)]
struct ColumnRef {
    column_id: Id,
}

/// An [`Input`] that can no longer fail.
pub struct Checked(Input);

impl Input {
    pub fn check(mut self, catalog: &Catalog, env: &Env) -> Result<Checked, Refusal> {
        if env.has(Quirk::DroppedTables) {
            self.tables = None;
        }
        if let Some(grants) = &mut self.tables
            && env.has_flaw(Flaw::UncheckedTables)
        {
            grants.retain(|grant| catalog.tables.contains_key(&grant.table));
        }
        if let Some(id) = unknown(&self.bi_desks, &catalog.desks) {
            let message = format!("Mesa de aplicação {id} não encontrada");
            return Err(Refusal::not_found("DESK_NOT_FOUND", message));
        }
        if let Some(id) = unknown(&self.apps_deny, &catalog.apps) {
            let message = format!("App {id} não encontrado");
            return Err(Refusal::not_found("APP_NOT_FOUND", message));
        }
        let mut seen = BTreeSet::new();
        let mut faults = Vec::new();
        for (index, grant) in self.tables.iter().flatten().enumerate() {
            let missing = || {
                Refusal::not_found(
                    "TABLE_NOT_FOUND",
                    format!("Tabela {} não encontrada", grant.table),
                )
            };
            let mut fields = grant.faults(catalog.tables.get(&grant.table).ok_or_else(missing)?);
            let mut filters = grant.filters.iter().flatten();
            if env.has_flaw(Flaw::NullNeedsValue) && filters.any(|filter| filter.value.is_none()) {
                fields.push("filters".into());
            }
            if !seen.insert(grant.table) {
                fields.push("tableId".into());
            }
            faults.extend(fields.iter().map(|field| format!("tables.{index}.{field}")));
        }
        if faults.is_empty() {
            Ok(Checked(self))
        } else {
            Err(Refusal::invalid_grants(faults))
        }
    }
}

fn unknown<T>(sent: &Option<BTreeSet<Id>>, known: &BTreeMap<Id, T>) -> Option<Id> {
    let mut sent = sent.iter().flatten().copied();
    sent.find(|id| !known.contains_key(id))
}

impl Checked {
    pub fn write(self, rights: &mut Rights) {
        let Self(sent) = self;
        if let Some(desks) = sent.bi_desks {
            rights.desks = desks;
        }
        if let Some(apps) = sent.apps_deny {
            rights.hidden_apps = apps;
        }
        if let Some(items) = sent.tables {
            let grants = items.into_iter().map(|item| item.over(&rights.grants));
            rights.grants = grants.collect();
        }
    }
}

impl GrantInput {
    fn faults(&self, table: &Table) -> Vec<String> {
        let mut faults = Vec::new();
        for (index, filter) in self.filters.iter().flatten().enumerate() {
            if table.column(filter.column.column_id).is_none() {
                faults.push(format!("filters.{index}.column"));
            }
            if let Some(field) = filter_fault(filter) {
                faults.push(format!("filters.{index}.{field}"));
            }
        }
        if self
            .hidden_columns
            .iter()
            .flatten()
            .any(|&id| table.column(id).is_none())
        {
            faults.push("hidden_columns".into());
        }
        if matches!(&self.expires_in, Some(Some(text)) if date(text).is_none()) {
            faults.push("expires_in".into());
        }
        faults
    }

    /// The grant that results. A field that is left out keeps what the old grant had.
    fn over(self, old: &[Grant]) -> Grant {
        let old = old
            .iter()
            .find(|grant| grant.table == self.table)
            .cloned()
            .unwrap_or(Grant {
                table: self.table,
                filters: Vec::new(),
                hidden_columns: Vec::new(),
                export: false,
                show_unlinked: true,
                expires: None,
            });
        let by_id = |filter: Filter<ColumnRef>| Filter {
            column: filter.column.column_id,
            operator: filter.operator,
            value: filter.value,
        };
        Grant {
            table: old.table,
            filters: self
                .filters
                .map_or(old.filters, |sent| sent.into_iter().map(by_id).collect()),
            hidden_columns: self.hidden_columns.unwrap_or(old.hidden_columns),
            export: self.allow_export.unwrap_or(old.export),
            show_unlinked: self.show_unlinked.unwrap_or(old.show_unlinked),
            expires: self
                .expires_in
                .map_or(old.expires, |sent| sent.as_deref().and_then(date)),
        }
    }
}

fn date(text: &str) -> Option<Date> {
    Date::strptime("%Y-%m-%d", text).ok()
}

/// The field at fault, if the operator is unknown or its value has the wrong shape.
pub fn filter_fault<Column>(filter: &Filter<Column>) -> Option<&'static str> {
    let fits = match filter.operator.as_str() {
        "=" | "!=" | ">" | ">=" | "<" | "<=" | "LIKE" | "NOT LIKE" => {
            matches!(filter.value, Some(Operand::One(_)))
        }
        "IN" | "NOT IN" => matches!(&filter.value, Some(Operand::Many(list)) if !list.is_empty()),
        "BETWEEN" | "NOT BETWEEN" => filter.values().len() == 2,
        "IS NULL" | "IS NOT NULL" => filter.value.is_none(),
        _ => return Some("operator"),
    };
    (!fits).then_some("value")
}
