//! What one reconcile of a server leaves for the next. A new leader starts with none.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::check_runner::{CheckRunner, ToolLister};
use crate::contract::Report;
use crate::controller::plan::children::Kind;
use crate::controller::plan::{PhaseClock, RevisionStore};

#[derive(Clone, Default)]
pub struct Cache {
    pub applied: HashMap<(Kind, String), Arc<Applied>>,
    /// By the pod's UID.
    pub reports: HashMap<String, Arc<Report>>,
    pub revisions: RevisionStore,
    /// The text of the policy that was last written.
    pub policy: Option<Arc<str>>,
    /// The Secrets and ConfigMaps that the last reconcile read.
    pub references: HashSet<(Kind, String)>,
    pub clock: Option<PhaseClock>,
    pub checks: CheckRunner,
    pub lister: ToolLister,
    /// The version of the server that our last write of its status replaced.
    pub superseded: Option<String>,
}

/// The last write of one child.
pub struct Applied {
    /// The digest of what was sent.
    pub wanted: String,
    pub version: Option<String>,
    /// Null while it describes an older spec.
    pub status: Value,
    /// Of a Deployment: whether we set `replicas`, and what it came to.
    pub set_replicas: bool,
    pub replicas: i64,
}
