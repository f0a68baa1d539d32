//! A set and a map for the short lists that every person has, such as their groups and grants.
//!
//! A run holds each person many times: as read, as planned, as sent and as recorded. A B-tree takes
//! room for eleven entries in each copy. These are sorted lists, which copies share until one changes.

use std::borrow::Borrow;
use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

/// It is `None` when it is empty.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct SharedList<T>(Option<Arc<SmallVec<T, 1>>>);

impl<T> SharedList<T> {
    fn items(&self) -> &[T] {
        self.0.as_deref().map_or(&[], |items| items)
    }
}

impl<T: Clone> SharedList<T> {
    fn new(mut items: SmallVec<T, 1>) -> Self {
        items.shrink_to_fit();
        Self((!items.is_empty()).then(|| Arc::new(items)))
    }

    fn edit<R>(&mut self, edit: impl FnOnce(&mut SmallVec<T, 1>) -> R) -> R {
        let result = edit(Arc::make_mut(self.0.get_or_insert_default()));
        self.0.take_if(|items| items.is_empty());
        result
    }

    fn into_items(self) -> std::vec::IntoIter<T> {
        let items = self.0.map_or_default(Arc::unwrap_or_clone);
        items.into_vec().into_iter()
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SortedSet<T>(SharedList<T>);

impl<T> SortedSet<T> {
    pub const fn new() -> Self {
        Self(SharedList(None))
    }

    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.0.items().iter()
    }

    pub fn len(&self) -> usize {
        self.0.items().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn first(&self) -> Option<&T> {
        self.iter().next()
    }

    pub fn clear(&mut self) {
        *self = Self::new();
    }
}

impl<T: Ord + Clone> SortedSet<T> {
    fn search<Q: Ord + ?Sized>(&self, item: &Q) -> Result<usize, usize>
    where
        T: Borrow<Q>,
    {
        (self.0.items()).binary_search_by(|other| other.borrow().cmp(item))
    }

    pub fn contains<Q: Ord + ?Sized>(&self, item: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.search(item).is_ok()
    }

    /// Returns whether it is new.
    pub fn insert(&mut self, item: T) -> bool {
        let gap = self.search(&item).err();
        gap.map(|at| self.0.edit(|items| items.insert(at, item)))
            .is_some()
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, item: &T) -> bool {
        let found = self.search(item).ok();
        found
            .map(|at| self.0.edit(|items| items.remove(at)))
            .is_some()
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&T) -> bool) {
        self.0.edit(|items| items.retain(|item| keeps(item)));
    }

    pub fn difference<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a T> + Clone {
        self.iter().filter(|item| !other.contains(*item))
    }

    pub fn intersection<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a T> + Clone {
        self.iter().filter(|item| other.contains(*item))
    }

    pub fn union<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a T> + Clone {
        self.iter().merge(other).dedup()
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.difference(other).next().is_none()
    }

    pub fn is_disjoint(&self, other: &Self) -> bool {
        self.intersection(other).next().is_none()
    }
}

impl<T> Default for SortedSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Ord + Clone> FromIterator<T> for SortedSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut items: SmallVec<T, 1> = items.into_iter().collect();
        items.sort();
        items.dedup();
        Self(SharedList::new(items))
    }
}

impl<T: Ord + Clone> Extend<T> for SortedSet<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        for item in items {
            self.insert(item);
        }
    }
}

impl<T: Ord + Clone, const N: usize> From<[T; N]> for SortedSet<T> {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Clone> IntoIterator for SortedSet<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_items()
    }
}

impl<'a, T> IntoIterator for &'a SortedSet<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: Ord + Clone> BitAnd for &SortedSet<T> {
    type Output = SortedSet<T>;

    fn bitand(self, other: Self) -> SortedSet<T> {
        self.intersection(other).cloned().collect()
    }
}

impl<T: Ord + Clone> BitOr for &SortedSet<T> {
    type Output = SortedSet<T>;

    fn bitor(self, other: Self) -> SortedSet<T> {
        self.union(other).cloned().collect()
    }
}

impl<T: Ord + Clone> Sub for &SortedSet<T> {
    type Output = SortedSet<T>;

    fn sub(self, other: Self) -> SortedSet<T> {
        self.difference(other).cloned().collect()
    }
}

impl<T: fmt::Debug> fmt::Debug for SortedSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self).finish()
    }
}

