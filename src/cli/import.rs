//! `horus-sync import`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;

use super::exit::Exit;
use super::flags::{TenantFlag, today};
use super::init::ignore_own_folder;
use super::output;
use super::session::{Connection, Planning};
use crate::manifest::{self, Export, ExportOptions};
use crate::model::{Desired, Diagnostic, TenantSpec};
use crate::observe::{FunctionsOf, ReadOptions};
use crate::render::{self, clean, count};
use crate::survey::import;

/// Write manifests for the tenants that already exist. What they have in common goes into blueprints
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync import access && horus-sync plan access
  horus-sync import pilot --tenant 1234 --with-values")]
pub struct Args {
    /// The folder to write into; if it has manifests, only the tenants that they lack are added
    dir: PathBuf,
    #[command(flatten)]
    tenants: TenantFlag,
    /// Also write variables and credentials, except whatever looks like a secret
    #[arg(long)]
    with_values: bool,
    /// Also write each group's function rights. This costs one more request for each group
    #[arg(long)]
    with_functions: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let existing = manifest::has_manifests(&args.dir).then(|| manifest::load(&args.dir, today()));
    let desired = existing.clone().unwrap_or_default();
    // A file that cannot be read may hold any tenant, which would then be declared twice.
    let mut unread = [&desired.fatal[..], &desired.problems].concat();
    if !unread.is_empty() {
        let dir = args.dir.display();
        let message = format!(
            "{dir} already exists, and its manifests cannot be read, so nothing was written"
        );
        unread.push(
            Diagnostic::new("file-exists", message)
                .hint("correct them, or import into a new folder"),
        );
        output::tell_lists(&unread, &[])?;
        return Ok(Exit::Error);
    }
    // A blueprint may write these, and a tenant can only be fitted to it if they are read.
    let has_credentials = specs(&desired).any(|spec| !spec.credentials.is_empty());
    let mut groups = specs(&desired).flat_map(|spec| spec.groups.present());
    let has_functions = groups.any(|(_, group)| group.functions.is_some());
    drop(groups);
    let session = args
        .connection
        .open(&args.dir, desired, Planning::default())?;
    let options = ReadOptions {
        credentials: args.with_values || has_credentials,
        datamarts: true,
        functions: match args.with_functions || has_functions {
            true => FunctionsOf::EveryGroup,
            false => FunctionsOf::Nobody,
        },
    };
    let (none, patterns) = (Desired::default(), args.tenants.patterns());
    let managed = existing.as_ref().unwrap_or(&none);
    let imported = import::read(&session.surveyor, managed, &patterns, &options).await;
    let mut warnings = session.warnings.clone();
    session.close()?;
    let imported = imported?;
    let (tenants, mut problems) = (imported.tenants, imported.problems);
    warnings.extend(imported.warnings);
    if imported.without_credentials > 0 {
        let message = format!(
            "the credentials of {} are not imported: GET /tenant/credentials answers HTTP 404",
            count(imported.without_credentials, "tenant", "tenants")
        );
        warnings.push(Diagnostic::new("import-gap", message).hint("manage them in HorusETL"));
    }
    if tenants.is_empty() && problems.is_empty() && imported.managed > 0 {
        output::tell_lists(&[], &warnings)?;
        let (dir, managed) = (
            args.dir.display(),
            count(imported.managed, "tenant", "tenants"),
        );
        output::print(|out| {
            writeln!(
                out,
                "There is no tenant to add: {dir} has {managed} already."
            )
        })?;
        return Ok(Exit::unless(false));
    }
    if tenants.is_empty() {
        if problems.is_empty() {
            let problem = Diagnostic::new("no-tenants", "there is no tenant to import");
            problems.push(problem.hint(match args.connection.sandbox {
                true => format!(
                    "the sandbox of {} is empty; to import from another, serve it with `horus-sync sandbox --state FILE`",
                    args.dir.display()
                ),
                false => "start with horus-sync init".to_owned(),
            }));
        }
        output::tell_lists(&problems, &warnings)?;
        return Ok(Exit::Error);
    }

    let options = ExportOptions {
        folder: &args.dir,
        existing: existing.as_ref(),
        with_values: args.with_values,
        with_functions: args.with_functions,
        today: today(),
    };
    check_free(&args.dir, existing.is_none().then_some(manifest::ROOT_FILE))?;
    let mut export = manifest::export(&tenants, &options)?;
    problems.append(&mut export.problems);
    if export.tenants == 0 {
        output::tell_lists(&problems, &warnings)?;
        return Ok(Exit::Error);
    }
    check_free(&args.dir, export.files.iter().map(|(path, _)| path))?;
    for (path, text) in &export.files {
        let path = args.dir.join(path);
        create(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    if existing.is_none() {
        let path = args.dir.join(".gitignore");
        ignore_own_folder(&path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    warnings.append(&mut export.warnings);
    output::tell_lists(&problems, &warnings)?;
    let has_catalogue = existing.is_some_and(|desired| desired.catalogue.is_some());
    output::print(|out| summary(out, &export, &args.dir, has_catalogue))?;
    Ok(Exit::unless(!problems.is_empty()))
}

fn specs(desired: &Desired) -> impl Iterator<Item = &TenantSpec> {
    desired.tenants.values().map(|tenant| &*tenant.spec)
}

/// `has_catalogue` says that the folder had one already, which lacks the new tenants.
fn summary(
    out: &mut impl Write,
    export: &Export,
    dir: &Path,
    has_catalogue: bool,
) -> std::io::Result<()> {
    let (tenants, dir) = (count(export.tenants, "tenant", "tenants"), dir.display());
    let first = match has_catalogue {
        true => format!("horus-sync catalogue {dir} && "),
        false => String::new(),
    };
    writeln!(out, "Imported {tenants} into {dir}")?;
    for (name, tenants) in &export.blueprints {
        let tenants = count(*tenants, "tenant extends", "tenants extend");
        writeln!(out, "  {tenants} the blueprint {}.", clean(name))?;
    }
    writeln!(out, "Next: {first}horus-sync plan {dir}")?;
    render::outliers::text(out, &export.outliers)
}

/// Every path is checked before any is written, so that a refusal leaves nothing half done.
fn check_free(dir: &Path, paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<(), Diagnostic> {
    let obstacle = |path: PathBuf| {
        let there = path.ancestors().find(|at| at.symlink_metadata().is_ok())?;
        (there == path || !there.is_dir()).then(|| there.to_owned())
    };
    let paths = paths.into_iter().map(|path| dir.join(path));
    let taken = paths.filter_map(obstacle).unique().collect_vec();
    let Some(first) = taken.first() else {
        return Ok(());
    };
    let others = match taken.len() - 1 {
        0 => String::new(),
        more => format!(", as well as {}", count(more, "other file", "other files")),
    };
    let first = first.display();
    let message = format!("{first} already exists{others}, so nothing was written");
    let hint = "import into a new folder, and move in what you want";
    Err(Diagnostic::new("file-exists", message).hint(hint))
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::create_new(path)?.write_all(text.as_bytes())
}
