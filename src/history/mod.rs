//! The history: each tenant as it was seen, what `apply` sent to it, and the agreed values.
//!
//! Each tenant has a file of JSON lines that is only ever appended to. Live state stays the truth:
//! the history only tells a console edit from a change, and answers questions about the past.

mod events;
mod file;
mod line;
mod own_writes;
mod past;
mod reads;
mod record;
mod seen;
mod when;

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use itertools::Itertools;
use jiff::Timestamp;

pub use self::events::{Event, EventFilter};
use self::file::Result;
pub use self::line::{Baseline, Sending, SettingChange, Source};
use self::line::{Line, Replay};
pub use self::past::{Past, Then};
use self::reads::{Reads, UnsavedReads};
pub use self::record::Record;
pub use self::when::When;
use crate::model::{Commit, Desired, Login, TenantId, TenantKey, digest};

const EXTENSION: &str = "jsonl";

/// The history of one API address. Opening it reads and writes nothing.
#[derive(Clone)]
pub struct History(Arc<Store>);

struct Store {
    /// The folder that all addresses share.
    top: PathBuf,
    folder: PathBuf,
    /// The commit that this run applies.
    commit: Option<Commit>,
    created: OnceLock<Result<()>>,
    saved_reads: OnceLock<Result<Vec<Reads>>>,
    unsaved_reads: Mutex<UnsavedReads>,
}

/// What one read added to a tenant's file.
#[derive(Debug, Default, serde::Serialize)]
pub struct Recorded {
    pub tenant: TenantKey,
    /// The source of each change that it found. It is empty if the tenant has not changed.
    pub sources: Vec<Source>,
    /// Whether the tenant had agreed values before this read.
    #[serde(skip)]
    pub had_agreed: bool,
}

/// The last time that someone was removed from a tenant.
#[derive(Clone, Copy, Debug)]
pub struct Removal {
    pub at: Timestamp,
    pub source: Source,
}

impl History {
    pub fn open(top: &Path, address: &str, commit: Option<Commit>) -> Self {
        Self(Arc::new(Store {
            top: top.to_owned(),
            folder: top.join(folder_name(address)),
            commit,
            created: OnceLock::new(),
            saved_reads: OnceLock::new(),
            unsaved_reads: Mutex::default(),
        }))
    }

    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// Every tenant that has a file.
    pub fn ids(&self) -> Result<Vec<TenantId>> {
        let entries = match fs::read_dir(self.folder()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.and_then(Iterator::collect::<std::io::Result<Vec<_>>>),
        };
        let entries = entries.map_err(|error| file::unreadable(self.folder(), &error))?;
        let id = |entry: &fs::DirEntry| {
            let id = TenantId(entry.path().file_stem()?.to_str()?.parse().ok()?);
            (self.path(id) == entry.path()).then_some(id)
        };
        Ok(entries.iter().filter_map(id).sorted().collect())
    }

    /// The key under which the tenant was last recorded.
    pub fn key(&self, id: TenantId) -> Option<TenantKey> {
        file::last_key(&self.path(id))
    }

    pub fn baseline(&self, id: TenantId) -> Result<Baseline> {
        file::fold(&self.path(id), |lines| Replay::from_iter(lines).baseline)
    }

    pub fn at(&self, id: TenantId, time: Timestamp) -> Result<Then> {
        let reads = (self.0.saved_reads).get_or_init(|| file::read(&self.path("reads")));
        let reads = reads.as_ref().map_err(Clone::clone)?;
        Ok(past::at(id, self.lines(id)?, reads, time))
    }

    /// Oldest first.
    pub fn events(&self, id: TenantId, only: EventFilter, desired: &Desired) -> Result<Vec<Event>> {
        Ok(events::of(self.lines(id)?, only, desired))
    }

    /// The people who were in the tenant, and are not now.
    pub fn removals(&self, id: TenantId) -> Result<BTreeMap<Login, Removal>> {
        let mut removals = BTreeMap::new();
        for line in self.lines(id)? {
            let (at, source) = (line.at, line.source);
            let users = line.seen.users.into_iter();
            let removal = |(login, user): (_, Option<_>)| {
                (login, user.is_none().then_some(Removal { at, source }))
            };
            seen::update(&mut removals, users.map(removal));
        }
        Ok(removals)
    }

