//! The watches, and which server each change wakes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, future};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::core::DynamicResourceScope;
use kube::runtime::controller::{self, Action};
use kube::runtime::events::Recorder;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::children::{Kind, MANAGED_BY_LABEL, MANAGER};
use super::metrics::METRICS;
use super::owned::{Owned, owner};
use super::reconcile::reconcile;
use super::{Context, Metadata, Shared};
use crate::api::MCPServer;
use crate::api::names::SERVER_LABEL;

/// Servers reconciled at once.
const CONCURRENCY: u16 = 32;
/// Gathers the burst of changes that one apply causes into one pass.
const DEBOUNCE: Duration = Duration::from_millis(50);
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(70);
const API_POLL: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_secs(3);

type Wakes = BoxStream<'static, ObjectRef<DynamicObject>>;

/// One namespace, or all of them.
pub struct Scope(Option<String>);

impl Scope {
    pub fn each(namespaces: &[String]) -> Vec<Self> {
        let distinct: BTreeSet<_> = namespaces.iter().cloned().map(Some).collect();
        if distinct.is_empty() { vec![Self(None)] } else { distinct.into_iter().map(Self).collect() }
    }

    pub fn api<K: Resource<Scope = DynamicResourceScope>>(
        &self,
        client: Client,
        kind: &K::DynamicType,
    ) -> Api<K> {
        match &self.0 {
            Some(namespace) => Api::namespaced_with(client, namespace, kind),
            None => Api::all_with(client, kind),
        }
    }

    fn pods(&self, client: Client) -> Api<Pod> {
        self.0.as_ref().map_or(Api::all(client.clone()), |namespace| Api::namespaced(client, namespace))
    }
}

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

    let events = Recorder::new(client.clone(), MANAGER.into());
    let context = Arc::new(Context {
        client,
        events,
        shared,
        pods: pods.clone(),
        children,
        memories: Default::default(),
    });
    wakes.extend(
        [Kind::Secret, Kind::ConfigMap].map(|kind| referenced(context.clone(), scope, kind, servers.clone())),
    );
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
    // It may have been deleted during the pass, which has just left a memory.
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

fn retry(server: Arc<DynamicObject>, error: &Failed, _: Arc<Context>) -> Action {
    tracing::warn!(namespace = server.namespace(), server = server.name_any(), %error, "reconcile failed: trying again");
    METRICS.reconcile_errors.inc();
    Action::requeue(RETRY)
}

pub fn servers_resource() -> ApiResource {
    ApiResource::erase::<MCPServer>(&())
}

/// A watch that logs its failures, and drops the metadata that is large or may copy a Secret's data.
pub fn changes<K>(
    api: Api<K>,
    config: watcher::Config,
) -> impl Stream<Item = watcher::Result<watcher::Event<K>>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let url = api.resource_url().to_owned();
    watcher(api, config)
        .inspect_err(move |error| {
            METRICS.watch_failures.inc();
            tracing::warn!(url, %error, "a watch failed");
        })
        .default_backoff()
        .modify(|object| {
            object.meta_mut().managed_fields = None;
            object.annotations_mut().remove("kubectl.kubernetes.io/last-applied-configuration");
        })
}

/// Keeps the objects that carry our labels, and wakes the server that each one names.
fn owned<K>(api: Api<K>, kind: K::DynamicType) -> (Owned<K>, Wakes)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
    K::DynamicType: Eq + std::hash::Hash + Clone + Send + Sync,
{
    let writer = Writer::new(kind.clone());
    let owned = Owned::new(writer.as_reader(), kind);
    let config = watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}={MANAGER},{SERVER_LABEL}"));
    let server = |object: K| {
        let (namespace, name) = owner(&object);
        ObjectRef::new_with(&name, servers_resource()).within(&namespace)
    };
    let index = owned.clone();
    let changes = changes(api, config).reflect(writer).inspect_ok(move |change| index.note(change));
    (
        owned,
        changes.touched_objects().filter_map(move |object| future::ready(object.ok().map(server))).boxed(),
    )
}

/// Holds a watch back until its API is installed, which it may never be.
fn once_served(api: Api<Metadata>, wakes: Wakes) -> Wakes {
    let served = async move {
        while api.list(&ListParams::default().limit(1)).await.is_err() {
            tokio::time::sleep(API_POLL).await;
        }
        wakes
    };
    served.flatten_stream().boxed()
}

/// Wakes the servers that name a changed object. Only metadata is watched, and none of it is kept.
fn referenced(context: Arc<Context>, scope: &Scope, kind: Kind, servers: Store<DynamicObject>) -> Wakes {
    let api = scope.api::<Metadata>(context.client.clone(), &kind.resource());
    let users = move |change| {
        // What a new list holds is seen by each server's next pass.
        let Ok(watcher::Event::Apply(object) | watcher::Event::Delete(object)) = change else {
            return Vec::new();
        };
        let object: Metadata = object;
        let (memories, reference) = (context.memories.lock(), (kind, object.name_any()));
        // A server that has no memory yet may be in its first pass.
        let names_it = |server: &DynamicObject| {
            server
                .uid()
                .and_then(|uid| memories.get(&uid))
                .is_none_or(|memory| memory.references.contains(&reference))
        };
        let neighbours = servers
            .state()
            .into_iter()
            .filter(|server| server.metadata.namespace == object.metadata.namespace);
        neighbours
            .filter(|server| names_it(server))
            .map(|server| ObjectRef::from_obj_with(&*server, servers_resource()))
            .collect()
    };
    let others = watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}!={MANAGER}"));
    changes(api, others).map(users).flat_map(stream::iter).boxed()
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
                context.memories.lock().keys().filter(|uid| !existing.contains(*uid)).cloned().collect()
            }
            _ => return,
        };
        gone.iter().for_each(|uid| context.forget(uid));
    }
}
