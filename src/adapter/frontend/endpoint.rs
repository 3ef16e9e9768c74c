//! What all requests to one server share.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::guard::Issuers;
use super::peers::Peers;
use super::sessions::Sessions;
use super::settings::LiveSettings;
use super::sleeper::Sleeper;
use crate::adapter::backend::{Backend, Health};
use crate::adapter::core::drain::Drain;
use crate::adapter::core::limits;
use crate::adapter::core::lists::Lists;
use crate::adapter::core::people::People;
use crate::adapter::core::shares::Ledger;
use crate::adapter::telemetry::{ActivityMeter, CallCounter, audit_log};
use crate::protocol::names::List;

pub struct Endpoint {
    pub backend: Backend,
    pub(super) settings: LiveSettings,
    pub(super) peers: Peers,
    pub(super) drain: Arc<Drain>,
    /// The revision to name in audit lines.
    pub(super) revision: Option<u32>,
    pub(super) issuers: Issuers,
    pub(super) people: Arc<People>,
    pub(super) sessions: Sessions,
    pub(super) streams: Ledger,
    pub(super) calls: Ledger,
    pub(super) counter: CallCounter,
    pub(super) activity: ActivityMeter,
    /// When the operator last asked for a report.
    pub(super) last_report: Mutex<Option<Instant>>,
    /// Only the stand-in has one.
    pub(super) sleeper: Option<Sleeper>,
}

/// The open streams of one process.
pub fn new_streams() -> Ledger {
    Ledger::new("open streams")
}

impl Endpoint {
    pub fn new(
        backend: Backend,
        settings: LiveSettings,
        peers: Peers,
        drain: Arc<Drain>,
        revision: Option<u32>,
    ) -> Self {
        Self {
            backend,
            people: People::new(settings.live_policy.clone()),
            settings,
            peers,
            drain,
            revision,
            issuers: Issuers::default(),
            sessions: Sessions::default(),
            streams: new_streams(),
            calls: Ledger::new("calls in flight (spec.limits.perReplica.inFlight)"),
            counter: CallCounter::default(),
            activity: ActivityMeter::default(),
            last_report: Mutex::default(),
            sleeper: None,
        }
    }

    pub fn standing_in(
        sleeper: Sleeper,
        settings: LiveSettings,
        peers: Peers,
        drain: Arc<Drain>,
        streams: &Ledger,
    ) -> Self {
        let backend = Backend::of_sleeper(settings.live_policy.clone());
        Self {
            sleeper: Some(sleeper),
            streams: streams.clone(),
            ..Self::new(backend, settings, peers, drain, None)
        }
    }

    /// Whether the Service may lead elsewhere by now, so that a client had better connect again.
    pub(super) fn is_leaving(&self) -> bool {
        self.drain.begun.is_cancelled()
            || match &self.sleeper {
                Some(sleeper) => sleeper.pod().is_some(),
                None => self.sleeps_after().is_some_and(|after| self.activity.idle_time() >= after),
            }
    }

    pub(super) fn sleeps_after(&self) -> Option<Duration> {
        self.settings.live_policy.read(|policy| Some(policy.sleep.as_ref()?.after.0))
    }

    /// Whether it takes what the stand-in has held.
    pub(super) fn is_awake(&self) -> bool {
        self.unready().is_none() && !self.activity.is_dozing()
    }

    /// Whether it takes new work as a canary. Nobody is sent to a revision that nobody judges.
    pub(super) fn takes_draws(&self) -> bool {
        self.unready().is_none()
            && self.last_report.lock().is_some_and(|it| it.elapsed() < limits::OPERATOR_SILENCE)
    }

    /// Why this replica should get no calls.
    pub(super) fn unready(&self) -> Option<String> {
        if self.drain.begun.is_cancelled() {
            Some("the adapter is stopping".into())
        } else if self.settings.now().policy_digest.is_none() {
            Some("the policy is unreadable".into())
        } else if let Some(cause) = audit_log::fault() {
            Some(format!("the audit log cannot be written: {cause}"))
        } else {
            match self.backend.health() {
                Health::Ready | Health::Outage => None,
                Health::Starting => Some("the server is starting".into()),
                Health::Down(fault) => Some(format!("the server {fault}")),
            }
        }
    }

    /// What clients' lists depend on just now.
    pub(super) fn lists(&self) -> Lists {
        Lists { server: *self.backend.list_digests().borrow(), policy: self.settings.now().list_digests }
    }

    /// Waits until a client that has `seen` these lists should read some again, and says which.
    pub(super) async fn changed_lists(&self, seen: &mut Lists, has_own_server: bool) -> Vec<List> {
        loop {
            let (mut server, settings) = (self.backend.list_digests(), self.settings.now());
            let changed = seen.update(self.lists(), has_own_server);
            if !changed.is_empty() {
                return changed;
            }
            tokio::select! {
                _ = server.changed() => {}
                _ = self.settings.after(&settings) => {}
            }
        }
    }
}
