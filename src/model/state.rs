//! One tenant's people, groups and datamarts at one moment, by name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::mem::take;

use serde::{Deserialize, Serialize};

use super::{DatamartGrant, Functions, Login, Name, Names, Rights};

/// The API marks the admin group in no way, so it is known by name.
pub const ADMIN_GROUP: &str = "Administradores";

/// Every name in a state is a label of the tenant's [`Catalogue`](super::Catalogue).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// By label: the group's name, or `Name (id 34)` where several groups share it.
    pub groups: BTreeMap<Name, Group>,
    pub users: BTreeMap<Login, User>,
    pub datamarts: BTreeMap<Name, Datamart>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub name: Name,
    pub kind: GroupKind,
    pub rights: Rights,
    /// `None` where they are not managed, and so not read.
    pub functions: Option<Functions>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupKind {
    Ordinary,
    Admin,
    /// An id on a user that the group list lacks. Its rights are unknown.
    Provider,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub name: Option<Name>,
    /// Labels of [`State::groups`], the admin and provider groups included.
    pub groups: Names,
    pub rights: Rights,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Datamart {
    /// Only in a plan: the name that the console gave it, where its label is the declared one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_to: Option<Name>,
    pub tables: Names,
    pub owners: BTreeSet<Login>,
    /// By holder and table.
    #[serde(serialize_with = "as_list", deserialize_with = "from_list")]
    pub grants: DatamartGrants,
}

pub type DatamartGrants = BTreeMap<(Holder, Name), DatamartGrant>;

/// A key of a JSON object cannot be a pair.
fn as_list<S: serde::Serializer>(grants: &DatamartGrants, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(grants)
}

fn from_list<'de, D: serde::Deserializer<'de>>(from: D) -> Result<DatamartGrants, D::Error> {
    Vec::deserialize(from).map(BTreeMap::from_iter)
}

impl User {
    /// The holders whose grants reach this person: their groups, and then they themselves.
    pub fn holders(&self, login: &Login) -> impl Iterator<Item = Holder> {
        let groups = self.groups.iter().cloned().map(Holder::Group);
        groups.chain([Holder::User(login.clone())])
    }
}

/// Who holds a grant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Group(Name),
    User(Login),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HolderKind {
    Group,
    User,
}

impl HolderKind {
    pub const BOTH: [Self; 2] = [Self::Group, Self::User];
}

impl Holder {
    pub fn kind(&self) -> HolderKind {
        match self {
            Self::Group(_) => HolderKind::Group,
            Self::User(_) => HolderKind::User,
        }
    }

    pub fn group(&self) -> Option<&Name> {
        match self {
            Self::Group(label) => Some(label),
            Self::User(_) => None,
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group(name) => write!(f, "group {name}"),
            Self::User(login) => write!(f, "user {login}"),
        }
    }
}

impl State {
    pub fn rights(&self, holder: &Holder) -> Option<&Rights> {
        match holder {
            Holder::Group(label) => self.groups.get(label).map(|group| &group.rights),
            Holder::User(login) => self.users.get(login).map(|user| &user.rights),
        }
    }

    pub fn rights_mut(&mut self, holder: &Holder) -> Option<&mut Rights> {
        match holder {
            Holder::Group(label) => self.groups.get_mut(label).map(|group| &mut group.rights),
            Holder::User(login) => self.users.get_mut(login).map(|user| &mut user.rights),
        }
    }

    /// Gives groups new labels, wherever they are named. `new_labels` is by old label.
    pub fn relabel_groups(&mut self, new_labels: &BTreeMap<&Name, &Name>) {
        if new_labels.is_empty() {
            return;
        }
        let new = |label: Name| new_labels.get(&label).map_or(label, |new| (*new).clone());
        let groups = take(&mut self.groups).into_iter();
        self.groups = groups.map(|(label, group)| (new(label), group)).collect();
        for user in self.users.values_mut() {
            user.groups = take(&mut user.groups).into_iter().map(new).collect();
        }
        for datamart in self.datamarts.values_mut() {
            let grants = take(&mut datamart.grants).into_iter();
            let grants = grants.map(|((holder, table), grant)| match holder {
                Holder::Group(label) => ((Holder::Group(new(label)), table), grant),
                user => ((user, table), grant),
            });
            datamart.grants = grants.collect();
        }
    }

    pub fn is_ordinary(&self, label: &Name) -> bool {
        self.groups.get(label).map(|group| group.kind) == Some(GroupKind::Ordinary)
    }

    /// The groups of `user` that a write can give or take away.
    pub fn ordinary_groups(&self, user: &User) -> Names {
        let ordinary = user.groups.iter().filter(|label| self.is_ordinary(label));
        ordinary.cloned().collect()
    }

    /// The rights of every group, then of every user.
    pub fn holders(&self) -> impl Iterator<Item = (Holder, &Rights)> {
        let groups = self.groups.iter();
        let users = self.users.iter();
        groups
            .map(|(label, group)| (Holder::Group(label.clone()), &group.rights))
            .chain(users.map(|(login, user)| (Holder::User(login.clone()), &user.rights)))
    }

    pub fn is_admin(&self, user: &User) -> bool {
        let mut groups = user.groups.iter().filter_map(|g| self.groups.get(g));
        groups.any(|group| group.kind == GroupKind::Admin)
    }
}
