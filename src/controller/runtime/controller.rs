//! Running a pass for each server that a watch wakes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use kube::api::DynamicObject;
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Client, ResourceExt};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::metrics::METRICS;
use super::watch::{Scope, changes, once_served, owned, referenced, rotated_keys, servers_resource};
use crate::controller::context::{Context, Metadata, Shared};
use crate::controller::plan::children::Kind;
use crate::controller::reconcile::reconcile;

/// Servers reconciled at once.
const CONCURRENCY: u16 = 32;
/// Gathers the burst of changes that one apply causes into one pass.
const DEBOUNCE: Duration = Duration::from_millis(50);
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(100);

/// Reconciles the servers of one scope until `stop`.
pub async fn control(client: Client, scope: &Scope, shared: Arc<Shared>, stop: CancellationToken) {
    let api = scope.api::<DynamicObject>(client.clone(), &servers_resource());
    let writer = Writer::new(servers_resource());
    let servers = writer.as_reader();
    let changes = changes(api, watcher::Config::default()).reflect(writer);
    let (pods, pod_wakes) = owned(scope.pods(client.clone()), ());
    let (mut children, mut wakes) = (HashMap::new(), vec![pod_wakes]);
    for kind in Kind::ALL {
        let api = scope.api::<Metadata>(client.clone(), &kind.resource());
        let (store, child_wakes) = owned(api.clone(), kind.resource());
        children.insert(kind, store);
        wakes.push(if kind == Kind::HTTPRoute { once_served(api, child_wakes) } else { child_wakes });
    }

    let context =
        Arc::new(Context { client, shared, pods: pods.clone(), children, caches: Default::default() });
    wakes.extend(
        [Kind::Secret, Kind::ConfigMap].map(|kind| referenced(context.clone(), scope, kind, servers.clone())),
    );
    wakes.push(rotated_keys(context.clone(), servers.clone()));
    let changes = changes.inspect_ok(forget_deleted(context.clone(), servers.clone()));
    // Until these are known, every server would look as if it had no pods and no children.
    let stores: Vec<_> = context
        .children
        .iter()
        .filter(|(kind, _)| **kind != Kind::HTTPRoute)
        .map(|(_, owned)| owned.store.clone())
        .collect();
    let synced = async move {
        _ = pods.store.wait_until_ready().await;
        for store in stores {
            _ = store.wait_until_ready().await;
        }
    };
    let synced = synced.boxed().shared();
    let known = servers.clone();
    let pass = move |server, context| {
        let known = known.clone();
        synced.clone().then(|()| measured(server, context, known))
    };

    Controller::for_stream_with(changes.applied_objects(), servers, servers_resource())
        .with_config(controller::Config::default().concurrency(CONCURRENCY).debounce(DEBOUNCE))
        .reconcile_on(stream::select_all(wakes))
        .graceful_shutdown_on(stop.cancelled_owned())
        .run(pass, retry, context)
        .count()
        .await;
}

async fn measured(
    server: Arc<DynamicObject>,
    context: Arc<Context>,
    servers: Store<DynamicObject>,
) -> Result<Action, Failed> {
    let _timer = METRICS.reconcile_duration.start_timer();
    tracing::debug!(namespace = server.namespace(), server = server.name_any(), "reconciling");
    let done = timeout(RECONCILE_TIMEOUT, reconcile(server.clone(), context.clone())).await;
    // It may have been deleted during the pass, which has just left a cache.
    if servers
        .get(&ObjectRef::from_obj_with(&*server, servers_resource()))
        .is_none_or(|now| now.uid() != server.uid())
    {
        context.forget(&server.uid().unwrap_or_default());
    }
    METRICS.reconciles.inc();
    done.context("the reconcile timed out").flatten().map_err(Failed)
}

#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Failed(anyhow::Error);

fn retry(server: Arc<DynamicObject>, error: &Failed, context: Arc<Context>) -> Action {
    tracing::warn!(namespace = server.namespace(), server = server.name_any(), %error, "reconcile failed: trying again");
    METRICS.reconcile_errors.inc();
    let failures = server.uid().and_then(|uid| Some(context.caches.lock().get(&uid)?.failures.clone()));
    Action::requeue(failures.unwrap_or_default().backoff(Instant::now(), fastrand::f64()))
}

fn forget_deleted(
    context: Arc<Context>,
    servers: Store<DynamicObject>,
) -> impl Fn(&watcher::Event<DynamicObject>) {
    move |change| {
        let gone = match change {
            watcher::Event::Delete(server) => Vec::from_iter(server.uid()),
            watcher::Event::InitDone => {
                let existing: HashSet<_> = servers.state().iter().filter_map(|server| server.uid()).collect();
                context.caches.lock().keys().filter(|uid| !existing.contains(*uid)).cloned().collect()
            }
            _ => return,
        };
        for uid in gone {
            context.forget(&uid);
        }
    }
}
