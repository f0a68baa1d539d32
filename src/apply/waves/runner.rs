//! Takes one tenant through its waves: the trials first, then each wave and what its read shows.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::batch::{PreparedWrite, TenantWriter, Urgency};
use super::receipts::PendingReceipt;
use super::send::PROVIDERS_GROUP;
use super::verify::{self, WriteCheck};
use super::{WaveSender, repair};
use crate::access::some_of;
use crate::api::{Error, Fault};
use crate::apply::log::{Destination, Stop, was_not_tried};
use crate::model::{Diagnostic, GrantForm, Grants, Holder, HolderKind, Login, UserWrite, Write};
use crate::observe::Parts;
use crate::plan::{PartialWrite, Safeguards, Step, Trial, WriteResult};
use crate::receipts::Edit;

pub(super) struct WaveRunner<'a> {
    shared: &'a WaveSender,
    tenant: TenantWriter<'a>,
    waves: &'a [Vec<Write>],
    safeguards: &'a Safeguards,
    /// New users who are not in the tenant after all. Their other writes are dropped, and the rest
    /// go on.
    left_out: HashSet<Login>,
    /// For each holder, how many of their own planned writes are not done.
    writes_left: HashMap<Holder, usize>,
    /// The holders that a write or a trial has changed.
    begun: BTreeSet<Holder>,
}

/// A planned write that is still to be sent.
struct UnsentWrite<'a> {
    /// Its place in its wave.
    index: usize,
    planned: &'a Write,
    /// Whether a trial has created its holder.
    is_created: bool,
}

/// What is left to do about a batch, once it has been read back.
#[derive(Default)]
struct Aftermath {
    /// Writes that were accepted, and that no read shows.
    lost: Vec<Write>,
    /// Holders whose grants were accepted and not stored.
    dropped: BTreeSet<Holder>,
    /// Writes that are stored in part.
    failures: Vec<PartialWrite>,
    /// New users who may have come back with old rights.
    returned: Vec<UserWrite>,
}

impl<'a> WaveRunner<'a> {
    pub fn new(
        shared: &'a WaveSender,
        to: &'a mut Destination<'_>,
        waves: &'a [Vec<Write>],
        safeguards: &'a Safeguards,
    ) -> Self {
        let (mut tenant, mut writes_left) = (TenantWriter::new(shared, to), HashMap::default());
        for write in waves.iter().flatten() {
            if let Some((holder, _)) = write.rights() {
                *writes_left.entry(holder).or_default() += 1;
            }
            tenant.needs_user_ids |= matches!(
                write,
                Write::SaveDatamart { .. } | Write::GrantInDatamart { .. }
            );
        }
        Self {
            shared,
            tenant,
            waves,
            safeguards,
            left_out: HashSet::default(),
            writes_left,
            begun: BTreeSet::new(),
        }
    }

    /// Returns what was written to since it was last read.
    pub async fn run(mut self) -> Result<Parts, Stop> {
        let sent = self.waves().await;
        if sent.is_err() {
            self.warn_of_left_shut();
        }
        let cleaned = repair::delete_duplicate_groups(&mut self.tenant).await;
        sent.and(cleaned).map(|()| self.tenant.stale)
    }

    async fn waves(&mut self) -> Result<(), Stop> {
        if !self.safeguards.unchecked.is_empty() {
            self.take_old_rights(&self.safeguards.unchecked).await?;
            self.note_unchecked(BTreeSet::new()).await;
        }
        for (number, wave) in self.waves.iter().enumerate() {
            for mut turn in in_turns(wave) {
                if self.shared.cancel.is_set() {
                    return Err(Stop);
                }
                for kind in HolderKind::BOTH {
                    self.probe(kind, number, &mut turn).await?;
                }
                let batch = Vec::from_iter(turn.iter().filter_map(|write| self.as_sent(write)));
                let restricts = |(write, _): &(Write, Step)| write.restricts(&self.tenant.state);
                if self.shared.filters.has_dropped() && batch.iter().any(restricts) {
                    let message = "its filters are not sent, since the API has ignored others";
                    return Err(self.tenant.log.fail(repair::filters_dropped(message)));
                }
                self.send_wave(batch).await?;
            }
        }
        Ok(())
    }

