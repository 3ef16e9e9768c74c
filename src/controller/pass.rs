//! What one pass over one server works with. Each of its steps is an `impl Pass` in the file of that step.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::apply::Applied;
use super::children::Kind;
use super::{Context, rollout};
use crate::api::MCPServer;
use crate::contract::{ApiKey, Report};

pub struct Pass<'a> {
    pub context: &'a Context,
    pub server: &'a MCPServer,
    pub memory: &'a mut Memory,
}

/// What one pass leaves for the next. A new leader starts with none, so whatever must last is in status.
#[derive(Clone, Default)]
pub struct Memory {
    pub applied: HashMap<(Kind, String), Arc<Applied>>,
    /// By the pod's UID.
    pub reports: HashMap<String, Arc<Report>>,
    /// The content of ControllerRevisions, by name.
    pub archive: HashMap<String, Arc<str>>,
    /// The Secrets and ConfigMaps that the last pass read.
    pub references: HashSet<(Kind, String)>,
    pub api_keys: Vec<ApiKey>,
    pub clock: Option<rollout::PhaseClock>,
    pub examiner: rollout::Examiner,
    pub lister: rollout::Lister,
    /// The version of the server that our last write of its status replaced.
    pub superseded: Option<String>,
}
