//! Text, Markdown, JSON and CSV of one plan or report. Pure: the caller gives the writer.
//!
//! Names come from manifests and from the API, so every format keeps them from being more than text.

pub mod access_review;
pub mod audit;
pub mod diagnostics;
pub mod doctor;
mod grid;
pub mod history;
pub mod json;
pub mod loads;
pub mod markdown;
pub mod outliers;
pub mod status;
pub mod text;
pub mod upgrades;
pub mod why;
mod words;

pub use words::{clean, count, difference};

use jiff::civil::Date;

/// The command that a report is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Diff,
    Plan,
    Apply,
}

/// What a report says besides the plan.
#[derive(Clone, Copy, Debug)]
pub struct Context {
    pub verb: Verb,
    pub today: Date,
}
