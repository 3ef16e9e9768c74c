//! What 2026-07-28 requires of a message and its headers.

use http::HeaderMap;
use serde_json::json;

use crate::adapter::core::failure::Failure;
use crate::protocol::error::{INVALID_PARAMS, RpcError, UNSUPPORTED_VERSION};
use crate::protocol::message::Invocation;
use crate::protocol::names::{meta, method};
use crate::protocol::translate::requested_log_level;
use crate::protocol::{MODERN_VERSION, headers};

pub fn check_request(sent: &HeaderMap, request: &Invocation) -> Result<(), Failure> {
    let version = request.meta.text(meta::VERSION).ok_or_else(|| missing(meta::VERSION, "a string"))?;
    if request.meta.object(meta::CAPABILITIES).is_none() {
        return Err(missing(meta::CAPABILITIES, "an object"));
    }
    headers::require(sent, &headers::VERSION, &version).map_err(Failure::BadRequest)?;
    if version != MODERN_VERSION {
        return Err(unsupported(&version));
    }
    headers::check_mirrors(sent, request).map_err(Failure::BadRequest)?;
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
    headers::check_optional_method(sent, notification).map_err(Failure::BadRequest)
}

fn missing(key: &str, kind: &str) -> Failure {
    Failure::BadRequest(RpcError::new(INVALID_PARAMS, format!("Set params._meta[\"{key}\"] to {kind}")))
}

pub(super) fn unsupported(requested: &str) -> Failure {
    let message =
        format!("Protocol version {requested:.32} is not served: use a client that speaks {MODERN_VERSION}");
    let data = json!({"supported": [MODERN_VERSION], "requested": requested});
    Failure::BadRequest(RpcError::new(UNSUPPORTED_VERSION, message).with_data(data))
}
