//! Tells the changes that a revision makes to a tenant's settings from drift. The history holds no
//! value of a setting, so only a base can tell. For people, groups and datamarts, see `edits`.

use super::Plan;
use super::change::{Change, Kind, Origin};
use crate::model::{Desired, TenantSpec, finder};

impl Plan {
    pub fn mark_origins(&mut self, base: &Desired, head: &Desired) {
        for tenant in &mut self.tenants {
            let old = base.tenants.get(&tenant.key);
            let old = old.filter(|old| old.problems.is_empty() && !old.spec.deleted);
            let specs = old.zip(head.tenants.get(&tenant.key));
            let is_edited = specs.map(|(old, new)| edits(&old.spec, &new.spec));
            for change in tenant.changes.iter_mut().filter(|c| c.origin.is_none()) {
                let is_own = is_edited.as_ref().is_none_or(|is_edited| is_edited(change));
                change.origin = Some(if is_own {
                    Origin::Change
                } else {
                    Origin::Drift
                });
            }
        }
    }
}

/// A test of whether the manifests differ in what a change is about.
fn edits<'a>(old: &'a TenantSpec, new: &'a TenantSpec) -> impl Fn(&Change) -> bool {
    let variables = [old, new].map(|spec| finder(&spec.variables.entries));
    let credentials = [old, new].map(|spec| finder(&spec.credentials));
    move |change| match change.kind {
        Kind::Tenant => {
            (&old.id, &old.name, &old.domain, old.active, old.deleted)
                != (&new.id, &new.name, &new.domain, new.active, new.deleted)
        }
        Kind::Variable => match variables.each_ref().map(|find| find(&change.name)) {
            [None, None] => old.variables.whole != new.variables.whole,
            [was, is] => was != is,
        },
        Kind::Credential => credentials[0](&change.name) != credentials[1](&change.name),
        // Those that no merge has judged, such as the contents of a tenant that is not up yet.
        Kind::Group | Kind::User | Kind::Datamart => true,
    }
}
