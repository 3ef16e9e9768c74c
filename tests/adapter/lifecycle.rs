//! Stopping.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{EVERY_KIND, Setup};
use crate::listen::listen;
use crate::support::Request;

#[tokio::test]
async fn a_stopping_adapter_ends_listens_and_finishes_calls() {
    for kind in EVERY_KIND {
        let mut adapter = Setup::new(kind).flag("--grace=10m").ready().await;
        let (call, stream) = (adapter.waiting_call().await, listen(&adapter, json!({})).await);
        adapter.program.signal(Signal::TERM);
        adapter.until_readiness("stopping").await;
        assert_eq!(stream.result().await["resultType"], "complete");
        adapter.release();
        assert_eq!(call.value().await, "released", "{kind}");
        assert!(adapter.program.exit().await.success());
    }
}

#[tokio::test]
async fn requests_that_arrive_just_after_sigterm_are_served_and_sent_elsewhere() {
    let adapter = Setup::new("").flag("--grace=20m").flag("--drain-delay=5m").ready().await;
    let health =
        async || Request::bare(http::Method::GET).send(adapter.url.trim_end_matches("mcp")).await.status;
    assert_eq!(health().await, 200);
    adapter.program.signal(Signal::TERM);
    adapter.until_readiness("stopping").await;
    assert_eq!(health().await, 503);
    let reply = adapter.send(Request::tool("echo", json!({}))).await;
    assert_eq!((reply.status, reply.header("connection")), (200, Some("close")));
}

#[tokio::test]
async fn a_call_that_outlasts_the_grace_period_is_told_so() {
    let mut adapter = Setup::new("").flag("--grace=2s").ready().await;
    let call = adapter.waiting_call().await;
    adapter.program.signal(Signal::TERM);
    assert_eq!(
        call.error().await.2,
        "This replica had to stop during the request, so its outcome is unknown"
    );
    assert!(adapter.program.exit().await.success());
}
