//! Sends the repairs that `plan` chooses. They go ahead even after an interruption.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::batch::{TenantWriter, Urgency};
use crate::access::some_of;
use crate::apply::log::Stop;
use crate::model::{Diagnostic, Holder, Login, Message, State, UserWrite, Write};
use crate::observe::Parts;
use crate::plan::{
    OldRight, OldRights, PartialWrite, Repair, RollBack, Safeguards, Step, WriteResult,
};

pub(super) fn filters_dropped(message: impl Into<Message>) -> Diagnostic {
    let hint = "this server seems to ignore `tables`: ask HorusBI support before you apply again";
    Diagnostic::new("filters-dropped", message).hint(hint)
}

/// Takes back what people got from writes that were stored without their grants.
pub(super) async fn roll_back(
    tenant: &mut TenantWriter<'_>,
    failures: &[PartialWrite],
    found: &State,
    safeguards: &Safeguards,
) {
    let roll_back = RollBack {
        before: &tenant.state,
        catalogue: tenant.catalogue(),
        found,
        failures,
        safeguards,
        today: tenant.shared.today,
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
        let hint =
            "set those filters, or remove those people's groups and desks, in the console now";
        (tenant.log).fail(Diagnostic::new("exposed", message).hint(hint));
    }
}

/// Checks that new users got no more than the plan showed. It cancels their old datamart grants,
/// and returns those whom it had to remove again.
pub(super) async fn take_old_rights(
    tenant: &mut TenantWriter<'_>,
    created: &[UserWrite],
    after: &State,
) -> Result<Vec<Login>, Stop> {
    let parts = Parts::datamarts_if(!tenant.state.datamarts.is_empty());
    let find = |tenant: &TenantWriter| {
        let (found, today) = (tenant.found(), tenant.shared.today);
        OldRights::find(created, &found, after, tenant.catalogue(), today)
    };

    // 1. The users have been read, and show the creations. So this later read is fresh too.
    tenant.read(parts).await?;
    let mut old = find(tenant);
    if !old.unknown.is_empty() {
        let message = format!(
            "if {} had grants in this tenant before, those are back: the API does not show them, and the manifest has `ignore: [tables]`",
            some_of(old.unknown.iter())
        );
        let warning = Diagnostic::new("old-rights-unknown", message);
        let hint = "check their grants in the console, or declare `tables`";
        tenant.log.warn(warning.hint(hint));
    }

    // 2. Remove those who have a right that no write takes away.
    let mut removed = remove_again(tenant, old.to_remove).await;

    // 3. Cancel the old datamart grants of the others, and wait until reads show that.
    let writes = old.to_cancel.iter().map(|(.., write)| write.clone());
    let mut cancelled = send(tenant, Repair::CancelOldGrant, writes.collect()).await;
    if !cancelled.is_empty() {
        let is_done = |tenant: &mut TenantWriter| find(tenant).to_cancel.is_empty();
        tenant.read_until(parts, is_done).await?;
        old.to_cancel = find(tenant).to_cancel;
    }

    // 4. Remove those who still have one.
    let left = old.to_cancel.into_iter();
    let left = left.map(|(login, right, _)| (login, right));
    removed.extend(remove_again(tenant, left.collect()).await);
    cancelled.retain(|holder| !matches!(holder, Holder::User(login) if removed.contains(login)));
    if !cancelled.is_empty() {
        let message = format!(
            "{} came back with datamart grants from before their removal, which are now cancelled",
            some_of(cancelled.iter())
        );
        let warning = Diagnostic::new("old-rights-cancelled", message);
        tenant.log.warn(warning);
    }
    Ok(removed)
}

async fn remove_again(
    tenant: &mut TenantWriter<'_>,
    people: BTreeMap<Login, OldRight>,
) -> Vec<Login> {
    let removals = people.keys().cloned().map(Write::RemoveUser).collect();
    let removed = send(tenant, Repair::RemoveAgain, removals).await;
    for (login, right) in &people {
        let (what, hint) = match right {
            OldRight::Group(label) => (
                format!("in group {label}"),
                "no API call takes that group away: add the person in the console, take them out of it there, and apply again",
            ),
            OldRight::DatamartOwner(label) => (
                format!("as an owner of datamart {label}"),
                "declare them as an owner, or add the person in the console, change the owners there, and apply again",
            ),
            OldRight::DatamartGrant { datamart, table } => (
                format!("with a grant on {table} in datamart {datamart}"),
                "add the person in the console, remove that grant there, and apply again",
            ),
            OldRight::WiderGrants => (
                "with grants that show more than the plan did".to_owned(),
                "declare their `tables`, or add the person in the console, and apply again",
            ),
        };
        let start = format!("user {login} was in this tenant before, and came back {what}");
        let problem = if removed.contains(&Holder::User(login.clone())) {
            Diagnostic::new("old-rights", start + ", so they were removed again").hint(hint)
        } else {
            Diagnostic::new("exposed", start)
                .hint("remove them, or take that right away, in the console now")
        };
        tenant.log.fail(problem);
    }
    people.into_keys().collect()
}

pub(super) async fn delete_duplicate_groups(tenant: &mut TenantWriter<'_>) -> Result<(), Stop> {
    let labels = tenant.duplicate_groups().await?;
    let deletions = labels.into_iter().map(Write::DeleteGroup).collect();
    for deleted in send(tenant, Repair::DeleteDuplicate, deletions).await {
        let message = format!(
            "a delayed request made a second copy of {deleted}, and that copy is now deleted"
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
        .map(|w| (w.clone(), Step::Repair(repair, w)));
    let batch = tenant.send(batch.collect(), Urgency::EvenIfInterrupted);
    for sent in batch.await.unwrap_or_default() {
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
