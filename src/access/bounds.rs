//! The most that a person may see, and the least that they surely see, under every reading.

use std::borrow::Cow;

use super::truth::Truth;
use super::view::{Reading, TableView, View, Viewer, has, tidy};
use crate::model::{Filter, Index, Name, is_dangling};

/// Whether one of the labels stands, offline, for a list that is under `ignore`.
fn any_stands_in<'n, T>(index: &Index<T>, mut labels: impl Iterator<Item = &'n Name>) -> bool {
    labels.any(|label| index.get(label).is_none() && !is_dangling(label))
}

fn everything<'a>() -> TableView<'a> {
    TableView {
        export: true,
        ..TableView::default()
    }
}

impl<'a> Viewer<'a> {
    /// They see nothing of the table beyond this; `None` where it is surely out of their reach.
    /// An administrator can grant themselves anything, and an unreadable grant may show all that the
    /// known filters leave.
    pub fn at_most(&self, view: &View<'a>, label: &Name) -> Option<TableView<'a>> {
        if view.admin {
            return Some(everything());
        }
        // Replacing grants only ever takes filters and blocks away, so that reading has the most rows.
        let replaced = view.under(Reading::OwnReplaces);
        let Some(mut most) = self.table(replaced, label).map(Cow::into_owned) else {
            let may_be_granted = !view.is_certain() && replaced.granted_on(label).is_none();
            return may_be_granted.then(everything);
        };
        let combined = self.table(view, label);
        let other = match view.is_certain() {
            true => combined.filter(|combined| combined.any_row != Truth::No),
            false => Some(Cow::Owned(everything())),
        };
        if let Some(other) = other {
            most.hidden.retain(|column| has(&other.hidden, column));
            most.export |= other.export;
            most.unlinked |= other.unlinked;
        }
        Some(most)
    }

    /// They see all of this; `None` where it is not sure that they see anything of the table. It
    /// takes a dashboard: a grant with no desk that opens the table may show nothing.
    pub fn at_least(&self, view: &View<'a>, label: &Name) -> Option<TableView<'a>> {
        if view.admin {
            return Some(everything());
        }
        if !view.is_certain() || self.has_dashboard(view, Some(label)) != Truth::Yes {
            return None;
        }
        let mut least = self.table(view, label)?.into_owned();
        let replaced = self.table(view.under(Reading::OwnReplaces), label)?;
        least.hidden.extend(replaced.hidden.iter().copied());
        tidy(&mut least.hidden);
        least.export &= replaced.export;
        least.unlinked &= replaced.unlinked;
        Some(least)
    }

    /// Whether they may reach the table with no filter on it.
    pub fn reaches_unfiltered(&self, view: &View<'a>, label: &Name) -> bool {
        let most = self.at_most(view, label);
        most.is_some_and(|most| most.filters.is_empty())
    }

    /// Whether they reach the table with no filter, though it has a column by which `elsewhere`
    /// filters them.
    pub fn is_left_open(&self, view: &View<'a>, label: &Name, elsewhere: &View) -> bool {
        let Some(table) = self.catalogue.tables.get(label) else {
            return false;
        };
        let is_here = |(_, filter): (_, &Filter)| table.columns.find(&filter.column).is_ok();
        !view.admin && elsewhere.filters().any(is_here) && self.reaches_unfiltered(view, label)
    }

    /// Whether they have a desk that shows them an app, and that opens `table` if one is given.
    pub fn has_dashboard(&self, view: &View<'a>, table: Option<&Name>) -> Truth {
        let opens = |desk: &&&Name| table.is_none_or(|table| self.opens(desk, table));
        let desks = view.desks.iter().filter(opens);
        if view.admin || desks.clone().any(|desk| self.shows_an_app(view, desk)) {
            Truth::Yes
        } else if view.is_certain() && !any_stands_in(&self.catalogue.desks, desks.copied()) {
            Truth::No
        } else {
            Truth::Maybe
        }
    }

    /// A catalogue that is made up from the manifests does not list a desk's apps.
    pub(super) fn shows_an_app(&self, view: &View<'a>, desk: &Name) -> bool {
        let catalogue = self.catalogue;
        let mut apps = self.apps(view).filter_map(|app| catalogue.apps.get(app));
        catalogue.desks.get(desk).is_some()
            && (catalogue.assumed || apps.any(|app| app.desk.as_ref().is_none_or(|on| on == desk)))
    }

    pub fn sees_app(&self, view: &View<'a>, label: &Name) -> Truth {
        let catalogue = self.catalogue;
        let is_whole = view.is_certain()
            && !any_stands_in(&catalogue.desks, view.desks.iter().copied())
            && !any_stands_in(&catalogue.apps, view.hidden_apps.iter().copied());
        match catalogue.apps.get(label).map(|app| &app.desk) {
            None => Truth::No,
            Some(_) if view.admin => Truth::Yes,
            Some(_) if has(&view.hidden_apps, label) => Truth::No,
            Some(Some(desk)) if is_whole => has(&view.desks, desk).into(),
            Some(None) if is_whole && !view.has_desk() => Truth::No,
            Some(_) => Truth::Maybe,
        }
    }

    /// Whether every row of the table that passes `inner` passes `outer`. Both are sorted by column.
    pub fn rows_within(
        &mut self,
        label: &Name,
        inner: &[&'a Filter],
        outer: &[&'a Filter],
    ) -> Truth {
        let Some(table) = self.catalogue.tables.get(label) else {
            return Truth::Maybe;
        };
        let any_row = self.solver.any_row(inner, table);
        !any_row.min(self.solver.escapes(inner, outer, table))
    }
}
