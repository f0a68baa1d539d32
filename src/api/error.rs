//! Why a request failed, in words that are safe to show, and whether it may have taken effect.

use std::fmt::{self, Display};
use std::time::Duration;

use super::body::MOST_MEGABYTES;
use super::connect::NoConnection;
use crate::model::{Diagnostic, Message, Missing, SecretRef, Unsendable};

const CHECK_ADDRESS: &str = "check --api-url or HORUS_API_URL, which must end in /v1";
const CHECK_CLIENT_TOKEN: &str = "HORUS_CLIENT_TOKEN must hold the Client Token, from the tab Desenvolvedor of your Cliente in the console; one tenant's token goes in HORUS_TENANT_TOKEN";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    NoConnection(#[from] NoConnection),
    #[error("no answer within {} s", .0.as_secs_f64())]
    Timeout(Duration),
    #[error("the connection closed before the answer was complete")]
    Cut,
    #[error("the answer was a redirect (HTTP {0}), which is never followed")]
    Redirect(u16),
    #[error("the answer was a web page (HTTP {0}), not the API's JSON")]
    WebPage(u16),
    #[error("the answer (HTTP {status}) cannot be read: {why}")]
    Unreadable { status: u16, why: String },
    /// Well-formed JSON, which would be the same if it were asked for again.
    #[error("the answer (HTTP {status}) cannot be read: {why}")]
    Misshapen { status: u16, why: String },
    #[error("the answer is longer than the limit of {MOST_MEGABYTES} MB")]
    TooLong,
    #[error("the token was refused ({0})")]
    TokenRefused(Refusal),
    #[error("the API keeps asking for fewer requests (HTTP 429)")]
    RateLimited,
    #[error("the tenant has no seat left ({0})")]
    NoSeat(Refusal),
    #[error("the API failed ({0})")]
    Server(Refusal),
    #[error("the API refused ({0})")]
    Refused(Refusal),
    #[error("{0}")]
    Inconsistent(String),
    #[error(transparent)]
    Unsendable(#[from] Unsendable),
    #[error("{}", .1.explain(.0).message)]
    Secret(SecretRef, Missing),
    #[error("the run was interrupted")]
    Cancelled,
}

/// What the API said, without anything that echoes a secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub status: u16,
    pub code: Option<String>,
    pub message: Option<String>,
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP {}", self.status)?;
        if let Some(code) = &self.code {
            write!(f, ", {code}")?;
        }
        match &self.message {
            Some(message) => write!(f, ": {message}"),
            None => Ok(()),
        }
    }
}

impl Fault {
    /// Whether the same request may fare better in a moment.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::NoConnection(cause) => cause.is_transient(),
            Self::RateLimited | Self::Timeout(_) | Self::Cut | Self::Server(_) => true,
            Self::WebPage(status) | Self::Unreadable { status, .. } => !(400..500).contains(status),
            Self::Redirect(_) | Self::Misshapen { .. } | Self::TooLong => false,
            Self::TokenRefused(_) | Self::NoSeat(_) | Self::Refused(_) => false,
            Self::Inconsistent(_) | Self::Unsendable(_) | Self::Secret(..) | Self::Cancelled => {
                false
            }
        }
    }

    /// Whether it is what a wrong address or proxy gives.
    pub(super) fn suggests_wrong_address(&self) -> bool {
        match self {
            Self::WebPage(status) | Self::Unreadable { status, .. } => *status < 500,
            other => matches!(other, Self::NoConnection(_)),
        }
    }

    /// Whether the request may have reached the server. If so, it may have taken effect whatever
    /// the answer says: a write can be stored, in whole or in part, and then be refused.
    pub(super) fn may_have_arrived(&self) -> bool {
        !matches!(
            self,
            Self::NoConnection(_)
                | Self::Inconsistent(_)
                | Self::Unsendable(_)
                | Self::Secret(..)
                | Self::Cancelled
        )
    }

    fn code_and_hint(&self) -> (&'static str, String) {
        let (code, hint) = match self {
            Self::NoConnection(cause) => cause.code_and_hint(),
            Self::Timeout(_) => (
                "api-timeout",
                "run again, with a longer --timeout if this repeats",
            ),
            Self::Cut | Self::Server(_) | Self::Inconsistent(_) => ("api-failed", "run again"),
            Self::WebPage(500..) => ("api-failed", "run again"),
            Self::Redirect(_) => ("api-redirect", CHECK_ADDRESS),
            Self::WebPage(_) | Self::Unreadable { .. } => ("api-unreadable", CHECK_ADDRESS),
            Self::Misshapen { .. } | Self::TooLong => (
                "api-unreadable",
                "check the API address; if it is right, tell HorusBI support about this answer",
            ),
            Self::TokenRefused(_) => (
                "token-refused",
                "check HORUS_CLIENT_TOKEN or HORUS_TENANT_TOKEN, and that the tenant is active",
            ),
            Self::RateLimited => ("api-rate-limit", "run again later, or lower --concurrency"),
            Self::NoSeat(_) => ("no-seat", "remove someone, or ask HorusBI for more seats"),
            Self::Refused(_) => ("api-refused", "fix the cause, then run again"),
            Self::Unsendable(_) => ("unsendable", "run plan to see what changed in the tenant"),
            Self::Cancelled => ("interrupted", "run again to finish"),
            Self::Secret(secret, missing) => {
                let explained = missing.explain(secret);
                return (explained.code, explained.hint.unwrap_or_default());
            }
        };
        (code, hint.to_owned())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub fault: Fault,
    /// Method and path, where a request was made.
    pub request: Option<String>,
    /// The request was a write, and it may have happened, in whole or in part.
    pub may_have_happened: bool,
    /// It was not sent again, because only a read can tell whether that is safe.
    pub(super) awaits_read: bool,
}

