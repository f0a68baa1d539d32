//! Who sees what: each person's effective access, how two of them compare, and policies. Pure.
//!
//! `docs/access.md` states the model and what it assumes.

pub mod access_review;
mod audit;
mod bounds;
mod compare;
mod desks;
mod difference;
mod lint;
mod policy;
mod powers;
mod rows;
mod side;
mod truth;
mod unfilter;
mod view;
mod why;

pub use audit::{Path, PersonAccess, Question, TableAccess, TenantAudit, audit, audit_live};
pub use difference::{Comparison, Difference, Power, Rows, Verdict};
pub use lint::warnings;
pub use policy::{Breach, PolicyCheck, Unknowns};
pub use powers::Powers;
pub use side::{GrantKey, Side, Swap};
pub use truth::Truth;
pub use unfilter::{LostLimit, Peers};
pub use view::{Limits, Reading, TableView, View, Viewer};
pub use why::{Explanation, Reason, RowFit, Ticket, explain};

/// "a, b, c and 9 more", for messages about a crowd.
pub fn some_of<T: std::fmt::Display>(all: impl ExactSizeIterator<Item = T>) -> String {
    crate::model::first_of(3, all)
}
