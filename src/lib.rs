//! Access as code for HorusBI. `docs/architecture.md` says how the modules fit together.

pub mod manifest;
pub mod access;
pub mod model;
pub mod sandbox;
pub mod plan;
