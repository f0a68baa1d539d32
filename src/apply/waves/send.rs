//! Sends one write. After a lost answer it reads before it tries again, so nothing is made twice.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use itertools::Itertools;
use tokio::sync::Mutex;

use super::Guards;
use super::ids::{new_datamart, new_group};
use super::sending::as_update;
use crate::api::{Error, Fault, GroupRecord, Reader, Writer};
use crate::apply::tenant::{Run, Site};
use crate::model::{GroupWrite, Ids, Login, Name, Protect, UserWrite, Write};

/// How often to look for a creation that timed out, over one more timeout.
const LOOKS: u32 = 4;

/// How many sets of a user's protected groups to try leaving out: all those of four groups.
const OMISSIONS: usize = 15;

/// The id of what a write created, where that is known.
type NewId = Option<u64>;

pub(super) struct Sender<'a> {
    pub writer: Writer,
    pub created_again: Mutex<Vec<GroupWrite>>,
    reader: &'a Reader,
    guards: &'a Guards,
    protect: &'a Protect,
    site: &'a Site,
    logins: Latest<HashSet<Login>>,
    groups: Latest<Vec<GroupRecord>>,
}

impl<'a> Sender<'a> {
    pub fn new(run: &Run<'a>, site: &'a Site) -> Self {
        Self {
            writer: run.writer.clone(),
            created_again: Mutex::default(),
            reader: run.reader,
            guards: &run.applier.guards,
            protect: &run.applier.surveyor.desired().protect,
            site,
            logins: Latest(Mutex::default()),
            groups: Latest(Mutex::default()),
        }
    }

    pub async fn send(&self, write: &Write) -> Result<NewId, Error> {
        let _account = match write.login() {
            Some(login) => Some(self.guards.login(login).await),
            None => None,
        };
        let timeout = OnceLock::new();
        let attempt = async |lost: bool| {
            if lost && let Some(id) = self.look_for(write, timeout.get().copied()).await? {
                return Ok(id);
            }
            if let (true, Write::CreateGroup(group)) = (lost, write) {
                self.created_again.lock().await.push(group.clone());
            }
            let error = match self.write(write, &self.site.contents.ids).await {
                Ok(id) => return Ok(id),
                Err(error) => error,
            };
            let removes = matches!(write, Write::RemoveUser(_) | Write::DeleteGroup(_));
            match error.fault {
                Fault::Timeout(after) => drop(timeout.set(after)),
                // It may be refused because it is done: late, in part, or by someone else.
                Fault::Refused(_) if lost || removes || error.may_have_happened => {
                    return self.finish(write).await.ok().flatten().ok_or(error);
                }
                _ => {}
            }
            Err(error)
        };
        self.writer.retry_after_read(attempt).await
    }

    /// After a timeout the server may still be at work, and nothing there keeps a group or a
    /// datamart from being made twice. So those get as long again to show up.
    async fn look_for(
        &self,
        write: &Write,
        timeout: Option<Duration>,
    ) -> Result<Option<NewId>, Error> {
        let can_double = matches!(write, Write::CreateGroup(_) | Write::SaveDatamart { .. });
        if let Some(timeout) = timeout.filter(|_| can_double) {
            for _ in 0..LOOKS {
                if let Some(id) = self.finish(write).await? {
                    return Ok(Some(id));
                }
                self.writer.pause(timeout / LOOKS).await?;
            }
        }
        self.finish(write).await
    }

    /// `None` if the write has not happened. A creation that is found may have stopped half-way,
    /// so it is completed by an update.
    async fn finish(&self, write: &Write) -> Result<Option<NewId>, Error> {
        let (live, ids) = (&self.site.live, &self.site.contents.ids);
        Ok(match write {
            Write::RemoveUser(login) if !self.is_linked(login).await? => Some(None),
            Write::CreateUser(user) if self.is_linked(&user.login).await? => {
                Some(self.write(&as_update(write), ids).await?)
            }
            Write::CreateGroup(group) => {
                let Some(id) = new_group(&self.groups().await?, group, ids) else {
                    return Ok(None);
                };
                let ids = Ids {
                    groups: [(group.label.clone(), id)].into(),
                    ..Ids::default()
                };
                self.write(&as_update(write), &ids).await?;
                Some(Some(id.0))
            }
            Write::DeleteGroup(label) => {
                let id = ids.group(label)?;
                let is_gone = self.groups().await?.iter().all(|group| group.id != id);
                is_gone.then_some(None)
            }
            Write::SaveDatamart { datamart, .. } if ids.datamart(datamart).is_err() => {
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
        let Site { live, contents, .. } = self.site;
        let send = async |write: &Write| {
            self.writer
                .write(live, &contents.catalogue, ids, write)
                .await
        };
        let mut result = send(write).await;
        let mut others = self.without_protected(write);
        while result.as_ref().is_err_and(names_providers_group)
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
                let group = self.site.contents.state.groups.get(*label);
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
            let users = self.reader.users(&self.site.live).await?;
            Ok(users.iter().map(|user| Login::new(&user.login)).collect())
        };
        Ok(self.logins.get(read).await?.contains(login))
    }

    async fn groups(&self) -> Result<Arc<Vec<GroupRecord>>, Error> {
        self.groups.get(self.reader.groups(&self.site.live)).await
    }
}

pub(super) fn names_providers_group(error: &Error) -> bool {
    matches!(&error.fault, Fault::Refused(why) if why.code.as_deref() == Some("MANAGED_BY_PROVIDER"))
}

/// A list that several writes may need at once. One read serves all who asked before it began.
struct Latest<T>(Mutex<Option<Read<T>>>);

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
