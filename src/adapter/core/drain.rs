//! Stopping without failing a call.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// How long the last responses have to reach their clients.
const FLUSH: Duration = Duration::from_secs(1);

/// The stages of a shutdown, in order.
pub struct Drain {
    /// Responses now close their connections, and the adapter is not ready.
    pub begun: CancellationToken,
    /// No connection is accepted, and streams that have no end of their own are ended.
    pub closed: CancellationToken,
    /// Calls that are still running are failed.
    pub expired: CancellationToken,
    /// The server is no longer needed.
    pub finished: CancellationToken,
    /// Clients' connections and calls.
    pub work: TaskTracker,
    /// Streams that have no end of their own, and idle connections, can also be sent away by a replica that stays.
    pub streams: Dismissal,
    pub connections: Dismissal,
}

pub struct Dismissal {
    closed: CancellationToken,
    current: Mutex<CancellationToken>,
}

impl Dismissal {
    fn new(closed: &CancellationToken) -> Self {
        Self { closed: closed.clone(), current: Mutex::new(closed.child_token()) }
    }

    /// For what begins now.
    pub fn next(&self) -> CancellationToken {
        self.current.lock().clone()
    }

    /// Ends all that has begun so far.
    pub fn now(&self) {
        std::mem::replace(&mut *self.current.lock(), self.closed.child_token()).cancel();
    }
}

impl Default for Drain {
    fn default() -> Self {
        let [begun, closed, expired, finished] = std::array::from_fn(|_| CancellationToken::new());
        let (streams, connections) = (Dismissal::new(&closed), Dismissal::new(&closed));
        Self { begun, closed, expired, finished, work: TaskTracker::new(), streams, connections }
    }
}

impl Drain {
    /// Counts one more piece of work, unless the wait for the last one is over.
    pub fn admit(&self) -> Option<TaskTrackerToken> {
        let is_over = self.expired.is_cancelled() || (self.work.is_closed() && self.work.is_empty());
        (!is_over).then(|| self.work.token())
    }

    /// Keeps accepting for `delay`, while load balancers learn that this replica is leaving, and is
    /// done within `grace`.
    pub async fn run(&self, delay: Duration, grace: Duration) {
        let patience = grace.saturating_sub(2 * FLUSH);
        let delay = delay.min(patience / 2);
        self.begun.cancel();
        sleep(delay).await;
        self.closed.cancel();
        self.work.close();
        if timeout(patience - delay, self.work.wait()).await.is_err() {
            tracing::warn!("the grace period is over: failing the calls that are still running");
            self.expired.cancel();
            _ = timeout(FLUSH, self.work.wait()).await;
        }
        self.finished.cancel();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn work_is_admitted_for_as_long_as_other_work_is_waited_for() {
        let drain = Drain::default();
        let parked = drain.admit().unwrap();
        let resume = async {
            drain.closed.cancelled().await;
            let resumed = drain.admit().unwrap();
            drop(parked);
            sleep(FLUSH).await;
            assert!(!drain.finished.is_cancelled());
            drop(resumed);
            assert!(drain.admit().is_none());
        };
        tokio::join!(drain.run(FLUSH, 60 * FLUSH), resume);
    }
}
