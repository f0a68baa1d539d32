//! Manifests: files to [`Desired`] or diagnostics, their JSON Schema, and the way back for `import`.
//!
//! `files` makes trees of text with places, `expand` merges a tenant's layers into one tree, and
//! `read` gives it types.

mod base;
mod catalogue;
mod conflicts;
mod damage;
mod decisions;
mod document;
mod edit;
mod expand;
mod export;
mod files;
mod fit;
mod fleet;
mod git;
mod limits;
mod node;
mod read;
mod revise;
mod schema;
mod settings;
mod write;

use std::path::{Path, PathBuf};

use jiff::civil::Date;

pub use self::base::{commit_of, load_base};
pub use self::catalogue::{catalogue_text, check_catalogue_is_replaceable};
pub use self::decisions::{keep_decisions, read_decisions};
pub use self::edit::save;
pub use self::export::{Export, ExportOptions, Speller, export, has_manifests};
use self::files::Folder;
pub use self::files::ROOT_FILE;
pub use self::read::datamarts_can_express;
pub use self::revise::{Revised, revise};
pub use self::schema::schema;
pub use self::write::show;
use crate::model::Desired;

/// Reads a folder of manifests, or one file. Each problem is kept with the tenants that it stops.
pub fn load(path: &Path, today: Date) -> Desired {
    match Folder::open(path, path, "") {
        Ok(folder) => fleet::load(&folder, today, false),
        Err(problem) => fleet::stopped(*problem),
    }
}

/// What [`load`] will give once these files are saved. Their paths start inside the folder.
pub fn load_with(path: &Path, files: Vec<(PathBuf, Vec<u8>)>, today: Date) -> Desired {
    match Folder::open_or_empty(path) {
        Ok(folder) => fleet::load(&folder.with_unsaved(files), today, false),
        Err(problem) => fleet::stopped(*problem),
    }
}
