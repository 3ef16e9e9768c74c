//! Rollouts: trying a release, and going back if it fails.
//!
//! Each pass first acts on the state as status has it ([`deploy`]), then looks ([`evidence`],
//! [`judge`]) and takes one step ([`machine`]). The new state is acted on only by the pass that its
//! own write wakes, so a verdict is always recorded before anything is done about it.

mod archive;
mod deploy;
mod enrol;
mod evidence;
mod examiner;
mod good_tools;
mod judge;
mod machine;
#[cfg(test)]
mod properties;
mod targets;

use deploy::Refusal;
pub use evidence::PhaseClock;
use evidence::Sighting;
pub use examiner::Examiner;
pub use good_tools::{Lister, TOOL_DRIFT};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use machine::Finding;

use super::children::{self, Kind};
use super::diagnose;
use super::observe::{self, Pods, Replica};
use super::pass::Pass;
use super::problem::{Problem, StepError};
use crate::api::{Candidate, Phase, Release, RolloutState, names};
use crate::contract::{Keys, PeerTls};

/// Servers that may move to a new adapter at once.
const UPGRADES_AT_ONCE: usize = 3;

/// Where a pass left the rollout.
#[derive(Default)]
pub struct Standing {
    pub state: RolloutState,
    /// The spec's release.
    pub wanted: Option<Release>,
    /// What stops the spec from taking effect, other than a rejection.
    pub problem: Option<Problem>,
    /// What is wrong with the candidate but is no verdict yet.
    pub trouble: Option<Problem>,
    /// Whether a release is waiting for other servers to finish their upgrades.
    pub queued: bool,
    pub warnings: Vec<String>,
}

