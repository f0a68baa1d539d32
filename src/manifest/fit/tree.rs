//! A tenant's entries as YAML trees, and how far apart two trees are.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::{Itertools, chain};

use crate::manifest::expand::{NodeRole, escape};
use crate::manifest::write::{self, Yaml};
use crate::model::{Declared, Located, TenantSpec};

/// A part of a tenant that holds entries by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Variables,
    Credentials,
    Groups,
    Users,
    Datamarts,
}

pub type EntryName = (Part, String);

impl Part {
    pub const ALL: [Self; 5] = [
        Self::Variables,
        Self::Credentials,
        Self::Groups,
        Self::Users,
        Self::Datamarts,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::Variables => "variables",
            Self::Credentials => "credentials",
            Self::Groups => "groups",
            Self::Users => "users",
            Self::Datamarts => "datamarts",
        }
    }

    /// The role of one of its entries.
    pub fn role(self) -> NodeRole {
        NodeRole::Tenant.child(self.key()).child("")
    }

    pub fn names(self, spec: &TenantSpec) -> Vec<&str> {
        fn keys<K: AsRef<str>, T>(entries: &BTreeMap<K, T>) -> Vec<&str> {
            entries.keys().map(K::as_ref).collect()
        }
        match self {
            Self::Variables => keys(&spec.variables.entries),
            Self::Credentials => keys(&spec.credentials),
            Self::Groups => keys(&spec.groups.entries),
            Self::Users => keys(&spec.users.entries),
            Self::Datamarts => keys(&spec.datamarts),
        }
    }

    /// Whether what is live and not declared is removed.
    pub fn is_whole(self, spec: &TenantSpec) -> bool {
        match self {
            Self::Variables => spec.variables.whole,
            Self::Groups => spec.groups.whole,
            Self::Users => spec.users.whole,
            Self::Credentials | Self::Datamarts => false,
        }
    }

    pub fn entry(self, spec: &TenantSpec, name: &str) -> Option<Yaml> {
        fn declared<T>(entry: Option<&Located<Declared<T>>>, f: fn(&T) -> Yaml) -> Option<Yaml> {
            Some(entry?.present().map_or_else(write::deleted, f))
        }
        match self {
            Self::Variables => declared(spec.variables.entries.get(name), write::variable),
            Self::Credentials => Some(write::credential(spec.credentials.get(name)?)),
            Self::Groups => declared(spec.groups.entries.get(name), write::group),
            Self::Users => declared(spec.users.entries.get(name), write::user),
            Self::Datamarts => Some(write::datamart(spec.datamarts.get(name)?)),
        }
    }

    /// The entry, unless it is deleted. A group or a person also gets the key `datamarts`, with
    /// their grants in each datamart, since one row of a generator can write both.
    pub fn whole_entry(self, spec: &TenantSpec, name: &str) -> Option<Yaml> {
        fn find<'a, K: AsRef<str>, T>(
            holders: &'a Option<Vec<(Located<K>, T)>>,
            name: &str,
        ) -> Option<&'a T> {
            let holders = holders.as_deref()?;
            let found = holders.binary_search_by_key(&name, |(key, _)| key.value.as_ref());
            Some(&holders[found.ok()?].1)
        }
        let entry = self.entry(spec, name).filter(|entry| !is_deleted(entry))?;
        let grants = spec.datamarts.iter().filter_map(|(label, datamart)| {
            let grants = match self {
                Self::Groups => find(&datamart.groups, name),
                Self::Users => find(&datamart.users, name),
                Self::Variables | Self::Credentials | Self::Datamarts => None,
            };
            Some((escape(label.as_str()), write::datamart_grants(grants?)))
        });
        Some(with_datamarts(entry, grants.collect()))
    }

    fn agrees(self, a: &TenantSpec, b: &TenantSpec, name: &str) -> bool {
        match self {
            Self::Variables => a.variables.entries.get(name) == b.variables.entries.get(name),
            Self::Credentials => a.credentials.get(name) == b.credentials.get(name),
            Self::Groups => a.groups.entries.get(name) == b.groups.entries.get(name),
            Self::Users => a.users.entries.get(name) == b.users.entries.get(name),
            Self::Datamarts => a.datamarts.get(name) == b.datamarts.get(name),
        }
    }
}

