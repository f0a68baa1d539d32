//! A file of JSON lines that is only ever appended to.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::Path;

use itertools::Itertools;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::{Diagnostic, TenantKey};

pub(super) const FORMAT: u64 = 1;
const BUFFER: usize = 1 << 16;

pub(super) type Result<T> = std::result::Result<T, Box<Diagnostic>>;

/// What the lines of every format have.
#[derive(Deserialize)]
struct Head {
    format: u64,
    tenant: Option<TenantKey>,
}

/// What puts a line in its place.
#[derive(Deserialize)]
struct Stamp {
    format: u64,
    at: Timestamp,
}

/// The entries of a file, oldest first. Each is parsed when it is asked for, so a long history
/// takes no more memory than a short one.
pub(super) type Entries<'a, E> = &'a mut dyn Iterator<Item = E>;

/// The entries, oldest first. A file that does not exist has none.
pub(super) fn read<E: DeserializeOwned>(path: &Path) -> Result<Vec<E>> {
    fold(path, |entries| entries.collect())
}

/// What `sum` makes of the entries.
pub(super) fn fold<E: DeserializeOwned, T>(
    path: &Path,
    sum: impl FnOnce(Entries<E>) -> T,
) -> Result<T> {
    let is_absent = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory);
    match File::open(path) {
        Err(error) if is_absent(error.kind()) => Ok(sum(&mut std::iter::empty())),
        Err(error) => Err(unreadable(path, &error)),
        Ok(file) => Lines::find(path, &file)?.fold(sum),
    }
}

/// The tenant that the last sound line names. It is found even in a damaged file.
pub(super) fn last_key(path: &Path) -> Option<TenantKey> {
    let bytes = fs::read(path).ok()?;
    let mut lines = bytes.rsplit(|byte| *byte == b'\n');
    lines.find_map(|line| serde_json::from_slice::<Head>(line).ok()?.tenant)
}

/// Adds the entries that `more` makes from those that are there, and returns once they are on disk.
pub(super) fn append<E: Serialize + DeserializeOwned>(
    path: &Path,
    more: impl FnOnce(Entries<E>) -> Vec<E>,
) -> Result<()> {
    let open = || {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false);
        // It names people and says what they see.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.open(path)?;
        file.lock().map(|()| file)
    };
    let file = open().map_err(|error| unsaved(path, &error))?;
    let lines = Lines::find(path, &file)?;
    let entries = lines.fold(more)?;
    if entries.is_empty() {
        return Ok(());
    }
    let write = || {
        file.set_len(lines.sound)?;
        let mut out = BufWriter::with_capacity(BUFFER, &file);
        out.seek(SeekFrom::End(0))?;
        if lines.lacks_line_end {
            out.write_all(b"\n")?;
        }
        for entry in &entries {
            serde_json::to_writer(&mut out, entry)?;
            out.write_all(b"\n")?;
        }
        out.flush()?;
        file.sync_data()
    };
    write().map_err(|error| unsaved(path, &error))
}

/// Where the entries of a file are.
struct Lines<'a> {
    path: &'a Path,
    file: &'a File,
    /// The time, the line's number and the first byte of each, oldest first.
    starts: Vec<(Timestamp, usize, u64)>,
    /// How many bytes come before a last line that was cut short.
    sound: u64,
    lacks_line_end: bool,
}

fn json(line: &[u8]) -> &[u8] {
    let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    json.trim_ascii()
}

impl<'a> Lines<'a> {
    fn find(path: &'a Path, file: &'a File) -> Result<Self> {
        let mut lines = Self {
            path,
            file,
            starts: Vec::new(),
            sound: 0,
            lacks_line_end: false,
        };
        let mut reader = BufReader::with_capacity(BUFFER, file);
        let (mut line, mut cut) = (Vec::new(), None);
        for number in 1.. {
            line.clear();
            let read = reader.read_until(b'\n', &mut line);
            if read.map_err(|error| unreadable(path, &error))? == 0 {
                break;
            }
            let json = json(&line);
            match (serde_json::from_slice(json), cut) {
                // An editor or a merge may have added a line end after the cut.
                _ if json.is_empty() => {}
                (_, Some(number)) => return Err(damaged(path, number)),
                (Ok(Stamp { format: FORMAT, at }), _) => {
                    lines.starts.push((at, number, lines.sound))
                }
                _ => match serde_json::from_slice(json) {
                    Ok(Head { format, .. }) if format > FORMAT => return Err(newer(path, format)),
                    Err(error) if error.is_eof() || !line.ends_with(b"\n") => cut = Some(number),
                    _ => return Err(damaged(path, number)),
                },
            }
            if cut.is_none() {
                lines.sound += line.len() as u64;
                lines.lacks_line_end = !line.ends_with(b"\n");
            }
        }
        // Git's union of two appends puts one after the other, whatever their times.
        lines.starts.sort_unstable();
        Ok(lines)
    }

    /// It fails if any entry is damaged, even one that `sum` does not ask for.
    fn fold<E: DeserializeOwned, T>(&self, sum: impl FnOnce(Entries<E>) -> T) -> Result<T> {
        let mut reader = BufReader::with_capacity(BUFFER, self.file);
        let mut next = None;
        let entries = self.starts.iter().map(|&(_, number, start)| {
            let (mut line, failed) = (Vec::new(), |error| unreadable(self.path, &error));
            if next != Some(start) {
                reader.seek(SeekFrom::Start(start)).map_err(failed)?;
            }
            next = Some(start + reader.read_until(b'\n', &mut line).map_err(failed)? as u64);
            serde_json::from_slice(json(&line)).map_err(|_| damaged(self.path, number))
        });
        entries.process_results(|mut entries| {
            let sum = sum(&mut entries);
            entries.for_each(drop);
            sum
        })
    }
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
