//! `spec.limits.responseSize`, the one part of the policy that a transport needs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// In bytes. Every clone follows a change.
#[derive(Clone, Default)]
pub struct ResponseLimit(Arc<AtomicUsize>);

impl ResponseLimit {
    pub fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    pub fn set(&self, bytes: usize) {
        self.0.store(bytes, Ordering::Relaxed);
    }
}
