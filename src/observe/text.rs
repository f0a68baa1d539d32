//! What can be told from grants that are shown as SQL text, in a dialect that is unknown.
//!
//! The text may leave out a grant that has no filter, and may list the holder's datamart grants.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::TenantRecords;
use crate::api::{HolderRef, RightsRecord, ShownGrants};
use crate::model::{Login, StoredGrant, TableId};
use crate::receipts::{Edit, GrantReceipt, Subject, TenantReceipts};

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

    /// Whether the text says nothing of one of `grants`.
    pub fn leaves_out_any(&self, grants: &[StoredGrant]) -> bool {
        self.text().is_some_and(|text| {
            grants
                .iter()
                .any(|g| text.iter().all(|(table, _)| *table != g.table))
        })
    }
}

/// The text can only be compared with itself.
pub fn digest(shown: &ShownGrants) -> Option<String> {
    let text = shown
        .text()?
        .iter()
        .map(|(table, sql)| format!("{table} {sql}"));
    Some(hex::encode(Sha256::digest(text.format("\n").to_string())))
}

impl TenantRecords {
    pub fn by_subject(&self) -> HashMap<Subject, &RightsRecord> {
        let groups = self
            .groups
            .iter()
            .map(|g| (Subject::Group(g.id), &g.rights));
        let users = self.users.iter();
        let users = users.map(|user| (Subject::User(Login::new(&user.login)), &user.rights));
        groups.chain(users).collect()
    }

    pub fn in_datamarts(&self) -> InDatamarts {
        let mut all = InDatamarts::default();
        let users = self.datamarts.iter().flat_map(|_| &self.users);
        let logins: HashMap<_, _> = users.filter_map(|u| Some((u.id?, &u.login))).collect();
        for held in self
            .datamarts
            .iter()
            .flatten()
            .flat_map(|(_, grants)| grants)
        {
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
