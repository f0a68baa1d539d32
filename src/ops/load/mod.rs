//! Chooses what to load, starts it and follows it to its end, for all tenants together.

pub(crate) mod explain;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use itertools::Itertools;

use super::poll::Poller;
use super::status::empty_credentials;
use crate::api::{Api, Cancel, Error, Reader, Writer};
use crate::model::{
    Agent, Diagnostic, ExecutionId, Flow, FlowLoad, Index, IndexEntry, LastLoad, LiveTenant, Load,
    LoadContext, LoadJob, LoadKind, LoadStatus, Loads, Name, Schedule, TenantKey, TenantLoads,
    TenantStatus, UpgradeStep,
};
use crate::plan::{BringUp, Plan, Status, TenantPlan};
use crate::survey::{Found, NO_PROGRESS, OnProgress, Selection, Surveyor};

/// What `load` is asked to do in each tenant.
#[derive(Clone, Debug)]
pub enum LoadRequest {
    ActiveSchedules,
    Schedules(Vec<Name>),
    Flow(Name, LoadContext),
    /// Start nothing, and follow this.
    Execution(ExecutionId),
}

pub struct Loader {
    surveyor: Surveyor,
    writer: Writer,
    cancel: Cancel,
    deadline: Duration,
}

/// The loads of one tenant.
pub(crate) struct TenantLoader<'a> {
    reader: &'a Reader,
    writer: &'a Writer,
    key: &'a TenantKey,
    live: LiveTenant,
    /// They give the report its names.
    flows: Vec<Flow>,
    pub poller: Poller<'a>,
}

/// What to load in one tenant. The jobs run one after another, since they may share flows. With no
/// job, the load's `execution` is followed.
type Jobs = Vec<(Load, Option<LoadJob>)>;

/// Why a tenant gets no load.
enum NotLoaded {
    /// A warning: the tenant is not meant to load now.
    Skipped(Box<Diagnostic>),
    Failed(Vec<Diagnostic>),
    /// The command line is wrong, so no tenant gets a load.
    BadName(Box<Diagnostic>),
}

impl Loader {
    /// Loads are followed for `deadline`, and go on after it.
    pub fn new(api: &Api, surveyor: Surveyor, cancel: Cancel, deadline: Duration) -> Self {
        Self {
            surveyor,
            writer: api.writer(cancel.clone()),
            cancel,
            deadline,
        }
    }

    pub async fn load(
        &self,
        tenants: Vec<Found<'_>>,
        request: &LoadRequest,
        progress: OnProgress<'_>,
    ) -> Loads {
        let choose = async |Found { declared, live }| {
            let live = live.and_then(|live| live.ok_or_else(|| vec![declared.absent()]));
            let mut tenant = self.tenant(&declared.key, live.map_err(NotLoaded::Failed)?, &[]);
            let jobs = self.jobs(&mut tenant, request).await?;
            Ok((tenant, jobs))
        };
        let chosen = self.surveyor.each(tenants, NO_PROGRESS, choose).await;
        run_all(chosen, progress).await
    }

