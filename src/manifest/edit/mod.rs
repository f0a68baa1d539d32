//! Changes files that people wrote. It parses a file again, apart from the reader, and replaces only
//! the bytes that must differ.

mod csv;
mod layout;
mod save;
mod syntax;
mod text;
mod yaml;

pub use self::csv::{RowEdit, edit_rows};
pub use self::save::{EditedFile, save};
pub use self::yaml::{PathEdit, edit_tenants};

/// Why a file cannot be given an edit. The words follow its name.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Uneditable {
    #[error("is not all in one encoding")]
    MixedEncoding,
    #[error("has an encoding that lacks a character of the new text")]
    Character,
    #[error("is written in a way that cannot be edited")]
    Syntax,
}
