//! Whether the candidate has passed or failed its phase, given what was observed.

use std::time::Duration;

use crate::api::{Phase, Rollout, ToolChanges};
use crate::contract::{CallCounts, CallStats, CheckResults, MAX_TOOLSET, PEER_PORT, ToolChange, Toolset};
use crate::controller::plan::problem::Problem;

/// How long a pod may be in trouble before that is a verdict. A first start often fails once.
const TROUBLE_TIMEOUT: Duration = Duration::from_secs(10);
/// The kubelet pulls again after 10 s and after 20 s more.
const PULL_TIMEOUT: Duration = Duration::from_secs(35);
/// Fewer than these are no verdict.
const LEAST_FAULTS: u64 = 5;
const LEAST_CRASHES: u64 = 2;
const CHANGES_SHOWN: usize = 6;

/// Trouble that waiting may cure, such as by a new node. Only the deadline ends it.
const MAY_CLEAR: [&str; 3] = ["Unschedulable", "PodRefused", "NoProgress"];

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
    /// Whether the pods that serve are all the candidate's, enough are ready, and those have just reported.
    pub rolled: bool,
    /// The outcome of the checks and of the tool contract.
    pub examined: Option<Result<(), Problem>>,
}

/// What was seen comes before the deadline, so that a rollout is never failed for the operator's absence.
pub fn verdict(rollout: &Rollout, phase: Phase, seen: Evidence) -> Option<Result<(), Problem>> {
    let lasting = seen.trouble.clone().filter(|(problem, time)| {
        *time >= trouble_timeout(problem) && !MAY_CLEAR.contains(&problem.reason.as_str())
    });
    if let Some(problem) = lasting.map(|(problem, _)| problem).or_else(|| ill_health(rollout, &seen)) {
        return Some(Err(problem));
    }
    let (reached, allowed) = match phase {
        Phase::Trial => (seen.examined, rollout.deadline.0),
        Phase::Roll => (seen.rolled.then_some(Ok(())), rollout.deadline.0),
        Phase::Soak => (
            (seen.rolled && seen.age >= rollout.soak.0).then_some(Ok(())),
            rollout.deadline.0 + rollout.soak.0,
        ),
    };
    reached.or_else(|| {
        let cause = seen
            .trouble
            .map_or("If it only needs longer, raise spec.rollout.deadline".into(), |(problem, _)| {
                problem.message
            });
        let message = format!(
            "Its pods were not ready and reporting within {}. {cause}",
            String::from(rollout.deadline)
        );
        (seen.watched > allowed).then(|| Err(Problem::new("DeadlineExceeded", message)))
    })
}

fn trouble_timeout(problem: &Problem) -> Duration {
    if problem.reason == "ImagePullFailed" { PULL_TIMEOUT } else { TROUBLE_TIMEOUT }
}

/// The rate that a candidate is excused. A handful of faults excuses nothing.
pub fn baseline(good: CallCounts) -> u32 {
    if good.faults >= LEAST_FAULTS { good.percent() } else { 0 }
}

fn ill_health(rollout: &Rollout, seen: &Evidence) -> Option<Problem> {
    let CallStats { total: CallCounts { calls, faults }, crashes, .. } = seen.stats;
    if crashes >= LEAST_CRASHES {
        return Some(Problem::new(
            "ServerCrashing",
            format!("The server crashed or hung {crashes} times after it had become ready"),
        ));
    }
    let (most, baseline) = (rollout.max_error_percent, seen.baseline_error_percent);
    (faults >= LEAST_FAULTS && faults * 100 > calls * u64::from(most.max(baseline))).then(|| {
        let message = format!("The server failed {faults} of {calls} calls, above spec.rollout.maxErrorPercent ({most}%) and the {baseline}% of the pods before it");
        Problem::new("TooManyErrors", message)
    })
}

/// The trouble with a trial pod that is ready, and whose examination gives no outcome.
pub fn unexamined() -> Problem {
    let message = format!(
        "A pod is ready but cannot be examined: the operator must reach its port {PEER_PORT} and, for toolChanges, the server must list its tools, and what is kept of them must fit in {} MiB",
        MAX_TOOLSET >> 20
    );
    Problem::new("NoProgress", message)
}

