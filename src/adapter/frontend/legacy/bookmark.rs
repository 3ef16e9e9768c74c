//! A session's state in the id of an event, which its client sends back when it opens the stream again.
//!
//! Replicas copy that state from each other. This is for when none is left that has it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::SessionRequest;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::Outbox;
use crate::adapter::frontend::sessions::SessionState;
use crate::protocol::json::Object;
use crate::protocol::message::{Id, Invocation};
use crate::protocol::names::method;
use crate::protocol::{FIRST_VERSION_WITH_PRIMING, headers};
use crate::seal::Sealed;

/// The id of the ping that carries a bookmark to a client that cannot take an empty event.
pub const PING_ID: &str = "mcp-adapter-bookmark";

/// It has no state if that was too large.
#[derive(Deserialize, Serialize)]
struct Bookmark(Option<SessionState>);

impl Sealed for Bookmark {
    const PURPOSE: &str = "bookmark";
    const LIFETIME: Duration = limits::SESSION_LIFETIME;
}

pub async fn send(SessionRequest { client, session, .. }: &SessionRequest, outbox: &Outbox) {
    let Some(state) = client.endpoint.sessions.state(session.id).filter(|_| !session.pinned) else { return };
    let seal = |state| client.context().seal(&Bookmark(state), &session.id.to_string());
    let id = Some(seal(Some(state))).filter(|id| id.len() <= limits::EVENT_ID).unwrap_or_else(|| seal(None));
    let ping = || Invocation::new(method::PING, Object::default()).encode(Some(&Id::from(PING_ID)));
    let message = if session.version.as_str() < FIRST_VERSION_WITH_PRIMING { ping() } else { Vec::new() };
    outbox.mark(&id, &message).await;
}

pub fn restore(SessionRequest { client, session, .. }: &SessionRequest) -> Result<(), Failure> {
    let (sessions, id) =
        (&client.endpoint.sessions, headers::single(&client.headers, &headers::LAST_EVENT).ok().flatten());
    match id.and_then(|id| client.context().unseal(id, &session.id.to_string()).ok()) {
        Some(Bookmark(Some(state))) => sessions.restore(session.id, state),
        Some(Bookmark(None)) if sessions.state(session.id).is_none() => {
            return Err(Failure::SessionGone("has lost its subscriptions with its replicas"));
        }
        _ => {}
    }
    Ok(())
}
