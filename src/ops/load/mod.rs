//! Chooses what to load, starts it and follows it to its end, for all tenants together.

pub(crate) mod explain;

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::join_all;
use itertools::Itertools;

use super::poll::Poller;
use super::status::empty_credentials;
use crate::api::{Api, Cancel, Error, Writer};
use crate::model::{
    Agent, Diagnostic, Entry, ExecutionId, Flow, FlowLoad, Index, LastLoad, LiveTenant, Load,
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

/// What to load in one tenant. The jobs run one after another, since they may share flows.
struct Queue {
    key: TenantKey,
    live: LiveTenant,
    /// They give the report its names.
    flows: Vec<Flow>,
    /// With no job, the load's `execution` is followed.
    jobs: Vec<(Load, Option<LoadJob>)>,
}

/// Why a tenant gets no load.
enum NotLoaded {
    /// A warning: the tenant is not meant to load now.
    Skipped(Diagnostic),
    Failed(Diagnostic),
    /// The command line is wrong, so no tenant gets a load.
    BadName(Diagnostic),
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
        let queue = async |Found { declared, live }| match live {
            Ok(Some(live)) => vec![self.queue(&declared.key, live, request).await],
            Ok(None) => vec![Err(NotLoaded::Failed(declared.absent()).into())],
            Err(problems) => (problems.into_iter())
                .map(|problem| Err(NotLoaded::Failed(problem).into()))
                .collect(),
        };
        let queues = self.surveyor.each(tenants, NO_PROGRESS, queue).await;
        self.run(queues.into_iter().flatten(), progress).await
    }

    /// `apply --load`. Only a tenant whose whole plan is in place is loaded, so its filters come
    /// before its data.
    pub async fn first_loads(&self, applied: &Plan, progress: OnProgress<'_>) -> Loads {
        let is_whole = |t: &&TenantPlan| matches!(t.status(), Status::Applied | Status::Unchanged);
        let whole = applied.tenants.iter().filter(is_whole).collect_vec();
        if self.cancel.is_set() || whole.is_empty() {
            return Loads::default();
        }
        let keys = Selection::Only(whole.iter().map(|plan| plan.key.clone()).collect());
        let found = match self.surveyor.locate(&keys).await {
            Ok(found) => found,
            Err(problem) => {
                return self
                    .run([Err(NotLoaded::Failed(*problem).into())], progress)
                    .await;
            }
        };
        let queue = async |found: Found<'_>| {
            let plan = whole.binary_search_by_key(&&found.declared.key, |plan| &plan.key);
            let live = found.live.ok()?.filter(|live| live.active)?;
            self.first_queue(whole.get(plan.ok()?)?, live)
                .await
                .transpose()
        };
        let queues = self.surveyor.each(found, NO_PROGRESS, queue).await;
        self.run(queues.into_iter().flatten(), progress).await
    }

    /// Starts one job and follows it to its end.
    pub(crate) async fn run_job(
        &self,
        key: &TenantKey,
        live: &LiveTenant,
        flows: &[Flow],
        (load, job): (&mut Load, Option<&LoadJob>),
        poller: Poller<'_>,
    ) -> Result<(), Box<Diagnostic>> {
        if let Some(job) = job {
            self.start(key, live, job, load, poller).await?;
        }
        self.follow(key, live, flows, load, poller).await?;
        match load.progress.status == LoadStatus::Failed {
            true => Err(explain::failure(key, load)),
            false => Ok(()),
        }
    }

    /// Returns once the execution has ended, well or badly.
    pub(crate) async fn wait_out(
        &self,
        key: &TenantKey,
        live: &LiveTenant,
        execution: ExecutionId,
        poller: Poller<'_>,
    ) -> Result<(), Box<Diagnostic>> {
        self.follow(key, live, &[], &mut of_execution(execution), poller)
            .await
    }

    pub(crate) fn poller(&self) -> Poller<'_> {
        Poller::new(
            self.surveyor.reader(),
            "for loads to end",
            self.deadline,
            &self.cancel,
        )
    }

    /// `None` if the tenant has its data already.
    async fn first_queue(
        &self,
        plan: &TenantPlan,
        live: LiveTenant,
    ) -> Result<Option<Queue>, Box<NotLoaded>> {
        let (key, reader) = (&plan.key, self.surveyor.reader());
        let skip = |why: String, hint: &str| {
            let warning = Diagnostic::new("load-skipped", (key, " is not loaded: ", why));
            Err(Box::new(NotLoaded::Skipped(warning.hint(hint))))
        };
        let mut was_emptied = false;
        for step in &plan.steps.bring_up {
            match step {
                BringUp::Create(new) if new.agent == Agent::Dedicated => {
                    let why = "its dedicated agent is not installed yet".to_owned();
                    return skip(why, "install the agent, then run `horus-sync load`");
                }
                BringUp::Create(_) | BringUp::Reactivate | BringUp::Repair(_) => was_emptied = true,
                BringUp::Await => {}
            }
        }
        if !was_emptied {
            let tables = reader.counted_tables(&live).await;
            let tables = tables.map_err(|error| unread(key, &error))?;
            let loads = tables
                .iter()
                .filter_map(|(t, rows)| Some((t.last_load.as_ref()?, *rows)));
            let mut loads = loads.filter(|(load, _)| load.verdict() != LoadStatus::Failed);
            // A table that a deactivation wiped still shows its last load from before.
            let is_wiped = |(load, rows): (&LastLoad, _)| load.rows > Some(0) && rows == Some(0);
            let is_loading = matches!(live.status, TenantStatus::Loading { .. });
            if loads.clone().next().is_some() && !loads.any(is_wiped) {
                return Ok(None);
            } else if is_loading && plan.outcome.is_none() {
                let why = "its first load is already running".to_owned();
                return skip(why, "watch it with `horus-sync status`");
            }
        }
        let empty = empty_credentials(reader, &live).await;
        let empty = empty.map_err(|error| unread(key, &error))?;
        if !empty.is_empty() {
            let why = format!("credential {} is empty", empty.iter().format(" and "));
            return skip(
                why,
                "declare it under `credentials`, or fill it in HorusETL",
            );
        }
        self.queue(key, live, &LoadRequest::ActiveSchedules)
            .await
            .map(Some)
    }

    async fn queue(
        &self,
        key: &TenantKey,
        live: LiveTenant,
        request: &LoadRequest,
    ) -> Result<Queue, Box<NotLoaded>> {
        if !matches!(request, LoadRequest::Execution(_)) {
            self.check(key, &live)?;
        }
        let reader = self.surveyor.reader();
        let schedules = async {
            match request {
                LoadRequest::ActiveSchedules | LoadRequest::Schedules(_) => {
                    reader.schedules(&live).await
                }
                LoadRequest::Flow(..) | LoadRequest::Execution(_) => Ok(Vec::new()),
            }
        };
        let listed = futures_util::try_join!(schedules, reader.flows(&live));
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
                found
                    .into_iter()
                    .unique_by(|s| s.id)
                    .map(of_schedule)
                    .collect()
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
            return Err(Box::new(NotLoaded::Failed(problem.hint(hint))));
        }
        Ok(Queue {
            key: key.clone(),
            live,
            flows,
            jobs,
        })
    }

    fn check(&self, key: &TenantKey, live: &LiveTenant) -> Result<(), Box<NotLoaded>> {
        let receipts = self.surveyor.receipts().of(live.id);
        let upgrading = receipts.upgrading.as_ref();
        let refusal = |code, why: &str| Diagnostic::new(code, (key, " is not loaded: ", why));
        Err(Box::new(match &live.status {
            _ if !live.active => NotLoaded::Skipped(refusal("inactive", "it is inactive")),
            _ if upgrading.is_some_and(|u| u.reached != UpgradeStep::Filtered) => {
                NotLoaded::Failed(
                    refusal(
                        "upgrade-unfinished",
                        "its upgrade stopped before its filters were in place",
                    )
                    .hint("run upgrade again to finish"),
                )
            }
            TenantStatus::Provisioning { .. } | TenantStatus::BuildFailed(_) => NotLoaded::Failed(
                refusal("not-built", "its template is not in place")
                    .hint("apply waits for it, or repairs it"),
            ),
            _ => return Ok(()),
        }))
    }

    /// A tenant that waits for its load takes no request slot, so all tenants load at once.
    async fn run(
        &self,
        queues: impl IntoIterator<Item = Result<Queue, Box<NotLoaded>>>,
        progress: OnProgress<'_>,
    ) -> Loads {
        let mut report = Loads::default();
        let (mut queues, not_loaded): (Vec<_>, Vec<_>) = queues.into_iter().partition_result();
        for reason in not_loaded {
            match *reason {
                NotLoaded::Skipped(warning) => report.warnings.push(warning),
                NotLoaded::Failed(problem) => report.problems.push(problem),
                NotLoaded::BadName(problem) => {
                    report.problems.push(problem);
                    queues.clear();
                }
            }
        }
        let total = queues.iter().map(|queue| queue.jobs.len()).sum();
        let (done, poller) = (Cell::new(0), self.poller());
        progress(0, total);
        let tick = || progress(done.replace(done.get() + 1) + 1, total);
        let runs = queues.into_iter().map(async |mut queue| {
            let problem = self.run_queue(&mut queue, poller, &tick).await.err();
            (queue, problem)
        });
        for (queue, problem) in join_all(runs).await {
            let jobs = queue.jobs.iter().filter_map(|(_, job)| job.as_ref());
            let odd = jobs.filter_map(|job| explain::odd_context(&queue.key, job, &queue.flows));
            report.warnings.extend(odd);
            let loads: Vec<Load> = queue.jobs.into_iter().map(|(load, _)| load).collect();
            report
                .warnings
                .extend(explain::unfollowed(&queue.key, &loads));
            report.problems.extend(problem.map(|problem| *problem));
            report.tenants.push(TenantLoads {
                tenant: queue.key,
                name: queue.live.name,
                loads,
            });
        }
        report
    }

    async fn run_queue(
        &self,
        queue: &mut Queue,
        poller: Poller<'_>,
        tick: &impl Fn(),
    ) -> Result<(), Box<Diagnostic>> {
        let (key, live) = (&queue.key, &queue.live);
        for (position, (load, job)) in queue.jobs.iter_mut().enumerate() {
            if position > 0 && poller.is_spent() {
                return Err(explain::too_late(key, load));
            }
            let job = (load, job.as_ref());
            self.run_job(key, live, &queue.flows, job, poller).await?;
            tick();
        }
        Ok(())
    }

    /// A run that was already going may have read the old credentials or variables, so it is waited
    /// out and the job is started again.
    async fn start(
        &self,
        key: &TenantKey,
        live: &LiveTenant,
        job: &LoadJob,
        load: &mut Load,
        poller: Poller<'_>,
    ) -> Result<(), Box<Diagnostic>> {
        loop {
            let started = self.writer.start(live, job).await;
            let cannot = (format!("start {load} in "), key);
            let started = started.map_err(|error| error.cannot(cannot))?;
            match started.execution {
                Some(earlier) if started.already_running && !poller.is_spent() => {
                    if self.wait_out(key, live, earlier, poller).await.is_err() {
                        return Err(explain::behind_another(key, load));
                    }
                }
                _ if started.already_running => return Err(explain::behind_another(key, load)),
                execution => {
                    load.progress.status = LoadStatus::Started;
                    load.execution = execution;
                    return Ok(());
                }
            }
        }
    }

    async fn follow(
        &self,
        key: &TenantKey,
        live: &LiveTenant,
        flows: &[Flow],
        load: &mut Load,
        poller: Poller<'_>,
    ) -> Result<(), Box<Diagnostic>> {
        let Some(id) = load.execution.clone() else {
            return Ok(());
        };
        if load.progress.status == LoadStatus::Started {
            load.progress.status = LoadStatus::Running;
        }
        let ended = poller.poll(async || {
            let execution = self.surveyor.reader().execution(live, &id).await?;
            let named = execution.flows.into_iter().map(|(id, progress)| {
                let flow = flows.iter().find(|flow| flow.id == id);
                let name = flow.map_or_else(|| format!("with id {id}").into(), |f| f.name.clone());
                FlowLoad { name, progress }
            });
            (load.flows, load.progress) = (named.collect(), execution.progress);
            Ok((load.progress.status != LoadStatus::Running).then_some(()))
        });
        ended.await.map_err(|why| explain::gave_up(key, load, why))
    }
}

fn of_execution(id: ExecutionId) -> Load {
    Load {
        execution: Some(id.clone()),
        ..Load::new(LoadKind::Execution, id.to_string().into())
    }
}

fn unread(key: &TenantKey, error: &Error) -> Box<NotLoaded> {
    let problem = error.cannot(("read ", key, ", so it is not loaded"));
    Box::new(NotLoaded::Failed(problem))
}

fn find<'a, T>(
    kind: &'static str,
    written: &Name,
    key: &TenantKey,
    all: &'a [T],
    identify: impl Fn(&T) -> (&Name, u64),
) -> Result<&'a T, Box<NotLoaded>> {
    let entry = |item: &'a T| Entry {
        name: identify(item).0.clone(),
        desk: None,
        id: identify(item).1,
        item,
    };
    let index: Index<&T> = all.iter().map(entry).collect();
    let label = index.resolve(kind, written, format_args!("tenant {key}"));
    let label = label.map_err(|problem| NotLoaded::BadName(*problem))?;
    let found = index.require(kind, label);
    found.copied().map_err(|lost| unread(key, &lost.into()))
}
