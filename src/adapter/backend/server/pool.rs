//! Links that belong to one caller: opened on first use, and closed when idle or to make room.
//!
//! A link whose client has a call or a stream open never makes room: no official SDK recovers from a lost session.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedMutexGuard};
use tokio::time::{Instant, sleep};

use super::health;
use super::link::Link;
use crate::adapter::core::caller::{Caller, Holder};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::shares::{Holding, who_gives_way};
use crate::adapter::core::tokens::SessionId;
use crate::adapter::telemetry::METRICS;
use crate::adapter::transport::{Forwarded, Transport};
use crate::contract::Fault;
use crate::protocol::json::{Json, Object};

/// Whose link it is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    /// The legacy process that a dual-era server's legacy clients share, or that shows whether it takes them.
    Everyone,
    /// A caller's process, or its HTTP session that has these headers and declares these capabilities.
    Caller(Holder, Forwarded, Option<Json>),
    /// One of the anonymous callers' HTTP sessions that declare these capabilities, each lent to one call at a time.
    Exclusive(Forwarded, Json, u64),
    Session(SessionId),
}

impl Key {
    /// Whether the two differ at most in which of the sessions they name.
    fn is_like(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Exclusive(a, b, _), Self::Exclusive(x, y, _)) if (a, b) == (x, y))
    }
}

struct Slot {
    owner: Caller,
    link: OnceCell<Arc<Link>>,
    usage: Mutex<Usage>,
}

struct Usage {
    holders: usize,
    since: Instant,
}

impl Slot {
    fn idle_since(&self) -> Option<Instant> {
        let usage = self.usage.lock();
        (usage.holders == 0).then_some(usage.since)
    }

    /// Since when its client has had neither a call nor a stream open.
    fn unused_since(&self) -> Option<Instant> {
        self.idle_since().filter(|_| self.link.get().is_none_or(|link| !link.channel.calls.has_listeners()))
    }

    /// Whether its link has ended, or never opened and nobody is opening it.
    fn is_spent(&self) -> bool {
        self.link
            .get()
            .map_or_else(|| self.idle_since().is_some(), |link| link.channel.calls.fault().is_some())
    }

    fn close(&self) {
        if let Some(link) = self.link.get() {
            link.channel.calls.close(Fault::Stopped);
        }
    }
}

/// Keeps a slot from counting as idle.
struct Hold(Arc<Slot>);

impl Hold {
    fn new(slot: Arc<Slot>) -> Self {
        slot.usage.lock().holders += 1;
        Self(slot)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut usage = self.0.usage.lock();
        *usage = Usage { holders: usage.holders - 1, since: Instant::now() };
    }
}

/// A link that stays open while this is held.
pub struct Lease {
    link: Arc<Link>,
    _hold: Option<Hold>,
    turn: Option<OwnedMutexGuard<()>>,
}

impl Lease {
    pub fn shared(link: Arc<Link>) -> Self {
        Self { link, _hold: None, turn: None }
    }

    /// Waits until no other call on the link can be asked a question.
    pub async fn take_turn(&mut self) {
        self.turn = Some(self.link.turn.clone().lock_owned().await);
        // Once this is answered the server has read the cancellation, and what it asked before was refused.
        if self.link.channel.calls.take_abandoned() {
            _ = self.link.ask(self.link.probe(), Object::default()).await;
        }
    }

    pub fn link(&self) -> Arc<Link> {
        self.link.clone()
    }
}

impl std::ops::Deref for Lease {
    type Target = Link;

    fn deref(&self) -> &Link {
        &self.link
    }
}

pub struct Pool {
    slots: Arc<Mutex<HashMap<Key, Arc<Slot>>>>,
    capacity: usize,
    idle_timeout: Duration,
    transport: Transport,
}

impl Pool {
    pub fn new(transport: Transport, capacity: usize, idle_timeout: Duration) -> Self {
        Self { slots: Arc::default(), capacity, idle_timeout, transport }
    }

    /// The link for `key`, made by `connect` if there is none.
    pub async fn lease<F: Future<Output = Result<Link, Failure>>>(
        &self,
        key: Key,
        owner: &Caller,
        connect: impl FnOnce() -> F,
    ) -> Result<Lease, Failure> {
        let hold = self.hold(key, owner)?;
        let open = || async {
            let link = Arc::new(Box::pin(connect()).await?);
            self.monitor(hold.0.clone(), link.clone());
            Ok::<_, Failure>(link)
        };
        let link = hold.0.link.get_or_try_init(open).await?.clone();
        Ok(Lease { link, _hold: Some(hold), turn: None })
    }

    /// The link for `key`, if it is open.
    pub fn existing(&self, key: &Key) -> Option<Lease> {
        let slots = self.slots.lock();
        let slot = slots.get(key).filter(|slot| !slot.is_spent())?;
        Some(Lease { link: slot.link.get()?.clone(), _hold: Some(Hold::new(slot.clone())), turn: None })
    }

    /// Whether the holder's link is open or opening.
    pub fn has_link_of(&self, holder: &Holder) -> bool {
        let is_callers = |key: &Key| match key {
            Key::Caller(own, ..) => own == holder,
            Key::Session(id) => holder.direct_session() == Some(*id),
            Key::Everyone | Key::Exclusive(..) => false,
        };
        self.slots.lock().iter().any(|(key, slot)| is_callers(key) && !slot.is_spent())
    }

