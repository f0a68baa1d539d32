//! Digests, and holding a new plan to one that was saved, or shown at a prompt.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::change::{Action, Change, Kind, Value};
use super::outlook::Fingerprints;
use super::{AccessChange, Plan, TenantPlan};
use crate::access::{Difference, Verdict, some_of};
use crate::model::{Desired, Diagnostic, Login, Name, Risk, TenantKey};

/// The version of the JSON report, which is also the saved plan.
pub const FORMAT: u64 = 1;

fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    hex::encode(crate::model::digest(parts))
}

impl Change {
    /// Covers what changes, with old and new values, and not where it is written or why.
    pub fn digest(&self) -> String {
        if let Some(digest) = &self.accepted_digest {
            return digest.clone();
        }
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

    /// Of what the people in its access lines will hold. `None` if it changes nobody's access.
    pub fn fingerprints(&self) -> Option<Fingerprints> {
        let people = self.access.iter().flat_map(|line| &line.people);
        let logins = people.map(|person| &person.login);
        Some(self.outlook.as_ref()?.fingerprints(logins))
    }

    /// Takes the writes of a `fresh` plan, made after a person has read this one, as far as this
    /// one showed them. A risk that was accepted stays so, and any other holds the tenant.
    fn refresh(&mut self, mut fresh: Self) {
        SavedTenant::of(self).hold(&mut fresh, "shown", None);
        let accepted = self.risks.iter().filter(|risk| risk.allowed);
        let accepted: BTreeSet<String> = accepted.map(Risk::token).collect();
        let is_new = |risk: &&Risk| !accepted.contains(&risk.token());
        self.risks.extend(fresh.held_by().filter(is_new).cloned());
        self.console_edits = fresh.console_edits;
        if fresh.problems.is_empty() && self.risks.iter().any(|risk| risk.holds_only_edits) {
            // What is held depends on the consents, which may have been given at the prompt.
            (self.changes, self.access) = (fresh.changes, fresh.access);
        } else if fresh.problems.is_empty() {
            let left: BTreeSet<String> = fresh.changes.iter().map(Change::digest).collect();
            self.changes
                .retain(|change| left.contains(&change.digest()));
        }
        (self.problems, self.live_breaches) = (fresh.problems, fresh.live_breaches);
        (self.steps, self.resends) = (fresh.steps, fresh.resends);
        self.preview = fresh.preview;
    }
}

impl Plan {
    /// Holds each tenant of a `fresh` plan to what this one showed. A tenant that was shown as
    /// stopped stays so.
    pub fn refresh(&mut self, fresh: Self) {
        let fresh = fresh.tenants.into_iter();
        let mut fresh: BTreeMap<_, _> = fresh.map(|plan| (plan.key.clone(), plan)).collect();
        for shown in self.tenants.iter_mut().filter(|shown| !shown.is_stopped()) {
            if let Some(fresh) = fresh.remove(&shown.key) {
                shown.refresh(fresh);
            }
        }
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
    access: Vec<SavedLine>,
    /// The first release saved none.
    after: Option<Fingerprints>,
}

#[derive(Debug, Deserialize)]
struct SavedLine {
    user: Login,
    differences: Vec<String>,
}

/// Puts a difference in the words of a report.
pub type Wording = fn(&Difference) -> String;

#[derive(Debug, Deserialize)]
struct SavedChange {
    action: Action,
    kind: Kind,
    name: Name,
    fields: Vec<SavedField>,
    #[serde(default)]
    held: bool,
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
    fn all_of(change: &Change) -> Vec<Self> {
        let fields = serde_json::to_value(&change.fields).and_then(serde_json::from_value);
        fields.unwrap_or_default()
    }

