//! Making a server's children what they should be, and nothing that is not ours.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::children::{Child, Kind, MANAGED_BY_LABEL, MANAGER};
use super::pass::Pass;
use super::problem::{Problem, StepError};
use crate::api::names::SERVER_LABEL;
use crate::contract::digest;
use crate::merge::merged;

/// The last write of one child.
pub struct Applied {
    /// The digest of what was sent.
    wanted: String,
    version: Option<String>,
    /// Null while it describes an older spec.
    pub status: Value,
    /// Of a Deployment: whether we set `replicas`, and what it came to.
    pub set_replicas: bool,
    pub replicas: i64,
}

impl Pass<'_> {
    /// Makes no request while neither the target nor the object has changed since the last time.
    pub async fn apply(&mut self, child: &Child) -> Result<(), StepError> {
        match self.write(child).await {
            Err(StepError::Transient(error))
                if child.kind == Kind::HTTPRoute
                    && matches!(error.downcast_ref(), Some(kube::Error::Api(it)) if it.code == 404) =>
            {
                let message = "This cluster has no Gateway API, so spec.expose.parentRefs has no effect: install its CRDs, or use spec.expose.ingress";
                Err(Problem::new("GatewayApiMissing", message).into())
            }
            written => written,
        }
    }

    async fn write(&mut self, child: &Child) -> Result<(), StepError> {
        let (key, wanted) = ((child.kind, child.name.clone()), digest(child.object.to_string().as_bytes()));
        let watched = self.watched(child.kind, &child.name).and_then(|object| object.resource_version());
        if self
            .memory
            .applied
            .get(&key)
            .is_some_and(|applied| applied.wanted == wanted && applied.version == watched)
        {
            return Ok(());
        }
        let api = self.api(child.kind);
        if let Some(existing) = api.get_metadata_opt(&child.name).await? {
            self.check_ours(child.kind, &existing.metadata)?;
            if child.kind == Kind::ControllerRevision {
                // It cannot be changed, and only the watch has yet to see it.
                return Ok(());
            }
            if let Some(managers) = reclaimed(existing.managed_fields()) {
                let patch = json!({"metadata": {"resourceVersion": existing.resource_version(), "managedFields": managers}});
                api.patch_metadata(&child.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
            }
        }
        let mut live = api
            .patch(&child.name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(&child.object))
            .await?;
        let (set_replicas, replicas) = (
            !child.object["spec"]["replicas"].is_null(),
            live.data["spec"]["replicas"].as_i64().unwrap_or(0),
        );
        let generation = live.metadata.generation;
        let status =
            live.data.get_mut("status").filter(|status| status["observedGeneration"].as_i64() == generation);
        let status = status.map(Value::take).unwrap_or_default();
        self.memory.applied.insert(
            key,
            Arc::new(Applied { wanted, version: live.resource_version(), status, set_replicas, replicas }),
        );
        Ok(())
    }

    /// Deletes the children that are no longer called for.
    pub async fn remove_all_but(&mut self, keep: &HashSet<(Kind, String)>) -> Result<(), StepError> {
        let server = self.server.name_any();
        for kind in Kind::ALL {
            let mut unwanted = self.context.children[&kind].of(self.server);
            unwanted.retain(|object| {
                object.metadata.deletion_timestamp.is_none()
                    && is_ours(&server, &object.metadata)
                    && !keep.contains(&(kind, object.name_any()))
            });
            for object in unwanted {
                let same_object = DeleteParams::background()
                    .preconditions(Preconditions { uid: object.uid(), resource_version: None });
                match self.api(kind).delete(&object.name_any(), &same_object).await {
                    Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => {}
                    deleted => _ = deleted?,
                }
            }
        }
        self.memory.applied.retain(|key, _| keep.contains(key));
        self.memory.archive.retain(|name, _| keep.contains(&(Kind::ControllerRevision, name.clone())));
        Ok(())
    }

    pub fn is_watched(&self, kind: Kind, name: &str) -> bool {
        self.watched(kind, name).is_some()
    }

    pub fn check_ours(&self, kind: Kind, existing: &ObjectMeta) -> Result<(), Problem> {
        if is_ours(&self.server.name_any(), existing) {
            return Ok(());
        }
        let name = existing.name.as_deref().unwrap_or_default();
        Err(Problem::new(
            "NameTaken",
            format!(
                "A {kind:?} named {name:?} exists and is not this server's: delete it, or rename the MCPServer"
            ),
        ))
    }

    fn watched(&self, kind: Kind, name: &str) -> Option<Arc<super::Metadata>> {
        self.context.children[&kind].get(&self.server.namespace()?, name)
    }

    pub fn api(&self, kind: Kind) -> Api<DynamicObject> {
        Api::namespaced_with(
            self.context.client.clone(),
            &self.server.namespace().unwrap_or_default(),
            &kind.resource(),
        )
    }
}

