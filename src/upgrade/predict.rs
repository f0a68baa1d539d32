//! Edits what was read of a tenant into what a template is expected to leave.
//!
//! The API does not show what a template holds. With no tenant that has it to go by, whatever the
//! manifest names and the tenant lacks is taken to come with it.

use crate::api::TableRecord;
use crate::model::{
    AppId, Catalogue, Column, ColumnId, DeclaredTenant, DeskId, Expected, Index, LiveCredential,
    LiveTenant, Miss, Name, Pruned, Table, TableId,
};
use crate::observe::TenantRecords;

pub(super) struct Prediction<'a> {
    live: &'a mut LiveTenant,
    records: &'a mut TenantRecords,
    /// The names of a tenant that has the template.
    example: Option<&'a Catalogue>,
    expected: Vec<Expected>,
}

fn lacks<T>(index: &Index<T>, name: &Name) -> bool {
    index.find(name) == Err(Miss::Nothing)
}

fn get<'a, T>(index: &'a Index<T>, name: &Name) -> Option<&'a T> {
    index.get(index.find(name).ok()?)
}

/// `Desk/Name` as its two parts.
fn split(label: &Name) -> (Option<Name>, Name) {
    let parts = label.as_str().split_once('/');
    parts.map_or((None, label.clone()), |(desk, name)| {
        (Some(desk.into()), name.into())
    })
}

impl<'a> Prediction<'a> {
    pub fn new(
        live: &'a mut LiveTenant,
        records: &'a mut TenantRecords,
        example: Option<&'a Catalogue>,
    ) -> Self {
        Self {
            live,
            records,
            example,
            expected: Vec::new(),
        }
    }

    /// `named` is what the manifest names. Returns what is expected of the template.
    pub fn of(
        mut self,
        declared: &DeclaredTenant,
        named: &Catalogue,
        pruned: &[Pruned],
    ) -> Vec<Expected> {
        let own = TenantRecords::catalogue(self.live, self.records.tables.clone());
        let example = self.example;
        self.drop_columns(&own);
        for desk in named.desks.labels() {
            if lacks(&own.desks, desk) && example.is_none_or(|e| !lacks(&e.desks, desk)) {
                let id = DeskId(self.expect(Expected::Desk(desk.clone())));
                self.live.desks.push((id, desk.clone()));
            }
        }
        // An app that has a desk here stands for a whole desk, and is not one that is named.
        for (app, _) in named.apps.iter().filter(|(_, app)| app.desk.is_none()) {
            if lacks(&own.apps, app) && example.is_none_or(|e| !lacks(&e.apps, app)) {
                let (id, (desk, name)) =
                    (AppId(self.expect(Expected::App(app.clone()))), split(app));
                let mut desks = self.live.desks.iter();
                let desk = desks.find(|(_, name)| desk.as_ref().is_some_and(|d| d.is_like(name)));
                self.live.apps.push((id, name, desk.map(|(id, _)| *id)));
            }
        }
        for (label, table) in named.tables.iter() {
            self.table(&own, label, table);
        }
        for name in declared.spec.credentials.keys() {
            if !self
                .records
                .credentials
                .iter()
                .any(|(live, _)| live.is_like(name))
            {
                self.expect(Expected::Credential(name.clone()));
                let empty = LiveCredential::default();
                self.records.credentials.push((name.clone(), empty));
            }
        }
        self.prune(pruned);
        self.expected
    }

    /// Returns an id that nothing has.
    fn expect(&mut self, what: Expected) -> u64 {
        self.expected.push(what);
        u64::MAX - self.expected.len() as u64
    }

    /// A template overwrites its tables, so a stored column that the example lacks will go.
    fn drop_columns(&mut self, own: &Catalogue) {
        for (label, table) in own.tables.iter() {
            let like = self.example.and_then(|example| get(&example.tables, label));
            if let (Some(like), Some(record)) = (like, self.record(table.id)) {
                let stays = |(name, column): &(Name, Column)| {
                    column.expression || !lacks(&like.columns, name)
                };
                record.columns.retain(stays);
            }
        }
    }

    fn table(&mut self, own: &Catalogue, label: &Name, named: &Table) {
        let like = self.example.map(|example| get(&example.tables, label));
        let old = get(&own.tables, label);
        let id = match (old, like) {
            (_, Some(None)) => return,
            (Some(old), _) => old.id,
            (None, _) if !lacks(&own.tables, label) => return,
            (None, _) => {
                let (id, (desk, name)) = (
                    TableId(self.expect(Expected::Table(label.clone()))),
                    split(label),
                );
                self.live.table_desks.extend(desk.map(|desk| (id, desk)));
                self.records.tables.push(TableRecord {
                    id,
                    name,
                    columns: Vec::new(),
                    last_load: None,
                    shows_loads: true,
                });
                id
            }
        };
        for name in named.columns.labels() {
            let like = like.flatten().map(|like| get(&like.columns, name));
            if old.is_none_or(|old| lacks(&old.columns, name)) && !matches!(like, Some(None)) {
                let (table, column) = (label.clone(), name.clone());
                let column = Column {
                    id: ColumnId(self.expect(Expected::Column { table, column })),
                    ..like.flatten().copied().unwrap_or_default()
                };
                if let Some(record) = self.record(id) {
                    record.columns.push((name.clone(), column));
                }
            }
        }
    }

    fn record(&mut self, id: TableId) -> Option<&mut TableRecord> {
        self.records.tables.iter_mut().find(|table| table.id == id)
    }

    /// The words for kinds are not documented, so a thing is known by its id and name together.
    fn prune(&mut self, pruned: &[Pruned]) {
        let stays = |id: u64, name: &Name| {
            !(pruned.iter()).any(|gone| gone.id == Some(id) && gone.name == *name)
        };
        self.live.desks.retain(|(id, name)| stays(id.0, name));
        self.live.apps.retain(|(id, name, _)| stays(id.0, name));
        self.records.tables.retain(|t| stays(t.id.0, &t.name));
    }
}
