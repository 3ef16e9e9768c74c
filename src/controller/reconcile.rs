//! One pass over one server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::runtime::events::{Event, EventType};
use kube::{Api, Resource, ResourceExt};
use serde_json::{Value, json};

use super::apply::Applier;
use super::children::{self, KEYS_ANNOTATION, Kind, MANAGER, names};
use super::problem::{Problem, Setback};
use super::status::{self, Observed, READY, STALLED};
use super::{Context, Memory, diagnose, observe};
use crate::api::{MCPServer, MCPServerStatus};
use crate::contract::{Keys, Policy, digest};

/// Reports are not Kubernetes objects, so no watch says when they change.
const POLL_UNDERWAY: Duration = Duration::from_secs(1);
const POLL_STALLED: Duration = Duration::from_secs(10);
const POLL_SETTLED: Duration = Duration::from_secs(60);

/// The fields that take effect even when the rest of a spec cannot be read.
const POLICY_FIELDS: [&str; 4] = ["allowedOrigins", "auth", "legacyClients", "limits"];

pub async fn reconcile(object: Arc<DynamicObject>, context: Arc<Context>) -> Result<Action> {
    let Some(uid) = object.uid().filter(|_| object.metadata.deletion_timestamp.is_none()) else {
        return Ok(Action::await_change());
    };
    let (server, unreadable) = read(&object)?;
    let mut memory = context.memories.lock().get(&uid).cloned().unwrap_or_default();
    let observed = converge(&context, &server, unreadable, &mut memory).await;
    context.memories.lock().insert(uid, memory);

    let status = status::decide(&server, &observed?, &Time(Timestamp::now()));
    if server.status.as_ref() != Some(&status) {
        publish(&context, &server, &status).await?;
    }
    Ok(Action::requeue(match (status::holds(&status, READY), status::holds(&status, STALLED)) {
        (true, _) => POLL_SETTLED,
        (_, true) => POLL_STALLED,
        _ => POLL_UNDERWAY,
    }))
}

/// Servers are watched as untyped objects, because one that does not fit our types would stop a
/// typed watch for all. Such a server is cut down to its policy, and the problem is returned.
fn read(object: &DynamicObject) -> Result<(MCPServer, Option<Problem>)> {
    let spec = &object.data["spec"];
    let (spec, problem) = match serde_path_to_error::deserialize(spec) {
        Ok(spec) => (spec, None),
        Err(error) => {
            let policy: Value =
                POLICY_FIELDS.iter().filter_map(|field| Some((*field, spec.get(field)?.clone()))).collect();
            let spec = serde_json::from_value(policy).or_else(|_| serde_json::from_value(json!({})))?;
            (spec, Some(Problem::new("InvalidSpec", format!("Correct spec.{error}"))))
        }
    };
    let status = serde_json::from_value(object.data["status"].clone()).ok();
    Ok((MCPServer { metadata: object.metadata.clone(), spec, status }, problem))
}

