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
use kube::runtime::events::Recorder;
use owned::Owned;
use parking_lot::Mutex;

use crate::contract::{ApiKey, Report};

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
    events: Recorder,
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

/// What one reconcile leaves for the next. Losing it costs a few requests and nothing else.
#[derive(Clone, Default)]
struct Memory {
    applied: HashMap<(children::Kind, String), Arc<apply::Applied>>,
    /// By the pod's UID.
    reports: HashMap<String, Arc<Report>>,
    /// The content of ControllerRevisions, by name.
    archive: HashMap<String, Arc<str>>,
    /// The Secrets and ConfigMaps that the last pass read.
    references: HashSet<(children::Kind, String)>,
    api_keys: Vec<ApiKey>,
    watch: Option<rollout::Watch>,
    /// The version of the server that our last write of its status replaced.
    superseded: Option<String>,
}
