//! Access rules, limits on load, and the audit log.

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::auth::{EVERYTHING, guarded};
use crate::harness::{EVERY_KIND, Setup};
use crate::support::clients::{Balancer, Session};
use crate::support::{Request, eventually, require};

fn names(list: &Value) -> Vec<&str> {
    list["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn what_a_caller_may_not_use_is_unlisted_and_refused_in_both_eras_and_in_a_batch() {
    for kind in EVERY_KIND {
        let spec = "access: [{scopes: [read], tools: [echo, 'cr*']}, {scopes: [write], tools: [locate]}], disabledTools: [crash]";
        let (adapter, issuer) = guarded(kind, "", spec).await;
        let [reader, writer] = ["read", "write"]
            .map(|scope| Balancer::one(&adapter.url).with_token(&issuer.token(json!({"scope": scope}))));
        let (session, second_page) = (Session::open_as(&reader, "2025-03-26").await, json!({"cursor": ""}));

        assert_eq!(
            names(&writer.send(Request::modern("tools/list", second_page.clone())).await.result().await),
            ["locate"]
        );
        for list in
            [Request::modern("tools/list", second_page.clone()), session.request("tools/list", second_page)]
        {
            assert_eq!(names(&reader.send(list).await.result().await), [""; 0], "{kind}");
        }
        for tool in ["locate", "crash", "inspect"] {
            // Within a session, only a refusal that another token can mend has an error's status.
            let in_session = if tool == "locate" { 403 } else { 200 };
            for (call, expected) in
                [(Request::tool(tool, json!({})), 403), (session.tool(tool, json!({})), in_session)]
            {
                let (status, code, _) = reader.send(call).await.error().await;
                assert_eq!((status, code), (expected, -31403), "{tool} with {kind}");
            }
        }
        let batch = json!([
            session.tool("crash", json!({})).body,
            session.tool("echo", json!({})).edit(|body| body["id"] = 2.into()).body
        ]);
        let mut responses = reader.send(session.within(Request::post(batch))).await.all().await;
        responses.sort_by_key(|response| response["id"].as_u64());
        assert_eq!(
            [&responses[0]["error"]["code"], &responses[1]["error"]["code"]],
            [&json!(-31403), &Value::Null]
        );

        adapter.log.line(|line| line["detail"]["params"]["name"] == "echo").await;
        assert_eq!(adapter.received("tools/call").len(), 1);
        eventually(async || {
            require(
                adapter.log.lines(|line| line["tool"] == "crash" && line["decision"] == "deny").len() == 3,
                "not audited",
            )
        })
        .await;
    }
}

#[tokio::test]
async fn a_caller_past_its_rate_gets_429_and_a_full_replica_503() {
    let (adapter, issuer) = guarded("", "", &format!("{EVERYTHING}, limits: {{perReplica: {{callerRequestsPerSecond: 1, callerBurst: 3, inFlight: 1}}}}")).await;
    let send = async |caller: &str, tool| {
        adapter
            .send(Request::tool(tool, json!({"for": "/never"})).bearer(&issuer.token(json!({"sub": caller}))))
            .await
    };
    let mut replies = Vec::new();
    for _ in 0..100 {
        let reply = send("ada", "echo").await;
        replies.push((reply.status, reply.header("retry-after").is_some()));
    }
    assert!(replies[..3] == [(200, false); 3] && replies.contains(&(429, true)), "{replies:?}");

    let waiting = send("bob", "wait").await;
    let refused = send("cyd", "echo").await;
    assert_eq!((waiting.status, refused.status, refused.header("retry-after")), (200, 503, Some("1")));
}

#[tokio::test]
async fn slow_and_idle_connections_make_room_and_a_call_in_flight_keeps_its_own() {
    crate::support::process::allow_many_descriptors();
    let adapter = Setup::new("").ready().await;
    let (call, address) = (adapter.waiting_call().await, adapter.url.split('/').nth(2).unwrap());
    let mut crowd = Vec::new();
    for count in 0..16_500 {
        let mut connection = tokio::net::TcpStream::connect(address).await.unwrap();
        let endless =
            "POST /mcp HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{";
        connection.write_all(&endless.as_bytes()[..[0, 20, endless.len()][count % 3]]).await.unwrap();
        crowd.push(connection);
        // A request now and then keeps the test from overrunning the kernel's queue.
        if count % 100 == 0 {
            assert_eq!(adapter.tool("echo", json!({"n": count})).await["n"], count);
        }
    }
    assert_eq!(adapter.tool("echo", json!({"n": 1})).await["n"], 1);
    assert!(matches!(crowd[0].try_read(&mut [0]), Ok(0)), "the longest idle one is still open");
    adapter.release();
    assert_eq!(call.value().await, "released");
}

#[tokio::test]
async fn each_request_is_one_audit_line_with_only_the_listed_arguments() {
    let (adapter, issuer) = guarded("", "", &format!("{EVERYTHING}, audit: {{arguments: [sku]}}")).await;
    let token = issuer.token(json!({}));
    let call = Request::tool("echo", json!({"sku": "A\n1", "note": "private"}))
        .meta("clientInfo", json!({"name": "app", "version": "2"}));
    adapter.send(call.clone().bearer(&token)).await.value().await;
    let mut line = adapter.log.line(|line| line["audit"] == true).await;
    assert!(
        line["durationMs"].take().is_f64()
            && line["timestamp"].take().is_string()
            && line["argumentsDigest"].take().is_string()
    );
    line.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let expected = json!({"audit": true, "requestId": 1, "caller": "oidc:corp:ada", "clientName": "app", "clientVersion": "2", "protocolVersion": "2026-07-28",
        "httpMethod": "POST", "method": "tools/call", "tool": "echo", "arguments": {"sku": "A\n1"}, "decision": "allow", "status": 200, "outcome": "ok",
        "sourceAddress": "127.0.0.1"});
    assert_eq!(line, expected);

    drop(adapter.send(Request::tool("wait", json!({"for": "/never"})).bearer(&token)).await);
    adapter.send(call.clone()).await;
    adapter.send(call.header("origin", "https://evil.example")).await;
    for (outcome, decision, status) in
        [("cancelled", "allow", 200), ("authentication", "deny", 401), ("origin", "deny", 403)]
    {
        let line = adapter.log.line(|line| line["outcome"] == outcome).await;
        assert_eq!((&line["decision"], &line["status"]), (&json!(decision), &json!(status)));
    }
    assert_eq!(adapter.log.lines(|line| line["audit"] == true).len(), 4);
}
