//! The file that says when each tenant was read, so that one which has not changed needs no line.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::file::FORMAT;
use super::seen::is_default;
use crate::model::TenantId;

/// The tenants that one run read in the minute up to `at`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reads {
    pub format: u64,
    pub at: Timestamp,
    pub tenants: BTreeSet<TenantId>,
    /// Those of `tenants` whose datamarts were not read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub without_datamarts: BTreeSet<TenantId>,
}

/// The reads of this run that are not saved yet.
#[derive(Default)]
pub(super) struct UnsavedReads {
    pub lines: Vec<Reads>,
    /// When the last of `lines` was begun.
    begun: Timestamp,
}

impl UnsavedReads {
    pub fn add(&mut self, id: TenantId, has_datamarts: bool, at: Timestamp) {
        let is_recent = at.duration_since(self.begun) < SignedDuration::from_mins(1);
        let mut reads = self.lines.pop_if(|_| is_recent).unwrap_or_else(|| {
            self.begun = at;
            Reads {
                format: FORMAT,
                at,
                tenants: BTreeSet::new(),
                without_datamarts: BTreeSet::new(),
            }
        });
        reads.at = at;
        if reads.tenants.insert(id) && !has_datamarts {
            reads.without_datamarts.insert(id);
        } else if has_datamarts {
            reads.without_datamarts.remove(&id);
        }
        self.lines.push(reads);
    }
}
