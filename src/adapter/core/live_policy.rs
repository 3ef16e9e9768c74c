//! The policy and the keys in force, for the layers below the guard.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::contract::{Keys, Policy};

#[derive(Clone, Default)]
pub struct InForce {
    pub policy: Arc<Policy>,
    pub keys: Arc<Keys>,
}

/// Every clone follows a change.
#[derive(Clone, Default)]
pub struct LivePolicy(watch::Sender<InForce>);

impl LivePolicy {
    pub fn read<T>(&self, part: impl FnOnce(&Policy) -> T) -> T {
        part(&self.0.borrow().policy)
    }

    pub fn now(&self) -> InForce {
        self.0.borrow().clone()
    }

    pub fn response_size(&self) -> usize {
        self.read(|policy| policy.response_size)
    }

    pub fn timeout(&self) -> Duration {
        self.read(Policy::timeout)
    }

    pub fn subscribe(&self) -> watch::Receiver<InForce> {
        self.0.subscribe()
    }

    pub fn set(&self, in_force: InForce) {
        self.0.send_replace(in_force);
    }
}
