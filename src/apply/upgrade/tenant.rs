//! One tenant's way through an upgrade. The order of its steps stands here.

use std::fmt::Display;
use std::mem::{replace, take};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::filters::open_to_the_filtered;
use super::{Tools, Upgrader};
use crate::api::{Cancel, Error, Fault, Reader};
use crate::apply::bring_up::{carry_consent, read_again, wait_until_built};
use crate::apply::condition::catalogue;
use crate::apply::run::{Stop, was_not_tried};
use crate::model::{
    Catalogue, DeclaredTenant, Diagnostic, LiveTenant, State, TableId, TemplateId, TenantStatus,
    Upgrade, UpgradeStatus, UpgradeStep, Upgrading,
};
use crate::plan::{Outcome, TenantPlan, offline};
use crate::receipts::Edit;

pub(super) struct Passage<'a> {
    pub tools: &'a Tools<'a>,
    pub reader: &'a Reader,
    pub declared: &'a DeclaredTenant,
    pub live: LiveTenant,
    pub plan: &'a mut TenantPlan,
    pub report: &'a mut Upgrade,
    /// What the receipts are to say.
    pub record: Upgrading,
    pub outcome: Outcome,
    template: TemplateId,
}

impl Upgrader {
    /// What the manifest alone says, by the names that it writes.
    pub(super) fn declared_state(&self, declared: &DeclaredTenant) -> (State, Catalogue) {
        let (protect, today) = (
            &self.surveyor.desired().protect,
            self.surveyor.options().today,
        );
        let (state, catalogue, _) = offline::state(declared, protect, today);
        (state, catalogue)
    }
}

impl<'a> Passage<'a> {
    pub fn new(
        tools: &'a Tools<'a>,
        declared: &'a DeclaredTenant,
        live: LiveTenant,
        template: TemplateId,
        plan: &'a mut TenantPlan,
        report: &'a mut Upgrade,
    ) -> Self {
        let surveyor = &tools.upgrader.surveyor;
        let begun = surveyor.receipts().of(live.id).upgrading.clone();
        Self {
            tools,
            reader: surveyor.reader(),
            declared,
            live,
            plan,
            report,
            record: begun.unwrap_or(Upgrading {
                template,
                reached: UpgradeStep::Sent,
                reloads: Vec::new(),
            }),
            outcome: Outcome::default(),
            template,
        }
    }

    pub async fn finish(&mut self) {
        if self.steps().await.is_ok() {
            let edits = [Edit::Template(Some(self.template)), Edit::Upgrading(None)];
            let _ = self.save(edits).await;
            self.report.status = UpgradeStatus::Upgraded;
        } else if self.report.status == UpgradeStatus::Unfinished {
            if self.record.reached != UpgradeStep::Filtered {
                if self.record.reached == UpgradeStep::Sent {
                    let _ = self.find_emptied().await;
                }
                let emptied: Vec<_> = self.record.reloads.iter().map(|r| r.table).collect();
                self.shut(&emptied).await;
            }
            self.outcome.not_tried.push("finish the upgrade".into());
        }
        if self.report.status != UpgradeStatus::NotStarted {
            self.plan.outcome = Some(take(&mut self.outcome));
        }
    }

    async fn steps(&mut self) -> Result<(), Stop> {
        let upgrader = self.tools.upgrader;
        if self.plan.is_stopped() {
            return Err(Stop);
        }
        let mut old_tables = None;
        if upgrader.needs_template(&self.live, self.template, &self.report.pruned) {
            old_tables = Some(self.check_again().await?);
            self.install().await?;
        }
        let catalogue = self.access().await?;
        let state = upgrader.declared_state(self.declared).0;
        for (label, table) in catalogue.tables.iter() {
            if old_tables
                .as_ref()
                .is_some_and(|old| !old.contains(&table.id))
            {
                let warning = open_to_the_filtered(self.declared, &state, &catalogue, label);
                self.plan.warnings.extend(warning);
            }
        }
        self.record.reached = UpgradeStep::Filtered;
        self.keep().await?;
        self.reload(&catalogue).await?;
        upgrader.examples().insert(self.template, catalogue.into());
        Ok(())
    }

