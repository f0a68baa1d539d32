//! Writes a changed list or grant again, and keeps the manifests' own spelling of what is the same.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;

use crate::manifest::Speller;
use crate::model::{
    Catalogue, Filters, Grant, GrantSpec, Grants, Index, Located, Name, Names, Renames, Rights,
    RightsSpec, Tables,
};

/// Why a manifest cannot say something.
pub type Reason = &'static str;

const GONE: Reason = "it has a desk, app or table that is gone";
const ODD_GRANT: Reason =
    "a grant names something that is gone, or has a filter that cannot be written in a manifest";

pub struct Spelling<'a> {
    pub speller: Speller,
    pub catalogue: &'a Catalogue,
    pub renames: &'a Renames,
}

impl Spelling<'_> {
    /// `written` means `from`. The result means `to`, but for lists under `ignore` and for grants
    /// that are unknown.
    pub fn rights(
        &self,
        written: &RightsSpec,
        from: &Rights,
        to: &Rights,
    ) -> Result<RightsSpec, Reason> {
        let Rights {
            desks,
            hide_apps,
            tables,
        } = to;
        let mut spec = written.clone();
        if let Some(list) = spec.desks.as_mut().filter(|_| *desks != from.desks) {
            *list = self.names(list, desks, &self.catalogue.desks)?;
        }
        if let Some(list) = spec
            .hide_apps
            .as_mut()
            .filter(|_| *hide_apps != from.hide_apps)
        {
            *list = self.names(list, hide_apps, &self.catalogue.apps)?;
        }
        if let (Some(list), Grants::Known(to), Grants::Known(from)) =
            (&mut spec.tables, tables, &from.tables)
            && to != from
        {
            *list = self.grants(list, from, to)?;
        }
        Ok(spec)
    }

    pub fn names<T>(
        &self,
        written: &[Located<Name>],
        to: &Names,
        index: &Index<T>,
    ) -> Result<Vec<Located<Name>>, Reason> {
        let spelled = by_label(written, index, |name| name);
        let name = |label| match spelled.get(label) {
            Some(name) => Some((*name).clone()),
            None => Some(self.newest(self.speller.label(label, index)?, index)),
        };
        let names: Option<Vec<_>> = to.iter().map(name).collect();
        Ok(sorted(names.ok_or(GONE)?, |name| name))
    }

    /// Manifests use the newest name of a table or column, even where a tenant has an older one.
    fn newest<T>(&self, label: Located<Name>, index: &Index<T>) -> Located<Name> {
        let columns = self.renames.columns.iter().map(|(_, lineage)| lineage);
        let finds_it = |name: &&Located<Name>| index.find(name) == Ok(&label.value);
        let lineages = self.renames.tables.iter().chain(columns);
        let newest = lineages.filter_map(|lineage| lineage.last()).find(finds_it);
        newest.cloned().unwrap_or(label)
    }

    fn grants(
        &self,
        written: &[GrantSpec],
        from: &Tables,
        to: &Tables,
    ) -> Result<Vec<GrantSpec>, Reason> {
        let spelled = by_label(written, &self.catalogue.tables, |spec| &spec.table);
        let grants = to.iter().map(|(table, grant)| {
            let old = spelled
                .get(table)
                .copied()
                .zip(from.get(table).map(|grant| &**grant));
            self.grant(table, old, grant)
        });
        Ok(sorted(grants.try_collect()?, |spec| &spec.table))
    }

    /// `old` is the grant that the manifests have on this table, as written and as it is meant.
    pub fn grant(
        &self,
        label: &Name,
        old: Option<(&GrantSpec, &Grant)>,
        to: &Grant,
    ) -> Result<GrantSpec, Reason> {
        let table = self.catalogue.tables.get(label).ok_or(GONE)?;
        if let Some((written, _)) = old.filter(|(_, from)| table.same_grant(from, to)) {
            return Ok(written.clone());
        }
        let mut spec = self
            .speller
            .grant(label, to, self.catalogue)
            .ok_or(ODD_GRANT)?;
        spec.table = self.newest(spec.table, &self.catalogue.tables);
        let hidden = old.map_or(&[][..], |(written, _)| &written.hide_columns);
        spec.hide_columns = self.names(hidden, &to.hide_columns, &table.columns)?;
        let filters = std::mem::take(&mut spec.filters).into_iter();
        for (column, tests) in filters.into_group_map_by(|(column, _)| column.value.clone()) {
            let on_column = |grant: &Grant| {
                let filters = grant
                    .filters
                    .iter()
                    .filter(|filter| filter.column == column);
                table.canonical(&filters.cloned().collect::<Filters>())
            };
            let written = old.iter().flat_map(|(written, _)| &written.filters);
            let written = written.filter(|(name, _)| table.columns.find(name) == Ok(&column));
            let written = written.cloned().collect_vec();
            if old.is_some_and(|(_, from)| on_column(from) == on_column(to)) {
                spec.filters.extend(written);
                continue;
            }
            let spelled = |name| {
                written.first().map_or_else(
                    || self.newest(name, &table.columns),
                    |(name, _)| name.clone(),
                )
            };
            spec.filters
                .extend(tests.into_iter().map(|(name, test)| (spelled(name), test)));
        }
        spec.filters
            .sort_by(|a, b| (&a.0.value, &a.1).cmp(&(&b.0.value, &b.1)));
        if let Some((written, _)) = old {
            spec.table = written.table.clone();
        }
        Ok(spec)
    }
}

/// Written things by the label that each one's name finds.
pub fn by_label<'w, 'i, W, T>(
    written: &'w [W],
    index: &'i Index<T>,
    name: impl Fn(&W) -> &Located<Name>,
) -> HashMap<&'i Name, &'w W> {
    let labelled = written
        .iter()
        .filter_map(|one| Some((index.find(name(one)).ok()?, one)));
    labelled.collect()
}

/// In the order in which manifests are read.
pub fn sorted<W, K: Ord>(mut written: Vec<W>, name: impl Fn(&W) -> &Located<K>) -> Vec<W> {
    written.sort_by(|a, b| name(a).value.cmp(&name(b).value));
    written
}

/// The keys of both maps, in order.
pub fn both<'k, K: Ord + 'k>(
    one: impl Iterator<Item = &'k K>,
    other: impl Iterator<Item = &'k K>,
) -> BTreeSet<&'k K> {
    one.chain(other).collect()
}
