//! Keeping slow and idle connections from shutting others out.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::adapter::core::memory;
use crate::adapter::core::shares::Connection;

static TURN: AtomicU64 = AtomicU64::new(0);

/// The connections of one port that serve no whole request and transfer nothing large, longest waiting first.
#[derive(Clone, Default)]
pub struct IdleConnections(Arc<Mutex<BTreeMap<u64, (Instant, CancellationToken)>>>);

impl IdleConnections {
    pub fn join(&self, source: IpAddr) -> ConnectionSlot {
        let slot = ConnectionSlot(Arc::new(Place {
            all: self.clone(),
            source,
            state: Mutex::default(),
            evicted: CancellationToken::new(),
        }));
        slot.0.update(|_| ());
        slot
    }

    /// Says whether there was a connection to close.
    pub fn evict_one(&self) -> bool {
        let Some((_, (_, connection))) = self.0.lock().pop_first() else { return false };
        connection.cancel();
        true
    }

    fn thin_out(&self, (spared, grace): (usize, Duration)) {
        let has_one_to_go = || {
            let all = self.0.lock();
            all.len() > spared && all.values().next().is_some_and(|(since, _)| since.elapsed() >= grace)
        };
        while has_one_to_go() {
            self.evict_one();
        }
    }
}

/// One connection's place among the idle ones.
#[derive(Clone)]
pub struct ConnectionSlot(Arc<Place>);

struct Place {
    all: IdleConnections,
    source: IpAddr,
    state: Mutex<State>,
    evicted: CancellationToken,
}

#[derive(Default)]
struct State {
    is_serving: bool,
    is_transferring: bool,
    /// While it is neither.
    turn: Option<u64>,
}

impl Place {
    /// A connection that is idle afterwards is the newest of those.
    fn update(&self, change: impl FnOnce(&mut State)) {
        let (mut state, mut all) = (self.state.lock(), self.all.0.lock());
        change(&mut state);
        state.turn.take().and_then(|turn| all.remove(&turn));
        if !state.is_serving && !state.is_transferring {
            all.insert(
                *state.turn.insert(TURN.fetch_add(1, Ordering::Relaxed)),
                (Instant::now(), self.evicted.clone()),
            );
        }
    }
}

impl Connection for Place {
    fn hang_up(&self) {
        self.evicted.cancel();
    }

    fn set_transferring(&self, is_transferring: bool) {
        self.update(|state| state.is_transferring = is_transferring);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.update(|state| state.is_serving = true);
    }
}

impl ConnectionSlot {
    pub fn source(&self) -> IpAddr {
        self.0.source
    }

    pub fn busy(&self) {
        self.0.update(|state| state.is_serving = true);
    }

    pub fn connection(&self) -> Arc<dyn Connection> {
        self.0.clone()
    }

    /// Makes the connection idle again when the result is dropped.
    pub fn idle_after(&self) -> IdleAfter {
        IdleAfter(self.clone())
    }

    /// Memory is checked whenever a connection has more to read, since headers that never end need no credentials.
    pub async fn until_evicted(&self, mut connection: impl Future<Output = ()> + Unpin) {
        let watched = poll_fn(|context| {
            if let Some(spared) = memory::spared_connections() {
                self.0.all.thin_out(spared);
            }
            connection.poll_unpin(context)
        });
        self.0.evicted.run_until_cancelled(watched).await;
    }
}

pub struct IdleAfter(ConnectionSlot);

impl Drop for IdleAfter {
    fn drop(&mut self) {
        self.0.0.update(|state| state.is_serving = false);
    }
}
