//! One pass over one server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::children::{self, KEYS_ANNOTATION, MANAGER};
use super::pass::Pass;
use super::problem::{Problem, REJECTED, StepError};
use super::rollout::Standing;
use super::status::{self, Observed};
use super::{Context, events, observe};
use crate::api::conditions::{READY, STALLED};
use crate::api::{MCPServer, MCPServerStatus, names};
use crate::contract::{Keys, Policy, digest};

/// Reports are not Kubernetes objects, so no watch says when they change.
const POLL_UNDERWAY: Duration = Duration::from_secs(1);
const POLL_STALLED: Duration = Duration::from_secs(10);
const POLL_SETTLED: Duration = Duration::from_secs(60);

pub async fn reconcile(object: Arc<DynamicObject>, context: Arc<Context>) -> Result<Action> {
    let Some(uid) = object.uid().filter(|_| object.metadata.deletion_timestamp.is_none()) else {
        return Ok(Action::await_change());
    };
    // Servers are watched untyped, because one that does not fit our types would stop a typed watch for all.
    let (server, flaw) = MCPServer::read(&object)?;
    let unreadable = flaw.map(|flaw| Problem::new("InvalidSpec", flaw));
    let mut memory = context.memories.lock().get(&uid).cloned().unwrap_or_default();
    // Acting on a copy from before our own last write could put back a release that has just failed.
    if memory.superseded.is_some() && memory.superseded == object.resource_version() {
        return Ok(Action::requeue(POLL_UNDERWAY));
    }
    let now = Time(Timestamp::from_second(Timestamp::now().as_second())?);
    let work = async {
        let observed =
            converge(Pass { context: &context, server: &server, memory: &mut memory }, unreadable, &now)
                .await?;
        let status = status::decide(&server, &observed, &now);
        if server.status.as_ref() != Some(&status) && publish(&context, &server, &status).await? {
            memory.superseded = object.resource_version();
        }
        let is_rolling = status.rollout.candidate.is_some() && status.rollout.good.is_some();
        Ok(Action::requeue(match (status.holds(READY), status.holds(STALLED)) {
            _ if is_rolling => POLL_UNDERWAY,
            (true, _) if !observed.standing.queued => POLL_SETTLED,
            (false, false) => POLL_UNDERWAY,
            _ => POLL_STALLED,
        }))
    };
    let action = work.await;
    context.memories.lock().insert(uid, memory);
    action
}

/// Applies the children and looks at the result.
async fn converge(mut pass: Pass<'_>, unreadable: Option<Problem>, now: &Time) -> Result<Observed> {
    let (context, server) = (pass.context, pass.server);
    let recorded = server.status.as_ref().map(|status| status.rollout.clone()).unwrap_or_default();
    pass.memory.references.clear();

    // The policy comes first, so that a revoked caller stays revoked whatever else is wrong.
    let keys = lasting(ensure_keys(&mut pass).await)?;
    let (credentials, lack) = match &keys {
        Ok((keys, _)) => pass.credentials(keys).await,
        Err(_) => Default::default(),
    };
    let wanted = Policy::of(server, credentials);
    let policy = digest(wanted.text().as_bytes());
    let keys = lasting(pass.apply(&children::policy(server, &wanted)).await)?.and(keys);

    let (pods, standing) = match keys {
        Ok((keys, unwritten)) => {
            let tls = keys.tls()?;
            let pods = observe::pods(context, server, Some(&tls), &mut pass.memory.reports).await;
            observe::refresh_mounts(context, &pods.serving, &policy, &keys.digest()).await;
            let rolled = match unreadable {
                Some(problem) => Err(problem),
                None => lasting(pass.roll(recorded.clone(), &pods, &keys, &tls, now).await)?,
            };
            (pods, rolled.map(|it| Standing { problem: lack.or(unwritten).or(it.problem), ..it }))
        }
        Err(problem) => (observe::pods(context, server, None, &mut pass.memory.reports).await, Err(problem)),
    };
    let standing = standing.unwrap_or_else(|problem| {
        pass.give_up_upgrade_slot();
        Standing { state: recorded, problem: Some(problem), ..Standing::default() }
    });
    Ok(Observed { replicas: pods.serving, desired: pass.desired_replicas(), policy, standing })
}

/// Parts a problem, which goes into status, from a failure that ends the pass.
fn lasting<T>(step: Result<T, StepError>) -> Result<Result<T, Problem>> {
    match step {
        Ok(done) => Ok(Ok(done)),
        Err(StepError::Problem(problem)) => Ok(Err(problem)),
        Err(StepError::Transient(error)) => Err(error),
    }
}

/// The server's keys: those in its Secret, or new ones if that is gone or was edited. Keys that the
/// pods already have stay good if the API server refuses to write them again, and come with that refusal.
async fn ensure_keys(pass: &mut Pass<'_>) -> Result<(Keys, Option<Problem>), StepError> {
    let server = pass.server;
    let secrets =
        Api::<Secret>::namespaced(pass.context.client.clone(), &server.namespace().unwrap_or_default());
    let existing = secrets.get_opt(&names::keys(server)).await?.and_then(|secret| {
        let keys = Keys::from_entries(|name| Some(secret.data.as_ref()?.get(name)?.0.clone()))?;
        (secret.annotations().get(KEYS_ANNOTATION) == Some(&keys.digest()) && keys.tls().is_ok())
            .then_some(keys)
    });
    let is_stored = existing.is_some();
    let keys = existing.map_or_else(Keys::generate, Ok)?;
    match pass.apply(&children::keys(server, &keys)).await {
        Ok(()) => Ok((keys, None)),
        Err(StepError::Problem(refusal)) if is_stored && refusal.reason == REJECTED => {
            Ok((keys, Some(refusal)))
        }
        Err(setback) => Err(setback),
    }
}

/// Writes a new status, with an Event for what is news in it. Says whether it was written.
async fn publish(context: &Context, server: &MCPServer, status: &MCPServerStatus) -> Result<bool> {
    events::announce(&context.client, server, status).await;
    let resource = ApiResource::erase::<MCPServer>(&());
    let api = Api::<DynamicObject>::namespaced_with(
        context.client.clone(),
        &server.namespace().unwrap_or_default(),
        &resource,
    );
    // The version makes a status that was worked out from a stale copy fail.
    let metadata = json!({"resourceVersion": server.resource_version()});
    let patch = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "status": status});
    match api
        .patch_status(&server.name_any(), &PatchParams::apply(MANAGER).force(), &Patch::Apply(patch))
        .await
    {
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() || refusal.is_not_found() => Ok(false),
        // An apply that changes nothing makes no new version, and none would come to end the wait for it.
        written => Ok(written?.resource_version() != server.resource_version()),
    }
}