    /// Adds what is new in a read.
    pub async fn record(&self, id: TenantId, record: Record) -> Result<Recorded> {
        let (commit, has_datamarts) = (self.0.commit.clone(), record.has_datamarts());
        let lines = move |past, at| record.lines(past, at, commit.as_ref());
        let recorded = self.append(id, lines).await?;
        if let Some(has_datamarts) = has_datamarts {
            self.unsaved_reads().add(id, has_datamarts, now());
        }
        Ok(recorded)
    }

    /// Saves what is about to be sent, so that no later run takes it for a console edit.
    pub async fn before_sending(&self, id: TenantId, sending: Vec<Sending>) -> Result<()> {
        let commit = self.0.commit.clone();
        let lines = move |past: Replay, at| {
            let line = Line::new(at, past.key.unwrap_or_default(), Source::Apply);
            vec![Line {
                commit,
                sending,
                ..line
            }]
        };
        self.append(id, lines).await.map(drop)
    }

    /// Starts the history of a tenant that this run has created.
    pub async fn begin(&self, id: TenantId, key: &TenantKey) -> Result<()> {
        let (key, commit) = (key.clone(), self.0.commit.clone());
        let lines = move |_, at| {
            vec![Line {
                commit,
                created: true,
                sending: vec![Sending::Tenant, Sending::Template],
                ..Line::new(at, key, Source::Apply)
            }]
        };
        self.append(id, lines).await.map(drop)
    }

    /// Saves which tenants were read since the last call. It fails where the history cannot be
    /// written, even if no tenant was read.
    pub fn save_reads(&self) -> Result<()> {
        self.create_folder()?;
        let reads = std::mem::take(&mut self.unsaved_reads().lines);
        file::append(&self.path("reads"), |_| reads)
    }

    pub fn has_unsaved_reads(&self) -> bool {
        !self.unsaved_reads().lines.is_empty()
    }

    /// It works on another thread, so that requests keep flowing.
    async fn append(
        &self,
        id: TenantId,
        lines: impl FnOnce(Replay, Timestamp) -> Vec<Line> + Send + 'static,
    ) -> Result<Recorded> {
        let history = self.clone();
        let appended = tokio::task::spawn_blocking(move || {
            let mut recorded = Recorded::default();
            history.create_folder()?;
            file::append(&history.path(id), |earlier| {
                let past = Replay::from_iter(earlier);
                // Lines are read in the order of their times, and this machine's clock may be slow.
                let at = past.at.map_or(now(), |last| now().max(last));
                recorded.tenant = past.key.clone().unwrap_or_default();
                recorded.had_agreed = past.baseline.agreed.is_some();
                let was_read_whole = past.seen.product.is_some();
                let lines = lines(past, at);
                for line in lines.iter().filter(|line| line.has_news()) {
                    recorded.tenant = line.tenant.clone();
                    // A part that is read for the first time, such as the datamarts, is no change.
                    if !(was_read_whole && line.source == Source::FirstSeen) {
                        recorded.sources.push(line.source);
                    }
                }
                lines
            })?;
            Ok(recorded)
        });
        match appended.await {
            Ok(appended) => appended,
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        }
    }

    fn create_folder(&self) -> Result<()> {
        let create = || {
            fs::create_dir_all(self.folder())?;
            let attributes = self.0.top.join(".gitattributes");
            match attributes.exists() {
                true => Ok(()),
                false => fs::write(attributes, format!("*.{EXTENSION} merge=union\n")),
            }
        };
        let create = || create().map_err(|error| file::unsaved(self.folder(), &error));
        self.0.created.get_or_init(create).clone()
    }

    fn lines(&self, id: TenantId) -> Result<Vec<Line>> {
        file::read(&self.path(id))
    }

    fn path(&self, stem: impl std::fmt::Display) -> PathBuf {
        self.folder().join(format!("{stem}.{EXTENSION}"))
    }

    fn unsaved_reads(&self) -> MutexGuard<'_, UnsavedReads> {
        (self.0.unsaved_reads.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}

/// In whole milliseconds, so that a time which a report shows can be given to `--at`.
fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

/// The host, for people, and a digest that tells apart two addresses on one host.
fn folder_name(address: &str) -> String {
    let Some((_, rest)) = address.split_once("://") else {
        return address.to_owned();
    };
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || ".-".contains(*c);
    let host: String = rest.chars().take_while(is_plain).take(100).collect();
    format!("{host}_{}", hex::encode(&digest([address])[..4]))
}
