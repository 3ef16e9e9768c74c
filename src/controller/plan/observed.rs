//! What the workload round sees. Some reads depend on earlier ones, so it also says which are needed next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use kube::api::DynamicObject;

use super::approval::{self, Signatures};
use super::children::{Installation, Kind};
use super::diagnose;
use super::image::Image;
use super::pods::{Pods, Replica};
use super::problem::CRASHING;
use super::references::Referenced;
use super::revision_store::RevisionStore;
use super::rollout::{self, CandidatePods, PhaseClock, hiding, workload_digest};
use super::route::IngressNeeds;
use super::scaling::Demand;
use super::stand_in::{SleepClock, StandIn};
use crate::api::names::{self, StoredKind};
use crate::api::{Check, MCPServer, MCPServerSpec, Release, RolloutState, SleepState};
use crate::contract::{CheckResults, Signer, Toolset};

pub struct Observed<'a> {
    pub server: &'a MCPServer,
    pub installation: &'a Installation,
    pub signer: &'a Signer,
    /// As status has it, or as it was recovered.
    pub state: &'a RolloutState,
    pub pods: &'a Pods,
    /// Whether the retry annotation has a new value.
    pub is_retry: bool,

    pub children: Vec<ExistingChild>,
    pub revisions: RevisionStore,
    /// What the registry said of the spec's image, if it was asked.
    pub image: Option<Result<Image, String>>,
    pub signatures: Signatures,
    pub referenced: Referenced,
    /// The serving Deployment, if it was needed and exists.
    pub deployment: Option<DynamicObject>,
    /// Whether we have let go of its `replicas` already.
    pub has_handed_over: bool,
    /// Whether it was last seen unable to create a pod, as under a quota.
    pub is_pod_refused: bool,

    pub ingress: IngressNeeds,

    /// The name and the text of a package's lock that is not stored yet.
    pub lock: Option<(String, String)>,
    /// The digest of the tools in a catalogue that is not stored yet, and its file.
    pub catalogue: Option<(String, Vec<u8>)>,
    pub checked: Option<Checked>,
    /// The tools that a pod of the good release lists now.
    pub listed: Option<Arc<Toolset>>,
    /// Their text.
    pub listed_definitions: Option<Arc<str>>,
    /// The end of a crashing server's log, by the pod's name.
    pub logs: HashMap<String, String>,
    pub clock: Option<PhaseClock>,
    pub stand_in: StandIn,
    pub sleep_clock: SleepClock,
    /// That of the catalogue which was read for the coming sleep.
    pub catalogue_digest: Option<String>,
    pub demand: Demand,
}

/// An object that the watches know as the server's.
pub struct ExistingChild {
    pub kind: Kind,
    pub name: String,
    pub uid: Option<String>,
    /// Whether it is ours, and is not going already.
    pub is_deletable: bool,
    /// Whether it goes when this very server does.
    pub is_owned: bool,
    /// The digest of the package's lock, if it holds one.
    pub lock: Option<String>,
    /// The digest of the tools, if it holds the catalogue.
    pub tools: Option<String>,
}

/// How far the checks on the candidate's pod have come.
pub struct Checked {
    pub results: Option<CheckResults>,
    /// Whether their first run on this pod is still going.
    pub is_pending: bool,
}

impl<'a> Observed<'a> {
    /// With nothing read yet.
    pub fn new(
        server: &'a MCPServer,
        installation: &'a Installation,
        signer: &'a Signer,
        state: &'a RolloutState,
        pods: &'a Pods,
    ) -> Self {
        // A status that was lost has forgotten the annotation too.
        let is_retry = server
            .status
            .as_ref()
            .is_some_and(|it| it.rollout == *state && it.observed_retry != server.retry());
        Self {
            server,
            installation,
            signer,
            state,
            pods,
            is_retry,
            children: Vec::new(),
            revisions: RevisionStore::default(),
            image: None,
            signatures: Signatures::new(),
            lock: None,
            referenced: Referenced::new(),
            deployment: None,
            has_handed_over: false,
            is_pod_refused: false,
            ingress: IngressNeeds::default(),
            catalogue: None,
            checked: None,
            listed: None,
            listed_definitions: None,
            logs: HashMap::new(),
            clock: None,
            stand_in: StandIn::default(),
            sleep_clock: SleepClock::default(),
            catalogue_digest: None,
            demand: Demand::default(),
        }
    }

    /// The spec, with the runtime of its package filled in.
    pub fn written(&self) -> MCPServerSpec {
        self.installation.with_runtime(&self.server.spec)
    }

    pub fn written_digest(&self) -> String {
        workload_digest(&self.written())
    }

    pub fn has_child(&self, kind: Kind, name: &str) -> bool {
        self.children.iter().any(|child| child.kind == kind && child.name == name)
    }

