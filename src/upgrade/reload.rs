//! Fills the tables that a template emptied, and sees that they are filled.

use itertools::Itertools;

use super::tenant::TenantUpgrade;
use crate::api::{Error, TableRecord};
use crate::apply::Stop;
use crate::apply::bring_up::read_again;
use crate::model::{
    Catalogue, Diagnostic, Job, LastLoad, Load, LoadContext, LoadKind, LoadProgress, LoadStatus,
    Loads, Name, Reload, TableId, TenantStatus,
};
use crate::ops::load::{Order, failure, gave_up, unfollowed};
use crate::ops::status::empty_credentials;

impl TenantUpgrade<'_> {
    /// For a template whose answer is lost: every empty table that has a flow, in the order in
    /// which the schedules run them. A table that may hold rows is not among them, since a `Total`
    /// load would replace rows that its source may no longer have.
    pub(super) async fn find_emptied(&mut self) -> Result<(), Stop> {
        let (reader, live) = (self.reader, &self.live);
        let read = futures_util::try_join!(
            reader.row_counts(live),
            reader.tables(live),
            reader.flows(live),
            reader.schedules(live)
        );
        let (counts, tables, flows, schedules) =
            read.map_err(|e| self.cannot("find its empty tables", &e))?;
        let reloads = &mut self.record.reloads;
        let told = reloads.len();
        for flow in flows {
            let is_new = reloads.iter().all(|reload| reload.flow != flow.id);
            let Some(record) = tables.iter().find(|t| is_new && flow.table == Some(t.id)) else {
                continue;
            };
            let table = record.id;
            let rows = counts
                .iter()
                .find_map(|(id, rows)| rows.filter(|_| *id == table));
            match rows.or(record.was_never_loaded().then_some(0)) {
                Some(0) => reloads.push(Reload {
                    table,
                    flow: flow.id,
                    agent: None,
                    sent_after: None,
                }),
                Some(_) => {}
                None => self.maybe_empty.push(table),
            }
        }
        if reloads.len() > told {
            let schedules = schedules.iter().sorted_by_key(|s| (!s.active, s.id));
            let order = schedules.flat_map(|schedule| &schedule.flows).collect_vec();
            let place = |reload: &Reload| order.iter().position(|flow| **flow == reload.flow);
            reloads.sort_by_key(|reload| (place(reload).unwrap_or(usize::MAX), reload.flow));
        }
        Ok(())
    }

    pub(super) fn warn_of_maybe_empty(&mut self, catalogue: &Catalogue) {
        let tables = self.maybe_empty.iter().map(|id| label(catalogue, *id));
        let (key, tables) = (&self.declared.key, tables.sorted().dedup().join(", "));
        if !tables.is_empty() {
            let message = format!(
                "tenant {key}: not reloaded, since the API does not tell whether they are empty: {tables}"
            );
            let hint = "look in HorusETL, and fill an empty one with `horus-sync load --flow NAME --context Total`";
            self.plan
                .warnings
                .push(Diagnostic::new("maybe-empty", message).hint(hint));
        }
    }

    pub(super) async fn reload(&mut self, catalogue: &Catalogue) -> Result<(), Stop> {
        if self.record.reloads.is_empty() {
            return Ok(());
        }
        let reader = self.reader;
        let read = async {
            let live = read_again(reader, &self.live).await?;
            let read =
                futures_util::try_join!(reader.tables(&live), empty_credentials(reader, &live));
            Ok::<_, Error>((read?, live))
        };
        let ((tables, empty), live) = read.await.map_err(|e| self.cannot("read its tables", &e))?;
        self.live = live;
        if !empty.is_empty() {
            let (key, empty) = (&self.declared.key, empty.iter().format(" and "));
            let message = format!("tenant {key} is not reloaded: credential {empty} is empty");
            let hint = "fill it, then run `horus-sync load`";
            self.plan
                .warnings
                .push(Diagnostic::new("load-skipped", message).hint(hint));
            return Ok(());
        }
        // What an earlier run sent may have arrived since.
        self.record.reloads.retain(|reload| {
            tables.iter().any(|table| table.id == reload.table)
                && course(reload, &tables).status != LoadStatus::Succeeded
        });
        let load = |reload: &Reload| Load::new(LoadKind::Table, label(catalogue, reload.table));
        self.report.loads = self.record.reloads.iter().map(load).collect();
        let result = match self.record.reloads.iter().all(|r| r.agent.is_some()) {
            _ if self.record.reloads.is_empty() => Ok(()),
            true => self.in_one_batch(&tables).await,
            false => self.flow_by_flow().await,
        };
        let mut statuses = self.report.loads.iter().map(|load| load.course.status);
        let is_over = |status| matches!(status, LoadStatus::Succeeded | LoadStatus::Started);
        (self.record.reloads).retain(|_| !statuses.next().is_some_and(is_over));
        if result.is_err() {
            self.keep().await?;
        }
        result
    }

    async fn in_one_batch(&mut self, tables: &[TableRecord]) -> Result<(), Stop> {
        let (key, loader) = (&self.declared.key, &self.tools.loader);
        let agents = loader.writer.reload(&self.live, &self.record.reloads).await;
        let agents = self.log.count(crate::plan::Step::StartReload, agents)?;
        for (reload, load) in self.record.reloads.iter_mut().zip(&mut self.report.loads) {
            if reload.agent.is_some_and(|agent| agents.contains(&agent)) {
                reload.sent_after = Some(last_load_time(reload, tables).to_owned());
                load.course.status = LoadStatus::Running;
            } else {
                load.course.status = LoadStatus::Failed;
                load.course.error_code = Some("AGENT_OFFLINE".into());
            }
        }
        self.keep().await?;

        // A batch has no execution, so it is followed through its tables and the tenant's status.
        let (reader, live, reloads) = (self.reader, &self.live, &self.record.reloads);
        let loads = &mut self.report.loads;
        let with = |loads: &[Load], status| loads.iter().position(|l| l.course.status == status);
        let mut was_busy = false;
        let ended = loader.poller().poll(async || {
            // In this order, so that the tables show whatever had ended when the status was read.
            let now = read_again(reader, live).await?;
            let tables = reader.tables(live).await?;
            let is_busy = matches!(now.status, TenantStatus::Loading { .. });
            let failure = match &now.status {
                TenantStatus::LoadFailed(failure) if now.status != live.status => Some(failure),
                _ => None,
            };
            for (reload, load) in reloads.iter().zip(&mut *loads) {
                let course = course(reload, &tables);
                // Where the table cannot tell, the tenant's status still may.
                let waits = course.status == LoadStatus::Started && (is_busy || failure.is_some());
                if load.course.status == LoadStatus::Running && !waits {
                    load.course = course;
                }
            }
            was_busy |= is_busy;
            let unloaded = with(loads, LoadStatus::Failed).or(with(loads, LoadStatus::Running));
            let Some(first) = unloaded else {
                return Ok(Some(()));
            };
            // An agent takes its flows in order, and one that it refuses leaves no mark on its table.
            let is_passed = (reloads.iter().zip(&*loads).skip(first)).any(|(later, load)| {
                later.agent == reloads[first].agent && load.course.status == LoadStatus::Succeeded
            });
            let course = &mut loads[first].course;
            match failure {
                Some(failure) => {
                    course.status = LoadStatus::Failed;
                    course.error_code.clone_from(&failure.code);
                    course.message.clone_from(&failure.message);
                }
                _ if !is_busy && (was_busy || is_passed) => course.status = LoadStatus::Failed,
                _ => {}
            }
            Ok((course.status == LoadStatus::Failed).then_some(()))
        });
        let ended = ended.await;
        self.plan.warnings.extend(unfollowed(key, loads));
        let problem = match (
            with(loads, LoadStatus::Failed),
            with(loads, LoadStatus::Running),
            ended,
        ) {
            (Some(failed), ..) => failure(key, &loads[failed]),
            (None, Some(running), Err(why)) => gave_up(key, &loads[running], why),
            _ => return Ok(()),
        };
        Err(self.fail(*problem))
    }

    /// The batch needs each flow's agent, which only the template's answer gives.
    async fn flow_by_flow(&mut self) -> Result<(), Stop> {
        let job = |reload: &Reload| Some(Job::Flow(reload.flow, LoadContext::total()));
        let jobs = self.record.reloads.iter().map(job);
        let flows = self.reader.flows(&self.live).await;
        let order = Order {
            key: self.declared.key.clone(),
            live: self.live.clone(),
            flows: flows.unwrap_or_default(),
            jobs: self.report.loads.drain(..).zip(jobs).collect(),
        };
        let mut report = Loads::default();
        self.tools
            .loader
            .run(vec![order], &mut report, &|_, _| {})
            .await;
        self.report.loads = report.tenants.into_iter().flat_map(|t| t.loads).collect();
        self.plan.warnings.extend(report.warnings);
        match report.problems.pop() {
            Some(problem) => Err(self.fail(problem)),
            None => Ok(()),
        }
    }
}

