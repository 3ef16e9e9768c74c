//! What all of a server's objects have in common: their kinds, their labels and their owner.

use k8s_openapi::api::apps::v1::{ControllerRevision, Deployment};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service, ServiceAccount};
use k8s_openapi::api::networking::v1::{Ingress, NetworkPolicy};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::api::names::{GATEWAY, KIND_LABEL, ROLE_LABEL, SERVER_LABEL, SERVING, STAND_IN, owner_kind};
use crate::api::{MCPServer, ResourceKind};
use crate::controller::plan::problem::Problem;
use crate::merge::{merged, tidy};

/// The operator's name as a field manager, and in the `managed-by` label.
pub const MANAGER: &str = "mcp-operator";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";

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
#[derive(Clone, PartialEq)]
pub struct Child {
    pub kind: Kind,
    pub name: String,
    pub object: Value,
}

impl Child {
    pub(super) fn new(server: &MCPServer, kind: Kind, name: String, content: Value) -> Self {
        let resource = kind.resource();
        let owner = server.owner_reference();
        let metadata = json!({"name": name, "namespace": server.namespace(), "labels": labels(server), "ownerReferences": Vec::from_iter(owner)});
        let metadata = merged(json!(server.spec.inherited_metadata), metadata);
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

pub(super) fn selector(server: &MCPServer) -> Value {
    json!({SERVER_LABEL: server.name_any(), ROLE_LABEL: SERVING})
}

pub(super) fn stand_in_selector() -> Value {
    json!({MANAGED_BY_LABEL: MANAGER, ROLE_LABEL: STAND_IN})
}

pub(super) fn labels(server: &MCPServer) -> Value {
    let kind = (server.resource_kind() == ResourceKind::Gateway).then(|| json!({KIND_LABEL: GATEWAY}));
    merged(json!({MANAGED_BY_LABEL: MANAGER, SERVER_LABEL: server.name_any()}), json!(kind))
}

/// UIDs are not compared, so that a server restored from a backup finds its children and keys again.
pub fn is_ours(kind: ResourceKind, name: &str, object: &ObjectMeta) -> bool {
    let label = |key| object.labels.as_ref()?.get(key).map(String::as_str);
    match object.owner_references.iter().flatten().find(|owner| owner.controller == Some(true)) {
        Some(owner) => {
            owner.api_version.starts_with("mcp-operator.dev/")
                && owner.kind == kind.name()
                && owner.name == name
        }
        None => {
            label(MANAGED_BY_LABEL) == Some(MANAGER)
                && label(SERVER_LABEL) == Some(name)
                && owner_kind(object) == kind
        }
    }
}

pub fn check_ours(server: &MCPServer, kind: Kind, existing: &ObjectMeta) -> Result<(), Problem> {
    if is_ours(server.resource_kind(), &server.name_any(), existing) {
        return Ok(());
    }
    let name = existing.name.as_deref().unwrap_or_default();
    let own = server.resource_kind().name();
    let rival = existing
        .owner_references
        .iter()
        .flatten()
        .find(|it| it.name == server.name_any() && ResourceKind::named(&it.kind).is_some());
    let message = match rival {
        Some(rival) => format!("An {} in this namespace has the same name: rename this {own}", rival.kind),
        None => format!(
            "A {kind:?} named {name:?} exists and is not this server's: delete it, or rename the {own}"
        ),
    };
    Err(Problem::new("NameTaken", message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_ours_by_its_controller_or_else_by_its_labels() {
        let labels = json!({MANAGED_BY_LABEL: MANAGER, SERVER_LABEL: "inventory"});
        let owner = |group: &str, kind: &str, name: &str| json!([{"apiVersion": format!("{group}/v1"), "kind": kind, "name": name, "uid": "u", "controller": true}]);
        for (metadata, ours) in [
            (json!({}), false),
            (json!({"labels": labels}), true),
            (json!({"labels": {SERVER_LABEL: "inventory"}}), false),
            (json!({"ownerReferences": owner("mcp-operator.dev", "MCPServer", "inventory")}), true),
            (json!({"ownerReferences": owner("mcp-operator.dev", "MCPGateway", "inventory")}), false),
            (json!({"labels": merged(labels.clone(), json!({KIND_LABEL: GATEWAY}))}), false),
            (
                json!({"ownerReferences": owner("mcp-operator.dev", "MCPServer", "b"), "labels": labels}),
                false,
            ),
            (
                json!({"ownerReferences": owner("example.com", "MCPServer", "inventory"), "labels": labels}),
                false,
            ),
        ] {
            assert_eq!(
                is_ours(
                    ResourceKind::Server,
                    "inventory",
                    &serde_json::from_value(metadata.clone()).unwrap()
                ),
                ours,
                "{metadata}"
            );
        }
    }
}
