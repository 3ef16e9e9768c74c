//! What one reconcile of a server leaves for the next. A new leader starts with none.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::check_runner::{CheckRunner, ToolLister};
use crate::contract::{Keys, Report};
use crate::controller::plan::children::Kind;
use crate::controller::plan::{Failures, Image, PhaseClock, RevisionStore, SleepClock};

#[derive(Clone, Default)]
pub struct Cache {
    pub applied: HashMap<(Kind, String), Arc<Applied>>,
    /// By the pod's UID.
    pub reports: HashMap<String, Arc<Report>>,
    pub revisions: RevisionStore,
    /// What the last retry found, with the digest of the workload as it was written then. An image that is
    /// refused becomes no revision, so without this the refusal would last for one reconcile.
    pub retried: Option<(String, Image)>,
    /// The text of the policy that was last written.
    pub policy: Option<Arc<str>>,
    /// Those that were last written.
    pub keys: Option<Keys>,
    /// The Secrets and ConfigMaps that the last reconcile read.
    pub references: HashSet<(Kind, String)>,
    /// The versions of those that the server reads, as status has them.
    pub versions: BTreeMap<String, String>,
    pub failures: Failures,
    pub clock: Option<PhaseClock>,
    pub sleep_clock: SleepClock,
    /// The digest of the catalogue that was read for the coming sleep, and when that was.
    pub catalogue: Option<(String, Instant)>,
    pub checks: CheckRunner,
    pub lister: ToolLister,
    /// The version of the server that our last write of its status replaced.
    pub superseded: Option<String>,
}

impl Cache {
    /// Notes that the server reads this object, which has no version if it does not exist.
    pub fn saw(&mut self, kind: Kind, name: &str, version: Option<String>) {
        self.versions.insert(format!("{kind:?}/{name}"), version.unwrap_or_default());
    }
}

/// The last write of one child.
pub struct Applied {
    /// The digest of what was sent.
    pub wanted: String,
    pub version: Option<String>,
    pub generation: Option<i64>,
    /// Null while it says that it describes an older spec.
    pub status: Value,
    /// Of a Deployment: whether we set `replicas`, and what it came to.
    pub set_replicas: bool,
    pub replicas: i64,
}
