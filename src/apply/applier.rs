//! Applies a survey's plan, several tenants at a time.

use std::path::PathBuf;

use futures_util::{StreamExt, stream};

use super::log::Progress;
use super::off_thread;
use super::tenant::Run;
use super::waves::Guards;
use crate::api::{Api, Cancel, Writer};
use crate::model::Diagnostic;
use crate::plan::{Plan, TenantPlan, WriteResult};
use crate::survey::{OnProgress, Seen, Survey, Surveyor};

#[derive(Clone, Default)]
pub struct ApplyOptions {
    /// The folder for the tokens of new dedicated agents.
    pub agent_tokens: Option<PathBuf>,
    /// Once it is set, requests in flight finish and no other write starts.
    pub cancel: Cancel,
}

pub struct Applier {
    pub(crate) surveyor: Surveyor,
    pub(crate) writer: Writer,
    pub(crate) options: ApplyOptions,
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
    pub async fn apply(&self, survey: Survey, progress: OnProgress<'_>) -> Plan {
        let (mut plan, mut seen) = (survey.plan, survey.observations);
        let total = plan.tenants.iter().map(|t| t.planned_steps().len()).sum();
        let counter = Progress::new(total, progress);
        let runs = plan.tenants.iter_mut().map(|tenant| {
            let seen = seen.remove(&tenant.key).map(Seen::from).unwrap_or_default();
            self.run(tenant, seen, &counter)
        });
        let tenants_at_once = 2 * self.surveyor.reader().concurrency();
        let runs = stream::iter(runs).buffer_unordered(tenants_at_once);
        runs.collect::<()>().await;

        plan.warnings
            .extend(self.save_receipts().await.err().map(|w| *w));
        if self.options.cancel.is_set() {
            let outcomes = plan.tenants.iter().filter_map(|t| t.outcome.as_ref());
            let left = outcomes
                .flat_map(|o| o.steps(WriteResult::NotTried))
                .count();
            let message = format!("the run was interrupted, with {left} of its writes not tried");
            let problem = Diagnostic::new("interrupted", message);
            plan.problems.push(problem.hint("apply again to finish"));
        }
        plan
    }

    /// As [`apply`](Self::apply), for one tenant.
    pub async fn tenant(&self, plan: &mut TenantPlan, seen: Seen, progress: OnProgress<'_>) {
        let counter = Progress::new(plan.planned_steps().len(), progress);
        self.run(plan, seen, &counter).await;
        plan.warnings
            .extend(self.save_receipts().await.err().map(|w| *w));
    }

    async fn run(&self, plan: &mut TenantPlan, seen: Seen, counter: &Progress<'_>) {
        super::secrets::check_tenant(plan, self.surveyor.reader().secrets());
        let declared = self.surveyor.desired().tenants.get(&plan.key);
        if let Some(declared) = declared.filter(|_| plan.has_writes()) {
            // The future is large, and most tenants have nothing to write.
            Box::pin(Run::new(self, declared, plan, counter).finish(seen)).await;
        }
    }

    pub(crate) async fn save_receipts(&self) -> Result<(), Box<Diagnostic>> {
        let receipts = self.surveyor.receipts().clone();
        off_thread(move || receipts.save()).await
    }
}
