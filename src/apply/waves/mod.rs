//! Sends the five waves. Each is recorded in the receipts, sent in parallel, and checked before
//! the next one may rely on it.

mod contain;
mod datamarts;
mod ids;
mod ledger;
mod probe;
mod proof;
mod send;
mod sending;
mod trial;
mod twins;
mod verify;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::BuildHasher;

use futures_util::{StreamExt, stream};
use itertools::Itertools;
use jiff::Timestamp;
use tokio::sync::{Mutex, MutexGuard};

use self::datamarts::in_turns;
use self::proof::{FilterSupport, GrantFormats};
use self::send::{Sender, names_providers_group};
use self::sending::PreparedWrite;
use super::tenant::{Run, Site};
use crate::access::some_of;
use crate::api::{Error, Fault};
use crate::apply::{Stop, was_not_tried};
use crate::model::{Diagnostic, GroupWrite, Holder, Login, Write};
use crate::observe::InDatamarts;
use crate::plan::{Step, Steps, WriteResult};
use crate::receipts::{Edit, Unfinished};

/// Logins share locks by hash. There are enough that writes seldom wait for a stranger's.
const LOGIN_LOCKS: usize = 4096;

/// What the tenants of one run share.
pub(super) struct Guards {
    logins: Box<[Mutex<()>; LOGIN_LOCKS]>,
    proof: FilterSupport,
    /// Held by the tenant that is finding out whether filters are stored.
    probing: Mutex<()>,
}

impl Default for Guards {
    fn default() -> Self {
        Self {
            logins: Box::new([const { Mutex::const_new(()) }; LOGIN_LOCKS]),
            proof: FilterSupport::default(),
            probing: Mutex::default(),
        }
    }
}

impl Guards {
    /// An account is platform-wide, so two tenants must not write it at once.
    async fn login(&self, login: &Login) -> MutexGuard<'_, ()> {
        let hash = foldhash::fast::FixedState::default().hash_one(login);
        self.logins[hash as usize % LOGIN_LOCKS].lock().await
    }
}

pub(super) struct WaveRunner<'a, 'run> {
    run: &'a mut Run<'run>,
    site: &'a mut Site,
    forms: GrantFormats,
    in_datamarts: InDatamarts,
    /// New users whom the API refused. Their other writes are dropped, and the rest go on.
    left_out: BTreeSet<Login>,
    /// For each holder that has been written, how many of its writes are still to come.
    begun: BTreeMap<Holder, usize>,
    /// Holders that a write has changed; a resend changes no one.
    altered: BTreeSet<Holder>,
    planned: HashMap<Holder, usize>,
    /// Groups whose creation was sent again, after a lost one that seemed not to have happened.
    created_again: Vec<GroupWrite>,
}

impl<'a, 'run> WaveRunner<'a, 'run> {
    pub fn new(run: &'a mut Run<'run>, site: &'a mut Site) -> Self {
        Self {
            forms: GrantFormats::of(&site.reading),
            in_datamarts: site.reading.in_datamarts(),
            run,
            site,
            left_out: BTreeSet::new(),
            begun: BTreeMap::new(),
            altered: BTreeSet::new(),
            planned: HashMap::new(),
            created_again: Vec::new(),
        }
    }

    pub async fn waves(&mut self, steps: &Steps) -> Result<(), Stop> {
        let target = steps.target.clone().map(|target| Unfinished {
            target,
            at: Timestamp::now(),
        });
        if target.is_some() {
            let edits = vec![Edit::Unfinished(target)];
            self.run.announce(self.site, edits).await?;
        }
        let writes = steps.waves.iter().flatten();
        self.planned = writes.filter_map(|write| Some(write.rights()?.0)).counts();
        for (index, wave) in steps.waves.iter().enumerate() {
            for turn in in_turns(wave) {
                if self.wave(&turn, &steps.waves[index + 1..]).await.is_err() {
                    self.report_left_shut();
                    return Err(Stop);
                }
            }
        }
        self.run.note(&self.site.live, [Edit::Unfinished(None)]);
        self.delete_twins().await
    }

    /// The removals of a tenant that gets nothing else.
    pub async fn offboard(&mut self, removals: Vec<Write>) -> Result<(), Stop> {
        self.wave(&removals.iter().collect_vec(), &[]).await?;
        if removals.is_empty() {
            return Ok(());
        }
        self.refresh(true, false).await?;
        let live = self.site.reading.users.iter();
        let live: BTreeSet<Login> = live.map(|user| Login::new(&user.login)).collect();
        let logins = removals.iter().filter_map(Write::login);
        let stayed = logins.filter(|login| live.contains(*login)).join(", ");
        if stayed.is_empty() {
            return Ok(());
        }
        let message = format!("the API accepted the removal of {stayed}, and still lists them");
        Err(self
            .run
            .log
            .fail(Diagnostic::new("read-back", message).hint("apply again")))
    }

    async fn wave(&mut self, writes: &[&Write], later: &[Vec<Write>]) -> Result<(), Stop> {
        if writes.is_empty() {
            return Ok(());
        }
        self.run.unless_cancelled()?;
        let sent = |write: &&Write| Some((self.without_left_out(write)?, Write::clone(write)));
        let (sent, planned): (_, Vec<_>) = writes.iter().filter_map(sent).unzip();
        let mut wave = self.prepare(sent)?;
        wave.iter_mut()
            .zip(planned)
            .for_each(|(sent, planned)| sent.what = Some(planned));
        self.probe(&mut wave, later).await?;
        let texts = self.expect_in_text(&wave);
        let sent = self.send(wave).await;
        self.follow_text(&texts).await.and(sent)
    }

