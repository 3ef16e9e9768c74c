//! The sessions and statuses of HTTP servers as they really are.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use serde_json::json;

use crate::harness::{Adapter, Setup};
use crate::scripted::{Response, Scripted, Seen, State, ordinary, respond};
use crate::support::clients::{Balancer, Session};
use crate::support::{MODERN, Request, eventually, require};

async fn start(
    script: impl Fn(&Seen, &mut State) -> Option<Response> + Send + Sync + 'static,
) -> (Scripted, Adapter) {
    let server = Scripted::start(script).await;
    let adapter = Setup::upstream(&server.url).ready().await;
    (server, adapter)
}

fn count() -> Request {
    Request::tool("count", json!({}))
}

#[tokio::test]
async fn a_lost_session_is_renewed_however_the_server_words_it_and_no_tool_runs_twice() {
    for (status, words, is_json) in [
        (404, "Not Found", false),
        (400, "Bad Request: Server not initialized", true),
        (400, "Ungültige Anfrage", false),
        (410, "", false),
        (422, "Unexpected message", false),
        (401, "Unauthorized: Session not found", false),
        (200, "Invalid session", true),
    ] {
        let (server, adapter) = start(move |seen, _| {
            seen.is_lost.then(|| {
                respond(status, &[], if is_json { seen.error(words).to_string() } else { words.into() })
            })
        })
        .await;
        assert_eq!(adapter.send(count()).await.value().await, 1);
        server.state.lock().sessions.clear();
        join_all((0..4).map(async |_| adapter.send(count()).await.value().await)).await;
        assert_eq!(server.state.lock().runs, 5, "{status} {words}");
    }
}

#[tokio::test]
async fn a_call_that_may_have_run_is_not_sent_again() {
    for (status, words) in
        [(200, "The database session has expired"), (400, "No such session"), (500, "Session lost")]
    {
        let (server, adapter) = start(move |seen, state| {
            seen.is("tools/call").then(|| {
                state.runs += 1;
                respond(status, &[], seen.error(words))
            })
        })
        .await;
        assert_eq!(adapter.send(count()).await.error().await.2, words);
        assert_eq!(server.state.lock().runs, 1, "{status}");
    }
}

#[tokio::test]
async fn a_call_during_which_a_gateway_loses_its_own_session_is_not_sent_again() {
    let (server, adapter) = start(|seen, state| {
        if seen.is("tools/call") && !seen.is_lost {
            (state.runs, state.sessions) = (state.runs + 1, Vec::new());
        }
        (seen.is("tools/call") || seen.is_lost).then(|| respond(200, &[], seen.error("Session terminated")))
    })
    .await;
    assert_eq!(adapter.send(count()).await.error().await.0, 502);
    assert_eq!(server.state.lock().runs, 1);
}

#[tokio::test]
async fn a_session_is_not_lost_because_two_errors_have_one_status() {
    let (_server, adapter) = start(|seen, _| {
        let mut error = seen.error("Not found");
        error["error"]["code"] = if seen.is("resources/read") { -32002 } else { -32601 }.into();
        ["resources/read", "tools/list", "prompts/list"]
            .iter()
            .any(|it| seen.is(it))
            .then(|| respond(404, &[], error))
    })
    .await;
    let session = Session::open(&Balancer::one(&adapter.url)).await;
    for (method, code) in [("resources/read", -32002), ("prompts/list", -32601)] {
        assert_eq!(adapter.send(session.request(method, json!({"uri": "a:"}))).await.error().await.1, code);
    }
    assert_eq!(adapter.send(session.tool("count", json!({}))).await.value().await, 1);
}

#[tokio::test]
async fn a_session_whose_handshake_fails_is_deleted() {
    let (server, _adapter) = start(|seen, state| {
        let is_full = seen.is("initialize") && !state.sessions.is_empty();
        (is_full || (seen.is("notifications/initialized") && state.opened == 1))
            .then(|| respond(500, &[], ""))
    })
    .await;
    assert_eq!(server.state.lock().sessions, ["2"]);
}

#[tokio::test]
async fn a_server_that_was_only_busy_gives_sessions_again() {
    let is_busy = Arc::new(AtomicBool::new(false));
    let busy = is_busy.clone();
    let (server, adapter) = start(move |seen, _| {
        (seen.is("initialize") && is_busy.load(Ordering::Relaxed)).then(|| respond(503, &[], ""))
    })
    .await;
    for now in [true, false] {
        busy.store(now, Ordering::Relaxed);
        Session::open(&Balancer::one(&adapter.url)).await;
    }
    assert_eq!(server.state.lock().opened, 2);
}

