//! `plan` and `apply` from the outside: what the manifests own, what holds a tenant, what stops it.

mod command_line;
mod identity;
mod ownership;
mod people;
mod problems;
mod retail;
mod risks;
mod slips;
mod tenants;
pub mod waiting;
