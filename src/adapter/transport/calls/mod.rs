//! Gives each message from the server to the call that it belongs to, and never guesses.
//!
//! Clients choose their own ids and progress tokens, and most choose 1. So every call gets a number
//! that is unique in this adapter, which stands in for both on the way to the server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast, mpsc};
use tokio_util::sync::CancellationToken;

use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::{limits, memory};
use crate::adapter::telemetry::CallCounter;
use crate::contract::Fault;
use crate::protocol::error::RpcError;
use crate::protocol::json::Object;
use crate::protocol::message::{Id, Invocation, Message, encode_response};
use crate::protocol::names::{meta, method};

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);

/// Why a request is made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Call,
    /// A call whose client can be asked questions.
    Asking,
    /// A legacy session's GET stream, which is no request at all.
    Inbox,
    /// Stays open without keeping the server busy.
    Listen,
    /// The adapter's own.
    Housekeeping,
}

impl Purpose {
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::Asking)
    }
}

/// Who uses a link, which decides the fate of a message that names no call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    /// It could be for anyone, so it is for nobody.
    Everyone,
    /// One modern caller: it is for the only call that it can be about.
    Caller,
    /// One call at a time, of clients that cannot be told apart. The link ends if a call is
    /// abandoned, or that call's late question would reach the next.
    OneCall,
    /// One legacy client: any of its streams will do.
    Session,
}

/// What a call hears from the server.
#[derive(Debug)]
pub enum Event {
    Notification(Invocation),
    /// A legacy server's request to the client.
    Question(Id, Invocation),
    Outcome(Outcome),
}

/// An event, with its share of the call's backlog. Boxed, since each call's channel has room for 32.
pub type Queued = Box<(Event, Option<OwnedSemaphorePermit>)>;

struct OpenCall {
    purpose: Purpose,
    events: mpsc::UnboundedSender<Queued>,
    backlog: Arc<Semaphore>,
}

impl OpenCall {
    fn end(&self, outcome: Outcome) {
        _ = self.events.send(Box::new((Event::Outcome(outcome), None)));
    }
}

#[derive(Default)]
struct OpenCalls {
    open: BTreeMap<u64, OpenCall>,
    fault: Option<Fault>,
    /// Whether a call that could ask was given up while the server still had it.
    abandoned: bool,
}

pub struct CallTable {
    /// Of all the server's channels together.
    pub(super) counter: Arc<CallCounter>,
    audience: Audience,
    calls: Mutex<OpenCalls>,
    closed: CancellationToken,
    changes: broadcast::Sender<Arc<Invocation>>,
    answers: AtomicU64,
}

impl CallTable {
    pub fn new(audience: Audience, counter: Arc<CallCounter>) -> Arc<Self> {
        let changes = broadcast::Sender::new(limits::CHANGES);
        Arc::new(Self {
            counter,
            audience,
            calls: Mutex::default(),
            closed: CancellationToken::new(),
            changes,
            answers: AtomicU64::new(0),
        })
    }

    /// The number that the next call, on any link, will get.
    pub fn next_number() -> u64 {
        NEXT_NUMBER.load(Ordering::Relaxed)
    }

    pub fn open(&self, purpose: Purpose) -> Result<(u64, mpsc::UnboundedReceiver<Queued>), Fault> {
        let mut calls = self.calls.lock();
        if let Some(fault) = &calls.fault {
            return Err(fault.clone());
        }
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let (events, receiver) = mpsc::unbounded_channel();
        calls
            .open
            .insert(number, OpenCall { purpose, events, backlog: Arc::new(Semaphore::new(limits::BACKLOG)) });
        Ok((number, receiver))
    }

    /// Forgets a call. Says whether the server may still be working on it.
    pub fn remove(&self, number: u64) -> bool {
        let call = self.calls.lock().open.remove(&number);
        if call.as_ref().is_some_and(|call| call.purpose == Purpose::Asking) {
            self.calls.lock().abandoned = true;
            if self.audience == Audience::OneCall {
                self.close(Fault::Stopped);
            }
        }
        call.is_some()
    }

    /// Whether a call was abandoned since this was last asked.
    pub fn take_abandoned(&self) -> bool {
        std::mem::take(&mut self.calls.lock().abandoned)
    }

    /// The call goes on, but its client can no longer be asked anything.
    pub fn stop_asking(&self, number: u64) {
        self.calls.lock().open.entry(number).and_modify(|call| call.purpose = Purpose::Call);
    }

    pub fn finish(&self, number: u64, outcome: Outcome) {
        if let Some(call) = self.calls.lock().open.remove(&number) {
            call.end(outcome);
        }
    }

    /// Routes one message, which came on the HTTP response of call `via` if that is given. Returns
    /// the response to send back if the message is a request.
    pub fn deliver(&self, message: Message, via: Option<u64>) -> Option<Vec<u8>> {
        match message {
            Message::Response(id, answer) => {
                self.answers.fetch_add(1, Ordering::Relaxed);
                self.finish(via.or_else(|| id?.number())?, answer.map_err(Failure::Rpc));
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
            method::PROGRESS => notification.params.read(meta::PROGRESS_TOKEN),
            method::CANCELLED => {
                // A modern stdio server may end a listen with a cancellation in place of a result.
                let number = notification.params.read("requestId");
                if let Some(listen) = number.filter(|number| self.purpose(*number) == Some(Purpose::Listen)) {
                    return self.finish(listen, Ok(Object::default()));
                }
                None
            }
            _ => notification.meta.read(meta::SUBSCRIPTION),
        };
        let number = match self.audience {
            _ if named.is_some() => via.or(named),
            Audience::Session if via.is_none() && is_change => self.newest(Purpose::Inbox),
            Audience::Session => via.or_else(|| self.answerer(None)),
            _ if is_change => {
                _ = self.changes.send(Arc::new(notification));
                return;
            }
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

    /// Never waits for the client, since one slow reader would stall every call on the process.
    fn queue(&self, number: u64, size: usize, event: Event) {
        let calls = self.calls.lock();
        let Some(call) = calls.open.get(&number) else { return };
        let weight = size.min(limits::BACKLOG).try_into().unwrap_or(u32::MAX);
        let waiting = size + limits::BACKLOG - call.backlog.available_permits();
        match call.backlog.clone().try_acquire_many_owned(weight) {
            Ok(permit) if memory::takes_response(waiting) => {
                _ = call.events.send(Box::new((event, Some(permit))))
            }
            _ if call.backlog.is_closed() => {}
            _ => {
                call.backlog.close();
                call.end(Err(Failure::SlowReader));
            }
        }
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

    /// A legacy server's change notifications, from now on.
    pub fn changes(&self) -> broadcast::Receiver<Arc<Invocation>> {
        self.changes.subscribe()
    }

    /// Whether a client is waiting to hear of changes.
    pub fn has_listeners(&self) -> bool {
        self.changes.receiver_count() > 0
            || self.newest(Purpose::Listen).or(self.newest(Purpose::Inbox)).is_some()
    }

    /// Whether a client's call with a lower number is still in flight.
    pub fn busy_before(&self, number: u64) -> bool {
        self.calls.lock().open.range(..number).any(|(_, call)| call.purpose.is_call())
    }

    /// How many responses the server has sent.
    pub fn answers(&self) -> u64 {
        self.answers.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests;
