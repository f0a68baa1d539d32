//! Reads commits through the `git` program.
//!
//! Files come from Git's objects as stored: no filter or attribute runs, and the user's index and
//! work tree are not touched.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{self, Component, Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;

use super::limits::{FILE_BYTES, FOLDER_BYTES, MIB};

/// The starts of the only variables that Git is given: those for its configuration and for
/// reaching a server. A hook sets others, which would point Git at another folder.
const KEPT_VARIABLES: [&str; 5] = [
    "GIT_CONFIG_",
    "GIT_EXEC_PATH",
    "GIT_SS",
    "GIT_ASKPASS",
    "GIT_DISCOVERY_",
];

/// A repository or a submodule.
#[derive(Clone, PartialEq)]
pub struct Repository {
    /// The top of its work tree, with links resolved.
    pub top: PathBuf,
    git_dir: PathBuf,
}

/// Every file of a commit and of its submodules, by its path from the top.
#[derive(Default)]
pub struct Tree {
    /// The files, under the repository that holds them.
    parts: Vec<(Repository, Vec<Blob>)>,
    /// The path and commit of each submodule that this clone cannot show.
    pub missing: Vec<(PathBuf, String)>,
}

struct Blob {
    id: String,
    path: PathBuf,
    is_link: bool,
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).stdin(Stdio::null());
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("GIT_") && !KEPT_VARIABLES.iter().any(|kept| text.starts_with(kept)) {
            command.env_remove(&name);
        }
    }
    command.env("GIT_OPTIONAL_LOCKS", "0");
    command
}

