//! One server, as the stand-in knows it: whether a call wants it, and which of its pods would take that call.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::select_all;
use parking_lot::Mutex;
use prometheus::{Histogram, IntCounter};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::peers::Peers;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::lists::Digests;
use crate::adapter::core::shares::{Claimant, Ledger};
use crate::adapter::telemetry::STAND_IN_METRICS;
use crate::api::SleepState;
use crate::contract::{POLL_WAIT, Whereabouts};

/// A pod answers with the digests of its lists if it would take a call now, and else with null.
pub const AWAKE_PATH: &str = "/awake";
const HELD: &str = "calls that wait for the server to wake";
const TOO_SLOW: Failure = Failure::Unavailable(
    "The server was asleep, and did not start within spec.sleep.wakeTimeout, so the request was not sent: see the MCPServer's status",
);
const NO_OPERATOR: Failure = Failure::Unavailable(
    "The server is asleep, and mcp-operator, which wakes it, is not running, so the request was not sent: start the operator, or scale the server's Deployment by hand",
);

/// The stand-in's link with the operator, which all of its servers share.
pub struct OperatorLink {
    started: Instant,
    last_poll: Mutex<Option<Instant>>,
    /// Changes whenever the answer to a poll may have.
    pub news: watch::Sender<()>,
}

impl Default for OperatorLink {
    fn default() -> Self {
        Self { started: Instant::now(), last_poll: Mutex::default(), news: watch::Sender::default() }
    }
}

impl OperatorLink {
    pub(super) fn polled(&self) {
        *self.last_poll.lock() = Some(Instant::now());
    }

    fn is_polling(&self) -> bool {
        self.last_poll.lock().is_some_and(|last| last.elapsed() < 2 * POLL_WAIT)
    }

    /// Waits until it has been silent for longer than a change of leader takes.
    async fn given_up(&self) {
        let end = || self.last_poll.lock().unwrap_or(self.started) + limits::OPERATOR_SILENCE;
        while Instant::now() < end() {
            sleep_until(end()).await;
        }
    }
}

pub struct Sleeper {
    pub name: String,
    operator: Arc<OperatorLink>,
    held: Ledger,
    pub(super) told: watch::Sender<Whereabouts>,
    /// A pod that has said that it takes calls.
    pod: watch::Sender<Option<SocketAddr>>,
    /// From the first call that found no pod, until the last would have given up.
    wanted: watch::Sender<Option<(Instant, Instant)>>,
    wakes: Histogram,
    timeouts: IntCounter,
}

impl Sleeper {
    pub fn new(name: &str, operator: Arc<OperatorLink>) -> Self {
        STAND_IN_METRICS.start(name);
        Self {
            name: name.into(),
            operator,
            held: Ledger::new(HELD),
            told: watch::Sender::default(),
            pod: watch::Sender::default(),
            wanted: watch::Sender::default(),
            wakes: STAND_IN_METRICS.wakes.with_label_values(&[name]),
            timeouts: STAND_IN_METRICS.wake_timeouts.with_label_values(&[name]),
        }
    }

    pub(super) fn pod(&self) -> Option<SocketAddr> {
        *self.pod.borrow()
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.wanted.borrow().is_some_and(|(_, until)| Instant::now() < until)
    }

    pub(super) fn held(&self) -> usize {
        self.held.held()
    }

    pub(super) fn tell(&self, news: &Whereabouts) {
        let is_leaving = matches!(news.state, SleepState::Dozing | SleepState::Asleep);
        let has_left = is_leaving && self.told.borrow().state != news.state;
        self.pod.send_if_modified(|pod| pod.take_if(|it| has_left || !news.pods.contains(it)).is_some());
        self.told.send_if_modified(|told| std::mem::replace(told, news.clone()) != *news);
    }

    /// The pod took no request.
    pub(super) fn lose(&self, gone: SocketAddr) {
        self.pod.send_if_modified(|pod| pod.take_if(|it| *it == gone).is_some());
    }

    pub(super) fn found(&self, pod: SocketAddr) {
        self.pod.send_replace(Some(pod));
        if let Some((since, _)) = self.wanted.send_replace(None) {
            self.operator.news.send_replace(());
            if self.told.borrow().state != SleepState::Dozing {
                self.wakes.observe(since.elapsed().as_secs_f64());
            }
        }
    }

    /// Waits for a pod, and has the operator start one. That goes on even if the client leaves.
    pub(super) async fn wake(&self, claimant: &Claimant, deadline: Instant) -> Result<(), Failure> {
        if self.pod().is_some() && Instant::now() < deadline {
            return Ok(());
        }
        let _place = self.held.take(claimant, limits::HELD_CALLS)?;
        let (since, until) =
            self.wanted.borrow().filter(|_| self.is_wanted()).unwrap_or((Instant::now(), deadline));
        self.wanted.send_replace(Some((since, until.max(deadline))));
        self.operator.news.send_replace(());
        let unattended = async {
            // Someone may have started a pod by hand.
            sleep(2 * limits::PEERS_FRESH).await;
            self.operator.given_up().await;
        };
        let mut pod = self.pod.subscribe();
        let failure = tokio::select! {
            biased;
            () = sleep_until(deadline) => TOO_SLOW,
            () = pod.wait_for(Option::is_some).map(drop) => return Ok(()),
            () = unattended => NO_OPERATOR,
            _ = claimant.gave_way() => return Err(Failure::Busy(HELD)),
        };
        self.timeouts.inc();
        Err(failure)
    }

    pub(super) async fn until_wanted(&self) {
        _ = self.wanted.subscribe().wait_for(|it| it.is_some_and(|(_, until)| Instant::now() < until)).await;
    }

    /// Asks the server's pods over and over, for a short while, until one would take a call.
    pub(super) async fn look(&self, peers: &Peers) -> Option<(SocketAddr, Digests)> {
        let mut pods = BTreeSet::from_iter(self.told.borrow().pods.clone());
        if !self.operator.is_polling() {
            pods.extend(peers.others().await);
        }
        // Each has a loop of its own, since the address of a pod that is gone may swallow packets.
        let ask = async |pod| loop {
            if let Ok(Some(Some(digests))) = peers.get(pod, AWAKE_PATH, 256).await {
                break (pod, digests);
            }
            sleep(limits::WAKE_PROBE).await;
        };
        let asking = pods.into_iter().map(|pod| ask(pod).boxed()).chain([std::future::pending().boxed()]);
        let round = if self.operator.is_polling() { Duration::from_secs(5) } else { limits::PEERS_FRESH };
        timeout(round, select_all(asking)).await.ok().map(|(found, ..)| found)
    }
}
