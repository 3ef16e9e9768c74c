//! Keeping slow and idle connections from shutting others out.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::adapter::core::memory;
use crate::adapter::core::shares::HangUp;

static TURN: AtomicU64 = AtomicU64::new(0);

/// The connections of one port that have no whole request being served, longest waiting first.
#[derive(Clone, Default)]
pub struct IdleConnections(Arc<Mutex<BTreeMap<u64, CancellationToken>>>);

impl IdleConnections {
    pub fn join(&self) -> ConnectionSlot {
        let slot = ConnectionSlot(Arc::new(Place {
            all: self.clone(),
            turn: Mutex::default(),
            evicted: CancellationToken::new(),
        }));
        slot.idle();
        slot
    }

    /// Says whether there was a connection to close.
    pub fn evict_one(&self) -> bool {
        let Some((_, connection)) = self.0.lock().pop_first() else { return false };
        connection.cancel();
        true
    }

    fn thin_out(&self, spared: usize) {
        while self.0.lock().len() > spared {
            self.evict_one();
        }
    }
}

/// One connection's place among the idle ones.
#[derive(Clone)]
pub struct ConnectionSlot(Arc<Place>);

struct Place {
    all: IdleConnections,
    turn: Mutex<Option<u64>>,
    evicted: CancellationToken,
}

impl Place {
    fn leave(&self) {
        if let Some(turn) = self.turn.lock().take() {
            self.all.0.lock().remove(&turn);
        }
    }
}

impl HangUp for Place {
    fn hang_up(&self) {
        self.evicted.cancel();
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.leave();
    }
}

impl ConnectionSlot {
    pub fn busy(&self) {
        self.0.leave();
    }

    pub fn connection(&self) -> Arc<dyn HangUp> {
        self.0.clone()
    }

    fn idle(&self) {
        self.0.leave();
        let turn = TURN.fetch_add(1, Ordering::Relaxed);
        self.0.all.0.lock().insert(turn, self.0.evicted.clone());
        *self.0.turn.lock() = Some(turn);
    }

    /// Makes the connection idle again when the result is dropped.
    pub fn idle_after(&self) -> IdleAfter {
        IdleAfter(self.clone())
    }

    /// Memory is checked whenever a connection has read more, since headers that never end need no credentials.
    pub async fn until_evicted(&self, mut connection: impl Future<Output = ()> + Unpin) {
        let watched = poll_fn(|context| {
            let progress = connection.poll_unpin(context);
            if let Some(spared) = memory::spared_connections() {
                self.0.all.thin_out(spared);
            }
            progress
        });
        self.0.evicted.run_until_cancelled(watched).await;
    }
}

pub struct IdleAfter(ConnectionSlot);

impl Drop for IdleAfter {
    fn drop(&mut self) {
        self.0.idle();
    }
}
