//! What a reviewer must know beyond who sees what, and whether a plan deserves its ✅.

mod catalogue;
mod guard;
mod policies;
mod settings;
mod sources;
mod tenant;

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::civil::Date;
use rayon::prelude::*;

pub use self::guard::{Guard, GuardChange};
use super::{Change, Plan, TenantPlan};
use crate::access::Verdict;
use crate::model::{Commit, Consent, Desired, RiskKind, TenantKey};

#[derive(Clone, Debug, Default)]
pub struct Review {
    /// Empty without a base. Those of no tenant come first.
    pub guards: Vec<GuardChange>,
    /// A tenant's changes to credentials and variables, with the values that its base gives them.
    with_old_values: BTreeMap<TenantKey, Vec<Change>>,
    pub commit: Option<Commit>,
    pub base_commit: Option<String>,
}

impl Plan {
    /// Whether it is certain that nobody sees or can do more, today or on a later day, that no
    /// tenant's data source changes, and that no guard gets weaker.
    ///
    /// Every warning counts against it, since a warning is how a plan says what it cannot know.
    pub fn is_green(&self) -> bool {
        let is_green = |tenant: &TenantPlan| {
            let mut verdicts = tenant.access.iter().map(|line| line.comparison.verdict);
            verdicts.all(|verdict| verdict == Verdict::Narrower)
                && self.data_sources(tenant).next().is_none()
                && tenant.risks.is_empty()
                && tenant.warnings.is_empty()
        };
        !self.has_problems()
            && self.warnings.is_empty()
            && !self.review.guards.iter().any(|guard| guard.weaker)
            && self.tenants.iter().all(is_green)
    }

    /// The tenant's changes to its credentials and variables.
    pub fn data_sources<'a>(&'a self, tenant: &'a TenantPlan) -> impl Iterator<Item = &'a Change> {
        let changes = self.review.with_old_values.get(&tenant.key);
        let changes = changes.unwrap_or(&tenant.changes).iter();
        changes.filter(|change| sources::is_data_source(change))
    }

    /// Adds the `selected` tenants that only the base has, so that dropping one can be held.
    pub fn add_dropped(
        &mut self,
        base: &Desired,
        head: &Desired,
        selected: impl Fn(&TenantKey) -> bool,
    ) {
        let dropped = base
            .tenants
            .values()
            .filter(|old| !head.tenants.contains_key(&old.key));
        for old in dropped.filter(|old| !old.spec.deleted && selected(&old.key)) {
            let mut plan = TenantPlan::new(old.key.clone());
            plan.name = old.spec.name.as_deref().cloned();
            self.tenants.push(plan);
        }
        self.tenants.sort_by(|a, b| a.key.cmp(&b.key));
    }

    /// Adds what shows only beside the other tenants, or beside a `base`: the changes to guards,
    /// the old values of data sources, and the risks of both.
    pub fn compare(
        &mut self,
        base: Option<&Desired>,
        head: &Desired,
        consents: &[Consent],
        today: Date,
    ) {
        let owners = sources::SecretOwners::new(base, head, self);
        let written = base.map(|base| settings::Compared::new(base, head));
        let one = |plan: &mut TenantPlan| {
            let old = base.and_then(|base| base.tenants.get(&plan.key));
            let old = old.filter(|old| old.problems.is_empty() && !old.spec.deleted);
            if let Some(new) = base.and(head.tenants.get(&plan.key)) {
                plan.doubt_urgent(old, new);
            }
            let sources = old.zip(head.tenants.get(&plan.key));
            let sources = sources.map(|(old, new)| sources::with_old_values(old, new, plan));
            sources::raise_risk(plan, old, sources.as_deref(), head, &owners);

            let guards = old.zip(written.as_ref());
            let guards = guards.map(|(old, written)| tenant::guards(old, head, written));
            let guards = guards.unwrap_or_default();
            let weaker = guards.iter().filter(|change| change.weaker);
            let reasons = weaker
                .map(|change| change.guard.to_string())
                .unique()
                .join("; ");
            if !reasons.is_empty() {
                plan.risk(
                    RiskKind::Unguard,
                    None,
                    format!("a guard gets weaker: {reasons}"),
                );
            }
            plan.accept(consents, today);
            (guards, sources.map(|sources| (plan.key.clone(), sources)))
        };
        let (guards, sources): (Vec<_>, Vec<_>) = self.tenants.par_iter_mut().map(one).unzip();
        self.review.with_old_values = sources.into_iter().flatten().collect();
        let Some((base, written)) = base.zip(written) else {
            return;
        };
        let consents = settings::consents(base, head, self);
        let all = written.changes.into_iter().chain(consents);
        let all = all.chain(catalogue::guards(base, head));
        let all = all.chain(guards.into_iter().flatten());
        self.review.guards = all.map(|change| change.without_revision(base)).collect();
        self.review.base_commit = base.revision.git.clone().map(|(_, commit)| commit);
    }

    /// Between two revisions there is nothing to resend, and no live value to hide.
    pub(super) fn show_old_values(&mut self) {
        for tenant in &mut self.tenants {
            tenant.resends.clear();
            if let Some(sources) = self.review.with_old_values.remove(&tenant.key) {
                tenant
                    .changes
                    .retain(|change| !sources::is_data_source(change));
                tenant.changes.extend(sources);
                tenant.changes.sort_by_key(|change| change.kind);
            }
        }
    }
}
