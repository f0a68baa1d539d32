//! Takes people out of a tenant's expanded manifest, such that `apply` does remove them.

use std::collections::BTreeSet;

use crate::model::{Declared, GroupKind, Located, Login, Place, Protect, State, TenantSpec, User};

/// An entry is dropped where that is enough. Otherwise it becomes `deleted: true`.
pub fn remove_users(
    spec: &mut TenantSpec,
    logins: &BTreeSet<&Login>,
    live: &State,
    protect: &Protect,
    at: &Place,
) {
    let is_sheltered = |user: &User| {
        let mut groups = user
            .groups
            .iter()
            .filter_map(|label| live.groups.get(label));
        groups.any(|group| group.kind != GroupKind::Ordinary || protect.group(&group.name))
    };
    let omission_removes = spec.users.whole && protect.users.is_some();
    for &login in logins {
        let was_written = spec
            .users
            .entries
            .remove(login)
            .map(|entry| entry.present().is_some());
        // Someone whom the manifests never had may be a console edit that the tenant keeps.
        let stays = |user| !omission_removes || was_written.is_none() || is_sheltered(user);
        if was_written == Some(false) || live.users.get(login).is_some_and(stays) {
            let (value, at) = (Declared::Deleted, at.clone());
            spec.users
                .entries
                .insert(login.clone(), Located { value, at });
        }
    }
    for datamart in spec.datamarts.values_mut() {
        if let Some(owners) = &mut datamart.value.owners {
            owners.retain(|login| !logins.contains(&login.value));
        }
        if let Some(users) = &mut datamart.value.users {
            users.retain(|(login, _)| !logins.contains(&login.value));
        }
    }
}
