//! What a request asks of its session, and how that goes on when the server sleeps.
//!
//! A pinned session outlives its process then. It gets another with its next call, on whichever replica the others agree on.

use std::sync::Arc;

use bytes::Bytes;

use super::{SessionRequest, bookmark};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::tokens::Session;
use crate::adapter::frontend::stand_in::held::Errand;
use crate::protocol::Era;
use crate::protocol::message::{Id, Invocation, Message};
use crate::protocol::names::method;

pub enum SessionAction {
    Message(Message),
    Batch(Vec<Bytes>),
    Stream,
    End,
}

impl SessionRequest {
    /// Whether its process may have gone with a sleep, or have yet to be started.
    pub fn can_reopen(&self) -> bool {
        self.session.pinned && self.client.policy().sleep.is_some()
    }

    /// At the stand-in. A request that would be refused wakes nothing.
    pub fn errand(&self, action: &SessionAction) -> Errand {
        let SessionRequest { client, session } = self;
        let wakes = |call: &Invocation| {
            client.endpoint.backend.stored().is_some_and(|it| !it.answers(call))
                && client.admit(Era::Legacy, &mut call.clone()).is_ok()
        };
        match action {
            SessionAction::Message(Message::Request(id, call)) if wakes(call) => {
                Errand::Call(id.clone(), Some(session.id))
            }
            SessionAction::Batch(items) if requests(items).any(|call| wakes(&call)) => Errand::Other,
            SessionAction::Stream if self.has_subscriptions() => Errand::Other,
            SessionAction::Message(Message::Notification(it)) if it.method == method::CANCELLED => {
                let id = it.params.get("requestId").and_then(Id::parse);
                id.inspect(|id| _ = client.endpoint.sessions.cancel(session.id, id.clone()));
                Errand::Nothing
            }
            _ => Errand::Nothing,
        }
    }

    /// Gives the session a process or an HTTP session, if it has none and the action needs one. Pings and quiet streams
    /// do not, or every connected client would start a process whenever the server woke.
    pub async fn reopen(&mut self, action: &SessionAction) -> Result<(), Failure> {
        let is_needed = match action {
            SessionAction::Message(Message::Request(_, call)) => {
                call.method != method::PING && self.client.may_ask(call)
            }
            SessionAction::Message(Message::Notification(it)) => {
                method::is_extension_notification(&it.method)
            }
            SessionAction::Batch(items) => requests(items).any(|call| self.client.may_ask(&call)),
            SessionAction::Stream => self.has_subscriptions(),
            SessionAction::Message(Message::Response(..)) | SessionAction::End => false,
        };
        let (endpoint, id) = (&self.client.endpoint, self.session.id);
        if !is_needed || endpoint.backend.holds_session(id) {
            return Ok(());
        }
        let subscriptions = endpoint.sessions.state(id).unwrap_or_default().subscriptions;
        if endpoint.backend.reopen_session(&self.client.context(), &self.session, &subscriptions).await? {
            // This ends a stream that was opened meanwhile. The client's next one hears the process.
            drop(endpoint.sessions.register(id, None));
        } else {
            self.session = Arc::new(Session { pinned: false, ..(*self.session).clone() });
        }
        Ok(())
    }

    fn has_subscriptions(&self) -> bool {
        _ = bookmark::restore(self);
        self.client.endpoint.sessions.state(self.session.id).is_some_and(|it| !it.subscriptions.is_empty())
    }
}

fn requests(batch: &[Bytes]) -> impl Iterator<Item = Invocation> {
    batch.iter().filter_map(|item| match Message::parse(item) {
        Ok(Message::Request(_, call)) => Some(call),
        _ => None,
    })
}
