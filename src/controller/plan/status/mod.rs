//! What status should say, given what was observed. The same observation gives the same status.

mod members;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde_json::{Value, json};

use super::next::{RolloutOutcome, Scale};
use super::pods::Replica;
use super::poll::{POLL_MEMBERS, POLL_SETTLED, POLL_STALLED, POLL_UNDERWAY};
use super::problem::Problem;
use super::rollout::{canary, desired_replicas, good_tools, hiding};
use super::route::Route;
use super::{children, warnings};
use crate::api::conditions::{
    AVAILABLE, MEMBERS_READY, READY, RECONCILING, ROLLED_BACK, STALLED, UNREPORTED,
};
use crate::api::names::RETRY_ANNOTATION;
use crate::api::{
    Candidate, Expose, LegacyClients, MCPServer, MCPServerStatus, MemberState, MemberStatus, Phase, Reading,
    Rejection, Release, RolloutState, SleepState, SleepStatus,
};
use crate::skew;

/// How long before `legacyClients.until` status begins to warn: 30 days.
const LEGACY_NOTICE_SECONDS: u64 = 30 * 86_400;

const AWAITING_ROUTE: &str = "AwaitingRoute";

#[derive(Default)]
pub struct Summary {
    /// The pods that are meant to serve.
    pub replicas: Vec<Replica>,
    /// How many of a canary's pods, and of the stand-in's while the Service leads there, may lack the policy.
    pub canaries_awaiting_policy: usize,
    pub stand_in_awaiting_policy: Option<usize>,
    /// The digest of the policy that the spec calls for.
    pub policy: String,
    /// Its fields that wait for a newer adapter.
    pub withheld: Vec<String>,
    pub policy_warnings: Vec<String>,
    /// By revision, the digest of the tools that it lets be shown.
    pub approved: BTreeMap<u32, String>,
    /// The version of each Secret and ConfigMap that was read.
    pub references: BTreeMap<String, String>,
    /// The fingerprint of its certificate, if its keys could be had.
    pub certificate: Option<String>,
    /// Those that the policy admits.
    pub gateways: Vec<String>,
    /// A gateway's, once they are known.
    pub members: Option<Vec<MemberStatus>>,
    pub outcome: RolloutOutcome,
}

