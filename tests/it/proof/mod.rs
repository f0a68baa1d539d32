//! The promises about access, on seeded random tenants. `docs/contributing.md` says what is checked.
#![allow(clippy::print_stdout, reason = "each proof prints what it measured")]

mod bounds;
pub mod cases;
mod console_edits;
mod every_key;
mod in_memory;
mod manifest;
mod ordinary;
mod over_http;
mod review;
mod safeguards;
mod simulate;
pub mod strategies;