impl<T: Serialize> Serialize for SortedSet<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self)
    }
}

impl<'de, T: Deserialize<'de> + Ord + Clone> Deserialize<'de> for SortedSet<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Vec::deserialize(from).map(Self::from_iter)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct SortedMap<K, V>(SharedList<(K, V)>);

type Entries<'a, K, V> = std::iter::Map<std::slice::Iter<'a, (K, V)>, fn(&(K, V)) -> (&K, &V)>;

impl<K, V> SortedMap<K, V> {
    pub const fn new() -> Self {
        Self(SharedList(None))
    }

    pub fn iter(&self) -> Entries<'_, K, V> {
        self.0.items().iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> + Clone {
        self.iter().map(|(_, value)| value)
    }

    pub fn len(&self) -> usize {
        self.0.items().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<K: Ord + Clone, V: Clone> SortedMap<K, V> {
    fn search<Q: Ord + ?Sized>(&self, key: &Q) -> Result<usize, usize>
    where
        K: Borrow<Q>,
    {
        (self.0.items()).binary_search_by(|(other, _)| other.borrow().cmp(key))
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        Some(&self.0.items()[self.search(key).ok()?].1)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.search(key).is_ok()
    }

    /// Returns the value that it replaces.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let found = self.search(&key);
        self.0.edit(|items| match found {
            Ok(at) => Some(std::mem::replace(&mut items[at].1, value)),
            Err(at) => {
                items.insert(at, (key, value));
                None
            }
        })
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let at = self.search(key).ok()?;
        Some(self.0.edit(|items| items.remove(at).1))
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&K, &V) -> bool) {
        self.0
            .edit(|items| items.retain(|(key, value)| keeps(key, value)));
    }
}

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

/// Of two values for one key, the later one stands.
impl<K: Ord + Clone, V: Clone> FromIterator<(K, V)> for SortedMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut entries: SmallVec<(K, V), 1> = entries.into_iter().collect();
        entries.reverse();
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        entries.dedup_by(|(a, _), (b, _)| a == b);
        Self(SharedList::new(entries))
    }
}

impl<K: Ord + Clone, V: Clone> Extend<(K, V)> for SortedMap<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: Ord + Clone, V: Clone, const N: usize> From<[(K, V); N]> for SortedMap<K, V> {
    fn from(entries: [(K, V); N]) -> Self {
        entries.into_iter().collect()
    }
}

impl<K: Clone, V: Clone> IntoIterator for SortedMap<K, V> {
    type Item = (K, V);
    type IntoIter = std::vec::IntoIter<(K, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_items()
    }
}

impl<'a, K, V> IntoIterator for &'a SortedMap<K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = Entries<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for SortedMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<K: Serialize, V: Serialize> Serialize for SortedMap<K, V> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self)
    }
}

impl<'de, K: Deserialize<'de> + Ord + Clone, V: Deserialize<'de> + Clone> Deserialize<'de>
    for SortedMap<K, V>
{
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        std::collections::BTreeMap::deserialize(from).map(Self::from_iter)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    #[test]
    fn they_behave_as_the_standard_ones_do() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut some = || {
                (0..random.u8(..5))
                    .map(|n| (random.u8(..5), n))
                    .collect_vec()
            };
            let (first, second) = (some(), some());
            let mut map = SortedMap::from_iter(first.clone());
            let mut standard = BTreeMap::from_iter(first.clone());
            let (copy, before) = (map.clone(), standard.clone());
            for &(key, value) in &second {
                match value % 2 {
                    0 => assert_eq!(map.remove(&key), standard.remove(&key)),
                    _ => assert_eq!(map.insert(key, value), standard.insert(key, value)),
                }
            }
            assert!(copy.iter().eq(&before));
            assert_eq!(map, standard.into_iter().collect());

            let keys = [&first, &second].map(|all| all.iter().map(|(key, _)| *key));
            let [a, b] = keys.clone().map(SortedSet::from_iter);
            let [c, d] = keys.map(BTreeSet::from_iter);
            assert!((&a & &b).iter().eq(c.intersection(&d)));
            assert!((&a | &b).iter().eq(c.union(&d)));
            assert!((&a - &b).iter().eq(c.difference(&d)));
            assert_eq!((a.cmp(&b), a.is_subset(&b)), (c.cmp(&d), c.is_subset(&d)));
        }
    }
}
