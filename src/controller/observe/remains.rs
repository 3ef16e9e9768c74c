//! What is left of a server that has no rollout's state in its status.

use kube::ResourceExt;
use kube::api::{DynamicObject, ListParams};

use crate::api::names::{self, SERVER_LABEL};
use crate::controller::context::Cluster;
use crate::controller::plan::children::{self, Kind, ROLLOUT_FILE};
use crate::controller::plan::{Remains, StoredRevision};

/// Asks the API server, since a watch may not have seen yet what a restore has just put back.
pub async fn remains(cluster: Cluster<'_>) -> kube::Result<Remains> {
    let (server, name) = (cluster.server, cluster.server.name_any());
    let is_ours = |object: &DynamicObject| {
        children::is_ours(server.resource_kind(), &server.name_any(), &object.metadata)
    };
    let deployment = cluster.api(Kind::Deployment).get_opt(&name).await?.filter(is_ours);
    let copy = cluster.api(Kind::ConfigMap).get_opt(&names::rollout(server)).await?.filter(is_ours);
    if deployment.is_none()
        && cluster.context.children[&Kind::ControllerRevision].of(server).is_empty()
        && copy.is_none()
    {
        return Ok(Remains::default());
    }
    let labelled = ListParams::default().labels(&format!("{SERVER_LABEL}={name}"));
    let listed = cluster.api(Kind::ControllerRevision).list(&labelled).await?;
    let stored = |object: DynamicObject| {
        Some(StoredRevision {
            kind: names::stored_kind(server, &object.name_any())?,
            number: object.data["revision"].as_u64()?.try_into().ok()?,
            text: object.data["data"]["json"].as_str()?.into(),
        })
    };
    Ok(Remains {
        copy: copy.and_then(|it| it.data["data"][ROLLOUT_FILE].as_str().map(String::from)),
        approved: Default::default(),
        template: deployment.map(|mut it| it.data["spec"]["template"].take()),
        stored: listed.into_iter().filter(is_ours).filter_map(stored).collect(),
    })
}
