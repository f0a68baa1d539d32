//! What one person sees, worked out from everything that reaches them.

use std::borrow::Cow;

use jiff::civil::Date;
use smallvec::SmallVec;

use super::rows::RowSolver;
use super::side::{Side, Swap};
use super::truth::Truth;
use crate::model::{Catalogue, Filter, Grant, Grants, Login, Name, Table, User};

type Few<'a, T> = SmallVec<&'a T, 2>;

/// One person's access. The default is that of someone outside the tenant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View<'a> {
    pub(super) desks: Few<'a, Name>,
    pub(super) hidden_apps: Few<'a, Name>,
    /// The tables that they hold a grant on, sorted; `None` where one blocks it.
    pub(super) granted: SmallVec<(&'a Name, Option<TableView<'a>>), 2>,
    /// The groups whose grants are unknown, and `None` if their own are.
    pub(super) unknown: SmallVec<Option<&'a Name>, 1>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct TableView<'a> {
    /// Sorted by column.
    pub filters: Few<'a, Filter>,
    pub any_row: Truth,
    pub hidden: Few<'a, Name>,
    pub export: bool,
    pub unlinked: bool,
}

impl Default for TableView<'_> {
    /// A table for someone with a desk and no grant on it.
    fn default() -> Self {
        Self {
            filters: Few::new(),
            any_row: Truth::Yes,
            hidden: Few::new(),
            export: false,
            unlinked: true,
        }
    }
}

impl<'a> View<'a> {
    pub fn has_desk(&self) -> bool {
        !self.desks.is_empty()
    }

    pub fn desk_in_common(&self, other: &Self) -> Option<&'a Name> {
        self.desks
            .iter()
            .copied()
            .find(|desk| other.desks.contains(desk))
    }

    /// Whether nothing that reaches them is unreadable.
    pub fn is_certain(&self) -> bool {
        self.unknown.is_empty()
    }

    pub fn sees_nothing(&self) -> bool {
        let shows_rows = |(_, table): &(_, Option<TableView>)| {
            table.as_ref().is_some_and(|t| t.any_row != Truth::No)
        };
        self.is_certain() && !self.has_desk() && !self.granted.iter().any(shows_rows)
    }

    /// `None` where the table is out of their reach.
    pub(super) fn table(&self, label: &Name) -> Option<Cow<'_, TableView<'a>>> {
        match self.granted.binary_search_by_key(&label, |(name, _)| name) {
            Ok(index) => self.granted.get(index)?.1.as_ref().map(Cow::Borrowed),
            Err(_) => self.has_desk().then(Cow::default),
        }
    }

    pub(super) fn granted_tables(&self) -> impl Iterator<Item = &'a Name> {
        self.granted.iter().map(|(label, _)| *label)
    }
}

/// Works out and compares views within one tenant.
pub struct Viewer<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) today: Date,
    pub(super) solver: RowSolver<'a>,
}

impl<'a> Viewer<'a> {
    pub fn new(catalogue: &'a Catalogue, today: Date) -> Self {
        Self {
            catalogue,
            today,
            solver: RowSolver::default(),
        }
    }

    pub fn view(&mut self, side: &Side<'a>, login: &Login, user: &'a User) -> View<'a> {
        self.view_with(side, login, user, Swap::Nothing)
    }

    /// The object of `swap` reaches this person, whether or not it does in the state.
    pub fn view_with(
        &mut self,
        side: &Side<'a>,
        login: &Login,
        user: &'a User,
        swap: Swap<'a>,
    ) -> View<'a> {
        let mut view = View::default();
        // Each grant with its table, and whether it allows rather than blocks.
        let mut grants = SmallVec::<(&Name, &Grant, bool), 8>::new();
        let swapped = match swap {
            Swap::Group(label, rights) => Some((Some(label), rights)),
            _ => None,
        };
        let stays = |(group, _): &(Option<&Name>, _)| swapped.is_none_or(|(s, _)| s != *group);
        for (group, rights) in side.rights_of(user).filter(stays).chain(swapped) {
            view.desks.extend(&rights.desks);
            view.hidden_apps.extend(&rights.hide_apps);
            match &rights.tables {
                Grants::Known(tables) => grants.extend(tables.iter().map(|(t, g)| (t, &**g, true))),
                Grants::Unknown => view.unknown.push(group),
            }
        }
        let (replaced, replacement) = match swap {
            Swap::Grant(key, grant) => (Some(key), grant.map(|grant| (key, grant))),
            _ => (None, None),
        };
        let in_datamarts = side.grants_of(login, user);
        let in_datamarts = in_datamarts.filter(|(key, _)| Some(*key) != replaced);
        for (key, held) in in_datamarts.chain(replacement) {
            grants.push((key.table, &held.grant, held.allowed));
        }
        tidy(&mut view.desks);
        tidy(&mut view.hidden_apps);
        grants.retain(|(_, grant, _)| grant.holds_on(self.today));
        grants.sort_unstable_by_key(|(table, ..)| *table);
        for on_table in grants.chunk_by(|a, b| a.0 == b.0) {
            let Some(&(label, first, _)) = on_table.first() else {
                continue;
            };
            let Some(table) = self.catalogue.tables.get(label) else {
                continue;
            };
            let allowed = on_table.iter().all(|(.., allowed)| *allowed);
            let held = on_table.iter().map(|(_, grant, _)| *grant);
            let seen = allowed.then(|| self.combine(first, held, table));
            view.granted.push((label, seen));
        }
        view
    }

    fn combine(
        &mut self,
        first: &'a Grant,
        grants: impl Iterator<Item = &'a Grant> + Clone,
        table: &Table,
    ) -> TableView<'a> {
        let mut filters = grants.clone().flat_map(|g| g.filters.iter()).collect();
        tidy(&mut filters);
        let hidden_by_all = |column: &&Name| {
            table.columns.get(column).is_some()
                && grants.clone().all(|g| g.hide_columns.contains(*column))
        };
        TableView {
            any_row: self.solver.any_row(&filters, table),
            filters,
            hidden: first.hide_columns.iter().filter(hidden_by_all).collect(),
            export: grants.clone().any(|grant| grant.export),
            unlinked: grants.clone().any(|grant| grant.show_unlinked),
        }
    }

    /// The apps of their desks, less the hidden ones.
    pub(super) fn apps<'v>(
        &self,
        view: &'v View<'a>,
    ) -> impl Iterator<Item = &'a Name> + use<'a, 'v> {
        let apps = self.catalogue.apps.iter().filter(|(label, app)| {
            let on_desk = match &app.desk {
                Some(desk) => view.desks.contains(&desk),
                None => view.has_desk(),
            };
            on_desk && !view.hidden_apps.contains(label)
        });
        apps.map(|(label, _)| label)
    }
}

fn tidy<T: Ord>(items: &mut Few<'_, T>) {
    items.sort_unstable();
    items.dedup();
}
