//! Sends waves of writes. Each is recorded in the receipts, sent in parallel, and read back before
//! the next one may rely on it.

mod batch;
mod probe;
mod receipts;
mod repair;
mod runner;
mod send;
mod verify;

use foldhash::HashSet;
use jiff::Timestamp;
use jiff::civil::Date;

use self::probe::FilterSupport;
use self::runner::WaveRunner;
use self::send::AccountLocks;
use super::log::{Destination, Progress, Stop, WriteLog};
use super::recorder::Recorder;
use super::reread::read_until;
use crate::access::some_of;
use crate::api::{Api, Cancel, Reader, Writer};
use crate::history::History;
use crate::model::{Diagnostic, Login, Protect, Write};
use crate::observe::{Observation, Parts};
use crate::plan::{Safeguards, Steps};
use crate::receipts::{Edit, Receipts, Unfinished};
use crate::survey::NO_PROGRESS;

/// What the tenants of one run share. It needs no manifest.
pub struct WaveSender {
    reader: Reader,
    writer: Writer,
    cancel: Cancel,
    receipts: Receipts,
    history: History,
    protect: Protect,
    today: Date,
    accounts: AccountLocks,
    filters: FilterSupport,
}

impl WaveSender {
    pub fn new(
        api: &Api,
        receipts: &Receipts,
        history: &History,
        protect: &Protect,
        today: Date,
        cancel: &Cancel,
    ) -> Self {
        Self {
            reader: api.reader(),
            writer: api.writer(cancel.clone()),
            cancel: cancel.clone(),
            receipts: receipts.clone(),
            history: history.clone(),
            protect: protect.clone(),
            today,
            accounts: AccountLocks::new(),
            filters: FilterSupport::new(receipts),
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
        let safeguards = Safeguards::new(
            &waves,
            &observation.contents,
            self.receipts.server(),
            |_| false,
        );
        let mut recorder = Recorder::new(&self.receipts, observation.live.id, false);
        recorder.locks_down = true;
        let to = &mut Destination {
            recorder,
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
        to: &mut Destination<'_>,
        steps: &Steps,
    ) -> Result<Parts, Stop> {
        if let Some(target) = steps.target.clone() {
            let at = Timestamp::now();
            let edit = Edit::Unfinished(Some(Unfinished { target, at }));
            to.save_before_write(vec![edit]).await?;
        }
        let runner = WaveRunner::new(self, to, &steps.waves, &steps.safeguards);
        let stale = runner.run().await?;
        // A new user who was left out is a problem that stops no wave.
        let is_done = to.log.problems.is_empty();
        to.recorder
            .record(is_done.then_some(Edit::Unfinished(None)));
        Ok(stale)
    }

    /// Removes people from a tenant that gets nothing else, and so no final read-back.
    pub(super) async fn remove(
        &self,
        to: &mut Destination<'_>,
        removals: Vec<Write>,
    ) -> Result<(), Stop> {
        if removals.is_empty() {
            return Ok(());
        }
        let leaving: HashSet<_> = removals.iter().filter_map(Write::login).cloned().collect();
        let (waves, none) = ([removals], Safeguards::default());
        WaveRunner::new(self, to, &waves, &none).run().await?;

        let still_listed = async || {
            let users = self.reader.users(&to.observation.live).await?;
            let logins = users.iter().map(|user| Login::new(&user.login));
            Ok(Vec::from_iter(logins.filter(|l| leaving.contains(l))))
        };
        let stayed = read_until(still_listed, Vec::is_empty).await;
        let stayed = stayed.map_err(|e| to.log.cannot("read back what was written", &e))?;
        if stayed.is_empty() {
            return Ok(());
        }
        let stayed = some_of(stayed.iter());
        let message = format!("the API accepted the removal of {stayed}, and still lists them");
        let problem = Diagnostic::new("read-back", message).hint("apply again");
        Err(to.log.fail(problem))
    }
}
