//! `spec.autoscaling`: by calls in flight, or by a HorizontalPodAutoscaler.

use k8s_openapi::api::autoscaling::v2::{HorizontalPodAutoscalerBehavior, MetricSpec};
use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, rule};

#[derive(Clone, Debug, KubeSchema, Deserialize, Serialize)]
#[x_kube(
    validation = rule("self.minReplicas >= 1 && self.minReplicas <= self.maxReplicas", "write a minReplicas from 1 to maxReplicas"),
    validation = rule(
        "[has(self.targetCallsInFlight), has(self.targetCPUPercent), has(self.metrics) && size(self.metrics) > 0].exists_one(it, it)",
        "give either targetCallsInFlight, such as 8, or targetCPUPercent, such as 70, or metrics"
    ),
    validation = rule(
        "!has(self.targetCallsInFlight) || !has(self.behavior) || (!has(self.behavior.scaleUp) && (!has(self.behavior.scaleDown) \
         || !(has(self.behavior.scaleDown.policies) || has(self.behavior.scaleDown.selectPolicy)) \
         && (!has(self.behavior.scaleDown.stabilizationWindowSeconds) \
         || (self.behavior.scaleDown.stabilizationWindowSeconds >= 0 && self.behavior.scaleDown.stabilizationWindowSeconds <= 3600))))",
        "with targetCallsInFlight, behavior can have only scaleDown.stabilizationWindowSeconds, from 0 to 3600: remove the rest"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct Autoscaling {
    /// The fewest replicas.
    #[serde(default = "one")]
    pub min_replicas: i32,

    /// The most replicas.
    pub max_replicas: i32,

    /// How many calls each replica should have running. It needs no metrics API.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = rule("self >= 1", "write a number of calls of 1 or more"))]
    pub target_calls_in_flight: Option<u32>,
    /// The use of CPU to aim for, as a percentage of the server container's request, or of the adapter's if there is no other.
    #[serde(rename = "targetCPUPercent", skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = rule("self >= 1", "write a percentage of 1 or more"))]
    pub target_cpu_percent: Option<i32>,

    /// What to scale on in place of CPU, as on a HorizontalPodAutoscaler.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metrics: Vec<MetricSpec>,

    /// How fast to scale, as on a HorizontalPodAutoscaler. With targetCallsInFlight, only scaleDown.stabilizationWindowSeconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behavior: Option<HorizontalPodAutoscalerBehavior>,
}

fn one() -> i32 {
    1
}
