//! The rollout state machine: which release is tried, and what becomes of it.
//!
//! A candidate goes Trial → Roll → Soak and is then the good release. If it fails on the way it is
//! rejected, and if something else is wanted first it is abandoned. Either way the good one serves.
//!
//! A canary's steps are part of Trial, and have no phase of their own. So an operator that knows of no canary, as after
//! a `helm rollback`, reads a trial, during which the good release serves.

use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::judge::DEADLINE_EXCEEDED;
use crate::api::{
    CanaryState, Candidate, Phase, Rejection, Release, Revision, RevisionOutcome, RolloutState, ToolBaseline,
};
use crate::controller::plan::problem::Problem;

pub const HISTORY: usize = 10;
/// The newest revisions that passed, which no run of failures pushes out of the history.
const SPARED: usize = 5;
/// In place of the gates, for a release that ran out of time through no fault of its own.
const HELD_UP: &str = "held-up";

/// A release that should run, and what keeps it from being tried at all.
#[derive(Clone, Debug)]
pub struct Target {
    pub release: Release,
    pub obstacle: Option<Problem>,
}

#[derive(Clone, Debug)]
pub struct Targets {
    /// The spec's revision, or the pinned one.
    pub spec: Target,
    /// The good revision with today's Secrets and adapter, for as long as the spec's is rejected.
    pub fallback: Option<Target>,
    /// The spec's own revision, whether or not another is pinned.
    pub written: Option<u32>,
    /// A rejection holds only while this stays the same.
    pub gates: String,
    /// With no replicas there is nothing to try a release on.
    pub paused: bool,
    /// Those of the canary's steps.
    pub weights: Vec<u32>,
    /// Whether something that new pods need cannot be written. What that cost its deadline is tried again afterwards.
    pub is_held_up: bool,
    /// Whether a release that differs only by the operator's own doing may start now.
    pub may_upgrade: bool,
}

/// The digest of a release's tools, and how they changed.
pub type ToolsSeen = (String, Option<String>);

/// What was seen of the candidate.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub verdict: Option<Result<(), Problem>>,
    pub tools: Option<ToolsSeen>,
    pub baseline_error_percent: u32,
    pub baseline_tools: Option<Vec<ToolBaseline>>,
    /// The tools that a canary would have to be spared.
    pub spared: Vec<String>,
    /// Whether a pass of this step ends the canary, and what history should say of it.
    pub is_promoted: bool,
    pub remark: Option<String>,
}

impl Candidate {
    pub fn new(release: Release, phase: Phase, since: Time) -> Self {
        Self {
            release,
            phase,
            since,
            canary: None,
            tools: None,
            tool_changes: None,
            baseline_error_percent: 0,
        }
    }
}

/// Each step first gets its pods, and then its weight. There is none after the last.
fn next_step(
    canary: Option<&CanaryState>,
    weights: &[u32],
    spared: Vec<String>,
    now: &Time,
) -> Option<CanaryState> {
    let Some(canary) = canary else {
        return (!weights.is_empty()).then(|| CanaryState { step: 1, weight: 0, since: now.clone(), spared });
    };
    let (step, weight) = match weights.get(canary.step.saturating_sub(1) as usize..)? {
        [own, ..] if *own != canary.weight => (canary.step, *own),
        [_, _, ..] => (canary.step + 1, canary.weight),
        _ => return None,
    };
    Some(CanaryState { step, weight, since: now.clone(), spared: canary.spared.clone() })
}

impl Targets {
    pub fn in_order(&self) -> impl Iterator<Item = &Target> {
        std::iter::once(&self.spec).chain(&self.fallback)
    }
}

impl RolloutState {
    /// The good release, and the candidate's.
    pub fn in_use(&self) -> impl Iterator<Item = &Release> {
        self.good.iter().chain(self.candidate.as_ref().map(|candidate| &candidate.release))
    }

    /// Whether nothing is missing from it. A server that is new has no state either.
    pub fn is_whole(&self) -> bool {
        let has_lost_good = self.in_use().next().is_none() && self.history.iter().any(|it| it.has_passed);
        !self.history.is_empty()
            && !has_lost_good
            && self.in_use().all(|it| self.revision(it.revision).is_some())
    }

    pub fn rejection(&self, release: &Release) -> Option<&Rejection> {
        self.rejected.iter().find(|rejection| rejection.release == *release)
    }

