//! The rollout's next state, given what was seen and what came of the writes.
//!
//! Only the reconcile that its own write wakes acts on it, so a verdict is recorded before anything is
//! done about it.

use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::approval::NOT_APPROVED;
use super::children::Scheme;
use super::observed::Observed;
use super::pods::Replica;
use super::problem::Problem;
use super::refusal::{Refusal, Results};
use super::rollout::canary::{self, Sides};
use super::rollout::hiding::{self, Baseline};
use super::rollout::judge::{self, Evidence};
use super::rollout::tool_contract::{self, Tools};
use super::rollout::{self, Assessment, CandidatePods, PhaseClock, Targets, ToolsSeen, tool_health};
use super::route::Route;
use super::workload::{WorkloadPlan, approve};
use super::{children, diagnose, package_lock, sleep, warnings};
use crate::api::conditions::UNREPORTED;
use crate::api::{MCPServer, Phase, Release, RolloutState, SleepStatus};
use crate::contract::{CallStats, CheckResults, Report, Toolset};

/// One moment, by the wall clock and by the one that never jumps.
#[derive(Clone, Copy)]
pub struct Now {
    pub time: Timestamp,
    pub instant: Instant,
}

impl Now {
    /// In whole seconds, as Kubernetes keeps it.
    pub fn stored(self) -> Time {
        Time(Timestamp::from_second(self.time.as_second()).unwrap_or(self.time))
    }
}

/// Where a reconcile left the rollout.
#[derive(Clone, Default)]
pub struct RolloutOutcome {
    pub state: RolloutState,
    /// The spec's release.
    pub wanted: Option<Release>,
    /// What stops the spec from taking effect, other than a rejection.
    pub problem: Option<Problem>,
    /// What is wrong with the candidate but is no verdict yet.
    pub trouble: Option<Problem>,
    /// What the candidate waits for, which is no fault.
    pub awaited: Option<String>,
    pub route: Route,
    /// Whether a release is waiting for other servers to finish their upgrades.
    pub queued: bool,
    /// Whether it holds one of the fleet's slots for upgrades.
    pub is_upgrading: bool,
    /// That of the Service and the route, if they were written.
    pub scheme: Option<Scheme>,
    pub warnings: Vec<String>,
    pub clock: Option<PhaseClock>,
    /// None if the workload round was not made, and all of that stays as it was.
    pub scale: Option<Scale>,
}

#[derive(Clone, Default)]
pub struct Scale {
    pub sleep: Option<SleepStatus>,
    pub desired_replicas: Option<i32>,
    /// When the sleep may take its next step.
    pub look_again: Option<Duration>,
}

impl RolloutOutcome {
    /// The workload round was not made.
    pub fn stopped(state: RolloutState, problem: Problem) -> Self {
        Self { state, problem: Some(problem), ..Self::default() }
    }

    /// It could not be made, and the candidate's deadline runs on.
    pub fn held_up(
        server: &MCPServer,
        mut state: RolloutState,
        clock: Option<&PhaseClock>,
        problem: Problem,
        now: Now,
    ) -> Self {
        let clock = state.candidate.as_ref().map(|it| PhaseClock::after(clock, it, false, now.instant));
        if let (Some(clock), Some(candidate)) = (&clock, &state.candidate)
            && let Some(late) =
                judge::overdue(&server.spec.rollout, candidate.phase, clock.watched(), Some(&problem))
        {
            state.give_up(late);
        }
        Self { clock, ..Self::stopped(state, problem) }
    }
}

