//! A request's path, from top to bottom: origin, caller, body, era, access, replica, backend.
//!
//! A request that a sibling forwarded passes every check again.

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;

use super::connection::{ConnectionSlot, Request};
use super::endpoint::Endpoint;
use super::guard::{self, challenge, cors};
use super::legacy::{self, SessionAction, SessionRequest};
use super::replicas::ClientAddress;
use super::request::ClientRequest;
use super::settings::Settings;
use super::stand_in::held::{self, Errand};
use super::{modern, replicas};
use crate::adapter::backend::{RequestTokens, task_replica};
use crate::adapter::core::caller::Holder;
use crate::adapter::core::context::Sender;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::memory::Claim;
use crate::adapter::core::reply::{self, FinalResponse, Response};
use crate::adapter::core::shares::Claimant;
use crate::adapter::telemetry::{Record, audit_log};
use crate::contract::{MCP_PATH, METADATA_PATH, Policy};
use crate::protocol::message::{Id, Invocation, Malformed, Message};
use crate::protocol::names::method;
use crate::protocol::{Era, headers, json};

/// Nothing is served that cannot be audited. Then the origin is checked. Whatever follows, the response is recorded and gets its CORS headers.
pub async fn handle(endpoint: Arc<Endpoint>, request: Request, sender: Sender) -> Response {
    if request.uri().path() == "/" && request.method() == Method::GET {
        return health_check(&endpoint);
    }
    if !audit_log::is_keeping_up()
        && let Err(failure) = Box::pin(audit_log::catch_up()).await
    {
        guard::body::discard(request.into_body());
        return reply::failure(None, failure);
    }
    let (settings, record) = (endpoint.settings.now(), Record::begin(request.method(), endpoint.revision));
    let forwarded = request.extensions().get::<ClientAddress>().map(|it| it.0);
    record.source(forwarded.or(request.extensions().get().map(ConnectionSlot::source)), request.headers());
    if sender == Sender::Offer {
        record.hand_over();
    }
    if let Some(sleeper) = &endpoint.sleeper {
        record.server(&sleeper.name);
    }
    let origin = settings.guard.check_origin(request.headers()).map(|origin| origin.cloned());
    let served = match &origin {
        Ok(_) => receive(endpoint, settings, request, sender, record.clone()).await,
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

/// The same on the peer port, whose connections a replica that is stopping does not wait for.
pub async fn handle_as_work(endpoint: Arc<Endpoint>, request: Request, sender: Sender) -> Response {
    let Some(work) = endpoint.drain.admit() else { return not_begun(request) };
    reply::holding(handle(endpoint, request, sender).await, work).map(BodyExt::boxed_unsync)
}

/// On the peer port, this says that nothing has begun, so that the sender can try elsewhere.
pub fn not_begun(request: Request) -> Response {
    guard::body::discard(request.into_body());
    reply::empty(StatusCode::MISDIRECTED_REQUEST)
}

/// For a cloud's load balancer, which asks every few seconds and so is not audited.
fn health_check(endpoint: &Endpoint) -> Response {
    let status = if endpoint.unready().is_none() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    reply::whole(status, "text/plain", format!("The MCP endpoint is {MCP_PATH}\n"))
}

/// Finds out who is calling, and only then reads the body.
async fn receive(
    endpoint: Arc<Endpoint>,
    settings: Arc<Settings>,
    request: Request,
    sender: Sender,
    record: Record,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    if let Some(response) = before_authentication(settings.policy(), &head)? {
        return Ok(response);
    }
    let mut who = match settings.guard.identify(&endpoint.issuers, &head.headers).await {
        Ok(who) => who,
        Err(failure) => {
            guard::body::discard(body);
            return Err(failure);
        }
    };
    record.caller(&who);
    let slot = head.extensions.get::<ConnectionSlot>();
    let claimant = Claimant::new(who.caller.clone(), slot.map(ConnectionSlot::connection));
    let (body, _memory) = match head.method {
        Method::POST => {
            guard::body::read(&head.headers, body, settings.policy().request_size, &claimant).await?
        }
        _ => (Bytes::new(), Claim::default()),
    };
    // A body can take a minute to arrive, and its sender may have been revoked meanwhile.
    let (earlier, settings) = (settings, endpoint.settings.now());
    if !Arc::ptr_eq(&earlier, &settings) {
        who = Box::pin(settings.guard.identify(&endpoint.issuers, &head.headers)).await?;
    }
    let person = endpoint
        .people
        .admit(settings.policy(), &who)
        .await
        .map_err(|it| challenge::objection(settings.policy(), it))?;
    if let Some(slot) = slot {
        slot.busy();
    }
    let Parts { method, mut headers, .. } = head;
    if method == Method::GET || headers.get(headers::METHOD).is_some_and(|it| it == method::LISTEN) {
        detach(&mut headers);
    }
    let request = ClientRequest {
        endpoint,
        settings,
        method,
        headers,
        who,
        person,
        sender,
        record,
        claimant,
        rules: Default::default(),
        _memory,
    };
    by_method(Arc::new(request), body).await
}

/// Header values point into their connection's read buffer, which a stream would keep for as long as it is open.
fn detach(headers: &mut HeaderMap) {
    for value in headers.values_mut() {
        if let Ok(copy) = HeaderValue::from_bytes(value.as_bytes()) {
            *value = copy;
        }
    }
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

async fn by_method(request: Arc<ClientRequest>, body: Bytes) -> Result<Response, Failure> {
    let is_legacy = || Ok::<_, Failure>(guard::era(&request.headers, None)? == Era::Legacy);
    let has_session = request.headers.contains_key(headers::SESSION) && is_legacy()?;
    let action = match request.method {
        Method::POST
            if let Some(items) = json::items(&body, limits::BATCH + 1)
                && is_legacy()? =>
        {
            SessionAction::Batch(items)
        }
        Method::POST => return Ok(by_era(request, body).await),
        Method::GET if has_session => SessionAction::Stream,
        Method::DELETE if has_session => SessionAction::End,
        _ => return Err(Failure::WrongMethod),
    };
    request.record.era(Era::Legacy);
    Box::pin(in_session(request, body, action)).await
}

/// Serves one message. From here on a failure is answered under the request's id.
async fn by_era(request: Arc<ClientRequest>, body: Bytes) -> Response {
    let record = request.record.clone();
    let fail = |id: Option<Id>, failure, era| {
        record.failed(None, &failure);
        FinalResponse::new(id.as_ref(), Err(failure), era).into_response()
    };
    let mut message = match Message::parse(&body) {
        Ok(message) => message,
        Err(Malformed { id, error }) => return fail(id, Failure::BadRequest(error), Era::Modern),
    };
    request.record_message(&mut message);
    let id = message.request_id().cloned();
    let era = match guard::check_shape(&message).and_then(|()| guard::era(&request.headers, Some(&message))) {
        Ok(era) => era,
        Err(failure) => return fail(id, failure, Era::Modern),
    };
    record.era(era);
    let served = match (era, message) {
        (Era::Modern, Message::Request(id, call)) => modern_request(request, body, id, call).await,
        (Era::Modern, Message::Notification(it)) => Box::pin(modern_notification(&request, body, it)).await,
        (Era::Modern, Message::Response(..)) => {
            Err(Failure::malformed("A client sends only requests and notifications"))
        }
        (Era::Legacy, message) => legacy_message(request, body, message).await,
    };
    served.unwrap_or_else(|failure| fail(id, failure, era))
}

async fn modern_request(
    request: Arc<ClientRequest>,
    body: Bytes,
    id: Id,
    mut call: Invocation,
) -> Result<Response, Failure> {
    guard::modern::check_request(&request.headers, &call)?;
    let permit = request.admit(Era::Modern, &mut call)?;
    let tokens = RequestTokens::take(&request.context(), &mut call)?;
    let forwarded = match request.endpoint.backend.stored() {
        Some(stored) if stored.answers(&call) => Box::pin(held::send(&request, Errand::Nothing, body)).await,
        Some(_) => Box::pin(held::send(&request, Errand::Call(id.clone(), None), body)).await,
        None => replicas::forward_modern(&request, &call, &tokens, body).await,
    };
    Ok(match forwarded? {
        Some(response) => modern::relay(&request, &id, &call, response)?,
        None => modern::serve(request, permit, id, call, tokens).response().await,
    })
}

/// The protocol's own have no meaning here: a modern client cancels by closing its stream.
async fn modern_notification(
    request: &Arc<ClientRequest>,
    body: Bytes,
    mut notification: Invocation,
) -> Result<Response, Failure> {
    guard::modern::check_notification(&request.headers, &notification)?;
    if method::is_extension_notification(&notification.method) {
        request.admit(Era::Modern, &mut notification)?;
        let forwarded = match request.endpoint.sleeper {
            Some(_) => held::send(request, Errand::Nothing, body).await,
            None => replicas::forward_modern(request, &notification, &RequestTokens::default(), body).await,
        };
        if let Some(response) = forwarded? {
            return Ok(response);
        }
        modern::notify(request, notification).await?;
    }
    Ok(reply::empty(StatusCode::ACCEPTED))
}

async fn legacy_message(
    request: Arc<ClientRequest>,
    body: Bytes,
    message: Message,
) -> Result<Response, Failure> {
    if let Message::Request(_, invocation) | Message::Notification(invocation) = &message {
        guard::legacy::check_mirrors(&request.headers, invocation)?;
    }
    match message {
        Message::Request(id, call) if call.method == method::INITIALIZE => {
            Box::pin(initialize(&request, body, id, call)).await
        }
        other => in_session(request, body, SessionAction::Message(other)).await,
    }
}

async fn initialize(
    request: &Arc<ClientRequest>,
    body: Bytes,
    id: Id,
    call: Invocation,
) -> Result<Response, Failure> {
    let forwarded = match request.endpoint.backend.stored() {
        Some(stored) if stored.answers(&call) => held::send(request, Errand::Nothing, body).await,
        Some(_) => {
            guard::legacy::check_lane(request.policy(), &request.headers, None)?;
            held::send(request, Errand::Other, body).await
        }
        None => replicas::draw(request, &call, body).await,
    };
    match forwarded? {
        Some(response) => Ok(response),
        None => legacy::initialize(request, id, call).await,
    }
}

/// The replica comes before access here, since each message of a batch is admitted by itself.
async fn in_session(
    client: Arc<ClientRequest>,
    body: Bytes,
    action: SessionAction,
) -> Result<Response, Failure> {
    let session = match legacy::session_of(&client)? {
        Some(session) => session,
        None => Box::pin(legacy::without_id(&client)).await?.into(),
    };
    let mut request = SessionRequest { client, session };
    if let Some(response) = forward_in_session(&request, &action, body).await? {
        let is_endless = matches!(action, SessionAction::Stream);
        return if is_endless {
            replicas::until_leaving(&request.client, response, None)
        } else {
            Ok(response)
        };
    }
    if !request.can_reopen() {
        request.client.endpoint.backend.check_session(&request.client.context(), &request.session)?;
    } else if request.client.endpoint.sleeper.is_none()
        && let Err(failure) = Box::pin(request.reopen(&action)).await
    {
        let SessionAction::Message(Message::Request(id, _)) = &action else { return Err(failure) };
        return Ok(request.final_response(id, Err(failure)).into_response());
    }
    match action {
        SessionAction::Message(Message::Request(id, call)) => {
            Ok(legacy::serve(request, id, call).response().await)
        }
        SessionAction::Message(other) => {
            Box::pin(request.take(other)).await.map(|()| reply::empty(StatusCode::ACCEPTED))
        }
        SessionAction::Batch(items) => Box::pin(legacy::batch(request, items)).await,
        SessionAction::Stream => Box::pin(legacy::stream(request)).await,
        SessionAction::End => legacy::end(&request),
    }
}

/// The response of the pod that a session's request belongs to, unless that is this one or is gone.
async fn forward_in_session(
    request: &SessionRequest,
    action: &SessionAction,
    body: Bytes,
) -> Result<Option<Response>, Failure> {
    let SessionRequest { client, session } = request;
    match action {
        _ if client.endpoint.sleeper.is_some() => {
            Box::pin(held::send(client, request.errand(action), body)).await
        }
        _ if request.can_reopen() => {
            let holder = Holder::of_session(&client.who.caller, session.id);
            Box::pin(replicas::forward_to_owner(client, &holder, body)).await
        }
        SessionAction::Message(Message::Request(_, call)) if !session.pinned => {
            match task_replica(&client.context(), call).or(session.replica) {
                None if client.policy().canary.is_some() => {
                    Box::pin(replicas::draw(client, call, body)).await
                }
                replica => replicas::forward(client, replica, body).await,
            }
        }
        _ => replicas::forward(client, session.replica, body).await,
    }
}
