//! The one place that tries a request again, and that decides when to give up.
//!
//! A request is tried for as long as `Options::retry_for` says. When everything fails, that time
//! counts from the first failure of all, so a run with many requests left still ends on time.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use foldhash::HashMap;
use tokio::time::{Instant, sleep_until};

use super::error::{Error, Fault};
use super::{Cancel, OnWait};

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_jitter()
    .with_min_delay(Duration::from_millis(25))
    .with_max_delay(Duration::from_secs(3))
    .without_max_times();

/// The time for retries where a long wait is unlikely to help: the API has never answered, or the
/// same endpoint has already used up the full time.
const SHORT_LIMIT: Duration = Duration::from_secs(5);
/// The time where the API has never answered, and the failure is one that a wrong address gives.
/// It is enough for a server on this machine that is just starting.
const SHORTEST_LIMIT: Duration = Duration::from_millis(500);

/// A longer wait is announced.
const NOTICEABLE: Duration = Duration::from_secs(3);
/// Many requests wait together, and one line speaks for all of them for this long.
const QUIET: Duration = Duration::from_secs(30);

/// After Ctrl-C a request still gets this long, so that one blip does not lose a read-back.
const GRACE: Duration = Duration::from_secs(1);

/// When this many more requests fail after the time is up, the rest fail unsent for a while.
const LAST_CHANCES: usize = 8;
const REST: Duration = Duration::from_secs(10);

pub(super) struct Retries {
    limit: Duration,
    on_wait: OnWait,
    health: Mutex<Health>,
}

/// How the API has fared over the whole run.
#[derive(Default)]
struct Health {
    has_answered: bool,
    outage: Option<Outage>,
    endpoints: HashMap<String, Endpoint>,
    quiet_until: Option<Instant>,
}

/// A time in which every request has failed.
struct Outage {
    ends: Instant,
    late_failures: usize,
    latest: (Instant, Fault),
}

#[derive(Default)]
struct Endpoint {
    last_answer: Option<Instant>,
    was_given_up: bool,
}

impl Health {
    /// `request` is a method and a path. Paths that differ only in an id are one endpoint.
    fn endpoint(&mut self, request: &str) -> &mut Endpoint {
        let key = request.replace(|c: char| c.is_ascii_digit(), "");
        self.endpoints.entry(key).or_default()
    }
}

impl Retries {
    pub fn new(limit: Duration, on_wait: OnWait) -> Self {
        Self {
            limit,
            on_wait,
            health: Mutex::default(),
        }
    }

    /// Repeats `attempt` while its fault is a transient one that `is_safe` accepts. The attempt is
    /// told whether an earlier one may have happened, and so is the final error.
    pub async fn run<T, F: Future<Output = Result<T, Error>>>(
        &self,
        cancel: &Cancel,
        attempt: impl Fn(bool) -> F,
        is_safe: impl Fn(&Error) -> bool,
    ) -> Result<T, Error> {
        let (mut pauses, mut first_failure) = (BACKOFF.build(), None);
        let mut may_have_happened = false;
        loop {
            let mut error = match attempt(may_have_happened).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            may_have_happened |= error.may_have_happened;
            error.may_have_happened = may_have_happened;
            if !error.fault.is_transient() || !is_safe(&error) {
                return Err(error);
            }

            let now = Instant::now();
            let since = *first_failure.get_or_insert(now);
            let Some(deadline) = self.deadline(&error, since, now) else {
                return Err(error);
            };
            let next = deadline.min(now + pauses.next().unwrap_or(NOTICEABLE));
            tracing::debug!("{error}; trying again in {} ms", (next - now).as_millis());
            if next > since + NOTICEABLE && !cancel.is_set() {
                self.announce(&format_args!("for the API ({error})"), deadline - now);
            }
            if cancel.unless_set(sleep_until(next)).await.is_none() {
                if next > since + GRACE {
                    error.fault = Fault::Cancelled;
                    return Err(error);
                }
                sleep_until(next).await;
            }
        }
    }

