//! One tenant's apply, from its bring-up to its read-back. The order of its steps stands here.

use std::collections::HashSet;

use super::bring_up::{Starter, carry_consent};
use super::log::{Progress, Stop, WriteLog};
use super::read_back::{read_back, warn_of_empty};
use super::recorder::Recorder;
use super::reread::Parts;
use super::secrets::check_tenant;
use super::settings::Settings;
use super::{Applier, waves};
use crate::model::{DeclaredTenant, Diagnostic, Write};
use crate::observe::Observation;
use crate::plan::{Step, Steps, TenantPlan, USERS_LEFT};

/// Enough to create a tenant, wait for it, repair it and wait again.
const ROUNDS: usize = 4;

pub(super) struct TenantRun<'a> {
    applier: &'a Applier,
    declared: &'a DeclaredTenant,
    plan: &'a mut TenantPlan,
    progress: &'a Progress<'a>,
    log: WriteLog,
}

impl<'a> TenantRun<'a> {
    pub fn new(
        applier: &'a Applier,
        declared: &'a DeclaredTenant,
        plan: &'a mut TenantPlan,
        progress: &'a Progress<'a>,
    ) -> Self {
        let mut log = WriteLog::new(&plan.key);
        log.expect(plan.planned_steps());
        Self {
            applier,
            declared,
            plan,
            progress,
            log,
        }
    }

    /// `observation` is `None` for a tenant that is still to be created.
    pub async fn finish(mut self, observation: Option<Observation>) {
        let _ = self.run(observation).await;
        self.log.close(self.plan);
        // They stop no write, but a run that leaves them their access is not done.
        let is_left = |warning: &mut Diagnostic| warning.code == USERS_LEFT;
        let left = self.plan.warnings.extract_if(.., is_left);
        self.plan.problems.extend(left);
    }

    async fn run(&mut self, observation: Option<Observation>) -> Result<(), Stop> {
        if self.applier.options.cancel.is_set() {
            return Err(Stop);
        }
        let recorder = |read: &Observation| {
            let receipts = self.applier.surveyor.receipts();
            Recorder::new(receipts, read.live.id)
        };
        let existing = observation.as_ref().map(recorder);
        let (steps, mut observation) = match self.plan.is_stopped() {
            true => (self.plan.steps.clone(), observation.ok_or(Stop)?),
            false => self.bring_up(observation).await?,
        };
        let receipts = self.applier.surveyor.receipts();
        let recorder = existing.unwrap_or_else(|| Recorder::of_new(receipts, observation.live.id));
        if self.plan.is_stopped()
            || self
                .send(&mut observation, &recorder, &steps)
                .await
                .is_err()
        {
            self.offboard(&mut observation, &recorder, &steps).await?;
        }
        Ok(())
    }

    /// Returns the steps to send once the tenant is up: the plan's own, if it was up already.
    async fn bring_up(&mut self, read: Option<Observation>) -> Result<(Steps, Observation), Stop> {
        let Applier { surveyor, .. } = self.applier;
        let starter = Starter {
            surveyor,
            writer: &self.applier.writer,
            options: &self.applier.options,
            declared: self.declared,
        };
        let (mut steps, mut read) = (self.plan.steps.clone(), read);
        for _ in 0..ROUNDS {
            for step in &steps.bring_up {
                let live = read.as_ref().map(|read| &read.live);
                let live = starter.take(step, live, &mut self.log).await?;
                self.progress.advance(1);
                match &mut read {
                    Some(read) => read.live = live,
                    None => read = Some(Observation::unread(live)),
                }
            }
            let observation = read.ok_or(Stop)?;
            // A tenant that could be read while inactive was planned with its real names.
            if !self.plan.preview {
                return Ok((steps, observation));
            }
            let unread = Observation::unread(observation.live);
            let (next, observation) = surveyor.plan_tenant(self.declared, unread, true).await;
            steps = self.adopt(next);
            if self.plan.is_stopped() || steps.bring_up.is_empty() {
                return Ok((steps, observation));
            }
            read = Some(observation);
        }
        let problem = Diagnostic::new("not-built", "its template is still not in place");
        let hint = "see `horus-sync status`, then apply again";
        Err(self.log.fail(problem.hint(hint)))
    }

