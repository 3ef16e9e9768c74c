//! `spec.sleep`.

mod changes;
mod sdk;

use serde_json::json;

use crate::cluster::{Namespace, OPEN, Pod, STDIO, Server};
use crate::support::clients::Balancer;
use crate::support::{Request, eventually, metrics, require};

/// It ends with a comma.
pub const SLEEP: &str = "sleep: {after: 10s},";

/// The namespace's one stand-in, once that is ready.
pub async fn stand_in(namespace: &Namespace) -> Pod {
    eventually(async || {
        let list = namespace.read("api/v1", "pods?labelSelector=mcp-operator.dev/role=stand-in").await;
        let pods = list["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["metadata"]["deletionTimestamp"].is_null());
        let mut pods = Vec::from_iter(pods.cloned().map(Pod));
        require(pods.len() == 1 && pods[0].is_ready(), "no one stand-in").map(|()| pods.remove(0))
    })
    .await
}

impl Server<'_> {
    pub async fn until_sleep(&self, state: &str) {
        eventually(async || {
            let status = self.status().await.0;
            require(status["sleep"]["state"] == state, (&self.name, state, status.to_string()))
        })
        .await;
    }

    /// Waits until its last pod is being deleted.
    pub async fn asleep(&self) {
        self.until_sleep("Asleep").await;
        eventually(async || require(self.pods().await.is_empty(), "it has pods")).await;
    }
}

#[tokio::test]
async fn a_gateway_and_the_plugin_list_a_sleeper_and_wake_it_only_with_a_call() {
    let namespace = Namespace::new("sleeper").await;
    let member = namespace.server("a", &format!("{STDIO} {OPEN} {SLEEP} gateways: [tools]")).await;
    let gateway = namespace.gateway("tools", &format!("{OPEN} replicas: 1, members: [{{name: a}}]")).await;
    member.asleep().await;
    let status = member.until("Sleeping").await;
    assert!(
        status.holds("Ready") && status.holds("Available") && status.0["warnings"].is_null(),
        "{}",
        status.0
    );
    eventually(async || {
        let status = gateway.whole().await.0;
        require(status["members"][0]["state"] == "Sleeping", status)
    })
    .await;

    let list =
        Balancer::one(&gateway.url).send(Request::modern("tools/list", json!({}))).await.result().await;
    assert_eq!(list["tools"][1]["name"], "a_locate");
    namespace.mcp(0, "tools a").await.says("locate");
    namespace.mcp(0, "status a").await.says("Sleeping: It has no pods");
    assert_eq!(member.status().await.0["sleep"], status.0["sleep"]);

    let calls =
        futures::future::join_all((0..100).map(|tag| gateway.tool("a_work", json!({"tag": tag})))).await;
    assert_eq!(calls, Vec::from_iter(0..100));
    let admin = stand_in(&namespace).await.admin();
    assert_eq!(metrics::value(&admin, "mcp_adapter_wake_seconds_count server=a").await, 1.0);
    member.until("Serving").await;
    member.asleep().await;
    namespace.mcp(0, "call a echo word=again").await.says("again");

    // Without `sleep`, nothing of it is left.
    member.patch(json!({"sleep": null})).await;
    eventually(async || {
        let left = namespace.kubectl("get deployments,secrets,networkpolicies,configmaps -o name").await;
        require(
            !left.contains("stand-in")
                && !left.contains("catalogue")
                && member.status().await.0["sleep"].is_null(),
            left,
        )
    })
    .await;
    assert_eq!(gateway.tool("a_work", json!({"tag": 1})).await, 1);
}
