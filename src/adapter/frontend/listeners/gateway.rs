//! The peer port, for a gateway. Its requests are clients' requests, for which it vouches.

use std::sync::Arc;

use http::{HeaderValue, StatusCode};
use http_body_util::BodyExt;

use crate::adapter::core::context::Sender;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::{self, Response};
use crate::adapter::core::vouch;
use crate::adapter::frontend::connection::Request;
use crate::adapter::frontend::endpoint::Endpoint;
use crate::adapter::frontend::{guard, pipeline};
use crate::contract::MCP_PATH;

/// `certificate` is the fingerprint of the one that opened the connection.
pub async fn handle(endpoint: Arc<Endpoint>, mut request: Request, certificate: HeaderValue) -> Response {
    // The other paths would run tools past `access`, and tell of other callers.
    if request.uri().path() != MCP_PATH {
        return reply::failure(None, Failure::Forbidden("A gateway's certificate opens /mcp alone"));
    }
    // This says that nothing has begun, so the gateway tries another replica.
    if endpoint.drain.closed.is_cancelled() {
        guard::body::discard(request.into_body());
        return reply::empty(StatusCode::MISDIRECTED_REQUEST);
    }
    let work = endpoint.drain.work.token();
    request.headers_mut().insert(vouch::CERTIFICATE, certificate);
    reply::holding(pipeline::handle(endpoint, request, Sender::Client).await, work).map(BodyExt::boxed_unsync)
}