/// Applies the children and looks at the result.
async fn converge(
    context: &Context,
    server: &MCPServer,
    unreadable: Option<Problem>,
    memory: &mut Memory,
) -> Result<Observed> {
    let mut applier = Applier { context, server, applied: &mut memory.applied };
    let mut keys = None;
    let applying = async {
        // First, so that a revoked caller stays revoked whatever is wrong with the workload.
        applier.apply(&children::policy(server)).await?;
        keys = Some(ensure_keys(&mut applier).await?);
        unreadable.map_or(Ok(()), Err)?;
        for child in children::workload(server, &context.installation) {
            applier.apply(&child).await?;
        }
        if server.spec.pod.service_account_name.as_ref().is_some_and(|name| *name != names::account(server)) {
            applier.remove(Kind::ServiceAccount, &names::account(server)).await?;
        }
        observe::check_references(context, server).await
    };
    let mut problem = match applying.await {
        Ok(()) => None,
        Err(Setback::Problem(problem)) => Some(problem),
        Err(Setback::Transient(error)) => return Err(error),
    };

    let template = children::template_digest(server, &context.installation);
    let policy = digest(Policy::of(&server.spec).text().as_bytes());
    let tls = keys.as_ref().map(Keys::tls).transpose()?;
    let replicas = observe::replicas(context, server, tls.as_ref(), &mut memory.reports).await;
    if let Some(keys) = keys {
        observe::refresh_mounts(context, &replicas, &policy, &keys.digest()).await;
    }
    if problem.is_none() {
        let mut current = replicas.iter().filter(|replica| replica.is_from(&template));
        problem = match current.find_map(|replica| Some((replica, diagnose::replica(&server.spec, replica)?)))
        {
            Some((replica, crash)) if crash.reason == diagnose::CRASHING => {
                Some(diagnose::with_log(crash, &observe::log_tail(context, replica).await))
            }
            Some((_, problem)) => Some(problem),
            None => memory.applied.get(&(Kind::Deployment, server.name_any())).and_then(|deployment| {
                diagnose::deployment(&deployment.status, &children::selector_text(server))
            }),
        };
    }
    Ok(Observed { replicas, template, policy, problem })
}

/// The server's keys: those in its Secret, or new ones if that is gone or was edited.
async fn ensure_keys(applier: &mut Applier<'_>) -> Result<Keys, Setback> {
    let server = applier.server;
    let secrets =
        Api::<Secret>::namespaced(applier.context.client.clone(), &server.namespace().unwrap_or_default());
    let existing = secrets.get_opt(&names::keys(server)).await?.and_then(|secret| {
        let keys = Keys::from_entries(|name| Some(secret.data.as_ref()?.get(name)?.0.clone()))?;
        (secret.annotations().get(KEYS_ANNOTATION) == Some(&keys.digest()) && keys.tls().is_ok())
            .then_some(keys)
    });
    let keys = existing.map_or_else(Keys::generate, Ok)?;
    applier.apply(&children::keys(server, &keys)).await?;
    Ok(keys)
}

/// Writes a new status, with an Event for what is news in it.
async fn publish(context: &Context, server: &MCPServer, status: &MCPServerStatus) -> Result<()> {
    let resource = ApiResource::erase::<MCPServer>(&());
    let api = Api::<DynamicObject>::namespaced_with(
        context.client.clone(),
        &server.namespace().unwrap_or_default(),
        &resource,
    );
    // The version makes a status that was worked out from a stale copy fail, and so repeat no Event.
    let metadata = json!({"resourceVersion": server.resource_version()});
    let patch = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "status": status});
    match api
        .patch_status(&server.name_any(), &PatchParams::apply(MANAGER).force(), &Patch::Apply(patch))
        .await
    {
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() || refusal.is_not_found() => return Ok(()),
        written => written?,
    };

    let previous = server.status.clone().unwrap_or_default();
    let changed = status::condition(status, READY).filter(|ready| {
        status::condition(&previous, READY).is_none_or(|before| before.reason != ready.reason)
    });
    let severity = if status::holds(status, STALLED) { EventType::Warning } else { EventType::Normal };
    let new_warnings = status.warnings.iter().filter(|warning| !previous.warnings.contains(warning));
    let news = changed.map(|ready| (severity, ready.reason.as_str(), &ready.message));
    for (type_, reason, note) in Vec::from_iter(
        news.into_iter().chain(new_warnings.map(|warning| (EventType::Warning, "NeedsAttention", warning))),
    ) {
        tracing::info!(namespace = server.namespace(), server = server.name_any(), reason, "{note}");
        let event = Event {
            type_,
            reason: reason.into(),
            note: Some(note.clone()),
            action: "Reconcile".into(),
            secondary: None,
        };
        if let Err(error) = context.events.publish(&event, &server.object_ref(&())).await {
            tracing::warn!(%error, "cannot record an Event");
        }
    }
    Ok(())
}
