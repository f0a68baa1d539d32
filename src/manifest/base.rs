//! The manifests as they are at a Git revision or in another folder.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::civil::Date;

use super::files::{Folder, IGNORE_FILE, ROOT_FILE, is_csv, is_json, is_manifest, is_workbook};
use super::fleet;
use super::git::{Repository, Tree};
use crate::model::{Commit, Desired, Diagnostic};

/// What [`load`](super::load) would give for `path` at `rev`: a Git revision, else a folder.
///
/// A revision comes first, so that a pull request cannot add a folder of that name as its own base.
pub fn load_base(path: &Path, rev: &str, today: Date) -> Result<Desired, Diagnostic> {
    let (folder, file) = split(path);
    let repositories = repositories(&folder);
    let found = repositories.iter().flatten().find_map(|repository| {
        let commit = repository.commit(rev)?;
        Some((repository, commit))
    });
    let Some((repository, commit)) = found else {
        return match Path::new(rev).exists() {
            true => load_folder(Path::new(rev), file, None, "", today),
            false => Err(unknown(rev, repositories)),
        };
    };
    let others = repositories.as_deref().unwrap_or_default();
    let revision = BaseTree {
        name: rev,
        tree: repository
            .tree(&commit, others)
            .map_err(|why| unreadable(rev, why))?,
        repository,
        today,
    };
    let inside = folder.strip_prefix(&repository.top);
    let inside = inside.map_err(|_| unreadable(rev, "the manifests are outside the work tree"))?;
    let mut base = match revision.follow_move(path, inside, file)? {
        Some(base) => base,
        None => revision.load(inside, file, path)?,
    };
    base.revision.git = Some((rev.to_owned(), commit));
    Ok(base)
}

/// The commit that the manifests at `path` come from, if they are in a repository.
pub fn commit_of(path: &Path) -> Option<Commit> {
    let (folder, _) = split(path);
    let repository = repositories(&folder).ok()?.into_iter().next()?;
    let edited = repository.edited(&folder).ok()?;
    let is_hidden = |file: &Path| {
        file.iter()
            .any(|part| part.to_string_lossy().starts_with('.'))
    };
    // A pipeline leaves JSON files of its own in the work tree, such as a saved plan.
    let edited = edited
        .into_iter()
        .filter(|(file, is_tracked)| *is_tracked || !is_json(file));
    // An edited submodule is listed as a folder.
    let counts = |file: &PathBuf| {
        file.ends_with(IGNORE_FILE)
            || (!is_hidden(file) && (is_read(file) || repository.top.join(file).is_dir()))
    };
    Some(Commit {
        id: repository.commit("HEAD")?,
        author: repository.author(),
        is_edited: edited.into_iter().any(|(file, _)| counts(&file)),
    })
}

/// The folder with its links resolved, and the file in it if `path` is one file.
fn split(path: &Path) -> (PathBuf, Option<&Path>) {
    let file = path.file_name().filter(|_| !path.is_dir()).map(Path::new);
    let folder = Path::new(".").join(file.and(path.parent()).unwrap_or(path));
    (folder.canonicalize().unwrap_or(folder), file)
}

/// Whether loading manifests may read such a file.
fn is_read(file: &Path) -> bool {
    is_manifest(file)
        || is_csv(file)
        || is_workbook(file)
        || is_json(file)
        || file.ends_with(IGNORE_FILE)
}

/// The repositories around `folder`, outermost first. Where it is in a submodule, a revision is
/// first one of the repository in which the user works.
fn repositories(folder: &Path) -> Result<Vec<Repository>, String> {
    let here = fs::canonicalize(".").unwrap_or_default();
    let outward = std::iter::successors(Some(Repository::around(folder)?), |inner| {
        (!here.starts_with(&inner.top)).then(|| inner.parent())?
    });
    let mut all = outward.collect_vec();
    all.reverse();
    Ok(all)
}

fn unknown(rev: &str, repositories: Result<Vec<Repository>, String>) -> Diagnostic {
    let message = format!("the base {rev} is neither a Git revision nor a folder");
    let is_shallow = match repositories {
        Ok(all) => all.first().is_some_and(Repository::is_shallow),
        Err(why) => {
            return Diagnostic::new("unknown-base", format!("{message} ({why})"))
                .hint("run it in a Git repository, or give a folder as the base");
        }
    };
    let hint = match rev.strip_prefix("origin/") {
        _ if !is_shallow => {
            "give a branch, tag or commit, such as origin/main; git fetch brings new ones".into()
        }
        Some(branch) if !branch.contains(['~', '^']) => format!(
            "this clone is shallow: run git fetch --depth=1 origin {branch}:refs/remotes/{rev}"
        ),
        _ => "this clone is shallow: run git fetch --unshallow, or clone with full history".into(),
    };
    Diagnostic::new("unknown-base", message).hint(hint)
}

fn unreadable(rev: &str, why: impl Display) -> Diagnostic {
    let message = format!("cannot read the base {rev}: {why}");
    Diagnostic::new("unreadable-base", message)
}