pub const DATAMARTS: &str = "datamarts";

pub fn with_datamarts(mut holder: Yaml, grants: Vec<(String, Yaml)>) -> Yaml {
    if let (Yaml::Map(fields), false) = (&mut holder, grants.is_empty()) {
        fields.push((DATAMARTS.into(), Yaml::Map(grants)));
    }
    holder
}

/// The role of what stands under `key`, in a tree from [`Part::whole_entry`] too.
pub fn child(role: NodeRole, key: &str) -> NodeRole {
    match (role, key) {
        (NodeRole::Holder, DATAMARTS) => NodeRole::DatamartGroups,
        _ => role.child(key),
    }
}

/// The entries that are not the same in both.
pub fn differing(a: &TenantSpec, b: &TenantSpec) -> BTreeSet<EntryName> {
    let of_part = |part: Part| {
        let names = part.names(a).into_iter().merge(part.names(b)).dedup();
        let names = names.filter(move |name| !part.agrees(a, b, name));
        names.map(move |name| (part, name.to_owned()))
    };
    Part::ALL.into_iter().flat_map(of_part).collect()
}

/// The entries that mean something else in `got`. One that is deleted counts as absent.
pub fn mismatches(got: &TenantSpec, wanted: &TenantSpec) -> Vec<EntryName> {
    let differs = |(part, name): &EntryName| {
        let [got, wanted] = [got, wanted].map(|spec| {
            let mut entry = part.entry(spec, name).filter(|entry| !is_deleted(entry))?;
            if let (Yaml::Map(fields), NodeRole::Holder) = (&mut entry, part.role()) {
                fields.retain(|(key, _)| !HARMLESS.contains(&&**key));
            }
            Some(entry)
        });
        !same(got.as_ref(), wanted.as_ref())
    };
    differing(got, wanted).into_iter().filter(differs).collect()
}

/// The keys of a group or a person that have no effect on what exists already.
pub const HARMLESS: [&str; 2] = ["password", "previously"];

/// The tenant's keys that hold no entries, such as `name`. `keep` counts the parts of `base` too.
pub fn head(spec: &TenantSpec, base: &TenantSpec) -> Yaml {
    let is_written = |part: Part, spec| part.is_whole(spec) || !part.names(spec).is_empty();
    let is_kept =
        |part: &Part| !part.is_whole(spec) && (is_written(*part, spec) || is_written(*part, base));
    let kept = [Part::Users, Part::Groups, Part::Variables]
        .into_iter()
        .filter(is_kept);
    let keep = ("keep", Yaml::texts(kept.map(Part::key)).filled());
    Yaml::fields(write::head(spec).into_iter().chain([keep]))
}

pub fn is_deleted(tree: &Yaml) -> bool {
    matches!(tree.get("deleted"), Some(Yaml::Bool(true)))
}

pub type Pair<'a> = (&'a str, Option<&'a Yaml>, Option<&'a Yaml>);

/// Each key of either map with its two values. The keys of `b` come first, in their order.
pub fn pairs<'a>(a: Option<&'a Yaml>, b: Option<&'a Yaml>) -> Vec<Pair<'a>> {
    let [a, b] = [a, b].map(|tree| tree.map_or_default(Yaml::entries));
    let mut pairs = Vec::with_capacity(a.len() + b.len());
    pairs.extend(b.iter().map(|(key, value)| (&**key, None, Some(value))));
    // Most maps have a few keys, but a datamart can have thousands of holders.
    let index: Option<HashMap<_, _>> =
        (b.len() > 16).then(|| b.iter().map(|(key, _)| key).zip(0..).collect());
    for (key, value) in a {
        let position = match &index {
            Some(index) => index.get(key).copied(),
            None => b.iter().position(|(other, _)| other == key),
        };
        match position {
            Some(at) => pairs[at].1 = Some(value),
            None => pairs.push((key, Some(value), None)),
        }
    }
    pairs
}

