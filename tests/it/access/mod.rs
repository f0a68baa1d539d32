//! Who sees what: the access report, its warnings, policies and `access`.

mod audit;
mod desk_tables;
mod policies;
mod readings;
mod report;
mod unfilter;
mod warnings;
