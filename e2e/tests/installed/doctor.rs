//! `kubectl mcp doctor`, on a platform that assigns user ids and then cuts the operator off.

use serde_json::json;

use super::Release;
use crate::rollouts::Transport;
use crate::support::{eventually, require};
use crate::webhook;

#[tokio::test]
async fn it_passes_a_sound_installation_and_names_a_blocked_port_and_a_missing_right() {
    let release = Release::install("doctor", json!({"replicas": 1, "platformAssignsUids": true, "podSecurityContext": {"runAsUser": 1_000_670_000}})).await;
    let (home, namespace) = (&release.home, &release.watched);
    let assigned = ["runAsUser", "fsGroup"].map(|field| json!({"op": "add", "path": format!("/spec/securityContext/{field}"), "value": 1_000_680_000}));
    webhook::patch_pods(namespace, json!(assigned)).await;
    let server = Transport::Stdio.serving(namespace, "stdio: {mode: PerCaller}").await;
    let own = server.tool("variable", json!({"name": "HOME"})).await;
    assert_eq!(server.tool("write", json!({"path": format!("{}/note", own.as_str().unwrap())})).await, true);
    assert!(server.pods().await[0].process("server").read("status").contains("Uid:\t1000680000"));

    let sound = home.mcp(0, "doctor").await;
    for check in ["Kubernetes", "CRD", "Operator", "Rights", "Token keys", "Adapters"] {
        sound.says(&format!("{check} Passed"));
    }
    namespace.mcp(1, "doctor").await.says("Operator Failed There is none");

    server.patch(json!({"args": ["--wait-for", "/tmp/open"], "rollout": {"strategy": "Recreate"}})).await;
    let pod = eventually(async || {
        let has_started = |pod: &crate::cluster::Pod| {
            pod.0["status"]["containerStatuses"]
                .as_array()
                .is_some_and(|all| all.iter().all(|it| it["started"] == true))
        };
        server
            .pods()
            .await
            .into_iter()
            .find(|pod| pod.0["spec"].to_string().contains("/tmp/open") && has_started(pod))
            .ok_or("no new pod".into())
    })
    .await;
    pod.lose_packets_to(&release.leader().await).await;
    std::fs::write(pod.path("server", "/tmp/open"), "").unwrap();
    eventually(async || {
        require(server.status().await.message().contains("port 7782"), "the port is not named")
    })
    .await;
    namespace.kubectl(r#"patch role mcp-operator --type json -p [{"op":"remove","path":"/rules/1"}]"#).await;
    let broken = home.mcp(1, "doctor").await;
    broken
        .says("Adapters Failed The operator gets no report")
        .says("Rights Failed Its account may not patch mcpservers/status");
}
