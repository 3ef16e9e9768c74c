//! One reconcile of one server: observe, plan and execute for the policy, the same for the workload, then status.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::controller::Action;

use super::context::{Cache, Cluster, Context};
use super::plan::status::{self, POLL_UNDERWAY, Summary};
use super::plan::{self, Now, Observed, PolicyPlan, Problem, RolloutOutcome, StepError};
use super::{execute, observe};
use crate::api::{Reading, RolloutState};
use crate::contract::{Keys, PeerTls};

pub async fn reconcile(object: Arc<DynamicObject>, context: Arc<Context>) -> Result<Action> {
    let Some(uid) = object.uid().filter(|_| object.metadata.deletion_timestamp.is_none()) else {
        return Ok(Action::await_change());
    };
    let mut cache = context.caches.lock().get(&uid).cloned().unwrap_or_default();
    // Acting on a copy from before our own last write could put back a release that has just failed.
    if cache.superseded.is_some() && cache.superseded == object.resource_version() {
        return Ok(Action::requeue(POLL_UNDERWAY));
    }
    cache.references.clear();
    let action = rounds(&object, &context, &mut cache).await;
    context.caches.lock().insert(uid, cache);
    action
}

async fn rounds(object: &DynamicObject, context: &Context, cache: &mut Cache) -> Result<Action> {
    // Servers are watched untyped, because one that does not fit our types would stop a typed watch for all.
    let reading = Reading::of(object)?;
    let (server, cluster) = (&reading.server, Cluster { context, server: &reading.server });

    // The policy comes first and alone, so that a revoked caller stays revoked whatever else is wrong.
    let (policy, keys) = policy_round(cluster, cache, &reading).await?;
    let pods = observe::pods(cluster, cache, keys.as_ref().ok().map(|(_, tls)| tls)).await;
    if let Ok((keys, _)) = &keys {
        let refresh = plan::refresh_mounts(&pods.serving, &policy.digest, &keys.digest(), now().time);
        execute::best_effort(cluster, cache, &refresh).await;
    }

    // The workload round applies the state that is recorded already.
    let recorded = server.status.as_ref().map(|status| status.rollout.clone()).filter(RolloutState::is_whole);
    let (installation, is_lost) = (&context.shared.installation, recorded.is_none());
    let state = match recorded {
        Some(state) => state,
        None => plan::recover(server, installation, &observe::remains(cluster).await?, &now().stored()),
    };
    let outcome = match (keys, plan::problem::with_spec(&reading)) {
        (Err(problem), _) | (_, Some(problem)) => Err(problem),
        (Ok((keys, tls)), None) => {
            let signer = keys.signer();
            let observed = Observed::new(server, installation, &signer, &state, &pods);
            StepError::split(workload_round(cluster, cache, &tls, observed, &policy).await)?
        }
    };
    let outcome = outcome.unwrap_or_else(|problem| {
        context.shared.upgrades.set(&server.uid().unwrap_or_default(), false);
        RolloutOutcome::stopped(state.clone(), problem)
    });

    // The next state is written last, and only the next reconcile acts on it.
    let summary =
        Summary { replicas: pods.serving, policy: policy.digest, withheld: policy.withheld, outcome };
    let status = status::decide(server, &summary, &now().stored());
    if server.status.as_ref() != Some(&status) {
        let mut events = plan::news(server, &status, now().time);
        events.extend(plan::recovery_notice(server, &state, now().time).filter(|_| is_lost));
        execute::announce(cluster, &events).await;
        if execute::status(cluster, object, &status::to_store(&reading, &status)).await? {
            cache.superseded = object.resource_version();
        }
    }
    Ok(Action::requeue(status::requeue_after(&status, summary.outcome.queued)))
}

/// Also gives the server's keys, unless they or the policy could not be written.
async fn policy_round(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    reading: &Reading,
) -> Result<(PolicyPlan, Result<(Keys, PeerTls), Problem>)> {
    let keys = async { execute::keys(cluster, cache, observe::keys(cluster).await?).await };
    let keys = StepError::split(keys.await)?;
    let observed = observe::policy(cluster, cache).await?;
    let plan = plan::policy(reading, &observed, keys.as_ref().ok().map(|(keys, _)| keys.signer()).as_ref());
    let written = StepError::split(execute::policy(cluster, cache, &plan).await)?;
    let (keys, refusal) = match written.and(keys) {
        Ok(keys) => keys,
        Err(problem) => return Ok((plan, Err(problem))),
    };
    let tls = keys.tls()?;
    Ok((PolicyPlan { problem: plan.problem.or(refusal), ..plan }, Ok((keys, tls))))
}

async fn workload_round(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    tls: &PeerTls,
    mut observed: Observed<'_>,
    policy: &PolicyPlan,
) -> Result<RolloutOutcome, StepError> {
    observe::workload(cluster, cache, tls, &mut observed).await?;
    let plan = plan::workload(&observed)?;
    let results = execute::workload(cluster, cache, &plan).await?;

    // Nothing is awaited between asking for a slot and taking it. A policy that waits for an adapter goes first.
    let (slots, uid) = (&cluster.context.shared.upgrades, cluster.server.uid().unwrap_or_default());
    let has_slot = slots.has_room_for(&uid) || !policy.withheld.is_empty();
    let outcome = plan::next(&observed, &plan, &results, has_slot, now())?;
    slots.set(&uid, outcome.is_upgrading);
    cache.clock.clone_from(&outcome.clock);
    Ok(RolloutOutcome { problem: policy.problem.clone().or(outcome.problem), ..outcome })
}

fn now() -> Now {
    Now { time: Timestamp::now(), instant: Instant::now() }
}
