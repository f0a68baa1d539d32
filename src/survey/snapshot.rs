//! Reads every tenant, and records it in the history.

use std::collections::BTreeSet;

use super::{OnProgress, Surveyor, TenantPatterns};
use crate::history::{Record, Recorded};
use crate::model::{Diagnostic, LiveTenant, TenantId, TenantKey};
use crate::observe::{Observation, ReadOptions};
use crate::plan::{Change, Kind};

#[derive(Default)]
pub struct Snapshot {
    pub tenants: Vec<Recorded>,
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// It also works with no manifests, which give the tenants their keys and say whose function
/// rights are worth a request.
pub async fn take(
    surveyor: &Surveyor,
    patterns: &TenantPatterns,
    progress: OnProgress<'_>,
) -> Result<Snapshot, Box<Diagnostic>> {
    let history = surveyor.history();
    history.save_reads()?;
    let fleet = surveyor.live_fleet(patterns).await?;
    let mut snapshot = Snapshot {
        problems: fleet.problems,
        ..Snapshot::default()
    };
    if snapshot.problems.is_empty() {
        // A tenant that is only declared is no match here.
        snapshot.problems = patterns.unmatched(fleet.tenants.iter().map(|(key, _)| key));
    }
    let lists_all = !patterns.is_explicit()
        && !surveyor.reader().has_tenant_token()
        && !fleet.tenants.iter().any(|(_, live)| live.is_unidentified());
    let listed: BTreeSet<TenantId> = fleet.tenants.iter().map(|(_, live)| live.id).collect();

    let record = async |(key, live): (TenantKey, LiveTenant)| {
        let (read, warning) = read(surveyor, &key, &live).await?;
        let save = async |record| {
            let recorded = history.record(live.id, record).await;
            recorded.map_err(|problem| problem.in_tenant(&key))
        };
        let recorded = save(Record::of_read(&key, &read)).await?;
        if !recorded.had_agreed
            && let Some(record) = first_agreement(surveyor, &key, read).await
        {
            save(record).await?;
        }
        Ok((recorded, warning))
    };
    for recorded in surveyor.each(fleet.tenants, progress, record).await {
        match recorded {
            Ok((tenant, warning)) => {
                snapshot.tenants.push(tenant);
                snapshot.warnings.extend(warning);
            }
            Err::<_, Box<Diagnostic>>(problem) => snapshot.problems.push(*problem),
        }
    }
    let known = history.ids()?.into_iter();
    for id in known.filter(|id| lists_all && !listed.contains(id)) {
        match history.record(id, Record::deleted()).await {
            Ok(tenant) if tenant.sources.is_empty() => {}
            Ok(tenant) => snapshot.tenants.push(tenant),
            Err(problem) => snapshot.problems.push(*problem),
        }
    }
    let unsaved = history.save_reads().err();
    snapshot.problems.extend(unsaved.map(|problem| *problem));
    Ok(snapshot)
}

/// It comes with a warning if it has nothing from inside the tenant.
async fn read(
    surveyor: &Surveyor,
    key: &TenantKey,
    live: &LiveTenant,
) -> Result<(Observation, Option<Diagnostic>), Box<Diagnostic>> {
    let listed_only = |why| {
        let message = (key, format!(" {why}, so its people are not recorded"));
        let warning = Diagnostic::new("snapshot-gap", message);
        Ok((Observation::unread(live.clone()), Some(warning)))
    };
    if !live.status.is_built() {
        return listed_only("has no template in place");
    }
    let declared = surveyor.desired().tenants.get(key);
    let options = ReadOptions {
        functions: declared.map_or_default(|declared| ReadOptions::of(&declared.spec).functions),
        ..ReadOptions::for_access()
    };
    match surveyor.observe(live, &options).await {
        Ok(read) => Ok((read, None)),
        Err(_) if !live.active => listed_only("is inactive and cannot be read"),
        Err(error) => Err(error
            .cannot(("read ", key, ", so it is not recorded"))
            .into()),
    }
}

/// The first agreed values of a tenant whose people are just as its manifest says. Where anything
/// differs, only an `apply`, with its `--base`, can tell which side has moved.
async fn first_agreement(
    surveyor: &Surveyor,
    key: &TenantKey,
    mut read: Observation,
) -> Option<Record> {
    let declared = surveyor.desired().tenants.get(key)?;
    if !(read.has_records && read.live.active && surveyor.desired().fatal.is_empty()) {
        return None;
    }
    if !declared.spec.credentials.is_empty() {
        read.records.credentials = surveyor.reader().credentials(&read.live).await.ok()?;
    }
    let (mut plan, read) = surveyor.plan_tenant(declared, read, false).await;
    let is_of_people = |c: &Change| matches!(c.kind, Kind::User | Kind::Group | Kind::Datamart);
    let agrees = plan.agreed.is_some() && !plan.changes.iter().any(is_of_people);
    agrees.then(|| Surveyor::record_of(&mut plan, &read))
}
