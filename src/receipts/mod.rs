//! Receipts: the one file that the tool keeps, with what was last written and cannot be read back.
//!
//! Edits are kept in a journal and replayed onto the file at each save, so two runs lose nothing.

mod entry;
mod file;
mod lock;
mod server;
mod slots;

use std::collections::BTreeMap;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use entry::*;
pub use lock::RunLock;
use server::Verdicts;
pub use slots::*;

use crate::model::{Diagnostic, TenantId};
use file::{Contents, Unusable};

/// The receipts for one API address. The default has none, and keeps none.
#[derive(Clone, Default)]
pub struct Receipts(Arc<Store>);

#[derive(Default)]
struct Store {
    path: Option<PathBuf>,
    address: String,
    damaged: bool,
    memory: Mutex<Memory>,
    /// Held through a save. Those who wait for it find their edits saved together.
    saving: Mutex<Option<file::LastSave>>,
}

#[derive(Default)]
struct Memory {
    tenants: BTreeMap<TenantId, Arc<TenantReceipts>>,
    unsaved: Vec<(TenantId, Edit)>,
    verdicts: Verdicts,
    has_unsaved_verdicts: bool,
}

impl Receipts {
    /// Reads the file, and writes nothing. One that cannot be used is a warning.
    pub fn open(path: &Path, address: &str) -> (Self, Option<Diagnostic>) {
        let mut verdicts = Verdicts::new();
        let read = Contents::read(path).and_then(|mut contents| {
            verdicts = contents.servers.remove(address).unwrap_or_default();
            contents.tenants(address)
        });
        let warning = read.as_ref().err().map(|why| why.explain(path));
        let newer = matches!(read, Err(Unusable::Newer(_)));
        let tenants = read.into_iter().flatten();
        let shared = Store {
            path: (!newer).then(|| path.to_owned()),
            address: address.to_owned(),
            damaged: warning.is_some(),
            memory: Mutex::new(Memory {
                tenants: tenants.map(|(id, tenant)| (id, Arc::new(tenant))).collect(),
                verdicts,
                ..Memory::default()
            }),
            saving: Mutex::default(),
        };
        (Self(Arc::new(shared)), warning)
    }

    pub fn of(&self, tenant: TenantId) -> Arc<TenantReceipts> {
        let memory = lock(&self.0.memory);
        memory.tenants.get(&tenant).cloned().unwrap_or_default()
    }

    /// Takes effect at once in this run, and in the file at the next [`save`](Self::save). Returns
    /// whether anything changed.
    pub fn edit(&self, tenant: TenantId, edits: impl IntoIterator<Item = Edit>) -> bool {
        let mut memory = lock(&self.0.memory);
        let unsaved = memory.unsaved.len();
        for edit in edits {
            let receipts = memory.tenants.entry(tenant).or_default();
            if edit.changes(receipts) {
                Arc::make_mut(receipts).apply(&edit);
                memory.unsaved.push((tenant, edit));
            }
        }
        memory.unsaved.len() > unsaved
    }

    /// Returns once every edit so far is on disk. It blocks, and does nothing if there is none.
    pub fn save(&self) -> Result<(), Box<Diagnostic>> {
        let mut last = lock(&self.0.saving);
        let mut memory = lock(&self.0.memory);
        let edits = take(&mut memory.unsaved);
        let verdicts = take(&mut memory.has_unsaved_verdicts).then(|| memory.verdicts.clone());
        drop(memory);
        let has_news = !edits.is_empty() || verdicts.is_some();
        let Some(path) = self.0.path.as_ref().filter(|_| has_news) else {
            return Ok(());
        };
        let (address, damaged) = (&self.0.address, self.0.damaged);
        file::merge(path, address, &edits, verdicts.as_ref(), damaged, &mut last).map_err(|error| {
            let mut memory = lock(&self.0.memory);
            memory.unsaved.splice(..0, edits);
            memory.has_unsaved_verdicts |= verdicts.is_some();
            let message = format!("cannot save the receipts in {}: {error}", path.display());
            let hint = "make that folder writable, or name another file with --receipts";
            Box::new(Diagnostic::new("receipts-unsaved", message).hint(hint))
        })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::model::TemplateId;

    fn note(receipts: &Receipts, id: u64) {
        receipts.edit(TenantId(id), [Edit::Template(Some(TemplateId(id)))]);
        receipts.save().unwrap();
    }

    #[test]
    fn runs_that_save_together_lose_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/receipts.json");
        std::thread::scope(|scope| {
            for run in 0..4 {
                let (receipts, _) = Receipts::open(&path, "a");
                scope.spawn(move || (0..5).for_each(|n| note(&receipts, run * 5 + n)));
            }
        });
        let (receipts, warning) = Receipts::open(&path, "a");
        assert!(warning.is_none());
        for id in 0..20 {
            assert_eq!(receipts.of(TenantId(id)).template, Some(TemplateId(id)));
        }
        let (elsewhere, _) = Receipts::open(&path, "b");
        assert_eq!(elsewhere.of(TenantId(1)).template, None);
    }

    #[test]
    fn a_damaged_file_is_replaced_and_a_newer_one_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("receipts.json");
        for (text, code, survives) in [
            (r#"{"format":1,"addre"#, "receipts-damaged", false),
            (
                r#"{"format":1,"addresses":{"a":{"1":7}}}"#,
                "receipts-damaged",
                false,
            ),
            (r#"{"format":2,"addresses":[]}"#, "receipts-newer", true),
        ] {
            fs::write(&path, text).unwrap();
            let (receipts, warning) = Receipts::open(&path, "a");
            assert_eq!(warning.unwrap().code, code);
            note(&receipts, 2);
            assert_eq!(fs::read_to_string(&path).unwrap() == text, survives);
            assert_eq!(Receipts::open(&path, "a").1.is_some(), survives);
        }
    }
}
