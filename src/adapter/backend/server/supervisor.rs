//! Keeps the primary link alive.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Server, State, health};
use crate::adapter::core::limits;
use crate::adapter::telemetry::METRICS;
use crate::contract::Fault;

/// An HTTP server is restarted by someone else, and asking whether it is back costs little.
const LONGEST_HTTP_BACKOFF: Duration = Duration::from_millis(250);

impl Server {
    /// Connects, watches the server until it fails, and starts again, for ever.
    pub async fn supervise(&self) {
        let started = Instant::now();
        let mut backoff = limits::FIRST_BACKOFF;
        loop {
            let fault = match self.connector.best().await {
                Ok(link) => {
                    let connected = Instant::now();
                    let fault = self.serve_from(Arc::new(link)).await;
                    self.counter().count_crash();
                    // A process's end is counted where it is seen.
                    if !self.transport().owns_process() {
                        METRICS.server_failures.inc();
                    }
                    if connected.elapsed() > limits::LONGEST_BACKOFF {
                        backoff = limits::FIRST_BACKOFF;
                    }
                    fault
                }
                Err(fault) => fault,
            };
            let not_listening = fault == Fault::Unreachable;
            let is_starting = matches!(*self.state.borrow(), State::Starting)
                && started.elapsed() < self.connector.startup_timeout;
            let was_hung = !self.transport().owns_process() && self.fault() == Some(Fault::Hung);
            if is_news(&fault, is_starting, was_hung) {
                self.mark_down(fault);
            }
            sleep(if not_listening { backoff.min(LONGEST_HTTP_BACKOFF) } else { backoff }).await;
            if !not_listening {
                backoff = limits::LONGEST_BACKOFF.min(backoff * 2);
            }
        }
    }

    async fn serve_from(&self, link: Arc<super::Link>) -> Fault {
        self.catalog.refresh(&link).await;
        tracing::info!(version = link.profile.version, "the server is ready");
        self.state.send_replace(State::Up(link.clone()));
        let (owns_process, shares) =
            (self.transport().owns_process(), self.transport().links_share_a_process());
        let busy_before =
            |number| link.channel.calls.busy_before(number) || (shares && self.pool.busy_before(number));
        tokio::select! {
            fault = health::watch(&link, limits::PROBE_INTERVAL, owns_process, busy_before) => fault,
            never = self.catalog.keep_fresh(&link) => match never {},
        }
    }

    fn mark_down(&self, fault: Fault) {
        if !matches!(self.state.send_replace(State::Down(fault.clone())), State::Down(before) if before == fault)
        {
            tracing::warn!("the server {fault}");
        }
    }
}

/// An HTTP server does not listen while it starts. One that hangs is silent to each new attempt, and
/// must go on counting as hung, or the kubelet would never restart it.
fn is_news(fault: &Fault, is_starting: bool, was_hung: bool) -> bool {
    match fault {
        Fault::Unreachable => !is_starting,
        Fault::Silent => !was_hung,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hung_server_stays_hung_until_it_does_something_else() {
        assert!(!is_news(&Fault::Silent, false, true));
        assert!(is_news(&Fault::Unreachable, false, true) && is_news(&Fault::Silent, false, false));
    }

    #[test]
    fn a_starting_server_is_excused_only_for_not_listening() {
        assert!(!is_news(&Fault::Unreachable, true, false) && is_news(&Fault::HttpStatus(401), true, false));
    }
}
