//! Sending a share of the calls to a canary. The replica that a call reaches makes the draw, so it needs no mesh.

use bytes::Bytes;

use super::forward::{Hop, forward_as};
use crate::adapter::core::context::Sender;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::Response;
use crate::adapter::frontend::request::ClientRequest;
use crate::contract::Split;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;

/// The split by which this replica sends the request on, unless it runs the canary's revision itself.
pub(super) fn split(request: &ClientRequest) -> Option<&Split> {
    let split = request.policy().canary.as_ref()?;
    (request.sender == Sender::Client && request.endpoint.revision != Some(split.revision)).then_some(split)
}

/// The canary's response, if the request falls to it. One that starts a pinned session is drawn for the whole session.
pub async fn draw(
    request: &ClientRequest,
    call: &Invocation,
    body: Bytes,
) -> Result<Option<Response>, Failure> {
    let Some(split) = split(request).filter(|it| fastrand::u32(..100) < it.weight) else { return Ok(None) };
    let (peers, backend) = (&request.endpoint.peers, &request.endpoint.backend);
    let is_drawn = match call.method.as_str() {
        method::INITIALIZE => backend.needs_session_id().await.unwrap_or(false),
        other => split.covers(other, call.name().as_deref()),
    };
    let pods = Vec::from_iter(split.pods.iter().filter(|pod| is_drawn && !peers.is_skipped(**pod)));
    let Some(&pod) = fastrand::choice(pods) else { return Ok(None) };
    let response = Box::pin(forward_as(request, pod, Hop::Drawn, body)).await?;
    if response.is_none() {
        peers.skip(pod);
    }
    Ok(response)
}
