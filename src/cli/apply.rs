//! `horus-sync apply`.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::exit::Exit;
use super::flags::Format;
use super::load::Deadline;
use super::progress::bar;
use super::survey::Scope;
use super::{output, prompt, signal};
use crate::apply::{Applier, ApplyOptions, check_secrets};
use crate::model::{Diagnostic, Loads, TenantLoads};
use crate::ops::Loader;
use crate::plan::{Plan, SavedPlan, TenantPlan};
use crate::render::diagnostics::{self, GroupedDiagnostic};
use crate::render::{self, Verb, count};

/// Show the plan, ask for confirmation, write in a safe order, and check the result
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync apply examples/retail --sandbox --yes
  horus-sync apply --plan plan.json
  horus-sync apply --removals-only --yes
  horus-sync apply --tenant 1234 --load")]
#[command(mut_arg("deadline", |deadline| deadline.requires("load")))]
pub struct Args {
    /// Do not ask for confirmation. A change that has a risk is still held
    #[arg(short, long)]
    yes: bool,
    /// Apply what `plan --out` saved, without asking. A tenant whose changes are now different is refused
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Send only the removals of people that `deleted`, `until` and `offboard` ask for
    #[arg(long, conflicts_with_all = ["load", "resend", "base"])]
    removals_only: bool,
    /// Exit with 0, not 3, if nothing is held but console edits
    #[arg(long)]
    pass_held_edits: bool,
    /// Keep each new dedicated agent's token in this folder
    #[arg(long, value_name = "DIR")]
    agent_tokens: Option<PathBuf>,
    /// Then load the tenants that are ready and were never loaded, or were just reactivated
    #[arg(long)]
    load: bool,
    #[command(flatten)]
    deadline: Deadline,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let asks = !args.yes && args.plan.is_none();
    if asks {
        prompt::require_terminal("apply")?;
    }
    let saved = args.plan.as_ref().map(|file| read_saved(file, &args.scope));
    let saved = saved.transpose()?;
    let (mut session, mut survey) = args
        .scope
        .survey(saved.as_ref(), Verb::Apply, args.removals_only)
        .await?;
    drop(saved);
    let surveyor = session.surveyor.clone();
    check_secrets(&mut survey.plan, surveyor.reader().secrets());

    let mut shown = Shown::default();
    if args.format == Format::Text || asks {
        shown.plan(&survey.plan, args.format)?;
    }
    let mut loads = Loads::default();
    let mut plan = if asks && !confirm(&mut survey.plan, args.load)? {
        survey.plan.problems.push(declined());
        survey.plan
    } else {
        if asks {
            surveyor
                .refresh(&mut survey, &bar("Reading again", "tenants"))
                .await?;
        }
        let cancel = signal::cancel_on_stop()?;
        let options = ApplyOptions {
            agent_tokens: args.agent_tokens.clone(),
            cancel: cancel.clone(),
        };
        let applier = Applier::new(&session.api, surveyor.clone(), options);
        let plan = applier.apply(survey, &bar("Applying", "writes")).await;
        if args.load {
            // A load can take hours. Neither a new agent's token nor another apply waits for it.
            session.unlock();
            shown.tell(&plan)?;
            let loader = Loader::new(&session.api, surveyor, cancel, args.deadline.get());
            loads = loader.first_loads(&plan, &bar("Loading", "loads")).await;
        }
        plan
    };
    plan.review.commit = args.scope.manifests.commit(args.format);
    plan.problems.extend(loads.problems);
    plan.warnings.extend(loads.warnings);
    session.close_into(&mut plan.problems);
    shown.tell(&plan)?;
    let loads = args.load.then_some(&loads.tenants[..]);
    print_outcome(&plan, loads, args.format)?;
    Ok(match Exit::of(&plan, false) {
        Exit::Held if args.pass_held_edits && !plan.tenants.iter().any(TenantPlan::is_stopped) => {
            Exit::Done
        }
        exit => exit,
    })
}

fn print_outcome(
    plan: &Plan,
    loads: Option<&[TenantLoads]>,
    format: Format,
) -> std::io::Result<()> {
    let wrote = plan.tenants.iter().any(|tenant| tenant.outcome.is_some());
    match (format, loads) {
        (Format::Json, Some(loads)) => {
            return output::print(|out| render::json::plan_with(out, plan, "loads", loads));
        }
        (Format::Text, _) if wrote => {
            output::print(|out| render::text::outcome(out, plan, output::context(Verb::Apply)))?
        }
        (Format::Text, _) => {}
        (Format::Json | Format::Markdown, _) => output::print_plan(plan, format, Verb::Apply)?,
    }
    match (format, loads) {
        (_, None) => Ok(()),
        (Format::Text, Some(loads)) => output::print(|out| {
            writeln!(out)?;
            render::loads::text(out, loads)
        }),
        (_, Some(loads)) => render::loads::text(&mut output::stderr(), loads),
    }
}

pub fn declined() -> Diagnostic {
    Diagnostic::new("declined", "nothing was written: the answer was no")
}

fn read_saved(file: &Path, scope: &Scope) -> anyhow::Result<SavedPlan> {
    let name = file.display();
    let json = std::fs::read(file).map_err(|error| {
        Diagnostic::new("bad-plan", format!("cannot read the plan {name}: {error}"))
    })?;
    let saved = SavedPlan::parse(&json, &scope.connection.address()?).map_err(|fault| {
        Diagnostic::new("bad-plan", format!("{name} {fault}"))
            .hint("save a new one with `plan --out`")
    });
    Ok(saved?)
}

/// Asks about the risks, then about the writes if there are any.
fn confirm(plan: &mut Plan, loads: bool) -> std::io::Result<bool> {
    writeln!(output::stderr())?;
    prompt::ask_risks(plan)?;
    match plan.tenants.iter().filter(|t| t.is_due()).count() {
        0 if loads => prompt::ask("Load the tenants that were never loaded?"),
        0 => Ok(true),
        due => prompt::ask(&format!("Apply to {}?", count(due, "tenant", "tenants"))),
    }
}

/// The warnings and problems told so far, so that those of the plan are not told again at the end.
#[derive(Default)]
pub struct Shown(HashSet<String>);

impl Shown {
    /// Unless the result is text, stdout is kept for the result alone.
    fn plan(&mut self, plan: &Plan, format: Format) -> std::io::Result<()> {
        self.tell(plan)?;
        let context = output::context(Verb::Plan);
        match format {
            Format::Text => output::print(|out| render::text::plan(out, plan, context)),
            Format::Json | Format::Markdown => {
                render::text::plan(&mut output::stderr(), plan, context)
            }
        }
    }

    pub fn tell(&mut self, plan: &Plan) -> std::io::Result<()> {
        let identity =
            |told: &GroupedDiagnostic| format!("{} {:?}", told.message(), told.diagnostic.at);
        let mut told = diagnostics::of_plan(plan);
        told.retain(|told| !self.0.contains(&identity(told)));
        self.0.extend(told.iter().map(identity));
        output::tell(&told)
    }
}
