//! What people do to a live tenant besides applying manifests: loads, status and login links.

pub(crate) mod load;
mod login;
pub(crate) mod poll;
pub(crate) mod status;

pub use load::{LoadRequest, Loader};
pub use login::{Landing, login_url};
pub use status::health;
