//! The guard in a pod, and changing its policy.

use serde_json::json;

use crate::cluster::{HTTP, Namespace, OPEN, STDIO};
use crate::support::{Request, eventually, require};

#[tokio::test]
async fn a_foreign_origin_and_a_false_header_never_reach_the_server() {
    let namespace = Namespace::new("guard").await;
    for (name, transport) in [("stdio", STDIO), ("http", HTTP)] {
        let server = namespace
            .server(name, &format!("{transport} {OPEN} allowedOrigins: ['https://app.example.com']"))
            .await;
        server.serving().await;
        let refused = || Request::tool("echo", json!({"mark": "refused"}));
        assert_eq!(refused().header("origin", "https://evil.example").send(&server.url).await.status, 403);
        assert!(matches!(
            refused().header("mcp-name", "locate").send(&server.url).await.error().await,
            (400, -32020, _)
        ));
        Request::tool("echo", json!({"mark": "admitted"}))
            .header("origin", "https://app.example.com")
            .send(&server.url)
            .await
            .value()
            .await;

        let log = eventually(async || {
            let log = namespace.kubectl(&format!("logs deployment/{name}")).await;
            require(log.contains("admitted"), &log).map(|()| log)
        });
        assert!(!log.await.contains("refused"));
    }
}

#[tokio::test]
async fn policy_applies_to_every_replica_and_open_stream_with_no_restart() {
    let namespace = Namespace::new("policy").await;
    let server = namespace
        .server("server", &format!("{STDIO} replicas: 2, allowedOrigins: ['https://a.example']"))
        .await;
    server.serving().await;
    let pods = server.pods().await;
    let statuses = async |request: Request| {
        futures::future::join_all(pods.iter().map(async |pod| request.clone().send(&pod.url()).await.status))
            .await
    };
    let from = |origin| Request::tool("echo", json!({"text": "x".repeat(2000)})).header("origin", origin);
    assert_eq!(statuses(from("https://a.example")).await, [401, 401]);

    server.patch(json!({"auth": {"anonymous": true}})).await;
    server.serving().await;
    assert_eq!(statuses(from("https://a.example")).await, [200, 200]);
    let listen = Request::modern("subscriptions/listen", json!({"notifications": {}}))
        .header("origin", "https://a.example");
    let stream = listen.send(&server.url).await;

    server.patch(json!({"allowedOrigins": ["https://b.example"], "limits": {"requestSize": 1024}})).await;
    server.serving().await;
    assert_eq!(statuses(from("https://a.example")).await, [403, 403]);
    assert_eq!(statuses(from("https://b.example")).await, [413, 413]);
    assert_eq!(stream.error().await.1, -31403);

    let containers = |pods: &[crate::cluster::Pod]| {
        Vec::from_iter(pods.iter().map(|pod| pod.0["status"]["containerStatuses"].clone()))
    };
    assert_eq!(containers(&server.pods().await), containers(&pods));
}
