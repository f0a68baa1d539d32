//! Reads the platform into the model, with as few requests as the caller's needs allow.

mod contents;
mod grants;
mod records;
mod tenants;

pub use grants::{Evidence, GrantSource, InDatamarts, digest};
pub use records::{FunctionsOf, Parts, ReadOptions, TenantRecords, admin_groups, only_if};
pub use tenants::{all_tenants, find_created, find_tenants, read_again};

use crate::model::{LiveTenant, TenantContents};

/// What has been read of one live tenant.
#[derive(Clone, Debug)]
pub struct Observation {
    pub live: LiveTenant,
    pub records: TenantRecords,
    /// The records in the model's words, with the ids behind its labels.
    pub contents: TenantContents,
    /// When it is `false`, nothing was read inside the tenant, and the two above are empty.
    pub has_records: bool,
}

impl Observation {
    pub fn unread(live: LiveTenant) -> Self {
        Self {
            live,
            records: TenantRecords::default(),
            contents: TenantContents::default(),
            has_records: false,
        }
    }

    pub fn new(live: LiveTenant, records: TenantRecords, evidence: &Evidence) -> Self {
        Self {
            contents: records.contents(&live, evidence),
            has_records: true,
            live,
            records,
        }
    }

    /// The contents are out of date until [`update_contents`](Self::update_contents).
    pub fn set_records(&mut self, records: Option<TenantRecords>) {
        self.has_records = records.is_some();
        self.records = records.unwrap_or_default();
    }

    pub fn update_contents(&mut self, evidence: &Evidence) {
        self.contents = self.records.contents(&self.live, evidence);
    }

    pub fn contents_if_read(&self) -> Option<&TenantContents> {
        self.has_records.then_some(&self.contents)
    }
}
