//! HTTP for the whole run: one client, one limit on requests in flight, one pace.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::header::{ACCEPT, CONTENT_TYPE, DATE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Client, redirect};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::body::BodyReader;
use super::connect::NoConnection;
use super::error::{Error, Fault};
use super::redact::Redactor;
use super::request::{Effect, Request};
use super::retry::Retries;
use super::throttle::{Throttle, Turn};
use super::{Cancel, Options, envelope, numbers};
use crate::model::{LiveTenant, Secret};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For a 429 that does not say how long to wait.
const DEFAULT_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Transport {
    pub options: Options,
    pub retries: Retries,
    /// How far the server's clock is ahead, by the first answer that had a date.
    pub clock_offset: OnceLock<SignedDuration>,
    client: Client,
    throttle: Throttle,
    bodies: BodyReader,
}

impl Transport {
    pub fn new(mut options: Options) -> Result<Self, Error> {
        options.concurrency = options.concurrency.clamp(1, usize::from(u16::MAX));
        install_crypto();
        let mut client = Client::builder()
            .user_agent(concat!("horus-sync/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT);
        if options.address.is_loopback() {
            client = client.no_proxy();
        }
        if options.address.is_plain() {
            // Loading the system's certificates is slow, and fails where there are none.
            client = client.tls_certs_only([]);
        }
        Ok(Self {
            client: client.build().map_err(NoConnection::of)?,
            clock_offset: OnceLock::new(),
            throttle: Throttle::new(options.concurrency),
            retries: Retries::new(options.retry_for, options.on_wait),
            bodies: BodyReader::default(),
            options,
        })
    }

    /// Sends `request`, again where that is safe, and parses the body of its success.
    pub async fn send<T: DeserializeOwned>(
        &self,
        request: Request<'_>,
        cancel: &Cancel,
    ) -> Result<T, Error> {
        let is_first = AtomicBool::new(true);
        let attempt = |_| async {
            let error = |fault: Fault, was_sent: bool| {
                let may_have_happened =
                    was_sent && request.effect != Effect::Read && fault.may_have_arrived();
                Error {
                    may_have_happened,
                    awaits_read: may_have_happened && request.effect == Effect::Once,
                    request: Some(request.line()),
                    fault,
                }
            };
            let turn = self.turn(&request, cancel).await;
            let turn = turn.map_err(|fault| error(fault, false))?;
            let answer = self.attempt(&request, turn, is_first.swap(false, Relaxed));
            answer.await.map_err(|fault| error(fault, true))
        };
        let is_expected =
            |fault: &Fault| request.expects_error && matches!(fault, Fault::Server(_));
        let is_safe = |error: &Error| !error.awaits_read && !is_expected(&error.fault);
        self.retries.run(cancel, attempt, is_safe).await
    }

    /// Waits until `request` may start. After Ctrl-C no write starts. A read still does, to check
    /// the writes that were in flight, unless the API has asked for a pause.
    async fn turn(&self, request: &Request<'_>, cancel: &Cancel) -> Result<Turn<'_>, Fault> {
        let interrupted = async {
            cancel.wait().await;
            if request.effect == Effect::Read {
                self.throttle.until_paused().await;
            }
        };
        tokio::select! {
            biased;
            () = interrupted => Err(Fault::Cancelled),
            turn = self.throttle.turn(|| self.retries.if_down()) => turn,
        }
    }

    async fn attempt<T: DeserializeOwned>(
        &self,
        request: &Request<'_>,
        turn: Turn<'_>,
        is_first: bool,
    ) -> Result<T, Fault> {
        let sent = Instant::now();
        let answer = self.exchange(request, sent).await;
        drop(turn);
        let (line, millis) = (request.line(), sent.elapsed().as_millis());
        match &answer {
            Ok((status, _)) => tracing::debug!("{line} {status} {millis} ms"),
            Err(fault) => tracing::debug!("{line} {millis} ms: {fault}"),
        }
        let parsed = answer.and_then(|(status, body)| {
            let redactor = || self.redactor(request.tenant, &request.sensitive);
            envelope::check(status, &body, redactor)?;
            envelope::parse(status, &numbers::quote_inexact(&body))
        });
        self.retries.record(&line, is_first, parsed.as_ref().err());
        parsed
    }

    async fn exchange(
        &self,
        request: &Request<'_>,
        sent: Instant,
    ) -> Result<(u16, Vec<u8>), Fault> {
        let token = request.tenant_token();
        let token = token.unwrap_or(self.options.token.secret());
        let timeout = self.options.timeout.max(request.least_timeout);
        let url = format!("{}{}", self.options.address, request.path);
        let mut http = self
            .client
            .request(request.method.clone(), url)
            .query(&request.query)
            .bearer_auth(token.expose().trim())
            .header(ACCEPT, "application/json")
            .timeout(timeout);
        if let Some(body) = &request.body {
            http = http
                .header(CONTENT_TYPE, "application/json")
                .body(body.clone());
        }
        let fault = |error: reqwest::Error| match error {
            _ if error.is_builder() => Fault::Inconsistent(
                "the token holds a character that an HTTP header cannot".to_owned(),
            ),
            _ if error.is_connect() => NoConnection::of(error).into(),
            _ if error.is_timeout() => Fault::Timeout(timeout),
            _ => Fault::Cut,
        };
        let response = http.send().await.map_err(fault)?;
        let status = response.status().as_u16();
        if self.clock_offset.get().is_none()
            && let Some(offset) = response.headers().get(DATE).and_then(time_until)
        {
            self.clock_offset.get_or_init(|| offset);
        }
        match (status, retry_after(response.headers())) {
            (429 | 503, Some(pause)) => self.pause(sent, pause),
            (429, None) => self.pause(sent, DEFAULT_PAUSE),
            _ => self.throttle.accepted(),
        }
        let body = self.bodies.read(response).await.map_err(fault)?;
        Ok((status, body.ok_or(Fault::TooLong)?))
    }

    fn pause(&self, sent: Instant, asked: Duration) {
        self.throttle
            .refused(sent, self.retries.accept_pause(asked));
    }

    /// Guards the run's token and secrets, the tenant's token and variables, and `others`.
    pub fn redactor<'a>(
        &'a self,
        tenant: Option<&'a LiveTenant>,
        others: &'a [Secret],
    ) -> Redactor<'a> {
        let mut values = vec![self.options.token.secret()];
        values.extend(self.options.secrets.values().chain(others));
        if let Some(tenant) = tenant {
            values.push(&tenant.token);
            for variable in tenant.variables.iter().flat_map(|all| all.values()) {
                values.extend(variable.overrides.values().flatten());
                values.extend(&variable.value);
            }
        }
        Redactor(values)
    }
}

pub(super) fn install_crypto() {
    // It fails only where a provider is installed already.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with only a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// In seconds, or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?;
    if let Ok(seconds) = value.to_str().ok()?.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    Some(time_until(value)?.try_into().unwrap_or_default())
}

fn time_until(date: &HeaderValue) -> Option<SignedDuration> {
    let date = jiff::fmt::rfc2822::parse(date.to_str().ok()?.trim()).ok()?;
    Some(Timestamp::now().duration_until(date.timestamp()))
}
