//! What 2026-07-28 requires of a message and its headers.

use http::HeaderMap;
use serde_json::json;

use crate::adapter::failure::Failure;
use crate::protocol::error::{INVALID_PARAMS, INVALID_REQUEST, RpcError, UNSUPPORTED_VERSION};
use crate::protocol::message::Invocation;
use crate::protocol::names::{meta, method};
use crate::protocol::translate::requested_log_level;
use crate::protocol::{LEGACY_VERSIONS, MODERN_VERSION, headers};

pub fn check_request(sent: &HeaderMap, request: &Invocation) -> Result<(), Failure> {
    let Some(version) = request.meta.read::<String>(meta::VERSION) else {
        return Err(match headers::single(sent, &headers::VERSION)? {
            Some(version) if !LEGACY_VERSIONS.contains(&version) => missing(meta::VERSION, "a string"),
            version => {
                let asked = request.params.read::<String>("protocolVersion");
                unsupported(asked.as_deref().or(version).unwrap_or("2025-03-26"))
            }
        });
    };
    if request.meta.object(meta::CAPABILITIES).is_none() {
        return Err(missing(meta::CAPABILITIES, "an object"));
    }
    headers::require(sent, &headers::VERSION, &version)?;
    if version != MODERN_VERSION {
        return Err(unsupported(&version));
    }
    headers::check_mirrors(sent, request)?;
    if method::is_legacy_only(&request.method) || request.method.starts_with("notifications/") {
        return Err(RpcError::method_not_found(&request.method).into());
    }
    if request.meta.has(meta::LOG_LEVEL) && requested_log_level(request).is_none() {
        return Err(missing(meta::LOG_LEVEL, "a level from debug to emergency"));
    }
    Ok(())
}

/// The specification asks for no header on a notification, but one that is sent must be true.
pub fn check_notification(sent: &HeaderMap, notification: &Invocation) -> Result<(), Failure> {
    if sent.contains_key(headers::METHOD) {
        headers::require(sent, &headers::METHOD, &notification.method)?;
    }
    if !notification.method.starts_with("notifications/") {
        let message =
            format!("Invalid message: {:.128} is a request, so it needs an `id`", notification.method);
        return Err(Failure::BadRequest(RpcError::new(INVALID_REQUEST, message)));
    }
    Ok(())
}

fn missing(key: &str, kind: &str) -> Failure {
    Failure::BadRequest(RpcError::new(INVALID_PARAMS, format!("Set params._meta[\"{key}\"] to {kind}")))
}

fn unsupported(requested: &str) -> Failure {
    let message =
        format!("Protocol version {requested:.32} is not served: use a client that speaks {MODERN_VERSION}");
    RpcError::new(UNSUPPORTED_VERSION, message)
        .with_data(json!({"supported": [MODERN_VERSION], "requested": requested}))
        .into()
}
