//! One trace from the official Python client, through an adapter that the chart set up, and then through two.
//! The same collector gets the audit lines.

use serde_json::{Value, json};
use tokio::process::Command;

use super::Release;
use crate::cluster::{HTTP, NODE, OPEN, STDIO, run, tool};
use crate::support::clients::{Balancer, Session};
use crate::support::otlp::Receiver;
use crate::support::{eventually, require};

const PINNED: &str = "replicas: 2, stdio: {mode: PerCaller}";

#[tokio::test]
async fn the_adapters_span_lies_between_the_clients_and_the_server() {
    let receiver = Receiver::start(NODE).await;
    let release = Release::install(
        "traces",
        json!({"tracing": {"endpoint": receiver.url, "sampleRatio": 0}, "audit": {"endpoint": receiver.url}, "replicas": 1}),
    )
    .await;
    let server = release.watched.server("traced", &format!("{HTTP} {OPEN}")).await;
    server.serving().await;
    let unsampled = server.tool("inspect", json!({})).await;
    assert!(unsampled["meta"]["traceparent"].as_str().unwrap().ends_with("-00"));

    let mut client = Command::new(tool("python/usr/local/bin/python"));
    client
        .arg(tool("python/sdk/traced_call.py"))
        .arg(&server.url)
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url)
        .env("OTEL_SERVICE_NAME", "client");
    let seen: Value = serde_json::from_str(&run(&mut client, "").await.unwrap()).unwrap();

    let adapters = receiver.span(|span| seen["meta"]["traceparent"] == span.traceparent()).await;
    assert_eq!(seen["headers"]["traceparent"], adapters.traceparent());
    assert_eq!(
        [&adapters.attributes["service.name"], &adapters.attributes["k8s.pod.name"]],
        ["traced", server.pods().await[0].name()]
    );
    let clients = receiver.span(|span| span.id == adapters.parent).await;
    assert_eq!((&clients.trace, clients.attributes["service.name"].as_str()), (&adapters.trace, "client"));

    let pinned = release.watched.server("pinned", &format!("{STDIO} {OPEN} {PINNED}")).await;
    pinned.serving().await;
    let pods = pinned.pods().await;
    let session = Session::open(&Balancer::one(&pods[0].url())).await;
    let call = session.tool("inspect", json!({})).header("traceparent", &clients.traceparent());
    let seen = call.send(&pods[1].url()).await.value().await;
    let served = receiver.span(|span| seen["meta"]["traceparent"] == span.traceparent()).await;
    let hop = receiver.span(|span| span.id == served.parent).await;
    assert_eq!((hop.name.as_str(), &hop.parent), ("forward", &clients.id));
    assert_eq!(
        [&served, &hop].map(|span| &span.attributes["k8s.pod.name"]),
        [pods[0].name(), pods[1].name()]
    );

    server.tool("echo", json!({})).await;
    release.watched.kubectl("delete mcpsrv traced").await;
    let is_kept = |line: &Value| {
        line["server"] == "traced" && line["namespace"] == release.watched.0 && line["tool"] == "echo"
    };
    eventually(async || require(receiver.logs.lock().iter().any(is_kept), "no audit line")).await;
}
