//! Lets tenants take each other's names, which must be unique on the platform at every moment.

use std::collections::{BTreeMap, BTreeSet};

use super::Applier;
use super::log::WriteLog;
use crate::model::{Diagnostic, TenantKey, TenantUpdate};
use crate::observe::Observation;
use crate::plan::{Plan, Step, TenantPlan};
use crate::survey::NO_PROGRESS;

/// Gives an interim name to each tenant whose name another one takes. After that, the renames and
/// creations of the plan work in any order.
pub(super) async fn free(
    applier: &Applier,
    plan: &mut Plan,
    observations: &BTreeMap<TenantKey, Observation>,
) {
    while stop_those_who_wait_in_vain(plan) {}
    let going = plan.tenants.iter().filter(|tenant| !tenant.is_stopped());
    let givers: BTreeSet<_> = going.filter_map(|t| t.steps.name_from.clone()).collect();
    let givers = plan.tenants.iter_mut().filter(|t| givers.contains(&t.key));
    let givers = givers.filter_map(|tenant| Some((observations.get(&tenant.key)?, tenant)));
    let rename = async |(read, tenant): (&Observation, &mut TenantPlan)| {
        let update = TenantUpdate {
            name: Some(read.live.interim_name()),
            ..TenantUpdate::default()
        };
        let answer = applier.update_tenant(&read.live, &update).await;
        let mut log = WriteLog::new(&tenant.key);
        let _ = log.count(Step::Update(update), answer);
        log.close(tenant);
    };
    applier.surveyor.each(givers, NO_PROGRESS, rename).await;
}

/// A stopped tenant keeps its name. Returns whether that stops any other.
fn stop_those_who_wait_in_vain(plan: &mut Plan) -> bool {
    let stopped = plan.tenants.iter().filter(|tenant| tenant.is_stopped());
    let stopped: BTreeSet<_> = stopped.map(|tenant| tenant.key.clone()).collect();
    let mut stops_any = false;
    for tenant in plan.tenants.iter_mut().filter(|t| !t.is_stopped()) {
        if let Some(giver) = (tenant.steps.name_from.as_ref()).filter(|k| stopped.contains(*k)) {
            let words = format!(" cannot take the name of tenant {giver}, which is stopped");
            let problem = Diagnostic::new("name-taken", (&tenant.key, words));
            let hint = "fix what stops that tenant, then apply again";
            tenant.problems.push(problem.hint(hint));
            stops_any = true;
        }
    }
    stops_any
}
