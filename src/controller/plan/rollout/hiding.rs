//! `toolDrift: Hide`: which tools count as approved. That is the set that history has for each revision.

use super::good_tools::{good_tools, reported_tools};
use crate::api::{MCPServer, RolloutState, ToolDrift};
use crate::contract::MAX_TOOLSET;
use crate::controller::plan::pods::{Pods, Replica};
use crate::controller::plan::problem::Problem;

pub fn is_on(server: &MCPServer) -> bool {
    server.spec.rollout.tool_drift == ToolDrift::Hide
}

/// What becomes of the tools that a candidate is seen to have.
#[derive(Debug, PartialEq)]
pub enum Baseline<'s> {
    Taken,
    /// Its revision has passed before, and keeps the tools that it had.
    Own,
    /// Something is hidden, which a rollout must not let in unseen. So it gets the good revision's.
    Inherited(&'s str),
}

pub fn baseline<'s>(
    server: &MCPServer,
    state: &'s RolloutState,
    pods: &Pods,
    seen: Option<&str>,
) -> Baseline<'s> {
    let revision = state.candidate.as_ref().and_then(|it| state.revision(it.release.revision));
    if !is_on(server) || seen.is_some_and(|seen| is_approved(server, seen)) {
        Baseline::Taken
    } else if revision.is_some_and(|it| it.has_passed && it.tools.is_some()) {
        Baseline::Own
    } else {
        // With `Recreate` the good pods are gone by now, and status remembers what they hid.
        let mut remembered = server.status.iter().flat_map(|it| &it.tools).filter(|_| state.good.is_some());
        let is_hiding = pods.of(state.good.as_ref()).into_iter().any(Replica::hides_tools)
            || remembered.any(|tools| !tools.hidden.is_empty());
        good_tools(state).filter(|_| is_hiding).map_or(Baseline::Taken, Baseline::Inherited)
    }
}

fn is_approved(server: &MCPServer, digest: &str) -> bool {
    server.spec.rollout.approved_tools.as_deref() == Some(digest)
}

/// Whether the good revision's tools are to become those with this digest.
pub fn accepts(server: &MCPServer, state: &RolloutState, digest: &str) -> bool {
    is_on(server) && is_approved(server, digest) && good_tools(state) != Some(digest)
}

/// A pod of the good release that lists the tools which were just approved, with their digest.
pub fn newly_approved<'p>(
    server: &MCPServer,
    state: &RolloutState,
    pods: &'p Pods,
) -> Option<(&'p Replica, &'p str)> {
    reported_tools(state, pods).find(|(_, digest)| accepts(server, state, digest))
}

pub fn unlisted() -> Problem {
    let message = format!(
        "The server does not list its tools to the adapter, or their outline is over {} MiB, so none can be approved: give it a credential with which it does, or remove spec.rollout.toolDrift",
        MAX_TOOLSET >> 20
    );
    Problem::new("ToolsUnlisted", message)
}
