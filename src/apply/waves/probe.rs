//! What a run has found out about whether the server stores filters.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::{Mutex, MutexGuard};

use crate::model::checks::FILTERS_STORED;
use crate::model::{HolderKind, State, Write};
use crate::receipts::Receipts;

/// Users and groups have endpoints of their own, so what is seen of one kind proves nothing of the
/// other.
#[derive(Default)]
pub(super) struct FilterSupport {
    stored: [AtomicBool; 2],
    dropped: AtomicBool,
    turn: Mutex<()>,
    receipts: Receipts,
}

impl FilterSupport {
    pub fn new(receipts: &Receipts) -> Self {
        Self {
            dropped: (receipts.server().stores_filters == Some(false)).into(),
            receipts: receipts.clone(),
            ..Self::default()
        }
    }

    /// `None` until it is seen. One dropped filter outweighs any that were stored.
    pub fn stores(&self, kind: HolderKind) -> Option<bool> {
        match self.has_dropped() {
            true => Some(false),
            false => self.stored[kind as usize].load(Relaxed).then_some(true),
        }
    }

    pub fn has_dropped(&self) -> bool {
        self.dropped.load(Relaxed)
    }

    pub fn learn(&self, kind: HolderKind, stores: bool) {
        match stores {
            true => self.stored[kind as usize].store(true, Relaxed),
            false => self.dropped.store(true, Relaxed),
        }
        // The server has changed since `doctor` ran, so later runs need their trials again.
        if !stores && self.receipts.server().stores_filters == Some(true) {
            self.receipts.set_verdict(&FILTERS_STORED, None);
        }
    }

    /// One tenant at a time finds out, and the others use its answer.
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().await
    }

    /// Where reads show `tables`, no write is spent on a trial. One planned write of this kind
    /// still goes alone, so that at worst one person has to be rolled back. This is its position.
    pub fn first_alone(&self, kind: HolderKind, wave: &[&Write], now: &State) -> Option<usize> {
        // Every write is read back there, so one stored filter of either kind is enough.
        if HolderKind::BOTH
            .iter()
            .any(|kind| self.stores(*kind).is_some())
        {
            return None;
        }
        let is_of_kind = |write: &Write| write.holder().is_some_and(|h| h.kind() == kind);
        let restricting =
            (wave.iter().enumerate()).filter(|(_, w)| is_of_kind(w) && w.restricts(now));
        let can_expose =
            |write: &Write| !matches!(write, Write::CreateGroup(_)) && write.moves(now);
        let is_needed =
            restricting.clone().count() > 1 && restricting.clone().any(|(_, w)| can_expose(w));
        let mildest = restricting.min_by_key(|(_, write)| (can_expose(write), !write.creates()));
        mildest.filter(|_| is_needed).map(|(position, _)| position)
    }
}
