//! Whether a tool that worked on the good release fails or hangs on the candidate.
//!
//! A tool's `isError` is often its caller's own mistake. So a tool is held only to how it did before, and
//! one caller alone counts only if the tool worked for them before and now works for nobody.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::ToolBaseline;
use crate::contract::Usage;
use crate::controller::plan::problem::Problem;

/// What status keeps of a baseline.
const MOST_TOOLS: usize = 64;
const MOST_CALLERS: usize = 8;
/// Others than the caller who fails most must have this many failures, and a rate this many points higher.
const WIDESPREAD: u32 = 5;
const RISE: u32 = 50;
/// A run with no success must be this long, or twice that from one caller, and less likely than this under the baseline.
const LEAST_RUN: u32 = 3;
const CHANCE: f64 = 0.02;
/// Errors come at once and successes may take long, so failures must outnumber the running calls by this factor.
const OUTNUMBERING: u32 = 4;

/// What the candidate's calls show.
#[derive(Clone, Default)]
pub struct ToolHealth {
    /// It fails for many callers, which needs no more watching.
    pub broken: Option<Problem>,
    /// It has worked for nobody so far.
    pub failing: Option<Problem>,
    /// It has worked for nobody so far, but has calls that may yet succeed.
    pub awaited: Option<String>,
    /// It would be failing if those calls never ended.
    pub hung: Option<Problem>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    calls: u32,
    failed: u32,
    running: u32,
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, it| Self {
            calls: sum.calls + it.calls,
            failed: sum.failed + it.failed,
            running: sum.running + it.running,
        })
    }
}

/// The tallies of each tool by caller, over all pods.
fn by_tool(usage: &[Usage]) -> BTreeMap<&str, BTreeMap<&str, Tally>> {
    let mut tools = BTreeMap::<_, BTreeMap<_, Tally>>::new();
    for it in usage.iter().filter(|it| !it.tool.is_empty()) {
        let tally = tools.entry(it.tool.as_str()).or_default().entry(it.caller.as_str()).or_default();
        *tally = [*tally, Tally { calls: it.last, failed: it.failed, running: it.running }].into_iter().sum();
    }
    tools
}

/// What is `known`, with the tools that the good release's pods have shown since. While all of those pods
/// `are_there`, they know better.
pub fn baseline(known: &[ToolBaseline], good: &[Usage], are_there: bool) -> Vec<ToolBaseline> {
    let mut seen = Vec::from_iter(by_tool(good).into_iter().filter_map(|(name, callers)| {
        let Tally { calls, failed, .. } = callers.values().copied().sum();
        let served =
            callers.iter().filter(|(_, it)| it.failed < it.calls).map(|(caller, _)| (*caller).into());
        // Laplace's estimate, so that few calls promise little. In tens, so that status seldom changes.
        let error_percent = (10 * (failed + 1)).div_ceil(calls + 2) * 10;
        let baseline =
            ToolBaseline { name: name.into(), error_percent, callers: served.take(MOST_CALLERS).collect() };
        (calls > 0).then_some((calls, baseline))
    }));
    seen.sort_by_key(|(calls, _)| std::cmp::Reverse(*calls));
    let mut all = BTreeMap::from_iter(known.iter().map(|it| (it.name.clone(), it.clone())));
    for (_, tool) in seen {
        let is_taken = if all.contains_key(&tool.name) { are_there } else { all.len() < MOST_TOOLS };
        if is_taken {
            all.insert(tool.name.clone(), tool);
        }
    }
    all.into_values().collect()
}

pub fn compare(baseline: &[ToolBaseline], candidate: &[Usage]) -> ToolHealth {
    let (tools, mut health) = (by_tool(candidate), ToolHealth::default());
    for (before, callers) in baseline.iter().filter_map(|it| Some((it, tools.get(it.name.as_str())?))) {
        let all: Tally = callers.values().copied().sum();
        let worst = callers.iter().max_by_key(|(_, it)| it.failed).map(|(caller, _)| caller);
        let others: Tally = callers.iter().filter(|(it, _)| Some(*it) != worst).map(|(_, it)| *it).sum();
        if others.failed >= WIDESPREAD
            && others.failed * 100 >= (others.calls + others.running) * (before.error_percent + RISE)
        {
            health.broken = Some(problem(before, all.failed, all.calls));
        }
        if all.failed == all.calls && !before.callers.is_empty() {
            health.failing =
                health.failing.or(dead(before, callers, |it| it.failed)
                    .filter(|_| all.failed >= OUTNUMBERING * all.running));
            health.hung = health.hung.or(dead(before, callers, |it| it.failed + it.running));
            health.awaited = health.awaited.or((all.running > 0).then(|| before.name.clone()));
        }
    }
    health
}

