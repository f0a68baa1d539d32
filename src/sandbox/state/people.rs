//! Accounts, memberships, groups, datamarts and the grants that they hold.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Id, Scalar};

/// The vendor's staff: an administrator of every tenant, and a member of its hidden group.
pub const SUPPORT: Id = 1;
pub const CONSULTANT: Id = 2;

/// A person, who belongs to the platform and not to a tenant.
#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub id: Id,
    pub login: String,
    pub name: String,
    pub password: Option<String>,
}

#[derive(Deserialize)]
#[serde(from = "Vec<Account>")]
pub struct Accounts {
    by_id: BTreeMap<Id, Account>,
    by_login: HashMap<String, Id>,
}

impl Accounts {
    pub fn get(&self, id: Id) -> Option<&Account> {
        self.by_id.get(&id)
    }

    /// The account that is spelled so or, failing that, one that differs only in case.
    pub fn with_login(&self, login: &str) -> Option<Id> {
        let exact = self.by_login.get(login);
        exact
            .or_else(|| self.by_login.get(&login.to_lowercase()))
            .copied()
    }

    pub fn insert(&mut self, account: Account) {
        self.by_login.insert(account.login.clone(), account.id);
        let lower = account.login.to_lowercase();
        self.by_login.entry(lower).or_insert(account.id);
        self.by_id.insert(account.id, account);
    }

    pub fn rename(&mut self, id: Id, name: String) {
        if let Some(account) = self.by_id.get_mut(&id) {
            account.name = name;
        }
    }
}

impl Default for Accounts {
    fn default() -> Self {
        let staff = [
            (SUPPORT, "suporte@suaempresa.com.br", "Suporte"),
            (CONSULTANT, "consultor@suaempresa.com.br", "Consultor"),
        ];
        let account = |(id, login, name): (Id, &str, &str)| Account {
            id,
            login: login.into(),
            name: name.into(),
            password: None,
        };
        Vec::from(staff.map(account)).into()
    }
}

impl From<Vec<Account>> for Accounts {
    fn from(list: Vec<Account>) -> Self {
        let mut accounts = Self {
            by_id: BTreeMap::new(),
            by_login: HashMap::new(),
        };
        list.into_iter()
            .for_each(|account| accounts.insert(account));
        accounts
    }
}

impl Serialize for Accounts {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.by_id.values())
    }
}

/// An account's link to one tenant.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Member {
    /// May hold deleted groups, so that deleting one does not visit every member.
    pub groups: BTreeSet<Id>,
    pub rights: Rights,
    pub last_login: Option<Timestamp>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    pub rights: Rights,
    pub suites: BTreeSet<String>,
    pub functions: BTreeMap<String, FunctionRights>,
}

impl Group {
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }
}

/// What a group may do with one function of the product.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FunctionRights {
    pub read: bool,
    pub create: bool,
    pub update: bool,
    pub delete: bool,
    pub publish: bool,
    pub is_blocked: bool,
}

/// What a user or a group holds directly.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rights {
    pub desks: BTreeSet<Id>,
    pub hidden_apps: BTreeSet<Id>,
    /// At most one per table. A list, because a map costs a kilobyte for its first entry.
    pub grants: Vec<Grant>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub table: Id,
    pub filters: Vec<Filter<Id>>,
    pub hidden_columns: Vec<Id>,
    pub export: bool,
    pub show_unlinked: bool,
    pub expires: Option<Date>,
}

/// A row filter. Table grants know the column by id, datamart grants by name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Filter<Column> {
    pub column: Column,
    pub operator: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Operand>,
}

impl<Column> Filter<Column> {
    pub fn values(&self) -> &[Scalar] {
        match &self.value {
            None => &[],
            Some(Operand::One(value)) => std::slice::from_ref(value),
            Some(Operand::Many(values)) => values,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "a value or a list of values")]
pub enum Operand {
    One(Scalar),
    Many(Vec<Scalar>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Datamart {
    pub name: String,
    pub tables: BTreeSet<Id>,
    pub owners: BTreeSet<Id>,
    pub users: DatamartGrants,
    pub groups: DatamartGrants,
}

/// By holder, then by table.
pub type DatamartGrants = BTreeMap<Id, BTreeMap<Id, DatamartGrant>>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DatamartGrant {
    pub allowed: bool,
    pub export: bool,
    pub expires: Option<Timestamp>,
    pub hidden_columns: Vec<String>,
    pub filters: Vec<Filter<String>>,
}
