//! Sends the template: the last checks before it, and the record that lets a later run go on from it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::tenant::TenantUpgrade;
use crate::api::{Cancel, Fault};
use crate::apply::bring_up::{read_again, wait_until_built};
use crate::apply::{Stop, was_not_tried};
use crate::model::{Diagnostic, TenantStatus, UpgradeStatus, UpgradeStep};
use crate::observe::TenantRecords;
use crate::receipts::Edit;

impl TenantUpgrade<'_> {
    /// The last look before the template, which cannot be taken back. The preview may be hours old,
    /// and another tenant may have shown since what the template holds. Returns what it read.
    pub(super) async fn check_again(&mut self) -> Result<TenantRecords, Stop> {
        let (upgrader, loader) = (self.tools.upgrader, &self.tools.loader);
        let (declared, template) = (self.declared, self.template);
        let live = read_again(self.reader, &self.live).await;
        self.live = live.map_err(|error| self.cannot("read it", &error))?;
        // A load that is under way would fill the new tables before they have their filters.
        if let TenantStatus::Loading { execution } = &self.live.status
            && let Some(id) = execution.as_ref().and_then(|id| id.parse().ok())
        {
            let waited = loader.wait_out(&declared.key, &self.live, id, loader.poller());
            waited.await.map_err(|problem| self.fail(*problem))?;
        }
        let coming = Some((template, &self.report.pruned[..]));
        let assessed = upgrader.assess(declared, &self.live, coming).await;
        let assessed = assessed.map_err(|error| self.cannot("read it", &error))?;
        self.adopt(assessed.plan)?;
        if !self.report.pruned.is_empty() {
            let pruned = upgrader.pruned(declared, &self.live, template).await;
            let pruned = pruned.map_err(|problem| self.fail(*problem))?;
            if !pruned.iter().all(|gone| self.report.pruned.contains(gone)) {
                let key = &declared.key;
                let message =
                    format!("tenant {key}: --mirror would now remove more than was shown");
                let hint = "run upgrade again, to see what";
                return Err(self.fail(Diagnostic::new("stale-plan", message).hint(hint)));
            }
        }
        Ok(assessed.seen.reading.unwrap_or_default())
    }

    pub(super) async fn install(&mut self) -> Result<(), Stop> {
        let (reader, template) = (self.reader, self.template);
        let begun = self.report.resumed.then(|| self.record.clone());
        let answer_was_lost = begun
            .as_ref()
            .is_some_and(|r| r.reached == UpgradeStep::Sent);
        (self.record.template, self.record.reached) = (template, UpgradeStep::Sent);
        self.keep().await?;

        // With nothing shown to go, nothing may go.
        let mirror = !self.report.pruned.is_empty();
        let (writer, live) = (&self.tools.loader.writer, &self.live);
        let in_doubt = AtomicBool::new(answer_was_lost);
        let attempt = async |lost: bool| {
            if lost {
                in_doubt.store(true, Relaxed);
                let now = read_again(reader, live).await?;
                let now = wait_until_built(reader, &Cancel::default(), now).await?;
                if let TenantStatus::BuildFailed(failure) = now.status {
                    let step = failure.step.as_deref().unwrap_or("unknown");
                    return Err(Fault::Inconsistent(format!("it failed at step {step}")).into());
                }
            }
            writer.install_template(live, template, mirror).await
        };
        let (what, result) = (
            crate::plan::Step::ApplyTemplate(template),
            writer.retry_after_read(attempt).await,
        );
        let in_doubt = in_doubt.into_inner();
        if let Err(error) = &result
            && !in_doubt
            && !error.may_have_happened
            && (was_not_tried(error)
                || !matches!(error.fault, Fault::Refused(_))
                || self.is_whole().await)
        {
            if let Some(begun) = &begun {
                self.record = begun.clone();
            }
            let _ = self.save([Edit::Upgrading(begun)]).await;
        } else {
            self.report.status = UpgradeStatus::Unfinished;
        }
        let reloads = self.log.count(what, result)?;

        // A template that was there already empties nothing, and does not say what is still empty.
        let may_be_old = self.report.from.is_none() && reloads.is_empty();
        let is_told = reloads.iter().all(Option::is_some) && !in_doubt && !may_be_old;
        for reload in reloads.into_iter().flatten() {
            self.record.reloads.retain(|old| old.flow != reload.flow);
            self.record.reloads.push(reload);
        }
        if !is_told {
            self.find_emptied().await?;
        }
        self.record.reached = UpgradeStep::Installed;
        // The filters are written even if this cannot be, and the reload then waits.
        let _ = self
            .save([Edit::Upgrading(Some(self.record.clone()))])
            .await;
        Ok(())
    }

    /// Older versions of the API word a template that failed part-way as a refusal.
    async fn is_whole(&self) -> bool {
        let live = read_again(self.reader, &self.live).await;
        live.is_ok_and(|live| live.status.is_built())
    }

    /// Where grants are shown as SQL, a template that changes a column changes their text, which
    /// would pass for an edit by hand. The receipts that held just `before` it take the new text.
    pub(super) async fn follow_shown_grants(&self, before: &TenantRecords) {
        let mut after = TenantRecords::default();
        let read = after.refresh(self.reader, &self.live, true, true);
        let before = before.digests();
        if before.is_empty() || read.await.is_err() {
            return;
        }
        let receipts = self.tools.upgrader.surveyor.receipts();
        receipts.edit(
            self.live.id,
            after.follow(&before, &receipts.of(self.live.id)),
        );
    }
}
