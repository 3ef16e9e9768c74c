//! GET: the stream on which a legacy client hears what belongs to none of its calls.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::sleep;

use super::sessions::{Order, Registration};
use super::{Destination, Visit};
use crate::adapter::arrival::Arrival;
use crate::adapter::bridge::Feed;
use crate::adapter::failure::Failure;
use crate::adapter::guard;
use crate::adapter::guard::access::{self, Need};
use crate::adapter::reply::{self, Ending, Outbox, Response};
use crate::adapter::upstream::{Event, Link};
use crate::protocol::Era;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::subscription::Filter;

/// The stream ends with its link, or when this replica leaves, and the client opens another.
pub async fn stream(arrival: Arc<Arrival>) -> Result<Response, Failure> {
    let visit = match Visit::locate(arrival, Bytes::new()).await? {
        Destination::Here(visit) => visit,
        Destination::Elsewhere(response) => return Ok(response),
    };
    let (outbox, pending) = reply::open(&visit.arrival.headers);
    if !outbox.streams() {
        return Err(Failure::Accept);
    }
    let admitted = visit.arrival.admit_stream()?;
    let link = visit.link().await?.for_stream();
    visit.arrival.adapter.drain.work.clone().spawn(async move {
        let arrival = &visit.arrival;
        let registration = arrival.adapter.sessions.register(visit.session.id, None);
        let feed = async {
            let _counted = arrival.count_stream()?;
            match (visit.session.pinned, link.server.era) {
                (true, Era::Legacy) => relay(arrival, &link, &outbox, registration).await,
                _ => follow(&visit, &link, &outbox, registration).await,
            }
        };
        let failure = tokio::select! {
            fed = feed => fed.err(),
            () = outbox.client_left() => None,
            () = arrival.adapter.drain.closed.cancelled() => None,
            () = sleep(guard::legacy::time_left(&arrival.settings.policy).unwrap_or(Duration::MAX)) => None,
            revoked = arrival.revoked(&admitted) => {
                arrival.record.failed(None, &revoked);
                None
            }
        };
        if let Some(failure) = failure {
            arrival.record.failed(None, &failure);
            outbox.finish(Ending::new(None, Err(failure), Era::Modern)).await;
        }
    });
    Ok(pending.response().await)
}

/// Everything that a session's own legacy server says outside a call.
async fn relay(
    arrival: &Arrival,
    link: &Link,
    outbox: &Outbox,
    mut registration: Registration<'_>,
) -> Result<(), Failure> {
    let mut inbox = link.channel.inbox()?;
    outbox.begin().await;
    loop {
        let event = tokio::select! {
            event = inbox.next() => event,
            _ = registration.orders.recv() => return Ok(()),
        };
        match event {
            Event::Notification(notification) => tell(arrival, outbox, &notification).await,
            Event::Question(id, question) => _ = outbox.send(question.encode(Some(&id))).await,
            Event::Outcome(_) => return Ok(()),
        }
    }
}

/// The changes that the session's notes ask for. Only a failure to begin is an error.
async fn follow(
    visit: &Visit,
    link: &Arc<Link>,
    outbox: &Outbox,
    mut registration: Registration<'_>,
) -> Result<(), Failure> {
    let open = || {
        Feed::open(
            link,
            Filter::legacy(visit.arrival.adapter.sessions.subscriptions(visit.session.id)),
            &visit.arrival.headers,
        )
    };
    let mut feed = open().await?;
    outbox.begin().await;
    loop {
        tokio::select! {
            // What the old feed has already heard is sent before it is replaced.
            biased;
            change = feed.next() => match change {
                Some(change) => tell(&visit.arrival, outbox, &change).await,
                None => return Ok(()),
            },
            order = registration.orders.recv() => {
                let Some(Order::Resubscribe(_done)) = order else { return Ok(()) };
                let Ok(replacement) = open().await else { return Ok(()) };
                feed = replacement;
            }
        }
    }
}

/// A subscription may be older than the policy that took its resource away.
async fn tell(arrival: &Arrival, outbox: &Outbox, notification: &Invocation) {
    let is_granted =
        || access::check(&arrival.settings.policy, &arrival.known.identity, &Need::of(notification)).is_ok();
    if notification.method != method::RESOURCE_UPDATED || is_granted() {
        outbox.notify(notification).await;
    }
}
