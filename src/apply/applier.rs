//! Applies a survey's plan, several tenants at a time.

use std::path::PathBuf;

use futures_util::{StreamExt, stream};

use super::access::Guards;
use super::run::Run;
use super::tally::{Meter, expected};
use super::{Progress, Seen, Survey, Surveyor, off_thread};
use crate::api::{Api, Cancel, Writer};
use crate::model::Diagnostic;
use crate::plan::{Plan, TenantPlan};

#[derive(Clone, Default)]
pub struct ApplyOptions {
    /// The folder for the tokens of new dedicated agents.
    pub agent_tokens: Option<PathBuf>,
    /// Once it is set, requests in flight finish and no other write starts.
    pub cancel: Cancel,
}

pub struct Applier {
    pub(super) surveyor: Surveyor,
    pub(super) writer: Writer,
    pub(super) options: ApplyOptions,
    pub(super) guards: Guards,
}

impl Applier {
    pub fn new(api: &Api, surveyor: Surveyor, options: ApplyOptions) -> Self {
        Self {
            surveyor,
            writer: api.writer(options.cancel.clone()),
            options,
            guards: Guards::default(),
        }
    }

    /// Returns the plan with each tenant's outcome, problems and warnings. A tenant that is held or
    /// has a problem gets only its offboarding.
    pub async fn apply(&self, survey: Survey, progress: Progress<'_>) -> Plan {
        let Survey { mut plan, mut seen } = survey;
        let total = plan.tenants.iter().map(|t| expected(t).len()).sum();
        let meter = Meter::new(total, progress);
        let runs = plan.tenants.iter_mut().map(|tenant| {
            let seen = seen.remove(&tenant.key).unwrap_or_default();
            self.run(tenant, seen, &meter)
        });
        let tenants_at_once = 2 * self.surveyor.reader().concurrency();
        let runs = stream::iter(runs).buffer_unordered(tenants_at_once);
        runs.collect::<()>().await;

        plan.warnings
            .extend(self.save_receipts().await.err().map(|w| *w));
        if self.options.cancel.is_set() {
            let outcomes = plan.tenants.iter().filter_map(|t| t.outcome.as_ref());
            let left: usize = outcomes.map(|outcome| outcome.not_tried.len()).sum();
            let message = format!("the run was interrupted, with {left} of its writes not tried");
            let problem = Diagnostic::new("interrupted", message);
            plan.problems.push(problem.hint("apply again to finish"));
        }
        plan
    }

    /// As [`apply`](Self::apply), for one tenant.
    pub async fn tenant(&self, plan: &mut TenantPlan, seen: Seen, progress: Progress<'_>) {
        let meter = Meter::new(expected(plan).len(), progress);
        self.run(plan, seen, &meter).await;
        plan.warnings
            .extend(self.save_receipts().await.err().map(|w| *w));
    }

    async fn run(&self, plan: &mut TenantPlan, seen: Seen, meter: &Meter<'_>) {
        super::secrets::check_tenant(plan, self.surveyor.reader().secrets());
        let declared = self.surveyor.desired().tenants.get(&plan.key);
        if let Some(declared) = declared.filter(|_| plan.has_writes()) {
            // The future is large, and most tenants have nothing to write.
            Box::pin(Run::new(self, declared, plan, meter).finish(seen)).await;
        }
    }

    pub(super) async fn save_receipts(&self) -> Result<(), Box<Diagnostic>> {
        let receipts = self.surveyor.receipts().clone();
        off_thread(move || receipts.save()).await
    }
}
