//! What a failed write means for the writes after it, and for the rollout.

use std::collections::HashMap;

use serde_json::Value;

use super::children::{self, Child, Kind, ROLLOUT_FILE};
use super::problem::{Problem, REJECTED};
use super::route::RouteStatus;
use super::workload::WorkloadPlan;
use super::write::Write;

/// What depends on a write, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    /// The copy of the state, without which a server works too.
    OfCopy,
    /// Something beside the candidate's pods, such as a route. The rollout goes on.
    Aside,
    /// Something that new pods need, such as their NetworkPolicy. The good release can still be scaled or put back.
    OfPrerequisite,
    /// The pods cannot be touched.
    OfPods,
    /// The API server will not take the candidate's pods.
    OfCandidate,
}

/// What came of a plan's writes.
#[derive(Default)]
pub struct Results {
    /// In the order in which they were met.
    pub refusals: Vec<(Refusal, Problem)>,
    /// The status of each Deployment, by name.
    pub deployments: HashMap<String, Value>,
    pub route: RouteStatus,
    /// Whether the pods were asked to go, and all agreed.
    pub have_dozed: bool,
}

impl Results {
    /// Before the first write. New pods must not start under an older policy than their spec's.
    pub fn after_policy(failure: Option<Problem>) -> Self {
        Self { refusals: Vec::from_iter(failure.map(|it| (Refusal::OfPrerequisite, it))), ..Self::default() }
    }

    /// The first of the gravest kind.
    pub(super) fn gravest(&self) -> Option<(Refusal, &Problem)> {
        self.refusals.iter().rev().max_by_key(|(kind, _)| *kind).map(|(kind, problem)| (*kind, problem))
    }

    /// Whether the write is still to be made, after those that failed.
    pub fn allow(&self, plan: &WorkloadPlan, write: &Write) -> bool {
        match (self.gravest(), write) {
            (Some((Refusal::OfPrerequisite, _)), Write::Apply(child)) => !plan.makes_new_pods(child),
            (gravest, _) => gravest.is_none_or(|(kind, _)| kind < Refusal::OfPods),
        }
    }

    pub fn refuse(&mut self, plan: &WorkloadPlan, write: &Write, problem: Problem) {
        let kind = match write {
            Write::Apply(child) => plan.refusal_of(child, &problem),
            Write::HandOverReplicas { .. } => Refusal::OfPods,
            _ => Refusal::Aside,
        };
        self.refusals.push((kind, problem));
    }
}

impl WorkloadPlan {
    fn makes_new_pods(&self, child: &Child) -> bool {
        child.kind == Kind::Deployment
            && children::release_of(&child.object["spec"]["template"]) != self.state.good
    }

    fn refusal_of(&self, child: &Child, problem: &Problem) -> Refusal {
        match (child.kind, &self.carrier) {
            _ if self.record.contains(&child.name) => Refusal::OfPrerequisite,
            (Kind::ConfigMap, _) if child.object["data"].get(ROLLOUT_FILE).is_some() => Refusal::OfCopy,
            (Kind::ConfigMap | Kind::ControllerRevision, _) => Refusal::Aside,
            (Kind::Deployment, Some((carrier, _)))
                if *carrier == child.name && problem.reason == REJECTED =>
            {
                Refusal::OfCandidate
            }
            // The release on trial may be the cure for what is refused in the good one.
            (Kind::Deployment, Some((trial, true)))
                if *trial != child.name && problem.is_from_the_api_server() =>
            {
                Refusal::Aside
            }
            (Kind::Deployment, _) => Refusal::OfPods,
            (kind, _) if kind.is_beside_the_pods() => Refusal::Aside,
            _ => Refusal::OfPrerequisite,
        }
    }
}
