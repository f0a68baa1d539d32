//! One HTTP request's way through the sandbox: log, rate limit, faults, the API and latency.

use std::io;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{
    AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, DATE, LOCATION, RETRY_AFTER,
};
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::{Map, Value};
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep};

use super::api::{Refusal, Reply, Request};
use super::faults::{Failure, Fault, Landing};
use super::handle::{Handle, Inner, Step};
use super::options::Flaw;
use super::snapshot::Snapshot;
use super::state::after;
use super::traffic::{Hook, RequestInfo};

const EMPTY_LIST: &[u8] = br#"{"status":"success","data":[]}"#;

pub async fn serve(State(handle): State<Handle>, request: axum::extract::Request) -> Response {
    let arrival = Instant::now();
    let (parts, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let _in_flight = InFlight::enter(&handle);
    // In a task of its own the request takes effect even if the client hangs up, as on a real server.
    let task = tokio::spawn(respond(handle.clone(), parts, body));
    let Ok((response, latency)) = task.await else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    let left = latency.saturating_sub(arrival.elapsed());
    if !left.is_zero() {
        sleep(left).await;
    }
    let ahead = handle.lock().world.env.options.clock_ahead;
    if ahead.is_zero() {
        return response;
    }
    let date = after(Timestamp::now(), ahead).strftime("%a, %d %b %Y %T GMT");
    ([(DATE, date.to_string())], response).into_response()
}

struct InFlight<'a>(&'a Handle);

impl<'a> InFlight<'a> {
    fn enter(handle: &'a Handle) -> Self {
        let traffic = &mut handle.lock().traffic;
        traffic.in_flight += 1;
        traffic.most_in_flight = traffic.most_in_flight.max(traffic.in_flight);
        Self(handle)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.lock().traffic.in_flight -= 1;
    }
}

/// The response, and how long after its arrival the request may have it.
async fn respond(handle: Handle, parts: Parts, body: Bytes) -> (Response, Duration) {
    let Some(path) = parts.uri.path().strip_prefix("/v1") else {
        return (
            (StatusCode::NOT_FOUND, Html("<h1>The API is under /v1</h1>")).into_response(),
            Duration::ZERO,
        );
    };
    let authorization = parts
        .headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    let request = Request {
        method: parts.method.as_str(),
        path,
        query: parts.uri.query().unwrap_or_default(),
        token: authorization
            .and_then(|value| value.strip_prefix("Bearer "))
            .unwrap_or_default(),
        body: &body,
    };
    let (info, hook, latency) = admit(&mut handle.lock(), &request);
    let fault = if info.throttled {
        Some(Fault::before(Failure::TooManyRequests { retry_after: 1 }))
    } else {
        hook.and_then(|hook| block_in_place(|| hook(&info)))
    };

    let mut reply = None;
    if let Some(Fault {
        landing,
        failure,
        action,
    }) = fault
    {
        reply = match landing {
            Landing::Nothing => None,
            Landing::Part => {
                let body = &without_tables(request.body);
                Some(take_effect(&handle, &Request { body, ..request }, &info))
            }
            Landing::Whole => Some(take_effect(&handle, &request, &info)),
        };
        if let Some(action) = action {
            block_in_place(action);
        }
        if let Some(failure) = failure
            && let Some(response) = strike(failure, &handle, &request, reply.as_ref()).await
        {
            return (response, latency);
        }
    }
    let mut reply = reply.unwrap_or_else(|| take_effect(&handle, &request, &info));
    let rewrite = handle.lock().traffic.rewrite.clone();
    if let Some(rewrite) = rewrite {
        let mut value = serde_json::from_slice(&reply.body).unwrap_or_default();
        rewrite(&info, &mut value);
        reply.body = value.to_string().into();
    }
    (json(reply), latency)
}

fn admit(
    Inner { world, traffic, .. }: &mut Inner,
    request: &Request,
) -> (RequestInfo, Option<Hook>, Duration) {
    let options = &world.env.options;
    let mut info = traffic.admit(request, world.subject(request), options.rate_limit);
    if options.log || options.history || traffic.hook.is_some() {
        info.body = serde_json::from_slice(request.body).unwrap_or_default();
    }
    if options.log {
        traffic.log.push(info.clone());
    }
    let own_latency = info
        .tenant
        .as_ref()
        .and_then(|key| traffic.tenant_latency.get(key));
    let latency = own_latency.copied().unwrap_or(options.latency);
    (info, traffic.hook.clone(), latency)
}

