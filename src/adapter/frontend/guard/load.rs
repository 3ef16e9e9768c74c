//! Bounds on the load that one replica takes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};

use governor::clock::{Clock, MonotonicClock};
use governor::middleware::NoOpMiddleware;
use governor::state::keyed::HashMapStateStore;
use governor::{Quota, RateLimiter};

use crate::adapter::core::caller::Caller;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::api::PerReplica;

/// After this many requests, callers whose allowance is full again are forgotten.
const SWEEP_EVERY: u32 = 1024;

/// Each caller's allowance of requests.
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

/// The number of calls in flight. Its limit can change while they run.
#[derive(Default)]
pub struct InFlight(AtomicU32);

pub struct Flight<'f>(&'f InFlight);

impl InFlight {
    pub fn count(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }

    pub fn enter(&self, limit: u32) -> Result<Flight<'_>, Failure> {
        let entered = self
            .0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |calls| (calls < limit).then_some(calls + 1));
        entered
            .map(|_| Flight(self))
            .map_err(|_| Failure::Busy("calls in flight (spec.limits.perReplica.inFlight)"))
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The open listens and legacy streams: how many in all, and how many of each caller.
#[derive(Default)]
pub struct Streams(parking_lot::Mutex<(usize, HashMap<Caller, usize>)>);

pub struct OpenStream<'s>(&'s Streams, &'s Caller);

impl Streams {
    pub fn count(&self) -> usize {
        self.0.lock().0
    }

    /// A caller that stands for a crowd is held only to the total.
    pub fn enter<'s>(&'s self, caller: &'s Caller, is_crowd: bool) -> Result<OpenStream<'s>, Failure> {
        let (total, each) = &mut *self.0.lock();
        if *total >= limits::STREAMS || (!is_crowd && each.get(caller) >= Some(&limits::CALLER_STREAMS)) {
            return Err(Failure::Busy("open streams"));
        }
        *total += 1;
        *each.entry(caller.clone()).or_default() += 1;
        Ok(OpenStream(self, caller))
    }
}

impl Drop for OpenStream<'_> {
    fn drop(&mut self) {
        let (total, each) = &mut *self.0.0.lock();
        *total -= 1;
        if *each.entry(self.1.clone()).and_modify(|count| *count -= 1).or_default() == 0 {
            each.remove(self.1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_caller_cannot_take_every_stream_nor_streams_every_connection() {
        let (streams, ada, crowd) = (Streams::default(), Caller("ada".into()), Caller("anonymous".into()));
        let fill =
            |caller, is_crowd| Vec::from_iter(std::iter::from_fn(|| streams.enter(caller, is_crowd).ok()));
        let open = [fill(&ada, false), fill(&crowd, true)];
        assert_eq!([open[0].len(), open[0].len() + open[1].len()], [limits::CALLER_STREAMS, limits::STREAMS]);
        drop(open);
        assert_eq!(*streams.0.lock(), (0, HashMap::new()));
    }
}
