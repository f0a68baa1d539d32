//! Fits a tenant to its blueprints: the rows, params and smallest exceptions that expand to a
//! wanted state. `import` fits new tenants, and `pull` fits again those that the manifests have.
//!
//! Rows and params are chosen by matching the blueprints' placeholders against what is wanted. The
//! tenant is then expanded with them, and whatever still differs becomes an exception. So a poor
//! match makes the result longer, but never wrong.

mod cell;
mod entry;
mod exception;
mod kind;
mod params;
mod source;
pub mod template;
mod tenant;
pub mod tree;

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::civil::Date;
use rayon::prelude::*;

pub use self::cell::is_plain_cell;
use self::tenant::Fitting;
pub use self::tree::{EntryName, Part, mismatches};
use super::document::Document;
use super::expand::{Blueprints, FleetInputs, Layer, Policies, SheetRef, Sheets};
use super::files::Folder;
use super::limits::SizeBudget;
use super::node::{Content, Node};
use super::write::Yaml;
use crate::model::{CATALOGUE_FILE, Diagnostic, Name, Place, TenantKey, TenantSpec};

/// Whether the CSV file of this name may be edited, and can hold this text. It is first asked with "".
pub type CanWrite<'a> = &'a dyn Fn(&str, &str) -> bool;

/// By column, as the blueprints name it. The values of a split cell are already joined.
pub type Cells = BTreeMap<String, String>;

#[derive(Default)]
pub struct Fit {
    pub entry: Vec<EntryEdit>,
    pub sheets: Vec<SheetEdit>,
    /// What no row or exception can say. It is left as it is.
    pub unfit: Vec<EntryName>,
    /// For a new tenant, how its groups, people and the rest compare with the blueprints.
    pub comparisons: Vec<Comparison>,
}

/// A path starts inside the tenant's entry. All of it exists, but for the last key of a `Set`.
pub enum EntryEdit {
    Set(Vec<String>, Yaml),
    Remove(Vec<String>),
}

pub struct SheetEdit {
    pub sheet: SheetRef,
    /// The columns in use, in the order for a new file.
    pub columns: Vec<String>,
    pub add: Vec<Cells>,
    /// In a file that has rows, the one that each new row goes under: its entry's last, or else the tenant's.
    pub add_under: Vec<Place>,
    /// Each row with the cells that differ.
    pub change: Vec<(Place, Cells)>,
    pub remove: Vec<Place>,
}

pub struct Comparison {
    pub entry: EntryName,
    /// What in the blueprints it is most like: a name, a name with `*` for its values, or a role.
    pub pattern: Option<String>,
    /// Whether a generator writes that, so that a tenant can have many.
    pub is_generated: bool,
    /// What that pattern gives and what the tenant has, if they differ.
    pub difference: Option<(Yaml, Option<Yaml>)>,
}

/// A tenant that the manifests do not have yet.
pub struct NewTenant<'a> {
    pub key: &'a TenantKey,
    pub extends: &'a [String],
    /// The path of a CSV file of its own for this param, as its entry would write it.
    pub own_file: &'a dyn Fn(&str) -> String,
    /// Whether a blueprint may put its key in the name of a file.
    pub key_is_a_file_name: bool,
}

/// A folder's blueprints and tenants, parsed and not expanded.
pub struct Manifests<'a> {
    folder: &'a Folder,
    files: Vec<PathBuf>,
    blueprints: Blueprints,
    tenants: BTreeMap<TenantKey, Layer>,
    policies: Policies,
    today: Date,
}

impl<'a> Manifests<'a> {
    /// Mistakes in the files are not reported here, since loading them does that.
    pub fn read(folder: &'a Folder, today: Date) -> Result<Self, Box<Diagnostic>> {
        let files = folder.manifests()?;
        let documents = files.par_iter().filter(|file| **file != *CATALOGUE_FILE);
        let documents: Vec<_> = documents.map(|file| Document::read(folder, file)).collect();
        let (mut blueprints, mut tenants) = (Blueprints::new(), BTreeMap::new());
        for document in documents {
            let named = |layer: Layer| (Name::new(layer.key.as_str()), layer);
            blueprints.extend(document.blueprints.into_iter().map(named));
            let keyed = |layer: Layer| (TenantKey::new(layer.key.as_str()), layer);
            tenants.extend(document.tenants.into_iter().map(keyed));
        }
        Ok(Self {
            folder,
            files,
            blueprints,
            tenants,
            policies: Policies::default(),
            today,
        })
    }

    /// What each tenant extends, and then each blueprint by itself.
    pub fn choices(&self) -> impl Iterator<Item = Vec<String>> {
        let extends = |layer: &Layer| layer.extends.iter().map(|n| n.as_str().into()).collect();
        let alone = self.blueprints.keys().map(|name| vec![name.to_string()]);
        self.tenants.values().map(extends).chain(alone)
    }

    pub fn fitter(&self) -> Fitter<'_> {
        let fleet = FleetInputs {
            blueprints: &self.blueprints,
            policies: &self.policies,
            desk_tables: Default::default(),
            renames: Default::default(),
            catalogue: None,
            sheets: Sheets::new(self.folder, &self.files),
            budget: SizeBudget::default(),
            today: self.today,
        };
        let tenants = &self.tenants;
        Fitter { fleet, tenants }
    }
}

pub struct Fitter<'a> {
    fleet: FleetInputs<'a>,
    tenants: &'a BTreeMap<TenantKey, Layer>,
}

impl Fitter<'_> {
    /// The edits that turn the tenant from `current`, which is what it expands to, into `wanted`.
    /// An entry that is the same in both is left as it is written.
    pub fn refit(
        &self,
        key: &TenantKey,
        current: &TenantSpec,
        wanted: &TenantSpec,
        can_write: CanWrite,
    ) -> Fit {
        match self.tenants.get(key) {
            Some(own) => Fitting::refit(&self.fleet, own, current, wanted, can_write),
            None => Fit {
                unfit: tree::differing(current, wanted).into_iter().collect(),
                ..Fit::default()
            },
        }
    }

    /// The entry and the new CSV files of a new tenant. Once its rows are chosen, `adapt` is given
    /// what it inherits, and may change what is wanted.
    pub fn fit_new(
        &self,
        tenant: &NewTenant,
        wanted: &mut TenantSpec,
        adapt: impl FnOnce(&TenantSpec, &mut TenantSpec),
    ) -> Fit {
        let nowhere = Place::start_of(String::new());
        let empty = Node::new(Content::Map([].into()), nowhere);
        let mut own = Layer::new(&empty.with_text(tenant.key.as_str()), &empty, false);
        own.extends = tenant.extends.iter().map(|n| empty.with_text(n)).collect();
        Fitting::fit_new(&self.fleet, &own, tenant, wanted, adapt)
    }

    /// Where a sheet's file is, or would be, from the top of the folder. `home` is the folder of a
    /// new tenant's entry.
    pub fn path_of(&self, sheet: &SheetRef, home: &str) -> PathBuf {
        let mut path = PathBuf::new();
        for part in &self.fleet.sheets.path_of(sheet, home.as_ref()) {
            if part != ".." || path.file_name().is_none() || !path.pop() {
                path.push(part);
            }
        }
        path
    }
}
