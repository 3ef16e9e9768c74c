//! A modern client's `subscriptions/listen`, to a server of either era.

use std::sync::Arc;

use super::Bridge;
use crate::adapter::backend::request_tokens::RequestTokens;
use crate::adapter::backend::server::{Changes, Link};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::transport::{Event, Purpose};
use crate::protocol::Era;
use crate::protocol::error::{INVALID_PARAMS, RpcError};
use crate::protocol::json::Object;
use crate::protocol::message::{Id, Invocation};
use crate::protocol::names::{meta, method};
use crate::protocol::subscription::Filter;

/// What a listen asks to hear of.
fn listen_filter(request: &Invocation) -> Result<Filter, Failure> {
    let filter = request.params.read::<Filter>("notifications");
    Ok(filter.filter(|filter| filter.resource_subscriptions.len() <= limits::SUBSCRIPTIONS).ok_or_else(
        || {
            let most = limits::SUBSCRIPTIONS;
            RpcError::new(
                INVALID_PARAMS,
                format!(
                    "Set params.notifications to what you want to hear of, with at most {most} resources"
                ),
            )
        },
    )?)
}

/// Finds the link on which to listen.
pub async fn listen<'r>(
    bridge: Bridge<'r>,
    id: &'r Id,
    request: Invocation,
    tokens: &'r RequestTokens,
) -> Result<Listening<'r>, Failure> {
    let (Bridge { context, server, .. }, filter) = (bridge, listen_filter(&request)?);
    let link = server.for_modern(context.caller, context.headers, &request).await?.for_stream();
    Ok(Listening { stream: Stream { bridge, id, tokens }, link, request, filter })
}

/// A listen that is ready to begin.
pub struct Listening<'r> {
    stream: Stream<'r>,
    link: Arc<Link>,
    request: Invocation,
    filter: Filter,
}

impl Listening<'_> {
    /// Passes changes on until the server ends the listen or goes away.
    pub async fn run(self) -> Result<(), Failure> {
        match self.link.profile.era {
            Era::Modern => self.stream.relay(&self.link, self.request).await,
            Era::Legacy => self.stream.follow(&self.link, self.filter).await,
        }
    }
}

/// The result that tells a client to listen again.
pub fn end_of_listen(id: &Id) -> Object {
    let meta = Object::default().with(meta::SUBSCRIPTION, id.clone());
    Object::default().with("resultType", "complete").with("_meta", meta)
}

struct Stream<'r> {
    bridge: Bridge<'r>,
    id: &'r Id,
    tokens: &'r RequestTokens,
}

impl Stream<'_> {
    async fn relay(&self, link: &Link, request: Invocation) -> Result<(), Failure> {
        let mut call = link.channel.call(request, Purpose::Listen, self.bridge.context.headers).await?;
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
        let mut changes = Changes::follow(link.clone(), filter.within(&link.profile)).await;
        let accepted = Object::default().with("notifications", changes.filter().to_json());
        self.send(Invocation::new(method::ACKNOWLEDGED, accepted)).await;
        while let Some(change) = changes.next().await {
            self.send(change).await;
        }
        Ok(())
    }

    async fn send(&self, mut notification: Invocation) {
        self.tokens.restore_tasks(&mut notification.params);
        notification.meta.set(meta::SUBSCRIPTION, self.id.clone());
        self.bridge.outbox.notify(&notification).await;
    }
}
