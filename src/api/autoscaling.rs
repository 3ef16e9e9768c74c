//! `spec.autoscaling`: a HorizontalPodAutoscaler.

use k8s_openapi::api::autoscaling::v2::{HorizontalPodAutoscalerBehavior, MetricSpec};
use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, rule};

#[derive(Clone, Debug, KubeSchema, Deserialize, Serialize)]
#[x_kube(
    validation = rule("self.minReplicas >= 1 && self.minReplicas <= self.maxReplicas", "write a minReplicas from 1 to maxReplicas"),
    validation = rule(
        "has(self.targetCPUPercent) != (has(self.metrics) && size(self.metrics) > 0)",
        "give either targetCPUPercent, such as 70, or metrics"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct Autoscaling {
    /// The fewest replicas.
    #[serde(default = "one")]
    pub min_replicas: i32,

    /// The most replicas.
    pub max_replicas: i32,

    /// The use of CPU to aim for, as a percentage of the server container's request, or of the adapter's if there is no other.
    #[serde(rename = "targetCPUPercent", skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = rule("self >= 1", "write a percentage of 1 or more"))]
    pub target_cpu_percent: Option<i32>,

    /// What to scale on in place of CPU, as on a HorizontalPodAutoscaler.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metrics: Vec<MetricSpec>,

    /// How fast to scale, as on a HorizontalPodAutoscaler.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behavior: Option<HorizontalPodAutoscalerBehavior>,
}

fn one() -> i32 {
    1
}