    /// The write as it is sent, and the step that it counts as. `None` if its user was left out.
    fn as_sent(&self, pending: &UnsentWrite) -> Option<(Write, Step)> {
        let mut write = match pending.is_created {
            true => pending.planned.as_update(),
            false => pending.planned.clone(),
        };
        if let Write::SaveDatamart { owners, .. } = &mut write {
            owners.retain(|owner| !self.left_out.contains(owner));
        }
        let is_dropped = write.login().is_some_and(|l| self.left_out.contains(l));
        (!is_dropped).then(|| (write, Step::Write(pending.planned.clone())))
    }

    /// Finds out whether the server stores the filters of this kind, before a wave relies on that.
    /// It leaves in `wave` what is still to be sent.
    async fn probe(
        &mut self,
        kind: HolderKind,
        number: usize,
        wave: &mut Vec<UnsentWrite<'a>>,
    ) -> Result<(), Stop> {
        let filters = &self.shared.filters;
        let is_due = |trial: &&Trial| trial.wave == number && trial.holder.kind() == kind;
        for trial in self.safeguards.trials.iter().filter(is_due) {
            let _turn = filters.turn().await;
            if filters.stores(kind).is_some() {
                break;
            }
            let position = wave.iter().position(|write| write.index == trial.index);
            if let Some(position) = position.filter(|at| self.as_sent(&wave[*at]).is_some()) {
                let rest = self.trial(trial, wave.remove(position)).await?;
                wave.extend(rest);
            }
        }

        let first_alone = |runner: &Self, wave: &[UnsentWrite]| {
            let writes = wave.iter().map(|write| write.planned).collect_vec();
            let is_shown = runner.tenant.formats().of(kind) == Some(GrantForm::Structured);
            is_shown.then(|| filters.first_alone(kind, &writes, &runner.tenant.state))?
        };
        // A new user who is refused proves nothing, so another takes their place.
        while first_alone(self, wave).is_some() {
            let _turn = filters.turn().await;
            if let Some(position) = first_alone(self, wave) {
                let batch = Vec::from_iter(self.as_sent(&wave.remove(position)));
                self.send(batch, Urgency::Normal).await?;
            }
        }
        Ok(())
    }

    /// Returns the planned write, if it is still to be sent.
    async fn trial(
        &mut self,
        trial: &Trial,
        mut pending: UnsentWrite<'a>,
    ) -> Result<Option<UnsentWrite<'a>>, Stop> {
        let (holder, first) = (&trial.holder, &trial.first);
        let (filters, kind) = (&self.shared.filters, holder.kind());
        let (planned, mut is_done) = (Step::Write(pending.planned.clone()), false);

        // 1. Send the safe form and read it back, unless nothing would show and nobody is created.
        if first.creates() || self.tenant.formats().of(kind) != Some(GrantForm::Hidden) {
            is_done = first == pending.planned;
            let step = if is_done {
                planned.clone()
            } else {
                Step::Trial(first.clone())
            };
            let batch = vec![(first.clone(), step)];
            self.send(batch, Urgency::Normal).await?;
            let is_left_out = first.login().is_some_and(|l| self.left_out.contains(l));
            pending.is_created = true;
            if is_left_out || filters.stores(kind).is_some() {
                return Ok((!is_done).then_some(pending));
            }
        }

