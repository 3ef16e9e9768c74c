//! The lane for 2026-07-28 clients.

use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use http::StatusCode;
use tokio::time::timeout;

use super::arrival::Arrival;
use super::bridge::{self, Client};
use super::failure::Failure;
use super::reply::{self, Ending, Response};
use super::route::{self, Carried};
use super::{guard, limits};
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::message::{Id, Invocation, Message};
use crate::protocol::names::method;

pub async fn post(arrival: Arc<Arrival>, body: Bytes, message: Message) -> Result<Response, Failure> {
    match message {
        Message::Request(id, request) => serve(arrival, body, id, request).await,
        Message::Notification(mut notification) => {
            guard::modern::check_notification(&arrival.headers, &notification)?;
            // The protocol's own have no meaning here: a modern client cancels by closing its stream.
            if method::is_extension_notification(&notification.method) {
                arrival.admit(Era::Modern, &mut notification)?;
                if let Some(response) =
                    route::modern(&arrival, &notification, &Carried::default(), body).await?
                {
                    return Ok(response);
                }
                let passed =
                    timeout(limits::PATIENCE, Box::pin(bridge::modern_notification(&arrival, notification)));
                passed.await.map_err(|_| Failure::NotSent(Fault::Hung))??;
            }
            Ok(reply::empty(StatusCode::ACCEPTED))
        }
        Message::Response(..) => Err(Failure::malformed("A client sends only requests and notifications")),
    }
}

async fn serve(
    arrival: Arc<Arrival>,
    body: Bytes,
    id: Id,
    mut request: Invocation,
) -> Result<Response, Failure> {
    guard::modern::check_request(&arrival.headers, &request)?;
    let pass = arrival.admit(Era::Modern, &mut request)?;
    let is_listen = request.method == method::LISTEN;
    let carried = Carried::take(&arrival, &mut request)?;
    if let Some(response) = route::modern(&arrival, &request, &carried, body).await? {
        let farewell = || Ending::new(Some(&id), Ok(bridge::end_of_listen(&id)), Era::Modern);
        return Ok(if is_listen {
            route::until_leaving(&arrival, response, Some(farewell()))
        } else {
            response
        });
    }

    // A task of its own, so that the timeout holds even if the client stops reading.
    let (outbox, pending) = reply::open(&arrival.headers);
    arrival.adapter.drain.work.clone().spawn(async move {
        let client = Client { arrival: &arrival, outbox: &outbox };
        let work = async {
            if is_listen {
                Box::pin(bridge::listen(client, &id, request, &carried, &pass)).await
            } else {
                arrival.call(&pass, pin!(bridge::modern_call(client, request, &carried))).await
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            // Closing the stream is how a modern client cancels.
            () = outbox.client_left() => return,
        };
        outbox.finish(arrival.ending(&id, outcome, Era::Modern)).await;
    });
    Ok(pending.response().await)
}
