//! Tells the changes that a revision of the manifests makes from drift.

use foldhash::HashMap;
use itertools::Itertools;
use jiff::civil::Date;

use super::change::{Action, Change, Field, FieldName, Kind, Origin, Value};
use super::{Plan, offline};
use crate::model::{Desired, Diagnostic, Login, Name, Section, TenantSpec, fold, like};

impl Plan {
    pub fn mark_origins(&mut self, base: &Desired, head: &Desired, today: Date) {
        let reprotected = base.protect != head.protect;
        for tenant in &mut self.tenants {
            let old = base.tenants.get(&tenant.key);
            let old = old.filter(|old| old.problems.is_empty());
            let specs = old.zip(head.tenants.get(&tenant.key));
            for change in &mut tenant.changes {
                let edited = specs.is_none_or(|(old, new)| {
                    old.spec.deleted
                        || is_edited(change, &old.spec, &new.spec)
                        || (reprotected && change.action == Action::Delete)
                });
                change.origin = Some(if edited {
                    Origin::Change
                } else {
                    Origin::Drift
                });
            }
            if let Some((_, new)) = specs
                && tenant.changes.iter().any(is_edited_holder)
            {
                let meant = offline::tenant(base, head, new, today).changes;
                let drift = (tenant.changes.iter()).filter(|change| is_edited_holder(change));
                let meant = meant
                    .iter()
                    .filter(|change| change.action == Action::Update);
                let meant: HashMap<_, _> = meant.map(|c| ((c.kind, &c.name), &c.fields)).collect();
                let drift = drift.filter_map(|c| drift_within(c, meant.get(&(c.kind, &c.name))?));
                tenant.warnings.extend(drift);
            }
        }
    }
}

fn is_edited_holder(change: &Change) -> bool {
    matches!(change.kind, Kind::Group | Kind::User)
        && (change.action, change.origin) == (Action::Update, Some(Origin::Change))
}

/// Warns of the fields of an edited group or user that are not `meant` by the revision itself.
fn drift_within(change: &Change, meant: &[Field]) -> Option<Diagnostic> {
    // A table may be written with or without its desk.
    let table = |field: &Field| field.table.as_ref()?.as_str().rsplit('/').next().map(fold);
    let is_meant = |field: &Field| {
        meant.iter().any(|own| {
            own.old == Value::Unknown
                || (table(own) == table(field)
                    && (own.field == field.field || own.field == FieldName::Grant))
        })
    };
    let is_drift = |field: &&Field| field.old != Value::Unknown && !is_meant(field);
    let label = |field: &Field| match &field.table {
        Some(table) => format!("{table} {}", field.field),
        None => field.field.to_string(),
    };
    let drifted = change.fields.iter().filter(is_drift).map(label).join(", ");
    (!drifted.is_empty()).then(|| {
        let object = change.object();
        let message = format!("{object} also has drift, which apply undoes: {drifted}");
        Diagnostic::new("drift", message).at(change.at.as_ref())
    })
}

fn is_edited(change: &Change, old: &TenantSpec, new: &TenantSpec) -> bool {
    let name = &change.name;
    match change.kind {
        Kind::Tenant => {
            (&old.id, &old.name, &old.domain, old.active, old.deleted)
                != (&new.id, &new.name, &new.domain, new.active, new.deleted)
        }
        Kind::Variable => named_differs(&old.variables, &new.variables, name),
        Kind::Group => named_differs(&old.groups, &new.groups, name),
        Kind::User => differs(&old.users, &new.users, &Login::new(name.as_str())),
        Kind::Credential => like(&old.credentials, name) != like(&new.credentials, name),
        Kind::Datamart => like(&old.datamarts, name) != like(&new.datamarts, name),
    }
}

fn differs<K: Ord, T: PartialEq>(old: &Section<K, T>, new: &Section<K, T>, key: &K) -> bool {
    match (old.entries.get(key), new.entries.get(key)) {
        (None, None) => old.whole != new.whole,
        (old, new) => old != new,
    }
}

/// A change bears the live spelling, which may differ in case from the declared one.
fn named_differs<T: PartialEq>(
    old: &Section<Name, T>,
    new: &Section<Name, T>,
    name: &Name,
) -> bool {
    let exact = new.entries.contains_key(name) || old.entries.contains_key(name);
    let mut declared = new.entries.keys().chain(old.entries.keys());
    let spelled = (!exact).then(|| declared.find(|declared| declared.is_like(name)));
    differs(old, new, spelled.flatten().unwrap_or(name))
}
