//! How a server is doing with real calls, by which a rollout is judged.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use compact_str::CompactString;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::end::End;
use crate::adapter::core::caller::Caller;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::Outcome;
use crate::contract::{CallCounts, CallStats, SplitCounts, Usage};
use crate::protocol::names::method;

/// The recent counts cover the current window and the one before.
const WINDOW: Duration = Duration::from_secs(60);

/// Keeps one server's [`CallStats`].
#[derive(Default)]
pub struct CallCounter(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    total: CallCounts,
    windows: [CallCounts; 2],
    window_began: Option<Instant>,
    tallies: Vec<Tally>,
    /// Where the tally of each caller and tool is.
    places: HashMap<(Caller, CompactString), usize>,
    /// Tools that have worked although the server does not list them.
    hidden: HashSet<CompactString>,
    split: Option<SplitCounts>,
}

struct Tally {
    last_used: Instant,
    total: CallCounts,
    /// One bit for each of the last calls, which is set if it failed.
    failures: u16,
    last: u32,
    running: u32,
    last_failure: Option<End>,
}

/// A call that is running. If it is dropped, its client has given it up.
pub struct Counted<'c> {
    counter: &'c CallCounter,
    /// None if every place is in use, and once the call has ended.
    tally: Option<usize>,
    began: Instant,
    /// The tool's name, if the server does not list it.
    unlisted: Option<CompactString>,
    /// That of the canary for which it counts, until it has ended.
    period: Option<u64>,
}

impl CallCounter {
    /// None for what the adapter may answer by itself. Tools that the server lacks share one tally with all other methods.
    pub fn begin(
        &self,
        caller: &Caller,
        method: &str,
        tool: Option<&str>,
        exists: impl Fn(&str) -> bool,
    ) -> Option<Counted<'_>> {
        if matches!(method, method::PING | method::INITIALIZE | method::DISCOVER) {
            return None;
        }
        let (mut counts, began) = (self.0.lock(), Instant::now());
        counts.turn_windows(began);
        let tool = tool.filter(|name| name.len() <= limits::REPORTED_NAME).unwrap_or_default();
        let key = (caller.clone(), CompactString::from(tool));
        let known = counts.places.get(&key).copied();
        let unlisted = (known.is_none() && !tool.is_empty() && !exists(tool)).then(|| key.1.clone());
        let name = if unlisted.is_some() { CompactString::default() } else { key.1 };
        let tally = known.or_else(|| counts.place((key.0, name), began));
        if let Some(tally) = tally.map(|place| &mut counts.tallies[place]) {
            (tally.last_used, tally.running) = (began, tally.running + 1);
        }
        Some(Counted { counter: self, tally, began, unlisted, period: None })
    }

    pub fn split(&self) -> Option<SplitCounts> {
        self.0.lock().split
    }

    /// `alias` gives what stands for a caller in the report.
    pub fn read(&self, alias: impl Fn(&Caller) -> String) -> CallStats {
        let mut counts = self.0.lock();
        counts.turn_windows(Instant::now());
        let usage = counts.places.iter().map(|((caller, tool), place)| {
            let Tally { total, failures, last, running, last_failure, .. } = counts.tallies[*place];
            Usage {
                caller: alias(caller),
                tool: tool.to_string(),
                total,
                last,
                failed: failures.count_ones(),
                running,
                last_failure: last_failure.map(|it| it.to_string()).unwrap_or_default(),
            }
        });
        CallStats {
            total: counts.total,
            recent: counts.windows[0] + counts.windows[1],
            crashes: 0,
            out_of_memory: 0,
            usage: usage.collect(),
        }
    }
}

impl Counts {
    fn turn_windows(&mut self, now: Instant) {
        let (age, none) = (now - *self.window_began.get_or_insert(now), CallCounts::default());
        if age >= WINDOW {
            self.windows = [none, if age < 2 * WINDOW { self.windows[0] } else { none }];
            self.window_began = Some(now);
        }
    }

    fn place(&mut self, key: (Caller, CompactString), now: Instant) -> Option<usize> {
        if let Some(place) = self.places.get(&key) {
            return Some(*place);
        }
        let new = Tally {
            last_used: now,
            total: CallCounts::default(),
            failures: 0,
            last: 0,
            running: 0,
            last_failure: None,
        };
        let place = if self.tallies.len() < limits::COUNTED_USES {
            self.tallies.push(new);
            self.tallies.len() - 1
        } else {
            let unused = self.tallies.iter().enumerate().filter(|(_, tally)| tally.running == 0);
            let (oldest, _) = unused.min_by_key(|(_, tally)| tally.last_used)?;
            self.places.retain(|_, place| *place != oldest);
            self.tallies[oldest] = new;
            oldest
        };
        self.places.insert(key, place);
        Some(place)
    }

    /// A call of an earlier period counts for none.
    fn compare(&mut self, period: Option<u64>, call: CallCounts, has_failed: bool) {
        if let Some(split) = self.split.as_mut().filter(|it| Some(it.period) == period) {
            split.calls += call.calls;
            split.faults += call.faults;
            split.failures += u64::from(has_failed);
        }
    }

