//! The `MCPGateway` resource. The operator runs it as a server that has members in place of a workload.

use kube::{CustomResource, KubeSchema};
use serde::{Deserialize, Serialize};

use super::access::AccessRule;
use super::auth::Auth;
use super::metadata::InheritedMetadata;
use super::pod::PodOptions;
use super::policy::{Audit, LegacyClients, Limits, OriginPattern};
use super::reach::{Expose, Network, Tls};
use super::spec::{calls_rule, name_rule, oidc_rule, sign_in_rule};
use super::{
    Autoscaling, MCPServerSpec, MCPServerStatus, MemberEntry, Membership, Rollout, ToolSearch, is_default,
    rule,
};

/// Which servers to put behind one endpoint, and who may reach it.
#[derive(Clone, Debug, CustomResource, KubeSchema, Deserialize, Serialize)]
#[kube(
    group = "mcp-operator.dev",
    version = "v1alpha1",
    kind = "MCPGateway",
    shortname = "mcpgw",
    namespaced,
    status = "MCPServerStatus",
    doc = "Many MCPServers behind one stateless Streamable HTTP endpoint.",
    scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.replicas", label_selector_path = ".status.selector"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].reason"),
    printcolumn(name = "Members", type_ = "string", json_path = ".status.conditions[?(@.type=='MembersReady')].reason"),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "URL", type_ = "string", json_path = ".status.url"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type=='MembersReady')].message", priority = 1),
    validation = name_rule()
)]
#[x_kube(validation = oidc_rule(), validation = sign_in_rule(), validation = calls_rule())]
#[serde(rename_all = "camelCase")]
pub struct MCPGatewaySpec {
    /// The servers behind it, up to 256 in all. Each must name this gateway in its spec.gateways. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub members: Vec<MemberEntry>,

    /// Lists two tools that find and call the others, in place of them all. {} turns it on. Applies without a restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_search: Option<ToolSearch>,

    /// Web origins that may call the gateway. A request with any other Origin header gets 403. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 256))]
    pub allowed_origins: Vec<OriginPattern>,

    /// Who may call the gateway, in place of each member's own auth. By default, the service accounts of its
    /// namespace. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auth: Auth,

    /// Who may use what, by the prefixed names. Each member's own rules apply as well. Applies without a restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub access: Option<Vec<AccessRule>>,

    /// Tools that nobody may list or call, by their prefixed names. * stands for any text. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub disabled_tools: Vec<String>,

    /// An emergency stop: refuses every request and ends open streams, but keeps the pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disabled: bool,

    /// What the audit log may hold. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub audit: Audit,

    /// Makes the gateway terminate TLS. Turning it on or off replaces the pods, and then changes the URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,

    /// Routes a public host and path to the gateway.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expose: Option<Expose>,

    /// Narrows the NetworkPolicy. Members, siblings, DNS, the operator and metrics are always admitted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub network: Network,

    /// Labels and annotations for the objects that the operator makes. Those of pods are in spec.pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited_metadata: InheritedMetadata,

    /// Whether clients of the revisions before 2026-07-28 are served. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub legacy_clients: LegacyClients,

    /// Bounds on each request. Each member's own apply as well. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,

    /// Settings of the pod. Each is merged over the operator's defaults, field by field.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod: PodOptions,

    /// How many pods serve. Any of them can answer any request.
    #[serde(default = "default_replicas")]
    #[x_kube(validation = rule("self >= 0", "write 0 or more replicas"))]
    pub replicas: i32,

    /// Lets the number of pods follow the load. It then takes the place of replicas,
    /// except that replicas: 0 still stops the gateway.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaling: Option<Autoscaling>,

    /// How a change of spec.pod or a new adapter is rolled out. One that fails is rolled back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: Rollout,
}

/// The parts of a server's types that are about its container or its tools, and so are not in a gateway's schema.
pub(super) const SERVERS_ONLY: [&str; 14] = [
    "spec.pod.containerSecurityContext",
    "spec.pod.mountServiceAccountToken",
    "spec.rollout.strategy",
    "spec.rollout.maxErrorPercent",
    "spec.rollout.checks",
    "spec.rollout.canary",
    "spec.rollout.toolChanges",
    "spec.rollout.toolDrift",
    "spec.rollout.approvedTools",
    "status.sleep",
    "status.server",
    "status.tools",
    "status.baselineTools",
    "status.gateways",
];

fn default_replicas() -> i32 {
    2
}

impl From<MCPGatewaySpec> for MCPServerSpec {
    fn from(mut spec: MCPGatewaySpec) -> Self {
        let membership =
            Membership { members: std::mem::take(&mut spec.members), tool_search: spec.tool_search.take() };
        let shared =
            serde_json::from_value(serde_json::json!(spec)).expect("the other fields are a server's");
        Self { membership: Some(membership), ..shared }
    }
}
