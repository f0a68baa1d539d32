//! Reads a wave's grants back, and takes away the desks that came without their filters.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use itertools::Itertools;

use super::Access;
use super::send::Sender;
use super::sending::{Sending, as_update, by_subject, filters};
use crate::access::some_of;
use crate::api::{RightsRecord, ShownGrants};
use crate::apply::run::Stop;
use crate::model::{Diagnostic, Names, RightsWrite, StoredGrant, Write};
use crate::observe::{GrantForm, digest};
use crate::receipts::{Earlier, Subject};

pub(super) const DROPPED_HINT: &str =
    "this server seems to ignore `tables`: ask HorusBI support before you apply again";

impl Sending {
    /// Whether a server that ignored its grants would end up with other ones.
    fn changes_grants(&self) -> bool {
        self.rights
            .grants
            .as_ref()
            .is_some_and(|sent| match &self.earlier {
                Earlier::Nothing => !sent.is_empty(),
                Earlier::Grants(earlier) => !(sent.is_empty() && earlier.is_empty()),
                Earlier::Unknown => true,
            })
    }

    fn stuck_in(&self, live: &RightsRecord) -> bool {
        let sent = self.grants();
        match (&live.grants, &self.earlier) {
            (ShownGrants::Structured(shown), _) => {
                filters(shown) == filters(sent) && outline(shown) == outline(sent)
            }
            // Other filters cannot have the same SQL.
            (text, Earlier::Grants(earlier))
                if self.text_before.is_some() && digest(text) == self.text_before =>
            {
                text.allows(sent) && filters(earlier) == filters(sent)
            }
            (text, _) => text.allows(sent),
        }
    }
}

/// All that grants give or hide, bar their rows. The final read-back compares the rest.
fn outline(grants: &[StoredGrant]) -> BTreeSet<impl Ord> {
    let outline = |grant: &StoredGrant| {
        let hidden: BTreeSet<_> = grant.hide_columns.iter().copied().collect();
        (grant.table, hidden, grant.export, grant.show_unlinked)
    };
    grants.iter().map(outline).collect()
}

impl Access<'_, '_> {
    /// `doubtful` writes failed and may have happened; they count if their lists are there.
    pub(super) async fn verify(
        &mut self,
        landed: &[Sending],
        doubtful: &[Sending],
    ) -> Result<(), Stop> {
        let checked = landed.iter().map(|sending| (sending, true));
        let checked = checked.chain(doubtful.iter().map(|sending| (sending, false)));
        let checked = checked.filter(|(s, _)| s.changes_grants()).collect_vec();
        if checked.is_empty() || (self.form == GrantForm::Hidden && !self.form_is_a_guess()) {
            return Ok(());
        }
        let is_user = |(s, _): &(&Sending, _)| matches!(s.subject, Some(Subject::User(_)));
        let (users, groups) = (checked.iter().any(is_user), !checked.iter().all(is_user));
        self.refresh(users, groups).await?;

        let records = by_subject(&self.site.reading);
        let (mut edits, mut dropped, mut proven) = (Vec::new(), Vec::new(), false);
        for (sending, answered) in checked {
            // One that is missing altogether is for the final read-back to report.
            let Some(live) = sending.subject.as_ref().and_then(|s| records.get(s)) else {
                continue;
            };
            let stuck = sending.stuck_in(live);
            if stuck && answered {
                proven |= live.grants != ShownGrants::Hidden && sending.adds_filter();
                edits.extend(self.witnessed(sending, digest(&live.grants)));
            } else if !stuck && (answered || sending.moves && has_moved(sending, live)) {
                edits.extend(self.ignored(sending));
                dropped.push(sending);
            }
        }
        self.run.note(&self.site.live, edits);
        if proven || dropped.iter().any(|sending| sending.adds_filter()) {
            let _ = self
                .run
                .applier
                .guards
                .keeps_filters
                .set(dropped.is_empty());
        }
        match dropped.is_empty() {
            true => Ok(()),
            false => Err(self.contain(&dropped).await),
        }
    }

    fn form_is_a_guess(&self) -> bool {
        self.site.inside.state.holders().next().is_none()
    }

    /// Any subset of a wave is safe, so only a write that moved someone while its grants were
    /// dropped has exposed them. Undoing that goes ahead even after an interruption.
    async fn contain(&mut self, dropped: &[&Sending]) -> Stop {
        let holders = dropped.iter().filter_map(|s| Some(s.write.rights()?.0));
        let message = format!(
            "the API accepted the grants of {} and did not store them",
            some_of(holders.sorted().collect_vec().iter())
        );
        self.run
            .fail(Diagnostic::new("filters-dropped", message).hint(DROPPED_HINT));

        let exposed = dropped.iter().filter(|s| s.moves && s.what.is_some());
        let undoings = exposed.filter_map(|s| self.undoing(s)).collect_vec();
        let mut sender = Sender::new(self.run, self.site);
        sender.writer = sender.writer.regardless();
        let results = join_all(undoings.iter().map(|write| sender.send(write))).await;
        let mut shut = Vec::new();
        for (write, result) in undoings.iter().zip(results) {
            let holder = write
                .rights()
                .map(|(holder, _)| holder)
                .into_iter()
                .join("");
            match result {
                Ok(_) => shut.push(holder),
                Err(error) => {
                    let problem = error.cannot(format_args!("take the desks of {holder} away"));
                    let hint = "rows are exposed: remove those groups and desks in HEC now";
                    self.run.fail(
                        Diagnostic {
                            code: "exposed",
                            ..problem
                        }
                        .hint(hint),
                    );
                }
            }
        }
        if !shut.is_empty() {
            let message = format!(
                "groups and desks were taken away from {}, who got them without their filters",
                shut.iter().sorted().format(", ")
            );
            let problem = Diagnostic::new("access-withdrawn", message);
            self.run
                .fail(problem.hint("apply gives them back once the filters are stored"));
        }
        Stop
    }

    /// A user loses the groups and desks that the manifests own; a group, the desks that it gained.
    fn undoing(&self, sending: &Sending) -> Option<Write> {
        let mut write = as_update(&sending.write);
        let emptied = |list: &Option<Names>| list.as_ref().map(|_| Names::new());
        let only = |desks| RightsWrite {
            desks,
            ..RightsWrite::default()
        };
        match &mut write {
            Write::UpdateUser(user) => {
                user.groups = emptied(&user.groups);
                user.rights = only(emptied(&user.rights.desks));
            }
            Write::UpdateGroup(group) => {
                let ids = &self.site.inside.catalogue.desks;
                let mut desks = group.rights.desks.take()?;
                desks.retain(|desk| {
                    ids.get(desk)
                        .is_some_and(|id| sending.desks_before.contains(id))
                });
                group.rights = only(Some(desks));
            }
            _ => return None,
        }
        Some(write)
    }
}

fn has_moved(sending: &Sending, live: &RightsRecord) -> bool {
    fn holds<T: Ord>(live: &Option<BTreeSet<T>>, sent: &Option<BTreeSet<T>>) -> bool {
        live.as_ref()
            .zip(sent.as_ref())
            .is_none_or(|(live, sent)| sent.is_subset(live))
    }
    let sent = &sending.rights.lists;
    holds(&live.lists.groups, &sent.groups) && holds(&live.lists.desks, &sent.desks)
}
