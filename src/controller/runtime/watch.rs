//! The watches, and which server each change wakes.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt, future};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DynamicObject, ListParams};
use kube::core::DynamicResourceScope;
use kube::runtime::reflector::store::Writer;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::metrics::METRICS;
use crate::api::ResourceKind;
use crate::api::names::SERVER_LABEL;
use crate::controller::context::index::{Index, Owner, owner};
use crate::controller::context::{Context, Metadata};
use crate::controller::observe;
use crate::controller::plan::children::{Kind, MANAGED_BY_LABEL, MANAGER};

const API_POLL: Duration = Duration::from_secs(15);
const KEYS_POLL: Duration = Duration::from_secs(10);

pub type Wakes = BoxStream<'static, Owner>;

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

    pub fn namespace(&self) -> Option<String> {
        self.0.clone()
    }

    pub fn pods(&self, client: Client) -> Api<Pod> {
        self.0.as_ref().map_or(Api::all(client.clone()), |namespace| Api::namespaced(client, namespace))
    }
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
pub fn owned<K>(api: Api<K>, kind: K::DynamicType) -> (Index<K>, Wakes)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
    K::DynamicType: Eq + std::hash::Hash + Clone + Send + Sync,
{
    let writer = Writer::new(kind.clone());
    let owned = Index::new(writer.as_reader(), kind);
    let config = watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}={MANAGER},{SERVER_LABEL}"));
    let index = owned.clone();
    let changes = changes(api, config).reflect(writer).inspect_ok(move |change| index.note(change));
    (
        owned,
        changes.touched_objects().filter_map(|object| future::ready(object.ok().as_ref().map(owner))).boxed(),
    )
}

/// Waits until an API is installed, which it may never be.
pub async fn served<K: Resource + Clone + DeserializeOwned + Debug>(api: Api<K>) {
    while api.list(&ListParams::default().limit(1)).await.is_err() {
        tokio::time::sleep(API_POLL).await;
    }
}

/// Wakes every server when the keys of service account tokens change, which cannot be watched.
pub fn rotated_keys(context: Arc<Context>) -> Wakes {
    let changes = stream::unfold((context, None), async |(context, last)| {
        tokio::time::sleep(KEYS_POLL).await;
        // They are not known until a server needs them.
        let last = last.or(context.shared.cluster_keys.lock().await.clone().map(|(keys, _)| keys));
        let now = if last.is_some() { observe::cluster_keys(&context).await.ok() } else { None };
        let woken = if now == last { Vec::new() } else { those(&context, |_| true) };
        Some((woken, (context, now)))
    });
    changes.flat_map(stream::iter).boxed()
}

/// Wakes the servers that name a changed object. Only metadata is watched, and none of it is kept.
pub fn referenced(context: Arc<Context>, scope: &Scope, kind: Kind) -> Wakes {
    let api = scope.api::<Metadata>(context.client.clone(), &kind.resource());
    let users = move |change| {
        // What a new list holds is seen by each server's next pass.
        let Ok(watcher::Event::Apply(object) | watcher::Event::Delete(object)) = change else {
            return Vec::new();
        };
        let object: Metadata = object;
        let (caches, reference) = (context.caches.lock(), (kind, object.name_any()));
        // A server that has no cache yet may be in its first pass.
        let names_it = |server: &DynamicObject| {
            server
                .uid()
                .and_then(|uid| caches.get(&uid))
                .is_none_or(|cache| cache.references.contains(&reference))
        };
        those(&context, |server| server.metadata.namespace == object.metadata.namespace && names_it(server))
    };
    let others = watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}!={MANAGER}"));
    changes(api, others).map(users).flat_map(stream::iter).boxed()
}

fn those(context: &Context, is_wanted: impl Fn(&DynamicObject) -> bool) -> Vec<Owner> {
    let of_kind = |kind| {
        let wanted = context.shared.directory.known(kind).into_iter().filter(|it| is_wanted(it));
        wanted.map(move |it| (it.namespace().unwrap_or_default(), it.name_any(), kind))
    };
    ResourceKind::ALL.into_iter().flat_map(of_kind).collect()
}
