//! A modern client's `subscriptions/listen`, to a server of either era.

use futures::StreamExt;
use futures::stream::{self, BoxStream};

use crate::adapter::backend::server::{Changes, Server};
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::transport::{Call, Event, Purpose};
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::error::METHOD_NOT_FOUND;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::{Id, Invocation};
use crate::protocol::names::{meta, method};
use crate::protocol::subscription::Filter;

/// A listen that has begun.
pub struct Listening<'r> {
    /// The lists of whose changes the adapter itself is to tell.
    pub lists: Filter,
    /// What the client has yet to hear first, which is usually the acknowledgement.
    pub first: Option<Invocation>,
    source: Source<'r>,
}

enum Source<'r> {
    Modern(Call),
    /// A legacy server announces changes to whoever is connected, so the filtering is done here.
    Legacy(Changes),
    Stream(BoxStream<'r, Result<Invocation, Failure>>),
}

impl<'r> Listening<'r> {
    pub fn of(lists: Filter, first: Invocation, rest: BoxStream<'r, Result<Invocation, Failure>>) -> Self {
        Self { lists, first: Some(first), source: Source::Stream(rest) }
    }

    pub async fn open(
        server: &Server,
        context: &CallContext<'_>,
        request: Invocation,
    ) -> Result<Self, Failure> {
        let filter = filter_of(&request)?;
        let link = server.for_modern(context, &request).await?;
        let lists = filter.clone().lists_of(&link.profile);
        let acknowledge = |accepted: &Filter| Some(acknowledgement(accepted.to_json()));
        if link.profile.era == Era::Legacy {
            let filter = Filter { resource_subscriptions: filter.resource_subscriptions, ..lists.clone() };
            let changes = Changes::follow(link.link(), filter, Some(context.claimant)).await?;
            return Ok(Self { lists, first: acknowledge(changes.filter()), source: Source::Legacy(changes) });
        }
        let mut call = link.channel.call(request, Purpose::Listen, context.client()).await?;
        let (first, source) = match call.next().await {
            Event::Notification(first) => (Some(accepting(first, &lists)), Source::Modern(call)),
            Event::Outcome(Err(Failure::Rpc(error))) if error.code == METHOD_NOT_FOUND => {
                (acknowledge(&lists), Source::Stream(stream::pending().boxed()))
            }
            Event::Outcome(outcome) => outcome.map(|_| (None, Source::Stream(stream::empty().boxed())))?,
            Event::Question(..) => return Err(Failure::InvalidResponse),
        };
        Ok(Self { lists, first, source })
    }

    /// There is no next notification once the listen was ended on purpose. A server that goes away is a failure.
    pub async fn next(&mut self) -> Result<Option<Invocation>, Failure> {
        let next = match &mut self.source {
            Source::Modern(call) => match call.next().await {
                Event::Notification(notification) => Ok(Some(notification)),
                Event::Question(..) => Err(Failure::InvalidResponse),
                Event::Outcome(outcome) => outcome.map(|_| None),
            },
            Source::Legacy(changes) => changes.next().await.map(Some),
            Source::Stream(notifications) => notifications.next().await.transpose(),
        };
        if matches!(next, Err(Failure::Interrupted(Fault::Stopped))) { Ok(None) } else { next }
    }
}

pub fn acknowledgement(accepted: impl Into<Json>) -> Invocation {
    Invocation::new(method::ACKNOWLEDGED, Object::default().with("notifications", accepted))
}

pub fn filter_of(request: &Invocation) -> Result<Filter, Failure> {
    let (filter, most) = (request.params.read::<Filter>("notifications"), limits::SUBSCRIPTIONS);
    filter.filter(|filter| filter.resource_subscriptions.len() <= most).ok_or_else(|| {
        Failure::invalid_params(format!(
            "Set params.notifications to what you want to hear of, with at most {most} resources"
        ))
    })
}

/// A server's acknowledgement, with the lists that the adapter answers for.
fn accepting(mut first: Invocation, lists: &Filter) -> Invocation {
    if first.method == method::ACKNOWLEDGED {
        let own = Json::from(lists.to_json()).object().unwrap_or_default();
        first
            .params
            .set("notifications", first.params.object("notifications").unwrap_or_default().with_all(&own));
    }
    first
}

/// The result that marks a deliberate end.
pub fn end_of_listen(id: &Id) -> Object {
    let meta = Object::default().with(meta::SUBSCRIPTION, id.clone());
    Object::default().with("resultType", "complete").with("_meta", meta)
}
