//! How a person's access after differs from their access before.

use itertools::Itertools;
use smallvec::SmallVec;

use super::difference::{Comparison, Difference, Rows, Verdict};
use super::truth::Truth;
use super::view::{Reading, TableView, View, Viewer, has};
use crate::model::{Catalogue, Name, Table};

struct Tally {
    gains: Truth,
    losses: Truth,
    differences: Vec<Difference>,
}

impl Tally {
    fn add(&mut self, on: bool, sure: Truth, difference: Difference) {
        let total = match on {
            true => &mut self.gains,
            false => &mut self.losses,
        };
        *total = sure.max(*total);
        self.differences.push(difference);
    }
}

/// Both lists are sorted.
fn only_in_first<'n>(
    first: impl Iterator<Item = &'n Name>,
    second: impl Iterator<Item = &'n Name>,
) -> Vec<Name> {
    let both = first.merge_join_by(second, Ord::cmp);
    both.filter_map(|name| name.just_left().cloned()).collect()
}

fn any_row(table: Option<&TableView>) -> Truth {
    table.map_or(Truth::No, |table| table.any_row)
}

impl<'a> Viewer<'a> {
    /// `None` where their access is the same.
    pub fn compare(&mut self, before: &View<'a>, after: &View<'a>) -> Option<Comparison> {
        if before.admin || after.admin {
            let on = after.admin;
            return (before.admin != on).then(|| Comparison {
                verdict: Verdict::of(on),
                differences: vec![Difference::Admin { on }],
            });
        }
        let combined = self.compare_once(before, after);
        if !before.is_disputed() && !after.is_disputed() {
            return combined;
        }
        let [before, after] = [before, after].map(|view| view.under(Reading::OwnReplaces));
        Comparison::under_both(combined, self.compare_once(before, after))
    }

    fn compare_once(&mut self, before: &View<'a>, after: &View<'a>) -> Option<Comparison> {
        if before == after {
            return None;
        }
        let mut tally = Tally {
            gains: Truth::No,
            losses: Truth::No,
            differences: Vec::new(),
        };
        for (label, table) in self.tables_of(before, after) {
            let (old, new) = (self.table(before, label), self.table(after, label));
            self.compare_table(&mut tally, label, table, old.as_deref(), new.as_deref());
            if self.loosens_linked(before, after, label, table) {
                let table = label.clone();
                tally.add(true, Truth::Maybe, Difference::Linked { table });
            }
        }
        if before.has_desk() != after.has_desk()
            && let Some(tables) = self.other_tables(before, after)
        {
            let (on, unlisted) = (after.has_desk(), !self.desks.listed_tables.is_empty());
            let difference = Difference::OtherTables {
                tables,
                unlisted,
                on,
            };
            tally.add(on, Truth::Yes, difference);
        }
        for (on, from, to) in [(true, before, after), (false, after, before)] {
            let apps = self.apps_gained(from, to);
            if !apps.is_empty() {
                tally.add(on, Truth::Yes, Difference::Apps { apps, on });
            }
            let desks = self.unread_desks_gained(from, to);
            if !desks.is_empty() {
                let hidden = to.hidden_apps.iter().copied().cloned().collect();
                tally.add(on, Truth::Yes, Difference::Desks { desks, hidden, on });
            }
        }
        let unknown = before.unknown.iter().chain(&after.unknown).unique();
        for group in unknown.map(|group| group.cloned()) {
            // Unreadable grants can undo any gain or loss, unless one side has nothing at all.
            let outside = View::default();
            if *after == outside {
                tally.losses = Truth::Yes;
            } else if *before == outside {
                tally.gains = tally.gains.max(Truth::Maybe);
            } else {
                (tally.gains, tally.losses) = (Truth::Maybe, Truth::Maybe);
            }
            tally.differences.push(Difference::Unreadable { group });
        }
        let verdict = match (tally.gains, tally.losses) {
            (Truth::No, Truth::No) => return None,
            (Truth::Yes, Truth::No) => Verdict::Wider,
            (Truth::No, Truth::Yes) => Verdict::Narrower,
            (Truth::Yes, Truth::Yes) => Verdict::Mixed,
            (Truth::Maybe, _) | (_, Truth::Maybe) => Verdict::Unknown,
        };
        Some(Comparison {
            verdict,
            differences: tally.differences,
        })
    }

    fn compare_table(
        &mut self,
        tally: &mut Tally,
        label: &Name,
        table: &Table,
        old: Option<&TableView<'a>>,
        new: Option<&TableView<'a>>,
    ) {
        let name = || label.clone();
        let gains = self.rows_gained(old, new, table);
        let losses = self.rows_gained(new, old, table);
        if gains.max(losses) != Truth::No {
            tally.gains = tally.gains.max(gains);
            let difference = Difference::Rows {
                table: name(),
                before: Rows::of(old),
                after: Rows::of(new),
            };
            tally.add(false, losses, difference);
        }
        for (on, from, to) in [(true, old, new), (false, new, old)] {
            let Some(to) = to else { continue };
            // Columns and export matter only where there are rows to show.
            let shown = from.iter().flat_map(|from| &from.hidden);
            let shown = shown.filter(|column| !has(&to.hidden, column));
            let columns: Vec<Name> = shown.copied().cloned().collect();
            let rows_on_both = to.any_row.min(any_row(from));
            if !columns.is_empty() && rows_on_both != Truth::No {
                let table = name();
                tally.add(on, rows_on_both, Difference::Columns { table, columns, on });
            }
            if to.export && to.any_row != Truth::No && !from.is_some_and(|from| from.export) {
                tally.add(on, to.any_row, Difference::Export { table: name(), on });
            }
            // A table that comes with no filter always brings the unlinked ones, so no line says so.
            let whole = from.is_none() && to.filters.is_empty();
            if to.unlinked && !whole && !from.is_some_and(|from| from.unlinked) {
                tally.add(on, Truth::Yes, Difference::Unlinked { table: name(), on });
            }
        }
    }

