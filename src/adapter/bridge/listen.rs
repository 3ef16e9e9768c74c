//! A modern client's `subscriptions/listen`, to a server of either era.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Client;
use crate::adapter::failure::Failure;
use crate::adapter::limits;
use crate::adapter::reply::Outcome;
use crate::adapter::upstream::{Event, Link, Purpose, Upstream};
use crate::protocol::Era;
use crate::protocol::error::{INVALID_PARAMS, RpcError};
use crate::protocol::json::Object;
use crate::protocol::message::{Id, Invocation};
use crate::protocol::names::{meta, method};
use crate::protocol::subscription::Filter;

/// Holds the stream open. Whether the server ends it or goes away, or this replica is `leaving`, the
/// client gets the result that tells it to listen again.
pub async fn listen(
    upstream: &Upstream,
    client: Client<'_>,
    id: &Id,
    request: Invocation,
    leaving: &CancellationToken,
) -> Outcome {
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
    let link = upstream.link_for(client.caller, client.headers).await?.for_stream();
    let stream = Stream { client, id };
    let feed = async {
        match link.server.era {
            Era::Modern => stream.relay(&link, request).await,
            Era::Legacy => stream.follow(&link, filter).await,
        }
    };
    leaving.run_until_cancelled(feed).await.transpose()?;
    let meta = Object::default().with(meta::SUBSCRIPTION, id.clone());
    Ok(Object::default().with("resultType", "complete").with("_meta", meta))
}

struct Stream<'r> {
    client: Client<'r>,
    id: &'r Id,
}

impl Stream<'_> {
    async fn relay(&self, link: &Link, request: Invocation) -> Result<(), Failure> {
        let mut call = link.channel.call(request, Purpose::Listen, self.client.headers).await?;
        let mut acknowledged = false;
        loop {
            match call.next().await {
                Event::Notification(notification) => self.send(notification).await,
                Event::Outcome(Err(Failure::Interrupted(_))) if acknowledged => return Ok(()),
                Event::Outcome(outcome) => return outcome.map(drop),
            }
            acknowledged = true;
        }
    }

    /// A legacy server announces changes to whoever is connected, so the filtering is done here.
    async fn follow(&self, link: &Arc<Link>, filter: Filter) -> Result<(), Failure> {
        let mut changes = link.follow(filter).await;
        let accepted = Object::default().with("notifications", changes.filter().to_json());
        self.send(Invocation::new(method::ACKNOWLEDGED, accepted)).await;
        while let Some(change) = changes.next().await {
            self.send(change).await;
        }
        Ok(())
    }

    async fn send(&self, mut notification: Invocation) {
        notification.meta.set(meta::SUBSCRIPTION, self.id.clone());
        self.client.outbox.notify(&notification).await;
    }
}
