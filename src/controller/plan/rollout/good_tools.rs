//! The tools with which the good revision passed, and whether its pods still list them.

use super::tool_contract;
use crate::api::{MCPServer, RolloutState};
use crate::contract::Toolset;
use crate::controller::plan::pods::{Pods, Replica};

/// How the warning begins.
pub const TOOL_DRIFT: &str = "The running server's tools changed outside a rollout";

/// Their digest. There is none if the revision passed while they could not be listed.
pub fn good_tools(state: &RolloutState) -> Option<&str> {
    state.revision(state.good.as_ref()?.revision)?.tools.as_deref()
}

/// A pod of the good release that reports tools other than the recorded or the approved ones, with their digest.
pub fn other_tools<'p>(
    server: &MCPServer,
    state: &RolloutState,
    pods: &'p Pods,
) -> Option<(&'p Replica, &'p str)> {
    let passed = good_tools(state);
    let accepted = [passed, passed.and(server.spec.rollout.approved_tools.as_deref())];
    reported_tools(state, pods).find(|(_, digest)| !accepted.contains(&Some(digest)))
}

/// The pods of the good release that report their tools, each with the digest.
pub fn reported_tools<'p>(
    state: &RolloutState,
    pods: &'p Pods,
) -> impl Iterator<Item = (&'p Replica, &'p str)> + use<'p> {
    pods.of(state.good.as_ref()).into_iter().filter_map(|replica| Some((replica, replica.tools()?)))
}

pub fn drift_warning(
    digest: &str,
    is_hidden: bool,
    before: Option<&Toolset>,
    now: Option<&Toolset>,
) -> String {
    let changes = before.zip(now).and_then(|(before, now)| tool_contract::describe(&before.changes(now)));
    let hidden = if is_hidden { ", and what is new is hidden" } else { "" };
    format!(
        "{TOOL_DRIFT}{hidden}: `kubectl mcp diff --drift` shows it. To accept them, set spec.rollout.approvedTools: {digest}. {}",
        changes.unwrap_or_default()
    )
}
