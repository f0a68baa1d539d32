//! `settings.renamed`: tables and columns that have other names in other versions of the template.
//!
//! There is one rule: every name that a thing has had finds it. A tenant's labels stay its own, so
//! nothing after the lookup of a name knows of a rename.

use foldhash::HashSet;
use itertools::Itertools;

use super::{Catalogue, Index, Located, Miss, Name, fold};

/// The names of one table or column, from the oldest to the newest.
pub type Lineage = Vec<Located<Name>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Renames {
    pub tables: Vec<Lineage>,
    /// Each with the name of its table.
    pub columns: Vec<(Name, Lineage)>,
}

/// Two things in one tenant that are said to be the same. Each is a label.
pub struct Clash<'r> {
    /// `None` where the two are tables.
    pub table: Option<Name>,
    pub old: Name,
    pub new: Name,
    pub written: &'r Located<Name>,
}

impl Renames {
    /// Lets each name that the catalogue lacks find what it has under another.
    pub fn alias(&self, catalogue: &mut Catalogue) {
        for lineage in &self.tables {
            // A template removes no table, so the old one may still be there, with its rows.
            for Clash { old, new, .. } in clashes(&catalogue.tables, lineage, None) {
                catalogue.tables.add_version(&old, &new);
                catalogue.tables.add_version(&new, &old);
            }
            alias(&mut catalogue.tables, lineage);
        }
        for (label, lineage) in self.columns_in(catalogue) {
            if let Some(table) = catalogue.tables.get_mut(&label) {
                alias(&mut table.columns, lineage);
            }
        }
    }

    pub fn clashes(&self, catalogue: &Catalogue) -> Vec<Clash<'_>> {
        let mut all = Vec::new();
        for lineage in &self.tables {
            all.extend(clashes(&catalogue.tables, lineage, None));
        }
        for (label, lineage) in self.columns_in(catalogue) {
            if let Some(table) = catalogue.tables.get(&label) {
                all.extend(clashes(&table.columns, lineage, Some(&label)));
            }
        }
        all
    }

    /// The labels of the tables that have, or had, another name.
    pub fn tables_in<'c>(&self, catalogue: &'c Catalogue) -> HashSet<&'c Name> {
        let names = self.tables.iter().flatten();
        names
            .filter_map(|name| catalogue.tables.find(name).ok())
            .collect()
    }

    /// Each renamed column with the label of its table, under each of that table's names.
    fn columns_in(&self, catalogue: &Catalogue) -> Vec<(Name, &Lineage)> {
        let named = (self.tables.iter())
            .flat_map(|all| all.iter().map(move |one| (fold(one.as_str()), all)));
        let lineages = named.into_group_map();
        let each = self.columns.iter().flat_map(|(table, lineage)| {
            let others = lineages.get(&fold(table.as_str())).into_iter().flatten();
            let names = others
                .copied()
                .flatten()
                .map(|one| &one.value)
                .chain([table]);
            let found = names.filter_map(|name| catalogue.tables.find(name).ok());
            found.unique().map(move |label| (label.clone(), lineage))
        });
        each.collect()
    }
}

fn alias<T>(index: &mut Index<T>, lineage: &Lineage) {
    let newest = lineage.iter().rev().find_map(|name| index.find(name).ok());
    let Some(label) = newest.cloned() else { return };
    let desk = index.desk_of(&label).cloned();
    for name in lineage {
        // A table may be written with or without its desk, both here and in the manifests.
        let prefix = desk.as_ref().map_or_default(|desk| format!("{desk}/"));
        let short = name.as_str().strip_prefix(&prefix).unwrap_or(name.as_str());
        for spelling in [short.into(), format!("{prefix}{short}").into()] {
            if index.find(&spelling) == Err(Miss::Nothing) {
                index.alias(&label, &spelling);
            }
        }
    }
}

fn clashes<'r, T>(index: &Index<T>, lineage: &'r Lineage, table: Option<&Name>) -> Vec<Clash<'r>> {
    let found = (lineage.iter()).filter_map(|name| Some((name, index.find(name).ok()?)));
    let pairs = found.unique_by(|(_, label)| *label).collect_vec();
    let clash = |[(written, old), (_, new)]: [(_, &Name); 2]| Clash {
        table: table.cloned(),
        old: old.clone(),
        new: new.clone(),
        written,
    };
    pairs.into_iter().array_combinations().map(clash).collect()
}
