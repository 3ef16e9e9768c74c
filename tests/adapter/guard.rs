//! What is refused before it reaches the server.

use http::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::harness::{EVERY_KIND, Setup};
use crate::support::{DEADLINE, MODERN, Request, eventually, require};

fn echo() -> Request {
    Request::tool("echo", json!({}))
}

fn drop_meta(key: &'static str) -> impl FnOnce(&mut Value) {
    move |body| {
        _ = body["params"]["_meta"].as_object_mut().unwrap().remove(&format!("io.modelcontextprotocol/{key}"))
    }
}

#[tokio::test]
async fn bad_requests_get_their_status_and_code_and_never_reach_the_server() {
    let locate = || Request::tool("locate", json!({"zone": "eu"}));
    let body = echo().body.to_string();
    for kind in EVERY_KIND {
        let adapter =
            Setup::new(kind).spec("auth: {anonymous: true}, limits: {requestSize: 4Ki}").ready().await;
        for (case, request, expected) in [
            ("foreign origin", echo().header("origin", "https://evil.example"), (403, -31403)),
            ("null origin", echo().header("origin", "null"), (403, -31403)),
            ("another name", echo().header("mcp-name", "locate"), (400, -32020)),
            ("no name", echo().without("mcp-name"), (400, -32020)),
            ("another method", echo().header("mcp-method", "tools/list"), (400, -32020)),
            ("no method", echo().without("mcp-method"), (400, -32020)),
            ("another version", echo().header("mcp-protocol-version", "2025-11-25"), (400, -32020)),
            ("no version", echo().without("mcp-protocol-version"), (400, -32020)),
            ("another argument", locate().header("mcp-param-zone", "us"), (400, -32020)),
            ("no argument", locate(), (400, -32020)),
            (
                "future version",
                echo()
                    .header("mcp-protocol-version", "2099-01-01")
                    .meta("protocolVersion", json!("2099-01-01")),
                (400, -32022),
            ),
            ("no version in _meta", echo().edit(drop_meta("protocolVersion")), (400, -32602)),
            ("no capabilities", echo().edit(drop_meta("clientCapabilities")), (400, -32602)),
            ("unknown log level", echo().meta("logLevel", json!("loud")), (400, -32602)),
            ("not JSON", echo().text("{"), (400, -32700)),
            ("two lines", echo().text(format!("{body}\n{body}")), (400, -32700)),
            ("batch", echo().text(format!("[{body}]")), (400, -32600)),
            (
                "second name",
                echo().text(body.replace(r#""name":"#, r#""NAME":"crash","name":"#)),
                (400, -32600),
            ),
            ("call with no id", echo().text(body.replace(r#""id":1,"#, "")), (400, -32600)),
            (
                "deep nesting",
                echo().text(body.replace(
                    r#""arguments":{}"#,
                    &format!(r#""arguments":{}{}"#, "[".repeat(200), "]".repeat(200)),
                )),
                (400, -32600),
            ),
            ("removed method", Request::modern("initialize", json!({})), (404, -32601)),
            ("too large", Request::tool("echo", json!({"text": "x".repeat(8 << 20)})), (413, -31413)),
            ("form", echo().header("content-type", "text/plain"), (415, -31415)),
            ("wants HTML", echo().header("accept", "text/html"), (406, -31406)),
            ("PUT", Request::bare(Method::PUT), (405, -31405)),
        ] {
            let (status, code, _) = adapter.send(request).await.error().await;
            assert_eq!((status, code), expected, "{case} with {kind}");
        }
        assert_eq!(adapter.calls_so_far().await, 0);
        assert_eq!(
            adapter.send(locate().header("mcp-param-zone", "eu")).await.value().await,
            json!({"zone": "eu"})
        );
    }
}

#[tokio::test]
async fn an_unsupported_version_is_told_the_supported_ones_under_its_own_id() {
    let adapter = Setup::new("").ready().await;
    let request = echo()
        .header("mcp-protocol-version", "1999")
        .meta("protocolVersion", json!("1999"))
        .edit(|body| body["id"] = json!("é"));
    let response = adapter.send(request).await.last().await;
    assert_eq!(
        (&response["id"], &response["error"]["data"]),
        (&json!("é"), &json!({"supported": [MODERN], "requested": "1999"}))
    );
}

#[tokio::test]
async fn a_listed_origin_gets_cors_and_another_gets_none() {
    let adapter = Setup::new("")
        .spec("auth: {anonymous: true}, allowedOrigins: ['https://*.example.com']")
        .ready()
        .await;
    let preflight = |origin| {
        Request::bare(Method::OPTIONS)
            .header("origin", origin)
            .header("access-control-request-headers", "mcp-param-zone")
    };

    let allowed = adapter.send(preflight("https://app.example.com")).await;
    assert_eq!(
        (allowed.status, allowed.header("access-control-allow-headers")),
        (204, Some("mcp-param-zone"))
    );
    let call = adapter.send(echo().header("origin", "https://app.example.com")).await;
    assert_eq!(
        (call.status, call.header("access-control-allow-origin")),
        (200, Some("https://app.example.com"))
    );
    let refused = adapter.send(preflight("https://example.org")).await;
    assert_eq!((refused.status, refused.header("access-control-allow-origin")), (403, None));
}

#[tokio::test]
async fn a_manifest_that_does_not_say_anonymous_admits_nobody_without_a_token() {
    let adapter = Setup::new("").spec("").ready().await;
    let (status, _, message) = adapter.send(echo()).await.error().await;
    assert!(status == 401 && message.contains("Authorization: Bearer"), "{status} {message}");
}

#[tokio::test]
async fn with_no_manifest_only_this_machine_is_served() {
    let adapter = Setup::new("").ready().await;
    assert_eq!(adapter.send(echo().header("origin", "http://localhost:6274")).await.status, 200);
    assert_eq!(adapter.send(echo().header("origin", "http://rebound.example")).await.status, 403);

    let refused = std::process::Command::new(crate::support::program::ADAPTER)
        .args(["serve", "--listen=0.0.0.0:0", "--", "true"])
        .output()
        .unwrap();
    assert!(!refused.status.success() && String::from_utf8_lossy(&refused.stderr).contains("--file"));
}

#[tokio::test]
async fn connections_whose_headers_never_end_are_closed_when_memory_is_short() {
    let adapter = Setup::new("").flag("--memory=32").ready().await;
    let address = adapter.url.trim_start_matches("http://").trim_end_matches("/mcp");
    let mut crowd = Vec::new();
    for _ in 0..600 {
        crowd.push(TcpStream::connect(address).await.unwrap());
    }
    // Once this is answered, all of them have been accepted.
    adapter.send(echo()).await.value().await;

    let unfinished = format!("POST /mcp HTTP/1.1\r\nx-padding: {}", "x".repeat(60_000));
    for connection in crowd.iter_mut().rev() {
        _ = connection.write_all(unfinished.as_bytes()).await;
    }
    eventually(async || {
        _ = echo().send_on(&crate::support::connections(), &adapter.url).await;
        let heap = adapter.counter("mcp_adapter_heap_bytes").await;
        require(heap < 16 << 20, heap)
    })
    .await;
    let oldest = timeout(DEADLINE, crowd[0].read(&mut [0])).await.expect("it is still open");
    assert_eq!(oldest.unwrap_or_default(), 0);
    adapter.send(echo()).await.value().await;
}

#[tokio::test]
async fn a_task_id_in_a_form_that_cannot_be_unsealed_is_refused() {
    let adapter = Setup::new("").ready().await;
    let listen = |filter| Request::modern("subscriptions/listen", json!({"notifications": filter}));
    for request in [
        Request::modern("tasks/get", json!({"taskId": ["raw"]})),
        Request::modern("tasks/get", json!({"taskId": 7})),
        listen(json!({"taskIds": ["raw", null]})),
        listen(json!({"taskIds": "raw"})),
        listen(json!({"TaskIds": ["raw"]})),
    ] {
        let (_, code, message) = adapter.send(request).await.error().await;
        assert!(code == -32602 && message.contains("each task id"), "{message}");
    }
}

#[tokio::test]
async fn a_list_of_tools_ends_at_a_cursor_that_repeats() {
    let adapter = Setup::new("--tools endless").ready().await;
    let call = Request::tool("locate", json!({"zone": "eu"})).header("mcp-param-zone", "us");
    assert_eq!(adapter.send(call).await.error().await.1, -32020);
}
