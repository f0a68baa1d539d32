//! Schedules, flows and executions.

use jiff::SignedDuration;
use jiff::civil::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{number, scalar};
use crate::api::TableRecord;
use crate::api::redact::Redactor;
use crate::model::{
    self, FlowId, LoadContext, LoadProgress, LoadStatus, LoadType, Name, ScheduleId, Started,
    TableId, Trigger,
};

#[derive(Deserialize)]
pub struct Schedule {
    id: ScheduleId,
    nome: Name,
    ativo: bool,
    flows: Option<Vec<ScheduledFlow>>,
    #[serde(default)]
    triggers: Value,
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
            triggers: match schedule.triggers.as_array() {
                Some(triggers) => triggers.iter().map(trigger).collect(),
                None => vec![Trigger::Unknown],
            },
        }
    }
}

/// Only a timer's fields are documented.
fn trigger(fields: &Value) -> Trigger {
    let time = |field: &str| fields[field].as_str()?.parse::<Time>().ok();
    let minutes = number(&fields["period"]).and_then(|minutes| u32::try_from(minutes).ok());
    let period = minutes.map(|minutes| SignedDuration::from_mins(minutes.into()));
    let since = fields["start_when"].as_str().and_then(|at| at.parse().ok());
    match (fields["type"].as_str(), time("start_time"), since) {
        (Some("timer"), Some(start), _) => Trigger::Daily {
            start,
            end: time("end_time"),
            period,
        },
        (Some("timer"), None, Some(start)) => Trigger::Since { start, period },
        _ => Trigger::Unknown,
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flow {
    id: FlowId,
    nome: Name,
    table_id: Option<TableId>,
    #[serde(default, rename = "load_type")]
    load_type: Value,
}

impl From<Flow> for model::Flow {
    fn from(flow: Flow) -> Self {
        let load_type = flow.load_type.as_str().map(str::to_lowercase);
        Self {
            id: flow.id,
            name: flow.nome,
            table: flow.table_id,
            load_type: match load_type.as_deref() {
                Some("total" | "full") => Some(LoadType::Total),
                Some("incremental") => Some(LoadType::Incremental),
                Some("temporal") => Some(LoadType::Temporal),
                _ => None,
            },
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
    #[serde(flatten)]
    table: super::table::Table,
    #[serde(default)]
    linhas: Value,
}

impl From<CountedTable> for (TableRecord, Option<u64>) {
    fn from(counted: CountedTable) -> Self {
        (counted.table.into(), number(&counted.linhas))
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
