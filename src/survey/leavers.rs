//! Finds the people of `settings.offboard` in the tenants that no plan looks into.

use std::collections::BTreeSet;

use super::matching::Matches;
use super::{Surveyor, TenantPatterns};
use crate::api::Error;
use crate::model::{DeclaredTenant, Desired, Diagnostic, Gap, LiveTenant, Login, TenantKey};
use crate::observe::{Observation, TenantRecords};
use crate::plan::{self, TenantPlan};

/// What a survey does beyond planning the selected tenants, or in place of that.
#[derive(Clone, Debug, Default)]
pub struct Leavers {
    /// The unmanaged tenants in which to look for offboarded people. `None` is none of them.
    pub unmanaged: Option<Unmanaged>,
    /// Plan nothing but the removals that are asked for by name.
    pub removals_only: bool,
}

#[derive(Clone, Debug)]
pub struct Unmanaged {
    pub patterns: TenantPatterns,
    /// The tenants of a saved plan, if one is applied.
    pub saved: Option<BTreeSet<TenantKey>>,
}

impl Unmanaged {
    /// The chosen tenants that no manifest leads to, each under a key that no other tenant has.
    pub(super) fn choose<'m>(
        &self,
        matches: &'m Matches,
        desired: &Desired,
    ) -> Result<Vec<(TenantKey, &'m LiveTenant)>, Box<Diagnostic>> {
        let mut strays = matches.strays();
        let keys = desired
            .tenants
            .keys()
            .chain(strays.iter().map(|(key, _)| key));
        if let Some(problem) = self.patterns.unmatched(keys).into_iter().next() {
            return Err(problem.into());
        }
        strays.retain(|(key, live)| {
            (self.patterns.takes(key) || self.patterns.takes(&live.key()))
                && self.saved.as_ref().is_none_or(|saved| saved.contains(key))
        });
        Ok(strays)
    }
}

impl Surveyor {
    /// The plan of `apply --removals-only`, which reads only the users.
    pub(super) async fn plan_removals(
        &self,
        declared: &DeclaredTenant,
        live: Option<&LiveTenant>,
    ) -> (TenantPlan, Option<Observation>) {
        let has_leavers = declared.spec.users.deleted().next().is_some();
        let (mut read, mut problems) = (None, Vec::new());
        if let Some(live) = live.filter(|live| live.active && has_leavers) {
            match self.read_users(live).await {
                Ok(observation) => read = Some(observation),
                Err(error) => problems.push(error.cannot(("read ", &declared.key))),
            }
        }
        let contents = read.as_ref().map(|read| &read.contents);
        let plan = plan::removals(declared, problems, contents, &self.desired().protect);
        (plan, read.or(live.cloned().map(Observation::unread)))
    }

    /// `None` where there is nothing to send or to say.
    pub(super) async fn plan_unmanaged(
        &self,
        key: TenantKey,
        live: &LiveTenant,
    ) -> Option<(TenantPlan, Option<Observation>)> {
        let mut plan = TenantPlan::new(key);
        plan.name = Some(live.name.clone());
        plan.steps.urgent.is_all = true;
        let mut observation = Observation::unread(live.clone());
        self.offboard(&mut plan, &mut observation).await;
        let is_quiet = !plan.has_writes() && plan.problems.is_empty() && plan.warnings.is_empty();
        (!is_quiet).then_some((plan, Some(observation)))
    }

    /// Adds the offboarded people of a tenant whose users have not been read. A half-built tenant
    /// whose repair is stopped gets its other removals by name too.
    pub(super) async fn offboard(&self, plan: &mut TenantPlan, observation: &mut Observation) {
        let protect = &self.desired().protect;
        let live = &observation.live;
        let is_stuck = live.active && !live.status.is_built() && plan.is_stopped();
        let declared = self.desired().tenants.get(&plan.key).filter(|_| is_stuck);
        let users = declared.map(|declared| &declared.spec.users);
        let users = users.filter(|users| users.deleted().next().is_some());
        if observation.has_records || (protect.offboard.is_empty() && users.is_none()) {
            return;
        }
        let asked_at = |login: &Login| match users {
            Some(users) if users.get(login).is_none() && !protect.user(login) => users.place(login),
            _ => protect.offboarded(login).map(|entry| &entry.at),
        };
        match self.read_users(live).await {
            Ok(read) => {
                plan.remove_people(&read.contents, asked_at);
                if !plan.steps.urgent.asked.is_empty() {
                    *observation = read;
                }
            }
            // Its plan has tried to read it, and says why that failed.
            Err(_) if live.active && !plan.problems.is_empty() => {}
            Err(error) if users.is_some() || (live.active && live.status.is_built()) => {
                let what = ("look for the people to remove from ", &plan.key);
                plan.problems.push(error.cannot(what));
            }
            Err(_) => plan.warnings.push(unchecked(&plan.key, live)),
        }
    }

    async fn read_users(&self, listed: &LiveTenant) -> Result<Observation, Error> {
        let live = match listed.gap {
            Some(Gap::Desks) => listed.clone(),
            _ => self.reader().complete(listed).await?,
        };
        let records = TenantRecords::of_users(self.reader(), &live).await?;
        let evidence = self.evidence(&live);
        Ok(Observation::new(live, records, &evidence))
    }
}

fn unchecked(key: &TenantKey, live: &LiveTenant) -> Diagnostic {
    let state = if live.active { "not built" } else { "inactive" };
    let words =
        format!(" is {state} and cannot be read, so it may still have people of settings.offboard");
    Diagnostic::new("offboard-unchecked", (key, words))
        .hint("keep them on the list: the first apply that can read the tenant removes them")
}
