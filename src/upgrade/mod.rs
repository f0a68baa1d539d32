//! Moves tenants to the template version of their manifest: template, names, access, reload.
//!
//! `docs/upgrades.md` gives the order and what each step guards against.

mod checks;
mod install;
mod lockdown;
mod predict;
mod preview;
mod reload;
mod tenant;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::{StreamExt, stream};

use self::tenant::TenantUpgrade;
use crate::api::{Api, Cancel};
use crate::apply::{Applier, ApplyOptions};
use crate::model::{Catalogue, Diagnostic, LiveTenant, TemplateId, Upgrade, UpgradeStatus};
use crate::ops::Loader;
use crate::plan::{Plan, TenantPlan};
use crate::survey::{OnProgress, Surveyor};

pub struct Upgrader {
    api: Api,
    surveyor: Surveyor,
    mirror: bool,
    /// The names of a tenant that has each template, against which the others are checked first.
    examples: Mutex<BTreeMap<TemplateId, Arc<Catalogue>>>,
}

/// The plan, and beside each of its tenants, in the same order, that tenant's upgrade.
pub struct Upgrades {
    pub plan: Plan,
    pub tenants: Vec<Upgrade>,
    /// For those that have something to do.
    live: Vec<Option<LiveTenant>>,
}

/// What the tenants of one run write with.
struct Tools<'a> {
    upgrader: &'a Upgrader,
    /// No interruption stops it: between a template and its filters is no place to leave a tenant.
    applier: Applier,
    loader: Loader,
    cancel: Cancel,
}

impl Upgrades {
    /// How many tenants [`Upgrader::run`] would write to.
    pub fn due(&self) -> usize {
        let failed = self.plan.has_problems();
        let all = self.plan.tenants.iter().zip(&self.tenants).zip(&self.live);
        all.filter(|((plan, upgrade), live)| live.is_some() && is_due(plan, upgrade, failed))
            .count()
    }
}

/// One that is half-way goes on whatever else fails, if only to be shut.
fn is_due(plan: &TenantPlan, upgrade: &Upgrade, failed: bool) -> bool {
    upgrade.resumed || !(failed || plan.is_stopped())
}

impl Upgrader {
    pub fn new(api: &Api, surveyor: Surveyor, mirror: bool) -> Self {
        Self {
            api: api.clone(),
            surveyor,
            mirror,
            examples: Mutex::default(),
        }
    }

    /// First the tenants that an earlier run left half-way, then one tenant of each template, then
    /// the rest. After a failure, those under way finish and no other starts.
    pub async fn run(
        &self,
        upgrades: &mut Upgrades,
        cancel: Cancel,
        deadline: Duration,
        progress: OnProgress<'_>,
    ) {
        let surveyor = || self.surveyor.clone();
        let tools = Tools {
            upgrader: self,
            applier: Applier::new(&self.api, surveyor(), ApplyOptions::default()),
            loader: Loader::new(&self.api, surveyor(), cancel.clone(), deadline),
            cancel,
        };
        let (total, done) = (upgrades.due(), AtomicUsize::new(0));
        let failed = AtomicBool::new(upgrades.plan.has_problems());
        progress(0, total);
        let one = async |tenant: TenantUpgrade<'_>| {
            let may_start = tenant.report.resumed || !failed.load(Relaxed);
            if may_start && !tools.cancel.is_set() {
                let status = Box::pin(tenant.finish()).await;
                failed.fetch_or(status != UpgradeStatus::Upgraded, Relaxed);
                progress(done.fetch_add(1, Relaxed) + 1, total);
            }
        };
        let at_once = self.surveyor.reader().concurrency();
        for (round, at_once) in tools
            .rounds(upgrades)
            .into_iter()
            .zip([at_once, 1, at_once])
        {
            stream::iter(round).for_each_concurrent(at_once, one).await;
        }
        let plan = &mut upgrades.plan;
        let unsaved = tools.applier.save_receipts().await.err();
        plan.warnings.extend(unsaved.map(|warning| *warning));
        if tools.cancel.is_set() {
            let problem = Diagnostic::new("interrupted", "the run was interrupted");
            plan.problems
                .push(problem.hint("run upgrade again to finish"));
        }
    }

    fn examples(&self) -> MutexGuard<'_, BTreeMap<TemplateId, Arc<Catalogue>>> {
        self.examples.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tools<'_> {
    fn rounds<'a>(&'a self, upgrades: &'a mut Upgrades) -> [Vec<TenantUpgrade<'a>>; 3] {
        let failed = upgrades.plan.has_problems();
        let resumed = upgrades.tenants.iter().filter(|upgrade| upgrade.resumed);
        let mut tried: BTreeSet<_> = resumed.filter_map(|upgrade| upgrade.to).collect();
        let [mut resumed, mut first, mut rest] = [Vec::new(), Vec::new(), Vec::new()];
        let plans = upgrades.plan.tenants.iter_mut();
        for ((plan, report), live) in plans.zip(&mut upgrades.tenants).zip(&mut upgrades.live) {
            let declared = self.upgrader.surveyor.desired().tenants.get(&plan.key);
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
