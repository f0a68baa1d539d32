//! A file of JSON lines that is only ever appended to.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::{Diagnostic, TenantKey};

pub(super) const FORMAT: u64 = 1;

pub(super) type Result<T> = std::result::Result<T, Box<Diagnostic>>;

/// One line of a file.
pub(super) trait Entry: Serialize + DeserializeOwned {
    fn format(&self) -> u64;
    fn at(&self) -> Timestamp;
}

/// What the lines of every format have.
#[derive(Deserialize)]
struct Head {
    format: u64,
    tenant: Option<TenantKey>,
}

/// The entries, oldest first. A file that does not exist has none.
pub(super) fn read<E: Entry>(path: &Path) -> Result<Vec<E>> {
    parse(path, &bytes(path)?).map(|(entries, _)| entries)
}

/// The tenant that the last sound line names. It is found even in a damaged file.
pub(super) fn last_key(path: &Path) -> Option<TenantKey> {
    let bytes = bytes(path).ok()?;
    let mut lines = bytes.rsplit(|byte| *byte == b'\n');
    lines.find_map(|line| serde_json::from_slice::<Head>(line).ok()?.tenant)
}

fn bytes(path: &Path) -> Result<Vec<u8>> {
    let is_absent = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory);
    match fs::read(path) {
        Err(error) if is_absent(error.kind()) => Ok(Vec::new()),
        read => read.map_err(|error| unreadable(path, &error)),
    }
}

/// Adds the entries that `more` makes from those that are there, and returns once they are on disk.
pub(super) fn append<E: Entry>(path: &Path, more: impl FnOnce(Vec<E>) -> Vec<E>) -> Result<()> {
    let open = || {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false);
        // It names people and says what they see.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let (mut file, mut bytes) = (options.open(path)?, Vec::new());
        file.lock()?;
        file.read_to_end(&mut bytes)?;
        Ok((file, bytes))
    };
    let (mut file, bytes) = open().map_err(|error| unsaved(path, &error))?;
    let (entries, sound) = parse(path, &bytes)?;
    let (entries, kept) = (more(entries), &bytes[..sound]);
    if entries.is_empty() {
        return Ok(());
    }
    let mut write = || {
        let lacks_line_end = kept.last().is_some_and(|byte| *byte != b'\n');
        let mut text = Vec::from_iter(lacks_line_end.then_some(b'\n'));
        for entry in &entries {
            serde_json::to_writer(&mut text, entry)?;
            text.push(b'\n');
        }
        file.set_len(sound as u64)?;
        file.seek(SeekFrom::End(0))?;
        file.write_all(&text)?;
        file.sync_data()
    };
    write().map_err(|error| unsaved(path, &error))
}

/// Returns the entries, and how many bytes come before a last line that was cut short.
fn parse<E: Entry>(path: &Path, bytes: &[u8]) -> Result<(Vec<E>, usize)> {
    let (mut entries, mut sound) = (Vec::new(), 0);
    for (index, line) in bytes.split_inclusive(|byte| *byte == b'\n').enumerate() {
        let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let json = json.trim_ascii();
        match serde_json::from_slice::<E>(json) {
            Ok(entry) if entry.format() == FORMAT => entries.push(entry),
            _ if json.is_empty() => {}
            _ => match serde_json::from_slice::<Head>(json) {
                Ok(Head { format, .. }) if format > FORMAT => return Err(newer(path, format)),
                // An editor or a merge may have added a line end after the cut.
                Err(error)
                    if bytes[sound + line.len()..].trim_ascii().is_empty()
                        && (error.is_eof() || !line.ends_with(b"\n")) =>
                {
                    break;
                }
                _ => return Err(damaged(path, index + 1)),
            },
        }
        sound += line.len();
    }
    // Git's union of two appends puts one after the other, whatever their times.
    entries.sort_by_key(Entry::at);
    Ok((entries, sound))
}

fn damaged(path: &Path, line: usize) -> Box<Diagnostic> {
    let message = format!("line {line} of the history {} is damaged", path.display());
    let hint = "the file is left as it is; restore it from Git or from a backup";
    Diagnostic::new("history-damaged", message)
        .hint(hint)
        .into()
}

fn newer(path: &Path, format: u64) -> Box<Diagnostic> {
    let path = path.display();
    let message = format!("the history {path} is in format {format}, of a newer horus-sync");
    let hint = "the file is left as it is; use the newer release";
    Diagnostic::new("history-newer", message).hint(hint).into()
}

pub(super) fn unreadable(path: &Path, error: &io::Error) -> Box<Diagnostic> {
    let message = format!("cannot read the history {}: {error}", path.display());
    let hint = "make it readable, or name another folder with --history";
    Diagnostic::new("history-damaged", message)
        .hint(hint)
        .into()
}

pub(super) fn unsaved(path: &Path, error: &io::Error) -> Box<Diagnostic> {
    let message = format!("cannot save the history in {}: {error}", path.display());
    let hint = "make it writable, or name another folder with --history";
    Diagnostic::new("history-unsaved", message)
        .hint(hint)
        .into()
}
