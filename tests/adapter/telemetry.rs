//! Metrics, traces and logs.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{EVERY_KIND, Setup};
use crate::support::clients::{Balancer, Session};
use crate::support::otlp::Receiver;
use crate::support::{Request, metrics};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

fn traceparent(span: u8) -> String {
    format!("00-{TRACE}-{span:016x}-01")
}

#[tokio::test]
async fn requests_are_counted_by_what_became_of_them_under_labels_that_no_caller_chooses() {
    let limits = "limits: {requestSize: 4Ki, perReplica: {inFlight: 1}}, disabledTools: [locate]";
    let adapter = Setup::new("").spec(&format!("auth: {{anonymous: true}}, {limits}")).ready().await;
    let expect = async |selector: &str, value| {
        metrics::until(&adapter.admin, &format!("mcp_adapter_{selector}"), value).await
    };
    let (echo, session) =
        (Request::tool("echo", json!({})), Session::open(&Balancer::one(&adapter.url)).await);
    for (request, selector) in [
        (echo.clone(), "requests_total method=tools/call tool=echo era=modern outcome=ok"),
        (session.tool("echo", json!({})), "requests_total method=tools/call tool=echo era=legacy outcome=ok"),
        (Request::tool("made-up", json!({})), "requests_total method=tools/call tool=other outcome=error"),
        (Request::modern("made-up/method", json!({})), "requests_total method=other outcome=error"),
        (session.tool("fail", json!({"code": -32603})), "faults_total era=legacy"),
        (echo.clone().header("origin", "https://made-up.test"), "refusals_total reason=origin"),
        (echo.clone().header("mcp-name", "made-up"), "refusals_total reason=header_mismatch"),
        (Request::tool("locate", json!({})), "refusals_total reason=access"),
        (Request::tool("echo", json!({"text": "x".repeat(5000)})), "refusals_total reason=size"),
        (
            echo.clone().meta("protocolVersion", json!("made-up")).header("mcp-protocol-version", "made-up"),
            "refusals_total reason=version",
        ),
        (Request::tool("crash", json!({})), "process_exits_total code=3"),
    ] {
        adapter.send(request).await.all().await;
        expect(selector, 1.0).await;
    }

    let (call, stream) = (
        adapter.waiting_call().await,
        adapter.send(Request::modern("subscriptions/listen", json!({"notifications": {}}))).await,
    );
    adapter.send(echo).await.error().await;
    for selector in [
        "calls_in_flight",
        "calls_in_flight_limit",
        "open_streams",
        "refusals_total reason=busy",
        "server_failures_total",
    ] {
        expect(selector, 1.0).await;
    }
    drop((call, stream));
    for (selector, value) in [
        ("open_streams", 0.0),
        ("calls_in_flight", 0.0),
        ("cancellations_total", 1.0),
        ("faults_total era=modern", 1.0),
        ("call_duration_seconds_count era=modern", 5.0),
        ("tool_duration_seconds_count tool=echo", 2.0),
        ("refusals_total reason=authentication", 0.0),
    ] {
        expect(selector, value).await;
    }
    assert!(!metrics::text(&adapter.admin).await.contains("made-up"));
}

#[tokio::test]
async fn a_timeout_is_counted_as_one_and_as_a_fault() {
    let adapter = Setup::new("").spec("auth: {anonymous: true}, limits: {timeout: 1s}").ready().await;
    adapter.waiting_call().await.all().await;
    for selector in ["mcp_adapter_timeouts_total", "mcp_adapter_faults_total"] {
        metrics::until(&adapter.admin, selector, 1.0).await;
    }
}

#[tokio::test]
async fn the_adapters_span_is_the_clients_child_and_the_servers_parent() {
    for kind in EVERY_KIND {
        let (receiver, mut setup) = (Receiver::start("127.0.0.1").await, Setup::new(kind));
        setup.command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url);
        let mut adapter = setup.ready().await;
        let session = Session::open(&Balancer::one(&adapter.url)).await;
        let in_meta = |request: Request, value: String| {
            request.edit(|body| body["params"]["_meta"]["traceparent"] = value.into())
        };
        let in_header =
            |request: Request| request.header("traceparent", &traceparent(2)).header("tracestate", "a=b");
        let mut seen = Vec::new();
        for call in [Request::tool("inspect", json!({})), session.tool("inspect", json!({}))] {
            for (call, parent, state) in [
                (in_header(in_meta(call.clone(), traceparent(1))), "0000000000000001", json!(null)),
                (in_header(call.clone()), "0000000000000002", json!("a=b")),
                (in_meta(call, "00-not\nvalid".into()), "", json!(null)),
            ] {
                seen.push((adapter.send(call).await.value().await, parent, state));
            }
        }
        adapter.send(Request::tool("fail", json!({"code": 7, "password": "s3cret"}))).await.error().await;

        // The spans that are still queued leave at shutdown.
        adapter.program.signal(Signal::TERM);
        assert!(adapter.program.exit().await.success());
        for (seen, parent, state) in seen {
            let span = receiver.span(|span| seen["meta"]["traceparent"] == span.traceparent()).await;
            assert_eq!(
                (span.parent.as_str(), span.trace == TRACE, &seen["meta"]["tracestate"]),
                (parent, !parent.is_empty(), &state),
                "{kind}"
            );
            if kind.contains("--listen") {
                assert_eq!(
                    [&seen["headers"]["traceparent"], &seen["headers"]["tracestate"]],
                    [&seen["meta"]["traceparent"], &state]
                );
            }
        }
        let failed = receiver.span(|span| span.attributes.contains_key("error.type")).await;
        assert_eq!([&failed.name, &failed.attributes["error.type"]], ["tools/call other", "error"]);
        assert!(!format!("{failed:?}").contains("s3cret"));
    }
}

#[tokio::test]
async fn with_no_endpoint_the_clients_context_passes_untouched() {
    let adapter = Setup::new("--listen 127.0.0.1:0").ready().await;
    let call = Request::tool("inspect", json!({})).header("traceparent", &traceparent(2));
    let seen = adapter
        .send(call.edit(|body| body["params"]["_meta"]["traceparent"] = traceparent(1).into()))
        .await
        .value()
        .await;
    assert_eq!(
        [&seen["meta"]["traceparent"], &seen["headers"]["traceparent"]],
        [&traceparent(1), &traceparent(2)]
    );
}
