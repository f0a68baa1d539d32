//! One tenant's way through an upgrade. The order of its steps stands here.

use std::fmt::Display;
use std::mem::{replace, take};

use super::checks::{open_to_the_filtered, unchecked};
use super::{Tools, Upgrader};
use crate::api::{Cancel, Error, Fault, Reader};
use crate::apply::bring_up::{carry_consent, read_again, wait_until_built};
use crate::apply::{Stop, WriteLog};
use crate::model::{
    Catalogue, DeclaredTenant, Diagnostic, LiveTenant, State, TableId, TemplateId, TenantContents,
    Upgrade, UpgradeStatus, UpgradeStep, Upgrading,
};
use crate::ops::status::catalogue;
use crate::plan::{Step, TenantPlan, WriteResult, offline};
use crate::receipts::Edit;

pub(super) struct TenantUpgrade<'a> {
    pub tools: &'a Tools<'a>,
    pub reader: &'a Reader,
    pub declared: &'a DeclaredTenant,
    pub live: LiveTenant,
    pub plan: &'a mut TenantPlan,
    pub report: &'a mut Upgrade,
    /// What the receipts are to say.
    pub record: Upgrading,
    /// Tables that the template may have emptied, for all that the API tells.
    pub maybe_empty: Vec<TableId>,
    pub log: WriteLog,
    pub template: TemplateId,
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

impl<'a> TenantUpgrade<'a> {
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
            maybe_empty: Vec::new(),
            log: WriteLog::new(&declared.key),
            template,
        }
    }

    pub async fn finish(mut self) -> UpgradeStatus {
        if self.steps().await.is_ok() {
            let edits = [Edit::Template(Some(self.template)), Edit::Upgrading(None)];
            let _ = self.save(edits).await;
            self.report.status = UpgradeStatus::Upgraded;
        } else if self.report.status == UpgradeStatus::Unfinished {
            if self.record.reached != UpgradeStep::Filtered {
                if self.record.reached == UpgradeStep::Sent {
                    let _ = self.find_emptied().await;
                }
                let mut emptied = take(&mut self.maybe_empty);
                emptied.extend(self.record.reloads.iter().map(|r| r.table));
                self.lock_down(&emptied).await;
            }
            self.log.record(Step::FinishUpgrade, WriteResult::NotTried);
        }
        self.log.close(self.plan);
        if self.report.status == UpgradeStatus::NotStarted {
            self.plan.outcome = None;
        }
        self.report.status
    }

    async fn steps(&mut self) -> Result<(), Stop> {
        let upgrader = self.tools.upgrader;
        if self.plan.is_stopped() {
            return Err(Stop);
        }
        let mut before = None;
        if upgrader.needs_template(&self.live, self.template, &self.report.pruned) {
            let reading = self.check_again().await?;
            before = Some(reading.contents(&self.live, &upgrader.surveyor.evidence(&self.live)));
            self.install().await?;
            self.follow_shown_grants(&reading).await;
        }
        let catalogue = self.access().await?;
        if let Some(before) = before {
            self.warn_of_gaps(&before, &catalogue);
        }
        self.warn_of_maybe_empty(&catalogue);
        self.record.reached = UpgradeStep::Filtered;
        self.keep().await?;
        self.reload(&catalogue).await?;
        upgrader.examples().insert(self.template, catalogue.into());
        Ok(())
    }

    /// What the template may have opened, and the manifest does not speak of.
    fn warn_of_gaps(&mut self, before: &TenantContents, now: &Catalogue) {
        let (declared, old) = (self.declared, &before.catalogue.tables);
        let state = self.tools.upgrader.declared_state(declared).0;
        let tables = now.tables.iter();
        let new = tables.filter(|(_, table)| old.iter().all(|(_, old)| old.id != table.id));
        let open = new.filter_map(|(label, _)| open_to_the_filtered(declared, &state, now, label));
        self.plan
            .warnings
            .extend(open.chain(unchecked(declared, before, now)));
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
        let is_whole = writes.is_whole();
        self.log.append(writes);
        match is_whole && !self.plan.is_stopped() {
            true => Ok(catalogue),
            false => Err(Stop),
        }
    }

    /// Takes a newer plan for the one that was shown, with the consent that was given.
    pub fn adopt(&mut self, mut next: TenantPlan) -> Result<(), Stop> {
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

    pub async fn save(&self, edits: impl IntoIterator<Item = Edit>) -> Result<(), Box<Diagnostic>> {
        self.tools
            .upgrader
            .surveyor
            .receipts()
            .edit(self.live.id, edits);
        self.tools.applier.save_receipts().await
    }

    pub fn cannot(&mut self, what: impl Display, error: &Error) -> Stop {
        self.fail(error.cannot(what.to_string()).in_tenant(&self.declared.key))
    }

    pub fn fail(&mut self, problem: Diagnostic) -> Stop {
        self.plan.problems.push(problem);
        Stop
    }
}
