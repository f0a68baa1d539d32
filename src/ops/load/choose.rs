//! `load`: which tenants can load, and which of their schedules or flows the names mean.

use futures_util::future::join_all;
use itertools::Itertools;

use super::{Loader, Order, of_execution};
use crate::api::Error;
use crate::model::{
    Diagnostic, Entry, ExecutionId, Index, Job, LiveTenant, Load, LoadContext, LoadKind, Loads,
    Name, Schedule, TenantKey, TenantStatus, UpgradeStep,
};
use crate::survey::{Found, OnProgress};

#[derive(Clone, Debug)]
pub enum Wanted {
    ActiveSchedules,
    Schedules(Vec<Name>),
    Flow(Name, LoadContext),
    /// Start nothing, and follow this.
    Execution(ExecutionId),
}

/// Why a tenant gets no load.
pub(super) enum Unfit {
    /// As it should be.
    Skipped(Diagnostic),
    Stopped(Diagnostic),
    /// The command line is wrong, so no tenant gets one.
    BadName(Diagnostic),
}

impl Loader {
    pub async fn load(
        &self,
        tenants: Vec<Found<'_>>,
        wanted: &Wanted,
        progress: OnProgress<'_>,
    ) -> Loads {
        let mut report = Loads::default();
        let mut orders = Vec::new();
        for Found { declared, live } in tenants {
            let key = &declared.key;
            match live {
                Ok(Some(live)) => orders.push(self.order(key, live, wanted)),
                Ok(None) => report.problems.push(declared.absent()),
                Err(problems) => report.problems.extend(problems),
            }
        }
        let orders = sort_out(join_all(orders).await, &mut report);
        self.run(orders, &mut report, progress).await;
        report
    }

    pub(super) async fn order(
        &self,
        key: &TenantKey,
        live: LiveTenant,
        wanted: &Wanted,
    ) -> Result<Order, Box<Unfit>> {
        if !matches!(wanted, Wanted::Execution(_)) {
            self.check(key, &live)?;
        }
        let reader = self.surveyor.reader();
        let schedules = async {
            match wanted {
                Wanted::ActiveSchedules | Wanted::Schedules(_) => reader.schedules(&live).await,
                Wanted::Flow(..) | Wanted::Execution(_) => Ok(Vec::new()),
            }
        };
        let listed = futures_util::try_join!(schedules, reader.flows(&live));
        let (schedules, flows) = listed.map_err(|error| unread(key, &error))?;
        let of_schedule = |schedule: &Schedule| {
            let load = Load::new(LoadKind::Schedule, schedule.name.clone());
            (load, Some(Job::Schedule(schedule.id)))
        };
        let jobs = match wanted {
            Wanted::ActiveSchedules => {
                let active = schedules.iter().filter(|schedule| schedule.active);
                active.sorted_by_key(|s| s.id).map(of_schedule).collect()
            }
            Wanted::Schedules(names) => {
                let find = |name| find("schedule", name, key, &schedules, |s| (&s.name, s.id.0));
                let found: Vec<_> = names.iter().map(find).try_collect()?;
                found
                    .into_iter()
                    .unique_by(|s| s.id)
                    .map(of_schedule)
                    .collect()
            }
            Wanted::Flow(name, context) => {
                let flow = find("flow", name, key, &flows, |flow| (&flow.name, flow.id.0))?;
                let load = Load::new(LoadKind::Flow, flow.name.clone());
                vec![(load, Some(Job::Flow(flow.id, context.clone())))]
            }
            Wanted::Execution(id) => vec![(of_execution(id.clone()), None)],
        };
        if jobs.is_empty() {
            let problem = Diagnostic::new(
                "no-schedule",
                format!("tenant {key} has no active schedule"),
            );
            let hint = "name what to load with `load --schedule` or `load --flow`";
            return Err(Box::new(Unfit::Stopped(problem.hint(hint))));
        }
        Ok(Order {
            key: key.clone(),
            live,
            flows,
            jobs,
        })
    }

    fn check(&self, key: &TenantKey, live: &LiveTenant) -> Result<(), Box<Unfit>> {
        let receipts = self.surveyor.receipts().of(live.id);
        let upgrading = receipts.upgrading.as_ref();
        let unfit =
            |code, why: &str| Diagnostic::new(code, format!("tenant {key} is not loaded: {why}"));
        Err(Box::new(match &live.status {
            _ if !live.active => Unfit::Skipped(unfit("inactive", "it is inactive")),
            _ if upgrading.is_some_and(|u| u.reached != UpgradeStep::Filtered) => Unfit::Stopped(
                unfit(
                    "upgrade-unfinished",
                    "its upgrade stopped before its filters were in place",
                )
                .hint("run upgrade again to finish"),
            ),
            TenantStatus::Provisioning { .. } | TenantStatus::BuildFailed(_) => Unfit::Stopped(
                unfit("not-built", "its template is not in place")
                    .hint("apply waits for it, or repairs it"),
            ),
            _ => return Ok(()),
        }))
    }
}

/// The orders to run, with the reasons for the others in `report`.
pub(super) fn sort_out(all: Vec<Result<Order, Box<Unfit>>>, report: &mut Loads) -> Vec<Order> {
    let (mut orders, unfit): (Vec<_>, Vec<_>) = all.into_iter().partition_result();
    for unfit in unfit {
        match *unfit {
            Unfit::Skipped(warning) => report.warnings.push(warning),
            Unfit::Stopped(problem) => report.problems.push(problem),
            Unfit::BadName(problem) => {
                report.problems.push(problem);
                orders.clear();
            }
        }
    }
    orders
}

pub(super) fn unread(key: &TenantKey, error: &Error) -> Box<Unfit> {
    let problem = error.cannot(format_args!("read tenant {key}, so it is not loaded"));
    Box::new(Unfit::Stopped(problem))
}

fn find<'a, T>(
    kind: &'static str,
    written: &Name,
    key: &TenantKey,
    all: &'a [T],
    identify: impl Fn(&T) -> (&Name, u64),
) -> Result<&'a T, Box<Unfit>> {
    let entry = |item: &'a T| Entry {
        name: identify(item).0.clone(),
        desk: None,
        id: identify(item).1,
        item,
    };
    let index: Index<&T> = all.iter().map(entry).collect();
    let label = index.resolve(kind, written, format_args!("tenant {key}"));
    let label = label.map_err(|problem| Unfit::BadName(*problem))?;
    let found = index.require(kind, label);
    found.copied().map_err(|lost| unread(key, &lost.into()))
}
