//! Keeps the primary link alive.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::handshake::{fault_of, is_passing};
use super::link::Link;
use super::{Server, State, health};
use crate::adapter::core::limits;
use crate::adapter::telemetry::METRICS;
use crate::contract::Fault;

/// An HTTP server is restarted by someone else, and asking whether it is back costs little.
const LONGEST_HTTP_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_ERA_BACKOFF: Duration = Duration::from_mins(5);

/// How a primary link ended.
enum End {
    /// It never showed life after its handshake.
    Stillborn(Fault),
    Failed(Fault),
    /// The server has turned out to be modern after all.
    Outgrown(Box<Link>),
}

impl Server {
    /// Connects, watches the server until it fails, and starts again, for ever.
    pub async fn supervise(&self) {
        let (started, mut backoff) = (Instant::now(), limits::FIRST_BACKOFF);
        loop {
            let fault = match self.connector.best().await {
                Ok(link) => {
                    let connected = Instant::now();
                    let fault = self.serve_until_down(link).await;
                    if connected.elapsed() > limits::LONGEST_BACKOFF
                        && matches!(*self.state.borrow(), State::Up(_) | State::Vouched { .. })
                    {
                        backoff = limits::FIRST_BACKOFF;
                    }
                    fault
                }
                Err(failure) => fault_of(&failure),
            };
            let is_remote = self.transport().remote().is_some();
            if self.is_for_people_alone(&fault) {
                self.mark_locked(fault);
                sleep(if is_remote { limits::REMOTE_PROBE_INTERVAL } else { limits::PROBE_INTERVAL }).await;
                continue;
            }
            let is_away = fault == Fault::Unreachable && !is_remote;
            let pause = match fault {
                _ if is_away => backoff.min(LONGEST_HTTP_BACKOFF),
                Fault::HttpStatus(429) => limits::PROBE_INTERVAL.max(backoff),
                _ => backoff,
            };
            if !is_away {
                let longest = if is_remote { limits::REMOTE_PROBE_INTERVAL } else { limits::LONGEST_BACKOFF };
                backoff = longest.min(backoff * 2);
            }
            let is_starting = matches!(*self.state.borrow(), State::Starting)
                && started.elapsed() < self.connector.startup_timeout;
            let was_hung = !self.transport().owns_process() && self.fault() == Some(Fault::Hung);
            if is_remote || is_news(&fault, is_starting, was_hung) {
                self.mark_down(fault);
            }
            _ = timeout(pause, self.doubted()).await;
        }
    }

    /// Never ends for a server beside the adapter, which is asked often anyway.
    async fn doubted(&self) {
        match self.transport().remote() {
            Some(remote) => remote.doubted().await,
            None => std::future::pending().await,
        }
    }

    /// An HTTP server has not failed just because the adapter's session has: it is down only if a new one fails too.
    async fn serve_until_down(&self, link: Link) -> Fault {
        let (mut link, mut has_served) = (Arc::new(link), false);
        let fault = loop {
            let fault = match self.serve_from(link.clone()).await {
                End::Stillborn(fault) => break fault,
                End::Failed(fault) => fault,
                End::Outgrown(modern) => {
                    link = modern.into();
                    continue;
                }
            };
            has_served = true;
            if self.transport().owns_process() || fault.is_out_of_reach() {
                break fault;
            }
            if fault == Fault::SessionEnded {
                self.watch_callers_sessions(&link).await;
            }
            drop(link);
            sleep(limits::FIRST_BACKOFF).await;
            match timeout(limits::PROBE_INTERVAL, self.connector.best()).await {
                Ok(Ok(renewed)) => link = Arc::new(renewed),
                Ok(Err(failure)) => break fault_of(&failure),
                Err(_) => break fault,
            }
        };
        if has_served && fault != Fault::HttpStatus(429) && self.transport().remote().is_none() {
            self.crashes.fetch_add(1, Ordering::Relaxed);
            // A process's end is counted where it is seen.
            if !self.transport().owns_process() {
                METRICS.server_failures.inc();
            }
        }
        fault
    }

    async fn serve_from(&self, link: Arc<Link>) -> End {
        let (listed, first_reading) = oneshot::channel();
        let watching = async {
            let has_listed = timeout(limits::ANSWER_TIMEOUT, first_reading).await == Ok(Ok(true));
            if !has_listed && let Err(fault) = health::check(&link, self.busy_before(&link)).await {
                return End::Stillborn(fault);
            }
            tracing::info!(version = link.profile.version, "the server is ready");
            End::Failed(self.watch(State::Up(link.clone()), &link).await)
        };
        tokio::select! {
            end = watching => end,
            modern = self.until_modern(), if link.is_provisional => End::Outgrown(Box::new(modern)),
            never = self.live_lists.keep_fresh(&link, |got_any| _ = listed.send(got_any)) => match never {},
        }
    }

    /// Some servers end a session whenever another begins. A new one of the adapter's would then end a caller's.
    async fn watch_callers_sessions(&self, own: &Arc<Link>) {
        while let Some(link) = self.pool.any() {
            let fault = match health::check(&link, self.busy_before(&link)).await {
                Ok(()) => self.watch(State::Vouched { own: own.clone(), by: link.clone() }, &link).await,
                Err(fault) => fault,
            };
            if !matches!(fault, Fault::SessionEnded | Fault::Stopped) {
                return;
            }
        }
    }

    /// Enters `state`, and waits until the link that it rests on fails.
    async fn watch(&self, state: State, link: &Link) -> Fault {
        self.state.send_replace(state);
        self.has_been_ready.store(true, Ordering::Relaxed);
        let interval =
            self.transport().remote().map_or(limits::PROBE_INTERVAL, |_| limits::REMOTE_PROBE_INTERVAL);
        health::watch(link, self.transport(), interval, || self.doubted(), self.busy_before(link)).await
    }

    fn busy_before(&self, link: &Link) -> impl Fn(u64) -> bool {
        let shares = self.transport().links_share_a_process();
        move |number| link.channel.calls.busy_before(number) || (shares && self.pool.busy_before(number))
    }

    /// Asks again, ever more rarely, until the server gives an answer one way or the other.
    async fn until_modern(&self) -> Link {
        let mut pause = limits::PROBE_INTERVAL;
        loop {
            sleep(pause).await;
            match self.connector.try_modern().await {
                Ok(link) => return link,
                Err(failure) if is_passing(&failure) => pause = LONGEST_ERA_BACKOFF.min(pause * 2),
                Err(_) => return std::future::pending().await,
            }
        }
    }

    fn mark_locked(&self, fault: Fault) {
        if !self.is_locked() {
            tracing::info!(
                "the server {fault}, so it is taken to serve only people with their own credentials"
            );
            self.state.send_replace(State::Up(Arc::new(self.locked_link(fault))));
            self.has_been_ready.store(true, Ordering::Relaxed);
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
