//! Reads a batch back, before the next wave relies on it.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;
use itertools::Itertools;

use super::batch::{PreparedWrite, TenantWriter};
use crate::api::{Error, Fault, RightsRecord, ShownGrants};
use crate::apply::log::{Stop, was_not_tried};
use crate::apply::reread::Rereads;
use crate::model::{
    Catalogue, Grant, GrantForm, Grants, Holder, Name, State, Table, Tables, Write,
};
use crate::observe::{Parts, digest};
use crate::receipts::Subject;

/// How long to look for the grants of a write whose other lists show already.
const BRIEFLY: Duration = Duration::from_millis(200);

/// What a read shows of one write.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum WriteCheck {
    /// A read could tell nothing that matters before the final read-back.
    Unchecked,
    Stored {
        /// The digest of the holder's SQL text.
        text: Option<String>,
        /// Whether the read shows new grants, which proves that the server stores them.
        is_proof: bool,
    },
    /// The holder is as before the write.
    Missing,
    /// The holder is neither as before the write nor as it was sent.
    Partial,
}

/// Returns a finding for each write, and the tenant as it was read, if it was.
pub(super) async fn read_back(
    tenant: &mut TenantWriter<'_>,
    batch: &[PreparedWrite],
) -> Result<(Vec<WriteCheck>, State), Stop> {
    let formats = tenant.formats();
    let is_checked = |sent: &PreparedWrite| {
        let form = sent.write.holder().and_then(|h| formats.of(h.kind()));
        is_worth_reading(sent, form, tenant)
    };
    let checked = batch
        .iter()
        .enumerate()
        .filter(|(_, sent)| is_checked(sent));
    let checked = checked.collect_vec();
    let mut parts = Parts::default();
    for (_, sent) in &checked {
        parts.add(&sent.write);
        // Groups that the final read-back would need come along, at no cost in time.
        parts.groups |= tenant.stale.groups;
    }
    let mut findings = vec![WriteCheck::Unchecked; batch.len()];
    if checked.is_empty() {
        return Ok((findings, State::default()));
    }

    let mut rereads = Rereads::default();
    loop {
        tenant.read(parts).await?;
        let mut reading = ReadAfterBatch {
            found: tenant.found(),
            records: tenant.records().by_subject(),
            tenant,
        };
        let mut patience = Duration::ZERO;
        for &(index, sent) in &checked {
            findings[index] = reading.finding(sent);
            patience = patience.max(reading.patience(sent, &findings[index]));
        }
        let found = reading.found;
        if !rereads.wait_up_to(patience).await {
            return Ok((findings, found));
        }
    }
}

fn is_worth_reading(sent: &PreparedWrite, form: Option<GrantForm>, tenant: &TenantWriter) -> bool {
    let (write, before) = (&sent.write, &tenant.state);
    let Some((holder, rights)) = write.rights() else {
        return false;
    };
    let had_none = (before.rights(&holder)).is_none_or(|old| old.tables == Grants::default());
    let changes_grants = (rights.tables.as_ref()).is_some_and(|new| !(new.is_empty() && had_none));
    let shows_grants = changes_grants && form != Some(GrantForm::Hidden);
    // Someone who was in the tenant before may come back with old rights.
    let may_return = matches!(write, Write::CreateUser(_)) && !tenant.recorder.is_new_tenant;
    let is_conflict = |e: &Error| matches!(&e.fault, Fault::Refused(why) if why.status == 409);
    match &sent.error {
        None => shows_grants || may_return,
        // A group that failed to be created has no member, and a user who was there is not ours.
        Some(_) if matches!(write, Write::CreateGroup(_)) => false,
        Some(error) if was_not_tried(error) || (write.creates() && is_conflict(error)) => false,
        Some(_) => shows_grants || may_return || write.moves(before),
    }
}

/// One read of the tenant, beside its state before the batch.
struct ReadAfterBatch<'a> {
    tenant: &'a TenantWriter<'a>,
    found: State,
    records: HashMap<Subject, &'a RightsRecord>,
}

