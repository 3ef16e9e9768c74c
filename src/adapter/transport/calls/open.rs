//! The calls and listeners that are open on one channel, each with the events that wait for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::Instant;

use super::kinds::{Event, Purpose};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::memory::Claim;
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::shares::Claimant;
use crate::contract::Fault;

/// An event, with its share of the call's backlog. Boxed, since each call's channel has room for 32.
pub type Queued = Box<(Event, Option<(OwnedSemaphorePermit, Claim)>)>;

pub struct OpenCall {
    pub began: Instant,
    pub purpose: Purpose,
    pub claimant: Option<Claimant>,
    /// The changes that it listens for.
    topics: Vec<String>,
    events: mpsc::UnboundedSender<Queued>,
    /// Most calls never have one.
    backlog: Option<Arc<Semaphore>>,
}

impl OpenCall {
    pub fn new(purpose: Purpose, claimant: Option<&Claimant>) -> (Self, mpsc::UnboundedReceiver<Queued>) {
        let ((events, receiver), claimant) = (mpsc::unbounded_channel(), claimant.cloned());
        (
            Self { began: Instant::now(), purpose, claimant, topics: Vec::new(), events, backlog: None },
            receiver,
        )
    }

    pub fn end(&self, outcome: Outcome) {
        _ = self.events.send(Box::new((Event::Outcome(outcome), None)));
    }

    /// Never waits for the client, since one slow reader would stall every call on the process.
    pub fn queue(&mut self, size: usize, event: Event) {
        let backlog = self.backlog.get_or_insert_with(|| Arc::new(Semaphore::new(limits::BACKLOG))).clone();
        if backlog.is_closed() {
            return;
        }
        let weight = size.min(limits::BACKLOG).try_into().unwrap_or(u32::MAX);
        let waiting = size + limits::BACKLOG - backlog.available_permits();
        let permit = backlog.clone().try_acquire_many_owned(weight).ok();
        match permit.and_then(|it| Some((it, Claim::notification(self.claimant.as_ref(), size, waiting)?))) {
            share @ Some(_) => _ = self.events.send(Box::new((event, share))),
            None => {
                backlog.close();
                self.end(Err(Failure::SlowReader));
            }
        }
    }
}

#[derive(Default)]
pub struct OpenCalls {
    pub open: BTreeMap<u64, OpenCall>,
    pub fault: Option<Fault>,
    /// Whether a call that could ask was given up while the server still had it.
    pub has_abandoned_asker: bool,
    /// When each call began that was given up, and that the server has not been seen to get past.
    pub abandoned: BTreeMap<u64, Instant>,
    /// Who listens for each topic, so that a change costs nothing to those who do not.
    listeners: BTreeMap<String, BTreeSet<u64>>,
}

impl OpenCalls {
    pub fn take(&mut self, number: u64) -> Option<OpenCall> {
        let call = self.open.remove(&number)?;
        for topic in &call.topics {
            if self.listeners.get_mut(topic).is_some_and(|all| all.remove(&number) && all.is_empty()) {
                self.listeners.remove(topic);
            }
        }
        Some(call)
    }

    pub fn listen(&mut self, number: u64, topics: Vec<String>) {
        let Some(call) = self.open.get_mut(&number) else { return };
        for topic in &topics {
            self.listeners.entry(topic.clone()).or_default().insert(number);
        }
        call.topics = topics;
    }

    pub fn listeners<'t>(&self, topics: impl Iterator<Item = &'t str>) -> BTreeSet<u64> {
        topics.filter_map(|topic| self.listeners.get(topic)).flatten().copied().collect()
    }
}
