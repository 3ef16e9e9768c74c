//! What other clusters do to a server, imitated.

use std::time::{Duration, Instant};

use http::Method;
use serde_json::json;

use crate::cluster::{Namespace, OPEN, STDIO};
use crate::load::without_a_failed_call;
use crate::rollouts::admission::demand;
use crate::rollouts::{Transport, version};
use crate::support::{Request, eventually, require};
use crate::webhook;

#[tokio::test]
async fn an_injected_sidecar_is_no_obstacle_and_its_port_is_not_taken_for_the_servers() {
    let namespace = Namespace::new("meshed").await;
    let mut sidecar = webhook::container("proxy");
    (sidecar["args"], sidecar["restartPolicy"]) = (json!(["--listen", "127.0.0.1:15000"]), json!("Always"));
    sidecar["ports"] = json!([{"containerPort": 15090}]);
    webhook::patch_pods(
        &namespace,
        json!([{"op": "add", "path": "/spec/initContainers/0", "value": sidecar}]),
    )
    .await;

    let broken = async |name, flags| {
        namespace.server(name, &format!("{STDIO} {OPEN} args: [{flags}], startupTimeout: 2s")).await
    };
    let (silent, listening) = (
        broken("silent", "--wait-for, /never").await,
        broken("listening", "--listen, '127.0.0.1:16000'").await,
    );
    let server = Transport::Stdio.serving(&namespace, "").await;
    assert!(!silent.until("NotAnMCPServer").await.message().contains("15000"));
    assert!(listening.until("WrongTransport").await.message().contains("http.port: 16000"));
    without_a_failed_call(&server.url, async {
        server.patch(version("2")).await;
        assert_eq!(server.until("Serving").await.history(), ["1 Passed", "2 Passed"]);
    })
    .await;
}

#[tokio::test]
async fn a_rule_that_wants_a_label_on_every_child_can_be_met_with_no_restart() {
    let namespace = Namespace::new("labelled").await;
    let server = Transport::Stdio.serving(&namespace, "").await;
    let pod = server.pods().await.remove(0);
    demand(&namespace, "deployments", "'team' in object.metadata.labels", "deployment server").await;
    server.patch(json!({"replicas": 2})).await;
    server.until("Rejected").await;

    server
        .patch(json!({"inheritedMetadata": {"labels": {"team": "sales"}, "annotations": {"a": "b"}}}))
        .await;
    assert_eq!(server.until("Serving").await.history(), ["1 Passed"]);
    assert_eq!(namespace.get("service server").await["metadata"]["annotations"]["a"], "b");
    assert!(server.pods().await.iter().any(|it| it.name() == pod.name()));
}

#[tokio::test]
async fn replicas_that_cannot_reach_each_other_say_so() {
    let namespace = Namespace::new("cut-off").await;
    let server = Transport::Stdio.serving(&namespace, "replicas: 2").await;
    let pods = server.pods().await;
    pods[0].lose_packets_to(&pods[1]).await;
    server.wake_operator().await;
    server.until_event("Warning", "NeedsAttention", "cannot reach a sibling on port 7782").await;
}

#[tokio::test]
async fn a_pod_serves_on_for_a_load_balancer_that_drops_it_late() {
    let namespace = Namespace::new("late-balancer").await;
    let server = Transport::Http.serving(&namespace, "pod: {drainDelay: 90s}").await;
    let pod = server.pods().await.remove(0);
    namespace.kubectl(&format!("delete pod {} --wait=false", pod.name())).await;
    let health =
        async || Request::bare(Method::GET).send(&format!("http://{}/", pod.address(7780))).await.status;
    eventually(async || require(health().await == 503, "it is not stopping yet")).await;
    let stopping = Instant::now();
    eventually(async || {
        Request::tool("echo", json!({})).send(&pod.url()).await.value().await;
        require(stopping.elapsed() > Duration::from_secs(15), "the balancer still sends to it")
    })
    .await;
    namespace.kubectl(&format!("delete pod {} --grace-period=1 --wait=false", pod.name())).await;
}
