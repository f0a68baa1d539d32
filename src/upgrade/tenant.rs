//! One tenant's way through an upgrade. The order of its steps stands here.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::mem::replace;

use itertools::Itertools;
use jiff::Timestamp;

use super::checks::unchecked;
use super::lockdown::Lockdown;
use super::{Upgrader, reload, schedules};
use crate::access::some_of;
use crate::api::{Error, Fault, Reader, TableRecord};
use crate::apply::bring_up::{carry_consent, read_again, wait_until_built};
use crate::apply::history::read_once_more;
use crate::apply::{Stop, WriteLog};
use crate::history::Sending;
use crate::model::{
    Catalogue, DeclaredTenant, Diagnostic, ExecutionId, Flow, Holder, LiveTenant, Load,
    LoadContext, LoadJob, LoadKind, LoadStatus, LoadType, Reload, Risk, RiskKind, RiskObject,
    TableId, TemplateId, TenantStatus, Upgrade, UpgradeStatus, UpgradeStep, Upgrading,
};
use crate::observe::{FunctionsOf, Observation, Parts, ReadOptions, TenantRecords};
use crate::ops::load::explain;
use crate::ops::status::empty_credentials;
use crate::plan::{Step, TenantPlan, WriteResult};
use crate::receipts::Edit;
use crate::survey::Surveyor;

pub(super) struct TenantUpgrade<'a> {
    upgrader: &'a Upgrader,
    surveyor: &'a Surveyor,
    reader: &'a Reader,
    declared: &'a DeclaredTenant,
    template: TemplateId,
    live: LiveTenant,
    plan: &'a mut TenantPlan,
    pub report: &'a mut Upgrade,
    /// What the receipts are to say.
    record: Upgrading,
    /// Tables that the template may have emptied, for all that the API tells.
    maybe_empty: Vec<Reload>,
    log: WriteLog,
}

impl<'a> TenantUpgrade<'a> {
    pub fn new(
        upgrader: &'a Upgrader,
        declared: &'a DeclaredTenant,
        live: LiveTenant,
        template: TemplateId,
        plan: &'a mut TenantPlan,
        report: &'a mut Upgrade,
    ) -> Self {
        let surveyor = upgrader.previewer.surveyor();
        let begun = surveyor.receipts().of(live.id).upgrading.clone();
        Self {
            upgrader,
            surveyor,
            reader: surveyor.reader(),
            declared,
            template,
            live,
            plan,
            report,
            record: begun.unwrap_or(Upgrading::new(template)),
            maybe_empty: Vec::new(),
            log: WriteLog::new(&declared.key),
        }
    }

