//! Each caller's allowance of requests.

use std::sync::atomic::{AtomicU32, Ordering};

use governor::clock::{Clock, MonotonicClock};
use governor::middleware::NoOpMiddleware;
use governor::state::keyed::HashMapStateStore;
use governor::{Quota, RateLimiter};

use crate::adapter::core::caller::Caller;
use crate::adapter::core::failure::Failure;
use crate::api::PerReplica;

/// After this many requests, callers whose allowance is full again are forgotten.
const SWEEP_EVERY: u32 = 1024;

pub struct Rates {
    limiter:
        RateLimiter<Caller, HashMapStateStore<Caller>, MonotonicClock, NoOpMiddleware<std::time::Instant>>,
    requests: AtomicU32,
}

impl Rates {
    pub fn new(limits: &PerReplica) -> Option<Self> {
        let rate = limits.caller_requests_per_second?;
        let quota = Quota::per_second(rate.try_into().ok()?)
            .allow_burst(limits.caller_burst.unwrap_or(rate).try_into().ok()?);
        Some(Self {
            limiter: RateLimiter::hashmap_with_clock(quota, MonotonicClock),
            requests: AtomicU32::new(0),
        })
    }

    pub fn spend(&self, caller: &Caller) -> Result<(), Failure> {
        if self.requests.fetch_add(1, Ordering::Relaxed).is_multiple_of(SWEEP_EVERY) {
            self.limiter.retain_recent();
        }
        self.limiter
            .check_key(caller)
            .map_err(|refusal| Failure::TooFast(refusal.wait_time_from(MonotonicClock.now()).as_secs() + 1))
    }
}
