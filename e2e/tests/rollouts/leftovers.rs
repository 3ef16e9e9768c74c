//! What a rollout leaves behind is in nobody's way.

use serde_json::json;

use super::Transport;
use crate::cluster::Namespace;
use crate::support::{eventually, require};

#[tokio::test]
async fn a_failed_trial_pod_gives_up_its_place_in_a_quota() {
    let namespace = Namespace::new("quota").await;
    namespace.kubectl("create quota pods --hard pods=2").await;
    let server = Transport::Stdio.serving(&namespace, "").await;
    server.patch(json!({"args": ["--tools", "fewer"], "rollout": {"toolChanges": "Frozen"}})).await;
    server.until("ToolsChanged").await;
    assert!(namespace.get("deployment server-mcp-trial").await.is_object());

    server.patch(json!({"replicas": 2})).await;
    eventually(async || {
        require(server.status().await.0["readyReplicas"] == 2, "the trial pod has the place")
    })
    .await;
}

#[tokio::test]
async fn revisions_that_were_orphaned_go_with_the_next_server_of_that_name() {
    let namespace = Namespace::new("orphans").await;
    Transport::Stdio.serving(&namespace, "").await;
    namespace.kubectl("delete mcpsrv server --cascade=orphan").await;
    Transport::Stdio.serving(&namespace, "").await;
    namespace.kubectl("delete mcpsrv server").await;
    eventually(async || {
        let left = namespace.get("controllerrevisions").await["items"].take();
        require(left == json!([]), left)
    })
    .await;
}
