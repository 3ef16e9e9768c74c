//! The writes that make the children match the rollout's state as it is recorded.

use std::collections::{BTreeMap, HashSet};

use kube::ResourceExt;
use serde_json::Value;

use super::children::{self, Child, Kind, Schemes};
use super::observed::Observed;
use super::problem::Problem;
use super::references::References;
use super::revision_store::RevisionStore;
use super::rollout::{self, CandidatePods, Target, Targets, canary, hiding};
use super::sleep::{self, SleepPlan};
use super::write::Write;
use super::{approval, package_lock, scaling};
use crate::api::names::{self, StoredKind};
use crate::api::{MCPServer, MCPServerSpec, Phase, Release, RolloutState};
use crate::contract::Toolset;

pub struct WorkloadPlan {
    /// In the order in which they are made.
    pub writes: Vec<Write>,
    /// The children that are to exist.
    pub keep: HashSet<(Kind, String)>,
    pub revisions: RevisionStore,
    pub sleep: SleepPlan,
    /// The number that `targetCallsInFlight` calls for.
    pub(super) desired_replicas: Option<i32>,
    /// The recorded state, with the spec's revision in its history.
    pub(super) state: RolloutState,
    pub(super) targets: Targets,
    /// Why the spec's own revision, or the pinned one, is not a target.
    pub(super) unmet: Option<Problem>,
    pub(super) schemes: Schemes,
    /// The Deployment that carries the candidate, and whether that is the trial's.
    pub(super) carrier: Option<(String, bool)>,
    /// The ControllerRevisions and the lock of the release that is, or is next to be, tried.
    pub(super) record: Vec<String>,
}

