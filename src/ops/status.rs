//! Reads how a tenant stands: its state, what it waits for and its tables' last loads.

use crate::api::{Error, Reader};
use crate::model::{
    Failure, LiveTenant, LoadStatus, Name, TableLoad, TenantHealth, TenantKey, TenantState,
    TenantStatus,
};
use crate::observe::TenantRecords;
use crate::receipts::Receipts;

/// What the tenant list already says, and the error if the rest cannot be read.
pub async fn health(
    reader: &Reader,
    receipts: &Receipts,
    key: TenantKey,
    live: &LiveTenant,
) -> (TenantHealth, Option<Error>) {
    let kept = receipts.of(live.id);
    let (state, detail) = state(live);
    let mut health = TenantHealth {
        id: Some(live.id),
        state,
        step: detail.step,
        error_code: detail.code,
        message: detail.message,
        execution: detail.execution,
        template: kept.template,
        upgrading: kept.upgrading.as_ref().map(|upgrade| upgrade.template),
        empty_variables: live.empty_variables().cloned().collect(),
        ..TenantHealth::missing(key, Some(live.name.clone()))
    };
    // An inactive tenant's token may be refused, and one being built has nothing to show.
    if !live.active || !live.status.is_built() {
        return (health, None);
    }
    let read = futures_util::try_join!(
        reader.complete(live),
        reader.tables(live),
        empty_credentials(reader, live)
    );
    let (live, tables, credentials) = match read {
        Ok(read) => read,
        Err(error) => return (health, Some(error)),
    };
    let catalogue = TenantRecords::catalogue(&live, tables);
    let loads = catalogue.tables.iter().map(|(label, table)| {
        let last = table.last_load.as_ref();
        TableLoad {
            table: label.clone(),
            loaded_at: last.map(|load| load.at.clone()),
            failed: last.is_some_and(|load| load.verdict() == LoadStatus::Failed),
            rows: last.and_then(|load| load.rows),
        }
    });
    health.tables = Some(loads.collect());
    health.empty_credentials = credentials;
    (health, None)
}

fn state(live: &LiveTenant) -> (TenantState, Failure) {
    let mut detail = Failure::default();
    let state = match &live.status {
        _ if !live.active => TenantState::Inactive,
        TenantStatus::Ready => TenantState::Ready,
        TenantStatus::AwaitingCredentials(_) => TenantState::AwaitingCredentials,
        TenantStatus::Provisioning { step } => {
            detail.step.clone_from(step);
            TenantState::Provisioning
        }
        TenantStatus::Loading { execution } => {
            detail.execution.clone_from(execution);
            TenantState::Loading
        }
        TenantStatus::BuildFailed(failure) => {
            return (TenantState::TemplateFailed, failure.clone());
        }
        TenantStatus::LoadFailed(failure) => return (TenantState::LoadFailed, failure.clone()),
        TenantStatus::Other(word) => TenantState::Other(word.clone()),
    };
    (state, detail)
}

/// It costs a request only where another status hides `awaiting_credentials`.
pub(crate) async fn empty_credentials(
    reader: &Reader,
    live: &LiveTenant,
) -> Result<Vec<Name>, Error> {
    let mut names = match &live.status {
        TenantStatus::Ready | TenantStatus::Loading { .. } => Vec::new(),
        TenantStatus::AwaitingCredentials(names) => names.clone(),
        _ => {
            let all = reader.credentials(live).await?.into_iter();
            let empty = all.filter(|(_, credential)| !credential.filled);
            empty.map(|(name, _)| name).collect()
        }
    };
    names.sort();
    Ok(names)
}
