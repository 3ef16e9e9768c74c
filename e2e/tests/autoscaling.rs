//! Scaling on calls in flight, the HorizontalPodAutoscaler and the PodDisruptionBudget.

use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::time::Instant;

use futures::future::join_all;
use serde_json::{Value, json};

use crate::cluster::{Namespace, OPEN, STDIO, Server};
use crate::load::without_a_failed_call;
use crate::metrics_api::MetricsApi;
use crate::rollouts::Transport;
use crate::support::{Request, connections, eventually, require};

async fn until_ready(server: &Server<'_>, replicas: usize) {
    eventually(async || {
        let status = server.status().await.0;
        require(status["replicas"] == replicas && status["readyReplicas"] == replicas, (replicas, status))
    })
    .await;
}

/// Every size that the Deployment has had, by its own Events.
async fn sizes(namespace: &Namespace) -> Vec<u64> {
    let events =
        namespace.get("events --field-selector reason=ScalingReplicaSet,involvedObject.name=server").await;
    let size =
        |event: &Value| event["message"].as_str().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    events["items"].as_array().unwrap().iter().map(size).collect()
}

async fn two_six_two(
    transport: Transport,
    namespace: &Namespace,
    stage: &tokio::sync::Barrier,
    metrics: &MetricsApi,
) {
    let server = transport.serving(namespace, "replicas: 2, resources: {requests: {cpu: 10m}}").await;
    let set_load = async |millicores| {
        stage.wait().await;
        metrics.millicores.store(millicores, Ordering::Relaxed);
    };
    without_a_failed_call(&server.url, async {
        let behavior = json!({"scaleDown": {"stabilizationWindowSeconds": 0}, "scaleUp": {"policies": [{"type": "Pods", "value": 4, "periodSeconds": 1}]}});
        server.patch(json!({"replicas": null, "autoscaling": {"minReplicas": 2, "maxReplicas": 6, "targetCPUPercent": 50, "behavior": behavior}})).await;
        server.until("Serving").await;

        // These connections are all made now, to the first two pods, and never closed by their clients.
        let clients: Vec<_> = (0..16).map(|_| connections()).collect();
        let hosts = async || {
            let host = async |client| Request::tool("inspect", json!({})).send_on(client, &server.url).await.unwrap().value().await["host"].take();
            join_all(clients.iter().map(host)).await
        };
        let first_pods: Vec<_> = server.pods().await.iter().map(|pod| json!(pod.name())).collect();
        hosts().await;
        set_load(100).await;
        until_ready(&server, 6).await;
        eventually(async || require(hosts().await.iter().any(|host| !first_pods.contains(host)), "no new replica took traffic")).await;

        // Neither an edit nor a repair puts the spec's replicas back.
        server.patch(json!({"startupTimeout": null, "rollout": {"deadline": "9m"}})).await;
        namespace.kubectl("rollout pause deployment/server").await;
        eventually(async || require(namespace.get("deployment server").await["spec"]["paused"] != true, "still paused")).await;
        assert_eq!(namespace.get("deployment server").await["spec"]["replicas"], 6);

        set_load(1).await;
        until_ready(&server, 2).await;
        server.patch(json!({"replicas": 3, "autoscaling": null})).await;
        assert_eq!(server.until("Serving").await.0["readyReplicas"], 3);
    })
    .await;
    assert!(namespace.get("hpa server").await.is_null());
    eventually(async || {
        let sizes = sizes(namespace).await;
        require(sizes == [2, 6, 2, 3], sizes)
    })
    .await;
}

/// One test for both transports, since a cluster has one metrics API.
#[tokio::test]
async fn the_real_hpa_scales_two_six_two_and_is_never_fought() {
    let (stdio, http) = tokio::join!(Transport::Stdio.namespace("hpa"), Transport::Http.namespace("hpa"));
    let (metrics, stage) = (MetricsApi::register(&stdio).await, tokio::sync::Barrier::new(2));
    tokio::join!(
        two_six_two(Transport::Stdio, &stdio, &stage, &metrics),
        two_six_two(Transport::Http, &http, &stage, &metrics)
    );
}

#[tokio::test]
async fn a_burst_of_slow_calls_takes_a_server_to_its_maximum_and_back_and_then_to_sleep() {
    let namespace = Namespace::new("burst").await;
    let autoscaling = "autoscaling: {maxReplicas: 4, targetCallsInFlight: 8, behavior: {scaleDown: {stabilizationWindowSeconds: 5}}}";
    let server = Transport::Stdio.serving(&namespace, autoscaling).await;
    let is_over = Cell::new(false);
    let client = async |tag: usize| {
        for _ in (0..500).take_while(|_| !is_over.get()) {
            assert_eq!(server.tool("work", json!({"steps": 2, "ms": 1000, "tag": tag})).await, tag);
        }
    };
    let burst = async {
        let began = Instant::now();
        eventually(async || require(server.status().await.0["desiredReplicas"] != 1, "one is enough")).await;
        println!("it began to grow after {:.1?}", began.elapsed());
        until_ready(&server, 4).await;
        is_over.set(true);
    };
    without_a_failed_call(&server.url, async {
        tokio::join!(join_all((0..32).map(client)), burst);
        until_ready(&server, 1).await;
    })
    .await;
    let sizes = sizes(&namespace).await;
    let top = sizes.iter().position(|it| *it == 4).unwrap();
    assert!(sizes[..=top].is_sorted() && sizes[top..].iter().rev().is_sorted(), "it flapped: {sizes:?}");
    assert!(namespace.get("hpa server").await.is_null());
    server.until_event("Normal", "Scaled", "call for 4 replicas").await;

    // Each takes over the pods that there are.
    let pod = server.pods().await.remove(0);
    let by_hpa = json!({"targetCallsInFlight": null, "metrics": [{"type": "Resource", "resource": {"name": "memory", "target": {"type": "AverageValue", "averageValue": "1Gi"}}}]});
    for autoscaling in [by_hpa, json!({"targetCallsInFlight": 8, "metrics": null})] {
        server.patch(json!({"autoscaling": autoscaling})).await;
        server.until("Serving").await;
        assert_eq!(server.pods().await[0].name(), pod.name());
    }
    server.patch(json!({"autoscaling": {"minReplicas": 2}, "sleep": {"after": "10s"}})).await;
    server.asleep().await;
    server.tool("echo", json!({})).await;
    assert_eq!(namespace.get("deployment server").await["spec"]["replicas"], 2);
}

#[tokio::test]
async fn a_drain_takes_one_replica_at_a_time_and_is_never_blocked_by_a_single_one() {
    let namespace = Namespace::new("budget").await;
    let evict = async |pod: &str| {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        namespace
            .try_kubectl(
                &format!("create --raw /api/v1/namespaces/{}/pods/{pod}/eviction -f -", namespace.0),
                &eviction.to_string(),
            )
            .await
    };
    let server = namespace
        .server("server", &format!("{STDIO} {OPEN} replicas: 2, pod: {{serviceAccountName: own}}"))
        .await;
    namespace.kubectl("create serviceaccount own").await;
    server.serving().await;
    eventually(async || {
        require(namespace.get("pdb server").await["status"]["disruptionsAllowed"] == 1, "no budget")
    })
    .await;
    // With no account, the evicted pod cannot be replaced before the next eviction is tried.
    namespace.kubectl("delete serviceaccount own").await;
    let pods = server.pods().await;
    evict(pods[0].name()).await.unwrap();
    assert!(evict(pods[1].name()).await.unwrap_err().contains("disruption budget"));

    server.patch(json!({"replicas": 1})).await;
    eventually(async || evict(pods[1].name()).await).await;
}
