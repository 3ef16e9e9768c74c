//! The adapter against other proxies. Run by `bench/run`, which puts them on the PATH.

#![allow(clippy::unwrap_used, reason = "a panic is how a benchmark refuses to give a figure")]

mod contender;
#[path = "../load.rs"]
mod load;
mod person;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use contender::{Contender, Running};
use load::{Load, median, median_ms, read_reply, written};
use serde_json::json;
use support::Request;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_secs(3);
const BRIEFLY: Duration = Duration::from_secs(1);
/// Two builds of the adapter differ by less than one round does from the next, so they take many short turns.
const STARTS: usize = 8;
const TURNS: usize = 25;
const TURN: Duration = Duration::from_millis(100);
const LISTS: usize = 500;
const STREAMS: usize = 10_000;

const fn legacy(name: &'static str, command: &'static str) -> Contender {
    Contender { name, command, is_legacy: true }
}

const fn modern(name: &'static str, command: &'static str) -> Contender {
    Contender { name, command, is_legacy: false }
}

const STDIO: &str = "ADAPTER serve --listen=127.0.0.1:PORT -- ECHO";
const LEGACY: Contender = legacy("mcp-adapter, legacy client", STDIO);
const MODERN: Contender = modern("mcp-adapter, modern client", STDIO);
const JWT: Contender = modern(
    "The same with a JWT and a rule",
    "ADAPTER serve --listen=127.0.0.1:PORT --file=closed.yaml -- ECHO",
);
const PEERS: [Contender; 3] = [
    legacy("npm mcp-proxy", "mcp-proxy --host 127.0.0.1 --port PORT --server stream -- ECHO"),
    legacy(
        "supergateway, stateful",
        "supergateway --port PORT --stdio ECHO --outputTransport streamableHttp --stateful --logLevel none",
    ),
    legacy("PyPI mcp-proxy", "python -m mcp_proxy --port PORT --log-level WARNING ECHO"),
];
const HTTP: Contender = modern(
    "mcp-adapter, HTTP server",
    "ADAPTER serve --listen=127.0.0.1:PORT --upstream=http://BEHIND/mcp & ECHO BEHIND",
);
const PERSON_HTTP: &str =
    "ADAPTER serve --listen=127.0.0.1:PORT --mounted=header --upstream=http://BEHIND/mcp & ECHO BEHIND";
const PERSON_STDIO: &str = r#"ADAPTER serve --listen=127.0.0.1:PORT --mounted=env --workload={"startupTimeout":"2m","http":{},"stdio":{"mode":"PerCaller"}} -- ECHO"#;
const PER_CALLER: Contender = modern(
    "mcp-adapter, a process for each caller",
    r#"ADAPTER serve --listen=127.0.0.1:PORT --mounted=nobody --workload={"startupTimeout":"2m","http":{},"stdio":{"mode":"PerCaller"}} -- ECHO"#,
);
const PREVIOUS_STDIO: &str = "mcp-adapter serve --listen=127.0.0.1:PORT -- ECHO";
const PREVIOUS_HTTP: &str =
    "mcp-adapter serve --listen=127.0.0.1:PORT --upstream=http://BEHIND/mcp & ECHO BEHIND";
const NGINX: Contender = modern("nginx, HTTP server", "nginx -p . -c nginx.conf & ECHO BEHIND");

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|word| word == part);
    if wants("stdio") {
        let [legacy, modern, jwt, peers @ ..] =
            compare([LEGACY, MODERN, JWT, PEERS[0], PEERS[1], PEERS[2]]).await;
        let best = |column: usize, better: fn(f64, f64) -> f64| {
            peers.iter().map(|it| it[column]).reduce(better).unwrap()
        };
        for (era, [calls, latency, memory, _]) in [("legacy", legacy), ("modern", modern)] {
            let ratios = [calls / best(0, f64::max), latency / best(1, f64::min), memory / best(2, f64::min)];
            println!(
                "Calls, latency and memory of a {era} client, against the best peer in each: {ratios:.2?}"
            );
        }
        println!("Calls with a JWT and a rule, against anonymous: {:.2}", jwt[0] / modern[0]);
    }
    if wants("http") {
        let [adapter, nginx] = compare([HTTP, NGINX]).await;
        println!(
            "Against nginx: {:.2} of the calls, and {:.2} of the processor time for each",
            adapter[0] / nginx[0],
            adapter[3] / nginx[3]
        );
    }
    if wants("rules") {
        lists().await;
    }
    if wants("people") {
        for (anonymous, command) in [(HTTP, PERSON_HTTP), (PER_CALLER, PERSON_STDIO)] {
            let ratios = by_turns(Contender { command, ..anonymous }, anonymous).await;
            println!("{}, with a person's credential against anonymous: {}", anonymous.name, spread(&ratios));
        }
    }
    if chosen.iter().any(|word| word == "against") {
        for (contender, command) in
            [(LEGACY, PREVIOUS_STDIO), (MODERN, PREVIOUS_STDIO), (HTTP, PREVIOUS_HTTP)]
        {
            let ratios = by_turns(contender, Contender { command, ..contender }).await;
            println!("{}, against the other commit: {}", contender.name, spread(&ratios));
        }
    }
    if wants("streams") {
        for contender in [LEGACY, MODERN] {
            println!(
                "{STREAMS} idle streams, {}: {:.1} KiB each",
                contender.name,
                idle_stream(contender).await
            );
        }
    }
    if wants("payloads") {
        println!(
            "\n| Payload | Median, ms | For each MB, ms | Peak memory over idle, in payloads |\n|---|---|---|---|"
        );
        for size in [50_000, 500_000, 5_000_000] {
            payload(size).await;
        }
    }
}

