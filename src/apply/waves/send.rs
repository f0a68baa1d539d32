//! Sends one write. Any answer but success may hide that the write happened, so it reads before it
//! tries again, and nothing is made twice.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use itertools::Itertools;
use tokio::sync::{Mutex, MutexGuard};

use crate::api::{DatamartRecord, Error, Fault, GroupRecord, Reader, Writer};
use crate::apply::read_until;
use crate::model::{DatamartId, GroupId, GroupWrite, Ids, Login, Name, Protect, UserWrite, Write};
use crate::observe::Observation;

/// How often to look for a creation that timed out, over one more timeout.
const LOOKS: u32 = 4;

/// How many sets of a user's protected groups to try leaving out: all those of four groups.
const OMISSIONS: usize = 15;

/// The code with which the API refuses a write that names one of the provider's groups.
pub(super) const PROVIDERS_GROUP: &str = "MANAGED_BY_PROVIDER";

/// The id of what a write created, where that is known.
type NewId = Option<u64>;

pub(super) struct Sender<'a> {
    pub reader: &'a Reader,
    pub writer: &'a Writer,
    pub accounts: &'a AccountLocks,
    pub protect: &'a Protect,
    pub tenant: &'a Observation,
    /// Groups whose creation was sent again, after a lost one that seemed not to have happened.
    pub created_again: &'a Mutex<Vec<GroupWrite>>,
    pub logins: Latest<HashSet<Login>>,
    pub groups: Latest<Vec<GroupRecord>>,
}

impl Sender<'_> {
    pub async fn send(&self, write: &Write) -> Result<NewId, Error> {
        let _account = match write.login() {
            Some(login) => Some(self.accounts.lock(login).await),
            None => None,
        };
        let timeout = OnceLock::new();
        let attempt = async |lost: bool| {
            if lost && let Some(id) = self.look_for(write, timeout.get().copied()).await? {
                return Ok(id);
            }
            if lost && let Write::CreateGroup(group) = write {
                self.created_again.lock().await.push(group.clone());
            }
            let error = match self.write(write, &self.tenant.contents.ids).await {
                Ok(id) => return Ok(id),
                Err(error) => error,
            };
            let removes = matches!(write, Write::RemoveUser(_) | Write::DeleteGroup(_));
            match &error.fault {
                Fault::Timeout(after) => drop(timeout.set(*after)),
                // It may be refused because it is done: by an earlier attempt, or by someone else.
                // Older versions also report a crash half-way as a refusal with HTTP 200.
                Fault::Refused(why)
                    if removes || (self.creates(write) && (lost || why.status < 300)) =>
                {
                    return self.wait_for(write).await.ok().flatten().ok_or(error);
                }
                _ => {}
            }
            Err(error)
        };
        self.writer.retry_after_read(attempt).await
    }

    fn creates(&self, write: &Write) -> bool {
        let ids = &self.tenant.contents.ids;
        write.creates()
            || matches!(write, Write::SaveDatamart { datamart, .. } if ids.datamart(datamart).is_err())
    }

    /// Looks for a write whose answer was lost. The API refuses a second copy of a user, but not of
    /// a group or a datamart, so those get more time to show up.
    async fn look_for(
        &self,
        write: &Write,
        timeout: Option<Duration>,
    ) -> Result<Option<NewId>, Error> {
        let can_double = self.creates(write) && write.login().is_none();
        // After a timeout the server may still be at work.
        if let Some(timeout) = timeout.filter(|_| can_double) {
            let what = format!("for the API to finish the request to {write}");
            self.reader.announce_wait(&what, timeout);
            for _ in 0..LOOKS {
                if let Some(id) = self.finish(write).await? {
                    return Ok(Some(id));
                }
                self.writer.pause(timeout / LOOKS).await?;
            }
        }
        // A second copy of a group is deleted later. One of a datamart cannot be.
        match can_double && matches!(write, Write::SaveDatamart { .. }) {
            true => self.wait_for(write).await,
            false => self.finish(write).await,
        }
    }

    async fn wait_for(&self, write: &Write) -> Result<Option<NewId>, Error> {
        read_until(async || self.finish(write).await, Option::is_some).await
    }

    /// `None` if the write has not happened. A creation that is found may have stopped half-way,
    /// so it is completed by an update.
    async fn finish(&self, write: &Write) -> Result<Option<NewId>, Error> {
        let (live, ids) = (&self.tenant.live, &self.tenant.contents.ids);
        Ok(match write {
            Write::RemoveUser(login) if !self.is_linked(login).await? => Some(None),
            Write::CreateUser(user) if self.is_linked(&user.login).await? => {
                Some(self.write(&write.as_update(), ids).await?)
            }
            Write::CreateGroup(group) => {
                let Some(id) = new_groups(&self.groups().await?, group, ids).max() else {
                    return Ok(None);
                };
                let ids = Ids {
                    groups: [(group.label.clone(), id)].into(),
                    ..Ids::default()
                };
                self.write(&write.as_update(), &ids).await?;
                Some(Some(id.0))
            }
            Write::DeleteGroup(label) => {
                let id = ids.group(label)?;
                let is_gone = self.groups().await?.iter().all(|group| group.id != id);
                is_gone.then_some(None)
            }
            Write::SaveDatamart { datamart, .. } if self.creates(write) => {
                let listed = self.reader.datamarts(live).await?;
                let Some(id) = new_datamart(&listed, datamart, ids) else {
                    return Ok(None);
                };
                let mut ids = ids.clone();
                ids.datamarts.insert(datamart.clone(), id);
                self.write(write, &ids).await?;
                Some(Some(id.0))
            }
            _ => None,
        })
    }

    async fn write(&self, write: &Write, ids: &Ids) -> Result<NewId, Error> {
        let Observation { live, contents, .. } = self.tenant;
        let send = async |write: &Write| {
            let sent = self.writer.write(live, &contents.catalogue, ids, write);
            sent.await
        };
        let mut result = send(write).await;
        let mut others = self.without_protected(write);
        while result
            .as_ref()
            .is_err_and(|error| error.code() == Some(PROVIDERS_GROUP))
            && let Some(other) = others.next()
        {
            result = send(&other).await;
        }
        result
    }

    /// A listed group may be the provider's, which the API keeps by itself and refuses to be sent.
    /// Smaller sets are left out first, so the first write that it takes lacks those and no other.
    fn without_protected(&self, write: &Write) -> impl Iterator<Item = Write> {
        let user = match write {
            Write::UpdateUser(user) => Some(user),
            _ => None,
        };
        user.into_iter().flat_map(|user| {
            let groups = || user.groups.iter().flatten();
            let is_protected = |label: &&Name| {
                let group = self.tenant.contents.state.groups.get(*label);
                group.is_some_and(|group| self.protect.group(&group.name))
            };
            let sets = groups().filter(is_protected).powerset().skip(1);
            sets.take(OMISSIONS).map(move |out| {
                Write::UpdateUser(UserWrite {
                    groups: Some(groups().filter(|g| !out.contains(g)).cloned().collect()),
                    ..user.clone()
                })
            })
        })
    }

    async fn is_linked(&self, login: &Login) -> Result<bool, Error> {
        let read = async {
            let users = self.reader.users(&self.tenant.live).await?;
            Ok(users.iter().map(|user| Login::new(&user.login)).collect())
        };
        Ok(self.logins.get(read).await?.contains(login))
    }

    async fn groups(&self) -> Result<Arc<Vec<GroupRecord>>, Error> {
        self.groups.get(self.reader.groups(&self.tenant.live)).await
    }
}

