//! Serving any request on any replica, with no shared store.
//!
//! What must be remembered travels with the client as a sealed token. A token names the replica that
//! holds what cannot travel, and the request is sent [`forward`] to it. The [`owner`] of a caller's
//! state is found by asking the others. During a rollout, a share of what belongs nowhere goes to the [`canary`].

mod canary;
mod forward;
pub mod late;
mod owner;

use bytes::Bytes;
pub use canary::draw;
pub use forward::{ClientAddress, Hop, forward, forward_as, offer, until_leaving};
pub use owner::Ownership;

use super::request::ClientRequest;
use crate::adapter::backend::{Affinity, RequestTokens};
use crate::adapter::core::caller::Holder;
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
    if !follows_caller && tokens.replica.is_none() && request.policy().canary.is_some() {
        Box::pin(draw(request, message, body)).await
    } else if !follows_caller || tokens.parked.is_some() {
        forward(request, tokens.replica, body).await
    } else {
        forward_to_owner(request, &holder, body).await
    }
}

/// The response of the replica that has, or is to start, the holder's process or HTTP session, unless that is this one.
pub async fn forward_to_owner(
    request: &ClientRequest,
    holder: &Holder,
    body: Bytes,
) -> Result<Option<Response>, Failure> {
    if request.sender != Sender::Client {
        return Ok(None);
    }
    // An owner may leave between saying so and being sent the request, and the second look finds the next.
    for _ in 0..2 {
        let Some(owner) = owner::find(&request.endpoint, holder, canary::split(request)).await? else {
            break;
        };
        if let Some(response) = forward(request, Some(owner), body.clone()).await? {
            return Ok(Some(response));
        }
    }
    Ok(None)
}
