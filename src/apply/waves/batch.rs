//! Sends batches of writes to one tenant, and keeps its ids, its receipts and its state up to date.

use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use tokio::sync::Mutex;

use super::WaveSender;
use super::receipts::PendingReceipt;
use super::send::{Latest, Sender, new_datamart, new_groups};
use crate::api::Error;
use crate::apply::log::{Destination, Progress, Stop, WriteLog, was_not_tried};
use crate::apply::recorder::Recorder;
use crate::apply::reread::Rereads;
use crate::history::Sending;
use crate::model::{
    Account, Catalogue, DatamartId, GrantForm, GrantFormats, GroupId, GroupWrite, Holder, Login,
    Name, State, StoredRights, UserId, Write, store_grants,
};
use crate::observe::{Evidence, FunctionsOf, InDatamarts, Observation, Parts, TenantRecords};
use crate::plan::{Step, WriteResult};
use crate::receipts::{Earlier, Edit, Subject};

/// A write that is about to be sent, or has been.
pub(super) struct PreparedWrite {
    pub write: Write,
    /// What it counts as in the log.
    pub step: Step,
    /// For a write that replaces grants.
    pub receipt: Option<PendingReceipt>,
    /// The digest of the SQL text that was shown for its holder.
    pub text_before: Option<String>,
    /// Why it failed, once it has been sent.
    pub error: Option<Error>,
}

/// Whether an interruption keeps a write from being sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    Normal,
    /// Leaving the write out could leave someone exposed.
    EvenIfInterrupted,
}

pub(super) struct TenantWriter<'a> {
    pub log: &'a mut WriteLog,
    pub recorder: &'a Recorder,
    /// The tenant after the writes so far, under the labels that the plan uses.
    pub state: State,
    /// Only the writes to datamarts name a user by id.
    pub needs_user_ids: bool,
    pub shared: &'a WaveSender,
    /// Its records are kept fresh. Its contents stay as planned, but for the ids of new objects.
    observation: &'a mut Observation,
    progress: &'a Progress<'a>,
    /// What has been written to since it was last read.
    pub stale: Parts,
    pub in_datamarts: InDatamarts,
    created_again: Mutex<Vec<GroupWrite>>,
}

impl<'a> TenantWriter<'a> {
    pub fn new(shared: &'a WaveSender, to: &'a mut Destination<'_>) -> Self {
        Self {
            state: to.observation.contents.state.clone(),
            in_datamarts: to.observation.records.in_datamarts(),
            needs_user_ids: false,
            log: to.log,
            recorder: &to.recorder,
            shared,
            observation: to.observation,
            progress: to.progress,
            stale: Parts::default(),
            created_again: Mutex::default(),
        }
    }

    pub fn catalogue(&self) -> &Catalogue {
        &self.observation.contents.catalogue
    }

    pub fn records(&self) -> &TenantRecords {
        &self.observation.records
    }

    pub fn formats(&self) -> GrantFormats {
        self.records().grant_formats()
    }

    /// `None` for a group whose id is not known.
    pub fn subject(&self, holder: &Holder) -> Option<Subject> {
        match holder {
            Holder::User(login) => Some(Subject::User(login.clone())),
            Holder::Group(label) => {
                let ids = &self.observation.contents.ids;
                ids.group(label).ok().map(Subject::Group)
            }
        }
    }

