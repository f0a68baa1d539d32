//! Schedules, flows and executions.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{number, scalar};
use crate::api::redact::Redactor;
use crate::model::{
    self, FlowId, LoadContext, LoadProgress, LoadStatus, Name, ScheduleId, Started, TableId,
};

#[derive(Deserialize)]
pub struct Schedule {
    id: ScheduleId,
    nome: Name,
    ativo: bool,
    flows: Option<Vec<ScheduledFlow>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScheduledFlow {
    flow_id: FlowId,
}

impl From<Schedule> for model::Schedule {
    fn from(schedule: Schedule) -> Self {
        let steps = schedule.flows.into_iter().flatten();
        Self {
            id: schedule.id,
            name: schedule.nome,
            active: schedule.ativo,
            flows: steps.map(|step| step.flow_id).collect(),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flow {
    id: FlowId,
    nome: Name,
    table_id: Option<TableId>,
}

impl From<Flow> for model::Flow {
    fn from(flow: Flow) -> Self {
        Self {
            id: flow.id,
            name: flow.nome,
            table: flow.table_id,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunSchedule {
    pub schedule_id: ScheduleId,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunFlow<'a> {
    pub flow_id: FlowId,
    pub context: &'a LoadContext,
}

/// The load is under way once this arrives, so no part of it may fail the parse.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunAnswer {
    execution_id: Value,
    already_running: Value,
}

impl From<RunAnswer> for Started {
    fn from(answer: RunAnswer) -> Self {
        Self {
            execution: scalar(&answer.execution_id).and_then(|id| id.parse().ok()),
            already_running: answer.already_running == true,
        }
    }
}

#[derive(Deserialize)]
pub struct Execution {
    #[serde(flatten)]
    state: RunState,
    flows: Option<Vec<FlowState>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FlowState {
    flow_id: FlowId,
    #[serde(flatten)]
    state: RunState,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RunState {
    status: Value,
    finished_at: Value,
    error_code: Value,
    message: Value,
    rows: Value,
    rows_out: Value,
}

impl RunState {
    fn read(&self, redactor: &Redactor) -> LoadProgress {
        LoadProgress {
            // Whatever ends in another way than success has not loaded.
            status: match self.status.as_str() {
                Some("succeeded") => LoadStatus::Succeeded,
                Some("failed") => LoadStatus::Failed,
                _ if self.finished_at.is_null() => LoadStatus::Running,
                _ => LoadStatus::Failed,
            },
            rows: number(&self.rows_out).or(number(&self.rows)),
            error_code: self.error_code.as_str().and_then(|c| redactor.code(c)),
            message: self.message.as_str().and_then(|m| redactor.message(m)),
        }
    }
}

impl Execution {
    pub(in crate::api) fn read(&self, redactor: &Redactor) -> model::Execution {
        let flows = self.flows.iter().flatten();
        let flows: Vec<_> = flows.map(|f| (f.flow_id, f.state.read(redactor))).collect();
        let rows = flows.iter().filter_map(|(_, progress)| progress.rows);
        let progress = LoadProgress {
            rows: rows.reduce(u64::saturating_add),
            ..self.state.read(redactor)
        };
        model::Execution { progress, flows }
    }
}

#[derive(Deserialize)]
pub struct CountedTable {
    id: TableId,
    #[serde(default)]
    linhas: Value,
}

impl From<CountedTable> for (TableId, Option<u64>) {
    fn from(table: CountedTable) -> Self {
        (table.id, number(&table.linhas))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_undocumented_status_is_running_until_it_finishes_and_never_a_success() {
        let status = |json: &str| {
            let execution: Execution = serde_json::from_str(json).unwrap();
            execution.read(&Redactor(Vec::new())).progress.status
        };
        assert_eq!(status(r#"{"status":"paused"}"#), LoadStatus::Running);
        let ended = r#"{"status":"cancelled","finishedAt":"2026-10-27T14:03:40.000Z"}"#;
        assert_eq!(status(ended), LoadStatus::Failed);
    }
}
