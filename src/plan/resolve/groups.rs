//! Which groups there will be: declared, renamed, kept or removed.

use std::collections::BTreeMap;

use super::names::Resolver;
use super::{Resolved, claim, left_for_next_run};
use crate::model::{
    ADMIN_GROUP, Diagnostic, Group, GroupKind, GroupSpec, Holder, Index, Located, Name, Names,
    Protect, State,
};
use crate::plan::assume::UNDECLARED;

/// The groups that users and datamarts may name.
pub(super) struct Groups {
    staying: Index<()>,
    leaving: Index<()>,
    /// Those whose membership is outside the diff.
    pub protected: Names,
}

impl Groups {
    pub fn find(&self, names: &mut Resolver, written: &Located<Name>) -> Option<Name> {
        if self.staying.find(written).is_ok() || self.leaving.find(written).is_err() {
            return names.find("group", &self.staying, written);
        }
        if names.is_first(written) {
            let (group, owner) = (&written.value, names.job.owner());
            let message =
                format!("group {group} is named here, but {owner} will no longer have it");
            let problem = Diagnostic::new("group-not-declared", message).at(&written.at);
            names.problem(
                problem.hint("declare it under `groups`, write `keep: [groups]`, or drop it here"),
            );
        }
        None
    }
}

fn is_protected(protect: &Protect, group: &Group) -> bool {
    group.kind != GroupKind::Ordinary || protect.group(&group.name)
}

fn index<'g>(groups: impl Iterator<Item = (&'g Name, &'g Group)>) -> Index<()> {
    let mut index = Index::default();
    for (label, group) in groups.filter(|(_, group)| group.kind != GroupKind::Provider) {
        index.insert(label.clone(), [group.name.clone()], ());
    }
    index
}

pub(super) fn resolve<'a>(
    names: &mut Resolver<'a, '_>,
    live: &State,
    resolved: &mut Resolved<'a>,
) -> Groups {
    let job = names.job;
    let (section, protect) = (&job.spec.groups, job.rules.protect);
    let live_index = index(live.groups.iter());
    let claimed = claim(job, "group", section, &live_index, names.plan);
    for (name, entry) in &section.entries {
        let spec = entry.present();
        let found = claimed.get(name).copied();
        let renamed = spec.and_then(|spec| previous(names, spec, found, &live_index));
        let old = renamed.or(found).and_then(|label| live.groups.get(label));
        if protect.group(name) || old.is_some_and(|old| is_protected(protect, old)) {
            let name = old
                .filter(|_| !protect.group(name))
                .map_or(name, |old| &old.name);
            let message =
                format!("group {name} is protected, so no manifest may change or remove it");
            let problem = Diagnostic::new("protected", message).at(&entry.at);
            names.problem(problem.hint("drop this entry, or take the group out of settings.protect.groups; the admin group is always protected, whatever its name"));
            continue;
        }
        let label = found.filter(|_| renamed.is_none()).unwrap_or(name);
        resolved.declared_as.insert(label.clone(), name);
        resolved
            .renamed
            .extend(renamed.map(|old| (name.clone(), old.clone())));
        let Some(spec) = spec else { continue };
        let group = Group {
            name: old
                .filter(|_| renamed.is_none())
                .map_or(name, |old| &old.name)
                .clone(),
            kind: GroupKind::Ordinary,
            rights: names.rights(&spec.rights, old.map(|old| &old.rights)),
            functions: match &spec.functions {
                Some(functions) => Some(names.functions(functions)),
                None => old.and_then(|old| old.functions.clone()),
            },
        };
        resolved.after.groups.insert(label.clone(), group);
    }
    if !resolved.renamed.is_empty() {
        let new_labels = resolved.renamed.iter().map(|(new, old)| (old, new));
        relabel(resolved.before.to_mut(), &new_labels.collect());
    }

    let mut spared = 0;
    let mut protected = Names::new();
    for (label, group) in &resolved.before.groups {
        if resolved.declared_as.contains_key(label) {
            continue;
        }
        if group.kind == GroupKind::Admin && !protect.group(&group.name) {
            let words = format!(
                " has no group {ADMIN_GROUP}, so its oldest group, {label}, is taken as its admin group"
            );
            let warning = Diagnostic::new("admin-group-renamed", (&job.declared.key, words));
            names.plan.warnings.push(warning.at(&job.declared.spec.at).hint(
                "if that is right, add it to settings.protect.groups; if not, give the admin group its usual name in HorusBI",
            ));
        }
        if is_protected(protect, group) {
            protected.insert(label.clone());
        } else if section.whole && label.as_str() != UNDECLARED {
            if !job.rules.only_declared {
                continue;
            }
            spared += 1;
        }
        resolved.after.groups.insert(label.clone(), group.clone());
    }
    names
        .plan
        .warnings
        .extend(left_for_next_run(job, spared, "groups"));

    let before = resolved.before.groups.iter();
    Groups {
        staying: index(resolved.after.groups.iter()),
        leaving: index(before.filter(|(label, _)| !resolved.after.groups.contains_key(*label))),
        protected,
    }
}

/// The live group that `previously` renames, unless one already has the new name.
fn previous<'i>(
    names: &mut Resolver,
    spec: &GroupSpec,
    found: Option<&'i Name>,
    live: &'i Index<()>,
) -> Option<&'i Name> {
    if found.is_some() {
        // The one rename that is left is of letter case.
        let exact = |label: &&Name| spec.previously.iter().any(|old| **old == **label);
        return found.filter(exact);
    }
    let mut exist = spec
        .previously
        .iter()
        .filter(|old| live.alike(old).next().is_some());
    let first = exist.next()?;
    let label = live.find(first).ok();
    if label.is_none() {
        names.find("group", live, first);
    } else if let Some(second) = exist.next() {
        let (a, b, owner) = (&first.value, &second.value, names.job.owner());
        let message = format!("both {a} and {b} exist in {owner}, and only one can be renamed");
        let problem = Diagnostic::new("ambiguous-name", message).at(&second.at);
        names.problem(problem.hint("keep one of them under `previously`"));
    }
    label
}

fn relabel(state: &mut State, new_labels: &BTreeMap<&Name, &Name>) {
    let new = |label: Name| new_labels.get(&label).map_or(label, |new| (*new).clone());
    let groups = std::mem::take(&mut state.groups).into_iter();
    state.groups = groups.map(|(label, group)| (new(label), group)).collect();
    for user in state.users.values_mut() {
        user.groups = std::mem::take(&mut user.groups)
            .into_iter()
            .map(new)
            .collect();
    }
    for datamart in state.datamarts.values_mut() {
        let grants = std::mem::take(&mut datamart.grants).into_iter();
        let grants = grants.map(|((holder, table), grant)| match holder {
            Holder::Group(label) => ((Holder::Group(new(label)), table), grant),
            user => ((user, table), grant),
        });
        datamart.grants = grants.collect();
    }
}