impl ReadAfterBatch<'_> {
    /// For a partial write, it also notes in `found` which grants the holder must be taken to have.
    fn finding(&mut self, sent: &PreparedWrite) -> WriteCheck {
        let (write, before) = (&sent.write, &self.tenant.state);
        let Some((holder, rights)) = write.rights() else {
            return WriteCheck::Unchecked;
        };
        let subject = self.tenant.subject(&holder);
        let record = subject.and_then(|subject| self.records.get_key_value(&subject));
        let (Some((subject, record)), Some(found)) = (record, self.found.rights(&holder)) else {
            return WriteCheck::Missing;
        };
        let old = before.rights(&holder).map(|old| old.tables.clone());
        let old = old.unwrap_or_default();
        let text = digest(&record.grants);
        let catalogue = self.tenant.catalogue();
        let alike = |a: &Grants, b: Option<&Tables>| {
            let both = a.known().zip(b);
            both.is_some_and(|(a, b)| are_alike(a, b, catalogue, same_grant))
        };

        let (has_new_grants, has_old_grants) = match &record.grants {
            ShownGrants::Structured(_) => (
                alike(&found.tables, rights.tables.as_ref()),
                alike(&found.tables, old.known()),
            ),
            shown @ ShownGrants::Text(tables) => {
                let is_same_text = match write.creates() {
                    true => tables.is_empty(),
                    false => text == sent.text_before,
                };
                // Other filters cannot have the same SQL.
                let filters = old.known().zip(rights.tables.as_ref());
                let must_differ =
                    filters.is_some_and(|(a, b)| !are_alike(a, b, catalogue, same_filters));
                let in_datamarts = self.tenant.in_datamarts.of(subject);
                let mut receipt = sent.receipt.iter();
                let fits = receipt.all(|sent| shown.allows(&sent.grants, in_datamarts));
                (fits && !(is_same_text && must_differ), is_same_text)
            }
            // There is only the API's answer to go by.
            ShownGrants::Hidden => (sent.error.is_none(), sent.error.is_some()),
        };
        if has_new_grants || rights.tables.is_none() {
            let is_shown = record.grants != ShownGrants::Hidden;
            let is_proof = is_shown && !has_old_grants && write.restricts(before);
            // The final read-back compares the other lists of a write that was accepted.
            if sent.error.is_none() || self.has_lists(write) {
                return WriteCheck::Stored { text, is_proof };
            }
        }
        if has_old_grants && !write.creates() && self.has_old_lists(&holder) {
            return WriteCheck::Missing;
        }
        if !matches!(record.grants, ShownGrants::Structured(_))
            && let Some(found) = self.found.rights_mut(&holder)
        {
            found.tables = if has_old_grants { old } else { Grants::Unknown };
        }
        WriteCheck::Partial
    }

    /// How long a read that lags could go on giving this finding.
    fn patience(&self, sent: &PreparedWrite, finding: &WriteCheck) -> Duration {
        let (write, moves) = (&sent.write, sent.write.moves(&self.tenant.state));
        match (finding, sent.error.as_ref().map(|error| &error.fault)) {
            // Some servers leave a grant with no filter out of the text, so only time can tell.
            (WriteCheck::Stored { text, .. }, _)
                if text.is_some() && *text == sent.text_before && self.adds_a_grant(write) =>
            {
                Rereads::LAG
            }
            (WriteCheck::Unchecked | WriteCheck::Stored { .. }, _) => Duration::ZERO,
            // The server checks its seats first, and a new user with no desk can expose nobody.
            (WriteCheck::Missing, Some(Fault::NoSeat(_))) => Duration::ZERO,
            (WriteCheck::Missing, Some(_)) if write.creates() && !moves => Duration::ZERO,
            (WriteCheck::Partial, _) if (moves || write.creates()) && self.has_lists(write) => {
                BRIEFLY
            }
            (WriteCheck::Missing | WriteCheck::Partial, _) => Rereads::LAG,
        }
    }

    fn adds_a_grant(&self, write: &Write) -> bool {
        write.rights().is_some_and(|(holder, sent)| {
            let old = self.tenant.state.rights(&holder);
            let old = old.and_then(|old| old.tables.known());
            let mut tables = sent.tables.iter().flat_map(Tables::keys);
            old.is_some_and(|old| tables.any(|table| !old.contains_key(table)))
        })
    }

    fn has_lists(&self, write: &Write) -> bool {
        !write.moves(&self.found)
    }

    fn has_old_lists(&self, holder: &Holder) -> bool {
        let lists = |state: &State| {
            let rights = state.rights(holder)?;
            let groups = match holder {
                Holder::User(login) => state.users.get(login).map(|user| user.groups.clone()),
                Holder::Group(_) => None,
            };
            Some((groups, rights.desks.clone(), rights.hide_apps.clone()))
        };
        lists(&self.found) == lists(&self.tenant.state)
    }
}

/// Compares the grants on the tables that exist.
fn are_alike(
    one: &Tables,
    other: &Tables,
    catalogue: &Catalogue,
    same: fn(&Table, Option<&Grant>, Option<&Grant>) -> bool,
) -> bool {
    one.keys().chain(other.keys()).all(|label| {
        let [a, b] = [one, other].map(|tables| tables.get(label).map(|grant| &**grant));
        (catalogue.tables.get(label)).is_none_or(|table| same(table, a, b))
    })
}

/// Values are compared by their column's type, since a server may store `012` as `12`.
fn same_filters(table: &Table, a: Option<&Grant>, b: Option<&Grant>) -> bool {
    let filters = |grant: Option<&Grant>| grant.map(|grant| table.canonical(&grant.filters));
    filters(a).unwrap_or_default() == filters(b).unwrap_or_default()
}

/// The final read-back compares the expiry.
fn same_grant(table: &Table, a: Option<&Grant>, b: Option<&Grant>) -> bool {
    let outline = |grant: &Grant| {
        let exists = |column: &&Name| table.columns.get(column).is_some();
        let hidden: BTreeSet<_> = grant.hide_columns.iter().filter(exists).cloned().collect();
        (hidden, grant.export, grant.show_unlinked)
    };
    a.map(outline) == b.map(outline) && same_filters(table, a, b)
}