    /// `apply --load`. Only a tenant whose whole plan is in place is loaded, so its filters come
    /// before its data.
    pub async fn first_loads<'a>(&'a self, applied: &'a Plan, progress: OnProgress<'_>) -> Loads {
        let is_whole = |t: &&TenantPlan| matches!(t.status(), Status::Applied | Status::Unchanged);
        let whole = applied.tenants.iter().filter(is_whole);
        let whole: BTreeMap<_, _> = whole.map(|plan| (&plan.key, plan)).collect();
        if self.cancel.is_set() || whole.is_empty() {
            return Loads::default();
        }
        let keys = Selection::Only(whole.keys().copied().cloned().collect());
        let found = match self.surveyor.locate(&keys).await {
            Ok(found) => found,
            Err(problem) => {
                return run_all([Err(NotLoaded::Failed(vec![*problem]))], progress).await;
            }
        };
        let due = found.into_iter().filter_map(|Found { declared, live }| {
            Some((
                *whole.get(&declared.key)?,
                live.ok()?.filter(|live| live.active)?,
            ))
        });
        let choose = async |(plan, live): (&'a TenantPlan, _)| {
            let mut tenant = self.tenant(&plan.key, live, &[]);
            if !tenant.needs_first_load(plan).await? {
                return Ok(None);
            }
            let jobs = self
                .jobs(&mut tenant, &LoadRequest::ActiveSchedules)
                .await?;
            Ok(Some((tenant, jobs)))
        };
        let chosen = self.surveyor.each(due, NO_PROGRESS, choose).await;
        run_all(chosen.into_iter().filter_map(Result::transpose), progress).await
    }

    pub(crate) fn tenant<'a>(
        &'a self,
        key: &'a TenantKey,
        live: LiveTenant,
        flows: &[Flow],
    ) -> TenantLoader<'a> {
        let reader = self.surveyor.reader();
        TenantLoader {
            reader,
            writer: &self.writer,
            key,
            live,
            flows: flows.to_vec(),
            poller: Poller::new(reader, "for loads to end", self.deadline, &self.cancel),
        }
    }

    async fn jobs(
        &self,
        tenant: &mut TenantLoader<'_>,
        request: &LoadRequest,
    ) -> Result<Jobs, NotLoaded> {
        let (reader, key, live) = (tenant.reader, tenant.key, &tenant.live);
        let receipts = self.surveyor.receipts().of(live.id);
        let refuse = |code, why: &str, hint: &str| {
            let problem = Diagnostic::new(code, (key, " is not loaded: ", why));
            Err(NotLoaded::Failed(vec![problem.hint(hint)]))
        };
        if matches!(request, LoadRequest::Execution(_)) {
            // Following a load starts nothing, so it suits any tenant.
        } else if !live.active {
            let warning = Diagnostic::new("inactive", (key, " is not loaded: it is inactive"));
            return Err(NotLoaded::Skipped(warning.into()));
        } else if (receipts.upgrading.iter()).any(|u| u.reached != UpgradeStep::Filtered) {
            let why = "its upgrade stopped before its filters were in place";
            return refuse("upgrade-unfinished", why, "run upgrade again to finish");
        } else if !live.status.is_built() {
            let hint = "apply waits for it, or repairs it";
            return refuse("not-built", "its template is not in place", hint);
        }
        let schedules = async {
            match request {
                LoadRequest::ActiveSchedules | LoadRequest::Schedules(_) => {
                    reader.schedules(live).await
                }
                LoadRequest::Flow(..) | LoadRequest::Execution(_) => Ok(Vec::new()),
            }
        };
        let listed = futures_util::try_join!(schedules, reader.flows(live));
        let (schedules, flows) = listed.map_err(|error| unread(key, &error))?;
        let of_schedule = |schedule: &Schedule| {
            let load = Load::new(LoadKind::Schedule, schedule.name.clone());
            (load, Some(LoadJob::Schedule(schedule.id)))
        };
        let jobs = match request {
            LoadRequest::ActiveSchedules => {
                let active = schedules.iter().filter(|schedule| schedule.active);
                active.sorted_by_key(|s| s.id).map(of_schedule).collect()
            }
            LoadRequest::Schedules(names) => {
                let find = |name| find("schedule", name, key, &schedules, |s| (&s.name, s.id.0));
                let found: Vec<_> = names.iter().map(find).try_collect()?;
                let once = found.into_iter().unique_by(|schedule| schedule.id);
                once.map(of_schedule).collect()
            }
            LoadRequest::Flow(name, context) => {
                let flow = find("flow", name, key, &flows, |flow| (&flow.name, flow.id.0))?;
                let load = Load::new(LoadKind::Flow, flow.name.clone());
                vec![(load, Some(LoadJob::Flow(flow.id, context.clone())))]
            }
            LoadRequest::Execution(id) => vec![(of_execution(id.clone()), None)],
        };
        if jobs.is_empty() {
            let problem = Diagnostic::new("no-schedule", (key, " has no active schedule"));
            let hint = "name what to load with `load --schedule` or `load --flow`";
            return Err(NotLoaded::Failed(vec![problem.hint(hint)]));
        }
        tenant.flows = flows;
        Ok(jobs)
    }
}

