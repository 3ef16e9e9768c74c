//! A server's change notifications for a legacy client's stream, from a server of either era.

use futures::StreamExt;
use futures::stream::{self, BoxStream};

use crate::adapter::backend::server::{Changes, Lease};
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::Failure;
use crate::adapter::transport::{Call, Event, Purpose};
use crate::protocol::Era;
use crate::protocol::json::Object;
use crate::protocol::message::{Id, Invocation};
use crate::protocol::names::{meta, method};
use crate::protocol::profile::own_request;
use crate::protocol::subscription::Filter;

/// A link, as where a stream gets its messages.
pub struct LinkFeed {
    link: Lease,
    /// Whether the session has a legacy server to itself, which then does its own filtering.
    is_private: bool,
}

pub struct Feed(Source);

enum Source {
    /// Everything that a session's own legacy server says outside a call.
    Private(Call),
    Legacy(Changes),
    /// An acknowledged listen.
    Modern(Call),
    Stream(BoxStream<'static, Invocation>),
}

impl LinkFeed {
    pub fn new(link: Lease, is_pinned: bool) -> Self {
        Self { is_private: is_pinned && link.profile.era == Era::Legacy, link }
    }

    /// Returns once no later change can be missed.
    pub async fn open(&self, filter: Filter, client: Client<'_>) -> Result<Feed, Failure> {
        self.source(filter, client).await.map(Feed)
    }

    async fn source(&self, filter: Filter, client: Client<'_>) -> Result<Source, Failure> {
        let (link, silent) = (&self.link, || Source::Stream(stream::pending().boxed()));
        if self.is_private {
            return link.channel.inbox(client.claimant).map(Source::Private);
        }
        if link.profile.era == Era::Legacy {
            return Ok(Source::Legacy(Changes::follow(link.link(), filter, client.claimant).await?));
        }
        let filter = filter.within(&link.profile);
        if filter == Filter::default() {
            return Ok(silent());
        }
        let listen = own_request(
            Era::Modern,
            method::LISTEN,
            Object::default().with("notifications", filter.to_json()),
        );
        let mut call = link.channel.call(listen, Purpose::Listen, client).await?;
        match call.next().await {
            Event::Outcome(outcome) => Failure::split(outcome).map(|_| silent()),
            _ => Ok(Source::Modern(call)),
        }
    }
}

impl Feed {
    pub fn of(notifications: BoxStream<'static, Invocation>) -> Self {
        Self(Source::Stream(notifications))
    }

    /// A notification or, with its id, a question. There is none once the feed has ended.
    pub async fn next(&mut self) -> Option<(Option<Id>, Invocation)> {
        match &mut self.0 {
            Source::Private(inbox) => match inbox.next().await {
                Event::Notification(notification) => Some((None, notification)),
                Event::Question(id, question) => Some((Some(id), question)),
                Event::Outcome(_) => None,
            },
            Source::Legacy(changes) => Some((None, changes.next().await.ok()?)),
            Source::Modern(call) => match call.next().await {
                Event::Notification(change) => {
                    Some((None, Invocation { meta: change.meta.without(&[meta::SUBSCRIPTION]), ..change }))
                }
                _ => None,
            },
            Source::Stream(notifications) => Some((None, notifications.next().await?)),
        }
    }
}
