//! Moves tenants to the template version of their manifest: template, names, access, reload.
//!
//! [`Previewer`] only reads, and [`Upgrader`] writes. `docs/upgrades.md` gives the order of the
//! steps and what each one guards against.

mod checks;
mod lockdown;
mod predict;
mod preview;
mod reload;
mod schedules;
mod tenant;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::{StreamExt, stream};

pub use self::preview::Previewer;
use self::tenant::TenantUpgrade;
use crate::api::{Api, Cancel, Writer};
use crate::apply::{Applier, ApplyOptions};
use crate::model::{Diagnostic, LiveTenant, Upgrade, UpgradeStatus};
use crate::ops::Loader;
use crate::plan::{Plan, TenantPlan};
use crate::survey::OnProgress;

/// The plan, and beside each of its tenants, in the same order, that tenant's upgrade.
pub struct Upgrades {
    pub plan: Plan,
    pub tenants: Vec<Upgrade>,
    /// `None` for a tenant that has nothing to do.
    live: Vec<Option<LiveTenant>>,
}

impl Upgrades {
    /// How many tenants [`Upgrader::run`] would write to.
    pub fn due(&self) -> usize {
        let failed = self.plan.is_incomplete();
        let all = self.plan.tenants.iter().zip(&self.tenants).zip(&self.live);
        all.filter(|((plan, upgrade), live)| live.is_some() && is_due(plan, upgrade, failed))
            .count()
    }
}

/// A tenant that is half-way goes on whatever else fails, if only to have its tables shut.
fn is_due(plan: &TenantPlan, upgrade: &Upgrade, failed: bool) -> bool {
    upgrade.resumed || !(failed || plan.is_stopped())
}

pub struct Upgrader {
    previewer: Previewer,
    /// Ctrl-C does not stop it, so that no tenant is left with a template and without its filters.
    applier: Applier,
    loader: Loader,
    writer: Writer,
    cancel: Cancel,
}

impl Upgrader {
    pub fn new(api: &Api, previewer: Previewer, cancel: Cancel, deadline: Duration) -> Self {
        let surveyor = || previewer.surveyor().clone();
        Self {
            applier: Applier::new(api, surveyor(), ApplyOptions::default()),
            loader: Loader::new(api, surveyor(), cancel.clone(), deadline),
            writer: api.writer(cancel.clone()),
            previewer,
            cancel,
        }
    }

    /// First the tenants that an earlier run left half-way, then one tenant of each template, then
    /// the rest. After a failure, those under way finish and no other starts.
    pub async fn run(&self, upgrades: &mut Upgrades, progress: OnProgress<'_>) {
        let (total, done) = (upgrades.due(), Cell::new(0));
        let failed = Cell::new(upgrades.plan.is_incomplete());
        progress(0, total);
        let one = async |tenant: TenantUpgrade<'_>| {
            if (tenant.report.resumed || !failed.get()) && !self.cancel.is_set() {
                let status = Box::pin(tenant.run()).await;
                failed.update(|failed| failed || status != UpgradeStatus::Upgraded);
                progress(done.replace(done.get() + 1) + 1, total);
            }
        };
        // The width is exact here, unlike a survey's, since it bounds the harm of a bad template.
        let many = self.previewer.surveyor().reader().concurrency();
        for (round, at_once) in self.rounds(upgrades).into_iter().zip([many, 1, many]) {
            stream::iter(round).for_each_concurrent(at_once, one).await;
        }
        let plan = &mut upgrades.plan;
        let unsaved = self.applier.save_receipts().await.err();
        plan.warnings.extend(unsaved.map(|warning| *warning));
        if self.cancel.is_set() {
            let problem = Diagnostic::new("interrupted", "the run was interrupted");
            plan.problems
                .push(problem.hint("run upgrade again to finish"));
        }
    }

    fn rounds<'a>(&'a self, upgrades: &'a mut Upgrades) -> [Vec<TenantUpgrade<'a>>; 3] {
        let failed = upgrades.plan.is_incomplete();
        let resumed = upgrades.tenants.iter().filter(|upgrade| upgrade.resumed);
        let mut tried: BTreeSet<_> = resumed.filter_map(|upgrade| upgrade.to).collect();
        let [mut resumed, mut first, mut rest] = [Vec::new(), Vec::new(), Vec::new()];
        let plans = upgrades.plan.tenants.iter_mut();
        for ((plan, report), live) in plans.zip(&mut upgrades.tenants).zip(&mut upgrades.live) {
            let declared = self.previewer.surveyor().desired().tenants.get(&plan.key);
            let live = live.take().filter(|_| is_due(plan, report, failed));
            let (Some(declared), Some(live), Some(template)) = (declared, live, report.to) else {
                continue;
            };
            let round = match report.resumed {
                true => &mut resumed,
                false if tried.insert(template) => &mut first,
                false => &mut rest,
            };
            round.push(TenantUpgrade::new(
                self, declared, live, template, plan, report,
            ));
        }
        [resumed, first, rest]
    }
}
