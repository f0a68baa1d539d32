//! The words that every other module shares. No I/O, and no knowledge of the API's wire format.

mod by_id;
mod catalogue;
mod desired;
mod diagnostic;
mod digest;
mod filter;
mod grant;
mod id;
mod life;
mod live;
mod name;
mod pattern;
mod policy;
mod risk;
mod secret;
mod state;
mod write;

pub use by_id::*;
pub use catalogue::*;
pub use desired::*;
pub use diagnostic::*;
pub use digest::*;
pub use filter::*;
pub use grant::*;
pub use id::*;
pub use life::*;
pub use live::*;
pub use name::*;
pub use pattern::*;
pub use policy::*;
pub use risk::*;
pub use secret::*;
pub use state::*;
pub use write::*;
