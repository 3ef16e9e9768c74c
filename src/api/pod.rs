//! `spec.pod`: settings of the pod around the server.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, Container, LocalObjectReference, PodSecurityContext, ResourceRequirements, SecurityContext,
    Toleration, TopologySpreadConstraint,
};
use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::{Span, is_default, rule};

#[derive(Clone, Debug, Default, PartialEq, KubeSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodOptions {
    /// The pod's ServiceAccount. By default the operator makes one that has no rights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,

    /// Mounts the ServiceAccount's token at the usual path, in the server's container only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mount_service_account_token: bool,

    /// Secrets for pulling the pod's images, the adapter's included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_pull_secrets: Vec<LocalObjectReference>,

    /// Labels of the pod. The operator's own cannot be replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,

    /// Annotations of the pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,

    /// Labels that a node must have to run the pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,

    /// Node taints that the pod tolerates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tolerations: Vec<Toleration>,

    /// The nodes and pods that the pod is placed with or away from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,

    /// How the pods spread over zones or nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub topology_spread_constraints: Vec<TopologySpreadConstraint>,

    /// The pod's RuntimeClass, such as a sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime_class_name: Option<String>,

    /// The pod's PriorityClass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,

    /// How long a stopping pod still takes new requests, until its load balancer has dropped it. Defaults to 5s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain_delay: Option<Span>,

    /// How long a stopping pod has to finish its calls. Defaults to 20 more than twice drainDelay.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = rule("self >= 0 && self <= 86400", "write a number of seconds from 0 to 86400"))]
    pub termination_grace_period_seconds: Option<u32>,

    /// Merged over the pod's default: user, group and fsGroup 65532, not root, the runtime's seccomp profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security_context: Option<PodSecurityContext>,

    /// Merged over the server container's default: a read-only root, no capabilities, no escalation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container_security_context: Option<SecurityContext>,

    /// Merged over the adapter container's CPU and memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adapter_resources: Option<ResourceRequirements>,

    /// Containers that run before the server. They get the server's default security context.
    #[serde(default, skip_serializing_if = "is_default")]
    pub init_containers: Vec<Container>,

    /// Containers that run beside the server. They get the server's default security context.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra_containers: Vec<Container>,
}
