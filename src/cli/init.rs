//! `horus-sync init`.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::ValueEnum;

use super::exit::Exit;
use super::flags::today;
use super::output;
use super::session::OWN_FOLDER;
use crate::manifest::{self, ROOT_FILE};
use crate::model::CATALOGUE_FILE;
use crate::render::clean;

const TENANT: &str = "tenants/1234.yaml";
const SCRIPT: &str = ".horus/pipeline.sh";

/// Start a repository of manifests, or add a pipeline to one. No file is overwritten
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  horus-sync init access && horus-sync apply access --sandbox\n  horus-sync init --ci github"
)]
pub struct Args {
    /// The folder to write in
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Also write a pipeline that reviews, applies, and each night removes people who have left and looks for console edits
    #[arg(long, value_enum, value_name = "HOST")]
    ci: Option<Host>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Host {
    Github,
    Gitlab,
}

impl Host {
    fn pipeline(self) -> (&'static str, &'static str) {
        match self {
            Self::Github => (
                ".github/workflows/horus-sync.yml",
                include_str!("../../examples/pipelines/github.yml"),
            ),
            Self::Gitlab => (
                ".gitlab-ci.yml",
                include_str!("../../examples/pipelines/gitlab.yml"),
            ),
        }
    }

    /// The CODEOWNERS file to use. A host reads only the first that it finds, so no second is made.
    fn owners(self, dir: &Path) -> &'static str {
        let (own, places) = match self {
            Self::Github => (
                ".github/CODEOWNERS",
                [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"],
            ),
            Self::Gitlab => (
                ".gitlab/CODEOWNERS",
                ["CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"],
            ),
        };
        let found = places.into_iter().find(|place| dir.join(place).exists());
        found.unwrap_or(own)
    }
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let dir = &args.dir;
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    // A sample tenant among real ones would be created by the next apply.
    let found = manifest::load(dir, today());
    let is_new = dir.join(ROOT_FILE).symlink_metadata().is_err()
        && found.tenants.is_empty()
        && found.problems.is_empty();
    let schema = manifest::schema();
    let mut files = Vec::new();
    if is_new {
        files.extend([
            (ROOT_FILE, include_str!("init/horus.yaml")),
            (TENANT, include_str!("init/tenant.yaml")),
            (CATALOGUE_FILE, include_str!("init/catalogue.yaml")),
            ("manifest.schema.json", &schema),
        ]);
    }
    if let Some(host) = args.ci {
        let script = include_str!("../../examples/pipelines/pipeline.sh");
        let owners = include_str!("../../examples/pipelines/CODEOWNERS");
        files.extend([host.pipeline(), (SCRIPT, script)]);
        files.push((host.owners(dir), owners));
    }
    for (file, text) in files {
        step(&dir.join(file), |path| create(path, text))?;
    }
    step(&dir.join(".gitignore"), ignore_own_folder)?;
    output::print(|out| {
        writeln!(out, "\nNext:")?;
        let mut steps = next_steps(args, is_new).into_iter().zip(1..);
        steps.try_for_each(|(step, number)| writeln!(out, "  {number}. {}", clean(&step)))
    })?;
    Ok(Exit::Done)
}

pub(super) enum FileState {
    Created,
    Extended,
    Current,
    Differs,
}

/// Writes one file and prints its line at once, so that a later failure shows what was written.
fn step(path: &Path, write: impl FnOnce(&Path) -> io::Result<FileState>) -> anyhow::Result<()> {
    let shown = output::shown(path);
    let shown = clean(&shown);
    let line = match write(path).with_context(|| format!("cannot write {shown}"))? {
        FileState::Created => format!("Created {shown}"),
        FileState::Extended => format!("Added {OWN_FOLDER}/ to {shown}"),
        FileState::Current => format!("Kept {shown}"),
        FileState::Differs => {
            format!("Kept {shown}, which differs: run init in an empty folder to compare")
        }
    };
    Ok(output::print(|out| writeln!(out, "{line}"))?)
}

fn create(path: &Path, text: &str) -> io::Result<FileState> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    // A binary built from a Windows checkout may hold CRLF, which a shell cannot run.
    let text = text.replace("\r\n", "\n");
    match File::create_new(path) {
        Ok(mut file) => file.write_all(text.as_bytes()).map(|()| FileState::Created),
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        Err(_) if fs::read(path).is_ok_and(|old| old == text.as_bytes()) => Ok(FileState::Current),
        Err(_) => Ok(FileState::Differs),
    }
}

/// Receipts and the sandbox's state hold what must not be committed.
pub(super) fn ignore_own_folder(path: &Path) -> io::Result<FileState> {
    let entry = format!("{OWN_FOLDER}/\n");
    let old = match fs::read(path) {
        Ok(old) => old,
        Err(error) if error.kind() == ErrorKind::NotFound => return create(path, &entry),
        Err(error) => return Err(error),
    };
    let old = String::from_utf8_lossy(&old);
    let is_entry = |line: &str| line.trim_end().trim_matches('/') == OWN_FOLDER;
    if old.lines().any(is_entry) {
        return Ok(FileState::Current);
    }
    let is_ended = old.is_empty() || old.ends_with('\n');
    let gap = if is_ended { "" } else { "\n" };
    write!(OpenOptions::new().append(true).open(path)?, "{gap}{entry}")?;
    Ok(FileState::Extended)
}

fn next_steps(args: &Args, is_new: bool) -> Vec<String> {
    let dir = &args.dir;
    let mut steps = Vec::new();
    if dir != Path::new(".") {
        steps.push(format!("Go to {}", dir.display()));
    }
    if is_new {
        steps.extend([
            "Try it, with no account: horus-sync apply --sandbox".into(),
            "See who sees what: horus-sync access".into(),
            format!(
                "Put your staff's domain, desks and rules in {ROOT_FILE}, and a customer of yours in place of {TENANT}"
            ),
            "Once that customer is live, replace the sample's catalogue with your product's: horus-sync catalogue".into(),
        ]);
    } else {
        steps.push("Check the manifests that are already here: horus-sync validate".into());
        if !dir.join(CATALOGUE_FILE).exists() {
            steps.push(
                "Let reviews check names and types with no token: horus-sync catalogue".into(),
            );
        }
    }
    let Some(host) = args.ci else {
        steps.push("Add a pipeline: horus-sync init --ci github (or gitlab)".into());
        return steps;
    };
    let (pipeline, owners) = (host.pipeline().0, host.owners(dir));
    steps.extend([
        format!(
            "Say where horus-sync comes from, a release or a Git address, at the top of {SCRIPT}"
        ),
        format!("Set up the host and its secrets, as the top of {pipeline} says"),
        format!("Name your team in {owners}, and require its approval on the default branch"),
    ]);
    if let Some(folder) = below_top(dir) {
        steps.push(format!(
            "Move those three files to the same paths at the top of the repository, where the host looks, and set MANIFESTS={} in {SCRIPT}",
            folder.display()
        ));
    }
    steps
}

/// The path of `dir` in its Git repository, unless it is the top or in none.
fn below_top(dir: &Path) -> Option<PathBuf> {
    let dir = dir.canonicalize().ok()?;
    let top = dir
        .ancestors()
        .find(|folder| folder.join(".git").exists())?;
    let contents = dir.strip_prefix(top).ok()?;
    (top != dir).then(|| contents.to_owned())
}
