//! Finds the files under PATH. No file outside it is read, whatever a pull request names.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Component, Path, PathBuf};

use foldhash::HashSet;
use ignore::WalkBuilder;
use ignore::gitignore::Gitignore;

use super::{FileText, read_bytes, text_of};
use crate::manifest::limits::{self, FOLDER_BYTES, MIB};
use crate::model::Diagnostic;

pub const ROOT_FILE: &str = "horus.yaml";
pub const IGNORE_FILE: &str = ".horusignore";

/// The folder of manifests. Its methods take paths that are relative to it.
#[derive(Clone)]
pub struct Folder {
    /// The folder's real path, with links resolved.
    top: PathBuf,
    /// Set when PATH is one file.
    only: Option<PathBuf>,
    /// The folder as the user would type it.
    typed: PathBuf,
    /// What stands before each path in messages, such as `main:`.
    prefix: String,
    /// Files that are read from here and not from the disk, by their path inside the folder.
    unsaved: BTreeMap<PathBuf, Vec<u8>>,
}

pub fn is_manifest(path: &Path) -> bool {
    has_extension(path, &["yaml", "yml"])
}

pub fn is_csv(path: &Path) -> bool {
    has_extension(path, &["csv", "tsv", "txt"])
}

pub fn is_workbook(path: &Path) -> bool {
    has_extension(path, &["xlsx", "xlsm"])
}

/// Programs keep their keys and records as JSON in hidden folders, so those files do not count.
pub fn is_json(inside: &Path) -> bool {
    let is_hidden = inside
        .iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"."));
    has_extension(inside, &["json", "jsonl", "ndjson"]) && !is_hidden
}

/// `a/../b` as `b`, with no look at the disk. `None` if it leads out of the folder.
fn without_dots(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::CurDir => {}
            Component::ParentDir if plain.pop() => {}
            Component::ParentDir | Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(plain)
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    known.iter().any(|e| extension.eq_ignore_ascii_case(e))
}

impl Folder {
    /// Reads `path`, and calls it `prefix` and `typed` in messages.
    pub fn open(path: &Path, typed: &Path, prefix: &str) -> Result<Self, Box<Diagnostic>> {
        let missing = |error| {
            let message = format!("cannot read {prefix}{}: {error}", typed.display());
            Diagnostic::new("no-manifests", message)
                .hint("give the folder that holds the manifests, or one manifest")
        };
        let is_folder = path.metadata().map_err(missing)?.is_dir();
        let folder_of = |path: &Path| match (is_folder, path.parent()) {
            (false, Some(parent)) => parent.to_owned(),
            _ => path.to_owned(),
        };
        let top = Path::new(".").join(folder_of(path));
        Ok(Self {
            top: top.canonicalize().map_err(missing)?,
            only: path.file_name().filter(|_| !is_folder).map(PathBuf::from),
            typed: folder_of(typed),
            prefix: prefix.to_owned(),
            unsaved: BTreeMap::new(),
        })
    }

    /// The same, where a folder that does not exist yet counts as empty.
    pub fn open_or_empty(path: &Path) -> Result<Self, Box<Diagnostic>> {
        if path.exists() {
            return Self::open(path, path, "");
        }
        Ok(Self {
            top: path.to_owned(),
            only: None,
            typed: path.to_owned(),
            prefix: String::new(),
            unsaved: BTreeMap::new(),
        })
    }

    /// The folder as it will be once these files, changed or new, are saved.
    pub fn with_unsaved(&self, files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) -> Self {
        let mut folder = self.clone();
        folder.unsaved.extend(files);
        folder
    }

    pub fn root_file(&self) -> &Path {
        self.only.as_deref().unwrap_or(Path::new(ROOT_FILE))
    }

    pub fn has(&self, name: &str) -> bool {
        self.unsaved.contains_key(Path::new(name)) || self.top.join(name).symlink_metadata().is_ok()
    }

    /// Whether a file at the top counts: it is among the `listed` ones, or beside the one file given.
    pub fn is_read(&self, name: &str, listed: &[PathBuf]) -> bool {
        match self.only {
            Some(_) => self.has(name),
            None => listed.iter().any(|file| file == Path::new(name)),
        }
    }

    pub fn label(&self, file: &Path) -> String {
        let path = self.typed.join(file);
        let parts = path.components().filter(|c| *c != Component::CurDir);
        let path: PathBuf = parts.collect();
        match path.as_os_str().is_empty() {
            true => format!("{}.", self.prefix),
            false => format!("{}{}", self.prefix, path.display()),
        }
    }