/// The groups that `write` may have created. Names need not be unique, so they are those with its
/// name and an id that is not known yet.
pub(super) fn new_groups(
    groups: &[GroupRecord],
    write: &GroupWrite,
    ids: &Ids,
) -> impl Iterator<Item = GroupId> {
    let is_named = |group: &&GroupRecord| Some(&group.name) == write.name.as_ref();
    let is_new = |id: &GroupId| ids.groups.values().all(|known| known != id);
    groups.iter().filter(is_named).map(|g| g.id).filter(is_new)
}

pub(super) fn new_datamart<'a>(
    all: impl IntoIterator<Item = &'a DatamartRecord>,
    name: &Name,
    ids: &Ids,
) -> Option<DatamartId> {
    let named = all.into_iter().filter(|datamart| datamart.name == *name);
    let is_new = |id: &DatamartId| ids.datamarts.values().all(|known| known != id);
    named.map(|datamart| datamart.id).find(is_new)
}

/// An account is platform-wide, so two tenants must not write it at once. Logins share locks by
/// hash, and there are enough that a write seldom waits for a stranger's.
pub(super) struct AccountLocks(Box<[Mutex<()>; 4096]>);

impl AccountLocks {
    pub fn new() -> Self {
        Self(Box::new([const { Mutex::const_new(()) }; _]))
    }

    async fn lock(&self, login: &Login) -> MutexGuard<'_, ()> {
        let hash = foldhash::fast::FixedState::default().hash_one(login);
        self.0[hash as usize % self.0.len()].lock().await
    }
}

/// A list that several writes may need at once. One read serves all who asked before it began.
#[derive(Default)]
pub(super) struct Latest<T>(Mutex<Option<Read<T>>>);

/// When a read began, and what it gave.
type Read<T> = (Instant, Result<Arc<T>, Error>);

impl<T> Latest<T> {
    async fn get(&self, read: impl Future<Output = Result<T, Error>>) -> Result<Arc<T>, Error> {
        let asked = Instant::now();
        let mut latest = self.0.lock().await;
        match &*latest {
            Some((began, list)) if *began > asked => list.clone(),
            _ => {
                let began = Instant::now();
                latest.insert((began, read.await.map(Arc::new))).1.clone()
            }
        }
    }
}
