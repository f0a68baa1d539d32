//! Sends the plan of a survey to the platform, and reads the result back.

mod agent_token;
pub(crate) mod bring_up;
pub(crate) mod history;
mod log;
mod names;
mod read_back;
mod recorder;
mod reread;
pub(crate) mod secrets;
mod settings;
mod tenant;
mod waves;

use std::path::PathBuf;

use self::log::Progress;
use self::tenant::TenantRun;
use crate::api::{Api, Cancel, Error, Fault, Writer};
use crate::model::{Diagnostic, LiveTenant, TenantUpdate};
use crate::observe::Observation;
use crate::plan::{Plan, TenantPlan, WriteResult};
use crate::survey::{NO_PROGRESS, OnProgress, Survey, Surveyor};

pub use log::{Stop, WriteLog, was_not_tried};
pub(crate) use reread::read_again;
pub use reread::{Rereads, read_until};
pub use secrets::check_secrets;
pub use waves::WaveSender;

#[derive(Clone, Default)]
pub struct ApplyOptions {
    /// The folder for the tokens of new dedicated agents.
    pub agent_tokens: Option<PathBuf>,
    /// Once it is set, requests in flight finish and no other write starts.
    pub cancel: Cancel,
}

pub struct Applier {
    surveyor: Surveyor,
    writer: Writer,
    options: ApplyOptions,
    waves: WaveSender,
}

impl Applier {
    pub fn new(api: &Api, surveyor: Surveyor, options: ApplyOptions) -> Self {
        let (receipts, protect) = (surveyor.receipts(), &surveyor.desired().protect);
        let (today, cancel) = (surveyor.options().today, &options.cancel);
        Self {
            waves: WaveSender::new(api, receipts, surveyor.history(), protect, today, cancel),
            writer: api.writer(cancel.clone()),
            surveyor,
            options,
        }
    }

    pub fn waves(&self) -> &WaveSender {
        &self.waves
    }

    /// Returns the plan with each tenant's outcome, problems and warnings. A tenant that is held or
    /// has a problem gets only its removals and rotated secrets.
    pub async fn apply(&self, survey: Survey, progress: OnProgress<'_>) -> Plan {
        let (mut plan, mut observations) = (survey.plan, survey.observations);
        names::free(self, &mut plan, &observations).await;
        let total = plan.tenants.iter().map(|t| t.planned_steps().len()).sum();
        let progress = Progress::new(total, progress);
        let tenants = plan.tenants.iter_mut();
        let tenants = tenants.map(|tenant| (observations.remove(&tenant.key), tenant));
        let run = async |(observation, tenant)| self.run(tenant, observation, &progress).await;
        self.surveyor.each(tenants, NO_PROGRESS, run).await;

        let unsaved = self.save_receipts().await.err();
        plan.warnings.extend(unsaved.map(|warning| *warning));
        if self.options.cancel.is_set() {
            let outcomes = plan.tenants.iter().flat_map(|tenant| &tenant.outcome);
            let left = outcomes.flat_map(|o| o.steps(WriteResult::NotTried));
            let left = left.count();
            let message = format!("the run was interrupted, with {left} of its writes not tried");
            let problem = Diagnostic::new("interrupted", message);
            plan.problems.push(problem.hint("apply again to finish"));
        }
        plan
    }

    /// As [`apply`](Self::apply), for one tenant that exists.
    pub async fn tenant(&self, plan: &mut TenantPlan, observation: Observation) {
        let progress = Progress::new(plan.planned_steps().len(), NO_PROGRESS);
        self.run(plan, Some(observation), &progress).await;
        let unsaved = self.save_receipts().await.err();
        plan.warnings.extend(unsaved.map(|warning| *warning));
    }

    async fn run(&self, plan: &mut TenantPlan, read: Option<Observation>, progress: &Progress<'_>) {
        secrets::check_tenant(plan, self.surveyor.reader().secrets());
        if plan.has_writes() {
            let run = TenantRun {
                applier: self,
                declared: self.surveyor.desired().tenants.get(&plan.key),
                plan,
                progress,
                was_read_back: false,
            };
            // The future is large, and most tenants have nothing to write.
            Box::pin(run.finish(read)).await;
        }
    }

    pub(crate) async fn save_receipts(&self) -> Result<(), Box<Diagnostic>> {
        recorder::save(self.surveyor.receipts()).await
    }

    async fn set_active(&self, live: &LiveTenant, active: bool) -> Result<(), Error> {
        let update = TenantUpdate {
            active: Some(active),
            ..TenantUpdate::default()
        };
        self.update_tenant(live, &update).await
    }

    /// Every update carries `active`, and a stale one would wipe the warehouse or undo a billing
    /// suspension. So each attempt reads it first.
    async fn update_tenant(&self, live: &LiveTenant, update: &TenantUpdate) -> Result<(), Error> {
        let attempt = async |lost: bool| {
            let now = read_again(self.surveyor.reader(), live).await?;
            // The list replaces, so it would undo whatever was entered since the plan was made.
            if update.variables.is_some() && !lost && now.variables != live.variables {
                let why = "its variables were edited after the plan was made, so none is sent";
                return Err(Fault::Inconsistent(why.to_owned()).into());
            }
            self.writer.update_tenant(&now, update).await
        };
        self.writer.retry_after_read(attempt).await
    }
}
