//! The part of [`Backend`] that serves a legacy client's session.

use std::collections::BTreeSet;

use futures::StreamExt;
use futures::future::join_all;
use tokio::time::timeout;

use super::bridge::{Asker, Feed, LegacyClient, LinkFeed, legacy_call};
use super::group::GroupFeed;
use super::server::{Changes, Lease, Server};
use super::{Backend, Behind};
use crate::adapter::core::context::{CallContext, Client};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::people::Person;
use crate::adapter::core::reply::{Outbox, Outcome};
use crate::adapter::core::tokens::{Session, SessionId};
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::error::{LEGACY_RESOURCE_NOT_FOUND, RpcError};
use crate::protocol::json::Object;
use crate::protocol::message::{Answer, Id, Invocation};
use crate::protocol::names::{meta, method};
use crate::protocol::subscription::Filter;

const GONE: Failure = Failure::SessionGone(
    "has ended, because its process or its replica is gone, or your credential was renewed",
);

/// Keeps a subscription in force while the session's stream takes it over.
pub type Accepted = Option<Box<dyn Send>>;

/// Where a legacy session's stream gets its messages.
pub enum FeedSource {
    Link(LinkFeed),
    Group(GroupFeed),
    /// For a person who has not connected their account, a sleeping server, and a session that has yet to get its process.
    Silent,
}

impl FeedSource {
    /// Returns once no later change can be missed.
    pub async fn open(&self, filter: Filter, client: Client<'_>) -> Result<Feed, Failure> {
        match self {
            Self::Link(link) => link.open(filter, client).await,
            Self::Group(group) => group.open(filter).await,
            Self::Silent => Ok(Feed::of(futures::stream::pending().boxed())),
        }
    }
}

impl Backend {
    /// Answers `initialize`, and pins the session if the server would remember anything about it.
    pub async fn open_session(
        &self,
        context: &CallContext<'_>,
        session: &mut Session,
        initialize: Invocation,
    ) -> Outcome {
        let server = match &self.behind {
            Behind::Server(server) => server,
            Behind::Group(group) => return Ok(group.initialize(session)),
            Behind::Stored(stored) => return stored.initialize(session),
        };
        let Some(own) = server.open_session(session.id, context, initialize.clone()).await? else {
            // A person who has yet to connect their account gets a process when they have.
            session.replica = context.replica.filter(|_| server.is_per_caller());
            let shared = link(server, context, session, Some(&initialize)).await?;
            return Ok(shared.profile.initialize_result(&session.version, false));
        };
        (session.pinned, session.replica) = (true, context.replica);
        if own.profile.era == Era::Legacy {
            session.version = format!("{:.32}", own.profile.version);
        }
        Ok(own.profile.initialize_result(&session.version, true))
    }

    /// Whether a pinned session has its process or its HTTP session here.
    pub fn holds_session(&self, id: SessionId) -> bool {
        self.server().is_some_and(|server| server.session(id).is_some())
    }

    /// Gives a pinned session a new one, with these subscriptions. Says whether the server still has use for that.
    pub async fn reopen_session(
        &self,
        context: &CallContext<'_>,
        session: &Session,
        subscriptions: &BTreeSet<String>,
    ) -> Result<bool, Failure> {
        let Some(server) = self.server() else { return Ok(false) };
        let mut initialize = session.initialize();
        context.who.described.clone().inspect(|who| initialize.meta.set(meta::CALLER, who.clone()));
        let Some(own) = server.open_session(session.id, context, initialize).await? else {
            return Ok(false);
        };
        let renewed = subscriptions.iter().filter(|_| own.profile.era == Era::Legacy);
        let renewed =
            renewed.map(|uri| own.ask(method::SUBSCRIBE, Object::default().with("uri", uri.as_str())));
        _ = timeout(limits::ANSWER_TIMEOUT, join_all(renewed)).await;
        Ok(true)
    }

    /// A session that is not pinned cannot go on once its server was changed to `PerCaller`.
    pub fn check_session(&self, context: &CallContext, session: &Session) -> Result<(), Failure> {
        let lives = |server: &Server| {
            if session.pinned {
                server.session(session.id).is_some()
            } else {
                !server.is_per_caller() || context.acting_person().is_some()
            }
        };
        self.server().is_none_or(lives).then_some(()).ok_or(GONE)
    }

    /// Whether a client can be served only if it sends its session's id.
    pub async fn needs_session_id(&self) -> Result<bool, Failure> {
        match &self.behind {
            Behind::Server(server) => server.remembers_legacy_clients().await,
            Behind::Group(_) => Ok(false),
            Behind::Stored(stored) => Ok(stored.pins_sessions()),
        }
    }

    pub fn end_session(&self, id: SessionId) {
        self.server().inspect(|server| server.end_session(id));
    }

    /// Whether the session has a legacy server to itself, which keeps its subscriptions and log level.
    pub fn keeps_state_of(&self, session: &Session) -> bool {
        session.pinned && self.own_legacy_link(session.id).is_some()
    }

