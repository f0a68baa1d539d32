//! `apply --load`: the first load of the tenants that are ready for one.

use futures_util::future::join_all;
use itertools::Itertools;

use super::choose::{Unfit, sort_out, unread};
use super::{Loader, Order, Wanted};
use crate::model::{Agent, Diagnostic, LiveTenant, LoadStatus, Loads, TenantStatus};
use crate::ops::status::empty_credentials;
use crate::plan::{BringUp, Plan, Status, TenantPlan};
use crate::survey::{OnProgress, Selection};

impl Loader {
    /// Only a tenant whose whole plan is in place is loaded, so its filters come before its data.
    pub async fn first_loads(&self, applied: &Plan, progress: OnProgress<'_>) -> Loads {
        let mut report = Loads::default();
        let is_whole = |t: &&TenantPlan| matches!(t.status(), Status::Applied | Status::Unchanged);
        let whole = applied.tenants.iter().filter(is_whole).collect_vec();
        if self.cancel.is_set() || whole.is_empty() {
            return report;
        }
        let keys = Selection::Only(whole.iter().map(|plan| plan.key.clone()).collect());
        let found = match self.surveyor.locate(&keys).await {
            Ok(found) => found,
            Err(problem) => {
                report.problems.push(*problem);
                return report;
            }
        };
        let orders = found.into_iter().filter_map(|found| {
            let plan = whole.binary_search_by_key(&&found.declared.key, |plan| &plan.key);
            let live = found.live.ok()?.filter(|live| live.active)?;
            Some(self.first(whole.get(plan.ok()?)?, live))
        });
        let orders = join_all(orders).await.into_iter();
        let orders = sort_out(orders.filter_map(Result::transpose).collect(), &mut report);
        self.run(orders, &mut report, progress).await;
        report
    }

    /// `None` if it has its data already.
    async fn first(
        &self,
        plan: &TenantPlan,
        live: LiveTenant,
    ) -> Result<Option<Order>, Box<Unfit>> {
        let (key, reader) = (&plan.key, self.surveyor.reader());
        let skip = |why: String, hint: &str| {
            let warning =
                Diagnostic::new("load-skipped", format!("tenant {key} is not loaded: {why}"));
            Err(Box::new(Unfit::Skipped(warning.hint(hint))))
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
            let tables = reader.tables(&live).await;
            let tables = tables.map_err(|error| unread(key, &error))?;
            let mut loads = tables.iter().filter_map(|table| table.last_load.as_ref());
            let is_loading = matches!(live.status, TenantStatus::Loading { .. });
            if loads.any(|load| load.verdict() != LoadStatus::Failed) {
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
        self.order(key, live, &Wanted::ActiveSchedules)
            .await
            .map(Some)
    }
}
