//! The JSON of a command whose result is a list of tenants and not a plan.

use serde::Serialize;

use super::json::{Note, notes};
use crate::model::Diagnostic;
use crate::plan::FORMAT;

#[derive(Serialize)]
pub(super) struct Listing<'a, T> {
    format: u64,
    problems: Vec<Note<'a>>,
    warnings: Vec<Note<'a>>,
    tenants: &'a [T],
}

impl<'a, T> Listing<'a, T> {
    pub fn new(tenants: &'a [T], problems: &'a [Diagnostic], warnings: &'a [Diagnostic]) -> Self {
        Self {
            format: FORMAT,
            problems: notes(problems),
            warnings: notes(warnings),
            tenants,
        }
    }
}
