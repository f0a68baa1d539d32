//! Which tenants were made from the same template.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::shape::Entry;
use crate::manifest::fit::Part;

/// Each tenant is compared with this many kinds at most, so that the work stays linear.
const MOST_KINDS: usize = 200;

/// A shape, and the first word of a name where the shape alone says too little.
type Trait<'a> = (usize, &'a str);

struct Kind<'a> {
    traits: &'a BTreeSet<Trait<'a>>,
    members: Vec<usize>,
}

/// The positions of the tenants of each kind, the largest kind first. Some tenants are of none.
pub fn tenants(entries: &[Vec<Entry>]) -> Vec<Vec<usize>> {
    let mut traits = entries.iter().map(|own| traits(own)).collect_vec();
    let counts = traits.iter().flatten().copied().counts();
    for own in &mut traits {
        own.retain(|one| counts[one] > 1);
    }
    let mut same = BTreeMap::<_, Vec<_>>::new();
    for (tenant, own) in traits.iter().enumerate().filter(|(_, own)| !own.is_empty()) {
        same.entry(own).or_default().push(tenant);
    }
    let same = same.into_iter().sorted_by_key(|(own, members)| {
        (
            Reverse(members.len()),
            Reverse(own.iter().map(|one| counts[one]).sum::<usize>()),
        )
    });

    let mut kinds = Vec::<Kind>::new();
    for (traits, members) in same {
        // Of all that either has, 70% must be in both.
        let likeness = |kind: &Kind| {
            let both = kind.traits.intersection(traits).count();
            100 * both / (kind.traits.len() + traits.len() - both)
        };
        let has_room = kinds.len() < MOST_KINDS;
        match kinds.iter_mut().min_by_key(|kind| Reverse(likeness(kind))) {
            Some(kind) if likeness(kind) >= 70 => kind.members.extend(members),
            _ if has_room => kinds.push(Kind { traits, members }),
            _ => {}
        }
    }

    // Tenants that have half of what a larger kind has belong to it if they are few, as those with
    // mistakes are, or if one of the two only has some more groups.
    kinds.sort_by_key(|kind| Reverse(kind.members.len()));
    let mut kept = Vec::<Kind>::new();
    for kind in kinds {
        let size = kind.members.len();
        let shared = |other: &Kind| other.traits.intersection(kind.traits).count();
        let takes = |other: &&mut Kind| {
            let (shared, own, theirs) = (shared(other), kind.traits.len(), other.traits.len());
            let are_few = size < 3 || size * 4 < other.members.len();
            (are_few && shared * 2 >= theirs.min(own + 1))
                || (shared == own.min(theirs) && shared * 2 >= own.max(theirs))
        };
        match kept
            .iter_mut()
            .filter(takes)
            .min_by_key(|other| Reverse(shared(other)))
        {
            Some(other) => other.members.extend(kind.members),
            None => kept.push(kind),
        }
    }
    let members = kept
        .into_iter()
        .map(|kind| kind.members.into_iter().sorted().collect_vec());
    members.filter(|members| members.len() > 1).collect()
}

/// Groups say most about a template. Which people a tenant has depends also on its size.
fn traits<'a>(entries: &'a [Entry]) -> BTreeSet<Trait<'a>> {
    let of = |part| entries.iter().filter(move |entry| entry.part == part);
    let first_word = |entry: &&'a Entry| {
        let mut words = entry.name.split(|c: char| !c.is_alphabetic());
        words.find(|word| !word.is_empty()).unwrap_or_default()
    };
    // Among groups with the same first word, the usual shape stands for all.
    let groups = of(Part::Groups).into_group_map_by(first_word).into_iter();
    let groups = groups.filter_map(|(word, groups)| {
        let counts = groups.iter().map(|group| group.shape_id).counts();
        let usual = groups
            .iter()
            .min_by_key(|group| (Reverse(counts[&group.shape_id]), group.shape_id))?;
        Some((
            usual.shape_id,
            if usual.values.is_empty() { word } else { "" },
        ))
    });
    let groups: BTreeSet<_> = groups.collect();
    if !groups.is_empty() {
        return groups;
    }
    let others = entries.iter().filter_map(|entry| match entry.part {
        Part::Users => (!entry.shape.entries().is_empty()).then_some((entry.shape_id, "")),
        _ => Some((entry.shape_id, &*entry.name)),
    });
    others.collect()
}
