//! A tenant as it was seen, in the shape in which it is stored.
//!
//! Groups and datamarts go by id, so that a rename changes one entry. A datamart's grants are kept
//! with their holders, so that a change to one person is one small entry.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{EitherOrBoth, Itertools, chain};
use serde::{Deserialize, Serialize};

use crate::model::{
    Datamart, DatamartGrant, DatamartId, Functions, Grants, Group, GroupId, GroupKind, Holder, Ids,
    LiveTenant, Login, Name, Names, Product, Rights, SortedSet, State, TenantContents, Trust, User,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Seen {
    pub about: Option<About>,
    /// `None` until the tenant is read whole. Until then, only the logins of `users` are known.
    pub product: Option<Product>,
    pub users: BTreeMap<Login, SeenUser>,
    pub groups: BTreeMap<GroupId, SeenGroup>,
    /// `None` until they are read.
    pub datamarts: Option<BTreeMap<DatamartId, SeenDatamart>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct About {
    pub name: Name,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Active,
    Inactive,
    Deleted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SeenUser {
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub groups: SortedSet<GroupId>,
    #[serde(skip_serializing_if = "is_default")]
    pub holds: Holdings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SeenGroup {
    pub label: Name,
    pub name: Name,
    pub kind: GroupKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub holds: Holdings,
    /// `None` until they are read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub functions: Option<Functions>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Holdings {
    #[serde(skip_serializing_if = "is_default")]
    pub desks: Names,
    #[serde(skip_serializing_if = "is_default")]
    pub hide_apps: Names,
    #[serde(skip_serializing_if = "is_default")]
    pub tables: Grants,
    /// The API did not show `tables`, so they are as they were last sent.
    #[serde(skip_serializing_if = "is_default")]
    pub from_receipt: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub datamarts: BTreeMap<DatamartId, BTreeMap<Name, DatamartGrant>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SeenDatamart {
    pub label: Name,
    pub tables: Names,
    pub owners: BTreeSet<Login>,
}

/// The new value of each entry that differs, and `None` for one that is gone.
pub(super) type Changed<K, V> = BTreeMap<K, Option<V>>;

/// What differs from the line before. Each value is whole, so that a line means the same after a
/// merge has put other lines in front of it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SeenChanges {
    #[serde(skip_serializing_if = "is_default")]
    pub about: Option<About>,
    #[serde(skip_serializing_if = "is_default")]
    pub product: Option<Product>,
    #[serde(skip_serializing_if = "is_default")]
    pub groups: Changed<GroupId, SeenGroup>,
    #[serde(skip_serializing_if = "is_default")]
    pub users: Changed<Login, SeenUser>,
    /// Empty at the first read of a tenant that has none.
    #[serde(skip_serializing_if = "is_default")]
    pub datamarts: Option<Changed<DatamartId, SeenDatamart>>,
}

impl SeenChanges {
    /// Whether it comes from a read of the whole tenant. A list of logins says nothing of anyone's
    /// access.
    pub fn is_of_whole_read(&self) -> bool {
        self.product.is_some()
            || !self.groups.is_empty()
            || (self.users.values().flatten()).any(|user| *user != SeenUser::unread())
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(super) fn changed<K: Ord + Clone, V: PartialEq + Clone>(
    old: &BTreeMap<K, V>,
    new: &BTreeMap<K, V>,
) -> Changed<K, V> {
    let joined = old.iter().merge_join_by(new, |a, b| a.0.cmp(b.0));
    let entries = joined.filter_map(|entry| match entry {
        EitherOrBoth::Both(old, new) if old == new => None,
        EitherOrBoth::Both(_, (key, new)) | EitherOrBoth::Right((key, new)) => {
            Some((key.clone(), Some(new.clone())))
        }
        EitherOrBoth::Left((key, _)) => Some((key.clone(), None)),
    });
    entries.collect()
}

pub(super) fn update<K: Ord, V>(
    entries: &mut BTreeMap<K, V>,
    changes: impl IntoIterator<Item = (K, Option<V>)>,
) {
    for (key, value) in changes {
        match value {
            Some(value) => entries.insert(key, value),
            None => entries.remove(&key),
        };
    }
}

impl About {
    pub fn of(live: &LiveTenant) -> Self {
        Self {
            name: live.name.clone(),
            status: match live.active {
                true => Status::Active,
                false => Status::Inactive,
            },
        }
    }
}

impl SeenUser {
    /// Someone of whom only the login was read.
    pub fn unread() -> Self {
        let mut user = Self::default();
        user.holds.tables = Grants::Unknown;
        user
    }
}

impl Holdings {
    pub fn take_tables(&mut self, from: &Self) {
        (self.tables, self.from_receipt) = (from.tables.clone(), from.from_receipt);
    }

    fn rights(&self) -> Rights {
        Rights {
            desks: self.desks.clone(),
            hide_apps: self.hide_apps.clone(),
            tables: self.tables.clone(),
        }
    }
}

/// The label of each group and datamart that a state is to have.
pub(super) struct Labels {
    pub groups: BTreeMap<GroupId, Name>,
    pub datamarts: BTreeMap<DatamartId, Name>,
}

impl Seen {
    pub fn of(about: About, contents: &TenantContents) -> Self {
        let (state, ids) = (&contents.state, &contents.ids);
        let datamarts = state.datamarts.iter();
        let datamarts = datamarts.filter_map(|(l, one)| Some((ids.datamart(l).ok()?, l, one)));
        let mut granted = BTreeMap::<&Holder, BTreeMap<_, BTreeMap<_, _>>>::new();
        for (id, _, datamart) in datamarts.clone() {
            for ((holder, table), grant) in &datamart.grants {
                let grants = granted.entry(holder).or_default().entry(id).or_default();
                grants.insert(table.clone(), grant.clone());
            }
        }
        let holdings = |holder: Holder, rights: &Rights| Holdings {
            desks: rights.desks.clone(),
            hide_apps: rights.hide_apps.clone(),
            tables: rights.tables.clone(),
            from_receipt: contents.from_receipt.contains_key(&holder),
            datamarts: granted.get(&holder).cloned().unwrap_or_default(),
        };
        let users = state.users.iter().map(|(login, user)| {
            let user = SeenUser {
                name: user.name.clone(),
                groups: user.groups.iter().flat_map(|g| ids.group(g)).collect(),
                holds: holdings(Holder::User(login.clone()), &user.rights),
            };
            (login.clone(), user)
        });
        let groups = state.groups.iter().filter_map(|(label, group)| {
            let group = SeenGroup {
                label: label.clone(),
                name: group.name.clone(),
                kind: group.kind,
                holds: holdings(Holder::Group(label.clone()), &group.rights),
                functions: group.functions.clone(),
            };
            Some((ids.group(label).ok()?, group))
        });
        let datamarts = datamarts.map(|(id, label, datamart)| {
            let datamart = SeenDatamart {
                label: label.clone(),
                tables: datamart.tables.clone(),
                owners: datamart.owners.clone(),
            };
            (id, datamart)
        });
        let mut seen = Self {
            about: Some(about),
            product: Some(Product::of(&contents.catalogue)),
            users: users.collect(),
            groups: groups.collect(),
            datamarts: contents.has_datamarts.then(|| datamarts.collect()),
        };
        seen.drop_unlisted_groups();
        seen
    }

    /// Grows when the logins are first read, and again when the tenant is first read whole.
    pub fn extent(&self) -> u8 {
        match self.product {
            Some(_) => 2,
            None => (!self.users.is_empty()).into(),
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.about.as_ref().map(|about| about.status) == Some(Status::Deleted)
    }

    /// Calls `change` for each user and group that both have, with what `other` holds for them.
    pub fn each_holder(&mut self, other: &Self, mut change: impl FnMut(&mut Holdings, &Holdings)) {
        let users = (self.users.iter_mut())
            .filter_map(|(login, user)| Some((&mut user.holds, &other.users.get(login)?.holds)));
        let groups = (self.groups.iter_mut())
            .filter_map(|(id, group)| Some((&mut group.holds, &other.groups.get(id)?.holds)));
        chain(users, groups).for_each(|(ours, theirs)| change(ours, theirs));
    }

    /// Takes from `other` the datamarts and the function rights that were not read here.
    pub fn fill_unread(&mut self, other: &Self) {
        if self.datamarts.is_none() && other.datamarts.is_some() {
            self.datamarts.clone_from(&other.datamarts);
            self.each_holder(other, |ours, theirs| {
                ours.datamarts.clone_from(&theirs.datamarts);
            });
            self.drop_dangling();
        }
        for (id, group) in &mut self.groups {
            if let (None, Some(theirs)) = (&group.functions, other.groups.get(id)) {
                group.functions.clone_from(&theirs.functions);
            }
        }
    }

    /// A deleted group loses its members, and a person who is removed owns no datamart.
    pub fn drop_dangling(&mut self) {
        for user in self.users.values_mut() {
            user.groups.retain(|id| self.groups.contains_key(id));
        }
        for datamart in self.datamarts.iter_mut().flat_map(BTreeMap::values_mut) {
            (datamart.owners).retain(|login| self.users.contains_key(login));
        }
        self.drop_unlisted_groups();
    }

    /// A provider's group is known only through its members, so it goes with the last of them.
    fn drop_unlisted_groups(&mut self) {
        let joined: BTreeSet<_> = self.users.values().flat_map(|user| &user.groups).collect();
        (self.groups).retain(|id, group| group.kind != GroupKind::Provider || joined.contains(id));
    }

    pub fn changes_to(&self, new: &Self) -> SeenChanges {
        let datamarts = (new.datamarts.as_ref()).filter(|_| self.datamarts != new.datamarts);
        let none = BTreeMap::new();
        SeenChanges {
            about: new.about.clone().filter(|_| self.about != new.about),
            product: new.product.clone().filter(|_| self.product != new.product),
            groups: changed(&self.groups, &new.groups),
            users: changed(&self.users, &new.users),
            datamarts: datamarts.map(|new| changed(self.datamarts.as_ref().unwrap_or(&none), new)),
        }
    }

    pub fn apply(&mut self, changes: SeenChanges) {
        let SeenChanges {
            about,
            product,
            groups,
            users,
            datamarts,
        } = changes;
        self.about = about.or(self.about.take());
        self.product = product.or(self.product.take());
        update(&mut self.groups, groups);
        update(&mut self.users, users);
        if let Some(datamarts) = datamarts {
            update(self.datamarts.get_or_insert_default(), datamarts);
        }
    }

    /// The part of the tenant that has these people, and the groups and datamarts of `labels`.
    pub fn state<'a>(&self, logins: impl Iterator<Item = &'a Login>, labels: &Labels) -> State {
        let mut state = State::default();
        for (id, seen) in self.datamarts.iter().flatten() {
            let datamart = Datamart {
                tables: seen.tables.clone(),
                owners: seen.owners.clone(),
                ..Datamart::default()
            };
            let label = labels.datamarts.get(id).cloned();
            state.datamarts.extend(label.zip(Some(datamart)));
        }
        let mut add_grants = |holder: Holder, holds: &Holdings| {
            for (id, grants) in &holds.datamarts {
                let label = labels.datamarts.get(id);
                if let Some(datamart) = label.and_then(|label| state.datamarts.get_mut(label)) {
                    let keys = grants.keys().map(|table| (holder.clone(), table.clone()));
                    datamart.grants.extend(keys.zip(grants.values().cloned()));
                }
            }
        };
        for (id, label) in &labels.groups {
            if let Some(seen) = self.groups.get(id) {
                add_grants(Holder::Group(label.clone()), &seen.holds);
                let group = Group {
                    name: seen.name.clone(),
                    kind: seen.kind,
                    rights: seen.holds.rights(),
                    functions: seen.functions.clone(),
                };
                state.groups.insert(label.clone(), group);
            }
        }
        for (login, seen) in logins.filter_map(|login| self.users.get_key_value(login)) {
            add_grants(Holder::User(login.clone()), &seen.holds);
            let groups = seen.groups.iter().filter(|id| self.groups.contains_key(id));
            let groups = groups.filter_map(|id| labels.groups.get(id));
            let user = User {
                name: seen.name.clone(),
                groups: groups.cloned().collect(),
                rights: seen.holds.rights(),
            };
            state.users.insert(login.clone(), user);
        }
        state
    }

    /// `None` if the tenant was never read whole.
    pub fn contents(&self) -> Option<TenantContents> {
        let (groups, datamarts) = (self.groups.iter(), self.datamarts.iter().flatten());
        let labels = Labels {
            groups: distinct(groups.map(|(id, group)| (*id, &group.label))),
            datamarts: distinct(datamarts.map(|(id, datamart)| (*id, &datamart.label))),
        };
        let users = self.users.iter();
        let users = users.map(|(login, user)| (Holder::User(login.clone()), &user.holds));
        let groups = self.groups.values().zip(labels.groups.values());
        let groups = groups.map(|(group, label)| (Holder::Group(label.clone()), &group.holds));
        let recalled = chain(users, groups).filter(|(_, holds)| holds.from_receipt);
        Some(TenantContents {
            catalogue: self.product.as_ref()?.catalogue(),
            state: self.state(self.users.keys(), &labels),
            has_datamarts: self.datamarts.is_some(),
            from_receipt: recalled.map(|(holder, _)| (holder, Trust::Stale)).collect(),
            ids: Ids {
                groups: labels.groups.into_iter().map(|(id, l)| (l, id)).collect(),
                datamarts: (labels.datamarts.into_iter().map(|(id, l)| (l, id))).collect(),
                ..Ids::default()
            },
            ..TenantContents::default()
        })
    }
}

/// Gives each id the first label that is listed for it. Where an earlier id has that label, as
/// when a group is deleted and another takes its name, the id is added to it.
pub(super) fn distinct<'a, I: Ord + std::fmt::Display>(
    labelled: impl Iterator<Item = (I, &'a Name)>,
) -> BTreeMap<I, Name> {
    let (mut labels, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for (id, label) in labelled {
        labels
            .entry(id)
            .or_insert_with_key(|id| match taken.insert(label) {
                true => label.clone(),
                false => format!("{label} (id {id})").into(),
            });
    }
    labels
}