/// Whether a higher layer replaces this value, and does not merge with it.
pub fn is_leaf(role: NodeRole, tree: &Yaml) -> bool {
    match role {
        NodeRole::Value | NodeRole::List | NodeRole::Template => true,
        NodeRole::Variable => tree.get("overrides").is_none(),
        _ => false,
    }
}

/// The texts of a list, or the one text.
pub fn texts(tree: Option<&Yaml>) -> impl Iterator<Item = &str> {
    let items = tree.map_or_default(Yaml::items);
    items.iter().filter_map(Yaml::as_str)
}

/// Equal but for spelling: the order of keys and values, and `[12]` for `12`.
pub fn same(a: Option<&Yaml>, b: Option<&Yaml>) -> bool {
    let (Some(one), Some(other)) = (a, b) else {
        return a.is_none() && b.is_none();
    };
    let is_flat = |tree: &Yaml| tree.items().iter().all(|item| item.as_str().is_some());
    if one == other {
        true
    } else if one.is_map() && other.is_map() {
        let agrees = |(key, a, b): Pair| match is_ordered(key) {
            true => a == b,
            false => same(a, b),
        };
        pairs(a, b).into_iter().all(agrees)
    } else {
        is_flat(one) && is_flat(other) && BTreeSet::from_iter(texts(a)) == texts(b).collect()
    }
}

/// Whether the order matters in the list under this operator.
pub fn is_ordered(key: &str) -> bool {
    ["between", "not_between", "all"].contains(&key)
}

/// In how many things two trees differ. A name or a password says nothing on access, and does not count.
pub fn distance(role: NodeRole, a: Option<&Yaml>, b: Option<&Yaml>) -> usize {
    if a == b {
        0
    } else if role == NodeRole::List {
        let [a, b] = [a, b].map(|list| BTreeSet::from_iter(texts(list)));
        a.symmetric_difference(&b).count()
    } else if chain(a, b).any(|tree| is_leaf(role, tree)) {
        usize::from(!same(a, b))
    } else {
        let apart = |(key, a, b): Pair| match (role, key) {
            (NodeRole::Holder, _) if key == "name" || HARMLESS.contains(&key) => 0,
            _ => distance(child(role, key), a, b),
        };
        let is_one_sided = role == NodeRole::Grant && a.is_some() != b.is_some();
        usize::from(is_one_sided) + pairs(a, b).into_iter().map(apart).sum::<usize>()
    }
}

/// Whether two trees say anything on the same thing, or both say nothing.
pub fn overlap(role: NodeRole, a: &Yaml, b: &Yaml) -> bool {
    let size = |tree| distance(role, None, Some(tree));
    distance(role, Some(a), Some(b)) < (size(a) + size(b)).max(1)
}

/// What two rows for one name give together, unless they disagree.
pub fn unite(role: NodeRole, a: &Yaml, b: &Yaml) -> Option<Yaml> {
    if role == NodeRole::List {
        let items = chain(a.items(), b.items()).unique().cloned();
        return Some(Yaml::List(items.collect()));
    }
    if is_leaf(role, a) || role == NodeRole::Grant {
        return same(Some(a), Some(b)).then(|| a.clone());
    }
    let united = pairs(Some(b), Some(a)).into_iter().map(|(key, b, a)| {
        let value = match (a, b) {
            (Some(a), Some(b)) => unite(child(role, key), a, b)?,
            _ => a.or(b)?.clone(),
        };
        Some((key.to_owned(), value))
    });
    united.collect::<Option<_>>().map(Yaml::Map)
}

/// How many lines an entry takes, with its name, if each value is on a line of its own.
pub fn lines(role: NodeRole, tree: &Yaml) -> usize {
    let inner = tree.entries().iter();
    match is_leaf(role, tree) || role == NodeRole::Filters {
        true => 1,
        false => inner.fold(1, |sum, (key, value)| sum + lines(child(role, key), value)),
    }
}
