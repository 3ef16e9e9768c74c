//! The writes of a reconcile. What to write was decided by the plan.

mod apply;
mod events;
mod sleep;
mod stand_in;
mod status;

use std::time::Instant;

use anyhow::Result;
use apply::apply;
pub use events::announce;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use serde_json::json;
pub use sleep::{doze, rouse, tell_stand_in};
pub use stand_in::StandInWrites;
pub use status::status;

use super::context::{Cache, Cluster};
use super::plan::children::{self, Kind};
use super::plan::{PolicyPlan, Problem, Results, RouteStatus, StepError, WorkloadPlan, Write};
use crate::contract::Keys;

/// Holds `replicas` from when we let go of it until the autoscaler first writes it. A field that
/// nobody holds is reset to 1.
const HANDOVER_MANAGER: &str = "mcp-operator-handover";

/// Writes the `stored` keys again, or else new ones. Keys that the pods already have stay good if that
/// fails, and come with the problem.
pub async fn keys(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    stored: Option<Keys>,
) -> Result<(Keys, Option<Problem>), StepError> {
    let is_stored = stored.is_some();
    let keys = stored.map_or_else(Keys::generate, Ok)?;
    let written = apply(cluster, cache, &children::keys(cluster.server, &keys)).await;
    cache.keys = written.is_ok().then(|| keys.clone());
    match cache.failures.split(written, Instant::now())? {
        Err(problem) if !is_stored || !problem.is_from_the_api_server() => Err(problem.into()),
        written => Ok((keys, written.err())),
    }
}

pub async fn policy(cluster: Cluster<'_>, cache: &mut Cache, plan: &PolicyPlan) -> Result<(), StepError> {
    apply(cluster, cache, &plan.child).await?;
    cache.policy = Some(plan.text.clone());
    Ok(())
}

/// Writes that only hasten what would happen anyway.
pub async fn best_effort(cluster: Cluster<'_>, cache: &mut Cache, writes: &[Write]) {
    for write in writes {
        if let Err(error) = perform(cluster, cache, write).await {
            tracing::debug!(?error, "a write that can wait has failed");
        }
    }
}

pub async fn workload(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    plan: &WorkloadPlan,
    mut results: Results,
) -> Result<Results> {
    cache.applied.retain(|key, _| plan.keep.contains(key));
    cache.revisions = plan.revisions.clone();
    for write in &plan.writes {
        if results.allow(plan, write) {
            let written = perform(cluster, cache, write).await;
            if let Err(problem) = cache.failures.split(written, Instant::now())? {
                results.refuse(plan, write, problem);
            }
        }
    }
    let deployments = cache.applied.iter().filter(|((kind, _), _)| *kind == Kind::Deployment);
    results.deployments = deployments.map(|((_, name), last)| (name.clone(), last.status.clone())).collect();
    let is_ingress = cluster.server.spec.expose.as_ref().is_some_and(|it| it.ingress.is_some());
    let kind = if is_ingress { Kind::Ingress } else { Kind::HTTPRoute };
    if let Some(last) = cache.applied.get(&(kind, cluster.server.name_any())) {
        results.route = RouteStatus { generation: last.generation, status: last.status.clone() };
    }
    Ok(results)
}

async fn perform(cluster: Cluster<'_>, cache: &mut Cache, write: &Write) -> Result<(), StepError> {
    match write {
        Write::Apply(child) => apply(cluster, cache, child).await?,
        Write::Delete { kind, name, uid } => {
            let same_object = DeleteParams::background()
                .preconditions(Preconditions { uid: uid.clone(), resource_version: None });
            match cluster.api(*kind).delete(name, &same_object).await {
                Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => {}
                deleted => _ = deleted?,
            }
        }
        Write::HandOverReplicas { replicas, version } => {
            let held = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"resourceVersion": version}, "spec": {"replicas": replicas}});
            let options = PatchParams::apply(HANDOVER_MANAGER).force();
            cluster
                .api(Kind::Deployment)
                .patch(&cluster.server.name_any(), &options, &Patch::Apply(held))
                .await?;
        }
        Write::Adopt { kind, name } => {
            let owner = cluster.server.owner_reference();
            let patch = Patch::Merge(json!({"metadata": {"ownerReferences": [owner]}}));
            unless_gone(cluster.api(*kind).patch_metadata(name, &PatchParams::default(), &patch).await)?;
        }
        Write::AnnotatePod { pod, key, value } => {
            let patch = Patch::Merge(json!({"metadata": {"annotations": {*key: value}}}));
            unless_gone(cluster.typed::<Pod>().patch_metadata(pod, &PatchParams::default(), &patch).await)?;
        }
    }
    Ok(())
}

/// An object that went after it was observed needs no patch.
fn unless_gone<T>(patched: kube::Result<T>) -> kube::Result<()> {
    match patched {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        patched => patched.map(drop),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_patch_to_what_has_gone_may_fail() {
        let failed = |reason, code| {
            let status = kube::core::Status::failure("", reason).with_code(code);
            unless_gone::<()>(Err(kube::Error::Api(status.boxed()))).is_err()
        };
        assert_eq!([failed("NotFound", 404), failed("Forbidden", 403)], [false, true]);
    }
}
