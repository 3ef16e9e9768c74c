//! The rollout's state of a server whose status is lost, as after a restore, or cannot be read.
//!
//! It comes from the copy in a ConfigMap. With no copy that fits, it is rebuilt from what runs and from the
//! ControllerRevisions, which have the numbers but not the verdicts.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::Value;

use super::children::{self, Installation};
use super::revision_store::RevisionStore;
use super::rollout;
use crate::api::names::StoredKind;
use crate::api::{Candidate, MCPServer, Phase, Rejection, Release, Revision, RevisionOutcome, RolloutState};

/// The reason of a verdict that could not be recovered.
const STATUS_LOST: &str = "StatusLost";

/// What is left of a server beside its status. A new one has none of it.
#[derive(Default)]
pub struct Remains {
    /// The text of the state's copy.
    pub copy: Option<String>,
    /// The serving Deployment's pod template.
    pub template: Option<Value>,
    pub stored: Vec<StoredRevision>,
    /// By revision, the digest of the tools that the policy lets be shown.
    pub approved: BTreeMap<u32, String>,
}

/// One ControllerRevision.
pub struct StoredRevision {
    pub kind: StoredKind,
    /// That of the first revision that had this content.
    pub number: u32,
    pub text: String,
}

pub fn recover(
    server: &MCPServer,
    installation: &Installation,
    remains: &Remains,
    now: &Time,
) -> RolloutState {
    let running = remains.template.as_ref().and_then(children::release_of);
    let copy = remains.copy.as_ref().and_then(|text| serde_json::from_str(text).ok());
    copy.filter(|copy| is_current(copy, running.as_ref(), &remains.stored))
        .unwrap_or_else(|| rebuild(server, installation, remains, running, now))
}

/// A copy can be older than the rest if it could not be written, or was backed up at another moment.
fn is_current(copy: &RolloutState, running: Option<&Release>, stored: &[StoredRevision]) -> bool {
    let newest = copy.history.last().map_or(0, |revision| revision.number);
    let mut known = copy.in_use().chain(copy.rejected.iter().map(|rejection| &rejection.release));
    copy.is_whole()
        && stored.iter().all(|it| it.number <= newest)
        && running.is_none_or(|running| {
            known.any(|it| it == running) || (copy.good.is_none() && running.revision <= newest)
        })
}

fn rebuild(
    server: &MCPServer,
    installation: &Installation,
    remains: &Remains,
    running: Option<Release>,
    now: &Time,
) -> RolloutState {
    let (history, releases) = read_stored(server, installation, remains, running.as_ref());
    let mut state = RolloutState { history, ..RolloutState::default() };
    let Some(running) = running else { return state };
    let written = rollout::workload_digest(&installation.with_runtime(&server.spec));
    let wanted = server.spec.rollout.pin_revision.or(state.written_as(&written).map(|it| it.number));

    // A template is stored only while its release is good, or is wanted.
    let other = releases.into_iter().rfind(|release| release.revision != running.revision);
    match other {
        // It may have failed in a way that only real calls show, so it waits for a person.
        Some(release) if Some(release.revision) == wanted => {
            set_outcome(&mut state, release.revision, RevisionOutcome::Failed);
            let message = "It had not passed when the status was lost, and its verdict went with that".into();
            let (gates, reason) = (rollout::gates(server), STATUS_LOST.into());
            state.rejected.push(Rejection {
                release,
                gates,
                phase: Phase::Trial,
                reason,
                message,
                tools: None,
            });
            state.good = Some(running);
        }
        // What runs had not finished replacing the good release.
        Some(good) if Some(running.revision) == wanted => {
            set_outcome(&mut state, running.revision, RevisionOutcome::Pending);
            state.candidate = Some(Candidate::new(running, Phase::Roll, now.clone()));
            state.good = Some(good);
        }
        _ => state.good = Some(running),
    }
    if let Some(number) = state.good.as_ref().map(|good| good.revision) {
        set_outcome(&mut state, number, RevisionOutcome::Passed);
    }
    state
}

/// The history, with no verdicts, and the releases whose templates are stored.
fn read_stored(
    server: &MCPServer,
    installation: &Installation,
    remains: &Remains,
    running: Option<&Release>,
) -> (Vec<Revision>, Vec<Release>) {
    let (mut store, written) = (RevisionStore::default(), installation.with_runtime(&server.spec));
    let mut found =
        Vec::from_iter(remains.stored.iter().filter_map(|it| Some((it, store.insert(it.kind, &it.text)?))));
    found.sort_by_key(|(it, _)| it.number);
    let of_kind =
        |kind| found.iter().filter(move |(it, _)| it.kind == kind).map(|(it, digest)| (it.number, digest));
    let template_of =
        |digest: &String| Some(children::marked(&store.value(StoredKind::Template, digest)?, digest));
    let releases = Vec::from_iter(
        of_kind(StoredKind::Template).filter_map(|(_, it)| children::release_of(&template_of(it)?)),
    );

    let entry = |digest: &String| match store.workload(digest) {
        Some(it) if rollout::stands_for(&it, &written) => Revision {
            written: rollout::workload_digest(&written),
            workload: digest.clone(),
            ..rollout::describe(&it)
        },
        Some(it) => Revision { workload: digest.clone(), ..rollout::describe(&it) },
        None => Revision { workload: digest.clone(), ..Revision::default() },
    };
    let mut history =
        BTreeMap::from_iter(of_kind(StoredKind::Workload).map(|(number, it)| (number, entry(it))));
    // Two revisions may share one stored workload, and a backup may have left them all out.
    for release in releases.iter().chain(running) {
        history.entry(release.revision).or_insert_with(|| {
            let stored =
                of_kind(StoredKind::Workload).filter_map(|(_, it)| Some((store.workload(it)?, entry(it))));
            let mut known = stored.chain([(written.clone(), rollout::describe(&written))]);
            let same = known.find(|(workload, _)| {
                let (number, content) = (release.revision, release.content.clone());
                rollout::release_for(server, installation, workload.clone(), number, content).0 == *release
            });
            let template = template_of(&release.template).or(remains.template.clone()).unwrap_or_default();
            let image = children::server_image(&template).unwrap_or_default().into();
            same.map_or(Revision { image, ..Revision::default() }, |(_, entry)| entry)
        });
    }
    let numbered = history.into_iter().map(|(number, revision)| Revision {
        number,
        tools: (remains.approved.get(&number))
            .or_else(|| of_kind(StoredKind::Tools).find(|(own, _)| *own == number).map(|(_, digest)| digest))
            .cloned(),
        outcome: RevisionOutcome::Abandoned,
        reason: Some(STATUS_LOST.into()),
        ..revision
    });
    (numbered.collect(), releases)
}

fn set_outcome(state: &mut RolloutState, number: u32, outcome: RevisionOutcome) {
    for revision in state.history.iter_mut().filter(|revision| revision.number == number) {
        (revision.outcome, revision.has_passed) = (outcome, outcome == RevisionOutcome::Passed);
        revision.reason.take_if(|_| outcome != RevisionOutcome::Failed);
    }
}
