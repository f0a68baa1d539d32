//! `horus-sync load`.

use std::time::Duration;

use super::exit::Exit;
use super::flags::{Manifests, PlainFormat};
use super::progress::bar;
use super::session::Connection;
use super::{output, signal};
use crate::model::{Diagnostic, ExecutionId, LoadContext, Name};
use crate::ops::{LoadRequest, Loader};
use crate::render;

/// Start the tenants' active schedules, or one flow, and follow them to the end
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync load --tenant 1234
  horus-sync load --schedule 'Carga Histórica' --deadline 7200
  horus-sync load --flow 'Carga Resumo Financeiro' --context Temporal:Days:30")]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// Run this schedule, active or not; repeatable, and run in that order
    #[arg(long, value_name = "NAME", conflicts_with_all = ["flow", "context"])]
    schedule: Vec<Name>,
    /// Run this flow alone
    #[arg(long, value_name = "NAME", requires = "context")]
    flow: Option<Name>,
    /// What the flow loads: Total, Incremental, Temporal:Days:N, Temporal:Future:N,
    /// Temporal:Year:YYYY or Temporal:Month:MM-YYYY
    #[arg(long, requires = "flow")]
    context: Option<LoadContext>,
    /// Start nothing, and follow this execution of one tenant
    #[arg(long, value_name = "ID", conflicts_with_all = ["schedule", "flow", "context"])]
    execution: Option<ExecutionId>,
    #[command(flatten)]
    deadline: Deadline,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = PlainFormat::Text)]
    pub format: PlainFormat,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Args)]
pub struct Deadline {
    /// How long to wait for loads. After that time the command fails, and the loads continue
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = clap::value_parser!(u64).range(1..=604_800))]
    deadline: u64,
}

impl Deadline {
    pub fn get(&self) -> Duration {
        Duration::from_secs(self.deadline)
    }
}

impl Args {
    fn request(&self) -> LoadRequest {
        match (&self.execution, &self.flow, &self.context) {
            (Some(id), ..) => LoadRequest::Execution(id.clone()),
            (_, Some(flow), Some(context)) => LoadRequest::Flow(flow.clone(), context.clone()),
            _ if self.schedule.is_empty() => LoadRequest::ActiveSchedules,
            _ => LoadRequest::Schedules(self.schedule.clone()),
        }
    }
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let desired = args.manifests.load();
    let selection = args.manifests.selection(&desired)?;
    let session = args.connection.open_for(&args.manifests, desired)?;
    let surveyor = session.surveyor.clone();
    let tenants = surveyor.locate(&selection).await?;
    if args.execution.is_some() && tenants.len() != 1 {
        let problem = Diagnostic::new("usage", "an execution belongs to one tenant");
        return Err(problem.hint("choose it with --tenant KEY").into());
    }
    let cancel = signal::cancel_on_stop()?;
    let loader = Loader::new(&session.api, surveyor.clone(), cancel, args.deadline.get());
    let (request, progress) = (args.request(), bar("Loading", "loads"));
    let mut loads = loader.load(tenants, &request, &progress).await;
    drop(progress);

    loads.problems.extend(surveyor.desired().problems.clone());
    loads.warnings.extend(session.warnings.clone());
    session.close_into(&mut loads.problems);
    let (problems, warnings) = (&loads.problems, &loads.warnings);
    output::print(|out| match args.format {
        PlainFormat::Text => render::loads::text(out, &loads.tenants),
        PlainFormat::Json => render::json::listing(out, &loads.tenants, problems, warnings),
    })?;
    output::finish(problems, warnings)
}
