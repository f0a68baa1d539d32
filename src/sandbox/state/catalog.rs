//! A tenant's content: desks, apps, tables, connections, flows and schedules.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Id, Scalar};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Catalog {
    pub desks: BTreeMap<Id, String>,
    pub data_desks: BTreeMap<Id, String>,
    pub apps: BTreeMap<Id, App>,
    pub tables: BTreeMap<Id, Table>,
    pub credentials: BTreeMap<Id, Credential>,
    pub schedules: BTreeMap<Id, Schedule>,
}

impl Catalog {
    pub fn flows(&self) -> Vec<Id> {
        self.all_flows().map(|flow| flow.id).collect()
    }

    pub fn flow(&self, id: Id) -> Option<&Flow> {
        self.all_flows().find(|flow| flow.id == id)
    }

    fn all_flows(&self) -> impl Iterator<Item = &Flow> {
        self.tables.values().filter_map(|table| table.flow.as_ref())
    }

    pub fn empty_credentials(&self) -> impl Iterator<Item = (&Id, &Credential)> {
        self.credentials.iter().filter(|(_, one)| !one.is_filled())
    }

    /// `Name`, or `Desk/Name` where another table has the same name.
    pub fn table_label(&self, table: &Table) -> String {
        let names = self.tables.values().map(|other| &other.name);
        label(&table.name, names, self.data_desks.get(&table.desk))
    }

    /// `Name`, or `Desk/Name` where another app has the same name.
    pub fn app_label(&self, app: &App) -> String {
        let names = self.apps.values().map(|other| &other.name);
        label(&app.name, names, self.desks.get(&app.desk))
    }
}

fn label<'a>(name: &str, all: impl Iterator<Item = &'a String>, desk: Option<&String>) -> String {
    match desk {
        Some(desk) if all.filter(|other| *other == name).count() > 1 => format!("{desk}/{name}"),
        _ => name.into(),
    }
}

/// The id of the first entry that fits.
pub fn id_where<T>(entries: &BTreeMap<Id, T>, fits: impl Fn(&T) -> bool) -> Option<Id> {
    entries
        .iter()
        .find(|(_, entry)| fits(entry))
        .map(|(&id, _)| id)
}

#[derive(Clone, Serialize, Deserialize)]
pub struct App {
    pub name: String,
    pub desk: Id,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    pub desk: Id,
    pub columns: Vec<Column>,
    /// Only the template's tables have one, and only they are pruned by a mirror.
    pub flow: Option<Flow>,
    pub rows: u64,
    pub last_load: Option<LastLoad>,
}

impl Table {
    pub fn column(&self, id: Id) -> Option<&Column> {
        self.columns.iter().find(|column| column.id == id)
    }

    pub fn column_named(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// A column's name, or `#id` once it has been dropped.
    pub fn column_label(&self, id: Id) -> String {
        self.column(id)
            .map_or_else(|| format!("#{id}"), |column| column.name.clone())
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: Id,
    pub name: String,
    pub data_type: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Flow {
    pub id: Id,
    pub name: String,
    pub load_type: String,
    /// How many rows a load brings.
    pub rows: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LastLoad {
    pub at: Timestamp,
    pub succeeded: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Credential {
    pub name: String,
    pub kind: String,
    pub fields: BTreeMap<String, Scalar>,
}

impl Credential {
    pub fn is_filled(&self) -> bool {
        self.fields
            .values()
            .any(|value| !value.to_string().is_empty())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Schedule {
    pub name: String,
    pub active: bool,
    pub flows: Vec<Id>,
    /// As the API shows them, where they are not the usual daily one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub triggers: Option<serde_json::Value>,
}
