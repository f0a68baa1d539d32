//! A tenant's variables. The API replaces the whole list, so one change sends them all.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::TenantPlan;
use super::change::{Action, Change, Field, FieldName, Kind, Value};
use super::input::{Job, Mode, Stage};
use super::lifecycle::needs_client_token;
use super::resolve::{claim, left_for_next_run};
use super::steps::BringUp;
use crate::model::{
    Diagnostic, LiveVariable, Name, Outgoing, RiskKind, RiskObject, Secret, Sent, Slot, ValueSpec,
    VariableSpec, VariableWrite,
};

pub(super) fn plan(job: Job, plan: &mut TenantPlan) {
    let (section, key) = (&job.spec.variables, &job.declared.key);
    if !section.is_written() {
        return;
    }
    let (none, no_token) = (BTreeMap::new(), Secret::new(""));
    let (live, token) = match job.observed.live.map(|t| (t.variables.as_ref(), &t.token)) {
        None => (&none, &no_token),
        Some((Some(variables), token)) => (variables, token),
        Some((None, _)) => {
            let words = ", so they cannot be replaced safely";
            let message = ("the API did not list the variables of ", key, words);
            let problem = Diagnostic::new("variables-unreadable", message);
            return plan.problems.push(problem.at(&job.declared.spec.at));
        }
    };
    let index = live.keys().map(|name| (name.clone(), ())).collect();
    let labels = claim(job, "variable", section, &index, plan);
    let mut list = Vec::new();
    let (mut changes, mut resends) = (Vec::new(), Vec::new());
    // The plan that follows a bring-up adds no risk: the tenant is new, or the first plan had it.
    let may_lose = |old| job.observed.server.may_lose_overrides(old);
    let is_blind = !job.rules.only_declared && live.values().any(may_lose);
    let (mut due, mut is_rotation) = (false, true);
    for (name, spec) in section.present() {
        let label = labels.get(name).copied().unwrap_or(name);
        let sent = sent(job, Slot::Variable(name.clone()));
        let old = live.get(label).map(|old| believed(old, spec, &sent));
        list.push(declared(label, spec, old.as_ref()));
        let fields = fields(old.as_ref(), spec, token);
        let change = |action, fields| {
            Change::new(action, Kind::Variable, name, fields).at(section.place(name))
        };
        if sent.is_exposed && has_secret(spec) {
            plan.warnings
                .push(unprotected(job, name).at(section.place(name)));
        }
        match old {
            None => changes.push(change(Action::Create, fields)),
            Some(_) if fields.is_empty() => {}
            Some(old) if is_resend(&old, spec, &sent) => {
                // Where a write can lose something, age alone is no reason for one.
                due |= !(sent.is_fresh || (is_blind && sent.may_be_current));
                // An unreadable literal beside the secret may have been edited.
                is_rotation &= sent.same_literals || spec.secrets().count() > spec.overrides.len();
                resends.push(change(Action::Resend, fields));
            }
            Some(old) => {
                changes.push(change(Action::Update, fields));
                if old.value.is_none() && !has_secret(spec) {
                    let message = format!(
                        "protected variable {label} is overwritten with plain text, and nobody can read it back"
                    );
                    let variable = RiskObject::Variable(label.clone());
                    plan.risk(RiskKind::DeleteSecret, Some(variable), message);
                }
            }
        }
    }

    let written: BTreeMap<&Name, &Name> =
        labels.iter().map(|(name, label)| (*label, *name)).collect();
    // What is sent after a bring-up removes nothing by omission, so neither does its preview.
    let spares = job.rules.only_declared
        || (job.stage == Stage::Unready && job.observed.contents.is_none() && !job.is_offline());
    let (mut stuck, mut spared) = (Vec::new(), 0);
    for (label, old) in live {
        let entry = written
            .get(label)
            .and_then(|name| section.entries.get(*name));
        // A variable that the template made, and that is still waiting for a value, stays.
        let is_waiting = old.is_empty() && old.overrides.is_empty();
        let omitted = entry.is_none() && section.whole && !is_waiting;
        if entry.is_some_and(|entry| entry.present().is_some()) {
            continue;
        } else if entry.is_some() || (omitted && !spares) {
            let value = Value::live(old.value.as_ref(), token);
            let fields = vec![Field::new(FieldName::Value, value, Value::Absent)];
            let change = Change::new(Action::Delete, Kind::Variable, label, fields);
            changes.push(change.at(entry.map(|entry| &entry.at)));
            if old.value.is_none() {
                let message =
                    format!("protected variable {label} is deleted, and nobody can read it back");
                let variable = RiskObject::Variable(label.clone());
                plan.risk(RiskKind::DeleteSecret, Some(variable), message);
            }
            continue;
        }
        spared += usize::from(omitted);
        match VariableWrite::kept(label, old) {
            Some(write) => list.push(write),
            None => stuck.push(label),
        }
    }
    plan.warnings
        .extend(left_for_next_run(job, spared, "variables"));

    let obstacle = match job.rules.mode {
        Mode::TenantToken => Some(needs_client_token(job, "variables")),
        _ => (!stuck.is_empty()).then(|| cannot_keep(job, &stuck)),
    };
    match obstacle {
        Some(problem) if !changes.is_empty() => return plan.problems.push(problem),
        Some(mut warning) if due => {
            warning.message = ("secrets are not resent: ", warning.message).into();
            return plan.warnings.push(warning);
        }
        _ if !changes.is_empty() => send(job, list, plan),
        _ if due => {
            plan.steps.resend_variables = Some(list);
            plan.steps.urgent.variables = is_rotation && !is_blind;
        }
        _ => return,
    }
    if is_blind {
        let message = "its variables are replaced, which may remove agent overrides that the API does not show";
        plan.risk(RiskKind::BlindWrite, None, message.to_owned());
    }
    plan.changes.extend(changes);
    plan.resends.extend(resends);
}

