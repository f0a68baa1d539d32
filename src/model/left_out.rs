//! The parts of an entry that its manifest leaves to the console, by their keys.

use super::{DatamartSpec, GroupSpec, Name, RightsSpec, TenantSpec, UserSpec};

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
    /// What this spec calls a group that an earlier revision declared.
    pub fn successor(&self, earlier: &Name) -> Option<(&Name, &GroupSpec)> {
        match self.groups.entries.get_key_value(earlier) {
            Some((name, entry)) => Some((name, entry.present()?)),
            None => self.group_called(earlier),
        }
    }
}
