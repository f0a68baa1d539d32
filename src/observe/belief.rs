//! Decides what a holder's grants are: what the API shows, or else a receipt that it bears out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::api::{GroupRecord, RightsRecord, ShownGrants};
use crate::model::{GroupId, LiveTenant, Login, StoredGrant, StoredLists, TableId, Trust};
use crate::receipts::{Earlier, GrantReceipt, Receipts, Subject, TenantReceipts, is_recent};

/// One tenant's receipts, and how far to rely on them.
pub struct Evidence {
    pub receipts: Arc<TenantReceipts>,
    pub now: Timestamp,
    /// `--resend`: no receipt is fresh.
    pub resend: bool,
}

#[derive(Debug, PartialEq)]
pub enum Belief<'a> {
    Shown(&'a [StoredGrant]),
    Receipt(&'a [StoredGrant], Trust),
    Unknown,
}

impl Evidence {
    pub fn new(receipts: &Receipts, tenant: &LiveTenant, resend: bool) -> Self {
        Self {
            receipts: receipts.of(tenant.id),
            now: Timestamp::now(),
            resend,
        }
    }

    /// `ordinary` are the groups that a write can give; the API keeps the others by itself.
    pub fn of_user<'a>(
        &'a self,
        login: &Login,
        live: &'a RightsRecord,
        ordinary: &BTreeSet<GroupId>,
    ) -> Belief<'a> {
        let lists = || StoredLists {
            groups: live.lists.groups.as_ref().map(|groups| groups & ordinary),
            ..live.lists.clone()
        };
        let receipt = self.receipts.grants(&Subject::User(login.clone()));
        self.weigh(receipt, &live.grants, lists)
    }

    pub fn of_group<'a>(&'a self, group: &'a GroupRecord) -> Belief<'a> {
        let receipt = self.receipts.grants(&Subject::Group(group.id));
        let unborn = || self.receipts.grants(&Subject::NewGroup(group.name.clone()));
        let RightsRecord { lists, grants } = &group.rights;
        self.weigh(receipt.or_else(unborn), grants, || lists.clone())
    }

    fn weigh<'a>(
        &self,
        receipt: Option<&'a GrantReceipt>,
        shown: &'a ShownGrants,
        lists: impl Fn() -> StoredLists,
    ) -> Belief<'a> {
        match (shown, receipt) {
            (ShownGrants::Structured(grants), _) => Belief::Shown(grants),
            (ShownGrants::Text(tables), _) if tables.is_empty() => Belief::Shown(&[]),
            (_, None) => Belief::Unknown,
            (_, Some(receipt)) => self
                .borne_out(receipt, shown, &lists())
                .unwrap_or(Belief::Unknown),
        }
    }

    fn borne_out<'a>(
        &self,
        receipt: &'a GrantReceipt,
        shown: &ShownGrants,
        lists: &StoredLists,
    ) -> Option<Belief<'a>> {
        let Some(write) = &receipt.unconfirmed else {
            let edited =
                (receipt.shown.as_ref().zip(digest(shown))).is_some_and(|(then, now)| *then != now);
            let trust = match !self.resend && is_recent(receipt.at, self.now) {
                true => Trust::Fresh,
                false => Trust::Stale,
            };
            let stands = !edited && shown.allows(&receipt.grants);
            return stands.then_some(Belief::Receipt(&receipt.grants, trust));
        };
        // A request is atomic, so its grants are there if its lists are.
        let sent = has_lists(lists, &write.lists).then_some(receipt.grants.as_slice());
        let earlier = match &write.earlier {
            Earlier::Grants(grants) => Some(grants.as_slice()),
            // A creation that stopped half-way leaves a holder with nothing at all.
            Earlier::Nothing if is_bare(lists) => Some(&[][..]),
            Earlier::Nothing | Earlier::Unknown => None,
        };
        let mut candidates = sent.into_iter().chain(earlier);
        let grants = candidates.find(|grants| shown.allows(grants))?;
        Some(Belief::Receipt(grants, Trust::Unconfirmed))
    }
}

impl ShownGrants {
    /// Whether the holder can have exactly `grants`, as far as text tells: the same tables, and
    /// filters on the same ones.
    pub fn allows(&self, grants: &[StoredGrant]) -> bool {
        let Self::Text(shown) = self else {
            return true;
        };
        let mut filtered = BTreeMap::<TableId, bool>::new();
        for (table, text) in shown {
            *filtered.entry(*table).or_default() |= !text.is_empty();
        }
        let expected = grants.iter().map(|g| (g.table, !g.filters.is_empty()));
        filtered.into_iter().eq(expected.sorted())
    }
}

/// Of the SQL text shown, whose dialect is unknown: it can only be compared with itself.
pub fn digest(shown: &ShownGrants) -> Option<String> {
    let ShownGrants::Text(tables) = shown else {
        return None;
    };
    let text = tables.iter().map(|(table, sql)| format!("{table} {sql}"));
    Some(hex::encode(Sha256::digest(text.format("\n").to_string())))
}

fn has_lists(live: &StoredLists, sent: &StoredLists) -> bool {
    fn same<T: PartialEq>(live: &Option<T>, sent: &Option<T>) -> bool {
        sent.is_none() || live == sent
    }
    same(&live.groups, &sent.groups)
        && same(&live.desks, &sent.desks)
        && same(&live.hide_apps, &sent.hide_apps)
}

fn is_bare(lists: &StoredLists) -> bool {
    lists.groups.iter().all(BTreeSet::is_empty)
        && lists.desks.iter().all(BTreeSet::is_empty)
        && lists.hide_apps.iter().all(BTreeSet::is_empty)
}