    /// The manifests in order. One that cannot be listed could be the root file, so that is fatal.
    pub fn manifests(&self) -> Result<Vec<PathBuf>, Box<Diagnostic>> {
        if let Some(file) = &self.only {
            return Ok(vec![file.clone()]);
        }
        let unlisted = |error: &ignore::Error| {
            let message = format!("cannot list {}: {error}", self.label(Path::new("")));
            Diagnostic::new("unreadable-file", message)
        };
        let (ignored, _) = Gitignore::new(self.top.join(IGNORE_FILE));
        let (mut files, mut bytes) = (Vec::new(), 0);
        // A linked folder is walked after the others, and an entry that was seen is not seen again.
        let (mut roots, mut seen) = (VecDeque::from([self.top.clone()]), HashSet::default());
        while let Some(root) = roots.pop_front() {
            let Some(real) = root.canonicalize().ok().filter(|real| !seen.contains(real)) else {
                continue;
            };
            let mut walk = WalkBuilder::new(&root);
            walk.standard_filters(false).hidden(true);
            walk.add_custom_ignore_filename(IGNORE_FILE)
                .sort_by_file_name(Ord::cmp);
            for entry in walk.build() {
                let entry = entry.map_err(|error| unlisted(&error))?;
                if let Some(error) = entry.error() {
                    return Err(unlisted(error).into());
                }
                let path = entry.path();
                let (Ok(file), Ok(below)) =
                    (path.strip_prefix(&self.top), path.strip_prefix(&root))
                else {
                    continue;
                };
                let metadata = path.metadata().ok();
                let is_folder = metadata.as_ref().is_some_and(|m| m.is_dir());
                let is_ignored = || {
                    ignored
                        .matched_path_or_any_parents(file, is_folder)
                        .is_ignore()
                };
                if (root != self.top && is_ignored()) || !seen.insert(real.join(below)) {
                    continue;
                }
                // A link may stand for a folder. If it is broken or leads outside, it is listed so that it
                // gets an error, and its tenants do not just vanish.
                let is_link = entry.depth() > 0 && entry.path_is_symlink();
                let may_be_folder = is_folder || (metadata.is_none() && path.extension().is_none());
                if is_link && is_folder && self.locate(path).is_ok() {
                    roots.push_back(path.to_owned());
                } else if (is_link && may_be_folder) || (!is_folder && is_manifest(path)) {
                    // A file that is too large by itself is never read, and stops only its tenants.
                    let size = metadata.map_or(0, |metadata| metadata.len());
                    bytes += if size > limits::FILE_BYTES { 0 } else { size };
                    files.push(file.to_owned());
                }
            }
        }
        if bytes > FOLDER_BYTES {
            let most = FOLDER_BYTES / MIB;
            return Err(limits::exceeded(format!("the manifests are over {most} MiB")).into());
        }
        // The root file cannot be ignored: that would switch off every policy and protection.
        files.extend(self.top.join(ROOT_FILE).is_file().then(|| ROOT_FILE.into()));
        let is_new = |file: &&PathBuf| is_manifest(file) && !self.top.join(file).exists();
        files.extend(self.unsaved.keys().filter(is_new).cloned());
        files.sort();
        files.dedup();
        Ok(files)
    }

    pub fn read(&self, file: &Path) -> Result<FileText, Box<Diagnostic>> {
        text_of(&self.read_bytes(file)?, &self.label(file), None)
    }

    pub fn read_bytes(&self, file: &Path) -> Result<Vec<u8>, Box<Diagnostic>> {
        let (real, inside) = self.locate(file)?;
        match self.unsaved.get(&inside) {
            Some(bytes) => Ok(bytes.clone()),
            None => read_bytes(&real, &self.label(file)),
        }
    }

    /// Where a file really is, and its path inside the folder, provided that it is inside.
    pub fn locate(&self, file: &Path) -> Result<(PathBuf, PathBuf), Box<Diagnostic>> {
        let label = || self.label(file);
        let unsaved = || {
            let inside = without_dots(file)?;
            self.unsaved
                .contains_key(&inside)
                .then(|| self.top.join(inside))
        };
        let real = self.top.join(file).canonicalize();
        let real = real
            .or_else(|error| unsaved().ok_or(error))
            .map_err(|error| {
                let message = format!("cannot read {}: {error}", label());
                Diagnostic::new("unreadable-file", message)
            })?;
        let inside = match real.strip_prefix(&self.top) {
            Ok(inside) => inside.to_owned(),
            Err(_) if self.only.as_deref() == Some(file) => file.to_owned(),
            Err(_) => {
                let message = format!("{} is outside the manifests' folder", label());
                let problem = Diagnostic::new("outside-folder", message);
                return Err(problem.hint("move it inside; links are followed").into());
            }
        };
        Ok((real, inside))
    }
}
