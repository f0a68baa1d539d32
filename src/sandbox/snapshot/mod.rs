//! The truth about one tenant, by names, for tests to assert on.
//!
//! Apps and tables that share a name are `Desk/Name`. A dropped column is `#id`.

mod take;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::civil::Date;

pub use super::state::{Agent, FunctionRights};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Snapshot {
    pub id: u64,
    pub name: String,
    pub external_id: Option<String>,
    pub token: String,
    pub domain: String,
    pub active: bool,
    /// As the guides spell it, such as `awaiting_credentials`.
    pub status: &'static str,
    /// The id of the last template applied in full.
    pub template: Option<u64>,
    pub agent: Agent,
    pub variables: BTreeMap<String, Variable>,
    /// Each connection's fields, the password included.
    pub credentials: BTreeMap<String, BTreeMap<String, String>>,
    /// Each desk's id.
    pub desks: BTreeMap<String, u64>,
    pub apps: BTreeMap<String, App>,
    pub tables: BTreeMap<String, Table>,
    /// By login in lower case, the vendor's staff included. Where two logins differ only in
    /// case, one keeps its capitals.
    pub users: BTreeMap<String, User>,
    /// Sorted by name, the two built-in groups included. Names can repeat.
    pub groups: Vec<Group>,
    /// Sorted by name. Names can repeat.
    pub datamarts: Vec<Datamart>,
}

impl Snapshot {
    /// The group with this name, if there is exactly one.
    pub fn group(&self, name: &str) -> Option<&Group> {
        let named = self.groups.iter().filter(|group| group.name == name);
        named.exactly_one().ok()
    }

    /// The datamart with this name, if there is exactly one.
    pub fn datamart(&self, name: &str) -> Option<&Datamart> {
        let named = self.datamarts.iter().filter(|one| one.name == name);
        named.exactly_one().ok()
    }

    /// The rows loaded into all tables.
    pub fn rows(&self) -> u64 {
        self.tables.values().map(|table| table.rows).sum()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    pub value: String,
    pub protected: bool,
    /// By agent id.
    pub overrides: BTreeMap<u64, String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct App {
    pub id: u64,
    pub desk: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    pub id: u64,
    /// Each column's id.
    pub columns: BTreeMap<String, u64>,
    pub rows: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub id: u64,
    pub name: String,
    pub password: Option<String>,
    pub groups: BTreeSet<String>,
    pub rights: Rights,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Group {
    pub id: u64,
    pub name: String,
    pub kind: GroupKind,
    /// Logins in lower case.
    pub members: BTreeSet<String>,
    pub rights: Rights,
    pub suites: BTreeSet<String>,
    /// By alias; a function with no right and no block is absent.
    pub functions: BTreeMap<String, FunctionRights>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GroupKind {
    Ordinary,
    Admin,
    Provider,
}

/// What a user or a group holds directly.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rights {
    pub desks: BTreeSet<String>,
    pub hidden_apps: BTreeSet<String>,
    /// By table.
    pub grants: BTreeMap<String, Grant>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    /// In the order in which they were written.
    pub filters: Vec<Filter>,
    pub hidden_columns: BTreeSet<String>,
    pub export: bool,
    pub show_unlinked: bool,
    pub expires: Option<Date>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Filter {
    pub column: String,
    /// As the API spells it, such as `NOT IN`.
    pub operator: String,
    pub values: Vec<String>,
}

/// `LOJA IN 01, 02`, for short assertions.
impl std::fmt::Display for Filter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let gap = if self.values.is_empty() { "" } else { " " };
        write!(
            f,
            "{} {}{gap}{}",
            self.column,
            self.operator,
            self.values.join(", ")
        )
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Datamart {
    pub id: u64,
    pub name: String,
    pub tables: BTreeSet<String>,
    pub owners: BTreeSet<String>,
    /// By login, then by table.
    pub users: BTreeMap<String, BTreeMap<String, DatamartGrant>>,
    /// By group name, then by table.
    pub groups: BTreeMap<String, BTreeMap<String, DatamartGrant>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DatamartGrant {
    pub allowed: bool,
    pub filters: Vec<Filter>,
    pub hidden_columns: BTreeSet<String>,
    pub export: bool,
    /// In Brasília.
    pub expires: Option<Date>,
}
