//! Decides what a holder's grants are: what the API shows, or else a receipt that matches it.
//!
//! Some servers show grants as SQL text, in a dialect that is unknown. That text may leave out a
//! grant that has no filter, and may list the holder's datamart grants.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::TenantRecords;
use crate::api::{GroupRecord, HolderRef, RightsRecord, ShownGrants};
use crate::model::{
    GroupId, LiveTenant, Login, Renames, SortedSet, StoredGrant, StoredLists, TableId, Trust,
};
use crate::receipts::{Earlier, Edit, GrantReceipt, Receipts, Subject, TenantReceipts, is_recent};

/// One tenant's receipts, and how far to rely on them.
pub struct Evidence {
    pub receipts: Arc<TenantReceipts>,
    pub now: Timestamp,
    /// `--resend`: no receipt is fresh.
    pub resend: bool,
    /// The other names by which the tenant's tables and columns are to be found.
    pub renames: Arc<Renames>,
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
            renames: Arc::default(),
        }
    }

    /// `ordinary` are the groups that a write can give; the API keeps the others by itself.
    pub fn of_user<'a>(
        &'a self,
        login: &Login,
        live: &'a RightsRecord,
        ordinary: &SortedSet<GroupId>,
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
        let by_name = || self.receipts.grants(&Subject::NewGroup(group.name.clone()));
        let RightsRecord { lists, grants } = &group.rights;
        let tables = in_datamarts.of(&subject);
        self.choose_source(receipt.or_else(by_name), grants, tables, || lists.clone())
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
        // A blank text shows that there is no filter, but may hide a grant that only hides columns.
        let is_blank = matches!(shown, ShownGrants::Text(tables) if tables.is_empty());
        match recalled {
            // The text agrees with the receipt. Sending "no grants" again could not bring a filter
            // back, and would remove such a grant unseen, so only `--resend` does that.
            Some(GrantSource::Receipt([], _)) if is_blank && !self.resend => {
                GrantSource::Shown(&[])
            }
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
    lists.groups.iter().all(SortedSet::is_empty)
        && lists.desks.iter().all(SortedSet::is_empty)
        && lists.hide_apps.iter().all(SortedSet::is_empty)
}

/// The tables on which each holder has a datamart grant.
#[derive(Default)]
pub struct InDatamarts(HashMap<Subject, BTreeSet<TableId>>);

impl InDatamarts {
    pub fn add(&mut self, holder: Subject, table: TableId) {
        self.0.entry(holder).or_default().insert(table);
    }

    pub fn of(&self, holder: &Subject) -> &BTreeSet<TableId> {
        static NONE: BTreeSet<TableId> = BTreeSet::new();
        self.0.get(holder).unwrap_or(&NONE)
    }
}

impl ShownGrants {
    fn text(&self) -> Option<&[(TableId, String)]> {
        match self {
            Self::Text(tables) => Some(tables),
            Self::Structured(_) | Self::Hidden => None,
        }
    }

    /// Whether the holder can have exactly `grants`: the text has their filters, and nothing else
    /// but on the tables of the holder's datamart grants.
    pub fn allows(&self, grants: &[StoredGrant], in_datamarts: &BTreeSet<TableId>) -> bool {
        let is_explained = |(table, sql): &(TableId, String)| {
            let fits =
                |g: &StoredGrant| g.table == *table && (sql.is_empty() || !g.filters.is_empty());
            in_datamarts.contains(table) || grants.iter().any(fits)
        };
        self.has_filters_of(grants) && self.text().into_iter().flatten().all(is_explained)
    }

    /// Whether the text has a filter on each table that `grants` filter.
    pub fn has_filters_of(&self, grants: &[StoredGrant]) -> bool {
        let mut filtered = grants.iter().filter(|grant| !grant.filters.is_empty());
        self.text().is_none_or(|text| {
            filtered.all(|g| {
                text.iter()
                    .any(|(table, sql)| *table == g.table && !sql.is_empty())
            })
        })
    }
}

/// A digest of the SQL text. Its dialect is unknown, so it can only be compared with an earlier read.
pub fn digest(shown: &ShownGrants) -> Option<String> {
    let tables = shown.text()?.iter();
    let text = tables.map(|(table, sql)| format!("{table} {sql}"));
    Some(hex::encode(Sha256::digest(text.format("\n").to_string())))
}

impl TenantRecords {
    pub fn by_subject(&self) -> HashMap<Subject, &RightsRecord> {
        let groups = self.groups.iter();
        let groups = groups.map(|group| (Subject::Group(group.id), &group.rights));
        let users = self.users.iter();
        let users = users.map(|user| (Subject::User(Login::new(&user.login)), &user.rights));
        groups.chain(users).collect()
    }

    pub fn in_datamarts(&self) -> InDatamarts {
        let mut all = InDatamarts::default();
        let users = self.datamarts.iter().flat_map(|_| &self.users);
        let logins: HashMap<_, _> = users.filter_map(|u| Some((u.id?, &u.login))).collect();
        let datamarts = self.datamarts.iter().flatten();
        for held in datamarts.flat_map(|(_, grants)| grants) {
            let holder = match &held.holder {
                HolderRef::Group(id) => Some(Subject::Group(*id)),
                HolderRef::User(user) => {
                    let listed = logins.get(&user.id).map(|login| Login::new(login));
                    listed.or(user.login.clone()).map(Subject::User)
                }
            };
            if let Some(holder) = holder {
                all.add(holder, held.grant.table);
            }
        }
        all
    }

    /// The digest of each holder whose grants are shown as text.
    pub fn digests(&self) -> HashMap<Subject, String> {
        let holders = self.by_subject().into_iter();
        holders
            .filter_map(|(holder, live)| Some((holder, digest(&live.grants)?)))
            .collect()
    }

    /// A datamart write changes a holder's text but not their own grants, which would look like an
    /// edit by hand. So each receipt that matched the text `before` that write takes the new text.
    pub fn follow(&self, before: &HashMap<Subject, String>, kept: &TenantReceipts) -> Vec<Edit> {
        let edit = |(holder, now): (Subject, String)| {
            let (receipt, then) = (kept.grants(&holder)?, before.get(&holder)?);
            let held = receipt.shown.as_ref() == Some(then) && *then != now;
            let receipt = GrantReceipt {
                shown: Some(now),
                ..receipt.clone()
            };
            held.then_some(Edit::Grants(holder, Some(receipt)))
        };
        self.digests().into_iter().filter_map(edit).collect()
    }
}
