//! Why a load did not end well, and what to do about it.

use crate::api::Fault;
use crate::model::{Diagnostic, Flow, Load, LoadJob, LoadStatus, LoadType, TenantKey};
use crate::ops::poll::GaveUp;

fn about(key: &TenantKey, code: &'static str, message: String, hint: &str) -> Box<Diagnostic> {
    Box::new(Diagnostic::new(code, message).in_tenant(key).hint(hint))
}

pub(crate) fn failure(key: &TenantKey, load: &Load) -> Box<Diagnostic> {
    let flow_logs = "read the flow's log in HorusETL; check the tenant's credentials and variables";
    let (cause, hint) = match load.progress.error_code.as_deref() {
        Some("AGENT_OFFLINE") => (
            "no ETL agent is online for the tenant, so nothing ran",
            "start the agent, and check it in HorusETL › Agentes",
        ),
        Some("AGENT_REJECTED") => (
            "the agent refused the command",
            "read the agent's log, and check that it is up to date",
        ),
        Some("FLOW_FAILED") => ("a flow failed", flow_logs),
        Some("SCHEDULE_FAILED") => ("one of the schedule's flows failed", flow_logs),
        Some("NOT_STARTED") => (
            "the agent did not begin within 2 hours",
            "check whether the agent is busy or stuck",
        ),
        Some("TIMEOUT") => (
            "it began and did not end within 24 hours",
            "load a shorter period with --flow and --context, or speed up the flow",
        ),
        _ => ("HorusBI gives no known reason", flow_logs),
    };
    let mut message = format!("{load} failed: {cause}");
    if let Some(code) = &load.progress.error_code {
        message += &format!(" ({code})");
    }
    let mut flows = load.flows.iter();
    let flow = flows.find(|flow| flow.progress.status == LoadStatus::Failed);
    match (
        flow.and_then(|f| Some((f, f.progress.message.as_ref()?))),
        &load.progress.message,
    ) {
        (Some((flow, said)), _) => message += &format!(". Flow {} says: {said}", flow.name),
        (None, Some(said)) => message += &format!(". HorusBI says: {said}"),
        (None, None) => {}
    }
    about(key, "load-failed", message, hint)
}

pub(crate) fn gave_up(key: &TenantKey, load: &Load, why: GaveUp) -> Box<Diagnostic> {
    let follow = match &load.execution {
        Some(id) => format!("follow it with `horus-sync load --tenant {key} --execution {id}`"),
        None => "watch it with `horus-sync status`, then run upgrade again to finish".to_owned(),
    };
    let when = match why {
        GaveUp::Deadline => "at the deadline",
        GaveUp::Error(error) if error.fault == Fault::Cancelled => "after the interruption",
        GaveUp::Error(error) => {
            let problem = error.cannot((format!("follow {load} in "), key));
            let is_refused = matches!(error.fault, Fault::Refused(_));
            return Box::new(problem.maybe_hint((!is_refused).then_some(follow)));
        }
    };
    let message = format!("{load} is still running {when}");
    about(key, "load-running", message, &follow)
}

pub(super) fn behind_another(key: &TenantKey, load: &Load) -> Box<Diagnostic> {
    let message = format!("{load} was not started, since an earlier run of it is still going");
    let hint = "`horus-sync status` shows that run; load again, which waits for it to end";
    about(key, "load-running", message, hint)
}

pub(super) fn too_late(key: &TenantKey, load: &Load) -> Box<Diagnostic> {
    let message = format!("{load} was not started before the deadline");
    about(key, "load-not-started", message, "give a longer --deadline")
}

/// A warning for each load that was started and cannot be followed.
pub(crate) fn unfollowed(key: &TenantKey, loads: &[Load]) -> Vec<Diagnostic> {
    let unseen = loads
        .iter()
        .filter(|l| l.progress.status == LoadStatus::Started);
    let warnings = unseen.map(|load| {
        let message = format!("the API accepted {load}, and gave no execution to follow");
        *about(
            key,
            "load-unfollowed",
            message,
            "see how it went with `horus-sync status`",
        )
    });
    warnings.collect()
}

/// The warning for a flow that is run in another way than it is made for. `Total` suits any flow.
pub(super) fn odd_context(key: &TenantKey, job: &LoadJob, flows: &[Flow]) -> Option<Diagnostic> {
    let LoadJob::Flow(id, context) = job else {
        return None;
    };
    let flow = flows.iter().find(|flow| flow.id == *id)?;
    let (own, asked) = (flow.load_type?, context.load_type);
    (asked != own && asked != LoadType::Total).then(|| {
        let (name, own, asked) = (&flow.name, own.as_str(), asked.as_str());
        let message = format!("flow {name} is made for {own} loads, and the context is {asked}");
        let hint = "check its table for missing or repeated rows; `--context Total` loads it again from the start";
        *about(key, "load-type", message, hint)
    })
}

pub(crate) fn needs_period(key: &TenantKey, load: &Load, flow: &Flow) -> Diagnostic {
    let message = format!("{load} did not work, since its flow is Temporal and may need a period");
    let hint = format!(
        "the table is empty: for each year, run `horus-sync load --tenant {key} --flow '{}' --context Temporal:Year:YYYY`",
        flow.name
    );
    *about(key, "needs-period", message, &hint)
}
