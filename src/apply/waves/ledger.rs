//! The receipts of a wave's grants: unconfirmed on disk before it is sent, and settled after.

use jiff::Timestamp;

use super::WaveRunner;
use super::sending::PreparedWrite;
use crate::api::{Error, Fault};
use crate::apply::{Stop, was_not_tried};
use crate::model::{StoredGrant, Write};
use crate::observe::GrantForm;
use crate::receipts::{Earlier, Edit, GrantReceipt, Subject, Unconfirmed};

fn receipt(grants: &[StoredGrant]) -> GrantReceipt {
    GrantReceipt {
        grants: grants.to_vec(),
        at: Timestamp::now(),
        shown: None,
        unconfirmed: None,
    }
}

impl WaveRunner<'_, '_> {
    /// Where the API shows grants, a write only removes any receipt that it makes untrue.
    fn entry(
        &self,
        sending: &PreparedWrite,
        receipt: impl FnOnce() -> Option<GrantReceipt>,
    ) -> Option<Edit> {
        let subject = sending
            .rights
            .grants
            .as_ref()
            .and(sending.subject.clone())?;
        let needed = self.forms.seen(sending.kind()) != Some(GrantForm::Structured);
        Some(Edit::Grants(subject, needed.then(receipt).flatten()))
    }

    pub(super) async fn mark(&mut self, wave: &[PreparedWrite]) -> Result<(), Stop> {
        let unconfirmed = |sending: &PreparedWrite| {
            let write = Unconfirmed {
                lists: sending.rights.lists.clone(),
                earlier: sending.earlier.clone(),
            };
            Some(GrantReceipt {
                unconfirmed: Some(Box::new(write)),
                ..receipt(sending.grants())
            })
        };
        let edits = wave.iter().filter_map(|s| self.entry(s, || unconfirmed(s)));
        self.run.announce(self.site, edits.collect()).await
    }

    pub(super) fn confirm(&self, landed: &[PreparedWrite]) {
        let mut edits = Vec::new();
        for sending in landed {
            edits.extend(self.entry(sending, || Some(receipt(sending.grants()))));
            let gone = match (&sending.write, &sending.subject) {
                (Write::RemoveUser(login), _) => Some(Subject::User(login.clone())),
                (Write::DeleteGroup(label), _) => {
                    self.site.contents.ids.group(label).ok().map(Subject::Group)
                }
                (Write::CreateGroup(group), Some(Subject::Group(_))) => {
                    group.name.clone().map(Subject::NewGroup)
                }
                (Write::UpdateGroup(group), _) if sending.rights.grants.is_some() => {
                    Some(Subject::NewGroup(group.label.clone()))
                }
                _ => None,
            };
            edits.extend(gone.map(|subject| Edit::Grants(subject, None)));
        }
        self.run.note(&self.site.live, edits);
    }

    /// Puts back the receipts of writes that did not happen. A refused creation may have begun.
    pub(super) fn retract(&self, failures: &[(PreparedWrite, Error)]) {
        let retracted = |(sending, error): &(PreparedWrite, Error)| {
            let refused = matches!(error.fault, Fault::Refused(_));
            let creates = sending.earlier == Earlier::Nothing;
            let untouched =
                was_not_tried(error) || (!creates && (refused || !error.may_have_happened));
            // Unconfirmed grants that the API refuses would otherwise be resent, and fail, for ever.
            let is_disproved = |r: &GrantReceipt| {
                refused && r.unconfirmed.is_some() && r.grants == sending.grants()
            };
            let earlier = || sending.receipt.clone().filter(|r| !is_disproved(r));
            self.entry(sending, earlier).filter(|_| untouched)
        };
        let edits = failures.iter().filter_map(retracted);
        self.run.note(&self.site.live, edits);
    }

    /// Records the SQL text that was read back for a write, so that an edit by hand shows.
    pub(super) fn witnessed(&self, sending: &PreparedWrite, shown: Option<String>) -> Option<Edit> {
        self.entry(sending, || {
            Some(GrantReceipt {
                shown,
                ..receipt(sending.grants())
            })
        })
    }

    /// The server ignored the write's grants, so the earlier ones stand.
    pub(super) fn ignored(&self, sending: &PreparedWrite) -> Option<Edit> {
        self.entry(sending, || match &sending.earlier {
            Earlier::Nothing => Some(receipt(&[])),
            Earlier::Grants(grants) => Some(receipt(grants)),
            Earlier::Unknown => None,
        })
    }
}