/// What Git prints, or the first line of its complaint.
fn output(command: &mut Command) -> Result<String, String> {
    let output = command.output();
    let output = output.map_err(|error| format!("cannot run git: {error}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim_end().into()),
        false => Err(complaint.lines().next().unwrap_or_default().to_owned()),
    }
}

impl Repository {
    /// The one that holds `folder`. `GIT_DIR` counts only for a work tree that has no `.git`.
    pub fn around(folder: &Path) -> Result<Self, String> {
        let found = |mut command: Command| {
            let answer =
                output(command.args(["rev-parse", "--show-toplevel", "--absolute-git-dir"]))?;
            let (top, git_dir) = answer.split_once('\n').unwrap_or_default();
            Ok(Self {
                top: fs::canonicalize(top).map_err(|error| error.to_string())?,
                git_dir: git_dir.into(),
            })
        };
        let given = |name| path::absolute(env::var_os(name)?).ok();
        found(git(folder)).or_else(|why: String| {
            let git_dir = given("GIT_DIR").ok_or(why)?;
            let top = given("GIT_WORK_TREE").or_else(|| env::current_dir().ok());
            let top = top.unwrap_or_default();
            found(Self { top, git_dir }.git())
        })
    }

    /// The repository that has this one as a submodule.
    pub fn parent(&self) -> Option<Self> {
        let top = output(git(&self.top).args(["rev-parse", "--show-superproject-working-tree"]));
        Self::around(Path::new(&top.ok().filter(|top| !top.is_empty())?)).ok()
    }

    fn git(&self) -> Command {
        let mut command = git(&self.top);
        command.env("GIT_DIR", &self.git_dir);
        command.env("GIT_WORK_TREE", &self.top);
        command
    }

    fn ask(&self, arguments: &[&str]) -> Option<String> {
        output(self.git().arg("rev-parse").args(arguments)).ok()
    }

    pub fn commit(&self, revision: &str) -> Option<String> {
        if revision.starts_with(['-', '^']) {
            return None;
        }
        self.ask(&["--verify", "--quiet", &format!("{revision}^{{commit}}")])
    }

    /// The author of the commit that is checked out.
    pub fn author(&self) -> Option<String> {
        let log = ["log", "-1", "--no-show-signature", "--format=%an <%ae>"];
        output(self.git().args(log)).ok()
    }

    pub fn is_shallow(&self) -> bool {
        self.ask(&["--is-shallow-repository"]).as_deref() == Some("true")
    }

    /// The commit that the index has for the submodule at `path`.
    pub fn staged(&self, path: &Path) -> Option<String> {
        self.ask(&["--verify", "--quiet", &format!(":0:{}", path.display())])
    }

    /// The files under `path` that differ from the last commit, or that it lacks, each with whether
    /// Git tracks it.
    pub fn edited(&self, path: &Path) -> Result<Vec<(PathBuf, bool)>, String> {
        let mut status = self.git();
        status.args(["--literal-pathspecs", "status", "--porcelain", "-z"]);
        status.args(["--no-renames", "--untracked-files=all", "--"]);
        let listing = output(status.arg(path))?;
        let entries = listing
            .split('\0')
            .filter_map(|entry| entry.split_at_checked(3));
        Ok(entries
            .map(|(state, file)| (file.into(), state != "?? "))
            .collect())
    }

    /// `others` are further places in which to look for a submodule's commit.
    pub fn tree(&self, commit: &str, others: &[Self]) -> Result<Tree, String> {
        let mut tree = Tree::default();
        self.list(commit, Path::new(""), others, &mut tree)?;
        Ok(tree)
    }

    fn list(
        &self,
        commit: &str,
        at: &Path,
        others: &[Self],
        tree: &mut Tree,
    ) -> Result<(), String> {
        let arguments = ["ls-tree", "-r", "-z", "--full-tree", commit];
        let listing = output(self.git().args(arguments))?;
        let mut blobs = Vec::new();
        for (about, name) in listing.split('\0').filter_map(|e| e.split_once('\t')) {
            let path = at.join(name);
            let is_inside = path.components().all(|c| matches!(c, Component::Normal(_)));
            match about.split(' ').collect_tuple().filter(|_| is_inside) {
                Some((mode, "blob", id)) => blobs.push(Blob {
                    id: id.to_owned(),
                    path,
                    is_link: mode == "120000",
                }),
                Some((_, "commit", id)) => {
                    // Git keeps a submodule that was moved or removed under its first path.
                    let homes = [
                        self.top.join(&path).join(".git"),
                        self.git_dir.join("modules").join(name),
                    ];
                    let homes = homes
                        .into_iter()
                        .chain(others.iter().map(|o| o.git_dir.clone()));
                    let mut homes = homes.filter(|home| home.exists()).map(|git_dir| Self {
                        top: self.top.clone(),
                        git_dir,
                    });
                    if !homes.any(|home| home.list(id, &path, others, tree).is_ok()) {
                        tree.missing.push((path, id.to_owned()));
                    }
                }
                _ => {}
            }
        }
        tree.parts.push((self.clone(), blobs));
        Ok(())
    }

    /// Gives `each` the size and the bytes of every blob, in order.
    fn read(
        &self,
        blobs: &[&Blob],
        mut each: impl FnMut(&Blob, u64, &mut dyn Read) -> io::Result<()>,
    ) -> io::Result<()> {
        // Requests go through a file, so that neither side of the pipe waits for the other.
        let mut requests = tempfile::tempfile()?;
        let ids = blobs.iter().map(|blob| format!("{}\n", blob.id));
        requests.write_all(ids.collect::<String>().as_bytes())?;
        requests.rewind()?;
        let mut command = self.git();
        command.args(["cat-file", "--batch"]).stdin(requests);
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        let read = child.stdout.take().map_or(Ok(()), |objects| {
            let mut objects = BufReader::new(objects);
            blobs.iter().try_for_each(|blob| {
                let path = blob.path.display();
                let lacking = || io::Error::other(format!("Git lacks {path}; run git fetch"));
                let mut line = String::new();
                objects.read_line(&mut line)?;
                let size = line.trim_end().split_once(" blob ");
                let size = size.and_then(|(_, size)| size.parse().ok());
                let size = size.ok_or_else(lacking)?;
                let mut content = objects.by_ref().take(size);
                each(blob, size, &mut content)?;
                io::copy(&mut content, &mut io::sink())?;
                let is_whole = objects.read_line(&mut line)? == 1;
                is_whole.then_some(()).ok_or_else(lacking)
            })
        });
        child.wait()?;
        read
    }
}

impl Tree {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let blobs = self.parts.iter().flat_map(|(_, blobs)| blobs);
        blobs.map(|blob| blob.path.as_path())
    }

    /// Writes the links and the `wanted` files under `folder` into the empty folder `to`.
    pub fn copy(&self, folder: &Path, wanted: fn(&Path) -> bool, to: &Path) -> io::Result<()> {
        let mut links = Vec::new();
        let mut total = 0;
        for (repository, blobs) in &self.parts {
            let blobs = blobs.iter().filter(|blob| {
                let inside = blob.path.strip_prefix(folder);
                inside.is_ok_and(|inside| blob.is_link || wanted(inside))
            });
            repository.read(&blobs.collect_vec(), |blob, size, content| {
                let inside = blob.path.strip_prefix(folder).map_err(io::Error::other)?;
                let file = to.join(inside);
                fs::create_dir_all(file.parent().unwrap_or(to))?;
                if size > FILE_BYTES {
                    // Its size alone has it refused, as in the work tree.
                    return File::create_new(file)?.set_len(size);
                }
                total += size;
                if total > 2 * FOLDER_BYTES {
                    let most = 2 * FOLDER_BYTES / MIB;
                    return Err(io::Error::other(format!("its files are over {most} MiB")));
                }
                match blob.is_link {
                    true => links.push((io::read_to_string(content)?, file)),
                    false => drop(io::copy(content, &mut File::create_new(file)?)?),
                }
                Ok(())
            })?;
        }
        // Links come last, so that no file is written through one.
        links
            .iter()
            .try_for_each(|(target, at)| link(target.as_ref(), at))
    }
}

#[cfg(unix)]
fn link(target: &OsStr, at: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, at)
}

/// As Git itself does where there are no links.
#[cfg(not(unix))]
fn link(target: &OsStr, at: &Path) -> io::Result<()> {
    fs::write(at, target.as_encoded_bytes())
}
