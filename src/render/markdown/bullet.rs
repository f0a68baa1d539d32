//! Lists in which things of one kind share a bullet, so that the rare ones stand out.

use std::hash::Hash;

use foldhash::HashMap;

/// One thing that is told once for several people or tenants.
pub struct Bullet {
    /// What it says at the least.
    pub head: String,
    /// The lines under it, which go first when the comment is too long.
    pub details: String,
    /// How many people or tenants it is about.
    pub count: usize,
}

/// Groups the items that have the same key, in order of first appearance.
pub fn alike<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups = Vec::<Vec<T>>::new();
    let mut indexes = HashMap::default();
    for item in items {
        let index = *indexes.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// The variants of one kind to show, rarest first, and the weight of the rest.
///
/// A few examples tell what an edit does to a fleet. An edit of one or two tenants is shown whole,
/// unless it is large.
pub fn examples<T>(
    mut variants: Vec<T>,
    tenants: usize,
    weight: impl Fn(&T) -> usize,
) -> (Vec<T>, usize) {
    variants.sort_by_cached_key(&weight);
    let most = if tenants <= 2 { 12 } else { 3 };
    // One more variant takes no more room than the line that would count it.
    let shown = if variants.len() <= most + 1 {
        variants.len()
    } else {
        most
    };
    let rest = variants
        .drain(shown..)
        .map(|variant| weight(&variant))
        .sum();
    (variants, rest)
}

/// The last line under a bullet whose examples leave `rest` out.
pub fn and_more(rest: usize) -> String {
    match rest {
        0 => String::new(),
        n => format!("  - … and {n} more like these\n"),
    }
}
