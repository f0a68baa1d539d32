//! What differs between the two states.

use itertools::{EitherOrBoth, Itertools};

use super::change::Action;
use super::resolve::Resolved;
use crate::access::{GrantKey, Side};
use crate::model::{Datamart, DatamartGrant, Group, Login, Name, State, User};

/// One thing before and after; `None` where it does not exist.
pub(super) struct Pair<'a, K, T> {
    pub key: K,
    pub old: Option<&'a T>,
    pub new: Option<&'a T>,
}

/// Joins two lists that are sorted by key.
pub(super) fn pairs<'a, K: Ord, T: 'a>(
    old: impl IntoIterator<Item = (K, &'a T)>,
    new: impl IntoIterator<Item = (K, &'a T)>,
) -> impl Iterator<Item = Pair<'a, K, T>> {
    let joined = old.into_iter().merge_join_by(new, |a, b| a.0.cmp(&b.0));
    joined.map(|entry| {
        let (key, old, new) = match entry {
            EitherOrBoth::Both((key, old), (_, new)) => (key, Some(old), Some(new)),
            EitherOrBoth::Left((key, old)) => (key, Some(old), None),
            EitherOrBoth::Right((key, new)) => (key, None, Some(new)),
        };
        Pair { key, old, new }
    })
}

fn differing<'a, K: Ord, T: PartialEq + 'a, I: IntoIterator<Item = (K, &'a T)>>(
    old: I,
    new: I,
) -> Vec<Pair<'a, K, T>> {
    pairs(old, new).filter(Pair::differs).collect()
}

impl<K, T: PartialEq> Pair<'_, K, T> {
    pub fn differs(&self) -> bool {
        self.old != self.new
    }

    pub fn action(&self) -> Action {
        match (self.old, self.new) {
            (None, _) => Action::Create,
            (_, None) => Action::Delete,
            _ => Action::Update,
        }
    }
}

/// Everything that differs, each list in name order.
pub(super) struct Touched<'a> {
    pub groups: Vec<Pair<'a, &'a Name, Group>>,
    pub users: Vec<Pair<'a, &'a Login, User>>,
    pub datamarts: Vec<Pair<'a, &'a Name, Datamart>>,
    pub grants: Vec<Pair<'a, GrantKey<'a>, DatamartGrant>>,
}

impl<'a> Touched<'a> {
    pub fn between(before: &'a State, after: &'a State) -> Self {
        Self {
            groups: differing(&before.groups, &after.groups),
            users: differing(&before.users, &after.users),
            datamarts: differing(&before.datamarts, &after.datamarts),
            grants: differing(Side::datamart_grants(before), Side::datamart_grants(after)),
        }
    }

    /// The groups that were there and whose members will get something else from them.
    pub fn regranted_groups(&self) -> impl Iterator<Item = &Pair<'a, &'a Name, Group>> {
        self.groups.iter().filter(|pair| {
            pair.old
                .is_some_and(|old| pair.new.is_none_or(|new| new.rights != old.rights))
        })
    }

    /// The users who need a write.
    pub fn written_users(
        &self,
        resolved: &Resolved,
    ) -> impl Iterator<Item = &Pair<'a, &'a Login, User>> {
        self.users.iter().filter(|pair| is_written(resolved, pair))
    }

    pub fn changes_access(&self) -> bool {
        self.regranted_groups().next().is_some() || self.users.iter().any(changes_access)
    }
}

pub(super) fn changes_access<K>(pair: &Pair<K, User>) -> bool {
    pair.old.map(|u| (&u.groups, &u.rights)) != pair.new.map(|u| (&u.groups, &u.rights))
}

/// Whether the user needs a write. Losing a group that is deleted needs none unless it is declared.
fn is_written(resolved: &Resolved, pair: &Pair<&Login, User>) -> bool {
    let (Some(old), Some(new)) = (pair.old, pair.new) else {
        return true;
    };
    old.name != new.name
        || old.rights != new.rights
        || (old.groups != new.groups && resolved.owns_membership(pair.key))
}
