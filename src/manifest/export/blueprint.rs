//! Lifts the groups that most tenants share into one blueprint.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::manifest::write;
use crate::model::{GroupSpec, Name, TenantSpec, fold};

/// The lifted groups, and for each tenant whether it extends them. One does only if it has them
/// all, exactly, so that no imported file needs to override or take back anything.
pub fn lift(specs: &mut [TenantSpec]) -> (BTreeMap<Name, GroupSpec>, Vec<bool>) {
    let mut holders = BTreeMap::<_, (&GroupSpec, BTreeSet<usize>)>::new();
    for (index, spec) in specs.iter().enumerate() {
        // Across layers, names that differ only in case are an error.
        let names = spec.groups.entries.keys();
        let spellings = names.counts_by(|name| fold(name.as_str()));
        for (name, group) in spec.groups.present() {
            if spellings.get(&fold(name.as_str())) == Some(&1) {
                let written = write::group(group).document();
                let entry = holders.entry((name, written));
                let (_, tenants) = entry.or_insert((group, BTreeSet::new()));
                tenants.insert(index);
            }
        }
    }
    let with_groups = specs.iter().filter(|spec| !spec.groups.entries.is_empty());
    let most = (with_groups.count() / 2 + 1).max(2);
    let mut extending: BTreeSet<_> = (0..specs.len()).collect();
    let mut common = BTreeMap::new();
    let mut holders = Vec::from_iter(holders);
    holders.sort_by_key(|(_, (_, tenants))| Reverse(tenants.len()));
    for ((name, _), (group, tenants)) in holders {
        let both: BTreeSet<_> = tenants.intersection(&extending).copied().collect();
        if both.len() >= most {
            extending = both;
            common.insert(name.clone(), group.clone());
        }
    }
    let take_out = |(index, spec): (usize, &mut TenantSpec)| {
        let extends = !common.is_empty() && extending.contains(&index);
        spec.groups
            .entries
            .retain(|name, _| !(extends && common.contains_key(name)));
        extends
    };
    let extending = specs.iter_mut().enumerate().map(take_out).collect();
    (common, extending)
}
