//! `status`: what the operator last saw.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MemberStatus, RolloutState, SleepStatus};

/// The types of the conditions.
pub mod conditions {
    pub const READY: &str = "Ready";
    pub const AVAILABLE: &str = "Available";
    pub const RECONCILING: &str = "Reconciling";
    pub const STALLED: &str = "Stalled";
    pub const ROLLED_BACK: &str = "RolledBack";
    /// Only a gateway has it.
    pub const MEMBERS_READY: &str = "MembersReady";
    pub const CONDITIONS: [&str; 5] = [READY, AVAILABLE, RECONCILING, STALLED, ROLLED_BACK];

    /// Part of the message of `Ready` while a ready pod is silent.
    pub const UNREPORTED: &str =
        "An adapter has not reported yet: if this lasts, let the operator reach the pods on port 7782";
}

/// What the operator last saw.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MCPServerStatus {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// The value of the annotation mcp-operator.dev/retry that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_retry: Option<String>,

    /// The resourceVersion of each Secret and ConfigMap that this status describes, by Kind/name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub observed_references: BTreeMap<String, String>,

    /// Available, Ready, Reconciling, Stalled and RolledBack, and on a gateway MembersReady.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// The endpoint, as seen from inside the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,

    /// The endpoint that spec.expose makes public.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_url: Option<String>,

    /// The audience for which a service account's token must be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,

    /// How many pods exist.
    #[serde(default)]
    pub replicas: i32,

    /// How many pods answer MCP requests.
    #[serde(default)]
    pub ready_replicas: i32,

    /// How many pods autoscaling.targetCallsInFlight calls for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired_replicas: Option<i32>,
    /// Whether a server with spec.sleep has its pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sleep: Option<SleepStatus>,
    /// How many running pods are not known to have the current policy.
    #[serde(default)]
    pub replicas_awaiting_policy: i32,

    /// The label selector of the serving pods, for the scale subresource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,

    /// What the server says about itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<ServerSummary>,

    /// The tools that the server lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<ToolSummary>,

    /// The fingerprint by which a gateway, its members and the sign-in service know it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<String>,

    /// Those of spec.gateways that the replicas admit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gateways: Vec<String>,

    /// The servers that spec.members names or selects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberStatus>,

    #[serde(flatten)]
    pub rollout: RolloutState,

    /// Things to fix that do not stop the server from working.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl MCPServerStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }

    pub fn holds(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.status == "True")
    }
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct ServerSummary {
    /// The server's own name.
    pub name: String,
    /// The server's own version.
    pub version: String,
    /// The eras that the server was seen to speak: modern (2026-07-28) or legacy (with initialize).
    pub eras: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct ToolSummary {
    /// How many tools there are.
    pub count: i32,
    /// Covers every tool's name, description, schemas and annotations.
    #[serde(default)]
    pub digest: String,
    /// The first 256 names, in alphabetical order.
    pub names: Vec<String>,
    /// The first 256 of those that the server marks read-only.
    #[serde(default, rename = "readOnly", skip_serializing_if = "Vec::is_empty")]
    pub read_only: Vec<String>,
    /// The first 256 of those that spec.rollout.toolDrift hides until they are approved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<String>,
}