    pub fn len(&self) -> usize {
        self.slots.lock().len()
    }

    pub fn has_room_for(&self, caller: &Caller) -> bool {
        let slots = self.slots.lock();
        slots.values().filter(|slot| !slot.is_spent()).count() < self.capacity
            || to_close(&slots, caller).is_some()
    }

    pub fn close(&self, key: &Key) {
        if let Some(slot) = self.slots.lock().remove(key) {
            slot.close();
        }
    }

    /// Its calls finish, but it gets no more.
    pub fn retire(&self, key: &Key) {
        let Some(slot) = self.slots.lock().remove(key) else { return };
        tokio::spawn(async move {
            while slot.idle_since().is_none() {
                sleep(limits::FIRST_BACKOFF).await;
            }
            slot.close();
        });
    }

    fn hold(&self, key: Key, owner: &Caller) -> Result<Hold, Failure> {
        let mut slots = self.slots.lock();
        // The one last used, so that a client that makes one call at a time keeps its session.
        if matches!(key, Key::Exclusive(..)) {
            let alike = slots.iter().filter(|(other, slot)| key.is_like(other) && !slot.is_spent());
            if let Some((_, slot)) =
                alike.filter_map(|(_, slot)| Some((slot.idle_since()?, slot))).max_by_key(|(since, _)| *since)
            {
                return Ok(Hold::new(slot.clone()));
            }
        }
        if let Some(slot) = slots.get(&key).filter(|slot| !slot.is_spent()) {
            return Ok(Hold::new(slot.clone()));
        }
        slots.retain(|_, slot| !slot.is_spent());
        if slots.len() >= self.capacity {
            let resource = "processes or sessions in use (for stdio, raise spec.stdio.maxProcesses)";
            let evicted = to_close(&slots, owner).ok_or(Failure::Busy(resource))?;
            evicted.close();
            METRICS.evictions.inc();
            // Ever more rarely, since one caller can bring it about at will.
            let count = METRICS.evictions.get();
            if count <= 100 || count.is_power_of_two() {
                let caller = format!("{:.1$}", evicted.owner.0, limits::AUDIT_TEXT);
                tracing::warn!(
                    caller,
                    count,
                    "closed an idle process or session to make room, so its state is lost"
                );
            }
            slots.retain(|_, slot| !slot.is_spent());
        }
        let slot = Arc::new(Slot {
            owner: owner.clone(),
            link: OnceCell::new(),
            usage: Mutex::new(Usage { holders: 0, since: Instant::now() }),
        });
        slots.insert(key, slot.clone());
        Ok(Hold::new(slot))
    }

    /// Watches a link until it fails or has been idle too long.
    fn monitor(&self, slot: Arc<Slot>, link: Arc<Link>) {
        let (slots, idle_timeout) = (self.slots.clone(), self.idle_timeout);
        let (transport, shares) = (self.transport.clone(), self.transport.links_share_a_process());
        tokio::spawn(async move {
            let calls = &link.channel.calls;
            let expiry = async {
                loop {
                    let idle = slot.unused_since().map(|since| since.elapsed());
                    match idle_timeout.checked_sub(idle.unwrap_or_default()) {
                        Some(left) => sleep(left).await,
                        None => return,
                    }
                }
            };
            let busy = |number| if shares { busy_before(&slots, number) } else { calls.busy_before(number) };
            // One failed probe closes a process's channel. An HTTP session is over only when its server says so.
            let ending = async {
                // Its credential may have expired, and a person's own allowance of requests is not the adapter's to spend.
                if shares && link.channel.credential.is_some() {
                    calls.closed().await;
                }
                while calls.fault().is_none() {
                    health::watch(&link, &transport, limits::POOLED_PROBE_INTERVAL, pending::<()>, &busy)
                        .await;
                }
            };
            tokio::select! {
                () = ending => {}
                () = expiry => calls.close(Fault::Stopped),
            }
            slots.lock().retain(|_, slot| !slot.is_spent());
        });
    }

    /// Any link that is open.
    pub fn any(&self) -> Option<Arc<Link>> {
        self.slots.lock().values().filter(|slot| !slot.is_spent()).find_map(|slot| slot.link.get().cloned())
    }

    pub fn busy_before(&self, number: u64) -> bool {
        busy_before(&self.slots, number)
    }

    pub fn close_all(&self) {
        for (_, slot) in self.slots.lock().drain() {
            slot.close();
        }
    }
}

/// An unused link of the caller who has most, and of those the longest unused.
fn to_close<'s>(slots: &'s HashMap<Key, Arc<Slot>>, asker: &Caller) -> Option<&'s Slot> {
    let (slots, mut held) = (Vec::from_iter(slots.values()), HashMap::<_, usize>::new());
    for slot in &slots {
        *held.entry(&slot.owner).or_default() += 1;
    }
    let unused = slots.iter().enumerate().filter_map(|(index, slot)| {
        let thing = (Reverse(slot.unused_since()?), index);
        Some(Holding { held: held[&slot.owner], is_askers: slot.owner == *asker, is_idle: true, thing })
    });
    who_gives_way(held.get(asker).map_or(1, |own| own + 1), unused).map(|(_, index)| &**slots[index])
}

fn busy_before(slots: &Mutex<HashMap<Key, Arc<Slot>>>, number: u64) -> bool {
    slots
        .lock()
        .values()
        .filter_map(|slot| slot.link.get())
        .any(|link| link.channel.calls.busy_before(number))
}