    /// The last look before the template, which cannot be taken back. The preview may be hours old,
    /// and another tenant may have shown since what the template holds. Returns the tables' ids.
    async fn check_again(&mut self) -> Result<Vec<TableId>, Stop> {
        let (upgrader, loader) = (self.tools.upgrader, &self.tools.loader);
        let (declared, template) = (self.declared, self.template);
        let live = read_again(self.reader, &self.live).await;
        self.live = live.map_err(|error| self.cannot("read it", &error))?;
        // A load that is under way would fill the new tables before they have their filters.
        if let TenantStatus::Loading { execution } = &self.live.status
            && let Some(id) = execution.as_ref().and_then(|id| id.parse().ok())
        {
            let waited = loader.wait_out(&declared.key, &self.live, id, loader.patience());
            waited.await.map_err(|problem| self.fail(*problem))?;
        }
        let coming = Some((template, &self.report.pruned[..]));
        let assessed = upgrader.assess(declared, &self.live, coming).await;
        let assessed = assessed.map_err(|error| self.cannot("read it", &error))?;
        self.adopt(assessed.plan)?;
        if !self.report.pruned.is_empty() {
            let pruned = upgrader.pruned(declared, &self.live, template).await;
            let pruned = pruned.map_err(|problem| self.fail(*problem))?;
            if !pruned.iter().all(|gone| self.report.pruned.contains(gone)) {
                let key = &declared.key;
                let message =
                    format!("tenant {key}: --mirror would now remove more than was shown");
                let hint = "run upgrade again, to see what";
                return Err(self.fail(Diagnostic::new("stale-plan", message).hint(hint)));
            }
        }
        let tables = assessed.seen.reading.unwrap_or_default().tables;
        Ok(tables.iter().map(|table| table.id).collect())
    }

    async fn install(&mut self) -> Result<(), Stop> {
        let (reader, template) = (self.reader, self.template);
        let begun = self.report.resumed.then(|| self.record.clone());
        let answer_was_lost = begun
            .as_ref()
            .is_some_and(|r| r.reached == UpgradeStep::Sent);
        (self.record.template, self.record.reached) = (template, UpgradeStep::Sent);
        self.keep().await?;

        // With nothing shown to go, nothing may go.
        let mirror = !self.report.pruned.is_empty();
        let (writer, live) = (&self.tools.loader.writer, &self.live);
        let in_doubt = AtomicBool::new(answer_was_lost);
        let attempt = async |lost: bool| {
            if lost {
                in_doubt.store(true, Relaxed);
                let now = read_again(reader, live).await?;
                let now = wait_until_built(reader, &Cancel::default(), now).await?;
                if let TenantStatus::BuildFailed(failure) = now.status {
                    let step = failure.step.as_deref().unwrap_or("unknown");
                    return Err(Fault::Inconsistent(format!("it failed at step {step}")).into());
                }
            }
            writer.install_template(live, template, mirror).await
        };
        let (what, result) = (
            format!("apply template {template}"),
            writer.settle(attempt).await,
        );
        let in_doubt = in_doubt.into_inner();
        if let Err(error) = &result
            && !in_doubt
            && !error.may_have_happened
            && (was_not_tried(error)
                || !matches!(error.fault, Fault::Refused(_))
                || self.is_whole().await)
        {
            if let Some(begun) = &begun {
                self.record = begun.clone();
            }
            let _ = self.save([Edit::Upgrading(begun)]).await;
        } else {
            self.report.status = UpgradeStatus::Unfinished;
        }
        let reloads = self.count(what, result)?;

        // A template that was there already empties nothing, and does not say what is still empty.
        let may_be_old = self.report.from.is_none() && reloads.as_ref().is_some_and(Vec::is_empty);
        let is_told = reloads.is_some() && !in_doubt && !may_be_old;
        for reload in reloads.into_iter().flatten() {
            self.record.reloads.retain(|old| old.flow != reload.flow);
            self.record.reloads.push(reload);
        }
        if !is_told {
            self.find_emptied().await?;
        }
        self.record.reached = UpgradeStep::Installed;
        // The filters are written even if this cannot be, and the reload then waits.
        let _ = self
            .save([Edit::Upgrading(Some(self.record.clone()))])
            .await;
        Ok(())
    }

