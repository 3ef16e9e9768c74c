//! The tool contract.

use serde_json::json;

use super::Transport;
use crate::support::{eventually, require};

#[tokio::test]
async fn frozen_tools_change_only_by_approval_and_a_change_while_running_is_reported() {
    let namespace = Transport::Stdio.namespace("frozen").await;
    let server = Transport::Stdio.serving(&namespace, "args: [--eras, legacy]").await;
    server.patch(json!({"args": ["--eras", "legacy", "--tools", "reworded"], "rollout": {"toolChanges": "Frozen"}})).await;
    let refused = server.until("ToolsChanged").await;
    let digest = refused.0["history"][1]["tools"].as_str().unwrap();
    assert!(
        refused
            .message()
            .contains(&format!("approvedTools: {digest}. Changes: locate changed its description")),
        "{}",
        refused.message()
    );

    server.patch(json!({"rollout": {"approvedTools": digest}})).await;
    let status = server.serving().await.0;
    assert_eq!(
        (&status["tools"]["digest"], &status["history"][1]["toolChanges"]),
        (&json!(digest), &json!("Changes: locate changed its description"))
    );
    server.until_event("Normal", "NewTools", "locate changed its description").await;

    server.balancer().await.send(crate::support::Request::tool("drop-a-tool", json!({}))).await.value().await;
    eventually(async || {
        server.wake_operator().await;
        let events = namespace.kubectl("get events --field-selector reason=NeedsAttention").await;
        require(events.contains("changed outside a rollout") && events.contains("locate was removed"), events)
    })
    .await;
}

#[tokio::test]
async fn tools_that_are_too_many_to_keep_are_frozen_by_their_digest() {
    let namespace = Transport::Stdio.namespace("thousands").await;
    let server = Transport::Stdio.serving(&namespace, "args: [--quiet, --tools, thousands]").await;
    server.patch(json!({"env": super::version("2")["env"], "rollout": {"toolChanges": "Frozen"}})).await;
    server.until("Serving").await;

    server.patch(json!({"args": ["--quiet", "--tools", "thousands-reworded"]})).await;
    let refused = server.until("ToolsChanged").await;
    assert!(refused.message().contains("is over 1 MiB"), "{}", refused.message());
    server.patch(json!({"rollout": {"approvedTools": refused.0["history"][2]["tools"]}})).await;
    assert_eq!(server.until("Serving").await.history(), ["1 Passed", "2 Passed", "3 Passed"]);
}
