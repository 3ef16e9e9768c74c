//! Following what the broker publishes.

use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};

use super::watch::changes;
use crate::contract::PUBLISHED_FILE;
use crate::controller::context::Shared;
use crate::controller::plan::BrokerSighting;

/// For ever. It wakes the servers and gateways that people use.
pub async fn follow(client: Client, name: Option<String>, shared: Arc<Shared>) {
    let Some(name) = name else { return std::future::pending().await };
    let own = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let mut maps = changes(Api::<ConfigMap>::default_namespaced(client), own).applied_objects().boxed();
    while let Some(map) = maps.next().await {
        let published = map.ok().and_then(|it| serde_json::from_str(it.data?.get(PUBLISHED_FILE)?).ok());
        let Some(published) = published else { continue };
        let before = std::mem::replace(&mut *shared.broker.lock(), BrokerSighting::Seen(Arc::new(published)));
        for server in shared.directory.everything().iter().filter(|it| it.serves_people) {
            // A change may withdraw a key.
            match before {
                BrokerSighting::Seen(_) => shared.wake(server.owner()),
                _ => _ = shared.directory.remind(&server.owner()),
            }
        }
    }
}
