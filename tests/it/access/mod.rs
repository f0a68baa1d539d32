//! Who sees what: the access report, its warnings, policies and `access`.

mod audit;
mod desk_tables;
mod policies;
mod policy_guards;
mod policy_values;
mod readings;
mod report;
mod unfilter;
mod warnings;