pub fn workload(observed: &Observed) -> Result<WorkloadPlan, Problem> {
    let server = observed.server;
    let (mut state, mut revisions) = (observed.state.clone(), observed.revisions.clone());
    let (own, pin) = match observed.newly_wanted().map_or(Ok(()), |it| approve(observed, &it)) {
        Ok(()) => {
            let (written, known) = (observed.written(), observed.registered());
            let own = rollout::register(written, known, observed.image.as_ref(), &mut state, &mut revisions);
            (own, server.spec.rollout.pin_revision)
        }
        Err(refusal) => {
            // It may have been recorded before approval was asked for.
            state
                .candidate
                .take_if(|it| state.good.as_ref().is_some_and(|good| good.revision != it.release.revision));
            (Err(refusal), None)
        }
    };
    if let Some(pods) = CandidatePods::of(server, observed.state, observed.pods) {
        rollout::pin_to_pulled(pods.candidate, &pods.own, &mut state, &mut revisions);
    }
    let (targets, unmet) =
        rollout::targets(server, &state, own, pin, |it| target(observed, &state, it, &mut revisions))?;
    replace_lost(observed, &mut state, &targets, &revisions);

    let template = |release| {
        template(observed, &revisions, release).ok_or_else(|| {
            Problem::new("UnknownRevision", "A ControllerRevision of this server was changed: delete it")
        })
    };
    let deployed = state.deployed(rollout::in_place(server, &state)).unwrap_or(&targets.spec.release);
    let candidate = CandidatePods::of(server, &state, observed.pods);
    let trial = match candidate.as_ref().filter(|it| it.has_trial_pod).map(|it| it.candidate) {
        Some(it) => {
            let replicas = canary::replicas(server, it, observed.pods);
            Some(children::trial(server, &template(&it.release)?, &rollout::attempt(it), replicas))
        }
        None => None,
    };
    let alone = package_lock::first_pod_alone(observed, &state, deployed);
    let sleep = sleep::plan(observed, &state, &targets);
    let desired_replicas =
        scaling::desired(server, observed.pods.serving.len(), observed.demand).filter(|_| !sleep.is_at_zero);
    let scaled = desired_replicas.and(scaling::recorded(server, observed.pods.serving.len()));
    let (replicas, handover) = match sleep.is_at_zero.then_some(0).or(alone.as_ref().map(|_| 1)).or(scaled) {
        Some(own) => (Some(own), None),
        None => replicas(observed)?,
    };
    let serving = template(deployed)?;
    let schemes = Schemes::of(&serving, observed.pods.serving.iter().map(|it| &*it.pod));
    let wanted = children::all(
        alone.as_ref().unwrap_or(server),
        observed.installation,
        &serving,
        schemes,
        replicas,
        trial,
    );

    let named = named_revisions(observed, &state, &targets, &mut revisions);
    let mut keep = kept_anyway(observed, &state, &targets);
    keep.extend(named.keys().map(|name| (Kind::ControllerRevision, name.clone())));
    keep.extend(package_lock::kept(observed, &state).map(|name| (Kind::ConfigMap, name)));
    keep.extend(wanted.iter().map(|child| (child.kind, child.name.clone())));
    revisions.retain(|kind, digest| named.contains_key(&names::stored(server, kind, digest)));

    // The copy and the revisions come first, so that nothing runs of which there is no record.
    let mut writes = vec![Write::Apply(state_copy(observed, &state))];
    let missing = named.into_iter().filter(|(name, _)| !observed.has_child(Kind::ControllerRevision, name));
    // Old revisions go before new ones come, which a quota may need.
    let (pruned, deleted): (Vec<_>, Vec<_>) = deletions(observed, &keep)
        .partition(|it| matches!(it, Write::Delete { kind: Kind::ControllerRevision, .. }));
    writes.extend(pruned);
    writes.extend(missing.filter_map(|(name, (kind, digest, number))| {
        let (text, definitions) = (revisions.text(kind, &digest)?, observed.definitions(&digest));
        Some(Write::Apply(children::stored(server, name, number, text, definitions)))
    }));
    writes.extend(observed.lock.iter().map(|(name, text)| Write::Apply(children::lock(server, name, text))));
    let catalogue = observed.catalogue.iter().map(|(tools, it)| children::catalogue(server, tools, it));
    writes.extend(catalogue.map(Write::Apply));
    writes.extend(adoptions(observed, &keep));
    writes.extend(handover);
    let shrunk = scaled.filter(|_| candidate.is_none());
    writes.extend(shrunk.into_iter().flat_map(|it| scaling::deletion_costs(&observed.pods.serving, it)));
    writes.extend(
        candidate
            .iter()
            .filter(|it| it.candidate.in_canary().is_some())
            .flat_map(|it| canary::marks(&it.own)),
    );
    // Before the rest, so that an autoscaler is gone before `replicas` is set again.
    writes.extend(deleted);
    writes.extend(wanted.into_iter().map(Write::Apply));
    let new = candidate.as_ref().map_or(&targets.spec.release, |it| &it.candidate.release);
    let workload =
        state.revision(new.revision).map(|it| names::stored(server, StoredKind::Workload, &it.workload));
    let stored = [
        workload,
        Some(names::stored(server, StoredKind::Template, &new.template)),
        names::lock_of(server, &state, new),
    ];
    let record = Vec::from_iter(stored.into_iter().flatten());
    let carrier = candidate.map(|it| (it.deployment, it.has_trial_pod));
    Ok(WorkloadPlan {
        writes,
        keep,
        revisions,
        sleep,
        desired_replicas,
        state,
        targets,
        unmet,
        schemes,
        carrier,
        record,
    })
}

pub(super) fn approve(observed: &Observed, workload: &MCPServerSpec) -> Result<(), Problem> {
    let unread = observed.image.as_ref().and_then(|image| image.as_ref().err());
    approval::check(observed.installation, &observed.to_approve(workload), &observed.signatures, unread)
}

/// A platform such as OpenShift gives the account the pull Secret with which the image can then be read.
pub fn before_any_revision(server: &MCPServer) -> Vec<Write> {
    Vec::from_iter(
        server.spec.pod.service_account_name.is_none().then(|| Write::Apply(children::account(server))),
    )
}

