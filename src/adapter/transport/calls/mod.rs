//! Gives each message from the server to the call that it belongs to, and never guesses.
//!
//! Clients choose their own ids and progress tokens, and most choose 1. So every call gets a number
//! that is unique in this adapter, which stands in for both on the way to the server.

mod kinds;
mod open;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub use kinds::{Audience, Event, Purpose};
pub use open::Queued;
use open::{OpenCall, OpenCalls};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::live_policy::LivePolicy;
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::shares::Claimant;
use crate::contract::Fault;
use crate::protocol::error::RpcError;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::{Answer, Id, Invocation, Message, encode_response};
use crate::protocol::names::{meta, method};
use crate::protocol::subscription::{subject, topics_of};

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);

pub struct CallTable {
    pub(super) shared: Shared,
    audience: Audience,
    calls: Mutex<OpenCalls>,
    closed: CancellationToken,
}

/// What a table has in common with those of the server's other channels.
#[derive(Clone, Default)]
pub struct Shared {
    pub policy: LivePolicy,
    /// How many responses the channel's process has sent.
    pub answers: Arc<AtomicU64>,
}

impl CallTable {
    pub fn new(audience: Audience, shared: Shared) -> Arc<Self> {
        Arc::new(Self { shared, audience, calls: Mutex::default(), closed: CancellationToken::new() })
    }

    /// The number that the next call, on any link, will get.
    pub fn next_number() -> u64 {
        NEXT_NUMBER.load(Ordering::Relaxed)
    }

    /// A number for a request whose answer is not wanted.
    pub fn spare_number() -> u64 {
        NEXT_NUMBER.fetch_add(1, Ordering::Relaxed)
    }

    pub fn open(
        &self,
        purpose: Purpose,
        claimant: Option<&Claimant>,
    ) -> Result<(u64, mpsc::UnboundedReceiver<Queued>), Fault> {
        let mut calls = self.calls.lock();
        if let Some(fault) = &calls.fault {
            return Err(fault.clone());
        }
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let (call, receiver) = OpenCall::new(purpose, claimant);
        calls.open.insert(number, call);
        Ok((number, receiver))
    }

    /// Forgets a call. Says whether the server may still be working on it.
    pub fn remove(&self, number: u64) -> bool {
        let mut calls = self.calls.lock();
        let Some(call) = calls.take(number) else { return false };
        if call.purpose.is_call() && calls.abandoned.len() < limits::ABANDONED_CALLS {
            calls.abandoned.insert(number, call.began);
        }
        calls.has_abandoned_asker |= call.purpose == Purpose::Asking;
        drop(calls);
        if call.purpose == Purpose::Asking && self.audience == Audience::OneCall {
            self.close(Fault::Stopped);
        }
        true
    }

    /// Whether a call was abandoned since this was last asked.
    pub fn take_abandoned(&self) -> bool {
        std::mem::take(&mut self.calls.lock().has_abandoned_asker)
    }

    /// The call goes on, but its client can no longer be asked anything.
    pub fn stop_asking(&self, number: u64) {
        self.calls.lock().open.entry(number).and_modify(|call| call.purpose = Purpose::Call);
    }

    pub fn finish(&self, number: u64, outcome: Outcome) {
        if let Some(call) = self.calls.lock().take(number) {
            call.end(outcome);
        }
    }

    /// Takes a response, which shows that the server is alive even if it is for no open call.
    pub fn answer(&self, number: Option<u64>, answer: Answer) {
        self.shared.answers.fetch_add(1, Ordering::Relaxed);
        let Some(number) = number else { return };
        let mut calls = self.calls.lock();
        while calls.abandoned.first_entry().filter(|it| *it.key() <= number).map(|it| it.remove()).is_some() {
        }
        if let Some(call) = calls.take(number) {
            call.end(answer.map_err(Failure::Rpc));
        }
    }

    /// Routes one message, which came on the HTTP response of call `via` if that is given. Returns
    /// the response to send back if the message is a request.
    pub fn deliver(&self, message: Message, via: Option<u64>) -> Option<Vec<u8>> {
        match message {
            Message::Response(id, answer) => {
                self.answer(id.and_then(|id| id.number()), answer);
                None
            }
            Message::Notification(notification) => {
                self.route(notification, via);
                None
            }
            Message::Request(id, request) if request.method == method::PING => {
                Some(encode_response(Some(&id), &Ok(Object::default())))
            }
            Message::Request(id, request) => match self
                .answerer(via)
                .filter(|_| request.method != method::LIST_ROOTS)
            {
                Some(number) => {
                    self.queue(number, request.size(), Event::Question(id, request));
                    None
                }
                None => Some(encode_response(Some(&id), &Err(RpcError::method_not_found(&request.method)))),
            },
        }
    }

    /// The call that a question is for.
    fn answerer(&self, via: Option<u64>) -> Option<u64> {
        match (via, self.audience) {
            (Some(number), _) if self.purpose(number) == Some(Purpose::Asking) => Some(number),
            (_, Audience::Session) => self.newest(Purpose::Asking).or_else(|| self.newest(Purpose::Inbox)),
            (None, Audience::Caller | Audience::OneCall) => self.newest(Purpose::Asking),
            _ => None,
        }
    }