/// For a tool with no success, whether its `failures` are too many for chance or for one caller's mistakes.
fn dead(
    before: &ToolBaseline,
    callers: &BTreeMap<&str, Tally>,
    failures: fn(&Tally) -> u32,
) -> Option<Problem> {
    let run: u32 = callers.values().map(failures).sum();
    let failing = BTreeSet::from_iter(callers.iter().filter(|(_, it)| failures(it) > 0).map(|(it, _)| *it));
    let is_credible = failing.len() > 1
        || (run >= 2 * LEAST_RUN && before.callers.iter().any(|it| failing.contains(it.as_str())));
    let chance = (f64::from(before.error_percent) / 100.0).powf(run.into());
    (is_credible && run >= LEAST_RUN && chance < CHANCE).then(|| problem(before, run, run))
}

fn problem(before: &ToolBaseline, failed: u32, calls: u32) -> Problem {
    let message = format!(
        "The tool {:?} gave an error or no answer in {failed} of its last {calls} calls, against at most {}% on the pods before it. If that is meant, set spec.rollout.maxErrorPercent: 100",
        before.name, before.error_percent
    );
    Problem::new("ToolFailing", message)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Such as `a:++x b:?`, with a success, a failure or a running call of the tool for each sign.
    fn usage(calls: &str) -> Vec<Usage> {
        let of = |(caller, signs): (&str, &str)| {
            let [good, failed, running] = ['+', 'x', '?'].map(|sign| signs.matches(sign).count() as u32);
            Usage {
                caller: caller.into(),
                tool: "t".into(),
                last: good + failed,
                failed,
                running,
                ..Usage::default()
            }
        };
        calls.split(' ').filter_map(|it| it.split_once(':')).map(of).collect()
    }

    #[test]
    fn a_tool_is_held_to_how_it_did_and_one_callers_mistakes_condemn_nothing() {
        for (case, before, after, expected) in [
            ("as before", "a:++++++++", "a:++++++++", ""),
            ("raises", "a:++++++++", "a:xxxxxx", "failing hung"),
            ("too few to tell", "a:++++++++", "a:xxxxx", ""),
            ("too little to go by", "a:+", "a:xx b:x", ""),
            ("raises for many", "a:++++++++", "a:xxxxx b:xxx c:xx+", "broken"),
            ("raises for strangers", "a:++++++++", "b:xx c:x", "failing hung"),
            ("one stranger's mistakes", "a:++++++++", "b:xxxxxxxxxxxxxxxx", ""),
            ("mistakes beside a success", "a:++++ b:++++", "a:xxxxxxxxxxxxxxxx b:+", ""),
            ("the same mistakes as before", "a:xxxxxxxx b:xxxx", "a:xxxxxxxx b:xxxxxxxx", ""),
            ("it often failed", "a:+x+x b:x+x+", "a:xx+xxxxx b:xxxxx+", ""),
            ("never called before", "", "a:xxxxxxxx b:xxxxxxxx", ""),
            ("slow", "a:++++++++", "a:?", "awaited"),
            ("slow but working", "a:++++++++", "a:+???", ""),
            ("hangs", "a:++++++++", "a:x?????", "awaited hung"),
            ("quick errors before slow successes", "a:++++++++", "a:xxxxx???? b:xxxxx??????", "awaited hung"),
        ] {
            let ToolHealth { broken, failing, awaited, hung } =
                compare(&baseline(&[], &usage(before), true), &usage(after));
            let seen = [
                broken.map(|_| "broken"),
                failing.map(|_| "failing"),
                awaited.map(|_| "awaited"),
                hung.map(|_| "hung"),
            ];
            assert_eq!(Vec::from_iter(seen.into_iter().flatten()).join(" "), expected, "{case}");
        }
    }

    #[test]
    fn a_baseline_outlives_the_pods_that_gave_it() {
        let known = baseline(&[], &usage("a:++++++++"), true);
        assert_eq!(
            [baseline(&known, &[], true), baseline(&known, &usage("b:x"), false)],
            [known.clone(), known.clone()]
        );
        assert_eq!(baseline(&known, &usage("a:xxxxxxxx"), true)[0].error_percent, 90);
    }
}
