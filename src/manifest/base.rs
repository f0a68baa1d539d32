//! The manifests as they are at a Git revision or in another folder.
//!
//! Files come from Git's objects as stored: no filter or attribute runs, and the user's index and
//! work tree are not touched.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use jiff::civil::Date;

use super::files::{Folder, IGNORE_FILE, is_manifest, is_sheet};
use super::fleet;
use super::limits::{self, FILE_BYTES, FOLDER_BYTES, MIB};
use crate::model::{Desired, Diagnostic};

type Found<T> = Result<T, Box<Diagnostic>>;

/// What [`load`](super::load) would give for `path` at `rev`: a Git revision, else a folder.
///
/// A revision comes first, so that a pull request cannot add a folder of that name as its own base.
#[allow(clippy::result_large_err, reason = "called once a run")]
pub fn load_base(path: &Path, rev: &str, today: Date) -> Result<Desired, Diagnostic> {
    let file = path.file_name().filter(|_| !path.is_dir());
    let folder = match (file, path.parent()) {
        (Some(_), Some(parent)) => Path::new(".").join(parent),
        _ => path.to_owned(),
    };
    let load = |base: &Path, typed: Option<&Path>, prefix: &str| {
        let base = match file {
            Some(file) if base.is_dir() => base.join(file),
            _ => base.to_owned(),
        };
        if !base.exists() {
            return Ok(Desired::default());
        }
        let folder = Folder::open(&base, typed.unwrap_or(&base), prefix)?;
        Ok(fleet::load(&folder, today, true))
    };
    let loaded: Found<Desired> = match commit(&folder, rev) {
        Ok(commit) => check_out(&folder, &commit, rev)
            .and_then(|copy| load(copy.path(), Some(path), &format!("{rev}:"))),
        Err(_) if Path::new(rev).exists() => load(Path::new(rev), None, ""),
        Err(problem) => Err(problem),
    };
    loaded.map_err(|problem| *problem)
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).stdin(Stdio::null());
    command
}

