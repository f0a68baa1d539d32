//! Access as code for HorusBI. `docs/contributing.md` says how the modules fit together.

pub mod access;
pub mod api;
pub mod apply;
pub mod cli;
pub mod doctor;
pub mod history;
pub mod manifest;
pub mod model;
pub mod observe;
pub mod ops;
pub mod plan;
pub mod pull;
pub mod receipts;
pub mod render;
pub mod sandbox;
pub mod survey;
pub mod upgrade;
