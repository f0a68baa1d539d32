//! A tenant's life beyond its manifest: its condition, its loads and its template upgrades.

mod condition;
mod load;
mod upgrade;

pub use condition::*;
pub use load::*;
pub use upgrade::*;
