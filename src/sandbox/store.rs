//! The state file: locked while a sandbox runs, and replaced in one step.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::handle::Handle;
use super::options::Options;
use super::server::Error;
use super::state::Platform;

const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Contents<P> {
    format: u64,
    platform: P,
}

pub struct Store {
    path: PathBuf,
    /// A file beside the state, since a lock on the state itself would not outlive its replacement.
    lock: File,
}

impl Store {
    /// Takes the lock, and waits up to `lock_wait` for another sandbox to let go of it.
    pub fn open(path: &Path, options: &Options) -> Result<Self, Error> {
        let mut lock_path = path.as_os_str().to_owned();
        lock_path.push(".lock");
        let lock = fs::create_dir_all(folder(path))
            .and_then(|()| {
                File::options()
                    .create(true)
                    .write(true)
                    .truncate(false)
                    .open(lock_path)
            })
            .map_err(|source| unusable(path, source))?;
        let store = Self {
            path: path.into(),
            lock,
        };
        let (began, mut on_wait) = (Instant::now(), options.on_wait);
        loop {
            match store.lock.try_lock() {
                Ok(()) => return Ok(store),
                Err(TryLockError::Error(source)) => return Err(unusable(path, source)),
                Err(TryLockError::WouldBlock) if began.elapsed() >= options.lock_wait => {
                    return Err(Error::InUse { path: path.into() });
                }
                Err(TryLockError::WouldBlock) => {
                    if let Some(on_wait) = on_wait.take() {
                        on_wait(&"for another sandbox to stop", options.lock_wait);
                    }
                    std::thread::sleep(Duration::from_millis(20));
                }
            }
        }
    }

    pub fn load(&self) -> Result<Platform, Error> {
        let bytes = match fs::read(&self.path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Platform::default()),
            Err(source) => return Err(unusable(&self.path, source)),
        };
        // The format comes first, so that a newer file is not called damaged.
        match self.parse::<Option<IgnoredAny>>(&bytes)?.format {
            FORMAT => Ok(self.parse(&bytes)?.platform),
            format => Err(Error::OtherFormat {
                path: self.path.clone(),
                format,
            }),
        }
    }

    /// Gives only the place of an error, because serde's message may quote a secret.
    fn parse<P: DeserializeOwned>(&self, bytes: &[u8]) -> Result<Contents<P>, Error> {
        serde_json::from_slice(bytes).map_err(|error| Error::Damaged {
            path: self.path.clone(),
            line: error.line(),
            column: error.column(),
        })
    }

    /// Writes the state if it has changed. Requests wait only while it is serialised.
    pub fn save(&self, handle: &Handle) -> Result<(), Error> {
        let json = {
            let world = &mut handle.lock().world;
            if !std::mem::take(&mut world.dirty) {
                return Ok(());
            }
            serde_json::to_vec(&Contents {
                format: FORMAT,
                platform: &world.platform,
            })
        };
        json.map_err(io::Error::from)
            .and_then(|json| self.replace(&json))
            .map_err(|source| {
                handle.lock().world.dirty = true;
                unusable(&self.path, source)
            })
    }

    fn replace(&self, json: &[u8]) -> io::Result<()> {
        // A temporary file is private to its owner, which suits one that holds passwords.
        let mut file = NamedTempFile::new_in(folder(&self.path))?;
        file.write_all(json)?;
        file.as_file().sync_data()?;
        file.persist(&self.path)?;
        Ok(())
    }
}

fn folder(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn unusable(path: &Path, source: io::Error) -> Error {
    Error::StateFile {
        path: path.into(),
        source,
    }
}
