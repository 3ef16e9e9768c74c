use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::*;
use crate::api::RolloutState;
use crate::contract::Report;
use crate::testing::server;

fn replica(template: &str, ready: bool, policy: Option<&str>) -> Replica {
    let pod = json!({
        "metadata": {"annotations": {children::TEMPLATE_ANNOTATION: template}},
        "status": {"conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}]},
    });
    let report = policy.map(|policy| Arc::new(Report { policy: Some(policy.into()), ..Report::default() }));
    Replica { pod: Arc::new(serde_json::from_value(pod).unwrap()), report, has_just_reported: true }
}

/// Revision 1 is good, with the template `new`. If `broken`, the spec's revision 2 was rejected.
fn observed(replicas: Vec<Replica>, broken: bool) -> Summary {
    let release = |revision| Release { revision, template: "new".into(), content: String::new() };
    let rejection = Rejection {
        release: release(2),
        gates: String::new(),
        phase: Phase::Trial,
        reason: "Broken".into(),
        message: String::new(),
        tools: None,
    };
    let state = RolloutState {
        good: Some(release(1)),
        rejected: Vec::from_iter(broken.then_some(rejection)),
        ..RolloutState::default()
    };
    let outcome =
        RolloutOutcome { state, wanted: Some(release(1 + u32::from(broken))), ..RolloutOutcome::default() };
    Summary { replicas, policy: "new".into(), outcome, ..Summary::default() }
}

#[test]
fn conditions_follow_from_the_pods() {
    const OPEN: &str = "auth: {anonymous: true}";
    let (good, old, starting) =
        (replica("new", true, Some("new")), replica("old", true, Some("new")), replica("new", false, None));
    for (spec, replicas, broken, expected) in [
        (OPEN, vec![], false, "Scaling: Reconciling"),
        (OPEN, vec![good.clone()], false, "Serving: Ready Available"),
        (OPEN, vec![good.clone(), good.clone()], false, "Scaling: Available Reconciling"),
        (OPEN, vec![old, starting.clone()], false, "Updating: Available Reconciling"),
        (OPEN, vec![replica("new", true, Some("old"))], false, "ApplyingPolicy: Available Reconciling"),
        (OPEN, vec![replica("new", true, None)], false, "AwaitingReport: Available Reconciling"),
        (
            "{auth: {anonymous: true}, autoscaling: {maxReplicas: 2}}",
            vec![good.clone(), starting],
            false,
            "Serving: Ready Available",
        ),
        (OPEN, vec![good.clone()], true, "Broken: Available Stalled RolledBack"),
        ("disabled: true", vec![good], false, "Disabled: Ready Available"),
        ("{replicas: 0, auth: {anonymous: true}}", vec![], false, "ScaledToZero: Ready"),
    ] {
        let status = decide(&server(spec), &observed(replicas, broken), &Time(Timestamp::UNIX_EPOCH));
        let true_ones: Vec<_> =
            status.conditions.iter().filter(|it| it.status == "True").map(|it| it.type_.as_str()).collect();
        assert_eq!(format!("{}: {}", status.condition(READY).unwrap().reason, true_ones.join(" ")), expected);
    }
}

#[test]
fn a_server_that_waits_for_its_upgrade_is_ready_and_says_so() {
    let server = server("{}");
    let mut observed = observed(vec![replica("new", true, Some("new"))], false);
    observed.outcome.queued = true;
    let status = decide(&server, &observed, &Time(Timestamp::UNIX_EPOCH));
    assert!(
        status.holds(READY) && status.condition(READY).unwrap().message.contains("A new adapter follows")
    );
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

#[test]
fn a_field_that_waits_for_a_newer_adapter_keeps_the_server_from_being_ready() {
    let summary = Summary {
        withheld: vec!["later".into()],
        ..observed(vec![replica("new", true, Some("new"))], false)
    };
    let status = decide(&server("{}"), &summary, &Time(Timestamp::UNIX_EPOCH));
    assert!(
        !status.holds(READY) && status.condition(READY).unwrap().message.ends_with("newer adapter: later")
    );
}

#[test]
fn unknown_members_are_kept_unless_they_describe_a_release_that_has_gone() {
    let release = |revision| json!({"revision": revision, "template": "t", "content": ""});
    let candidate =
        json!({"release": release(2), "phase": "Roll", "since": "2027-01-01T00:00:00Z", "later": 2});
    let entry =
        json!({"number": 1, "written": "", "workload": "", "image": "", "outcome": "Later", "later": 3});
    let stored = json!({"later": 1, "tools": "spoilt", "candidate": candidate, "history": [entry]});
    let object = serde_json::from_value(json!({"metadata": {}, "spec": {}, "status": stored})).unwrap();
    let reading = Reading::of(&object).unwrap();
    let mut status = MCPServerStatus { replicas: 7, ..reading.server.status.clone().unwrap() };
    let written = to_store(&reading, &status);
    assert_eq!(
        json!([
            written["replicas"],
            written["later"],
            written["tools"],
            written["candidate"]["later"],
            written["history"]
        ]),
        json!([7, 1, null, 2, [entry]])
    );

    status.rollout.candidate.as_mut().unwrap().release.revision = 3;
    assert_eq!(to_store(&reading, &status)["candidate"]["later"], Value::Null);
}
