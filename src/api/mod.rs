//! The HorusBI REST API. Planning gets only a [`Reader`]; `docs/api-assumptions.md` lists what is
//! assumed of the server.
//!
//! A new endpoint is a type in `wire` and a method of [`Reader`] or [`Writer`].

mod address;
mod body;
mod cancel;
mod connect;
mod envelope;
mod error;
mod inspect;
mod loads;
mod numbers;
mod reader;
mod records;
mod redact;
mod request;
mod retry;
mod templates;
mod throttle;
mod transport;
mod wire;
mod writer;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

pub use address::{Address, DEFAULT_ADDRESS};
pub use cancel::Cancel;
pub use connect::NoConnection;
pub use error::{Error, Fault, Refusal};
pub use inspect::{Config, RawWrite};
pub use reader::Reader;
pub use records::*;
pub use writer::Writer;

use crate::model::{Secret, Secrets};

/// The token that the run was given.
#[derive(Clone, Debug)]
pub enum Token {
    /// The vendor's: it lists every tenant, with each one's own token.
    Client(Secret),
    Tenant(Secret),
}

impl Token {
    fn secret(&self) -> &Secret {
        let (Self::Client(secret) | Self::Tenant(secret)) = self;
        secret
    }
}

/// Tells the user of a wait: what it is for, as in "for the API", and the longest that it can take.
pub type OnWait = fn(&dyn Display, Duration);

#[derive(Clone, Debug)]
pub struct Options {
    pub address: Address,
    pub token: Token,
    /// Requests in flight, over the whole run.
    pub concurrency: usize,
    pub timeout: Duration,
    /// How long to try again while the API is failing, once it has answered.
    pub retry_for: Duration,
    pub on_wait: OnWait,
    /// Once it is set, reads stop waiting to be tried again.
    pub cancel: Cancel,
    /// What writes may carry, and what no message may.
    pub secrets: Secrets,
}

/// The run's one connection to the API. Its readers and writers share every limit.
#[derive(Clone)]
pub struct Api(Arc<transport::Transport>);

impl Api {
    pub fn new(options: Options) -> Result<Self, Error> {
        Ok(Self(Arc::new(transport::Transport::new(options)?)))
    }

    pub fn reader(&self) -> Reader {
        Reader(self.0.clone())
    }

    /// A writer that starts no request once `cancel` is set.
    pub fn writer(&self, cancel: Cancel) -> Writer {
        Writer::new(self.0.clone(), cancel)
    }
}