    fn label(&self) -> String {
        let scope = self.holder.iter().chain(&self.table);
        scope.chain([&self.field]).join(" ")
    }
}

/// How a change departs from the one that was saved for the same object, if one was.
fn departure(change: &Change, saved: Option<&SavedChange>) -> String {
    let action = change.action.as_str();
    let object = change.object();
    let Some(saved) = saved else {
        return format!("it would also {action} {object}");
    };
    if saved.action != change.action {
        return format!(
            "it would {action} {object}, not {} it",
            saved.action.as_str()
        );
    }
    let fields = SavedField::all_of(change);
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
            ..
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

    /// A problem for each tenant that is not declared, and has saved changes other than offboarding.
    pub fn undeclared(&self, desired: &Desired) -> Vec<Diagnostic> {
        let offboards = |change: &SavedChange| {
            let login = Login::new(change.name.as_str());
            (change.action, change.kind) == (Action::Delete, Kind::User)
                && desired.protect.offboarded(&login).is_some()
        };
        let tenants = self.tenants.iter();
        let changed = tenants.filter(|saved| !saved.changes.iter().all(offboards));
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

    /// Stops each tenant that would do more than the saved plan showed.
    pub fn hold(&self, plan: &mut Plan, wording: Wording) {
        let saved: BTreeMap<_, _> = self.tenants.iter().map(|t| (&t.tenant, t)).collect();
        for tenant in &mut plan.tenants {
            let nothing = SavedTenant::of(&TenantPlan::new(tenant.key.clone()));
            let saved = saved.get(&tenant.key).copied().unwrap_or(&nothing);
            saved.hold(tenant, "saved", Some(wording));
        }
    }
}

impl SavedTenant {
    fn of(shown: &TenantPlan) -> Self {
        let change = |change: &Change| SavedChange {
            action: change.action,
            kind: change.kind,
            name: change.name.clone(),
            fields: SavedField::all_of(change),
            held: change.held,
            digest: change.digest(),
        };
        let people = shown.access.iter().flat_map(|line| &line.people);
        let lines = people.map(|person| SavedLine {
            user: person.login.clone(),
            differences: Vec::new(),
        });
        Self {
            tenant: shown.key.clone(),
            digest: String::new(),
            changes: shown.changes.iter().map(change).collect(),
            access: lines.collect(),
            after: shown.fingerprints(),
        }
    }

    /// Stops the tenant if it has a change other than the saved ones, or would leave someone with
    /// other access. Having fewer changes is fine: that is how an interrupted apply looks.
    fn hold(&self, tenant: &mut TenantPlan, verb: &str, wording: Option<Wording>) {
        let digests: BTreeSet<&str> = self.changes.iter().map(|c| c.digest.as_str()).collect();
        let objects = self.changes.iter().map(|c| ((c.kind, c.name.as_str()), c));
        let objects: BTreeMap<_, _> = objects.collect();
        // What is held reads otherwise once the rest of its object's change is sent.
        let held = self.changes.iter().filter(|c| c.held);
        let held: BTreeSet<_> = held.map(|c| (c.kind, &c.name)).collect();
        let moved = (tenant.changes.iter())
            .filter(|c| !(c.held && held.contains(&(c.kind, &c.name))))
            .filter(|c| !digests.contains(c.digest().as_str()))
            .map(|c| departure(c, objects.get(&(c.kind, c.name.as_str())).copied()));
        let how = match &moved.collect_vec()[..] {
            [] => match self.surprised(tenant, wording) {
                people if people.is_empty() => return,
                people => format!(
                    "{} would get other access than it showed",
                    some_of(people.iter())
                ),
            },
            moved => some_of(moved.iter()),
        };
        tenant.steps.urgent.keep_only_asked();
        tenant.steps.urgent.asked.retain(|login| {
            let saved = objects.get(&(Kind::User, login.as_str()));
            saved.is_some_and(|change| change.action == Action::Delete)
        });
        let words = format!(" changed since the plan was {verb}: {how}");
        let problem = Diagnostic::new("stale-plan", (&tenant.key, words));
        tenant
            .problems
            .push(problem.hint("plan again, and review that"));
    }

    /// Those for whom `fresh` may lead to more than was shown: someone who had an access line and
    /// would end with other rights, or someone who had none and would gain something.
    fn surprised<'a>(
        &'a self,
        fresh: &'a TenantPlan,
        wording: Option<Wording>,
    ) -> BTreeSet<&'a Login> {
        let Some(outlook) = &fresh.outlook else {
            return BTreeSet::new();
        };
        let shown = self.access.iter().filter(|line| outlook.has(&line.user));
        let lines = fresh.access.iter().flat_map(|line| {
            let people = line.people.iter();
            people.map(move |person| (&person.login, line))
        });
        let gains = (lines.clone())
            .filter(|(_, line)| !line.held && line.comparison.verdict != Verdict::Narrower);
        let Some(then) = &self.after else {
            // Words are all that a plan without fingerprints has, so the lines must read the same.
            let words = |(login, line): (&'a Login, &AccessChange)| {
                let differences = line.comparison.differences.iter();
                let words = differences.filter_map(in_first_release);
                let words = words.filter_map(|d| Some(wording?(&d))).collect_vec();
                (line.from.is_none() && !words.is_empty()).then_some((login, words))
            };
            let then = shown.map(|line| (&line.user, line.differences.clone()));
            let then: BTreeSet<_> = then.collect();
            let now: BTreeSet<_> = lines.filter_map(words).collect();
            let unshown = gains.filter_map(words).filter(|gain| !then.contains(gain));
            let all = unshown.chain(then.difference(&now).cloned());
            return all.map(|(login, _)| login).collect();
        };
        let shown = shown.map(|line| &line.user);
        let now = outlook.fingerprints(shown.clone());
        if now.everyone.fits(&then.everyone) {
            return BTreeSet::new();
        }
        let is_as_shown = |login: &&Login| {
            let both = then.people.get(*login).zip(now.people.get(*login));
            both.is_some_and(|(then, now)| then.fits(now))
        };
        let people = shown.chain(gains.map(|(login, _)| login));
        people.filter(|login| !is_as_shown(login)).collect()
    }
}

/// A difference as the first release would have saved it, if it had words for it.
fn in_first_release(difference: &Difference) -> Option<Difference> {
    let mut old = difference.clone();
    match &mut old {
        Difference::Unlimited | Difference::Powers { .. } => return None,
        Difference::OtherTables { tables, .. } => tables.clear(),
        _ => {}
    }
    Some(old)
}
