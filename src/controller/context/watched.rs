//! As much of each watched object as is kept. A tree of values takes ten times the memory of its text.

use std::borrow::Cow;

use compact_str::CompactString;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, ObjectMeta, PartialObjectMeta, TypeMeta};
use kube::core::DynamicResourceScope;
use kube::{Resource, ResourceExt};
use serde::Deserialize;

use super::Owner;
use crate::api::ResourceKind;
use crate::controller::plan::children::{self, LOCK_ANNOTATION, TOOLS_ANNOTATION};

/// The metadata of an object of any kind.
pub type Metadata = PartialObjectMeta<DynamicObject>;

pub struct WatchedChild {
    pub name: CompactString,
    pub uid: Option<String>,
    pub version: Option<String>,
    pub owner_uids: Box<[String]>,
    /// Whether it is ours, and is not going already.
    pub is_deletable: bool,
    pub lock: Option<String>,
    pub tools: Option<String>,
}

impl WatchedChild {
    pub fn of(object: Metadata) -> Self {
        let owner = Owner::of_child(&object);
        Self {
            name: object.name_any().into(),
            uid: object.uid(),
            version: object.resource_version(),
            owner_uids: object.owner_references().iter().map(|it| it.uid.clone()).collect(),
            is_deletable: object.metadata.deletion_timestamp.is_none()
                && children::is_ours(owner.kind, &owner.name, &object.metadata),
            lock: object.annotations().get(LOCK_ANNOTATION).cloned(),
            tools: object.annotations().get(TOOLS_ANNOTATION).cloned(),
        }
    }
}

/// Without the largest parts, which no plan reads.
pub fn trimmed(mut pod: Pod) -> Pod {
    if let Some(spec) = &mut pod.spec {
        spec.volumes = None;
        for containers in spec.init_containers.iter_mut().chain([&mut spec.containers]) {
            containers.shrink_to_fit();
            for container in containers {
                (container.env, container.volume_mounts) = (None, None);
            }
        }
    }
    pod
}

/// A server or a gateway, with what is looked for across the fleet. It is untyped, because one that does not fit our
/// types would stop a typed watch for all.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "DynamicObject")]
pub struct WatchedServer {
    pub kind: ResourceKind,
    pub metadata: ObjectMeta,
    /// The JSON of its spec and its status.
    text: Box<str>,
    /// Whether status is about an earlier spec.
    pub is_edited: bool,
    pub may_sleep: bool,
    pub serves_people: bool,
    /// Those that it consents to.
    pub gateways: Box<[Owner]>,
    /// Those that a gateway's status lists.
    pub members: Box<[Owner]>,
    pub certificate: Option<String>,
}

impl From<DynamicObject> for WatchedServer {
    fn from(DynamicObject { types, metadata, data }: DynamicObject) -> Self {
        let (spec, status, own) =
            (&data["spec"], &data["status"], metadata.namespace.as_deref().unwrap_or_default());
        let gateways = spec["gateways"].as_array().into_iter().flatten().filter_map(|it| it.as_str());
        let gateways = gateways.map(|it| it.split_once('/').unwrap_or((own, it)));
        let members = status["members"].as_array().into_iter().flatten();
        let members = members.filter_map(|it| it["namespace"].as_str().zip(it["name"].as_str()));
        Self {
            kind: types.and_then(|it| ResourceKind::named(&it.kind)).unwrap_or(ResourceKind::Server),
            text: data.to_string().into(),
            is_edited: status["observedGeneration"].as_i64() != metadata.generation,
            may_sleep: spec["sleep"].is_object() || status["sleep"].is_object(),
            serves_people: spec["auth"]["signIn"].is_object() || spec["personalCredential"].is_object(),
            gateways: gateways
                .map(|(namespace, name)| Owner::new(ResourceKind::Gateway, namespace, name))
                .collect(),
            members: members
                .map(|(namespace, name)| Owner::new(ResourceKind::Server, namespace, name))
                .collect(),
            certificate: status["certificate"].as_str().map(String::from),
            metadata,
        }
    }
}

impl WatchedServer {
    pub fn owner(&self) -> Owner {
        let [namespace, name] =
            [&self.metadata.namespace, &self.metadata.name].map(|it| it.as_deref().unwrap_or_default());
        Owner::new(self.kind, namespace, name)
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.text.contains(&format!("\"{name}\""))
    }

    pub fn object(&self) -> DynamicObject {
        let ApiResource { api_version, kind, .. } = self.kind.resource();
        let data = serde_json::from_str(&self.text).expect("it was written as JSON");
        DynamicObject { types: Some(TypeMeta { api_version, kind }), metadata: self.metadata.clone(), data }
    }
}

impl Resource for WatchedServer {
    type DynamicType = ResourceKind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &ResourceKind) -> Cow<'_, str> {
        kind.name().into()
    }

    fn group(kind: &ResourceKind) -> Cow<'_, str> {
        kind.resource().group.into()
    }

    fn version(kind: &ResourceKind) -> Cow<'_, str> {
        kind.resource().version.into()
    }

    fn plural(kind: &ResourceKind) -> Cow<'_, str> {
        kind.resource().plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
