//! What is known of how the server treats grants. Users and groups have endpoints of their own, so
//! what is seen of one kind proves nothing of the other.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::WaveRunner;
use crate::model::{Holder, Write};
use crate::observe::{GrantForm, TenantRecords};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Group,
    User,
}

impl Kind {
    pub const BOTH: [Self; 2] = [Self::Group, Self::User];

    pub fn of(holder: &Holder) -> Self {
        match holder {
            Holder::Group(_) => Self::Group,
            Holder::User(_) => Self::User,
        }
    }

    pub fn of_write(write: &Write) -> Self {
        match write.login() {
            Some(_) => Self::User,
            None => Self::Group,
        }
    }
}

/// Whether the server has been seen to store the filters of each kind, and to drop any.
#[derive(Default)]
pub(super) struct FilterSupport {
    stored: [AtomicBool; 2],
    dropped: AtomicBool,
}

impl FilterSupport {
    /// `None` until it is seen. One dropped filter outweighs any that were stored.
    pub fn keeps_filters(&self, kind: Kind) -> Option<bool> {
        match self.dropped.load(Relaxed) {
            true => Some(false),
            false => self.stored[kind as usize].load(Relaxed).then_some(true),
        }
    }

    pub fn learn(&self, kind: Kind, keeps_filters: bool) {
        match keeps_filters {
            true => self.stored[kind as usize].store(true, Relaxed),
            false => self.dropped.store(true, Relaxed),
        }
    }
}

/// How a tenant shows the grants of each kind, where it has a holder to tell.
#[derive(Clone, Copy)]
pub(super) struct GrantFormats([Option<GrantForm>; 2]);

impl GrantFormats {
    pub fn of(reading: &TenantRecords) -> Self {
        Self([reading.form_of_groups(), reading.form_of_users()])
    }

    pub fn seen(self, kind: Kind) -> Option<GrantForm> {
        self.0[kind as usize]
    }

    /// A tenant with no user yet, whose groups show `tables`, is expected to show its users' too.
    /// The first read-back checks that.
    pub fn is_assumed(self, kind: Kind) -> bool {
        self.seen(kind).is_none() && self.seen(Kind::Group) == Some(GrantForm::Structured)
    }

    pub fn expected(self, kind: Kind) -> GrantForm {
        match self.is_assumed(kind) {
            true => GrantForm::Structured,
            false => self.seen(kind).unwrap_or(GrantForm::Hidden),
        }
    }
}

impl<'run> WaveRunner<'_, 'run> {
    pub(super) fn proof(&self) -> &'run FilterSupport {
        &self.run.applier.guards.proof
    }
}
