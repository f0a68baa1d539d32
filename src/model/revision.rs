//! What a review needs to know of one revision of the manifests, beyond what it asks of HorusBI.

use std::collections::BTreeSet;

use super::Place;

#[derive(Clone, Debug, Default)]
pub struct Revision {
    /// The guards that belong to no tenant, in the order in which they are written.
    pub settings: Vec<Setting>,
    /// The variables of the secrets that a blueprint spells out, and so gives to many tenants.
    pub shared_secrets: BTreeSet<String>,
    /// For a base that comes from Git: the revision as it was typed, and its commit.
    pub git: Option<(String, String)>,
}

/// One key as it is written, placeholders included.
#[derive(Clone, Debug)]
pub struct Setting {
    /// The keys that lead to it, such as `settings`, `protect`, `users`. A policy is under its name.
    pub path: Vec<String>,
    pub values: Vec<String>,
    pub at: Place,
}

/// The commit that is checked out.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Commit {
    pub id: String,
    /// As `Name <address>`.
    pub author: Option<String>,
    /// The manifests in the work tree differ from it.
    pub is_edited: bool,
}
