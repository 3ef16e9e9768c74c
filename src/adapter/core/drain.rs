//! Stopping without failing a call.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long the last responses have to reach their clients.
const FLUSH: Duration = Duration::from_secs(1);

/// The stages of a shutdown, in order.
#[derive(Default)]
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
}

impl Drain {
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
