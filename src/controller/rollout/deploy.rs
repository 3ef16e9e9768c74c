//! Making the children match the state as it is recorded.

use std::collections::HashSet;

use kube::ResourceExt;
use serde_json::Value;

use super::machine::Targets;
use crate::api::names::{self, StoredKind};
use crate::api::{Candidate, Phase, Release, RolloutState, Strategy};
use crate::controller::children::{self, Kind};
use crate::controller::observe::Replica;
use crate::controller::pass::Pass;
use crate::controller::problem::{Problem, REJECTED, StepError};

/// What kept the children from being applied.
pub enum Refusal {
    /// The API server will not take the candidate's pods.
    OfCandidate(Problem),
    /// The pods cannot be touched.
    Other(Problem),
    /// Something beside the candidate's pods, such as a route. The rollout goes on.
    Aside(Problem),
}

/// Tells the trial pod of this attempt from that of an earlier one.
pub fn attempt(candidate: &Candidate) -> String {
    candidate.since.0.to_string()
}

impl Pass<'_> {
    pub(super) fn in_place(&self, state: &RolloutState) -> bool {
        state.good.is_none() || self.server.spec.rollout.strategy == Strategy::Recreate
    }

    pub(super) async fn template(&mut self, release: &Release) -> Result<Option<Value>, StepError> {
        self.load(StoredKind::Template, &release.template, release.revision).await
    }

    pub(super) async fn deploy(
        &mut self,
        state: &RolloutState,
        targets: &Targets,
        trial_pods: &[Replica],
    ) -> Result<Option<Refusal>, StepError> {
        let (server, in_place) = (self.server, self.in_place(state));
        let deployed = state.deployed(in_place).unwrap_or(&targets.spec.release);
        let lost =
            || Problem::new("UnknownRevision", "A ControllerRevision of this server was changed: delete it");
        let template = self.template(deployed).await?.ok_or_else(lost)?;
        let trial =
            match state.candidate.as_ref().filter(|candidate| candidate.phase == Phase::Trial && !in_place) {
                Some(candidate) => Some(children::trial(
                    server,
                    &self.template(&candidate.release).await?.ok_or_else(lost)?,
                    &attempt(candidate),
                )),
                None => None,
            };
        let has_trial = trial.is_some();
        let carrier = state
            .candidate
            .is_some()
            .then(|| if has_trial { names::trial(server) } else { server.name_any() });
        let wanted = children::all(server, &template, self.replicas_to_apply().await?, trial);

        let mut keep = self.archived(state, targets);
        keep.extend(wanted.iter().map(|child| (child.kind, child.name.clone())));
        keep.extend([(Kind::ConfigMap, names::policy(server)), (Kind::Secret, names::keys(server))]);
        // The old pods' tokens end with their account.
        if state.candidate.is_some() {
            keep.insert((Kind::ServiceAccount, names::account(server)));
        }
        // A pod that failed its trial stays, so that its log can be read.
        let has_failed = |pod: &Replica| {
            state.rejected.iter().any(|it| it.phase == Phase::Trial && pod.is_from(&it.release.template))
        };
        if !targets.paused && trial_pods.iter().any(has_failed) {
            keep.insert((Kind::Deployment, names::trial(server)));
        }
        // First, so that an autoscaler is gone before `replicas` is set again.
        self.remove_all_but(&keep).await?;
        let mut aside = None;
        for child in wanted {
            let carries_candidate = child.kind == Kind::Deployment && carrier.as_ref() == Some(&child.name);
            match self.apply(&child).await {
                Err(StepError::Problem(problem)) if carries_candidate && problem.reason == REJECTED => {
                    return Ok(Some(Refusal::OfCandidate(problem)));
                }
                Err(StepError::Problem(problem)) if child.kind.is_beside_the_pods() => {
                    aside = Some(Refusal::Aside(problem))
                }
                // The release on trial may be the cure for what is refused in the good one.
                Err(StepError::Problem(problem))
                    if child.kind == Kind::Deployment && has_trial && problem.reason == REJECTED =>
                {
                    aside = Some(Refusal::Aside(problem))
                }
                Err(StepError::Problem(problem)) => return Ok(Some(Refusal::Other(problem))),
                applied => applied?,
            }
        }
        Ok(aside)
    }

    /// The ControllerRevisions that are named, or are about to be.
    fn archived(&self, state: &RolloutState, targets: &Targets) -> HashSet<(Kind, String)> {
        let candidate = state.candidate.as_ref();
        let releases = [
            state.good.as_ref(),
            candidate.map(|it| &it.release),
            Some(&targets.spec.release),
            targets.fallback.as_ref().map(|it| &it.release),
        ];
        let templates =
            releases.into_iter().flatten().map(|release| (StoredKind::Template, &release.template));
        let workloads = state.history.iter().map(|revision| (StoredKind::Workload, &revision.workload));
        let tools = state
            .history
            .iter()
            .flat_map(|revision| &revision.tools)
            .chain(candidate.and_then(|it| it.tools.as_ref()));
        let all = templates.chain(workloads).chain(tools.map(|digest| (StoredKind::Tools, digest)));
        all.map(|(shelf, digest)| (Kind::ControllerRevision, names::archived(self.server, shelf, digest)))
            .collect()
    }
}
