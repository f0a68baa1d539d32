//! Records in the history what a run that will write has read, before its first write.

use super::Surveyor;
use crate::history::Record;
use crate::model::{Diagnostic, TenantId};
use crate::observe::Observation;
use crate::plan::{Plan, TenantPlan};

impl Surveyor {
    /// The record of a read, with the agreed values of the plan that was made from it.
    pub fn record_of(plan: &mut TenantPlan, read: &Observation) -> Record {
        let mut record = Record::of_read(&plan.key, read);
        record.agreed = plan.agreed.take();
        record.leaving = plan.steps.urgent.asked.clone();
        record.finished = record.agreed.is_some() && !plan.is_urgent_only() && !plan.has_writes();
        record
    }

    /// A tenant whose record cannot be saved gets only its removals.
    pub async fn record(&self, plan: &mut TenantPlan, id: TenantId, record: Record) {
        if self.options().will_write
            && let Err(problem) = self.history().record(id, record).await
        {
            stop(plan, *problem);
        }
    }

    /// If the history cannot be written at all, every tenant gets only its removals.
    pub fn save_reads(&self, plan: &mut Plan) {
        if self.options().will_write
            && let Err(problem) = self.history().save_reads()
        {
            for tenant in &mut plan.tenants {
                let same = problem.clone().in_tenant(&tenant.key).message;
                tenant.problems.retain(|own| own.message != same);
                tenant.is_blocked = true;
                tenant.steps.urgent.keep_only_removals();
            }
            plan.problems.push(*problem);
        }
    }
}

/// Leaves only the removals to a tenant whose history cannot be used.
pub(super) fn stop(plan: &mut TenantPlan, problem: Diagnostic) {
    let problem = problem.in_tenant(&plan.key);
    if plan.problems.iter().all(|own| own.code != problem.code) {
        plan.problems.push(problem);
    }
    plan.steps.urgent.keep_only_removals();
}
