//! The second part of a trial, in which the candidate takes a share of real calls and is compared with the good release.

use std::time::Duration;

use itertools::Itertools;
use kube::ResourceExt;

use super::comparison::{LEAST_OLD_CALLS, Worse, compare};
use super::evidence::desired_replicas;
use super::judge::{self, Evidence};
use crate::api::names::{ABORT_ANNOTATION, CANARY_ANNOTATION, PROMOTE_ANNOTATION};
use crate::api::{CanaryState, Candidate, MCPServer, Phase, Rollout, RolloutState, WhenQuiet};
use crate::contract::{Split, SplitCounts, Toolset, Usage};
use crate::controller::plan::pods::{Pods, Replica};
use crate::controller::plan::problem::Problem;
use crate::controller::plan::write::Write;

const MOST_SPARED: usize = 256;

/// What both sides have served since the step or the weight last changed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sides {
    pub canary: SplitCounts,
    pub old: SplitCounts,
    /// Whether as many of the canary's pods are ready as its step calls for.
    pub has_pods: bool,
    pub is_promoted: bool,
}

impl Sides {
    pub fn of(server: &MCPServer, state: &RolloutState, pods: &Pods, own: &[&Replica]) -> Option<Self> {
        let candidate = state.candidate.as_ref()?;
        let period = period(candidate.in_canary()?);
        let counts = |pods: &[&Replica]| {
            pods.iter().filter_map(|it| it.report.as_ref()?.split).filter(|it| it.period == period).sum()
        };
        let ready = own.iter().filter(|it| it.is_ready() && it.has_just_reported).count();
        let (old, mut canary): (_, SplitCounts) = (pods.of(state.good.as_ref()), counts(own));
        if is_one_strangers(&usage(own), &usage(&old)) {
            canary.failures = canary.faults;
        }
        Some(Self {
            canary,
            old: counts(&old),
            has_pods: ready >= replicas(server, candidate, pods),
            is_promoted: names(server, PROMOTE_ANNOTATION, candidate),
        })
    }
}

fn usage<'p>(pods: &[&'p Replica]) -> Vec<&'p Usage> {
    pods.iter().filter_map(|it| it.report.as_ref()).flat_map(|it| &it.stats.usage).collect()
}

/// Whether all of the canary's errors are of one caller, whom the old pods have not served. A caller with a process of its
/// own is drawn once, so its mistakes fall to one side.
fn is_one_strangers(canary: &[&Usage], old: &[&Usage]) -> bool {
    let failing = canary.iter().filter(|it| it.failed > 0).map(|it| &it.caller).all_equal_value();
    failing.is_ok_and(|caller| old.iter().all(|it| it.caller != *caller))
}

/// Whether the candidate may go on, and what history should say if that is not for having done well.
pub fn verdict(
    rollout: &Rollout,
    state: &CanaryState,
    seen: &Evidence,
    sides: Sides,
) -> Option<Result<Option<String>, Problem>> {
    let worse = compare(sides.canary, sides.old, rollout.max_error_percent, seen.baseline_error_percent);
    let worse = worse.map(|it| Worse { problem: judge::with_culprits(it.problem, &seen.stats), ..it });
    let certain = worse.clone().filter(|it| it.is_certain).map(|it| it.problem);
    // With most calls on the canary, the old pods' earlier ones are all that there is to go by.
    let broken = seen.tools.broken.clone().filter(|_| sides.old.calls < LEAST_OLD_CALLS);
    // Its image was pulled and its URL reached in the trial, as for a roll.
    if let Some(problem) = judge::ailment(Phase::Roll, seen).or(certain).or(broken) {
        return Some(Err(problem));
    } else if sides.is_promoted {
        return Some(Ok(Some(format!("Promoted in step {}", state.step))));
    }
    let Some((canary, step)) = rollout.canary.as_ref().and_then(|it| Some((it, it.steps.get(index(state))?)))
    else {
        return Some(Ok(None));
    };
    let duration = if step.weight == state.weight { step.duration.0 } else { Duration::ZERO };
    let extra = seen.watched.checked_sub(duration)?;
    let (is_late, calls) = (extra > rollout.deadline.0, sides.canary.calls);
    match worse {
        Some(Worse { problem, .. }) => is_late.then_some(Err(problem)),
        None if !sides.has_pods => {
            judge::overdue(rollout, Phase::Trial, extra, seen.trouble.as_ref().map(|it| &it.0)).map(Err)
        }
        None if step.weight != state.weight || calls >= canary.min_calls.into() => Some(Ok(None)),
        None => (is_late && canary.when_quiet == WhenQuiet::Proceed)
            .then(|| Ok(Some(format!("Step {} had only {calls} calls", state.step)))),
    }
}

/// Whether it has had its time, and only more calls or a person can move it on.
pub fn is_waiting(rollout: &Rollout, state: &CanaryState, age: Duration) -> bool {
    let waits = rollout.canary.as_ref().filter(|it| it.when_quiet == WhenQuiet::Wait);
    waits
        .and_then(|it| it.steps.get(index(state)))
        .is_some_and(|step| age > step.duration.0 + rollout.deadline.0)
}

/// A person's word that a new revision is to fail, in whichever phase it is.
pub fn abort(server: &MCPServer, state: &RolloutState) -> Option<Problem> {
    let (candidate, good) = (state.candidate.as_ref()?, state.good.as_ref()?);
    (candidate.release.revision != good.revision && names(server, ABORT_ANNOTATION, candidate))
        .then(|| Problem::new("Aborted", format!("The annotation {ABORT_ANNOTATION} names it")))
}

