//! `horus-sync import`.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use futures_util::{StreamExt, stream};
use itertools::Itertools;

use super::exit::Exit;
use super::flags::Selection;
use super::output;
use super::session::{Connection, Session};
use crate::manifest;
use crate::model::{Diagnostic, LiveTenant, TenantContents};
use crate::observe::{self, FunctionsOf, ReadOptions};
use crate::render::count;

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
    selection: Selection,
    /// Also write variables and credentials, except whatever looks like a secret
    #[arg(long)]
    with_values: bool,
    /// Also write each group's function rights, at one more request a group
    #[arg(long)]
    with_functions: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Default)]
struct Found {
    tenants: Vec<(LiveTenant, Option<TenantContents>)>,
    problems: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    check_free(&args.dir, [Path::new(manifest::ROOT_FILE)])?;
    let session = args.connection.open(&args.dir)?;
    let found = read(args, &session).await;
    session.close()?;
    let Found {
        tenants,
        mut problems,
        mut warnings,
    } = found?;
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
    check_free(
        &args.dir,
        export.files.iter().map(|(path, _)| path.as_path()),
    )?;
    for (path, text) in &export.files {
        let path = args.dir.join(path);
        create(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    warnings.extend(export.warnings);
    output::tell_lists(&problems, &warnings)?;
    output::print(|out| {
        let (tenants, dir) = (
            count(tenants.len(), "tenant", "tenants"),
            args.dir.display(),
        );
        writeln!(
            out,
            "Imported {tenants} into {dir}. Next: horus-sync plan {dir}"
        )
    })?;
    Ok(Exit::unless(!problems.is_empty()))
}

/// A tenant that is left out gets no file, and so stays unmanaged.
async fn read(args: &Args, session: &Session) -> anyhow::Result<Found> {
    let reader = session.api.reader();
    let listed = observe::all_tenants(&reader).await;
    let listed = listed.map_err(|error| error.cannot("list the tenants"))?;
    let keys = listed.iter().map(LiveTenant::key).collect_vec();
    let mut found = Found {
        problems: args.selection.unmatched(keys.iter()),
        warnings: session.warnings.clone(),
        ..Found::default()
    };
    if !found.problems.is_empty() {
        return Ok(found);
    }
    let selected = listed
        .into_iter()
        .filter(|live| args.selection.takes(&live.key()));
    let (built, unbuilt): (Vec<_>, Vec<_>) = selected.partition(|live| live.status.is_built());
    found.warnings.extend(unbuilt.iter().map(|live| {
        let message = format!(
            "tenant {} is not imported: its template is not in place",
            live.key()
        );
        Diagnostic::new("import-gap", message)
            .hint("import it later, or declare it with a template to repair it")
    }));

    let extras = ReadOptions {
        credentials: args.with_values,
        datamarts: true,
        functions: match args.with_functions {
            true => FunctionsOf::EveryGroup,
            false => FunctionsOf::Nobody,
        },
    };
    let without_credentials = ReadOptions {
        credentials: false,
        ..extras.clone()
    };
    let lacks_credentials = Cell::new(0);
    let reads = built.into_iter().map(async |listed| {
        let live = match reader.complete(&listed).await {
            Ok(live) => live,
            Err(error) => return (listed, Err(error)),
        };
        let read = |extras| observe::contents(&reader, &session.receipts, &live, extras);
        let contents = match read(&extras).await {
            // Older versions have no such endpoint.
            Err(error) if error.is_not_found("GET /tenant/credentials") => {
                lacks_credentials.update(|tenants| tenants + 1);
                read(&without_credentials).await
            }
            contents => contents,
        };
        (live, contents)
    });
    let mut reads = stream::iter(reads).buffer_unordered(reader.concurrency());
    while let Some((live, contents)) = reads.next().await {
        match contents {
            Err(error) if live.active => {
                let what = format!("read tenant {}, so it is not imported", live.key());
                found.problems.push(error.cannot(what));
            }
            // An inactive tenant's token may be refused.
            contents => found.tenants.push((live, contents.ok())),
        }
    }
    if lacks_credentials.get() > 0 {
        let message = format!(
            "the credentials of {} are not imported: GET /tenant/credentials answers HTTP 404",
            count(lacks_credentials.get(), "tenant", "tenants")
        );
        let warning = Diagnostic::new("import-gap", message).hint("manage them in HorusETL");
        found.warnings.push(warning);
    }
    found.problems.sort_by(|a, b| a.message.cmp(&b.message));
    Ok(found)
}

/// Every path is checked before any is written, so that a refusal leaves nothing half done.
fn check_free<'a>(dir: &Path, paths: impl IntoIterator<Item = &'a Path>) -> Result<(), Diagnostic> {
    let obstacle = |path: &Path| {
        let path = dir.join(path);
        let mut there = path
            .ancestors()
            .filter(|part| part.symlink_metadata().is_ok());
        there
            .next()
            .filter(|part| *part == path || !part.is_dir())
            .map(Path::to_owned)
    };
    let taken = paths
        .into_iter()
        .filter_map(obstacle)
        .unique()
        .collect_vec();
    let Some(first) = taken.first() else {
        return Ok(());
    };
    let others = match taken.len() - 1 {
        0 => String::new(),
        more => format!(", as well as {}", count(more, "other file", "other files")),
    };
    let message = format!(
        "{} already exists{others}, so nothing was written",
        first.display()
    );
    Err(Diagnostic::new("file-exists", message)
        .hint("import into a new folder, and move in what you want"))
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::create_new(path)?.write_all(text.as_bytes())
}