/// UIDs are not compared, so that a server restored from a backup finds its children and keys again.
fn is_ours(server: &str, object: &ObjectMeta) -> bool {
    let label = |key| object.labels.as_ref()?.get(key).map(String::as_str);
    match object.owner_references.iter().flatten().find(|owner| owner.controller == Some(true)) {
        Some(owner) => owner.api_version.starts_with("mcp-operator.dev/") && owner.name == server,
        None => label(MANAGED_BY_LABEL) == Some(MANAGER) && label(SERVER_LABEL) == Some(server),
    }
}

/// An apply leaves alone the fields that others added. This makes us the manager of the content
/// that people added with kubectl, so that the next apply removes it. Their labels and annotations,
/// `kubectl rollout restart`, and the fields of other controllers all stay.
fn reclaimed(managers: &[ManagedFieldsEntry]) -> Option<Vec<ManagedFieldsEntry>> {
    let mut managers = managers.to_vec();
    let mut taken = Value::Null;
    for entry in &mut managers {
        let by_hand = entry
            .manager
            .as_deref()
            .is_some_and(|name| name.starts_with("kubectl") && name != "kubectl-rollout");
        if let Some(fields) =
            entry.fields_v1.as_mut().and_then(|fields| fields.0.as_object_mut()).filter(|_| by_hand)
        {
            for part in ["f:spec", "f:data"] {
                taken = merged(
                    taken,
                    fields.remove(part).map(|fields| json!({part: fields})).unwrap_or_default(),
                );
            }
        }
    }
    // Taken and then left out under an autoscaler, it would be reset to 1.
    taken.get_mut("f:spec").and_then(Value::as_object_mut).map(|spec| spec.remove("f:replicas"));
    let ours =
        managers.iter_mut().find(|entry| entry.manager.as_deref() == Some(MANAGER) && !taken.is_null())?;
    let fields = &mut ours.fields_v1.get_or_insert_default().0;
    *fields = merged(fields.take(), taken);
    Some(managers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_ours_by_its_controller_or_else_by_its_labels() {
        let labels = json!({MANAGED_BY_LABEL: MANAGER, SERVER_LABEL: "a"});
        let owner = |group: &str, name: &str| json!([{"apiVersion": format!("{group}/v1"), "kind": "K", "name": name, "uid": "u", "controller": true}]);
        for (metadata, ours) in [
            (json!({}), false),
            (json!({"labels": labels}), true),
            (json!({"labels": {SERVER_LABEL: "a"}}), false),
            (json!({"ownerReferences": owner("mcp-operator.dev", "a")}), true),
            (json!({"ownerReferences": owner("mcp-operator.dev", "b"), "labels": labels}), false),
            (json!({"ownerReferences": owner("example.com", "a"), "labels": labels}), false),
        ] {
            assert_eq!(is_ours("a", &serde_json::from_value(metadata.clone()).unwrap()), ours, "{metadata}");
        }
    }
}
