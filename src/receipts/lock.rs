//! One run at a time writes with a receipts file. Two that planned from the same reads would both
//! create what is missing, and the API lets two groups have one name.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use super::file::beside;
use crate::model::Diagnostic;

/// The system frees the lock when this is dropped, or when the process ends in any way.
pub struct RunLock {
    _file: File,
}

impl RunLock {
    /// Blocks for at most `limit`, and calls `on_wait` if it has to wait at all.
    ///
    /// The result is `None` where no file can be made or locked beside the receipts. No run can
    /// save them there, and each one reports that by itself.
    pub fn take(
        receipts: &Path,
        limit: Duration,
        on_wait: impl FnOnce(),
    ) -> Result<Option<Self>, Box<Diagnostic>> {
        let Ok(file) = beside(receipts, ".run.lock") else {
            return Ok(None);
        };
        let (started, mut on_wait) = (Instant::now(), Some(on_wait));
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { _file: file })),
                Err(TryLockError::Error(_)) => return Ok(None),
                Err(TryLockError::WouldBlock) if started.elapsed() >= limit => break,
                Err(TryLockError::WouldBlock) => {}
            }
            if let Some(announce) = on_wait.take() {
                announce();
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        let message = format!(
            "another apply or upgrade is still using {}, so nothing was written",
            receipts.display()
        );
        let hint = "run this again when the other has ended";
        Err(Box::new(Diagnostic::new("locked", message).hint(hint)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_is_announced_once_and_ends() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/receipts.json");
        let mut waits = 0;
        let mut take = || RunLock::take(&path, Duration::from_millis(120), || waits += 1);
        let first = take().unwrap().unwrap();
        assert_eq!(take().err().unwrap().code, "locked");
        drop(first);
        assert!(take().unwrap().is_some());
        assert_eq!(waits, 1);
    }
}
