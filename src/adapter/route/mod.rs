//! Serving any request on any replica, with no shared store.
//!
//! What must be remembered travels with the client as one of the [`tokens`], [`seal`]ed under the
//! server's key. A token names the replica that holds what cannot travel, and the request is
//! forwarded there. A caller's process is found by asking the [`peers`].

mod carried;
mod holder;
mod peers;
pub mod seal;
pub mod tokens;

use bytes::Bytes;
pub use carried::Carried;
use futures::{StreamExt, stream};
pub use holder::Standing;
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Frame;
pub use peers::Peers;

use super::arrival::{Arrival, Sender};
use super::failure::Failure;
use super::reply::{Ending, Response};
use crate::protocol::headers::{EVENT_STREAM, has_content_type};
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::sse;

/// The response of the replica that a modern request belongs to, unless that is this one or is gone.
/// A server's own state is then tried here, and a parked call is found missing.
pub async fn modern(
    arrival: &Arrival,
    request: &Invocation,
    carried: &Carried,
    body: Bytes,
) -> Result<Option<Response>, Failure> {
    let adapter = &arrival.adapter;
    let has_process = adapter.upstream.is_per_caller() && request.method != method::DISCOVER;
    if !has_process || carried.parked.is_some() || arrival.sender != Sender::Client {
        return adapter.peers.forward(arrival, carried.replica, body).await;
    }
    // A holder may leave between saying so and being sent the request, and the second look finds its heir.
    for _ in 0..2 {
        let Some(holder) = holder::find(arrival).await? else { break };
        if let Some(response) = adapter.peers.forward(arrival, Some(holder), body.clone()).await? {
            return Ok(Some(response));
        }
    }
    Ok(None)
}

/// A forwarded stream that has no end of its own must not keep this replica from stopping.
pub fn until_leaving(arrival: &Arrival, response: Response, farewell: Option<Ending>) -> Response {
    if !has_content_type(response.headers(), EVENT_STREAM) {
        return response;
    }
    let leaving = arrival.adapter.drain.closed.clone();
    response.map(|body| {
        let frames = BodyStream::new(body).take_until(leaving.clone().cancelled_owned());
        let farewell = stream::iter(farewell).filter(move |_| std::future::ready(leaving.is_cancelled()));
        StreamBody::new(frames.chain(farewell.map(|ending| Ok(Frame::data(sse::event(ending.text))))))
            .boxed_unsync()
    })
}
