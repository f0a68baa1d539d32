//! Tells the changes that a revision makes to a tenant's settings from drift. The history holds no
//! value of a setting, so only a base can tell. For people, groups and datamarts, see `edits`.

use super::Plan;
use super::change::{Change, Kind, Origin};
use crate::model::{Desired, Name, Section, TenantSpec, like};

impl Plan {
    pub fn mark_origins(&mut self, base: &Desired, head: &Desired) {
        for tenant in &mut self.tenants {
            let old = base.tenants.get(&tenant.key);
            let old = old.filter(|old| old.problems.is_empty() && !old.spec.deleted);
            let specs = old.zip(head.tenants.get(&tenant.key));
            for change in tenant.changes.iter_mut().filter(|c| c.origin.is_none()) {
                let is_own = specs.is_none_or(|(old, new)| is_edited(change, &old.spec, &new.spec));
                change.origin = Some(if is_own {
                    Origin::Change
                } else {
                    Origin::Drift
                });
            }
        }
    }
}

fn is_edited(change: &Change, old: &TenantSpec, new: &TenantSpec) -> bool {
    let name = &change.name;
    match change.kind {
        Kind::Tenant => {
            (&old.id, &old.name, &old.domain, old.active, old.deleted)
                != (&new.id, &new.name, &new.domain, new.active, new.deleted)
        }
        Kind::Variable => differs(&old.variables, &new.variables, name),
        Kind::Credential => like(&old.credentials, name) != like(&new.credentials, name),
        // Those that no merge has judged, such as the contents of a tenant that is not up yet.
        Kind::Group | Kind::User | Kind::Datamart => true,
    }
}

fn differs<T: PartialEq>(old: &Section<Name, T>, new: &Section<Name, T>, name: &Name) -> bool {
    match (like(&old.entries, name), like(&new.entries, name)) {
        (None, None) => old.whole != new.whole,
        (old, new) => old != new,
    }
}
