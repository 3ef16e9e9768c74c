//! Writing a server's status.

use kube::api::{DynamicObject, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::controller::context::Cluster;
use crate::controller::plan::children::MANAGER;
use crate::controller::plan::problem::is_invalid;
use crate::merge;

/// Puts `status` in place of the one that `object` has. Says whether that made a new version.
pub async fn status(cluster: Cluster<'_>, object: &DynamicObject, status: &Value) -> kube::Result<bool> {
    match write(cluster, object, status).await {
        // The status was worked out from a stale copy.
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() || refusal.is_not_found() => Ok(false),
        written => Ok(written?.resource_version() != object.resource_version()),
    }
}

/// An apply cannot remove what a restore or a person wrote, and refuses a field that the CRD has just lost.
/// A merge patch can do both. It is only the second choice, since an apply cannot remove its fields either.
async fn write(cluster: Cluster<'_>, object: &DynamicObject, status: &Value) -> kube::Result<DynamicObject> {
    let (resource, name) = (cluster.server.resource_kind().resource(), object.name_any());
    let api = Api::<DynamicObject>::namespaced_with(
        cluster.context.client.clone(),
        &cluster.namespace(),
        &resource,
    );
    let update = |of: &DynamicObject, status: &Value| {
        let metadata = json!({"resourceVersion": of.resource_version()});
        json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "status": status})
    };
    let has_leftovers = |written: &DynamicObject| {
        written.data["status"]
            .as_object()
            .into_iter()
            .flatten()
            .any(|(member, _)| status.get(member).is_none())
    };
    let options = PatchParams::apply(MANAGER).force();
    let live = match api.patch_status(&name, &options, &Patch::Apply(update(object, status))).await {
        Ok(written) if has_leftovers(&written) => written,
        Err(kube::Error::Api(refusal)) if is_invalid(&refusal) => object.clone(),
        done => return done,
    };
    let patch = update(&live, &merge::patch(&live.data["status"], status));
    api.patch_status(&name, &PatchParams::default(), &Patch::Merge(patch)).await
}
