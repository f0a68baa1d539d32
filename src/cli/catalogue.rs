//! `horus-sync catalogue`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use itertools::Itertools;

use super::exit::Exit;
use super::flags::Manifests;
use super::output;
use super::progress::bar;
use super::session::Connection;
use crate::manifest;
use crate::model::{CATALOGUE_FILE, Diagnostic};
use crate::render::{clean, count};
use crate::survey::products;

/// Write catalogue.yaml from the platform, so that names and types can be checked with no token
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync catalogue
  horus-sync catalogue access --tenant 1234")]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let (manifests, patterns) = (&args.manifests, args.manifests.tenants.patterns());
    manifest::check_catalogue_is_replaceable(&manifests.path, patterns.is_explicit())?;
    let desired = manifests.load();
    let old = desired.catalogue.clone();
    let session = args.connection.open_for(manifests, desired)?;
    let products = products::read(&session.surveyor, &patterns, &bar("Reading", "tenants")).await;
    session.close()?;
    let mut products = products?;
    if products.read.is_empty() && products.problems.is_empty() {
        let message = "there is no live tenant to read, so nothing was written";
        let hint = "create the tenants first, with `horus-sync apply`";
        let problem = Diagnostic::new("no-tenants", message).hint(hint);
        products.problems.push(problem);
    }
    output::tell_lists(&products.problems, &products.warnings)?;
    if products.read.is_empty() {
        return Ok(Exit::Error);
    }

    let as_listed = |key| Some((key, &old.as_ref()?.entry(key).product));
    let kept = products.kept.iter().filter_map(as_listed);
    let all = products.read.iter().chain(kept);
    let all: BTreeMap<_, _> = all.map(|(key, product)| (key.clone(), product)).collect();
    let path = manifests.folder().join(CATALOGUE_FILE);
    let (shown, text) = (output::shown(&path), manifest::catalogue_text(&all));
    let is_current = fs::read(&path).is_ok_and(|old| old == text.as_bytes());
    if !is_current {
        replace(&path, &text).with_context(|| format!("cannot write {shown}"))?;
    }
    let (shown, tenants) = (clean(&shown), count(all.len(), "tenant", "tenants"));
    let entries = count(all.values().unique().count(), "entry", "entries");
    output::print(|out| match is_current {
        true => writeln!(out, "{shown} is up to date: {tenants} in {entries}."),
        false => writeln!(out, "Wrote {shown}: {tenants} in {entries}."),
    })?;
    Ok(Exit::unless(!products.problems.is_empty()))
}

/// A run that is cut short leaves the old file whole.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
