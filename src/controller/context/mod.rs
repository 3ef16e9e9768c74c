//! The handles that reconciles share, and what each keeps for the next.

mod cache;
mod check_runner;
mod directory;
pub mod index;
mod loads;
mod stand_ins;
mod turns;
mod upgrades;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

pub use cache::{Applied, Cache};
pub use directory::{Directory, Listing, Unlisted};
use index::Index;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DynamicObject, PartialObjectMeta};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use loads::Loads;
use parking_lot::Mutex;
pub use stand_ins::{Seen, StandInLink, StandIns};
use turns::Turns;
use upgrades::UpgradeSlots;

use super::plan::children::{Installation, Kind};
use super::plan::{BrokerSighting, ClusterKeys};
use super::registry::Registries;
use crate::api::MCPServer;

/// The metadata of an object of any kind.
pub type Metadata = PartialObjectMeta<DynamicObject>;

/// What the controllers of all watched namespaces have in common.
pub struct Shared {
    pub installation: Installation,
    pub registries: Arc<Registries>,
    /// With when they were read.
    pub cluster_keys: tokio::sync::Mutex<Option<(ClusterKeys, Instant)>>,
    pub broker: Mutex<BrokerSighting>,
    pub upgrades: UpgradeSlots,
    pub directory: Directory,
    pub turns: Turns,
    pub loads: Loads,
}

impl Shared {
    pub fn new(installation: Installation, registries: Arc<Registries>, has_broker: bool) -> Self {
        Self {
            installation,
            registries,
            cluster_keys: Default::default(),
            broker: Mutex::new(if has_broker { BrokerSighting::Pending } else { BrokerSighting::Off }),
            upgrades: UpgradeSlots::default(),
            directory: Directory::default(),
            turns: Turns::default(),
            loads: Loads::default(),
        }
    }
}

/// The handles that every reconcile of one controller has.
pub struct Context {
    pub client: Client,
    pub shared: Arc<Shared>,
    pub pods: Index<Pod>,
    pub children: HashMap<Kind, Index<Metadata>>,
    /// By the server's UID.
    pub caches: Mutex<HashMap<String, Cache>>,
    pub stand_ins: StandIns,
}

impl Context {
    pub fn forget(&self, server_uid: &str) {
        self.caches.lock().remove(server_uid);
        self.shared.upgrades.set(server_uid, false);
        self.shared.loads.0.lock().remove(server_uid);
    }
}

/// The way to one server's namespace.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    pub context: &'a Context,
    pub server: &'a MCPServer,
}

impl Cluster<'_> {
    pub fn api(self, kind: Kind) -> Api<DynamicObject> {
        Api::namespaced_with(self.context.client.clone(), &self.namespace(), &kind.resource())
    }

    pub fn typed<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(self) -> Api<K> {
        Api::namespaced(self.context.client.clone(), &self.namespace())
    }

    /// A child, as its watch last saw it.
    pub fn watched(self, kind: Kind, name: &str) -> Option<Arc<Metadata>> {
        self.context.children[&kind].get(&self.namespace(), name)
    }

    /// Our last write of a child, unless the child has changed since.
    pub fn last_write<'c>(self, cache: &'c Cache, kind: Kind, name: &str) -> Option<&'c Applied> {
        let version = self.watched(kind, name).and_then(|object| object.resource_version());
        cache.applied.get(&(kind, name.into())).map(Arc::as_ref).filter(|applied| applied.version == version)
    }

    pub fn namespace(self) -> String {
        self.server.namespace().unwrap_or_default()
    }
}
