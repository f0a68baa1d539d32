//! Tells edits made in the console from changes made in the manifests, and decides what becomes of
//! them. `docs/console-edits.md` has the rules.
//!
//! The merge gives a target state, which the diff and the order of writes then take like any other.

mod baseline;
mod fields;
mod gains;
mod hold;
mod merge;
mod object;
mod partial;

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

pub(super) use self::baseline::of_base;
use self::hold::Holds;
pub use self::merge::Merge;
pub use self::object::Object;
use self::object::copy;
use super::change::{Change, Origin};
use super::input::Job;
use super::resolve::Resolved;
use super::{TenantPlan, describe, planner};
use crate::access::some_of;
use crate::model::{GrantForm, Risk, State, TenantContents, Write};

#[derive(Clone, Debug)]
pub struct ConsoleEdit {
    pub object: Object,
    /// From the values in the manifests to those that the console gave it.
    pub change: Change,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Undone,
    /// It is left as it is until a risk is accepted.
    Held,
    /// The tenant has `console_edits: keep`.
    Kept,
}

/// What told a tenant's console edits from its changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ToldBy {
    History,
    Base,
    /// Every difference counts as a change.
    Nothing,
}

/// One tenant's console edits, between the merge and the plan of the state that it gave.
pub(super) struct Edits {
    merge: Merge,
    /// What has an edit that this state overwrites.
    undone: BTreeSet<Object>,
}

/// Puts the edits that the tenant keeps into `resolved.after`, and the next agreed values into
/// `plan`. It returns `None` where nothing differs.
pub(super) fn merge(
    job: Job,
    told_by: ToldBy,
    resolved: &mut Resolved,
    plan: &mut TenantPlan,
) -> Option<Edits> {
    let (observed, contents) = (job.observed, job.observed.contents?);
    plan.told_by = (!job.is_offline()).then_some(told_by);
    let may_differ = (told_by != ToldBy::Nothing || observed.decisions.is_some())
        && (*resolved.before != resolved.after || !observed.sent_writes.is_empty());
    if !(may_differ || observed.remembers || observed.keeps_states) {
        return None;
    }
    let (merge, next) = Merge::new(job, told_by, contents, resolved);
    plan.agreed = next.filter(|_| plan.problems.is_empty());
    let mut undone = merge.edited.clone();
    if job.spec.keeps_console_edits() && !undone.is_empty() {
        resolved.after = merge.with_edits(|_| true);
        undone.retain(|object| !object.is_same_in(&merge.kept, &merge.left));
    }
    Some(Edits { merge, undone })
}

impl Edits {
    /// Takes out of `plan`, which leads to `resolved.after`, whatever must wait for a consent.
    pub fn settle(
        self,
        job: Job,
        contents: &TenantContents,
        resolved: &Resolved,
        plan: &mut TenantPlan,
    ) {
        let kept = (!self.merge.edited.is_empty()).then(|| self.merge.with_edits(|_| true));
        let kept = kept.as_ref().unwrap_or(&self.merge.declared);
        let mark = |changes: &mut [Change], old: &State| {
            for change in changes.iter_mut().filter(|_| self.merge.has_baseline) {
                change.origin = change
                    .target()
                    .map(|object| match object.is_same_in(old, kept) {
                        true => Origin::Drift,
                        false => Origin::Change,
                    });
            }
        };
        let (mut left, mut partial) = (BTreeSet::new(), None);
        let mut holds = Holds::new(job, &contents.catalogue, &self.merge, &self.undone);
        if !self.undone.is_empty() {
            left = holds.decide(plan);
        }
        if !self.undone.is_empty() && job.may_send_part() {
            let plan_leaving = |left: &BTreeSet<Object>| {
                let part = resolved.between(None, holds.target(left, &resolved.after));
                let mut plan = planner::part(job, contents, &part);
                plan.accept(job.rules.consents, job.rules.today);
                (part.after, plan)
            };
            let mut part = (!left.is_empty()).then(|| plan_leaving(&left));
            // A risk that names nobody, such as `mass-removal`, may be due to any of the edits.
            let risks_of = |plan: &TenantPlan| plan.held_by().filter(|r| is_of_people(r)).count();
            let risks = risks_of(part.as_ref().map_or(plan, |(_, part)| part));
            if risks > 0 && left != self.undone {
                let all_left = plan_leaving(&self.undone);
                if risks_of(&all_left.1) == 0 {
                    (part, left) = (Some(all_left), self.undone.clone());
                }
            }
            partial = part;
        }
        plan.console_edits = self.list(job, resolved, &left);
        if let Some((target, part)) = partial {
            let rest = resolved.between(Some(target), resolved.after.clone());
            let mut held = planner::part(job, contents, &rest);
            mark(&mut held.changes, &rest.before);
            (plan.steps.urgent.omitted).retain(|login| !rest.before.users.contains_key(login));
            plan.split(part, held);
        }
        let sent = plan.changes.iter_mut().filter(|change| !change.held);
        sent.for_each(|change| mark(std::slice::from_mut(change), &self.merge.live));
        plan.warn_of_drift_within();
        if job.observed.keeps_states {
            plan.merge = Some(self.merge.into());
        }
    }

    fn list(&self, job: Job, resolved: &Resolved, left: &BTreeSet<Object>) -> Vec<ConsoleEdit> {
        let merge = &self.merge;
        let keeps = job.spec.keeps_console_edits();
        let mut edits = Vec::new();
        for object in &merge.edited {
            let mut add = |fate, old, new| {
                let change = describe::object(resolved, object, old, new);
                let object = object.clone();
                edits.extend(change.map(|change| ConsoleEdit {
                    object,
                    change,
                    fate,
                }));
            };
            let fate = match left.contains(object) {
                true => Fate::Held,
                false => Fate::Undone,
            };
            if keeps {
                add(Fate::Kept, &merge.declared, &merge.kept);
                add(fate, &merge.kept, &merge.left);
            } else {
                add(fate, &merge.declared, &merge.left);
            }
        }
        edits
    }
}

/// Whether it comes from what is planned for people, groups and datamarts.
fn is_of_people(risk: &Risk) -> bool {
    use crate::model::RiskKind::*;
    match risk.kind {
        DeleteGroup | MassRemoval | Unfilter | BlindWrite | OpenTable | LostZeros | UndoEdit => {
            true
        }
        DeleteTenant | DeactivateTenant | Overwrite | DeleteSecret | DataSource | Unguard => false,
    }
}

/// Where the API does not show grants, sending them may overwrite an edit that was meant to stay.
pub(super) fn warn_of_unseen(job: Job, contents: &TenantContents, plan: &mut TenantPlan) {
    let Some(keeps) = &job.spec.keeps_edits_at else {
        return;
    };
    let replaced = plan.steps.waves.iter().flatten().filter_map(Write::rights);
    let unseen = replaced.filter(|(holder, sent)| {
        sent.tables.is_some()
            && contents.from_receipt.contains_key(holder)
            && contents.grant_formats.of(holder.kind()) != Some(GrantForm::Text)
    });
    let holders = unseen.map(|(holder, _)| holder).unique().collect_vec();
    if !holders.is_empty() {
        let holders = some_of(holders.iter());
        let words = format!(
            " cannot keep console edits to the grants of {holders}: the API does not show grants, and apply sends these"
        );
        let hint = "to leave someone's grants to the console, write `ignore: [tables]` for them";
        let warning = job.diagnostic("edits-unseen", words);
        plan.warnings.push(warning.at(&keeps.at).hint(hint));
    }
}
