//! The 24 cases. Each returns how many it ran.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Bench, processes};
use crate::cluster::Pod;
use crate::support::issuer::now;
use crate::support::{MODERN, Reply, Request, connections, eventually, require};

fn lookup(sku: &str) -> Request {
    Request::modern("tools/call", json!({"name": "inventory_lookup", "arguments": {"sku": sku}}))
}

fn with_progress(request: Request) -> Request {
    request.edit(|body| body["params"]["_meta"]["progressToken"] = "p".into())
}

fn update(sku: &str, note: &str) -> Request {
    let arguments = json!({"sku": sku, "change": 5, "idempotency_key": sku, "note": note});
    Request::modern("tools/call", json!({"name": "inventory_update", "arguments": arguments}))
}

async fn quantity(reply: Reply) -> Value {
    reply.result().await["structuredContent"]["result"].take()
}

impl Bench<'_> {
    async fn read(&self, request: Request) -> Reply {
        request.bearer(&self.reader).send(&self.server.url).await
    }

    /// Cases 1 to 8.
    pub async fn normal(&self, round: usize) -> usize {
        let found = self.read(Request::modern("server/discover", json!({}))).await.result().await;
        assert!(found["supportedVersions"] == json!([MODERN]) && found["capabilities"]["tools"].is_object());
        let tools = self.read(Request::modern("tools/list", json!({}))).await.result().await["tools"].take();
        assert_eq!(
            Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| &tool["name"])),
            ["inventory_lookup"]
        );

        let plain = self.read(lookup("A-1042")).await;
        assert_eq!(plain.header("content-type"), Some("application/json"));
        assert_eq!(quantity(plain).await, 17);
        let mut streamed = self.read(with_progress(lookup("A-1042"))).await;
        assert_eq!(streamed.header("content-type"), Some("text/event-stream"));
        assert_eq!(streamed.next().await.unwrap()["params"]["progressToken"], "p");
        assert_eq!(quantity(streamed).await, 17);
        assert_eq!(quantity(self.read(lookup("sold-out")).await).await, 0);
        let unknown = self.read(lookup("unknown")).await.result().await;
        assert!(
            unknown["isError"] == true
                && unknown["content"][0]["text"].as_str().unwrap().ends_with("There is no item unknown")
        );
        let read = self
            .read(Request::modern("resources/read", json!({"uri": "spec://items/café"})))
            .await
            .result()
            .await;
        assert_eq!(read["contents"][0]["text"], "Specification of café");

        let (sku, note) = (format!("pretty-{round}"), "two\nlines");
        let pretty = serde_json::to_string_pretty(&update(&sku, note).body).unwrap();
        assert_eq!(
            quantity(update(&sku, note).text(pretty).bearer(&self.writer).send(&self.server.url).await).await,
            5
        );
        assert_eq!((self.stock.count(&sku), &self.stock.applied.lock()[&sku]["note"]), (1, &json!(note)));
        8
    }

    /// Cases 9 to 19.
    pub async fn refusals(&self) -> usize {
        let (look, write) =
            (|| lookup("refused").bearer(&self.reader), || update("refused", "").bearer(&self.writer));
        let cases = [
            (look().text("{not json"), 400, -32700),
            (look().text(format!("{0}\n{0}", look().body)), 400, -32700),
            (write().header("mcp-name", "inventory_lookup"), 400, -32020),
            (look().header("mcp-protocol-version", "2025-11-25"), 400, -32020),
            (update("refused", &"x".repeat(1 << 20)).bearer(&self.writer), 413, -31413),
            (Request::modern("example/unknown", json!({})).bearer(&self.reader), 404, -32601),
            (
                look().bearer(&self.issuer.token(json!({"scope": "sales.read", "exp": now() - 600}))),
                401,
                -31401,
            ),
            (
                look().bearer(&self.issuer.token(json!({"scope": "sales.read", "aud": "another"}))),
                401,
                -31401,
            ),
            (write().bearer(&self.reader), 403, -31403),
            (lookup("refused"), 401, -31401),
            (look().header("origin", "https://evil.example"), 403, -31403),
        ];
        for (index, (request, status, code)) in cases.iter().enumerate() {
            let reply = request.clone().send(&self.server.url).await;
            assert_eq!(
                reply.header("www-authenticate").is_some_and(|it| it.contains("insufficient_scope")),
                index + 9 == 17
            );
            let (got_status, got_code, _) = reply.error().await;
            assert_eq!((got_status, got_code), (*status, *code), "case {}", index + 9);
        }
        cases.len()
    }

    /// Cases 20 and 21, with the time that the cancellation took.
    pub async fn abandoned(&self, round: usize) -> (usize, Duration) {
        let (closed, timed_out) = (format!("hang-closed-{round}"), format!("hang-timeout-{round}"));
        let stream = self.read(with_progress(lookup(&closed))).await;
        self.stock.until_asked(&closed).await;
        let began = Instant::now();
        drop(stream);
        self.stock.until_abandoned(&closed).await;
        let cancellation = began.elapsed();

        assert_eq!(self.read(lookup(&timed_out)).await.error().await.1, -31504);
        self.stock.until_abandoned(&timed_out).await;
        (2, cancellation)
    }

    /// Cases 22 to 24. They are sent to chosen pods, since they are about which pod gets the retry.
    pub async fn killed(&self, round: usize, own: &Pod, other: &Pod) -> usize {
        let until_answered = async |request: Request, pod: &Pod| {
            let send = async || {
                let last = request.clone().send_on(&connections(), &pod.url()).await?.last().await;
                require(last["result"].is_object(), &last)
                    .map(|()| last["result"]["structuredContent"]["result"].clone())
            };
            eventually(send).await
        };
        for (case, retry_at) in [(22, None), (23, Some(own)), (24, Some(other))] {
            let sku = format!("hang-{case}-{round}");
            let request = retry_at.map_or(lookup(&sku), |_| update(&sku, "")).bearer(&self.writer);
            until_answered(lookup("A-1042").bearer(&self.reader), own).await;
            let kill = async {
                self.stock.until_asked(&sku).await;
                let [pid] = processes(own, "python")[..] else { panic!("expected one server process") };
                kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
                pid
            };
            let (url, cut_off) = (own.url(), request.clone());
            let (reply, pid) = tokio::join!(cut_off.send(&url), kill);
            let (_, code, message) = reply.error().await;
            assert!(code == -31502 && message.contains("outcome is unknown"), "{message}");
            eventually(async || require(!std::path::Path::new(&format!("/proc/{pid}")).exists(), pid)).await;
            assert_eq!(self.stock.count(&sku), 1, "the adapter replayed a call");
            if let Some(pod) = retry_at {
                assert_eq!(
                    (until_answered(request, pod).await, &self.stock.applied.lock()[&sku]["change"]),
                    (json!(5), &json!(5))
                );
            }
        }
        3
    }

    pub async fn p95(&self) -> Duration {
        let mut times = Vec::new();
        for _ in 0..100 {
            let began = Instant::now();
            assert_eq!(quantity(self.read(lookup("A-1042")).await).await, 17);
            times.push(began.elapsed());
        }
        times.sort();
        times[94]
    }
}
