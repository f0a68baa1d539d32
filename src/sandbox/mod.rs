//! A stand-in for the HorusBI API, served over real HTTP on loopback. See `docs/sandbox.md`.
//!
//! It is written from the vendor's pages and imports nothing from the rest of the crate, so that
//! a misreading of the API in the client cannot cancel out here.

mod api;
mod console;
mod faults;
mod handle;
mod http;
mod lag;
mod options;
pub mod product;
mod server;
pub mod snapshot;
mod state;
mod store;
mod traffic;

pub use faults::{Failure, Fault, FaultRule, Landing};
pub use handle::{Handle, Step};
pub use options::{Flaw, Forms, GrantForm, Omissions, Options, Quirk};
pub use server::{Error, Sandbox};
pub use snapshot::Snapshot;
pub use traffic::RequestInfo;
