//! Records in the history how a tenant's writes have left it.

use std::time::Duration;

use foldhash::HashSet;

use super::log::Destination;
use crate::history::{Record, SettingChange};
use crate::model::{Diagnostic, LiveTenant, TenantKey, Write, fold};
use crate::observe::{Observation, ReadOptions};
use crate::plan::{BringUp, Change, Finish, Kind, Outcome, Step, TenantPlan, WriteResult};
use crate::survey::Surveyor;

/// A run that has failed does not wait long for one more read. The next run's read tells the same.
const LAST_READ: Duration = Duration::from_secs(3);

/// With `was_read_back`, the observation and the plan's agreed values come from after the writes.
pub(super) async fn record_result(
    surveyor: &Surveyor,
    plan: &mut TenantPlan,
    to: &mut Destination<'_>,
    was_read_back: bool,
) -> Result<(), Box<Diagnostic>> {
    let (key, observation, outcome) = (&plan.key, &mut *to.observation, to.log.outcome());
    let did = |finish| (outcome.steps(WriteResult::Done)).any(|step| *step == Step::Finish(finish));
    observation.live.active &= !did(Finish::Deactivate);
    let mut record = if did(Finish::Delete) {
        Record::deleted()
    } else if was_read_back || drop_removed(observation, outcome) {
        Record::of_read(key, observation)
    } else {
        let read = read_once_more(surveyor, key, &observation.live).await;
        read.unwrap_or_else(|| Record::of(key, &observation.live, None))
    };
    record.settings = settings(&plan.changes, outcome);
    record.agreed = plan.agreed.take().filter(|_| was_read_back);
    record.finished = record.agreed.is_some();
    record.may_lag = !was_read_back;
    let recorded = surveyor.history().record(observation.live.id, record);
    recorded.await.map(drop)
}

/// For a tenant whose writes stopped half-way, so that nobody knows what it holds.
pub(crate) async fn read_once_more(
    surveyor: &Surveyor,
    key: &TenantKey,
    live: &LiveTenant,
) -> Option<Record> {
    let options = ReadOptions::for_access();
    let read = tokio::time::timeout(LAST_READ, surveyor.observe(live, &options)).await;
    let mut record = Record::of_read(key, &read.ok()?.ok()?);
    record.may_lag = true;
    Some(record)
}

/// If people's access got no write but removals that were done, the first read without those people
/// is as good as a new one. It returns whether that is so.
fn drop_removed(observation: &mut Observation, outcome: &Outcome) -> bool {
    let users = &mut observation.contents.state.users;
    outcome.0.iter().all(|write| match &write.step {
        Step::Write(Write::RemoveUser(login)) if write.result == WriteResult::Done => {
            users.remove(login);
            true
        }
        Step::Write(_) | Step::Trial(_) | Step::InvalidGrant(_) | Step::Repair(..) => false,
        _ => true,
    })
}

/// The changes to variables and credentials that were sent.
fn settings(changes: &[Change], outcome: &Outcome) -> Vec<SettingChange> {
    let (mut sent_variables, mut credentials) = (false, HashSet::default());
    for step in outcome.steps(WriteResult::Done) {
        match step {
            Step::BringUp(BringUp::Create(_)) => sent_variables = true,
            Step::Update(update) => sent_variables |= update.variables.is_some(),
            Step::Credential(write) => {
                credentials.extend([&write.name, &write.label].map(|name| fold(name.as_str())));
            }
            _ => {}
        }
    }
    let sent = changes.iter().filter(|change| match change.kind {
        Kind::Variable => sent_variables,
        Kind::Credential => credentials.contains(&fold(change.name.as_str())),
        _ => false,
    });
    let settings = sent.map(|change| SettingChange {
        action: change.action,
        kind: change.kind,
        name: change.name.clone(),
    });
    settings.collect()
}
