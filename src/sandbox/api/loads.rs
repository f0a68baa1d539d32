//! Starting loads and following them. A start answers 200 whatever becomes of the load.

use jiff::civil::Date;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{self, Outcome, Refusal};
use super::{Scope, time};
use crate::sandbox::options::Quirk;
use crate::sandbox::state::{Ending, Execution, Id, Job, LoadError, after};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunSchedule {
    schedule_id: Id,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunFlow {
    flow_id: Id,
    context: String,
}

#[derive(Deserialize)]
pub struct Reload {
    items: Vec<ReloadItem>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReloadItem {
    token_id: Id,
    #[serde(flatten)]
    run: RunFlow,
}

impl RunFlow {
    fn check(&self, scope: &Scope) -> Result<(), Refusal> {
        let missing = || Refusal::not_found("FLOW_NOT_FOUND", "Flow não encontrado");
        let flow = scope
            .tenant
            .catalog
            .flow(self.flow_id)
            .ok_or_else(missing)?;
        let needs_period = flow.load_type == "Temporal" && scope.env.has(Quirk::PeriodRequired);
        let known = match self.context.split(':').collect::<Vec<_>>()[..] {
            ["Total" | "Incremental"] => !needs_period,
            ["Temporal", "Days" | "Future", days] => days.parse::<u32>().is_ok(),
            ["Temporal", "Year", year] => year.len() == 4 && year.parse::<u16>().is_ok(),
            ["Temporal", "Month", month] => {
                month.len() == 7 && Date::strptime("%d-%m-%Y", format!("01-{month}")).is_ok()
            }
            _ => false,
        };
        if known {
            Ok(())
        } else {
            Err(Refusal::invalid("context inválido"))
        }
    }

    fn start(&self, scope: &mut Scope) -> Value {
        start(scope, Job::Flow(self.flow_id), vec![self.flow_id])
    }
}

pub fn run_schedule(mut scope: Scope, body: RunSchedule) -> Outcome {
    let missing = || Refusal::not_found("SCHEDULE_NOT_FOUND", "Schedule não encontrado");
    let flows = scope
        .tenant
        .catalog
        .schedules
        .get(&body.schedule_id)
        .ok_or_else(missing)?
        .flows
        .clone();
    reply::bare(start(&mut scope, Job::Schedule(body.schedule_id), flows))
}

pub fn run_flow(mut scope: Scope, body: RunFlow) -> Outcome {
    body.check(&scope)?;
    reply::bare(body.start(&mut scope))
}

pub fn reload(mut scope: Scope, body: Reload) -> Outcome {
    let agent = scope.tenant.agent.id;
    for item in &body.items {
        item.run.check(&scope)?;
        if item.token_id != agent {
            return Err(Refusal::invalid("tokenId inválido"));
        }
    }
    let online = scope.agent_online();
    for item in body.items.iter().filter(|_| online) {
        item.run.start(&mut scope);
    }
    // There is one result per agent, not per item, and a tenant here has one agent.
    let status = if online {
        "enqueued"
    } else {
        "skipped_offline"
    };
    let result = json!({ "tokenId": agent, "tenantId": scope.tenant.id, "status": status });
    let results = Vec::from_iter((!body.items.is_empty()).then_some(result));
    reply::bare(json!({ "success": true, "results": results }))
}

/// Starts the job unless it is already running, and returns the answer.
fn start(scope: &mut Scope, job: Job, flows: Vec<Id>) -> Value {
    let mut answer = json!({ "status": "success", "data": true });
    if let Some(open) = scope
        .tenant
        .executions
        .iter()
        .find(|run| run.job == job && !run.finished)
    {
        answer["executionId"] = open.id.as_str().into();
        answer["alreadyRunning"] = true.into();
        return answer;
    }
    let (created, length) = (scope.env.now, scope.env.options.load_time);
    let mut ends = Some(after(created, length));
    let fail = |code: &str, message: &str| {
        Some(LoadError {
            code: code.into(),
            message: message.into(),
        })
    };
    let error = if scope.agent_online() {
        match scope.tenant.next_load.take() {
            Some(Ending::Fail(error)) => Some(error),
            Some(Ending::Never) => {
                ends = None;
                None
            }
            None if scope.tenant.catalog.empty_credentials().next().is_none() => None,
            None if matches!(job, Job::Flow(_)) => {
                fail("FLOW_FAILED", "Conexão sem dados de acesso")
            }
            None => fail("SCHEDULE_FAILED", "Conexão sem dados de acesso"),
        }
    } else {
        ends = Some(created);
        fail("AGENT_OFFLINE", "Agente offline")
    };
    let id = format!("6f1c2a8e-0000-4000-8000-{:012x}", scope.ids.general.take());
    answer["executionId"] = id.as_str().into();
    let starts = after(created, length / 4);
    scope.tenant.executions.push(Execution {
        id,
        job,
        flows,
        created,
        starts,
        ends,
        error,
        finished: false,
    });
    answer
}

pub fn execution(Scope { tenant, env, .. }: Scope, id: &str) -> Outcome {
    let missing = || Refusal::not_found("EXECUTION_NOT_FOUND", "Execução não encontrada");
    let run = tenant
        .executions
        .iter()
        .find(|run| run.id == id)
        .ok_or_else(missing)?;
    let started = run.reaches_agent() && run.starts <= env.now;
    let error = run.error.as_ref().filter(|_| run.finished);
    let status = match (run.finished, started) {
        (true, _) if error.is_some() => "failed",
        (true, _) => "succeeded",
        (false, true) if env.has(Quirk::UnknownStatuses) => "extracting",
        (false, true) => "running",
        (false, false) => "queued",
    };
    let progress = json!({
        "status": status,
        "startedAt": started.then(|| time(run.starts)),
        "finishedAt": run.ends.filter(|_| run.finished).map(time),
        "errorCode": error.map(|error| &error.code),
        "message": error.map(|error| &error.message),
    });
    let flows = run.flows.iter().filter(|_| started).map(|&id| {
        let rows = tenant
            .catalog
            .flow(id)
            .filter(|_| status == "succeeded")
            .map(|flow| flow.rows);
        let mut view = progress.clone();
        view["flowId"] = id.into();
        view["errorCode"] = json!(error.map(|_| "FLOW_FAILED"));
        for count in ["rows", "rowsIn", "rowsOut"] {
            view[count] = json!(rows);
        }
        view
    });
    let (kind, schedule, flow) = match run.job {
        Job::Schedule(id) => ("schedule", Some(id), None),
        Job::Flow(id) => ("flow", None, Some(id)),
    };
    let mut view = progress.clone();
    view["executionId"] = id.into();
    view["type"] = kind.into();
    view["scheduleId"] = json!(schedule);
    view["flowId"] = json!(flow);
    view["createdAt"] = time(run.created).into();
    view["flows"] = flows.collect();
    reply::data(view)
}
