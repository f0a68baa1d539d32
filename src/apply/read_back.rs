//! Reads again what was written to, and plans again: whatever is still a change did not stick.

use futures_util::try_join;
use itertools::Itertools;

use super::log::{Destination, Stop, WriteLog};
use super::reread::{Rereads, read_again};
use super::settings::Settings;
use crate::access::some_of;
use crate::model::{
    Diagnostic, LiveTenant, Name, OverriddenDomain, TenantSpec, TenantStatus, fold,
};
use crate::observe::{Observation, Parts, ReadOptions, only_if};
use crate::plan::{Action, Change, FieldName, Kind, Steps, TenantPlan};
use crate::receipts::Edit;

/// Returns the second plan, for its problems and warnings. `stale` is what the waves wrote to since
/// it was last read, and `plan` is the one that was shown.
pub(super) async fn read_back(
    settings: &Settings<'_>,
    to: &mut Destination<'_>,
    steps: &Steps,
    mut stale: Parts,
    plan: &TenantPlan,
) -> Result<TenantPlan, Stop> {
    let (surveyor, declared) = (&settings.applier.surveyor, settings.declared);
    let (reader, options) = (surveyor.reader(), ReadOptions::of(&declared.spec));
    let was_updated = steps.update.is_some() || steps.resend_variables.is_some();
    stale.credentials = !steps.credentials.is_empty() || !steps.resend_credentials.is_empty();
    let mut rereads = Rereads::default();
    let mut again = loop {
        let Observation { live, records, .. } = &mut *to.observation;
        let read = try_join!(
            only_if(was_updated, read_again(reader, live)),
            records.read(reader, live, stale, &options.functions),
        );
        let (now, ()) = read.map_err(|e| to.log.cannot("read back what was written", &e))?;
        *live = now.unwrap_or_else(|| live.clone());
        settings.record_read_back(to);

        let unread = Observation::unread(to.observation.live.clone());
        let read = std::mem::replace(to.observation, unread);
        let mut again;
        (again, *to.observation) = surveyor.plan_tenant(declared, read, plan.preview).await;
        // Deactivation comes after this, and has a read-back of its own.
        take_field(&mut again, &FieldName::Active);
        plan.drop_waiting_from(&mut again);
        if (again.changes.is_empty() && again.problems.is_empty()) || !rereads.wait().await {
            break again;
        }
        // A part that was read since its last write may have lagged as well.
        stale.users = to.observation.has_records;
        stale.functions = to.observation.has_records;
        stale.datamarts = to.observation.records.datamarts.is_some();
    };

    let Destination {
        observation,
        recorder,
        log,
        ..
    } = to;
    if take_field(&mut again, &FieldName::Domain) {
        // Sending it again would change nothing, so later plans only warn of it.
        let shown = observation.live.domain.clone();
        let receipt = (declared.spec.domain.clone()).map(|sent| OverriddenDomain { sent, shown });
        recorder.record([Edit::Domain(receipt)]);
        log.warn(observation.live.domain_overridden());
    }
    if again.changes.is_empty() || !again.problems.is_empty() {
        return Ok(again);
    }
    let message = format!(
        "the API accepted every write, yet these still differ: {}",
        some_of(again.changes.iter().map(describe))
    );
    let hint = "run plan to see how; if they stay after another apply, tell HorusBI support";
    Err(log.fail(Diagnostic::new("read-back", message).hint(hint)))
}

/// Takes a field out of the change to the tenant itself, and returns whether it was there.
fn take_field(plan: &mut TenantPlan, name: &FieldName) -> bool {
    let mut found = false;
    plan.changes.retain_mut(|change| {
        if (change.kind, change.action) != (Kind::Tenant, Action::Update) {
            return true;
        }
        found |= change.fields.extract_if(.., |f| f.field == *name).count() > 0;
        !change.fields.is_empty()
    });
    found
}

fn describe(change: &Change) -> String {
    let (kind, name) = (change.kind.as_str(), &change.name);
    let mut fields = change.fields.iter().map(|field| &field.field).dedup();
    match change.action {
        Action::Create => format!("{kind} {name} (missing)"),
        Action::Delete => format!("{kind} {name} (still there)"),
        Action::Update | Action::Resend => format!("{kind} {name} ({})", fields.join(", ")),
    }
}

/// Warns of what a tenant that has just come up needs before it can load.
pub(super) fn warn_of_empty(spec: &TenantSpec, live: &LiveTenant, log: &mut WriteLog) {
    let mut empty = Vec::new();
    if let TenantStatus::AwaitingCredentials(names) = &live.status {
        let filled = spec.credentials.keys().map(|name| fold(name.as_str()));
        let filled = filled.collect_vec();
        let unfilled = names.iter().filter(|n| !filled.contains(&fold(n.as_str())));
        empty.extend(unfilled.map(|name| format!("credential {name}")));
    }
    let undeclared = |name: &&Name| !spec.variables.entries.contains_key(*name);
    let variables = live.empty_variables().filter(undeclared);
    empty.extend(variables.map(|name| format!("variable {name}")));
    if !empty.is_empty() {
        let message = format!("still empty: {}", empty.join(", "));
        let hint = "declare them in the manifest, or fill them in HorusETL, before a load";
        log.warn(Diagnostic::new("still-empty", message).hint(hint));
    }
}
