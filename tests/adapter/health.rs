//! A server is healthy for as long as calls would work.

use futures::future::join_all;
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Setup, signal, until_gone};
use crate::scripted::{Scripted, ordinary, respond};
use crate::support::Request;
use crate::support::clients::Balancer;

/// Each of the others began its oddity before the frozen one, so each has outlasted the adapter's patience.
#[tokio::test]
async fn a_frozen_process_is_replaced_and_a_deaf_busy_or_throttling_server_is_not() {
    let deaf = Setup::new("--eras legacy --quirk deaf-to-ping").ready().await;
    let busy = Setup::new("--eras modern").ready().await;
    let pids = [deaf.pid().await, busy.pid().await];
    let blocking = Request::tool("block", json!({"for": busy.folder.path().join("release")}));
    let given_up = Balancer::one(&busy.url);
    tokio::select! {
        _ = async { given_up.send(blocking).await.all().await } => panic!("it did not block"),
        _ = busy.log.line(|line| line["fixture"] == "blocking") => {}
    }
    let odd_pings = [(200, ""), (202, ""), (429, "Slow down"), (500, "")].map(async |(status, body)| {
        let server =
            Scripted::start(move |seen, _| seen.is("ping").then(|| respond(status, &[], body))).await;
        (Setup::upstream(&server.url).ready().await, server)
    });
    let odd_pings = join_all(odd_pings).await;

    let frozen = Setup::new("").ready().await;
    let pid = frozen.pid().await;
    signal(&pid, Signal::STOP);
    until_gone(&pid).await;
    frozen.until_readiness("ready").await;
    assert_ne!(frozen.pid().await, pid);

    busy.release();
    assert_eq!([deaf.pid().await, busy.pid().await], pids);
    for (adapter, server) in odd_pings {
        assert_eq!(server.state.lock().opened, 1);
        assert_eq!(adapter.counter("mcp_adapter_server_failures_total").await, 0);
    }
}

#[tokio::test]
async fn a_server_that_takes_initialize_and_nothing_else_is_not_ready() {
    let server = Scripted::start(|seen, _| (!seen.is("initialize")).then(|| respond(403, &[], ""))).await;
    Setup::upstream(&server.url).start().await.until_readiness("HTTP 403").await;
}

#[tokio::test]
async fn a_rate_limited_server_whose_calls_fail_is_not_ready() {
    let server = Scripted::start(|seen, state| {
        let mut response = if state.runs == 0 { ordinary(seen, state) } else { respond(401, &[], "") };
        response.headers_mut().insert("x-ratelimit-limit", 100.into());
        Some(response)
    })
    .await;
    let adapter = Setup::upstream(&server.url).ready().await;
    adapter.tool("count", json!({})).await;
    adapter.send(Request::tool("count", json!({}))).await.error().await;
    adapter.until_readiness("HTTP 401").await;
}
