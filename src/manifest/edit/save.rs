//! Replaces files on the disk: each at once, and none unless all can be.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tempfile::{NamedTempFile, TempPath};

use crate::model::Diagnostic;

pub struct EditedFile {
    /// Its path as messages show it.
    pub label: String,
    /// Where it really is, so that a link to it stays a link.
    pub path: PathBuf,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

/// Every new file is complete beside its old one before the first takes its place.
pub fn save(files: &[EditedFile]) -> Result<(), Box<Diagnostic>> {
    let failed = |file: &EditedFile, error: io::Error| {
        let message = format!("cannot write {}: {error}", file.label);
        Diagnostic::new("unwritable-file", message).hint("no file was changed")
    };
    let prepare = |file: &EditedFile| match fs::read(&file.path) {
        Ok(now) if now != file.old => Err(io::Error::other("it has changed since it was read")),
        read => read.and_then(|_| beside(&file.path, &file.new)),
    };
    let prepared = files
        .iter()
        .map(|file| prepare(file).map_err(|e| failed(file, e)));
    let prepared: Vec<_> = prepared.try_collect()?;
    for (done, (file, new)) in files.iter().zip(prepared).enumerate() {
        if let Err(error) = new.persist(&file.path) {
            let restore = |file: &EditedFile| {
                beside(&file.path, &file.old)?
                    .persist(&file.path)
                    .map_err(|e| e.error)
            };
            let left = files[..done].iter().filter(|file| restore(file).is_err());
            let problem = failed(file, error.error);
            return Err(Box::new(match left.map(|file| &file.label).join(", ") {
                left if left.is_empty() => problem,
                left => problem.hint(format!("only these files were changed: {left}")),
            }));
        }
    }
    Ok(())
}

/// A hidden file in the same folder, with these bytes and the permissions of `path`.
fn beside(path: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let permissions = fs::metadata(path)?.permissions();
    if permissions.readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}
