//! When someone stops being limited, judged by its effect and not by the shape of the edit.

use foldhash::{HashMap, HashSet};

use super::rows::on_column;
use super::side::Side;
use super::truth::Truth;
use super::view::{TableView, View, Viewer};
use crate::model::{Filter, Grants, Login, Name, Protect, Rights, User};

pub enum LostLimit<'a> {
    /// They lose their filter on these tables.
    Filter(Vec<&'a Name>),
    /// They reach new data, and are limited on no table.
    Arrival,
    /// These tables are new to them, and their filters on them expire.
    ArrivalWithExpiry(Vec<&'a Name>),
    /// They leave these groups, whose grants are unknown and so may have held their filter.
    UnreadableGroups(Vec<&'a Name>),
}

impl LostLimit<'_> {
    pub fn is_arrival(&self) -> bool {
        matches!(self, Self::Arrival | Self::ArrivalWithExpiry(_))
    }
}

/// Whether `a` filters by a column that `b` does not.
fn has_other_column(a: &TableView, b: &TableView) -> bool {
    let is_in_b = |filter: &&Filter| !on_column(&b.filters, &filter.column).is_empty();
    !a.filters.iter().all(is_in_b)
}

impl<'a> Viewer<'a> {
    /// The tables that they still reach, and on which they lose their filter: they stop being
    /// limited and may see more rows, or a column stops filtering and no other starts.
    pub fn unfiltered(&mut self, before: &View<'a>, after: &View<'a>) -> Vec<&'a Name> {
        let loses_filter = |label: &&Name| {
            let mut readings = before.readings(after);
            readings.any(|(before, after)| self.loses_filter(before, after, label))
        };
        before
            .granted_tables()
            .filter(|_| !after.admin)
            .filter(loses_filter)
            .collect()
    }

    fn loses_filter(&mut self, before: &View<'a>, after: &View<'a>, label: &Name) -> bool {
        let (Some(old), Some(new), Some(table)) = (
            before.granted_on(label),
            self.table(after, label),
            self.catalogue.tables.get(label),
        ) else {
            return false;
        };
        let seen = (!old.blocked).then_some(&old.view);
        let drops_a_column =
            seen.is_some_and(|old| has_other_column(old, &new) && !has_other_column(&new, old));
        // Filters that cannot be worked out may well have left no row.
        let was_limited = old.is_limited() || old.view.any_row == Truth::Maybe;
        (drops_a_column && new.any_row != Truth::No)
            || (was_limited
                && !new.is_limited()
                && self.rows_gained(seen, Some(&new), table) != Truth::No)
    }

    /// Whether they reach a table that they did not, and are limited on none.
    pub fn arrives_unlimited(&self, before: &View<'a>, after: &View<'a>) -> bool {
        let reaches_more = |before, after| {
            let is_new = |(label, _)| {
                self.table(before, label).is_none() && self.table(after, label).is_some()
            };
            self.tables_of(before, after).any(is_new)
                || (after.has_desk()
                    && !before.has_desk()
                    && self.other_tables(before, after).is_some())
        };
        let is_sure = before.is_certain() && after.is_certain() && !after.admin;
        is_sure
            && before
                .readings(after)
                .any(|(before, after)| !after.is_limited() && reaches_more(before, after))
    }

    /// How they stop being limited on the day of `before` and `after`, if they do. `today` is their
    /// view right after the change.
    pub fn lost_limit(
        &mut self,
        today: &View<'a>,
        before: &View<'a>,
        after: &View<'a>,
    ) -> Option<LostLimit<'a>> {
        let tables = self.unfiltered(before, after);
        if !tables.is_empty() {
            return Some(LostLimit::Filter(tables));
        }
        if self.arrives_unlimited(before, after) {
            return Some(LostLimit::Arrival);
        }
        let left = before.unknown.iter().filter(|g| !after.unknown.contains(g));
        let groups: Vec<_> = left.flatten().copied().collect();
        if !groups.is_empty() && !after.sees_nothing() && !after.admin {
            return Some(LostLimit::UnreadableGroups(groups));
        }
        let mut tables = self.unfiltered(today, after);
        tables.retain(|label| self.table(before, label).is_none());
        (!tables.is_empty()).then_some(LostLimit::ArrivalWithExpiry(tables))
    }
}

/// The other people of a tenant, who show whether a filter was forgotten or is not meant to be there.
/// Protected users are left out, as they are from any manifest, so that `diff` agrees with `plan`.
pub struct Peers<'a> {
    any_was_limited: bool,
    groups: HashMap<&'a Name, Members<'a>>,
}

#[derive(Default)]
struct Members<'a> {
    had_any: bool,
    /// Some member was limited before the change, or saw nothing at all.
    had_limited: bool,
    limited_after: Vec<&'a Login>,
}

impl<'a> Peers<'a> {
    /// Looks only at the members of `groups`.
    pub fn new(
        viewer: &mut Viewer<'a>,
        [before, after]: [&Side<'a>; 2],
        protect: &Protect,
        groups: &HashSet<&Name>,
    ) -> Self {
        let people = |side: &Side<'a>| {
            let users = side.state.users.iter();
            users.filter(|(login, _)| !protect.user(login))
        };
        let asked = |user: &'a User| user.groups.iter().filter(|group| groups.contains(group));
        let is_member = |(_, user): &(_, &'a User)| asked(user).next().is_some();
        let mut all = HashMap::<_, Members>::default();
        for (login, user) in people(before).filter(is_member) {
            let view = viewer.view(before, login, user);
            for group in asked(user) {
                let members = all.entry(group).or_default();
                members.had_any = true;
                members.had_limited |= view.is_limited() || view.sees_nothing();
            }
        }
        for (login, user) in people(after).filter(is_member) {
            let is_limited = viewer.view(after, login, user).is_limited();
            for group in asked(user).filter(|_| is_limited) {
                all.entry(group).or_default().limited_after.push(login);
            }
        }
        Self {
            any_was_limited: people(before)
                .any(|(login, user)| viewer.view(before, login, user).is_limited()),
            groups: all,
        }
    }

    /// Whether this person, who arrives with no limit, would be expected to have one.
    pub fn expect_a_limit(&self, after: &Side<'a>, login: &Login, user: &'a User) -> bool {
        let mut groups = user.groups.iter().filter_map(|g| self.groups.get(g));
        let has_limited_mate =
            groups.any(|members| members.limited_after.iter().any(|other| *other != login));
        (self.any_was_limited || has_limited_mate) && !self.is_ordinary_director(after, login, user)
    }

    /// All their access comes from groups that already had members, none of whom is limited.
    fn is_ordinary_director(&self, after: &Side<'a>, login: &Login, user: &'a User) -> bool {
        let gives =
            |rights: &Rights| !rights.desks.is_empty() || rights.tables != Grants::default();
        let sources = after.rights_of(user).filter(|(_, rights)| gives(rights));
        let in_datamarts = after
            .grants_of(login, user)
            .map(|(key, _)| key.holder.group());
        sources
            .map(|(group, _)| group)
            .chain(in_datamarts)
            .all(|group| {
                let members = group.and_then(|group| self.groups.get(group));
                members.is_some_and(|m| m.had_any && !m.had_limited && m.limited_after.is_empty())
            })
    }
}
