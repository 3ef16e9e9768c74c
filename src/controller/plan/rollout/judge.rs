//! Whether the candidate has passed or failed its phase, given what was observed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;

use super::tool_health::ToolHealth;
use crate::api::{Phase, Rollout};
use crate::contract::{CallCounts, CallStats};
use crate::controller::plan::problem::{CRASHING, PULL_FAILED, Problem, REMOTE_UNREACHABLE};

pub const DEADLINE_EXCEEDED: &str = "DeadlineExceeded";

/// How long a pod may be in trouble before that is a verdict. A first start often fails once.
const TROUBLE_TIMEOUT: Duration = Duration::from_secs(10);
/// The kubelet pulls again after 10 s and after 20 s more.
const PULL_TIMEOUT: Duration = Duration::from_secs(35);
/// Fewer than these are no verdict.
pub(super) const LEAST_FAULTS: u64 = 5;
const LEAST_CRASHES: u64 = 2;
const CULPRITS: usize = 3;

/// Trouble that waiting may cure, such as by a new node. Only the deadline ends it.
const MAY_CLEAR: [&str; 4] = ["Unschedulable", "PodRefused", "NoProgress", "AuditLogUnwritable"];

#[derive(Clone, Default)]
pub struct Evidence {
    /// How long the phase has lasted, and how much of that this operator watched without a break.
    pub age: Duration,
    pub watched: Duration,
    /// What is wrong with one of the candidate's pods, and for how long something has been.
    pub trouble: Option<(Problem, Duration)>,
    /// Of the candidate's pods together.
    pub stats: CallStats,
    pub baseline_error_percent: u32,
    pub tools: ToolHealth,
    /// Whether the pods that serve are all the candidate's, enough are ready, and those have just reported.
    pub rolled: bool,
    /// The outcome of the checks and of the tool contract.
    pub examined: Option<Result<(), Problem>>,
}

/// What was seen comes before the deadline, so that a rollout is never failed for the operator's absence.
pub fn verdict(rollout: &Rollout, phase: Phase, seen: Evidence) -> Option<Result<(), Problem>> {
    let failure = ailment(phase, &seen).or_else(|| too_many_faults(rollout, &seen));
    if let Some(problem) = failure.or(seen.tools.broken.clone()) {
        return Some(Err(problem));
    }
    let reached = match phase {
        Phase::Trial => seen.examined,
        Phase::Roll => seen.rolled.then_some(Ok(())),
        Phase::Soak if seen.rolled => soaked(rollout, seen.age, seen.tools),
        Phase::Soak => None,
    };
    let cause = seen.trouble.as_ref().map(|(problem, _)| problem);
    reached.or_else(|| overdue(rollout, phase, seen.watched, cause).map(Err))
}

/// A soak goes on, up to the deadline, while a tool has calls running and none that has succeeded.
fn soaked(rollout: &Rollout, age: Duration, tools: ToolHealth) -> Option<Result<(), Problem>> {
    let is_late = age >= rollout.soak.0 + rollout.deadline.0;
    match tools.failing.or(tools.hung.filter(|_| is_late)) {
        _ if age < rollout.soak.0 => None,
        Some(problem) => Some(Err(problem)),
        None => (tools.awaited.is_none() || is_late).then_some(Ok(())),
    }
}

pub fn overdue(
    rollout: &Rollout,
    phase: Phase,
    watched: Duration,
    cause: Option<&Problem>,
) -> Option<Problem> {
    let allowed = rollout.deadline.0 + if phase == Phase::Soak { rollout.soak.0 } else { Duration::ZERO };
    (watched > allowed).then(|| {
        let cause = cause.map_or("If it only needs longer, raise spec.rollout.deadline", |it| &it.message);
        let deadline = String::from(rollout.deadline);
        Problem::new(
            DEADLINE_EXCEEDED,
            format!("Its pods were not ready and reporting within {deadline}. {cause}"),
        )
    })
}

fn trouble_timeout(problem: &Problem) -> Duration {
    if problem.reason == PULL_FAILED { PULL_TIMEOUT } else { TROUBLE_TIMEOUT }
}

/// The rate that a candidate is excused. A handful of faults excuses nothing.
pub fn baseline(good: CallCounts) -> u32 {
    if good.faults >= LEAST_FAULTS { good.percent() } else { 0 }
}

