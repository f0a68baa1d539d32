//! The parts of an entry that its manifest leaves to the console, by their keys.

use std::cell::LazyCell;

use foldhash::HashMap;
use itertools::chain;

use super::{DatamartSpec, GroupSpec, Name, RightsSpec, TenantSpec, UserSpec, fold};

/// The keys of some parts of an entry, such as `desks`.
pub type PartKeys = Vec<&'static str>;

fn keys<const N: usize>(all: [(&'static str, bool); N]) -> PartKeys {
    let left_out = all.into_iter().filter(|(_, is_left_out)| *is_left_out);
    left_out.map(|(key, _)| key).collect()
}

impl RightsSpec {
    pub fn ignored(&self) -> PartKeys {
        let Self {
            desks,
            hide_apps,
            tables,
        } = self;
        keys([
            ("desks", desks.is_none()),
            ("hide_apps", hide_apps.is_none()),
            ("tables", tables.is_none()),
        ])
    }
}

impl UserSpec {
    pub fn ignored(&self) -> PartKeys {
        let Self {
            name: _,
            password: _,
            until: _,
            groups,
            rights,
        } = self;
        [keys([("groups", groups.is_none())]), rights.ignored()].concat()
    }
}

impl GroupSpec {
    pub fn left_out(&self) -> PartKeys {
        let Self {
            previously: _,
            rights,
            functions,
        } = self;
        [keys([("functions", functions.is_none())]), rights.ignored()].concat()
    }
}

impl DatamartSpec {
    pub fn left_out(&self) -> PartKeys {
        let Self {
            tables,
            owners,
            groups,
            users,
        } = self;
        keys([
            ("tables", tables.is_none()),
            ("owners", owners.is_none()),
            ("groups", groups.is_none()),
            ("users", users.is_none()),
        ])
    }
}

impl TenantSpec {
    /// Finds the declared group that a live one is, or that an earlier revision declared, by its
    /// name or a former one.
    pub fn group_finder<'a>(&'a self) -> impl Fn(&Name) -> Option<(&'a Name, &'a GroupSpec)> {
        let spellings = LazyCell::new(|| {
            let mut spellings = HashMap::default();
            for found @ (name, group) in self.groups.present() {
                for name in chain([name], group.previously.iter().map(|old| &old.value)) {
                    spellings.entry(fold(name.as_str())).or_insert(found);
                }
            }
            spellings
        });
        move |name| match self.groups.entries.get_key_value(name) {
            Some((name, entry)) => Some((name, entry.present()?)),
            None => spellings.get(&fold(name.as_str())).copied(),
        }
    }
}
