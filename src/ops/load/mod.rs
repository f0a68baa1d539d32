//! Starts loads and follows them to their end, all tenants together.

mod choose;
mod explain;
mod first;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;

use super::poll::Poller;
use crate::api::{Api, Cancel, Writer};
use crate::model::{
    Diagnostic, ExecutionId, Flow, FlowLoad, Job, LiveTenant, Load, LoadKind, LoadStatus, Loads,
    TenantKey, TenantLoads,
};
use crate::survey::{OnProgress, Surveyor};

pub use choose::Wanted;
pub(crate) use explain::{failure, gave_up, unfollowed};

pub struct Loader {
    surveyor: Surveyor,
    pub(crate) writer: Writer,
    cancel: Cancel,
    deadline: Duration,
}

/// What to load in one tenant, one job after another since they may share flows.
pub(crate) struct Order {
    pub key: TenantKey,
    pub live: LiveTenant,
    /// For their names.
    pub flows: Vec<Flow>,
    /// With no job, the load's `execution` is followed.
    pub jobs: Vec<(Load, Option<Job>)>,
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

    pub(crate) fn poller(&self) -> Poller<'_> {
        Poller::new(self.deadline, &self.cancel)
    }

    /// Adds what became of `orders` to `report`. Waiting takes no slot, so none waits for another.
    pub(crate) async fn run(
        &self,
        orders: Vec<Order>,
        report: &mut Loads,
        progress: OnProgress<'_>,
    ) {
        let total = orders.iter().map(|order| order.jobs.len()).sum();
        let (done, poller) = (AtomicUsize::new(0), self.poller());
        progress(0, total);
        let tick = || progress(done.fetch_add(1, Relaxed) + 1, total);
        let runs = orders.into_iter().map(async |mut order| {
            let problem = self.tenant(&mut order, poller, &tick).await.err();
            (order, problem)
        });
        for (order, problem) in join_all(runs).await {
            let loads: Vec<Load> = order.jobs.into_iter().map(|(load, _)| load).collect();
            report.warnings.extend(unfollowed(&order.key, &loads));
            report.problems.extend(problem.map(|problem| *problem));
            report.tenants.push(TenantLoads {
                tenant: order.key,
                name: order.live.name,
                loads,
            });
        }
    }

    async fn tenant(
        &self,
        order: &mut Order,
        poller: Poller<'_>,
        tick: &impl Fn(),
    ) -> Result<(), Box<Diagnostic>> {
        let (key, live) = (&order.key, &order.live);
        for (position, (load, job)) in order.jobs.iter_mut().enumerate() {
            if position > 0 && poller.is_spent() {
                return Err(explain::too_late(key, load));
            }
            if let Some(job) = job {
                self.start(key, live, job, load, poller).await?;
            }
            self.follow(key, live, &order.flows, load, poller).await?;
            tick();
            if load.course.status == LoadStatus::Failed {
                return Err(failure(key, load));
            }
        }
        Ok(())
    }

    /// A run that was already going may have read the old credentials or variables, so it is waited
    /// out and the job is started again.
    async fn start(
        &self,
        key: &TenantKey,
        live: &LiveTenant,
        job: &Job,
        load: &mut Load,
        poller: Poller<'_>,
    ) -> Result<(), Box<Diagnostic>> {
        loop {
            let started = self.writer.start(live, job).await;
            let cannot = format!("start {load} in tenant {key}");
            let started = started.map_err(|error| error.cannot(cannot))?;
            match started.execution {
                Some(earlier) if started.already_running && !poller.is_spent() => {
                    if self.wait_out(key, live, earlier, poller).await.is_err() {
                        return Err(explain::behind_another(key, load));
                    }
                }
                _ if started.already_running => return Err(explain::behind_another(key, load)),
                execution => {
                    load.course.status = LoadStatus::Started;
                    load.execution = execution;
                    return Ok(());
                }
            }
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
        if load.course.status == LoadStatus::Started {
            load.course.status = LoadStatus::Running;
        }
        let ended = poller.poll(async || {
            let execution = self.surveyor.reader().execution(live, &id).await?;
            let named = execution.flows.into_iter().map(|(id, course)| {
                let flow = flows.iter().find(|flow| flow.id == id);
                let name = flow.map_or_else(|| format!("with id {id}").into(), |f| f.name.clone());
                FlowLoad { name, course }
            });
            (load.flows, load.course) = (named.collect(), execution.course);
            Ok((load.course.status != LoadStatus::Running).then_some(()))
        });
        ended.await.map_err(|why| gave_up(key, load, why))
    }
}

fn of_execution(id: ExecutionId) -> Load {
    Load {
        execution: Some(id.clone()),
        ..Load::new(LoadKind::Execution, id.to_string().into())
    }
}