/// Trouble that has lasted, or crashes.
pub(super) fn ailment(phase: Phase, seen: &Evidence) -> Option<Problem> {
    let lasting = seen.trouble.clone().filter(|(problem, time)| {
        // The trial has shown that the image can be pulled or the URL reached, so it is the other end that fails.
        let is_outage =
            [PULL_FAILED, REMOTE_UNREACHABLE].contains(&&*problem.reason) && phase != Phase::Trial;
        *time >= trouble_timeout(problem) && !MAY_CLEAR.contains(&problem.reason.as_str()) && !is_outage
    });
    let crashes = seen.stats.crashes;
    let crashing = || {
        let message = format!("The server crashed or hung {crashes} times after it had become ready");
        match seen.stats.out_of_memory {
            0 => Problem::new(CRASHING, message),
            _ => Problem::new(
                "OutOfMemory",
                format!("{message}. It ran out of memory: raise spec.resources.limits.memory"),
            ),
        }
    };
    lasting.map(|(problem, _)| problem).or_else(|| (crashes >= LEAST_CRASHES).then(crashing))
}

fn too_many_faults(rollout: &Rollout, seen: &Evidence) -> Option<Problem> {
    let CallCounts { calls, faults } = judged_calls(&seen.stats);
    let (most, baseline) = (rollout.max_error_percent, seen.baseline_error_percent);
    (faults >= LEAST_FAULTS && faults * 100 > calls * u64::from(most.max(baseline))).then(|| {
        let message = format!("The server failed {faults} of {calls} calls, above spec.rollout.maxErrorPercent ({most}%) and the {baseline}% of the pods before it");
        with_culprits(Problem::new("TooManyErrors", message), &seen.stats)
    })
}

/// Names the tools that failed most, and how, since the pods and their logs go with the verdict.
pub(super) fn with_culprits(problem: Problem, stats: &CallStats) -> Problem {
    let mut tools = BTreeMap::<_, (u64, &str)>::new();
    for usage in stats.usage.iter().filter(|it| !it.last_failure.is_empty()) {
        let (count, how) = tools.entry(usage.tool.as_str()).or_default();
        (*count, *how) = (*count + usage.total.faults.max(usage.failed.into()), &usage.last_failure);
    }
    let worst = tools.into_iter().sorted_by_key(|(_, (count, _))| Reverse(*count)).take(CULPRITS);
    let named = worst.map(|(tool, (_, how))| match tool {
        "" => format!("another request ({how:.40})"),
        tool => format!("{tool:?} ({how:.40})"),
    });
    match Vec::from_iter(named).join(", ") {
        none if none.is_empty() => problem,
        named => Problem { message: format!("{}. What failed: {named}", problem.message), ..problem },
    }
}

