//! `horus-sync history`.

use super::access::AuditFormat;
use super::exit::Exit;
use super::flags::Manifests;
use super::output;
use super::session::Connection;
use crate::history::{EventFilter, When};
use crate::model::Pattern;
use crate::render::history as render;
use crate::survey::past::{self, Timeline};

/// Show what changed and when, where each change came from, and who saw more or less. This needs no token
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync history --user ana.souza@lojaexemplo.com.br
  horus-sync history --tenant 1234 --since 2027-03-01 --format csv > march.csv")]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// Only what concerns this person. Can be a pattern such as 'ana@*'
    #[arg(long, value_name = "LOGIN")]
    user: Option<Pattern>,
    /// Only from this time on: an RFC 3339 time, or the start of a UTC date
    #[arg(long, value_name = "WHEN")]
    since: Option<When>,
    /// How to print the events
    #[arg(long, value_enum, default_value_t = AuditFormat::Text)]
    pub format: AuditFormat,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let history = args.connection.history(args.manifests.existing_folder()?)?;
    let (desired, patterns) = (args.manifests.load(), args.manifests.tenants.patterns());
    let filter = EventFilter {
        user: args.user.as_ref(),
        since: args.since.map(When::start),
    };
    let Timeline {
        events,
        problems,
        warnings,
    } = past::timeline(&history, &desired, &patterns, filter)?;
    output::print(|out| match args.format {
        AuditFormat::Text => render::text(out, &events, args.user.is_some()),
        AuditFormat::Json => render::json(out, &events, &problems, &warnings),
        AuditFormat::Csv => render::csv(out, &events),
    })?;
    Ok(output::finish(&problems, &warnings)?.leaving(events))
}
