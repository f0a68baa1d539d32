//! What the server knows about its requests: their log, their count and their rate.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::api::Request;
use super::faults::Fault;

/// One request that came over HTTP.
#[derive(Debug, Clone, PartialEq)]
pub struct RequestInfo {
    /// Counts requests from 1, since the log was cleared or the fault hook set.
    pub number: usize,
    /// Counts writes in the same way. A read has none.
    pub write_number: Option<usize>,
    pub method: String,
    /// Without `/v1` and the query, such as `/tenant/users`.
    pub path: String,
    pub query: String,
    /// Null if there is none, or if it is not JSON.
    pub body: Value,
    /// The external id of the tenant that it is about, or the name of one that has none.
    pub tenant: Option<String>,
    /// Whether the rate limit turned it away.
    pub throttled: bool,
}

impl RequestInfo {
    /// Anything but a GET and the POST that lists a group's functions.
    pub fn is_write(&self) -> bool {
        self.write_number.is_some()
    }
}

/// `POST /tenant/users`, for short assertions on the log.
impl std::fmt::Display for RequestInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

pub type Hook = Arc<dyn Fn(&RequestInfo) -> Option<Fault> + Send + Sync>;

pub type Rewrite = Arc<dyn Fn(&RequestInfo, &mut Value) + Send + Sync>;

#[derive(Default)]
pub struct Traffic {
    pub log: Vec<RequestInfo>,
    pub hook: Option<Hook>,
    pub rewrite: Option<Rewrite>,
    pub tenant_latency: HashMap<String, Duration>,
    pub requests: usize,
    pub writes: usize,
    pub in_flight: usize,
    pub most_in_flight: usize,
    /// A token bucket that holds one second's requests: what was left, and when.
    allowance: Option<(f64, Instant)>,
}

impl Traffic {
    /// Counts a request in. The caller parses the body, if anyone is going to look at it.
    pub fn admit(
        &mut self,
        request: &Request,
        tenant: Option<String>,
        rate_limit: Option<u32>,
    ) -> RequestInfo {
        self.requests += 1;
        self.writes += usize::from(request.is_write());
        RequestInfo {
            number: self.requests,
            write_number: request.is_write().then_some(self.writes),
            method: request.method.into(),
            path: request.path.into(),
            query: request.query.into(),
            body: Value::Null,
            tenant,
            throttled: rate_limit.is_some_and(|rate| !self.take_allowance(rate.into())),
        }
    }

    pub fn restart_counts(&mut self) {
        (self.requests, self.writes) = (0, 0);
    }

    fn take_allowance(&mut self, rate: f64) -> bool {
        let now = Instant::now();
        let refilled =
            |(left, at): (f64, Instant)| rate.min(left + (now - at).as_secs_f64() * rate);
        let left = self.allowance.map_or(rate, refilled);
        let allowed = left >= 1.0;
        self.allowance = Some((if allowed { left - 1.0 } else { left }, now));
        allowed
    }
}
