//! Each server's metrics, read off its spec and status.
//!
//! Every replica has them, from a watch of its own, so that a change of leader interrupts no alert.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use futures::StreamExt;
use kube::api::DynamicObject;
use kube::runtime::watcher::{Config, Event};
use kube::{Api, ResourceExt};
use parking_lot::Mutex;

use super::metrics::PREFIX;
use super::watch;
use crate::api::conditions::{CONDITIONS, MEMBERS_READY, READY, ROLLED_BACK};
use crate::api::{MCPServer, Reading, SleepState};
use crate::controller::plan::{STAND_IN_DOWN, TOOL_DRIFT};

/// By the URL of their watch once it has answered, and then by namespace and name.
static SERVERS: Mutex<BTreeMap<String, Samples>> = Mutex::new(BTreeMap::new());

type Samples = BTreeMap<(String, String), Sample>;

const GAUGES: [(&str, &str); 13] = [
    ("server_active", "Whether it is meant to serve: neither disabled nor scaled to zero."),
    ("server_replicas_desired", "Replicas that should be ready."),
    ("server_replicas_ready", "Replicas that answer MCP requests."),
    ("server_replicas_awaiting_policy", "Replicas that are not known to run the current policy."),
    ("server_generation_lag", "Changes of the spec that the operator has not acted on."),
    ("server_revision", "The revision that last passed, or 0."),
    ("server_tools", "Tools that it lists."),
    ("server_tools_drifted", "Whether its tools changed outside a rollout."),
    ("server_legacy_end_timestamp_seconds", "When spec.legacyClients.until ends, or 0."),
    ("server_asleep", "Whether it has no pods because nobody calls."),
    ("server_lacks_stand_in", "Whether it cannot sleep because no stand-in answers for it."),
    ("server_at_max_replicas", "Whether its autoscaling has reached maxReplicas."),
    ("server_canary_weight", "The percentage of calls that a canary takes."),
];

#[derive(Default)]
struct Sample {
    gauges: [i64; GAUGES.len()],
    conditions: [bool; CONDITIONS.len()],
    /// Only for a gateway.
    are_members_ready: Option<bool>,
    reason: String,
    is_rolled_back: bool,
    tools: Option<String>,
    rollbacks: i64,
    tool_changes: i64,
}

impl Sample {
    /// What happened before a server was first seen is not counted.
    fn of(server: &MCPServer, before: Option<&Self>) -> Self {
        let (spec, status) = (&server.spec, server.status.clone().unwrap_or_default());
        let (autoscaling, is_asleep) =
            (spec.active_autoscaling(), server.sleep_state() == SleepState::Asleep);
        let scaled =
            autoscaling.map(|it| status.desired_replicas.unwrap_or(it.min_replicas.max(status.replicas)));
        let desired = if is_asleep { 0 } else { scaled.unwrap_or(spec.replicas) };
        let canary = status.rollout.candidate.as_ref().and_then(|it| it.canary.as_ref());
        let legacy_end =
            spec.legacy_clients.until.filter(|_| spec.legacy_clients.allow).map_or(0, |day| day.end());
        let (is_rolled_back, tools) =
            (status.holds(ROLLED_BACK), status.tools.as_ref().map(|it| it.digest.clone()));
        let lag = server.metadata.generation.unwrap_or(0) - status.observed_generation.unwrap_or(0);
        // An emergency stop that has not taken effect must not silence the alert that says so.
        let is_disabled = spec.disabled && lag == 0 && status.replicas_awaiting_policy == 0;
        Self {
            gauges: [
                (!is_disabled && spec.replicas > 0).into(),
                desired.into(),
                status.ready_replicas.into(),
                status.replicas_awaiting_policy.into(),
                lag,
                status.rollout.good.as_ref().map_or(0, |good| good.revision.into()),
                status.tools.as_ref().map_or(0, |tools| tools.count.into()),
                status.warnings.iter().any(|warning| warning.starts_with(TOOL_DRIFT)).into(),
                legacy_end.try_into().unwrap_or(i64::MAX),
                is_asleep.into(),
                status.warnings.iter().any(|warning| warning.starts_with(STAND_IN_DOWN)).into(),
                autoscaling
                    .is_some_and(|it| desired >= it.max_replicas && it.max_replicas > it.min_replicas)
                    .into(),
                canary.map_or(0, |it| it.weight.into()),
            ],
            conditions: CONDITIONS.map(|kind| status.holds(kind)),
            are_members_ready: spec.membership.as_ref().map(|_| status.holds(MEMBERS_READY)),
            reason: status.condition(READY).map_or("Unseen".into(), |ready| ready.reason.clone()),
            rollbacks: before.map_or(0, |it| it.rollbacks + i64::from(is_rolled_back && !it.is_rolled_back)),
            tool_changes: before
                .map_or(0, |it| it.tool_changes + i64::from(it.tools.is_some() && it.tools != tools)),
            is_rolled_back,
            tools,
        }
    }
}

