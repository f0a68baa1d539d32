//! `horus-sync plan`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::exit::Exit;
use super::flags::Format;
use super::output;
use super::survey::Scope;
use crate::plan::Plan;
use crate::render::{self, Verb};

/// Compare the manifests with HorusBI, and show who will see what. This writes nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync plan --tenant 1234
  horus-sync plan --base origin/main --changed --out plan.json")]
pub struct Args {
    /// Save the plan as JSON, for `apply --plan`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Exit with 2 if there are changes
    #[arg(long)]
    detailed_exitcode: bool,
    /// How to print the plan
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let planned = args.scope.survey(None, Verb::Plan, false).await;
    let planned = planned.and_then(|(session, survey)| session.close().map(|()| survey.plan));
    let (mut plan, got_a_plan) = match planned {
        Ok(plan) => (plan, true),
        Err(error) => (output::plan_of(error), false),
    };
    plan.review.commit = args.scope.manifests.commit(args.format);
    // A failure makes no file, but it replaces an older plan, which must not pass for this one.
    let out = args.out.as_ref().filter(|file| got_a_plan || file.exists());
    if let Some(Err(error)) = out.map(|file| save(&plan, file)) {
        plan.problems.extend(output::plan_of(error).problems);
    }
    match got_a_plan {
        true => output::report(&plan, args.format, Verb::Plan)?,
        false => output::report_failure(&plan, args.format, Verb::Plan)?,
    }
    Ok(Exit::of(&plan, args.detailed_exitcode).leaving(plan))
}

fn save(plan: &Plan, file: &Path) -> anyhow::Result<()> {
    let write = || -> std::io::Result<()> {
        let mut out = BufWriter::new(File::create(file)?);
        render::json::plan(&mut out, plan)?;
        out.flush()
    };
    write().with_context(|| format!("cannot save the plan in {}", file.display()))
}
