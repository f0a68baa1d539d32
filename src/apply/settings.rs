//! The writes outside the waves: the tenant itself, its variables and its credentials.

use futures_util::future::join_all;
use jiff::Timestamp;

use super::log::{Progress, Stop, WriteLog};
use super::recorder::Recorder;
use super::reread::{read_again, read_until};
use crate::api::{Error, Fault, Reader, Writer};
use crate::model::{
    CredentialWrite, DeclaredTenant, Diagnostic, LiveTenant, Slot, TenantUpdate, VariableWrite,
};
use crate::observe::{self, Observation};
use crate::plan::{Finish, Step};
use crate::receipts::{Edit, Signer};
use crate::survey::Surveyor;

pub(super) struct Settings<'a> {
    pub surveyor: &'a Surveyor,
    pub writer: &'a Writer,
    pub progress: &'a Progress<'a>,
    pub declared: &'a DeclaredTenant,
    pub recorder: &'a Recorder,
}

impl Settings<'_> {
    pub async fn update(
        &self,
        tenant: &Observation,
        update: &TenantUpdate,
        log: &mut WriteLog,
    ) -> Result<(), Stop> {
        let step = Step::Update(update.clone());
        self.send_update(&tenant.live, step, update, log).await
    }

    pub async fn resend(
        &self,
        tenant: &Observation,
        variables: &[VariableWrite],
        log: &mut WriteLog,
    ) -> Result<(), Stop> {
        let update = TenantUpdate {
            variables: Some(variables.to_vec()),
            ..TenantUpdate::default()
        };
        let step = Step::ResendVariables;
        self.send_update(&tenant.live, step, &update, log).await
    }

    async fn send_update(
        &self,
        live: &LiveTenant,
        step: Step,
        update: &TenantUpdate,
        log: &mut WriteLog,
    ) -> Result<(), Stop> {
        let slots = || self.variables().filter(|_| update.variables.is_some());
        self.unsign(live, slots(), log).await?;
        let answer = update_tenant(self.surveyor.reader(), self.writer, live, update).await;
        self.progress.advance(1);
        log.count(step, answer)?;
        self.sign(live, slots());
        Ok(())
    }

    /// Sends credentials, all at once.
    pub async fn fill(
        &self,
        tenant: &Observation,
        writes: &[CredentialWrite],
        log: &mut WriteLog,
    ) -> Result<(), Stop> {
        let Observation { live, contents, .. } = tenant;
        let slot = |write: &CredentialWrite| Slot::Credential(write.name.clone());
        self.unsign(live, writes.iter().map(slot), log).await?;
        let fill = |write| self.writer.fill_credential(live, contents, write);
        let answers = join_all(writes.iter().map(fill)).await;
        self.progress.advance(writes.len());
        let mut all = Ok(());
        for (write, answer) in writes.iter().zip(answers) {
            match log.count(Step::Credential(write.clone()), answer) {
                Ok(()) => self.sign(live, [slot(write)]),
                Err(stop) => all = Err(stop),
            }
        }
        all
    }

    /// Deactivates or deletes the tenant, and reads that back.
    pub async fn retire(
        &self,
        tenant: &Observation,
        finish: Finish,
        log: &mut WriteLog,
    ) -> Result<(), Stop> {
        let (live, reader, writer) = (&tenant.live, self.surveyor.reader(), self.writer);
        let read = async || observe::read_again(reader, live).await;
        let delete = async |lost: bool| {
            if lost && read().await?.is_none() {
                return Ok(());
            }
            match writer.delete_tenant(live).await {
                // It may be refused because the tenant is gone already.
                Err(error) if matches!(error.fault, Fault::Refused(_)) => {
                    let now = read_until(read, Option::is_none).await;
                    now.is_ok_and(|now| now.is_none())
                        .then_some(())
                        .ok_or(error)
                }
                answer => answer,
            }
        };
        let answer = match finish {
            Finish::Deactivate => set_active(reader, writer, live, false).await,
            Finish::Delete => writer.retry_after_read(delete).await,
        };
        self.progress.advance(1);
        log.count(Step::Finish(finish), answer)?;

        let is_done = |now: &Option<LiveTenant>| {
            (now.as_ref()).is_none_or(|now| !now.active && finish == Finish::Deactivate)
        };
        let now = read_until(read, is_done).await;
        let now = now.map_err(|error| log.cannot("read the tenant back", &error))?;
        if !is_done(&now) {
            let what = Step::Finish(finish);
            let message = format!("the API accepted the request to {what}, and did not do it");
            return Err(log.fail(Diagnostic::new("read-back", message).hint("apply again")));
        }
        self.recorder.record(now.is_none().then_some(Edit::Forget));
        Ok(())
    }

    /// Records what `live`, read after the variables were sent, shows of them.
    pub fn record_read_back(&self, live: &LiveTenant) {
        let signer = self.surveyor.signer(self.declared, live);
        let receipts = self.recorder.current();
        self.recorder.record(self.variables().filter_map(|slot| {
            let receipt = signer.read_back(&slot, receipts.slot(&slot)?)?;
            Some(Edit::Slot(slot, Some(receipt)))
        }));
    }

    fn variables(&self) -> impl Iterator<Item = Slot> {
        let names = self.declared.spec.variables.entries.keys();
        names.cloned().map(Slot::Variable)
    }

    /// While a write is under way, neither the old value nor the new one has a receipt.
    async fn unsign(
        &self,
        live: &LiveTenant,
        slots: impl Iterator<Item = Slot>,
        log: &mut WriteLog,
    ) -> Result<(), Stop> {
        let signer = self.surveyor.signer(self.declared, live);
        let receipts = self.recorder.current();
        let edits = slots.map(|slot| {
            let pending = signer.pending(&slot, receipts.slot(&slot));
            Edit::Slot(slot, pending)
        });
        let saved = self.recorder.save_before_write(edits.collect()).await;
        saved.map_err(|problem| log.fail(*problem))
    }

    fn sign(&self, live: &LiveTenant, slots: impl IntoIterator<Item = Slot>) {
        let signer = self.surveyor.signer(self.declared, live);
        self.recorder.record(signed(&signer, slots));
    }
}

/// The receipts of slots that were just sent.
pub(super) fn signed(signer: &Signer, slots: impl IntoIterator<Item = Slot>) -> Vec<Edit> {
    let at = Timestamp::now();
    let edit = |slot: Slot| Edit::Slot(slot.clone(), signer.receipt(&slot, at));
    slots.into_iter().map(edit).collect()
}

pub(super) async fn set_active(
    reader: &Reader,
    writer: &Writer,
    live: &LiveTenant,
    active: bool,
) -> Result<(), Error> {
    let update = TenantUpdate {
        active: Some(active),
        ..TenantUpdate::default()
    };
    update_tenant(reader, writer, live, &update).await
}

/// Every update carries `active`, and a stale one would wipe the warehouse or undo a billing
/// suspension. So each attempt reads it first.
pub(super) async fn update_tenant(
    reader: &Reader,
    writer: &Writer,
    live: &LiveTenant,
    update: &TenantUpdate,
) -> Result<(), Error> {
    let attempt = async |lost: bool| {
        let now = read_again(reader, live).await?;
        // The list replaces, so it would undo whatever was entered since the plan was made.
        if update.variables.is_some() && !lost && now.variables != live.variables {
            let why = "its variables were edited after the plan was made, so none is sent";
            return Err(Fault::Inconsistent(why.to_owned()).into());
        }
        writer.update_tenant(&now, update).await
    };
    writer.retry_after_read(attempt).await
}
