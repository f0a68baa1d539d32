//! Builds a tenant's catalogue, and turns the ids in what was read into its labels.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::TenantRecords;
use crate::api::{ColumnKey, GroupRecord, TableRecord};
use crate::model::{
    App, AppId, Catalogue, ColumnId, DeskId, Entry, Filter, Grant, Grants, GroupId, Index,
    LiveTenant, Name, Names, Rights, StoredGrant, StoredLists, Table, TableId, Tables, dangling,
};

pub(super) fn entry<T>(name: &Name, id: u64, item: T) -> Entry<T> {
    Entry {
        name: name.clone(),
        desk: None,
        id,
        item,
    }
}

pub(super) fn group_index(groups: &[GroupRecord]) -> Index<GroupId> {
    let entries = groups.iter().map(|g| entry(&g.name, g.id.0, g.id));
    entries.collect()
}

/// The labels of one kind of thing, by id.
pub(super) struct LabelsById<I>(pub HashMap<I, Name>);

impl<I: Copy + Eq + Hash + std::fmt::Display> LabelsById<I> {
    pub fn of<T>(index: &Index<T>, id: impl Fn(&T) -> I) -> Self {
        let pairs = index.iter().map(|(label, item)| (id(item), label.clone()));
        Self(pairs.collect())
    }

    pub fn label(&self, id: &I) -> Name {
        self.0.get(id).cloned().unwrap_or_else(|| dangling(id))
    }

    fn labels<'a>(&self, ids: impl IntoIterator<Item = &'a I>) -> Names
    where
        I: 'a,
    {
        ids.into_iter().map(|id| self.label(id)).collect()
    }
}

pub(super) struct Labels {
    pub catalogue: Catalogue,
    pub tables: LabelsById<TableId>,
    desks: LabelsById<DeskId>,
    apps: LabelsById<AppId>,
    columns: HashMap<TableId, LabelsById<ColumnId>>,
}

impl Labels {
    pub fn new(tenant: &LiveTenant, records: &TenantRecords) -> Self {
        let desks = tenant.desks.iter().map(|(id, name)| entry(name, id.0, *id));
        let desks: Index<DeskId> = desks.collect();
        let desk_labels = LabelsById::of(&desks, |id| *id);
        let app = |&(id, ref name, desk): &(AppId, Name, Option<DeskId>)| {
            let desk = desk.and_then(|desk| desk_labels.0.get(&desk).cloned());
            Entry {
                desk: desk.clone(),
                ..entry(name, id.0, App { id, desk })
            }
        };
        let table = |record: &TableRecord| {
            let columns = record.columns.iter();
            let table = Table {
                id: record.id,
                columns: columns.map(|(name, c)| entry(name, c.id.0, *c)).collect(),
                last_load: record.last_load.clone(),
            };
            Entry {
                desk: tenant.table_desks.get(&record.id).cloned(),
                ..entry(&record.name, record.id.0, table)
            }
        };
        let mut catalogue = Catalogue {
            desks,
            apps: tenant.apps.iter().map(app).collect(),
            tables: records.tables.iter().map(table).collect(),
            ..Catalogue::default()
        };
        for listing in records.functions.values() {
            let suites = listing.held.suites.iter().cloned();
            catalogue.listed_suites.extend(suites);
            for (alias, suite) in &listing.offered {
                catalogue.functions.insert(alias.clone(), [], suite.clone());
            }
        }
        let columns =
            |(_, table): (_, &Table)| (table.id, LabelsById::of(&table.columns, |c| c.id));
        Self {
            desks: desk_labels,
            apps: LabelsById::of(&catalogue.apps, |app| app.id),
            tables: LabelsById::of(&catalogue.tables, |table| table.id),
            columns: catalogue.tables.iter().map(columns).collect(),
            catalogue,
        }
    }

    pub fn rights(&self, lists: &StoredLists, grants: Option<&[StoredGrant]>) -> Rights {
        Rights {
            desks: self.desks.labels(lists.desks.iter().flatten()),
            hide_apps: self.apps.labels(lists.hide_apps.iter().flatten()),
            tables: grants.map_or(Grants::Unknown, |grants| Grants::Known(self.grants(grants))),
        }
    }

    fn grants(&self, stored: &[StoredGrant]) -> Tables {
        let mut tables = Tables::new();
        for stored in stored {
            let columns = self.columns.get(&stored.table);
            let column = |id: &ColumnId| columns.map_or_else(|| dangling(id), |c| c.label(id));
            let label = self.tables.label(&stored.table);
            let mut grant = labelled(stored, column);
            if let Some(other) = tables.get(&label) {
                grant = together(&grant, other);
            }
            tables.insert(label, Arc::new(grant));
        }
        tables
    }

    /// A datamart's grant, whose columns come by name or by id.
    pub fn named_grant(&self, stored: &StoredGrant<ColumnKey>) -> (Name, Grant) {
        let label = self.tables.label(&stored.table);
        let table = self.catalogue.tables.get(&label);
        let columns = self.columns.get(&stored.table);
        let column = |key: &ColumnKey| match key {
            ColumnKey::Id(id) => columns.map_or_else(|| dangling(id), |c| c.label(id)),
            ColumnKey::Name(name) => {
                let found = table.and_then(|table| table.columns.find(name).ok());
                found.unwrap_or(name).clone()
            }
        };
        (label, labelled(stored, column))
    }
}

fn labelled<C>(stored: &StoredGrant<C>, column: impl Fn(&C) -> Name) -> Grant {
    let filter = |(id, test): &(C, _)| Filter {
        column: column(id),
        test: Clone::clone(test),
    };
    Grant {
        filters: stored.filters.iter().map(filter).collect(),
        hide_columns: stored.hide_columns.iter().map(&column).collect(),
        export: stored.export,
        show_unlinked: stored.show_unlinked,
        expires: stored.expires,
    }
}

/// Two grants of one holder on one table, combined as the access model combines any two.
fn together(one: &Grant, other: &Grant) -> Grant {
    Grant {
        filters: one
            .filters
            .iter()
            .chain(other.filters.iter())
            .cloned()
            .collect(),
        hide_columns: &one.hide_columns & &other.hide_columns,
        export: one.export || other.export,
        show_unlinked: one.show_unlinked || other.show_unlinked,
        expires: one.expires.into_iter().chain(other.expires).min(),
    }
}