    /// Sends writes that may go in any order. The caller [settles](Self::settle) each one.
    pub async fn send(
        &mut self,
        writes: Vec<(Write, Step)>,
        urgency: Urgency,
    ) -> Result<Vec<PreparedWrite>, Stop> {
        let mut batch = self.prepare(writes, urgency).await?;
        let uncancellable = self.shared.writer.uncancellable();
        let sender = Sender {
            reader: &self.shared.reader,
            writer: match urgency {
                Urgency::Normal => &self.shared.writer,
                Urgency::EvenIfInterrupted => &uncancellable,
            },
            accounts: &self.shared.accounts,
            protect: &self.shared.protect,
            tenant: self.observation,
            created_again: &self.created_again,
            logins: Latest::default(),
            groups: Latest::default(),
        };
        let send = async |(index, prepared): (usize, &PreparedWrite)| {
            let answer = sender.send(&prepared.write).await;
            let counts =
                prepared.step.write().is_some() && !answer.as_ref().is_err_and(was_not_tried);
            self.progress.advance(counts.into());
            (index, answer)
        };
        // A few more than can be in flight, so that a write which is backing off leaves no gap.
        let at_once = 2 * self.shared.reader.concurrency();
        let answers = stream::iter(batch.iter().enumerate().map(send)).buffer_unordered(at_once);
        let mut answers: Vec<_> = answers.collect().await;
        answers.sort_unstable_by_key(|(index, _)| *index);

        for (sent, (_, answer)) in batch.iter_mut().zip(answers) {
            self.stale.add(&sent.write);
            match answer {
                Ok(Some(id)) => self.keep_id(&sent.write, id),
                Ok(None) => {}
                Err(error) => sent.error = Some(error),
            }
        }
        let accepted = batch.iter().filter(|sent| sent.error.is_none());
        let accepted = accepted.map(|sent| &sent.write).collect_vec();
        // Without them, the writes that need the ids fail too.
        let _ = self.learn_ids(&accepted).await;
        batch.iter_mut().for_each(|sent| self.record_answer(sent));
        Ok(batch)
    }

    /// Sends `update` with one more grant, on a table that does not exist. A server that reads
    /// `tables` refuses it, which makes this `true`. Any other answer is followed by `update` alone,
    /// so that the invalid grant is not the last thing that the holder was sent.
    pub async fn refuses_invalid_grant(
        &mut self,
        holder: &Holder,
        update: Write,
    ) -> Result<bool, Stop> {
        let step = Step::InvalidGrant(holder.clone());
        let writes = vec![(update.clone(), step.clone())];
        let prepared = self.prepare(writes, Urgency::Normal).await?;
        self.stale.add(&update);
        let Observation { live, contents, .. } = &*self.observation;
        let (writer, catalogue, ids) = (&self.shared.writer, &contents.catalogue, &contents.ids);
        let answer = writer.refuses_invalid_grant(live, catalogue, ids, &update);
        let answer = answer.await;
        let may_be_stored = match &answer {
            Ok(is_refused) => !is_refused,
            Err(error) => error.may_have_happened,
        };
        let is_refused = self.log.count(step, answer);
        if may_be_stored {
            let writer = writer.uncancellable();
            let answer = writer.write(live, catalogue, ids, &update).await;
            self.log.count(Step::Trial(update), answer)?;
        }
        if is_refused.is_ok() || !may_be_stored {
            let receipts = prepared.iter().flat_map(|prepared| &prepared.receipt);
            self.recorder.record(receipts.map(PendingReceipt::not_sent));
        }
        is_refused
    }

    /// Logs a write that was sent. One that is done becomes part of the state.
    pub fn settle(&mut self, sent: PreparedWrite, result: WriteResult) {
        let before = &self.observation.contents.state;
        self.log.record_in(before, sent.step, result);
        if result == WriteResult::Done {
            sent.write.apply_to(&mut self.state);
        }
    }

    /// Saves the unconfirmed receipts of writes that are about to be sent.
    async fn prepare(
        &mut self,
        writes: Vec<(Write, Step)>,
        urgency: Urgency,
    ) -> Result<Vec<PreparedWrite>, Stop> {
        let (texts, formats) = (self.records().digests(), self.formats());
        let receipts = self.recorder.current();
        let mut batch = Vec::with_capacity(writes.len());
        for (write, step) in writes {
            let contents = &self.observation.contents;
            let sent = StoredRights::of(&write, &contents.catalogue, &contents.ids);
            let sent = sent.map_err(|why| self.log.cannot(&step, &why.into()))?;
            let holder = write.holder();
            let subject = match &write {
                Write::CreateGroup(group) => group.name.clone().map(Subject::NewGroup),
                _ => holder.as_ref().and_then(|holder| self.subject(holder)),
            };
            if let (Write::GrantInDatamart { table, .. }, Some(subject)) = (&write, &subject)
                && let Some(table) = contents.catalogue.tables.get(table)
            {
                self.in_datamarts.add(subject.clone(), table.id);
            }
            let text_before = subject
                .as_ref()
                .and_then(|subject| texts.get(subject))
                .cloned();
            let receipt = holder.zip(subject).zip(sent.grants);
            let receipt = receipt.map(|((holder, subject), grants)| PendingReceipt {
                earlier: self.earlier(&write, &holder),
                previous: receipts.grants(&subject).cloned(),
                is_needed: formats.of(holder.kind()) != Some(GrantForm::Structured),
                lists: sent.lists,
                subject,
                grants,
            });
            batch.push(PreparedWrite {
                write,
                step,
                receipt,
                text_before,
                error: None,
            });
        }
        // While this is held, each edit would copy all the tenant's receipts.
        drop(receipts);
        self.save_in_history(&batch, urgency).await?;
        let pending = batch.iter().flat_map(|prepared| &prepared.receipt);
        let edits = pending.map(PendingReceipt::unconfirmed).collect();
        match self.recorder.save_before_write(edits).await {
            Err(problem) if urgency == Urgency::Normal => Err(self.log.fail(*problem)),
            Err(_) | Ok(()) => Ok(batch),
        }
    }