    pub async fn call_in_session(
        &self,
        context: &CallContext<'_>,
        outbox: &Outbox,
        session: &Session,
        log_level: Option<usize>,
        request: Invocation,
    ) -> Outcome {
        let server = match &self.behind {
            Behind::Server(server) => server,
            Behind::Group(group) => {
                let asker = Asker { context, outbox, questions: &self.questions, session: session.id };
                return Box::pin(group.legacy_call(asker, session, log_level, request)).await;
            }
            Behind::Stored(stored) => return stored.answer(&request, Era::Legacy),
        };
        server.check_approval(&request).await?;
        let first = link(server, context, session, Some(&request)).await?;
        let client =
            LegacyClient { bridge: self.bridge(server, context, outbox, &request), session, log_level };
        let again = (!session.pinned && first.can_lose_session()).then(|| request.clone());
        match (legacy_call(client, &first, request).await, again) {
            // The server refused the session before it read the request, so this is no replay.
            (Err(Failure::NotSent(Fault::SessionEnded)), Some(request)) => {
                Box::pin(async {
                    legacy_call(client, &link(server, context, session, Some(&request)).await?, request).await
                })
                .await
            }
            (Err(Failure::NotSent(Fault::SessionEnded)), None) if session.pinned => Err(GONE),
            (outcome, _) => outcome,
        }
    }

    pub async fn notify_in_session(
        &self,
        context: &CallContext<'_>,
        session: &Session,
        notification: Invocation,
    ) -> Result<(), Failure> {
        let link = match &self.behind {
            Behind::Server(server) => link(server, context, session, Some(&notification)).await?,
            Behind::Group(group) => return group.notify(context, Some(session), notification).await,
            Behind::Stored(_) => return Ok(()),
        };
        if session.pinned || link.survives_the_unknown() {
            link.channel.notify(notification).await?;
        }
        Ok(())
    }

    /// Checks that the server is there for a change of the session's state, and takes any new subscription.
    pub async fn accept_change(
        &self,
        context: &CallContext<'_>,
        session: &Session,
        subscription: Option<&str>,
    ) -> Result<Accepted, Failure> {
        let link = match (&self.behind, subscription) {
            (Behind::Server(_), None) if context.acting_person().is_some_and(Person::is_unconnected) => {
                return Ok(None);
            }
            (Behind::Server(server), _) => link(server, context, session, None).await?,
            (Behind::Group(group), Some(uri)) => {
                return Ok(Some(Box::new(group.feed_of(context, session).try_out(uri).await?)));
            }
            (Behind::Group(_), None) | (Behind::Stored(_), _) => return Ok(None),
        };
        let Some(uri) = subscription else { return Ok(None) };
        if link.profile.era == Era::Modern {
            let accepted = link.profile.offers("resources", "subscribe").then_some(None);
            return Ok(accepted.ok_or_else(|| RpcError::method_not_found(method::SUBSCRIBE))?);
        }
        let changes =
            Changes::follow(link.link(), Filter::legacy([uri.to_owned()].into()), Some(context.claimant))
                .await?;
        if changes.filter().resource_subscriptions.is_empty() {
            let refusal = "The server refused a subscription to this resource";
            return Err(RpcError::new(LEGACY_RESOURCE_NOT_FOUND, refusal).into());
        }
        Ok(Some(Box::new(changes)))
    }

    pub async fn feed_source(
        &self,
        context: &CallContext<'_>,
        session: &Session,
    ) -> Result<FeedSource, Failure> {
        Ok(match &self.behind {
            Behind::Server(_) if context.acting_person().is_some_and(Person::is_unconnected) => {
                FeedSource::Silent
            }
            Behind::Server(_) if session.pinned && !self.holds_session(session.id) => FeedSource::Silent,
            Behind::Stored(_) => FeedSource::Silent,
            Behind::Server(server) => {
                FeedSource::Link(LinkFeed::new(link(server, context, session, None).await?, session.pinned))
            }
            Behind::Group(group) => FeedSource::Group(group.feed_of(context, session)),
        })
    }

    /// Takes the answer to a question that the adapter put. Says whether it was open on this replica.
    pub fn answer_question(&self, number: u64, answer: Answer) -> bool {
        self.questions.answer(number, answer)
    }

    /// Takes the answer to a question of the session's own legacy server. Says whether it has one.
    pub async fn answer_server(&self, session: SessionId, id: &Id, answer: &Answer) -> bool {
        let own = self.own_legacy_link(session);
        if let Some(link) = &own {
            link.channel.answer(id, answer).await;
        }
        own.is_some()
    }

    fn own_legacy_link(&self, session: SessionId) -> Option<Lease> {
        self.server()?.session(session).filter(|link| link.profile.era == Era::Legacy)
    }
}

async fn link(
    server: &Server,
    context: &CallContext<'_>,
    session: &Session,
    request: Option<&Invocation>,
) -> Result<Lease, Failure> {
    server.for_legacy(context, session, request).await?.ok_or(GONE)
}
