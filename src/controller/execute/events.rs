//! Recording Events.
//!
//! kube's `Recorder` is not used: it merges Events of one reason, and keeps only the first one's text.

use std::time::Duration;

use k8s_openapi::api::events::v1::Event;
use kube::api::PostParams;
use kube::core::Status;
use kube::{Api, ResourceExt};
use tokio::time::timeout;

use crate::api::MCPServer;
use crate::controller::context::Cluster;

/// Events may have a store of their own, whose outage must not stop a rollout.
const EVENTS_TIMEOUT: Duration = Duration::from_secs(10);

/// Call it before the status is written. A reconcile that is cut off in between is then repeated and loses nothing.
pub async fn announce(cluster: Cluster<'_>, events: &[Event]) {
    let api = cluster.typed();
    let all = async {
        for event in events {
            record(&api, cluster.server, event).await;
        }
    };
    if timeout(EVENTS_TIMEOUT, all).await.is_err() {
        tracing::warn!("cannot record an Event: the API server does not answer");
    }
}

async fn record(api: &Api<Event>, server: &MCPServer, event: &Event) {
    match api.create(&PostParams::default(), event).await {
        Err(kube::Error::Api(refusal)) if refusal.is_already_exists() || is_terminating(&refusal) => return,
        Err(error) => tracing::warn!(%error, "cannot record an Event"),
        Ok(_) => {}
    }
    let note = event.note.as_deref().unwrap_or_default();
    tracing::info!(
        namespace = server.namespace(),
        server = server.name_any(),
        reason = event.reason,
        "{note}"
    );
}

fn is_terminating(refusal: &Status) -> bool {
    refusal.details.iter().flat_map(|it| &it.causes).any(|cause| cause.reason == "NamespaceTerminating")
}
