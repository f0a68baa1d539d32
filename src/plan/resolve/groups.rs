//! Which groups there will be: declared, renamed, kept or removed.

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::{Itertools, chain};

use super::names::Resolver;
use super::{Resolved, claim, follow, left_for_next_run};
use crate::model::{
    ADMIN_GROUP, Diagnostic, Group, GroupKind, GroupSpec, Holder, Index, Located, Login, Name,
    Names, Protect, State, TenantContents, fold,
};
use crate::plan::assume::UNDECLARED;
use crate::plan::outlook::of_rights;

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
            let start = format!("group {} is named here, but ", written.value);
            let message = (start, names.job.owner(), " will no longer have it");
            let problem = Diagnostic::new("group-not-declared", message).at(&written.at);
            let hint = "declare it under `groups`, write `keep: [groups]`, or remove it here";
            names.problem(problem.hint(hint));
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
    contents: &'a TenantContents,
    resolved: &mut Resolved<'a>,
) -> Groups {
    let job = names.job;
    let (section, protect) = (&job.spec.groups, job.rules.protect);
    let live = &contents.state;
    let mut live_index = index(live.groups.iter());
    let followed = follow::groups(job, contents, &live_index);
    if !followed.is_empty() {
        // No other entry can mean these groups, nor one that has since taken the name of one.
        let taken: HashSet<&Name> = followed.values().map(|group| group.label).collect();
        let meant: HashSet<_> = followed.keys().map(|name| fold(name.as_str())).collect();
        let others = live.groups.iter().filter(|(l, _)| !taken.contains(l));
        let (namesakes, free): (Vec<_>, Vec<_>) =
            others.partition(|(_, group)| meant.contains(&fold(group.name.as_str())));
        for (label, _) in namesakes
            .into_iter()
            .filter(|(l, _)| followed.contains_key(l))
        {
            let id = contents.ids.groups.get(label).copied().unwrap_or_default();
            (resolved.renamed).insert(format!("{label} (id {id})").into(), label.clone());
        }
        live_index = index(free.into_iter());
    }
    let claimed = claim(job, "group", section, &live_index, names.plan);
    for (name, entry) in &section.entries {
        let spec = entry.present();
        let found = claimed.get(name).copied();
        let followed = followed.get(name);
        let renamed = (followed.map(|group| group.label))
            .or_else(|| previous(names, spec?, found, &live_index));
        let old = renamed.or(found).and_then(|label| live.groups.get(label));
        if protect.group(name) || old.is_some_and(|old| is_protected(protect, old)) {
            let name = old
                .filter(|_| !protect.group(name))
                .map_or(name, |old| &old.name);
            let message =
                format!("group {name} is protected, so no manifest may change or remove it");
            let problem = Diagnostic::new("protected", message).at(&entry.at);
            names.problem(problem.hint("remove this entry, or take the group out of settings.protect.groups; the admin group is always protected, whatever its name"));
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
                .map_or(followed.map_or(name, |group| &group.name), |old| &old.name)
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
        resolved
            .before
            .to_mut()
            .relabel_groups(&new_labels.collect());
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
            let hint = "if that is right, add it to settings.protect.groups; if not, give the admin group its usual name in HorusBI";
            names.warn(job.diagnostic("admin-group-renamed", words).hint(hint));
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
    let left = left_for_next_run(job, spared, "groups");
    names.plan.warnings.extend(left);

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
    let mut exist = spec.previously.iter().filter(|old| live.has(old));
    let first = exist.next()?;
    let label = live.find(first).ok();
    if label.is_none() {
        names.find("group", live, first);
    } else if let Some(second) = exist.next() {
        let start = format!("both {} and {} exist in ", first.value, second.value);
        let message = (start, names.job.owner(), ", and only one can be renamed");
        let problem = Diagnostic::new("ambiguous-name", message).at(&second.at);
        names.problem(problem.hint("keep one of them under `previously`"));
    }
    label
}

/// Warns where a new group looks like a live one that no entry names: it has the same members, or
/// the same rights as one that is deleted. One of the two was most likely renamed.
pub(super) fn suggest_renames(names: &mut Resolver, groups: &Groups, resolved: &Resolved) {
    let (before, after) = (&*resolved.before, &resolved.after);
    let is_new = |label: &Name| !before.groups.contains_key(label);
    let is_stray = |label: &Name| {
        !resolved.declared_as.contains_key(label) && !groups.protected.contains(label)
    };
    if names.plan.preview || !after.groups.keys().any(is_new) || !before.groups.keys().any(is_stray)
    {
        return;
    }
    let strays = traits(before, is_stray);
    let pairs = traits(after, is_new)
        .into_iter()
        .filter_map(|(shared, new)| {
            let old = *strays.get(&shared)?;
            let counts = matches!(shared, Trait::Members(_)) || !after.groups.contains_key(old);
            counts.then_some((new, old))
        });
    for (new, old) in pairs.unique_by(|(new, _)| *new).sorted() {
        let words =
            format!(" gets a new group {new}, which looks like its group {old} under another name");
        let hint = format!(
            "if they are one group, write `previously: [{old}]` under {new}, or call it {old} in the manifest"
        );
        let warning = names.job.diagnostic("group-renamed", words);
        let at = resolved.place(&Holder::Group(new.clone()));
        names.warn(warning.at(at).hint(hint));
    }
}

/// What a group keeps when it is renamed. The better sign comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Trait<'a> {
    Members(Vec<&'a Login>),
    Rights(String),
}

/// Each trait that exactly one of the chosen groups has, with that group's label.
fn traits(state: &State, is_chosen: impl Fn(&Name) -> bool) -> BTreeMap<Trait<'_>, &Name> {
    let users = state.users.iter();
    let members = users.flat_map(|(login, user)| user.groups.iter().map(move |g| (g, login)));
    let mut members = members
        .filter(|(label, _)| is_chosen(label))
        .into_group_map();
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (label, group) in state.groups.iter().filter(|(label, _)| is_chosen(label)) {
        let members = members.remove(label).map(Trait::Members);
        for each in chain(members, [Trait::Rights(of_rights(&group.rights))]) {
            all.entry(each).or_default().push(label);
        }
    }
    let only = |(each, labels): (_, Vec<_>)| Some((each, labels.into_iter().exactly_one().ok()?));
    all.into_iter().filter_map(only).collect()
}
