//! Keeps track of what writes have made: new ids, and what must be read again.

use foldhash::HashMap;

use super::WaveRunner;
use super::sending::PreparedWrite;
use crate::api::{DatamartRecord, GroupRecord};
use crate::apply::Stop;
use crate::apply::read_back::only_if;
use crate::apply::tenant::Site;
use crate::model::{Account, DatamartId, GroupId, GroupWrite, Ids, Login, Name, UserId, Write};
use crate::receipts::Subject;

impl WaveRunner<'_, '_> {
    /// Lists again for the ids that the answers to creations left out.
    pub(super) async fn learn_ids(&mut self, landed: &mut [PreparedWrite]) -> Result<(), Stop> {
        let ids = &self.site.contents.ids;
        // Only datamarts name a user by id.
        let needs_users = !self.run.declared.spec.datamarts.is_empty();
        let (mut users, mut groups, mut datamarts) = (false, false, false);
        for sending in &*landed {
            match &sending.write {
                Write::CreateUser(user) => users |= needs_users && ids.user(&user.login).is_err(),
                Write::CreateGroup(group) => groups |= ids.group(&group.label).is_err(),
                Write::SaveDatamart { datamart, .. } => {
                    datamarts |= ids.datamart(datamart).is_err()
                }
                _ => {}
            }
        }
        if !(users || groups || datamarts) {
            return Ok(());
        }
        self.refresh(users, groups).await?;
        let listed = only_if(datamarts, self.run.reader.datamarts(&self.site.live)).await;
        let listed = listed.map_err(|error| self.run.log.cannot("list the datamarts", &error))?;
        let accounts = self.site.reading.users.iter();
        let accounts: HashMap<_, _> = accounts.map(|u| (Login::new(&u.login), u.id)).collect();
        for sending in landed {
            let (ids, groups) = (&self.site.contents.ids, &self.site.reading.groups);
            let id = match &sending.write {
                Write::CreateUser(user) => {
                    accounts.get(&user.login).copied().flatten().map(|id| id.0)
                }
                Write::CreateGroup(group) => new_group(groups, group, ids).map(|id| id.0),
                Write::SaveDatamart { datamart, .. } => {
                    new_datamart(listed.as_deref().unwrap_or_default(), datamart, ids)
                        .map(|id| id.0)
                }
                _ => None,
            };
            self.site.adopt(sending, id);
        }
        Ok(())
    }
}

impl Site {
    /// Remembers the id of what `sending` created.
    pub(super) fn adopt(&mut self, sending: &mut PreparedWrite, id: Option<u64>) {
        let (ids, Some(id)) = (&mut self.contents.ids, id) else {
            return;
        };
        match &sending.write {
            Write::CreateUser(user) => {
                let account = Account {
                    id: Some(UserId(id)),
                    spelling: None,
                };
                ids.users.insert(user.login.clone(), account);
            }
            Write::CreateGroup(group) => {
                ids.groups.insert(group.label.clone(), GroupId(id));
                sending.subject = Some(Subject::Group(GroupId(id)));
            }
            Write::SaveDatamart { datamart, .. } => {
                ids.datamarts
                    .entry(datamart.clone())
                    .or_insert(DatamartId(id));
            }
            _ => {}
        }
    }

    pub(super) fn touch(&mut self, write: &Write) {
        let stale = &mut self.stale;
        match write {
            Write::RemoveUser(_) | Write::CreateUser(_) | Write::UpdateUser(_) => {
                stale.users = true
            }
            Write::CreateGroup(_) | Write::UpdateGroup(_) => stale.groups = true,
            Write::DeleteGroup(_) => (stale.groups, stale.users) = (true, true),
            Write::SetFunctions { .. } => stale.functions = true,
            Write::SaveDatamart { .. } | Write::GrantInDatamart { .. } => stale.datamarts = true,
        }
    }
}

/// The group that `write` created. Names need not be unique, so it is one with an id not yet known.
pub(super) fn new_group(groups: &[GroupRecord], write: &GroupWrite, ids: &Ids) -> Option<GroupId> {
    let named = groups
        .iter()
        .filter(|g| Some(&g.name) == write.name.as_ref());
    let is_new = |id: &GroupId| ids.groups.values().all(|known| known != id);
    named.map(|group| group.id).find(is_new)
}

pub(super) fn new_datamart(all: &[DatamartRecord], name: &Name, ids: &Ids) -> Option<DatamartId> {
    let named = all.iter().filter(|datamart| datamart.name == *name);
    let is_new = |id: &DatamartId| ids.datamarts.values().all(|known| known != id);
    named.map(|datamart| datamart.id).find(is_new)
}
