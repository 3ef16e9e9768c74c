//! The handles that reconciles share, and what each keeps for the next.

mod cache;
mod check_runner;
mod directory;
mod index;
mod loads;
mod pace;
mod stand_ins;
mod turns;
mod upgrades;
mod watched;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

pub use cache::{Applied, Cache};
pub use directory::{Directory, Listing, Unlisted};
pub use index::{Index, Owner};
use k8s_openapi::api::core::v1::Pod;
use kube::api::DynamicObject;
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use loads::Loads;
pub use pace::Lane;
use pace::Pace;
use parking_lot::Mutex;
pub use stand_ins::{Seen, StandInLink, StandIns};
use turns::Turns;
use upgrades::UpgradeSlots;
pub use watched::{Metadata, WatchedChild, WatchedServer, trimmed};

use super::plan::children::{Installation, Kind};
use super::plan::{BrokerSighting, ClusterKeys};
use super::registry::Registries;
use crate::api::MCPServer;

/// What the controllers of all watched namespaces have in common.
pub struct Shared {
    pub installation: Installation,
    pub registries: Arc<Registries>,
    /// With when they were read.
    pub cluster_keys: tokio::sync::Mutex<Option<(ClusterKeys, Instant)>>,
    pub broker: Mutex<BrokerSighting>,
    pub upgrades: UpgradeSlots,
    pub directory: Directory,
    pub pace: Mutex<Pace>,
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
            pace: Mutex::default(),
            turns: Turns::default(),
            loads: Loads::default(),
        }
    }

    /// Has a pass made at once, since something has happened.
    pub fn wake(&self, owner: Owner) {
        if self.directory.remind(&owner) {
            self.pace.lock().press(owner);
        }
    }

    /// Has the routine passes made for which there is room now.
    pub fn hand_on(&self) {
        loop {
            let next = self.pace.lock().turns(Instant::now());
            if next.is_empty() || next.iter().filter(|it| self.directory.remind(it)).count() > 0 {
                return;
            }
        }
    }
}

/// The handles that every reconcile of one controller has.
pub struct Context {
    pub client: Client,
    pub shared: Arc<Shared>,
    pub pods: Index<Pod>,
    pub children: HashMap<Kind, Index<WatchedChild>>,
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
    pub fn watched(self, kind: Kind, name: &str) -> Option<Arc<WatchedChild>> {
        self.context.children[&kind].get(self.server, name)
    }

    /// Our last write of a child, unless the child has changed since.
    pub fn last_write<'c>(self, cache: &'c Cache, kind: Kind, name: &str) -> Option<&'c Applied> {
        let version = self.watched(kind, name).and_then(|child| child.version.clone());
        cache.applied.get(&(kind, name.into())).map(Arc::as_ref).filter(|applied| applied.version == version)
    }

    pub fn namespace(self) -> String {
        self.server.namespace().unwrap_or_default()
    }
}
