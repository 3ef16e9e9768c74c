//! Published servers, called by the official Python client through the Service.

use tokio::process::Command;

use crate::cluster::{Namespace, OPEN, run, tool};
use crate::support::{eventually, require};

/// Returns the server's status after every one of three replicas has taken the client's calls.
async fn every_replica_answers(
    namespace: &Namespace,
    fields: &str,
    call: [&str; 2],
    answer: &str,
) -> serde_json::Value {
    let server = namespace.server("published", &format!("{OPEN} replicas: 3, {fields}")).await;
    let status = server.serving().await;
    let pods = server.pods().await;
    assert_eq!(pods.len(), 3);
    eventually(async || {
        let mut client = Command::new(tool("python/usr/local/bin/python"));
        let output = run(client.args(["e2e/sdk/call.py", &server.url]).args(call).arg("--times=20"), "")
            .await
            .unwrap();
        assert_eq!(output.matches(answer).count(), 20, "{output}");
        // One request on some replica was the test's own.
        let requests = futures::future::join_all(pods.iter().map(|pod| pod.requests())).await;
        require(requests.iter().all(|count| *count > 2), requests)
    })
    .await;
    status.0
}

#[tokio::test]
async fn server_everything_on_legacy_stdio() {
    let namespace = Namespace::new("everything").await;
    let fields = "image: 'localhost/node-servers:1', command: [mcp-server-everything]";
    let status =
        every_replica_answers(&namespace, fields, ["echo", r#"{"message": "héllo"}"#], "Echo: héllo").await;
    assert_eq!(status["server"]["eras"][0], "legacy");

    let table = namespace.kubectl("get mcpsrv").await;
    let cells: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(7).collect()).collect();
    assert_eq!(cells[0], ["NAME", "READY", "REASON", "TRANSPORT", "REPLICAS", "TOOLS", "URL"]);
    assert_eq!(
        cells[1],
        [
            "published",
            "True",
            "Serving",
            "stdio",
            "3",
            "13",
            &format!("http://published.{}.svc/mcp", namespace.0)
        ]
    );
}

#[tokio::test]
async fn server_everything_on_the_transport_of_2024() {
    let namespace = Namespace::new("sse").await;
    let fields = "image: 'localhost/node-servers:1', command: [mcp-server-everything, sse], transport: sse, http: {port: 3001}";
    every_replica_answers(&namespace, fields, ["echo", r#"{"message": "héllo"}"#], "Echo: héllo").await;
}

#[tokio::test]
async fn mcp_server_time_on_dual_era_stdio() {
    let namespace = Namespace::new("time").await;
    let fields =
        "image: 'localhost/python-servers:1', command: [mcp-server-time], args: [--local-timezone, UTC]";
    let status = every_replica_answers(
        &namespace,
        fields,
        ["get_current_time", r#"{"timezone": "Asia/Tokyo"}"#],
        "+09:00",
    )
    .await;
    assert_eq!(status["server"]["eras"][0], "modern");
    assert_eq!(status["tools"]["names"], serde_json::json!(["convert_time", "get_current_time"]));
}

#[tokio::test]
async fn a_server_with_the_python_sdks_defaults_on_http() {
    let namespace = Namespace::new("python").await;
    namespace.kubectl("create configmap source --from-file e2e/sdk/default_server.py").await;
    let fields =
        "image: 'localhost/python-servers:1', command: [python, default_server.py], workingDir: /app,
        volumes: [{name: source, configMap: {name: source}}], volumeMounts: [{name: source, mountPath: /app}],
        transport: streamable-http, http: {port: 8000}";
    let status = every_replica_answers(&namespace, fields, ["add", r#"{"a": 40000, "b": 2}"#], "40002").await;
    assert_eq!((&status["server"]["name"], &status["warnings"]), (&"adder".into(), &serde_json::Value::Null));
}