    pub(super) fn rows_gained(
        &mut self,
        from: Option<&TableView<'a>>,
        to: Option<&TableView<'a>>,
        table: &Table,
    ) -> Truth {
        match (from, to) {
            (Some(from), Some(to)) if from.any_row != Truth::No && to.any_row != Truth::No => {
                let escapes = self.solver.escapes(&to.filters, &from.filters, table);
                escapes.min(to.any_row)
            }
            _ => any_row(to),
        }
    }

    /// Whether the table is blocked in `to`, with filters that let more through than in `from`.
    /// Nothing tells which tables are linked to it, so any other that they see may show more.
    fn loosens_linked(
        &mut self,
        from: &View<'a>,
        to: &View<'a>,
        label: &Name,
        table: &Table,
    ) -> bool {
        let (Some(old), Some(new)) = (from.granted_on(label), to.granted_on(label)) else {
            return false;
        };
        new.blocked
            && !to.sees_nothing()
            && self.rows_gained(Some(&old.view), Some(&new.view), table) != Truth::No
    }

    /// Whether `view` surely shows nothing that `limit` does not, under both readings. It is stricter
    /// than a verdict: columns and export count even on a table with no rows, and an administrator's
    /// grants count like anyone's.
    pub fn within(&mut self, view: &View<'a>, limit: &View<'a>) -> bool {
        view.readings(limit)
            .all(|(view, limit)| self.within_once(view, limit))
    }

    fn within_once(&mut self, view: &View<'a>, limit: &View<'a>) -> bool {
        if view == limit {
            return true;
        }
        (limit.admin || !view.admin)
            && view.is_certain()
            && limit.is_certain()
            && (limit.has_desk() || !view.has_desk())
            && self.apps_gained(limit, view).is_empty()
            && self.unread_desks_gained(limit, view).is_empty()
            && self.tables_of(view, limit).all(|(label, table)| {
                match (self.table(view, label), self.table(limit, label)) {
                    (None, _) => !self.loosens_linked(limit, view, label, table),
                    (Some(_), None) => false,
                    (Some(seen), Some(most)) => {
                        (most.export || !seen.export)
                            && (most.unlinked || !seen.unlinked)
                            && most.hidden.iter().all(|c| has(&seen.hidden, c))
                            && self.rows_gained(Some(&most), Some(&seen), table) == Truth::No
                    }
                }
            })
    }

    /// The tables that are compared one by one: those with a grant, and those that desks list.
    pub(super) fn tables_of(
        &self,
        a: &View<'a>,
        b: &View<'a>,
    ) -> impl Iterator<Item = (&'a Name, &'a Table)> + use<'a> {
        let granted = a.granted_tables().merge(b.granted_tables());
        let listed = (a.desks != b.desks).then_some(&self.desks.listed_tables);
        let labels: SmallVec<_, 8> = granted
            .merge(listed.into_iter().flatten().copied())
            .dedup()
            .collect();
        let tables = &self.catalogue.tables;
        labels
            .into_iter()
            .filter_map(|label| Some((label, tables.get(label)?)))
    }

    /// The rest, which come and go with the first desk; `None` if there are none. Where the
    /// catalogue is made up from the manifests there may always be some, and they have no names.
    pub(super) fn other_tables(&self, a: &View<'a>, b: &View<'a>) -> Option<Vec<Name>> {
        if self.catalogue.assumed {
            return Some(Vec::new());
        }
        let compared = self.tables_of(a, b).map(|(label, _)| label);
        let all = self.catalogue.tables.labels();
        let others = only_in_first(all, compared);
        (!others.is_empty()).then_some(others)
    }

    fn unread_desks_gained(&self, from: &View<'a>, to: &View<'a>) -> Vec<Name> {
        let Catalogue { desks, assumed, .. } = self.catalogue;
        let is_new =
            |desk: &&Name| *assumed && desks.get(desk).is_some() && !has(&from.desks, desk);
        to.desks.iter().copied().filter(is_new).cloned().collect()
    }

    fn apps_gained(&self, from: &View<'a>, to: &View<'a>) -> Vec<Name> {
        // Manifests do not say which desk an app is on, so a first desk is told as a desk.
        let is_first_desk = self.catalogue.assumed && !from.has_desk();
        if is_first_desk || (from.desks == to.desks && from.hidden_apps == to.hidden_apps) {
            return Vec::new();
        }
        only_in_first(self.apps(to), self.apps(from))
    }
}
