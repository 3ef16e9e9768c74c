//! Which endpoint serves a request on the public port.

use std::sync::Arc;

use http::{Method, StatusCode};

use super::message::{self, Request, Response};
use super::{metadata, token, web};
use crate::broker::core::refusal::Cause;
use crate::broker::state::Broker;
use crate::broker::telemetry::{METRICS, Trail};

const FOR_ANY_ORIGIN: [(&str, &str); 3] = [
    ("access-control-allow-origin", "*"),
    ("access-control-allow-headers", "*, authorization"),
    ("access-control-allow-methods", "GET, POST"),
];

pub async fn route(broker: Arc<Broker>, request: Request) -> Response {
    let (endpoint, response) = match for_programs(&broker, &request).await {
        Some(served) => served,
        None => web::serve(&broker, &request).await,
    };
    METRICS.count(endpoint, response.status());
    response
}

/// These read no cookie, so any origin may call them.
async fn for_programs(broker: &Broker, request: &Request) -> Option<(&'static str, Response)> {
    let (path, mut trail) = (request.uri().path(), Trail::default());
    let (endpoint, method) = match path {
        "/.well-known/oauth-authorization-server" | "/jwks" => ("metadata", Method::GET),
        "/register" => ("register", Method::POST),
        "/token" => ("token", Method::POST),
        "/revoke" => ("revoke", Method::POST),
        _ => return None,
    };
    let served = match path {
        _ if request.method() == Method::OPTIONS => Ok(message::whole(StatusCode::OK, "text/plain", "")),
        _ if request.method() != method => Err(Cause::InvalidRequest.saying(format!("Use {method}"))),
        "/jwks" => Ok(message::json(StatusCode::OK, &broker.ring().jwks())),
        "/register" => metadata::register(&broker.settings, request.body()),
        "/token" => token::issue(broker, request.body(), &mut trail).await,
        "/revoke" => token::revoke(broker, request.body(), &mut trail).await,
        _ => Ok(metadata::describe(&broker.settings)),
    };
    let mut response = served.unwrap_or_else(|refusal| {
        trail.record("refusal", &refusal.message);
        message::oauth_error(&refusal)
    });
    message::set(&mut response, &FOR_ANY_ORIGIN);
    Some((endpoint, response))
}
