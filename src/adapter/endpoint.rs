//! The MCP endpoint: one request, from its first check to its response.

use std::sync::Arc;

use http::{HeaderMap, Method, StatusCode};
use tokio::time::{sleep, timeout};

use super::failure::Failure;
use super::guard::{self, Caller, cors};
use super::listen::Request;
use super::metrics::METRICS;
use super::reply::{self, Outbox, Outcome, Response};
use super::settings::Settings;
use super::{Adapter, bridge, limits};
use crate::contract::MCP_PATH;
use crate::protocol::error::{INVALID_REQUEST, RpcError};
use crate::protocol::message::{Id, Invocation, Malformed, Message};
use crate::protocol::names::method;

pub async fn handle(adapter: Arc<Adapter>, request: Request) -> Response {
    METRICS.requests.inc();
    let settings = adapter.settings.now();
    let origin = match guard::check_origin(&settings, request.headers()) {
        Ok(origin) => origin.cloned(),
        Err(failure) => return reply::failure(None, failure),
    };
    let mut response =
        dispatch(adapter, &settings, request).await.unwrap_or_else(|failure| reply::failure(None, failure));
    cors::allow(origin, response.headers_mut());
    response
}

async fn dispatch(adapter: Arc<Adapter>, settings: &Settings, request: Request) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    if head.uri.path().trim_end_matches('/') != MCP_PATH {
        return Err(Failure::NoSuchPath);
    }
    if head.method == Method::OPTIONS {
        return Ok(cors::preflight(&head.headers));
    }
    let caller = guard::authenticate(settings)?;
    if head.method != Method::POST {
        return Err(Failure::WrongMethod);
    }
    let body = guard::read_body(&head.headers, body, settings.policy.request_size).await?;
    match Message::parse(&body) {
        Ok(Message::Request(id, request)) => Ok(serve(adapter, head.headers, caller, id, request).await),
        Ok(Message::Notification(notification)) => {
            guard::modern::check_notification(&head.headers, &notification)?;
            _ = timeout(limits::PATIENCE, bridge::notify(&adapter.upstream, notification)).await;
            Ok(reply::empty(StatusCode::ACCEPTED))
        }
        Ok(Message::Response(..)) => Err(Failure::BadRequest(RpcError::new(
            INVALID_REQUEST,
            "A client sends only requests and notifications",
        ))),
        Err(Malformed { id, error }) => Ok(reply::failure(id.as_ref(), Failure::BadRequest(error))),
    }
}

/// The request runs as a task of its own, so that its timeout holds even if the client stops reading.
async fn serve(
    adapter: Arc<Adapter>,
    headers: HeaderMap,
    caller: Caller,
    id: Id,
    request: Invocation,
) -> Response {
    if let Err(failure) = guard::modern::check_request(&headers, &request) {
        return reply::failure(Some(&id), failure);
    }
    let (outbox, pending) = reply::open(&headers);
    adapter.drain.work.clone().spawn(async move {
        let client = bridge::Client { caller: &caller, headers: &headers, outbox: &outbox };
        let outcome = tokio::select! {
            outcome = run(&adapter, client, &id, request, &outbox) => outcome,
            // Closing the stream is how a modern client cancels.
            () = outbox.client_left() => return,
            () = adapter.drain.expired.cancelled() => Err(Failure::ShutDown),
            revoked = adapter.settings.until(|settings| guard::objection(settings, &headers)) => Err(revoked),
        };
        outbox.finish(id, outcome).await;
    });
    pending.response().await
}

async fn run(
    adapter: &Adapter,
    client: bridge::Client<'_>,
    id: &Id,
    request: Invocation,
    outbox: &Outbox,
) -> Outcome {
    if request.method == method::LISTEN {
        if !outbox.streams() {
            return Err(Failure::Accept);
        }
        return bridge::listen(&adapter.upstream, client, id, request, &adapter.drain.closed).await;
    }
    let _permit = adapter.calls.try_acquire().map_err(|_| Failure::Busy("calls in flight"))?;
    let limit = adapter.settings.now().policy.timeout();
    tokio::select! {
        outcome = bridge::call(&adapter.upstream, client, request) => outcome,
        () = sleep(limit) => Err(Failure::Timeout(limit)),
    }
}