/// A tenant that waits for its load takes no request slot, so all tenants load at once.
async fn run_all(
    chosen: impl IntoIterator<Item = Result<(TenantLoader<'_>, Jobs), NotLoaded>>,
    progress: OnProgress<'_>,
) -> Loads {
    let mut report = Loads::default();
    let (mut tenants, not_loaded): (Vec<_>, Vec<_>) = chosen.into_iter().partition_result();
    for reason in not_loaded {
        match reason {
            NotLoaded::Skipped(warning) => report.warnings.push(*warning),
            NotLoaded::Failed(problems) => report.problems.extend(problems),
            NotLoaded::BadName(problem) => {
                report.problems.push(*problem);
                tenants.clear();
            }
        }
    }
    let total = tenants.iter().map(|(_, jobs)| jobs.len()).sum();
    let done = Cell::new(0);
    progress(0, total);
    let runs = tenants.iter_mut().map(async |(tenant, jobs)| {
        for (position, (load, job)) in jobs.iter_mut().enumerate() {
            if position > 0 && tenant.poller.is_spent() {
                return Err(explain::too_late(tenant.key, load));
            }
            tenant.run(load, job.as_ref()).await?;
            progress(done.replace(done.get() + 1) + 1, total);
        }
        Ok(())
    });
    let problems = join_all(runs).await.into_iter().filter_map(Result::err);
    report.problems.extend(problems.map(|problem| *problem));
    for (tenant, jobs) in tenants {
        let (key, flows) = (tenant.key, tenant.flows);
        let (loads, jobs): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
        let odd = (jobs.iter().flatten()).filter_map(|job| explain::odd_context(key, job, &flows));
        (report.warnings).extend(odd.chain(explain::unfollowed(key, &loads)));
        let (tenant, name) = (key.clone(), tenant.live.name);
        report.tenants.push(TenantLoads {
            tenant,
            name,
            loads,
        });
    }
    report
}

impl TenantLoader<'_> {
    /// It fails if the tenant lacks its data and cannot be loaded yet.
    async fn needs_first_load(&self, plan: &TenantPlan) -> Result<bool, NotLoaded> {
        let (reader, key, live) = (self.reader, self.key, &self.live);
        let skip = |why: &str, hint: &str| {
            let warning = Diagnostic::new("load-skipped", (key, " is not loaded: ", why));
            Err(NotLoaded::Skipped(warning.hint(hint).into()))
        };
        let mut was_emptied = false;
        for step in &plan.steps.bring_up {
            match step {
                BringUp::Create(new) if new.agent == Agent::Dedicated => {
                    let why = "its dedicated agent is not installed yet";
                    return skip(why, "install the agent, then run `horus-sync load`");
                }
                BringUp::Create(_) | BringUp::Reactivate | BringUp::Repair(_) => was_emptied = true,
                BringUp::Await => {}
            }
        }
        if !was_emptied {
            let tables = reader.counted_tables(live).await;
            let tables = tables.map_err(|error| unread(key, &error))?;
            let loads = tables
                .iter()
                .filter_map(|(t, rows)| Some((t.last_load.as_ref()?, *rows)));
            let mut loads = loads.filter(|(load, _)| load.verdict() != LoadStatus::Failed);
            // A table that a deactivation wiped still shows its last load from before.
            let is_wiped = |(load, rows): (&LastLoad, _)| load.rows > Some(0) && rows == Some(0);
            let is_loading = matches!(live.status, TenantStatus::Loading { .. });
            if loads.clone().next().is_some() && !loads.any(is_wiped) {
                return Ok(false);
            } else if is_loading && plan.outcome.is_none() {
                let why = "its first load is already running";
                return skip(why, "watch it with `horus-sync status`");
            }
        }
        let empty = empty_credentials(reader, live).await;
        let empty = empty.map_err(|error| unread(key, &error))?;
        if empty.is_empty() {
            return Ok(true);
        }
        let why = format!("credential {} is empty", empty.iter().format(" and "));
        let hint = "declare it under `credentials`, or fill it in HorusETL";
        skip(&why, hint)
    }

    /// Starts the job, if there is one, and follows the load to its end.
    pub async fn run(&self, load: &mut Load, job: Option<&LoadJob>) -> Result<(), Box<Diagnostic>> {
        if let Some(job) = job {
            self.start(job, load).await?;
        }
        self.follow(load).await?;
        match load.progress.status == LoadStatus::Failed {
            true => Err(explain::failure(self.key, load)),
            false => Ok(()),
        }
    }

    /// Returns once the execution has ended, well or badly.
    pub async fn wait_out(&self, execution: ExecutionId) -> Result<(), Box<Diagnostic>> {
        self.follow(&mut of_execution(execution)).await
    }

    /// A run that was already going may have read the old credentials or variables, so it is waited
    /// out and the job is started again.
    async fn start(&self, job: &LoadJob, load: &mut Load) -> Result<(), Box<Diagnostic>> {
        loop {
            let started = self.writer.start(&self.live, job).await;
            let cannot = (format!("start {load} in "), self.key);
            let started = started.map_err(|error| error.cannot(cannot))?;
            if !started.already_running {
                (load.progress.status, load.execution) = (LoadStatus::Started, started.execution);
                return Ok(());
            }
            match started.execution.filter(|_| !self.poller.is_spent()) {
                Some(earlier) if self.wait_out(earlier.clone()).await.is_ok() => {}
                _ => return Err(explain::behind_another(self.key, load)),
            }
        }
    }

    async fn follow(&self, load: &mut Load) -> Result<(), Box<Diagnostic>> {
        let Some(id) = load.execution.clone() else {
            return Ok(());
        };
        if load.progress.status == LoadStatus::Started {
            load.progress.status = LoadStatus::Running;
        }
        let ended = self.poller.poll(async || {
            let execution = self.reader.execution(&self.live, &id).await?;
            let named = execution.flows.into_iter().map(|(id, progress)| {
                let flow = self.flows.iter().find(|flow| flow.id == id);
                let name = flow.map_or_else(|| format!("with id {id}").into(), |f| f.name.clone());
                FlowLoad { name, progress }
            });
            (load.flows, load.progress) = (named.collect(), execution.progress);
            Ok((load.progress.status != LoadStatus::Running).then_some(()))
        });
        ended
            .await
            .map_err(|why| explain::gave_up(self.key, load, why))
    }
}

fn of_execution(id: ExecutionId) -> Load {
    Load {
        execution: Some(id.clone()),
        ..Load::new(LoadKind::Execution, id.to_string().into())
    }
}

fn unread(key: &TenantKey, error: &Error) -> NotLoaded {
    let problem = error.cannot(("read ", key, ", so it is not loaded"));
    NotLoaded::Failed(vec![problem])
}

fn find<'a, T>(
    kind: &'static str,
    written: &Name,
    key: &TenantKey,
    all: &'a [T],
    identify: impl Fn(&T) -> (&Name, u64),
) -> Result<&'a T, NotLoaded> {
    let entry = |item: &'a T| IndexEntry {
        name: identify(item).0.clone(),
        desk: None,
        id: identify(item).1,
        item,
    };
    let index: Index<&T> = all.iter().map(entry).collect();
    let label = index.resolve(kind, written, key, 0);
    let label = label.map_err(NotLoaded::BadName)?;
    let found = index.require(kind, label);
    found.copied().map_err(|lost| unread(key, &lost.into()))
}
