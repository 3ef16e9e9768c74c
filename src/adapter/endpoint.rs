//! The MCP endpoint: one request, from its first check to the lane of its era.

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{Method, StatusCode};

use super::arrival::{Arrival, Sender};
use super::failure::Failure;
use super::guard::{self, challenge, cors};
use super::ports::{Request, Seat};
use super::reply::{self, Ending, Response};
use super::settings::Settings;
use super::telemetry::Record;
use super::{Adapter, legacy, limits, modern};
use crate::contract::{MCP_PATH, METADATA_PATH, Policy};
use crate::protocol::message::{Id, Malformed, Message};
use crate::protocol::{Era, headers, json};

/// A request that a sibling forwarded passes every check again.
pub async fn handle(adapter: Arc<Adapter>, request: Request, sender: Sender) -> Response {
    let (settings, record) = (adapter.settings.now(), Record::begin(request.method(), adapter.revision));
    if sender == Sender::Offer {
        record.hand_over();
    }
    let origin = guard::check_origin(&settings, request.headers()).map(|origin| origin.cloned());
    let served = match &origin {
        Ok(_) => dispatch(adapter, settings, request, sender, record.clone()).await,
        Err(failure) => Err(failure.clone()),
    };
    let mut response = served.unwrap_or_else(|failure| {
        record.failed(None, &failure);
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
    if let Some(response) = before_authentication(&settings.policy, &head)? {
        return Ok(response);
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
    if let Some(seat) = head.extensions.get::<Seat>() {
        seat.busy();
    }
    let Parts { method, headers, .. } = head;
    by_method(Arc::new(Arrival { adapter, settings, method, headers, known, sender, record }), body).await
}

/// The response to a request that needs no credentials, or none for one to the endpoint itself.
fn before_authentication(policy: &Policy, head: &Parts) -> Result<Option<Response>, Failure> {
    let path = head.uri.path().trim_end_matches('/');
    if head.method == Method::OPTIONS {
        Ok(Some(cors::preflight(&head.headers)))
    } else if path.starts_with(METADATA_PATH) {
        let document = challenge::metadata(policy).ok_or(Failure::NoSuchPath)?;
        Ok(Some(reply::whole(StatusCode::OK, headers::JSON, document.to_string())))
    } else if path == MCP_PATH || policy.public_path.as_deref() == Some(path) {
        Ok(None)
    } else {
        Err(Failure::NoSuchPath)
    }
}

async fn by_method(arrival: Arc<Arrival>, body: Bytes) -> Result<Response, Failure> {
    let in_session =
        arrival.headers.contains_key(headers::SESSION) && guard::era(&arrival.headers, None)? == Era::Legacy;
    if in_session {
        arrival.record.era(Era::Legacy);
    }
    match arrival.method {
        Method::POST if in_session && let Some(items) = json::items(&body, limits::BATCH + 1) => {
            Box::pin(legacy::batch(arrival, body, items)).await
        }
        Method::POST => Ok(by_era(arrival, body).await),
        Method::GET if in_session => Box::pin(legacy::stream(arrival)).await,
        Method::DELETE if in_session => Box::pin(legacy::end(arrival)).await,
        _ => Err(Failure::WrongMethod),
    }
}

/// Serves one message. From here on a failure is answered under the request's id.
async fn by_era(arrival: Arc<Arrival>, body: Bytes) -> Response {
    let record = arrival.record.clone();
    let fail = |id: Option<Id>, failure, era| {
        record.failed(None, &failure);
        Ending::new(id.as_ref(), Err(failure), era).into_response()
    };
    let mut message = match Message::parse(&body) {
        Ok(message) => message,
        Err(Malformed { id, error }) => return fail(id, Failure::BadRequest(error), Era::Modern),
    };
    record.message(&arrival, &mut message);
    let id = message.request_id().cloned();
    let era = match guard::check_shape(&message).and_then(|()| guard::era(&arrival.headers, Some(&message))) {
        Ok(era) => era,
        Err(failure) => return fail(id, failure, Era::Modern),
    };
    record.era(era);
    let served = match era {
        Era::Modern => modern::post(arrival, body, message).await,
        Era::Legacy => legacy::post(arrival, body, message).await,
    };
    served.unwrap_or_else(|failure| fail(id, failure, era))
}
