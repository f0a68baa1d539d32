//! `horus-sync catalogue`.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;

use super::exit::Exit;
use super::flags::Manifests;
use super::output;
use super::progress::Bar;
use super::session::{Connection, Planning};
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
    let session = args
        .connection
        .open(manifests.folder(), desired, Planning::default())?;
    let bar = Bar::new("Reading", "tenants");
    let products = products::read(&session.surveyor, &patterns, &|done, total| {
        bar.set(done, total)
    })
    .await;
    drop(bar);
    session.close()?;
    let mut products = products?;
    if products.read.is_empty() && products.problems.is_empty() {
        let problem = Diagnostic::new(
            "no-tenants",
            "there is no live tenant to read, so nothing was written",
        );
        products
            .problems
            .push(problem.hint("create the tenants first, with `horus-sync apply`"));
    }
    output::tell_lists(&products.problems, &products.warnings)?;
    if products.read.is_empty() {
        return Ok(Exit::Error);
    }

    let kept = products
        .kept
        .iter()
        .filter_map(|key| Some((key, &old.as_ref()?.entry(key).product)));
    let all: BTreeMap<_, _> = products
        .read
        .iter()
        .chain(kept)
        .map(|(key, product)| (key.clone(), product))
        .collect();
    let (path, text) = (
        manifests.folder().join(CATALOGUE_FILE),
        manifest::catalogue_text(&all),
    );
    let shown = path
        .strip_prefix(".")
        .unwrap_or(&path)
        .display()
        .to_string();
    let is_current = fs::read(&path).is_ok_and(|old| old == text.as_bytes());
    if !is_current {
        replace(&path, &text).with_context(|| format!("cannot write {shown}"))?;
    }
    output::print(|out| {
        let tenants = count(all.len(), "tenant", "tenants");
        let entries = count(
            all.values().collect::<HashSet<_>>().len(),
            "entry",
            "entries",
        );
        match is_current {
            true => writeln!(
                out,
                "{} is up to date: {tenants} in {entries}.",
                clean(&shown)
            ),
            false => writeln!(out, "Wrote {}: {tenants} in {entries}.", clean(&shown)),
        }
    })?;
    Ok(Exit::unless(!products.problems.is_empty()))
}

/// A run that is cut short leaves the old file whole.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)
        .map(drop)
        .map_err(|failure| failure.error)
}
