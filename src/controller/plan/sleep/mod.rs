//! Sleep: the [`machine`] decides, from what is seen of the pods and of the namespace's stand-in.

mod machine;
#[cfg(test)]
mod properties;

use std::net::SocketAddr;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use machine::Facts;

use super::children::Scheme;
use super::observed::Observed;
use super::pods::{Pods, Replica};
use super::poll::{POLL_STALLED, POLL_UNDERWAY};
use super::rollout::{self, Targets, hiding};
use super::stand_in::StandIn;
use super::write::Write;
use crate::api::{Candidate, MCPServer, Phase, Release, RolloutState, SleepState, SleepStatus};

/// What sleep calls for in one reconcile, before its writes.
#[derive(Default)]
pub struct SleepPlan {
    facts: Facts,
    /// Whether the Deployment is to have no pods.
    pub(super) is_at_zero: bool,
    /// The pods that are to be released from their agreement to go, and those that are to be asked for it.
    pub to_rouse: Vec<SocketAddr>,
    pub to_doze: Vec<SocketAddr>,
}

pub(super) fn plan(observed: &Observed, state: &RolloutState, targets: &Targets) -> SleepPlan {
    if observed.server.active_sleep().is_none() {
        return SleepPlan::default();
    }
    let (now, facts, pods) =
        (observed.server.sleep_state(), facts(observed, state, targets), &observed.pods.serving);
    let those = |is_wanted: &dyn Fn(&&Replica) -> bool| {
        pods.iter().filter(is_wanted).filter_map(Replica::address).collect()
    };
    SleepPlan {
        is_at_zero: machine::is_at_zero(now, &facts),
        to_rouse: those(&|pod| pod.is_dozing() && machine::rouses(now)),
        to_doze: those(&|_| machine::asks_to_doze(now, &facts)),
        facts,
    }
}

fn facts(observed: &Observed, state: &RolloutState, targets: &Targets) -> Facts {
    let (server, pods, stand_in) = (observed.server, &observed.pods.serving, &observed.stand_in);
    let of_good = |revision| state.good.as_ref().is_some_and(|good| good.revision == revision);
    let needs_old_pods =
        |it: &Candidate| it.phase != Phase::Trial || it.canary.is_some() || rollout::in_place(server, state);
    let is_rotated = |good: &Release| {
        targets.in_order().any(|it| of_good(it.release.revision) && it.release.content != good.content)
    };
    // Only a pod can give the outline of the tools that an approval admits.
    let is_newly_approved = observed.catalogued_tools().is_some_and(|it| hiding::accepts(server, state, it));
    Facts {
        is_idle: observed.time_to_idle() == Some(Duration::ZERO),
        may_go: state.candidate.is_none()
            && (observed.catalogue_digest.is_some() || server.sleep_state() != SleepState::Awake)
            && stand_in.is_current(observed.catalogue_digest.as_deref()),
        has_moved: observed.sleep_clock.has_moved(),
        is_wanted: stand_in.is_wanted(),
        needs_pods: server.spec.sleep.is_none()
            || state.candidate.as_ref().is_some_and(needs_old_pods)
            || !server.url().starts_with(&format!("{}:", Scheme::of(&server.spec).name()))
            || observed.sleep_clock.has_lost_stand_in()
            || is_newly_approved,
        is_disabled: server.spec.disabled,
        awaits_trial: state.good.as_ref().is_some_and(is_rotated) && state.target(targets).is_some(),
        has_waking_pod: pods.iter().any(|pod| !pod.is_dozing()),
        has_serving_pod: pods.iter().any(|pod| pod.is_ready() && !pod.is_dozing()),
    }
}

/// `is_troubled` says whether something other than the sleep is for a person to mend.
pub(super) fn next(
    observed: &Observed,
    plan: &SleepPlan,
    have_dozed: bool,
    is_troubled: bool,
    now: &Time,
) -> Option<SleepStatus> {
    let server = observed.server;
    server.active_sleep()?;
    let facts = Facts { may_go: plan.facts.may_go && !is_troubled, ..plan.facts };
    let state = machine::next(server.sleep_state(), &facts, have_dozed);
    let unchanged = server.status.as_ref().and_then(|it| it.sleep.clone()).filter(|it| it.state == state);
    Some(unchanged.unwrap_or_else(|| SleepStatus { state, since: now.clone() }))
}

/// For a reconcile that could make no plan. An awake server would serve on, so a sleeping one still gets a pod for a call.
pub fn wake_unplanned(server: &MCPServer, stand_in: &StandIn, pods: &Pods) -> Option<Write> {
    let is_due =
        server.sleep_state() == SleepState::Asleep && stand_in.is_wanted() && pods.serving.is_empty();
    is_due.then_some(Write::HandOverReplicas { replicas: 1, version: None })
}

/// When the next step may be due. The stand-in's news wakes a reconcile by itself.
pub(super) fn look_again(observed: &Observed, is_troubled: bool) -> Option<Duration> {
    observed.server.active_sleep()?;
    let awaited = if observed.stand_in.is_serving() && !is_troubled { POLL_UNDERWAY } else { POLL_STALLED };
    match observed.server.sleep_state() {
        SleepState::Awake => {
            observed.time_to_idle().map(|left| left.max(if left.is_zero() { awaited } else { POLL_UNDERWAY }))
        }
        SleepState::Dozing | SleepState::Waking => Some(POLL_UNDERWAY),
        SleepState::Asleep => (!observed.stand_in.is_serving()).then_some(POLL_STALLED),
    }
}
