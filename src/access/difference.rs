//! What a comparison finds: a verdict, and each thing gained or lost.

use super::truth::Truth;
use super::view::{Reading, TableView};
use crate::model::{Filter, FunctionRight, Name};

/// In the order in which a reviewer should read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    Wider,
    Mixed,
    Unknown,
    Narrower,
}

impl Verdict {
    pub(super) fn of(is_gain: bool) -> Self {
        if is_gain { Self::Wider } else { Self::Narrower }
    }

    /// As reports spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Wider => "wider",
            Self::Mixed => "mixed",
            Self::Unknown => "unknown",
            Self::Narrower => "narrower",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Rows {
    /// The table is out of reach.
    NoAccess,
    /// The filters contradict each other.
    None,
    Where(Vec<Filter>),
    All,
}

impl Rows {
    pub(super) fn of(table: Option<&TableView>) -> Self {
        match table {
            None => Self::NoAccess,
            Some(table) if table.any_row == Truth::No => Self::None,
            Some(table) if table.filters.is_empty() => Self::All,
            Some(table) => Self::Where(table.filters.iter().copied().cloned().collect()),
        }
    }
}

/// Something that a person may do, as opposed to see.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Power {
    /// An owner manages the datamart's grants.
    Owner(Name),
    /// A table of a datamart that they own both before and after.
    OwnedTable {
        datamart: Name,
        table: Name,
    },
    Suite(Name),
    Function(Name, FunctionRight),
    /// No group of theirs blocks this function.
    Unblocked(Name),
}

/// One thing gained (`on`) or lost.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Difference {
    Rows {
        table: Name,
        before: Rows,
        after: Rows,
    },
    Columns {
        table: Name,
        columns: Vec<Name>,
        on: bool,
    },
    Export {
        table: Name,
        on: bool,
    },
    Unlinked {
        table: Name,
        on: bool,
    },
    /// Every table that they hold no grant on, which comes and goes with the first desk.
    OtherTables {
        /// Empty where their names are not known.
        tables: Vec<Name>,
        /// The tables that desks list are left out, since each has a line of its own.
        unlisted: bool,
        on: bool,
    },
    Apps {
        apps: Vec<Name>,
        on: bool,
    },
    /// Whatever apps these desks have, where that is not known, less the `hidden` ones.
    Desks {
        desks: Vec<Name>,
        hidden: Vec<Name>,
        on: bool,
    },
    /// Grants that cannot be read reach them: their own (`None`) or a group's.
    Unreadable {
        group: Option<Name>,
    },
    /// A filter on this blocked table is loosened, and it also limited the tables linked to it.
    Linked {
        table: Name,
    },
    Admin {
        on: bool,
    },
    Powers {
        powers: Vec<Power>,
        on: bool,
    },
    /// They reach new data, and are limited on no table.
    Unlimited,
    /// A difference that exists under one reading only.
    Under(Reading, Box<Difference>),
}

impl Difference {
    pub fn table(&self) -> Option<&Name> {
        match self {
            Self::Rows { table, .. }
            | Self::Columns { table, .. }
            | Self::Export { table, .. }
            | Self::Linked { table }
            | Self::Unlinked { table, .. } => Some(table),
            Self::Under(_, difference) => difference.table(),
            Self::OtherTables { .. }
            | Self::Admin { .. }
            | Self::Powers { .. }
            | Self::Unlimited
            | Self::Apps { .. }
            | Self::Desks { .. }
            | Self::Unreadable { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Comparison {
    pub verdict: Verdict,
    pub differences: Vec<Difference>,
}

impl Comparison {
    /// Adds the [`Difference::Powers`] to what was found about the data.
    pub fn with_powers(mut found: Option<Self>, powers: &[Difference]) -> Option<Self> {
        for difference in powers {
            let verdict = Verdict::of(!matches!(difference, Difference::Powers { on: false, .. }));
            let all = found.get_or_insert(Self {
                verdict,
                differences: Vec::new(),
            });
            if all.verdict != verdict && all.verdict != Verdict::Unknown {
                all.verdict = Verdict::Mixed;
            }
            all.differences.push(difference.clone());
        }
        found
    }

    /// What is true under both readings, from what each of them finds.
    pub(super) fn under_both(combined: Option<Self>, replaced: Option<Self>) -> Option<Self> {
        let verdict = match [&combined, &replaced].map(|found| Some(found.as_ref()?.verdict)) {
            [a, b] if a == b => a?,
            [None, Some(Verdict::Narrower)] | [Some(Verdict::Narrower), None] => Verdict::Narrower,
            _ => Verdict::Unknown,
        };
        let [combined, replaced] =
            [combined, replaced].map(|found| found.map_or_default(|found| found.differences));
        let under = |reading, only: &Difference| Difference::Under(reading, Box::new(only.clone()));
        let in_both = |one: &Difference| replaced.contains(one).then(|| one.clone());
        let first = combined
            .iter()
            .map(|one| in_both(one).unwrap_or_else(|| under(Reading::Combined, one)));
        let second = replaced.iter().filter(|one| !combined.contains(one));
        let second = second.map(|one| under(Reading::OwnReplaces, one));
        Some(Self {
            verdict,
            differences: first.chain(second).collect(),
        })
    }
}
