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

impl Bullet {
    pub fn new(head: String, count: usize) -> Self {
        Self {
            head,
            details: String::new(),
            count,
        }
    }

    pub fn above(mut self, lines: Vec<Self>) -> Self {
        let lines = lines.into_iter();
        self.details
            .extend(lines.map(|line| line.head + &line.details));
        self
    }
}

/// Items that are told together, in the words of the first.
pub struct Alike<T> {
    pub first: T,
    pub all: Vec<T>,
}

impl<T> Alike<T> {
    pub fn count(&self) -> usize {
        self.all.len()
    }
}

/// Groups the items that have the same key, in order of first appearance.
pub fn alike<T: Copy, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> Vec<Alike<T>> {
    let mut groups = Vec::<Alike<T>>::new();
    let mut indexes = HashMap::default();
    for item in items {
        let index = *indexes.entry(key(item)).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.all.push(item),
            None => groups.push(Alike {
                first: item,
                all: vec![item],
            }),
        }
    }
    groups
}

/// The variants of one kind to show, rarest first. The last one counts those that are left out.
///
/// One example tells what an edit does to a fleet, unless a few are rarer than the rest. An edit of
/// one or two tenants is shown whole, unless it is large.
pub fn examples<T>(
    mut variants: Vec<T>,
    tenants: usize,
    weight: impl Fn(&T) -> usize,
    text: impl Fn(&T) -> String,
) -> Vec<Bullet> {
    variants.sort_by_cached_key(&weight);
    let most = if tenants <= 2 { 12 } else { 3 };
    // One more variant takes no more room than the line that would count it.
    let cut = (variants.len() > most + 1).then(|| {
        let usual = variants.get(most).map_or(0, &weight);
        let rarer = variants.partition_point(|each| weight(each) < usual);
        variants.split_off(if tenants <= 2 { most } else { rarer.max(1) })
    });
    let shown = variants
        .iter()
        .map(|each| Bullet::new(text(each), weight(each)));
    let mut shown: Vec<_> = shown.collect();
    if let Some((last, cut)) = shown.last_mut().zip(cut) {
        let rest: usize = cut.iter().map(weight).sum();
        last.details = format!("  - … and {rest} more like these\n");
        last.count += rest;
    }
    shown
}
