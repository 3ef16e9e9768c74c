//! The objects that run a server's pods and decide how many there are.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::child::{Child, Kind, selector};
use super::pod;
use super::pod::{TEMPLATE_ANNOTATION, main_container};
use crate::api::names::{ROLE_LABEL, TRIAL};
use crate::api::{MCPServer, Strategy, names};
use crate::contract::digest;
use crate::merge::merged;

/// Tells the trial pod of one attempt from that of another.
pub const ATTEMPT_ANNOTATION: &str = "mcp-operator.dev/attempt";

/// Time for pulling images and mounting volumes, on top of `startupTimeout`.
const PROGRESS_ALLOWANCE_SECONDS: u64 = 600;

pub fn template_digest(template: &Value) -> String {
    digest(template.to_string().as_bytes())
}

/// The template, marked so that its pods can be told from those of another.
pub fn marked(template: &Value, digest: &str) -> Value {
    merged(template.clone(), json!({"metadata": {"annotations": {TEMPLATE_ANNOTATION: digest}}}))
}

pub(super) fn deployment(server: &MCPServer, template: &Value, replicas: Option<i32>) -> Child {
    let strategy = match server.spec.rollout.strategy {
        Strategy::Rolling => {
            json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": "25%"}})
        }
        Strategy::Recreate => json!({"type": "Recreate"}),
    };
    let spec = json!({
        "replicas": replicas,
        "selector": {"matchLabels": selector(server)},
        "strategy": strategy,
        "progressDeadlineSeconds": (server.spec.startup_timeout.0.as_secs() + PROGRESS_ALLOWANCE_SECONDS).min(i32::MAX as u64 - 1),
        "revisionHistoryLimit": 2,
        "paused": false,
        "template": template,
    });
    Child::new(server, Kind::Deployment, server.name_any(), json!({"spec": spec}))
}

/// Pods whose role keeps them out of the Services, the budget and the scale selector, but not out
/// of the NetworkPolicy. As a Deployment, they are validated and admitted just as the real pods will be.
pub fn trial(server: &MCPServer, template: &Value, attempt: &str, replicas: usize) -> Child {
    let labels = merged(selector(server), json!({ROLE_LABEL: TRIAL}));
    let template = merged(
        pod::without_peers(template.clone()),
        json!({"metadata": {"labels": labels, "annotations": {ATTEMPT_ANNOTATION: attempt}}}),
    );
    let spec = json!({
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1, "maxSurge": 1}},
        "revisionHistoryLimit": 0,
        "template": template,
    });
    Child::new(server, Kind::Deployment, names::trial(server), json!({"spec": spec}))
}

/// A percentage is rounded up, so one pod can always be evicted, even if it is the only one.
pub(super) fn budget(server: &MCPServer) -> Option<Child> {
    let most =
        server.spec.active_autoscaling().map_or(server.spec.replicas, |autoscaling| autoscaling.max_replicas);
    let spec = json!({"selector": {"matchLabels": selector(server)}, "maxUnavailable": "25%", "unhealthyPodEvictionPolicy": "AlwaysAllow"});
    (most > 1)
        .then(|| Child::new(server, Kind::PodDisruptionBudget, server.name_any(), json!({"spec": spec})))
}

/// It scales the Deployment, since scaling the `MCPServer` would write to a spec that Git may own.
pub(super) fn autoscaler(server: &MCPServer) -> Option<Child> {
    let autoscaling = server.spec.hpa()?;
    let cpu = autoscaling.target_cpu_percent.map(|percent| {
        let target = json!({"type": "Utilization", "averageUtilization": percent});
        json!([{"type": "ContainerResource", "containerResource": {"name": "cpu", "container": main_container(&server.spec), "target": target}}])
    });
    let spec = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": server.name_any()},
        "minReplicas": autoscaling.min_replicas,
        "maxReplicas": autoscaling.max_replicas,
        "metrics": cpu.unwrap_or_else(|| json!(autoscaling.metrics)),
        "behavior": autoscaling.behavior,
    });
    Some(Child::new(server, Kind::HorizontalPodAutoscaler, server.name_any(), json!({"spec": spec})))
}

/// Why a Deployment with this status cannot create a pod.
pub fn refusal_of_pods(status: &Value) -> Option<&str> {
    let mut conditions = status["conditions"].as_array()?.iter();
    conditions.find(|it| it["type"] == "ReplicaFailure" && it["status"] == "True")?["message"].as_str()
}
