//! How a server is doing with real calls, by which a rollout is judged.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::Outcome;
use crate::contract::{CallCounts, CallStats};

/// The recent counts cover the current window and the one before.
const WINDOW: Duration = Duration::from_secs(60);

/// Keeps one server's [`CallStats`].
pub struct CallCounter(Mutex<Counts>);

struct Counts {
    total: CallCounts,
    windows: [CallCounts; 2],
    window_began: Instant,
    crashes: u64,
}

impl Default for CallCounter {
    fn default() -> Self {
        let none = CallCounts::default();
        Self(Mutex::new(Counts { total: none, windows: [none; 2], window_began: Instant::now(), crashes: 0 }))
    }
}

impl CallCounter {
    /// Counts a client's call that the server had, or should have had.
    pub fn count_call(&self, outcome: &Outcome) {
        let call = CallCounts { calls: 1, faults: outcome.as_ref().is_err_and(Failure::is_fault).into() };
        let mut counts = self.0.lock();
        counts.turn_windows();
        (counts.total, counts.windows[0]) = (counts.total + call, counts.windows[0] + call);
    }

    /// Counts the failure of a server that had been ready.
    pub fn count_crash(&self) {
        self.0.lock().crashes += 1;
    }

    pub fn read(&self) -> CallStats {
        let mut counts = self.0.lock();
        counts.turn_windows();
        CallStats {
            total: counts.total,
            recent: counts.windows[0] + counts.windows[1],
            crashes: counts.crashes,
        }
    }
}

impl Counts {
    fn turn_windows(&mut self) {
        let (age, none) = (self.window_began.elapsed(), CallCounts::default());
        if age >= WINDOW {
            self.windows = [none, if age < 2 * WINDOW { self.windows[0] } else { none }];
            self.window_began = Instant::now();
        }
    }
}
