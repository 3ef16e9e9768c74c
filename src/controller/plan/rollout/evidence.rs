//! Which pods are the candidate's, what they are held to, and for how long they have been watched.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::revision::workload_digest;
use crate::api::{
    CanaryState, Candidate, MCPServer, MCPServerSpec, Phase, Rollout, RolloutState, Strategy, ToolChanges,
    ToolDrift, names,
};
use crate::controller::plan::pods::{Pods, Replica};

/// A longer gap between two reconciles means that nobody was watching.
const UNWATCHED: Duration = Duration::from_secs(75);

/// Whether a trial is held on the serving pods, and not on a pod of its own.
pub fn in_place(server: &MCPServer, state: &RolloutState) -> bool {
    state.good.is_none() || server.spec.rollout.strategy == Strategy::Recreate
}

/// Tells the trial pod of this attempt from that of an earlier one.
pub fn attempt(candidate: &Candidate) -> String {
    candidate.since.0.to_string()
}

/// How many pods should be ready for the server to count as whole. While an autoscaler adds pods,
/// those that it has are enough.
pub fn desired_replicas(spec: &MCPServerSpec) -> usize {
    spec.active_autoscaling().map_or(spec.replicas, |it| it.min_replicas).try_into().unwrap_or(0)
}

pub struct CandidatePods<'a> {
    pub candidate: &'a Candidate,
    /// Its trial pod, or its share of the serving ones.
    pub own: Vec<&'a Replica>,
    /// The name of the Deployment that makes them.
    pub deployment: String,
    pub has_trial_pod: bool,
}

impl<'a> CandidatePods<'a> {
    pub fn of(server: &MCPServer, state: &'a RolloutState, pods: &'a Pods) -> Option<Self> {
        let candidate = state.candidate.as_ref()?;
        let has_trial_pod = candidate.phase == Phase::Trial && !in_place(server, state);
        let (deployment, own) = if has_trial_pod {
            let is_own =
                |it: &&Replica| it.is_from(&candidate.release.template) && it.is_attempt(&attempt(candidate));
            (names::trial(server), pods.trial.iter().filter(is_own).collect())
        } else {
            (server.name_any(), pods.of(Some(&candidate.release)))
        };
        Some(Self { candidate, own, deployment, has_trial_pod })
    }

    pub fn to_check(&self) -> Option<&'a Replica> {
        let is_due = self.candidate.phase == Phase::Trial && self.candidate.canary.is_none();
        self.own.iter().copied().find(|replica| replica.is_ready() && is_due)
    }
}

/// What the candidate must pass. An earlier revision is not stopped by checks and tools that only a later one has.
pub fn gates_for(server: &MCPServer, state: &RolloutState, written: &MCPServerSpec) -> Rollout {
    let rollout = server.spec.rollout.clone();
    let revision = state.candidate.as_ref().and_then(|candidate| state.revision(candidate.release.revision));
    let Some(revision) = revision.filter(|revision| revision.has_passed) else { return rollout };
    // What has changed is hidden anyway, and must not keep a new Secret or adapter out.
    let is_restart = state.good.as_ref().is_some_and(|good| good.revision == revision.number);
    let is_hidden = is_restart && rollout.tool_drift == ToolDrift::Hide;
    let rollout = if is_hidden { Rollout { tool_changes: ToolChanges::Report, ..rollout } } else { rollout };
    let is_pin = rollout.pin_revision == Some(revision.number);
    if is_pin && state.good.as_ref().is_some_and(|good| good.revision != revision.number) {
        Rollout { checks: Vec::new(), tool_changes: ToolChanges::Report, ..rollout }
    } else if revision.written != workload_digest(written) {
        Rollout { checks: Vec::new(), ..rollout }
    } else {
        rollout
    }
}

/// How long this operator has been looking at one phase, or one step of a canary, of one attempt.
#[derive(Clone)]
pub struct PhaseClock {
    phase: (String, Phase, Timestamp, Option<CanaryState>),
    began: Instant,
    last_seen: Instant,
    troubled_since: Option<Instant>,
}

impl PhaseClock {
    /// The clock after one more look.
    pub fn after(before: Option<&Self>, candidate: &Candidate, is_troubled: bool, now: Instant) -> Self {
        let phase = (
            candidate.release.template.clone(),
            candidate.phase,
            candidate.since.0,
            candidate.canary.clone(),
        );
        let unbroken = before.filter(|clock| clock.phase == phase && now - clock.last_seen < UNWATCHED);
        let troubled_since =
            is_troubled.then(|| unbroken.and_then(|clock| clock.troubled_since).unwrap_or(now));
        Self { phase, began: unbroken.map_or(now, |clock| clock.began), last_seen: now, troubled_since }
    }

    pub fn watched(&self) -> Duration {
        self.last_seen - self.began
    }

    pub fn troubled(&self) -> Duration {
        self.troubled_since.map_or(Duration::ZERO, |since| self.last_seen - since)
    }
}
