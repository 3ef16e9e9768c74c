//! The MCP endpoint: one request, from its first check to its response.

use std::sync::Arc;

use bytes::Bytes;
use http::Method;

use super::arrival::{Arrival, Sender};
use super::failure::Failure;
use super::guard::{self, cors};
use super::listen::Request;
use super::metrics::METRICS;
use super::reply::{self, Ending, Response};
use super::settings::Settings;
use super::{Adapter, legacy, limits, modern};
use crate::contract::MCP_PATH;
use crate::protocol::message::{Malformed, Message};
use crate::protocol::{Era, headers, json};

/// A request that a sibling forwarded passes every check again.
pub async fn handle(adapter: Arc<Adapter>, request: Request, sender: Sender) -> Response {
    if sender == Sender::Client {
        METRICS.requests.inc();
    }
    let settings = adapter.settings.now();
    let origin = match guard::check_origin(&settings, request.headers()) {
        Ok(origin) => origin.cloned(),
        Err(failure) => return reply::failure(None, failure),
    };
    let mut response = dispatch(adapter, settings, request, sender)
        .await
        .unwrap_or_else(|failure| reply::failure(None, failure));
    cors::allow(origin, response.headers_mut());
    response
}

async fn dispatch(
    adapter: Arc<Adapter>,
    settings: Arc<Settings>,
    request: Request,
    sender: Sender,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    if head.uri.path().trim_end_matches('/') != MCP_PATH {
        return Err(Failure::NoSuchPath);
    }
    if head.method == Method::OPTIONS {
        return Ok(cors::preflight(&head.headers));
    }
    let caller = guard::authenticate(&settings)?;
    let arrival = Arrival { adapter, settings, method: head.method, headers: head.headers, caller, sender };
    let in_session =
        arrival.headers.contains_key(headers::SESSION) && guard::era(&arrival.headers, None)? == Era::Legacy;
    match arrival.method {
        Method::POST => {
            let body = guard::read_body(&arrival.headers, body, arrival.settings.policy.request_size).await?;
            post(arrival, body, in_session).await
        }
        Method::GET if in_session => legacy::stream(arrival).await,
        Method::DELETE if in_session => legacy::end(arrival).await,
        _ => Err(Failure::WrongMethod),
    }
}

async fn post(arrival: Arrival, body: Bytes, in_session: bool) -> Result<Response, Failure> {
    if in_session && let Some(items) = json::items(&body, limits::BATCH + 1) {
        return legacy::batch(arrival, body, items).await;
    }
    let message = match Message::parse(&body) {
        Ok(message) => message,
        Err(Malformed { id, error }) => return Ok(reply::failure(id.as_ref(), Failure::BadRequest(error))),
    };
    let id = message.request_id().cloned();
    guard::check_shape(&message)?;
    let era = guard::era(&arrival.headers, Some(&message));
    let (era, served) = match era {
        Ok(Era::Modern) => (Era::Modern, modern::post(arrival, body, message).await),
        Ok(Era::Legacy) => (Era::Legacy, legacy::post(arrival, body, message).await),
        Err(failure) => (Era::Modern, Err(failure)),
    };
    Ok(served.unwrap_or_else(|failure| Ending::new(id.as_ref(), Err(failure), era).into_response()))
}
