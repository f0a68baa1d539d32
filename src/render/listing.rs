//! The JSON of a command whose result is a list of tenants, alone or beside a plan.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use serde::Serialize;

use super::json::{self, Note, notes};
use crate::model::Diagnostic;
use crate::plan::{FORMAT, Plan};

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

/// A plan's report, with one more key.
pub(super) fn plan_with(
    out: &mut impl Write,
    plan: &Plan,
    key: &str,
    list: &[impl Serialize],
) -> Result<()> {
    #[derive(Serialize)]
    struct Joined<A, B> {
        #[serde(flatten)]
        plan: A,
        #[serde(flatten)]
        more: B,
    }
    let (plan, more) = (json::report(plan), BTreeMap::from([(key, list)]));
    json::document(out, &Joined { plan, more })
}