enum Progress {
    Done,
    Underway { reason: &'static str, message: String },
    Stalled(Problem),
}

pub fn decide(server: &MCPServer, summary: &Summary, now: &Time) -> MCPServerStatus {
    let previous = server.status.clone().unwrap_or_default();
    let ready: Vec<_> = summary.replicas.iter().filter(|replica| replica.is_ready()).collect();
    let (outcome, state) = (&summary.outcome, &summary.outcome.state);
    let is_current =
        |replica: &Replica| state.deployed(false).is_some_and(|release| replica.is_from(&release.template));
    let current = ready.iter().filter(|replica| is_current(replica)).count();
    let answering = format!(
        "{} of {} replicas answer MCP requests",
        ready.len(),
        desired_replicas(&server.spec).max(summary.replicas.len())
    );

    let queued = format!("{answering}. A new adapter follows once other servers have had their turn");
    let pinned = match state.held_back(server.spec.rollout.pin_revision) {
        Some(held) => format!(
            "The revision in spec.rollout.pinRevision serves, and holds back revision {held}, which is the spec's and has not been tried"
        ),
        None => "The revision in spec.rollout.pinRevision serves".into(),
    };

    let unchanged = || Scale {
        sleep: previous.sleep.clone(),
        desired_replicas: previous.desired_replicas,
        look_again: None,
    };
    let Scale { sleep, desired_replicas: by_calls, .. } = outcome.scale.clone().unwrap_or_else(unchanged);
    let sleeping = sleep.as_ref().and_then(|it| sleeping(server, it, now));
    let scaling = sleeping
        .is_none()
        .then(|| scaling(server, summary, current, summary.replicas.iter().all(is_current)));
    let progress = progress(server, summary, current > 0 || sleeping.is_some(), scaling.flatten(), now);
    let (reason, message) = match &progress {
        Progress::Done if server.spec.replicas == 0 => ("ScaledToZero", "spec.replicas is 0"),
        Progress::Done if server.spec.disabled => ("Disabled", "spec.disabled refuses every request"),
        Progress::Done if let Some(words) = sleeping => words,
        Progress::Done if server.spec.rollout.pin_revision.is_some() => ("Pinned", pinned.as_str()),
        Progress::Done if outcome.queued => ("Serving", queued.as_str()),
        Progress::Done => ("Serving", answering.as_str()),
        Progress::Underway { reason, message } => (*reason, message.as_str()),
        Progress::Stalled(Problem { reason, message }) => (reason.as_str(), message.as_str()),
    };
    let rolled_back =
        rejection(outcome).is_some_and(|(rejection, good)| rejection.release.revision != good.revision);
    let condition = |kind: &str, holds: bool, reason: &str, message: &str| {
        let status = if holds { "True" } else { "False" };
        let unchanged =
            previous.conditions.iter().find(|before| before.type_ == kind && before.status == status);
        Condition {
            type_: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: server.metadata.generation,
            last_transition_time: unchanged.map_or(now, |before| &before.last_transition_time).clone(),
        }
    };
    let exception = |kind, holds| {
        if holds { condition(kind, true, reason, message) } else { condition(kind, false, "AsExpected", "") }
    };
    let mut conditions = vec![
        condition(READY, matches!(progress, Progress::Done), reason, message),
        match sleeping {
            Some((reason, message)) => condition(AVAILABLE, true, reason, message),
            None if ready.is_empty() => condition(AVAILABLE, false, "NoReplicaAnswers", &answering),
            None => condition(AVAILABLE, true, "Serving", &answering),
        },
        exception(RECONCILING, matches!(progress, Progress::Underway { .. })),
        exception(STALLED, matches!(progress, Progress::Stalled(_))),
        exception(ROLLED_BACK, rolled_back),
    ];
    let (is_gateway, members) = (server.spec.membership.is_some(), members::members(summary, &previous));
    conditions.extend(is_gateway.then(|| match members::verdict(summary, &members) {
        Ok(message) => condition(MEMBERS_READY, true, "Serving", &message),
        Err(Problem { reason, message }) => condition(MEMBERS_READY, false, &reason, &message),
    }));

    let newest = ready.iter().filter(|replica| current == 0 || is_current(replica));
    let reports: Vec<_> = newest.filter_map(|replica| replica.report.as_deref()).collect();
    // Under `Hide`, a revision on its trial has nothing approved yet, which is no drift.
    let has_tools = |replica: &&&Replica| !hiding::is_on(server) || !is_tried(state, replica);
    let listing = ready.iter().filter(has_tools).filter(|replica| current == 0 || is_current(replica));
    let tools =
        listing.filter_map(|it| it.report.as_ref()?.tools.clone()).min_by_key(|it| it.hidden.is_empty());
    let found = outcome.warnings.iter().chain(&summary.policy_warnings).cloned();
    let warnings: BTreeSet<_> = found.chain(warnings::of_spec(&server.spec)).collect();
    MCPServerStatus {
        observed_generation: server.metadata.generation,
        observed_retry: server.retry(),
        observed_references: summary.references.clone(),
        url: Some(outcome.scheme.map_or_else(|| server.url(), |scheme| server.url_with(scheme.name()))),
        public_url: server.spec.expose.as_ref().map(Expose::url),
        audience: Some(server.audience()),
        replicas: count(summary.replicas.len()),
        ready_replicas: count(ready.len()),
        replicas_awaiting_policy: count(
            summary
                .replicas
                .iter()
                .filter(|it| (it.is_ready() || it.report.is_some()) && !it.runs(&summary.policy))
                .count()
                + summary.canaries_awaiting_policy
                + summary.stand_in_awaiting_policy.unwrap_or(0),
        ),
        desired_replicas: by_calls,
        sleep,
        gateways: members::gateways(summary, &previous),
        certificate: summary
            .certificate
            .clone()
            .or(previous.certificate)
            .filter(|_| is_gateway || !server.spec.gateways.is_empty() || server.spec.has_people()),
        members,
        selector: Some(children::selector_text(server)),
        server: reports.iter().find_map(|report| report.server.clone()).or(previous.server),
        tools: tools.or(previous.tools),
        warnings: warnings.into_iter().chain(legacy_warning(&server.spec.legacy_clients, now)).collect(),
        conditions,
        rollout: state.clone(),
    }
}

/// The reason and the message for a server that lacks its pods on purpose.
fn sleeping(server: &MCPServer, sleep: &SleepStatus, now: &Time) -> Option<(&'static str, &'static str)> {
    match sleep.state {
        SleepState::Asleep => Some(("Sleeping", "It has no pods, and the next call starts them")),
        SleepState::Waking if age(&sleep.since, now) <= server.active_sleep()?.wake_timeout.0 => {
            Some(("Waking", "Its pods are starting, and calls wait for them"))
        }
        _ => None,
    }
}

fn age(since: &Time, now: &Time) -> Duration {
    now.0.duration_since(since.0).try_into().unwrap_or_default()
}

fn is_tried(state: &RolloutState, replica: &Replica) -> bool {
    state
        .candidate
        .as_ref()
        .is_some_and(|it| it.phase == Phase::Trial && replica.is_from(&it.release.template))
}

/// `status` as it is written, with whatever a later release had put there and that still applies.
pub fn to_store(reading: &Reading, status: &MCPServerStatus) -> Value {
    let (mut stored, known, wanted) =
        (reading.stored_status.clone(), json!(reading.server.status), json!(status));
    for (member, release) in [("good", "/good"), ("candidate", "/candidate/release")] {
        if let Some(members) =
            stored.as_object_mut().filter(|_| known.pointer(release) != wanted.pointer(release))
        {
            members.remove(member);
        }
    }
    skew::keeping_unknown(&stored, &known, &wanted)
}

/// When to look again. Reports are not Kubernetes objects, so no watch says when they change.
pub fn requeue_after(status: &MCPServerStatus, outcome: &RolloutOutcome) -> Duration {
    let for_sleep = outcome.scale.as_ref().and_then(|it| it.look_again);
    poll_interval(status, outcome.queued).min(for_sleep.unwrap_or(Duration::MAX))
}

fn poll_interval(status: &MCPServerStatus, is_queued: bool) -> Duration {
    let is_rolling = status.rollout.candidate.is_some() && status.rollout.good.is_some();
    match (status.holds(READY), status.holds(STALLED)) {
        _ if is_rolling => POLL_UNDERWAY,
        (true, _)
            if status.replicas > 0
                && status.members.iter().any(|it| it.state == MemberState::Unavailable) =>
        {
            POLL_MEMBERS
        }
        (true, _) if !is_queued => POLL_SETTLED,
        (false, false) if status.condition(READY).is_none_or(|it| it.reason != AWAITING_ROUTE) => {
            POLL_UNDERWAY
        }
        _ => POLL_STALLED,
    }
}

/// Why the spec's release does not serve, and the one that does.
fn rejection(outcome: &RolloutOutcome) -> Option<(&Rejection, &Release)> {
    outcome.state.rejection(outcome.wanted.as_ref()?).zip(outcome.state.good.as_ref())
}

fn rejected(rejection: &Rejection, good: &Release, outcome: &RolloutOutcome, is_back: bool) -> Problem {
    let (failed, serving) = (rejection.release.revision, good.revision);
    let what = if failed == serving {
        format!("Revision {failed} could not be restarted with a new Secret, ConfigMap or adapter")
    } else {
        format!(
            "Revision {failed} failed, and revision {serving} {}",
            if is_back { "serves" } else { "is being put back" }
        )
    };
    let retry = format!(
        "To try again with no change, run `kubectl mcp retry NAME`, or give the annotation {RETRY_ANNOTATION} a new value"
    );
    let failed_restart =
        outcome.state.rejected.iter().find(|other| *other != rejection).map(|other| &other.message);
    let also = outcome
        .problem
        .as_ref()
        .map(|problem| &problem.message)
        .or(failed_restart)
        .map(|message| format!(" Also, for revision {serving}: {message}."));
    Problem::new(
        &rejection.reason,
        format!("{what}. {}.{} {retry}", rejection.message, also.unwrap_or_default()),
    )
}

fn rolling(server: &MCPServer, candidate: &Candidate, summary: &Summary, now: &Time) -> Progress {
    let (outcome, rollout) = (&summary.outcome, &server.spec.rollout);
    let share = candidate.in_canary().map(|it| {
        let steps = rollout.canary.as_ref().map_or(0, |canary| canary.steps.len());
        let share = format!("takes {}% of the calls, in step {} of {steps}", it.weight, it.step);
        if summary.withheld.iter().any(|field| field == "canary") {
            ("Canary", format!("{share}, but gets none, since the old pods' adapter cannot split them"))
        } else if canary::is_waiting(rollout, it, age(&it.since, now)) {
            (
                "CanaryWaiting",
                format!("{share}, and waits for more: `kubectl mcp promote` or `abort` ends that"),
            )
        } else {
            ("Canary", share)
        }
    });
    let (reason, doing) = match candidate.phase {
        _ if let Some((reason, doing)) = &share => (*reason, doing.as_str()),
        Phase::Trial if outcome.state.good.is_none() => ("Starting", "is starting"),
        Phase::Trial => ("Trial", "is on trial"),
        Phase::Roll => ("Rolling", "is replacing the pods"),
        Phase::Soak => ("Soaking", "serves, and is watched for spec.rollout.soak"),
    };
    let trouble = outcome
        .trouble
        .as_ref()
        .map(|it| &it.message)
        .or(outcome.awaited.as_ref())
        .map(|it| format!(". {it}"))
        .unwrap_or_default();
    Progress::Underway {
        reason,
        message: format!("Revision {} {doing}{trouble}", candidate.release.revision),
    }
}

/// What is left to do before the pods are as many and as new as they should be.
fn scaling(server: &MCPServer, summary: &Summary, current: usize, all_current: bool) -> Option<Progress> {
    let wanted = desired_replicas(&server.spec);
    let is_exact = server.spec.active_autoscaling().is_some() || summary.replicas.len() == wanted;
    let (reason, message) = if current < wanted || !is_exact || !all_current {
        let reason = if all_current { "Scaling" } else { "Updating" };
        (reason, format!("{current} of {wanted} replicas run the current spec and are ready"))
    } else if summary.replicas.iter().any(|replica| replica.is_ready() && replica.report.is_none()) {
        ("AwaitingReport", UNREPORTED.into())
    } else {
        return None;
    };
    Some(Progress::Underway { reason, message })
}

fn progress(
    server: &MCPServer,
    summary: &Summary,
    is_back: bool,
    scaling: Option<Progress>,
    now: &Time,
) -> Progress {
    let (outcome, underway) =
        (&summary.outcome, |reason, message: String| Progress::Underway { reason, message });
    let mut reporting =
        summary.replicas.iter().filter(|replica| replica.is_ready() && replica.report.is_some());
    let lacks_policy =
        reporting.any(|replica| !replica.runs(&summary.policy)) || summary.stand_in_awaiting_policy > Some(0);
    if let Some(problem) = rejection(outcome)
        .map(|(rejection, good)| rejected(rejection, good, outcome, is_back))
        .or(outcome.problem.clone())
    {
        Progress::Stalled(problem)
    } else if let Some(candidate) = &outcome.state.candidate {
        rolling(server, candidate, summary, now)
    } else if let Some(scaling) = scaling {
        scaling
    } else if !summary.withheld.is_empty() {
        let fields = summary.withheld.join(", ");
        underway(
            "ApplyingPolicy",
            format!("Part of the policy is not in force until every replica has a newer adapter: {fields}"),
        )
    } else if lacks_policy || lacks_tools(server, summary) {
        underway("ApplyingPolicy", "The current policy has not reached every replica yet".into())
    } else if let Route::Awaited(message) = &outcome.route {
        underway(AWAITING_ROUTE, message.clone())
    } else if let Route::Refused(problem) = &outcome.route {
        Progress::Stalled(problem.clone())
    } else {
        Progress::Done
    }
}

/// Whether the policy was written before the good revision's tools were recorded, and so hides them.
fn lacks_tools(server: &MCPServer, summary: &Summary) -> bool {
    let state = &summary.outcome.state;
    let in_policy = state.good.as_ref().and_then(|good| summary.approved.get(&good.revision));
    hiding::is_on(server) && in_policy.map(String::as_str) != good_tools(state)
}

fn legacy_warning(legacy: &LegacyClients, now: &Time) -> Option<String> {
    let (day, now) = (legacy.until.filter(|_| legacy.allow)?, u64::try_from(now.0.as_second()).ok()?);
    let (verb, fix) = match day.end().saturating_sub(now) {
        0 => (
            "have been refused since the end of",
            "set spec.legacyClients.allow: false to confirm that, or a later spec.legacyClients.until",
        ),
        1..=LEGACY_NOTICE_SECONDS => (
            "will be refused after",
            "upgrade them to MCP 2026-07-28, or set a later spec.legacyClients.until",
        ),
        _ => return None,
    };
    Some(format!("Legacy clients {verb} {} (UTC): {fix}", day.0))
}

fn count(length: usize) -> i32 {
    length.try_into().unwrap_or(i32::MAX)
}

#[cfg(test)]
mod tests;
