//! `horus-sync status`.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};

use super::exit::Exit;
use super::flags::{Manifests, PlainFormat};
use super::fleet::keyed;
use super::output;
use super::progress::Bar;
use super::session::Connection;
use crate::model::TenantHealth;
use crate::ops::condition;
use crate::{observe, render};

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
    let (desired, selection) = (args.manifests.load(), &args.manifests.selection);
    let session = args.connection.open(args.manifests.folder())?;
    let reader = session.api.reader();
    let listed = observe::all_tenants(&reader).await;
    let listed = listed.map_err(|error| error.cannot("list the tenants"))?;
    let keyed = keyed(&desired, &listed);
    let there: BTreeSet<_> = keyed.iter().map(|(key, _)| key).collect();
    // A tenant token shows no other tenant, which does not make it missing.
    let missing = desired.tenants.values().filter(|declared| {
        !declared.spec.deleted && !there.contains(&declared.key) && !reader.has_tenant_token()
    });
    let keys = there.iter().copied().chain(missing.clone().map(|t| &t.key));
    let mut problems = selection.unmatched(keys);
    let mut warnings = session.warnings.clone();
    if !desired.tenants.is_empty() {
        // They may make a declared tenant look unmanaged.
        warnings.extend(desired.fatal.iter().chain(&desired.problems).cloned());
    }

    let missing = missing.filter(|declared| selection.takes(&declared.key));
    let mut tenants: Vec<_> = missing
        .map(|t| TenantHealth::missing(t.key.clone(), t.spec.name.as_deref().cloned()))
        .collect();
    let selected: Vec<_> = keyed
        .iter()
        .filter(|(key, _)| selection.takes(key))
        .collect();
    let (bar, total) = (
        Bar::new("Reading", "tenants"),
        tenants.len() + selected.len(),
    );
    let reads = selected
        .into_iter()
        .map(|(key, live)| condition(&reader, &session.receipts, key.clone(), live));
    let mut reads = stream::iter(reads).buffer_unordered(reader.concurrency());
    while let Some((mut tenant, error)) = reads.next().await {
        let what = format!("read tenant {}", tenant.tenant);
        problems.extend(error.map(|error| error.cannot(what)));
        tenant.managed = desired.tenants.contains_key(&tenant.tenant);
        tenants.push(tenant);
        bar.set(tenants.len(), total);
    }
    drop((reads, bar));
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