    fn without_left_out(&self, write: &Write) -> Option<Write> {
        let mut write = write.clone();
        if let Write::SaveDatamart { owners, .. } = &mut write {
            owners.retain(|owner| !self.left_out.contains(owner));
        }
        let dropped = write.login().is_some_and(|l| self.left_out.contains(l));
        (!dropped).then_some(write)
    }

    /// Sends writes that may go in any order, and checks those that may have happened.
    async fn send(&mut self, wave: Vec<PreparedWrite>) -> Result<(), Stop> {
        self.mark(&wave).await?;
        let sender = Sender::new(self.run, self.site);
        let counter = self.run.counter;
        let send = async |sending: PreparedWrite| {
            let result = sender.send(&sending.write).await;
            if sending.what.is_some() && !result.as_ref().is_err_and(was_not_tried) {
                counter.tick();
            }
            (sending, result)
        };
        // A few more than can be in flight, so that a write which is backing off leaves no gap.
        let sends = stream::iter(wave.into_iter().map(send));
        let results: Vec<_> = sends
            .buffer_unordered(2 * self.run.reader.concurrency())
            .collect()
            .await;
        self.created_again.extend(sender.created_again.into_inner());

        let (mut landed, mut failures) = (Vec::new(), Vec::new());
        for (mut sending, result) in results {
            self.site.touch(&sending.write);
            match result {
                Ok(id) => {
                    self.succeeded(&mut sending, id);
                    landed.push(sending);
                }
                Err(error) => failures.push((sending, error)),
            }
        }
        let reported = self.report(&failures);
        self.retract(&failures);
        self.learn_ids(&mut landed).await?;
        self.confirm(&landed);
        let doubtful = failures.into_iter().filter(|(_, e)| e.may_have_happened);
        self.verify(&landed, &doubtful.map(|(sending, _)| sending).collect_vec())
            .await?;
        reported
    }

    fn succeeded(&mut self, sending: &mut PreparedWrite, id: Option<u64>) {
        self.site.adopt(sending, id);
        if let Some((holder, _)) = sending.write.rights() {
            let before = self.site.contents.state.rights(&holder);
            let resend = before.and_then(|rights| rights.tables.known().cloned());
            if resend.is_none_or(|tables| sending.write != Write::tables(holder.clone(), tables)) {
                self.altered.insert(holder.clone());
            }
            let planned = self.planned.get(&holder).copied().unwrap_or_default();
            let left = self.begun.entry(holder).or_insert(planned);
            *left = left.saturating_sub(usize::from(sending.what.is_some()));
        }
        if let Some(what) = &sending.what {
            let (before, step) = (&self.site.contents.state, Step::Write(what.clone()));
            self.run.log.record_in(before, step, WriteResult::Done);
        }
    }

    /// Tells each cause once, with the writes that it stopped.
    fn report(&mut self, failures: &[(PreparedWrite, Error)]) -> Result<(), Stop> {
        let mut result = Ok(());
        let mut causes = BTreeMap::<String, (&Error, Vec<String>)>::new();
        for (sending, error) in failures {
            let refused = matches!(error.fault, Fault::NoSeat(_) | Fault::Refused(_));
            match &sending.write {
                Write::CreateUser(user) if refused => {
                    self.left_out.insert(user.login.clone());
                }
                _ => result = Err(Stop),
            }
            if !was_not_tried(error) {
                let what = sending.what.as_ref().unwrap_or(&sending.write);
                self.run
                    .log
                    .record(Step::Write(what.clone()), WriteResult::Failed);
                let cause = causes.entry(error.to_string());
                cause
                    .or_insert((error, Vec::new()))
                    .1
                    .push(what.to_string());
            }
        }
        for (error, mut writes) in causes.into_values() {
            writes.sort();
            match error.fault {
                Fault::NoSeat(_) => self.run.log.cannot(writes.join(", "), error),
                _ if names_providers_group(error) => {
                    let hint = "one of these groups is the provider's: list it in settings.protect.groups, and declare it nowhere else";
                    self.run
                        .log
                        .fail(error.cannot(some_of(writes.iter())).hint(hint))
                }
                _ => self.run.log.cannot(some_of(writes.iter()), error),
            };
        }
        result
    }

    fn report_left_shut(&mut self) {
        let halfway = self.begun.iter().filter(|(_, left)| **left > 0);
        let halfway = halfway.map(|(holder, _)| holder).join(", ");
        if !halfway.is_empty() {
            let message = format!("left between two writes, and maybe shut out: {halfway}");
            let warning = Diagnostic::new("left-shut", message);
            self.run.log.warn(warning.hint("apply again to finish"));
        }
    }

    async fn refresh(&mut self, users: bool, groups: bool) -> Result<(), Stop> {
        let Site {
            live,
            reading,
            stale,
            ..
        } = &mut *self.site;
        let (users, groups) = (users && stale.users, groups && stale.groups);
        let result = reading.refresh(self.run.reader, live, users, groups).await;
        result.map_err(|error| self.run.log.cannot("read back what was written", &error))?;
        stale.users &= !users;
        stale.groups &= !groups;
        Ok(())
    }
}
