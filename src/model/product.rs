//! What `catalogue.yaml` says: the desks, apps, tables and columns of each tenant, with no ids.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::{
    App, Catalogue, Column, ColumnKind, DeskId, Index, IndexEntry, Name, Place, Table, TenantKey,
};

pub const CATALOGUE_FILE: &str = "catalogue.yaml";

/// Stands for the desk of an app or table where the API names none.
pub const NO_DESK: &str = "(no desk)";

pub type ColumnKinds = BTreeMap<Name, ColumnKind>;

/// Things by desk, then by name. Two of one name on one desk are `Name (id 7)` and `Name (id 8)`.
pub type ByDesk<T> = BTreeMap<Name, BTreeMap<Name, T>>;

/// What a tenant's template gave it. Tenants that are alike have equal products.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Product {
    /// Every desk, even one with no app.
    pub apps: ByDesk<()>,
    /// By data desk.
    pub tables: ByDesk<ColumnKinds>,
}

/// One thing that a product has and another lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProductPart<'a> {
    Desk(&'a Name),
    App {
        desk: &'a Name,
        name: &'a Name,
    },
    Table {
        desk: &'a Name,
        name: &'a Name,
    },
    Column {
        table: &'a Name,
        name: &'a Name,
        kind: ColumnKind,
    },
}

impl fmt::Display for ProductPart<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Desk(name) => write!(f, "desk {name}"),
            Self::App { desk, name } => write!(f, "app {name} on {desk}"),
            Self::Table { desk, name } => write!(f, "table {name} on {desk}"),
            Self::Column { table, name, kind } => {
                write!(f, "column {name} ({}) of {table}", kind.as_str())
            }
        }
    }
}

impl Product {
    /// Things with an empty name are left out, since no manifest can name them.
    pub fn of(catalogue: &Catalogue) -> Self {
        let is_named = |label: &Name| !label.as_str().is_empty();
        let mut product = Self::default();
        for label in catalogue.desks.labels().filter(|label| is_named(label)) {
            product.apps.entry(label.clone()).or_default();
        }
        for label in catalogue.apps.labels().filter(|label| is_named(label)) {
            let (desk, name) = desk_and_name(&catalogue.apps, label);
            product.apps.entry(desk).or_default().insert(name, ());
        }
        for (label, table) in catalogue.tables.iter().filter(|(label, _)| is_named(label)) {
            let (desk, name) = desk_and_name(&catalogue.tables, label);
            let columns = table.columns.iter().filter(|(label, _)| is_named(label));
            let columns = columns.map(|(label, column)| (label.clone(), column.kind));
            product
                .tables
                .entry(desk)
                .or_default()
                .insert(name, columns.collect());
        }
        product
    }

    /// The names and labels that a live tenant with this product has. Every id is zero.
    pub fn catalogue(&self) -> Catalogue {
        let desks = self.apps.keys().filter(|desk| desk.as_str() != NO_DESK);
        let apps = on_desks(&self.apps).map(|(desk, name, ())| {
            let app = App {
                desk: desk.clone(),
                ..App::default()
            };
            entry(desk, name, app)
        });
        let tables = on_desks(&self.tables).map(|(desk, name, columns)| {
            let column = |kind| Column {
                kind,
                ..Column::default()
            };
            let column = |(name, &kind)| entry(None, name, column(kind));
            let table = Table {
                columns: columns.iter().map(column).collect(),
                ..Table::default()
            };
            entry(desk, name, table)
        });
        Catalogue {
            desks: desks
                .map(|desk| entry(None, desk, DeskId::default()))
                .collect(),
            apps: apps.collect(),
            tables: tables.collect(),
            ..Catalogue::default()
        }
    }

    /// What this has and `other` lacks. A table that it lacks stands for all its columns.
    pub fn beyond<'a>(&'a self, other: &Self) -> Vec<ProductPart<'a>> {
        let mut parts = Vec::new();
        for (desk, apps) in &self.apps {
            let theirs = other.apps.get(desk);
            parts.extend(theirs.is_none().then_some(ProductPart::Desk(desk)));
            let apps = apps
                .keys()
                .filter(|app| theirs.is_none_or(|apps| !apps.contains_key(*app)));
            parts.extend(apps.map(|name| ProductPart::App { desk, name }));
        }
        for (desk, tables) in &self.tables {
            for (table, columns) in tables {
                let Some(theirs) = other.tables.get(desk).and_then(|tables| tables.get(table))
                else {
                    parts.push(ProductPart::Table { desk, name: table });
                    continue;
                };
                let columns = columns
                    .iter()
                    .filter(|(name, kind)| theirs.get(*name) != Some(kind));
                parts.extend(columns.map(|(name, &kind)| ProductPart::Column {
                    table,
                    name,
                    kind,
                }));
            }
        }
        parts
    }

    /// Adds what `other` has. A column on whose type the two disagree gets no type.
    pub fn absorb(&mut self, other: &Self) {
        for desk in other.apps.keys() {
            self.apps.entry(desk.clone()).or_default();
        }
        unite(&mut self.apps, &other.apps, |(), ()| {});
        unite(&mut self.tables, &other.tables, |ours, theirs| {
            for (name, kind) in theirs {
                let known = ours.entry(name.clone()).or_insert(*kind);
                if known != kind {
                    *known = ColumnKind::Unknown;
                }
            }
        });
    }
}

