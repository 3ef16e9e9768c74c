//! An audit log that cannot be written.

use std::io::{BufRead, BufReader, PipeReader};

use http::Method;
use serde_json::{Value, json};

use crate::harness::{Adapter, Setup};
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
