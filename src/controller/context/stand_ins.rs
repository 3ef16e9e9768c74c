//! Where a server's reconcile meets the task that tends its namespace's stand-in.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::contract::{Sleepers, Whereabouts};
use crate::controller::plan::{REFRESH_ANNOTATION, StandIn, StandInPod};
use crate::readiness::is_ready;

/// By namespace.
#[derive(Default)]
pub struct StandIns {
    links: Mutex<HashMap<String, Arc<StandInLink>>>,
    /// Those that no task has taken yet.
    new: Mutex<Vec<Arc<StandInLink>>>,
    opened: Notify,
}

#[derive(Default)]
pub struct StandInLink {
    pub namespace: String,
    /// What the stand-in is to know of each server.
    pub told: watch::Sender<BTreeMap<String, Whereabouts>>,
    pub seen: watch::Sender<Seen>,
    /// The set of servers that may sleep may have changed.
    pub outdated: Notify,
}

#[derive(Clone, Default)]
pub struct Seen {
    /// By name, once they are listed.
    pub pods: Option<BTreeMap<String, Arc<Pod>>>,
    /// The outcome of each pod's last poll.
    pub reports: BTreeMap<String, Option<Arc<Sleepers>>>,
    pub problem: Option<String>,
    /// The servers for which there is no seat, each with the cause.
    pub unseated: BTreeMap<String, String>,
}

impl StandIns {
    /// Has a task started for it, if there is none.
    pub fn open(&self, namespace: &str) -> Arc<StandInLink> {
        let new = || {
            let link = Arc::new(StandInLink { namespace: namespace.into(), ..StandInLink::default() });
            self.new.lock().push(link.clone());
            self.opened.notify_one();
            link
        };
        self.links.lock().entry(namespace.into()).or_insert_with(new).clone()
    }

    pub fn get(&self, namespace: &str) -> Option<Arc<StandInLink>> {
        self.links.lock().get(namespace).cloned()
    }

    pub fn close(&self, namespace: &str) {
        self.links.lock().remove(namespace);
    }

    pub async fn newly_opened(&self) -> Vec<Arc<StandInLink>> {
        self.opened.notified().await;
        std::mem::take(&mut self.new.lock())
    }
}

impl Seen {
    /// Whether every pod that could answer has been asked.
    pub fn is_settled(&self) -> bool {
        self.pods.as_ref().is_some_and(|all| {
            all.iter().all(|(name, pod)| !is_ready(pod) || self.reports.contains_key(name))
        })
    }

    /// With no policy filled in.
    pub fn of(&self, server: &str) -> StandIn {
        let pod = |(name, pod): (&String, &Arc<Pod>)| {
            Some(StandInPod {
                report: self.reports.get(name)?.as_ref()?.0.get(server)?.clone(),
                name: name.clone(),
                is_ready: is_ready(pod),
                refreshed: pod.annotations().get(REFRESH_ANNOTATION).cloned(),
            })
        };
        StandIn {
            pods: self.pods.iter().flatten().filter_map(pod).collect(),
            problem: self.unseated.get(server).or(self.problem.as_ref()).cloned(),
            policy: String::new(),
        }
    }
}
