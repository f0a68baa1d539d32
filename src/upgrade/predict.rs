//! Edits what was read of a tenant into what a template is expected to leave.
//!
//! The API does not show what a template holds. So it is taken to bring what a tenant that has it
//! has or, with no such tenant to go by, whatever the manifest names.

use foldhash::{HashMap, HashSet};

use crate::api::TableRecord;
use crate::model::{
    AppId, Catalogue, Column, ColumnId, DeclaredTenant, DeskId, Expected, Index, LiveCredential,
    LiveTenant, Miss, Name, Pruned, Renames, Table, TableId, fold,
};
use crate::observe::TenantRecords;

struct Prediction<'a> {
    live: &'a mut LiveTenant,
    records: &'a mut TenantRecords,
    expected: Vec<Expected>,
    /// Where each table is among the records.
    positions: HashMap<TableId, usize>,
}

/// `coming` has the template's names. Returns those that the tenant lacked.
pub(super) fn predict(
    live: &mut LiveTenant,
    records: &mut TenantRecords,
    declared: &DeclaredTenant,
    coming: &Catalogue,
    pruned: &[Pruned],
) -> Vec<Expected> {
    let mut prediction = Prediction {
        live,
        records,
        expected: Vec::new(),
        positions: HashMap::default(),
    };
    let own = prediction.catalogue();
    prediction.add_desks_and_apps(&own, coming);
    for (label, table) in coming.tables.iter() {
        prediction.add_table(&own, coming, label, table);
    }
    prediction.add_credentials(declared);
    prediction.drop_renamed_columns(declared);
    prediction.prune(pruned);
    prediction.expected
}

/// The `predicted` records with each renamed column as it was `before`, if there is any such column.
pub(super) fn without_renames(
    live: &LiveTenant,
    predicted: &TenantRecords,
    before: &[TableRecord],
    renames: &Renames,
) -> Option<TenantRecords> {
    if renames.columns.is_empty() {
        return None;
    }
    let (mut records, mut is_any) = (predicted.clone(), false);
    let mut own = TenantRecords::catalogue(live, before.to_vec());
    renames.alias(&mut own);
    let by_id: HashMap<_, _> = own.tables.iter().map(|(_, old)| (old.id, old)).collect();
    for new in &mut records.tables {
        let Some(old) = by_id.get(&new.id) else {
            continue;
        };
        for (name, column) in &mut new.columns {
            if let Ok(label) = old.columns.find(name)
                && let Some(was) = old.columns.get(label).filter(|was| was.id != column.id)
            {
                (*name, *column, is_any) = (label.clone(), *was, true);
            }
        }
    }
    is_any.then_some(records)
}

fn lacks<T>(index: &Index<T>, name: &Name) -> bool {
    index.find(name) == Err(Miss::Nothing)
}

/// The desk and the name of what has this label, which may be `Desk/Name`.
fn split<T>(index: &Index<T>, label: &Name) -> (Option<Name>, Name) {
    match label.as_str().split_once('/') {
        Some((desk, name)) => (Some(desk.into()), name.into()),
        None => (index.desk_of(label).cloned(), label.clone()),
    }
}

impl Prediction<'_> {
    fn catalogue(&self) -> Catalogue {
        TenantRecords::catalogue(self.live, self.records.tables.clone())
    }

    /// Returns an id that nothing has.
    fn expect(&mut self, what: Expected) -> u64 {
        self.expected.push(what);
        u64::MAX - self.expected.len() as u64
    }

    fn record(&mut self, id: TableId) -> Option<&mut TableRecord> {
        let tables = &mut self.records.tables;
        // Tables are only added while this is in use.
        for (at, table) in tables.iter().enumerate().skip(self.positions.len()) {
            self.positions.entry(table.id).or_insert(at);
        }
        tables.get_mut(*self.positions.get(&id)?)
    }

    fn add_desks_and_apps(&mut self, own: &Catalogue, coming: &Catalogue) {
        for desk in coming.desks.labels().filter(|d| lacks(&own.desks, d)) {
            let id = DeskId(self.expect(Expected::Desk(desk.clone())));
            self.live.desks.push((id, desk.clone()));
        }
        for app in coming.apps.labels().filter(|app| lacks(&own.apps, app)) {
            let id = AppId(self.expect(Expected::App(app.clone())));
            let ((desk, name), mut desks) = (split(&coming.apps, app), self.live.desks.iter());
            let desk = desks.find(|(_, name)| desk.as_ref().is_some_and(|d| d.is_like(name)));
            self.live.apps.push((id, name, desk.map(|(id, _)| *id)));
        }
    }

    fn add_table(&mut self, own: &Catalogue, coming: &Catalogue, label: &Name, table: &Table) {
        let old = own.tables.find(label).ok().and_then(|l| own.tables.get(l));
        let id = match old {
            Some(old) => old.id,
            None if !lacks(&own.tables, label) => return,
            None => {
                let id = TableId(self.expect(Expected::Table(label.clone())));
                let (desk, name) = split(&coming.tables, label);
                self.live.table_desks.extend(desk.map(|desk| (id, desk)));
                self.records.tables.push(TableRecord {
                    id,
                    name,
                    columns: Vec::new(),
                    column_titles: Vec::new(),
                    last_load: None,
                    shows_loads: true,
                });
                id
            }
        };
        let is_new = |(name, _): &(&Name, _)| old.is_none_or(|old| lacks(&old.columns, name));
        let added = table.columns.iter().filter(is_new).map(|(name, like)| {
            let (table, column) = (label.clone(), name.clone());
            let id = ColumnId(self.expect(Expected::Column { table, column }));
            (name.clone(), Column { id, ..*like })
        });
        let added: Vec<_> = added.collect();
        if let Some(record) = self.record(id) {
            // A template overwrites its tables, so a stored column that it lacks will go.
            record.columns.retain(|(name, column)| {
                coming.assumed || column.expression || !lacks(&table.columns, name)
            });
            record.columns.extend(added);
        }
    }

    fn add_credentials(&mut self, declared: &DeclaredTenant) {
        let live = self.records.credentials.iter();
        let mut known: HashSet<_> = live.map(|(name, _)| fold(name.as_str())).collect();
        for name in declared.spec.credentials.keys() {
            if known.insert(fold(name.as_str())) {
                self.expect(Expected::Credential(name.clone()));
                let empty = LiveCredential::default();
                self.records.credentials.push((name.clone(), empty));
            }
        }
    }

    /// The new column takes the place of the old one. At worst, it does not take over its filters.
    fn drop_renamed_columns(&mut self, declared: &DeclaredTenant) {
        let now = self.catalogue();
        for clash in declared.renames.clashes(&now) {
            let table = clash.table.and_then(|label| now.tables.get(&label));
            if let Some(record) = table.and_then(|table| self.record(table.id)) {
                record.columns.retain(|(name, _)| *name != clash.old);
            }
        }
    }

    fn prune(&mut self, pruned: &[Pruned]) {
        let stays = |id: u64, name: &Name| !pruned.iter().any(|gone| gone.is(id, name));
        self.live.desks.retain(|(id, name)| stays(id.0, name));
        self.live.apps.retain(|(id, name, _)| stays(id.0, name));
        self.records.tables.retain(|t| stays(t.id.0, &t.name));
    }
}
