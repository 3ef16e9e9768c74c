//! What status should say, given what was observed. The same observation gives the same status.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::children;
use super::observe::Replica;
use super::problem::Problem;
use super::rollout::Standing;
use crate::api::conditions::{AVAILABLE, READY, RECONCILING, ROLLED_BACK, STALLED};
use crate::api::names::RETRY_ANNOTATION;
use crate::api::{Candidate, LegacyClients, MCPServer, MCPServerStatus, Phase, Rejection, Release};

/// How long before `legacyClients.until` status begins to warn: 30 days.
const LEGACY_NOTICE_SECONDS: u64 = 30 * 86_400;

pub struct Observed {
    /// The pods that are meant to serve, and how many of them should be ready.
    pub replicas: Vec<Replica>,
    pub desired: usize,
    /// The digest of the policy that the spec calls for.
    pub policy: String,
    pub standing: Standing,
}

enum Progress {
    Done,
    Underway { reason: &'static str, message: String },
    Stalled(Problem),
}

pub fn decide(server: &MCPServer, observed: &Observed, now: &Time) -> MCPServerStatus {
    let previous = server.status.clone().unwrap_or_default();
    let ready: Vec<_> = observed.replicas.iter().filter(|replica| replica.is_ready()).collect();
    let (standing, state) = (&observed.standing, &observed.standing.state);
    let is_current =
        |replica: &Replica| state.deployed(false).is_some_and(|release| replica.is_from(&release.template));
    let current = ready.iter().filter(|replica| is_current(replica)).count();
    let answering = format!(
        "{} of {} replicas answer MCP requests",
        ready.len(),
        observed.desired.max(observed.replicas.len())
    );

    let queued = format!("{answering}. A new adapter follows once other servers have had their turn");

    let progress = progress(server, observed, current, observed.replicas.iter().all(is_current));
    let (reason, message) = match &progress {
        Progress::Done if server.spec.replicas == 0 => ("ScaledToZero", "spec.replicas is 0"),
        Progress::Done if server.spec.disabled => ("Disabled", "spec.disabled refuses every request"),
        Progress::Done if server.spec.rollout.pin_revision.is_some() => {
            ("Pinned", "The revision in spec.rollout.pinRevision serves")
        }
        Progress::Done if standing.queued => ("Serving", queued.as_str()),
        Progress::Done => ("Serving", answering.as_str()),
        Progress::Underway { reason, message } => (*reason, message.as_str()),
        Progress::Stalled(Problem { reason, message }) => (reason.as_str(), message.as_str()),
    };
    let rolled_back =
        rejection(standing).is_some_and(|(rejection, good)| rejection.release.revision != good.revision);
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
    let conditions = vec![
        condition(READY, matches!(progress, Progress::Done), reason, message),
        condition(
            AVAILABLE,
            !ready.is_empty(),
            if ready.is_empty() { "NoReplicaAnswers" } else { "Serving" },
            &answering,
        ),
        exception(RECONCILING, matches!(progress, Progress::Underway { .. })),
        exception(STALLED, matches!(progress, Progress::Stalled(_))),
        exception(ROLLED_BACK, rolled_back),
    ];

    let newest = ready.iter().filter(|replica| current == 0 || is_current(replica));
    let reports: Vec<_> = newest.filter_map(|replica| replica.report.as_deref()).collect();
    let warnings: BTreeSet<_> = standing.warnings.iter().cloned().collect();
    MCPServerStatus {
        observed_generation: server.metadata.generation,
        observed_retry: server.retry(),
        url: Some(server.url()),
        audience: Some(server.audience()),
        replicas: count(observed.replicas.len()),
        ready_replicas: count(ready.len()),
        replicas_awaiting_policy: count(
            observed
                .replicas
                .iter()
                .filter(|it| (it.is_ready() || it.report.is_some()) && !it.runs(&observed.policy))
                .count(),
        ),
        selector: Some(children::selector_text(server)),
        server: reports.iter().find_map(|report| report.server.clone()).or(previous.server),
        tools: reports.iter().find_map(|report| report.tools.clone()).or(previous.tools),
        warnings: warnings.into_iter().chain(legacy_warning(&server.spec.legacy_clients, now)).collect(),
        conditions,
        rollout: state.clone(),
    }
}

/// Why the spec's release does not serve, and the one that does.
fn rejection(standing: &Standing) -> Option<(&Rejection, &Release)> {
    standing.state.rejection(standing.wanted.as_ref()?).zip(standing.state.good.as_ref())
}

fn rejected(rejection: &Rejection, good: &Release, standing: &Standing, is_back: bool) -> Problem {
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
        "To try again with no change, run `kubectl mcp retry`, or give the annotation {RETRY_ANNOTATION} a new value"
    );
    let failed_restart =
        standing.state.rejected.iter().find(|other| *other != rejection).map(|other| &other.message);
    let also = standing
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

fn rolling(candidate: &Candidate, standing: &Standing) -> Progress {
    let (reason, doing) = match candidate.phase {
        Phase::Trial if standing.state.good.is_none() => ("Starting", "is starting"),
        Phase::Trial => ("Trial", "is on trial"),
        Phase::Roll => ("Rolling", "is replacing the pods"),
        Phase::Soak => ("Soaking", "serves, and is watched for spec.rollout.soak"),
    };
    let trouble =
        standing.trouble.as_ref().map(|trouble| format!(". {}", trouble.message)).unwrap_or_default();
    Progress::Underway {
        reason,
        message: format!("Revision {} {doing}{trouble}", candidate.release.revision),
    }
}

fn progress(server: &MCPServer, observed: &Observed, current: usize, all_current: bool) -> Progress {
    let underway = |reason, message: String| Progress::Underway { reason, message };
    let (standing, wanted) = (&observed.standing, observed.desired);
    let is_exact = server.spec.active_autoscaling().is_some() || observed.replicas.len() == wanted;
    let replicas: Vec<_> = observed.replicas.iter().filter(|replica| replica.is_ready()).collect();
    if let Some(problem) = rejection(standing)
        .map(|(rejection, good)| rejected(rejection, good, standing, current > 0))
        .or(standing.problem.clone())
    {
        Progress::Stalled(problem)
    } else if let Some(candidate) = &standing.state.candidate {
        rolling(candidate, standing)
    } else if current < wanted || !is_exact || !all_current {
        let reason = if all_current { "Scaling" } else { "Updating" };
        underway(reason, format!("{current} of {wanted} replicas run the current spec and are ready"))
    } else if replicas.iter().any(|replica| replica.report.is_none()) {
        let port = crate::contract::PEER_PORT;
        underway(
            "AwaitingReport",
            format!(
                "An adapter has not reported yet: if this lasts, let the operator reach the pods on port {port}"
            ),
        )
    } else if !replicas.iter().all(|replica| replica.runs(&observed.policy)) {
        underway("ApplyingPolicy", "The current policy has not reached every replica yet".into())
    } else {
        Progress::Done
    }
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