    pub async fn run(mut self) -> UpgradeStatus {
        if self.steps().await.is_ok() {
            let edits = [Edit::Template(Some(self.template)), Edit::Upgrading(None)];
            let _ = self.save(edits).await;
            self.report.status = UpgradeStatus::Upgraded;
        } else if self.report.status == UpgradeStatus::Unfinished {
            if self.record.reached == UpgradeStep::Sent {
                let _ = self.find_emptied().await;
            }
            let is_filtered = self.record.reached == UpgradeStep::Filtered;
            if !is_filtered {
                self.lock_down().await;
            }
            if !is_filtered || !self.report.shut.is_empty() {
                let read = read_once_more(self.surveyor, &self.declared.key, &self.live).await;
                if let Some(record) = read {
                    self.surveyor.record(self.plan, self.live.id, record).await;
                }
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
        let previewer = &self.upgrader.previewer;
        self.unless_stopped()?;
        let mut before = None;
        if previewer.needs_template(&self.live, self.template, &self.report.pruned) {
            let (observation, tables) = self.check_again().await?;
            self.install(&tables).await?;
            self.follow_shown_grants(&observation.records, &tables)
                .await;
            before = Some(observation.contents);
        }
        let catalogue = self.apply_access(before.is_some()).await?;
        let unchecked = before.and_then(|before| unchecked(self.declared, &before, &catalogue));
        self.plan.warnings.extend(unchecked);
        self.warn_of_maybe_empty(&catalogue);
        self.record.reached = UpgradeStep::Filtered;
        self.save_record().await?;
        self.reload(&catalogue).await?;
        previewer.learn(self.template, catalogue);
        if self.plan.is_stopped() {
            // The record stays, since it is what keeps the closed tables at risk.
            self.record.reloads.clear();
            self.save_record().await?;
        }
        self.unless_stopped()
    }

    /// The last look before the template, which cannot be taken back. The preview may be hours old,
    /// and another tenant may have shown since what the template holds.
    async fn check_again(&mut self) -> Result<(Observation, Vec<TableRecord>), Stop> {
        let (previewer, declared, template) =
            (&self.upgrader.previewer, self.declared, self.template);
        self.wait_for_loads().await?;
        let coming = Some((template, &self.report.pruned[..]));
        let assessed = previewer.assess(declared, &self.live, coming).await;
        let assessed = assessed.map_err(|error| self.log.cannot("read it", &error))?;
        self.adopt(assessed.plan);
        self.unless_stopped()?;
        if !self.report.pruned.is_empty() {
            let pruned = previewer.pruned(declared, &self.live, template).await;
            let pruned = pruned.map_err(|problem| self.stop(*problem))?;
            if !pruned.iter().all(|gone| self.report.pruned.contains(gone)) {
                let message = "--mirror would now remove more than was shown";
                let problem = Diagnostic::new("stale-plan", message);
                return Err(self
                    .log
                    .fail(problem.hint("run upgrade again, to see what")));
            }
        }
        Ok((assessed.observation, assessed.tables))
    }

    /// A load that is under way, or that a schedule is about to start, would fill the new tables
    /// before they have their filters.
    async fn wait_for_loads(&mut self) -> Result<(), Stop> {
        let (key, reader, mut waited_out) = (&self.declared.key, self.reader, None);
        let loader = self.upgrader.loader.tenant(key, self.live.clone(), &[]);
        loop {
            let read = futures_util::try_join!(
                read_again(reader, &self.live),
                reader.schedules(&self.live)
            );
            let all;
            (self.live, all) = read.map_err(|error| self.log.cannot("read it", &error))?;
            if let TenantStatus::Loading { execution } = &self.live.status
                && let Some(id) = execution
                    .as_ref()
                    .and_then(|id| id.parse::<ExecutionId>().ok())
                && waited_out.as_ref() != Some(&id)
            {
                let waited = loader.wait_out(waited_out.insert(id).clone());
                waited.await.map_err(|problem| self.stop(*problem))?;
                continue;
            }
            let now = Timestamp::now();
            let pause = schedules::pause(&all, now, now + loader.poller.time_left());
            let Some(until) = pause.map_err(|problem| self.log.fail(*problem))? else {
                let unknown = schedules::unknown(&all);
                self.log.warnings.extend(unknown.map(|w| w.in_tenant(key)));
                return Ok(());
            };
            let length = now.duration_until(until).unsigned_abs();
            reader.announce_wait(
                &format_args!("for the schedule of tenant {key} to pass"),
                length,
            );
            let sleep = tokio::time::sleep(length);
            self.upgrader.cancel.unless_set(sleep).await.ok_or(Stop)?;
        }
    }

    /// Sends the template, with a record on disk from which a later run can go on.
    async fn install(&mut self, before: &[TableRecord]) -> Result<(), Stop> {
        let (reader, template) = (self.reader, self.template);
        let (history, sending) = (self.surveyor.history(), vec![Sending::Template]);
        let saved = history.before_sending(self.live.id, sending).await;
        saved.map_err(|problem| self.log.fail(*problem))?;
        let begun = self.report.resumed.then(|| self.record.clone());
        let in_doubt = Cell::new(begun.is_some() && self.record.reached == UpgradeStep::Sent);
        (self.record.template, self.record.reached) = (template, UpgradeStep::Sent);
        (self.record.old_tables).get_or_insert_with(|| before.iter().map(|t| t.id).collect());
        self.save_record().await?;

        // Nothing may be removed unless the preview showed something.
        let mirror = !self.report.pruned.is_empty();
        let (writer, live) = (&self.upgrader.writer, &self.live);
        let attempt = async |lost: bool| {
            if lost {
                in_doubt.set(true);
                let now = read_again(reader, live).await?;
                let now = wait_until_built(reader, &self.upgrader.cancel, now).await?;
                if let TenantStatus::BuildFailed(failure) = now.status {
                    let step = failure.step.as_deref().unwrap_or("unknown");
                    return Err(Fault::Inconsistent(format!("it failed at step {step}")).into());
                }
            }
            writer.install_template(live, template, mirror).await
        };
        let result = writer.retry_after_read(attempt).await;
        if let Err(error) = &result
            && !in_doubt.get()
            && self.changed_nothing(error, before).await
        {
            if let Some(begun) = &begun {
                self.record = begun.clone();
            }
            let _ = self.save([Edit::Upgrading(begun)]).await;
        } else {
            self.report.status = UpgradeStatus::Unfinished;
        }
        let reloads = self.log.count(Step::ApplyTemplate(template), result)?;

        // A template that was there already empties nothing, and does not say what is still empty.
        let may_be_old = self.report.from.is_none() && reloads.is_empty();
        let is_told = reloads.iter().all(Option::is_some) && !in_doubt.get() && !may_be_old;
        let may_lag = !reloads.is_empty() || (in_doubt.get() && !self.report.resumed);
        for reload in reloads.into_iter().flatten() {
            self.record.reloads.retain(|old| old.flow != reload.flow);
            self.record.reloads.push(reload);
        }
        if may_lag {
            // If the tables cannot be read, the next step says so.
            let _ = self.tables_change(before).await;
        }
        if !is_told {
            self.find_emptied().await?;
        }
        self.record.reached = UpgradeStep::Installed;
        // The filters are written even if this cannot be saved, and the reload then waits.
        let _ = self
            .save([Edit::Upgrading(Some(self.record.clone()))])
            .await;
        Ok(())
    }

    /// Whether the tenant is as it was `before` a template that ended in `error`. A template that is
    /// refused may still have been applied, in whole or in part.
    async fn changed_nothing(&self, error: &Error, before: &[TableRecord]) -> bool {
        if !matches!(&error.fault, Fault::Refused(why) if why.status >= 400 || why.code.is_some()) {
            return !error.may_have_happened;
        }
        let is_whole = async || {
            (read_again(self.reader, &self.live).await).is_ok_and(|live| live.status.is_built())
        };
        matches!(self.tables_change(before).await, Ok(false)) && is_whole().await
    }

    /// Reads may lag, so it gives the tables a few seconds to differ from what they were `before`.
    async fn tables_change(&self, before: &[TableRecord]) -> Result<bool, Error> {
        let columns = |tables: &[TableRecord]| -> BTreeSet<_> {
            let columns = tables.iter().flat_map(|table| &table.columns);
            columns
                .map(|(name, column)| (column.id, name.clone()))
                .collect()
        };
        let differ =
            async || Ok(columns(&self.reader.tables(&self.live).await?) != columns(before));
        crate::apply::read_until(differ, |differ| *differ).await
    }

    async fn find_emptied(&mut self) -> Result<(), Stop> {
        let unsure = reload::add_empty_tables(self.reader, &self.live, &mut self.record.reloads);
        self.maybe_empty =
            (unsure.await).map_err(|e| self.log.cannot("find its empty tables", &e))?;
        Ok(())
    }

    /// Where grants are shown as SQL, a template that changes a column changes their text, which
    /// would pass for an edit by hand. The receipts that held just `before` it take the new text.
    async fn follow_shown_grants(&self, before: &TenantRecords, tables: &[TableRecord]) {
        let mut after = TenantRecords::default();
        let read = after.read(
            self.reader,
            &self.live,
            Parts::people(),
            &FunctionsOf::Nobody,
        );
        let (digests, receipts) = (before.digests(), self.surveyor.receipts());
        if digests.is_empty() || read.await.is_err() {
            return;
        }
        let mut edits = after.follow(&digests, &receipts.of(self.live.id));
        // A table that is pruned takes its grants with it.
        let is_pruned = |t: &&TableRecord| self.report.pruned.iter().any(|p| p.is(t.id.0, &t.name));
        let gone = tables.iter().filter(is_pruned).collect_vec();
        for edit in &mut edits {
            if let Edit::Grants(_, Some(receipt)) = edit {
                (receipt.grants).retain(|grant| gone.iter().all(|table| table.id != grant.table));
            }
        }
        receipts.edit(self.live.id, edits);
    }

    /// Resolves the manifest against the names that the template left, and applies it. It returns
    /// those names.
    async fn apply_access(&mut self, is_just_installed: bool) -> Result<Catalogue, Stop> {
        let read = async {
            let live = read_again(self.reader, &self.live).await?;
            let live = wait_until_built(self.reader, &self.upgrader.cancel, live).await?;
            if !live.status.is_built() {
                return Err(Fault::Inconsistent("its template failed".to_owned()).into());
            }
            self.upgrader
                .previewer
                .assess(self.declared, &live, None)
                .await
        };
        let assessed = (read.await).map_err(|e| self.log.cannot("read its new names", &e))?;
        let observation = assessed.observation;
        let catalogue = TenantRecords::catalogue(&observation.live, assessed.tables);
        self.live = observation.live.clone();
        self.adopt(assessed.plan);
        // A table that has just come is still empty. So its risk need not keep the other tables from
        // their filters and their rows, as long as it is closed before the reload.
        let can_wait = |risk: &mut Risk| {
            is_just_installed && risk.kind == RiskKind::OpenTable && !risk.allowed
        };
        let waiting = self.plan.risks.extract_if(.., can_wait).collect_vec();
        self.upgrader.applier.tenant(self.plan, observation).await;
        let can_go_on = !self.plan.is_stopped();
        self.plan.risks.extend(waiting);
        let writes = self.plan.outcome.take().unwrap_or_default();
        let is_whole = writes.is_whole();
        self.log.append(writes);
        let is_safe = is_whole
            && can_go_on
            && (!self.plan.is_stopped()
                || (self.send_lockdown(&[]).await).is_ok_and(|open| open.is_empty()));
        is_safe.then_some(catalogue).ok_or(Stop)
    }

    fn warn_of_maybe_empty(&mut self, catalogue: &Catalogue) {
        let tables = self
            .maybe_empty
            .iter()
            .map(|item| reload::label(catalogue, item));
        let tables = tables.sorted().dedup().join(", ");
        if !tables.is_empty() {
            let message = format!(
                "not reloaded, since the API does not tell whether they are empty: {tables}"
            );
            let hint = "look in HorusETL, and fill an empty one with `horus-sync load --flow NAME --context Total`";
            let warning = Diagnostic::new("maybe-empty", message);
            self.log.warn(warning.hint(hint));
        }
    }

    async fn reload(&mut self, catalogue: &Catalogue) -> Result<(), Stop> {
        if self.record.reloads.is_empty() {
            return Ok(());
        }
        let reader = self.reader;
        let read = async {
            let live = read_again(reader, &self.live).await?;
            let read = futures_util::try_join!(
                reader.tables(&live),
                reader.flows(&live),
                empty_credentials(reader, &live)
            )?;
            let known: BTreeSet<_> = catalogue.tables.iter().map(|(_, table)| table.id).collect();
            match read.0.iter().find(|table| !known.contains(&table.id)) {
                Some(late) => Err(Error::from(Fault::Inconsistent(format!(
                    "table {} showed only after the filters were written",
                    late.name
                )))),
                None => Ok((read, live)),
            }
        };
        let ((tables, flows, empty), live) = read
            .await
            .map_err(|e| self.log.cannot("reload its tables", &e))?;
        self.live = live;
        if !empty.is_empty() {
            let empty = empty.iter().format(" and ");
            let why = format!(" is not reloaded: credential {empty} is empty");
            let warning = Diagnostic::new("load-skipped", (&self.declared.key, why));
            let hint = "fill it, then run `horus-sync load`";
            self.log.warnings.push(warning.hint(hint));
            return Ok(());
        }
        self.drop_needless_reloads(&tables, &flows, catalogue);
        let reloads = &self.record.reloads;
        let load = |item: &Reload| Load::new(LoadKind::Table, reload::label(catalogue, item));
        self.report.loads = reloads.iter().map(load).collect();
        // A batch needs each flow's agent, which only the template's answer gives. One flow that
        // refuses `Total` would have the whole batch refused.
        let fits_batch = |item: &Reload| item.agent.is_some() && temporal(&flows, item).is_none();
        let result = match reloads.iter().all(fits_batch) {
            _ if reloads.is_empty() => Ok(()),
            true => self.reload_in_one_batch(&tables).await,
            false => self.reload_flow_by_flow(&flows).await,
        };
        let unfollowed = explain::unfollowed(&self.declared.key, &self.report.loads);
        self.log.warnings.extend(unfollowed);
        if result.is_err() {
            let mut statuses = self.report.loads.iter().map(|load| load.progress.status);
            let is_over = |status| matches!(status, LoadStatus::Succeeded | LoadStatus::Started);
            (self.record.reloads).retain(|_| !statuses.next().is_some_and(is_over));
            self.save_record().await?;
        }
        result
    }

    async fn reload_in_one_batch(&mut self, tables: &[TableRecord]) -> Result<(), Stop> {
        let (key, upgrader) = (&self.declared.key, self.upgrader);
        let agents = upgrader
            .writer
            .reload(&self.live, &self.record.reloads)
            .await;
        let agents = self.log.count(Step::StartReload, agents)?;
        for (item, load) in self.record.reloads.iter_mut().zip(&mut self.report.loads) {
            reload::mark_sent(item, load, &agents, tables);
        }
        self.save_record().await?;

        let poller = upgrader.loader.tenant(key, self.live.clone(), &[]).poller;
        let (items, loads) = (&self.record.reloads, &mut self.report.loads);
        let ended = reload::follow_batch(self.reader, &self.live, items, loads, poller).await;
        let with = |status| loads.iter().find(|load| load.progress.status == status);
        let problem = match (with(LoadStatus::Failed), with(LoadStatus::Running), ended) {
            (Some(failed), ..) => explain::failure(key, failed),
            (None, Some(running), Err(why)) => explain::gave_up(key, running, why),
            _ => return Ok(()),
        };
        Err(self.stop(*problem))
    }

    async fn reload_flow_by_flow(&mut self, flows: &[Flow]) -> Result<(), Stop> {
        let key = &self.declared.key;
        let loader = self.upgrader.loader.tenant(key, self.live.clone(), flows);
        for (item, load) in self.record.reloads.iter().zip(&mut self.report.loads) {
            let job = LoadJob::Flow(item.flow, LoadContext::total());
            let ran = loader.run(load, Some(&job));
            let Err(problem) = ran.await else { continue };
            // To send it again in a later run would not help, so it leaves the upgrade finished.
            let is_refused = problem.code == "api-refused"
                || load.progress.error_code.as_deref() == Some("FLOW_FAILED");
            self.log.problems.push(*problem);
            let flow = temporal(flows, item).filter(|_| is_refused).ok_or(Stop)?;
            (self.log.problems).push(explain::needs_period(key, load, flow));
        }
        Ok(())
    }

    /// Since an earlier run, a table may have been loaded, or removed with its flow.
    fn drop_needless_reloads(
        &mut self,
        tables: &[TableRecord],
        flows: &[Flow],
        catalogue: &Catalogue,
    ) {
        let reloads = &mut self.record.reloads;
        reloads.retain(|item| !reload::has_arrived(item, tables));
        let is_gone = |item: &mut Reload| {
            self.report.resumed
                && tables.iter().all(|table| table.id != item.table)
                && flows.iter().all(|flow| flow.id != item.flow)
        };
        for item in reloads.extract_if(.., is_gone) {
            let table = reload::label(catalogue, &item);
            let message = format!(
                "table {table} is not reloaded, since the API lists neither it nor its flow"
            );
            let hint = "if the tenant still has it, run its flow in HorusETL";
            self.log
                .warn(Diagnostic::new("load-skipped", message).hint(hint));
        }
    }

    /// Shuts the tables that lack their filters, and reports whom that did not reach.
    async fn lock_down(&mut self) {
        let emptied = self.record.reloads.iter().chain(&self.maybe_empty);
        let emptied = emptied.map(|item| item.table).collect_vec();
        let which = match self.send_lockdown(&emptied).await {
            Ok(open) if open.is_empty() => return,
            Ok(open) => format!("for {}", some_of(open.iter())),
            Err(error) => format!("({error})"),
        };
        let message = format!("tables that lack their filter could not be closed {which}");
        let hint = "pause its schedules in HorusETL now, then fix the cause and run upgrade again";
        self.log
            .fail(Diagnostic::new("not-shut", message).hint(hint));
    }

    /// Returns the holders for whom a table stays open.
    async fn send_lockdown(&mut self, emptied: &[TableId]) -> Result<Vec<Holder>, Error> {
        let options = ReadOptions {
            datamarts: true,
            ..ReadOptions::default()
        };
        // The list of tenants has the desks that tell tables of one name apart.
        let live = read_again(self.reader, &self.live).await;
        let live = live.unwrap_or_else(|_| self.live.clone());
        let mut observation = self.surveyor.observe(&live, &options).await?;
        let (declared, contents) = (self.declared, &observation.contents);
        let mut new = (self.record).new_tables(&contents.catalogue, &declared.renames);
        for risk in self.plan.risks.iter().filter(|risk| risk.allowed) {
            new.retain(|&label| risk.object != Some(RiskObject::Table(label.clone())));
        }
        let wanted = self.upgrader.previewer.declared_state(declared);
        let today = self.surveyor.options().today;
        let lockdown = Lockdown::new(declared, &wanted, contents, emptied, &new, today);
        let mut open = lockdown.beyond_reach;
        let writes = lockdown.writes.iter().map(|(write, _)| write.clone());
        let (waves, logged) = (self.upgrader.applier.waves(), self.log.outcome().0.len());
        let sent = waves.send_wave(&mut observation, writes.collect(), &mut self.log);
        let _ = sent.await;
        let sent = self.log.outcome().0.iter().skip(logged);
        let done = sent.filter(|sent| sent.result == WriteResult::Done);
        let done: BTreeSet<_> = done
            .filter_map(|sent| sent.step.write()?.holder())
            .collect();
        for (_, shut) in lockdown.writes {
            match done.contains(&shut.holder) {
                true => self.report.shut.push(shut),
                false => open.push(shut.holder),
            }
        }
        match live.status {
            TenantStatus::Provisioning { .. } => {
                Err(Fault::Inconsistent("its template is still being applied".into()).into())
            }
            _ => Ok(open),
        }
    }

    /// Takes a newer plan for the one that was shown, with the consent that was given.
    fn adopt(&mut self, mut next: TenantPlan) {
        carry_consent(self.plan, &mut next);
        let shown = replace(self.plan, next);
        self.plan.keep_upgrade_of(&shown);
    }

    fn unless_stopped(&self) -> Result<(), Stop> {
        (!self.plan.is_stopped()).then_some(()).ok_or(Stop)
    }

    /// No step is taken that a later run could not finish, so a record that cannot be saved stops
    /// the tenant.
    async fn save_record(&mut self) -> Result<(), Stop> {
        let saved = self.save([Edit::Upgrading(Some(self.record.clone()))]);
        saved.await.map_err(|problem| self.stop(*problem))
    }

    async fn save(&self, edits: impl IntoIterator<Item = Edit>) -> Result<(), Box<Diagnostic>> {
        self.surveyor.receipts().edit(self.live.id, edits);
        self.upgrader.applier.save_receipts().await
    }

    /// For a problem that names the tenant already.
    fn stop(&mut self, problem: Diagnostic) -> Stop {
        self.log.problems.push(problem);
        Stop
    }
}

/// The item's flow, if it is made to load one period at a time.
fn temporal<'f>(flows: &'f [Flow], item: &Reload) -> Option<&'f Flow> {
    let flow = flows.iter().find(|flow| flow.id == item.flow);
    flow.filter(|flow| flow.load_type == Some(LoadType::Temporal))
}
