//! The ways in which a request can be made to go wrong.

use std::str::FromStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::traffic::RequestInfo;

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
    /// A success whose list is empty, whatever there is to list.
    EmptyList,
    /// HTTP 200, and a body that never ends.
    Endless,
}

impl FromStr for Failure {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match (text, text.parse()) {
            ("drop", _) => Self::Drop,
            ("cut", _) => Self::CutBody,
            ("empty-list", _) => Self::EmptyList,
            ("endless", _) => Self::Endless,
            (_, Ok(429)) => Self::TooManyRequests { retry_after: 1 },
            (_, Ok(status @ 400..600)) => Self::Status(status),
            _ => {
                return Err(
                    "write an HTTP status from 400 to 599, drop, cut, empty-list or endless",
                );
            }
        })
    }
}

/// How much of a failing write takes effect.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Landing {
    /// None of it
    #[default]
    Nothing,
    /// All but its `tables`, so a desk is stored without the filter
    Part,
    /// All of it
    Whole,
}

/// A [`Failure`], test code or both, before or after a request takes effect.
pub struct Fault {
    pub(super) landing: Landing,
    pub(super) failure: Option<Failure>,
    pub(super) action: Option<Box<dyn FnOnce() + Send>>,
}

impl Fault {
    /// The request fails and changes nothing. A delay only puts it off.
    pub fn before(failure: Failure) -> Self {
        Self::new(Landing::Nothing, Some(failure))
    }

    /// The request takes effect without its `tables`, and then fails.
    pub fn partly(failure: Failure) -> Self {
        Self::new(Landing::Part, Some(failure))
    }

    /// The request takes effect, and then fails.
    pub fn after(failure: Failure) -> Self {
        Self::new(Landing::Whole, Some(failure))
    }

    /// The request takes effect, `action` runs, and only then is the true answer sent.
    pub fn run_after(action: impl FnOnce() + Send + 'static) -> Self {
        Self::new(Landing::Whole, None).running(action)
    }

    fn new(landing: Landing, failure: Option<Failure>) -> Self {
        Self {
            landing,
            failure,
            action: None,
        }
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

/// Which requests fail, and how. It is what the `--fail` flags of the `sandbox` command say.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Failures")]
#[group(requires = "failure")]
pub struct FaultRule {
    /// Fail requests in this way: an HTTP status, drop, cut, empty-list or endless
    #[arg(long = "fail", value_name = "HOW")]
    pub failure: Option<Failure>,
    /// Fail only this request, such as "POST /tenant/users" [default: any]
    #[arg(long = "fail-on", value_name = "REQUEST")]
    pub on: Option<String>,
    /// Answer this many of those requests before the first failure
    #[arg(long = "fail-after", value_name = "N", default_value_t = 0)]
    pub after: usize,
    /// Stop after this many failures [default: never]
    #[arg(long = "fail-times", value_name = "N")]
    pub times: Option<usize>,
    /// Stop this many milliseconds after the first failure [default: never]
    #[arg(long = "fail-for", value_name = "MS")]
    pub millis: Option<u64>,
    /// How much of a failing write is stored
    #[arg(
        long = "fail-storing",
        value_name = "HOW_MUCH",
        value_enum,
        default_value_t
    )]
    pub landing: Landing,
}

impl FaultRule {
    /// The hook to give to [`Handle::set_faults`](super::Handle::set_faults).
    pub fn hook(self) -> impl Fn(&RequestInfo) -> Option<Fault> + Send + Sync {
        let (seen, began) = (AtomicUsize::new(0), OnceLock::new());
        move |request| {
            if self
                .on
                .as_ref()
                .is_some_and(|on| *on != request.to_string())
            {
                return None;
            }
            let failed = seen.fetch_add(1, Relaxed).checked_sub(self.after)?;
            let lasted = began.get_or_init(Instant::now).elapsed();
            let is_over = self.times.is_some_and(|times| failed >= times)
                || self
                    .millis
                    .is_some_and(|millis| lasted.as_millis() >= millis.into());
            let failure = self.failure.clone().filter(|_| !is_over)?;
            Some(Fault::new(self.landing, Some(failure)))
        }
    }
}