/// `has_slot` says whether an upgrade may begin now.
pub fn next(
    observed: &Observed,
    plan: &WorkloadPlan,
    results: &Results,
    has_slot: bool,
    now: Now,
) -> RolloutOutcome {
    let (round, before) = (Round { observed, plan, results }, &plan.state);
    let refusal = results.gravest().filter(|(kind, _)| *kind != Refusal::OfCopy);
    let blocked =
        refusal.filter(|(kind, _)| matches!(kind, Refusal::OfPrerequisite | Refusal::OfPods)).map(|it| it.1);
    let mut awaited = None;
    let (assessment, mut trouble, clock) =
        match (refusal, CandidatePods::of(observed.server, before, observed.pods)) {
            (Some((Refusal::OfCandidate, problem)), _) => {
                (Assessment { verdict: Some(Err(problem.clone())), ..Assessment::default() }, None, None)
            }
            _ if let Some(problem) = canary::abort(observed.server, before) => {
                (Assessment { verdict: Some(Err(problem)), ..Assessment::default() }, None, None)
            }
            (_, None) => (Assessment::default(), None, None),
            (_, Some(pods)) => {
                let trouble = round.trouble(&pods.candidate.release, &pods.own, &pods.deployment);
                let clock = PhaseClock::after(
                    observed.clock.as_ref(),
                    pods.candidate,
                    trouble.is_some(),
                    now.instant,
                );
                let trouble = trouble.or(blocked.map(|it| Problem::new("NoProgress", &it.message)));
                let (assessment, tool) = round.assess(&pods, trouble.clone(), &clock, now);
                let is_silent = pods.own.iter().any(|it| it.is_silent());
                awaited = is_silent.then(|| UNREPORTED.into()).or(tool).or_else(|| round.hint(&pods));
                (assessment, trouble, Some(clock))
            }
        };
    let mut failure = assessment.verdict.clone().and_then(Result::err);

    // An upgrade that is underway keeps going, but one that cannot move must not keep the fleet waiting.
    let may_go_on = if before.candidate.is_some() { blocked.is_none() } else { has_slot };
    let targets = Targets {
        may_upgrade: before.wants_upgrade(&plan.targets) && may_go_on,
        is_held_up: results.refusals.iter().any(|(kind, _)| *kind == Refusal::OfPrerequisite),
        ..plan.targets.clone()
    };
    let mut state = before.clone();
    round.record_tools(&mut state);
    state.step(&targets, assessment, &now.stored());
    rollout::restarts::note(before, &mut state, &now.stored());

    // What was wrong with one candidate says nothing of the next.
    if state.candidate.as_ref().map(|it| &it.release) != before.candidate.as_ref().map(|it| &it.release) {
        (trouble, failure, awaited) = (None, None, None);
    }

    let aside = refusal.filter(|(kind, _)| *kind == Refusal::Aside).map(|it| it.1);
    let mut problem = blocked.or(plan.unmet.as_ref()).or(aside).cloned();
    match (&state.good, &state.candidate) {
        // With nothing to go back to, whatever is wrong is for a person to mend.
        (None, _) => problem = problem.or(targets.spec.obstacle.clone()).or(trouble.take()).or(failure),
        (Some(good), None) => {
            let own = observed.pods.of(Some(good));
            problem = problem.or_else(|| round.trouble(good, &own, &observed.server.name_any()));
            let is_unlisted = hiding::is_on(observed.server) && rollout::good_tools(&state).is_none();
            problem = problem.or((is_unlisted && own.iter().any(|it| it.is_ready())).then(hiding::unlisted));
        }
        (Some(_), Some(_)) => {}
    }
    let route = Route::of(observed.server, &results.route, &observed.ingress);
    let is_troubled = problem.is_some() || state.candidate.is_some();
    let scale = Scale {
        sleep: sleep::next(observed, &plan.sleep, results.have_dozed, is_troubled, &now.stored()),
        desired_replicas: plan.desired_replicas,
        look_again: sleep::look_again(observed, is_troubled),
    };
    RolloutOutcome {
        scale: Some(scale),
        queued: state.candidate.is_none() && state.wants_upgrade(&targets),
        is_upgrading: targets.may_upgrade,
        scheme: blocked.is_none().then_some(plan.schemes.current),
        warnings: round.warnings(&state).into_iter().chain(route.warning()).collect(),
        wanted: Some(targets.spec.release),
        state,
        problem,
        trouble,
        awaited,
        route,
        clock,
    }
}

struct Round<'r> {
    observed: &'r Observed<'r>,
    plan: &'r WorkloadPlan,
    results: &'r Results,
}

