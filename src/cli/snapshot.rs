//! `horus-sync snapshot`.

use super::exit::Exit;
use super::flags::{Manifests, PlainFormat};
use super::output;
use super::progress::bar;
use super::session::{Connection, Planning};
use crate::render;
use crate::survey::snapshot::{self, Snapshot};

/// Read every tenant, even those in no manifest, and record what changed in the history
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync snapshot
  horus-sync snapshot --tenant 1234")]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = PlainFormat::Text)]
    pub format: PlainFormat,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let (manifests, patterns) = (&args.manifests, args.manifests.tenants.patterns());
    // It waits for a running apply, whose writes it would see half-way.
    let how = Planning {
        will_write: true,
        ..Planning::default()
    };
    let session = (args.connection).open(manifests.existing_folder()?, manifests.load(), how)?;
    let Snapshot {
        tenants,
        mut problems,
        mut warnings,
    } = snapshot::take(&session.surveyor, &patterns, &bar("Reading", "tenants")).await?;
    warnings.splice(..0, session.warnings.clone());
    session.close_into(&mut problems);
    output::print(|out| match args.format {
        PlainFormat::Text => render::history::snapshot(out, &tenants),
        PlainFormat::Json => render::json::listing(out, &tenants, &problems, &warnings),
    })?;
    output::finish(&problems, &warnings)
}
