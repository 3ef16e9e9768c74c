//! What each message in a session leads to.

use std::pin::pin;
use std::sync::Arc;

use tokio::time::timeout;

use super::notes::Change;
use super::{GONE, Visit};
use crate::adapter::arrival::Sender;
use crate::adapter::bridge::{Client, LegacyClient, legacy_call};
use crate::adapter::failure::Failure;
use crate::adapter::limits;
use crate::adapter::reply::{Ending, Outbox, Outcome};
use crate::adapter::route::tokens::Question;
use crate::adapter::upstream::{Changes, Link};
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::error::{LEGACY_RESOURCE_NOT_FOUND, RpcError};
use crate::protocol::headers::PARAM_PREFIX;
use crate::protocol::json::Object;
use crate::protocol::message::{Answer, Id, Invocation, Message, encode_response};
use crate::protocol::names::method;
use crate::protocol::subscription::Filter;

impl Visit {
    /// Serves a request. A cancelled one gets no response.
    pub(super) async fn answer(&self, outbox: &Outbox, id: Id, mut request: Invocation) -> Option<Ending> {
        let pass = match self.arrival.admit(Era::Legacy, &mut request) {
            Ok(pass) => pass,
            Err(refusal) => return Some(self.arrival.ending(&id, Err(refusal), Era::Legacy)),
        };
        let mut registration = self.arrival.adapter.sessions.register(self.session.id, Some(id.clone()));
        let work = pin!(self.serve(outbox, &id, request));
        let outcome = tokio::select! {
            biased;
            outcome = self.arrival.call(&pass, work) => outcome,
            () = registration.cancelled() => return None,
        };
        Some(self.arrival.ending(&id, outcome, Era::Legacy))
    }

    async fn serve(&self, outbox: &Outbox, id: &Id, request: Invocation) -> Outcome {
        if request.method == method::PING {
            return Ok(Object::default());
        }
        let headers = &self.arrival.headers;
        if headers.keys().any(|name| name.as_str().starts_with(PARAM_PREFIX)) {
            let checked = self.arrival.adapter.upstream.check_param_headers(headers, &request).await;
            // A legacy client would get any other error of the protocol with the status 200.
            checked.map_err(|failure| match failure {
                Failure::Rpc(mismatch) => Failure::BadRequest(mismatch),
                other => other,
            })?;
        }
        let sessions = &self.arrival.adapter.sessions;
        let change = Change::asked_by(&request).transpose()?;
        // The sibling that offers a change has checked it. No process need be started for it here.
        if let Some(change) =
            change.clone().filter(|_| self.arrival.sender == Sender::Offer && !self.session.pinned)
        {
            return sessions.note(self.session.id, change).await.map(|()| Object::default());
        }
        let link = self.link().await?;
        // A legacy server that a session has to itself keeps its own notes.
        if let Some(change) = change.filter(|_| !(self.session.pinned && link.server.era == Era::Legacy)) {
            let _accepted = match &change {
                Change::Subscribe(uri) => Box::pin(try_subscription(link.for_stream(), uri)).await?,
                _ => None,
            };
            sessions.note(self.session.id, change).await?;
            Box::pin(self.offer(request.encode(Some(id)))).await;
            return Ok(Object::default());
        }
        let client = Client { arrival: &self.arrival, outbox };
        let legacy =
            LegacyClient { client, session: &self.session, log_level: sessions.log_level(self.session.id) };
        match legacy_call(legacy, &link, request).await {
            Err(Failure::NotSent(Fault::SessionEnded)) if self.session.pinned => Err(GONE),
            outcome => outcome,
        }
    }

    /// Takes a notification or a response.
    pub(super) async fn take(&self, message: Message) -> Result<(), Failure> {
        let work = async {
            match message {
                Message::Notification(notification) => self.notification(notification).await,
                Message::Response(Some(id), answer) => self.response(id, answer).await,
                _ => Ok(()),
            }
        };
        timeout(limits::PATIENCE, work).await.unwrap_or(Err(Failure::NotSent(Fault::Hung)))
    }

    async fn notification(&self, mut notification: Invocation) -> Result<(), Failure> {
        let name = notification.method.as_str();
        if name == method::CANCELLED {
            let id = notification.params.get("requestId").and_then(Id::parse);
            if id.is_some_and(|id| !self.arrival.adapter.sessions.cancel(self.session.id, id)) {
                self.offer(notification.encode(None)).await;
            }
        } else if method::is_extension_notification(name) || (name == method::PROGRESS && self.session.pinned)
        {
            self.arrival.admit(Era::Legacy, &mut notification)?;
            let link = self.link().await?;
            if self.session.pinned || link.survives_the_unknown() {
                link.channel.notify(notification).await.map_err(Failure::NotSent)?;
            }
        }
        Ok(())
    }

    /// An answer that comes too late is dropped, as the protocol asks.
    async fn response(&self, id: Id, answer: Answer) -> Result<(), Failure> {
        let adapter = &self.arrival.adapter;
        match self.arrival.unseal::<Question>(&id.text().unwrap_or_default(), &self.session.id.to_string()) {
            Ok(question) => {
                if !adapter.questions.answer(question.number, answer.clone()) {
                    adapter
                        .peers
                        .forward(&self.arrival, question.replica, encode_response(Some(&id), &answer).into())
                        .await?;
                }
            }
            Err(why) => {
                let own =
                    adapter.upstream.session(self.session.id).filter(|link| link.server.era == Era::Legacy);
                let link = own
                    .ok_or_else(|| Failure::malformed(format!("The id of this response {}", why.cause())))?;
                link.channel.answer(&id, &answer).await;
            }
        }
        Ok(())
    }

    /// A pinned session is all on this replica. Any other may have a call or a stream on each.
    async fn offer(&self, message: Vec<u8>) {
        if !self.session.pinned {
            self.arrival.adapter.peers.offer(&self.arrival, message).await;
        }
    }
}

/// Finds out whether the server takes a subscription. A legacy one's lasts while the result is held.
async fn try_subscription(link: Arc<Link>, uri: &str) -> Result<Option<Changes>, RpcError> {
    if link.server.era == Era::Modern {
        return link
            .server
            .offers("resources", "subscribe")
            .then_some(None)
            .ok_or_else(|| RpcError::method_not_found(method::SUBSCRIBE));
    }
    let changes = link.follow(Filter::legacy([uri.to_owned()].into())).await;
    if changes.filter().resource_subscriptions.is_empty() {
        return Err(RpcError::new(
            LEGACY_RESOURCE_NOT_FOUND,
            "The server refused a subscription to this resource",
        ));
    }
    Ok(Some(changes))
}
