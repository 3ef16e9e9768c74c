//! Who sets the Deployment's `replicas`: the spec, or an autoscaler.

use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::children::Kind;
use super::pass::Pass;
use super::problem::StepError;

/// Holds `replicas` from when we let go of it until the autoscaler first writes it. A field that
/// nobody holds is reset to 1.
const HANDOVER_MANAGER: &str = "mcp-operator-handover";

impl Pass<'_> {
    /// None once the field is the autoscaler's.
    pub async fn replicas_to_apply(&mut self) -> Result<Option<i32>, StepError> {
        let name = self.server.name_any();
        let Some(autoscaling) = self.server.spec.active_autoscaling() else {
            return Ok(Some(self.server.spec.replicas));
        };
        let last = self.memory.applied.get(&(Kind::Deployment, name.clone()));
        // An autoscaler leaves a Deployment at zero alone.
        if last.is_some_and(|last| !last.set_replicas && last.replicas > 0)
            && self.is_watched(Kind::Deployment, &name)
        {
            return Ok(None);
        }
        let api = self.api(Kind::Deployment);
        let Some(live) = api.get_opt(&name).await? else { return Ok(Some(autoscaling.min_replicas)) };
        self.check_ours(Kind::Deployment, &live.metadata)?;
        let replicas =
            live.data["spec"]["replicas"].as_i64().unwrap_or(0).max(autoscaling.min_replicas.into());
        let held = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"resourceVersion": live.resource_version()}, "spec": {"replicas": replicas}});
        api.patch(&name, &PatchParams::apply(HANDOVER_MANAGER).force(), &Patch::Apply(held)).await?;
        Ok(None)
    }

    /// How many pods should be ready for the server to count as whole. While an autoscaler adds
    /// pods, those that it has are enough.
    pub fn desired_replicas(&self) -> usize {
        let spec = &self.server.spec;
        spec.active_autoscaling()
            .map_or(spec.replicas, |autoscaling| autoscaling.min_replicas)
            .try_into()
            .unwrap_or(0)
    }
}
