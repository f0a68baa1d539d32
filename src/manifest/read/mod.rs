//! Turns trees into typed values, with one file for each part of a manifest.

mod datamart;
mod grant;
mod holder;
mod policy;
mod reader;
mod root;
mod tenant;
mod value;

pub use self::datamart::datamarts_can_express;
pub use self::policy::{PolicyParts, Waiver, read_policy, read_tenant_globs, read_waivers};
pub use self::reader::{TreeReader, is_deleted};
pub use self::root::{read_allow, read_settings};
pub use self::tenant::read_tenant;
pub use self::value::MASK;