fn load(running: &Running, size: usize) -> Load {
    Load::new(&running.address, size, |arguments| {
        let params = json!({"name": "echo", "arguments": arguments});
        let request = match &running.session {
            Some(session) => session.request("tools/call", params),
            None => Request::modern("tools/call", params).header("mcp-name", "echo"),
        };
        running.token.iter().fold(request, |it, token| it.bearer(token))
    })
}

/// Each one's calls a second, latency, memory and processor time. They take turns, so that the machine's moods hit all alike.
async fn compare<const N: usize>(contenders: [Contender; N]) -> [[f64; 4]; N] {
    for contender in &contenders {
        contender.start().await.forget_files();
    }
    let mut rounds = contenders.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (contender, rounds) in contenders.iter().zip(&mut rounds) {
            let running = contender.start().await;
            let load = load(&running, 200);
            load.run(16, ROUND).await;
            let (before, calls) = (running.seconds(), load.run(16, ROUND).await.len() as f64);
            let (each, latency) =
                ((running.seconds() - before) * 1e6 / calls, median_ms(load.run(1, BRIEFLY).await));
            rounds.push([calls / ROUND.as_secs_f64(), latency, running.kibibytes() / 1024.0, each]);
        }
    }
    let figures = rounds
        .map(|rounds| [0, 1, 2, 3].map(|column| median(rounds.iter().map(|round| round[column]).collect())));
    println!(
        "\n| | Calls a second, 16 connections | Median at 1 connection, ms | Memory after load, MiB | Processor time for each, µs |\n|---|---|---|---|---|"
    );
    for (contender, [calls, latency, memory, each]) in contenders.iter().zip(figures) {
        println!("| {} | {calls:.0} | {latency:.3} | {memory:.1} | {each:.0} |", contender.name);
    }
    figures
}

/// The first's calls over the second's in each pair of turns, in rising order. Which goes first alternates.
async fn by_turns(own: Contender, other: Contender) -> Vec<f64> {
    let mut ratios = Vec::new();
    for _ in 0..STARTS {
        let running = [own.start().await, other.start().await];
        let loads = running.each_ref().map(|running| load(running, 200));
        for load in &loads {
            load.run(16, BRIEFLY).await;
        }
        for turn in 0..TURNS {
            let mut calls = [0.0; 2];
            for side in [turn % 2, 1 - turn % 2] {
                calls[side] = loads[side].run(16, TURN).await.len() as f64;
            }
            ratios.push(calls[0] / calls[1]);
        }
    }
    ratios.sort_by(f64::total_cmp);
    ratios
}

fn spread(ratios: &[f64]) -> String {
    let [low, middle, high] = [1, 2, 3].map(|quarter| ratios[ratios.len() * quarter / 4]);
    format!("{middle:.3} of the calls (quartiles {low:.2} and {high:.2})")
}

/// A list of 1,000 tools with no rules and with 128, in turns. The first has every name to match.
async fn lists() {
    let commands = [
        "env TOOL_COUNT=1000 ADAPTER serve --listen=127.0.0.1:PORT -- ECHO",
        "env TOOL_COUNT=1000 ADAPTER serve --listen=127.0.0.1:PORT --file=ruled.yaml -- ECHO",
    ];
    let (mut sides, mut reply) = (Vec::new(), Vec::with_capacity(1 << 20));
    for command in commands {
        let running = Contender { command, ..MODERN }.start().await;
        load(&running, 200).run(1, BRIEFLY).await;
        let list =
            running.token.iter().fold(Request::modern("tools/list", json!({})), |it, token| it.bearer(token));
        sides.push((
            tokio::net::TcpStream::connect(&running.address).await.unwrap(),
            written(&list),
            Vec::new(),
            running,
        ));
    }
    for _ in 0..LISTS {
        for (stream, request, times, _) in &mut sides {
            let start = Instant::now();
            stream.write_all(request).await.unwrap();
            read_reply(stream, &mut reply).await;
            times.push(start.elapsed());
            assert_eq!(memchr::memmem::find_iter(&reply, "inputSchema").count(), 1000);
        }
    }
    let [plain, ruled] = [0, 1].map(|side| median_ms(sides[side].2.clone()));
    println!(
        "1,000 tools: {plain:.2} ms with no rules, and {ruled:.2} ms under 128, or {:.1} times. The first: {:.1?}",
        ruled / plain,
        sides[1].2[0]
    );
}

async fn idle_stream(contender: Contender) -> f64 {
    let running = contender.start().await;
    load(&running, 200).run(1, BRIEFLY).await;
    let (before, mut open) = (running.kibibytes(), Vec::new());
    for _ in 0..STREAMS {
        let request = if contender.is_legacy {
            running.open_session().await.stream()
        } else {
            Request::modern("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}))
        };
        let (mut stream, mut head) =
            (tokio::net::TcpStream::connect(&running.address).await.unwrap(), Vec::with_capacity(1024));
        stream.write_all(&written(&request)).await.unwrap();
        stream.read_buf(&mut head).await.unwrap();
        assert!(
            head.starts_with(b"HTTP/1.1 200") && String::from_utf8_lossy(&head).contains("text/event-stream")
        );
        open.push(stream);
    }
    assert!(running.proxy().descriptors() > STREAMS, "some streams were closed");
    (running.kibibytes() - before) / STREAMS as f64
}

async fn payload(size: usize) {
    let running = MODERN.start().await;
    load(&running, 200).run(1, BRIEFLY).await;
    let peak = || running.proxy().kibibytes("status", "VmHWM") as f64 * 1024.0;
    let (idle, time) = (peak(), median_ms(load(&running, size).run(1, ROUND).await));
    println!(
        "| {} kB | {time:.2} | {:.2} | {:.1} |",
        size / 1000,
        time * 1e6 / size as f64,
        (peak() - idle) / size as f64
    );
}
