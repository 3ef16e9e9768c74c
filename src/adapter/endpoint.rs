//! The MCP endpoint: one request, from its first check to the lane of its era.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, StatusCode};

use super::arrival::{Arrival, Sender};
use super::failure::Failure;
use super::guard::{self, challenge, cors};
use super::ports::{Request, Seat};
use super::reply::{self, Ending, Response};
use super::settings::Settings;
use super::telemetry::Record;
use super::{Adapter, legacy, limits, modern};
use crate::contract::{MCP_PATH, METADATA_PATH};
use crate::protocol::message::{Malformed, Message};
use crate::protocol::{Era, headers, json};

/// A request that a sibling forwarded passes every check again.
pub async fn handle(adapter: Arc<Adapter>, request: Request, sender: Sender) -> Response {
    let (settings, record) = (adapter.settings.now(), Record::begin(request.method(), adapter.revision));
    record.hand_over(sender == Sender::Offer);
    let origin = guard::check_origin(&settings, request.headers()).map(|origin| origin.cloned());
    let served = match &origin {
        Ok(_) => dispatch(adapter, settings, request, sender, record.clone()).await,
        Err(failure) => Err(failure.clone()),
    };
    let mut response = served.unwrap_or_else(|failure| {
        record.refused(None, &failure);
        reply::failure(None, failure)
    });
    record.status(response.status());
    cors::allow(origin.ok().flatten(), response.headers_mut());
    response
}

async fn dispatch(
    adapter: Arc<Adapter>,
    settings: Arc<Settings>,
    request: Request,
    sender: Sender,
    record: Record,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let path = head.uri.path().trim_end_matches('/');
    if head.method == Method::OPTIONS {
        return Ok(cors::preflight(&head.headers));
    }
    if path.starts_with(METADATA_PATH) {
        let document = challenge::metadata(&settings.policy).ok_or(Failure::NoSuchPath)?;
        return Ok(reply::whole(StatusCode::OK, headers::JSON, document.to_string()));
    }
    if path != MCP_PATH && settings.policy.public_path.as_deref() != Some(path) {
        return Err(Failure::NoSuchPath);
    }
    let mut known = match guard::identify(&adapter, &settings, &head.headers).await {
        Ok(known) => known,
        Err(failure) => {
            guard::body::discard(body);
            return Err(failure);
        }
    };
    record.caller(&known.caller);
    let body = match head.method {
        Method::POST => guard::body::read(&head.headers, body, settings.policy.request_size).await?,
        _ => Bytes::new(),
    };
    // A body can take a minute to arrive, and its sender may have been revoked meanwhile.
    let (earlier, settings) = (settings, adapter.settings.now());
    if !Arc::ptr_eq(&earlier, &settings) {
        known = Box::pin(guard::identify(&adapter, &settings, &head.headers)).await?;
    }
    let arrival = Arc::new(Arrival {
        adapter,
        settings,
        method: head.method,
        headers: head.headers,
        known,
        sender,
        record,
    });
    let in_session =
        arrival.headers.contains_key(headers::SESSION) && guard::era(&arrival.headers, None)? == Era::Legacy;
    if in_session {
        arrival.record.era(Era::Legacy);
    }
    head.extensions.get().inspect(|seat: &&Seat| seat.busy());
    match arrival.method {
        Method::POST => post(arrival, body, in_session).await,
        Method::GET if in_session => Box::pin(legacy::stream(arrival)).await,
        Method::DELETE if in_session => Box::pin(legacy::end(arrival)).await,
        _ => Err(Failure::WrongMethod),
    }
}

async fn post(arrival: Arc<Arrival>, body: Bytes, in_session: bool) -> Result<Response, Failure> {
    if in_session && let Some(items) = json::items(&body, limits::BATCH + 1) {
        return Box::pin(legacy::batch(arrival, body, items)).await;
    }
    let (record, mut id, mut era) = (arrival.record.clone(), None, Era::Modern);
    let serve = async {
        let mut message = Message::parse(&body).map_err(|Malformed { id: readable, error }| {
            id = readable;
            Failure::BadRequest(error)
        })?;
        id = message.request_id().cloned();
        arrival.record.message(&arrival, &mut message);
        guard::check_shape(&message)?;
        era = guard::era(&arrival.headers, Some(&message))?;
        record.era(era);
        match era {
            Era::Modern => modern::post(arrival, body, message).await,
            Era::Legacy => legacy::post(arrival, body, message).await,
        }
    };
    Ok(serve.await.unwrap_or_else(|failure| {
        record.refused(None, &failure);
        Ending::new(id.as_ref(), Err(failure), era).into_response()
    }))
}
