//! Tells what horus-sync's own writes changed from what someone changed in the console.

use std::collections::BTreeMap;

use itertools::{Itertools, chain};

use super::line::Sending;
use super::seen::{Holdings, Seen, changed, update};
use crate::model::{
    Catalogue, DatamartId, GroupId, GroupKind, Holder, Login, Name, Names, Product, SortedSet,
    Tables, Write,
};

/// `old`, with each value of `now` that one of the writes explains.
pub(super) fn explained(old: &Seen, now: &Seen, sending: &[Sending]) -> Seen {
    let mut seen = old.clone();
    if sending.contains(&Sending::Tenant) {
        if now.is_deleted() {
            return now.clone();
        }
        seen.about.clone_from(&now.about);
    }
    if sending.contains(&Sending::Template) {
        // A template renames and removes desks, apps, tables and columns, whoever holds them.
        seen.product.clone_from(&now.product);
        seen.datamarts.clone_from(&now.datamarts);
        seen.each_holder(now, |ours, theirs| ours.clone_from(theirs));
    }
    let writes = sending.iter().filter_map(Sending::write);
    let sent = Sent {
        old,
        now,
        catalogue: now.product.as_ref().map_or_default(Product::catalogue),
        by_holder: writes.into_group_map_by(|write| write.holder()),
    };
    sent.take_datamarts(&mut seen);
    for id in changed(&old.groups, &now.groups).into_keys() {
        sent.take_group(&mut seen, id);
    }
    for login in changed(&old.users, &now.users).into_keys() {
        sent.take_user(&mut seen, login);
    }
    seen.drop_dangling();
    seen
}

struct Sent<'a> {
    old: &'a Seen,
    now: &'a Seen,
    catalogue: Catalogue,
    /// A datamart's own writes are under `None`.
    by_holder: std::collections::HashMap<Option<Holder>, Vec<&'a Write>>,
}

impl Sent<'_> {
    fn to(&self, holder: Option<Holder>) -> impl Iterator<Item = &Write> {
        self.by_holder.get(&holder).into_iter().flatten().copied()
    }

    /// A write names a renamed group by its old label or by its new one.
    fn labels(&self, id: GroupId) -> impl Iterator<Item = &Name> {
        let groups = chain(self.old.groups.get(&id), self.now.groups.get(&id));
        groups.map(|group| &group.label).dedup()
    }

    fn datamart(&self, label: &Name) -> Option<DatamartId> {
        let mut all = self.now.datamarts.iter().flatten();
        all.find_map(|(id, datamart)| (datamart.label == *label).then_some(*id))
    }

    fn take_datamarts(&self, seen: &mut Seen) {
        for write in self.to(None) {
            if let Write::SaveDatamart { datamart, .. } = write
                && let Some(id) = self.datamart(datamart)
                && let (Some(ours), Some(theirs)) = (&mut seen.datamarts, &self.now.datamarts)
            {
                update(ours, [(id, theirs.get(&id).cloned())]);
            }
        }
    }

    fn take_group(&self, seen: &mut Seen, id: GroupId) {
        let holders = self.labels(id).cloned().map(Holder::Group);
        for write in holders.flat_map(|holder| self.to(Some(holder))) {
            match (write, seen.groups.get_mut(&id), self.now.groups.get(&id)) {
                (Write::DeleteGroup(_), _, now @ None) | (Write::CreateGroup(_), None, now) => {
                    update(&mut seen.groups, [(id, now.cloned())]);
                }
                (_, Some(group), Some(now)) => {
                    if let Write::UpdateGroup(sent) = write
                        && sent.name.as_ref() == Some(&now.name)
                    {
                        (group.name, group.label) = (now.name.clone(), now.label.clone());
                    }
                    if let Write::SetFunctions { .. } = write {
                        group.functions.clone_from(&now.functions);
                    }
                    self.take_holdings(write, &mut group.holds, &now.holds);
                }
                _ => {}
            }
        }
    }

    fn take_user(&self, seen: &mut Seen, login: Login) {
        let now = self.now.users.get(&login);
        for write in self.to(Some(Holder::User(login.clone()))) {
            match (write, seen.users.get_mut(&login), now) {
                (Write::RemoveUser(_), _, None) => drop(seen.users.remove(&login)),
                (Write::CreateUser(_), None, Some(now)) => {
                    let mut user = now.clone();
                    user.groups = self.ordinary(&now.groups);
                    seen.users.insert(login.clone(), user);
                }
                (_, Some(user), Some(now)) => {
                    if let Write::CreateUser(sent) | Write::UpdateUser(sent) = write
                        && sent.name.is_some()
                        && sent.name == now.name
                    {
                        user.name.clone_from(&now.name);
                    }
                    let groups = self.ordinary(&now.groups);
                    if write.groups().is_some_and(|sent| self.are(&groups, sent)) {
                        user.groups = &(&user.groups - &self.ordinary(&user.groups)) | &groups;
                    }
                    self.take_holdings(write, &mut user.holds, &now.holds);
                }
                _ => {}
            }
        }
    }

    /// No write gives or takes the admin group, or one of the provider's.
    fn ordinary(&self, ids: &SortedSet<GroupId>) -> SortedSet<GroupId> {
        let kind = |id| Some(self.now.groups.get(id).or(self.old.groups.get(id))?.kind);
        let ordinary = ids
            .iter()
            .filter(|id| kind(id) == Some(GroupKind::Ordinary));
        ordinary.copied().collect()
    }

    fn are(&self, ids: &SortedSet<GroupId>, sent: &Names) -> bool {
        let is_sent = |id: &GroupId| self.labels(*id).any(|label| sent.contains(label));
        ids.len() == sent.len() && ids.iter().all(is_sent)
    }

    fn take_holdings(&self, write: &Write, holds: &mut Holdings, now: &Holdings) {
        if let Some((_, sent)) = write.rights() {
            if sent.desks.as_ref() == Some(&now.desks) {
                holds.desks.clone_from(&now.desks);
            }
            if sent.hide_apps.as_ref() == Some(&now.hide_apps) {
                holds.hide_apps.clone_from(&now.hide_apps);
            }
            if let Some(sent) = &sent.tables
                && now.tables.known().is_none_or(|now| self.same(sent, now))
            {
                holds.take_tables(now);
            }
        }
        if let Write::GrantInDatamart {
            datamart, table, ..
        } = write
            && let Some(id) = self.datamart(datamart)
            && let Some(grant) = now.datamarts.get(&id).and_then(|all| all.get(table))
        {
            let grants: &mut BTreeMap<_, _> = holds.datamarts.entry(id).or_default();
            grants.insert(table.clone(), grant.clone());
        }
    }

    /// The API may spell a number or a date in another way than it was sent.
    fn same(&self, sent: &Tables, now: &Tables) -> bool {
        let mut pairs = sent.iter().zip(now.values());
        sent.keys().eq(now.keys())
            && pairs.all(|((label, sent), now)| {
                let table = self.catalogue.tables.get(label);
                table.map_or(sent == now, |table| table.same_grant(sent, now))
            })
    }
}
