//! Slows the whole run after a 429, and lets it speed up again.
//!
//! The API states no limit, so it is estimated from what the server accepted in the last second.
//! As in TCP's CUBIC, the pace starts just under the estimate, lingers near it, then climbs.
//! The limit may be on requests in flight instead, so those are halved too, and regain one a second.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

const SECOND: Duration = Duration::from_secs(1);
/// Requests a second. A first 429 halves this, unless the server is seen to accept more.
const FIRST_GUESS: f64 = 200.0;
const SLOWEST: f64 = 4.0;
/// How far under the estimate the pace starts, and the seconds that it takes to reach it.
const MARGIN: f64 = 0.08;
const CLIMB: f64 = 10.0;

pub(super) struct Throttle {
    pacing: Mutex<Pacing>,
    /// Requests wait here in order, so that a change of pace reaches all of them.
    queue: tokio::sync::Mutex<()>,
    landed: Notify,
}

struct Pacing {
    concurrency: usize,
    in_flight: usize,
    accepted: VecDeque<Instant>,
    limit: Option<Limit>,
}

/// One request's place among those in flight.
pub(super) struct Turn<'a>(&'a Throttle);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.pacing().in_flight -= 1;
        self.0.landed.notify_one();
    }
}

#[derive(Clone, Copy)]
struct Limit {
    per_second: f64,
    in_flight: usize,
    learned: Instant,
    resumed: Instant,
    next: Instant,
}

impl Limit {
    fn pace(&self, now: Instant) -> f64 {
        let progress = now.duration_since(self.resumed).as_secs_f64() / CLIMB - 1.0;
        self.per_second * (1.0 + MARGIN * progress.powi(3))
    }
}

impl Throttle {
    pub fn new(concurrency: usize) -> Self {
        Self {
            pacing: Mutex::new(Pacing::new(concurrency)),
            queue: tokio::sync::Mutex::default(),
            landed: Notify::new(),
        }
    }

    /// Returns when the next request may start, or when `obstacle` gives a reason not to send it.
    pub async fn turn<E>(&self, obstacle: impl Fn() -> Option<E>) -> Result<Turn<'_>, E> {
        let _place = self.queue.lock().await;
        loop {
            if let Some(obstacle) = obstacle() {
                return Err(obstacle);
            }
            let wait = self.pacing().admit(Instant::now());
            match wait {
                Some(Wait::Room) => self.landed.notified().await,
                Some(Wait::Until(time)) => sleep_until(time).await,
                None => return Ok(Turn(self)),
            }
        }
    }

    /// Returns once every request is being held back because the API asked for a pause.
    pub async fn until_paused(&self) {
        let is_paused = |limit: Limit| limit.resumed > Instant::now();
        while !self.pacing().limit.is_some_and(is_paused) {
            sleep(SECOND / 10).await;
        }
    }

    pub fn accepted(&self) {
        let now = Instant::now();
        let mut pacing = self.pacing();
        pacing.forget_before(now);
        pacing.accepted.push_back(now);
    }

    /// A request that started at `sent` got a 429, and was asked to `wait`.
    pub fn refused(&self, sent: Instant, wait: Duration) {
        self.pacing().refuse(sent, Instant::now(), wait);
    }

    fn pacing(&self) -> MutexGuard<'_, Pacing> {
        self.pacing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

enum Wait {
    Room,
    Until(Instant),
}

impl Pacing {
    fn new(concurrency: usize) -> Self {
        Self {
            concurrency,
            in_flight: 0,
            accepted: VecDeque::new(),
            limit: None,
        }
    }

    /// Counts a request in, or says what it waits for.
    fn admit(&mut self, now: Instant) -> Option<Wait> {
        if self.in_flight >= self.most_in_flight(now) {
            return Some(Wait::Room);
        }
        let wait = self.start(now).map(Wait::Until);
        self.in_flight += usize::from(wait.is_none());
        wait
    }

    fn most_in_flight(&self, now: Instant) -> usize {
        self.limit.map_or(self.concurrency, |limit| {
            let regained = now.duration_since(limit.resumed).as_secs() as usize;
            self.concurrency.min(limit.in_flight + regained)
        })
    }

    /// Takes the next start, or says when it comes.
    fn start(&mut self, now: Instant) -> Option<Instant> {
        let limit = self.limit.as_mut()?;
        if now < limit.next {
            return Some(limit.next);
        }
        // Counting from the planned start keeps late timers from slowing the pace.
        let gap = SECOND.div_f64(limit.pace(now));
        limit.next = (limit.next + gap).max(now);
        None
    }

    fn refuse(&mut self, sent: Instant, now: Instant, wait: Duration) {
        self.forget_before(now);
        let (per_second, in_flight, learned) = match self.limit {
            // Requests that were in flight together hit the same limit, so it is lowered only once.
            Some(limit) if sent <= limit.learned => {
                (limit.per_second, limit.in_flight, limit.learned)
            }
            known => {
                let pace = known.map_or(FIRST_GUESS, |limit| limit.pace(now).min(FIRST_GUESS));
                let accepted = self.accepted.len() as f64;
                let in_flight = self.most_in_flight(now).div_ceil(2);
                (accepted.max(pace / 2.0).max(SLOWEST), in_flight, now)
            }
        };
        let resumed = (now + wait).max(self.limit.map_or(now, |limit| limit.resumed));
        self.limit = Some(Limit {
            per_second,
            in_flight,
            learned,
            resumed,
            next: resumed,
        });
    }

    fn forget_before(&mut self, now: Instant) {
        let old = self.accepted.partition_point(|at| *at + SECOND < now);
        self.accepted.drain(..old);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The simulated seconds that 1,000 requests take against a bucket of `burst` that refills at
    /// 50 a second, and how many are refused.
    fn simulate(burst: f64) -> (f64, u32) {
        let (mut pacing, start) = (Pacing::new(16), Instant::now());
        let (mut now, mut filled, mut tokens) = (start, start, burst);
        let (mut done, mut refused) = (0, 0);
        while done < 1000 {
            now += Duration::from_millis(3);
            while let Some(until) = pacing.start(now) {
                now = until;
            }
            tokens = burst.min(tokens + 50.0 * (now - filled).as_secs_f64());
            filled = now;
            if tokens >= 1.0 {
                (tokens, done) = (tokens - 1.0, done + 1);
                pacing.accepted.push_back(now);
            } else {
                refused += 1;
                pacing.refuse(now, now, SECOND);
            }
        }
        ((now - start).as_secs_f64(), refused)
    }

    #[test]
    fn the_pace_settles_near_the_limit_whatever_the_burst() {
        for burst in [2.0, 10.0, 50.0] {
            let (seconds, refused) = simulate(burst);
            assert!(
                seconds < 26.0 && refused < 8,
                "{burst}: {seconds} s, {refused}"
            );
        }
    }

    #[test]
    fn the_pace_recovers_once_refusals_stop() {
        let (mut pacing, now) = (Pacing::new(16), Instant::now());
        pacing.refuse(now, now, SECOND);
        let limit = pacing.limit.unwrap();
        assert_eq!(pacing.start(now), Some(now + SECOND));
        assert!(limit.pace(now + 60 * SECOND) > 5.0 * limit.pace(now));
        let in_flight = [1, 3, 60].map(|seconds| pacing.most_in_flight(now + seconds * SECOND));
        assert_eq!(in_flight, [8, 10, 16]);
    }
}
