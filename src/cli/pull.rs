//! `horus-sync pull`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;

use super::exit::Exit;
use super::flags::{Format, Manifests, today};
use super::output::{self, Stopped};
use super::progress::bar;
use super::session::{Connection, Planning, Session};
use crate::history::When;
use crate::manifest::{self, Revised};
use crate::model::{Desired, Pattern};
use crate::plan::{Plan, offline};
use crate::pull::{self, Options, Scope, Wanted};
use crate::render::{Verb, diagnostics};
use crate::survey::Leavers;

/// Edit the manifests so that they say what was changed in HorusBI's console
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync pull --dry-run
  horus-sync pull --tenant 1234 --user 'carla@*'
  horus-sync pull --tenant 1234 --at 2027-01-09
  horus-sync pull --decisions decisoes-1234.csv")]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// Only the people whose login matches; repeatable
    #[arg(long = "user", value_name = "GLOB")]
    users: Vec<Pattern>,
    /// Only the groups whose name matches; repeatable
    #[arg(long = "group", value_name = "GLOB")]
    groups: Vec<Pattern>,
    /// Take the state at this time from the history: a UTC date, or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    at: Option<When>,
    /// List the console edits that apply would hold, and do not pull them
    #[arg(long, conflicts_with = "at")]
    skip_held: bool,
    /// Take the removals in an access review's CSV file, and keep the file under reviews/
    #[arg(long, value_name = "FILE", conflicts_with_all = ["users", "groups", "at", "skip_held"])]
    decisions: Option<PathBuf>,
    /// Show the result, and write no file
    #[arg(long)]
    dry_run: bool,
    /// How to print what the edits change
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let (path, desired) = (&args.manifests.path, args.manifests.load());
    let (session, wanted) = match &args.decisions {
        Some(file) => args.read_decisions(file, desired).await?,
        None => args.read_edits(desired).await?,
    };
    let (surveyor, warnings) = (session.surveyor.clone(), session.warnings.clone());
    session.close()?;
    let before = surveyor.desired();
    let Revised {
        files,
        result,
        problems,
    } = manifest::revise(path, before, &wanted.tenants, today())?;
    let problems = [wanted.problems, problems].concat();
    // The kept file must not say that someone was removed who was not.
    if args.decisions.is_some() && !problems.is_empty() {
        return Err(Stopped::new(before, [], problems).into());
    }

    let verb = if args.dry_run { "Would edit" } else { "Edited" };
    let mut lines = files
        .iter()
        .map(|file| format!("{verb} {}", file.label))
        .collect_vec();
    if files.is_empty() {
        lines.push(match problems.is_empty() {
            true => "Nothing to pull.".into(),
            false => "No file was edited.".into(),
        });
    }
    if !args.dry_run {
        manifest::save(&files)?;
    }
    if let Some(file) = args.decisions.as_ref().filter(|_| !args.dry_run) {
        let kept = manifest::keep_decisions(file, path, today());
        let kept = kept.with_context(|| format!("cannot copy {} into reviews/", file.display()))?;
        lines.push(format!("Kept the decisions as {}", output::shown(&kept)));
    }

    let mut plan = match &result {
        Some((keys, after)) => {
            let consents = after.allow.iter().map(|consent| consent.value.clone());
            offline::diff(
                before,
                after,
                &keys.iter().collect_vec(),
                &consents.collect_vec(),
                today(),
            )
        }
        None => Plan {
            problems: before.problems.clone(),
            ..Plan::default()
        },
    };
    plan.problems.extend(problems);
    plan.warnings.extend([warnings, wanted.warnings].concat());
    report(&plan, &lines, args.format, result.is_some())?;
    Ok(Exit::unless(plan.has_problems()).leaving((plan, result, surveyor, wanted.tenants)))
}

impl Args {
    async fn read_edits(&self, desired: Desired) -> anyhow::Result<(Session, Wanted)> {
        let selection = self.manifests.selection(&desired)?;
        let how = Planning {
            consents: desired
                .allow
                .iter()
                .map(|consent| consent.value.clone())
                .collect(),
            keeps_states: true,
            ..Planning::default()
        };
        let session = self
            .connection
            .open(self.manifests.folder(), desired, how)?;
        let progress = bar("Reading", "tenants");
        let survey = session
            .surveyor
            .survey(&selection, &Leavers::default(), &progress)
            .await?;
        let options = Options {
            scope: Scope {
                users: self.users.clone(),
                groups: self.groups.clone(),
            },
            at: self.at,
            skip_held: self.skip_held,
        };
        let wanted = pull::wanted(&session.surveyor, &survey, &options);
        // Freeing a fleet's data takes time, and the process ends soon.
        std::mem::forget(survey);
        Ok((session, wanted))
    }

    async fn read_decisions(
        &self,
        file: &Path,
        desired: Desired,
    ) -> anyhow::Result<(Session, Wanted)> {
        self.manifests.selection(&desired)?;
        let rows = manifest::read_decisions(file, &desired, today());
        let mut rows = rows.map_err(|problems| Stopped::new(&desired, [], problems))?;
        let patterns = self.manifests.tenants.patterns();
        rows.retain(|row| patterns.takes(&row.tenant));
        let session = self.connection.open_for(&self.manifests, desired)?;
        let wanted = pull::decided(&session.surveyor, &rows, &bar("Reading", "tenants")).await?;
        Ok((session, wanted))
    }
}

/// Where a program reads the report, the `lines` on the files go to stderr.
fn report(plan: &Plan, lines: &[String], format: Format, has_diff: bool) -> std::io::Result<()> {
    output::tell(&diagnostics::of_plan(plan))?;
    let lines = lines.iter().format("\n");
    match format {
        Format::Text if has_diff => output::print(|out| writeln!(out, "{lines}\n"))?,
        Format::Text => return output::print(|out| writeln!(out, "{lines}")),
        Format::Json | Format::Markdown => writeln!(output::stderr(), "{lines}")?,
    }
    output::print_plan(plan, format, Verb::Diff)?;
    let mut told = plan.problems.iter().chain(&plan.warnings);
    if format == Format::Markdown && told.any(pull::is_left_out) {
        // A pipeline looks for this line, to keep its pull request open though no file has changed.
        output::print(|out| writeln!(out, "\n<!-- horus-sync: held -->"))?;
    }
    Ok(())
}
