//! `horus-sync import`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;

use super::exit::Exit;
use super::flags::TenantFlag;
use super::output;
use super::session::{Connection, Planning};
use crate::manifest;
use crate::model::{Desired, Diagnostic};
use crate::observe::{FunctionsOf, ReadOptions};
use crate::render::count;
use crate::survey::import;

/// Write manifests for the tenants that already exist; their plan is then empty
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync import access && horus-sync plan access
  horus-sync import pilot --tenant 1234 --with-values")]
pub struct Args {
    /// The folder to write into; no file in it is overwritten
    dir: PathBuf,
    #[command(flatten)]
    tenants: TenantFlag,
    /// Also write variables and credentials, except whatever looks like a secret
    #[arg(long)]
    with_values: bool,
    /// Also write each group's function rights, at one more request a group
    #[arg(long)]
    with_functions: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    check_free(&args.dir, [manifest::ROOT_FILE])?;
    let (no_manifests, how) = (Desired::default(), Planning::default());
    let session = args.connection.open(&args.dir, no_manifests, how)?;
    let options = ReadOptions {
        credentials: args.with_values,
        datamarts: true,
        functions: match args.with_functions {
            true => FunctionsOf::EveryGroup,
            false => FunctionsOf::Nobody,
        },
    };
    let imported = import::read(&session.surveyor, &args.tenants.patterns(), &options).await;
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

    let export = manifest::export(&tenants, args.with_values);
    check_free(&args.dir, export.files.iter().map(|(path, _)| path))?;
    for (path, text) in &export.files {
        let path = args.dir.join(path);
        create(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    warnings.extend(export.warnings);
    output::tell_lists(&problems, &warnings)?;
    let tenants = count(tenants.len(), "tenant", "tenants");
    let dir = args.dir.display();
    let line = format!("Imported {tenants} into {dir}. Next: horus-sync plan {dir}");
    output::print(|out| writeln!(out, "{line}"))?;
    Ok(Exit::unless(!problems.is_empty()))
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
