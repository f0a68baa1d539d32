//! The one test binary. Tests run the real program against the sandbox over loopback HTTP.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod sandbox;

mod import;
mod init;
mod life;
mod manifest;
mod project;
mod proof;
mod reconcile;
#[cfg(unix)]
mod resilience;
mod review;
pub mod support;
mod who;
