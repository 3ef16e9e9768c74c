//! A server's pods, each with its adapter's report.

use std::net::SocketAddr;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::children::{ADAPTER, ATTEMPT_ANNOTATION, SERVER, TEMPLATE_ANNOTATION};
use super::write::Write;
use crate::api::Release;
use crate::api::names::CANARY_ANNOTATION;
use crate::contract::{Activity, PEER_PORT, Report};

/// Changing any annotation makes the kubelet refresh a pod's mounts now, not within a minute.
pub const REFRESH_ANNOTATION: &str = "mcp-operator.dev/refresh";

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

impl Pods {
    /// The trial's pods, while they take real calls.
    pub fn canaries(&self) -> impl Iterator<Item = &Replica> {
        self.trial.iter().filter(|replica| replica.is_canary())
    }

    /// The serving pods of a release.
    pub fn of(&self, release: Option<&Release>) -> Vec<&Replica> {
        self.serving
            .iter()
            .filter(|replica| release.is_some_and(|it| replica.is_from(&it.template)))
            .collect()
    }
}

impl Replica {
    /// Whether it is ready, and did not answer the operator in this pass.
    pub fn is_silent(&self) -> bool {
        self.is_ready() && !self.has_just_reported
    }

    /// The digest of the versions that its installer installed.
    pub fn package_lock(&self) -> Option<&String> {
        self.report.as_ref()?.package_lock.as_ref()
    }

    /// Whether calls to it reach a server.
    pub fn is_ready(&self) -> bool {
        crate::readiness::is_ready(&self.pod) && !self.report.as_ref().is_some_and(|report| report.outage)
    }

    pub fn is_from(&self, template: &str) -> bool {
        self.pod.annotations().get(TEMPLATE_ANNOTATION).is_some_and(|digest| digest == template)
    }

    pub fn is_attempt(&self, attempt: &str) -> bool {
        self.pod.annotations().get(ATTEMPT_ANNOTATION).is_some_and(|own| own == attempt)
    }

    pub fn runs(&self, policy: &str) -> bool {
        self.report.as_ref().is_some_and(|report| report.policy.as_deref() == Some(policy))
    }

    /// The digest of the tools that it reports.
    pub fn tools(&self) -> Option<&str> {
        Some(self.report.as_ref()?.tools.as_ref()?.digest.as_str()).filter(|digest| !digest.is_empty())
    }

    pub fn hides_tools(&self) -> bool {
        self.report.iter().flat_map(|report| &report.tools).any(|tools| !tools.hidden.is_empty())
    }

    /// Why no node can take it.
    pub fn unschedulable(&self) -> Option<&str> {
        let conditions = self.pod.status.as_ref()?.conditions.as_ref()?;
        conditions.iter().find(|it| it.reason.as_deref() == Some("Unschedulable"))?.message.as_deref()
    }

    /// Init containers first.
    pub fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        crate::readiness::containers(&self.pod)
    }

    /// Whether the server's whole container was killed for that, as it is under cgroup v2.
    pub fn ran_out_of_memory(&self) -> bool {
        let states =
            self.containers().filter(|it| it.name == SERVER).flat_map(|it| [&it.state, &it.last_state]);
        states
            .flatten()
            .filter_map(|it| it.terminated.as_ref())
            .any(|it| it.reason.as_deref() == Some("OOMKilled"))
    }

    pub fn adapter_image(&self) -> Option<&String> {
        self.pod.spec.as_ref()?.containers.iter().find(|container| container.name == ADAPTER)?.image.as_ref()
    }

    pub fn adapter_address(&self) -> Option<SocketAddr> {
        let adapter = self.containers().find(|container| container.name == ADAPTER)?;
        adapter.state.as_ref()?.running.as_ref()?;
        self.address()
    }

    /// The same, whether or not the adapter runs yet.
    pub fn address(&self) -> Option<SocketAddr> {
        peer_address(&self.pod)
    }

    pub fn activity(&self) -> Option<Activity> {
        self.report.as_ref()?.activity
    }

    pub fn is_dozing(&self) -> bool {
        self.activity().is_some_and(|it| it.dozing)
    }

    pub fn is_canary(&self) -> bool {
        self.pod.annotations().contains_key(CANARY_ANNOTATION)
    }
}

pub fn peer_address(pod: &Pod) -> Option<SocketAddr> {
    Some(SocketAddr::new(pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()?, PEER_PORT))
}

/// Hurries the kubelet for each pod that does not run `policy`. Both are given by their digests.
pub fn refresh_mounts(pods: &Pods, policy: &str, keys: &str, now: Timestamp) -> Vec<Write> {
    let refresh = |replica: &Replica| {
        // The kubelet may have refreshed just before it saw the new ConfigMap, so an adapter that
        // still names an older policy gets another turn every two seconds.
        let has_policy = replica.report.as_ref().is_some_and(|report| report.policy.is_some());
        let value = format!("{policy}-{keys}-{}", if has_policy { now.as_second() / 2 } else { 0 });
        (replica.pod.annotations().get(REFRESH_ANNOTATION) != Some(&value)).then(|| Write::AnnotatePod {
            pod: replica.pod.name_any(),
            key: REFRESH_ANNOTATION,
            value,
        })
    };
    pods.serving
        .iter()
        .chain(pods.canaries())
        .filter(|it| it.adapter_address().is_some() && !it.runs(policy))
        .filter_map(refresh)
        .collect()
}
