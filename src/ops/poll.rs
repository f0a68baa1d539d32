//! Asks again and again, less and less often, until something ends or a deadline passes.

use std::time::Duration;

use tokio::time::Instant;

use crate::api::{Cancel, Error, Fault, Reader};

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A longer wait is announced.
const NOTICEABLE: Duration = Duration::from_secs(3);
/// A long wait outlasts an outage that would end any one request.
const FAILURES_IN_A_ROW: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Poller<'a> {
    until: Instant,
    cancel: &'a Cancel,
    reader: &'a Reader,
    /// As in "for loads to end".
    what: &'static str,
}

pub(crate) enum GaveUp {
    Deadline,
    /// The API cannot be asked, or the run was interrupted.
    Error(Error),
}

impl<'a> Poller<'a> {
    pub fn new(
        reader: &'a Reader,
        what: &'static str,
        deadline: Duration,
        cancel: &'a Cancel,
    ) -> Self {
        Self {
            until: Instant::now() + deadline,
            cancel,
            reader,
            what,
        }
    }

    pub fn time_left(self) -> Duration {
        self.until - Instant::now()
    }

    pub fn is_spent(self) -> bool {
        Instant::now() >= self.until
    }

    /// Calls `ask` until it has an answer, at least once and a last time at the deadline. Each pause
    /// is half the time so far, so an answer is never much later than the thing it waits for.
    pub async fn poll<T>(
        self,
        mut ask: impl AsyncFnMut() -> Result<Option<T>, Error>,
    ) -> Result<T, GaveUp> {
        let (start, mut failures, mut is_announced) = (Instant::now(), 0, false);
        loop {
            if !is_announced && start.elapsed() > NOTICEABLE {
                self.reader.announce_wait(&self.what, self.time_left());
                is_announced = true;
            }
            let pause = (start.elapsed() / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let next = tokio::time::sleep_until(self.until.min(Instant::now() + pause));
            let awoke = self.cancel.unless_set(next).await;
            awoke.ok_or(GaveUp::Error(Fault::Cancelled.into()))?;
            match ask().await {
                Ok(Some(answer)) => return Ok(answer),
                Ok(None) if self.is_spent() => return Err(GaveUp::Deadline),
                Ok(None) => failures = 0,
                Err(error) => {
                    failures += 1;
                    let is_final = matches!(error.fault, Fault::Refused(_));
                    if is_final || failures == FAILURES_IN_A_ROW || self.is_spent() {
                        return Err(GaveUp::Error(error));
                    }
                }
            }
        }
    }
}
