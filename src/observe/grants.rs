//! Decides what a holder's grants are: what the API shows, or else a receipt that matches it.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::{InDatamarts, digest};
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
pub enum GrantSource<'a> {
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
        in_datamarts: &InDatamarts,
    ) -> GrantSource<'a> {
        let lists = || StoredLists {
            groups: live.lists.groups.as_ref().map(|groups| groups & ordinary),
            ..live.lists.clone()
        };
        let user = Subject::User(login.clone());
        let receipt = self.receipts.grants(&user);
        self.choose_source(receipt, &live.grants, in_datamarts.of(&user), lists)
    }

    pub fn of_group<'a>(
        &'a self,
        group: &'a GroupRecord,
        in_datamarts: &InDatamarts,
    ) -> GrantSource<'a> {
        let subject = Subject::Group(group.id);
        let receipt = self.receipts.grants(&subject);
        let unborn = || self.receipts.grants(&Subject::NewGroup(group.name.clone()));
        let RightsRecord { lists, grants } = &group.rights;
        self.choose_source(
            receipt.or_else(unborn),
            grants,
            in_datamarts.of(&subject),
            || lists.clone(),
        )
    }

    fn choose_source<'a>(
        &self,
        receipt: Option<&'a GrantReceipt>,
        shown: &'a ShownGrants,
        in_datamarts: &BTreeSet<TableId>,
        lists: impl Fn() -> StoredLists,
    ) -> GrantSource<'a> {
        if let ShownGrants::Structured(grants) = shown {
            return GrantSource::Shown(grants);
        }
        let recalled = receipt.and_then(|r| self.matches_live(r, shown, in_datamarts, &lists()));
        let is_blank = matches!(shown, ShownGrants::Text(tables) if tables.is_empty());
        match recalled {
            None | Some(GrantSource::Receipt([], _)) if is_blank => GrantSource::Shown(&[]),
            recalled => recalled.unwrap_or(GrantSource::Unknown),
        }
    }

    fn matches_live<'a>(
        &self,
        receipt: &'a GrantReceipt,
        shown: &ShownGrants,
        in_datamarts: &BTreeSet<TableId>,
        lists: &StoredLists,
    ) -> Option<GrantSource<'a>> {
        let Some(write) = &receipt.unconfirmed else {
            let trust = match !self.resend && is_recent(receipt.at, self.now) {
                true => Trust::Fresh,
                false => Trust::Stale,
            };
            let stands = match receipt.shown.as_ref().zip(digest(shown)) {
                Some((then, now)) => *then == now && shown.has_filters_of(&receipt.grants),
                None => shown.allows(&receipt.grants, in_datamarts),
            };
            return stands.then_some(GrantSource::Receipt(&receipt.grants, trust));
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
        let grants = candidates.find(|grants| shown.allows(grants, in_datamarts))?;
        Some(GrantSource::Receipt(grants, Trust::Unconfirmed))
    }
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
