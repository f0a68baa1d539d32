//! The parts of an entry that its manifest leaves to the console, by their keys.

use super::{DatamartSpec, GroupSpec, Name, RightsSpec, TenantSpec, UserSpec};

fn keys<const N: usize>(all: [(&'static str, bool); N]) -> impl Iterator<Item = &'static str> {
    let all = all.into_iter();
    all.filter_map(|(key, is_left_out)| is_left_out.then_some(key))
}

impl RightsSpec {
    pub fn ignored(&self) -> impl Iterator<Item = &'static str> + use<> {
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
    pub fn ignored(&self) -> impl Iterator<Item = &'static str> + use<> {
        let Self {
            name: _,
            password: _,
            groups,
            rights,
        } = self;
        keys([("groups", groups.is_none())]).chain(rights.ignored())
    }
}

impl GroupSpec {
    pub fn left_out(&self) -> impl Iterator<Item = &'static str> + use<> {
        let Self {
            previously: _,
            rights,
            functions,
        } = self;
        keys([("functions", functions.is_none())]).chain(rights.ignored())
    }
}

impl DatamartSpec {
    pub fn left_out(&self) -> impl Iterator<Item = &'static str> + use<> {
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
