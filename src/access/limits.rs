//! What the grants that reach a person take away from one table, whichever desks they have.

use super::truth::Truth;
use super::view::View;
use crate::model::{Filter, Name};

#[derive(Default)]
pub struct Limits<'v> {
    pub filters: &'v [&'v Filter],
    pub hidden: &'v [&'v Name],
}

impl View<'_> {
    /// `None` where a grant blocks the table, or its filters let no row through.
    pub fn limits(&self, table: &Name) -> Option<Limits<'_>> {
        let Some((_, granted)) = self.granted.iter().find(|(label, _)| *label == table) else {
            return Some(Limits::default());
        };
        let seen = granted.as_ref().filter(|seen| seen.any_row != Truth::No)?;
        Some(Limits {
            filters: &seen.filters,
            hidden: &seen.hidden,
        })
    }

    /// Their filters on every table, each with its table.
    pub fn filters(&self) -> impl Iterator<Item = (&Name, &Filter)> {
        self.granted.iter().flat_map(|(table, seen)| {
            let filters = seen.iter().flat_map(|seen| &seen.filters);
            filters.map(move |filter| (*table, *filter))
        })
    }
}
