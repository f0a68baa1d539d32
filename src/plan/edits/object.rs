//! A person, a group or a datamart, as the unit that is edited, held and copied between states.

use std::collections::BTreeMap;
use std::fmt;

use itertools::chain;

use crate::model::{Holder, Login, Name, RiskObject, State};
use crate::plan::{Change, Kind};

/// What can be edited in the console.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Object {
    Group(Name),
    User(Login),
    Datamart(Name),
}

impl Change {
    /// `None` for a change to the tenant or its settings.
    pub fn target(&self) -> Option<Object> {
        match self.kind {
            Kind::Group => Some(Object::Group(self.name.clone())),
            Kind::User => Some(Object::User(self.name.as_str().into())),
            Kind::Datamart => Some(Object::Datamart(self.name.clone())),
            Kind::Tenant | Kind::Variable | Kind::Credential => None,
        }
    }
}

impl Object {
    pub fn holder(&self) -> Option<Holder> {
        match self {
            Self::Group(label) => Some(Holder::Group(label.clone())),
            Self::User(login) => Some(Holder::User(login.clone())),
            Self::Datamart(_) => None,
        }
    }

    pub(super) fn login(&self) -> Option<&Login> {
        match self {
            Self::User(login) => Some(login),
            Self::Group(_) | Self::Datamart(_) => None,
        }
    }

    pub(super) fn at_risk(object: RiskObject) -> Option<Self> {
        match object {
            RiskObject::Group(label) => Some(Self::Group(label)),
            RiskObject::User(login) => Some(Self::User(login)),
            RiskObject::Datamart(label) => Some(Self::Datamart(label)),
            RiskObject::Variable(_) | RiskObject::Table(_) => None,
        }
    }

    pub(super) fn all_in(state: &State) -> impl Iterator<Item = Self> {
        chain!(
            state.groups.keys().cloned().map(Self::Group),
            state.users.keys().cloned().map(Self::User),
            state.datamarts.keys().cloned().map(Self::Datamart),
        )
    }

    pub fn is_in(&self, state: &State) -> bool {
        match self {
            Self::Group(label) => state.groups.contains_key(label),
            Self::User(login) => state.users.contains_key(login),
            Self::Datamart(label) => state.datamarts.contains_key(label),
        }
    }

    pub fn is_same_in(&self, one: &State, other: &State) -> bool {
        match self {
            Self::Group(label) => one.groups.get(label) == other.groups.get(label),
            Self::User(login) => one.users.get(login) == other.users.get(login),
            Self::Datamart(label) => one.datamarts.get(label) == other.datamarts.get(label),
        }
    }
}

/// Makes `object` in one state what it is in another, which may be absent.
pub(super) fn copy(object: &Object, from: &State, to: &mut State) {
    fn entry<K: Ord + Clone, T: Clone>(key: &K, from: &BTreeMap<K, T>, to: &mut BTreeMap<K, T>) {
        match from.get(key) {
            Some(value) => to.insert(key.clone(), value.clone()),
            None => to.remove(key),
        };
    }
    match object {
        Object::Group(label) => entry(label, &from.groups, &mut to.groups),
        Object::User(login) => entry(login, &from.users, &mut to.users),
        Object::Datamart(label) => entry(label, &from.datamarts, &mut to.datamarts),
    }
}

impl From<Holder> for Object {
    fn from(holder: Holder) -> Self {
        match holder {
            Holder::Group(label) => Self::Group(label),
            Holder::User(login) => Self::User(login),
        }
    }
}

impl From<Object> for RiskObject {
    fn from(object: Object) -> Self {
        match object {
            Object::Group(label) => Self::Group(label),
            Object::User(login) => Self::User(login),
            Object::Datamart(label) => Self::Datamart(label),
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group(label) => write!(f, "group {label}"),
            Self::User(login) => write!(f, "user {login}"),
            Self::Datamart(label) => write!(f, "datamart {label}"),
        }
    }
}