impl Error {
    /// Whether it is the list of a tenant's users that cannot be read.
    pub fn is_of_users(&self) -> bool {
        self.request.as_deref() == Some("GET /tenant/users")
    }

    /// The API's own code for a refusal.
    pub fn code(&self) -> Option<&str> {
        match &self.fault {
            Fault::Refused(refusal) => refusal.code.as_deref(),
            _ => None,
        }
    }

    /// Whether the server answered HTTP 404 to `request`, as in `GET /tenant`.
    pub fn is_not_found(&self, request: &str) -> bool {
        let status = match &self.fault {
            Fault::Refused(Refusal { status, .. })
            | Fault::WebPage(status)
            | Fault::Unreadable { status, .. }
            | Fault::Misshapen { status, .. } => *status,
            _ => return false,
        };
        status == 404 && self.request.as_deref() == Some(request)
    }

    /// The problem of failing to do `what`, as in "read the users of tenant 1234".
    pub fn cannot(&self, what: impl Into<Message>) -> Diagnostic {
        let request = self.request.as_deref().unwrap_or_default();
        // Every run starts with one of these two, which any real server has.
        let is_first = ["GET /tenants", "GET /tenant"].contains(&request);
        let (code, hint) = match &self.fault {
            Fault::TokenRefused(_) | Fault::Refused(Refusal { status: 403, .. })
                if request == "GET /tenants" =>
            {
                ("token-refused", CHECK_CLIENT_TOKEN.to_owned())
            }
            Fault::Refused(Refusal { status: 404, .. })
                if is_first && self.code() != Some("TENANT_NOT_FOUND") =>
            {
                ("api-unreadable", CHECK_ADDRESS.to_owned())
            }
            fault => fault.code_and_hint(),
        };
        Diagnostic::new(code, ("cannot ", what, format!(": {self}"))).hint(hint)
    }

    /// The same error without the server's own words, which may name a customer or a person.
    pub fn anonymous(mut self) -> Self {
        if let Fault::TokenRefused(refusal)
        | Fault::NoSeat(refusal)
        | Fault::Server(refusal)
        | Fault::Refused(refusal) = &mut self.fault
        {
            refusal.message = None;
        }
        self
    }
}

impl<F: Into<Fault>> From<F> for Error {
    fn from(fault: F) -> Self {
        Self {
            fault: fault.into(),
            request: None,
            may_have_happened: false,
            awaits_read: false,
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(request) = &self.request {
            write!(f, "{request}: ")?;
        }
        write!(f, "{}", self.fault)?;
        if self.may_have_happened {
            f.write_str("; the write may have happened")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
