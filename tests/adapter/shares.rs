//! One greedy caller against ten polite ones, for each thing that can run short.

use std::cell::Cell;
use std::sync::Arc;

use futures::future::join_all;
use http::Method;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::auth::{EVERYTHING, trusting};
use crate::harness::{Adapter, Setup};
use crate::support::clients::{Balancer, Session, initialize};
use crate::support::issuer::Issuer;
use crate::support::process::allow_many_descriptors;
use crate::support::{Reply, Request, eventually, metrics, require};

const POLITE: usize = 10;
const ROUNDS: usize = 5;
const MIB: usize = 1 << 20;
const LEGACY_HTTP: &str = "--eras legacy --listen 127.0.0.1:0";

struct Contest {
    adapter: Adapter,
    issuer: Arc<Issuer>,
    greedy: Balancer,
}

impl Contest {
    async fn start(kind: &str, mebibytes: usize, spec: &str) -> Self {
        allow_many_descriptors();
        let setup = Setup::new(&format!("--quiet {kind}")).flag(&format!("--memory={mebibytes}"));
        let (adapter, issuer) = trusting(setup, "", &format!("{EVERYTHING}, {spec}")).await;
        let greedy = Balancer::one(&adapter.url).with_token(&issuer.token(json!({"sub": "greedy"})));
        // Until it has the issuer's keys, the adapter cannot tell one caller from another.
        assert_eq!(greedy.send(Request::bare(Method::GET)).await.status, 405);
        Self { adapter, issuer, greedy }
    }

    /// The greedy caller first takes `alone` things, which is more than there are, and then as many again for
    /// as long as the polite ones work. It keeps all that it gets, and that is returned.
    async fn run<T>(
        &self,
        alone: usize,
        take: impl AsyncFn(&Balancer, usize) -> Option<T>,
        polite: impl AsyncFn(&Balancer),
    ) -> Vec<T> {
        let (mut held, is_over) = (Vec::new(), Cell::new(false));
        for number in 0..alone {
            held.extend(take(&self.greedy, number).await);
        }
        let greedy = async {
            for number in (alone..2 * alone).take_while(|_| !is_over.get()) {
                held.extend(take(&self.greedy, number).await);
            }
        };
        let token = |number: usize| self.issuer.token(json!({"sub": format!("polite-{number}")}));
        let callers =
            Vec::from_iter((0..POLITE).map(|it| Balancer::one(&self.adapter.url).with_token(&token(it))));
        tokio::join!(greedy, async {
            join_all(callers.iter().map(|caller| polite(caller))).await;
            is_over.set(true);
        });
        held
    }

    async fn assert_the_greedy_one_was_refused(&self) {
        assert!(metrics::value(&self.adapter.admin, "mcp_adapter_refusals_total reason=busy").await > 0.0);
    }
}

fn served(reply: Reply) -> Option<Reply> {
    (reply.status == 200).then_some(reply)
}

fn listen(filter: Value) -> Request {
    Request::modern("subscriptions/listen", json!({"notifications": filter}))
}

/// Requests and answers of 100 kB, which are among the first to be refused when memory is short.
async fn large_echoes(caller: &Balancer) {
    for round in 0..ROUNDS {
        let arguments = json!({"round": round, "padding": "x".repeat(100_000)});
        assert_eq!(caller.send(Request::tool("echo", arguments)).await.value().await["round"], round);
    }
}

/// A modern caller's state and a connected legacy client's both last.
async fn stateful_calls(caller: &Balancer) {
    let session = Session::open(caller).await;
    let _stream = served(caller.send(session.stream()).await).unwrap();
    for round in 0..ROUNDS {
        let arguments = json!({"value": round});
        for call in [Request::tool("remember", arguments.clone()), session.tool("remember", arguments)] {
            assert_eq!(caller.send(call).await.value().await, json!(round.checked_sub(1)));
        }
    }
}

async fn abandoned_session(greedy: &Balancer, _: usize) -> Option<()> {
    greedy.send(initialize("2025-11-25", json!({}))).await.result().await;
    Some(())
}

#[tokio::test]
async fn calls() {
    for kind in ["", LEGACY_HTTP] {
        let contest = Contest::start(kind, 512, "limits: {perReplica: {inFlight: 64}}").await;
        let endless = async |greedy: &Balancer, number| {
            let reply = served(greedy.send(Request::tool("wait", json!({"for": "/never"}))).await);
            assert!(number >= 64 || reply.is_some(), "a lone caller may use every place");
            reply
        };
        let slow_calls = async |caller: &Balancer| {
            for round in 0..ROUNDS {
                let call = Request::tool("work", json!({"steps": 1, "ms": 30, "tag": round}));
                assert_eq!(caller.send(call).await.value().await, round);
            }
        };
        let mut held = contest.run(200, endless, slow_calls).await;
        contest.assert_the_greedy_one_was_refused().await;
        let (_, _, message) = held.swap_remove(63).error().await;
        assert!(message.contains("most are yours"), "{message}");
    }
}

