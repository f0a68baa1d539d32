//! What is recorded of one tenant, and the edits that change it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::{
    GroupId, Login, Name, OverriddenDomain, Slot, StoredGrant, StoredLists, TemplateId, Upgrading,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TenantReceipts {
    pub template: Option<TemplateId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrading: Option<Upgrading>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<OverriddenDomain>,
    /// New users whom no read has checked for old rights yet.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unchecked: BTreeSet<Login>,
    unfinished: Option<Unfinished>,
    variables: BTreeMap<Name, Signature>,
    credentials: BTreeMap<Name, Signature>,
    users: BTreeMap<Login, GrantReceipt>,
    groups: BTreeMap<GroupId, GrantReceipt>,
    new_groups: BTreeMap<Name, GrantReceipt>,
}

/// Whose grants a receipt holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    User(Login),
    Group(GroupId),
    /// A group whose creation is not confirmed, so that its id is not known.
    NewGroup(Name),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GrantReceipt {
    pub grants: Vec<StoredGrant>,
    pub at: Timestamp,
    /// A digest of the SQL text that the API showed for them, which an edit by hand changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unconfirmed: Option<Box<Unconfirmed>>,
}

/// What lets a later run tell whether the write happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unconfirmed {
    /// Sent in the same request as the grants, and readable.
    pub lists: StoredLists,
    pub earlier: Earlier,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Earlier {
    /// The write creates the holder.
    Nothing,
    Grants(Vec<StoredGrant>),
    Unknown,
}

/// A variable or credential as it was sent, signed with the tenant's token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub hmac: String,
    pub at: Timestamp,
    #[serde(flatten)]
    pub traces: super::Traces,
}

/// Where an apply was heading when it began its waves, so that the next may finish them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unfinished {
    pub target: String,
    pub at: Timestamp,
}

/// Whether a receipt made `at` that time is under a day old. One from the future is not.
pub fn is_recent(at: Timestamp, now: Timestamp) -> bool {
    now.duration_since(at) > SignedDuration::from_hours(-1)
        && now.duration_since(at) < SignedDuration::from_hours(24)
}

/// `None` removes the receipt.
#[derive(Clone, Debug)]
pub enum Edit {
    Grants(Subject, Option<GrantReceipt>),
    Slot(Slot, Option<Signature>),
    Template(Option<TemplateId>),
    Upgrading(Option<Upgrading>),
    Domain(Option<OverriddenDomain>),
    Unchecked(BTreeSet<Login>),
    Unfinished(Option<Unfinished>),
    /// The tenant is deleted.
    Forget,
}

impl Edit {
    pub(super) fn changes(&self, receipts: &TenantReceipts) -> bool {
        match self {
            Self::Grants(subject, receipt) => receipts.grants(subject) != receipt.as_ref(),
            Self::Slot(slot, signature) => receipts.slot(slot) != signature.as_ref(),
            Self::Template(id) => receipts.template != *id,
            Self::Upgrading(new) => receipts.upgrading != *new,
            Self::Domain(new) => receipts.domain != *new,
            Self::Unchecked(new) => receipts.unchecked != *new,
            Self::Unfinished(new) => receipts.unfinished != *new,
            Self::Forget => *receipts != TenantReceipts::default(),
        }
    }
}

impl TenantReceipts {
    pub fn grants(&self, subject: &Subject) -> Option<&GrantReceipt> {
        match subject {
            Subject::User(login) => self.users.get(login),
            Subject::Group(id) => self.groups.get(id),
            Subject::NewGroup(name) => self.new_groups.get(name),
        }
    }

    pub fn slot(&self, slot: &Slot) -> Option<&Signature> {
        match slot {
            Slot::Variable(name) => self.variables.get(name),
            Slot::Credential(name) => self.credentials.get(name),
        }
    }

    /// The target of a recent apply that did not finish.
    pub fn unfinished(&self, now: Timestamp) -> Option<&str> {
        let run = self.unfinished.as_ref()?;
        is_recent(run.at, now).then_some(&run.target)
    }

    pub(super) fn apply(&mut self, edit: &Edit) {
        match edit {
            Edit::Grants(Subject::User(login), new) => set(&mut self.users, login, new),
            Edit::Grants(Subject::Group(id), new) => set(&mut self.groups, id, new),
            Edit::Grants(Subject::NewGroup(name), new) => set(&mut self.new_groups, name, new),
            Edit::Slot(Slot::Variable(name), new) => set(&mut self.variables, name, new),
            Edit::Slot(Slot::Credential(name), new) => set(&mut self.credentials, name, new),
            Edit::Template(id) => self.template = *id,
            Edit::Upgrading(new) => self.upgrading.clone_from(new),
            Edit::Domain(new) => self.domain.clone_from(new),
            Edit::Unchecked(new) => self.unchecked.clone_from(new),
            Edit::Unfinished(new) => self.unfinished.clone_from(new),
            Edit::Forget => *self = Self::default(),
        }
    }
}

fn set<K: Ord + Clone, V: Clone>(map: &mut BTreeMap<K, V>, key: &K, value: &Option<V>) {
    match value {
        Some(value) => map.insert(key.clone(), value.clone()),
        None => map.remove(key),
    };
}
