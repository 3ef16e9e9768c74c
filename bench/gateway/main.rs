//! The gateway against those of other projects. Run by `bench/run`, which installs them.

#![allow(clippy::unwrap_used, reason = "a panic is how a benchmark refuses to give a figure")]

mod contender;
#[path = "../load.rs"]
mod load;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use contender::{Contender, Member, Running};
use load::{Load, median, median_ms};
use rustix::process::Signal;
use serde_json::json;
use support::Request;
use tokio::time::timeout;

const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_secs(3);
const TURNS: usize = 50;
const TURN: Duration = Duration::from_millis(200);
const LISTS: usize = 9;
/// Whatever takes longer beside a frozen member counts as hanging.
const PATIENCE: Duration = Duration::from_secs(15);

const OWN: Contender = Contender { name: "mcp-adapter", peer: None, separator: '_' };
const ALL: [Contender; 4] = [
    OWN,
    Contender { name: "FastMCP", peer: Some("fastmcp"), separator: '_' },
    Contender { name: "ContextForge", peer: Some("contextforge"), separator: '-' },
    Contender { name: "LiteLLM", peer: Some("litellm"), separator: '-' },
];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|word| word == part);
    if wants("peers") {
        let members = Member::start(20, 10).await;
        compare("1 member", &start_all(&members[..1]).await).await;
        let running = start_all(&members).await;
        compare("20 members", &running).await;
        members[19].program.process().signal(Signal::STOP);
        compare("20, one frozen", &running).await;
    }
    if wants("hop") {
        hop().await;
    }
    if wants("lists") {
        lists().await;
    }
}

async fn start_all(members: &[Member]) -> Vec<Running> {
    let mut all = Vec::new();
    for contender in ALL {
        all.push(contender.start(members).await);
    }
    all
}

async fn calls_a_second(running: &Running) -> f64 {
    let (load, began) = (running.load(), Instant::now());
    timeout(ROUND + PATIENCE, load.run(16, ROUND))
        .await
        .map_or(0.0, |times| times.len() as f64 / began.elapsed().as_secs_f64())
}

/// Infinite if one hangs.
async fn list_ms(running: &Running, lists: usize) -> f64 {
    let mut times = Vec::new();
    for _ in 0..lists {
        let Ok(listed) = timeout(PATIENCE, running.list()).await else { return f64::INFINITY };
        times.push(listed.unwrap().0);
    }
    median_ms(times)
}

/// They take turns, so that the machine's moods hit all alike. The first round only warms them.
async fn compare(title: &str, running: &[Running]) {
    let mut rounds = ALL.map(|_| Vec::new());
    for _ in 0..=ROUNDS {
        for (gateway, rounds) in running.iter().zip(&mut rounds) {
            rounds.push(calls_a_second(gateway).await);
        }
    }
    println!(
        "\n| {title} | Calls a second, 16 connections | A list, ms | Memory after load, MiB |\n|---|---|---|---|"
    );
    let mut figures = Vec::new();
    for ((contender, gateway), rounds) in ALL.iter().zip(running).zip(rounds) {
        let (calls, list, memory) =
            (median(rounds[1..].into()), list_ms(gateway, LISTS).await, gateway.mebibytes());
        println!("| {} | {calls:.0} | {list:.2} | {memory:.1} |", contender.name);
        figures.push((calls, memory));
    }
    let ((calls, memory), peers) = (figures[0], &figures[1..]);
    let fastest = peers.iter().map(|it| it.0).fold(0.0, f64::max);
    let smallest = peers.iter().map(|it| it.1).fold(f64::INFINITY, f64::min);
    println!(
        "Against the best peer in each: {:.1} times the calls, in {:.2} of the memory",
        calls / fastest,
        memory / smallest
    );
}

/// The same modern call at a member and through a gateway, in short turns.
async fn hop() {
    let members = Member::start(1, 10).await;
    let gateway = OWN.start(&members).await;
    let loads = [(members[0].address(), "echo"), (&gateway.address, "m0_echo")].map(|(address, tool)| {
        Load::new(address, 200, |arguments| {
            Request::modern("tools/call", json!({"name": tool, "arguments": arguments}))
                .header("mcp-name", tool)
        })
    });
    let mut turns = Vec::new();
    for _ in 0..TURNS {
        turns.push([loads[0].run(16, TURN).await.len() as f64, loads[1].run(16, TURN).await.len() as f64]);
    }
    let [direct, through] =
        [0, 1].map(|side| median(turns.iter().map(|it| it[side]).collect()) / TURN.as_secs_f64());
    let ratio = median(turns.iter().map(|[direct, through]| through / direct).collect());
    println!(
        "\n{direct:.0} calls a second at a member, and {through:.0} through a gateway: {ratio:.2} of them"
    );
}

async fn lists() {
    let members = Member::start(100, 50).await;
    println!(
        "\n| Members of 50 tools | A repeated list, ms | For each member, µs | Members asked | Memory, MiB |\n|---|---|---|---|---|"
    );
    for count in [10, 25, 50, 100] {
        let (members, gateway) = (&members[..count], OWN.start(&members[..count]).await);
        let asked =
            async || futures::future::join_all(members.iter().map(Member::lists)).await.iter().sum::<f64>();
        let (before, time) = (asked().await, list_ms(&gateway, 20 * LISTS).await);
        println!(
            "| {count} | {time:.2} | {:.0} | {} | {:.1} |",
            1000.0 * time / count as f64,
            asked().await - before,
            gateway.mebibytes()
        );
    }
}