    /// Takes the steps of the plan that follows a bring-up, and whatever stops them.
    fn adopt(&mut self, mut next: TenantPlan) -> Steps {
        check_tenant(&mut next, self.applier.surveyor.reader().secrets());
        carry_consent(self.plan, &mut next);
        if !next.is_stopped() {
            let (left, steps) = (self.log.not_tried().count(), next.planned_steps());
            self.progress.replace(left, steps.len());
            self.log.expect(steps);
        }
        self.add_warnings(next.warnings);
        self.plan.problems.extend(next.problems);
        self.plan.live_breaches = next.live_breaches;
        let unaccepted = next.risks.into_iter().filter(|risk| !risk.allowed);
        self.plan.risks.extend(unaccepted);
        next.steps
    }

    fn add_warnings(&mut self, mut new: Vec<Diagnostic>) {
        let warnings = &mut self.plan.warnings;
        new.retain(|new| warnings.iter().all(|old| old.message != new.message));
        warnings.extend(new);
    }

    async fn send(
        &mut self,
        observation: &mut Observation,
        recorder: &Recorder,
        steps: &Steps,
    ) -> Result<(), Stop> {
        let (applier, declared, log) = (self.applier, self.declared, &mut self.log);
        let settings = Settings {
            surveyor: &applier.surveyor,
            writer: &applier.writer,
            progress: self.progress,
            declared,
            recorder,
        };
        if let Some(update) = &steps.update {
            settings.update(observation, update, log).await?;
        }
        settings.fill(observation, &steps.credentials, log).await?;
        let tenant = waves::Destination {
            observation,
            recorder,
            progress: self.progress,
            log,
        };
        let mut stale = applier.waves.send_steps(tenant, steps).await?;
        if let Some(variables) = &steps.resend_variables {
            settings.resend(observation, variables, log).await?;
        }
        let resent = &steps.resend_credentials;
        settings.fill(observation, resent, log).await?;

        // Before the tenant is deactivated, since its token may then be refused.
        if log.problems.is_empty() && !declared.spec.deleted {
            stale = Parts {
                tenant: steps.update.is_some() || steps.resend_variables.is_some(),
                credentials: !steps.credentials.is_empty() || !resent.is_empty(),
                ..stale
            };
            let was_preview = self.plan.preview;
            let mut again = read_back(&settings, observation, stale, was_preview, log).await?;
            if was_preview {
                warn_of_empty(&declared.spec, &observation.live, log);
            }
            // Only this read can tell that a secret is not protected.
            again.warnings.retain(|w| w.code == "unprotected-secret");
            self.add_warnings(again.warnings);
            self.plan.live_breaches = again.live_breaches;
            if !again.problems.is_empty() {
                self.plan.problems.extend(again.problems);
                return Err(Stop);
            }
        }
        match steps.finish {
            Some(finish) => settings.retire(observation, finish, &mut self.log).await,
            None => Ok(()),
        }
    }

    /// Sends the removals of `deleted: true` users that were not tried, whatever else has failed.
    async fn offboard(
        &mut self,
        observation: &mut Observation,
        recorder: &Recorder,
        steps: &Steps,
    ) -> Result<(), Stop> {
        let leaving: HashSet<_> = steps.offboard.iter().collect();
        let is_due = |write: &&Write| matches!(write, Write::RemoveUser(l) if leaving.contains(l));
        let untried = self.log.not_tried().filter_map(Step::write);
        let removals = untried.filter(is_due).cloned().collect();
        let tenant = waves::Destination {
            observation,
            recorder,
            progress: self.progress,
            log: &mut self.log,
        };
        self.applier.waves.remove(tenant, removals).await
    }
}