fn send(job: Job, list: Vec<VariableWrite>, plan: &mut TenantPlan) {
    if let Some(BringUp::Create(new)) = plan.steps.bring_up.first_mut() {
        let plain = list.iter().cloned().map(|variable| VariableWrite {
            overrides: BTreeMap::new(),
            ..variable
        });
        new.variables = plain.collect();
    }
    // Overrides are accepted only on an update.
    if job.stage != Stage::New || list.iter().any(|v| !v.overrides.is_empty()) {
        plan.steps.update.get_or_insert_default().variables = Some(list);
    }
}

fn cannot_keep(job: Job, names: &[&Name]) -> Diagnostic {
    let names = names.iter().format(", ");
    let words = format!(
        " keeps the protected variable {names}, which cannot be read and so would be lost when the list is replaced"
    );
    job.diagnostic("kept-secret", words)
        .hint("declare it with `{ secret: NAME }`, or with `deleted: true`")
}

pub(super) fn sent(job: Job, slot: Slot) -> Sent {
    let sent = job.observed.sent.and_then(|all| all.get(&slot));
    sent.cloned().unwrap_or_default()
}

fn has_secret(spec: &VariableSpec) -> bool {
    spec.secrets().next().is_some()
}

/// The variable with the overrides that only its receipt knows of. A secret that the server does
/// not protect is taken for protected, since a plan has nothing to compare it with.
fn believed(live: &LiveVariable, spec: &VariableSpec, sent: &Sent) -> LiveVariable {
    let mut old = live.clone();
    if live.overrides_hidden {
        old.overrides = sent.overrides.iter().map(|agent| (*agent, None)).collect();
    }
    if sent.is_exposed && has_secret(spec) {
        old.value = None;
    }
    old
}

/// Whether all that may differ is unreadable, and is either a secret or the literal last sent.
fn is_resend(old: &LiveVariable, new: &VariableSpec, sent: &Sent) -> bool {
    let unreadable = match &old.value {
        None => has_secret(new) || sent.same_literals,
        Some(value) => {
            let is_plain = !has_secret(new) && is_same(Some(value), &new.value);
            is_plain && old.overrides_hidden && sent.same_literals
        }
    };
    unreadable && old.overrides.keys().eq(new.overrides.keys())
}

fn unprotected(job: Job, name: &Name) -> Diagnostic {
    let key = &job.declared.key;
    let message = (
        format!("this server does not protect variable {name} of "),
        key,
        ": its value can be read through the API",
    );
    Diagnostic::new("unprotected-secret", message)
        .hint("ask HorusBI for a version that has protected variables")
}

pub(super) fn is_same(old: Option<&Secret>, new: &ValueSpec) -> bool {
    matches!((old, new), (Some(old), ValueSpec::Text(new)) if old.expose() == &**new)
}

fn fields(old: Option<&LiveVariable>, new: &VariableSpec, token: &Secret) -> Vec<Field> {
    let field = |name, old: Option<&Option<Secret>>, new: Option<&ValueSpec>| {
        let same = old
            .zip(new)
            .is_some_and(|(old, new)| is_same(old.as_ref(), new));
        let old = old.map_or(Value::Absent, |old| Value::live(old.as_ref(), token));
        (!same).then(|| Field::new(name, old, new.map_or(Value::Absent, Value::from)))
    };
    let old_agents = old.into_iter().flat_map(|old| old.overrides.keys());
    let agents: BTreeSet<_> = old_agents.chain(new.overrides.keys()).collect();
    let overrides = agents.into_iter().filter_map(|agent| {
        let old = old.and_then(|old| old.overrides.get(agent));
        field(FieldName::Override(*agent), old, new.overrides.get(agent))
    });
    let old_value = old.map(|old| &old.value);
    let value = field(FieldName::Value, old_value, Some(&new.value));
    value.into_iter().chain(overrides).collect()
}

fn declared(key: &Name, spec: &VariableSpec, old: Option<&LiveVariable>) -> VariableWrite {
    let overrides = spec.overrides.iter();
    VariableWrite {
        key: key.clone(),
        value: Outgoing::Declared(spec.value.clone()),
        protected: has_secret(spec),
        had_overrides: old.is_some_and(|old| !old.overrides.is_empty()),
        overrides: overrides
            .map(|(agent, v)| (*agent, Outgoing::Declared(v.clone())))
            .collect(),
    }
}
