//! Digests, and holding a new plan to one that was saved and reviewed.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::change::{Action, Change, Kind, Value};
use super::{Plan, TenantPlan};
use crate::access::some_of;
use crate::model::{Desired, Diagnostic, Name, TenantKey};

/// The version of the JSON report, which is also the saved plan.
pub const FORMAT: u64 = 1;

fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    hex::encode(crate::model::digest(parts))
}

impl Change {
    /// Covers what changes, with old and new values, and not where it is written or why.
    pub fn digest(&self) -> String {
        let fields = serde_json::to_string(&self.fields).unwrap_or_default();
        let hidden = self.fields.iter().filter_map(|field| match &field.old {
            Value::Hidden(fingerprint) => Some(&**fingerprint),
            _ => None,
        });
        let head = [
            self.action.as_str(),
            self.kind.as_str(),
            self.name.as_str(),
            &fields,
        ];
        digest(head.into_iter().chain(hidden))
    }
}

impl TenantPlan {
    /// From the digests of its changes, in order.
    pub fn digest(&self, address: &str, changes: &[String]) -> String {
        tenant_digest(address, &self.key, changes.iter().map(String::as_str))
    }
}

fn tenant_digest<'a>(
    address: &'a str,
    key: &'a TenantKey,
    changes: impl Iterator<Item = &'a str>,
) -> String {
    digest([address, key.as_str()].into_iter().chain(changes))
}

/// The parts of a saved plan that `apply --plan` needs.
#[derive(Debug, Deserialize)]
pub struct SavedPlan {
    api: String,
    problems: Vec<IgnoredAny>,
    tenants: Vec<SavedTenant>,
}

#[derive(Debug, Deserialize)]
struct SavedTenant {
    tenant: TenantKey,
    digest: String,
    changes: Vec<SavedChange>,
}

#[derive(Debug, Deserialize)]
struct SavedChange {
    action: Action,
    kind: Kind,
    name: Name,
    fields: Vec<SavedField>,
    digest: String,
}

/// Its values are only ever compared.
#[derive(Debug, PartialEq, Deserialize)]
struct SavedField {
    field: String,
    holder: Option<String>,
    table: Option<String>,
    old: serde_json::Value,
    new: serde_json::Value,
}

impl SavedField {
    fn label(&self) -> String {
        let scope = self.holder.iter().chain(&self.table);
        scope.chain([&self.field]).join(" ")
    }
}

/// How a change departs from the one that was saved for the same object, if one was.
fn departure(change: &Change, saved: Option<&SavedChange>) -> String {
    let action = change.action.as_str();
    let object = format!("{} {}", change.kind.as_str(), change.name);
    let Some(saved) = saved else {
        return format!("it would also {action} {object}");
    };
    if saved.action != change.action {
        return format!(
            "it would {action} {object}, not {} it",
            saved.action.as_str()
        );
    }
    let fields = serde_json::to_value(&change.fields).and_then(serde_json::from_value);
    let fields: Vec<SavedField> = fields.unwrap_or_default();
    let moved = fields.iter().filter(|now| !saved.fields.contains(now));
    let moved = moved.map(|now| {
        let label = now.label();
        match saved.fields.iter().find(|then| then.label() == label) {
            None => format!("{label} would change too"),
            Some(then) if then.old != now.old => format!("{label} changed in HorusBI"),
            Some(_) => format!("{label} would get another value"),
        }
    });
    match &moved.collect_vec()[..] {
        // A value that no plan prints shows in the digest alone.
        [] => format!("{object} changed in HorusBI"),
        moved => format!("{object} ({})", some_of(moved.iter())),
    }
}

impl SavedPlan {
    /// `Err` completes the sentence "this file …".
    pub fn parse(json: &[u8], address: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        // The parser's own words may quote the file, which could be anything.
        let damaged = |error: serde_json::Error| {
            format!(
                "is damaged or is not a saved plan (line {}, column {})",
                error.line(),
                error.column()
            )
        };
        let Header { format } = serde_json::from_slice(json).map_err(damaged)?;
        if format != FORMAT {
            return Err(format!(
                "has format {format}, and this horus-sync reads format {FORMAT}"
            ));
        }
        let saved: Self = serde_json::from_slice(json).map_err(damaged)?;
        if saved.api.is_empty() && !saved.problems.is_empty() {
            return Err("is the report of a run that failed, not a plan".into());
        } else if saved.api.is_empty() {
            return Err("is an offline diff, not a plan".into());
        } else if saved.api != address {
            return Err(format!("was made for {}, not for {address}", saved.api));
        }
        for SavedTenant {
            tenant,
            digest,
            changes,
        } in &saved.tenants
        {
            if *digest != tenant_digest(address, tenant, changes.iter().map(|c| c.digest.as_str()))
            {
                return Err(format!(
                    "is damaged: the digest of tenant {tenant} does not fit its changes"
                ));
            }
        }
        Ok(saved)
    }

    pub fn keys(&self) -> impl Iterator<Item = &TenantKey> {
        self.tenants.iter().map(|saved| &saved.tenant)
    }

    /// A problem for each tenant that has saved changes and is no longer declared.
    pub fn undeclared(&self, desired: &Desired) -> Vec<Diagnostic> {
        let changed = self
            .tenants
            .iter()
            .filter(|saved| !saved.changes.is_empty());
        let gone = changed.filter(|saved| !desired.tenants.contains_key(&saved.tenant));
        let problems = gone.map(|SavedTenant { tenant, .. }| {
            let message = format!(
                "the saved plan changes tenant {tenant}, which these manifests do not have"
            );
            Diagnostic::new("stale-plan", message)
                .hint("apply it to the manifests that it was made from, or plan again")
        });
        problems.collect()
    }

    /// Stops each tenant that has a change other than the saved ones. Having fewer is fine: that is
    /// how an interrupted apply looks.
    pub fn hold(&self, plan: &mut Plan) {
        let saved: BTreeMap<_, _> = self
            .tenants
            .iter()
            .map(|t| (&t.tenant, &t.changes[..]))
            .collect();
        for tenant in &mut plan.tenants {
            let saved = saved.get(&tenant.key).copied().unwrap_or_default();
            let digests: BTreeSet<&str> = saved.iter().map(|c| c.digest.as_str()).collect();
            let objects: BTreeMap<_, _> = saved
                .iter()
                .map(|c| ((c.kind, c.name.as_str()), c))
                .collect();
            let moved = tenant
                .changes
                .iter()
                .filter(|c| !digests.contains(c.digest().as_str()));
            let moved: Vec<String> = moved
                .map(|c| departure(c, objects.get(&(c.kind, c.name.as_str())).copied()))
                .collect();
            if moved.is_empty() {
                continue;
            }
            let reviewed = |login: &_| {
                let saved = objects.get(&(Kind::User, login));
                saved.is_some_and(|change| change.action == Action::Delete)
            };
            let offboard = std::mem::take(&mut tenant.steps.offboard);
            tenant.steps.offboard = offboard
                .iter()
                .filter(|login| reviewed(login.as_str()))
                .cloned()
                .collect();
            let message = format!(
                "tenant {} changed since the plan was saved: {}",
                tenant.key,
                some_of(moved.iter())
            );
            tenant
                .problems
                .push(Diagnostic::new("stale-plan", message).hint("plan again, and review that"));
        }
    }
}