fn without_tables(body: &[u8]) -> Vec<u8> {
    let mut fields: Map<String, Value> = serde_json::from_slice(body).unwrap_or_default();
    fields.remove("tables");
    Value::Object(fields).to_string().into_bytes()
}

fn take_effect(handle: &Handle, request: &Request, info: &RequestInfo) -> Reply {
    let Inner {
        world,
        history,
        replica,
        ..
    } = &mut *handle.lock();
    let reply = replica.answer(world, request, info.tenant.as_deref());
    if reply.status >= 400 && info.is_write() && world.env.has_flaw(Flaw::PartialWrites) {
        let body = &without_tables(request.body);
        replica.answer(world, &Request { body, ..*request }, info.tenant.as_deref());
    }
    if world.env.options.history && info.is_write() {
        let tenant = info
            .tenant
            .as_ref()
            .and_then(|key| Snapshot::take(&mut world.platform, key));
        history.push(Step {
            request: info.clone(),
            tenant,
        });
    }
    reply
}

/// The response that stands in for the true one, or none if that is only late.
async fn strike(
    failure: Failure,
    handle: &Handle,
    request: &Request<'_>,
    reply: Option<&Reply>,
) -> Option<Response> {
    let forms = handle.lock().world.env.options.forms.clone();
    let refuse = |refusal: Refusal| json(refusal.reply(request, &forms, false));
    Some(match failure {
        Failure::Status(status) => refuse(Refusal::new(status, "INTERNAL_ERROR", "Erro interno")),
        Failure::RefusedToken => refuse(Refusal::bad_token()),
        Failure::TooManyRequests { retry_after } => {
            let refusal = refuse(Refusal::new(429, "RATE_LIMITED", "Muitas requisições"));
            ([(RETRY_AFTER, retry_after.to_string())], refusal).into_response()
        }
        Failure::Html(status) => {
            let page = format!(
                "<html><body><h1>Error {status}</h1>{}</body></html>",
                request.echo(&forms)
            );
            (status_code(status), Html(page)).into_response()
        }
        Failure::Redirect => {
            (StatusCode::TEMPORARY_REDIRECT, [(LOCATION, "/v1/moved")]).into_response()
        }
        Failure::CutBody => cut(reply.map_or(EMPTY_LIST, |reply| &reply.body)),
        Failure::EmptyList => json(Reply {
            status: 200,
            body: EMPTY_LIST.into(),
        }),
        Failure::Endless => {
            let start = Bytes::from_static(br#"{"status":"success","data":["#);
            let blanks = Bytes::from(vec![b' '; 1 << 20]);
            let chunks = stream::iter([start]).chain(stream::repeat(blanks));
            Body::from_stream(chunks.map(io::Result::Ok)).into_response()
        }
        // A body that fails at once closes the connection before the head is flushed.
        Failure::Drop => Body::from_stream(stream::iter([hang_up()])).into_response(),
        Failure::Delay(wait) => {
            sleep(wait).await;
            return None;
        }
    })
}

fn cut(whole: &[u8]) -> Response {
    let half = Bytes::copy_from_slice(&whole[..whole.len() / 2]);
    // The pause lets the first half out.
    let end = stream::once(async {
        sleep(Duration::from_millis(5)).await;
        hang_up()
    });
    let headers = [
        (CONTENT_TYPE, "application/json".into()),
        (CONTENT_LENGTH, whole.len().to_string()),
    ];
    (
        headers,
        Body::from_stream(stream::iter([Ok(half)]).chain(end)),
    )
        .into_response()
}

fn hang_up() -> io::Result<Bytes> {
    Err(io::ErrorKind::ConnectionAborted.into())
}

fn json(reply: Reply) -> Response {
    (
        status_code(reply.status),
        [(CONTENT_TYPE, "application/json")],
        reply.body,
    )
        .into_response()
}

fn status_code(status: u16) -> StatusCode {
    StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}
