//! Sends the repairs that `plan` chooses. They go ahead even after an interruption.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::civil::Date;

use super::batch::{TenantWriter, Urgency};
use crate::apply::log::Stop;
use crate::model::{Diagnostic, Holder, Message, State, Write};
use crate::plan::{Failure, Repair, RollBack, Safeguards, Step, WriteResult};

pub(super) fn filters_dropped(message: impl Into<Message>) -> Diagnostic {
    let hint = "this server seems to ignore `tables`: ask HorusBI support before you apply again";
    Diagnostic::new("filters-dropped", message).hint(hint)
}

/// Takes back what people got from writes that were stored without their grants.
pub(super) async fn roll_back(
    tenant: &mut TenantWriter<'_>,
    failures: &[Failure],
    found: &State,
    safeguards: &Safeguards,
    today: Date,
) {
    let roll_back = RollBack {
        before: &tenant.state,
        catalogue: tenant.catalogue(),
        found,
        failures,
        safeguards,
        today,
    };
    let repairs = roll_back.plan();
    let (mut withdrawn, mut exposed) = (BTreeSet::new(), repairs.exposed);
    for (repair, writes) in repairs.rounds {
        let holders: BTreeSet<_> = writes.iter().filter_map(Write::holder).collect();
        let done = send(tenant, repair, writes).await;
        exposed.extend(&holders - &done);
        withdrawn.extend(done);
    }
    if !withdrawn.is_empty() {
        let message = format!(
            "groups and desks were taken away from {}, who had them without their filters",
            withdrawn.iter().format(", ")
        );
        let hint = "apply gives them back once the filters are stored";
        (tenant.log).fail(Diagnostic::new("access-withdrawn", message).hint(hint));
    }
    if !exposed.is_empty() {
        let exposed = exposed.iter().format(", ");
        let message = format!("rows may be exposed now, for lack of the filters of {exposed}");
        let hint = "set those filters, or remove those people's groups and desks, in HEC now";
        (tenant.log).fail(Diagnostic::new("exposed", message).hint(hint));
    }
}

pub(super) async fn delete_duplicate_groups(tenant: &mut TenantWriter<'_>) -> Result<(), Stop> {
    let labels = tenant.duplicate_groups().await?;
    let deletions = labels.into_iter().map(Write::DeleteGroup).collect();
    for deleted in send(tenant, Repair::DeleteDuplicate, deletions).await {
        let message = format!(
            "a request that came through late made a second copy of {deleted}, now deleted"
        );
        tenant.log.warn(Diagnostic::new("twin-deleted", message));
    }
    Ok(())
}

/// Returns the holders whose repair was accepted. Any other is a problem in the log.
async fn send(
    tenant: &mut TenantWriter<'_>,
    repair: Repair,
    writes: Vec<Write>,
) -> BTreeSet<Holder> {
    let mut done = BTreeSet::new();
    if writes.is_empty() {
        return done;
    }
    let batch = writes
        .into_iter()
        .map(|write| (write.clone(), Step::Repair(repair, write)));
    let batch = tenant
        .send(batch.collect(), Urgency::EvenIfInterrupted)
        .await;
    for sent in batch.unwrap_or_default() {
        let result = match &sent.error {
            Some(error) => {
                tenant.log.cannot(&sent.step, error);
                WriteResult::Failed
            }
            None => {
                done.extend(sent.write.holder());
                WriteResult::Done
            }
        };
        tenant.settle(sent, result);
    }
    done
}
