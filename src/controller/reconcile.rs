//! One reconcile of one server: observe, plan and execute for the policy, the same for the workload, then status.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use tokio::time::timeout;

use super::context::{Cache, Cluster, Context};
use super::plan::poll::POLL_UNDERWAY;
use super::plan::status::{self, Summary};
use super::plan::{
    self, Now, Observed, PolicyObserved, PolicyPlan, Problem, Remains, Results, RolloutOutcome, StepError,
};
use super::{execute, observe};
use crate::api::{Reading, RolloutState, SleepState};
use crate::contract::{Keys, PeerTls};

/// Longer than the API server waits for a webhook, so that status can name the one that does not answer.
const STEP_TIMEOUT: Duration = Duration::from_secs(35);

/// Says when to look again.
pub async fn reconcile(object: DynamicObject, context: &Context) -> Result<Option<Duration>> {
    let Some(uid) = object.uid().filter(|_| object.metadata.deletion_timestamp.is_none()) else {
        return Ok(None);
    };
    let _turn = context.shared.turns.take(object.namespace().unwrap_or_default(), object.name_any()).await;
    let mut cache = context.caches.lock().get(&uid).cloned().unwrap_or_default();
    // Acting on a copy from before our own last write could put back a release that has just failed.
    if cache.superseded.is_some() && cache.superseded == object.resource_version() {
        return Ok(Some(POLL_UNDERWAY));
    }
    cache.references.clear();
    cache.versions.clear();
    let pause = rounds(&object, context, &mut cache).await;
    if pause.is_err() {
        cache.failures.note(Instant::now());
    }
    cache.failures.end_reconcile();
    context.caches.lock().insert(uid, cache);
    pause.map(Some)
}

async fn rounds(object: &DynamicObject, context: &Context, cache: &mut Cache) -> Result<Duration> {
    let reading = Reading::of(object)?;
    let (server, cluster) = (&reading.server, Cluster { context, server: &reading.server });

    // The policy comes first and alone, so that a revoked caller stays revoked whatever else is wrong.
    let (policy, unwritten, keys) = policy_round(cluster, cache, &reading).await?;
    let pods = observe::pods(cluster, cache, keys.as_ref().ok().map(|(_, tls)| tls)).await;
    execute::tell_stand_in(cluster, &pods);
    let stand_in = observe::stand_in(cluster, &policy.digest).await;
    if let (Ok((keys, _)), None) = (&keys, &unwritten) {
        let refresh = plan::refresh_mounts(&pods, &policy.digest, &keys.digest(), now().time);
        execute::best_effort(cluster, cache, &refresh).await;
    }

    let certificate = keys.as_ref().ok().and_then(|(keys, _)| keys.fingerprint().ok());

    // The workload round applies the state that is recorded already.
    let recorded = server.status.as_ref().map(|status| status.rollout.clone()).unwrap_or_default();
    let is_lost = !recorded.is_whole();
    let state = if is_lost {
        step(cache, async |_| recover(cluster, &policy).await).await?
    } else {
        Ok(recorded.clone())
    };
    let outcome = match (state.clone(), plan::problem::with_spec(&reading), keys) {
        (Err(problem), ..) => RolloutOutcome::stopped(recorded, problem),
        (Ok(state), Some(problem), _) => RolloutOutcome::stopped(state, problem),
        (Ok(state), None, keys) => {
            let made = match keys {
                Ok((keys, tls)) => {
                    let signer = keys.signer();
                    let observed =
                        Observed::new(server, &context.shared.installation, &signer, &state, &pods);
                    let observed = Observed { stand_in: stand_in.clone(), ..observed };
                    step(cache, async |cache| {
                        workload_round(cluster, cache, &tls, observed, &policy, unwritten).await
                    })
                    .await?
                }
                Err(problem) => Err(problem),
            };
            made.unwrap_or_else(|it| RolloutOutcome::held_up(server, state, cache.clock.as_ref(), it, now()))
        }
    };
    if !outcome.is_upgrading {
        context.shared.upgrades.set(&server.uid().unwrap_or_default(), false);
    }

    let wake = plan::wake_unplanned(server, &stand_in, &pods).filter(|_| outcome.scale.is_none());
    execute::best_effort(cluster, cache, wake.as_slice()).await;

    let is_standing_in = server.active_sleep().is_some() && server.sleep_state() != SleepState::Awake;
    if is_standing_in || cache.catalogue.is_some() {
        let refresh = stand_in.refresh_mounts(cache.catalogue.as_ref().map(|it| &*it.0), now().time);
        execute::best_effort(cluster, cache, &refresh).await;
    }
    // The next state is written last, and only the next reconcile acts on it.
    let summary = Summary {
        canaries_awaiting_policy: pods
            .canaries()
            .filter(|it| it.report.is_some() && !it.runs(&policy.digest))
            .count(),
        stand_in_awaiting_policy: is_standing_in.then(|| stand_in.awaiting_policy()),
        replicas: pods.serving,
        policy: policy.digest,
        withheld: policy.withheld,
        policy_warnings: policy.warnings,
        approved: policy.approved,
        references: cache.versions.clone(),
        certificate,
        gateways: policy.gateways,
        members: policy.members,
        outcome,
    };
    let status = status::decide(server, &summary, &now().stored());
    if server.status.as_ref() != Some(&status) {
        let mut events = plan::news(server, &status, now().time);
        let recovered = state.as_ref().ok().filter(|_| is_lost);
        events.extend(recovered.and_then(|state| plan::recovery_notice(server, state, now().time)));
        execute::announce(cluster, &events).await;
        if execute::status(cluster, object, &status::to_store(&reading, &status)).await? {
            cache.superseded = object.resource_version();
        }
    }
    // While not even status can be written, no deadline runs.
    cache.clock = summary.outcome.clock.clone();
    Ok(status::requeue_after(&status, &summary.outcome))
}

