//! What one person sees, worked out from everything that reaches them.

use std::borrow::Cow;

use foldhash::HashSet;
use jiff::civil::Date;
use smallvec::SmallVec;

use super::desks::Desks;
use super::rows::RowSolver;
use super::side::{GrantKey, Side, Swap};
use super::truth::Truth;
use crate::model::{
    Catalogue, DatamartGrant, DeskTables, Filter, Grant, Grants, Login, Name, Table, User,
};

type Few<'a, T> = SmallVec<&'a T, 2>;

/// The two things that the vendor's pages say of a user's datamart grant beside their groups'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reading {
    /// Every grant holds: the filters are ANDed, and a block wins.
    Combined,
    /// The user's own grant replaces their groups' on that table, in that datamart.
    OwnReplaces,
}

/// One person's access on one day. The default is that of someone outside the tenant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View<'a> {
    pub(super) admin: bool,
    pub(super) desks: Few<'a, Name>,
    pub(super) hidden_apps: Few<'a, Name>,
    /// The tables that they hold a grant on, sorted, under [`Reading::Combined`].
    pub(super) granted: SmallVec<Granted<'a>, 2>,
    /// The groups whose grants are unknown, and `None` if their own are.
    pub(super) unknown: SmallVec<Option<&'a Name>, 1>,
    /// The same person under [`Reading::OwnReplaces`], where that is any different.
    replaced: Option<Box<Self>>,
}

/// All of one person's grants on one table, put together.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Granted<'a> {
    pub table: &'a Name,
    /// A blocked table shows nothing, but its filters still limit the tables linked to it.
    pub blocked: bool,
    pub view: TableView<'a>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableView<'a> {
    /// ANDed, and sorted by column.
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

impl TableView<'_> {
    /// Whether it shows no row, or some column is filtered to listed values.
    pub fn is_limited(&self) -> bool {
        self.any_row == Truth::No || self.filters.iter().any(|filter| filter.lists_values())
    }
}

/// What the grants that reach a person take away from one table, whichever desks they have.
#[derive(Default)]
pub struct Limits<'v> {
    pub filters: &'v [&'v Filter],
    pub hidden: &'v [&'v Name],
}

impl Granted<'_> {
    pub fn is_limited(&self) -> bool {
        self.blocked || self.view.is_limited()
    }
}

impl<'a> View<'a> {
    pub fn is_admin(&self) -> bool {
        self.admin
    }

    pub fn has_desk(&self) -> bool {
        !self.desks.is_empty()
    }

    /// Whether nothing that reaches them is unreadable.
    pub fn is_certain(&self) -> bool {
        self.unknown.is_empty()
    }

    /// Whether what they see depends on the [`Reading`].
    pub fn is_disputed(&self) -> bool {
        self.replaced.is_some()
    }

    pub fn under(&self, reading: Reading) -> &Self {
        match reading {
            Reading::Combined => self,
            Reading::OwnReplaces => self.replaced.as_deref().unwrap_or(self),
        }
    }

    /// The two views under each reading that tells them apart.
    pub(super) fn readings<'v>(
        &'v self,
        other: &'v Self,
    ) -> impl Iterator<Item = (&'v Self, &'v Self)> {
        let replaced = [self, other].map(|view| view.under(Reading::OwnReplaces));
        let is_disputed = self.is_disputed() || other.is_disputed();
        std::iter::once((self, other)).chain(is_disputed.then_some(replaced.into()))
    }

    /// The same person while these tables do not exist.
    pub fn without(&self, tables: &[&'a Name]) -> Self {
        let mut view = self.clone();
        view.replaced = view.replaced.map(|other| other.without(tables).into());
        let gone: HashSet<_> = tables.iter().collect();
        view.granted.retain(|held| !gone.contains(&held.table));
        view.granted.extend(tables.iter().map(|&table| Granted {
            table,
            blocked: true,
            view: TableView::default(),
        }));
        view.granted.sort_unstable_by_key(|held| held.table);
        view
    }

    /// Whether they are limited on some table that they hold a grant on.
    pub fn is_limited(&self) -> bool {
        self.granted.iter().any(Granted::is_limited)
    }

    pub fn sees_nothing(&self) -> bool {
        let shows_rows = |held: &Granted| !held.blocked && held.view.any_row != Truth::No;
        self.is_certain() && !self.admin && !self.has_desk() && !self.granted.iter().any(shows_rows)
    }

    pub(super) fn granted_on(&self, label: &Name) -> Option<&Granted<'a>> {
        let index = self.granted.binary_search_by_key(&label, |held| held.table);
        self.granted.get(index.ok()?)
    }

    /// The fewest limits that any reading leaves. It is `None` where a grant surely blocks the
    /// table, or its filters let no row through.
    pub fn limits(&self, table: &Name) -> Option<Limits<'_>> {
        let Some(most) = self.under(Reading::OwnReplaces).granted_on(table) else {
            return Some(Limits::default());
        };
        let combined = self.granted_on(table).filter(|held| !held.blocked);
        (!most.blocked && most.view.any_row != Truth::No).then(|| Limits {
            filters: &most.view.filters,
            hidden: &combined.unwrap_or(most).view.hidden,
        })
    }

    /// Their filters on every table that is not blocked, each with its table.
    pub fn filters(&self) -> impl Iterator<Item = (&Name, &Filter)> {
        let open = self.granted.iter().filter(|held| !held.blocked);
        open.flat_map(|held| held.view.filters.iter().map(|filter| (held.table, *filter)))
    }

    pub fn granted_tables(&self) -> impl Iterator<Item = &'a Name> {
        self.granted.iter().map(|held| held.table)
    }
}

