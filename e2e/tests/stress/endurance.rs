//! After many calls with random disconnects, memory, descriptors and processes are where they began.

use std::hash::{DefaultHasher, Hash, Hasher};

use futures::future::join_all;
use serde_json::json;

use super::size;
use crate::cluster::{Namespace, OPEN, Pod};
use crate::support::clients::{Balancer, Session};
use crate::support::{Request, connections, eventually, metrics, require};

const CLIENTS: usize = 16;
/// Room for tables that keep their capacity, and for the 256 KiB of the audit lines' buffers.
const SLACK: f64 = 512.0 * 1024.0;

/// One call in fifty is left: before any answer, or in the middle of its stream.
async fn calls(pod: &Pod, session: &Session, count: usize) {
    let client = async |client: usize| {
        let (kept, url) = (connections(), pod.url());
        for call in (client..count).step_by(CLIENTS) {
            let mut dice = DefaultHasher::new();
            call.hash(&mut dice);
            let is_left = dice.finish().is_multiple_of(50);
            let arguments = json!({"tag": call, "steps": if is_left { 2 } else { 0 }, "ms": 5});
            let request = if client.is_multiple_of(2) {
                session.tool("work", arguments)
            } else {
                Request::tool("work", arguments)
            };
            let sending = request.edit(|body| body["id"] = call.into()).send_on(&kept, &url);
            match (is_left, call % 3) {
                (false, _) => assert_eq!(sending.await.unwrap().value().await, call),
                (true, 0) => _ = tokio::time::timeout(std::time::Duration::ZERO, sending).await,
                (true, _) => _ = sending.await.unwrap(),
            }
        }
    };
    join_all((0..CLIENTS).map(client)).await;
}

/// The heap's bytes, and the numbers of descriptors and processes.
async fn holdings(pod: &Pod) -> (f64, usize, usize) {
    let heap = metrics::value(&pod.admin(), "mcp_adapter_heap_bytes").await;
    let processes = [pod.process("adapter").family(), pod.process("server").family()].concat();
    (heap, pod.process("adapter").descriptors(), processes.len())
}

async fn endure(name: &str, fields: &str, count: usize) {
    let namespace = Namespace::new(name).await;
    let server = namespace.server("victim", &format!("image: 'localhost/fixture:1', {OPEN} {fields}")).await;
    server.serving().await;
    let pod = server.pods().await.remove(0);
    let session = Session::open(&Balancer::one(&pod.url())).await;
    for call in [session.tool("work", json!({})), Request::tool("work", json!({}))] {
        call.send(&pod.url()).await.result().await;
    }
    let resident = || pod.process("adapter").kibibytes("status", "RssAnon");
    let (before, resident_before) = (holdings(&pod).await, resident());
    calls(&pod, &session, count).await;
    let after = eventually(async || {
        let after = holdings(&pod).await;
        require(after.0 < before.0 + SLACK && after.1 <= before.1 && after.2 == before.2, (before, after))
            .map(|()| after)
    });
    println!(
        "{name}, {count} calls: {before:?} to {:?}, and {resident_before} to {} KiB resident",
        after.await,
        resident()
    );
}

#[tokio::test]
async fn on_a_shared_process() {
    endure("long-shared", "command: [fixture, --quiet, --eras, legacy]", size(2000, 1_000_000)).await;
}

#[tokio::test]
async fn on_callers_processes() {
    endure("long-own", "command: [fixture, --quiet], stdio: {mode: PerCaller}", size(1000, 200_000)).await;
}

#[tokio::test]
async fn on_an_http_server() {
    let fields = "args: [--quiet, --listen, '127.0.0.1:8080'], transport: streamable-http";
    endure("long-http", fields, size(1000, 200_000)).await;
}
