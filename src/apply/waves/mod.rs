//! Sends waves of writes. Each is recorded in the receipts, sent in parallel, and read back before
//! the next one may rely on it.

mod batch;
mod probe;
mod receipts;
mod repair;
mod runner;
mod send;
mod verify;

use jiff::Timestamp;
use jiff::civil::Date;

use self::probe::FilterSupport;
use self::runner::WaveRunner;
use self::send::AccountLocks;
use super::log::{Progress, Stop, WriteLog};
use super::recorder::Recorder;
use super::reread::{Parts, read_until};
use crate::access::some_of;
use crate::api::{Api, Cancel, Reader, Writer};
use crate::model::{Diagnostic, Login, Protect, Write};
use crate::observe::Observation;
use crate::plan::{Safeguards, Steps};
use crate::receipts::{Edit, Receipts, Unfinished};
use crate::survey::NO_PROGRESS;

/// What the tenants of one run share. It needs no manifest.
pub struct WaveSender {
    reader: Reader,
    writer: Writer,
    cancel: Cancel,
    receipts: Receipts,
    protect: Protect,
    today: Date,
    accounts: AccountLocks,
    filters: FilterSupport,
}

/// One tenant, and where the results of its writes go.
pub(super) struct Destination<'a> {
    pub observation: &'a mut Observation,
    pub recorder: &'a Recorder,
    pub progress: &'a Progress<'a>,
    pub log: &'a mut WriteLog,
}

impl WaveSender {
    pub fn new(
        api: &Api,
        receipts: &Receipts,
        protect: &Protect,
        today: Date,
        cancel: &Cancel,
    ) -> Self {
        Self {
            reader: api.reader(),
            writer: api.writer(cancel.clone()),
            cancel: cancel.clone(),
            receipts: receipts.clone(),
            protect: protect.clone(),
            today,
            accounts: AccountLocks::new(),
            filters: FilterSupport::default(),
        }
    }

    /// Sends writes that are safe in any order. A write is logged as done only if the API accepted
    /// it and no read showed that its grants were dropped.
    pub async fn send_wave(
        &self,
        observation: &mut Observation,
        writes: Vec<Write>,
        log: &mut WriteLog,
    ) -> Result<(), Stop> {
        let waves = [writes];
        let safeguards = Safeguards::new(&waves, &observation.contents, |_| false);
        let to = Destination {
            recorder: &Recorder::new(&self.receipts, observation.live.id),
            progress: &Progress::new(0, NO_PROGRESS),
            observation,
            log,
        };
        let sent = WaveRunner::new(self, to, &waves, &safeguards).run();
        sent.await.map(drop)
    }

    /// Sends the waves of a plan, and returns what was written to since it was last read.
    pub(super) async fn send_steps(
        &self,
        to: Destination<'_>,
        steps: &Steps,
    ) -> Result<Parts, Stop> {
        let recorder = to.recorder;
        if let Some(target) = steps.target.clone() {
            let at = Timestamp::now();
            let edits = vec![Edit::Unfinished(Some(Unfinished { target, at }))];
            let saved = recorder.save_before_write(edits).await;
            saved.map_err(|problem| to.log.fail(*problem))?;
        }
        let Destination {
            observation,
            progress,
            log,
            ..
        } = to;
        let to = Destination {
            observation,
            recorder,
            progress,
            log,
        };
        let stale = WaveRunner::new(self, to, &steps.waves, &steps.safeguards)
            .run()
            .await?;
        // A new user who was left out is a problem that stops no wave.
        recorder.record(log.problems.is_empty().then_some(Edit::Unfinished(None)));
        Ok(stale)
    }

    /// Removes people from a tenant that gets nothing else, and so no final read-back.
    pub(super) async fn remove(
        &self,
        to: Destination<'_>,
        removals: Vec<Write>,
    ) -> Result<(), Stop> {
        if removals.is_empty() {
            return Ok(());
        }
        let Destination {
            observation,
            recorder,
            progress,
            log,
        } = to;
        let leaving: foldhash::HashSet<Login> =
            removals.iter().filter_map(Write::login).cloned().collect();
        let to = Destination {
            observation,
            recorder,
            progress,
            log,
        };
        WaveRunner::new(self, to, &[removals], &Safeguards::default())
            .run()
            .await?;

        let still_listed = async || {
            let users = self.reader.users(&observation.live).await?;
            let logins = users.iter().map(|user| Login::new(&user.login));
            Ok(Vec::from_iter(
                logins.filter(|login| leaving.contains(login)),
            ))
        };
        let stayed = read_until(still_listed, Vec::is_empty).await;
        let stayed = stayed.map_err(|error| log.cannot("read back what was written", &error))?;
        if stayed.is_empty() {
            return Ok(());
        }
        let stayed = some_of(stayed.iter());
        let message = format!("the API accepted the removal of {stayed}, and still lists them");
        Err(log.fail(Diagnostic::new("read-back", message).hint("apply again")))
    }
}
