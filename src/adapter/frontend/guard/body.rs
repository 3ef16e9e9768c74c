//! Reading a request's body, within the limits on its size, depth and time.

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::timeout;

use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::memory::Claim;
use crate::adapter::core::shares::Claimant;
use crate::protocol::headers::{EVENT_STREAM, JSON, accepts, has_content_type};
use crate::protocol::outline::deeper_than;

/// By how much the room for a body grows, so that little of it is copied.
const GROWTH: usize = 4;

/// The body of a POST, if it is declared as JSON and is within the limits. Memory is claimed for what
/// arrives, and never for what is only declared.
pub async fn read(
    headers: &HeaderMap,
    mut body: Incoming,
    limit: usize,
    claimant: &Claimant,
) -> Result<(Bytes, Claim), Failure> {
    let read = async {
        if !has_content_type(headers, JSON) {
            return Err(Failure::ContentType);
        }
        if !accepts(headers, JSON) && !accepts(headers, EVENT_STREAM) {
            return Err(Failure::Accept);
        }
        let declared = body.size_hint().exact().map(|size| size.try_into().unwrap_or(usize::MAX));
        if declared > Some(limit) {
            return Err(Failure::RequestTooLarge(limit));
        }
        let (mut text, mut claim) = (Vec::new(), Claim::default());
        while let Some(frame) = body.frame().await {
            let part = frame.map_err(|_| Failure::BodyIncomplete)?.into_data().unwrap_or_default();
            let wanted = text.len() + part.len();
            if wanted > limit {
                return Err(Failure::RequestTooLarge(limit));
            }
            if wanted > text.capacity() {
                let room = wanted.max(GROWTH * text.len()).min(declared.unwrap_or(limit).max(wanted));
                claim.request(claimant, room)?;
                // From here it is the ledger that decides whether this upload must end.
                if !claim.is_petty() {
                    claimant.set_transferring(true);
                }
                text.reserve_exact(room - text.len());
            }
            text.extend_from_slice(&part);
        }
        Ok((Bytes::from(text), claim))
    };
    let read = tokio::select! {
        biased;
        read = timeout(limits::RECEIVE_TIMEOUT, read) => read.unwrap_or(Err(Failure::BodyIncomplete)),
        _ = claimant.gave_way() => Err(Failure::Busy(Failure::MEMORY)),
    };
    if !read.as_ref().is_ok_and(|(_, claim)| claim.is_petty()) {
        claimant.set_transferring(false);
    }
    let (text, claim) = read.inspect_err(|_| discard(body))?;
    if deeper_than(limits::DEPTH, &text) {
        let message = format!("The request nests arrays and objects more than {} deep", limits::DEPTH);
        return Err(Failure::malformed(message));
    }
    Ok((text, claim))
}

/// Most clients read no response until they have sent everything. Closing on them would show a
/// broken pipe in place of the refusal.
pub fn discard(mut body: Incoming) {
    tokio::spawn(timeout(
        limits::ANSWER_TIMEOUT,
        async move { while let Some(Ok(_)) = body.frame().await {} },
    ));
}