pub async fn follow_servers(api: Api<DynamicObject>) {
    let (url, mut listed) = (api.resource_url().to_owned(), HashSet::new());
    let key = |object: &DynamicObject| (object.namespace().unwrap_or_default(), object.name_any());
    let mut changes = watch::changes(api, Config::default()).boxed();
    while let Some(change) = changes.next().await {
        let Ok(change) = change else { continue };
        if matches!(change, Event::Init) {
            listed.clear();
            continue;
        }
        let mut watches = SERVERS.lock();
        let samples = watches.entry(url.clone()).or_default();
        match change {
            Event::Delete(object) => _ = samples.remove(&key(&object)),
            Event::InitDone => samples.retain(|key, _| listed.contains(key)),
            Event::InitApply(ref object) | Event::Apply(ref object) => {
                listed.extend(matches!(change, Event::InitApply(_)).then(|| key(object)));
                if let Ok(Reading { server, .. }) = Reading::of(object) {
                    samples.insert(key(object), Sample::of(&server, samples.get(&key(object))));
                }
            }
            Event::Init => {}
        }
    }
}

/// Whether the API server has answered for any namespace.
pub(super) fn are_listed() -> bool {
    !SERVERS.lock().is_empty()
}

/// Written directly, since a registry of a large fleet's series would take more memory than the fleet.
pub(super) fn text() -> String {
    let (watches, mut text) = (SERVERS.lock(), String::new());
    // A gateway that has a server's name is left out, since no two series may have the same labels.
    let all = BTreeMap::from_iter(watches.values().flatten());
    // Each series of a server is its label, if it has one more, and its value.
    let mut family = |name: &str, kind: &str, help: &str, series: &dyn Fn(&Sample) -> Vec<(String, i64)>| {
        _ = writeln!(text, "# HELP {PREFIX}_{name} {help}\n# TYPE {PREFIX}_{name} {kind}");
        for ((namespace, server), sample) in &all {
            for (label, value) in series(sample) {
                _ = writeln!(
                    text,
                    r#"{PREFIX}_{name}{{{label}namespace="{namespace}",server="{server}"}} {value}"#
                );
            }
        }
    };
    let one = |value| vec![(String::new(), value)];
    for (index, (name, help)) in GAUGES.into_iter().enumerate() {
        family(name, "gauge", help, &|it| one(it.gauges[index]));
    }
    family("server_condition", "gauge", "Whether a condition is true.", &|it| {
        let all =
            CONDITIONS.into_iter().zip(it.conditions).chain(Some(MEMBERS_READY).zip(it.are_members_ready));
        all.map(|(kind, holds)| (format!(r#"condition="{kind}","#), holds.into())).collect()
    });
    family("server_reason", "gauge", "The reason of the Ready condition.", &|it| {
        vec![(format!(r#"reason="{}","#, it.reason.replace(|it: char| !it.is_ascii_alphanumeric(), "")), 1)]
    });
    family("server_rollbacks_total", "counter", "Automatic rollbacks.", &|it| one(it.rollbacks));
    family("server_tool_changes_total", "counter", "Changes of its tools, in a rollout or not.", &|it| {
        one(it.tool_changes)
    });
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::server;

    #[test]
    fn rollbacks_and_tool_changes_are_counted_once_from_when_the_server_was_first_seen() {
        let steps = [
            ("True", "a", 0, 0),
            ("False", "a", 0, 0),
            ("True", "b", 1, 1),
            ("True", "b", 1, 1),
            ("False", "a", 1, 2),
        ];
        steps.into_iter().fold(None, |before, (rolled_back, digest, rollbacks, tool_changes)| {
            let condition = json!({"type": ROLLED_BACK, "status": rolled_back, "lastTransitionTime": "2027-01-01T00:00:00Z"});
            let status = json!({"conditions": [condition], "tools": {"count": 1, "digest": digest, "names": []}});
            let server = MCPServer { status: serde_json::from_value(status).unwrap(), ..server("{}") };
            let sample = Sample::of(&server, before.as_ref());
            assert_eq!((sample.rollbacks, sample.tool_changes), (rollbacks, tool_changes));
            Some(sample)
        });
    }
}
