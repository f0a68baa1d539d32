//! `apply` against a failing network and every form of the API, with nothing lost or leaked.

#![allow(
    clippy::print_stdout,
    reason = "a failing loop shows which of its cases it was at"
)]

mod announced;
mod faults;
mod filters;
mod forms;
mod grants;
mod grants_shown;
pub mod interruption;
mod lag;
mod leaks;
mod old_rights;
mod outages;
mod random;
mod receipts;
mod refusals;
mod replies;
mod replies_settings;
mod requests;
pub mod scenario;
mod tokens;
mod traps_people;
mod traps_settings;
mod traps_tenants;
mod values;