    /// The revision that a spec with these workload fields stands for.
    pub fn written_as(&self, written: &str) -> Option<&Revision> {
        self.history.iter().rfind(|revision| revision.written == written)
    }

    /// The number of this revision, which is new unless its fields already stand for the same workload.
    pub fn register(&mut self, revision: Revision, pinned: Option<u32>) -> u32 {
        if let Some(known) = self.written_as(&revision.written).filter(|it| it.workload == revision.workload)
        {
            return known.number;
        }
        let number = self.history.last().map_or(1, |newest| newest.number + 1);
        let dropped = self.least_needed(pinned).filter(|_| self.history.len() >= HISTORY);
        self.history.retain(|revision| Some(revision.number) != dropped);
        self.history.push(Revision { number, ..revision });
        number
    }

    /// The oldest that never had a verdict, or else the oldest.
    fn least_needed(&self, pinned: Option<u32>) -> Option<u32> {
        let passed = self.history.iter().rev().filter(|it| it.has_passed).map(|it| it.number).take(SPARED);
        let kept = Vec::from_iter(self.in_use().map(|release| release.revision).chain(pinned).chain(passed));
        let others = self.history.iter().filter(|revision| !kept.contains(&revision.number));
        others.min_by_key(|it| it.has_passed || it.outcome == RevisionOutcome::Failed).map(|it| it.number)
    }

    /// The release that the serving Deployment is to run. `in_place` is for a strategy with no trial pod.
    pub fn deployed(&self, in_place: bool) -> Option<&Release> {
        let rolling =
            self.candidate.as_ref().filter(|it| it.phase != Phase::Trial || in_place || self.good.is_none());
        rolling.map(|candidate| &candidate.release).or(self.good.as_ref())
    }

    /// Whether only the adapter or the pod template differs between the good release and this one.
    pub fn is_upgrade(&self, release: &Release) -> bool {
        self.good
            .as_ref()
            .is_some_and(|good| (good.revision, &good.content) == (release.revision, &release.content))
    }

    pub fn wants_upgrade(&self, targets: &Targets) -> bool {
        self.target(targets).is_some_and(|target| self.is_upgrade(&target.release))
    }

    pub fn step(&mut self, targets: &Targets, assessment: Assessment, now: &Time) {
        self.rejected.retain(|it| {
            (it.gates == targets.gates || (it.gates == HELD_UP && targets.is_held_up))
                && targets.in_order().any(|target| target.release == it.release)
        });
        let tried = self.candidate.as_ref().map(|candidate| candidate.release.revision);
        if let Some(candidate) = self.candidate.take()
            && self.target(targets).is_some_and(|target| target.release == candidate.release)
        {
            let is_late =
                matches!(&assessment.verdict, Some(Err(problem)) if problem.reason == DEADLINE_EXCEEDED);
            let gates = if is_late && targets.is_held_up { HELD_UP } else { &targets.gates };
            self.advance(candidate, assessment, gates, &targets.weights, now);
        }
        while let Some(target) = self.target(targets).filter(|_| self.candidate.is_none()) {
            match target.obstacle.clone().filter(|_| self.good.is_some()) {
                Some(obstacle) => {
                    _ = self.reject(target.release.clone(), Phase::Trial, obstacle, &targets.gates)
                }
                None if self.is_upgrade(&target.release) && !targets.may_upgrade => break,
                None => self.start(target.release.clone(), now),
            }
        }
        let wanted = targets.spec.release.revision;
        let waiting = [Some(wanted), targets.written.filter(|_| targets.written != tried)];
        let good = self.good.as_ref().map(|good| good.revision);
        for revision in &mut self.history {
            if revision.outcome == RevisionOutcome::Pending && !waiting.contains(&Some(revision.number)) {
                revision.outcome = RevisionOutcome::Abandoned;
            }
            // The good one is left as soon as an earlier one is wanted, and those between once that serves.
            if revision.has_passed
                && revision.number >= wanted
                && [Some(wanted), Some(revision.number)].contains(&good)
            {
                revision.taken_back = revision.number > wanted;
            }
        }
    }

    /// Rejects the candidate in a reconcile that could not judge it. A first revision stays.
    pub fn give_up(&mut self, problem: Problem) {
        if let Some(candidate) = self.candidate.take_if(|_| self.good.is_some()) {
            self.reject(candidate.release, candidate.phase, problem, HELD_UP);
        }
    }

