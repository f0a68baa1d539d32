//! One side of a comparison: a state, indexed so that all that reaches a person is at hand.

use foldhash::HashMap;
use itertools::Itertools;
use jiff::civil::Date;

use crate::model::{
    DatamartGrant, Group, GroupKind, Holder, Login, Name, Names, Rights, State, User,
};

/// One datamart grant's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GrantKey<'a> {
    pub datamart: &'a Name,
    pub holder: &'a Holder,
    pub table: &'a Name,
}

impl GrantKey<'_> {
    /// Whether this is a user's own grant, and `other` a group's that it may take the place of.
    pub fn may_replace(&self, other: &GrantKey) -> bool {
        (self.datamart, self.table) == (other.datamart, other.table)
            && self.holder.group().is_none()
            && other.holder.group().is_some()
    }
}

/// One object with another value than it has in the state: "with only this write done".
#[derive(Clone, Copy)]
pub enum Swap<'a> {
    Nothing,
    Group(&'a Name, &'a Rights),
    Grant(GrantKey<'a>, Option<&'a DatamartGrant>),
}

type Held<'a> = (GrantKey<'a>, &'a DatamartGrant);

pub struct Side<'a> {
    pub state: &'a State,
    groups: HashMap<&'a Name, &'a Group>,
    admin_groups: Vec<&'a Name>,
    of_groups: HashMap<&'a Name, Vec<Held<'a>>>,
    of_users: HashMap<&'a Login, Vec<Held<'a>>>,
    owned: HashMap<&'a Login, Vec<(&'a Name, &'a Names)>>,
}

impl<'a> Side<'a> {
    pub fn new(state: &'a State) -> Self {
        let admins = state
            .groups
            .iter()
            .filter(|(_, group)| group.kind == GroupKind::Admin);
        let mut side = Self {
            admin_groups: admins.map(|(label, _)| label).collect(),
            state,
            groups: state.groups.iter().collect(),
            of_groups: HashMap::default(),
            of_users: HashMap::default(),
            owned: HashMap::default(),
        };
        for (label, datamart) in &state.datamarts {
            for owner in &datamart.owners {
                let owned = side.owned.entry(owner).or_default();
                owned.push((label, &datamart.tables));
            }
        }
        for held in Self::datamart_grants(state) {
            match held.0.holder {
                Holder::Group(label) => side.of_groups.entry(label).or_default().push(held),
                Holder::User(login) => side.of_users.entry(login).or_default().push(held),
            }
        }
        side
    }

    /// Every datamart grant of a state, in the order of their keys.
    pub fn datamart_grants(state: &'a State) -> impl Iterator<Item = Held<'a>> {
        state.datamarts.iter().flat_map(|(datamart, content)| {
            content.grants.iter().map(move |((holder, table), grant)| {
                let key = GrantKey {
                    datamart,
                    holder,
                    table,
                };
                (key, grant)
            })
        })
    }

    pub fn is_admin(&self, user: &User) -> bool {
        self.admin_groups
            .iter()
            .any(|label| user.groups.contains(*label))
    }

    pub fn groups_of(&self, user: &'a User) -> impl Iterator<Item = (&'a Name, &'a Group)> {
        let labels = user.groups.iter();
        labels.filter_map(|label| Some((label, *self.groups.get(label)?)))
    }

    /// The person's own rights (under `None`), then their groups'.
    pub fn rights_of(
        &self,
        user: &'a User,
    ) -> impl Iterator<Item = (Option<&'a Name>, &'a Rights)> {
        let groups = self.groups_of(user);
        let groups = groups.map(|(label, group)| (Some(label), &group.rights));
        [(None, &user.rights)].into_iter().chain(groups)
    }

    /// The datamarts that the person owns, each with its tables.
    pub fn owned_by(&self, login: &Login) -> impl Iterator<Item = (&'a Name, &'a Names)> {
        self.owned.get(login).into_iter().flatten().copied()
    }

    /// The days after `today` on which one of the person's grants stops holding, in order.
    pub fn later_days(&self, login: &Login, user: &'a User, today: Date) -> Vec<Date> {
        let tables = self
            .rights_of(user)
            .filter_map(|(_, rights)| rights.tables.known());
        let in_datamarts = self.grants_of(login, user).map(|(_, held)| &held.grant);
        let grants = tables
            .flat_map(|tables| tables.values())
            .chain(in_datamarts);
        let days = grants.filter_map(|grant| grant.expires?.tomorrow().ok());
        days.filter(|day| *day > today).sorted().dedup().collect()
    }

    /// The datamart grants of the person and of their groups.
    pub fn grants_of(&self, login: &Login, user: &'a User) -> impl Iterator<Item = Held<'a>> {
        let groups = user.groups.iter();
        let groups = groups.filter_map(|label| self.of_groups.get(label));
        groups.chain(self.of_users.get(login)).flatten().copied()
    }
}
