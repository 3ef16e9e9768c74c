//! What one server's reconcile sees of its namespace's stand-in, and for how long it has seen that.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::pods::REFRESH_ANNOTATION;
use super::write::Write;
use crate::api::names::STAND_IN_NAME;
use crate::api::{MCPServer, SleepLists, SleepState, SleepStatus};
use crate::contract::SleeperReport;

/// How the warning begins.
pub const STAND_IN_DOWN: &str = "The server cannot sleep";
/// How long it may take every node and load balancer to follow a Service.
const MOVING_TIME: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub struct StandIn {
    /// Those that have a seat for the server.
    pub pods: Vec<StandInPod>,
    /// Why it cannot be made, or has no seat for the server.
    pub problem: Option<String>,
    /// The digest of the policy that it should have.
    pub policy: String,
}

#[derive(Clone, PartialEq)]
pub struct StandInPod {
    pub name: String,
    pub is_ready: bool,
    /// The value with which its mounts were last hurried.
    pub refreshed: Option<String>,
    pub report: SleeperReport,
}

impl StandIn {
    fn ready(&self) -> impl Iterator<Item = &StandInPod> {
        self.pods.iter().filter(|pod| pod.is_ready)
    }

    pub(super) fn is_serving(&self) -> bool {
        self.ready().next().is_some()
    }

    /// A pod that is stopping still has its calls.
    pub(super) fn is_wanted(&self) -> bool {
        self.pods.iter().any(|pod| pod.report.wanted)
    }

    /// The pods that lack the policy, or a catalogue, or this very one.
    fn outdated(&self, catalogue: Option<&str>) -> impl Iterator<Item = &StandInPod> {
        self.ready().filter(move |StandInPod { report, .. }| {
            report.policy.as_ref() != Some(&self.policy)
                || report.catalogue.as_deref().is_none_or(|own| catalogue.is_some_and(|wanted| own != wanted))
        })
    }

    pub(super) fn is_current(&self, catalogue: Option<&str>) -> bool {
        self.is_serving() && self.outdated(catalogue).next().is_none()
    }

    /// How many pods are not known to have the policy. With none at all, that is one.
    pub fn awaiting_policy(&self) -> usize {
        let stale = self.ready().filter(|pod| pod.report.policy.as_ref() != Some(&self.policy));
        stale.count() + usize::from(!self.is_serving())
    }

    /// Hurries the kubelet, once in two seconds for all of the namespace's servers.
    pub fn refresh_mounts(&self, catalogue: Option<&str>, now: Timestamp) -> Vec<Write> {
        let value = (now.as_second() / 2).to_string();
        let due = self.outdated(catalogue).filter(|pod| pod.refreshed.as_ref() != Some(&value));
        due.map(|pod| Write::AnnotatePod {
            pod: pod.name.clone(),
            key: REFRESH_ANNOTATION,
            value: value.clone(),
        })
        .collect()
    }

    pub fn warnings(&self, server: &MCPServer, clock: &SleepClock) -> impl Iterator<Item = String> {
        let down = clock.has_lost_stand_in().then(|| {
            let hint = format!("See the Deployment {STAND_IN_NAME}, whose port 7782 the operator must reach");
            format!(
                "{STAND_IN_DOWN}, since no stand-in answers for it. {}",
                self.problem.as_ref().unwrap_or(&hint)
            )
        });
        let are_stored = server.active_sleep().is_some_and(|it| it.lists == SleepLists::Stored);
        let unlisted = self.ready().map(|pod| &pod.report.unlisted).find(|it| are_stored && !it.is_empty());
        down.into_iter().chain(unlisted.map(|methods| {
            format!(
                "These wake the server, since their answers are too large, too slow or not given to the adapter: {}. If that is meant, set spec.sleep.lists: Wake",
                methods.join(", ")
            )
        }))
    }
}

/// How long this operator has been looking at one state of a server's sleep.
#[derive(Clone, Default)]
pub struct SleepClock {
    state: Option<(SleepStatus, Instant)>,
    unserved_since: Option<Instant>,
    watched: Duration,
    unserved: Duration,
    /// How long the state has lasted, watched or not.
    pub(super) age: Duration,
}

impl SleepClock {
    /// The clock after one more look.
    pub fn after(&self, server: &MCPServer, stand_in: &StandIn, time: Timestamp, now: Instant) -> Self {
        let status =
            server.status.as_ref().filter(|it| it.rollout.good.is_some() && server.active_sleep().is_some());
        let Some(sleep) = status.and_then(|it| it.sleep.clone()) else { return Self::default() };
        let began = self.state.as_ref().filter(|(seen, _)| *seen == sleep).map_or(now, |(_, began)| *began);
        let is_served =
            stand_in.ready().any(|it| it.report.catalogue.is_some() || sleep.state != SleepState::Asleep);
        let unserved_since = (!is_served).then(|| self.unserved_since.unwrap_or(now));
        Self {
            age: time.duration_since(sleep.since.0).try_into().unwrap_or_default(),
            state: Some((sleep, began)),
            watched: now - began,
            unserved: unserved_since.map_or(Duration::ZERO, |since| now - since),
            unserved_since,
        }
    }

    pub(super) fn has_moved(&self) -> bool {
        self.watched >= MOVING_TIME
    }

    pub(super) fn has_lost_stand_in(&self) -> bool {
        self.unserved >= PATIENCE
    }
}