fn label(catalogue: &Catalogue, id: TableId) -> Name {
    let table = catalogue.tables.iter().find(|(_, table)| table.id == id);
    table.map_or_else(|| id.to_string().into(), |(label, _)| label.clone())
}

fn last_load_time<'a>(reload: &Reload, tables: &'a [TableRecord]) -> &'a str {
    let table = tables.iter().find(|table| table.id == reload.table);
    let last = table.and_then(|table| table.last_load.as_ref());
    last.map_or("", |last| &last.at)
}

/// Only a load that the table did not show when the reload was sent is the reload. It is
/// `Started` where the table will never tell how it went.
fn course(reload: &Reload, tables: &[TableRecord]) -> LoadProgress {
    let table = tables.iter().find(|table| table.id == reload.table);
    let last = table.and_then(|table| table.last_load.as_ref());
    let last = last.filter(|last| reload.sent_after.as_ref().is_some_and(|at| *at != last.at));
    LoadProgress {
        status: match last.map(|last| (last, last.verdict())) {
            _ if table.is_some_and(|table| !table.shows_loads) => LoadStatus::Started,
            Some((last, LoadStatus::Running)) if !is_under_way(last) => LoadStatus::Started,
            Some((_, verdict)) => verdict,
            None => LoadStatus::Running,
        },
        rows: last.and_then(|last| last.rows),
        ..LoadProgress::default()
    }
}

/// Such as "running", "carregando" or "na fila". Any other unknown word is not worth waiting on.
fn is_under_way(last: &LastLoad) -> bool {
    let status = last.status.as_deref().unwrap_or_default().to_lowercase();
    let stems = [
        "queue",
        "progress",
        "fila",
        "andamento",
        "execuç",
        "pendente",
    ];
    status.ends_with("ing") || status.ends_with("ndo") || stems.iter().any(|s| status.contains(s))
}
