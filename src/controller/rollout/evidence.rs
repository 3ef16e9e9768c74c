//! Gathering what the judge needs to know about the candidate.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::enrol::workload_digest;
use super::judge::{self, Evidence};
use super::machine::Finding;
use crate::api::names::StoredKind;
use crate::api::{Candidate, Phase, Rollout, RolloutState, ToolChanges};
use crate::contract::{CallCounts, PeerTls};
use crate::controller::observe::Replica;
use crate::controller::pass::Pass;
use crate::controller::problem::{Problem, StepError};

/// A longer gap between two passes means that nobody was watching.
const UNWATCHED: Duration = Duration::from_secs(75);

/// How long this operator has been looking at one phase of one attempt.
#[derive(Clone)]
pub struct PhaseClock {
    phase: (String, Phase, Timestamp),
    began: Instant,
    last_seen: Instant,
    troubled_since: Option<Instant>,
}

/// What one pass saw of the pods.
pub struct Sighting<'a> {
    /// The candidate's: its trial pod, or its share of the serving ones.
    pub own: Vec<&'a Replica>,
    pub serving: &'a [Replica],
    pub desired: usize,
    pub trouble: Option<Problem>,
    pub tls: &'a PeerTls,
}

impl Pass<'_> {
    pub(super) async fn finding(
        &mut self,
        state: &RolloutState,
        candidate: &Candidate,
        seen: Sighting<'_>,
    ) -> Result<Finding, StepError> {
        let good = seen
            .serving
            .iter()
            .filter(|replica| state.good.as_ref().is_some_and(|good| replica.is_from(&good.template)));
        let recent = good.filter_map(|replica| replica.report.as_ref()).map(|report| report.stats.recent);
        let baseline_error_percent =
            judge::baseline(recent.fold(CallCounts::default(), |sum, tally| sum + tally));
        let mut finding = Finding { baseline_error_percent, ..Finding::default() };

        let examinee = seen.own.iter().find(|replica| replica.is_ready() && candidate.phase == Phase::Trial);
        let examined = match examinee {
            Some(replica) => self.examine(state, candidate, replica, seen.tls, &mut finding).await?,
            None => None,
        };
        let ready = seen.own.iter().filter(|replica| replica.is_ready() && replica.has_just_reported).count();
        let (watched, troubled) = self.read_clock(candidate, seen.trouble.is_some());
        let examination_is_pending = examinee.is_some() && self.memory.examiner.is_pending();
        let unexamined = (examinee.is_some() && examined.is_none()).then(judge::unexamined);
        let evidence = Evidence {
            age: Timestamp::now().duration_since(candidate.since.0).try_into().unwrap_or_default(),
            // No deadline cuts the first examination short.
            watched: if examination_is_pending { Duration::ZERO } else { watched },
            trouble: seen.trouble.or(unexamined).map(|problem| (problem, troubled)),
            vitals: seen
                .own
                .iter()
                .filter_map(|replica| replica.report.as_ref())
                .map(|report| report.stats)
                .fold(Default::default(), |sum, it| sum + it),
            baseline_error_percent: baseline_error_percent.max(candidate.baseline_error_percent),
            rolled: seen.own.len() == seen.serving.len() && ready >= seen.desired,
            examined,
        };
        // A first revision has no rival to be measured against, and must be able to recover.
        let evidence =
            if state.good.is_some() { evidence } else { Evidence { vitals: Default::default(), ..evidence } };
        finding.verdict = judge::verdict(&self.server.spec.rollout, candidate.phase, evidence);
        Ok(finding)
    }

    async fn examine(
        &mut self,
        state: &RolloutState,
        candidate: &Candidate,
        replica: &Replica,
        tls: &PeerTls,
        finding: &mut Finding,
    ) -> Result<Option<Result<(), Problem>>, StepError> {
        let (number, mut rollout) = (candidate.release.revision, self.server.spec.rollout.clone());
        // An earlier revision must not be stopped by checks and tools that only a later one has.
        if let Some(revision) = state.revision(number).filter(|revision| revision.has_passed) {
            if rollout.pin_revision == Some(number)
                && state.good.as_ref().is_some_and(|good| good.revision != number)
            {
                rollout = Rollout { checks: Vec::new(), tool_changes: ToolChanges::Report, ..rollout };
            } else if revision.written != workload_digest(&self.written()) {
                rollout.checks.clear();
            }
        }
        let Some(found) = self.memory.examiner.examine(replica, tls, &rollout.checks).await else {
            return Ok(None);
        };
        let before = self.good_tools(state).await?;
        if let Some(tools) = &found.tools {
            self.store(StoredKind::Tools, &tools.digest(), number, tools).await?;
            finding.tools = Some((
                tools.digest(),
                before.as_ref().and_then(|before| judge::describe(&before.changes(tools))),
            ));
        }
        Ok(judge::examination(&rollout, &found, before.as_ref()))
    }

    /// For how long the phase has been watched, and for how long it has been in trouble.
    fn read_clock(&mut self, candidate: &Candidate, is_troubled: bool) -> (Duration, Duration) {
        let (now, phase) =
            (Instant::now(), (candidate.release.template.clone(), candidate.phase, candidate.since.0));
        let unbroken = self
            .memory
            .clock
            .take()
            .filter(|clock| clock.phase == phase && now - clock.last_seen < UNWATCHED);
        let (began, troubled_since) =
            unbroken.map_or((now, None), |clock| (clock.began, clock.troubled_since));
        let troubled_since = is_troubled.then(|| troubled_since.unwrap_or(now));
        self.memory.clock = Some(PhaseClock { phase, began, last_seen: now, troubled_since });
        (now - began, now - troubled_since.unwrap_or(now))
    }
}
