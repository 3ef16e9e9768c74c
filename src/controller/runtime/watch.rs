//! The watches, and which server each change wakes.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::core::DynamicResourceScope;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::metrics::METRICS;
use crate::api::names::SERVER_LABEL;
use crate::controller::context::{Context, Index, Metadata, Shared};
use crate::controller::observe;
use crate::controller::plan::children::{Kind, MANAGED_BY_LABEL, MANAGER};

const API_POLL: Duration = Duration::from_secs(15);
const KEYS_POLL: Duration = Duration::from_secs(10);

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

/// Keeps what `keep` makes of the objects that carry our labels, and wakes the server that each one names. For ever.
pub async fn owned<K, T>(api: Api<K>, index: &Index<T>, keep: fn(K) -> T, shared: &Shared)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let config = watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}={MANAGER},{SERVER_LABEL}"));
    let mut changes = changes(api, config).boxed();
    while let Some(change) = changes.next().await {
        let Ok(change) = change else { continue };
        let is_list = matches!(change, watcher::Event::InitDone);
        for owner in index.note(change, keep) {
            if is_list { _ = shared.directory.remind(&owner) } else { shared.wake(owner) }
        }
    }
}

/// Waits until an API is installed, which it may never be.
pub async fn served<K: Resource + Clone + DeserializeOwned + Debug>(api: Api<K>) {
    while api.list(&ListParams::default().limit(1)).await.is_err() {
        tokio::time::sleep(API_POLL).await;
    }
}

/// Wakes every server when the keys of service account tokens change, which cannot be watched. For ever.
pub async fn rotated_keys(context: &Context) {
    let mut last = None;
    loop {
        tokio::time::sleep(KEYS_POLL).await;
        // They are not known until a server needs them.
        last = last.or(context.shared.cluster_keys.lock().await.clone().map(|(keys, _)| keys));
        let now = if last.is_some() { observe::cluster_keys(context).await.ok() } else { None };
        if std::mem::replace(&mut last, now) != last {
            for server in context.shared.directory.everything() {
                context.shared.wake(server.owner());
            }
        }
    }
}

/// Wakes the servers that name a changed object. Only metadata is watched, and none of it is kept. For ever.
pub async fn referenced(context: &Context, scope: &Scope, kind: Kind) {
    let api = scope.api::<Metadata>(context.client.clone(), &kind.resource());
    let mut changes =
        changes(api, watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}!={MANAGER}"))).boxed();
    while let Some(change) = changes.next().await {
        // What a new list holds is seen by each server's next pass.
        let Ok(watcher::Event::Apply(object) | watcher::Event::Delete(object)) = change else { continue };
        let (caches, reference) = (context.caches.lock(), (kind, object.name_any()));
        for server in context
            .shared
            .directory
            .everything()
            .iter()
            .filter(|it| it.metadata.namespace == object.metadata.namespace)
        {
            match server
                .uid()
                .and_then(|uid| caches.get(&uid))
                .map(|cache| cache.references.contains(&reference))
            {
                Some(true) => context.shared.wake(server.owner()),
                Some(false) => {}
                // It may be in its first pass, or still wait for that.
                None if server.mentions(&reference.1) => context.shared.wake(server.owner()),
                None => _ = context.shared.directory.remind(&server.owner()),
            }
        }
    }
}
