//! Floods under the pod's real memory limit. The adapter sheds load, and is never killed.

use futures::future::join_all;
use rustix::process::Signal;
use serde_json::json;

use super::size;
use crate::cluster::{HTTP, Namespace, OPEN, Pod, STDIO};
use crate::support::{Request, eventually, metrics, require};

const MIB: usize = 1 << 20;

/// The long form has the default limits. The short one has smaller ones.
async fn flooded(name: &str, transport: &str, flood: impl AsyncFnOnce(&Pod)) {
    let namespace = Namespace::new(name).await;
    let limits = size(
        "limits: {requestSize: 1Mi, responseSize: 8Mi}, pod: {adapterResources: {limits: {memory: 96Mi}}}",
        "",
    );
    let server = namespace.server("victim", &format!("{transport} {OPEN} {limits}")).await;
    server.serving().await;
    let pod = server.pods().await.remove(0);
    let adapter = pod.process("adapter");
    // The program's own pages are left out, since the kernel can take those back.
    let mut peak = 0;
    let watch = async {
        loop {
            peak = adapter.kibibytes("status", "RssAnon").max(peak);
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        () = flood(&pod) => {}
        () = watch => {}
    }
    answers(&pod).await;
    println!("{name}: the adapter's peak was {} MiB", peak / 1024);
    // A connection that is still open keeps its buffer.
    let at_rest = || 2 * MIB + adapter.descriptors() * (80 << 10);
    eventually(async || require(heap(&pod).await < at_rest(), "the memory is still held")).await;
    assert_eq!(server.pods().await[0].restarts(), 0);
}

async fn heap(pod: &Pod) -> usize {
    metrics::value(&pod.admin(), "mcp_adapter_heap_bytes").await as usize
}

async fn answers(pod: &Pod) {
    assert_eq!(Request::tool("echo", json!({"a": 1})).send(&pod.url()).await.value().await, json!({"a": 1}));
}

#[tokio::test]
async fn many_bodies_at_the_limit_meet_a_server_that_has_stopped_reading() {
    let flood = async |pod: &Pod| {
        let server = pod.process("server").family().pop().unwrap();
        let call = Request::tool("work", json!({"tag": 7, "padding": "x".repeat(size(1, 8) * MIB - 1024)}));
        let call = call.clone().text(call.body.to_string()).edit(|body| *body = json!(null));
        // A call ahead of the adapter's probe, so that the server counts as busy and is not replaced.
        let mut ahead = Request::tool("wait", json!({"for": "/never"})).send(&pod.url()).await;
        ahead.next().await.unwrap();
        server.signal(Signal::STOP);
        let calls = join_all((0..128).map(|_| async {
            let reply = call.clone().send(&pod.url()).await;
            (reply.status, reply.last().await)
        }));
        let thaw = async {
            let counted = ["mcp_adapter_refusals_total reason=busy", "mcp_adapter_calls_in_flight"];
            eventually(async || {
                let text = metrics::text(&pod.admin()).await;
                let seen = counted.map(|selector| metrics::sum(&text, selector).unwrap());
                require(seen[0] + seen[1] > 128.0, seen)
            })
            .await;
            server.signal(Signal::CONT);
        };
        let (served, shed): (Vec<_>, Vec<_>) =
            tokio::join!(calls, thaw).0.into_iter().partition(|(status, _)| *status == 200);
        println!("{} large calls were served, and {} shed", served.len(), shed.len());
        assert!(
            !served.is_empty()
                && served.iter().all(|(_, it)| it["result"]["structuredContent"]["value"] == 7),
            "{served:?}"
        );
        assert!(
            !shed.is_empty()
                && shed
                    .iter()
                    .all(|(status, it)| *status == 503 && it.to_string().contains("adapterResources")),
            "{shed:?}"
        );
    };
    tokio::join!(flooded("bodies-stdio", STDIO, flood), flooded("bodies-http", HTTP, flood));
}

#[tokio::test]
async fn an_endless_line_and_deep_nesting() {
    flooded("endless", STDIO, async |pod| {
        Request::tool("endless", json!({"mebibytes": size(96, 4096)})).send(&pod.url()).await.result().await;
        let deep = Request::tool("echo", json!({})).text("[".repeat(size(1, 8) * MIB));
        for reply in join_all((0..8).map(|_| async { deep.clone().send(&pod.url()).await })).await {
            assert!(reply.error().await.2.contains("128 deep"));
        }
        // Small objects take the most memory to parse, and the adapter looks at this member.
        let wide = format!("[{}0]", r#"{"":0},"#.repeat(size(1, 8) * MIB / 8));
        let call = Request::tool("echo", json!({})).meta("clientInfo", "WIDE".into());
        let text = call.body.to_string().replace(r#""WIDE""#, &wide);
        call.text(text).send(&pod.url()).await.result().await;
    })
    .await;
}

#[tokio::test]
async fn clients_that_stop_reading_stall_nobody() {
    let flood = async |pod: &Pod| {
        let (mut unread, large) = (Vec::new(), Request::tool("large", json!({"bytes": size(7, 60) * MIB})));
        let chatty = Request::tool("work", json!({"steps": size(40, 200), "tag": "x".repeat(MIB / 4)}));
        let chatty = chatty.send(&pod.url()).await;
        for _ in 0..12 {
            unread.push(large.clone().header("accept", "application/json").send(&pod.url()).await);
            answers(pod).await;
        }
        // Either the newest answer is dropped, or an earlier one is cut short for it.
        let lengths = join_all(unread.into_iter().map(async |mut reply| reply.text().await.len())).await;
        let whole = lengths.iter().filter(|length| **length > size(7, 60) * MIB).count();
        assert!((1..12).contains(&whole), "{lengths:?}");
        drop(chatty);
    };
    tokio::join!(flooded("readers-stdio", STDIO, flood), flooded("readers-http", HTTP, flood));
}
