//! A server's pods, their adapters' reports, and their logs.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::LogParams;
use tokio::time::timeout;

use crate::api::names::{ROLE_LABEL, TRIAL};
use crate::contract::{PeerTls, REPORT_PATH, Report};
use crate::controller::context::{Cache, Cluster};
use crate::controller::plan::children::SERVER;
use crate::controller::plan::{Pods, Replica};

const LOG_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_REPORT: usize = 1 << 20;
const REPORTS_AT_ONCE: usize = 16;

/// The pods that are neither going nor over, each with the last report that it gave.
pub(super) fn known(cluster: Cluster<'_>, cache: &Cache) -> Vec<Replica> {
    let is_over = |pod: &Pod| {
        pod.status.as_ref().is_some_and(|it| matches!(it.phase.as_deref(), Some("Failed" | "Succeeded")))
    };
    let replica = |pod: Arc<Pod>| Replica {
        report: pod.uid().and_then(|uid| cache.reports.get(&uid).cloned()),
        pod,
        has_just_reported: false,
    };
    let pods = cluster.context.pods.of(cluster.server).into_iter();
    pods.filter(|pod| pod.metadata.deletion_timestamp.is_none() && !is_over(pod)).map(replica).collect()
}

/// One slow answer must not turn a server unready, so an adapter that does not answer keeps its last report.
pub async fn pods(cluster: Cluster<'_>, cache: &mut Cache, tls: Option<&PeerTls>) -> Pods {
    let asking = Vec::from_iter(known(cluster, cache).into_iter().map(|replica| ask(replica, tls)));
    let replicas: Vec<_> = stream::iter(asking).buffered(REPORTS_AT_ONCE).collect().await;
    cache.reports = replicas.iter().filter_map(|it| Some((it.pod.uid()?, it.report.clone()?))).collect();
    let (trial, serving) = replicas
        .into_iter()
        .partition(|it| it.pod.labels().get(ROLE_LABEL).is_some_and(|role| role == TRIAL));
    Pods { serving, trial }
}

async fn ask(mut replica: Replica, tls: Option<&PeerTls>) -> Replica {
    if let (Some(tls), Some(address)) = (tls, replica.adapter_address()) {
        match tls.ask(address, REPORT_PATH, MAX_REPORT).await {
            Ok(sent) => {
                (replica.report, replica.has_just_reported) = (Some(Arc::new(Report::read(&sent))), true)
            }
            Err(error) => tracing::debug!(pod = replica.pod.name_any(), "no report: {error:#}"),
        }
    }
    replica
}

/// The end of the server's log. It may hold credentials, so it is searched and never shown.
pub(super) async fn log_tail(cluster: Cluster<'_>, replica: &Replica) -> String {
    let tail = LogParams {
        container: Some(SERVER.into()),
        tail_lines: Some(60),
        limit_bytes: Some(64 << 10),
        ..LogParams::default()
    };
    let (api, name) = (cluster.typed::<Pod>(), replica.pod.name_any());
    timeout(LOG_TIMEOUT, api.logs(&name, &tail)).await.ok().and_then(Result::ok).unwrap_or_default()
}
