//! The objects that a server becomes.

mod expose;
mod installation;
mod network;
mod pod;
mod workload;

pub use installation::Installation;
use k8s_openapi::ByteString;
use k8s_openapi::api::apps::v1::{ControllerRevision, Deployment};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service, ServiceAccount};
use k8s_openapi::api::networking::v1::{Ingress, NetworkPolicy};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{ApiResource, GroupVersionKind};
use kube::{Resource, ResourceExt};
pub use pod::{ADAPTER, INSTALL_PACKAGE, SERVER, TEMPLATE_ANNOTATION, literal, template};
use serde_json::{Value, json};
pub use workload::{ATTEMPT_ANNOTATION, template_digest, trial};

use crate::api::MCPServer;
use crate::api::names::{self, ROLE_LABEL, SERVER_LABEL, SERVING};
use crate::contract::{Credentials, Keys, POLICY_FILE, Policy};
use crate::merge::{merged, tidy};

/// The operator's name as a field manager, and in the `managed-by` label.
pub const MANAGER: &str = "mcp-operator";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
/// The digest of a key Secret's content, which tells an edited Secret from the one that we made.
pub const KEYS_ANNOTATION: &str = "mcp-operator.dev/keys";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    ConfigMap,
    Secret,
    ServiceAccount,
    NetworkPolicy,
    Service,
    Deployment,
    ControllerRevision,
    PodDisruptionBudget,
    HorizontalPodAutoscaler,
    Ingress,
    HTTPRoute,
}

impl Kind {
    pub const ALL: [Self; 11] = [
        Self::ConfigMap,
        Self::Secret,
        Self::ServiceAccount,
        Self::NetworkPolicy,
        Self::Service,
        Self::Deployment,
        Self::ControllerRevision,
        Self::PodDisruptionBudget,
        Self::HorizontalPodAutoscaler,
        Self::Ingress,
        Self::HTTPRoute,
    ];

    pub fn is_beside_the_pods(self) -> bool {
        matches!(
            self,
            Self::PodDisruptionBudget | Self::HorizontalPodAutoscaler | Self::Ingress | Self::HTTPRoute
        )
    }

    pub fn resource(self) -> ApiResource {
        match self {
            Self::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
            Self::Secret => ApiResource::erase::<Secret>(&()),
            Self::ServiceAccount => ApiResource::erase::<ServiceAccount>(&()),
            Self::NetworkPolicy => ApiResource::erase::<NetworkPolicy>(&()),
            Self::Service => ApiResource::erase::<Service>(&()),
            Self::ControllerRevision => ApiResource::erase::<ControllerRevision>(&()),
            Self::PodDisruptionBudget => ApiResource::erase::<PodDisruptionBudget>(&()),
            Self::HorizontalPodAutoscaler => ApiResource::erase::<HorizontalPodAutoscaler>(&()),
            Self::Ingress => ApiResource::erase::<Ingress>(&()),
            Self::HTTPRoute => {
                ApiResource::from_gvk(&GroupVersionKind::gvk("gateway.networking.k8s.io", "v1", "HTTPRoute"))
            }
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

pub fn selector_text(server: &MCPServer) -> String {
    format!("{SERVER_LABEL}={},{ROLE_LABEL}={SERVING}", server.name_any())
}

fn selector(server: &MCPServer) -> Value {
    json!({SERVER_LABEL: server.name_any(), ROLE_LABEL: SERVING})
}

fn labels(server: &MCPServer) -> Value {
    json!({MANAGED_BY_LABEL: MANAGER, SERVER_LABEL: server.name_any()})
}

pub fn policy(server: &MCPServer, policy: &Policy) -> Child {
    Child::new(server, Kind::ConfigMap, names::policy(server), json!({"data": {POLICY_FILE: policy.text()}}))
}

pub fn keys(server: &MCPServer, keys: &Keys) -> Child {
    let data: Value =
        keys.0.iter().map(|(name, content)| (name, json!(ByteString(content.clone())))).collect();
    let content = json!({"metadata": {"annotations": {KEYS_ANNOTATION: keys.digest()}}, "data": data});
    Child::new(server, Kind::Secret, names::keys(server), content)
}

/// The content is kept as text, so that it reads back to the byte.
pub fn archived(server: &MCPServer, name: String, revision: u32, json: &str) -> Child {
    Child::new(server, Kind::ControllerRevision, name, json!({"revision": revision, "data": {"json": json}}))
}

/// Everything but the policy, the keys and the archive, with what pods need ahead of the pods.
pub fn all(server: &MCPServer, template: &Value, replicas: Option<i32>, trial: Option<Child>) -> Vec<Child> {
    let name = names::account(server);
    let mut templates =
        std::iter::once(template).chain(trial.iter().map(|trial| &trial.object["spec"]["template"]));
    let is_needed = server.spec.pod.service_account_name.is_none()
        || templates.any(|it| it["spec"]["serviceAccountName"] == name);
    let account = is_needed.then(|| {
        Child::new(server, Kind::ServiceAccount, name, json!({"automountServiceAccountToken": false}))
    });
    let always = [
        network::policy(server),
        network::service(server),
        network::peers(server),
        workload::deployment(server, template, replicas),
    ];
    account
        .into_iter()
        .chain(always)
        .chain(workload::budget(server))
        .chain(workload::autoscaler(server))
        .chain(expose::route(server))
        .chain(trial)
        .collect()
}

/// What a first revision becomes, as far as that can be known with no cluster.
pub fn preview(server: &MCPServer, installation: &Installation) -> Vec<Child> {
    let server = &mut MCPServer { spec: installation.with_runtime(&server.spec), ..server.clone() };
    if server.spec.needs_entrypoint() {
        server.spec.command = vec!["ENTRYPOINT-FROM-THE-REGISTRY".into()];
    }
    let replicas = server.spec.active_autoscaling().is_none().then_some(server.spec.replicas);
    std::iter::once(policy(server, &Policy::of(server, Credentials::default())))
        .chain(all(server, &template(server, installation, 1, ""), replicas, None))
        .collect()
}

#[cfg(test)]
mod tests;
