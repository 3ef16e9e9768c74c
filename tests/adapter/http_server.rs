//! What is particular to a Streamable HTTP server.

use serde_json::json;

use crate::harness::Setup;
use crate::support::Request;

const LEGACY: &str = "--eras legacy --listen 127.0.0.1:0";
const SPEC: &str = "auth: {anonymous: true}, transport: streamable-http, http: {forwardHeaders: [X-Tenant],
    headers: [{name: X-Fixed, value: ours}, {name: Authorization, valueFrom: {secretKeyRef: {name: a, key: b}}}]}";

fn setup(kind: &str) -> Setup {
    let mut setup = Setup::new(&format!("{kind} --require-authorization s3cret")).spec(SPEC);
    setup.command.env("MCP_HEADER_AUTHORIZATION", "s3cret\n");
    setup
}

#[tokio::test]
async fn the_server_gets_a_loopback_host_and_only_the_allowed_headers() {
    for kind in [LEGACY, "--listen 127.0.0.1:0"] {
        let adapter = setup(kind).ready().await;
        let sent = [
            "x-tenant",
            "traceparent",
            "mcp-param-new",
            "x-fixed",
            "authorization",
            "cookie",
            "x-upstream-url",
            "host",
        ];
        let request = sent
            .iter()
            .fold(Request::tool("inspect", json!({})), |request, name| request.header(name, "theirs"));
        let seen = adapter.send(request).await.value().await["headers"].take();
        let passed: Vec<_> = sent.into_iter().filter(|name| seen[name] == "theirs").collect();
        assert_eq!(passed, ["x-tenant", "traceparent", "mcp-param-new"]);
        assert!(
            seen["x-fixed"] == "ours" && seen["host"].as_str().unwrap().starts_with("127.0.0.1:"),
            "{seen}"
        );
    }
}

#[tokio::test]
async fn a_refused_credential_is_named_in_readiness() {
    let adapter = Setup::new("--listen 127.0.0.1:0 --require-authorization s3cret").start().await;
    adapter.until_readiness("HTTP 401").await;
}

#[tokio::test]
async fn tenants_do_not_share_a_legacy_session() {
    let adapter = setup(LEGACY).ready().await;
    let remember = async |tenant| {
        adapter
            .send(Request::tool("remember", json!({"value": tenant})).header("x-tenant", tenant))
            .await
            .value()
            .await
    };
    assert_eq!(
        [remember("a").await, remember("b").await, remember("a").await],
        [json!(null), json!(null), json!("a")]
    );
}

#[tokio::test]
async fn a_session_that_the_server_forgot_is_replaced_unnoticed() {
    for manner in ["", "--like-the-example"] {
        let adapter = Setup::new(&format!("{LEGACY} {manner}")).ready().await;
        adapter.send(Request::tool("forget-sessions", json!({}))).await.result().await;
        assert_eq!(adapter.tool("echo", json!({"a": 1})).await, json!({"a": 1}), "{manner}");
    }
}

#[tokio::test]
async fn log_lines_on_a_calls_own_stream_reach_a_client_that_asked() {
    let adapter = Setup::new(LEGACY).ready().await;
    for (level, logs) in [("debug", 1), ("error", 0)] {
        let messages = adapter
            .send(Request::tool("work", json!({"steps": 1})).meta("logLevel", json!(level)))
            .await
            .all()
            .await;
        assert_eq!(
            messages.iter().filter(|message| message["method"] == "notifications/message").count(),
            logs
        );
    }
}

#[tokio::test]
async fn a_server_that_dies_fails_its_calls_and_turns_readiness_off() {
    for kind in [LEGACY, "--listen 127.0.0.1:0"] {
        let mut adapter = Setup::new(kind).ready().await;
        let call = adapter.waiting_call().await;
        adapter.server = None;
        assert!(call.error().await.2.contains("outcome is unknown"));
        adapter.until_readiness("does not accept connections").await;
    }
}

#[tokio::test]
async fn a_stream_that_a_legacy_server_closes_early_is_resumed() {
    let adapter = Setup::new(LEGACY).ready().await;
    assert_eq!(adapter.send(Request::tool("hang-up", json!({}))).await.result().await["resumed"], true);
}
