//! Builds each write from resolved values, sending only what the manifests own and change.

use crate::access::GrantKey;
use crate::model::{
    DatamartGrant, Functions, Group, GroupWrite, Holder, Login, Name, Names, Rights, RightsWrite,
    User, UserWrite, Write,
};
use crate::plan::input::Job;
use crate::plan::resolve::Resolved;

pub(super) struct Writes<'a> {
    pub job: Job<'a>,
    pub resolved: &'a Resolved<'a>,
}

impl Writes<'_> {
    /// Whether the manifests declare all that gives this holder a desk or a grant.
    pub fn owns_every_list(&self, holder: &Holder) -> bool {
        let spec = self.resolved.owned(holder);
        let owns_rights = spec.is_some_and(|spec| spec.desks.is_some() && spec.tables.is_some());
        let Holder::User(login) = holder else {
            return owns_rights;
        };
        let groups = self.resolved.before.users.get(login).map(|old| &old.groups);
        let is_protected = |label: &Name| self.job.rules.protect.group(label);
        owns_rights
            && self.resolved.owns_membership(login)
            && !groups.into_iter().flatten().any(is_protected)
    }

    pub fn create_group(&self, label: &Name, group: &Group) -> Write {
        Write::CreateGroup(GroupWrite {
            label: label.clone(),
            name: Some(group.name.clone()),
            rights: every_list(&group.rights),
        })
    }

    pub fn update_group(
        &self,
        label: &Name,
        name: Option<&Name>,
        old: &Rights,
        new: &Rights,
    ) -> Write {
        Write::UpdateGroup(GroupWrite {
            label: self.resolved.live_label(label),
            name: name.cloned(),
            rights: self.changed_lists(&Holder::Group(label.clone()), old, new, old != new),
        })
    }

    pub fn functions(&self, label: &Name, functions: Functions) -> Write {
        let group = self.resolved.live_label(label);
        Write::SetFunctions { group, functions }
    }

    pub fn grant(&self, key: GrantKey, grant: DatamartGrant) -> Write {
        Write::GrantInDatamart {
            datamart: self.resolved.live_datamart(key.datamart),
            holder: self.resolved.live_holder(key.holder),
            table: key.table.clone(),
            grant,
        }
    }

    /// Someone who was in the tenant before gets back each list that is not sent. So groups and
    /// desks are always sent, and only the lists that may restrict them are left to `ignore`.
    pub fn create_user(&self, login: &Login, user: &User) -> Write {
        let spec = self.job.spec.users.get(login);
        let mut rights = every_list(&user.rights);
        if let Some(spec) = spec.map(|spec| &spec.rights) {
            rights.hide_apps.take_if(|_| spec.hide_apps.is_none());
            rights.tables.take_if(|_| spec.tables.is_none());
        }
        Write::CreateUser(UserWrite {
            login: login.clone(),
            name: user.name.clone(),
            password: spec.and_then(|spec| spec.password.clone()),
            groups: Some(self.membership(user)),
            rights,
        })
    }

    pub fn update_user(&self, login: &Login, old: &User, new: &User) -> Write {
        let holder = Holder::User(login.clone());
        let changes = self.changes_lists(login, old, new);
        let moves = self.changes_groups(login, old, new);
        Write::UpdateUser(UserWrite {
            login: login.clone(),
            name: new.name.clone().filter(|_| old.name != new.name),
            password: None,
            groups: moves.then(|| self.membership(new)),
            rights: self.changed_lists(&holder, &old.rights, &new.rights, changes),
        })
    }

    /// Whether the user's write holds more than their name.
    pub fn changes_lists(&self, login: &Login, old: &User, new: &User) -> bool {
        old.rights != new.rights || self.changes_groups(login, old, new)
    }

    fn changes_groups(&self, login: &Login, old: &User, new: &User) -> bool {
        old.groups != new.groups && self.resolved.owns_membership(login)
    }

    /// A list replaces the live one, which may hold something that reads do not show. So only those
    /// that change are sent. The exception is grants known from a receipt: a write that
    /// `changes_access` relies on them, so it makes them true.
    fn changed_lists(
        &self,
        holder: &Holder,
        old: &Rights,
        new: &Rights,
        changes_access: bool,
    ) -> RightsWrite {
        let all = every_list(new);
        let spec = self.resolved.owned(holder);
        let owns_tables = spec.is_none_or(|spec| spec.tables.is_some());
        let is_relied_on = changes_access && self.resolved.trust(holder).is_some();
        let sends_tables = owns_tables && (old.tables != new.tables || is_relied_on);
        RightsWrite {
            desks: all.desks.filter(|_| old.desks != new.desks),
            hide_apps: all.hide_apps.filter(|_| old.hide_apps != new.hide_apps),
            tables: all.tables.filter(|_| sends_tables),
        }
    }

    /// The API keeps the admin group and the provider's by itself, and refuses to be sent them.
    fn membership(&self, user: &User) -> Names {
        let labels = self.resolved.after.ordinary_groups(user);
        let labels = labels.iter().map(|label| self.resolved.live_label(label));
        labels.collect()
    }
}

fn every_list(rights: &Rights) -> RightsWrite {
    let Rights {
        desks,
        hide_apps,
        tables,
    } = rights;
    RightsWrite {
        desks: Some(desks.clone()),
        hide_apps: Some(hide_apps.clone()),
        tables: tables.known().cloned(),
    }
}
