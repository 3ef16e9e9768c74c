//! The batches of 2025-03-26.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::join_all;
use http::StatusCode;

use super::{Destination, Visit};
use crate::adapter::arrival::Arrival;
use crate::adapter::failure::Failure;
use crate::adapter::reply::{self, Ending, Outbox, Response};
use crate::adapter::{guard, limits};
use crate::protocol::message::{Malformed, Message};
use crate::protocol::names::meta;
use crate::protocol::{Era, LAST_VERSION_WITH_BATCHES};

/// Serves the messages of a batch side by side.
pub async fn batch(arrival: Arc<Arrival>, body: Bytes, items: Vec<Bytes>) -> Result<Response, Failure> {
    let visit = match Visit::locate(arrival, body).await? {
        Destination::Here(visit) => visit,
        Destination::Elsewhere(response) => return Ok(response),
    };
    if visit.session.version.as_str() > LAST_VERSION_WITH_BATCHES {
        return Err(Failure::malformed(format!(
            "Send one message in each request: batches ended with {LAST_VERSION_WITH_BATCHES}"
        )));
    }
    if !(1..=limits::BATCH).contains(&items.len()) {
        return Err(Failure::malformed(format!("Send from 1 to {} messages in a batch", limits::BATCH)));
    }
    let messages: Vec<_> = items.iter().map(|item| batch_item(&visit.arrival, item)).collect();
    let mut ids = HashSet::new();
    let item_id = |item: &Result<Message, Malformed>| {
        item.as_ref().map_or_else(|malformed| malformed.id.clone(), |it| it.request_id().cloned())
    };
    if !messages.iter().filter_map(item_id).all(|id| ids.insert(id)) {
        return Err(Failure::malformed("Give each request of a batch its own id"));
    }
    let expects_responses =
        messages.iter().any(|message| matches!(message, Ok(Message::Request(..)) | Err(_)));

    let (outbox, pending) = reply::open(&visit.arrival.headers);
    let work = visit.arrival.adapter.drain.work.clone().spawn(async move {
        let serve = |message| serve(&visit, &outbox, message);
        let responses: Vec<_> =
            join_all(messages.into_iter().map(serve)).await.into_iter().flatten().collect();
        if !responses.is_empty() {
            outbox.finish(Ending::batch(&responses)).await;
        }
    });
    if !expects_responses {
        _ = work.await;
        return Ok(reply::empty(StatusCode::ACCEPTED));
    }
    Ok(pending.response().await)
}

/// Holds one message of a batch to the checks that it would meet alone.
fn batch_item(arrival: &Arrival, text: &Bytes) -> Result<Message, Malformed> {
    let mut message = Message::parse(text).inspect_err(|item| arrival.record.malformed(item))?;
    arrival.record.message(arrival, &mut message);
    let checked = guard::check_shape(&message).and_then(|()| match &message {
        Message::Request(_, it) | Message::Notification(it) if it.meta.has(meta::VERSION) => {
            Err(Failure::malformed("A modern message cannot be in a batch"))
        }
        Message::Request(_, it) | Message::Notification(it) => {
            guard::legacy::check_mirrors(&arrival.headers, it)
        }
        Message::Response(..) => Ok(()),
    });
    match checked {
        Ok(()) => Ok(message),
        Err(failure) => {
            arrival.record.failed(message.request_id(), &failure);
            Err(Malformed { id: message.request_id().cloned(), error: failure.into_error() })
        }
    }
}

/// A stream gets each response as it comes. For a client that takes none, it is returned for the array.
async fn serve(visit: &Visit, outbox: &Outbox, message: Result<Message, Malformed>) -> Option<Vec<u8>> {
    let ending = match message {
        Ok(Message::Request(id, request)) => visit.answer(outbox, id, request).await?,
        Err(Malformed { id, error }) => Ending::new(id.as_ref(), Err(error.into()), Era::Legacy),
        Ok(other) => {
            _ = visit.take(other).await.inspect_err(|failure| visit.arrival.record.failed(None, failure));
            return None;
        }
    };
    if !outbox.streams() {
        return Some(ending.text);
    }
    outbox.send(ending.text).await;
    None
}
