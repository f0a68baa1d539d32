//! Reads a wave's grants back, before the next wave relies on them.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::WaveRunner;
use super::contain::Dropped;
use super::proof::{GrantFormats, Kind};
use super::sending::{PreparedWrite, filters};
use crate::api::{RightsRecord, ShownGrants};
use crate::apply::Stop;
use crate::model::{StoredGrant, TableId};
use crate::observe::{GrantForm, digest};
use crate::receipts::Earlier;

impl PreparedWrite {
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

    fn stuck_in(&self, live: &RightsRecord, in_datamarts: &BTreeSet<TableId>) -> bool {
        let sent = self.grants();
        match (&live.grants, &self.earlier) {
            (ShownGrants::Structured(shown), _) => are_alike(shown, sent),
            // Other filters cannot have the same SQL.
            (text, Earlier::Grants(earlier)) if self.left_as_it_was(text) => {
                text.allows(sent, in_datamarts) && filters(earlier) == filters(sent)
            }
            (text, _) => text.allows(sent, in_datamarts),
        }
    }

    fn left_as_it_was(&self, shown: &ShownGrants) -> bool {
        match (shown, &self.earlier) {
            (ShownGrants::Structured(shown), Earlier::Grants(earlier)) => are_alike(shown, earlier),
            (text, _) => self.text_before.is_some() && digest(text) == self.text_before,
        }
    }

    /// Whether it changed an existing holder's grants into ones that lack a filter that it sent.
    fn unfiltered(&self, shown: &ShownGrants) -> bool {
        let has_filters = |sent: &StoredGrant| match shown {
            ShownGrants::Structured(shown) => sent.filters.iter().all(|(column, _)| {
                let on_table = shown.iter().filter(|grant| grant.table == sent.table);
                (on_table.flat_map(|grant| &grant.filters)).any(|(shown, _)| shown == column)
            }),
            text => text.has_filters_of(std::slice::from_ref(sent)),
        };
        let mut filtered = self.grants().iter().filter(|g| !g.filters.is_empty());
        self.earlier != Earlier::Nothing
            && !self.left_as_it_was(shown)
            && !filtered.all(has_filters)
    }
}

fn are_alike(one: &[StoredGrant], other: &[StoredGrant]) -> bool {
    filters(one) == filters(other) && outline(one) == outline(other)
}

/// All that grants give or hide, bar their rows. The final read-back compares the rest.
fn outline(grants: &[StoredGrant]) -> BTreeSet<impl Ord> {
    let outline = |grant: &StoredGrant| {
        let hidden: BTreeSet<_> = grant.hide_columns.iter().copied().collect();
        (grant.table, hidden, grant.export, grant.show_unlinked)
    };
    grants.iter().map(outline).collect()
}

impl WaveRunner<'_, '_> {
    /// `doubtful` writes failed and may have happened; they count if their lists are there.
    pub(super) async fn verify(
        &mut self,
        landed: &[PreparedWrite],
        doubtful: &[PreparedWrite],
    ) -> Result<(), Stop> {
        let checked = landed.iter().map(|sending| (sending, true));
        let checked = checked.chain(doubtful.iter().map(|sending| (sending, false)));
        let may_show = |s: &PreparedWrite| self.forms.seen(s.kind()) != Some(GrantForm::Hidden);
        let checked = checked
            .filter(|(s, _)| s.changes_grants() && may_show(s))
            .collect_vec();
        if checked.is_empty() {
            return Ok(());
        }
        let is_user = |(s, _): &(&PreparedWrite, _)| s.kind() == Kind::User;
        let (users, groups) = (checked.iter().any(is_user), !checked.iter().all(is_user));
        // Groups that the final read-back would need come along with the users, at no cost in time.
        self.refresh(users, groups || users).await?;
        let ignored = self.test_unseen(&checked).await;
        self.forms = GrantFormats::of(&self.site.reading);

        let records = self.site.reading.by_subject();
        let (mut edits, mut dropped) = (Vec::new(), Vec::new());
        for (sending, answered) in checked {
            // One that is missing altogether is for the final read-back to report.
            let Some((subject, live)) = sending
                .subject
                .as_ref()
                .and_then(|s| records.get_key_value(s))
            else {
                continue;
            };
            let stuck = !ignored.contains(&sending.kind())
                && sending.stuck_in(live, self.in_datamarts.of(subject));
            if stuck && answered {
                // Text that stayed the same proves nothing, as after a resend.
                let shows =
                    live.grants != ShownGrants::Hidden && !sending.left_as_it_was(&live.grants);
                if shows && sending.adds_filter() {
                    self.proof().learn(sending.kind(), true);
                }
                edits.extend(self.witnessed(sending, digest(&live.grants)));
            } else if !stuck && (answered || sending.moves && has_moved(sending, live)) {
                if answered && sending.adds_filter() {
                    self.proof().learn(sending.kind(), false);
                }
                edits.extend(self.ignored(sending));
                let unfiltered = sending.unfiltered(&live.grants);
                dropped.push(Dropped {
                    sending,
                    unfiltered,
                });
            }
        }
        self.run.note(&self.site.live, edits);
        match dropped.is_empty() {
            true => Ok(()),
            false => Err(self.contain(&dropped).await),
        }
    }

    /// Returns the kinds whose grants do not show where they were expected to, and for which the
    /// server does not refuse a false grant either.
    async fn test_unseen(&mut self, checked: &[(&PreparedWrite, bool)]) -> Vec<Kind> {
        let records = self.site.reading.by_subject();
        let is_unseen = |sending: &&PreparedWrite| {
            let live = sending.subject.as_ref().and_then(|s| records.get(s));
            live.is_some_and(|live| match &live.grants {
                ShownGrants::Hidden => self.forms.is_assumed(sending.kind()),
                text => {
                    text.has_filters_of(sending.grants()) && text.leaves_out_any(sending.grants())
                }
            })
        };
        let landed = checked.iter().filter(|(_, answered)| *answered);
        let unseen = landed.map(|(sending, _)| *sending).filter(is_unseen);
        let first = Kind::BOTH.map(|kind| unseen.clone().find(|s| s.kind() == kind));
        let mut ignored = Vec::new();
        for sending in first.into_iter().flatten() {
            let keeps = match self.proof().keeps_filters(sending.kind()) {
                Some(keeps) => keeps,
                None => self.refuses_false_grant(sending).await.unwrap_or(false),
            };
            ignored.extend((!keeps).then_some(sending.kind()));
        }
        ignored
    }
}

fn has_moved(sending: &PreparedWrite, live: &RightsRecord) -> bool {
    fn holds<T: Ord>(live: &Option<BTreeSet<T>>, sent: &Option<BTreeSet<T>>) -> bool {
        live.as_ref()
            .zip(sent.as_ref())
            .is_none_or(|(live, sent)| sent.is_subset(live))
    }
    let sent = &sending.rights.lists;
    holds(&live.lists.groups, &sent.groups) && holds(&live.lists.desks, &sent.desks)
}
