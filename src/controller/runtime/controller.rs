//! Running a pass for each server that a watch wakes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use futures::channel::mpsc;
use futures::future::{join_all, join3};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use kube::api::DynamicObject;
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Client, ResourceExt};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::members::wake_the_other_kind;
use super::metrics::METRICS;
use super::stand_ins;
use super::watch::{Scope, changes, owned, referenced, rotated_keys, served};
use crate::api::ResourceKind;
use crate::controller::context::index::Owner;
use crate::controller::context::{Context, Listing, Metadata, Shared};
use crate::controller::plan::children::Kind;
use crate::controller::reconcile::reconcile;

/// Servers reconciled at once.
const CONCURRENCY: u16 = 32;
/// Gathers the burst of changes that one apply causes into one pass.
const DEBOUNCE: Duration = Duration::from_millis(50);
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(100);

/// Reconciles the servers and gateways of one scope until `stop`.
pub async fn control(client: Client, scope: &Scope, shared: Arc<Shared>, stop: CancellationToken) {
    let (pods, pod_wakes) = owned(scope.pods(client.clone()), ());
    let (mut children, mut wakes) = (HashMap::new(), vec![pod_wakes]);
    for kind in Kind::ALL {
        let api = scope.api::<Metadata>(client.clone(), &kind.resource());
        let (store, child_wakes) = owned(api.clone(), kind.resource());
        children.insert(kind, store);
        wakes.push(if kind == Kind::HTTPRoute {
            served(api).map(|()| child_wakes).flatten_stream().boxed()
        } else {
            child_wakes
        });
    }
    let context = Arc::new(Context {
        client,
        shared,
        pods,
        children,
        caches: Default::default(),
        stand_ins: Default::default(),
    });
    wakes.extend([Kind::Secret, Kind::ConfigMap].map(|kind| referenced(context.clone(), scope, kind)));
    wakes.push(rotated_keys(context.clone()));

    let wake = async |(namespace, name, kind): Owner| context.shared.directory.wake(kind, &namespace, &name);
    let waking = stop.run_until_cancelled(stream::select_all(wakes).for_each(wake));
    let controllers = ResourceKind::ALL.map(|kind| control_kind(kind, scope, context.clone(), stop.clone()));
    let tending = stop.run_until_cancelled(stand_ins::tend_all(context.clone(), scope));
    join3(join_all(controllers), waking, tending).await;
}

async fn control_kind(kind: ResourceKind, scope: &Scope, context: Arc<Context>, stop: CancellationToken) {
    let api = scope.api::<DynamicObject>(context.client.clone(), &kind.resource());
    let (writer, (wakes, woken)) = (Writer::new(kind.resource()), mpsc::unbounded());
    let store = writer.as_reader();
    context.shared.directory.add(Listing { kind, namespace: scope.namespace(), store: store.clone(), wakes });
    // A cluster may have only the CRD of servers.
    if kind == ResourceKind::Gateway && stop.run_until_cancelled(served(api.clone())).await.is_none() {
        return;
    }
    let changes = changes(api, watcher::Config::default()).reflect(writer);
    let changes = changes
        .inspect_ok(forget_deleted(context.clone()))
        .inspect_ok(wake_the_other_kind(kind, context.shared.clone()));

    let (synced, known) = (until_synced(context.clone()).boxed().shared(), store.clone());
    let pass = move |server, context| {
        let known = known.clone();
        synced.clone().then(move |()| measured(kind, server, context, known))
    };
    Controller::for_stream_with(changes.applied_objects(), store, kind.resource())
        .with_config(controller::Config::default().concurrency(CONCURRENCY).debounce(DEBOUNCE))
        .reconcile_on(woken)
        .graceful_shutdown_on(stop.cancelled_owned())
        .run(pass, retry, context)
        .count()
        .await;
}

/// Until then, every server would look as if it had no pods and no children.
async fn until_synced(context: Arc<Context>) {
    _ = context.pods.store.wait_until_ready().await;
    for (_, owned) in context.children.iter().filter(|(kind, _)| **kind != Kind::HTTPRoute) {
        _ = owned.store.wait_until_ready().await;
    }
}

async fn measured(
    kind: ResourceKind,
    server: Arc<DynamicObject>,
    context: Arc<Context>,
    servers: Store<DynamicObject>,
) -> Result<Action, Failed> {
    let _timer = METRICS.reconcile_duration.start_timer();
    tracing::debug!(namespace = server.namespace(), server = server.name_any(), "reconciling");
    let done = timeout(RECONCILE_TIMEOUT, reconcile(server.clone(), context.clone())).await;
    // It may have been deleted during the pass, which has just left a cache.
    if servers
        .get(&ObjectRef::from_obj_with(&*server, kind.resource()))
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

fn forget_deleted(context: Arc<Context>) -> impl Fn(&watcher::Event<DynamicObject>) {
    move |change| {
        let gone = match change {
            watcher::Event::Delete(server) => Vec::from_iter(server.uid()),
            watcher::Event::InitDone => {
                let all = ResourceKind::ALL.into_iter().flat_map(|kind| context.shared.directory.known(kind));
                let existing: HashSet<_> = all.filter_map(|server| server.uid()).collect();
                context.caches.lock().keys().filter(|uid| !existing.contains(*uid)).cloned().collect()
            }
            _ => return,
        };
        for uid in gone {
            context.forget(&uid);
        }
    }
}
