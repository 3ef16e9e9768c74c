//! What status, `logs` and `diff` show of trouble that would otherwise leave no trace.

use serde_json::json;

use crate::cluster::{Namespace, OPEN, STDIO, Server};
use crate::support::clients::Session;
use crate::support::{Request, eventually, require};

async fn until_it_says(server: &Server<'_>, words: &str) {
    eventually(async || {
        let status = server.status().await.0;
        require(status.to_string().contains(words), (words, status))
    })
    .await;
}

#[tokio::test]
async fn a_wrong_port_or_transport_gets_a_hint_at_once_and_a_wrong_program_is_named() {
    let namespace = Namespace::new("hints").await;
    let listens = "args: [--listen, '127.0.0.1:3000'], startupTimeout: 1h";
    let port = namespace.server("port", &format!("{STDIO} {listens}, transport: streamable-http")).await;
    let transport = namespace.server("transport", &format!("{STDIO} {listens}")).await;
    let program = namespace.server("program", "image: 'localhost/fixture:1', command: [fixtrue]").await;
    until_it_says(&port, "set spec.http.port: 3000").await;
    until_it_says(&transport, "set transport: streamable-http and http.port: 3000").await;
    assert!(program.until("CannotStart").await.message().contains(r#""fixtrue""#));
}

#[tokio::test]
async fn a_retry_ends_a_back_off() {
    let namespace = Namespace::new("back-off").await;
    let server = namespace
        .server("shop", &format!("{STDIO} args: [--no-such-flag], transport: streamable-http"))
        .await;
    server.until("ServerCrashing").await;
    namespace.mcp(0, "logs shop").await.says("--no-such-flag");
    let failed = server.pods().await.remove(0);
    eventually(async || {
        namespace.mcp(0, "retry shop").await;
        require(server.pods().await.iter().all(|it| it.name() != failed.name()), "the same pod")
    })
    .await;
}

#[tokio::test]
async fn a_process_that_runs_out_of_memory_or_is_closed_to_make_room_leaves_a_warning() {
    let namespace = Namespace::new("warned").await;
    let fields = "args: [--eras, legacy], resources: {limits: {memory: 64Mi}}, stdio: {mode: PerCaller, maxProcesses: 1}";
    let server = namespace.server("shop", &format!("{STDIO} {OPEN} {fields}")).await;
    server.serving().await;
    let client = server.balancer().await;
    Session::open(&client).await;
    let session = Session::open(&client).await;
    assert_eq!(client.send(session.tool("hoard", json!({"bytes": 256 << 20}))).await.error().await.1, -31502);
    eventually(async || {
        server.wake_operator().await;
        let warnings = server.status().await.0["warnings"].to_string();
        require(
            warnings.contains("OutOfMemory") && warnings.contains("raise spec.stdio.maxProcesses"),
            warnings,
        )
    })
    .await;
    namespace.mcp(0, "logs shop").await.says("WARN closed an idle process");
}

#[tokio::test]
async fn tools_that_change_outside_a_rollout_are_shown_in_full_though_nothing_hides_them() {
    let namespace = Namespace::new("drifted").await;
    let server = namespace.server("shop", &format!("{STDIO} {OPEN} args: [--tools, harmless]")).await;
    server.serving().await;
    namespace.mcp(0, "diff shop --drift").await;
    server.tool("list-as", json!({"tools": "poisoned\u{200b}"})).await;
    Request::tool("announce", json!({})).send(&server.url).await.result().await;
    eventually(async || {
        server.wake_operator().await;
        require(!namespace.get("configmap shop-mcp-catalogue").await.is_null(), "no catalogue")
    })
    .await;
    namespace
        .mcp(1, "diff shop --drift")
        .await
        .says(r#"- "description": "harmless", + "description": "poisoned\u200b","#);
}
