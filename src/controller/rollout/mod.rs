//! Rollouts: trying a release, and going back if it fails.
//!
//! Each pass first acts on the ledger as status has it ([`deploy`]), then looks ([`evidence`],
//! [`judge`]) and takes one step ([`machine`]). The new ledger is acted on only by the pass that its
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
mod wishes;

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
use super::problem::{Problem, Setback};
use crate::api::names;
use crate::api::{Candidate, Ledger, Phase, Release};
use crate::contract::{Keys, PeerTls};

/// Servers that may move to a new adapter at once.
const UPGRADES_AT_ONCE: usize = 3;

/// Where a pass left the rollout.
#[derive(Default)]
pub struct Standing {
    pub ledger: Ledger,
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
        mut ledger: Ledger,
        pods: &Pods,
        keys: &Keys,
        tls: &PeerTls,
        now: &Time,
    ) -> Result<Standing, Setback> {
        let (mut wishes, unmet) = self.wishes(&mut ledger, keys).await?;
        self.forget_lost(&mut ledger).await?;
        let refusal = self.deploy(&ledger, &wishes, &pods.trial).await?;

        let (finding, mut trouble) = match (&refusal, &ledger.candidate) {
            (Some(Refusal::OfCandidate(problem)), _) => {
                (Finding { verdict: Some(Err(problem.clone())), ..Finding::default() }, None)
            }
            (Some(Refusal::Other(_)), _) | (_, None) => (Finding::default(), None),
            (_, Some(candidate)) => self.look_at(&ledger, candidate, pods, tls).await?,
        };
        let failure = finding.verdict.clone().and_then(Result::err);

        // An upgrade that cannot move must not keep the rest of the fleet waiting.
        let is_stuck = ledger.candidate.is_some() && matches!(refusal, Some(Refusal::Other(_)));
        if ledger.wants_upgrade(&wishes) && !is_stuck {
            wishes.may_upgrade = self.take_upgrade_slot(ledger.candidate.is_some());
        } else {
            self.give_up_upgrade_slot();
        }
        ledger.step(&wishes, finding, now);
        self.record_missing_tools(&mut ledger, &pods.serving, tls).await?;

        let mut warnings = self.warnings(&ledger, &pods.serving).await?;
        let mut problem = match refusal {
            Some(Refusal::Other(problem)) => Some(problem),
            Some(Refusal::Aside(problem)) => unmet.or(Some(problem)),
            Some(Refusal::OfCandidate(_)) | None => unmet,
        };
        match (&ledger.good, &ledger.candidate) {
            // With nothing to go back to, whatever is wrong is for a person to mend.
            (None, _) => problem = problem.or(wishes.spec.obstacle.clone()).or(trouble.take()).or(failure),
            (Some(good), None) => {
                let own: Vec<_> =
                    pods.serving.iter().filter(|replica| replica.is_from(&good.template)).collect();
                problem = problem.or(self.trouble(&ledger, good, &own, self.server.name_any()).await?);
                warnings.extend(self.tool_drift(&ledger, &pods.serving, tls).await?);
            }
            (Some(_), Some(_)) => {}
        }
        let queued = ledger.candidate.is_none() && ledger.wants_upgrade(&wishes);
        Ok(Standing { wanted: Some(wishes.spec.release), ledger, problem, trouble, queued, warnings })
    }

    /// What the candidate's pods show, and what is wrong with one of them.
    async fn look_at(
        &mut self,
        ledger: &Ledger,
        candidate: &Candidate,
        pods: &Pods,
        tls: &PeerTls,
    ) -> Result<(Finding, Option<Problem>), Setback> {
        let on_trial = candidate.phase == Phase::Trial && !self.in_place(ledger);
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
        let trouble = self.trouble(ledger, &candidate.release, &own, deployment).await?;
        let seen = Sighting {
            own,
            serving: &pods.serving,
            desired: self.desired_replicas(),
            trouble: trouble.clone(),
            tls,
        };
        Ok((self.finding(ledger, candidate, seen).await?, trouble))
    }

    /// What the ready pods of the deployed release report that should be fixed.
    async fn warnings(&mut self, ledger: &Ledger, serving: &[Replica]) -> Result<Vec<String>, Setback> {
        let Some(release) = ledger.deployed(self.in_place(ledger)) else { return Ok(Vec::new()) };
        let Some(spec) = self.workload(ledger, release.revision).await? else { return Ok(Vec::new()) };
        let ready = serving.iter().filter(|replica| replica.is_ready() && replica.is_from(&release.template));
        let reports = ready.filter_map(|replica| replica.report.as_ref());
        Ok(reports.flat_map(|report| diagnose::warnings(&spec, report)).collect())
    }

    /// A release whose template was deleted cannot be gone back to, or on with.
    async fn forget_lost(&mut self, ledger: &mut Ledger) -> Result<(), Setback> {
        if let Some(good) = &ledger.good
            && self.template(good).await?.is_none()
        {
            (ledger.good, ledger.candidate, ledger.rejected) = (None, None, Vec::new());
        }
        if let Some(candidate) = &ledger.candidate
            && self.template(&candidate.release).await?.is_none()
        {
            ledger.candidate = None;
        }
        Ok(())
    }

    /// Why one of a release's pods is not ready, or cannot be made.
    async fn trouble(
        &mut self,
        ledger: &Ledger,
        release: &Release,
        own: &[&Replica],
        deployment: String,
    ) -> Result<Option<Problem>, Setback> {
        let Some(spec) = self.workload(ledger, release.revision).await? else { return Ok(None) };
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