/// A revision as it would run today. The good one, if its workload is lost, can only go on as it is.
fn target(
    observed: &Observed,
    state: &RolloutState,
    number: u32,
    revisions: &mut RevisionStore,
) -> Option<Target> {
    let Some(workload) = revisions.workload_of(state, number) else {
        let release = state.good.clone().filter(|good| good.revision == number)?;
        return template(observed, revisions, &release).map(|_| Target { release, obstacle: None });
    };
    let workload = MCPServerSpec { tls: observed.server.spec.tls.clone(), ..workload };
    let (content, obstacle) = References::of(&workload).content(&observed.referenced, observed.signer);
    let (release, template) =
        rollout::release_for(observed.server, observed.installation, workload, number, content);
    revisions.add(StoredKind::Template, &release.template, &template);
    Some(Target { release, obstacle })
}

/// A release's template, marked with its digest: the stored one, or else the one that the Deployment has.
fn template(observed: &Observed, revisions: &RevisionStore, release: &Release) -> Option<Value> {
    let stored = revisions.value(StoredKind::Template, &release.template);
    stored.map(|template| children::marked(&template, &release.template)).or_else(|| {
        let live = &observed.deployment.as_ref()?.data["spec"]["template"];
        (children::release_of(live).as_ref() == Some(release)).then(|| live.clone())
    })
}

/// A release whose template is lost cannot be gone back to, or on with. The good one's revision is then
/// built anew. Only if that cannot be done is the spec treated as a first revision.
fn replace_lost(observed: &Observed, state: &mut RolloutState, targets: &Targets, revisions: &RevisionStore) {
    let is_lost = |release: &Release| template(observed, revisions, release).is_none();
    if let Some(lost) = state.good.take_if(|good| is_lost(good)) {
        state.good = targets.in_order().map(|it| it.release.clone()).find(|it| it.revision == lost.revision);
        if state.good.is_none() {
            (state.candidate, state.rejected) = (None, Vec::new());
        }
    }
    state.candidate.take_if(|candidate| is_lost(&candidate.release));
}

/// The Deployment's `replicas`, which are left out once they are the autoscaler's, and the write that makes them so.
fn replicas(observed: &Observed) -> Result<(Option<i32>, Option<Write>), Problem> {
    let spec = &observed.server.spec;
    Ok(match (spec.hpa(), &observed.deployment) {
        (None, _) => (Some(spec.replicas), None),
        (Some(_), _) if observed.has_handed_over => (None, None),
        (Some(autoscaling), None) => (Some(autoscaling.min_replicas), None),
        (Some(autoscaling), Some(live)) => {
            children::check_ours(observed.server, Kind::Deployment, &live.metadata)?;
            // An autoscaler leaves a Deployment at zero alone.
            let replicas =
                live.data["spec"]["replicas"].as_i64().unwrap_or(0).max(autoscaling.min_replicas.into());
            (None, Some(Write::HandOverReplicas { replicas, version: live.resource_version() }))
        }
    })
}

/// A first revision's trial can begin again, so leaving it out saves a write for each new server.
fn state_copy(observed: &Observed, state: &RolloutState) -> Child {
    let candidate = state.candidate.clone().filter(|_| state.good.is_some());
    children::rollout(observed.server, &RolloutState { candidate, ..state.clone() })
}

