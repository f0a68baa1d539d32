//! What the platform stores. This is also the shape of the state file.

mod catalog;
mod loads;
mod people;
mod tenant;

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

pub use catalog::*;
pub use loads::*;
pub use people::*;
pub use tenant::*;

pub type Id = u64;

/// The platform's clock.
pub const BRASILIA: jiff::tz::Offset = jiff::tz::offset(-3);

#[derive(Default, Serialize, Deserialize)]
pub struct Platform {
    pub ids: Ids,
    pub accounts: Accounts,
    pub tenants: Tenants,
    /// Agents that serve several tenants, by token.
    pub shared_agents: BTreeMap<String, Id>,
    /// The product line's current template, once it has moved from the default.
    pub current_template: Option<Id>,
}

/// Ids run across the platform, so no two tenants have the same ones.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ids {
    pub general: Sequence,
    /// The two kinds of desk count apart and from the same start, so their ids collide.
    pub desks: Sequence,
    pub data_desks: Sequence,
}

impl Default for Ids {
    fn default() -> Self {
        Self {
            general: Sequence(2047),
            desks: Sequence(6),
            data_desks: Sequence(6),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sequence(Id);

impl Sequence {
    pub fn take(&mut self) -> Id {
        self.0 = self.0.wrapping_add(1);
        self.0
    }
}

/// A JSON string, number or boolean, kept as it was sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a string, a number or a boolean")]
pub enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
        }
    }
}

/// The tenants, with an index for every way in which a request names one.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<Tenant>")]
pub struct Tenants {
    by_id: BTreeMap<Id, Tenant>,
    /// Sorted, so that a page is a slice.
    ids: Vec<Id>,
    by_token: HashMap<String, Id>,
    by_external_id: HashMap<String, Id>,
    by_name: HashMap<String, Id>,
}

impl Tenants {
    pub fn ids(&self) -> &[Id] {
        &self.ids
    }

    pub fn get(&self, id: Id) -> Option<&Tenant> {
        self.by_id.get(&id)
    }

    /// The name changes only through [`Self::rename`]; the token and external id never do.
    pub fn get_mut(&mut self, id: Id) -> Option<&mut Tenant> {
        self.by_id.get_mut(&id)
    }

    pub fn with_token(&self, token: &str) -> Option<Id> {
        self.by_token.get(token).copied()
    }

    pub fn with_external_id(&self, external_id: &str) -> Option<Id> {
        self.by_external_id.get(external_id).copied()
    }

    pub fn with_name(&self, name: &str) -> Option<Id> {
        self.by_name.get(name).copied()
    }

    /// The inverse of [`Tenant::key`].
    pub fn with_key(&self, key: &str) -> Option<Id> {
        self.with_external_id(key).or_else(|| self.with_name(key))
    }

    pub fn insert(&mut self, tenant: Tenant) {
        let id = tenant.id;
        if let Err(place) = self.ids.binary_search(&id) {
            self.ids.insert(place, id);
        }
        self.by_token.insert(tenant.token.clone(), id);
        self.by_name.insert(tenant.name.clone(), id);
        if let Some(external_id) = &tenant.external_id {
            self.by_external_id.insert(external_id.clone(), id);
        }
        self.by_id.insert(id, tenant);
    }

    pub fn rename(&mut self, id: Id, name: String) {
        if let Some(tenant) = self.by_id.get_mut(&id) {
            self.by_name.remove(&tenant.name);
            self.by_name.insert(name.clone(), id);
            tenant.name = name;
        }
    }

    pub fn remove(&mut self, id: Id) -> Option<Tenant> {
        let tenant = self.by_id.remove(&id)?;
        if let Ok(place) = self.ids.binary_search(&id) {
            self.ids.remove(place);
        }
        self.by_token.remove(&tenant.token);
        self.by_name.remove(&tenant.name);
        if let Some(external_id) = &tenant.external_id {
            self.by_external_id.remove(external_id);
        }
        Some(tenant)
    }
}

impl From<Vec<Tenant>> for Tenants {
    fn from(list: Vec<Tenant>) -> Self {
        let mut tenants = Self::default();
        list.into_iter().for_each(|tenant| tenants.insert(tenant));
        tenants
    }
}

impl Serialize for Tenants {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.by_id.values())
    }
}
