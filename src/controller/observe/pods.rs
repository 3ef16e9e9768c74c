//! A server's pods, their adapters' reports, and their logs.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::LogParams;
use tokio::time::timeout;

use crate::api::names::{ROLE_LABEL, TRIAL};
use crate::contract::{
    CATALOGUE_PATH, CATALOGUE_TIME, Catalogue, LOCK_PATH, MAX_CATALOGUE, MAX_LOCK, PeerTls, REPORT_PATH,
    Report, SIBLINGS_TRIED, TooLarge,
};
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
    let all = known(cluster, cache);
    let asking = Vec::from_iter(all.iter().map(|replica| ask(replica.clone(), siblings(replica, &all), tls)));
    let replicas: Vec<_> = stream::iter(asking).buffered(REPORTS_AT_ONCE).collect().await;
    cache.reports = replicas.iter().filter_map(|it| Some((it.pod.uid()?, it.report.clone()?))).collect();
    let (trial, serving) = replicas.into_iter().partition(is_trial);
    Pods { serving, trial }
}

pub(super) fn is_trial(replica: &Replica) -> bool {
    replica.pod.labels().get(ROLE_LABEL).is_some_and(|role| role == TRIAL)
}

/// Some of those that a replica should be able to reach.
fn siblings(replica: &Replica, all: &[Replica]) -> String {
    let serves = |it: &Replica| it.is_ready() && !is_trial(it);
    let others = all.iter().filter(|it| serves(replica) && serves(it) && it.pod.uid() != replica.pod.uid());
    Vec::from_iter(others.filter_map(|it| Some(it.adapter_address()?.ip().to_string())).take(SIBLINGS_TRIED))
        .join(",")
}

async fn ask(mut replica: Replica, siblings: String, tls: Option<&PeerTls>) -> Replica {
    if let (Some(tls), Some(address)) = (tls, replica.adapter_address()) {
        match tls.ask(address, &format!("{REPORT_PATH}?{siblings}"), MAX_REPORT).await {
            Ok(sent) => {
                (replica.report, replica.has_just_reported) = (Some(Arc::new(Report::read(&sent))), true)
            }
            Err(error) => tracing::debug!(pod = replica.pod.name_any(), "no report: {error:#}"),
        }
    }
    replica
}

/// One that is too large to take counts as having no list that fits.
pub(super) async fn catalogue(replica: &Replica, tls: &PeerTls) -> Option<Catalogue> {
    let asked = tls.post(replica.adapter_address()?, CATALOGUE_PATH, Bytes::new(), MAX_CATALOGUE);
    match timeout(2 * CATALOGUE_TIME, asked).await.ok()? {
        Ok(catalogue) => catalogue,
        Err(error) => error.is::<TooLarge>().then(Catalogue::default),
    }
}

pub(super) async fn package_lock(replica: &Replica, tls: &PeerTls) -> Option<String> {
    let asked = tls.ask(replica.adapter_address()?, LOCK_PATH, 2 * MAX_LOCK).await;
    asked
        .inspect_err(|error| {
            tracing::warn!(pod = replica.pod.name_any(), "cannot read a package's lock: {error:#}")
        })
        .ok()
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