/// The outcome of an examination. There is none while the tools are needed and cannot be listed.
pub fn examination(
    rollout: &Rollout,
    found: &CheckResults,
    before: Option<&Toolset>,
) -> Option<Result<(), Problem>> {
    if let Some((index, cause)) = &found.failed_check {
        let tool = rollout.checks.get(*index).map_or("", |check| &check.tool);
        return Some(Err(Problem::new(
            "CheckFailed",
            format!("The call of {tool} in spec.rollout.checks[{index}] {cause}"),
        )));
    }
    let Some(before) = before.filter(|_| rollout.tool_changes != ToolChanges::Report) else {
        return Some(Ok(()));
    };
    let tools = found.tools.as_ref()?;
    let mut forbidden = before.changes(tools);
    forbidden.retain(|change| change.breaking || rollout.tool_changes == ToolChanges::Frozen);
    let digest = tools.digest();
    Some(describe(&forbidden).filter(|_| rollout.approved_tools.as_ref() != Some(&digest)).map_or(Ok(()), |changes| {
        let message = format!("Its tools changed more than toolChanges: {:?} allows. To accept them, set spec.rollout.approvedTools: {digest}. {changes}", rollout.tool_changes);
        Err(Problem::new("ToolsChanged", message))
    }))
}

pub fn describe(changes: &[ToolChange]) -> Option<String> {
    let shown: Vec<_> = changes.iter().take(CHANGES_SHOWN).map(|change| change.text.as_str()).collect();
    let rest = changes
        .len()
        .checked_sub(CHANGES_SHOWN)
        .filter(|rest| *rest > 0)
        .map(|rest| format!("; and {rest} more"));
    (!changes.is_empty()).then(|| format!("Changes: {}{}", shown.join("; "), rest.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::contract::Tool;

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
        for (case, phase, seen, expected) in [
            ("starting", Phase::Trial, none(), "wait"),
            ("one stumble", Phase::Trial, trouble("ImagePullFailed", TROUBLE_TIMEOUT), "wait"),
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
            ("crashing", Phase::Roll, soaked(100, 0, 2, 0), "ServerCrashing"),
        ] {
            assert_eq!(word(verdict(&Rollout::default(), phase, seen)), expected, "{case}");
        }
    }

    #[test]
    fn one_fault_on_a_quiet_server_excuses_nothing() {
        assert_eq!(
            [CallCounts { calls: 1, faults: 1 }, CallCounts { calls: 20, faults: 5 }].map(baseline),
            [0, 25]
        );
    }

    #[test]
    fn each_tool_policy_stops_what_it_says_unless_approved() {
        let tools = |description: &str| {
            Toolset([("t".into(), Tool::of(&json!({"description": description})))].into())
        };
        let judge = |tool_changes, new: Option<Toolset>, approved_tools| {
            let rollout = Rollout { tool_changes, approved_tools, ..Rollout::default() };
            word(examination(&rollout, &CheckResults { failed_check: None, tools: new }, Some(&tools("old"))))
        };
        let each = |new: Option<Toolset>| {
            [ToolChanges::Report, ToolChanges::Compatible, ToolChanges::Frozen]
                .map(|policy| judge(policy, new.clone(), None))
        };
        assert_eq!(each(Some(tools("old"))), ["pass", "pass", "pass"]);
        assert_eq!(each(Some(tools("new"))), ["pass", "pass", "ToolsChanged"]);
        assert_eq!(each(Some(Toolset::default())), ["pass", "ToolsChanged", "ToolsChanged"]);
        assert_eq!(each(None), ["pass", "wait", "wait"]);
        assert_eq!(judge(ToolChanges::Frozen, Some(tools("new")), Some(tools("new").digest())), "pass");
        assert_eq!(
            judge(ToolChanges::Frozen, Some(tools("other")), Some(tools("new").digest())),
            "ToolsChanged"
        );
    }
}
