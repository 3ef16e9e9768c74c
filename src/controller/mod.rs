//! The controller: observe, decide, apply.
//!
//! [`run`] waits for the [`lease`]. Then [`control`] has [`reconcile`] make a pass over a server whenever a
//! [`watch`] sees a change to it, to one of its children or pods, or to a Secret or ConfigMap that it names.
//! Which release runs is up to [`rollout`]. What the children should be ([`children`]) and what status
//! should say ([`diagnose`], [`status`]) are pure functions. [`apply`] and [`observe`] do the I/O.

mod apply;
mod children;
pub mod cli;
mod control;
mod credentials;
mod diagnose;
mod events;
mod lease;
mod metrics;
mod observe;
mod owned;
mod pass;
mod problem;
mod reconcile;
mod references;
mod registry;
mod rollout;
mod run;
mod scale;
mod status;
mod watch;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use kube::api::{DynamicObject, PartialObjectMeta};
use owned::Owned;
use parking_lot::Mutex;
use pass::Memory;

/// The metadata of an object of any kind.
type Metadata = PartialObjectMeta<DynamicObject>;

/// What the controllers of all watched namespaces have in common.
struct Shared {
    installation: children::Installation,
    registries: Arc<registry::Registries>,
    cluster_keys: tokio::sync::Mutex<credentials::ClusterKeys>,
    /// The UIDs of the servers that are moving to a new adapter.
    upgrading: Mutex<HashSet<String>>,
}

impl Shared {
    fn new(installation: children::Installation, registries: Arc<registry::Registries>) -> Self {
        Self { installation, registries, cluster_keys: Default::default(), upgrading: Default::default() }
    }
}

/// The handles that every reconcile of one controller has.
struct Context {
    client: Client,
    shared: Arc<Shared>,
    pods: Owned<Pod>,
    children: HashMap<children::Kind, Owned<Metadata>>,
    /// By the server's UID.
    memories: Mutex<HashMap<String, Memory>>,
}

impl Context {
    fn forget(&self, server_uid: &str) {
        self.memories.lock().remove(server_uid);
        self.shared.upgrading.lock().remove(server_uid);
    }
}