        // 2. No read could tell, so send the holder's own grants again with an invalid one added.
        //    A group or a name might be refused too and pass for proof, so neither goes with it.
        let rights = self.tenant.state.rights(holder);
        let harmless = match rights.and_then(|r| r.sendable_tables(self.tenant.catalogue())) {
            Some(tables) => Write::tables(holder.clone(), tables.clone()),
            None => {
                let rights = first.rights().map(|(_, rights)| rights.clone());
                Write::update(holder.clone(), None, rights.unwrap_or_default())
            }
        };
        if !self.tenant.refuses_invalid_grant(holder, harmless).await? {
            filters.learn(kind, false);
            if let Some(subject) = self.tenant.subject(holder).filter(|_| first.creates()) {
                let edit = PendingReceipt::no_grants(subject);
                self.tenant.recorder.record([edit]);
            }
            let message =
                "the API accepted a grant on a table that does not exist, so no filter is sent";
            return Err(self.tenant.log.fail(repair::filters_dropped(message)));
        }

        // 3. The server may have stored a part of what it refused, so the planned write follows at
        //    once. That it is accepted also shows that the invalid grant was what it refused.
        let write = pending.planned.as_update();
        let step = if is_done {
            Step::Trial(write.clone())
        } else {
            planned
        };
        self.send(vec![(write, step)], Urgency::EvenIfInterrupted)
            .await?;
        filters.learn(kind, true);
        Ok(None)
    }

    /// SQL text may list a holder's datamart grants, so a write to a datamart can change it. That
    /// would look like an edit by hand, unless the holder's receipt takes the new text.
    async fn send_wave(&mut self, batch: Vec<(Write, Step)>) -> Result<(), Stop> {
        let grants = batch.iter().map(|(write, _)| write);
        let grants = grants.filter(|write| matches!(write, Write::GrantInDatamart { .. }));
        let subjects = grants.filter_map(|write| self.tenant.subject(&write.holder()?));
        let subjects: HashSet<_> = subjects.collect();
        let mut texts = HashMap::default();
        if !subjects.is_empty() {
            texts = self.tenant.records().digests();
            texts.retain(|subject, _| subjects.contains(subject));
        }
        if texts.is_empty() {
            return self.send(batch, Urgency::Normal).await;
        }

        let before = self.tenant.found().datamarts;
        let sent = self.send(batch, Urgency::Normal).await;
        // The text may rightly stay as it is, so only the datamarts can tell that reads are fresh.
        let is_fresh = |tenant: &mut TenantWriter| tenant.found().datamarts != before;
        let datamarts = Parts::datamarts_if(true);
        if sent.is_ok() {
            self.tenant.read_until(datamarts, is_fresh).await?;
        }
        self.tenant.read(Parts::people()).await?;
        let recorder = self.tenant.recorder;
        recorder.record(self.tenant.records().follow(&texts, &recorder.current()));
        sent
    }

    /// Sends a batch, reads it back, and repairs what was not stored as it was planned.
    async fn send(&mut self, batch: Vec<(Write, Step)>, urgency: Urgency) -> Result<(), Stop> {
        // 1. Send it and read it back, whatever the answers are.
        let may_return = batch.iter().filter_map(|(write, _)| self.may_return(write));
        let mut unchecked: BTreeSet<_> = may_return.map(|user| user.login.clone()).collect();
        let has_new_users = !unchecked.is_empty();
        if has_new_users {
            self.note_unchecked(unchecked.clone()).await;
        }
        let batch = self.tenant.send(batch, urgency).await?;
        let mut result = self.report_errors(&batch);
        let read = verify::read_back(&mut self.tenant, &batch).await;
        let (findings, found) = read.unwrap_or_else(|stop| {
            result = Err(stop);
            (vec![WriteCheck::Unchecked; batch.len()], Default::default())
        });

        // 2. Log each write by what the read shows.
        let mut left = Aftermath::default();
        for (sent, finding) in batch.into_iter().zip(findings) {
            let is_done = self.record_finding(&sent, finding, &mut left);
            self.settle(sent, is_done);
        }
        if !left.lost.is_empty() {
            let lost = some_of(left.lost.iter());
            let message =
                format!("the API accepted these writes, and its reads do not show them: {lost}");
            let problem = Diagnostic::new("read-back", message).hint("apply again");
            result = Err(self.tenant.log.fail(problem));
        }
        if !left.dropped.is_empty() {
            let holders = some_of(left.dropped.iter());
            let message =
                format!("the API accepted the grants of {holders} and did not store them");
            result = Err(self.tenant.log.fail(repair::filters_dropped(message)));
        }

        // 3. Take back whatever shows someone more than the plan did.
        if !left.failures.is_empty() {
            repair::roll_back(&mut self.tenant, &left.failures, &found, self.safeguards).await;
        }
        if !left.returned.is_empty() {
            self.take_old_rights(&left.returned).await?;
        }
        if has_new_users {
            // After a failure, a creation that no read has shown may still have happened.
            for user in &left.returned {
                unchecked.remove(&user.login);
            }
            unchecked.retain(|_| result.is_err());
            self.note_unchecked(unchecked).await;
        }
        result
    }

    /// The user whom `write` creates, if they may have been in the tenant before.
    fn may_return<'w>(&self, write: &'w Write) -> Option<&'w UserWrite> {
        match write {
            Write::CreateUser(user) if !self.tenant.recorder.is_new_tenant => Some(user),
            _ => None,
        }
    }

    /// Saves whom the next run must check, should this one stop now. Receipts that cannot be saved
    /// stop no hire: the end of the run warns of them.
    async fn note_unchecked(&self, logins: BTreeSet<Login>) {
        let edits = vec![Edit::Unchecked(logins)];
        let _ = self.tenant.recorder.save_before_write(edits).await;
    }

    async fn take_old_rights(&mut self, created: &[UserWrite]) -> Result<(), Stop> {
        // The state of a later run has their old rights in it, and those were never planned.
        let mut after = self.tenant.state.clone();
        for user in created {
            for datamart in after.datamarts.values_mut() {
                datamart.owners.remove(&user.login);
            }
            if let Some(planned) = after.users.get_mut(&user.login)
                && user.rights.tables.is_none()
            {
                planned.rights.tables = Grants::default();
            }
        }
        (self.waves.iter().flatten()).for_each(|write| write.apply_to(&mut after));
        let removed = repair::take_old_rights(&mut self.tenant, created, &after);
        self.left_out.extend(removed.await?);
        Ok(())
    }

    /// Records in the receipts what was found of one write, and returns whether it is done.
    fn record_finding(
        &self,
        sent: &PreparedWrite,
        finding: WriteCheck,
        left: &mut Aftermath,
    ) -> bool {
        let (write, receipt, was_accepted) =
            (&sent.write, sent.receipt.as_ref(), sent.error.is_none());
        let (recorder, before) = (self.tenant.recorder, &self.tenant.state);
        let Some(holder) = write.holder() else {
            return was_accepted;
        };
        if let WriteCheck::Stored { .. } | WriteCheck::Partial = finding {
            left.returned.extend(self.may_return(write).cloned());
        }
        match finding {
            WriteCheck::Stored { text, is_proof } if was_accepted => {
                recorder.record(receipt.map(|receipt| receipt.stored(text)));
                if is_proof {
                    self.shared.filters.learn(holder.kind(), true);
                }
                return true;
            }
            WriteCheck::Unchecked | WriteCheck::Stored { .. } => return was_accepted,
            WriteCheck::Missing if !was_accepted => {}
            // Not even its groups and desks show, so this says nothing about filters.
            WriteCheck::Missing if write.creates() || write.moves(before) => {
                recorder.record(receipt.map(PendingReceipt::unconfirmed));
                left.lost.push(write.clone());
            }
            WriteCheck::Missing | WriteCheck::Partial => {
                recorder.record(receipt.map(|r| r.ignored(sent.text_before.clone())));
                if was_accepted && write.restricts(before) {
                    self.shared.filters.learn(holder.kind(), false);
                }
                left.dropped.extend(was_accepted.then_some(holder));
                left.failures
                    .extend((finding == WriteCheck::Partial).then(|| PartialWrite {
                        write: write.clone(),
                        was_refused: !was_accepted,
                    }));
            }
        }
        false
    }

    fn settle(&mut self, sent: PreparedWrite, is_done: bool) {
        if let Some((holder, _)) = sent.write.rights().filter(|_| is_done) {
            let left = self.writes_left.entry(holder.clone()).or_default();
            *left = left.saturating_sub(sent.step.write().is_some().into());
            self.begun.insert(holder);
        }
        match is_done {
            true => self.tenant.settle(sent, WriteResult::Done),
            false if sent.error.as_ref().is_some_and(was_not_tried) => {}
            // The trial has done its job: the write that it stands for is not tried.
            false if sent.error.is_none() && matches!(sent.step, Step::Trial(_)) => {
                self.tenant.log.record(sent.step, WriteResult::Done);
            }
            false => self.tenant.settle(sent, WriteResult::Failed),
        }
    }

    /// Tells each cause once, with the writes that it stopped. A new user whom the API refuses
    /// stops no other write.
    fn report_errors(&mut self, batch: &[PreparedWrite]) -> Result<(), Stop> {
        let mut result = Ok(());
        let mut causes = BTreeMap::<String, (&Error, Vec<String>)>::new();
        for sent in batch {
            let Some(error) = &sent.error else { continue };
            match (&sent.write, &error.fault) {
                (Write::CreateUser(user), Fault::NoSeat(_) | Fault::Refused(_)) => {
                    self.left_out.insert(user.login.clone());
                }
                _ => result = Err(Stop),
            }
            if !was_not_tried(error) {
                let cause = causes.entry(error.to_string());
                let (_, writes) = cause.or_insert((error, Vec::new()));
                writes.push(sent.step.write().unwrap_or(&sent.write).to_string());
            }
        }
        for (error, mut writes) in causes.into_values() {
            writes.sort();
            let problem = match error.fault {
                Fault::NoSeat(_) => error.cannot(writes.join(", ")),
                _ => error.cannot(some_of(writes.iter())),
            };
            let is_reserved = matches!(
                error.code(),
                Some(PROVIDERS_GROUP | "ADMIN_GROUP_NOT_ALLOWED")
            );
            let hint = "one of these groups is the provider's or the admin group: list it in settings.protect.groups, and declare it nowhere else";
            self.tenant
                .log
                .fail(problem.maybe_hint(is_reserved.then(|| hint.to_owned())));
        }
        result
    }

    fn warn_of_left_shut(&mut self) {
        let is_halfway = |holder: &&Holder| self.writes_left.get(*holder) > Some(&0);
        let halfway = self.begun.iter().filter(is_halfway).join(", ");
        if !halfway.is_empty() {
            let message = format!(
                "these got only the first of their two writes, so people may see too little: {halfway}"
            );
            let warning = Diagnostic::new("left-shut", message);
            self.tenant.log.warn(warning.hint("apply again to finish"));
        }
    }
}

/// A wave in the turns that it is sent in. Only one that creates both a datamart and its first
/// owner has several: removals free a seat for the owner, who must exist to be named.
fn in_turns(wave: &[Write]) -> Vec<Vec<UnsentWrite<'_>>> {
    let turn = |write: &Write| match write {
        Write::CreateUser(_) => 1,
        Write::SaveDatamart { .. } => 2,
        _ => 0,
    };
    let has_both = [1, 2].map(|n| wave.iter().any(|write| turn(write) == n)) == [true; 2];
    let mut turns = BTreeMap::<_, Vec<_>>::new();
    for (index, planned) in wave.iter().enumerate() {
        let turn = if has_both { turn(planned) } else { 0 };
        turns.entry(turn).or_default().push(UnsentWrite {
            index,
            planned,
            is_created: false,
        });
    }
    turns.into_values().collect()
}
