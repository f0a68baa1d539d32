//! What the grants that reach a person take away from one table, whichever desks they have.

use super::truth::Truth;
use super::view::{Reading, View};
use crate::model::{Filter, Name};

#[derive(Default)]
pub struct Limits<'v> {
    pub filters: &'v [&'v Filter],
    pub hidden: &'v [&'v Name],
}

impl View<'_> {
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
}
