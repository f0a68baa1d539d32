//! The receipts file: read whole, merged under a lock, and replaced in one step.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tempfile::NamedTempFile;

use super::{Edit, TenantReceipts, Verdicts};
use crate::model::{Diagnostic, TenantId};

const FORMAT: u64 = 1;

/// A save parses only the tenants that it edits.
#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    format: u64,
    addresses: BTreeMap<String, BTreeMap<TenantId, Box<RawValue>>>,
    /// What `doctor` found at each address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub servers: BTreeMap<String, Verdicts>,
}

pub(super) enum Unusable {
    Unreadable(io::Error),
    Damaged,
    Newer(u64),
}

impl Unusable {
    pub fn explain(&self, path: &Path) -> Diagnostic {
        let (code, state) = match self {
            Self::Unreadable(error) => ("receipts-damaged", format!("cannot be read ({error})")),
            Self::Damaged => ("receipts-damaged", "are damaged".to_owned()),
            Self::Newer(format) => (
                "receipts-newer",
                format!("are in format {format}, of a newer horus-sync, and are left as they are"),
            ),
        };
        Diagnostic::new(code, format!("the receipts in {} {state}", path.display()))
            .hint("this run goes on without them, so it sends secrets and unreadable grants again")
    }
}

impl Contents {
    fn empty() -> Self {
        Self {
            format: FORMAT,
            addresses: BTreeMap::new(),
            servers: BTreeMap::new(),
        }
    }

    pub fn read(path: &Path) -> Result<Self, Unusable> {
        #[derive(Deserialize)]
        struct Head {
            format: u64,
        }
        let bytes = match fs::read(path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::empty()),
            Err(error) => return Err(Unusable::Unreadable(error)),
        };
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(contents) if contents.format == FORMAT => Ok(contents),
            _ => Err(match serde_json::from_slice(&bytes) {
                Ok(Head { format }) if format > FORMAT => Unusable::Newer(format),
                _ => Unusable::Damaged,
            }),
        }
    }

    pub fn tenants(&self, address: &str) -> Result<Vec<(TenantId, TenantReceipts)>, Unusable> {
        let tenants = self.addresses.get(address).into_iter().flatten();
        let parsed = tenants.map(|(id, json)| Some((*id, parse(json)?)));
        parsed.collect::<Option<_>>().ok_or(Unusable::Damaged)
    }
}

fn parse(json: &RawValue) -> Option<TenantReceipts> {
    serde_json::from_str(json.get()).ok()
}

fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    folder.unwrap_or(Path::new("."))
}

/// Creates the empty file whose name is that of the receipts and `ending`.
pub(super) fn beside(path: &Path, ending: &str) -> io::Result<File> {
    fs::create_dir_all(folder_of(path))?;
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    File::create(name)
}

/// What this run last wrote. An upgrade saves several times for each tenant, and the file is parsed
/// again only if another run has changed it.
pub(super) struct LastSave {
    bytes: Vec<u8>,
    contents: Contents,
}

/// Replays `edits` onto what the file holds now. With `damaged`, it first drops this address's
/// receipts if they still cannot be parsed.
pub(super) fn merge(
    path: &Path,
    address: &str,
    edits: &[(TenantId, Edit)],
    verdicts: Option<&Verdicts>,
    damaged: bool,
    last: &mut Option<LastSave>,
) -> io::Result<()> {
    // The lock is on a file of its own, since the receipts' own is replaced.
    let lock = beside(path, ".lock")?;
    lock.lock()?;

    let unchanged = last
        .take()
        .filter(|last| fs::read(path).is_ok_and(|now| now == last.bytes));
    let mut contents =
        match unchanged.map_or_else(|| Contents::read(path), |last| Ok(last.contents)) {
            Ok(contents) => contents,
            Err(Unusable::Damaged) => Contents::empty(),
            Err(Unusable::Unreadable(error)) => return Err(error),
            Err(Unusable::Newer(_)) => return Err(io::Error::other("a newer horus-sync wrote it")),
        };
    if damaged && contents.tenants(address).is_err() {
        contents.addresses.remove(address);
    }
    if let Some(verdicts) = verdicts {
        contents
            .servers
            .insert(address.to_owned(), verdicts.clone());
    }
    let tenants = contents.addresses.entry(address.to_owned()).or_default();
    for (id, edits) in edits.iter().map(|(id, edit)| (*id, edit)).into_group_map() {
        let saved = tenants.remove(&id).and_then(|json| parse(&json));
        let mut receipts = saved.unwrap_or_default();
        edits.into_iter().for_each(|edit| receipts.apply(edit));
        if receipts != TenantReceipts::default() {
            tenants.insert(id, to_raw_value(&receipts)?);
        }
    }

    // A temporary file is created with mode 0600.
    let mut file = NamedTempFile::new_in(folder_of(path))?;
    let bytes = serde_json::to_vec_pretty(&contents)?;
    file.write_all(&bytes)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    *last = Some(LastSave { bytes, contents });
    Ok(())
}
