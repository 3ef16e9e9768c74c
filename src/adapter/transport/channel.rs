//! Sending to the server, over either transport.

use std::sync::Arc;

use http::HeaderMap;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::calls::{CallTable, Event, Purpose, Queued};
use super::http::HttpSession;
use super::stdio::Stdin;
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::people::LiveCredential;
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::shares::Claimant;
use crate::contract::Fault;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::{Answer, Id, Invocation, encode_response};
use crate::protocol::names::{meta, method};
use crate::protocol::subscription::Filter;

#[derive(Clone)]
pub(super) enum Wire {
    Stdio(Stdin),
    Http(Arc<HttpSession>),
    /// Leads nowhere, for this reason.
    Refusing(Fault),
}

impl Wire {
    async fn notify(&self, notification: &Invocation) -> Result<(), Failure> {
        match self {
            Self::Stdio(stdin) => stdin.send(notification.encode(None)).await.map_err(Failure::NotSent),
            Self::Http(session) => session.notify(notification).await,
            Self::Refusing(fault) => Err(Failure::NotSent(fault.clone())),
        }
    }

    /// Takes out of a message what the server is not to know.
    fn censor(&self, message: &mut Invocation) {
        if matches!(self, Self::Http(session) if session.hides_caller()) {
            message.meta.remove(meta::CALLER);
        }
    }

    fn cancel(&self, number: u64) {
        let cancel = Invocation::new(method::CANCELLED, Object::default().with("requestId", number));
        let is_done = match self {
            // At once if there is room, so that it comes before whatever is sent next.
            Self::Stdio(stdin) => stdin.try_send(cancel.encode(None)),
            Self::Http(session) => session.cancels_by_closing(),
            Self::Refusing(_) => true,
        };
        if is_done {
            return;
        }
        let wire = self.clone();
        tokio::spawn(tokio::time::timeout(limits::ANSWER_TIMEOUT, async move { wire.notify(&cancel).await }));
    }
}

/// A process or a session. Dropping it ends that.
pub struct Channel {
    pub calls: Arc<CallTable>,
    /// That of the person whose it is.
    pub credential: Option<LiveCredential>,
    wire: Wire,
}

impl Channel {
    pub(super) fn new(calls: Arc<CallTable>, wire: Wire, credential: Option<LiveCredential>) -> Self {
        Self { calls, credential, wire }
    }

    pub fn refusing(calls: Arc<CallTable>, fault: Fault) -> Self {
        Self::new(calls, Wire::Refusing(fault), None)
    }

    /// Ends a legacy handshake that agreed on `version`.
    pub async fn finish_handshake(&self, version: &str) -> Result<(), Failure> {
        if let Wire::Http(session) = &self.wire {
            session.set_version(version);
        }
        self.notify(Invocation::new(method::INITIALIZED, Object::default())).await?;
        if let Wire::Http(session) = &self.wire {
            session.open_stream().await;
        }
        Ok(())
    }

    /// Whether the server may remember something from one message to the next.
    pub fn is_stateful(&self) -> bool {
        match &self.wire {
            Wire::Stdio(_) => true,
            Wire::Http(session) => session.is_stateful(),
            Wire::Refusing(_) => false,
        }
    }

    pub async fn call(
        &self,
        mut request: Invocation,
        purpose: Purpose,
        client: Client<'_>,
    ) -> Result<Call, Failure> {
        let mut call = self.open(purpose, client.claimant)?;
        let number = call.number;
        self.wire.censor(&mut request);
        let progress_token = request.meta.remove(meta::PROGRESS_TOKEN).filter(|token| !token.is_null());
        if progress_token.is_some() {
            request.meta.set(meta::PROGRESS_TOKEN, number);
        }
        call.progress_token = progress_token.as_ref().map(Json::detached);
        match &self.wire {
            Wire::Stdio(stdin) => {
                stdin.send(request.encode(Some(&Id::from(number)))).await.map_err(Failure::NotSent)?
            }
            Wire::Http(session) => {
                call.exchange = Some(session.start(number, purpose, request, client.headers))
            }
            Wire::Refusing(fault) => return Err(Failure::NotSent(fault.clone())),
        }
        // `initialize` must not be cancelled, and a probe is not worth it.
        call.cancel_on =
            (!matches!(purpose, Purpose::Housekeeping | Purpose::OwnCall)).then(|| self.wire.clone());
        Ok(call)
    }

