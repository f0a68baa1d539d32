//! The one test binary. Tests run the real program against the sandbox over loopback HTTP.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod sandbox;

mod access;
mod access_review;
mod catalogue;
mod console_edits;
mod doctor;
mod history;
mod import;
mod init;
mod leavers;
mod manifest;
mod operations;
mod project;
mod proof;
mod pull;
mod pull_requests;
mod reconcile;
#[cfg(unix)]
mod resilience;
pub mod support;