/// The inner error goes into status, and the outer one ends the reconcile.
async fn step<T>(
    cache: &mut Cache,
    work: impl AsyncFnOnce(&mut Cache) -> Result<T, StepError>,
) -> Result<Result<T, Problem>> {
    let done = timeout(STEP_TIMEOUT, work(cache)).await.context("there is no answer");
    cache.failures.split(done.unwrap_or_else(|error| Err(error.into())), Instant::now())
}

/// Also gives why the policy could not be written, and the server's keys.
async fn policy_round(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    reading: &Reading,
) -> Result<(PolicyPlan, Option<Problem>, Result<(Keys, PeerTls), Problem>)> {
    let keys = step(cache, async |cache| {
        let stored = observe::keys(cluster, cache).await?;
        execute::keys(cluster, cache, stored).await
    })
    .await?;
    let observed = step(cache, async |cache| Ok(observe::policy(cluster, cache).await?)).await?;
    let signer = keys.as_ref().ok().map(|(keys, _)| keys.signer());
    let plan =
        plan::policy(reading, observed.as_ref().unwrap_or(&PolicyObserved::default()), signer.as_ref());
    let written = match (observed, &keys) {
        (Err(problem), _) => Err(problem),
        // A policy that is made with no keys admits no API key, which is not for an outage to decide.
        (_, Err(problem)) if problem.reason == plan::REQUEST_FAILED => Err(problem.clone()),
        _ => step(cache, async |cache| execute::policy(cluster, cache, &plan).await).await?,
    };
    let (keys, refusal) = match keys {
        Ok(keys) => keys,
        Err(problem) => return Ok((plan, written.err(), Err(problem))),
    };
    let tls = keys.tls()?;
    Ok((PolicyPlan { problem: plan.problem.or(refusal), ..plan }, written.err(), Ok((keys, tls))))
}

async fn recover(cluster: Cluster<'_>, policy: &PolicyPlan) -> Result<RolloutState, StepError> {
    let remains = Remains { approved: policy.approved.clone(), ..observe::remains(cluster).await? };
    Ok(plan::recover(cluster.server, &cluster.context.shared.installation, &remains, &now().stored()))
}

async fn workload_round(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    tls: &PeerTls,
    mut observed: Observed<'_>,
    policy: &PolicyPlan,
    unwritten: Option<Problem>,
) -> Result<RolloutOutcome, StepError> {
    observe::workload(cluster, cache, tls, &mut observed).await?;
    let plan = plan::workload(&observed);
    if plan.is_err() {
        execute::best_effort(cluster, cache, &plan::before_any_revision(cluster.server)).await;
    }
    let plan = plan?;
    execute::rouse(tls, &plan.sleep.to_rouse).await;
    let mut results = execute::workload(cluster, cache, &plan, Results::after_policy(unwritten)).await?;
    results.have_dozed = results.refusals.is_empty() && execute::doze(tls, &plan.sleep.to_doze).await;

    // Nothing is awaited between asking for a slot and taking it. A policy that waits for an adapter goes first.
    let (slots, uid) = (&cluster.context.shared.upgrades, cluster.server.uid().unwrap_or_default());
    let has_slot = slots.has_room_for(&uid) || !policy.withheld.is_empty();
    let outcome = plan::next(&observed, &plan, &results, has_slot, now());
    slots.set(&uid, outcome.is_upgrading);
    Ok(RolloutOutcome { problem: policy.problem.clone().or(outcome.problem), ..outcome })
}

fn now() -> Now {
    Now { time: Timestamp::now(), instant: Instant::now() }
}