/// Works out and compares views within one tenant.
pub struct Viewer<'a> {
    pub catalogue: &'a Catalogue,
    pub today: Date,
    pub(super) desks: Desks<'a>,
    pub(super) solver: RowSolver<'a>,
}

/// A grant with its table, and whether it allows rather than blocks.
type OnTable<'a> = (&'a Name, &'a Grant, bool);

impl<'a> Viewer<'a> {
    /// It takes every desk to open every table, which is the worst case.
    pub fn new(catalogue: &'a Catalogue, today: Date) -> Self {
        Self {
            catalogue,
            today,
            desks: Desks::default(),
            solver: RowSolver::default(),
        }
    }

    /// For reports, risks and policies. The order of writes never relies on what people wrote here.
    pub fn with_desk_tables(self, written: &DeskTables) -> Self {
        Self {
            desks: Desks::new(written, self.catalogue),
            ..self
        }
    }

    pub fn opens(&self, desk: &Name, table: &Name) -> bool {
        self.desks.opens(desk, table)
    }

    /// A desk that opens one of the tables to them both before and after.
    pub fn kept_desk(
        &self,
        before: &View<'a>,
        after: &View<'a>,
        tables: &[&Name],
    ) -> Option<&'a Name> {
        let desks = after.desks.iter().copied();
        let mut kept = desks.filter(|desk| has(&before.desks, desk));
        kept.find(|desk| tables.iter().any(|table| self.opens(desk, table)))
    }

    pub fn view(&mut self, side: &Side<'a>, login: &Login, user: &'a User) -> View<'a> {
        self.view_on(side, login, user, self.today)
    }

    pub fn view_on(
        &mut self,
        side: &Side<'a>,
        login: &Login,
        user: &'a User,
        day: Date,
    ) -> View<'a> {
        self.build(side, login, user, Swap::Nothing, day)
    }

    /// The object of `swap` reaches this person, whether or not it does in the state.
    pub fn view_with(
        &mut self,
        side: &Side<'a>,
        login: &Login,
        user: &'a User,
        swap: Swap<'a>,
    ) -> View<'a> {
        self.build(side, login, user, swap, self.today)
    }

    fn build(
        &mut self,
        side: &Side<'a>,
        login: &Login,
        user: &'a User,
        swap: Swap<'a>,
        day: Date,
    ) -> View<'a> {
        let mut view = View {
            admin: side.is_admin(user),
            ..View::default()
        };
        let mut plain = SmallVec::<OnTable, 8>::new();
        let swapped = match swap {
            Swap::Group(label, rights) => Some((Some(label), rights)),
            Swap::Nothing | Swap::Grant(..) => None,
        };
        let stays = |(group, _): &(Option<&Name>, _)| swapped.is_none_or(|(s, _)| s != *group);
        for (group, rights) in side.rights_of(user).filter(stays).chain(swapped) {
            view.desks.extend(&rights.desks);
            view.hidden_apps.extend(&rights.hide_apps);
            match &rights.tables {
                Grants::Known(tables) => plain.extend(tables.iter().map(|(t, g)| (t, &**g, true))),
                Grants::Unknown => view.unknown.push(group),
            }
        }
        tidy(&mut view.desks);
        tidy(&mut view.hidden_apps);
        plain.retain(|(_, grant, _)| grant.holds_on(day));

        let (old_key, new_grant) = match swap {
            Swap::Grant(key, grant) => (Some(key), grant.map(|grant| (key, grant))),
            Swap::Nothing | Swap::Group(..) => (None, None),
        };
        let held = side.grants_of(login, user);
        let held = held.filter(|(key, _)| Some(*key) != old_key);
        let mut in_datamarts: SmallVec<_, 4> = held.chain(new_grant).collect();
        in_datamarts.retain(|(_, held)| held.grant.holds_on(day));
        let on_table = |(key, held): &(GrantKey<'a>, &'a DatamartGrant)| {
            (key.table, &*held.grant, held.allowed)
        };
        let keys = in_datamarts.iter().map(|(key, _)| *key);
        let mut own: SmallVec<_, 4> = keys.filter(|key| key.holder.group().is_none()).collect();
        own.sort_unstable();
        let is_kept = |(key, _): &&(GrantKey, _)| {
            let beside = own
                .binary_search_by_key(&(key.datamart, key.table), |own| (own.datamart, own.table));
            !beside.is_ok_and(|at| own[at].may_replace(key))
        };

        let all = in_datamarts.iter().map(on_table);
        view.granted = self.by_table(plain.iter().copied().chain(all));
        if !in_datamarts.iter().all(|held| is_kept(&held)) {
            let kept = in_datamarts.iter().filter(is_kept).map(on_table);
            let granted = self.by_table(plain.iter().copied().chain(kept));
            if granted != view.granted {
                view.replaced = Some(Box::new(View {
                    granted,
                    ..view.clone()
                }));
            }
        }
        view
    }

    fn by_table(&mut self, grants: impl Iterator<Item = OnTable<'a>>) -> SmallVec<Granted<'a>, 2> {
        let mut grants: SmallVec<_, 8> = grants.collect();
        grants.sort_unstable_by_key(|(table, ..)| *table);
        let tables = grants.chunk_by(|a, b| a.0 == b.0);
        tables.filter_map(|grants| self.combine(grants)).collect()
    }

    /// `None` for a table that is gone.
    fn combine(&mut self, on_table: &[OnTable<'a>]) -> Option<Granted<'a>> {
        let &(label, first, _) = on_table.first()?;
        let table: &Table = self.catalogue.tables.get(label)?;
        let grants = || on_table.iter().map(|(_, grant, _)| *grant);
        let mut filters = grants().flat_map(|grant| grant.filters.iter()).collect();
        tidy(&mut filters);
        let hidden_by_all = |column: &&Name| {
            table.columns.get(column).is_some()
                && grants().all(|g| g.hide_columns.contains(*column))
        };
        Some(Granted {
            table: label,
            blocked: !on_table.iter().all(|(.., allowed)| *allowed),
            view: TableView {
                any_row: self.solver.any_row(&filters, table),
                filters,
                hidden: first.hide_columns.iter().filter(hidden_by_all).collect(),
                export: grants().any(|grant| grant.export),
                unlinked: grants().any(|grant| grant.show_unlinked),
            },
        })
    }

    /// What their known grants and desks show of a table, under the one reading of `view`. It is
    /// `None` where the table is out of their reach.
    pub(super) fn table<'v>(
        &self,
        view: &'v View<'a>,
        label: &Name,
    ) -> Option<Cow<'v, TableView<'a>>> {
        match view.granted_on(label) {
            Some(held) => (!held.blocked).then_some(Cow::Borrowed(&held.view)),
            None => {
                let is_open = view.desks.iter().any(|desk| self.opens(desk, label));
                is_open.then(Cow::default)
            }
        }
    }

    /// The apps of their desks, less the hidden ones.
    pub(super) fn apps<'v>(
        &self,
        view: &'v View<'a>,
    ) -> impl Iterator<Item = &'a Name> + use<'a, 'v> {
        let apps = self.catalogue.apps.iter().filter(|(label, app)| {
            let on_desk = match &app.desk {
                Some(desk) => has(&view.desks, desk),
                None => view.has_desk(),
            };
            on_desk && !has(&view.hidden_apps, label)
        });
        apps.map(|(label, _)| label)
    }
}

pub(super) fn tidy<T: Ord>(items: &mut Few<'_, T>) {
    items.sort_unstable();
    items.dedup();
}

/// Whether a list that went through [`tidy`] has `item`.
pub(super) fn has<T: Ord>(sorted: &[&T], item: &T) -> bool {
    sorted.binary_search(&item).is_ok()
}
