//! The receipt of one write's grants: unconfirmed on disk before the write, and settled after it.

use jiff::Timestamp;

use crate::api::{Error, Fault};
use crate::apply::was_not_tried;
use crate::model::{GroupId, StoredGrant, StoredLists};
use crate::receipts::{Earlier, Edit, GrantReceipt, Subject, Unconfirmed};

/// Each method returns the edit for one thing that can become of the write.
pub(super) struct PendingReceipt {
    pub subject: Subject,
    pub grants: Vec<StoredGrant>,
    pub lists: StoredLists,
    pub earlier: Earlier,
    /// The receipt that the holder had.
    pub previous: Option<GrantReceipt>,
    /// Where the API shows grants, a write only removes the receipt that it makes untrue.
    pub is_needed: bool,
}

impl PendingReceipt {
    pub fn unconfirmed(&self) -> Edit {
        let write = Unconfirmed {
            lists: self.lists.clone(),
            earlier: self.earlier.clone(),
        };
        self.edit(Some(GrantReceipt {
            unconfirmed: Some(Box::new(write)),
            ..receipt(&self.grants, None)
        }))
    }

    /// `shown` is the digest of the SQL text that was read back, so that an edit by hand shows.
    pub fn stored(&self, shown: Option<String>) -> Edit {
        self.edit(Some(receipt(&self.grants, shown)))
    }

    /// The server did not store the grants, so the earlier ones stand, with the text that they had.
    pub fn ignored(&self, shown: Option<String>) -> Edit {
        self.edit(match &self.earlier {
            Earlier::Nothing => Some(receipt(&[], None)),
            Earlier::Grants(grants) => Some(receipt(grants, shown)),
            Earlier::Unknown => None,
        })
    }

    /// For a holder who was created by a server that turns out to ignore grants.
    pub fn no_grants(subject: Subject) -> Edit {
        Edit::Grants(subject, Some(receipt(&[], None)))
    }

    pub fn not_sent(&self) -> Edit {
        self.edit(self.previous.clone())
    }

    /// `None` leaves the receipt unconfirmed, for a later run to settle.
    pub fn failed(&self, error: &Error) -> Option<Edit> {
        if was_not_tried(error) {
            return Some(self.not_sent());
        }
        // A refused creation may have begun.
        if !matches!(error.fault, Fault::Refused(_)) || self.earlier == Earlier::Nothing {
            return None;
        }
        // Unconfirmed grants that the API refuses would otherwise be resent, and fail, for ever.
        let is_disproved = |r: &GrantReceipt| r.unconfirmed.is_some() && r.grants == self.grants;
        let previous = self.previous.clone().filter(|r| !is_disproved(r));
        // A part may be stored all the same. An old date has the next run send the grants again.
        let at = Timestamp::UNIX_EPOCH;
        Some(self.edit(previous.map(|previous| GrantReceipt { at, ..previous })))
    }

    /// A group's receipt is kept under its name until its id is known.
    pub fn move_to(&mut self, id: GroupId) -> Edit {
        let by_name = std::mem::replace(&mut self.subject, Subject::Group(id));
        Edit::Grants(by_name, None)
    }

    fn edit(&self, receipt: Option<GrantReceipt>) -> Edit {
        Edit::Grants(self.subject.clone(), receipt.filter(|_| self.is_needed))
    }
}

fn receipt(grants: &[StoredGrant], shown: Option<String>) -> GrantReceipt {
    GrantReceipt {
        grants: grants.to_vec(),
        at: Timestamp::now(),
        shown,
        unconfirmed: None,
    }
}
