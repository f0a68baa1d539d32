//! Rules that everyone's access must keep, with one tenant's params already filled in.

use std::sync::Arc;

use itertools::chain;
use jiff::civil::Date;

use super::{Located, Login, Name, Pattern, PatternList, Patterns, Spot, Test, Text};

/// Columns, each with one test of it. All of them hold together.
pub type Conditions = Vec<(Located<Name>, Test)>;

/// What all the copies of one policy share.
#[derive(Debug)]
pub struct WrittenPolicy {
    /// With its placeholders, if it has any. No two policies have the same.
    pub name: Located<String>,
    /// The keys and dates of `waive`, if that is written.
    pub waive: Option<Vec<(String, Date)>>,
}

impl WrittenPolicy {
    pub fn spot(&self) -> Spot {
        self.name.at.spot()
    }
}

/// Equality leaves `waive` out, so that a waiver for one tenant does not change the others' copies.
impl PartialEq for WrittenPolicy {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// One tenant's copy of a policy. With `for_each`, there is one for each choice of people and tables
/// that the rows make.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub written: Arc<WrittenPolicy>,
    pub name: Text,
    pub who: Who,
    /// Not empty whenever `require` speaks of rows, columns or export.
    pub tables: Patterns,
    pub require: Require,
    /// Those for this tenant, if there are any.
    pub waivers: Option<Arc<Waivers>>,
}

impl Policy {
    /// The same for all the copies of one written policy.
    pub fn spot(&self) -> Spot {
        self.written.spot()
    }

    /// Whether a datamart grant could break it for someone whose other grants keep it. Such a grant
    /// can block a table, show a hidden column or allow export.
    pub fn needs_datamarts(&self) -> bool {
        let require = &self.require;
        require.sees_rows.is_some() || !require.hidden.is_empty() || require.no_export
    }
}

/// Each list that is not empty narrows the choice. Tenants are chosen when manifests are read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Who {
    pub groups: Patterns,
    pub except_groups: Patterns,
    pub users: Patterns,
    pub except_users: Patterns,
}

impl Who {
    /// Whether `groups` and `except_groups` take someone who is in these groups.
    pub fn takes_member_of(&self, groups: &[&Name]) -> bool {
        let is_in = |globs: &Patterns| groups.iter().any(|name| globs.matches(name.as_str()));
        (self.groups.is_empty() || is_in(&self.groups)) && !is_in(&self.except_groups)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Require {
    pub filter_on: Vec<Located<Name>>,
    pub hidden: Vec<Located<Name>>,
    /// `export: false`.
    pub no_export: bool,
    pub login: Patterns,
    pub no_desks: Vec<Located<Name>>,
    /// They see no row outside these.
    pub rows_within: Conditions,
    /// They see every row inside these. With no condition, that is the whole table.
    pub sees_rows: Option<Conditions>,
    pub sees_apps: Vec<Located<Name>>,
}

impl Require {
    /// Every column that it names.
    pub fn columns(&self) -> impl Iterator<Item = &Located<Name>> {
        let conditions = chain(&self.rows_within, self.sees_rows.iter().flatten());
        let listed = self.filter_on.iter().chain(&self.hidden);
        listed.chain(conditions.map(|(column, _)| column))
    }
}

/// Who may break one policy in one tenant, each with the last day on which they may.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Waivers(pub PatternList<WaivedLogin>);

#[derive(Clone, Debug, PartialEq)]
pub struct WaivedLogin {
    pub login: Pattern,
    pub until: Date,
}

impl AsRef<Pattern> for WaivedLogin {
    fn as_ref(&self) -> &Pattern {
        &self.login
    }
}

impl Waivers {
    pub fn excuse(&self, login: &Login, today: Date) -> bool {
        let waivers = self.0.matching(login.as_str());
        waivers.iter().any(|waiver| waiver.until >= today)
    }
}
