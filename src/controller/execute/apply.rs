//! Making one child what it should be, unless it is someone else's.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::contract::digest;
use crate::controller::context::{Applied, Cache, Cluster};
use crate::controller::plan::children::{self, Child, Kind, MANAGER};
use crate::controller::plan::{Problem, StepError};
use crate::merge::merged;

/// Makes no request while neither the child nor the live object has changed since the last time.
pub async fn apply(cluster: Cluster<'_>, cache: &mut Cache, child: &Child) -> Result<(), StepError> {
    let wanted = digest(child.object.to_string().as_bytes());
    if cluster.last_write(cache, child.kind, &child.name).is_some_and(|last| last.wanted == wanted) {
        return Ok(());
    }
    let api = cluster.api(child.kind);
    if let Some(existing) = api.get_metadata_opt(&child.name).await? {
        children::check_ours(cluster.server, child.kind, &existing.metadata)?;
        if child.kind == Kind::ControllerRevision {
            // It cannot be changed, and only the watch has yet to see it.
            return Ok(());
        }
        if let Some(managers) = reclaimed(existing.managed_fields()) {
            let patch = json!({"metadata": {"resourceVersion": existing.resource_version(), "managedFields": managers}});
            api.patch_metadata(&child.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        }
    }
    let options = PatchParams::apply(MANAGER).force();
    let mut live = match api.patch(&child.name, &options, &Patch::Apply(&child.object)).await {
        Err(kube::Error::Api(refusal)) if child.kind == Kind::HTTPRoute && refusal.code == 404 => {
            let message = "This cluster has no Gateway API, so spec.expose.parentRefs has no effect: install its CRDs, or use spec.expose.ingress";
            return Err(Problem::new("GatewayApiMissing", message).into());
        }
        written => written?,
    };
    let generation = live.metadata.generation;
    let status = live
        .data
        .get_mut("status")
        .filter(|status| status["observedGeneration"].as_i64().is_none_or(|seen| Some(seen) == generation));
    let applied = Applied {
        wanted,
        generation,
        status: status.map(Value::take).unwrap_or_default(),
        version: live.resource_version(),
        set_replicas: !child.object["spec"]["replicas"].is_null(),
        replicas: live.data["spec"]["replicas"].as_i64().unwrap_or(0),
    };
    cache.applied.insert((child.kind, child.name.clone()), Arc::new(applied));
    Ok(())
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
