//! Finds the tables that a template emptied, and follows their reload.

use itertools::Itertools;

use crate::api::{Error, Reader, TableRecord};
use crate::apply::bring_up::read_again;
use crate::model::{
    AgentId, Catalogue, LastLoad, LiveTenant, Load, LoadProgress, LoadStatus, LoadType, Name,
    Reload, TenantStatus,
};
use crate::ops::poll::{GaveUp, Poller};

/// For a template whose answer is lost: adds to `reloads` every empty table that has a flow, in the
/// order in which the schedules run them. It returns the tables that may or may not hold rows. Those
/// are not reloaded, since a `Total` load would replace rows that their source may no longer have.
pub(super) async fn add_empty_tables(
    reader: &Reader,
    live: &LiveTenant,
    reloads: &mut Vec<Reload>,
) -> Result<Vec<Reload>, Error> {
    let (tables, flows, schedules) = futures_util::try_join!(
        reader.counted_tables(live),
        reader.flows(live),
        reader.schedules(live)
    )?;
    let (told, mut maybe_empty) = (reloads.len(), Vec::new());
    for flow in flows {
        let is_new = reloads.iter().all(|reload| reload.flow != flow.id);
        let Some(table) = flow.table.filter(|_| is_new) else {
            continue;
        };
        let is_empty = match tables.iter().find(|(record, _)| record.id == table) {
            Some((_, Some(rows))) => Some(*rows == 0),
            Some((record, None)) => record.was_never_loaded().then_some(true),
            // An unlisted table may feed the others, and such a flow replaces its rows at every run.
            None => (flow.load_type == Some(LoadType::Total)).then_some(true),
        };
        let reload = Reload {
            table,
            flow: flow.id,
            name: Some(flow.name),
            agent: None,
            sent_after: None,
        };
        match is_empty {
            Some(true) => reloads.push(reload),
            Some(false) => {}
            None => maybe_empty.push(reload),
        }
    }
    if reloads.len() > told {
        let schedules = schedules.iter().sorted_by_key(|s| (!s.active, s.id));
        let order = schedules.flat_map(|schedule| &schedule.flows).collect_vec();
        let place = |reload: &Reload| order.iter().position(|flow| **flow == reload.flow);
        reloads.sort_by_key(|reload| (place(reload).unwrap_or(usize::MAX), reload.flow));
    }
    Ok(maybe_empty)
}

/// What an earlier run sent may have arrived since.
pub(super) fn has_arrived(reload: &Reload, tables: &[TableRecord]) -> bool {
    progress_of(reload, tables).status == LoadStatus::Succeeded
}

/// Records what became of one item of a batch, given the agents that took their part.
pub(super) fn mark_sent(
    reload: &mut Reload,
    load: &mut Load,
    agents: &[AgentId],
    tables: &[TableRecord],
) {
    if reload.agent.is_some_and(|agent| agents.contains(&agent)) {
        let table = tables.iter().find(|table| table.id == reload.table);
        let last = table.and_then(|table| table.last_load.as_ref());
        reload.sent_after = Some(last.map(|last| last.at.clone()).unwrap_or_default());
        load.progress.status = LoadStatus::Running;
    } else {
        load.progress.status = LoadStatus::Failed;
        load.progress.error_code = Some("AGENT_OFFLINE".into());
    }
}

/// A batch has no execution, so it is followed through its tables and the tenant's status. It ends
/// at the first failure. `loads` has one item for each of `reloads`.
pub(super) async fn follow_batch(
    reader: &Reader,
    live: &LiveTenant,
    reloads: &[Reload],
    loads: &mut [Load],
    poller: Poller<'_>,
) -> Result<(), GaveUp> {
    let with = |loads: &[Load], status| loads.iter().position(|l| l.progress.status == status);
    let mut was_busy = false;
    let ended = poller.poll(async || {
        // In this order, so that the tables show whatever had ended when the status was read.
        let now = read_again(reader, live).await?;
        let tables = reader.tables(live).await?;
        let is_busy = matches!(now.status, TenantStatus::Loading { .. });
        let failure = match &now.status {
            TenantStatus::LoadFailed(failure) if now.status != live.status => Some(failure),
            _ => None,
        };
        for (reload, load) in reloads.iter().zip(&mut *loads) {
            let progress = progress_of(reload, &tables);
            // Where the table cannot tell, the tenant's status still may.
            let waits = progress.status == LoadStatus::Started && (is_busy || failure.is_some());
            if load.progress.status == LoadStatus::Running && !waits {
                load.progress = progress;
            }
        }
        was_busy |= is_busy;
        let unloaded = with(loads, LoadStatus::Failed).or(with(loads, LoadStatus::Running));
        let Some(first) = unloaded else {
            return Ok(Some(()));
        };
        // An agent takes its flows in order, and one that it refuses leaves no mark on its table.
        let is_passed = (reloads.iter().zip(&*loads).skip(first)).any(|(later, load)| {
            later.agent == reloads[first].agent && load.progress.status == LoadStatus::Succeeded
        });
        let progress = &mut loads[first].progress;
        match failure {
            Some(failure) => {
                progress.status = LoadStatus::Failed;
                progress.error_code.clone_from(&failure.code);
                progress.message.clone_from(&failure.message);
            }
            _ if !is_busy && (was_busy || is_passed) => progress.status = LoadStatus::Failed,
            _ => {}
        }
        Ok((progress.status == LoadStatus::Failed).then_some(()))
    });
    ended.await
}

pub(super) fn label(catalogue: &Catalogue, reload: &Reload) -> Name {
    let listed = catalogue
        .tables
        .iter()
        .find(|(_, table)| table.id == reload.table);
    let name = listed.map(|(label, _)| label).or(reload.name.as_ref());
    name.cloned()
        .unwrap_or_else(|| reload.table.to_string().into())
}

/// Only a load that the table did not show when the reload was sent is the reload. It is
/// `Started` where the table will never tell how it went.
fn progress_of(reload: &Reload, tables: &[TableRecord]) -> LoadProgress {
    let table = tables.iter().find(|table| table.id == reload.table);
    let last = table.and_then(|table| table.last_load.as_ref());
    let last = last.filter(|last| reload.sent_after.as_ref().is_some_and(|at| *at != last.at));
    LoadProgress {
        status: match last.map(|last| (last, last.verdict())) {
            _ if table.is_none_or(|table| !table.shows_loads) => LoadStatus::Started,
            Some((last, LoadStatus::Running)) if !is_under_way(last) => LoadStatus::Started,
            Some((_, verdict)) => verdict,
            None => LoadStatus::Running,
        },
        rows: last.and_then(|last| last.rows),
        ..LoadProgress::default()
    }
}

/// Such as "running", "carregando" or "na fila". Any other unknown word is not worth waiting on.
fn is_under_way(last: &LastLoad) -> bool {
    let status = last.status.as_deref().unwrap_or_default().to_lowercase();
    let stems = [
        "queue",
        "progress",
        "fila",
        "andamento",
        "execuç",
        "pendente",
    ];
    status.ends_with("ing") || status.ends_with("ndo") || stems.iter().any(|s| status.contains(s))
}