/// The ControllerRevisions that the state names or is about to: each one's kind, digest and number, by name.
fn named_revisions(
    observed: &Observed,
    state: &RolloutState,
    targets: &Targets,
    revisions: &mut RevisionStore,
) -> BTreeMap<String, (StoredKind, String, u32)> {
    let mut all = Vec::new();
    let checked = observed.checked.as_ref().and_then(|checked| checked.results.as_ref()?.tools.as_ref());
    let is_good = |tools: &&Toolset| {
        rollout::good_tools(state).is_none_or(|digest| digest == tools.digest())
            || hiding::accepts(observed.server, state, &tools.digest())
    };
    let listed = observed.listed.as_deref().filter(is_good);
    let candidate = state.candidate.as_ref();
    for (tools, release) in
        [checked.zip(candidate.map(|it| &it.release)), listed.zip(state.good.as_ref())].into_iter().flatten()
    {
        revisions.add(StoredKind::Tools, &tools.digest(), tools);
        all.push((StoredKind::Tools, tools.digest(), release.revision));
    }
    all.extend(candidate.and_then(|it| Some((StoredKind::Tools, it.tools.clone()?, it.release.revision))));
    all.extend(
        state
            .rejected
            .iter()
            .filter_map(|it| Some((StoredKind::Tools, it.tools.clone()?, it.release.revision))),
    );
    for revision in &state.history {
        all.push((StoredKind::Workload, revision.workload.clone(), revision.number));
        all.extend(revision.tools.clone().map(|digest| (StoredKind::Tools, digest, revision.number)));
    }
    let releases = state.in_use().chain(targets.in_order().map(|target| &target.release));
    all.extend(releases.map(|release| (StoredKind::Template, release.template.clone(), release.revision)));
    all.into_iter().map(|it| (names::stored(observed.server, it.0, &it.1), it)).collect()
}

/// The children that stay although this round does not write them.
fn kept_anyway(observed: &Observed, state: &RolloutState, targets: &Targets) -> HashSet<(Kind, String)> {
    let server = observed.server;
    let mut keep = HashSet::from([
        (Kind::ConfigMap, names::policy(server)),
        (Kind::ConfigMap, names::rollout(server)),
        (Kind::Secret, names::keys(server)),
    ]);
    let has_catalogue =
        hiding::is_on(server) || server.active_sleep().is_some() || observed.drifted().is_some();
    keep.extend(has_catalogue.then(|| (Kind::ConfigMap, names::catalogue(server))));
    // A canary keeps its share until the roll has ended.
    let canary = state.candidate.as_ref().and_then(|it| it.canary.as_ref());
    keep.extend(canary.map(|_| (Kind::Deployment, names::trial(server))));
    // The old pods' tokens end with their account.
    keep.extend(state.candidate.as_ref().map(|_| (Kind::ServiceAccount, names::account(server))));
    // A route goes only once the one of the other kind is there.
    if let Some(expose) = &server.spec.expose {
        let [new, old] = if expose.ingress.is_some() {
            [Kind::Ingress, Kind::HTTPRoute]
        } else {
            [Kind::HTTPRoute, Kind::Ingress]
        };
        keep.extend((!observed.has_child(new, &server.name_any())).then(|| (old, server.name_any())));
    }
    // A pod that failed its trial stays, so that its log can be read, unless it has callers or a serving one may need its place.
    let is_crowded =
        observed.is_pod_refused || observed.pods.serving.iter().any(|it| it.unschedulable().is_some());
    let mut failed = state.rejected.iter().filter(|rejection| rejection.phase == Phase::Trial);
    if !targets.paused
        && observed.pods.canaries().next().is_none()
        && !is_crowded
        && failed.any(|it| observed.pods.trial.iter().any(|pod| pod.is_from(&it.release.template)))
    {
        keep.insert((Kind::Deployment, names::trial(server)));
    }
    keep
}

/// Revisions that outlived an earlier server of this name would otherwise outlive this one too.
fn adoptions(observed: &Observed, keep: &HashSet<(Kind, String)>) -> impl Iterator<Item = Write> {
    let orphans = observed.children.iter().filter(|it| {
        (it.kind == Kind::ControllerRevision || it.lock.is_some())
            && it.is_deletable
            && !it.is_owned
            && keep.contains(&(it.kind, it.name.clone()))
    });
    orphans.map(|it| Write::Adopt { kind: it.kind, name: it.name.clone() })
}

fn deletions(observed: &Observed, keep: &HashSet<(Kind, String)>) -> impl Iterator<Item = Write> {
    let unwanted = observed.children.iter().filter(|it| {
        it.is_deletable
            && children::is_optional(observed.server, it.kind, &it.name)
            && !keep.contains(&(it.kind, it.name.clone()))
    });
    unwanted.map(|it| Write::Delete { kind: it.kind, name: it.name.clone(), uid: it.uid.clone() })
}