    /// The stored content that the plans may read.
    pub fn revisions_needed(&self) -> Vec<(StoredKind, &'a str)> {
        let state = self.state;
        let written = state.written_as(&self.written_digest()).map(|revision| revision.number);
        let numbers =
            state.in_use().map(|it| it.revision).chain(written).chain(self.server.spec.rollout.pin_revision);
        let workloads =
            numbers.filter_map(|it| state.revision(it)).map(|it| (StoredKind::Workload, &*it.workload));
        let templates = state.in_use().map(|release| (StoredKind::Template, &*release.template));
        workloads
            .chain(templates)
            .chain(rollout::good_tools(state).map(|it| (StoredKind::Tools, it)))
            .collect()
    }

    /// The spec's revision, if it has one whose workload is at hand.
    pub fn registered(&self) -> Option<u32> {
        let revision = self.state.written_as(&self.written_digest())?;
        self.revisions.workload(&revision.workload).map(|_| revision.number)
    }

    pub fn needs_image(&self) -> bool {
        self.server.spec.has_container() && (self.is_retry || self.registered().is_none())
    }

    /// What the spec or its pin calls for, if that needs approval and is not what serves.
    pub(super) fn newly_wanted(&self) -> Option<MCPServerSpec> {
        if !self.installation.approval.is_on() {
            return None;
        }
        let stored = |number| self.revisions.workload_of(self.state, number);
        // A pin that is not stored may be the number that the spec is about to get.
        let wanted = match (self.server.spec.rollout.pin_revision.and_then(stored), &self.image) {
            (Some(pinned), _) => pinned,
            (None, Some(Ok(image))) => rollout::completed(self.written(), image),
            (None, _) => self.registered().and_then(stored).unwrap_or_else(|| self.written()),
        };
        self.good_workload().is_none_or(|good| good.workload() != wanted.workload()).then_some(wanted)
    }

    pub(super) fn good_workload(&self) -> Option<MCPServerSpec> {
        self.revisions.workload_of(self.state, self.state.good.as_ref()?.revision)
    }

    /// A workload as it is judged for approval: with the chart's runtime by name, if it was the operator that chose its digest.
    pub(super) fn to_approve(&self, workload: &MCPServerSpec) -> MCPServerSpec {
        let named = self.installation.with_only_runtime(workload);
        let wanted = (workload_digest(&named), workload_digest(workload));
        let fresh = self.image.iter().flatten().map(|image| {
            (self.written_digest(), workload_digest(&rollout::completed(self.written(), image)))
        });
        let stored = self.state.history.iter().map(|it| (it.written.clone(), it.workload.clone()));
        if fresh.chain(stored).any(|it| it == wanted) { named } else { workload.clone() }
    }

    /// The images whose signatures are needed, with the workload that has their pull Secrets.
    pub fn to_verify(&self) -> Option<(MCPServerSpec, Vec<String>)> {
        self.installation.approval.image_keys.as_ref()?;
        let workload = self.newly_wanted().or_else(|| self.good_workload())?;
        let mut images = approval::images(self.installation, &self.to_approve(&workload));
        images.retain(|image| image.contains('@'));
        Some((workload, images))
    }

    /// The workloads that may be called for, whose Secrets and ConfigMaps must therefore be read.
    pub fn workloads(&self) -> Vec<MCPServerSpec> {
        let pin = self.server.spec.rollout.pin_revision;
        let stored = pin.into_iter().chain(self.state.good.as_ref().map(|good| good.revision));
        let stored = stored.filter_map(|number| self.revisions.workload_of(self.state, number));
        let all = pin.is_none().then(|| self.written()).into_iter().chain(stored);
        all.map(|spec| MCPServerSpec { tls: self.server.spec.tls.clone(), ..spec }).collect()
    }

    /// To hand its `replicas` over, or because it may have the only copy of a template.
    pub fn needs_deployment(&self) -> bool {
        let is_lost =
            |release: &Release| self.revisions.text(StoredKind::Template, &release.template).is_none();
        (self.server.spec.hpa().is_some() && !self.has_handed_over) || self.state.in_use().any(is_lost)
    }

    /// The name of a release's package lock, if it has a package and that is not stored yet.
    pub(super) fn missing_lock(&self, state: &RolloutState, release: &Release) -> Option<String> {
        names::lock_of(self.server, state, release).filter(|name| !self.has_child(Kind::ConfigMap, name))
    }

    /// A pod that works, of a release whose lock is missing, and the name to store that under.
    pub fn to_lock(&self) -> Option<(&'a Replica, String)> {
        let tried =
            CandidatePods::of(self.server, self.state, self.pods).map(|it| (&it.candidate.release, it.own));
        let good = self.state.good.iter().map(|good| (good, self.pods.of(Some(good))));
        tried.into_iter().chain(good).find_map(|(release, own)| {
            let name = self.missing_lock(self.state, release)?;
            Some((own.into_iter().find(|it| it.is_ready() && it.package_lock().is_some())?, name))
        })
    }

