//! The objects that a server becomes.

mod network;
mod pod;

use k8s_openapi::ByteString;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service, ServiceAccount};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::ApiResource;
use kube::{Resource, ResourceExt};
pub use pod::{ADAPTER, SERVER, TEMPLATE_ANNOTATION};
use serde_json::{Value, json};

use super::merge::{merged, tidy};
use crate::api::MCPServer;
use crate::contract::{Keys, MCP_PATH, POLICY_FILE, Policy};

/// The operator's name as a field manager, and in the `managed-by` label.
pub const MANAGER: &str = "mcp-operator";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
/// Names the server that an object belongs to.
pub const SERVER_LABEL: &str = "mcp-operator.dev/server";
const ROLE_LABEL: &str = "mcp-operator.dev/role";
const SERVING: &str = "serving";
/// The digest of a key Secret's content, which tells an edited Secret from the one that we made.
pub const KEYS_ANNOTATION: &str = "mcp-operator.dev/keys";

/// Time for pulling images and mounting volumes, on top of `startupTimeout`.
const PROGRESS_ALLOWANCE_SECONDS: u64 = 600;

/// The settings of the operator that reach its servers' pods.
#[derive(Clone, Debug, clap::Args)]
pub struct Installation {
    /// The image that has mcp-adapter: the operator's own
    #[arg(long, value_name = "IMAGE", default_value = concat!("mcp-operator:", env!("CARGO_PKG_VERSION")))]
    pub adapter_image: String,
    /// When to pull that image
    #[arg(long, value_name = "POLICY", default_value = "IfNotPresent", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub adapter_pull_policy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    ConfigMap,
    Secret,
    ServiceAccount,
    NetworkPolicy,
    Service,
    Deployment,
}

impl Kind {
    pub const ALL: [Self; 6] = [
        Self::ConfigMap,
        Self::Secret,
        Self::ServiceAccount,
        Self::NetworkPolicy,
        Self::Service,
        Self::Deployment,
    ];

    pub fn resource(self) -> ApiResource {
        match self {
            Self::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
            Self::Secret => ApiResource::erase::<Secret>(&()),
            Self::ServiceAccount => ApiResource::erase::<ServiceAccount>(&()),
            Self::NetworkPolicy => ApiResource::erase::<NetworkPolicy>(&()),
            Self::Service => ApiResource::erase::<Service>(&()),
            Self::Deployment => ApiResource::erase::<Deployment>(&()),
        }
    }
}

/// One object, as it should be.
pub struct Child {
    pub kind: Kind,
    pub name: String,
    pub object: Value,
}

impl Child {
    fn new(server: &MCPServer, kind: Kind, name: String, content: Value) -> Self {
        let resource = kind.resource();
        let owner = server.controller_owner_ref(&());
        let metadata = json!({"name": name, "namespace": server.namespace(), "labels": labels(server), "ownerReferences": Vec::from_iter(owner)});
        let mut object = merged(
            json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}),
            content,
        );
        tidy(&mut object);
        Self { kind, name, object }
    }
}

/// The names of a server's children. The suffixes keep clear of the names that people give to a
/// server's own Secrets and accounts.
pub mod names {
    use kube::ResourceExt;

    use crate::api::MCPServer;

    pub fn policy(server: &MCPServer) -> String {
        format!("{}-mcp-policy", server.name_any())
    }

    pub fn keys(server: &MCPServer) -> String {
        format!("{}-mcp-keys", server.name_any())
    }

    pub fn peers(server: &MCPServer) -> String {
        format!("{}-mcp-peers", server.name_any())
    }

    pub fn account(server: &MCPServer) -> String {
        format!("{}-mcp", server.name_any())
    }
}

pub fn url(server: &MCPServer) -> String {
    format!("http://{}.{}.svc{MCP_PATH}", server.name_any(), server.namespace().unwrap_or_default())
}

pub fn selector_text(server: &MCPServer) -> String {
    format!("{SERVER_LABEL}={},{ROLE_LABEL}={SERVING}", server.name_any())
}

fn selector(server: &MCPServer) -> Value {
    json!({SERVER_LABEL: server.name_any(), ROLE_LABEL: SERVING})
}

fn labels(server: &MCPServer) -> Value {
    json!({MANAGED_BY_LABEL: MANAGER, SERVER_LABEL: server.name_any()})
}

pub fn policy(server: &MCPServer) -> Child {
    Child::new(
        server,
        Kind::ConfigMap,
        names::policy(server),
        json!({"data": {POLICY_FILE: Policy::of(&server.spec).text()}}),
    )
}

pub fn keys(server: &MCPServer, keys: &Keys) -> Child {
    let data: Value =
        keys.0.iter().map(|(name, content)| (name, json!(ByteString(content.clone())))).collect();
    let content = json!({"metadata": {"annotations": {KEYS_ANNOTATION: keys.digest()}}, "data": data});
    Child::new(server, Kind::Secret, names::keys(server), content)
}

/// Everything but the policy and the keys, with what pods need ahead of the pods.
pub fn workload(server: &MCPServer, installation: &Installation) -> Vec<Child> {
    let account = server.spec.pod.service_account_name.is_none().then(|| {
        Child::new(
            server,
            Kind::ServiceAccount,
            names::account(server),
            json!({"automountServiceAccountToken": false}),
        )
    });
    account
        .into_iter()
        .chain([
            network::policy(server),
            network::service(server),
            network::peers(server),
            deployment(server, installation),
        ])
        .collect()
}

/// Tells the pods of the current spec from older ones.
pub fn template_digest(server: &MCPServer, installation: &Installation) -> String {
    pod::template(server, installation).1
}

fn deployment(server: &MCPServer, installation: &Installation) -> Child {
    let spec = json!({
        "replicas": server.spec.replicas,
        "selector": {"matchLabels": selector(server)},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": "25%"}},
        "progressDeadlineSeconds": (server.spec.startup_timeout.0.as_secs() + PROGRESS_ALLOWANCE_SECONDS).min(i32::MAX as u64 - 1),
        "revisionHistoryLimit": 2,
        "paused": false,
        "template": pod::template(server, installation).0,
    });
    Child::new(server, Kind::Deployment, server.name_any(), json!({"spec": spec}))
}

#[cfg(test)]
mod tests;
