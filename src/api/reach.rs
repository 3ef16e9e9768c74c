//! `spec.tls`, `spec.expose` and `spec.network`: how the server is reached.

use std::collections::BTreeMap;

use k8s_openapi::api::networking::v1::{NetworkPolicyEgressRule, NetworkPolicyPeer};
use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, rule};

#[derive(Clone, Debug, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// A Secret with tls.crt and tls.key. A renewed certificate is used with no restart.
    pub secret_name: String,
}

#[derive(Clone, Debug, KubeSchema, Deserialize, Serialize)]
#[x_kube(
    validation = rule(
        "has(self.ingress) != (has(self.parentRefs) && size(self.parentRefs) > 0)",
        "give either parentRefs, for an HTTPRoute, or ingress"
    ),
    validation = rule(
        "!has(self.ingress) || has(self.ingress.tlsSecretName) || self.ingress.tlsTerminatedElsewhere",
        "tokens must not travel in the clear: set ingress.tlsSecretName, or ingress.tlsTerminatedElsewhere: true"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct Expose {
    /// The public host name.
    #[schemars(length(max = 253))]
    #[x_kube(validation = rule("self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')", "write a host name alone, such as mcp.example.com"))]
    pub host: String,

    /// The public path. The adapter serves it as well as /mcp, so nothing is rewritten.
    #[serde(default = "default_path")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = rule("self.matches('^(/[-A-Za-z0-9_~][-A-Za-z0-9._~]*)+$')", "write a path with no final slash, such as /inventory/mcp"))]
    pub path: String,

    /// The Gateways to attach an HTTPRoute to.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub parent_refs: Vec<ParentRef>,

    /// Whether the HTTPRoute turns the Gateway's request timeout off. Set it to false for one that refuses that, as GKE's does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeouts: Option<bool>,

    /// Makes an Ingress in place of an HTTPRoute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ingress: Option<Ingress>,

    /// Annotations of the HTTPRoute or the Ingress.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

impl Expose {
    pub fn url(&self) -> String {
        format!("https://{}{}", self.host, self.path)
    }
}

fn default_path() -> String {
    "/mcp".into()
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ParentRef {
    /// The Gateway's name.
    pub name: String,
    /// The Gateway's namespace, if it is not the server's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The Gateway's listener, which should be one that has TLS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub section_name: Option<String>,
}

#[derive(Clone, Debug, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ingress {
    /// The IngressClass, if not the cluster's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class_name: Option<String>,
    /// The Secret with the host's certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls_secret_name: Option<String>,
    /// Says that something in front of the Ingress, such as a cloud's load balancer, has the certificate.
    #[serde(default)]
    pub tls_terminated_elsewhere: bool,
}

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Network {
    /// Who may reach the MCP port, as in a NetworkPolicy. Absent: the chart's default, or else anyone. Empty: nobody.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ingress_from: Option<Vec<NetworkPolicyPeer>>,
    /// What the pods may reach beyond DNS and each other, as NetworkPolicy rules. Absent: anything. Empty: nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub egress_to: Option<Vec<NetworkPolicyEgressRule>>,
}
