//! Tells edits made in the console from changes made in the manifests, and decides what becomes of
//! them. `docs/console-edits.md` has the rules.
//!
//! The merge gives a target state, which the diff and the order of writes then take like any other.

mod baseline;
mod fields;
mod gains;
mod hold;
mod merge;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use foldhash::{HashMap, HashSet};
use itertools::{Itertools, chain};
use serde::Serialize;

pub(super) use self::baseline::of_base;
use self::hold::Holds;
pub use self::merge::Merge;
use super::change::{Action, Change, Field, Kind, Origin};
use super::input::Job;
use super::resolve::Resolved;
use super::{TenantPlan, describe, planner};
use crate::access::some_of;
use crate::model::{
    Diagnostic, GrantForm, Holder, Login, Name, Risk, RiskObject, State, TenantContents, Write,
};

/// What can be edited in the console.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Object {
    Group(Name),
    User(Login),
    Datamart(Name),
}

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

impl TenantPlan {
    /// The people, groups and datamarts that change, and of which nothing is held.
    pub fn sent_whole(&self) -> BTreeSet<Object> {
        let objects = |held| {
            let changes = self
                .changes
                .iter()
                .filter(move |change| change.held == held);
            changes.filter_map(Change::target).collect::<BTreeSet<_>>()
        };
        // The plan of a tenant that could not be read did not know what would be held.
        match self.preview {
            true => BTreeSet::new(),
            false => &objects(false) - &objects(true),
        }
    }

    /// The edits that stay under `console_edits: keep`.
    pub fn kept_edits(&self) -> impl Iterator<Item = &Change> {
        let kept = self
            .console_edits
            .iter()
            .filter(|edit| edit.fate == Fate::Kept);
        kept.map(|edit| &edit.change)
    }

    /// Replaces the plan for people by the `part` that is sent and the rest, which is `held`.
    fn split(&mut self, part: Self, mut held: Self) {
        let stopping: HashSet<String> = part.held_by().map(Risk::token).collect();
        let known: HashSet<String> = self.risks.iter().map(Risk::token).collect();
        for risk in self.risks.iter_mut().filter(|risk| is_of_people(risk)) {
            risk.holds_only_edits = !stopping.contains(&risk.token());
        }
        let new = part.risks.into_iter();
        (self.risks).extend(new.filter(|risk| !known.contains(&risk.token())));

        let whole = self.changes.extract_if(.., |c| c.target().is_some());
        let mut digests: HashMap<_, _> = whole.map(|c| (c.target(), c.digest())).collect();
        for change in chain(&mut held.changes, &mut held.resends) {
            change.held = true;
            change.accepted_digest = digests.remove(&change.target());
        }
        held.access.iter_mut().for_each(|line| line.held = true);
        self.changes.extend(chain(part.changes, held.changes));
        self.resends.retain(|change| change.target().is_none());
        // Of the grants that are sent again, only those that could not be read are held.
        let left = self
            .console_edits
            .iter()
            .filter(|edit| edit.fate == Fate::Held);
        let left: HashSet<_> = left.map(|edit| edit.change.target()).collect();
        let sent: HashSet<_> = part.resends.iter().map(Change::target).collect();
        held.resends
            .retain(|c| left.contains(&c.target()) && !sent.contains(&c.target()));
        self.resends.extend(chain(part.resends, held.resends));
        self.access = chain(held.access, part.access).collect();
        self.access.sort_by_key(|line| line.comparison.verdict);
        self.steps.waves = part.steps.waves;
        self.steps.safeguards = part.steps.safeguards;
        self.steps.target = part.steps.target;
    }

