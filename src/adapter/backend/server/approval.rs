//! Which definitions of tools may reach a client, under `toolDrift: Hide`.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use crate::adapter::core::live_policy::LivePolicy;
use crate::contract::{Tool, Toolset};

pub struct Approval {
    policy: LivePolicy,
    /// None for an adapter that runs alone.
    revision: Option<String>,
    /// What such an adapter first saw, since nobody approves anything for it.
    first: OnceLock<BTreeSet<String>>,
}

impl Approval {
    pub fn new(policy: LivePolicy, revision: Option<u32>) -> Self {
        Self { policy, revision: revision.map(|number| number.to_string()), first: OnceLock::new() }
    }

    pub fn is_needed(&self) -> bool {
        self.policy.read(|policy| policy.approved_tools.is_some())
    }

    /// Takes note of a list that the adapter has read for itself.
    pub fn saw(&self, tools: &Toolset) {
        if self.revision.is_none() && self.is_needed() {
            self.first.get_or_init(|| tools.approved().pins);
        }
    }

    pub fn covers(&self, name: &str, tool: &Tool) -> bool {
        self.policy.read(|policy| {
            let Some(by_revision) = &policy.approved_tools else { return true };
            let pins = match &self.revision {
                Some(revision) => by_revision.get(revision).map(|approved| &approved.pins),
                None => self.first.get(),
            };
            pins.is_some_and(|pins| pins.contains(&tool.pin(name)))
        })
    }
}