    /// The candidate's pod that is ready for its checks, and those checks.
    pub fn to_check(&self) -> Option<(&'a Replica, Vec<Check>)> {
        let candidate = CandidatePods::of(self.server, self.state, self.pods)?;
        let is_unlocked = self.missing_lock(self.state, &candidate.candidate.release).is_some();
        // Its lock is stored first. An earlier release's installer makes none.
        let awaits_lock = |it: &Replica| is_unlocked && (it.report.is_none() || it.package_lock().is_some());
        let replica = candidate.to_check().filter(|it| !awaits_lock(it))?;
        Some((replica, rollout::gates_for(self.server, self.state, &self.written()).checks))
    }

    /// A pod of the good release whose tools are not stored, with their digest.
    pub fn to_list(&self) -> Option<(&'a Replica, &'a str)> {
        let recorded = rollout::good_tools(self.state);
        let lost = recorded.filter(|digest| self.revisions.text(StoredKind::Tools, digest).is_none());
        let is_needed = self.state.candidate.is_none() || recorded.is_none();
        rollout::reported_tools(self.state, self.pods)
            .find(|(_, digest)| Some(*digest) == lost)
            .or_else(|| hiding::newly_approved(self.server, self.state, self.pods))
            .or_else(|| rollout::other_tools(self.server, self.state, self.pods).filter(|_| is_needed))
    }

    /// How much longer the server must go unused before it may sleep. None if that is not known, or if it never may.
    pub(super) fn time_to_idle(&self) -> Option<Duration> {
        let (after, state) = (self.server.spec.sleep.as_ref()?.after.0, self.state);
        let good = state.good.as_ref().filter(|_| state.candidate.is_none() && !self.server.spec.disabled)?;
        // After a restart that failed, the pods that run are the only ones that are known to work.
        if state.rejected.iter().any(|it| it.release.revision == good.revision) {
            return None;
        }
        let idle = |pod: &Replica| {
            pod.activity().filter(|_| pod.is_ready() && pod.has_just_reported).map(|it| it.idle_ms)
        };
        let least = self.pods.serving.iter().map(idle).min()??;
        // One that has only just woken is not sent back to sleep by pods that never saw the call.
        let awake_for =
            if self.server.sleep_state() == SleepState::Awake { self.sleep_clock.age } else { after };
        Some(after.saturating_sub(awake_for.min(Duration::from_millis(least))))
    }

    /// Whether the server is awake, and has gone unused for long enough to sleep.
    pub fn is_drowsy(&self) -> bool {
        self.server.sleep_state() == SleepState::Awake && self.time_to_idle() == Some(Duration::ZERO)
    }

    /// A pod whose lists the stored catalogue should have and may not, with the digest of its tools.
    pub fn to_catalogue(&self) -> Option<(&'a Replica, &'a str)> {
        if self.is_drowsy() {
            let pod = self.pods.serving.first().filter(|_| self.catalogue_digest.is_none())?;
            return Some((pod, pod.tools().unwrap_or_default()));
        }
        let drifted = rollout::other_tools(self.server, self.state, self.pods);
        let any = drifted.or_else(|| rollout::reported_tools(self.state, self.pods).next());
        let wanted = if hiding::is_on(self.server) { any } else { self.drifted() };
        wanted.filter(|(_, digest)| Some(*digest) != self.catalogued_tools())
    }

    /// A pod whose tools have changed outside a rollout, with their digest.
    pub(super) fn drifted(&self) -> Option<(&'a Replica, &'a str)> {
        let is_settled = self.state.candidate.is_none() && rollout::good_tools(self.state).is_some();
        rollout::other_tools(self.server, self.state, self.pods).filter(|_| is_settled)
    }

    /// The text of the tools with this digest, if a pod has just given it.
    pub(super) fn definitions(&self, digest: &str) -> Option<&str> {
        let checked = self.checked.as_ref().and_then(|it| it.results.as_ref());
        let checked = checked.and_then(|it| it.tools.as_ref().zip(it.definitions.as_deref()));
        let listed = self.listed.as_deref().zip(self.listed_definitions.as_deref());
        checked.into_iter().chain(listed).find(|(tools, _)| tools.digest() == digest).map(|(_, text)| text)
    }

    /// The digest of the tools in the stored catalogue.
    pub(super) fn catalogued_tools(&self) -> Option<&str> {
        self.children.iter().find_map(|child| child.tools.as_deref())
    }

    /// The pod whose log may say why its server crashes.
    pub fn crashing(&self) -> Option<&'a Replica> {
        let (release, own) = match CandidatePods::of(self.server, self.state, self.pods) {
            Some(pods) => (&pods.candidate.release, pods.own),
            None => (self.state.good.as_ref()?, self.pods.of(self.state.good.as_ref())),
        };
        let (replica, problem) =
            diagnose::first(&self.revisions.workload_of(self.state, release.revision)?, &own)?;
        (problem.reason == CRASHING).then_some(replica)
    }

    pub fn log_of(&self, replica: &Replica) -> &str {
        self.logs.get(&replica.pod.name_any()).map_or("", String::as_str)
    }
}
