//! One tenant's apply, from its bring-up to its read-back. The order of its steps stands here.

use std::collections::HashSet;

use super::Applier;
use super::log::{Progress, Stop, WriteLog};
use super::waves::WaveRunner;
use crate::api::{Error, Reader, Writer};
use crate::model::{DeclaredTenant, LiveTenant, TenantContents, Write};
use crate::observe::TenantRecords;
use crate::plan::{Step, Steps, TenantPlan, USERS_LEFT};
use crate::receipts::{Edit, TenantReceipts};
use crate::survey::Seen;

pub(super) struct Run<'a> {
    pub applier: &'a Applier,
    pub reader: &'a Reader,
    pub writer: &'a Writer,
    pub declared: &'a DeclaredTenant,
    pub plan: &'a mut TenantPlan,
    pub counter: &'a Progress<'a>,
    pub log: WriteLog,
    pub brought_up: bool,
}

/// The live tenant, as last read.
pub(super) struct Site {
    pub live: LiveTenant,
    pub reading: TenantRecords,
    /// The labels that the plan's writes use, with the ids of what has been created since.
    pub contents: TenantContents,
    pub stale: Stale,
    /// Whether an earlier run left receipts, which a write that is not recorded would make untrue.
    had_receipts: bool,
}

/// What has been written to since it was last read.
#[derive(Clone, Copy, Default)]
pub(super) struct Stale {
    pub tenant: bool,
    pub credentials: bool,
    pub users: bool,
    pub groups: bool,
    pub functions: bool,
    pub datamarts: bool,
}

impl<'a> Run<'a> {
    pub fn new(
        applier: &'a Applier,
        declared: &'a DeclaredTenant,
        plan: &'a mut TenantPlan,
        counter: &'a Progress<'a>,
    ) -> Self {
        Self {
            applier,
            reader: applier.surveyor.reader(),
            writer: &applier.writer,
            declared,
            log: WriteLog::new(&plan.key),
            plan,
            counter,
            brought_up: false,
        }
    }

    pub async fn finish(mut self, seen: Seen) {
        self.log.expect(self.plan.planned_steps());
        let _ = self.steps(seen).await;
        self.log.close(self.plan);
        // They stop no write, but a run that leaves them their access is not done.
        let left = self
            .plan
            .warnings
            .extract_if(.., |warning| warning.code == USERS_LEFT);
        self.plan.problems.extend(left);
    }

    async fn steps(&mut self, mut seen: Seen) -> Result<(), Stop> {
        self.unless_cancelled()?;
        let steps = match self.plan.is_stopped() {
            true => self.plan.steps.clone(),
            false => self.bring_up(&mut seen).await?,
        };
        let mut site = self.site(seen)?;
        let result = match self.plan.is_stopped() {
            true => Err(Stop),
            false => self.send(&mut site, &steps).await,
        };
        if result.is_err() {
            let leaving: HashSet<_> = steps.offboard.iter().collect();
            let untried = self.log.not_tried().filter_map(Step::write);
            let removals =
                untried.filter(|w| matches!(w, Write::RemoveUser(l) if leaving.contains(l)));
            let removals = removals.cloned().collect();
            WaveRunner::new(self, &mut site).offboard(removals).await?;
        }
        result
    }

    async fn send(&mut self, site: &mut Site, steps: &Steps) -> Result<(), Stop> {
        if let Some(update) = &steps.update {
            self.update(site, Step::Update(update.clone()), update)
                .await?;
        }
        self.credentials(site, &steps.credentials).await?;
        WaveRunner::new(self, site).waves(steps).await?;
        if let Some(variables) = &steps.resend_variables {
            self.resend_variables(site, variables).await?;
        }
        self.credentials(site, &steps.resend_credentials).await?;
        // Before the tenant is deactivated, since its token may then be refused.
        if self.log.problems.is_empty() {
            self.read_back(site).await?;
        }
        match steps.finish {
            Some(finish) => self.retire(site, finish).await,
            None => Ok(()),
        }
    }

    fn site(&self, seen: Seen) -> Result<Site, Stop> {
        let (live, reading) = (seen.live.ok_or(Stop)?, seen.reading.unwrap_or_default());
        let evidence = self.applier.surveyor.evidence(&live);
        Ok(Site {
            contents: reading.contents(&live, &evidence),
            had_receipts: !self.brought_up && *evidence.receipts != TenantReceipts::default(),
            stale: Stale::default(),
            live,
            reading,
        })
    }

    pub fn unless_cancelled(&self) -> Result<(), Stop> {
        match self.applier.options.cancel.is_set() {
            true => Err(Stop),
            false => Ok(()),
        }
    }

    pub fn count<T>(&mut self, step: Step, result: Result<T, Error>) -> Result<T, Stop> {
        self.counter.tick();
        self.log.count(step, result)
    }

    /// Edits the receipts after a write. Losing this to a crash costs only a resend.
    pub fn note(&self, tenant: &LiveTenant, edits: impl IntoIterator<Item = Edit>) {
        self.applier.surveyor.receipts().edit(tenant.id, edits);
    }

    /// Edits the receipts before a write, and waits until that is on disk.
    pub async fn announce(&mut self, site: &Site, edits: Vec<Edit>) -> Result<(), Stop> {
        if !self.applier.surveyor.receipts().edit(site.live.id, edits) {
            return Ok(());
        }
        match self.applier.save_receipts().await {
            Err(problem) if site.had_receipts => Err(self.log.fail(*problem)),
            // The save at the end of the run warns of it.
            Err(_) | Ok(()) => Ok(()),
        }
    }
}