impl Pass<'_> {
    pub async fn roll(
        &mut self,
        mut state: RolloutState,
        pods: &Pods,
        keys: &Keys,
        tls: &PeerTls,
        now: &Time,
    ) -> Result<Standing, StepError> {
        let (mut targets, unmet) = self.targets(&mut state, keys).await?;
        self.forget_lost(&mut state).await?;
        let refusal = self.deploy(&state, &targets, &pods.trial).await?;

        let (finding, mut trouble) = match (&refusal, &state.candidate) {
            (Some(Refusal::OfCandidate(problem)), _) => {
                (Finding { verdict: Some(Err(problem.clone())), ..Finding::default() }, None)
            }
            (Some(Refusal::Other(_)), _) | (_, None) => (Finding::default(), None),
            (_, Some(candidate)) => self.look_at(&state, candidate, pods, tls).await?,
        };
        let failure = finding.verdict.clone().and_then(Result::err);

        // An upgrade that cannot move must not keep the rest of the fleet waiting.
        let is_stuck = state.candidate.is_some() && matches!(refusal, Some(Refusal::Other(_)));
        if state.wants_upgrade(&targets) && !is_stuck {
            targets.may_upgrade = self.take_upgrade_slot(state.candidate.is_some());
        } else {
            self.give_up_upgrade_slot();
        }
        state.step(&targets, finding, now);
        self.record_missing_tools(&mut state, &pods.serving, tls).await?;

        let mut warnings = self.warnings(&state, &pods.serving).await?;
        let mut problem = match refusal {
            Some(Refusal::Other(problem)) => Some(problem),
            Some(Refusal::Aside(problem)) => unmet.or(Some(problem)),
            Some(Refusal::OfCandidate(_)) | None => unmet,
        };
        match (&state.good, &state.candidate) {
            // With nothing to go back to, whatever is wrong is for a person to mend.
            (None, _) => problem = problem.or(targets.spec.obstacle.clone()).or(trouble.take()).or(failure),
            (Some(good), None) => {
                let own: Vec<_> =
                    pods.serving.iter().filter(|replica| replica.is_from(&good.template)).collect();
                problem = problem.or(self.trouble(&state, good, &own, self.server.name_any()).await?);
                warnings.extend(self.tool_drift(&state, &pods.serving, tls).await?);
            }
            (Some(_), Some(_)) => {}
        }
        let queued = state.candidate.is_none() && state.wants_upgrade(&targets);
        Ok(Standing { wanted: Some(targets.spec.release), state, problem, trouble, queued, warnings })
    }

    /// What the candidate's pods show, and what is wrong with one of them.
    async fn look_at(
        &mut self,
        state: &RolloutState,
        candidate: &Candidate,
        pods: &Pods,
        tls: &PeerTls,
    ) -> Result<(Finding, Option<Problem>), StepError> {
        let on_trial = candidate.phase == Phase::Trial && !self.in_place(state);
        let (deployment, among) = if on_trial {
            (names::trial(self.server), &pods.trial)
        } else {
            (self.server.name_any(), &pods.serving)
        };
        let is_own = |replica: &&Replica| {
            replica.is_from(&candidate.release.template)
                && (!on_trial || replica.is_attempt(&deploy::attempt(candidate)))
        };
        let own: Vec<_> = among.iter().filter(is_own).collect();
        let trouble = self.trouble(state, &candidate.release, &own, deployment).await?;
        let seen = Sighting {
            own,
            serving: &pods.serving,
            desired: self.desired_replicas(),
            trouble: trouble.clone(),
            tls,
        };
        Ok((self.finding(state, candidate, seen).await?, trouble))
    }

    /// What the ready pods of the deployed release report that should be fixed.
    async fn warnings(
        &mut self,
        state: &RolloutState,
        serving: &[Replica],
    ) -> Result<Vec<String>, StepError> {
        let Some(release) = state.deployed(self.in_place(state)) else { return Ok(Vec::new()) };
        let Some(spec) = self.workload(state, release.revision).await? else { return Ok(Vec::new()) };
        let ready = serving.iter().filter(|replica| replica.is_ready() && replica.is_from(&release.template));
        let reports = ready.filter_map(|replica| replica.report.as_ref());
        Ok(reports.flat_map(|report| diagnose::warnings(&spec, report)).collect())
    }

    /// A release whose template was deleted cannot be gone back to, or on with.
    async fn forget_lost(&mut self, state: &mut RolloutState) -> Result<(), StepError> {
        if let Some(good) = &state.good
            && self.template(good).await?.is_none()
        {
            (state.good, state.candidate, state.rejected) = (None, None, Vec::new());
        }
        if let Some(candidate) = &state.candidate
            && self.template(&candidate.release).await?.is_none()
        {
            state.candidate = None;
        }
        Ok(())
    }

    /// Why one of a release's pods is not ready, or cannot be made.
    async fn trouble(
        &mut self,
        state: &RolloutState,
        release: &Release,
        own: &[&Replica],
        deployment: String,
    ) -> Result<Option<Problem>, StepError> {
        let Some(spec) = self.workload(state, release.revision).await? else { return Ok(None) };
        Ok(match own.iter().find_map(|replica| Some((replica, diagnose::replica(&spec, replica)?))) {
            Some((replica, crash)) if crash.reason == diagnose::CRASHING => {
                Some(diagnose::with_log(crash, &observe::log_tail(self.context, replica).await))
            }
            Some((_, problem)) => Some(problem),
            None => {
                let applied = self.memory.applied.get(&(Kind::Deployment, deployment));
                applied.and_then(|applied| {
                    diagnose::deployment(&applied.status, &children::selector_text(self.server))
                })
            }
        })
    }

    /// Says whether the server has one of the fleet's slots. An upgrade that is underway keeps going.
    fn take_upgrade_slot(&self, is_underway: bool) -> bool {
        let (mut slots, uid) = (self.context.shared.upgrading.lock(), self.server.uid().unwrap_or_default());
        if is_underway || slots.len() < UPGRADES_AT_ONCE {
            slots.insert(uid.clone());
        }
        slots.contains(&uid)
    }

    pub fn give_up_upgrade_slot(&self) {
        self.context.shared.upgrading.lock().remove(&self.server.uid().unwrap_or_default());
    }
}