    /// A change that comes from the manifests may also undo an edit, which is easy to overlook.
    fn warn_of_drift_within(&mut self) {
        let is_mixed = |change: &&Change| {
            (change.action, change.origin, change.held)
                == (Action::Update, Some(Origin::Change), false)
        };
        let mixed: HashSet<_> =
            (self.changes.iter().filter(is_mixed).map(Change::target)).collect();
        let label = |field: &Field| match &field.table {
            Some(table) => format!("{table} {}", field.field),
            None => field.field.to_string(),
        };
        for ConsoleEdit { change, fate, .. } in &self.console_edits {
            if *fate == Fate::Undone && mixed.contains(&change.target()) {
                let (object, fields) =
                    (change.object(), change.fields.iter().map(label).join(", "));
                let message = format!("{object} also has drift, which apply undoes: {fields}");
                (self.warnings).push(Diagnostic::new("drift", message).at(change.at.as_ref()));
            }
        }
    }
}

impl Change {
    /// `None` for a change to the tenant or its settings.
    pub fn target(&self) -> Option<Object> {
        match self.kind {
            Kind::Group => Some(Object::Group(self.name.clone())),
            Kind::User => Some(Object::User(self.name.as_str().into())),
            Kind::Datamart => Some(Object::Datamart(self.name.clone())),
            Kind::Tenant | Kind::Variable | Kind::Credential => None,
        }
    }
}

impl Object {
    pub fn holder(&self) -> Option<Holder> {
        match self {
            Self::Group(label) => Some(Holder::Group(label.clone())),
            Self::User(login) => Some(Holder::User(login.clone())),
            Self::Datamart(_) => None,
        }
    }

    fn login(&self) -> Option<&Login> {
        match self {
            Self::User(login) => Some(login),
            Self::Group(_) | Self::Datamart(_) => None,
        }
    }

    fn at_risk(object: RiskObject) -> Option<Self> {
        match object {
            RiskObject::Group(label) => Some(Self::Group(label)),
            RiskObject::User(login) => Some(Self::User(login)),
            RiskObject::Datamart(label) => Some(Self::Datamart(label)),
            RiskObject::Variable(_) | RiskObject::Table(_) => None,
        }
    }

    fn all_in(state: &State) -> impl Iterator<Item = Self> {
        chain!(
            state.groups.keys().cloned().map(Self::Group),
            state.users.keys().cloned().map(Self::User),
            state.datamarts.keys().cloned().map(Self::Datamart),
        )
    }

    pub fn is_in(&self, state: &State) -> bool {
        match self {
            Self::Group(label) => state.groups.contains_key(label),
            Self::User(login) => state.users.contains_key(login),
            Self::Datamart(label) => state.datamarts.contains_key(label),
        }
    }

    pub fn is_same_in(&self, one: &State, other: &State) -> bool {
        match self {
            Self::Group(label) => one.groups.get(label) == other.groups.get(label),
            Self::User(login) => one.users.get(login) == other.users.get(login),
            Self::Datamart(label) => one.datamarts.get(label) == other.datamarts.get(label),
        }
    }
}

/// Makes `object` in one state what it is in another, which may be absent.
fn copy(object: &Object, from: &State, to: &mut State) {
    fn entry<K: Ord + Clone, T: Clone>(key: &K, from: &BTreeMap<K, T>, to: &mut BTreeMap<K, T>) {
        match from.get(key) {
            Some(value) => to.insert(key.clone(), value.clone()),
            None => to.remove(key),
        };
    }
    match object {
        Object::Group(label) => entry(label, &from.groups, &mut to.groups),
        Object::User(login) => entry(login, &from.users, &mut to.users),
        Object::Datamart(label) => entry(label, &from.datamarts, &mut to.datamarts),
    }
}

impl From<Holder> for Object {
    fn from(holder: Holder) -> Self {
        match holder {
            Holder::Group(label) => Self::Group(label),
            Holder::User(login) => Self::User(login),
        }
    }
}

impl From<Object> for RiskObject {
    fn from(object: Object) -> Self {
        match object {
            Object::Group(label) => Self::Group(label),
            Object::User(login) => Self::User(login),
            Object::Datamart(label) => Self::Datamart(label),
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group(label) => write!(f, "group {label}"),
            Self::User(login) => write!(f, "user {login}"),
            Self::Datamart(label) => write!(f, "datamart {label}"),
        }
    }
}
