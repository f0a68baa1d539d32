//! The ways in which a test can make one request go wrong.

use std::time::Duration;

/// What the client gets in place of the API's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// A JSON error with this HTTP status.
    Status(u16),
    /// HTTP 429, with `Retry-After` in seconds.
    TooManyRequests { retry_after: u32 },
    /// A proxy's HTML page with this HTTP status.
    Html(u16),
    /// HTTP 200, and a connection that closes half-way through the body.
    CutBody,
    /// A connection that closes with no answer.
    Drop,
    /// HTTP 307 to `/v1/moved` on the sandbox, where the log shows a client that follows it.
    Redirect,
    /// The true answer, late. The request takes effect even if the client has given up.
    Delay(Duration),
    /// HTTP 401.
    RefusedToken,
}

/// A [`Failure`], test code or both, before or after a request takes effect.
pub struct Fault {
    pub(super) after_effect: bool,
    pub(super) failure: Option<Failure>,
    pub(super) action: Option<Box<dyn FnOnce() + Send>>,
}

impl Fault {
    /// The request fails and changes nothing. A delay only puts it off.
    pub fn before(failure: Failure) -> Self {
        Self {
            after_effect: false,
            failure: Some(failure),
            action: None,
        }
    }

    /// The request takes effect and its answer is lost.
    pub fn after(failure: Failure) -> Self {
        Self {
            after_effect: true,
            failure: Some(failure),
            action: None,
        }
    }

    /// The request takes effect, `action` runs, and only then is the true answer sent.
    pub fn run_after(action: impl FnOnce() + Send + 'static) -> Self {
        Self {
            after_effect: true,
            failure: None,
            action: None,
        }
        .running(action)
    }

    /// Also runs `action` just before the fault strikes. It may block, and may use the sandbox.
    #[must_use]
    pub fn running(self, action: impl FnOnce() + Send + 'static) -> Self {
        Self {
            action: Some(Box::new(action)),
            ..self
        }
    }
}
