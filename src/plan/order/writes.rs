//! Builds each write from resolved values, sending only what the manifests own.

use crate::access::GrantKey;
use crate::model::{
    DatamartGrant, Functions, Group, GroupKind, GroupWrite, Holder, Login, Name, Names, Rights,
    RightsSpec, RightsWrite, User, UserWrite, Write,
};
use crate::plan::input::Job;
use crate::plan::resolve::Resolved;

pub(super) struct Writes<'a> {
    pub job: Job<'a>,
    pub resolved: &'a Resolved<'a>,
}

/// The lists that `spec` owns; with no spec, all of them.
fn lists(rights: &Rights, spec: Option<&RightsSpec>) -> RightsWrite {
    let Rights {
        desks,
        hide_apps,
        tables,
    } = rights;
    let owns = |is_written: fn(&RightsSpec) -> bool| spec.is_none_or(is_written);
    RightsWrite {
        desks: owns(|spec| spec.desks.is_some()).then(|| desks.clone()),
        hide_apps: owns(|spec| spec.hide_apps.is_some()).then(|| hide_apps.clone()),
        tables: tables
            .known()
            .filter(|_| owns(|spec| spec.tables.is_some()))
            .cloned(),
    }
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
            rights: lists(&group.rights, None),
        })
    }

    pub fn update_group(&self, label: &Name, name: Option<&Name>, rights: &Rights) -> Write {
        let spec = self.resolved.group_spec(label);
        Write::UpdateGroup(GroupWrite {
            label: self.resolved.live_label(label),
            name: name.cloned(),
            rights: lists(rights, spec.map(|spec| &spec.rights)),
        })
    }

    pub fn functions(&self, label: &Name, functions: Functions) -> Write {
        let group = self.resolved.live_label(label);
        Write::SetFunctions { group, functions }
    }

    pub fn grant(&self, key: GrantKey, grant: DatamartGrant) -> Write {
        Write::GrantInDatamart {
            datamart: key.datamart.clone(),
            holder: self.resolved.live_holder(key.holder),
            table: key.table.clone(),
            grant,
        }
    }

    pub fn create_user(&self, login: &Login, user: &User) -> Write {
        let spec = self.job.spec.users.get(login);
        Write::CreateUser(UserWrite {
            name: user.name.clone(),
            password: spec.and_then(|spec| spec.password.clone()),
            ..self.every_list(login, user)
        })
    }

    /// The final write of a user who was created shut.
    pub fn open_user(&self, login: &Login, user: &User) -> Write {
        Write::UpdateUser(self.every_list(login, user))
    }

    fn every_list(&self, login: &Login, user: &User) -> UserWrite {
        UserWrite {
            login: login.clone(),
            name: None,
            password: None,
            groups: Some(self.membership(user)),
            rights: lists(&user.rights, None),
        }
    }

    pub fn update_user(&self, login: &Login, old: &User, new: &User) -> Write {
        let spec = self.job.spec.users.get(login);
        Write::UpdateUser(UserWrite {
            login: login.clone(),
            name: new.name.clone().filter(|_| old.name != new.name),
            password: None,
            groups: self
                .resolved
                .owns_membership(login)
                .then(|| self.membership(new)),
            rights: lists(&new.rights, spec.map(|spec| &spec.rights)),
        })
    }

    /// The API keeps the admin group and the provider's by itself, and refuses to be sent them.
    fn membership(&self, user: &User) -> Names {
        let groups = &self.resolved.after.groups;
        let sendable = |label: &&Name| {
            groups
                .get(*label)
                .is_some_and(|g| g.kind == GroupKind::Ordinary)
        };
        let labels = user.groups.iter().filter(sendable);
        labels
            .map(|label| self.resolved.live_label(label))
            .collect()
    }
}
