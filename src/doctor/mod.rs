//! Finds out what the real API is like: first by reading, then by writing to a scratch tenant.
//!
//! Nothing that it reports names a customer or a person, so the server's own messages are left out.

mod connection;
mod forms;
mod people;
mod scratch;

mod settings;
mod writes;

use std::collections::BTreeMap;

pub use self::connection::connect;
pub use self::forms::read_forms;
pub use self::scratch::Scratch;
use crate::api::Error;
use crate::model::Diagnostic;
use crate::model::checks::{ALL, Check, Finding, Method};
use crate::receipts::Receipts;

/// What a run has found so far.
#[derive(Default)]
pub struct Findings {
    by_id: BTreeMap<&'static str, Finding>,
    /// What kept the run from finishing.
    pub problems: Vec<Diagnostic>,
}

impl Findings {
    /// A check may be tried several times. The worst result stands, and the first of equals.
    fn add(&mut self, finding: Finding) {
        let rank = |finding: &Finding| (finding.holds.map(|holds| !holds), finding.is_unsafe);
        let old = self.by_id.get(finding.check.id);
        if old.is_none_or(|old| rank(&finding) > rank(old)) {
            self.by_id.insert(finding.check.id, finding);
        }
    }

    fn note(&mut self, check: &'static Check, holds: Option<bool>, seen: impl Into<String>) {
        self.add(Finding {
            check,
            holds,
            seen: seen.into(),
            is_unsafe: check.is_vital && holds == Some(false),
        });
    }

    fn holds(&mut self, check: &'static Check, seen: impl Into<String>) {
        self.note(check, Some(true), seen);
    }

    pub fn fails(&mut self, check: &'static Check, seen: impl Into<String>) {
        self.note(check, Some(false), seen);
    }

    fn untested(&mut self, check: &'static Check, why: impl Into<String>) {
        self.note(check, None, why);
    }

    /// The check holds, as its statement says, or else fails because of what was `seen`.
    fn judge(&mut self, check: &'static Check, holds: bool, seen: impl Into<String>) {
        match holds {
            true => self.holds(check, check.statement),
            false => self.fails(check, seen),
        }
    }

    fn result(&self, check: &Check) -> Option<bool> {
        self.by_id.get(check.id)?.holds
    }

    fn cannot(&mut self, what: &str, error: Error) {
        self.problems.push(error.anonymous().cannot(what));
    }

    /// Keeps what was settled. What is untested now keeps the verdict of an earlier run.
    pub fn record(&self, receipts: &Receipts) {
        for finding in self.by_id.values().filter(|f| f.holds.is_some()) {
            receipts.set_verdict(finding.check, finding.holds);
        }
    }

    /// A finding for every check, in the order of the list.
    pub fn list(&self) -> Vec<Finding> {
        let why = |check: &Check| match check.method {
            Method::Eyes => "Someone has to look at the dashboards.",
            Method::Vendor => "Only the vendor can tell.",
            _ if !self.problems.is_empty() => "The run stopped before this check.",
            Method::Scratch => "This check needs --scratch.",
            Method::Reads => "There is no active tenant to read.",
        };
        let finding = |&check: &&'static Check| {
            let untested = || Finding {
                check,
                holds: None,
                seen: why(check).to_owned(),
                is_unsafe: false,
            };
            self.by_id.get(check.id).cloned().unwrap_or_else(untested)
        };
        ALL.iter().map(finding).collect()
    }
}
