//! What a user or a group holds: desks, hidden apps, grants on tables and function rights.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Column, ColumnKind, Filter, Filters, Name, SortedMap, SortedSet, Table, Test};

pub type Names = SortedSet<Name>;

/// One holder's grant on one table. It both permits and restricts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub filters: Filters,
    pub hide_columns: Names,
    pub export: bool,
    pub show_unlinked: bool,
    /// The last day, in UTC, on which the grant holds.
    pub expires: Option<Date>,
}

impl Grant {
    /// What a manifest means by `{}`: every row and column, no export.
    pub fn open() -> Self {
        Self {
            filters: Filters::default(),
            hide_columns: Names::new(),
            export: false,
            show_unlinked: true,
            expires: None,
        }
    }

    /// A grant that shows nothing.
    pub fn deny_all(table: &Table) -> Self {
        let columns = &table.columns;
        let stored = columns.iter().min_by_key(|(_, column)| column.expression);
        let filters = stored
            .into_iter()
            .flat_map(|(column, _)| Filter::contradiction(column));
        Self {
            filters: filters.collect(),
            hide_columns: columns.labels().cloned().collect(),
            export: false,
            show_unlinked: false,
            expires: None,
        }
    }

    /// Whether it filters rows or hides columns.
    pub fn restricts(&self) -> bool {
        !self.filters.is_empty() || !self.hide_columns.is_empty()
    }

    pub fn holds_on(&self, day: Date) -> bool {
        self.expires.is_none_or(|last| day <= last)
    }
}

/// Grants by table.
pub type Tables = SortedMap<Name, Arc<Grant>>;

/// Grants that the API does not show are unknown, never empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<Tables>", into = "Option<Tables>")]
pub enum Grants {
    Known(Tables),
    Unknown,
}

impl Grants {
    pub fn known(&self) -> Option<&Tables> {
        match self {
            Self::Known(tables) => Some(tables),
            Self::Unknown => None,
        }
    }
}

impl From<Option<Tables>> for Grants {
    fn from(tables: Option<Tables>) -> Self {
        tables.map_or(Self::Unknown, Self::Known)
    }
}

impl From<Grants> for Option<Tables> {
    fn from(grants: Grants) -> Self {
        match grants {
            Grants::Known(tables) => Some(tables),
            Grants::Unknown => None,
        }
    }
}

impl Default for Grants {
    fn default() -> Self {
        Self::Known(Tables::new())
    }
}

/// The three lists that users and groups have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    pub desks: Names,
    pub hide_apps: Names,
    pub tables: Grants,
}

impl Rights {
    pub fn unknown() -> Self {
        Self {
            tables: Grants::Unknown,
            ..Self::default()
        }
    }
}

/// A grant in a datamart. The API has no `show_unlinked` there, so it counts as on: the worst case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DatamartGrant {
    /// `false` blocks the table for the holder, whatever else they hold.
    pub allowed: bool,
    pub grant: Arc<Grant>,
}

impl DatamartGrant {
    pub fn blocked() -> Self {
        Self::block_with([])
    }

    fn block_with(filters: impl IntoIterator<Item = Filter>) -> Self {
        let grant = Arc::new(Grant {
            filters: filters.into_iter().collect(),
            ..Grant::open()
        });
        Self {
            allowed: false,
            grant,
        }
    }

    /// A block that also leaves no row in the tables that are linked to this one. Datamarts have no
    /// `IS NULL`, so its filters ask for one value and refuse it.
    pub fn deny_all(table: &Table) -> Self {
        let is_doubtful = |column: &Column| (column.expression, column.kind == ColumnKind::Unknown);
        let columns = table.columns.iter();
        let chosen = columns.min_by_key(|(_, column)| is_doubtful(column));
        let filters = chosen.into_iter().flat_map(|(label, column)| {
            let value = match column.kind {
                ColumnKind::Date => "2000-01-01",
                _ => "0",
            };
            [Test::Eq(value.into()), Test::Ne(value.into())].map(|test| Filter {
                column: label.clone(),
                test,
            })
        });
        Self::block_with(filters)
    }

    /// A block in the place of `grants`. It keeps their filters, since a filter also limits the
    /// tables linked to its own. Those that the API would not take back are left out, and so
    /// are those of [`deny_all`](Self::deny_all), which only an unfinished apply leaves.
    pub fn block_keeping<'g>(grants: impl IntoIterator<Item = &'g Grant>, table: &Table) -> Self {
        let stand_in = Self::deny_all(table).grant;
        let grants = grants.into_iter().filter(|grant| **grant != *stand_in);
        let filters = grants.flat_map(|grant| grant.filters.iter());
        Self::block_with(filters.filter(|filter| filter.can_be_sent(table)).cloned())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FunctionRight {
    Read,
    Create,
    Update,
    Delete,
    Publish,
}

impl FunctionRight {
    pub const ALL: [Self; 5] = [
        Self::Read,
        Self::Create,
        Self::Update,
        Self::Delete,
        Self::Publish,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Publish => "publish",
        }
    }
}

impl fmt::Display for FunctionRight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// What a group may do in the platform's suites. A function with no right is not in `allow`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Functions {
    pub suites: Names,
    pub allow: BTreeMap<Name, BTreeSet<FunctionRight>>,
    pub block: Names,
}
