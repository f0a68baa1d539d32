//! Rules that everyone's access must keep, with one tenant's params already filled in.

use super::{Located, Name, Pattern};

pub type Patterns = Vec<Located<Pattern>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub name: Located<String>,
    pub who: Who,
    /// Present whenever `require` speaks of rows, columns or export.
    pub table: Option<Located<Name>>,
    pub require: Require,
}

/// Each list that is not empty narrows the choice. `tenants` is settled when manifests are read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Who {
    pub groups: Patterns,
    pub except_groups: Patterns,
    pub users: Patterns,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Require {
    pub filter_on: Vec<Located<Name>>,
    pub hidden: Vec<Located<Name>>,
    /// `export: false`.
    pub no_export: bool,
    pub login: Patterns,
    pub no_desks: Vec<Located<Name>>,
}