    /// Writes that only take access away are sent even if this fails.
    async fn save_in_history(
        &mut self,
        batch: &[PreparedWrite],
        urgency: Urgency,
    ) -> Result<(), Stop> {
        if batch.is_empty() {
            return Ok(());
        }
        let writes = batch.iter().map(|prepared| &prepared.write);
        let only_removes = writes.clone().all(|w| matches!(w, Write::RemoveUser(_)));
        let can_wait = urgency == Urgency::Normal && !only_removes && !self.recorder.locks_down;
        let sending = writes.map(|write| Sending::Write(write.clone().into()));
        let (history, id) = (&self.shared.history, self.observation.live.id);
        match history.before_sending(id, sending.collect()).await {
            Err(problem) if can_wait => Err(self.log.fail(*problem)),
            // The record at the end of the tenant's run reports it.
            Err(_) | Ok(()) => Ok(()),
        }
    }

    fn earlier(&self, write: &Write, holder: &Holder) -> Earlier {
        let tables = self.state.rights(holder).and_then(|r| r.tables.known());
        match tables.map(|tables| store_grants(tables, self.catalogue())) {
            _ if write.creates() => Earlier::Nothing,
            Some(Ok(grants)) => Earlier::Grants(grants),
            Some(Err(_)) | None => Earlier::Unknown,
        }
    }

    fn record_answer(&self, sent: &mut PreparedWrite) {
        let subject = sent.write.holder().and_then(|h| self.subject(&h));
        let mut edits = Vec::new();
        match (&sent.write, &mut sent.receipt, &sent.error) {
            (_, Some(receipt), Some(error)) => edits.extend(receipt.failed(error)),
            (_, None, Some(_)) => {}
            (Write::RemoveUser(_) | Write::DeleteGroup(_), _, None) => {
                edits.extend(subject.map(|gone| Edit::Grants(gone, None)));
            }
            (write, Some(receipt), None) => {
                match (write, subject) {
                    (Write::CreateGroup(_), Some(Subject::Group(id))) => {
                        edits.push(receipt.move_to(id))
                    }
                    // An earlier run may have left this group's receipt under its name.
                    (Write::UpdateGroup(group), _) => {
                        edits.push(Edit::Grants(Subject::NewGroup(group.label.clone()), None));
                    }
                    _ => {}
                }
                edits.push(receipt.stored(None));
            }
            (_, None, None) => {}
        }
        self.recorder.record(edits);
    }

    fn keep_id(&mut self, write: &Write, id: u64) {
        let ids = &mut self.observation.contents.ids;
        match write {
            Write::CreateUser(user) => {
                let account = Account {
                    id: Some(UserId(id)),
                    ..Account::default()
                };
                ids.users.insert(user.login.clone(), account);
            }
            Write::CreateGroup(group) => drop(ids.groups.insert(group.label.clone(), GroupId(id))),
            Write::SaveDatamart { datamart, .. } => {
                let known = ids.datamarts.entry(datamart.clone());
                known.or_insert(DatamartId(id));
            }
            _ => {}
        }
    }