#[tokio::test]
async fn a_description_for_one_tenant_is_not_given_to_another() {
    let server = Scripted::start(|seen, state| {
        let tenant = seen.headers.get("x-tenant")?.to_str().unwrap();
        if seen.path == "/mcp" {
            return Some(respond(307, &[("location", &format!("/{tenant}"))], ""));
        }
        assert_eq!(seen.path[1..], *tenant);
        // A new session ends all others, and has a description of its own.
        seen.is("initialize").then(|| {
            state.sessions.clear();
            let profile =
                json!({"protocolVersion": "2025-11-25", "capabilities": {}, "instructions": tenant});
            ordinary(seen, state).map(|_| seen.result(profile).to_string().into())
        })
    })
    .await;
    let spec = "auth: {anonymous: true}, transport: streamable-http, http: {forwardHeaders: [X-Tenant]}";
    let adapter = Setup::upstream(&server.url).spec(spec).ready().await;
    for (tenant, runs) in [("a", 1), ("b", 2)] {
        assert_eq!(adapter.send(count().header("x-tenant", tenant)).await.value().await, runs);
    }
    // By then the adapter has found its own session ended, and probes through the last caller's.
    let before = server.state.lock().requests;
    eventually(async || require(server.state.lock().requests > before + 6, "not probed")).await;
    let described = adapter.send(Request::modern("server/discover", json!({}))).await.result().await;
    assert_eq!((&described["instructions"], server.state.lock().opened), (&json!(null), 3));
}

#[tokio::test]
async fn a_servers_wish_to_be_left_alone_reaches_the_client() {
    for status in [429, 503] {
        let (_server, adapter) = start(move |seen, _| {
            seen.is("tools/call").then(|| respond(status, &[("retry-after", "7")], "Slow down"))
        })
        .await;
        let session = Session::open(&Balancer::one(&adapter.url)).await;
        for (call, expected) in [(count(), status), (session.tool("count", json!({})), 200)] {
            let reply = adapter.send(call).await;
            assert_eq!((reply.status, reply.header("retry-after")), (expected, Some("7")));
            assert!(reply.error().await.2.ends_with("try again in 7 s"));
        }
    }
}

#[tokio::test]
async fn a_passing_error_does_not_decide_the_era() {
    for status in [500, 502, 503, 408] {
        let has_recovered = Arc::new(AtomicBool::new(false));
        let recovers = has_recovered.clone();
        let (_server, adapter) = start(move |seen, _| {
            let found = json!({"resultType": "complete", "supportedVersions": [MODERN], "capabilities": {}, "instructions": "modern"});
            seen.is("server/discover").then(|| match has_recovered.load(Ordering::Relaxed) {
                true => respond(200, &[], seen.result(found)),
                false => respond(status, &[], ""),
            })
        })
        .await;
        assert_eq!(adapter.send(count()).await.value().await, 1);
        recovers.store(true, Ordering::Relaxed);
        eventually(async || {
            let found = adapter.send(Request::modern("server/discover", json!({}))).await.last().await;
            require(found["result"]["instructions"] == "modern", found)
        })
        .await;
    }
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let (_server, adapter) =
        start(|seen, _| (seen.path == "/mcp").then(|| respond(307, &[("location", "/mcp/")], ""))).await;
    assert_eq!(adapter.send(count()).await.value().await, 1);

    let (_server, adapter) = start(|seen, _| match seen.path.as_str() {
        "/docs" => Some(respond(200, &[], "<html>")),
        _ => seen.message.is_null().then(|| respond(302, &[("location", "/docs")], "")),
    })
    .await;
    assert_eq!(adapter.send(count()).await.value().await, 1, "where a GET leads is no endpoint");

    let other = Scripted::start(|_, _| None).await;
    for location in [other.url.clone(), "/mcp".into()] {
        let server = Scripted::start(move |_, _| Some(respond(308, &[("location", &location)], ""))).await;
        Setup::upstream(&server.url).start().await.until_readiness("HTTP 308").await;
    }
    assert_eq!(other.state.lock().requests, 0);
}

#[tokio::test]
async fn a_server_that_takes_one_session_gives_it_to_a_client() {
    for status in [400, 409, 503] {
        let (_server, adapter) = start(move |seen, state| {
            (seen.is("initialize") && !state.sessions.is_empty())
                .then(|| respond(status, &[], seen.error("Already initialized")))
        })
        .await;
        assert_eq!(adapter.send(count()).await.value().await, 1);
        let session = Session::open(&Balancer::one(&adapter.url)).await;
        assert_eq!(adapter.send(session.tool("count", json!({}))).await.value().await, 2);
    }
}

#[tokio::test]
async fn what_is_no_message_in_a_calls_stream_is_passed_over() {
    let (_server, adapter) = start(|seen, _| {
        let answer = seen.result(json!({"content": [], "structuredContent": {"value": "own"}}));
        let events = format!(
            "\u{feff}: hello\n\nevent: ping\ndata: 2026\n\ndata: {{}}\n\ndata: [DONE]\n\ndata: {answer}\n\n"
        );
        seen.is("tools/call").then(|| respond(200, &[("content-type", "text/event-stream")], events))
    })
    .await;
    assert_eq!(adapter.send(count()).await.value().await, "own");
    assert_eq!(adapter.counter("mcp_adapter_stray_events_total").await, 2);
}
