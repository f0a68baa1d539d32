//! Fills the tables that a template emptied, and sees that they are filled.

use itertools::Itertools;

use super::tenant::Passage;
use crate::api::{Error, TableRecord};
use crate::apply::bring_up::read_again;
use crate::apply::condition::empty_credentials;
use crate::apply::load::{Order, failure, gave_up};
use crate::apply::run::Stop;
use crate::model::{
    Catalogue, Course, Diagnostic, Job, Load, LoadContext, LoadKind, LoadStatus, Loads, Reload,
    TenantStatus,
};

impl Passage<'_> {
    /// For a template whose answer is lost: every empty table that has a flow, in the order in
    /// which the schedules run them.
    pub(super) async fn find_emptied(&mut self) -> Result<(), Stop> {
        let (reader, live) = (self.reader, &self.live);
        let read = futures_util::try_join!(
            reader.empty_tables(live),
            reader.flows(live),
            reader.schedules(live)
        );
        let (empty, flows, schedules) =
            read.map_err(|e| self.cannot("find its empty tables", &e))?;
        let reloads = &mut self.record.reloads;
        let told = reloads.len();
        for flow in flows {
            let is_new = reloads.iter().all(|reload| reload.flow != flow.id);
            if let Some(table) = flow.table.filter(|table| is_new && empty.contains(table)) {
                reloads.push(Reload {
                    table,
                    flow: flow.id,
                    agent: None,
                    sent_after: None,
                });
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
        let load = |reload: &Reload| {
            let table = catalogue.tables.iter().find(|(_, t)| t.id == reload.table);
            let name = table.map_or_else(|| reload.table.to_string().into(), |(l, _)| l.clone());
            Load::new(LoadKind::Table, name)
        };
        self.report.loads = self.record.reloads.iter().map(load).collect();
        let result = match self.record.reloads.iter().all(|r| r.agent.is_some()) {
            _ if self.record.reloads.is_empty() => Ok(()),
            true => self.in_one_batch(&tables).await,
            false => self.flow_by_flow().await,
        };
        let mut statuses = self.report.loads.iter().map(|load| load.course.status);
        (self.record.reloads).retain(|_| statuses.next() != Some(LoadStatus::Succeeded));
        if result.is_err() {
            self.keep().await?;
        }
        result
    }

    async fn in_one_batch(&mut self, tables: &[TableRecord]) -> Result<(), Stop> {
        let (key, loader) = (&self.declared.key, &self.tools.loader);
        let agents = loader.writer.reload(&self.live, &self.record.reloads).await;
        let agents = self.count("start the reload".into(), agents)?;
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
        let ended = loader.patience().poll(async || {
            // In this order, so that the tables show whatever had ended when the status was read.
            let now = read_again(reader, live).await?;
            let tables = reader.tables(live).await?;
            for (reload, load) in reloads.iter().zip(&mut *loads) {
                if load.course.status == LoadStatus::Running {
                    load.course = course(reload, &tables);
                }
            }
            let is_busy = matches!(now.status, TenantStatus::Loading { .. });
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
            match &now.status {
                TenantStatus::LoadFailed(failure) if now.status != live.status => {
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

fn last_load_time<'a>(reload: &Reload, tables: &'a [TableRecord]) -> &'a str {
    let table = tables.iter().find(|table| table.id == reload.table);
    let last = table.and_then(|table| table.last_load.as_ref());
    last.map_or("", |last| &last.at)
}

/// Only a load that the table did not show when the reload was sent is the reload.
fn course(reload: &Reload, tables: &[TableRecord]) -> Course {
    let table = tables.iter().find(|table| table.id == reload.table);
    let last = table.and_then(|table| table.last_load.as_ref());
    let last = last.filter(|last| reload.sent_after.as_ref().is_some_and(|at| *at != last.at));
    Course {
        status: last.map_or(LoadStatus::Running, |last| last.verdict()),
        rows: last.and_then(|last| last.rows),
        ..Course::default()
    }
}
