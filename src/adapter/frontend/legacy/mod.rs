//! The lane for clients of the revisions that begin with `initialize`.
//!
//! A session is either *pinned*, with a process or an HTTP session of its own on one replica to
//! which all of its requests are forwarded, or it is nothing but its token, and any replica serves it.

mod action;
mod batch;
mod bookmark;
mod handshake;
mod messages;
mod stream;

use std::sync::Arc;

pub use action::SessionAction;
pub use batch::batch;
pub use handshake::initialize;
use http::StatusCode;
use serde_json::{Value, json};
pub use stream::stream;

use super::guard;
use super::request::ClientRequest;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::{self, Pending, Response};
use crate::adapter::core::tokens::Session;
use crate::protocol::message::{Id, Invocation};
use crate::protocol::{LAST_VERSION_WITH_BATCHES, headers};
use crate::system::now;

/// A request within a session that this replica serves.
pub struct SessionRequest {
    pub client: Arc<ClientRequest>,
    pub session: Arc<Session>,
}

const NEEDS_ID: &str =
    "Send initialize first and then its Mcp-Session-Id, or speak 2026-07-28 with its _meta and headers";

/// Opens the request's `Mcp-Session-Id`, if it has one.
pub fn session_of(request: &ClientRequest) -> Result<Option<Arc<Session>>, Failure> {
    guard::legacy::check_lane(request.policy(), &request.headers, None)?;
    let Some(token) = headers::single(&request.headers, &headers::SESSION).map_err(Failure::BadRequest)?
    else {
        return Ok(None);
    };
    let settings = &request.settings;
    let session = settings.opened.open(&settings.sealer, token, &request.who.caller, now());
    let session = session.map_err(|why| Failure::SessionGone(why.cause()))?;
    request.record.client(|key| session.client[key].as_str(), Some(&session.version));
    Ok(Some(session))
}

/// For a client that never returns the id, as it need not with a server that gives none.
pub async fn without_id(request: &ClientRequest) -> Result<Session, Failure> {
    if request.endpoint.backend.needs_session_id().await? {
        return Err(Failure::malformed(NEEDS_ID));
    }
    let version = headers::single(&request.headers, &headers::VERSION)
        .map_err(Failure::BadRequest)?
        .unwrap_or(LAST_VERSION_WITH_BATCHES);
    Ok(Session { is_made_up: true, ..Session::new(version, json!({}), Value::Null) })
}

/// A legacy client that drops its connection has not cancelled, so the task goes on without it.
pub fn serve(request: SessionRequest, id: Id, call: Invocation) -> Pending {
    let (outbox, pending) = request.client.outbox();
    request.client.endpoint.drain.work.clone().spawn(Box::pin(async move {
        if let Some(outcome) = request.answer(&outbox, &id, call).await {
            outbox.finish(request.final_response(&id, outcome)).await;
        }
    }));
    pending
}

/// DELETE. A session that is only a token has nothing to end. One that can get another process only loses this one.
pub fn end(request: &SessionRequest) -> Result<Response, Failure> {
    if !request.session.pinned {
        return Err(Failure::WrongMethod);
    }
    request.client.endpoint.backend.end_session(request.session.id);
    if request.can_reopen() { Err(Failure::WrongMethod) } else { Ok(reply::empty(StatusCode::OK)) }
}
