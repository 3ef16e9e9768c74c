//! The versions that a package's first pod installed, which every later pod of that revision installs too.
//!
//! They are kept in a ConfigMap that the pod template names from the start, so storing them restarts nothing.

use kube::ResourceExt;

use super::observed::Observed;
use crate::api::{MCPServer, MCPServerSpec, Phase, Release, RolloutState, names};

/// The server with one replica, while a revision that is tried in place has no lock for others to follow.
pub fn first_pod_alone(observed: &Observed, state: &RolloutState, deployed: &Release) -> Option<MCPServer> {
    let server = observed.server;
    let is_tried = state.good.is_none()
        || state.candidate.as_ref().is_some_and(|it| it.phase == Phase::Trial && it.release == *deployed);
    observed.missing_lock(state, deployed).filter(|_| is_tried && server.spec.replicas > 0)?;
    Some(MCPServer {
        spec: MCPServerSpec { replicas: 1, autoscaling: None, ..server.spec.clone() },
        ..server.clone()
    })
}

/// Versions that were rejected go, so that a retry resolves anew. A first revision is never rejected, and keeps its own.
pub fn kept(observed: &Observed, state: &RolloutState) -> impl Iterator<Item = String> {
    let is_used = |number| state.in_use().any(|used| used.revision == number);
    let failed = failed_first_lock(observed, state);
    let needed = state
        .history
        .iter()
        .filter(move |it| (it.has_passed || is_used(it.number)) && Some(it.number) != failed);
    needed.filter_map(|it| Some(names::lock(observed.server, it.number, it.package.as_ref()?)))
}

/// The good revision, if it passed under a release that made no locks, and the trial that made its first has failed.
fn failed_first_lock(observed: &Observed, state: &RolloutState) -> Option<u32> {
    let good = state.good.as_ref().filter(|_| state.candidate.is_none())?;
    let reporting = Vec::from_iter(observed.pods.of(Some(good)).into_iter().filter(|it| it.report.is_some()));
    let runs_unlocked = !reporting.is_empty() && reporting.iter().all(|it| it.package_lock().is_none());
    (runs_unlocked && state.rejected.iter().any(|it| it.release.revision == good.revision))
        .then_some(good.revision)
}

/// A warning about a serving pod that started while the lock could not be read.
pub fn mismatch(observed: &Observed) -> Option<String> {
    let good = observed.state.good.as_ref()?;
    let name = names::lock_of(observed.server, observed.state, good)?;
    let stored = observed.children.iter().find(|child| child.name == name)?.lock.as_ref()?;
    let odd = observed
        .pods
        .of(Some(good))
        .into_iter()
        .find(|it| it.package_lock().is_some_and(|own| own != stored))?;
    Some(format!(
        "Pod {} may have installed other versions than its revision passed with: delete it",
        odd.pod.name_any()
    ))
}