/// All of them, but for those of the caller with the most faults if there are enough others to go by.
fn judged_calls(stats: &CallStats) -> CallCounts {
    let mut callers = BTreeMap::<_, CallCounts>::new();
    for usage in &stats.usage {
        let own = callers.entry(&usage.caller).or_default();
        *own = *own + usage.total;
    }
    let worst = callers.into_values().max_by_key(|own| own.faults).unwrap_or_default();
    let others = CallCounts {
        calls: stats.total.calls.saturating_sub(worst.calls),
        faults: stats.total.faults.saturating_sub(worst.faults),
    };
    if others.calls >= LEAST_FAULTS && others.faults == 0 { others } else { stats.total }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::Usage;

    const LONG: Duration = Duration::from_hours(1);

    fn word(verdict: Option<Result<(), Problem>>) -> String {
        verdict.map_or("wait".into(), |verdict| {
            verdict.map_or_else(|problem| problem.reason, |()| "pass".into())
        })
    }

    #[test]
    fn each_phase_is_judged_by_what_was_seen() {
        let none = Evidence::default;
        let trouble = |reason, time| Evidence { trouble: Some((Problem::new(reason, ""), time)), ..none() };
        let soaked = |calls, faults, crashes, baseline_error_percent| {
            let stats = CallStats { total: CallCounts { calls, faults }, crashes, ..CallStats::default() };
            Evidence { age: LONG, rolled: true, stats, baseline_error_percent, ..none() }
        };
        let by_caller = |all: &[(u64, u64)]| {
            let mut seen = soaked(0, 0, 0, 0);
            for (caller, (calls, faults)) in all.iter().copied().enumerate() {
                let total = CallCounts { calls, faults };
                seen.stats.usage.push(Usage { caller: caller.to_string(), total, ..Usage::default() });
                seen.stats.total = seen.stats.total + total;
            }
            seen
        };
        let problem = Some(Problem::new("ToolFailing", ""));
        let broken = ToolHealth { broken: problem.clone(), ..ToolHealth::default() };
        let failing = ToolHealth { failing: problem.clone(), ..ToolHealth::default() };
        let slow = ToolHealth { awaited: Some("t".into()), ..ToolHealth::default() };
        let hung = ToolHealth { hung: problem, ..slow.clone() };
        let after = |seconds, tools: &ToolHealth| Evidence {
            age: Duration::from_secs(seconds),
            rolled: true,
            tools: tools.clone(),
            ..none()
        };
        for (case, phase, seen, expected) in [
            ("starting", Phase::Trial, none(), "wait"),
            ("one stumble", Phase::Trial, trouble("ImagePullFailed", TROUBLE_TIMEOUT), "wait"),
            ("no such image", Phase::Trial, trouble("ImagePullFailed", LONG), "ImagePullFailed"),
            ("the registry is down", Phase::Roll, trouble("ImagePullFailed", LONG), "wait"),
            ("lasting trouble", Phase::Trial, trouble("ServerCrashing", TROUBLE_TIMEOUT), "ServerCrashing"),
            ("waiting for a node", Phase::Trial, trouble("Unschedulable", LONG), "wait"),
            ("never ready", Phase::Roll, Evidence { watched: LONG, ..none() }, "DeadlineExceeded"),
            ("the operator was away", Phase::Roll, Evidence { age: LONG, ..none() }, "wait"),
            ("late but done", Phase::Roll, Evidence { watched: LONG, rolled: true, ..none() }, "pass"),
            ("soaking", Phase::Soak, Evidence { rolled: true, ..none() }, "wait"),
            ("end of the soak unseen", Phase::Soak, Evidence { age: LONG, ..none() }, "wait"),
            ("no traffic", Phase::Soak, soaked(0, 0, 0, 0), "pass"),
            ("a handful", Phase::Soak, soaked(4, 4, 1, 0), "pass"),
            ("at the limit", Phase::Soak, soaked(100, 5, 0, 0), "pass"),
            ("over the limit", Phase::Soak, soaked(100, 6, 0, 0), "TooManyErrors"),
            ("no worse than before", Phase::Soak, soaked(100, 40, 0, 40), "pass"),
            ("one caller's faults", Phase::Soak, by_caller(&[(50, 50), (5, 0)]), "pass"),
            ("the only caller's faults", Phase::Soak, by_caller(&[(50, 50)]), "TooManyErrors"),
            ("two callers' faults", Phase::Soak, by_caller(&[(50, 50), (5, 1)]), "TooManyErrors"),
            ("a tool fails for many", Phase::Soak, after(1, &broken), "ToolFailing"),
            ("a tool may yet work", Phase::Soak, after(1, &failing), "wait"),
            ("a tool never worked", Phase::Soak, after(30, &failing), "ToolFailing"),
            ("a call is still running", Phase::Soak, after(30, &hung), "wait"),
            ("one very long call", Phase::Soak, after(330, &slow), "pass"),
            ("calls that never end", Phase::Soak, after(330, &hung), "ToolFailing"),
            ("crashing", Phase::Roll, soaked(100, 0, 2, 0), "ServerCrashing"),
        ] {
            assert_eq!(word(verdict(&Rollout::default(), phase, seen)), expected, "{case}");
        }
    }

    #[test]
    fn too_many_errors_names_the_worst_tools_and_their_codes() {
        let usage = [("rare", 1, "timeout -31504"), ("fine", 0, ""), ("often", 9, "error -32603")].map(
            |(tool, faults, how)| Usage {
                tool: tool.into(),
                total: CallCounts { calls: 10, faults },
                last_failure: how.into(),
                ..Usage::default()
            },
        );
        let stats = CallStats {
            total: CallCounts { calls: 30, faults: 10 },
            usage: usage.into(),
            ..CallStats::default()
        };
        let message =
            too_many_faults(&Rollout::default(), &Evidence { stats, ..Evidence::default() }).unwrap().message;
        assert!(
            message.ends_with(r#"What failed: "often" (error -32603), "rare" (timeout -31504)"#),
            "{message}"
        );
    }

    #[test]
    fn one_fault_on_a_quiet_server_excuses_nothing() {
        assert_eq!(
            [CallCounts { calls: 1, faults: 1 }, CallCounts { calls: 20, faults: 5 }].map(baseline),
            [0, 25]
        );
    }
}
