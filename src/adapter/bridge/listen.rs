//! A modern client's `subscriptions/listen`, to a server of either era.

use std::sync::Arc;

use super::Client;
use crate::adapter::arrival::Pass;
use crate::adapter::failure::Failure;
use crate::adapter::limits;
use crate::adapter::reply::Outcome;
use crate::adapter::route::Carried;
use crate::adapter::upstream::{Event, Link, Purpose};
use crate::protocol::Era;
use crate::protocol::error::{INVALID_PARAMS, RpcError};
use crate::protocol::json::Object;
use crate::protocol::message::{Id, Invocation};
use crate::protocol::names::{meta, method};
use crate::protocol::subscription::Filter;

/// Holds the stream open. Whether the server ends it or goes away, or this replica is leaving, the
/// client gets the result that tells it to listen again.
pub async fn listen(
    client: Client<'_>,
    id: &Id,
    request: Invocation,
    carried: &Carried,
    pass: &Pass,
) -> Outcome {
    let arrival = client.arrival;
    if !client.outbox.streams() {
        return Err(Failure::Accept);
    }
    let _counted = arrival.count_stream()?;
    let filter = request.params.read::<Filter>("notifications");
    let filter = filter
        .filter(|filter| filter.resource_subscriptions.len() <= limits::SUBSCRIPTIONS)
        .ok_or_else(|| {
            let most = limits::SUBSCRIPTIONS;
            RpcError::new(
                INVALID_PARAMS,
                format!(
                    "Set params.notifications to what you want to hear of, with at most {most} resources"
                ),
            )
        })?;
    let link = arrival
        .adapter
        .upstream
        .for_modern(&arrival.known.caller, &arrival.headers, &request)
        .await?
        .for_stream();
    let stream = Stream { client, id, carried };
    let feed = async {
        match link.server.era {
            Era::Modern => stream.relay(&link, request).await,
            Era::Legacy => stream.follow(&link, filter).await,
        }
    };
    tokio::select! {
        fed = feed => fed?,
        () = arrival.adapter.drain.closed.cancelled() => {}
        failure = arrival.revoked(pass) => return Err(failure),
    }
    Ok(end_of_listen(id))
}

pub fn end_of_listen(id: &Id) -> Object {
    let meta = Object::default().with(meta::SUBSCRIPTION, id.clone());
    Object::default().with("resultType", "complete").with("_meta", meta)
}

struct Stream<'r> {
    client: Client<'r>,
    id: &'r Id,
    carried: &'r Carried,
}

impl Stream<'_> {
    async fn relay(&self, link: &Link, request: Invocation) -> Result<(), Failure> {
        let mut call = link.channel.call(request, Purpose::Listen, &self.client.arrival.headers).await?;
        let mut acknowledged = false;
        loop {
            match call.next().await {
                Event::Notification(notification) => self.send(notification).await,
                Event::Question(..) => return Err(Failure::InvalidResponse),
                Event::Outcome(Err(Failure::Interrupted(_))) if acknowledged => return Ok(()),
                Event::Outcome(outcome) => return outcome.map(drop),
            }
            acknowledged = true;
        }
    }

    /// A legacy server announces changes to whoever is connected, so the filtering is done here.
    async fn follow(&self, link: &Arc<Link>, filter: Filter) -> Result<(), Failure> {
        let mut changes = link.follow(filter.within(&link.server)).await;
        let accepted = Object::default().with("notifications", changes.filter().to_json());
        self.send(Invocation::new(method::ACKNOWLEDGED, accepted)).await;
        while let Some(change) = changes.next().await {
            self.send(change).await;
        }
        Ok(())
    }

    async fn send(&self, mut notification: Invocation) {
        self.carried.restore_tasks(&mut notification.params);
        notification.meta.set(meta::SUBSCRIPTION, self.id.clone());
        self.client.outbox.notify(&notification).await;
    }
}
