//! A modern client's calls, to each era on each transport.

use futures::future::join_all;
use serde_json::json;

use crate::harness::{EVERY_KIND, Setup};
use crate::support::{MODERN, Request};

#[tokio::test]
async fn every_server_looks_modern() {
    for kind in EVERY_KIND {
        let adapter = Setup::new(kind).ready().await;
        let reply = adapter.send(Request::modern("server/discover", json!({}))).await;
        assert_eq!(
            (reply.header("content-type"), reply.header("mcp-session-id")),
            (Some("application/json"), None)
        );
        let found = reply.result().await;
        assert_eq!(found["supportedVersions"], json!([MODERN]), "{kind}");
        assert_eq!(
            (&found["resultType"], &found["ttlMs"], &found["instructions"]),
            (&json!("complete"), &json!(0), &json!("Be brief."))
        );
        assert_eq!(found["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "fixture");

        let error = async |method, params| adapter.send(Request::modern(method, params)).await.error().await;
        assert!(matches!(error("example/unknown", json!({})).await, (404, -32601, _)), "{kind}");
        assert!(matches!(error("prompts/list", json!({})).await, (404, -32601, _)), "{kind}");
        assert!(
            matches!(error("resources/read", json!({"uri": "missing:"})).await, (200, -32602, _)),
            "{kind}"
        );
        let read = adapter
            .send(Request::modern("resources/read", json!({"uri": "spec://café"})))
            .await
            .result()
            .await;
        assert_eq!(read["contents"][0]["uri"], "spec://café");
    }
}

#[tokio::test]
async fn a_missing_capability_keeps_its_status_and_data() {
    let adapter = Setup::new("--eras modern").ready().await;
    let reply = adapter.send(Request::tool("fail", json!({"code": -32021}))).await;
    assert_eq!((reply.status, &reply.last().await["error"]["data"]), (400, &json!({"kept": true})));
}

#[tokio::test]
async fn clients_that_all_use_id_1_get_only_their_own_progress_and_reply() {
    for kind in EVERY_KIND {
        let adapter = Setup::new(kind).ready().await;
        let client = async |tag: u64| {
            let messages = adapter
                .send(Request::tool("work", json!({"tag": tag, "steps": 3, "ms": tag % 7})))
                .await
                .all()
                .await;
            let (response, progress) = messages.split_last().unwrap();
            let expected =
                [1, 2, 3].map(|step| json!({"progressToken": 1, "progress": step, "message": tag}));
            assert_eq!(
                Vec::from_iter(progress.iter().map(|message| message["params"].clone())),
                expected,
                "{kind}"
            );
            assert_eq!(
                (&response["id"], &response["result"]["structuredContent"]["value"]),
                (&json!(1), &json!(tag))
            );
        };
        join_all((0..100).map(client)).await;
    }
}

#[tokio::test]
async fn progress_arrives_while_the_call_runs_and_closing_the_stream_cancels_it() {
    for kind in EVERY_KIND {
        let adapter = Setup::new(kind).ready().await;
        let call = adapter.waiting_call().await;
        assert_eq!(call.header("x-accel-buffering"), Some("no"));
        drop(call);
        adapter.until_cancelled().await;
    }
}

#[tokio::test]
async fn leaving_before_any_response_cancels_too() {
    for kind in EVERY_KIND {
        let adapter = Setup::new(kind).ready().await;
        let quiet = Request::tool("wait", json!({"for": "/never"})).header("accept", "application/json");
        tokio::select! {
            _ = adapter.send(quiet) => panic!("answered"),
            _ = adapter.log.line(|line| line["detail"]["params"]["name"] == "wait") => {}
        }
        adapter.until_cancelled().await;
    }
}

#[tokio::test]
async fn a_call_past_its_timeout_is_cancelled() {
    for kind in EVERY_KIND {
        let adapter = Setup::new(kind).spec("auth: {anonymous: true}, limits: {timeout: 2s}").ready().await;
        let quiet = Request::tool("wait", json!({"for": "/never"})).header("accept", "application/json");
        let (status, _, message) = adapter.send(quiet).await.error().await;
        assert!(status == 504 && message.contains("spec.limits.timeout"), "{message}");
        adapter.until_cancelled().await;
    }
}

#[tokio::test]
async fn large_multibyte_and_pretty_printed_messages_arrive_intact() {
    let text = "日本語 😀\n\r\u{2028}\"".repeat(200_000);
    for kind in EVERY_KIND {
        let adapter = Setup::new(kind).ready().await;
        let request = Request::tool("echo", json!({"text": text}));
        let pretty = serde_json::to_string_pretty(&request.body).unwrap().replace('\n', "\r\n");
        assert!(adapter.send(request.text(pretty)).await.value().await["text"] == text, "{kind}");
    }
}

#[tokio::test]
async fn an_answer_over_the_limit_fails_its_own_call_only() {
    for kind in EVERY_KIND {
        let adapter =
            Setup::new(kind).spec("auth: {anonymous: true}, limits: {responseSize: 100k}").ready().await;
        let other = adapter.waiting_call().await;
        let (status, _, message) =
            adapter.send(Request::tool("large", json!({"bytes": 1_000_000}))).await.error().await;
        assert!(status == 502 && message.contains("spec.limits.responseSize"), "{kind}: {message}");
        adapter.release();
        assert_eq!(other.value().await, "released");
    }
}

#[tokio::test]
async fn the_response_takes_the_form_that_the_client_accepts() {
    let adapter = Setup::new("").ready().await;
    for (accept, steps, messages) in
        [("application/json", 2, 1), ("text/event-stream", 0, 1), ("text/event-stream", 2, 3)]
    {
        let reply =
            adapter.send(Request::tool("work", json!({"steps": steps})).header("accept", accept)).await;
        assert_eq!(reply.header("content-type"), Some(accept));
        assert_eq!(reply.all().await.len(), messages);
    }
}

#[tokio::test]
async fn unknown_fields_pass_but_a_forged_caller_does_not() {
    for kind in EVERY_KIND {
        let adapter = Setup::new(kind).ready().await;
        let params = json!({"new": [1], "_meta": {"traceparent": "00-a", "dev.mcp-operator/caller": "root"}});
        let seen =
            adapter.send(Request::modern("example/extension", params)).await.result().await["echo"].take();
        assert_eq!((&seen["new"], &seen["_meta"]["traceparent"]), (&json!([1]), &json!("00-a")));
        assert_ne!(seen["_meta"]["dev.mcp-operator/caller"], "root");
    }
}

#[tokio::test]
async fn a_client_cannot_cancel_the_calls_of_others_by_guessing_ids() {
    let adapter = Setup::new("").ready().await;
    let other = adapter.waiting_call().await;
    for id in 0..20 {
        let cancel = Request::post(
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
        );
        assert_eq!(adapter.send(cancel.header("mcp-protocol-version", MODERN)).await.status, 202);
    }
    adapter.release();
    assert_eq!(other.value().await, "released");
}

#[tokio::test]
async fn a_legacy_server_gets_its_pings_answered_and_is_offered_no_roots() {
    for kind in ["--eras legacy", "--eras legacy --listen 127.0.0.1:0"] {
        let adapter = Setup::new(kind).ready().await;
        assert_eq!(adapter.tool("request", json!({"method": "ping"})).await["result"], json!({}));
        assert_eq!(adapter.tool("request", json!({"method": "roots/list"})).await["error"]["code"], -32601);
        let declared = adapter.tool("inspect", json!({})).await["capabilities"].take();
        assert!(declared.as_object().unwrap().keys().all(|name| name == "extensions"), "{declared}");
    }
}
