//! The checks that a request passes before the server sees a byte of it.

pub mod access;
pub mod auth;
pub mod body;
pub mod challenge;
pub mod cors;
pub mod legacy;
pub mod load;
pub mod modern;
mod origin;

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, header};
pub use origin::AllowedOrigins;

use super::Adapter;
use super::failure::Failure;
use super::settings::Settings;
use crate::protocol::message::Message;
use crate::protocol::names::meta;
use crate::protocol::{Era, LEGACY_VERSIONS, headers};

/// Who sent a request. Anonymous callers cannot be told apart, so they count as one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller(pub Arc<str>);

/// The request's origin, if it has one and that one is allowed.
pub fn check_origin<'h>(
    settings: &Settings,
    headers: &'h HeaderMap,
) -> Result<Option<&'h HeaderValue>, Failure> {
    if settings.policy_digest.is_none() {
        return Err(Failure::UnreadablePolicy);
    }
    let mut origins = headers.get_all(header::ORIGIN).iter();
    match (origins.next(), origins.next()) {
        (None, _) => Ok(None),
        (Some(origin), None) if origin.to_str().is_ok_and(|origin| settings.origins.allow(origin)) => {
            Ok(Some(origin))
        }
        _ => Err(Failure::Origin),
    }
}

/// Whether the server takes any request with these headers, whoever sends it.
pub fn check_open(settings: &Settings, headers: &HeaderMap) -> Result<(), Failure> {
    check_origin(settings, headers)?;
    if settings.policy.disabled { Err(Failure::Disabled) } else { Ok(()) }
}

/// All that is decided from the headers.
pub async fn identify(
    adapter: &Adapter,
    settings: &Settings,
    headers: &HeaderMap,
) -> Result<Arc<auth::Known>, Failure> {
    check_open(settings, headers)?;
    auth::authenticate(settings, &adapter.issuers, headers).await
}

/// A lax server would run a call that has no id, and no check of requests would have seen it.
pub fn check_shape(message: &Message) -> Result<(), Failure> {
    match message {
        Message::Notification(it) if !it.method.starts_with("notifications/") => Err(Failure::malformed(
            format!("Invalid message: {:.128} is a request, so it needs an `id`", it.method),
        )),
        _ => Ok(()),
    }
}

/// A request is modern if its body or its version header says so. With neither, it is legacy.
pub fn era(headers: &HeaderMap, message: Option<&Message>) -> Result<Era, Failure> {
    let by_body = matches!(message, Some(Message::Request(_, it) | Message::Notification(it)) if it.meta.has(meta::VERSION));
    let by_header = headers::single(headers, &headers::VERSION)?
        .is_some_and(|version| !LEGACY_VERSIONS.contains(&version));
    Ok(if by_body || by_header { Era::Modern } else { Era::Legacy })
}
