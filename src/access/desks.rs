//! Which tables each desk opens. The API cannot tell, so it is all of them unless the root file says.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::model::{Catalogue, DeskTables, Name};

/// `settings.desk_tables` in the labels of one tenant. The default lists nothing.
#[derive(Default)]
pub(super) struct Desks<'a> {
    opened: HashMap<&'a Name, HashSet<&'a Name>>,
    /// The tables that are closed to every listed desk but their own.
    pub listed_tables: BTreeSet<&'a Name>,
}

impl<'a> Desks<'a> {
    /// A name that the tenant lacks is skipped, and one that fits several things never closes any.
    pub fn new(written: &DeskTables, catalogue: &'a Catalogue) -> Self {
        let mut desks = Self::default();
        let versions = |label| catalogue.tables.versions(label);
        for (desk, tables) in written.iter() {
            let exact = tables.iter().flat_map(|name| catalogue.tables.find(name));
            desks.listed_tables.extend(exact.flat_map(versions));
            if let Ok(desk) = catalogue.desks.find(desk) {
                let alike = tables.iter().flat_map(|name| catalogue.tables.alike(name));
                let opened = alike.flat_map(versions);
                desks.opened.entry(desk).or_default().extend(opened);
            }
        }
        desks
    }

    pub fn opens(&self, desk: &Name, table: &Name) -> bool {
        let opened = self.opened.get(desk);
        opened.is_none_or(|opened| opened.contains(table) || !self.listed_tables.contains(table))
    }
}
