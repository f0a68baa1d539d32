//! What tests and benchmarks can see and set in a running sandbox.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;

use super::api::{Request, World};
use super::faults::Fault;
use super::lag::Replica;
use super::options::{Forms, Omissions};
use super::snapshot::Snapshot;
use super::traffic::{RequestInfo, Traffic};

/// Access to a running sandbox. It can be cloned, for use in a fault hook for instance.
///
/// Its methods know a tenant by its external id, or by its name if it has none.
#[derive(Clone)]
pub struct Handle(Arc<Mutex<Inner>>);

pub(super) struct Inner {
    pub world: World,
    pub traffic: Traffic,
    pub history: Vec<Step>,
    pub replica: Replica,
}

/// A write, and its tenant just afterwards. Steps come in the order in which they took effect.
#[derive(Debug, Clone)]
pub struct Step {
    pub request: RequestInfo,
    /// None if the tenant does not exist.
    pub tenant: Option<Snapshot>,
}

impl Handle {
    pub(super) fn new(world: World) -> Self {
        Self(Arc::new(Mutex::new(Inner {
            world,
            traffic: Traffic::default(),
            history: Vec::new(),
            replica: Replica::default(),
        })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls the API in this process, with no log, latency, lag, rate limit or fault.
    /// `path` is what follows `/v1`, and may have a query.
    pub fn call(&self, token: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let body = body.to_string();
        let request = Request {
            method,
            path,
            query,
            token,
            body: body.as_bytes(),
        };
        let reply = self.lock().world.answer(&request);
        (
            reply.status,
            serde_json::from_slice(&reply.body).unwrap_or_default(),
        )
    }

    /// The truth about a tenant, whatever the API would show.
    pub fn snapshot(&self, tenant: &str) -> Option<Snapshot> {
        Snapshot::take(&mut self.lock().world.platform, tenant)
    }

    /// Every tenant's key, oldest first.
    pub fn tenants(&self) -> Vec<String> {
        let tenants = &self.lock().world.platform.tenants;
        tenants
            .ids()
            .iter()
            .filter_map(|&id| Some(tenants.get(id)?.key().to_owned()))
            .collect()
    }

    /// The requests that came over HTTP, in order of arrival.
    pub fn log(&self) -> Vec<RequestInfo> {
        self.lock().traffic.log.clone()
    }

    /// The writes in the log.
    pub fn writes(&self) -> Vec<RequestInfo> {
        self.lock()
            .traffic
            .log
            .iter()
            .filter(|request| request.is_write())
            .cloned()
            .collect()
    }

    /// How many requests and how many writes have come, counted even with the log off.
    pub fn counts(&self) -> (usize, usize) {
        let traffic = &self.lock().traffic;
        (traffic.requests, traffic.writes)
    }

    pub fn most_in_flight(&self) -> usize {
        self.lock().traffic.most_in_flight
    }

    /// A step for every write over HTTP that reached the API while the history was on.
    pub fn history(&self) -> Vec<Step> {
        self.lock().history.clone()
    }

    /// Forgets the log, the history, the counts and the most requests in flight.
    pub fn clear_log(&self) {
        let Inner {
            traffic, history, ..
        } = &mut *self.lock();
        history.clear();
        traffic.log.clear();
        traffic.restart_counts();
        traffic.most_in_flight = traffic.in_flight;
    }

    /// Asks `hook` about each request as it arrives, and numbers requests from 1 again.
    /// The hook runs outside every lock, so it may block and may use a [`Handle`].
    pub fn set_faults(&self, hook: impl Fn(&RequestInfo) -> Option<Fault> + Send + Sync + 'static) {
        let traffic = &mut self.lock().traffic;
        traffic.restart_counts();
        traffic.hook = Some(Arc::new(hook));
    }

    /// Lets `rewrite` edit the JSON of each reply, for a form of the API that has no switch.
    pub fn set_rewrite(&self, rewrite: impl Fn(&RequestInfo, &mut Value) + Send + Sync + 'static) {
        self.lock().traffic.rewrite = Some(Arc::new(rewrite));
    }

    pub fn clear_faults(&self) {
        self.lock().traffic.hook = None;
    }

    pub fn set_history(&self, on: bool) {
        self.lock().world.env.options.history = on;
    }

    pub fn set_forms(&self, forms: impl Into<Forms>) {
        self.lock().world.env.options.forms = forms.into();
    }

    /// It also applies to the writes that reads do not show yet, so zero ends a lag at once.
    pub fn set_read_lag(&self, lag: Duration) {
        self.lock().world.env.options.read_lag = lag;
    }

    pub fn set_omissions(&self, omissions: Omissions) {
        self.lock().world.env.options.omissions = omissions;
    }

    pub fn set_seats(&self, seats: Option<usize>) {
        self.lock().world.env.options.seats = seats;
    }

    pub fn set_rate_limit(&self, requests_a_second: Option<u32>) {
        self.lock().world.env.options.rate_limit = requests_a_second;
    }

    pub fn set_load_time(&self, time: Duration) {
        self.lock().world.env.options.load_time = time;
    }

    pub fn set_latency(&self, latency: Duration) {
        self.lock().world.env.options.latency = latency;
    }

    /// Gives the requests about one tenant a latency of their own.
    pub fn set_tenant_latency(&self, tenant: &str, latency: Duration) {
        self.lock()
            .traffic
            .tenant_latency
            .insert(tenant.into(), latency);
    }
}