    fn route(&self, notification: Invocation, via: Option<u64>) {
        let is_change = method::is_change(&notification.method);
        let named = match notification.method.as_str() {
            method::PROGRESS => number_in(notification.params.get(meta::PROGRESS_TOKEN)),
            method::CANCELLED => {
                // A modern stdio server may end a listen with a cancellation in place of a result.
                let number = number_in(notification.params.get("requestId"));
                if let Some(listen) = number.filter(|number| self.purpose(*number) == Some(Purpose::Listen)) {
                    return self.finish(listen, Ok(Object::default()));
                }
                None
            }
            _ => number_in(notification.meta.get(meta::SUBSCRIPTION)),
        };
        let number = match self.audience {
            _ if named.is_some() => via.or(named),
            Audience::Session if via.is_none() && is_change => self.newest(Purpose::Inbox),
            Audience::Session => via.or_else(|| self.answerer(None)),
            _ if is_change => return self.announce(&notification),
            Audience::Caller | Audience::OneCall => via.or_else(|| self.only_call()),
            Audience::Everyone => via,
        };
        if let Some(number) = number {
            self.queue(number, notification.size(), Event::Notification(notification));
        }
    }

    fn purpose(&self, number: u64) -> Option<Purpose> {
        self.calls.lock().open.get(&number).map(|call| call.purpose)
    }

    fn newest(&self, purpose: Purpose) -> Option<u64> {
        self.calls.lock().open.iter().rfind(|(_, call)| call.purpose == purpose).map(|(number, _)| *number)
    }

    fn only_call(&self) -> Option<u64> {
        let calls = self.calls.lock();
        let mut calls =
            calls.open.iter().filter(|(_, call)| call.purpose.is_call()).map(|(number, _)| *number);
        calls.next().filter(|_| calls.next().is_none())
    }

    fn queue(&self, number: u64, size: usize, event: Event) {
        if let Some(call) = self.calls.lock().open.get_mut(&number) {
            call.queue(size, event);
        }
    }

    fn announce(&self, change: &Invocation) {
        let listeners = self.calls.lock().listeners(topics_of(&subject(change)));
        for number in listeners {
            self.queue(number, change.size(), Event::Notification(change.clone()));
        }
    }

    /// Refuses new calls, and lets the open ones end by themselves.
    pub fn refuse_new(&self, fault: Fault) {
        self.calls.lock().fault.get_or_insert(fault);
    }

    /// Whether a request is waiting for its response.
    pub fn has_requests(&self) -> bool {
        self.calls.lock().open.values().any(|call| !matches!(call.purpose, Purpose::Inbox | Purpose::Changes))
    }

    /// `spec.limits.timeout`.
    pub fn timeout(&self) -> Duration {
        self.shared.policy.timeout()
    }

    pub fn is_for_everyone(&self) -> bool {
        self.audience == Audience::Everyone
    }

    /// Fails every open call and refuses new ones. The first fault is the one that counts.
    pub fn close(&self, fault: Fault) {
        let mut calls = self.calls.lock();
        let fault = calls.fault.get_or_insert(fault).clone();
        for call in std::mem::take(&mut calls.open).into_values() {
            call.end(Err(Failure::Interrupted(fault.clone())));
        }
        self.closed.cancel();
    }

    pub fn fault(&self) -> Option<Fault> {
        self.calls.lock().fault.clone()
    }

    pub async fn closed(&self) -> Fault {
        self.closed.cancelled().await;
        self.fault().unwrap_or(Fault::Stopped)
    }

    /// Runs `work` until the table closes.
    pub async fn while_open<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.closed.run_until_cancelled(work).await
    }

    /// Gives a listener a legacy server's changes of these topics, from now on.
    pub fn listen(&self, number: u64, topics: Vec<String>) {
        self.calls.lock().listen(number, topics);
    }

    /// Whether a client is waiting to hear of changes.
    pub fn has_listeners(&self) -> bool {
        let listens =
            |call: &OpenCall| matches!(call.purpose, Purpose::Listen | Purpose::Inbox | Purpose::Changes);
        self.calls.lock().open.values().any(listens)
    }

    /// Whose memory the messages for a call are.
    pub fn claimant(&self, number: u64) -> Option<Claimant> {
        self.calls.lock().open.get(&number)?.claimant.clone()
    }

    /// Whether the server may still be working on a call with a lower number. One that does a thing at a
    /// time never sees a cancellation, so a call that was given up counts until it would have timed out.
    pub fn busy_before(&self, number: u64) -> bool {
        let (calls, timeout) = (self.calls.lock(), self.timeout());
        calls.open.range(..number).any(|(_, call)| call.purpose.keeps_server_busy())
            || calls.abandoned.range(..number).any(|(_, began)| began.elapsed() < timeout)
    }

    /// How many responses the server has sent.
    pub fn answers(&self) -> u64 {
        self.shared.answers.load(Ordering::Relaxed)
    }
}

fn number_in(value: Option<&Json>) -> Option<u64> {
    Id::parse(value?)?.number()
}

#[cfg(test)]
mod tests;
