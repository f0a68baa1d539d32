//! Edits one tenant's receipts around its writes.

use std::sync::Arc;

use crate::model::{Diagnostic, TenantId};
use crate::receipts::{Edit, Receipts, TenantReceipts};

pub(super) struct Recorder {
    receipts: Receipts,
    tenant: TenantId,
    /// Whether an earlier run left receipts, which a write that is not recorded would make untrue.
    had_receipts: bool,
    /// Whether this run created the tenant, so that nobody can have been in it before.
    pub is_new_tenant: bool,
    /// Whether the writes close tables that a failed upgrade has left open.
    pub locks_down: bool,
}

impl Recorder {
    pub fn new(receipts: &Receipts, tenant: TenantId, is_new_tenant: bool) -> Self {
        Self {
            had_receipts: !is_new_tenant && *receipts.of(tenant) != TenantReceipts::default(),
            is_new_tenant,
            locks_down: false,
            receipts: receipts.clone(),
            tenant,
        }
    }

    pub fn current(&self) -> Arc<TenantReceipts> {
        self.receipts.of(self.tenant)
    }

    /// Edits the receipts after a write. Losing this to a crash costs only a resend.
    pub fn record(&self, edits: impl IntoIterator<Item = Edit>) {
        self.receipts.edit(self.tenant, edits);
    }

    /// Edits the receipts before a write, and waits until that is on disk.
    pub async fn save_before_write(&self, edits: Vec<Edit>) -> Result<(), Box<Diagnostic>> {
        if !self.receipts.edit(self.tenant, edits) {
            return Ok(());
        }
        match save(&self.receipts).await {
            Err(problem) if self.had_receipts => Err(problem),
            // The save at the end of the run warns of it.
            Err(_) | Ok(()) => Ok(()),
        }
    }
}

/// Saves on another thread, so that requests keep flowing.
pub(super) async fn save(receipts: &Receipts) -> Result<(), Box<Diagnostic>> {
    let receipts = receipts.clone();
    match tokio::task::spawn_blocking(move || receipts.save()).await {
        Ok(saved) => saved,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}