    /// `has_failed` is none for a call that shows neither that its tool works nor that it does not.
    fn end(&mut self, place: Option<usize>, call: CallCounts, has_failed: Option<bool>) {
        (self.total, self.windows[0]) = (self.total + call, self.windows[0] + call);
        let Some(tally) = place.map(|place| &mut self.tallies[place]) else { return };
        (tally.total, tally.running) = (tally.total + call, tally.running - 1);
        if let Some(has_failed) = has_failed {
            tally.failures = tally.failures << 1 | u16::from(has_failed);
            tally.last = u16::BITS.min(tally.last + 1);
        }
    }
}

impl Counted<'_> {
    /// Has it count for a canary too.
    pub fn in_period(&mut self, period: u64) {
        let split = &mut self.counter.0.lock().split;
        split.take_if(|it| it.period != period);
        split.get_or_insert(SplitCounts { period, ..SplitCounts::default() });
        self.period = Some(period);
    }

    /// `is_mistaken` says whether the call was wrong on the face of it. The server's error then says nothing of the server.
    pub fn end(mut self, outcome: &Outcome, is_mistaken: impl Fn() -> bool) {
        let mut counts = self.counter.0.lock();
        let is_mistaken =
            || !self.unlisted.as_ref().is_some_and(|it| counts.hidden.contains(it)) && is_mistaken();
        let (is_fault, has_failed) = match outcome {
            Ok(result) if result.read("isError") == Some(true) => (false, (!is_mistaken()).then_some(true)),
            Ok(_) => (false, Some(false)),
            Err(Failure::Rpc(_)) if is_mistaken() => (false, None),
            // The adapter's own shortage, or its own end.
            Err(Failure::NoMemory | Failure::ShutDown) => (false, None),
            Err(failure) => (failure.is_fault(), failure.is_fault().then_some(true)),
        };
        let calls = (!outcome.as_ref().is_err_and(Failure::is_refusal)).into();
        let call = CallCounts { calls, faults: is_fault.into() };
        // A canary is measured against the old pods, so any error to a call that looks right counts for it.
        let is_error =
            has_failed == Some(true) || (matches!(outcome, Err(Failure::Rpc(_))) && !is_mistaken());
        if has_failed == Some(false) && counts.hidden.len() < limits::COUNTED_USES {
            counts.hidden.extend(self.unlisted.take());
        }
        if let Some(place) = self.tally.filter(|_| is_error) {
            let took = self.began.elapsed();
            counts.tallies[place].last_failure = Some(
                outcome.as_ref().map_or_else(|it| End::failed(it, took), |_| End::plain("tool_error", took)),
            );
        }
        counts.compare(self.period.take(), call, is_error);
        counts.end(self.tally.take(), call, has_failed);
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        if self.tally.is_some() || self.period.is_some() {
            let (mut counts, hung) =
                (self.counter.0.lock(), (self.began.elapsed() >= limits::PATIENCE).then_some(true));
            counts.compare(
                self.period,
                CallCounts { calls: hung.is_some().into(), faults: 0 },
                hung.is_some(),
            );
            counts.end(self.tally, CallCounts::default(), hung);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::error::{INTERNAL_ERROR, RpcError};
    use crate::testing::object;

    fn begin<'c>(counter: &'c CallCounter, tool: &str) -> Counted<'c> {
        counter.begin(&Caller("ada".into()), method::CALL_TOOL, Some(tool), |_| true).unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn errors_and_hangs_count_against_a_tool_and_mistakes_and_quick_cancellations_do_not() {
        let counter = CallCounter::default();
        let (raised, internal) =
            (Ok(object(r#"{"isError":true}"#)), Err(RpcError::new(INTERNAL_ERROR, "").into()));
        for is_mistaken in [false, true] {
            begin(&counter, "a").end(&raised, || is_mistaken);
            begin(&counter, "a").end(&internal, || is_mistaken);
        }
        begin(&counter, "a").end(&Ok(object("{}")), || false);
        begin(&counter, "a").end(&Err(Failure::CredentialRefused(401)), || false);
        drop(begin(&counter, "a"));
        let (hung, _running) = (begin(&counter, "a"), begin(&counter, "a"));
        tokio::time::advance(limits::PATIENCE).await;
        drop(hung);

        let stats = counter.read(|caller| caller.0.to_string());
        let total = CallCounts { calls: 6, faults: 1 };
        assert_eq!(
            stats.usage,
            [Usage {
                caller: "ada".into(),
                tool: "a".into(),
                total,
                last: 4,
                failed: 3,
                running: 1,
                last_failure: "error -32603".into()
            }]
        );
    }

    #[test]
    fn the_tallies_are_bounded_and_one_with_a_running_call_stays() {
        let counter = CallCounter::default();
        let _running = begin(&counter, "first");
        for tool in 0..3 * limits::COUNTED_USES {
            begin(&counter, &tool.to_string()).end(&Ok(object("{}")), || false);
        }
        let usage = counter.read(|_| String::new()).usage;
        assert_eq!((usage.len(), usage.iter().any(|it| it.tool == "first")), (limits::COUNTED_USES, true));
    }
}