fn desk_and_name<T>(index: &Index<T>, label: &Name) -> (Name, Name) {
    let desk = index.desk_of(label);
    let Some(desk) = desk.filter(|desk| !desk.as_str().is_empty()) else {
        return (NO_DESK.into(), label.clone());
    };
    let prefix = format!("{desk}/");
    let short = label.as_str().strip_prefix(&prefix).map(Name::new);
    let short = short.filter(|short| index.alike(short).contains(label));
    (desk.clone(), short.unwrap_or_else(|| label.clone()))
}

fn on_desks<T>(things: &ByDesk<T>) -> impl Iterator<Item = (Option<Name>, &Name, &T)> {
    things.iter().flat_map(|(desk, things)| {
        let desk = Some(desk).filter(|desk| desk.as_str() != NO_DESK);
        things
            .iter()
            .map(move |(name, thing)| (desk.cloned(), name, thing))
    })
}

/// `Name (id 7)` is taken apart into the name that the platform has, and the id.
fn entry<T>(desk: Option<Name>, name: &Name, item: T) -> IndexEntry<T> {
    let parts = name.as_str().strip_suffix(')');
    let parts = parts.and_then(|rest| rest.rsplit_once(" (id "));
    let parts = parts.and_then(|(name, id)| Some((name.into(), id.parse().ok()?)));
    let (name, id) = parts.unwrap_or_else(|| (name.clone(), 0));
    IndexEntry {
        name,
        desk,
        id,
        item,
    }
}

/// A name that each side has once is one thing, even if it has moved to another desk.
fn unite<T: Default>(ours: &mut ByDesk<T>, theirs: &ByDesk<T>, merge: impl Fn(&mut T, &T)) {
    // By name, the desk of each thing that is on only one.
    let only_desks = |all: &ByDesk<T>| {
        let mut desks = HashMap::<Name, Option<Name>>::default();
        for (desk, things) in all {
            for name in things.keys() {
                let known = desks.entry(name.clone()).and_modify(|only| *only = None);
                known.or_insert_with(|| Some(desk.clone()));
            }
        }
        desks
    };
    let (our_desks, their_desks) = (only_desks(ours), only_desks(theirs));
    for (desk, things) in theirs {
        for (name, thing) in things {
            let moved_from = their_desks[name]
                .as_ref()
                .and_then(|_| our_desks.get(name)?.clone());
            let things = ours
                .entry(moved_from.unwrap_or_else(|| desk.clone()))
                .or_default();
            merge(things.entry(name.clone()).or_default(), thing);
        }
    }
}

/// The tenants that share one product.
#[derive(Debug)]
pub struct CatalogueEntry {
    pub tenants: BTreeSet<TenantKey>,
    pub product: Product,
    /// It is built once for all these tenants, and a clone of it costs next to nothing.
    pub catalogue: Catalogue,
    pub at: Place,
}

impl CatalogueEntry {
    pub fn new(tenants: BTreeSet<TenantKey>, product: Product, at: Place) -> Arc<Self> {
        let catalogue = product.catalogue();
        Arc::new(Self {
            tenants,
            product,
            catalogue,
            at,
        })
    }
}

#[derive(Clone, Debug)]
pub struct CatalogueFile {
    pub listed: BTreeMap<TenantKey, Arc<CatalogueEntry>>,
    /// All entries together, for the tenants that are not listed.
    pub together: Arc<CatalogueEntry>,
}

impl CatalogueFile {
    pub fn entry(&self, key: &TenantKey) -> &Arc<CatalogueEntry> {
        self.listed.get(key).unwrap_or(&self.together)
    }
}

/// What happens to `catalogue.yaml`, or to some tenants in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CatalogueEdit {
    Added,
    Deleted,
    /// Tenants that were checked against all entries together get an entry.
    Listed,
    Unlisted,
    /// The tenants stay listed, or stay unlisted, and what they have changes.
    Changed,
}
