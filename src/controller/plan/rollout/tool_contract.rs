//! Whether the candidate passed its checks, and keeps to `toolChanges`.

use crate::api::{Rollout, ToolChanges};
use crate::contract::{MAX_TOOLSET, PEER_PORT, ToolChange, Toolset};
use crate::controller::plan::problem::Problem;

const CHANGES_SHOWN: usize = 6;

/// What is known of one revision's tools. Of a set that is too large, or lost, that is only the digest.
#[derive(Clone, Copy, Default)]
pub struct Tools<'t> {
    pub digest: Option<&'t str>,
    pub set: Option<&'t Toolset>,
}

/// The trouble with a trial pod that is ready, and whose examination gives no outcome.
pub fn unexamined() -> Problem {
    let message = format!(
        "A pod is ready but cannot be examined: the operator must reach its port {PEER_PORT} and, for toolChanges, the server must list its tools"
    );
    Problem::new("NoProgress", message)
}

/// There is no outcome while the tools are needed and cannot be listed. A first revision has none `before` it.
pub fn examination(
    rollout: &Rollout,
    failed_check: Option<&(usize, String)>,
    before: Option<Tools>,
    after: Tools,
) -> Option<Result<(), Problem>> {
    if let Some((index, cause)) = failed_check {
        let tool = rollout.checks.get(*index).map_or("", |check| &check.tool);
        let message = format!("The call of {tool} in spec.rollout.checks[{index}] {cause}");
        return Some(Err(Problem::new("CheckFailed", message)));
    }
    let Some(before) = before.filter(|_| rollout.tool_changes != ToolChanges::Report) else {
        return Some(Ok(()));
    };
    let (digest, policy) = (after.digest?, rollout.tool_changes);
    if [before.digest, rollout.approved_tools.as_deref()].contains(&Some(digest)) {
        return Some(Ok(()));
    }
    let fix = format!("To accept them, set spec.rollout.approvedTools: {digest}");
    let message = match before.set.zip(after.set) {
        Some((before, after)) => {
            // The digest approves them all, so all are named.
            let changes = before.changes(after);
            let is_forbidden = changes.iter().any(|change| change.breaking || policy == ToolChanges::Frozen);
            describe(&changes).filter(|_| is_forbidden).map(|it| {
                format!("Its tools changed more than toolChanges: {policy:?} allows, as `kubectl mcp diff` shows. {fix}. {it}")
            })
        }
        None if before.digest.is_none() => Some(format!(
            "The good revision never listed its tools, so toolChanges: {policy:?} has nothing to hold the new ones to. {fix}"
        )),
        None => Some(format!(
            "Its tools changed, and toolChanges: {policy:?} cannot see how, since a list is lost or is over {} MiB. {fix}",
            MAX_TOOLSET >> 20
        )),
    };
    Some(message.map_or(Ok(()), |message| Err(Problem::new("ToolsChanged", message))))
}

pub fn describe(changes: &[ToolChange]) -> Option<String> {
    let shown: Vec<_> = changes.iter().take(CHANGES_SHOWN).map(|change| change.text.as_str()).collect();
    let rest = changes
        .len()
        .checked_sub(CHANGES_SHOWN)
        .filter(|rest| *rest > 0)
        .map(|rest| format!("; and {rest} more"));
    (!changes.is_empty()).then(|| format!("Changes: {}{}", shown.join("; "), rest.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::contract::Tool;

    #[test]
    fn each_tool_policy_stops_what_it_says_and_what_it_cannot_compare_unless_approved() {
        let set = |text: &str| Toolset([("t".into(), Tool::of(&json!({"description": text})))].into());
        let sets = [set("old"), set("new"), Toolset::default()];
        let digests = sets.each_ref().map(Toolset::digest);
        let [old, new, empty] =
            [0, 1, 2].map(|it| Tools { digest: Some(&digests[it]), set: Some(&sets[it]) });
        let [old_digest, new_digest] = [old, new].map(|it| Tools { set: None, ..it });
        let unknown = Tools::default();
        for (row, (before, after, approved, expected)) in [
            (None, unknown, unknown, "pass pass pass"),
            (Some(old), old, unknown, "pass pass pass"),
            (Some(old), new, unknown, "pass pass stop"),
            (Some(old), empty, unknown, "pass stop stop"),
            (Some(old), unknown, unknown, "pass wait wait"),
            (Some(old), empty, empty, "pass pass pass"),
            (Some(old), empty, new, "pass stop stop"),
            (Some(old), new_digest, unknown, "pass stop stop"),
            (Some(old_digest), old_digest, unknown, "pass pass pass"),
            (Some(old_digest), new, unknown, "pass stop stop"),
            (Some(unknown), new, unknown, "pass stop stop"),
            (Some(unknown), new_digest, new, "pass pass pass"),
        ]
        .into_iter()
        .enumerate()
        {
            let seen =
                [ToolChanges::Report, ToolChanges::Compatible, ToolChanges::Frozen].map(|tool_changes| {
                    let rollout = Rollout {
                        tool_changes,
                        approved_tools: approved.digest.map(String::from),
                        ..Rollout::default()
                    };
                    examination(&rollout, None, before, after)
                        .map_or("wait", |it| it.map_or("stop", |()| "pass"))
                });
            assert_eq!(seen.join(" "), expected, "row {row}");
        }
    }
}
