//! From the disk to trees: which files there are, their text, what of it may be shown, and its YAML.

mod folder;
pub mod redact;
mod text;
mod yaml;

pub use folder::{Folder, IGNORE_FILE, ROOT_FILE, is_csv, is_json, is_manifest, is_workbook};
pub use text::{Encoding, FileText, SAY_THE_ENCODING, read_bytes, text_of};
pub use yaml::parse;
