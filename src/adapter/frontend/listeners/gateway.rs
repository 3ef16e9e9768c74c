//! The peer port, for a gateway. Its requests are clients' requests, for which it vouches.

use std::sync::Arc;

use http::HeaderValue;

use crate::adapter::core::context::Sender;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::{self, Response};
use crate::adapter::core::vouch;
use crate::adapter::frontend::connection::Request;
use crate::adapter::frontend::endpoint::Endpoint;
use crate::adapter::frontend::pipeline;
use crate::contract::MCP_PATH;

/// `certificate` is the fingerprint of the one that opened the connection.
pub async fn handle(endpoint: Arc<Endpoint>, mut request: Request, certificate: HeaderValue) -> Response {
    // The other paths would run tools past `access`, and tell of other callers.
    if request.uri().path() != MCP_PATH {
        return reply::failure(None, Failure::Forbidden("A gateway's certificate opens /mcp alone"));
    }
    if endpoint.drain.closed.is_cancelled() {
        return pipeline::not_begun(request);
    }
    request.headers_mut().insert(vouch::CERTIFICATE, certificate);
    pipeline::handle_as_work(endpoint, request, Sender::Client).await
}