/// What Git prints, or the first line of its complaint.
fn output(command: &mut Command) -> Result<Vec<u8>, String> {
    let output = command
        .output()
        .map_err(|error| format!("cannot run git: {error}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(complaint.lines().next().unwrap_or_default().to_owned()),
    }
}

fn commit(folder: &Path, rev: &str) -> Found<String> {
    let ask = |arguments: &[&str]| {
        let answer = output(git(folder).arg("rev-parse").args(arguments))?;
        Ok::<_, String>(String::from_utf8_lossy(&answer).trim().to_owned())
    };
    let unknown = |why: &str| {
        let message = format!("the base {rev} is neither a Git revision nor a folder{why}");
        Diagnostic::new("unknown-base", message)
    };
    let shallow = ask(&["--is-shallow-repository"]).map_err(|why| {
        unknown(&format!(" ({why})"))
            .hint("run it in a Git repository, or give a folder as the base")
    })?;
    let found = (!rev.starts_with(['-', '^']))
        .then(|| ask(&["--verify", "--quiet", &format!("{rev}^{{commit}}")]));
    if let Some(Ok(commit)) = found {
        return Ok(commit);
    }
    let hint = match (shallow == "true", rev.strip_prefix("origin/")) {
        (true, Some(branch)) if !branch.contains(['~', '^']) => {
            format!(
                "this clone is shallow: run git fetch --depth=1 origin {branch}:refs/remotes/{rev}"
            )
        }
        (true, _) => {
            "this clone is shallow: run git fetch --unshallow, or clone with full history".into()
        }
        (false, _) => {
            "give a branch, tag or commit, such as origin/main; git fetch brings new ones".into()
        }
    };
    Err(unknown("").hint(hint).into())
}

struct Blob {
    id: String,
    path: PathBuf,
    size: u64,
    is_link: bool,
}

/// The files at `commit` under `folder` that a load could read, in a temporary folder.
fn check_out(folder: &Path, commit: &str, rev: &str) -> Found<tempfile::TempDir> {
    let failed = |why: String| {
        Diagnostic::new(
            "unreadable-base",
            format!("cannot read the base {rev}: {why}"),
        )
    };
    // From a subfolder, `ls-tree` lists that folder, and nothing where the commit lacks it.
    let listing =
        output(git(folder).args(["ls-tree", "-r", "-z", "--long", commit])).map_err(failed)?;
    let mut blobs = listing
        .split(|byte| *byte == 0)
        .filter_map(blob)
        .collect_vec();
    if blobs
        .iter()
        .map(|blob| blob.size)
        .filter(|size| *size <= FILE_BYTES)
        .sum::<u64>()
        > 2 * FOLDER_BYTES
    {
        let most = 2 * FOLDER_BYTES / MIB;
        return Err(limits::exceeded(format!("the files at {rev} are over {most} MiB")).into());
    }
    // Links come last, so that no file is written through one.
    blobs.sort_by_key(|blob| blob.is_link);
    copy(folder, &blobs).map_err(|error| failed(error.to_string()).into())
}

fn blob(entry: &[u8]) -> Option<Blob> {
    let entry = String::from_utf8_lossy(entry);
    let (about, path) = entry.split_once('\t')?;
    let (mode, kind, id, size) = about.split_whitespace().collect_tuple()?;
    let (path, is_link) = (PathBuf::from(path), mode == "120000");
    let wanted = is_link || is_manifest(&path) || is_sheet(&path) || path.ends_with(IGNORE_FILE);
    let inside = path
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    (kind == "blob" && wanted && inside).then(|| Blob {
        id: id.to_owned(),
        size: size.parse().unwrap_or(0),
        path,
        is_link,
    })
}

fn copy(folder: &Path, blobs: &[Blob]) -> io::Result<tempfile::TempDir> {
    let copy = tempfile::tempdir()?;
    // Requests go through a file, so that neither side of the pipe waits for the other.
    let mut requests = tempfile::tempfile()?;
    let readable = blobs.iter().filter(|blob| blob.size <= FILE_BYTES);
    requests.write_all(
        readable
            .map(|blob| format!("{}\n", blob.id))
            .join("")
            .as_bytes(),
    )?;
    requests.rewind()?;
    for parent in blobs.iter().filter_map(|blob| blob.path.parent()).dedup() {
        fs::create_dir_all(copy.path().join(parent))?;
    }
    let mut command = git(folder);
    command.args(["cat-file", "--batch"]).stdin(requests);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let written = child.stdout.take().map_or(Ok(()), |objects| {
        let mut objects = BufReader::new(objects);
        blobs
            .iter()
            .try_for_each(|blob| write(blob, &mut objects, &copy.path().join(&blob.path)))
    });
    child.wait()?;
    written.map(|()| copy)
}

fn write(blob: &Blob, objects: &mut impl BufRead, to: &Path) -> io::Result<()> {
    if blob.size > FILE_BYTES {
        // Its size alone has it refused, as in the work tree.
        return File::create_new(to)?.set_len(blob.size);
    }
    let lacking = || io::Error::other(format!("Git lacks {}; run git fetch", blob.path.display()));
    let mut line = String::new();
    objects.read_line(&mut line)?;
    if line.trim_end() != format!("{} blob {}", blob.id, blob.size) {
        return Err(lacking());
    }
    let mut content = objects.take(blob.size);
    match blob.is_link {
        true => link(&io::read_to_string(&mut content)?, to)?,
        false => drop(io::copy(&mut content, &mut File::create_new(to)?)?),
    }
    match objects.read_line(&mut line)? {
        1 => Ok(()),
        _ => Err(lacking()),
    }
}

#[cfg(unix)]
fn link(target: &str, at: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, at)
}

/// As Git itself does where there are no links.
#[cfg(not(unix))]
fn link(target: &str, at: &Path) -> io::Result<()> {
    fs::write(at, target)
}
