//! Adapters for the callers that do not use [`Observation`] yet.

use super::Surveyor;
use crate::model::{DeclaredTenant, LiveTenant, TenantKey};
use crate::observe::{Observation, TenantRecords};
use crate::plan::TenantPlan;

#[derive(Default)]
pub struct Seen {
    pub live: Option<LiveTenant>,
    pub reading: Option<TenantRecords>,
}

impl From<Observation> for Seen {
    fn from(read: Observation) -> Self {
        Self {
            live: Some(read.live),
            reading: read.has_records.then_some(read.records),
        }
    }
}

pub struct Subject {
    key: TenantKey,
    live: Option<LiveTenant>,
    pub reading: Option<TenantRecords>,
    pub only_declared: bool,
}

impl Subject {
    pub fn new(declared: &DeclaredTenant, live: Option<LiveTenant>) -> Self {
        Self {
            key: declared.key.clone(),
            live,
            reading: None,
            only_declared: false,
        }
    }

    pub async fn plan(self, surveyor: &Surveyor) -> (TenantPlan, Seen) {
        let (Some(declared), Some(live)) = (surveyor.desired().tenants.get(&self.key), self.live)
        else {
            return (TenantPlan::new(self.key), Seen::default());
        };
        let mut read = Observation::unread(live);
        read.has_records = self.reading.is_some();
        read.records = self.reading.unwrap_or_default();
        let planned = surveyor.plan_tenant(declared, read, self.only_declared);
        let (plan, read) = planned.await;
        (plan, read.into())
    }
}

impl Surveyor {
    pub async fn tenant(&self, subject: Subject) -> (TenantPlan, Seen) {
        subject.plan(self).await
    }

    pub(crate) fn of(&self, desired: crate::model::Desired) -> Self {
        let options = super::SurveyOptions {
            address: self.options().address.clone(),
            consents: Vec::new(),
            today: self.options().today,
            resend: false,
        };
        let (reader, receipts) = (self.reader().clone(), self.receipts().clone());
        Self::new(reader, receipts, desired.into(), options)
    }
}
