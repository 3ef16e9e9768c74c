//! How much a replica is used, by which it is scaled and put to sleep.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::adapter::core::{limits, lists};
use crate::contract::Activity;

/// Keeps one server's [`Activity`].
pub struct ActivityMeter(Mutex<State>);

struct State {
    began: Instant,
    /// How many there are of each [`Use`].
    open: [u32; 3],
    /// The time in calls, up to `counted_until`.
    busy: Duration,
    counted_until: Instant,
    last_used: Instant,
    /// Until when each question and task is waited for, by the digest of its token.
    awaited: HashMap<u32, Instant>,
    dozing_until: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Call,
    /// A stream that hears of resources or tasks. It keeps the server awake, but is no load.
    Subscription,
    /// A request from the stand-in, of which it is not known yet whether it is a call.
    Arrival,
}

/// A use that lasts until this is dropped.
pub struct InUse<'m>(&'m ActivityMeter, Use);

impl Default for ActivityMeter {
    fn default() -> Self {
        let now = Instant::now();
        Self(Mutex::new(State {
            began: now,
            open: [0; 3],
            busy: Duration::ZERO,
            counted_until: now,
            last_used: now,
            awaited: HashMap::new(),
            dozing_until: None,
        }))
    }
}

impl ActivityMeter {
    pub fn begin(&self, kind: Use) -> InUse<'_> {
        self.0.lock().change(kind, 1);
        InUse(self, kind)
    }

    /// Stays awake for `time`, or until the token comes back.
    pub fn expect(&self, token: &str, time: Duration) {
        let mut state = self.0.lock();
        state.forget_expired();
        let key = if state.awaited.len() < limits::AWAITED { lists::digest(token.as_bytes()) } else { 0 };
        let until = Instant::now() + time;
        state.awaited.entry(key).and_modify(|it| *it = until.max(*it)).or_insert(until);
    }

    pub fn settle(&self, token: &str) {
        self.0.lock().awaited.remove(&lists::digest(token.as_bytes()));
    }

    pub fn idle_time(&self) -> Duration {
        self.0.lock().idle_time()
    }

    /// Agrees to go if it has been idle for so long. Any call takes that back.
    pub fn doze(&self, after: Duration) -> bool {
        let mut state = self.0.lock();
        let agrees = state.idle_time() >= after && state.open == [0; 3];
        state.dozing_until = agrees.then(|| Instant::now() + limits::DOZE);
        agrees
    }

    pub fn rouse(&self) {
        self.0.lock().dozing_until = None;
    }

    pub fn is_dozing(&self) -> bool {
        self.0.lock().dozing_until.is_some_and(|until| Instant::now() < until)
    }

    /// `links` are the callers' processes or sessions.
    pub fn read(&self, links: usize) -> Activity {
        let (dozing, mut state) = (self.is_dozing(), self.0.lock());
        state.count();
        let [uptime_ms, busy_ms, idle_ms] =
            [state.counted_until - state.began, state.busy, state.idle_time()]
                .map(|it| it.as_millis() as u64);
        Activity {
            uptime_ms,
            busy_ms,
            idle_ms,
            holdings: state.open[Use::Call as usize] + links as u32,
            dozing,
        }
    }
}

impl State {
    fn count(&mut self) {
        let now = Instant::now();
        self.busy += (now - self.counted_until) * self.open[Use::Call as usize];
        self.counted_until = now;
    }

    fn change(&mut self, kind: Use, by: i32) {
        self.count();
        self.open[kind as usize] = self.open[kind as usize].saturating_add_signed(by);
        if kind != Use::Arrival {
            (self.last_used, self.dozing_until) = (self.counted_until, None);
        }
    }

    fn forget_expired(&mut self) {
        let now = Instant::now();
        self.awaited.retain(|_, until| *until > now);
    }

    fn idle_time(&mut self) -> Duration {
        let ([calls, subscriptions, _], quiet) = (self.open, self.last_used.elapsed());
        if calls + subscriptions > 0 {
            return Duration::ZERO;
        }
        let is_awaited = self.awaited.values().any(|until| *until > self.last_used + quiet);
        if is_awaited { Duration::ZERO } else { quiet }
    }
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        self.0.0.lock().change(self.1, -1);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn open_calls_count_as_they_run_and_subscriptions_are_no_load() {
        let meter = ActivityMeter::default();
        let (first, _second, _stream) =
            (meter.begin(Use::Call), meter.begin(Use::Call), meter.begin(Use::Subscription));
        advance(2 * SECOND).await;
        drop(first);
        advance(SECOND).await;
        assert_eq!(
            meter.read(2),
            Activity { uptime_ms: 3000, busy_ms: 5000, idle_ms: 0, holdings: 3, dozing: false }
        );
    }

    #[tokio::test(start_paused = true)]
    async fn it_agrees_to_go_only_while_nothing_is_open_or_awaited_and_not_for_long() {
        let meter = ActivityMeter::default();
        meter.expect("question", 5 * SECOND);
        meter.expect("task", 99 * SECOND);
        advance(9 * SECOND).await;
        assert!(!meter.doze(SECOND));
        meter.settle("task");
        let arrival = meter.begin(Use::Arrival);
        assert!(!meter.doze(SECOND));
        drop(arrival);
        assert!(!meter.doze(10 * SECOND) && meter.doze(9 * SECOND) && meter.is_dozing());
        drop(meter.begin(Use::Call));
        assert!(!meter.is_dozing());
        advance(SECOND).await;
        assert!(meter.doze(SECOND));
        advance(limits::DOZE).await;
        assert!(!meter.is_dozing());
    }
}
