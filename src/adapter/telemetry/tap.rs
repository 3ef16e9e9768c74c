//! Showing requests and their answers to whoever watches, as each ends.
//!
//! A call only leaves a copy in a watcher's queue, if there is room. All other work is done as the watcher reads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::audit::Line;
use super::redact::redacted;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits::{TAP_BACKLOG, TAPPED_MESSAGE, TAPS};
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::secrets::{self, Secrets};
use crate::contract::{Filter, TapEvent};
use crate::protocol::error::RpcError;
use crate::protocol::json::Object;
use crate::protocol::message::{Id, Message, encode_response};

static WATCHERS: Mutex<Vec<Arc<Watcher>>> = Mutex::new(Vec::new());
static IS_ON: AtomicBool = AtomicBool::new(false);

/// About what a queued exchange takes beside its messages.
const OVERHEAD: usize = 1024;

pub(super) fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

struct Watcher {
    filter: Filter,
    queue: mpsc::UnboundedSender<(Queued, OwnedSemaphorePermit)>,
    /// The bytes that the queue may yet take.
    room: Arc<Semaphore>,
    missed: AtomicU64,
}

/// One message and its answer, kept from its arrival until its record ends.
#[derive(Default)]
pub(super) struct Exchange {
    pub request: Option<Message>,
    pub answer: Option<Outcome>,
    /// Whether it is for a gateway's member whose messages no tap of the gateway shows.
    pub is_withheld: bool,
    /// Those that were held when it began, and those of its own headers.
    pub secrets: Vec<Secrets>,
}

struct Queued {
    audit: Vec<u8>,
    messages: [Option<Result<Vec<u8>, String>>; 2],
    secrets: Vec<Secrets>,
}

impl Exchange {
    pub fn show(&self, id: Option<&Id>, line: &Line) {
        let sizes = [self.request.as_ref().map(size_of_message), self.answer.as_ref().map(size_of_answer)];
        let shown = |size: &usize| *size <= TAPPED_MESSAGE && !self.is_withheld;
        let size = OVERHEAD + sizes.into_iter().flatten().filter(shown).sum::<usize>();
        for watcher in WATCHERS.lock().iter().filter(|it| line.matches(&it.filter)) {
            match watcher.room.clone().try_acquire_many_owned(size as u32) {
                Ok(place) => _ = watcher.queue.send((self.copy(id, line), place)),
                Err(_) => _ = watcher.missed.fetch_add(1, Ordering::Relaxed),
            }
        }
    }

    fn copy(&self, id: Option<&Id>, line: &Line) -> Queued {
        let text = |size: usize, encode: &dyn Fn() -> Vec<u8>| match size {
            _ if self.is_withheld => {
                Err("(left out by the gateway: only the member's own tap can show it, if it allows one)"
                    .into())
            }
            ..=TAPPED_MESSAGE => Ok(encode()),
            _ => Err(format!("(not shown: {size} bytes are more than {} MiB)", TAPPED_MESSAGE >> 20)),
        };
        let request =
            self.request.as_ref().map(|message| text(size_of_message(message), &|| message.encode()));
        let response = self.answer.as_ref().map(|answer| {
            text(size_of_answer(answer), &|| {
                encode_response(id, &answer.clone().map_err(Failure::into_error))
            })
        });
        Queued {
            audit: serde_json::to_vec(line).unwrap_or_default(),
            messages: [request, response],
            secrets: self.secrets.iter().cloned().chain([secrets::held()]).collect(),
        }
    }
}

fn size_of_message(message: &Message) -> usize {
    match message {
        Message::Request(_, it) | Message::Notification(it) => it.size(),
        Message::Response(_, answer) => answer.as_ref().map_or_else(size_of_error, Object::size),
    }
}

fn size_of_answer(answer: &Outcome) -> usize {
    match answer {
        Ok(result) => result.size(),
        Err(Failure::Rpc(error)) => size_of_error(error),
        Err(own) => size_of_error(&own.clone().into_error()),
    }
}

fn size_of_error(error: &RpcError) -> usize {
    error.message.len() + error.data.as_ref().map_or(0, |it| it.as_bytes().len())
}

impl Queued {
    fn event(self) -> TapEvent {
        let secrets = Vec::from_iter(self.secrets.iter().flat_map(|all| all.iter().map(|it| &**it)));
        let reason = |text: &str| to_raw_value(text).expect("a string is JSON");
        let show = |text: &[u8]| -> Box<RawValue> {
            redacted(text, &secrets)
                .unwrap_or_else(|| reason("(not shown: it cannot be searched for credentials)"))
        };
        let [request, response] =
            self.messages.map(|it| Some(it?.map_or_else(|why| reason(&why), |text| show(&text))));
        TapEvent::Exchange { audit: show(&self.audit), request, response }
    }
}

/// One watcher's end. Nothing is kept for it once it is dropped.
pub struct Tap {
    watcher: Arc<Watcher>,
    queue: mpsc::UnboundedReceiver<(Queued, OwnedSemaphorePermit)>,
}

impl Tap {
    /// None if there are too many.
    pub fn open(filter: Filter) -> Option<Self> {
        let (mut all, (sender, queue)) = (WATCHERS.lock(), mpsc::unbounded_channel());
        let room = Arc::new(Semaphore::new(TAP_BACKLOG));
        let watcher = Arc::new(Watcher { filter, queue: sender, room, missed: AtomicU64::new(0) });
        (all.len() < TAPS).then(|| {
            all.push(watcher.clone());
            IS_ON.store(true, Ordering::Relaxed);
            Self { watcher, queue }
        })
    }

    pub async fn next(&mut self) -> Option<TapEvent> {
        if let missed @ 1.. = self.watcher.missed.swap(0, Ordering::Relaxed) {
            return Some(TapEvent::Missed(missed));
        }
        let (queued, _place) = self.queue.recv().await?;
        // Not on the thread that serves the calls.
        tokio::task::spawn_blocking(|| queued.event()).await.ok()
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        let mut all = WATCHERS.lock();
        all.retain(|it| !Arc::ptr_eq(it, &self.watcher));
        IS_ON.store(!all.is_empty(), Ordering::Relaxed);
    }
}
