//! A change to a guard: to anything that decides what horus-sync checks or touches.

use std::fmt;
use std::sync::Arc;

use crate::model::{CatalogueEdit, Desired, Layout, Name, Place, Source, TenantKey};
use crate::plan::Kind;

#[derive(Clone, Debug)]
pub struct GuardChange {
    pub tenant: Option<TenantKey>,
    pub guard: Guard,
    /// The users, groups or other entries of the tenant that it is about.
    pub entries: Vec<Name>,
    /// `None` where it is not written.
    pub old: Option<Vec<String>>,
    pub new: Option<Vec<String>>,
    pub weaker: bool,
    pub at: Place,
    /// `at` is a place in the base, since nothing is left of it.
    pub at_base: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    /// A key of the root file or of a tenant, or a `.horusignore`.
    Setting(Vec<String>),
    /// A key of a policy, or with no `key` the whole policy. In a tenant, a param changed it.
    Policy { name: String, key: Vec<String> },
    /// An entry of `allow`, with the number of risks that it accepts in this plan.
    Allow { token: String, accepts: usize },
    /// Its old values are what the tenants in `entries` lose, and its new ones what they gain.
    Catalogue(CatalogueEdit),
    /// The `ignore` of some users or groups.
    Ignore(Kind),
    /// Entries, or one part of each, that leave the manifests and stay in HorusBI.
    Dropped(Kind, Option<&'static str>),
    /// Groups whose new names this policy does not choose.
    LeavesPolicy(String),
}

impl Guard {
    pub(super) fn key(key: &str) -> Self {
        Self::Setting(vec![key.to_owned()])
    }
}

/// What happens to it, in words that are the same for every tenant and hold no value.
impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Setting(path) => format!("`{}` changes", path.join(".")),
            Self::Policy { name, .. } => format!("a param changes policy \"{name}\""),
            Self::Allow { .. } => "`allow` changes".into(),
            Self::Catalogue(_) => "the catalogue changes".into(),
            Self::Ignore(_) => "`ignore` changes".into(),
            Self::Dropped(kind, part) => {
                let part = part.map(|part| format!("`{part}` of ")).unwrap_or_default();
                format!("{part}a {} is dropped and stays live", kind.as_str())
            }
            Self::LeavesPolicy(name) => format!("a rename takes people out of policy \"{name}\""),
        })
    }
}

impl GuardChange {
    pub(super) fn new(guard: Guard, weaker: bool, at: &Place) -> Self {
        Self {
            tenant: None,
            guard,
            entries: Vec::new(),
            old: None,
            new: None,
            weaker,
            at: at.clone(),
            at_base: false,
        }
    }

    pub(super) fn values(self, old: Option<Vec<String>>, new: Option<Vec<String>>) -> Self {
        Self { old, new, ..self }
    }

    pub(super) fn placed_at_base(self, at_base: bool) -> Self {
        Self { at_base, ..self }
    }

    /// A file of the base is called `main:horus.yaml`, and a guard's place is a plain path.
    pub(super) fn without_revision(mut self, base: &Desired) -> Self {
        let prefix = base.revision.git.as_ref().map(|(rev, _)| format!("{rev}:"));
        if let Some(path) = prefix.and_then(|prefix| self.at.source.path.strip_prefix(&prefix)) {
            self.at.row = None;
            self.at.source = Arc::new(Source {
                path: path.to_owned(),
                shown: String::new(),
                layout: Layout::Yaml,
            });
        }
        self
    }
}
