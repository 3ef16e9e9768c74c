//! Reading what is: referenced objects, pods, and the adapters' reports.

use std::collections::{BTreeMap, HashMap, HashSet};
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
use super::children::{ADAPTER, ATTEMPT_ANNOTATION, Kind, SERVER, TEMPLATE_ANNOTATION};
use super::problem::{Problem, StepError};
use super::references::References;
use crate::api::names::{self, ROLE_LABEL, TRIAL};
use crate::api::{Check, MCPServer, MCPServerSpec};
use crate::contract::{
    CHECKS_TIME, CheckResults, EXAMINE_PATH, KeyPurpose, Keys, MAX_TOOLSET, PEER_PORT, PeerTls, REPORT_PATH,
    Report,
};

const LOG_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_REPORT: usize = 1 << 20;
const LISTING_TIME: Duration = Duration::from_secs(15);
const REPORTS_AT_ONCE: usize = 16;
/// Changing any annotation makes the kubelet refresh a pod's mounts now, not within a minute.
const REFRESH_ANNOTATION: &str = "mcp-operator.dev/refresh";

/// One pod that is not being deleted.
#[derive(Clone)]
pub struct Replica {
    pub pod: Arc<Pod>,
    /// The latest that its adapter gave.
    pub report: Option<Arc<Report>>,
    pub has_just_reported: bool,
}

/// A server's pods by name.
#[derive(Default)]
pub struct Pods {
    pub serving: Vec<Replica>,
    pub trial: Vec<Replica>,
}

impl Replica {
    pub fn is_ready(&self) -> bool {
        crate::readiness::is_ready(&self.pod)
    }

    pub fn is_from(&self, template: &str) -> bool {
        self.pod.annotations().get(TEMPLATE_ANNOTATION).is_some_and(|digest| digest == template)
    }

    pub fn is_attempt(&self, attempt: &str) -> bool {
        self.pod.annotations().get(ATTEMPT_ANNOTATION).is_some_and(|own| own == attempt)
    }

    /// Has the adapter run `checks` and list the tools. There is nothing to go by if it cannot.
    pub async fn examine(&self, tls: &PeerTls, checks: &[Check]) -> Option<CheckResults> {
        let examining = tls.post(
            self.adapter_address()?,
            EXAMINE_PATH,
            json!(checks).to_string().into(),
            2 * MAX_TOOLSET,
        );
        let examined = timeout(CHECKS_TIME + LISTING_TIME, examining).await.ok()?;
        examined
            .inspect_err(|error| tracing::warn!(pod = self.pod.name_any(), "cannot examine a pod: {error:#}"))
            .ok()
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

/// A keyed digest of what a workload reads from Secrets and ConfigMaps, and the first thing that it
/// needs and the namespace lacks. The objects are added to `seen`.
pub async fn references(
    context: &Context,
    server: &MCPServer,
    workload: &MCPServerSpec,
    keys: &Keys,
    seen: &mut HashSet<(Kind, String)>,
) -> Result<(String, Option<Problem>), StepError> {
    let (mut content, mut lack) = (Vec::new(), None);
    let namespace = server.namespace().unwrap_or_default();
    for ((kind, name), needs) in References::of(workload).0 {
        let api = Api::<DynamicObject>::namespaced_with(context.client.clone(), &namespace, &kind.resource());
        let object = if names::is_possible(&name) { api.get_opt(&name).await? } else { None };
        let entries = object.as_ref().map(|object| {
            let fields =
                ["data", "binaryData"].into_iter().filter_map(|field| object.data[field].as_object());
            fields.flatten().collect::<BTreeMap<_, _>>()
        });
        let present = entries.as_ref().map(|entries| entries.keys().map(|key| (*key).clone()).collect());
        let unmet = needs.unmet(kind, &name, present.as_ref());
        // Adding a key that must be there but does not count as read is a change too.
        content.extend(unmet.iter().map(|problem| json!(problem.reason)));
        lack = lack.or(unmet);
        content.push(json!(
            entries.map(|entries| Vec::from_iter(entries.into_iter().filter(|(key, _)| needs.reads(key))))
        ));
        seen.insert((kind, name));
    }
    let digest = if content.is_empty() {
        String::new()
    } else {
        keys.signer().digest(KeyPurpose::Content, json!(content).to_string().as_bytes())
    };
    Ok((digest, lack))
}

/// One slow answer must not turn a server unready, so an adapter that
/// does not answer keeps its entry in `reports`.
pub async fn pods(
    context: &Context,
    server: &MCPServer,
    tls: Option<&PeerTls>,
    reports: &mut HashMap<String, Arc<Report>>,
) -> Pods {
    let mut pods = context.pods.of(server);
    pods.retain(|pod| {
        let over = pod
            .status
            .as_ref()
            .is_some_and(|status| matches!(status.phase.as_deref(), Some("Failed" | "Succeeded")));
        pod.metadata.deletion_timestamp.is_none() && !over
    });
    let known = std::mem::take(reports);
    let asking = pods.into_iter().map(|pod| {
        let mut replica = Replica {
            report: pod.uid().and_then(|uid| known.get(&uid).cloned()),
            pod,
            has_just_reported: false,
        };
        async move {
            if let (Some(tls), Some(address)) = (tls, replica.adapter_address()) {
                match tls.ask(address, REPORT_PATH, MAX_REPORT).await {
                    Ok(report) => {
                        (replica.report, replica.has_just_reported) = (Some(Arc::new(report)), true)
                    }
                    Err(error) => tracing::debug!(pod = replica.pod.name_any(), "no report: {error:#}"),
                }
            }
            replica
        }
    });
    let replicas: Vec<_> = stream::iter(Vec::from_iter(asking)).buffered(REPORTS_AT_ONCE).collect().await;
    reports.extend(replicas.iter().filter_map(|replica| Some((replica.pod.uid()?, replica.report.clone()?))));
    let (trial, serving) = replicas
        .into_iter()
        .partition(|replica| replica.pod.labels().get(ROLE_LABEL).is_some_and(|role| role == TRIAL));
    Pods { serving, trial }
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
            if let Err(error) = pod_api(context, replica)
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
    let (api, name) = (pod_api(context, replica), replica.pod.name_any());
    timeout(LOG_TIMEOUT, api.logs(&name, &tail)).await.ok().and_then(Result::ok).unwrap_or_default()
}

fn pod_api(context: &Context, replica: &Replica) -> Api<Pod> {
    Api::namespaced(context.client.clone(), &replica.pod.namespace().unwrap_or_default())
}
