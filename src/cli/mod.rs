//! The command line: one small file per command, and one place where a result becomes an exit code.

mod access;
mod apply;
mod catalogue;
mod completions;
mod diff;
mod doctor;
mod exit;
mod flags;
mod history;
mod import;
mod init;
mod load;
mod login_url;
mod output;
mod plan;
mod progress;
mod prompt;
mod pull;
mod review;
mod sandbox;
mod schema;
mod session;
mod signal;
mod snapshot;
mod status;
mod survey;
mod upgrade;
mod validate;
mod why;

pub use self::sandbox::product as sandbox_product;
use std::process::ExitCode;

use clap::{ArgAction, Parser, Subcommand};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::exit::Exit;
use self::flags::Format;
use crate::model::Diagnostic;
use crate::render::Verb;

/// Access as code for HorusBI: see who will see what, then apply it without over-exposing anyone
#[derive(Debug, Parser)]
#[command(
    name = "horus-sync",
    version,
    max_term_width = 100,
    after_help = "\
Example:
  horus-sync init && horus-sync apply --sandbox

Environment:
  HORUS_CLIENT_TOKEN   The vendor's token, for every tenant
  HORUS_TENANT_TOKEN   One tenant's token, which reaches only that tenant
  HORUS_SECRET_NAME    The value of `{ secret: NAME }`

Exit codes:
  0 done, 1 error, 2 changes pending (with --detailed-exitcode), 3 a risk must be accepted first"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log each request to stderr, never with its body
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 900)]
    verbose: u8,
}

#[derive(Debug, Subcommand)]
enum Command {
    Validate(validate::Args),
    Plan(plan::Args),
    Apply(apply::Args),
    Diff(diff::Args),
    Access(access::Args),
    Why(why::Args),
    Review(review::Args),
    History(history::Args),
    Snapshot(snapshot::Args),
    Pull(pull::Args),
    Import(import::Args),
    Catalogue(catalogue::Args),
    Status(status::Args),
    Load(load::Args),
    Upgrade(upgrade::Args),
    LoginUrl(login_url::Args),
    Doctor(doctor::Args),
    Init(init::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    Sandbox(sandbox::Args),
}

impl Command {
    async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Validate(args) => validate::run(&args),
            Self::Plan(args) => plan::run(&args).await,
            Self::Apply(args) => apply::run(&args).await,
            Self::Diff(args) => diff::run(&args),
            Self::Access(args) => access::run(&args).await,
            Self::Why(args) => why::run(&args).await,
            Self::Review(args) => review::run(&args).await,
            Self::History(args) => history::run(&args),
            Self::Snapshot(args) => snapshot::run(&args).await,
            Self::Pull(args) => pull::run(&args).await,
            Self::Import(args) => import::run(&args).await,
            Self::Catalogue(args) => catalogue::run(&args).await,
            Self::Status(args) => status::run(&args).await,
            Self::Load(args) => load::run(&args).await,
            Self::Upgrade(args) => upgrade::run(&args).await,
            Self::LoginUrl(args) => login_url::run(&args).await,
            Self::Doctor(args) => doctor::run(&args).await,
            Self::Init(args) => init::run(&args),
            Self::Schema(_) => schema::run(),
            Self::Completions(args) => completions::run(&args),
            Self::Sandbox(args) => sandbox::run(args).await.map(|()| Exit::Done),
        }
    }

    /// How an error that ends the command is reported: a script that asked for JSON gets JSON.
    fn reports_as(&self) -> (Format, Verb) {
        match self {
            Self::Validate(args) => (args.format.into(), Verb::Diff),
            Self::Plan(args) => (args.format, Verb::Plan),
            Self::Apply(args) => (args.format, Verb::Apply),
            Self::Diff(args) => (args.format, Verb::Diff),
            Self::Pull(args) => (args.format, Verb::Diff),
            Self::Access(args) => (args.format.into(), Verb::Plan),
            Self::Why(args) => (args.format.into(), Verb::Plan),
            Self::Review(args) => (args.format.into(), Verb::Plan),
            Self::Doctor(args) => (args.format.into(), Verb::Plan),
            Self::History(args) => (args.format.into(), Verb::Plan),
            Self::Snapshot(args) => (args.format.into(), Verb::Plan),
            Self::Status(args) => (args.format.into(), Verb::Apply),
            Self::Load(args) => (args.format.into(), Verb::Apply),
            Self::Upgrade(args) => (args.format.into(), Verb::Apply),
            Self::LoginUrl(args) => (args.format.into(), Verb::Apply),
            _ => (Format::Text, Verb::Plan),
        }
    }
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage(&error).into(),
    };
    if cli.verbose > 0 {
        // Libraries log headers and bodies, so only this crate is heard.
        let log = tracing_subscriber::fmt::layer()
            .with_writer(output::stderr)
            .with_target(false);
        let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::DEBUG);
        tracing_subscriber::registry().with(log).with(own).init();
    }
    let (format, verb) = cli.command.reports_as();
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from);
    let result = runtime.and_then(|runtime| runtime.block_on(cli.command.run()));
    result
        .unwrap_or_else(|error| output::failure(error, format, verb))
        .into()
}

/// The parser's own exit code is 2, which here means "changes pending".
fn usage(error: &clap::Error) -> Exit {
    if !error.use_stderr() {
        let _ = error.print();
        return Exit::Done;
    }
    let arguments: Vec<_> = std::env::args_os().collect();
    let is_pair = |pair: &[_]| pair == ["--format", "json"];
    if arguments.contains(&"--format=json".into()) || arguments.windows(2).any(is_pair) {
        let text = error.to_string();
        let lines = text.lines().map(str::trim);
        let first_paragraph = lines.take_while(|line| !line.is_empty());
        let message = itertools::join(first_paragraph, " ").replacen("error: ", "", 1);
        let problem = Diagnostic::new("usage", message);
        return output::failure(problem.into(), Format::Json, Verb::Plan);
    }
    let _ = error.print();
    Exit::Error
}