    /// Lists again for the ids that the answers to creations left out.
    async fn learn_ids(&mut self, accepted: &[&Write]) -> Result<(), Stop> {
        let ids = &self.observation.contents.ids;
        let lacks_id = |write: &&Write| match write {
            Write::CreateUser(user) => ids.user(&user.login).is_err() && self.needs_user_ids,
            Write::CreateGroup(group) => ids.group(&group.label).is_err(),
            Write::SaveDatamart { datamart, .. } => ids.datamart(datamart).is_err(),
            _ => false,
        };
        let mut lacking = accepted.iter().copied().filter(lacks_id).collect_vec();
        let mut parts = Parts::default();
        lacking.iter().for_each(|write| parts.add(write));
        let shows_all = |tenant: &mut Self| {
            let users = tenant.records().users.iter().filter(|_| parts.users);
            let users: HashMap<_, _> = users.map(|u| (Login::new(&u.login), u.id)).collect();
            lacking.retain(|write| {
                let (records, ids) = (tenant.records(), &tenant.observation.contents.ids);
                let datamarts = records.datamarts.iter().flatten().map(|(listed, _)| listed);
                let id = match write {
                    Write::CreateUser(user) => users.get(&user.login).and_then(|id| Some((*id)?.0)),
                    // Of two copies, the later one is from the attempt that was answered.
                    Write::CreateGroup(group) => {
                        new_groups(&records.groups, group, ids).max().map(|id| id.0)
                    }
                    Write::SaveDatamart { datamart, .. } => {
                        new_datamart(datamarts, datamart, ids).map(|id| id.0)
                    }
                    _ => None,
                };
                id.inspect(|id| tenant.keep_id(write, *id)).is_none()
            });
            lacking.is_empty()
        };
        self.read_until(parts, shows_all).await
    }

    /// Reads the users, the groups or the datamarts again.
    pub async fn read(&mut self, parts: Parts) -> Result<(), Stop> {
        let Observation { live, records, .. } = self.observation;
        let read = records.read(&self.shared.reader, live, parts, &FunctionsOf::Nobody);
        (read.await).map_err(|error| self.log.cannot("read back what was written", &error))?;
        self.stale.users &= !parts.users;
        self.stale.groups &= !parts.groups;
        self.stale.datamarts &= !parts.datamarts;
        Ok(())
    }

    /// Reads until the records show what is looked for, or for as long as reads may lag.
    pub async fn read_until(
        &mut self,
        parts: Parts,
        mut shows: impl FnMut(&mut Self) -> bool,
    ) -> Result<(), Stop> {
        let mut rereads = Rereads::default();
        loop {
            self.read(parts).await?;
            if shows(self) || !rereads.wait().await {
                return Ok(());
            }
        }
    }

    /// The tenant as it was last read, under the labels that the plan uses.
    pub fn found(&self) -> State {
        let Observation { live, contents, .. } = &*self.observation;
        let evidence = Evidence::new(&self.shared.receipts, live, false);
        let mut found = self.records().contents(live, &evidence);
        // A group that was renamed, or that has a second copy, is read under another label.
        let planned: HashMap<_, _> = contents.ids.groups.iter().map(|(l, id)| (id, l)).collect();
        let read = found.ids.groups.iter();
        let labels = read.filter_map(|(label, id)| Some((label, *planned.get(id)?)));
        found
            .state
            .relabel_groups(&labels.filter(|(old, new)| old != new).collect());
        found.state
    }

    /// The labels of the empty second copies of groups whose creation was sent twice. The API
    /// cannot refuse the request that comes late, since group names need not be unique.
    pub async fn duplicate_groups(&mut self) -> Result<Vec<Name>, Stop> {
        let ids = &self.observation.contents.ids;
        // Where every attempt failed, a group that is found is the only one, and stays.
        let created = std::mem::take(self.created_again.get_mut()).into_iter();
        let created = created.filter_map(|group| Some((ids.group(&group.label).ok()?, group)));
        let created = created.collect_vec();
        if !created.is_empty() {
            let shows_all = |tenant: &mut Self| {
                let listed = tenant.records().groups.iter().map(|group| group.id);
                created.iter().all(|(id, _)| listed.clone().contains(id))
            };
            self.read_until(Parts::people(), shows_all).await?;
        }
        let (records, ids) = (
            &self.observation.records,
            &mut self.observation.contents.ids,
        );
        let is_empty = |id: &GroupId| {
            let mut lists = records.users.iter().flat_map(|u| &u.rights.lists.groups);
            !lists.any(|groups| groups.contains(id))
        };
        let mut duplicates = Vec::new();
        for (_, group) in &created {
            let copies = new_groups(&records.groups, group, ids).filter(is_empty);
            for id in copies.collect_vec() {
                let label = Name::from(format!("{} (id {id})", group.label));
                ids.groups.insert(label.clone(), id);
                duplicates.push(label);
            }
        }
        Ok(duplicates)
    }
}
