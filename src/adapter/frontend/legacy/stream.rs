//! GET: the stream on which a legacy client hears what belongs to none of its calls.

use std::time::Duration;

use tokio::time::sleep;

use super::SessionRequest;
use crate::adapter::backend::FeedSource;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::{self, FinalResponse, Outbox, Response};
use crate::adapter::frontend::guard::access::{self, Need};
use crate::adapter::frontend::guard::legacy::time_left;
use crate::adapter::frontend::request::ClientRequest;
use crate::adapter::frontend::sessions::{Registration, Signal};
use crate::protocol::Era;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::subscription::Filter;

/// The stream ends with its feed, or when this replica leaves, and the client opens another.
pub async fn stream(request: SessionRequest) -> Result<Response, Failure> {
    let client = &request.client;
    let (outbox, pending) = reply::open(&client.headers);
    if !outbox.streams() {
        return Err(Failure::Accept);
    }
    let permit = client.admit_stream()?;
    let source = client.endpoint.backend.feed_source(&client.context(), &request.session).await?;
    client.endpoint.drain.work.clone().spawn(async move {
        let client = &request.client;
        let registration = client.endpoint.sessions.register(request.session.id, None);
        let failure = tokio::select! {
            fed = follow(&request, &source, &outbox, registration) => fed.err(),
            () = outbox.client_left() => None,
            () = client.endpoint.drain.closed.cancelled() => None,
            () = sleep(time_left(client.policy()).unwrap_or(Duration::MAX)) => None,
            revoked = client.revoked(&permit) => {
                client.record.failed(None, &revoked);
                None
            }
        };
        if let Some(failure) = failure {
            client.record.failed(None, &failure);
            outbox.finish(FinalResponse::new(None, Err(failure), Era::Modern)).await;
        }
    });
    Ok(pending.response().await)
}

/// Passes on what the session has subscribed to. Only a failure to begin is an error.
async fn follow(
    SessionRequest { client, session }: &SessionRequest,
    source: &FeedSource,
    outbox: &Outbox,
    mut registration: Registration<'_>,
) -> Result<(), Failure> {
    let _counted = client.count_stream()?;
    let open =
        || source.open(Filter::legacy(client.endpoint.sessions.subscriptions(session.id)), &client.headers);
    let mut feed = open().await?;
    outbox.begin().await;
    loop {
        tokio::select! {
            // What the old feed has already heard is sent before it is replaced.
            biased;
            message = feed.next() => match message {
                Some((id, message)) if may_hear(client, &message) => _ = outbox.send(message.encode(id.as_ref())).await,
                Some(_) => {}
                None => return Ok(()),
            },
            signal = registration.signals.recv() => {
                let Some(Signal::Resubscribe(_done)) = signal else { return Ok(()) };
                let Ok(replacement) = open().await else { return Ok(()) };
                feed = replacement;
            }
        }
    }
}

/// A subscription may be older than the policy that took its resource away.
fn may_hear(client: &ClientRequest, message: &Invocation) -> bool {
    message.method != method::RESOURCE_UPDATED
        || access::check(client.policy(), &client.who.identity, &Need::of(message)).is_ok()
}