/// In messages, its files are under the path `shown`, with `prefix` before each.
fn load_folder(
    folder: &Path,
    file: Option<&Path>,
    shown: Option<&Path>,
    prefix: &str,
    today: Date,
) -> Result<Desired, Diagnostic> {
    let path = match file {
        Some(file) if folder.is_dir() => folder.join(file),
        _ => folder.to_owned(),
    };
    if !path.exists() {
        return Ok(Desired::default());
    }
    let folder = Folder::open(&path, shown.unwrap_or(&path), prefix).map_err(|problem| *problem)?;
    Ok(fleet::load(&folder, today, true))
}

/// One commit. Its paths are from the top of the repository.
struct BaseTree<'a> {
    name: &'a str,
    repository: &'a Repository,
    tree: Tree,
    today: Date,
}

impl BaseTree<'_> {
    fn load(
        &self,
        folder: &Path,
        file: Option<&Path>,
        shown: &Path,
    ) -> Result<Desired, Diagnostic> {
        let failed = |error| unreadable(self.name, error);
        let copy = tempfile::tempdir().map_err(failed)?;
        self.tree
            .copy(folder, is_read, copy.path())
            .map_err(failed)?;
        for (submodule, commit) in &self.tree.missing {
            let matters = match submodule.strip_prefix(folder) {
                _ if folder.starts_with(submodule) => true,
                Ok(inside) if file.is_none() && !self.is_left_out(submodule, commit) => {
                    would_be_read(copy.path(), inside).map_err(failed)?
                }
                _ => false,
            };
            if matters {
                return Err(self.lacks(submodule, commit));
            }
        }
        let prefix = format!("{}:", self.name);
        load_folder(copy.path(), file, Some(shown), &prefix, self.today)
    }

    /// A submodule that is unchanged and not checked out is missing from both sides alike.
    fn is_left_out(&self, submodule: &Path, commit: &str) -> bool {
        !self.repository.top.join(submodule).join(".git").exists()
            && self.repository.staged(submodule).as_deref() == Some(commit)
    }

    fn lacks(&self, submodule: &Path, commit: &str) -> Diagnostic {
        let path = submodule.display();
        let why = format!("this clone lacks commit {commit} of the submodule {path}");
        unreadable(self.name, why).hint(format!(
            "run git submodule update --init, then git fetch origin {commit} in that submodule"
        ))
    }

    /// The manifests under an earlier path, where they have been moved to `path` since.
    ///
    /// Earlier paths are those of the manifests that the work tree no longer has. The one that
    /// shares most tenants with `path` wins, so the move is followed whatever else was edited.
    fn follow_move(
        &self,
        path: &Path,
        folder: &Path,
        file: Option<&Path>,
    ) -> Result<Option<Desired>, Diagnostic> {
        let root = folder.join(file.unwrap_or(Path::new(ROOT_FILE)));
        if self.tree.paths().contains(root.as_path()) {
            return Ok(None);
        }
        let is_gone = |old: &Path| !self.repository.top.join(old).exists();
        if let Some((submodule, commit)) = self.tree.missing.iter().find(|(old, _)| is_gone(old)) {
            return Err(self.lacks(submodule, commit));
        }
        let manifests = self.tree.paths().filter(|old| is_manifest(old));
        let gone = manifests.filter(|old| is_gone(old));
        let earlier = gone.flat_map(|old| {
            let folders = old.ancestors().skip(1).filter(move |earlier| match file {
                Some(_) => old.parent() == Some(earlier),
                None => old.strip_prefix(earlier).is_ok_and(|inside| {
                    inside == Path::new(ROOT_FILE) || path.join(inside).exists()
                }),
            });
            folders.map(move |earlier| (earlier, file.and(old.file_name()).map(Path::new)))
        });
        let mut earlier: BTreeSet<_> = earlier.collect();
        earlier.remove(&(folder, file));
        if earlier.is_empty() {
            return Ok(None);
        }

        let head = super::load(path, self.today);
        let mut candidates = Vec::new();
        for place in earlier.into_iter().chain([(folder, file)]) {
            let (old_folder, old_file) = place;
            let shown = old_file.map_or(old_folder.to_owned(), |file| old_folder.join(file));
            let base = self.load(old_folder, old_file, &shown)?;
            let keys = base.tenants.keys();
            let shared = keys.filter(|key| head.tenants.contains_key(*key));
            let root = old_folder.join(old_file.unwrap_or(Path::new(ROOT_FILE)));
            let has_root = root.ends_with(ROOT_FILE) && self.tree.paths().contains(root.as_path());
            let fit = (shared.count(), has_root, place == (folder, file));
            candidates.push((fit, shown, base));
        }
        let mut best = candidates.into_iter().max_set_by_key(|(fit, ..)| *fit);
        if best.len() > 1 {
            let places = best.iter().map(|(_, at, _)| at.display()).join(" or ");
            let why = format!("the manifests may have been moved from {places}");
            let hint =
                "move one folder in each change, or give a copy of the old folder as the base";
            return Err(unreadable(self.name, why).hint(hint));
        }
        Ok(best.pop().map(|(.., base)| base))
    }
}

/// Whether a manifest in this subfolder of `copy` would be read, or ignored.
fn would_be_read(copy: &Path, subfolder: &Path) -> std::io::Result<bool> {
    let blank = subfolder.join("blank.yaml");
    fs::create_dir_all(copy.join(subfolder))?;
    fs::write(copy.join(&blank), "")?;
    let listed = Folder::open(copy, copy, "").and_then(|folder| folder.manifests());
    Ok(listed.map_or(true, |files| files.contains(&blank)))
}
