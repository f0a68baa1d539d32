//! `horus-sync upgrade`.

use std::io::{self, Write};

use super::apply::{Shown, declined};
use super::exit::Exit;
use super::flags::{Consents, Manifests, PlainFormat};
use super::load::Deadline;
use super::progress::bar;
use super::session::{Connection, Planning};
use super::{output, prompt, signal};
use crate::render::{self, Verb, count};
use crate::upgrade::{Previewer, Upgrader, Upgrades};

/// Install the template version that the manifests name, then write the access, then reload the tables
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync upgrade --dry-run
  horus-sync upgrade --tenant 1234
  horus-sync upgrade --mirror")]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// Also remove the apps, tables and other product content that the template lacks
    #[arg(long)]
    mirror: bool,
    /// Show what would be done, and stop
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Do not ask for confirmation. A change that has a risk is still held
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    consents: Consents,
    #[command(flatten)]
    deadline: Deadline,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = PlainFormat::Text)]
    pub format: PlainFormat,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let asks = !args.yes && !args.dry_run;
    if asks {
        prompt::require_terminal("upgrade")?;
    }
    let desired = args.manifests.load();
    let selection = args.manifests.selection(&desired)?;
    let how = Planning {
        consents: args.consents.with(&desired),
        will_write: !args.dry_run,
        ..Planning::default()
    };
    let folder = args.manifests.folder();
    let session = args.connection.open(folder, desired, how)?;
    let surveyor = session.surveyor.clone();
    let previewer = Previewer::new(surveyor.clone(), args.mirror);
    let read = async || {
        let progress = bar("Reading", "tenants");
        let tenants = surveyor.locate(&selection).await?;
        previewer.preview(tenants, &progress).await
    };
    let mut upgrades = read().await?;
    upgrades.plan.warnings.extend(session.warnings.clone());

    let mut shown = Shown::default();
    shown.tell(&upgrades.plan)?;
    match args.format {
        PlainFormat::Text => output::print(|out| preview(out, &upgrades))?,
        PlainFormat::Json if asks => preview(&mut output::stderr(), &upgrades)?,
        PlainFormat::Json => {}
    }
    if asks && !confirm(&mut upgrades)? {
        upgrades.plan.problems.push(declined());
    } else if !args.dry_run {
        if asks && upgrades.due() > 0 {
            upgrades.plan.refresh(read().await?.plan);
        }
        let (cancel, progress) = (signal::cancel_on_stop()?, bar("Upgrading", "tenants"));
        let upgrader = Upgrader::new(&session.api, previewer, cancel, args.deadline.get());
        upgrader.run(&mut upgrades, &progress).await;
    }
    let (mut plan, tenants) = (upgrades.plan, upgrades.tenants);
    session.close_into(&mut plan.problems);
    shown.tell(&plan)?;
    output::print(|out| match args.format {
        PlainFormat::Text => render::upgrades::outcome(out, &plan, &tenants),
        PlainFormat::Json => render::upgrades::json(out, &plan, &tenants),
    })?;
    Ok(Exit::of(&plan, false))
}

fn preview(out: &mut impl Write, upgrades: &Upgrades) -> io::Result<()> {
    render::text::plan(out, &upgrades.plan, output::context(Verb::Plan))?;
    render::upgrades::preview(out, &upgrades.tenants)
}

/// Asks about the risks, then about the tenants if there are any.
fn confirm(upgrades: &mut Upgrades) -> io::Result<bool> {
    writeln!(output::stderr())?;
    prompt::ask_risks(&mut upgrades.plan)?;
    match upgrades.due() {
        0 => Ok(true),
        due => prompt::ask(&format!("Upgrade {}?", count(due, "tenant", "tenants"))),
    }
}