    /// When to give up on a request that first failed at `since`; `None` if that is now.
    fn deadline(&self, error: &Error, mut since: Instant, now: Instant) -> Option<Instant> {
        let mut health = self.health();
        let outage_ends = health.outage.as_ref().map(|outage| outage.ends);
        let has_answered = health.has_answered;
        let endpoint = health.endpoint(error.request.as_deref().unwrap_or_default());
        // A rate limit that lets others through is a queue, and this request's turn will come.
        if let (Fault::RateLimited, Some(answer)) = (&error.fault, endpoint.last_answer) {
            since = since.max(answer);
        }
        let own = match !has_answered && error.fault.suggests_wrong_address() {
            true => since + SHORTEST_LIMIT,
            false => since + self.limit(has_answered && !endpoint.was_given_up),
        };
        let deadline = outage_ends.map_or(own, |ends| ends.min(own));
        endpoint.was_given_up |= deadline <= now;
        (deadline > now).then_some(deadline)
    }

    fn limit(&self, is_full: bool) -> Duration {
        match is_full {
            true => self.limit,
            false => self.limit.min(SHORT_LIMIT),
        }
    }

    /// Notes how an attempt at `request` has ended, and whether it was the first.
    pub fn record(&self, request: &str, is_first: bool, fault: Option<&Fault>) {
        let (mut health, now) = (self.health(), Instant::now());
        let Some(fault) = fault.filter(|fault| fault.is_transient()) else {
            health.has_answered = true;
            health.outage = None;
            health.endpoint(request).last_answer = Some(now);
            return;
        };
        health.has_answered |= *fault == Fault::RateLimited;
        let ends = now + self.limit(health.has_answered);
        let (ends, earlier) = match &health.outage {
            Some(outage) => (outage.ends, outage.late_failures),
            None => (ends, 0),
        };
        // The last attempts of the requests that waited say nothing about other requests. A
        // timeout counts all the same, because each further one costs its whole time.
        let is_late = now > ends && (is_first || matches!(fault, Fault::Timeout(_)));
        health.outage = Some(Outage {
            ends,
            late_failures: earlier + usize::from(is_late),
            latest: (now, fault.clone()),
        });
    }

    /// The fault to report in place of sending a request, while the API is taken to be down.
    pub fn if_down(&self) -> Option<Fault> {
        let health = self.health();
        let outage = health.outage.as_ref()?;
        let (at, fault) = &outage.latest;
        (outage.late_failures >= LAST_CHANCES && at.elapsed() < REST).then(|| fault.clone())
    }

    /// How much of a pause that the API `asked` for the run takes. It is announced if it is long.
    pub fn accept_pause(&self, asked: Duration) -> Duration {
        let ends = self.health().outage.as_ref().map(|outage| outage.ends);
        let pause = asked.min(ends.map_or(self.limit, |ends| ends - Instant::now()));
        if pause > NOTICEABLE {
            self.announce(&"because the API asks for a pause", pause);
        }
        pause
    }

    pub fn announce(&self, what: &dyn fmt::Display, limit: Duration) {
        let (mut health, now) = (self.health(), Instant::now());
        if health.quiet_until.is_none_or(|until| until <= now) {
            health.quiet_until = Some(now + QUIET.min(limit));
            drop(health);
            (self.on_wait)(what, limit);
        }
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Duration = Duration::from_mins(2);

    /// The seconds for which a request that fails now is tried, or `None` if it is not.
    fn seconds_left(retries: &Retries, request: &str, after: Duration) -> Option<u64> {
        let mut error = Error::from(Fault::Cut);
        error.request = Some(request.to_owned());
        let since = Instant::now();
        let deadline = retries.deadline(&error, since, since + after)?;
        Some((deadline - since).as_secs())
    }

    #[test]
    fn the_full_time_needs_an_answer_first_and_is_spent_once_on_an_endpoint() {
        let retries = Retries::new(LIMIT, |_, _| ());
        let left = |request, after| seconds_left(&retries, request, after);
        assert_eq!(left("GET /tenants", Duration::ZERO), Some(5));
        retries.record("GET /tenants", true, None);
        assert_eq!(left("GET /a/1", LIMIT - GRACE), Some(120));
        assert_eq!(left("GET /a/1", LIMIT), None);
        assert_eq!(left("GET /a/2", Duration::ZERO), Some(5));
        assert_eq!(left("GET /b", Duration::ZERO), Some(120));
    }
}
