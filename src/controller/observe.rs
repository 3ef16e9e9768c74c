//! Reading what is: referenced objects, pods, and the adapters' reports.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::api::{DynamicObject, LogParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::time::timeout;

use super::Context;
use super::children::{ADAPTER, SERVER, SERVER_LABEL, TEMPLATE_ANNOTATION};
use super::problem::Setback;
use super::references::References;
use crate::api::MCPServer;
use crate::contract::{PEER_PORT, PeerTls, REPORT_PATH, Report};

const LOG_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_REPORT: usize = 1 << 20;
const REPORTS_AT_ONCE: usize = 16;
/// Changing any annotation makes the kubelet refresh a pod's mounts now, not within a minute.
const REFRESH_ANNOTATION: &str = "mcp-operator.dev/refresh";

/// One pod that is not being deleted.
#[derive(Clone)]
pub struct Replica {
    pub pod: Arc<Pod>,
    /// The latest that its adapter gave.
    pub report: Option<Arc<Report>>,
}

impl Replica {
    pub fn is_ready(&self) -> bool {
        let mut conditions = self.pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
    }

    pub fn is_from(&self, template: &str) -> bool {
        self.pod.annotations().get(TEMPLATE_ANNOTATION).is_some_and(|digest| digest == template)
    }

    pub fn runs(&self, policy: &str) -> bool {
        self.report.as_ref().is_some_and(|report| report.policy.as_deref() == Some(policy))
    }

    /// Init containers first.
    pub fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        let lists = self
            .pod
            .status
            .iter()
            .flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
        lists.flatten().flatten()
    }

    fn adapter_address(&self) -> Option<SocketAddr> {
        let adapter = self.containers().find(|container| container.name == ADAPTER)?;
        adapter.state.as_ref()?.running.as_ref()?;
        Some(SocketAddr::new(self.pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()?, PEER_PORT))
    }
}

/// Fails with the first Secret, ConfigMap or key that the spec needs and the namespace lacks.
pub async fn check_references(context: &Context, server: &MCPServer) -> Result<(), Setback> {
    let namespace = server.namespace().unwrap_or_default();
    for ((kind, name), needs) in References::of(&server.spec).0 {
        let api = Api::<DynamicObject>::namespaced_with(context.client.clone(), &namespace, &kind.resource());
        // The name becomes part of a URL, and no object can have one with other characters.
        let possible = name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
        let object = if possible { api.get_opt(&name).await? } else { None };
        let keys = object.map(|object| {
            let entries =
                ["data", "binaryData"].into_iter().filter_map(|field| object.data[field].as_object());
            entries.flat_map(|entries| entries.keys().cloned()).collect::<BTreeSet<_>>()
        });
        needs.unmet(kind, &name, keys.as_ref()).map_or(Ok(()), Err)?;
    }
    Ok(())
}

/// The server's pods by name. One slow answer must not turn a server unready, so an adapter that
/// does not answer keeps its entry in `reports`.
pub async fn replicas(
    context: &Context,
    server: &MCPServer,
    tls: Option<&PeerTls>,
    reports: &mut HashMap<String, Arc<Report>>,
) -> Vec<Replica> {
    let mut pods = context.pods.state();
    pods.retain(|pod| {
        let over = pod
            .status
            .as_ref()
            .is_some_and(|status| matches!(status.phase.as_deref(), Some("Failed" | "Succeeded")));
        pod.metadata.namespace == server.metadata.namespace
            && pod.labels().get(SERVER_LABEL) == server.metadata.name.as_ref()
            && pod.metadata.deletion_timestamp.is_none()
            && !over
    });
    pods.sort_by_key(|pod| pod.name_any());
    let known = std::mem::take(reports);
    let asking = pods.into_iter().map(|pod| {
        let mut replica = Replica { report: pod.uid().and_then(|uid| known.get(&uid).cloned()), pod };
        async move {
            if let (Some(tls), Some(address)) = (tls, replica.adapter_address()) {
                match tls.get(address, REPORT_PATH, MAX_REPORT).await {
                    Ok(report) => replica.report = Some(Arc::new(report)),
                    Err(error) => tracing::debug!(pod = replica.pod.name_any(), "no report: {error:#}"),
                }
            }
            replica
        }
    });
    let replicas: Vec<_> = stream::iter(Vec::from_iter(asking)).buffered(REPORTS_AT_ONCE).collect().await;
    reports.extend(replicas.iter().filter_map(|replica| Some((replica.pod.uid()?, replica.report.clone()?))));
    replicas
}

/// Hurries the kubelet for each pod that does not run `policy`.
pub async fn refresh_mounts(context: &Context, replicas: &[Replica], policy: &str, keys: &str) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    for replica in
        replicas.iter().filter(|replica| replica.adapter_address().is_some() && !replica.runs(policy))
    {
        // The kubelet may have refreshed just before it saw the new ConfigMap, so an adapter that
        // still names an older policy gets another turn every two seconds.
        let turn = replica.report.as_ref().filter(|report| report.policy.is_some()).map_or(0, |_| now / 2);
        let value = format!("{policy}-{keys}-{turn}");
        if replica.pod.annotations().get(REFRESH_ANNOTATION) != Some(&value) {
            let patch = Patch::Merge(json!({"metadata": {"annotations": {REFRESH_ANNOTATION: value}}}));
            if let Err(error) = pods(context, replica)
                .patch_metadata(&replica.pod.name_any(), &PatchParams::default(), &patch)
                .await
            {
                tracing::debug!(%error, "cannot annotate a pod");
            }
        }
    }
}

/// The end of the server's log. It may hold credentials, so it is searched and never shown.
pub async fn log_tail(context: &Context, replica: &Replica) -> String {
    let tail = LogParams {
        container: Some(SERVER.into()),
        tail_lines: Some(60),
        limit_bytes: Some(64 << 10),
        ..LogParams::default()
    };
    let (api, name) = (pods(context, replica), replica.pod.name_any());
    timeout(LOG_TIMEOUT, api.logs(&name, &tail)).await.ok().and_then(Result::ok).unwrap_or_default()
}

fn pods(context: &Context, replica: &Replica) -> Api<Pod> {
    Api::namespaced(context.client.clone(), &replica.pod.namespace().unwrap_or_default())
}
