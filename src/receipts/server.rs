//! What `doctor` has proved or disproved of the server at one address.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Receipts, lock};
use crate::model::ServerFacts;
use crate::model::checks::{Check, FILTERS_STORED, OVERRIDES_KEPT, OVERRIDES_READABLE};

/// By the id of the check.
pub(super) type Verdicts = BTreeMap<String, Verdict>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Verdict {
    holds: bool,
    at: Timestamp,
}

impl Receipts {
    pub fn server(&self) -> ServerFacts {
        let verdicts = &lock(&self.0.memory).verdicts;
        let holds = |check: &Check| verdicts.get(check.id).map(|verdict| verdict.holds);
        ServerFacts {
            stores_filters: holds(&FILTERS_STORED),
            keeps_overrides: holds(&OVERRIDES_KEPT),
            shows_overrides: holds(&OVERRIDES_READABLE),
        }
    }

    /// `None` forgets the verdict. It reaches the file at the next [`save`](Self::save).
    pub fn set_verdict(&self, check: &Check, holds: Option<bool>) {
        let (mut memory, at) = (lock(&self.0.memory), Timestamp::now());
        match holds {
            Some(holds) => (memory.verdicts).insert(check.id.to_owned(), Verdict { holds, at }),
            None => memory.verdicts.remove(check.id),
        };
        memory.has_unsaved_verdicts = true;
    }
}