    /// Older versions of the API word a template that failed part-way as a refusal.
    async fn is_whole(&self) -> bool {
        let live = read_again(self.reader, &self.live).await;
        live.is_ok_and(|live| live.status.is_built())
    }

    /// Resolves the manifest against the names that the template left, and applies it.
    async fn access(&mut self) -> Result<Catalogue, Stop> {
        let read = async {
            let live = read_again(self.reader, &self.live).await?;
            let live = wait_until_built(self.reader, &Cancel::default(), live).await?;
            if !live.status.is_built() {
                return Err(Fault::Inconsistent("its template failed".to_owned()).into());
            }
            let assessed = self
                .tools
                .upgrader
                .assess(self.declared, &live, None)
                .await?;
            Ok::<_, Error>((live, assessed))
        };
        let (live, assessed) = read
            .await
            .map_err(|e| self.cannot("read its new names", &e))?;
        let tables = assessed
            .seen
            .reading
            .as_ref()
            .map(|read| read.tables.clone());
        let catalogue = catalogue(&live, tables.unwrap_or_default());
        self.live = live;
        let _ = self.adopt(assessed.plan);
        let applied = self
            .tools
            .applier
            .tenant(self.plan, assessed.seen, &|_, _| {});
        applied.await;
        let writes = self.plan.outcome.take().unwrap_or_default();
        let is_whole = writes.failed.is_empty() && writes.not_tried.is_empty();
        self.outcome.done.extend(writes.done);
        self.outcome.failed.extend(writes.failed);
        self.outcome.not_tried.extend(writes.not_tried);
        match is_whole && !self.plan.is_stopped() {
            true => Ok(catalogue),
            false => Err(Stop),
        }
    }

    /// Takes a newer plan for the one that was shown, with the consent that was given.
    fn adopt(&mut self, mut next: TenantPlan) -> Result<(), Stop> {
        carry_consent(self.plan, &mut next);
        let shown = replace(self.plan, next);
        self.plan.keep_upgrade_of(&shown);
        match self.plan.is_stopped() {
            true => Err(Stop),
            false => Ok(()),
        }
    }

    /// Puts the record on disk. No step is taken that a later run could not finish.
    pub async fn keep(&mut self) -> Result<(), Stop> {
        let saved = self
            .save([Edit::Upgrading(Some(self.record.clone()))])
            .await;
        saved.map_err(|problem| self.fail(*problem))
    }

    async fn save(&self, edits: impl IntoIterator<Item = Edit>) -> Result<(), Box<Diagnostic>> {
        self.tools
            .upgrader
            .surveyor
            .receipts()
            .edit(self.live.id, edits);
        self.tools.applier.save_receipts().await
    }

    /// Counts a write by its result.
    pub fn count<T>(&mut self, what: String, result: Result<T, Error>) -> Result<T, Stop> {
        match &result {
            Ok(_) => self.outcome.done.push(what.clone()),
            Err(error) if was_not_tried(error) => return Err(Stop),
            Err(_) => self.outcome.failed.push(what.clone()),
        }
        result.map_err(|error| self.cannot(what, &error))
    }

    pub fn cannot(&mut self, what: impl Display, error: &Error) -> Stop {
        let mut problem = error.cannot(what);
        problem.message = format!("tenant {}: {}", self.declared.key, problem.message);
        self.fail(problem)
    }

    pub fn fail(&mut self, problem: Diagnostic) -> Stop {
        self.plan.problems.push(problem);
        Stop
    }
}
