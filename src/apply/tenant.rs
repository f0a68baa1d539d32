//! One tenant's apply, from its bring-up to its read-back. The order of its steps stands here.

use std::collections::HashSet;

use super::Applier;
use super::bring_up::{Starter, carry_consent};
use super::history::record_result;
use super::log::{Destination, Progress, Stop, WriteLog};
use super::read_back::{read_back, warn_of_empty};
use super::recorder::Recorder;
use super::secrets::check_tenant;
use super::settings::Settings;
use crate::history::Sending;
use crate::model::{DeclaredTenant, Diagnostic, Write};
use crate::observe::Observation;
use crate::plan::{Step, Steps, TenantPlan, USERS_LEFT};
use crate::survey::Surveyor;

/// Enough to create a tenant, wait for it, repair it and wait again.
const ROUNDS: usize = 4;

pub(super) struct TenantRun<'a> {
    pub applier: &'a Applier,
    /// `None` for an unmanaged tenant, which only has people removed.
    pub declared: Option<&'a DeclaredTenant>,
    pub plan: &'a mut TenantPlan,
    pub progress: &'a Progress<'a>,
    /// Whether a read has shown that every write arrived.
    pub was_read_back: bool,
}

impl TenantRun<'_> {
    /// `observation` is `None` for a tenant that is still to be created.
    pub async fn finish(mut self, observation: Option<Observation>) {
        let mut log = WriteLog::new(&self.plan.key);
        log.expect(self.plan.planned_steps());
        let _ = self.run(observation, &mut log).await;
        log.close(self.plan);
        // They stop no write, but a run that leaves them their access is not done.
        let is_left = |warning: &mut Diagnostic| warning.code == USERS_LEFT;
        let left = self.plan.warnings.extract_if(.., is_left);
        self.plan.problems.extend(left);
    }

    async fn run(&mut self, read: Option<Observation>, log: &mut WriteLog) -> Result<(), Stop> {
        if self.applier.options.cancel.is_set() {
            return Err(Stop);
        }
        let (receipts, is_new) = (self.applier.surveyor.receipts(), read.is_none());
        let (steps, mut observation) = match self.plan.is_urgent_only() {
            true => (self.plan.steps.clone(), read.ok_or(Stop)?),
            false => self.bring_up(read, log).await?,
        };
        let to = &mut Destination {
            recorder: Recorder::new(receipts, observation.live.id, is_new),
            observation: &mut observation,
            progress: self.progress,
            log,
        };
        let sent = self.send_what_can_go(to, &steps).await;
        let surveyor = &self.applier.surveyor;
        let recorded = record_result(surveyor, self.plan, to, self.was_read_back).await;
        if let Err(problem) = recorded
            && !(self.plan.problems.iter().chain(&to.log.problems)).any(|p| p.code == problem.code)
            && !self.plan.is_blocked
        {
            to.log.fail(*problem);
        }
        sent
    }

    async fn send_what_can_go(
        &mut self,
        to: &mut Destination<'_>,
        steps: &Steps,
    ) -> Result<(), Stop> {
        let is_urgent_only = self.plan.is_urgent_only();
        if !is_urgent_only && self.send(to, steps).await.is_ok() {
            return Ok(());
        }
        // People are removed whatever else has failed.
        let leaving: HashSet<_> = steps
            .urgent
            .asked
            .iter()
            .chain(self.plan.leavers())
            .collect();
        let is_due = |write: &&Write| matches!(write, Write::RemoveUser(l) if leaving.contains(l));
        let untried = to.log.not_tried().filter_map(Step::write);
        let removals = untried.filter(is_due).cloned().collect();
        let removed = self.applier.waves.remove(to, removals).await;
        if is_urgent_only && !self.plan.preview {
            self.rotate(to).await?;
        }
        removed
    }

    /// Sends the rotated secrets of a tenant that gets nothing else.
    async fn rotate(&self, to: &mut Destination<'_>) -> Result<(), Stop> {
        let (applier, declared) = (self.applier, self.declared.ok_or(Stop)?);
        let settings = Settings { applier, declared };
        let (mut credentials, mut variables) = (Vec::new(), Ok(()));
        for step in self.plan.rotations() {
            match step {
                Step::Credential(write) => credentials.push(write),
                _ => variables = settings.resend_variables(to, &self.plan.steps).await,
            }
        }
        settings.fill(to, &credentials).await.and(variables)
    }

    /// Returns the steps to send once the tenant is up: the plan's own, if it was up already.
    async fn bring_up(
        &mut self,
        read: Option<Observation>,
        log: &mut WriteLog,
    ) -> Result<(Steps, Observation), Stop> {
        let (applier, declared) = (self.applier, self.declared.ok_or(Stop)?);
        let starter = Starter { applier, declared };
        let (mut steps, mut read) = (self.plan.steps.clone(), read);
        for _ in 0..ROUNDS {
            for step in &steps.bring_up {
                let live = read.as_ref().map(|read| &read.live);
                let live = starter.take(step, live, log).await?;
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
            let (mut next, observation) =
                applier.surveyor.plan_tenant(declared, unread, true).await;
            let mut record = Surveyor::record_of(&mut next, &observation);
            record.may_lag = true;
            (applier
                .surveyor
                .record(&mut next, observation.live.id, record))
            .await;
            steps = self.adopt(next, log);
            if self.plan.is_stopped() || steps.bring_up.is_empty() {
                return Ok((steps, observation));
            }
            read = Some(observation);
        }
        let problem = Diagnostic::new("not-built", "its template is still not in place");
        let hint = "see `horus-sync status`, then apply again";
        Err(log.fail(problem.hint(hint)))
    }

    /// Takes the steps of the plan that follows a bring-up, and whatever stops them.
    fn adopt(&mut self, mut next: TenantPlan, log: &mut WriteLog) -> Steps {
        check_tenant(&mut next, self.applier.surveyor.reader().secrets());
        carry_consent(self.plan, &mut next);
        if !next.is_stopped() {
            let (left, steps) = (log.not_tried().count(), next.planned_steps());
            self.progress.replace(left, steps.len());
            log.expect(steps);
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

    async fn send(&mut self, to: &mut Destination<'_>, steps: &Steps) -> Result<(), Stop> {
        let (applier, declared) = (self.applier, self.declared.ok_or(Stop)?);
        let settings = Settings { applier, declared };
        if steps.update.is_some() || steps.finish.is_some() {
            let (history, id) = (applier.surveyor.history(), to.observation.live.id);
            let saved = history.before_sending(id, vec![Sending::Tenant]).await;
            saved.map_err(|problem| to.log.fail(*problem))?;
        }
        if let Some(update) = &steps.update {
            settings
                .update(to, Step::Update(update.clone()), update)
                .await?;
        }
        settings.fill(to, &steps.credentials).await?;
        let stale = applier.waves.send_steps(to, steps).await?;
        settings.resend_variables(to, steps).await?;
        settings.fill(to, &steps.resend_credentials).await?;

        // Before the tenant is deactivated, since its token may then be refused.
        if to.log.problems.is_empty() && !declared.spec.deleted {
            let was_preview = self.plan.preview;
            let mut again = read_back(&settings, to, steps, stale, self.plan).await?;
            if was_preview {
                warn_of_empty(&declared.spec, &to.observation.live, to.log);
            }
            // Only this read can tell that a secret is not protected.
            again.warnings.retain(|w| w.code == "unprotected-secret");
            self.add_warnings(again.warnings);
            self.plan.live_breaches = again.live_breaches;
            if !again.problems.is_empty() {
                self.plan.problems.extend(again.problems);
                return Err(Stop);
            }
            (self.was_read_back, self.plan.agreed) = (true, again.agreed);
        }
        match steps.finish {
            Some(finish) => settings.retire(to, finish).await,
            None => Ok(()),
        }
    }
}
