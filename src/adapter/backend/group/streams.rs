//! The part of [`Group`] that feeds a client's stream, in either era.

use std::future::ready;
use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use serde_json::json;

use super::announce::Announcer;
use super::subscriptions::{Subscriber, Topics};
use super::voucher::Voucher;
use super::{Group, via};
use crate::adapter::backend::bridge::{Feed, Listening, acknowledgement, filter_of};
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::tokens::Session;
use crate::adapter::transport::Reply;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::Invocation;
use crate::protocol::names::{meta, method};
use crate::protocol::subscription::Filter;

/// A gateway, as where a legacy session's stream gets its messages.
pub struct GroupFeed {
    subscriber: Subscriber,
    announcer: Arc<Announcer>,
}

impl Group {
    /// A member's refusal ends it, as it would a listen to that member.
    pub async fn listen(
        &self,
        context: &CallContext<'_>,
        request: Invocation,
    ) -> Result<Listening<'static>, Failure> {
        let lists = filter_of(&request)?.lists_of(&self.profile);
        let topics = request.params.read::<Topics>("notifications").unwrap_or_default();
        let feed = self.feed(context, None, &request);
        let list_changes = feed.list_changes(lists.clone());
        let subscribed = feed.subscriber.subscribe(&topics).await?;
        if let Some(refusal) = subscribed.refusals.into_iter().next() {
            return Err(refusal);
        }
        let parts = [lists.to_json(), json!(subscribed.accepted)]
            .into_iter()
            .filter_map(|it| Json::from(it).object());
        let accepted = parts.fold(Object::default(), |all, part| all.with_all(&part));
        Ok(Listening::of(
            lists,
            acknowledgement(accepted),
            stream::select(list_changes.map(Ok), subscribed.changes).boxed(),
        ))
    }

    pub fn feed_of(&self, context: &CallContext<'_>, session: &Session) -> GroupFeed {
        self.feed(
            context,
            Some(session),
            &session.as_modern(Invocation::new(method::LISTEN, Object::default()), None),
        )
    }

    fn feed(&self, context: &CallContext<'_>, session: Option<&Session>, request: &Invocation) -> GroupFeed {
        let subscriber = Subscriber {
            caller: Voucher::of(context, via(&self.roster.now(), session)),
            roster: self.roster.clone(),
            listens: self.listens.clone(),
            claimant: context.claimant.clone(),
            meta: request.meta.clone().without(&[meta::PROGRESS_TOKEN]),
        };
        GroupFeed { subscriber, announcer: self.announcer.clone() }
    }
}

impl GroupFeed {
    /// A member's refusal costs only its own updates: the session has no other stream.
    pub async fn open(&self, filter: Filter) -> Result<Feed, Failure> {
        let topics = Topics::of_resources(filter.resource_subscriptions.clone());
        let list_changes = self.list_changes(filter);
        let updates =
            self.subscriber.subscribe(&topics).await?.changes.filter_map(|change| ready(change.ok()));
        Ok(Feed::of(stream::select(list_changes, updates).boxed()))
    }

    /// Keeps a subscription while the result is held, if its member takes it.
    pub async fn try_out(&self, uri: &str) -> Result<Reply, Failure> {
        self.subscriber.try_out(uri).await
    }

    fn list_changes(&self, wanted: Filter) -> impl Stream<Item = Invocation> + use<> {
        let changes = self.announcer.changes(self.subscriber.claimant.caller().clone());
        changes.map(Invocation::list_changed).filter(move |change| ready(wanted.wants(change)))
    }
}
