//! The writes outside the waves: the tenant itself, its variables and its credentials.

use futures_util::future::join_all;
use jiff::Timestamp;

use super::tenant::{Run, Site};
use crate::api::{Error, Fault};
use crate::apply::Stop;
use crate::model::{CredentialWrite, Diagnostic, LiveTenant, Slot, TenantUpdate, VariableWrite};
use crate::observe;
use crate::plan::{Finish, Step};
use crate::receipts::Edit;

impl Run<'_> {
    /// Every update carries `active`, and a stale one would wipe the warehouse or undo a billing
    /// suspension. So each attempt reads it first.
    pub(super) async fn put(&self, live: &LiveTenant, update: &TenantUpdate) -> Result<(), Error> {
        let attempt = async |lost: bool| {
            let now = self.read_again(live).await?;
            // The list replaces, so it would undo whatever was entered since the plan was made.
            if update.variables.is_some() && !lost && now.variables != live.variables {
                let why = "its variables were edited after the plan was made, so none is sent";
                return Err(Fault::Inconsistent(why.to_owned()).into());
            }
            self.writer.update_tenant(&now, update).await
        };
        self.writer.retry_after_read(attempt).await
    }

    pub(super) async fn update(
        &mut self,
        site: &mut Site,
        step: Step,
        update: &TenantUpdate,
    ) -> Result<(), Stop> {
        let names = self.declared.spec.variables.entries.keys();
        let names = names.filter(|_| update.variables.is_some());
        let slots: Vec<Slot> = names.cloned().map(Slot::Variable).collect();
        self.unsign(site, slots.iter().cloned()).await?;
        site.stale.tenant = true;
        let result = self.put(&site.live, update).await;
        self.count(step, result)?;
        self.sign(&site.live, slots);
        Ok(())
    }

    pub(super) async fn resend_variables(
        &mut self,
        site: &mut Site,
        variables: &[VariableWrite],
    ) -> Result<(), Stop> {
        let update = TenantUpdate {
            variables: Some(variables.to_vec()),
            ..TenantUpdate::default()
        };
        self.update(site, Step::ResendVariables, &update).await
    }

    pub(super) async fn credentials(
        &mut self,
        site: &mut Site,
        writes: &[CredentialWrite],
    ) -> Result<(), Stop> {
        let slot = |write: &CredentialWrite| Slot::Credential(write.name.clone());
        self.unsign(site, writes.iter().map(slot)).await?;
        site.stale.credentials |= !writes.is_empty();
        let fill = |write| {
            self.writer
                .fill_credential(&site.live, &site.contents, write)
        };
        let results = join_all(writes.iter().map(fill)).await;
        let mut all = Ok(());
        for (write, result) in writes.iter().zip(results) {
            match self.count(Step::Credential(write.clone()), result) {
                Ok(()) => self.sign(&site.live, [slot(write)]),
                Err(stop) => all = Err(stop),
            }
        }
        all
    }

    /// Deactivates or deletes the tenant, and reads that back.
    pub(super) async fn retire(&mut self, site: &Site, finish: Finish) -> Result<(), Stop> {
        let (live, reader, writer) = (&site.live, self.reader, self.writer);
        let deactivation = TenantUpdate {
            active: Some(false),
            ..TenantUpdate::default()
        };
        let delete =
            async |lost: bool| match lost && observe::read_again(reader, live).await?.is_none() {
                true => Ok(()),
                false => writer.delete_tenant(live).await,
            };
        let result = match finish {
            Finish::Deactivate => self.put(live, &deactivation).await,
            Finish::Delete => writer.retry_after_read(delete).await,
        };
        self.count(Step::Finish(finish), result)?;
        match observe::read_again(reader, live).await {
            Err(error) => Err(self.log.cannot("read the tenant back", &error)),
            Ok(Some(now)) if now.active || finish == Finish::Delete => {
                let what = Step::Finish(finish);
                let message = format!("the API accepted the request to {what}, and did not do it");
                Err(self
                    .log
                    .fail(Diagnostic::new("read-back", message).hint("apply again")))
            }
            Ok(Some(_)) => Ok(()),
            Ok(None) => {
                self.note(live, [Edit::Forget]);
                Ok(())
            }
        }
    }

    /// While a write is under way, neither the old value nor the new one has a receipt.
    async fn unsign(&mut self, site: &Site, slots: impl Iterator<Item = Slot>) -> Result<(), Stop> {
        let surveyor = &self.applier.surveyor;
        let signer = surveyor.signer(self.declared, &site.live);
        let receipts = surveyor.receipts().of(site.live.id);
        let edits = slots.map(|slot| {
            let pending = signer.pending(&slot, receipts.slot(&slot));
            Edit::Slot(slot, pending)
        });
        self.announce(site, edits.collect()).await
    }

    pub(super) fn sign(&self, live: &LiveTenant, slots: impl IntoIterator<Item = Slot>) {
        let (signer, at) = (
            self.applier.surveyor.signer(self.declared, live),
            Timestamp::now(),
        );
        let signed = |slot: Slot| {
            let signature = signer.receipt(&slot, at);
            Edit::Slot(slot, signature)
        };
        self.note(live, slots.into_iter().map(signed));
    }

    /// Notes what `live`, read after the variables were sent, shows of them.
    pub(super) fn witness(&self, live: &LiveTenant) {
        let surveyor = &self.applier.surveyor;
        let signer = surveyor.signer(self.declared, live);
        let receipts = surveyor.receipts().of(live.id);
        let names = self.declared.spec.variables.entries.keys().cloned();
        let edits = names.map(Slot::Variable).filter_map(|slot| {
            let receipt = signer.read_back(&slot, receipts.slot(&slot)?)?;
            Some(Edit::Slot(slot, Some(receipt)))
        });
        self.note(live, edits);
    }
}
