//! The two limits of the policy that a transport needs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use crate::contract::Policy;

/// Every clone follows a change.
#[derive(Clone, Default)]
pub struct LiveLimits(Arc<(AtomicUsize, AtomicU64)>);

impl LiveLimits {
    pub fn response_size(&self) -> usize {
        self.0.0.load(Ordering::Relaxed)
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.0.1.load(Ordering::Relaxed))
    }

    pub fn set(&self, policy: &Policy) {
        self.0.0.store(policy.response_size, Ordering::Relaxed);
        self.0.1.store(policy.timeout_ms, Ordering::Relaxed);
    }
}
