//! Reads every tenant, and records it in the history.

use std::collections::BTreeSet;

use super::{OnProgress, Surveyor, TenantPatterns};
use crate::history::{Record, Recorded};
use crate::model::{Diagnostic, LiveTenant, TenantId, TenantKey};
use crate::observe::ReadOptions;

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
        let (record, warning) = read(surveyor, &key, &live).await?;
        let recorded = history.record(live.id, record).await;
        Ok((
            recorded.map_err(|problem| problem.in_tenant(&key))?,
            warning,
        ))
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

/// The record, with a warning if it has nothing from inside the tenant.
async fn read(
    surveyor: &Surveyor,
    key: &TenantKey,
    live: &LiveTenant,
) -> Result<(Record, Option<Diagnostic>), Box<Diagnostic>> {
    let listed_only = |why| {
        let message = (key, format!(" {why}, so its people are not recorded"));
        let warning = Diagnostic::new("snapshot-gap", message);
        Ok((Record::of(key, live, None), Some(warning)))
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
        Ok(read) => Ok((Record::of_read(key, &read), None)),
        Err(_) if !live.active => listed_only("is inactive and cannot be read"),
        Err(error) => Err(error
            .cannot(("read ", key, ", so it is not recorded"))
            .into()),
    }
}