impl Round<'_> {
    /// What the candidate's pods show, and what its soak may have to wait for.
    fn assess(
        &self,
        pods: &CandidatePods,
        trouble: Option<Problem>,
        clock: &PhaseClock,
        now: Now,
    ) -> (Assessment, Option<String>) {
        let (observed, state, candidate) = (self.observed, &self.plan.state, pods.candidate);
        let spec = &observed.server.spec;
        let good = stats(&observed.pods.of(state.good.as_ref()));
        let baseline_error_percent = judge::baseline(good.recent);
        let baseline_tools =
            tool_health::baseline(&state.baseline_tools, &good.usage, candidate.phase == Phase::Trial);
        // A first revision has no rival to be measured against, and must be able to recover.
        let stats = if state.good.is_some() { stats(&pods.own) } else { CallStats::default() };
        let is_judged = spec.rollout.max_error_percent < 100;
        let health = tool_health::compare(if is_judged { &baseline_tools } else { &[] }, &stats.usage);
        let awaited = health
            .awaited
            .as_ref()
            .map(|tool| format!("No call of {tool:?} has succeeded yet, and one is still running"));

        let checked = observed.checked.as_ref().zip(pods.to_check());
        let found =
            checked.and_then(|(checked, replica)| Some(self.examine(checked.results.as_ref()?, replica)));
        let (examined, tools) = found.unwrap_or_default();
        let unexamined = (checked.is_some() && examined.is_none()).then(tool_contract::unexamined);

        let ready = pods.own.iter().filter(|replica| replica.is_ready() && replica.has_just_reported).count();
        let evidence = Evidence {
            age: now.time.duration_since(candidate.since.0).try_into().unwrap_or_default(),
            // No deadline cuts the first run of the checks short.
            watched: if checked.is_some_and(|(it, _)| it.is_pending) {
                Duration::ZERO
            } else {
                clock.watched()
            },
            trouble: trouble.or(unexamined).map(|problem| (problem, clock.troubled())),
            stats,
            baseline_error_percent: baseline_error_percent.max(candidate.baseline_error_percent),
            tools: health,
            rolled: pods.own.len() == observed.pods.serving.len() && ready >= rollout::desired_replicas(spec),
            examined,
        };
        let seen = Assessment {
            tools,
            baseline_error_percent,
            baseline_tools: Some(baseline_tools),
            ..Assessment::default()
        };
        if let Some((step, sides)) =
            candidate.in_canary().zip(Sides::of(observed.server, state, observed.pods, &pods.own))
        {
            let verdict = canary::verdict(&spec.rollout, step, &evidence, sides);
            let remark = verdict.clone().and_then(Result::ok).flatten();
            return (
                Assessment {
                    verdict: verdict.map(|it| it.map(drop)),
                    remark,
                    is_promoted: sides.is_promoted,
                    ..seen
                },
                None,
            );
        }
        let listed = checked.and_then(|(checked, _)| checked.results.as_ref()?.tools.as_ref());
        let spared =
            listed.and_then(|new| Some(canary::spared(&self.good_tools()?, new))).unwrap_or_default();
        (
            Assessment { verdict: judge::verdict(&spec.rollout, candidate.phase, evidence), spared, ..seen },
            awaited,
        )
    }

    /// The outcome of the checks and the tool contract, and the pod's tools.
    fn examine(
        &self,
        found: &CheckResults,
        replica: &Replica,
    ) -> (Option<Result<(), Problem>>, Option<ToolsSeen>) {
        let (observed, state, good) = (self.observed, &self.plan.state, self.good_tools());
        let reported = rollout::reported_tools(state, observed.pods).next().map(|(_, digest)| digest);
        let before = Tools { digest: rollout::good_tools(state).or(reported), set: good.as_ref() };
        let digest = found.tools.as_ref().map(Toolset::digest).or(replica.tools().map(String::from));
        let after = Tools { digest: digest.as_deref(), set: found.tools.as_ref() };

        let gates = rollout::gates_for(observed.server, state, &observed.written());
        let before_it = state.good.as_ref().map(|_| before);
        let outcome = tool_contract::examination(&gates, found.failed_check.as_ref(), before_it, after);
        let changes =
            before.set.zip(after.set).and_then(|(old, new)| tool_contract::describe(&old.changes(new)));
        match hiding::baseline(observed.server, state, observed.pods, digest.as_deref()) {
            Baseline::Own => (outcome, None),
            Baseline::Inherited(digest) => (outcome, Some((digest.into(), None))),
            Baseline::Taken if hiding::is_on(observed.server) && found.tools.is_none() => {
                (Some(Err(hiding::unlisted())), None)
            }
            Baseline::Taken => (outcome, digest.map(|digest| (digest, changes))),
        }
    }

    /// Why one of a release's pods is not ready, or cannot be made.
    fn trouble(&self, release: &Release, own: &[&Replica], deployment: &str) -> Option<Problem> {
        let spec = self.plan.revisions.workload_of(&self.plan.state, release.revision)?;
        match diagnose::first(&spec, own) {
            Some((replica, problem)) => Some(diagnose::with_log(problem, self.observed.log_of(replica))),
            None => diagnose::deployment(
                self.results.deployments.get(deployment)?,
                &children::selector_text(self.observed.server),
            ),
        }
    }

    fn hint(&self, pods: &CandidatePods) -> Option<String> {
        let spec = self.plan.revisions.workload_of(&self.plan.state, pods.candidate.release.revision)?;
        pods.own.iter().find_map(|replica| diagnose::hint(&spec, replica))
    }

    fn good_tools(&self) -> Option<Toolset> {
        self.plan.revisions.tools(rollout::good_tools(&self.plan.state)?)
    }

    /// Gives the good revision its tools if it passed while they could not be listed. Without them
    /// `toolChanges` would have nothing to hold the next one to. Under `Hide`, an approval replaces them.
    fn record_tools(&self, state: &mut RolloutState) {
        if let (Some(good), Some(tools)) = (&state.good, &self.observed.listed)
            && let Some(revision) = state.history.iter_mut().find(|it| it.number == good.revision)
        {
            revision
                .tools
                .take_if(|_| hiding::accepts(self.observed.server, &self.plan.state, &tools.digest()));
            revision.tools.get_or_insert_with(|| tools.digest());
        }
    }

    /// What should be fixed, although the server works.
    fn warnings(&self, state: &RolloutState) -> Vec<String> {
        let (server, pods, mut warnings) = (self.observed.server, self.observed.pods, Vec::new());
        if let Some(release) = state.deployed(rollout::in_place(server, state)) {
            let ready =
                Vec::from_iter(pods.of(Some(release)).into_iter().filter(|replica| replica.is_ready()));
            let do_all_answer = !pods.serving.iter().any(Replica::is_silent);
            match self.plan.revisions.workload_of(state, release.revision) {
                Some(spec) => warnings.extend(reports(&ready).flat_map(|it| warnings::of_pod(&spec, it, do_all_answer))),
                None => warnings.push(format!(
                    "The workload of revision {} is lost or is from a later release, so its pods get no new Secret or adapter: roll out another revision",
                    release.revision
                )),
            }
        }
        let is_short = stats(&pods.of(state.deployed(rollout::in_place(server, state)))).out_of_memory > 0;
        warnings.extend(is_short.then(|| warnings::OUT_OF_MEMORY.into()));
        let is_settled = self.observed.state.candidate.is_none() && state.candidate.is_none();
        warnings.extend(self.idle_names(state).into_iter().flatten());
        warnings.extend(self.observed.stand_in.warnings(server, &self.observed.sleep_clock));
        warnings.extend(package_lock::mismatch(self.observed));
        if let Some(good) = self.observed.good_workload() {
            warnings.extend(warnings::of_image(&good));
            let is_verified =
                self.observed.installation.approval.is_on() && self.observed.newly_wanted().is_none();
            let refusal = is_verified.then(|| approve(self.observed, &good).err()).flatten();
            let refusal = refusal.filter(|it| it.reason == NOT_APPROVED);
            warnings
                .extend(refusal.map(|it| format!("What serves would not be admitted today. {}", it.message)));
        }
        if let Some((_, digest)) = rollout::other_tools(server, state, pods)
            && is_settled
            && rollout::good_tools(state).is_some()
        {
            warnings.push(rollout::drift_warning(
                digest,
                hiding::is_on(server),
                self.good_tools().as_ref(),
                self.observed.listed.as_deref(),
            ));
        }
        for (_, Problem { message, .. }) in self.results.refusals.iter().filter(|it| it.0 == Refusal::OfCopy)
        {
            warnings.push(format!("The rollout's state has no copy outside status. {message}"));
        }
        warnings
    }

    /// The names in the policy that match no tool, if all the tools are known. A candidate may bring others.
    fn idle_names(&self, state: &RolloutState) -> Option<Vec<String>> {
        let spec = &self.observed.server.spec;
        let has_names = spec.access.is_some() || !spec.disabled_tools.is_empty();
        let good = state.good.as_ref().filter(|_| has_names && state.candidate.is_none());
        let listed = reports(&self.observed.pods.of(good)).find_map(|report| report.tools.as_ref())?;
        if listed.names.len().try_into() == Ok(listed.count) {
            let unmarked = warnings::of_read_only(spec, &listed.read_only);
            return Some(
                warnings::of_tool_names(spec, listed.names.iter()).into_iter().chain(unmarked).collect(),
            );
        }
        Some(warnings::of_tool_names(spec, self.plan.revisions.tools(&listed.digest)?.0.keys()))
    }
}

fn stats(replicas: &[&Replica]) -> CallStats {
    let out_of_memory = replicas.iter().filter(|it| it.ran_out_of_memory()).count() as u64;
    reports(replicas).fold(CallStats { out_of_memory, ..CallStats::default() }, |sum, it| sum + &it.stats)
}

fn reports<'r>(replicas: &[&'r Replica]) -> impl Iterator<Item = &'r Report> {
    replicas.iter().filter_map(|replica| replica.report.as_deref())
}
