//! `horus-sync status`.

use super::exit::Exit;
use super::flags::{Manifests, PlainFormat};
use super::output;
use super::progress::Bar;
use super::session::{Connection, Planning};
use crate::model::TenantHealth;
use crate::ops::health;
use crate::render;

/// Show each tenant's state, what it waits for, and its last loads
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync status
  horus-sync status --tenant 1234
  horus-sync status --format json")]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = PlainFormat::Text)]
    pub format: PlainFormat,
    #[command(flatten)]
    connection: Connection,
}

/// The manifests only lend their keys, so none are needed.
pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let (folder, desired) = (args.manifests.folder(), args.manifests.load());
    let session = args.connection.open(folder, desired, Planning::default())?;
    let (surveyor, patterns) = (session.surveyor.clone(), args.manifests.tenants.patterns());
    let fleet = surveyor.live_fleet(&patterns).await?;
    let (desired, mut problems) = (surveyor.desired(), fleet.problems);
    let mut warnings = session.warnings.clone();
    if !desired.tenants.is_empty() {
        // They may make a declared tenant look unmanaged.
        warnings.extend(desired.fatal.iter().chain(&desired.problems).cloned());
    }

    let mut tenants: Vec<_> = (fleet.missing.iter())
        .map(|t| TenantHealth::missing(t.key.clone(), t.spec.name.as_deref().cloned()))
        .collect();
    let bar = Bar::new("Reading", "tenants");
    let progress = |done, total| bar.set(done, total);
    let read = async |(key, live)| health(surveyor.reader(), surveyor.receipts(), key, &live).await;
    for (mut tenant, error) in surveyor.each(fleet.tenants, &progress, read).await {
        problems.extend(error.map(|error| error.cannot(("read ", &tenant.tenant))));
        tenant.managed = desired.tenants.contains_key(&tenant.tenant);
        tenants.push(tenant);
    }
    drop(bar);
    session.close()?;
    tenants.sort_by(|a, b| (&a.tenant, a.id).cmp(&(&b.tenant, b.id)));
    problems.sort_by(|a, b| a.message.cmp(&b.message));
    output::print(|out| match args.format {
        PlainFormat::Text => render::status::text(out, &tenants),
        PlainFormat::Json => render::status::json(out, &tenants, &problems, &warnings),
    })?;
    output::tell_lists(&problems, &warnings)?;
    Ok(Exit::unless(!problems.is_empty()))
}
