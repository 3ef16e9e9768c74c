//! Serving any request on any replica, with no shared store.
//!
//! What must be remembered travels with the client as a sealed token. A token names the replica that
//! holds what cannot travel, and the request is sent [`forward`] to it. The [`owner`] of a caller's
//! state is found by asking the others.

mod forward;
pub mod late;
mod owner;

use bytes::Bytes;
pub use forward::{OFFER, VOUCHED, forward, offer, until_leaving};
pub use owner::Ownership;

use super::request::ClientRequest;
use crate::adapter::backend::{Affinity, RequestTokens};
use crate::adapter::core::context::Sender;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::Response;
use crate::protocol::message::Invocation;

/// The response of the replica that a modern message belongs to, unless that is this one or is gone.
/// A server's own state is then tried here, and a parked call is found missing.
pub async fn forward_modern(
    request: &ClientRequest,
    message: &Invocation,
    tokens: &RequestTokens,
    body: Bytes,
) -> Result<Option<Response>, Failure> {
    let (backend, holder) = (&request.endpoint.backend, request.who.holder());
    let follows_caller =
        backend.affinity(&holder) != Affinity::Any && !backend.needs_no_state(&request.who, message);
    if !follows_caller || tokens.parked.is_some() || request.sender != Sender::Client {
        return forward(request, tokens.replica, body).await;
    }
    // An owner may leave between saying so and being sent the request, and the second look finds the next.
    for _ in 0..2 {
        let Some(owner) = owner::find(&request.endpoint, &holder).await? else { break };
        if let Some(response) = forward(request, Some(owner), body.clone()).await? {
            return Ok(Some(response));
        }
    }
    Ok(None)
}
