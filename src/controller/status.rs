//! What status should say, given what was observed. The same observation gives the same status.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::observe::Replica;
use super::problem::Problem;
use super::{children, diagnose};
use crate::api::{LegacyClients, MCPServer, MCPServerStatus};

pub const READY: &str = "Ready";
pub const STALLED: &str = "Stalled";

/// How long before `legacyClients.until` status begins to warn: 30 days.
const LEGACY_NOTICE_SECONDS: u64 = 30 * 86_400;

pub struct Observed {
    pub replicas: Vec<Replica>,
    /// The digests of the pod template and the policy that the spec calls for.
    pub template: String,
    pub policy: String,
    pub problem: Option<Problem>,
}

enum Progress {
    Done,
    Underway { reason: &'static str, message: String },
    Stalled(Problem),
}

pub fn decide(server: &MCPServer, observed: &Observed, now: &Time) -> MCPServerStatus {
    let previous = server.status.clone().unwrap_or_default();
    let ready: Vec<_> = observed.replicas.iter().filter(|replica| replica.is_ready()).collect();
    let current = ready.iter().filter(|replica| replica.is_from(&observed.template)).count();
    let answering = format!("{} of {} replicas answer MCP requests", ready.len(), server.spec.replicas);

    let progress = progress(server, observed, current);
    let (reason, message) = match &progress {
        Progress::Done if server.spec.replicas == 0 => ("ScaledToZero", "spec.replicas is 0"),
        Progress::Done => ("Serving", answering.as_str()),
        Progress::Underway { reason, message } | Progress::Stalled(Problem { reason, message }) => {
            (*reason, message.as_str())
        }
    };
    let rolled_back = observed.problem.is_some() && current == 0 && !ready.is_empty();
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
            "Available",
            !ready.is_empty(),
            if ready.is_empty() { "NoReplicaAnswers" } else { "Serving" },
            &answering,
        ),
        exception("Reconciling", matches!(progress, Progress::Underway { .. })),
        exception(STALLED, matches!(progress, Progress::Stalled(_))),
        exception("RolledBack", rolled_back),
    ];

    let newest = ready.iter().filter(|replica| current == 0 || replica.is_from(&observed.template));
    let reports: Vec<_> = newest.filter_map(|replica| replica.report.as_deref()).collect();
    let warnings: BTreeSet<_> =
        reports.iter().flat_map(|report| diagnose::warnings(&server.spec, report)).collect();
    MCPServerStatus {
        observed_generation: server.metadata.generation,
        url: Some(children::url(server)),
        replicas: count(observed.replicas.len()),
        ready_replicas: count(ready.len()),
        selector: Some(children::selector_text(server)),
        server: reports.iter().find_map(|report| report.server.clone()).or(previous.server),
        tools: reports.iter().find_map(|report| report.tools.clone()).or(previous.tools),
        warnings: warnings.into_iter().chain(legacy_warning(&server.spec.legacy_clients, now)).collect(),
        conditions,
    }
}

fn progress(server: &MCPServer, observed: &Observed, current: usize) -> Progress {
    let underway = |reason, message: String| Progress::Underway { reason, message };
    let (wanted, replicas) = (server.spec.replicas, &observed.replicas);
    if let Some(problem) = &observed.problem {
        Progress::Stalled(problem.clone())
    } else if count(current) != wanted || count(replicas.len()) != wanted {
        let reason = if replicas.iter().all(|replica| replica.is_from(&observed.template)) {
            "Scaling"
        } else {
            "Updating"
        };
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
    } else if !server.spec.auth.anonymous {
        let message = "The server admits nobody, because it has no authentication method: set spec.auth.anonymous: true to admit everyone who can reach it";
        Progress::Stalled(Problem::new("NoAuthMethod", message))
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

pub fn condition<'s>(status: &'s MCPServerStatus, kind: &str) -> Option<&'s Condition> {
    status.conditions.iter().find(|condition| condition.type_ == kind)
}

pub fn holds(status: &MCPServerStatus, kind: &str) -> bool {
    condition(status, kind).is_some_and(|condition| condition.status == "True")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use k8s_openapi::jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::contract::Report;
    use crate::testing::server;

    fn replica(template: &str, ready: bool, policy: Option<&str>) -> Replica {
        let pod = json!({
            "metadata": {"annotations": {children::TEMPLATE_ANNOTATION: template}},
            "status": {"conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}]},
        });
        let report =
            policy.map(|policy| Arc::new(Report { policy: Some(policy.into()), ..Report::default() }));
        Replica { pod: Arc::new(serde_json::from_value(pod).unwrap()), report }
    }

    fn observed(replicas: Vec<Replica>, broken: bool) -> Observed {
        Observed {
            replicas,
            template: "new".into(),
            policy: "new".into(),
            problem: broken.then(|| Problem::new("Broken", "")),
        }
    }

    #[test]
    fn conditions_follow_from_the_pods() {
        const OPEN: &str = "auth: {anonymous: true}";
        let (good, old, starting) = (
            replica("new", true, Some("new")),
            replica("old", true, Some("new")),
            replica("new", false, None),
        );
        for (spec, replicas, broken, expected) in [
            (OPEN, vec![], false, "Scaling: Reconciling"),
            (OPEN, vec![good.clone()], false, "Serving: Ready Available"),
            (OPEN, vec![good.clone(), good.clone()], false, "Scaling: Available Reconciling"),
            (OPEN, vec![old.clone(), starting.clone()], false, "Updating: Available Reconciling"),
            (OPEN, vec![replica("new", true, Some("old"))], false, "ApplyingPolicy: Available Reconciling"),
            (OPEN, vec![replica("new", true, None)], false, "AwaitingReport: Available Reconciling"),
            (OPEN, vec![starting.clone()], true, "Broken: Stalled"),
            (OPEN, vec![old, starting], true, "Broken: Available Stalled RolledBack"),
            ("{}", vec![good], false, "NoAuthMethod: Available Stalled"),
            ("{replicas: 0, auth: {anonymous: true}}", vec![], false, "ScaledToZero: Ready"),
        ] {
            let status = decide(&server(spec), &observed(replicas, broken), &Time(Timestamp::UNIX_EPOCH));
            let true_ones: Vec<_> = status
                .conditions
                .iter()
                .filter(|it| it.status == "True")
                .map(|it| it.type_.as_str())
                .collect();
            assert_eq!(
                format!("{}: {}", condition(&status, READY).unwrap().reason, true_ones.join(" ")),
                expected
            );
        }
    }

    #[test]
    fn the_end_of_the_legacy_lane_is_announced_thirty_days_ahead() {
        let legacy = server("legacyClients: {until: 2027-06-30}").spec.legacy_clients;
        let warning = |now: &str| legacy_warning(&legacy, &Time(now.parse().unwrap())).unwrap_or_default();
        assert_eq!(warning("2027-05-31T23:59:59Z"), "");
        assert!(warning("2027-06-01T00:00:00Z").contains("will be refused after 2027-06-30"));
        assert!(warning("2027-06-30T23:59:59Z").contains("will be refused"));
        assert!(warning("2027-07-01T00:00:00Z").contains("have been refused"));
    }

    #[test]
    fn time_alone_changes_nothing() {
        let (mut server, observed) = (server("{}"), observed(vec![replica("new", true, Some("new"))], false));
        server.status = Some(decide(&server, &observed, &Time(Timestamp::UNIX_EPOCH)));
        assert_eq!(Some(decide(&server, &observed, &Time(Timestamp::MAX))), server.status);
    }
}
