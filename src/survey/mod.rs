//! Reads the fleet, and plans or questions it. It holds only a reader, so it cannot write.

pub mod access_review;
pub mod audit;
mod fleet;
pub mod import;
mod leavers;
mod matching;
pub mod past;
pub mod products;
mod recording;
pub mod snapshot;
mod surveyor;
pub mod why;

pub use fleet::{LiveFleet, TenantPatterns};
pub use leavers::{Leavers, Unmanaged};
pub use surveyor::{Found, NO_PROGRESS, OnProgress, Selection, Survey, SurveyOptions, Surveyor};
