//! `horus-sync status`.

use super::exit::Exit;
use super::flags::{Manifests, PlainFormat};
use super::output;
use super::progress::bar;
use super::session::Connection;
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

/// It also works with no manifests, which only give the tenants their keys.
pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let desired = args.manifests.load();
    let session = args.connection.open_for(&args.manifests, desired)?;
    let (surveyor, patterns) = (session.surveyor.clone(), args.manifests.tenants.patterns());
    let fleet = surveyor.live_fleet(&patterns).await?;
    let (desired, mut problems) = (surveyor.desired(), fleet.problems);
    let mut warnings = session.warnings.clone();
    if !desired.tenants.is_empty() {
        // A mistake in the manifests may make a declared tenant look unmanaged.
        warnings.extend(desired.fatal.iter().chain(&desired.problems).cloned());
    }

    let mut tenants: Vec<_> = (fleet.missing.iter())
        .map(|t| TenantHealth::missing(t.key.clone(), t.spec.name.as_deref().cloned()))
        .collect();
    let progress = bar("Reading", "tenants");
    let read = async |(key, live)| health(surveyor.reader(), surveyor.receipts(), key, &live).await;
    for (mut tenant, error) in surveyor.each(fleet.tenants, &progress, read).await {
        problems.extend(error.map(|error| error.cannot(("read ", &tenant.tenant))));
        tenant.managed = desired.tenants.contains_key(&tenant.tenant);
        tenants.push(tenant);
    }
    drop(progress);
    session.close()?;
    tenants.sort_by(|a, b| (&a.tenant, a.id).cmp(&(&b.tenant, b.id)));
    problems.sort_by(|a, b| a.message.cmp(&b.message));
    output::print(|out| match args.format {
        PlainFormat::Text => render::status::text(out, &tenants),
        PlainFormat::Json => render::json::listing(out, &tenants, &problems, &warnings),
    })?;
    output::finish(&problems, &warnings)
}
