//! The batches of 2025-03-26.

use std::collections::HashSet;

use bytes::Bytes;
use futures::future::join_all;
use http::StatusCode;
use parking_lot::Mutex;

use super::SessionRequest;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::memory::Claim;
use crate::adapter::core::reply::{FinalResponse, Outbox, Response};
use crate::adapter::core::{limits, reply};
use crate::adapter::frontend::guard;
use crate::adapter::frontend::request::ClientRequest;
use crate::protocol::json::Object;
use crate::protocol::message::{Malformed, Message};
use crate::protocol::names::meta;
use crate::protocol::{Era, LAST_VERSION_WITH_BATCHES};

/// Serves the messages of a batch side by side.
pub async fn batch(request: SessionRequest, items: Vec<Bytes>) -> Result<Response, Failure> {
    if request.session.version.as_str() > LAST_VERSION_WITH_BATCHES {
        return Err(Failure::malformed(format!(
            "Send one message in each request: batches ended with {LAST_VERSION_WITH_BATCHES}"
        )));
    }
    if !(1..=limits::BATCH).contains(&items.len()) {
        return Err(Failure::malformed(format!("Send from 1 to {} messages in a batch", limits::BATCH)));
    }
    let messages: Vec<_> = items.iter().map(|item| batch_item(&request.client, item)).collect();
    let mut ids = HashSet::new();
    let item_id = |item: &Result<Message, Malformed>| {
        item.as_ref().map_or_else(|malformed| malformed.id.clone(), |it| it.request_id().cloned())
    };
    if !messages.iter().filter_map(item_id).all(|id| ids.insert(id)) {
        return Err(Failure::malformed("Give each request of a batch its own id"));
    }
    let expects_responses =
        messages.iter().any(|message| matches!(message, Ok(Message::Request(..)) | Err(_)));

    let (outbox, pending) = request.client.outbox();
    let work = request.client.endpoint.drain.work.clone().spawn(async move {
        let gathered = Mutex::default();
        let serve = |message| serve(&request, &outbox, &gathered, message);
        let responses = Vec::from_iter(join_all(messages.into_iter().map(serve)).await.into_iter().flatten());
        // A sibling that was sent an answer from this batch has recorded only that.
        request.client.record.take_back();
        if !responses.is_empty() {
            let array = FinalResponse::batch(&responses);
            drop((responses, gathered));
            outbox.finish(array).await;
        }
    });
    if !expects_responses {
        _ = work.await;
        return Ok(reply::empty(StatusCode::ACCEPTED));
    }
    Ok(pending.response().await)
}

/// Holds one message of a batch to the checks that it would meet alone.
fn batch_item(request: &ClientRequest, text: &Bytes) -> Result<Message, Malformed> {
    let mut message = Message::parse(text).inspect_err(|item| request.record.malformed(item))?;
    request.record_message(&mut message);
    let checked = guard::check_shape(&message).and_then(|()| match &message {
        Message::Request(_, it) | Message::Notification(it) if it.meta.has(meta::VERSION) => {
            Err(Failure::malformed("A modern message cannot be in a batch"))
        }
        Message::Request(_, it) | Message::Notification(it) => {
            guard::legacy::check_mirrors(&request.headers, it)
        }
        Message::Response(..) => Ok(()),
    });
    match checked {
        Ok(()) => Ok(message),
        Err(failure) => {
            request.record.failed(message.request_id(), &failure);
            Err(Malformed { id: message.request_id().cloned(), error: failure.into_error() })
        }
    }
}

/// A stream gets each response as it comes. For a client that takes none, it is returned for the array, if
/// there is room to copy it with the bytes that are `gathered` already.
async fn serve(
    request: &SessionRequest,
    outbox: &Outbox,
    gathered: &Mutex<(usize, Claim)>,
    message: Result<Message, Malformed>,
) -> Option<Vec<u8>> {
    let gather = |result: Object| {
        let (size, claim) = &mut *gathered.lock();
        if !outbox.streams() && !claim.response(Some(&request.client.claimant), *size + result.size()) {
            return Err(Failure::NoMemory);
        }
        *size += result.size();
        Ok(result)
    };
    let response = match message {
        Ok(Message::Request(id, call)) => {
            let outcome = request.answer(outbox, &id, call).await?;
            request.final_response(&id, outcome.and_then(gather))
        }
        Err(Malformed { id, error }) => FinalResponse::new(id.as_ref(), Err(error.into()), Era::Legacy),
        Ok(other) => {
            _ = request.take(other).await.inspect_err(|failure| request.client.record.failed(None, failure));
            return None;
        }
    };
    if !outbox.streams() {
        return Some(response.text);
    }
    outbox.send(response.text).await;
    None
}