    /// What is to be tried, if anything.
    pub fn target<'w>(&self, targets: &'w Targets) -> Option<&'w Target> {
        let first_hope = targets.in_order().find(|target| self.rejection(&target.release).is_none());
        first_hope.filter(|target| !targets.paused && self.good.as_ref() != Some(&target.release))
    }

    fn start(&mut self, release: Release, now: &Time) {
        self.conclude(release.revision, RevisionOutcome::Pending, None);
        if let Some(revision) = self.entry_on_trial(release.revision).filter(|it| !it.has_passed) {
            revision.canary = None;
        }
        self.candidate = Some(Candidate::new(release, Phase::Trial, now.clone()));
    }

    fn advance(
        &mut self,
        mut candidate: Candidate,
        assessment: Assessment,
        gates: &str,
        weights: &[u32],
        now: &Time,
    ) {
        let number = candidate.release.revision;
        candidate.baseline_error_percent =
            candidate.baseline_error_percent.max(assessment.baseline_error_percent);
        self.baseline_tools = assessment.baseline_tools.unwrap_or(std::mem::take(&mut self.baseline_tools));
        if let Some((digest, changes)) = assessment.tools {
            // The good revision's entry is what others are held to, so it changes only with a pass.
            if let Some(revision) = self.entry_on_trial(number) {
                (revision.tools, revision.tool_changes) = (Some(digest.clone()), changes.clone());
            }
            (candidate.tools, candidate.tool_changes) = (Some(digest), changes);
        }
        if let Some((revision, remark)) = self.entry_on_trial(number).zip(assessment.remark) {
            revision.canary = Some(revision.canary.take().into_iter().chain([remark]).join(". "));
        }
        let is_new = self.revision(number).is_some_and(|it| !it.has_passed);
        let weights = if is_new && !assessment.is_promoted { weights } else { &[] };
        let step = next_step(candidate.canary.as_ref(), weights, assessment.spared, now);
        let next = |phase| Some(Candidate { phase, since: now.clone(), ..candidate.clone() });
        match (assessment.verdict, candidate.phase, self.good.is_some()) {
            (None, ..) => self.candidate = Some(candidate),
            // With nothing to go back to, a first revision stays, and may yet pass.
            (Some(Err(problem)), _, false) => {
                self.conclude(number, RevisionOutcome::Failed, Some(problem.reason));
                self.candidate = Some(candidate);
            }
            (Some(Err(problem)), phase, true) => {
                self.reject(candidate.release, phase, problem, gates).tools = candidate.tools
            }
            (Some(Ok(())), Phase::Trial, true) if step.is_some() => {
                self.candidate = Some(Candidate { canary: step, ..candidate })
            }
            (Some(Ok(())), Phase::Trial, true) => self.candidate = next(Phase::Roll),
            (Some(Ok(())), Phase::Roll, true) => {
                self.candidate = next(Phase::Soak).map(|it| Candidate { canary: None, ..it })
            }
            (Some(Ok(())), ..) => {
                for revision in self.history.iter_mut().filter(|revision| revision.number == number) {
                    (revision.outcome, revision.has_passed, revision.reason) =
                        (RevisionOutcome::Passed, true, None);
                    revision.tool_changes = candidate.tool_changes.clone().or(revision.tool_changes.take());
                    revision.tools = candidate.tools.clone().or(revision.tools.take());
                }
                (self.good, self.baseline_tools) = (Some(candidate.release), Vec::new());
            }
        }
    }

    fn reject(&mut self, release: Release, phase: Phase, problem: Problem, gates: &str) -> &mut Rejection {
        self.conclude(release.revision, RevisionOutcome::Failed, Some(problem.reason.clone()));
        self.rejected.push_mut(Rejection {
            release,
            gates: gates.into(),
            phase,
            reason: problem.reason,
            message: problem.message,
            tools: None,
        })
    }

    /// A revision that has passed stays so while it is tried again, unless it then fails.
    fn conclude(&mut self, number: u32, outcome: RevisionOutcome, reason: Option<String>) {
        if let Some(revision) = self
            .entry_on_trial(number)
            .filter(|it| outcome == RevisionOutcome::Failed || it.outcome != RevisionOutcome::Passed)
        {
            (revision.outcome, revision.reason) = (outcome, reason);
        }
    }

    /// A failed restart of the good revision says nothing about that revision.
    fn entry_on_trial(&mut self, number: u32) -> Option<&mut Revision> {
        let is_good = self.good.as_ref().is_some_and(|good| good.revision == number);
        self.history.iter_mut().find(|revision| revision.number == number && !is_good)
    }
}
