//! Audit lines: what they hold, where they go, and when they cannot be written.

use std::io::{BufRead, BufReader, PipeReader};

use http::Method;
use serde_json::{Value, json};

use crate::harness::{Adapter, Setup};
use crate::support::otlp::Receiver;
use crate::support::{Request, connections, eventually, require};

async fn start(is_blocking: bool) -> (Adapter, PipeReader) {
    let (reader, writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, !is_blocking).unwrap();
    (Setup::new("--quiet").stdout(writer).ready().await, reader)
}

/// Calls until the adapter refuses, and says how many calls it served.
async fn served_until_refused(adapter: &Adapter) -> usize {
    let (connections, mut served) = (connections(), 0);
    eventually(async || {
        for _ in 0..100 {
            let reply = Request::tool("echo", json!({})).send_on(&connections, &adapter.url).await?;
            if reply.status != 200 {
                let (status, _, message) = reply.error().await;
                return require(status == 503 && message.contains("audit log"), message);
            }
            reply.value().await;
            served += 1;
        }
        Err("it still serves".into())
    })
    .await;
    adapter.until_readiness("the audit log cannot be written").await;
    assert_eq!(Request::bare(Method::GET).send(&format!("{}/livez", adapter.admin)).await.status, 200);
    served
}

#[tokio::test]
async fn with_no_reader_nothing_is_served() {
    let (adapter, reader) = start(true).await;
    drop(reader);
    served_until_refused(&adapter).await;
    adapter.log.line(|line| line["message"].to_string().contains("cannot write the audit log")).await;
}

#[tokio::test]
async fn a_reader_that_comes_back_gets_every_line_and_serving_resumes() {
    for is_blocking in [true, false] {
        let (adapter, reader) = start(is_blocking).await;
        let served = served_until_refused(&adapter).await;
        let reading = std::thread::spawn(|| {
            let lines =
                BufReader::new(reader).lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap());
            lines
                .take_while(|line: &Value| line["tool"] != "inspect")
                .map(|line| line["outcome"].clone())
                .collect::<Vec<_>>()
        });
        adapter.until_readiness("ready").await;
        adapter.pid().await;
        let outcomes = reading.join().unwrap();
        assert_eq!(outcomes.iter().filter(|it| *it == "ok").count(), served);
        assert_eq!(outcomes[served..], ["unaudited"]);
    }
}

#[tokio::test]
async fn a_servers_own_error_is_not_audited_as_a_refusal() {
    let adapter = Setup::new("").ready().await;
    adapter.send(Request::tool("fail", json!({"code": -32020}))).await.error().await;
    let line = adapter.log.line(|line| line["audit"] == true).await;
    assert_eq!([&line["decision"], &line["outcome"]], ["allow", "error"]);
}

#[tokio::test]
async fn lines_name_their_server_and_the_arguments_that_match_and_reach_a_collector_by_the_end() {
    let receiver = Receiver::start("127.0.0.1").await;
    let mut setup = Setup::new("").spec("auth: {anonymous: true}, audit: {arguments: ['ticket_*', zzz]}");
    setup.command.envs([("MCP_NAMESPACE", "shop"), ("MCP_SERVER", "desk")]);
    setup.command.env("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", format!("{}/v1/logs", receiver.url));
    let mut adapter = setup.ready().await;
    adapter.tool("echo", json!({"ticket_id": 7, "password": "s3cret"})).await;
    let crowd = Value::from_iter((0..99).map(|it| (format!("ticket_{it}"), it)).chain([("zzz".into(), 1)]));
    adapter.tool("locate", crowd).await;
    let line = adapter.log.line(|line| line["tool"] == "echo").await;
    let fields = ["namespace", "server", "sourceAddress", "arguments"].map(|it| &line[it]);
    assert_eq!(json!(fields), json!(["shop", "desk", "127.0.0.1", {"ticket_id": 7}]));
    let crowded = adapter.log.line(|line| line["tool"] == "locate").await;
    assert_eq!(
        (crowded["arguments"].as_object().unwrap().len(), &crowded["arguments"]["zzz"]),
        (32, &json!(1))
    );

    adapter.program.signal(rustix::process::Signal::TERM);
    assert!(adapter.program.exit().await.success());
    assert_eq!(*receiver.logs.lock(), [line, crowded]);
    assert!(receiver.spans.lock().is_empty());
}

#[tokio::test]
async fn a_collector_that_takes_nothing_costs_a_bounded_backlog_and_no_call() {
    let deaf = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut setup = Setup::new("--quiet").spec("auth: {anonymous: true}, audit: {arguments: ['*']}");
    setup
        .command
        .env("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", format!("http://{}/v1/logs", deaf.local_addr().unwrap()));
    setup.command.env("OTEL_EXPORTER_OTLP_LOGS_TIMEOUT", "600000");
    let (adapter, large) =
        (setup.ready().await, Value::from_iter((0..32).map(|it| (it.to_string(), "x".repeat(1000)))));
    for _ in 0..300 {
        adapter.tool("remember", large.clone()).await;
    }
    assert!(adapter.counter("mcp_adapter_unexported_audit_lines_total").await > 0);
}
