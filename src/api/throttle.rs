//! Slows the whole run after a 429, and lets it speed up again.
//!
//! The API states no limit, so it is estimated from what the server accepted in the last second.
//! As in TCP's CUBIC, the pace starts just under the estimate, lingers near it, then climbs.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const SECOND: Duration = Duration::from_secs(1);
/// Requests a second. A first 429 halves this, unless the server is seen to accept more.
const FIRST_GUESS: f64 = 200.0;
const SLOWEST: f64 = 4.0;
/// How far under the estimate the pace starts, and the seconds that it takes to reach it.
const MARGIN: f64 = 0.08;
const CLIMB: f64 = 10.0;

#[derive(Default)]
pub(super) struct Throttle {
    state: Mutex<State>,
    /// Requests wait here in order, so that a change of pace reaches all of them.
    queue: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    accepted: VecDeque<Instant>,
    limit: Option<Limit>,
}

#[derive(Clone, Copy)]
struct Limit {
    per_second: f64,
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
    /// Returns when the next request may start.
    pub async fn turn(&self) {
        let _place = self.queue.lock().await;
        loop {
            let wait = self.state().start(Instant::now());
            match wait {
                Some(until) => sleep_until(until).await,
                None => return,
            }
        }
    }

    pub fn accepted(&self) {
        let now = Instant::now();
        let mut state = self.state();
        state.forget_before(now);
        state.accepted.push_back(now);
    }

    /// A request that started at `sent` got a 429, and was asked to `wait`.
    pub fn refused(&self, sent: Instant, wait: Duration) {
        self.state().refuse(sent, Instant::now(), wait);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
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
        let (per_second, learned) = match self.limit {
            // The requests that were in flight together tell of one limit, not of several.
            Some(limit) if sent <= limit.learned => (limit.per_second, limit.learned),
            known => {
                let pace = known.map_or(FIRST_GUESS, |limit| limit.pace(now).min(FIRST_GUESS));
                let accepted = self.accepted.len() as f64;
                (accepted.max(pace / 2.0).max(SLOWEST), now)
            }
        };
        let resumed = (now + wait).max(self.limit.map_or(now, |limit| limit.resumed));
        self.limit = Some(Limit {
            per_second,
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
        let (mut state, start) = (State::default(), Instant::now());
        let (mut now, mut filled, mut tokens) = (start, start, burst);
        let (mut done, mut refused) = (0, 0);
        while done < 1000 {
            now += Duration::from_millis(3);
            while let Some(until) = state.start(now) {
                now = until;
            }
            tokens = burst.min(tokens + 50.0 * (now - filled).as_secs_f64());
            filled = now;
            if tokens >= 1.0 {
                (tokens, done) = (tokens - 1.0, done + 1);
                state.accepted.push_back(now);
            } else {
                refused += 1;
                state.refuse(now, now, SECOND);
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
        let (mut state, now) = (State::default(), Instant::now());
        state.refuse(now, now, SECOND);
        let limit = state.limit.unwrap();
        assert_eq!(state.start(now), Some(now + SECOND));
        assert!(limit.pace(now + 60 * SECOND) > 5.0 * limit.pace(now));
    }
}
