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

use crate::adapter::failure::Failure;
use crate::adapter::limits;
use crate::adapter::reply::Outcome;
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
    /// Stays open without keeping the server busy.
    Listen,
    /// The adapter's own.
    Housekeeping,
}

/// What a call hears from the server.
#[derive(Debug)]
pub enum Event {
    Notification(Invocation),
    Outcome(Outcome),
}

/// An event, with its share of the call's backlog.
type Queued = (Event, Option<OwnedSemaphorePermit>);

struct Line {
    purpose: Purpose,
    events: mpsc::UnboundedSender<Queued>,
    backlog: Arc<Semaphore>,
}

#[derive(Default)]
struct Lines {
    open: BTreeMap<u64, Line>,
    fault: Option<Fault>,
}

pub struct Switchboard {
    lines: Mutex<Lines>,
    closed: CancellationToken,
    changes: broadcast::Sender<Arc<Invocation>>,
    answers: AtomicU64,
}

impl Switchboard {
    pub fn new() -> Arc<Self> {
        let changes = broadcast::Sender::new(limits::CHANGES);
        Arc::new(Self {
            lines: Mutex::default(),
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
        let mut lines = self.lines.lock();
        if let Some(fault) = &lines.fault {
            return Err(fault.clone());
        }
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let (events, receiver) = mpsc::unbounded_channel();
        lines
            .open
            .insert(number, Line { purpose, events, backlog: Arc::new(Semaphore::new(limits::BACKLOG)) });
        Ok((number, receiver))
    }

    /// Forgets a call. Says whether the server may still be working on it.
    pub fn hang_up(&self, number: u64) -> bool {
        self.lines.lock().open.remove(&number).is_some()
    }

    pub fn finish(&self, number: u64, outcome: Outcome) {
        if let Some(line) = self.lines.lock().open.remove(&number) {
            _ = line.events.send((Event::Outcome(outcome), None));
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
            Message::Request(id, request) => Some(answer_request(&id, &request)),
        }
    }

    fn route(&self, notification: Invocation, via: Option<u64>) {
        let named = match notification.method.as_str() {
            method::PROGRESS => notification.params.read(meta::PROGRESS_TOKEN),
            method::CANCELLED => return self.end_listen(notification.params.read("requestId")),
            _ => notification.meta.read(meta::SUBSCRIPTION),
        };
        if named.is_none() && method::is_change(&notification.method) {
            _ = self.changes.send(Arc::new(notification));
        } else if let Some(number) = via.or(named) {
            self.queue(number, notification);
        }
    }

    /// Never waits for the client, since one slow reader would stall every call on the process.
    fn queue(&self, number: u64, notification: Invocation) {
        let lines = self.lines.lock();
        let Some(line) = lines.open.get(&number) else { return };
        let weight = notification.size().min(limits::BACKLOG).try_into().unwrap_or(u32::MAX);
        match line.backlog.clone().try_acquire_many_owned(weight) {
            Ok(permit) => _ = line.events.send((Event::Notification(notification), Some(permit))),
            Err(_) if line.backlog.is_closed() => {}
            Err(_) => {
                line.backlog.close();
                _ = line.events.send((Event::Outcome(Err(Failure::SlowReader)), None));
            }
        }
    }

    /// A modern stdio server may end a listen with a cancellation in place of a result.
    fn end_listen(&self, number: Option<u64>) {
        let is_listen = |number: &u64| {
            self.lines.lock().open.get(number).is_some_and(|line| line.purpose == Purpose::Listen)
        };
        if let Some(number) = number.filter(is_listen) {
            self.finish(number, Ok(Object::default()));
        }
    }

    /// Fails every open call and refuses new ones. The first fault is the one that counts.
    pub fn close(&self, fault: Fault) {
        let mut lines = self.lines.lock();
        let fault = lines.fault.get_or_insert(fault).clone();
        for line in std::mem::take(&mut lines.open).into_values() {
            _ = line.events.send((Event::Outcome(Err(Failure::Interrupted(fault.clone()))), None));
        }
        self.closed.cancel();
    }

    pub fn fault(&self) -> Option<Fault> {
        self.lines.lock().fault.clone()
    }

    pub async fn closed(&self) -> Fault {
        self.closed.cancelled().await;
        self.fault().unwrap_or(Fault::Stopped)
    }

    /// Runs `work` until the board closes.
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
            || self.lines.lock().open.values().any(|line| line.purpose == Purpose::Listen)
    }

    /// Whether a client's call with a lower number is still in flight.
    pub fn busy_before(&self, number: u64) -> bool {
        self.lines.lock().open.range(..number).any(|(_, line)| line.purpose == Purpose::Call)
    }

    /// How many responses the server has sent.
    pub fn answers(&self) -> u64 {
        self.answers.load(Ordering::Relaxed)
    }
}

/// The server was told that its client has no capabilities, so only a ping is in order.
fn answer_request(id: &Id, request: &Invocation) -> Vec<u8> {
    let answer = if request.method == method::PING {
        Ok(Object::default())
    } else {
        Err(RpcError::method_not_found(&request.method))
    };
    encode_response(Some(id), &answer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::object;

    fn progress(token: u64, padding: usize) -> Message {
        let params = object(&format!(r#"{{"progressToken":{token},"message":"{}"}}"#, "x".repeat(padding)));
        Message::Notification(Invocation::new(method::PROGRESS, params))
    }

    #[test]
    fn a_log_line_that_names_no_call_reaches_nobody() {
        let board = Switchboard::new();
        let (_, mut events) = board.open(Purpose::Call).unwrap();
        board.deliver(Message::Notification(Invocation::new(method::LOG, Object::default())), None);
        assert!(events.try_recv().is_err());
    }

    #[test]
    fn a_slow_reader_loses_its_own_call_and_no_other() {
        let board = Switchboard::new();
        let (slow, mut slow_events) = board.open(Purpose::Call).unwrap();
        let (other, mut other_events) = board.open(Purpose::Call).unwrap();
        for _ in 0..20 {
            board.deliver(progress(slow, limits::BACKLOG / 4), None);
        }
        board.deliver(progress(other, 0), None);

        let queued: Vec<_> =
            std::iter::from_fn(|| slow_events.try_recv().ok()).map(|(event, _)| event).collect();
        assert!(matches!(queued[..], [_, _, _, Event::Outcome(Err(Failure::SlowReader))]));
        assert!(board.hang_up(slow), "the server must still be told to stop");
        assert!(matches!(other_events.try_recv(), Ok((Event::Notification(_), _))));
    }
}
