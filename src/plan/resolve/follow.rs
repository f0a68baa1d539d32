//! Follows a declared group or datamart by its id, after someone has given it another name.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::model::{Index, Name, TenantContents, fold, like};
use crate::plan::input::Job;

/// A live group that an entry means, though its name does not say so.
pub(super) struct Followed<'a> {
    pub label: &'a Name,
    /// The name that the entry asks for.
    pub name: Name,
}

/// By the name of each entry.
pub(super) fn groups<'a>(
    job: Job<'a>,
    contents: &'a TenantContents,
    live: &Index<()>,
) -> BTreeMap<&'a Name, Followed<'a>> {
    let (mut followed, entries) = (BTreeMap::new(), &job.spec.groups.entries);
    let Some(agreed) = job.observed.agreed else {
        return followed;
    };
    let labels: HashMap<_, _> = contents
        .ids
        .groups
        .iter()
        .map(|(l, id)| (id.0, l))
        .collect();
    // The label that the manifests used comes last, and so wins.
    let names = agreed.groups.values().map(|each| (&each.value.name, each));
    let by_name = names.chain(&agreed.groups);
    let by_name: HashMap<_, _> = by_name.map(|(n, each)| (fold(n.as_str()), each)).collect();
    let known = |name: &Name| {
        let alike = || by_name.get(&fold(name.as_str())).copied();
        agreed.groups.get(name).or_else(alike)
    };
    // An entry that is new, and has a live group's name, is about that group.
    let mut taken = HashSet::default();
    for name in entries.keys() {
        let found = live.find(name).ok();
        let own = known(name).map(|group| group.id.and_then(|id| labels.get(&id).copied()));
        taken.extend(found.filter(|_| own.is_none() || own == Some(found)));
    }
    for (name, entry) in entries {
        let mut former = entry
            .present()
            .into_iter()
            .flat_map(|spec| &spec.previously);
        let is_lost = !live.has(name) && !former.clone().any(|old| live.has(old));
        let group = known(name).or_else(|| former.find_map(|old| known(old).filter(|_| is_lost)));
        let Some((group, id)) = group.and_then(|group| Some((group, group.id?))) else {
            continue;
        };
        let label = labels.get(&id).copied().filter(|l| live.get(l).is_some());
        if let Some(label) = label.filter(|label| taken.insert(label)) {
            let old = &group.value.name;
            let is_as_agreed = old.is_like(name) || name.as_str() == format!("{old} (id {id})");
            let name_for = if is_as_agreed { old } else { name }.clone();
            followed.insert(
                name,
                Followed {
                    label,
                    name: name_for,
                },
            );
        }
    }
    followed
}

/// By the label that it had, the live label of each declared datamart that has lost that label.
pub(super) fn datamarts(job: Job, contents: &TenantContents) -> BTreeMap<Name, Name> {
    let (live, declared) = (&contents.ids.datamarts, &job.spec.datamarts);
    let agreed = job.observed.agreed.into_iter().flat_map(|a| &a.datamarts);
    let lost = agreed.filter(|(old, _)| like(declared, old).is_some() && like(live, old).is_none());
    let followed = lost.filter_map(|(old, entry)| {
        let (label, _) = live.iter().find(|(_, id)| Some(id.0) == entry.id)?;
        let is_free =
            like(declared, label).is_none() && !contents.twins.datamarts.contains_key(label);
        is_free.then(|| (old.clone(), label.clone()))
    });
    followed.collect()
}
