//! Legacy sessions as pods come and go.

use serde_json::json;

use crate::cluster::{Namespace, OPEN, STDIO};
use crate::support::clients::{Balancer, Session, initialize};
use crate::support::{eventually, require};

#[tokio::test]
async fn a_shared_session_outlives_every_pod_and_a_per_caller_one_says_that_it_is_gone() {
    let namespace = Namespace::new("sessions").await;
    let fields = format!("{STDIO} {OPEN} args: [--eras, legacy], replicas: 3");
    let shared = namespace.server("shared", &fields).await;
    let private = namespace.server("private", &format!("{fields}, stdio: {{mode: PerCaller}}")).await;
    tokio::join!(shared.serving(), private.serving());
    let (lasting, doomed) =
        (Session::open(&shared.balancer().await).await, Session::open(&private.balancer().await).await);
    shared
        .balancer()
        .await
        .send(lasting.request("resources/subscribe", json!({"uri": "a:"})))
        .await
        .result()
        .await;

    let old_pods = shared.pods().await;
    namespace.kubectl("rollout restart deployment").await;
    namespace.kubectl("rollout status deployment").await;
    tokio::join!(shared.serving(), private.serving());
    for pod in shared.pods().await {
        assert!(old_pods.iter().all(|old| old.name() != pod.name()));
        let mut stream = lasting.stream().send(&pod.url()).await;
        lasting.tool("announce", json!({"uri": "a:"})).send(&pod.url()).await.value().await;
        stream.next().await.unwrap();
        assert_eq!(stream.next().await.unwrap()["params"]["uri"], "a:");
    }

    let replicas = private.balancer().await;
    eventually(async || {
        let status = replicas.send(doomed.request("ping", json!({}))).await.status;
        require(status == 404, status)
    })
    .await;
    let session = Session::open(&replicas).await;
    assert_eq!(replicas.send(session.tool("echo", json!({"a": 1}))).await.value().await["a"], 1);
}

#[tokio::test]
async fn status_warns_as_the_lane_closes_and_old_clients_are_then_refused() {
    let namespace = Namespace::new("lane").await;
    let next_week = k8s_openapi::jiff::Timestamp::now() + std::time::Duration::from_hours(7 * 24);
    let server = namespace
        .server("server", &format!("{STDIO} {OPEN} legacyClients: {{until: {}}}", next_week.strftime("%F")))
        .await;
    assert!(server.serving().await.0["warnings"][0].as_str().unwrap().contains("will be refused after"));
    Session::open(&Balancer::one(&server.url)).await;

    server.patch(json!({"legacyClients": {"allow": false}})).await;
    assert!(server.serving().await.0["warnings"].is_null());
    let (status, code, message) = initialize("2025-11-25", json!({})).send(&server.url).await.error().await;
    assert!((status, code) == (400, -32022) && message.contains("2026-07-28"), "{message}");
}
