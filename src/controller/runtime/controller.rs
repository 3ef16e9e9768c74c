//! Running a pass for each server that a watch wakes.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use futures::channel::mpsc;
use futures::future::{join, join_all, join5};
use futures::{StreamExt, TryStreamExt};
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::Event;
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Client, ResourceExt};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::members::wake_the_other_kind;
use super::metrics::METRICS;
use super::stand_ins;
use super::watch::{Scope, changes, owned, referenced, rotated_keys, served};
use crate::api::ResourceKind;
use crate::controller::context::{
    Context, Index, Lane, Listing, Metadata, Shared, WatchedChild, WatchedServer, trimmed,
};
use crate::controller::plan::children::Kind;
use crate::controller::plan::poll::{POLL_SETTLED, POLL_STALLED};
use crate::controller::reconcile::reconcile;

/// Servers reconciled at once.
const CONCURRENCY: u16 = 32;
/// Gathers the burst of changes that one apply causes into one pass.
const DEBOUNCE: Duration = Duration::from_millis(50);
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(100);

/// Reconciles the servers and gateways of one scope until `stop`.
pub async fn control(client: Client, scope: &Scope, shared: Arc<Shared>, stop: CancellationToken) {
    let context = Arc::new(Context {
        client,
        shared,
        pods: Index::default(),
        children: Kind::ALL.map(|kind| (kind, Index::default())).into(),
        caches: Default::default(),
        stand_ins: Default::default(),
    });
    let children = async |kind: Kind| {
        let api = scope.api::<Metadata>(context.client.clone(), &kind.resource());
        if kind == Kind::HTTPRoute {
            served(api.clone()).await;
        }
        owned(api, &context.children[&kind], WatchedChild::of, &context.shared).await;
    };
    let watches = join5(
        owned(scope.pods(context.client.clone()), &context.pods, trimmed, &context.shared),
        join_all(Kind::ALL.map(children)),
        join_all([Kind::Secret, Kind::ConfigMap].map(|kind| referenced(&context, scope, kind))),
        rotated_keys(&context),
        stand_ins::tend_all(context.clone(), scope),
    );
    let controllers = ResourceKind::ALL.map(|kind| control_kind(kind, scope, context.clone(), stop.clone()));
    join(join_all(controllers), stop.run_until_cancelled(watches)).await;
}

async fn control_kind(kind: ResourceKind, scope: &Scope, context: Arc<Context>, stop: CancellationToken) {
    let api = scope.api::<WatchedServer>(context.client.clone(), &kind);
    let (writer, (wakes, woken)) = (Writer::new(kind), mpsc::unbounded());
    let store = writer.as_reader();
    context.shared.directory.add(Listing { kind, namespace: scope.namespace(), store: store.clone(), wakes });
    // A cluster may have only the CRD of servers.
    if kind == ResourceKind::Gateway && stop.run_until_cancelled(served(api.clone())).await.is_none() {
        return;
    }
    let changes = changes(api, watcher::Config::default()).reflect(writer);
    let changes = changes
        .inspect_ok(keep_track(kind, scope.namespace(), context.clone()))
        .inspect_ok(wake_the_other_kind(kind, context.shared.clone()));
    Controller::for_stream_with(changes.applied_objects(), store, kind)
        .with_config(controller::Config::default().concurrency(CONCURRENCY).debounce(DEBOUNCE))
        .reconcile_on(woken)
        .graceful_shutdown_on(stop.cancelled_owned())
        .run(paced, retry, context)
        .count()
        .await;
}

async fn paced(server: Arc<WatchedServer>, context: Arc<Context>) -> Result<Action, Failed> {
    // Until then, every server would look as if it had no pods and no children.
    context.pods.until_listed().await;
    for (_, index) in context.children.iter().filter(|(kind, _)| **kind != Kind::HTTPRoute) {
        index.until_listed().await;
    }
    let (Shared { pace, directory, .. }, owner) = (&*context.shared, server.owner());
    let Some(lane) = pace.lock().begin(&owner, server.is_edited, Instant::now()) else {
        return Ok(Action::requeue(POLL_SETTLED));
    };
    let pause = Box::pin(measured(&server, &context)).await;
    pace.lock().end(lane);
    context.shared.hand_on();
    // It may have been deleted during the pass, which has just left a cache.
    let now = directory.get(owner.kind, &owner.namespace, &owner.name).ok().flatten();
    if now.is_none_or(|it| it.metadata.uid != server.metadata.uid) {
        context.forget(&server.uid().unwrap_or_default());
    } else if pause.as_ref().map_or(lane == Lane::Pressing, |it| it.is_some_and(|pause| pause < POLL_STALLED))
    {
        pace.lock().press(owner);
    }
    Ok(pause.map_err(Failed)?.map_or(Action::await_change(), Action::requeue))
}

async fn measured(server: &WatchedServer, context: &Context) -> anyhow::Result<Option<Duration>> {
    let _timer = METRICS.reconcile_duration.start_timer();
    tracing::debug!(namespace = server.namespace(), server = server.name_any(), "reconciling");
    let done = timeout(RECONCILE_TIMEOUT, reconcile(server.object(), context)).await;
    METRICS.reconciles.inc();
    done.context("the reconcile timed out").flatten()
}

#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Failed(anyhow::Error);

fn retry(server: Arc<WatchedServer>, error: &Failed, context: Arc<Context>) -> Action {
    tracing::warn!(namespace = server.namespace(), server = server.name_any(), %error, "reconcile failed: trying again");
    METRICS.reconcile_errors.inc();
    let failures = server.uid().and_then(|uid| Some(context.caches.lock().get(&uid)?.failures.clone()));
    Action::requeue(failures.unwrap_or_default().backoff(Instant::now(), fastrand::f64()))
}

/// A server that has changed goes first, and one that has gone is forgotten.
fn keep_track(
    kind: ResourceKind,
    namespace: Option<String>,
    context: Arc<Context>,
) -> impl Fn(&Event<WatchedServer>) {
    let covers = move |it: &WatchedServer| namespace.is_none() || it.metadata.namespace == namespace;
    move |change| match change {
        Event::Apply(server) => context.shared.pace.lock().press(server.owner()),
        Event::Delete(server) => {
            context.shared.pace.lock().forget(&server.owner());
            context.shared.hand_on();
            context.forget(&server.uid().unwrap_or_default());
        }
        Event::InitDone => {
            let all = context.shared.directory.everything();
            // The store has a list only once it is whole, so a pass that began earlier saw the one before.
            for server in all.iter().filter(|it| it.kind == kind && covers(it)) {
                context.shared.directory.remind(&server.owner());
            }
            let existing: HashSet<_> = all.iter().filter_map(|server| server.uid()).collect();
            let gone =
                Vec::from_iter(context.caches.lock().keys().filter(|uid| !existing.contains(*uid)).cloned());
            for uid in gone {
                context.forget(&uid);
            }
        }
        Event::Init | Event::InitApply(_) => {}
    }
}
