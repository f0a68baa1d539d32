//! Sends one write. After a lost answer it reads before it tries again, so nothing is made twice.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashSet;
use tokio::sync::Mutex;

use super::Guards;
use super::ids::{new_datamart, new_group};
use super::sending::as_update;
use crate::api::{Error, GroupRecord, Reader, Writer};
use crate::apply::run::{Run, Site};
use crate::model::{Ids, Login, Write};

pub(super) struct Sender<'a> {
    pub writer: Writer,
    reader: &'a Reader,
    guards: &'a Guards,
    site: &'a Site,
    logins: Latest<HashSet<Login>>,
    groups: Latest<Vec<GroupRecord>>,
}

impl<'a> Sender<'a> {
    pub fn new(run: &Run<'a>, site: &'a Site) -> Self {
        Self {
            writer: run.writer.clone(),
            reader: run.reader,
            guards: &run.applier.guards,
            site,
            logins: Latest(Mutex::default()),
            groups: Latest(Mutex::default()),
        }
    }

    /// Returns the id of what it created, where that is known.
    pub async fn send(&self, write: &Write) -> Result<Option<u64>, Error> {
        let _account = match write.login() {
            Some(login) => Some(self.guards.login(login).await),
            None => None,
        };
        let attempt = async |lost: bool| match lost {
            true => self.recover(write).await,
            false => self.write(write, &self.site.inside.ids).await,
        };
        self.writer.settle(attempt).await
    }

    /// A creation that is found may have stopped half-way, so it is completed by an update.
    async fn recover(&self, write: &Write) -> Result<Option<u64>, Error> {
        let (live, ids) = (&self.site.live, &self.site.inside.ids);
        match write {
            Write::RemoveUser(login) if !self.is_linked(login).await? => return Ok(None),
            Write::CreateUser(user) if self.is_linked(&user.login).await? => {
                return self.write(&as_update(write), ids).await;
            }
            Write::CreateGroup(group) => {
                if let Some(id) = new_group(&self.groups().await?, group, ids) {
                    let ids = Ids {
                        groups: [(group.label.clone(), id)].into(),
                        ..Ids::default()
                    };
                    return self
                        .write(&as_update(write), &ids)
                        .await
                        .and(Ok(Some(id.0)));
                }
            }
            Write::DeleteGroup(label) => {
                let id = ids.group(label)?;
                if self.groups().await?.iter().all(|group| group.id != id) {
                    return Ok(None);
                }
            }
            Write::SaveDatamart { datamart, .. } => {
                if let Some(id) = new_datamart(&self.reader.datamarts(live).await?, datamart, ids) {
                    let mut ids = ids.clone();
                    ids.datamarts.insert(datamart.clone(), id);
                    return self.write(write, &ids).await.and(Ok(Some(id.0)));
                }
            }
            _ => {}
        }
        self.write(write, ids).await
    }

    async fn write(&self, write: &Write, ids: &Ids) -> Result<Option<u64>, Error> {
        let Site { live, inside, .. } = self.site;
        self.writer.write(live, &inside.catalogue, ids, write).await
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
