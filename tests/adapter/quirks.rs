//! Harmless oddities of servers and of clients, which the official SDKs put up with.

use serde_json::json;

use crate::harness::Setup;
use crate::support::Request;
use crate::support::clients::{Balancer, Session};

#[tokio::test]
async fn a_server_with_a_quirk_answers_clients_of_both_eras() {
    for quirk in ["ids-as-text", "undeclared-tools", "old-revision"] {
        for transport in ["", "--listen 127.0.0.1:0", "--listen 127.0.0.1:0 --sse"] {
            let adapter = Setup::new(&format!("--eras legacy --quirk {quirk} {transport}")).ready().await;
            let session = Session::open(&Balancer::one(&adapter.url)).await;
            for call in [Request::tool("echo", json!({"a": 1})), session.tool("echo", json!({"a": 1}))] {
                assert_eq!(adapter.send(call).await.value().await, json!({"a": 1}), "{quirk} {transport}");
            }
        }
    }
}

#[tokio::test]
async fn a_header_may_be_repeated_but_has_only_one_reading() {
    let adapter = Setup::new("--eras legacy").ready().await;
    let session = Session::open(&Balancer::one(&adapter.url)).await;
    let (legacy, modern) =
        (|| session.tool("echo", json!({})), || Request::tool("echo", json!({})).header("mcp-name", "echo"));
    for (request, status) in [
        (legacy().header("mcp-protocol-version", "2025-11-25, 2025-11-25"), 200),
        (legacy().another_header("mcp-session-id", &session.id), 200),
        (modern().another_header("mcp-name", "echo"), 200),
        (legacy().header("mcp-protocol-version", "2025-11-25, 2026-07-28"), 400),
        (legacy().another_header("mcp-session-id", "other"), 400),
        (modern().another_header("mcp-name", "crash"), 400),
        (modern().header("mcp-name", "echo, echo"), 400),
    ] {
        let headers = request.headers.clone();
        assert_eq!(adapter.send(request).await.status, status, "{headers:?}");
    }
}

#[tokio::test]
async fn a_client_must_return_its_session_id_only_where_state_depends_on_it() {
    let http = "--eras legacy --listen 127.0.0.1:0";
    for (setup, status) in [
        (Setup::new("--eras legacy"), 200),
        (Setup::new("--eras modern"), 200),
        (Setup::new(&format!("{http} --sessionless")), 200),
        (Setup::new(http), 400),
        (Setup::new("--eras legacy").per_caller(""), 400),
    ] {
        let adapter = setup.ready().await;
        let session = Session::open(&Balancer::one(&adapter.url)).await;
        let reply = adapter.send(session.tool("echo", json!({})).without("mcp-session-id")).await;
        assert_eq!((reply.status, reply.last().await["result"].is_object()), (status, status == 200));
    }
}

#[tokio::test]
async fn parameters_of_the_wrong_kind_do_not_reach_a_shared_process() {
    let adapter = Setup::new("--eras legacy").ready().await;
    let (_, code, message) = adapter.send(Request::tool("echo", json!("{}"))).await.error().await;
    assert_eq!((code, message.as_str()), (-32602, "Set params.arguments to an object"));
    assert_eq!(adapter.calls_so_far().await, 0);
}

#[tokio::test]
async fn a_legacy_server_learns_that_a_modern_client_shows_apps() {
    let apps = json!({"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}});
    for setup in [
        Setup::new("--eras legacy"),
        Setup::new("--eras legacy").per_caller(""),
        Setup::new("--eras legacy --listen 127.0.0.1:0"),
    ] {
        let adapter = setup.ready().await;
        let call =
            Request::tool("inspect", json!({})).meta("clientCapabilities", json!({"extensions": apps}));
        assert_eq!(adapter.send(call).await.value().await["capabilities"]["extensions"], apps);
    }
}
