//! One request, as data: what the transport needs to send it, repeat it and report on it.

use std::time::Duration;

use reqwest::Method;
use serde::Serialize;

use crate::model::{LiveTenant, Secret};

/// For creating a tenant or applying a template.
const LONG_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Read,
    /// Sending it twice is the same as sending it once.
    Replace,
    /// After any answer but success, only a read can tell whether to send it again.
    Once,
}

pub(super) struct Request<'a> {
    pub method: Method,
    pub path: String,
    pub query: Vec<(&'static str, String)>,
    pub body: Option<Vec<u8>>,
    pub effect: Effect,
    /// The tenant that it is about. Its token is used for the paths under `/tenant/`.
    pub tenant: Option<&'a LiveTenant>,
    /// Other values that the answer must not repeat.
    pub sensitive: Vec<Secret>,
    pub least_timeout: Duration,
    /// It is sent to see an error, so a 5xx is an answer and is not tried again.
    pub expects_error: bool,
}

impl<'a> Request<'a> {
    pub fn get(path: impl Into<String>) -> Self {
        Self {
            method: Method::GET,
            path: path.into(),
            query: Vec::new(),
            body: None,
            effect: Effect::Read,
            tenant: None,
            sensitive: Vec::new(),
            least_timeout: Duration::ZERO,
            expects_error: false,
        }
    }

    pub fn post(path: impl Into<String>, effect: Effect, body: &impl Serialize) -> Self {
        Self {
            method: Method::POST,
            // Wire types have only text keys, so serialising them cannot fail.
            body: serde_json::to_vec(body).ok(),
            effect,
            ..Self::get(path)
        }
    }

    pub fn put(path: impl Into<String>, effect: Effect, body: &impl Serialize) -> Self {
        Self {
            method: Method::PUT,
            ..Self::post(path, effect, body)
        }
    }

    pub fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    pub fn about(mut self, tenant: &'a LiveTenant) -> Self {
        self.tenant = Some(tenant);
        self
    }

    pub fn carrying(mut self, values: impl IntoIterator<Item = Secret>) -> Self {
        self.sensitive.extend(values);
        self
    }

    pub fn slow(mut self) -> Self {
        self.least_timeout = LONG_TIMEOUT;
        self
    }

    /// The tenant's token, unless the path is one of the vendor's.
    pub fn tenant_token(&self) -> Option<&'a Secret> {
        let tenant = self.tenant.filter(|_| !self.path.starts_with("/tenants"));
        tenant.map(|tenant| &tenant.token)
    }

    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.path)
    }
}
