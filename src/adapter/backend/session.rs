//! The part of [`Backend`] that serves a legacy client's session.

use super::Backend;
use super::bridge::{FeedSource, LegacyClient, legacy_call};
use super::server::{Changes, Lease};
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::{Outbox, Outcome};
use crate::adapter::core::tokens::{Session, SessionId};
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::error::{LEGACY_RESOURCE_NOT_FOUND, RpcError};
use crate::protocol::message::{Answer, Id, Invocation};
use crate::protocol::names::method;
use crate::protocol::subscription::Filter;

const GONE: Failure = Failure::SessionGone("has ended, because its process or its replica is gone");

/// Keeps a legacy server subscribed while the session's stream takes the subscription over.
pub struct Accepted {
    _subscription: Option<Changes>,
}

impl Backend {
    /// Answers `initialize`, and pins the session if the server would remember anything about it.
    pub async fn open_session(
        &self,
        context: &CallContext<'_>,
        session: &mut Session,
        initialize: Invocation,
    ) -> Outcome {
        let Some(own) =
            self.server.open_session(session.id, context.caller, context.headers, initialize).await?
        else {
            let shared = self.server.for_legacy(context.caller, context.headers).await?;
            return Ok(shared.profile.initialize_result(&session.version, false));
        };
        (session.pinned, session.replica) = (true, context.replica);
        if own.profile.era == Era::Legacy {
            session.version = format!("{:.32}", own.profile.version);
        }
        Ok(own.profile.initialize_result(&session.version, true))
    }

    /// A session that is not pinned cannot go on once its server was changed to `PerCaller`.
    pub fn check_session(&self, session: &Session) -> Result<(), Failure> {
        let lives = if session.pinned {
            self.server.session(session.id).is_some()
        } else {
            !self.server.is_per_caller()
        };
        lives.then_some(()).ok_or(GONE)
    }

    /// Whether a client can be served only if it sends its session's id.
    pub async fn needs_session_id(&self) -> Result<bool, Failure> {
        self.server.remembers_legacy_clients().await
    }

    pub fn end_session(&self, id: SessionId) {
        self.server.end_session(id);
    }

    /// Whether the session has a legacy server to itself, which keeps its subscriptions and log level.
    pub fn keeps_state_of(&self, session: &Session) -> bool {
        session.pinned && self.server.session(session.id).is_some_and(|link| link.profile.era == Era::Legacy)
    }

    pub async fn call_in_session(
        &self,
        context: &CallContext<'_>,
        outbox: &Outbox,
        session: &Session,
        log_level: Option<usize>,
        request: Invocation,
    ) -> Outcome {
        self.server.check_approval(&request).await?;
        let link = self.link(context, session).await?;
        let client = LegacyClient { bridge: self.bridge(context, outbox, &request), session, log_level };
        let again = (!session.pinned && link.can_lose_session()).then(|| request.clone());
        match (legacy_call(client, &link, request).await, again) {
            // The server refused the session before it read the request, so this is no replay.
            (Err(Failure::NotSent(Fault::SessionEnded)), Some(request)) => {
                Box::pin(async { legacy_call(client, &self.link(context, session).await?, request).await })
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
        let link = self.link(context, session).await?;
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
        let link = self.link(context, session).await?;
        let Some(uri) = subscription else { return Ok(Accepted { _subscription: None }) };
        if link.profile.era == Era::Modern {
            let accepted =
                link.profile.offers("resources", "subscribe").then_some(Accepted { _subscription: None });
            return Ok(accepted.ok_or_else(|| RpcError::method_not_found(method::SUBSCRIBE))?);
        }
        let changes =
            Changes::follow(link.link(), Filter::legacy([uri.to_owned()].into()), Some(context.claimant))
                .await?;
        if changes.filter().resource_subscriptions.is_empty() {
            let refusal = "The server refused a subscription to this resource";
            return Err(RpcError::new(LEGACY_RESOURCE_NOT_FOUND, refusal).into());
        }
        Ok(Accepted { _subscription: Some(changes) })
    }

    /// Where the session's GET stream gets its messages.
    pub async fn feed_source(
        &self,
        context: &CallContext<'_>,
        session: &Session,
    ) -> Result<FeedSource, Failure> {
        Ok(FeedSource::new(self.link(context, session).await?, session.pinned))
    }

    /// Takes the answer to a question that the adapter put. Says whether it was open on this replica.
    pub fn answer_question(&self, number: u64, answer: Answer) -> bool {
        self.questions.answer(number, answer)
    }

    /// Takes the answer to a question of the session's own legacy server. Says whether it has one.
    pub async fn answer_server(&self, session: SessionId, id: &Id, answer: &Answer) -> bool {
        let own = self.server.session(session).filter(|link| link.profile.era == Era::Legacy);
        if let Some(link) = &own {
            link.channel.answer(id, answer).await;
        }
        own.is_some()
    }

    async fn link(&self, context: &CallContext<'_>, session: &Session) -> Result<Lease, Failure> {
        if session.pinned {
            self.server.session(session.id).ok_or(GONE)
        } else {
            self.server.for_legacy(context.caller, context.headers).await
        }
    }
}