#[tokio::test]
async fn processes() {
    let contest = Contest::start("--eras legacy", 512, "stdio: {mode: PerCaller, maxProcesses: 24}").await;
    assert!(contest.run(40, abandoned_session, stateful_calls).await.len() > 40);
}

#[tokio::test]
async fn http_sessions() {
    let contest = Contest::start(LEGACY_HTTP, 512, "").await;
    assert!(contest.run(1100, abandoned_session, stateful_calls).await.len() > 1100);
}

#[tokio::test]
async fn streams() {
    let contest = Contest::start("", 64, "").await;
    let changes = || listen(json!({"toolsListChanged": true}));
    let listening = async |caller: &Balancer| {
        let mut stream = caller.send(changes()).await;
        assert_eq!(stream.next().await.unwrap()["method"], "notifications/subscriptions/acknowledged");
        large_echoes(caller).await;
        caller.send(Request::tool("announce", json!({}))).await.value().await;
        assert_eq!(stream.next().await.unwrap()["method"], "notifications/tools/list_changed");
    };
    let held =
        contest.run(1800, async |greedy: &Balancer, _| served(greedy.send(changes()).await), listening).await;
    assert!(held.len() >= 12_288 / 8, "an eighth of the memory carried only {} streams", held.len());
    contest.assert_the_greedy_one_was_refused().await;
}

#[tokio::test]
async fn memory_in_subscriptions() {
    let contest = Contest::start("", 64, "").await;
    let long = async |greedy: &Balancer, number| {
        let uri = format!("file:///{number}/{}", "x".repeat(15_000));
        served(greedy.send(listen(json!({"toolsListChanged": true, "padding": vec![uri; 4]}))).await)
    };
    contest.run(300, long, large_echoes).await;
    contest.assert_the_greedy_one_was_refused().await;
}

#[tokio::test]
async fn memory_in_uploads() {
    let contest = Contest::start("", 64, "").await;
    let (address, token) =
        (contest.adapter.url.split('/').nth(2).unwrap(), contest.issuer.token(json!({"sub": "greedy"})));
    let unfinished = async |_: &Balancer, number| {
        let head = format!(
            "POST /mcp HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {token}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n",
            8 * MIB
        );
        let mut connection = TcpStream::connect(address).await.unwrap();
        let sent = head + &" ".repeat([1, MIB / 8, MIB][number % 3]);
        connection.write_all(sent.as_bytes()).await.ok().map(|()| connection)
    };
    contest.run(120, unfinished, large_echoes).await;
    contest.assert_the_greedy_one_was_refused().await;
}

#[tokio::test]
async fn memory_in_unread_answers() {
    for kind in ["", LEGACY_HTTP] {
        let contest = Contest::start(kind, 96, "").await;
        let large = Request::tool("large", json!({"bytes": 7 * MIB})).header("accept", "application/json");
        let unread = async |greedy: &Balancer, _| Some(greedy.send(large.clone()).await);
        let held = contest.run(10, unread, large_echoes).await;
        let lengths = join_all(held.into_iter().map(async |mut reply| reply.text().await.len())).await;
        assert!(lengths.iter().any(|length| *length < 7 * MIB), "memory never ran short");
    }
}

#[tokio::test]
async fn a_connected_client_keeps_its_process_and_the_newcomer_is_refused() {
    let contest = Contest::start("--eras legacy", 512, "stdio: {mode: PerCaller, maxProcesses: 2}").await;
    let mut clients = Vec::new();
    for _ in 0..2 {
        let session = Session::open(&contest.greedy).await;
        clients.push((contest.greedy.send(session.stream()).await, session));
    }
    let newcomer = Balancer::one(&contest.adapter.url).with_token(&contest.issuer.token(json!({})));
    let arrive = async || newcomer.send(initialize("2025-11-25", json!({}))).await.status;
    assert_eq!(arrive().await, 503);

    let (_stream, connected) = clients.swap_remove(0);
    drop(clients);
    eventually(async || require(arrive().await == 200, "the abandoned session is kept")).await;
    assert_eq!(contest.greedy.send(connected.request("ping", json!({}))).await.status, 200);
}

#[tokio::test]
async fn a_batch_cannot_gather_more_than_the_memory_holds() {
    let adapter = Setup::new(&format!("--quiet {LEGACY_HTTP}")).flag("--memory=32").ready().await;
    let session = Session::open_as(&Balancer::one(&adapter.url), "2025-03-26").await;
    let call =
        |id: usize| session.tool("large", json!({"bytes": MIB / 2})).edit(|body| body["id"] = id.into()).body;
    let batch =
        session.within(Request::post((0..64).map(call).collect())).header("accept", "application/json");
    let answers = adapter.send(batch).await.last().await;
    let (whole, dropped): (Vec<_>, Vec<_>) =
        answers.as_array().unwrap().iter().partition(|it| it["result"].is_object());
    assert!((1..32).contains(&whole.len()) && whole.len() + dropped.len() == 64, "{} are whole", whole.len());
    assert!(dropped.iter().all(|it| it.to_string().contains("short of memory")), "{dropped:?}");
}
