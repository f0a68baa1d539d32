//! The one place that tries again, and that gives up early on a server that is down.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};

use super::error::{Error, Fault};

/// Nine attempts in three to six seconds: with one request in ten failing, one in a billion is lost.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_jitter()
    .with_min_delay(Duration::from_millis(25))
    .with_max_delay(Duration::from_secs(1))
    .with_max_times(8);

/// After this long with nothing but failures, each request gets one attempt until one succeeds.
const PATIENCE: Duration = Duration::from_secs(6);

/// How the server has fared over the whole run.
#[derive(Default)]
pub(super) struct Retries(Mutex<Outage>);

#[derive(Default)]
struct Outage {
    since: Option<Instant>,
    timeouts: usize,
}

impl Retries {
    /// Repeats `attempt` while its fault is a passing one that `safe` accepts. The attempt is told
    /// whether an earlier one may have happened, and so is the final error.
    pub async fn run<T, F: Future<Output = Result<T, Error>>>(
        &self,
        attempt: impl Fn(bool) -> F,
        safe: impl Fn(&Error) -> bool,
    ) -> Result<T, Error> {
        let doubt = AtomicBool::new(false);
        let result = (|| attempt(doubt.load(Relaxed)))
            .retry(BACKOFF)
            .when(|error| error.fault.is_passing() && safe(error) && !self.is_down())
            .notify(|error, pause| {
                doubt.fetch_or(error.may_have_happened, Relaxed);
                tracing::debug!("{error}; trying again in {} ms", pause.as_millis());
            })
            .await;
        result.map_err(|mut error| {
            error.may_have_happened |= doubt.load(Relaxed);
            error
        })
    }

    pub fn record(&self, fault: Option<&Fault>) {
        let mut outage = self.outage();
        match fault {
            Some(fault) if fault.is_passing() && *fault != Fault::RateLimited => {
                outage.since.get_or_insert_with(Instant::now);
                outage.timeouts += usize::from(matches!(fault, Fault::Timeout(_)));
            }
            _ => *outage = Outage::default(),
        }
    }

    /// Timeouts since the last answer. Each costs its full wait, so they are not risked for ever.
    pub fn timeouts(&self) -> usize {
        self.outage().timeouts
    }

    fn is_down(&self) -> bool {
        let since = self.outage().since;
        since.is_some_and(|since| since.elapsed() > PATIENCE)
    }

    fn outage(&self) -> MutexGuard<'_, Outage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
