//! Telling clients that lists have changed, at most once a second however many members do so.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast};
use tokio::time::sleep;

use crate::adapter::core::caller::Caller;
use crate::adapter::core::limits;
use crate::protocol::names::List;

/// Announcements that may wait for a slow client, who is then told of every list.
const BACKLOG: usize = 8;

/// For each [`List`], whether it has changed.
type Changed = [bool; 3];

/// By caller, the lists that lacked something which a member has since delivered.
pub type LateAnswers = BTreeMap<String, Changed>;

#[derive(Default)]
struct Announcement {
    everyone: Changed,
    late: LateAnswers,
    /// Those that other replicas got. A caller's stream may be on any.
    late_elsewhere: LateAnswers,
}

pub struct Announcer {
    next: Mutex<Announcement>,
    due: Notify,
    made: broadcast::Sender<Arc<Announcement>>,
}

impl Default for Announcer {
    fn default() -> Self {
        Self { next: Mutex::default(), due: Notify::new(), made: broadcast::Sender::new(BACKLOG) }
    }
}

impl Announcer {
    pub fn tell_everyone(&self, list: List) {
        self.add(|next| next.everyone[list as usize] = true);
    }

    pub fn tell(&self, caller: &Caller, list: List) {
        self.add(|next| next.late.entry(caller.0.to_string()).or_default()[list as usize] = true);
    }

    pub fn tell_for_sibling(&self, late: LateAnswers) {
        self.add(|next| {
            for (caller, lists) in late {
                let known = next.late_elsewhere.entry(caller).or_default();
                *known = List::ALL.map(|list| known[list as usize] || lists[list as usize]);
            }
        });
    }

    fn add(&self, change: impl FnOnce(&mut Announcement)) {
        change(&mut self.next.lock());
        self.due.notify_one();
    }

    /// For ever.
    pub async fn run(&self) {
        loop {
            self.due.notified().await;
            _ = self.made.send(Arc::new(std::mem::take(&mut self.next.lock())));
            sleep(limits::ANNOUNCEMENT_PAUSE).await;
        }
    }

    /// The lists that this caller should read again, from now on.
    pub fn changes(&self, caller: Caller) -> impl Stream<Item = List> + use<> {
        self.announcements().flat_map(move |made| {
            let has_changed = |list: &List| {
                made.as_ref().is_none_or(|it| {
                    let own =
                        [&it.late, &it.late_elsewhere].into_iter().filter_map(|late| late.get(&*caller.0));
                    own.chain([&it.everyone]).any(|changed| changed[*list as usize])
                })
            };
            stream::iter(Vec::from_iter(List::ALL.into_iter().filter(has_changed)))
        })
    }

    /// What the other replicas should hear of, from now on.
    pub fn late_answers(&self) -> impl Stream<Item = LateAnswers> + use<> {
        self.announcements().filter_map(async |made| Some(made?.late.clone()).filter(|late| !late.is_empty()))
    }

    /// None stands for those that were missed.
    fn announcements(&self) -> impl Stream<Item = Option<Arc<Announcement>>> + use<> {
        stream::unfold(self.made.subscribe(), async |mut made| match made.recv().await {
            Err(broadcast::error::RecvError::Closed) => None,
            next => Some((next.ok(), made)),
        })
    }
}
