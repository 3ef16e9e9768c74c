//! Reading a request's body, within the limits on its size, depth and time.

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::timeout;

use crate::adapter::core::failure::Failure;
use crate::adapter::core::{limits, memory};
use crate::protocol::headers::{EVENT_STREAM, JSON, accepts, has_content_type};
use crate::protocol::outline::deeper_than;

/// The body of a POST, if it is declared as JSON and is within the limits.
pub async fn read(headers: &HeaderMap, mut body: Incoming, limit: usize) -> Result<Bytes, Failure> {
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
    let read = timeout(limits::RECEIVE_TIMEOUT, read).await.unwrap_or(Err(Failure::BodyIncomplete));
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
    tokio::spawn(timeout(
        limits::ANSWER_TIMEOUT,
        async move { while let Some(Ok(_)) = body.frame().await {} },
    ));
}
