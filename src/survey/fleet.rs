//! The live tenants that `--tenant` selects, for the commands that need no manifests.

use std::collections::BTreeSet;

use super::matching::{Extent, Matches};
use crate::model::{
    DeclaredTenant, Desired, Diagnostic, LiveTenant, Pattern, TenantKey, did_you_mean,
};

/// The values of `--tenant`. With none, every tenant is selected.
#[derive(Clone, Debug, Default)]
pub struct TenantPatterns(pub Vec<Pattern>);

impl TenantPatterns {
    pub fn is_explicit(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn takes(&self, key: &TenantKey) -> bool {
        !self.is_explicit() || self.0.iter().any(|pattern| pattern.matches(key.as_str()))
    }

    /// A problem for each pattern that matches none of `keys`.
    pub fn unmatched<'a>(
        &self,
        keys: impl Iterator<Item = &'a TenantKey> + Clone,
    ) -> Vec<Diagnostic> {
        let matches = |pattern: &Pattern| keys.clone().any(|key| pattern.matches(key.as_str()));
        let unmatched = self.0.iter().filter(|pattern| !matches(pattern));
        let problems = unmatched.map(|pattern| {
            let message = format!("--tenant {pattern} matches no tenant");
            Diagnostic::new("unmatched-tenant", message)
                .maybe_hint(did_you_mean(pattern.as_str(), keys.clone()))
        });
        problems.collect()
    }
}

pub struct LiveFleet<'a> {
    /// Each selected live tenant, under its key in the manifests or else its own. Sorted by key.
    pub tenants: Vec<(TenantKey, LiveTenant)>,
    /// The selected tenants of the manifests that the platform does not have.
    pub missing: Vec<&'a DeclaredTenant>,
    /// A problem for each pattern that matches nothing.
    pub problems: Vec<Diagnostic>,
}

impl<'a> LiveFleet<'a> {
    /// `is_whole` says that `listed` has every tenant of the platform.
    pub fn new(
        desired: &'a Desired,
        listed: Vec<LiveTenant>,
        is_whole: bool,
        patterns: &TenantPatterns,
    ) -> Self {
        let matches = Matches::new(desired, listed.clone(), Extent::Part);
        let keyed = |live: LiveTenant| match matches.key_of(live.id) {
            Some(key) => (key.clone(), live),
            None => (live.key(), live),
        };
        let mut tenants: Vec<_> = listed.into_iter().map(keyed).collect();
        let there: BTreeSet<_> = tenants.iter().map(|(key, _)| key).collect();
        let mut missing: Vec<_> = desired.tenants.values().collect();
        missing.retain(|t| is_whole && !t.spec.deleted && !there.contains(&t.key));
        let keys = there.iter().copied().chain(missing.iter().map(|t| &t.key));
        let problems = patterns.unmatched(keys);
        missing.retain(|declared| patterns.takes(&declared.key));
        tenants.retain(|(key, _)| patterns.takes(key));
        tenants.sort_by(|a, b| a.0.cmp(&b.0));
        Self {
            tenants,
            missing,
            problems,
        }
    }
}
