//! The writes outside the waves: the tenant itself, its variables and its credentials.

use futures_util::future::join_all;
use jiff::Timestamp;

use super::Applier;
use super::log::{Destination, Stop};
use super::reread::read_until;
use crate::api::Fault;
use crate::model::{CredentialWrite, DeclaredTenant, Diagnostic, LiveTenant, Slot, TenantUpdate};
use crate::observe;
use crate::plan::{Finish, Step, Steps};
use crate::receipts::{Edit, Signer};

pub(super) struct Settings<'a> {
    pub applier: &'a Applier,
    pub declared: &'a DeclaredTenant,
}

impl Settings<'_> {
    pub async fn update(
        &self,
        to: &mut Destination<'_>,
        step: Step,
        update: &TenantUpdate,
    ) -> Result<(), Stop> {
        let slots = || self.variables().filter(|_| update.variables.is_some());
        self.unsign(to, slots()).await?;
        let answer = self
            .applier
            .update_tenant(&to.observation.live, update)
            .await;
        to.count(step, answer)?;
        to.recorder.record(signed(&self.signer(to), slots()));
        Ok(())
    }

    pub async fn resend_variables(
        &self,
        to: &mut Destination<'_>,
        steps: &Steps,
    ) -> Result<(), Stop> {
        if steps.resend_variables.is_none() {
            return Ok(());
        }
        let update = TenantUpdate {
            variables: steps.resend_variables.clone(),
            ..TenantUpdate::default()
        };
        self.update(to, Step::ResendVariables, &update).await
    }

    /// Sends credentials, all at once.
    pub async fn fill(
        &self,
        to: &mut Destination<'_>,
        writes: &[CredentialWrite],
    ) -> Result<(), Stop> {
        let slot = |write: &CredentialWrite| Slot::Credential(write.name.clone());
        self.unsign(to, writes.iter().map(slot)).await?;
        let (live, contents) = (&to.observation.live, &to.observation.contents);
        let fill = |write| self.applier.writer.fill_credential(live, contents, write);
        let answers = join_all(writes.iter().map(fill)).await;
        let mut all = Ok(());
        for (write, answer) in writes.iter().zip(answers) {
            match to.count(Step::Credential(write.clone()), answer) {
                Ok(()) => to.recorder.record(signed(&self.signer(to), [slot(write)])),
                Err(stop) => all = Err(stop),
            }
        }
        all
    }

    /// Deactivates or deletes the tenant, and reads that back.
    pub async fn retire(&self, to: &mut Destination<'_>, finish: Finish) -> Result<(), Stop> {
        let (live, writer) = (&to.observation.live.clone(), &self.applier.writer);
        let read = async || observe::read_again(self.applier.surveyor.reader(), live).await;
        let delete = async |lost: bool| {
            if lost && read().await?.is_none() {
                return Ok(());
            }
            match writer.delete_tenant(live).await {
                // It may be refused because the tenant is gone already.
                Err(error) if matches!(error.fault, Fault::Refused(_)) => {
                    let is_gone = matches!(read_until(read, Option::is_none).await, Ok(None));
                    is_gone.then_some(()).ok_or(error)
                }
                answer => answer,
            }
        };
        let answer = match finish {
            Finish::Deactivate => self.applier.set_active(live, false).await,
            Finish::Delete => writer.retry_after_read(delete).await,
        };
        to.count(Step::Finish(finish), answer)?;

        let is_done = |now: &Option<LiveTenant>| {
            (now.as_ref()).is_none_or(|now| !now.active && finish == Finish::Deactivate)
        };
        let now = read_until(read, is_done).await;
        let now = now.map_err(|error| to.log.cannot("read the tenant back", &error))?;
        if !is_done(&now) {
            let what = Step::Finish(finish);
            let message = format!("the API accepted the request to {what}, and did not do it");
            let problem = Diagnostic::new("read-back", message).hint("apply again");
            return Err(to.log.fail(problem));
        }
        to.recorder.record(now.is_none().then_some(Edit::Forget));
        Ok(())
    }

    /// Records what the tenant, read after the variables were sent, shows of them.
    pub fn record_read_back(&self, to: &Destination) {
        let (signer, receipts) = (self.signer(to), to.recorder.current());
        to.recorder.record(self.variables().filter_map(|slot| {
            let receipt = signer.read_back(&slot, receipts.slot(&slot)?)?;
            Some(Edit::Slot(slot, Some(receipt)))
        }));
    }

    fn variables(&self) -> impl Iterator<Item = Slot> {
        let names = self.declared.spec.variables.entries.keys();
        names.cloned().map(Slot::Variable)
    }

    fn signer<'s>(&'s self, to: &'s Destination) -> Signer<'s> {
        (self.applier.surveyor).signer(self.declared, &to.observation.live)
    }

    /// While a write is under way, neither the old value nor the new one has a receipt.
    async fn unsign(
        &self,
        to: &mut Destination<'_>,
        slots: impl Iterator<Item = Slot>,
    ) -> Result<(), Stop> {
        let (signer, receipts) = (self.signer(to), to.recorder.current());
        let edit =
            |slot: Slot| Edit::Slot(slot.clone(), signer.pending(&slot, receipts.slot(&slot)));
        let edits = slots.map(edit).collect();
        to.save_before_write(edits).await
    }
}

/// The receipts of slots that were just sent.
pub(super) fn signed(signer: &Signer, slots: impl IntoIterator<Item = Slot>) -> Vec<Edit> {
    let at = Timestamp::now();
    let edit = |slot: Slot| Edit::Slot(slot.clone(), signer.receipt(&slot, at));
    slots.into_iter().map(edit).collect()
}
