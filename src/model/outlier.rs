//! The groups and people of a fleet that differ from the others of their kind.

use super::{TenantKey, Text};

/// One way in which some of a population differ from the rest.
pub struct Outlier {
    pub among: Population,
    /// The size of the population.
    pub total: usize,
    pub deviation: Deviation,
    /// Each tenant, with the group or login unless the population has only one name.
    pub cases: Vec<(TenantKey, Option<Text>)>,
}

/// Those that follow one pattern, such as the name `Loja *` or a role. With no pattern, all of them.
pub enum Population {
    Tenants,
    Groups(Option<String>),
    People(Option<String>),
    Variables(Option<String>),
    Credentials(Option<String>),
    Datamarts(Option<String>),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Deviation {
    Lacks(Feature),
    Adds(Feature),
    Changes(Feature),
    /// The tenant does not have it at all.
    IsMissing,
    FitsNothing,
}

/// Where there are two names, the first is a table.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    Filter(String, String),
    HiddenColumn(String, String),
    Export(String),
    /// A grant that says nothing else.
    Grant(String),
    /// Another key of a grant, such as `expires`.
    GrantKey(String, String),
    Group(String),
    Desk(String),
    HiddenApp(String),
    /// Another key of the manifests, such as `functions`.
    Key(String),
}