    /// Hears what a legacy server says to its one client outside any call.
    pub fn inbox(&self, claimant: Option<&Claimant>) -> Result<Call, Failure> {
        self.open(Purpose::Inbox, claimant)
    }

    /// Hears the changes that a legacy server announces to all of its clients, if they may pass `filter`.
    pub fn changes(&self, filter: &Filter, claimant: Option<&Claimant>) -> Result<Call, Failure> {
        self.open(Purpose::Changes, claimant).inspect(|call| self.calls.listen(call.number, filter.topics()))
    }

    fn open(&self, purpose: Purpose, claimant: Option<&Claimant>) -> Result<Call, Failure> {
        let (number, events) = self.calls.open(purpose, claimant).map_err(Failure::NotSent)?;
        Ok(Call {
            number,
            events,
            progress_token: None,
            calls: self.calls.clone(),
            cancel_on: None,
            exchange: None,
        })
    }

    /// Answers a legacy server's question. If that fails the server is gone, which its calls will hear.
    pub async fn answer(&self, id: &Id, answer: &Answer) {
        let response = encode_response(Some(id), answer);
        match &self.wire {
            Wire::Stdio(stdin) => _ = stdin.send(response).await,
            Wire::Http(session) => session.respond(response).await,
            Wire::Refusing(_) => {}
        }
    }

    /// Makes a request of the adapter's own, and waits for its outcome.
    pub async fn ask(&self, request: Invocation) -> Outcome {
        self.call(request, Purpose::Housekeeping, Client::own(&HeaderMap::new())).await?.outcome().await
    }

    pub async fn notify(&self, mut notification: Invocation) -> Result<(), Failure> {
        self.wire.censor(&mut notification);
        self.wire.notify(&notification).await
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.calls.close(Fault::Stopped);
    }
}

/// A request in flight. Dropping it before its outcome cancels it at the server.
pub struct Call {
    number: u64,
    events: mpsc::UnboundedReceiver<Queued>,
    progress_token: Option<Json>,
    calls: Arc<CallTable>,
    cancel_on: Option<Wire>,
    exchange: Option<AbortHandle>,
}

impl Call {
    pub fn stop_asking(&self) {
        self.calls.stop_asking(self.number);
    }

    /// Hands the call's progress to the client request that continues it.
    pub fn continue_as(&mut self, request: &Invocation) {
        self.progress_token =
            request.meta.get(meta::PROGRESS_TOKEN).filter(|token| !token.is_null()).map(Json::detached);
    }

    pub async fn next(&mut self) -> Event {
        loop {
            let Some((mut event, _)) = self.events.recv().await.map(|queued| *queued) else {
                return Event::Outcome(Err(Failure::Interrupted(Fault::Stopped)));
            };
            if let Event::Notification(notification) = &mut event
                && notification.method == method::PROGRESS
            {
                let Some(token) = &self.progress_token else { continue };
                notification.params.set(meta::PROGRESS_TOKEN, token.clone());
            }
            return event;
        }
    }

    pub async fn outcome(mut self) -> Outcome {
        loop {
            if let Event::Outcome(outcome) = self.next().await {
                return outcome;
            }
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.calls.remove(self.number) {
            return;
        }
        if let Some(exchange) = &self.exchange {
            exchange.abort();
        }
        if let Some(wire) = &self.cancel_on {
            wire.cancel(self.number);
        }
    }
}
