//! How the server is doing with real calls, by which a rollout is judged.

use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::failure::Failure;
use super::reply::Outcome;
use crate::contract::{Fault, Tally, Vitals};
use crate::protocol::error::INTERNAL_ERROR;

/// The recent tally covers the current window and the one before.
const WINDOW: Duration = Duration::from_secs(60);
/// What SDKs answer when a handler throws, beside the internal error.
const UNHANDLED: [i64; 2] = [0, -32_000];

static RECORD: LazyLock<Mutex<Record>> = LazyLock::new(|| Mutex::new(Record::new()));

struct Record {
    total: Tally,
    windows: [Tally; 2],
    window_began: Instant,
    crashes: u64,
}

impl Record {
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

/// A caller's mistake, a refusal and a result with `isError` are not the server's fault.
fn is_fault(failure: &Failure) -> bool {
    match failure {
        Failure::Rpc(error) => error.code == INTERNAL_ERROR || UNHANDLED.contains(&error.code),
        Failure::Interrupted(fault) | Failure::NotSent(fault) => {
            !matches!(fault, Fault::Stopped | Fault::SessionEnded)
        }
        Failure::Timeout(_) | Failure::InvalidResponse => true,
        _ => false,
    }
}

/// Counts a client's call that the server had, or should have had.
pub fn count_call(outcome: &Outcome) {
    let call = Tally { calls: 1, faults: outcome.as_ref().is_err_and(is_fault).into() };
    let mut record = RECORD.lock();
    record.turn_windows();
    (record.total, record.windows[0]) = (record.total + call, record.windows[0] + call);
}

/// Counts the failure of a server that had been ready.
pub fn count_crash() {
    RECORD.lock().crashes += 1;
}

pub fn read() -> Vitals {
    let mut record = RECORD.lock();
    record.turn_windows();
    Vitals { total: record.total, recent: record.windows[0] + record.windows[1], crashes: record.crashes }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::error::RpcError;

    #[test]
    fn only_the_servers_own_failures_are_faults() {
        let rpc = |code| Failure::Rpc(RpcError::new(code, ""));
        for fault in [rpc(-32603), rpc(0), Failure::Interrupted(Fault::Exited(1)), Failure::Timeout(WINDOW)] {
            assert!(is_fault(&fault), "{fault:?}");
        }
        for other in [
            rpc(-32602),
            rpc(-32601),
            rpc(-32002),
            Failure::Origin,
            Failure::SlowReader,
            Failure::Interrupted(Fault::Stopped),
        ] {
            assert!(!is_fault(&other), "{other:?}");
        }
    }
}
