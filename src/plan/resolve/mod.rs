//! Settles names and ownership, giving two states that differ only where `apply` must write.

mod datamarts;
mod groups;
mod names;
mod users;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::TenantPlan;
use super::planner::Job;
use crate::model::{
    Diagnostic, GroupSpec, Holder, Index, Login, Miss, Name, Place, RightsSpec, Section, State,
    TenantContents, TenantSpec, Trust,
};

pub(super) struct Resolved<'a> {
    /// The live state, with renamed groups already under their new labels.
    pub before: Cow<'a, State>,
    pub after: State,
    spec: &'a TenantSpec,
    /// By label, the name under which a group is declared, present or deleted.
    declared_as: BTreeMap<Name, &'a Name>,
    /// By new label, the live label of each renamed group.
    renamed: BTreeMap<Name, Name>,
    from_receipt: &'a BTreeMap<Holder, Trust>,
}

pub(super) fn resolve<'a>(
    job: Job<'a>,
    contents: &'a TenantContents,
    plan: &mut TenantPlan,
) -> Resolved<'a> {
    let mut resolved = Resolved {
        before: Cow::Borrowed(&contents.state),
        after: State::default(),
        spec: job.spec,
        declared_as: BTreeMap::new(),
        renamed: BTreeMap::new(),
        from_receipt: &contents.from_receipt,
    };
    let mut names = names::Names::new(job, &contents.catalogue, plan);
    let groups = groups::resolve(&mut names, &contents.state, &mut resolved);
    users::resolve(&mut names, &groups, &mut resolved);
    datamarts::resolve(&mut names, &groups, &mut resolved);
    resolved
}

impl<'a> Resolved<'a> {
    pub fn group_spec(&self, label: &Name) -> Option<&'a GroupSpec> {
        self.spec.groups.get(self.declared_as.get(label)?)
    }

    /// What the manifests own of a holder; `None` if it is not declared.
    pub fn owned(&self, holder: &Holder) -> Option<&'a RightsSpec> {
        match holder {
            Holder::Group(label) => Some(&self.group_spec(label)?.rights),
            Holder::User(login) => Some(&self.spec.users.get(login)?.rights),
        }
    }

    pub fn owns_tables(&self, holder: &Holder) -> bool {
        self.owned(holder).is_some_and(|spec| spec.tables.is_some())
    }

    pub fn owns_membership(&self, login: &Login) -> bool {
        let spec = self.spec.users.get(login);
        spec.is_some_and(|spec| spec.groups.is_some())
    }

    pub fn place(&self, holder: &Holder) -> Option<&'a Place> {
        match holder {
            Holder::Group(label) => self.spec.groups.place(self.declared_as.get(label)?),
            Holder::User(login) => self.spec.users.place(login),
        }
    }

    pub fn datamart_place(&self, label: &Name) -> Option<&'a Place> {
        let mut declared = self.spec.datamarts.iter();
        let (_, spec) = declared.find(|(name, _)| name.is_like(label))?;
        Some(&spec.at)
    }

    /// The label by which the API client knows a group.
    pub fn live_label(&self, label: &Name) -> Name {
        self.renamed.get(label).unwrap_or(label).clone()
    }

    pub fn live_holder(&self, holder: &Holder) -> Holder {
        match holder {
            Holder::Group(label) => Holder::Group(self.live_label(label)),
            Holder::User(_) => holder.clone(),
        }
    }

    /// `None` where the holder's grants do not come from a receipt.
    pub fn trust(&self, holder: &Holder) -> Option<Trust> {
        self.from_receipt.get(&self.live_holder(holder)).copied()
    }

    pub fn has_receipts(&self) -> bool {
        !self.from_receipt.is_empty()
    }
}

/// The live label of each entry that has one. An exact match wins over one that differs in case.
pub(super) fn claim<'s, 'i, T, I>(
    job: Job,
    kind: &str,
    section: &'s Section<Name, T>,
    live: &'i Index<I>,
    plan: &mut TenantPlan,
) -> BTreeMap<&'s Name, &'i Name> {
    let mut labels = BTreeMap::new();
    let mut taken = BTreeSet::new();
    for (name, entry) in &section.entries {
        match live.find(name) {
            Ok(label) if label != name && section.entries.contains_key(label) => {}
            Ok(label) if taken.insert(label) => drop(labels.insert(name, label)),
            Ok(label) => {
                let message = format!(
                    "{kind} {name} and another entry both mean {label} in {}",
                    job.owner()
                );
                plan.problems
                    .push(Diagnostic::new("duplicate", message).at(&entry.at));
            }
            Err(Miss::Nothing) => {}
            Err(Miss::Several(_)) => {
                let problem = live.resolve(kind, name, job.owner()).err();
                plan.problems
                    .extend(problem.map(|problem| problem.at(&entry.at)));
            }
        }
    }
    labels
}

/// The warning for what `only_declared` spares.
pub(super) fn left_for_next_run(job: Job, count: usize, kind: &str) -> Option<Diagnostic> {
    (count > 0).then(|| {
        let key = &job.declared.key;
        let message = format!(
            "tenant {key} has {count} undeclared {kind} that the plan could not show, so they stay"
        );
        Diagnostic::new("left-for-next-run", message).hint("run apply again to see and remove them")
    })
}
