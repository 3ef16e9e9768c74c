//! The checks that a request passes before the server sees a byte of it.

pub mod access;
pub mod auth;
pub mod challenge;
pub mod cors;
pub mod legacy;
pub mod load;
pub mod modern;
mod origin;

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
pub use origin::AllowedOrigins;
use tokio::time::timeout;

use super::failure::Failure;
use super::settings::Settings;
use super::{Adapter, limits, memory};
use crate::protocol::headers::{EVENT_STREAM, JSON, accepts, has_content_type};
use crate::protocol::message::Message;
use crate::protocol::names::meta;
use crate::protocol::outline::deeper_than;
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

/// The body of a POST, if it is declared as JSON and is within the limits.
pub async fn read_body(headers: &HeaderMap, mut body: Incoming, limit: usize) -> Result<Bytes, Failure> {
    let read = async {
        if !has_content_type(headers, JSON) {
            return Err(Failure::ContentType);
        }
        if !accepts(headers, JSON) && !accepts(headers, EVENT_STREAM) {
            return Err(Failure::Accept);
        }
        let declared = body.size_hint().lower().try_into().unwrap_or(usize::MAX);
        let mut text = Vec::new();
        make_room(&mut text, declared, limit)?;
        while let Some(frame) = body.frame().await {
            let part = frame.map_err(|_| Failure::BodyIncomplete)?.into_data().unwrap_or_default();
            make_room(&mut text, part.len(), limit)?;
            text.extend_from_slice(&part);
        }
        Ok(Bytes::from(text))
    };
    let read = timeout(limits::ARRIVAL, read).await.unwrap_or(Err(Failure::BodyIncomplete));
    let text = read.inspect_err(|_| discard(body))?;
    if deeper_than(limits::DEPTH, &text) {
        let message = format!("The request nests arrays and objects more than {} deep", limits::DEPTH);
        return Err(Failure::malformed(message));
    }
    Ok(text)
}

fn make_room(text: &mut Vec<u8>, more: usize, limit: usize) -> Result<(), Failure> {
    let wanted = text.len().saturating_add(more);
    if wanted > limit {
        return Err(Failure::RequestTooLarge(limit));
    }
    if wanted > text.capacity() && !memory::takes_request(wanted) {
        return Err(Failure::FULL);
    }
    text.reserve(more);
    Ok(())
}

/// Most clients read no response until they have sent everything. Closing on them would show a
/// broken pipe in place of the refusal.
pub fn discard(mut body: Incoming) {
    tokio::spawn(timeout(limits::PATIENCE, async move { while let Some(Ok(_)) = body.frame().await {} }));
}