fn names(server: &MCPServer, annotation: &str, candidate: &Candidate) -> bool {
    server.annotations().get(annotation).is_some_and(|it| it.trim().parse() == Ok(candidate.release.revision))
}

/// The trial's pods: the step's share of the serving ones, rounded up.
pub fn replicas(server: &MCPServer, candidate: &Candidate, pods: &Pods) -> usize {
    let step = server.spec.rollout.canary.as_ref().zip(candidate.canary.as_ref());
    let weight =
        step.and_then(|(canary, state)| canary.steps.get(index(state))).map_or(0, |step| step.weight);
    (desired_replicas(&server.spec).max(pods.serving.len()) * weight as usize).div_ceil(100).max(1)
}

/// For the policy. `trial` are the pods outside the Service.
pub fn split(server: &MCPServer, trial: &[Replica]) -> Option<Split> {
    let candidate = server.status.as_ref()?.rollout.candidate.as_ref()?;
    let state = candidate.canary.as_ref().filter(|it| it.weight > 0)?;
    let own = trial.iter().filter(|it| it.is_ready() && it.is_from(&candidate.release.template));
    Some(Split {
        revision: candidate.release.revision,
        weight: state.weight,
        pods: own.filter_map(Replica::address).collect(),
        spared: state.spared.clone(),
        period: period(state),
    })
}

/// The annotation has Prometheus scrape them, and keeps them from being left for their logs.
pub fn marks<'p>(own: &'p [&Replica]) -> impl Iterator<Item = Write> + 'p {
    let unmarked = own.iter().filter(|it| !it.is_canary());
    unmarked.map(|it| Write::AnnotatePod {
        pod: it.pod.name_any(),
        key: CANARY_ANNOTATION,
        value: "true".into(),
    })
}

pub fn spared(good: &Toolset, candidate: &Toolset) -> Vec<String> {
    good.broken_by(candidate).take(MOST_SPARED).cloned().collect()
}

fn index(state: &CanaryState) -> usize {
    state.step.saturating_sub(1) as usize
}

/// It differs for every step and weight of every attempt.
fn period(state: &CanaryState) -> u64 {
    (state.since.0.as_second().unsigned_abs() * 10 + u64::from(state.step)) * 1000 + u64::from(state.weight)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
    use k8s_openapi::jiff::Timestamp;

    use super::*;
    use crate::testing::server;

    #[test]
    fn the_errors_of_one_caller_count_only_if_the_old_pods_have_served_it_too() {
        let [a, b, c] = [("a", 5), ("b", 1), ("c", 0)].map(|(caller, failed)| Usage {
            caller: caller.into(),
            failed,
            ..Usage::default()
        });
        assert!(is_one_strangers(&[&a, &c], &[&b]));
        assert!(!is_one_strangers(&[&a, &c], &[&a]) && !is_one_strangers(&[&a, &b], &[&c]));
    }

    #[test]
    fn an_outage_of_the_vendor_or_the_registry_condemns_no_canary() {
        let rollout = server("{image: i, rollout: {canary: {}}}").spec.rollout;
        let state =
            CanaryState { step: 1, weight: 10, since: Time(Timestamp::UNIX_EPOCH), spared: Vec::new() };
        for (reason, condemns) in
            [("RemoteUnreachable", false), ("ImagePullFailed", false), ("ServerCrashing", true)]
        {
            let seen = Evidence {
                trouble: Some((Problem::new(reason, ""), Duration::from_mins(1))),
                ..Evidence::default()
            };
            assert_eq!(verdict(&rollout, &state, &seen, Sides::default()).is_some(), condemns, "{reason}");
        }
    }

    #[test]
    fn a_step_needs_its_pods_its_time_and_its_calls() {
        let counts = |calls, failures| SplitCounts { calls, failures, ..SplitCounts::default() };
        let ready = Sides { old: counts(100, 2), has_pods: true, ..Sides::default() };
        let with = |calls, failures| Sides { canary: counts(calls, failures), ..ready };
        let late = 120 + 301;
        for (when_quiet, weight, seconds, sides, expected) in [
            ("Wait", 0, 0, Sides { has_pods: false, ..ready }, ""),
            ("Wait", 0, 301, Sides { has_pods: false, ..ready }, "DeadlineExceeded"),
            ("Wait", 0, 0, ready, "passes"),
            ("Wait", 10, 119, with(99, 0), ""),
            ("Wait", 10, 120, with(20, 4), "passes"),
            ("Wait", 10, 1, with(5, 5), "TooManyErrors"),
            ("Wait", 10, 120, with(50, 5), ""),
            ("Wait", 10, late, with(50, 5), "TooManyErrors"),
            ("Wait", 10, late, with(19, 0), ""),
            ("Proceed", 10, 120, with(19, 0), ""),
            ("Proceed", 10, late, with(19, 0), "Step 1 had only 19 calls"),
            ("Wait", 10, 1, Sides { is_promoted: true, ..ready }, "Promoted in step 1"),
        ] {
            let rollout = server(&format!("{{image: i, rollout: {{canary: {{whenQuiet: {when_quiet}}}}}}}"))
                .spec
                .rollout;
            let state =
                CanaryState { step: 1, weight, since: Time(Timestamp::UNIX_EPOCH), spared: Vec::new() };
            let seen = Evidence { watched: Duration::from_secs(seconds), ..Evidence::default() };
            let said = verdict(&rollout, &state, &seen, sides)
                .map(|it| it.map_or_else(|it| it.reason, |it| it.unwrap_or("passes".into())));
            assert_eq!(said.unwrap_or_default(), expected, "{weight}% for {seconds} s: {sides:?}");
        }
    }
}
