//! Watching requests and answers through the peer port.

use serde_json::{Value, json};

use crate::harness::Setup;
use crate::mounted::Mounted;
use crate::replicas::fleet::Fleet;
use crate::support::clients::Session;
use crate::support::{Request, connections};

pub struct Watcher {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Watcher {
    /// Also gives its first event.
    async fn ask(keys: &Mounted, address: &str, mut order: Value) -> (Self, Value) {
        order["watcher"] = "grace".into();
        order["seconds"] = order["seconds"].as_u64().unwrap_or(600).into();
        let response =
            keys.client().post(format!("https://{address}/tap")).json(&order).send().await.unwrap();
        let mut watcher = Self { response, unread: Vec::new() };
        let first = watcher.next().await.unwrap();
        (watcher, first)
    }

    pub async fn open(fleet: &Fleet, seat: usize, order: Value) -> Self {
        let (watcher, first) = Self::ask(&fleet.settings, &fleet.peer_address(seat), order).await;
        assert_eq!(first, "began");
        watcher
    }

    async fn next(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = memchr::memmem::find(&self.unread, b"\n\n") {
                let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
                if let Some(data) = event.lines().find_map(|line| line.strip_prefix("data: ")) {
                    return Some(serde_json::from_str(data).unwrap());
                }
            }
            self.unread.extend(self.response.chunk().await.unwrap()?);
        }
    }

    pub async fn exchange(&mut self) -> Value {
        self.next().await.unwrap()["exchange"].take()
    }
}

async fn alone(kind: &str) -> Fleet {
    Fleet::with(kind, "Shared", Mounted::new(json!({})), 1).await
}

#[tokio::test]
async fn only_the_chosen_calls_are_shown_whole_in_both_eras_and_the_tap_is_audited() {
    let fleet = alone("--eras legacy").await;
    let (client, log) = (fleet.balancer(), &fleet.replica(0).log);
    let mut watcher = Watcher::open(&fleet, 0, json!({"tools": ["fa*"], "outcomes": ["failed"]})).await;
    let (session, arguments) = (Session::open(&client).await, json!({"code": 7, "note": "é\n"}));
    for call in [Request::tool("fail", arguments.clone()), session.tool("fail", arguments.clone())] {
        client.send(Request::tool("echo", json!({"mistake": true}))).await.last().await;
        let (sent, answer) = (call.body.clone(), client.send(call).await.last().await);
        let seen = watcher.exchange().await;
        assert_eq!(
            [&seen["request"], &seen["response"], &seen["audit"]["errorCode"]],
            [&sent, &answer, &json!(7)]
        );
    }
    drop(watcher);
    for method in ["tap/start", "tap/stop"] {
        let line = log.line(|line| line["method"] == method).await;
        assert_eq!([&line["caller"], &line["arguments"]["tools"][0]], ["tap:grace", "fa*"]);
    }
}

#[tokio::test]
async fn a_forwarded_call_is_shown_by_the_replica_that_served_it_with_its_clients_address() {
    let fleet = Fleet::with("--eras legacy", "PerCaller", Mounted::new(json!({})), 2).await;
    let session = Session::open(&fleet.balancer()).await;
    let mut watcher = Watcher::open(&fleet, 0, json!({"tools": ["echo"]})).await;
    let call = session.tool("echo", json!({}));
    let client =
        reqwest::Client::builder().no_proxy().local_address("127.0.0.9".parse().ok()).build().unwrap();
    let call = call.header("x-forwarded-for", "192.0.2.2");
    client
        .post(format!("{}?source=192.0.2.1", fleet.replica(1).url))
        .headers(call.headers)
        .json(&call.body)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    let audit = watcher.exchange().await["audit"].take();
    assert_eq!([&audit["sourceAddress"], &audit["forwardedFor"]], ["127.0.0.9", "192.0.2.2"]);
}

#[tokio::test]
async fn no_credential_is_shown_although_the_server_quotes_them() {
    let (keys, address) = (Mounted::new(json!({})), format!("127.251.{}.1:7782", std::process::id() % 250));
    let header = json!({"name": "Authorization", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}});
    let http = json!({"http": {"headers": [header], "forwardHeaders": ["X-Own-Key"]}});
    let mut setup =
        keys.mount(Setup::new("--listen 127.0.0.1:0"), http).flag(&format!("--peer-listen={address}"));
    setup.command.env("MCP_HEADER_AUTHORIZATION", "Bearer servers-s3cret");
    let adapter = setup.ready().await;
    let (mut watcher, _) = Watcher::ask(&keys, &address, json!({})).await;

    let call = Request::tool("inspect", json!({"mine": "callers-s3cret", "theirs": "servers-s3cret"}));
    let quoted =
        adapter.send(call.bearer("callers-s3cret").header("x-own-key", "own-s3cret")).await.value().await;
    assert_eq!(quoted.to_string().matches("s3cret").count(), 2);
    let seen = watcher.exchange().await;
    assert!(!seen.to_string().contains("s3cret"), "{seen}");
    assert_eq!(
        seen["response"]["result"]["structuredContent"]["value"]["headers"]["authorization"],
        "[credential]"
    );
}

#[tokio::test]
async fn a_watcher_that_reads_nothing_holds_no_call_back_and_is_told_what_it_missed() {
    let fleet = alone("--quiet").await;
    let (mut watcher, kept) = (Watcher::open(&fleet, 0, json!({})).await, connections());
    let large = async |bytes: usize| {
        let reply =
            Request::tool("large", json!({"bytes": bytes})).send_on(&kept, &fleet.replica(0).url).await;
        assert_eq!(reply.unwrap().value().await.as_str().unwrap().len(), bytes);
    };
    large(2 << 20).await;
    assert!(watcher.exchange().await["response"].as_str().unwrap().contains("more than 1 MiB"));
    const CALLS: u64 = 80;
    for _ in 0..CALLS {
        large(400 << 10).await;
    }
    let (mut shown, mut missed) = (0, 0);
    while shown + missed < CALLS {
        match watcher.next().await.unwrap()["missed"].as_u64() {
            Some(count) => missed += count,
            None => shown += 1,
        }
    }
    assert!(missed > 0 && shown + missed == CALLS, "{shown} and {missed}");
}

#[tokio::test]
async fn a_tap_ends_by_itself_and_when_it_is_forbidden_and_there_are_only_so_many() {
    let fleet = alone("").await;
    assert_eq!(Watcher::open(&fleet, 0, json!({"seconds": 1})).await.next().await, None);
    let refusal = async || {
        Watcher::ask(&fleet.settings, &fleet.peer_address(0), json!({})).await.1["refused"].to_string()
    };
    let mut watchers = Vec::new();
    for _ in 0..4 {
        watchers.push(Watcher::open(&fleet, 0, json!({})).await);
    }
    assert!(refusal().await.contains("too many taps"));

    fleet.settings.set(json!({"forbidsTap": true}));
    for mut watcher in watchers {
        assert!(watcher.next().await.unwrap()["refused"].to_string().contains("forbidTap"));
        assert_eq!(watcher.next().await, None);
    }
    assert!(refusal().await.contains("forbidTap"));
    fleet.replica(0).log.line(|line| line["method"] == "tap/start" && line["outcome"] == "access").await;

    let stranger = Mounted::new(json!({})).client().post(format!("https://{}/tap", fleet.peer_address(0)));
    assert!(stranger.send().await.is_err());
}
