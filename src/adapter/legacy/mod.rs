//! The lane for clients of the revisions that begin with `initialize`.
//!
//! A session is either *pinned*, with a process or an HTTP session of its own on one replica to
//! which all of its requests are forwarded, or it is nothing but its token, and any replica serves it.

mod batch;
mod handshake;
mod messages;
mod notes;
mod sessions;
mod stream;

use std::sync::Arc;

pub use batch::batch;
use bytes::Bytes;
use http::{Method, StatusCode};
pub use sessions::Sessions;
pub use stream::stream;

use super::arrival::Arrival;
use super::failure::Failure;
use super::reply::{self, Response};
use super::route::tokens::Session;
use super::upstream::Lease;
use super::{guard, route};
use crate::protocol::headers;
use crate::protocol::message::Message;
use crate::protocol::names::method;

const GONE: Failure = Failure::SessionGone("has ended, because its process or its replica is gone");

/// A request within a session that this replica serves.
struct Visit {
    arrival: Arc<Arrival>,
    session: Session,
}

enum Destination {
    Here(Arc<Visit>),
    /// The response of the replica to which the session is pinned.
    Elsewhere(Response),
}

impl Visit {
    async fn locate(arrival: Arc<Arrival>, body: Bytes) -> Result<Destination, Failure> {
        guard::legacy::check_lane(&arrival.settings.policy, &arrival.headers, None)?;
        let token = headers::single(&arrival.headers, &headers::SESSION).map_err(Failure::BadRequest)?.ok_or_else(|| {
            Failure::malformed("Send initialize first and then its Mcp-Session-Id, or speak 2026-07-28 with its _meta and headers")
        })?;
        let session: Session = arrival.unseal(token, "").map_err(|why| Failure::SessionGone(why.cause()))?;
        arrival.record.client(|key| session.client[key].as_str(), Some(&session.version));
        if let Some(response) = arrival.adapter.peers.forward(&arrival, session.replica, body).await? {
            return Ok(Destination::Elsewhere(if arrival.method == Method::GET {
                route::until_leaving(&arrival, response, None)
            } else {
                response
            }));
        }
        // A session that is not pinned cannot go on once its server was changed to `PerCaller`.
        let upstream = &arrival.adapter.upstream;
        let lives =
            if session.pinned { upstream.session(session.id).is_some() } else { !upstream.is_per_caller() };
        if !lives {
            return Err(GONE);
        }
        Ok(Destination::Here(Arc::new(Self { arrival, session })))
    }

    async fn link(&self) -> Result<Lease, Failure> {
        let Arrival { adapter, known, headers, .. } = &*self.arrival;
        if self.session.pinned {
            adapter.upstream.session(self.session.id).ok_or(GONE)
        } else {
            adapter.upstream.for_legacy(&known.caller, headers).await
        }
    }
}

pub async fn post(arrival: Arc<Arrival>, body: Bytes, message: Message) -> Result<Response, Failure> {
    if let Message::Request(_, invocation) | Message::Notification(invocation) = &message {
        guard::legacy::check_mirrors(&arrival.headers, invocation)?;
    }
    let message = match message {
        Message::Request(id, request) if request.method == method::INITIALIZE => {
            return Box::pin(handshake::initialize(arrival, id, request)).await;
        }
        other => other,
    };
    let visit = match Visit::locate(arrival, body).await? {
        Destination::Here(visit) => visit,
        Destination::Elsewhere(response) => return Ok(response),
    };
    let Message::Request(id, request) = message else {
        return Box::pin(visit.take(message)).await.map(|()| reply::empty(StatusCode::ACCEPTED));
    };
    // A legacy client that drops its connection has not cancelled, so the task goes on without it.
    let (outbox, pending) = reply::open(&visit.arrival.headers);
    visit.arrival.adapter.drain.work.clone().spawn(async move {
        if let Some(ending) = visit.answer(&outbox, id, request).await {
            outbox.finish(ending).await;
        }
    });
    Ok(pending.response().await)
}

/// DELETE. A session that is only a token has nothing to end.
pub async fn end(arrival: Arc<Arrival>) -> Result<Response, Failure> {
    match Visit::locate(arrival, Bytes::new()).await? {
        Destination::Elsewhere(response) => Ok(response),
        Destination::Here(visit) if visit.session.pinned => {
            visit.arrival.adapter.upstream.end_session(visit.session.id);
            Ok(reply::empty(StatusCode::OK))
        }
        Destination::Here(_) => Err(Failure::WrongMethod),
    }
}
