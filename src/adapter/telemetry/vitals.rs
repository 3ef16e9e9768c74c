//! How the server is doing with real calls, by which a rollout is judged.

use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::adapter::failure::Failure;
use crate::adapter::reply::Outcome;
use crate::contract::{Tally, Vitals};

/// The recent tally covers the current window and the one before.
const WINDOW: Duration = Duration::from_secs(60);

static TALLIES: LazyLock<Mutex<Tallies>> = LazyLock::new(|| Mutex::new(Tallies::new()));

struct Tallies {
    total: Tally,
    windows: [Tally; 2],
    window_began: Instant,
    crashes: u64,
}

impl Tallies {
    fn new() -> Self {
        Self {
            total: Tally::default(),
            windows: Default::default(),
            window_began: Instant::now(),
            crashes: 0,
        }
    }

    fn turn_windows(&mut self) {
        let age = self.window_began.elapsed();
        if age >= WINDOW {
            self.windows =
                [Tally::default(), if age < 2 * WINDOW { self.windows[0] } else { Tally::default() }];
            self.window_began = Instant::now();
        }
    }
}

/// Counts a client's call that the server had, or should have had.
pub fn count_call(outcome: &Outcome) {
    let call = Tally { calls: 1, faults: outcome.as_ref().is_err_and(Failure::is_fault).into() };
    let mut tallies = TALLIES.lock();
    tallies.turn_windows();
    (tallies.total, tallies.windows[0]) = (tallies.total + call, tallies.windows[0] + call);
}

/// Counts the failure of a server that had been ready.
pub fn count_crash() {
    TALLIES.lock().crashes += 1;
}

pub fn read() -> Vitals {
    let mut tallies = TALLIES.lock();
    tallies.turn_windows();
    Vitals { total: tallies.total, recent: tallies.windows[0] + tallies.windows[1], crashes: tallies.crashes }
}
