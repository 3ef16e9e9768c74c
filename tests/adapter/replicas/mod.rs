//! Three replicas behind a round robin.

mod changes;
pub mod fleet;

use fleet::Fleet;
use futures::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::clients::{Balancer, Session, asking, converse, final_value, retry};
use crate::support::issuer::Issuer;
use crate::support::{Request, eventually, require};

const SHARED: &str = "Shared";
const PER_CALLER: &str = "PerCaller";

/// Every arrangement in which a server may ask a question.
const ASKING: [(&str, &str); 7] = [
    ("--eras modern", SHARED),
    ("--eras modern", PER_CALLER),
    ("--eras legacy", PER_CALLER),
    ("--eras dual", PER_CALLER),
    ("--eras modern --listen 127.0.0.1:0", SHARED),
    ("--eras legacy --listen 127.0.0.1:0", SHARED),
    ("--eras legacy --listen 127.0.0.1:0 --sessionless", SHARED),
];

/// Every tag that a caller heard in progress, log lines, questions and results.
fn tags(heard: &[Value]) -> Vec<&Value> {
    let places = [
        "/params/message",
        "/params/data",
        "/result/inputRequests/q/params/message",
        "/result/inputRequests/question/params/message",
    ];
    heard.iter().flat_map(|message| places.iter().filter_map(|place| message.pointer(place))).collect()
}

#[tokio::test]
async fn with_fifty_callers_nothing_reaches_the_wrong_one() {
    for (kind, mode) in ASKING.into_iter().chain([("--eras legacy", SHARED), ("--eras dual", SHARED)]) {
        let fleet = Fleet::start(kind, mode).await;
        let replicas = fleet.balancer();
        let caller = async |number: u64| {
            let (tag, session) = (
                json!(format!("caller-{number}")),
                if number.is_multiple_of(2) { Some(Session::open(&replicas).await) } else { None },
            );
            let call = async |name, arguments| match &session {
                Some(session) => session.converse(&replicas, session.tool(name, arguments)).await,
                None => converse(&replicas, asking(name, arguments).meta("logLevel", json!("debug"))).await,
            };
            let mut heard = call("work", json!({"tag": tag, "steps": 3, "ms": number % 5})).await;
            assert_eq!(final_value(&heard), &tag, "{kind} {mode}");
            if ASKING.contains(&(kind, mode)) {
                heard.extend(call("ask", json!({"tag": tag, "times": 2})).await);
                assert_eq!(final_value(&heard), &json!([tag, tag]), "{kind} {mode}");
            }
            assert!(
                tags(&heard).len() >= 3 && tags(&heard).iter().all(|heard| **heard == tag),
                "{kind} {mode}: {heard:?}"
            );
        };
        join_all((0..50).map(caller)).await;
    }
}

#[tokio::test]
async fn each_callers_state_is_there_on_every_request_and_is_its_own() {
    let fleet = Fleet::start("--eras dual", PER_CALLER).await;
    let replicas = fleet.balancer();
    // Caller 0 is the one modern caller that anonymous clients amount to.
    let caller = async |number: u64| {
        let session = if number > 0 { Some(Session::open(&replicas).await) } else { None };
        for step in 0..6u64 {
            let arguments = json!({"value": [number, step]});
            let call = session.as_ref().map_or(Request::tool("remember", arguments.clone()), |session| {
                session.tool("remember", arguments)
            });
            let before = call.send(&replicas.urls[step as usize % 3]).await.value().await;
            assert_eq!(before, step.checked_sub(1).map_or(Value::Null, |step| json!([number, step])));
        }
    };
    join_all((0..50).map(caller)).await;
}

#[tokio::test]
async fn a_modern_caller_keeps_its_process_as_replicas_come_and_gets_a_new_one_when_they_go() {
    let mut fleet = Fleet::start("", PER_CALLER).await;
    let pids = async |fleet: &Fleet| {
        Vec::from_iter(join_all(fleet.replicas.iter().flatten().map(|replica| replica.pid())).await)
    };
    let first = pids(&fleet).await;
    assert!(first.iter().all(|pid| *pid == first[0]), "{first:?}");
    fleet.seat(3).await;
    assert_eq!(pids(&fleet).await, [&first[..1]; 4].concat());

    let holder = fleet.seat_of(&first[0]).await;
    fleet.replicas[holder] = None;
    let second = pids(&fleet).await;
    assert!(second.iter().all(|pid| *pid == second[0] && *pid != first[0]), "{second:?}");
}

#[tokio::test]
async fn a_cancellation_finds_its_call_on_another_replica() {
    for mode in [SHARED, PER_CALLER] {
        let fleet = Fleet::start("--eras legacy", mode).await;
        let session = Session::open(&Balancer::one(&fleet.replica(0).url)).await;
        let mut call = fleet
            .replica(if mode == SHARED { 0 } else { 1 })
            .send(session.tool("wait", json!({"for": "/never"})))
            .await;
        call.next().await.unwrap();
        fleet.replica(2).send(session.notification("notifications/cancelled", json!({"requestId": 1}))).await;
        assert_eq!(call.next().await, None);
        fleet.replica(0).until_cancelled().await;
    }
}

#[tokio::test]
async fn a_shared_session_and_its_subscriptions_outlive_every_replica() {
    for kind in ["--eras legacy", "--eras modern"] {
        let mut fleet = Fleet::start(kind, SHARED).await;
        let session = Session::open(&fleet.balancer()).await;
        fleet
            .replica(0)
            .send(session.request("resources/subscribe", json!({"uri": "a:"})))
            .await
            .result()
            .await;
        for seat in 0..3 {
            fleet.seat(seat).await;
        }
        let mut stream = fleet.replica(2).send(session.stream()).await;
        fleet
            .replica(1)
            .send(session.request("resources/subscribe", json!({"uri": "b:"})))
            .await
            .result()
            .await;
        for uri in ["a:", "b:"] {
            fleet.replica(2).send(session.tool("announce", json!({"uri": uri}))).await.result().await;
            stream.next().await.unwrap();
            assert_eq!(stream.next().await.unwrap()["params"]["uri"], uri);
        }
    }
}

#[tokio::test]
async fn what_was_on_a_replica_that_is_gone_fails_clearly_even_if_its_address_is_reused() {
    let mut fleet = Fleet::start("--eras legacy --listen 127.0.0.1:0", SHARED).await;
    let (session, call) = (Session::open(&fleet.balancer()).await, asking("ask", json!({})));
    let parked = fleet.replica(0).send(call.clone()).await.result().await;
    for reused in [false, true] {
        fleet.replicas[0] = None;
        if reused {
            fleet.seat(0).await;
        }
        // A connection to the old replica may still be in the pool.
        eventually(async || {
            require(fleet.replica(1).send(session.request("ping", json!({}))).await.status == 404, "not 404")
        })
        .await;
        assert!(
            fleet.replica(1).send(retry(&call, &parked)).await.error().await.2.contains("no longer waiting")
        );
    }
}

#[tokio::test]
async fn a_servers_own_state_is_tried_locally_once_its_replica_is_gone() {
    let mut fleet = Fleet::start("", SHARED).await;
    let call = asking("ask", json!({}));
    let result = fleet.replica(0).send(call.clone()).await.result().await;
    fleet.replicas[0] = None;
    assert_eq!(fleet.replica(1).send(retry(&call, &result)).await.error().await.2, "Not my state");
}

#[tokio::test]
async fn a_task_is_found_and_followed_through_any_replica() {
    let mut fleet = Fleet::start("", SHARED).await;
    let id = fleet.replica(0).send(Request::tool("task", json!({}))).await.result().await["taskId"].take();
    for seat in 0..3 {
        assert_eq!(
            fleet
                .replica(seat)
                .send(Request::modern("tasks/get", json!({"taskId": id})))
                .await
                .result()
                .await["taskId"],
            id
        );
    }
    let mut stream = fleet
        .replica(1)
        .send(Request::modern("subscriptions/listen", json!({"notifications": {"taskIds": [id]}})))
        .await;
    assert_eq!(stream.next().await.unwrap()["params"]["notifications"]["taskIds"], json!([id]));
    fleet.replica(0).tool("announce", json!({})).await;
    assert_eq!(stream.next().await.unwrap()["params"]["taskId"], id);

    let forwarder = &mut fleet.replicas[1].as_mut().unwrap().program;
    forwarder.signal(Signal::TERM);
    assert_eq!(stream.result().await["resultType"], "complete");
    assert!(forwarder.exit().await.success());
}

#[tokio::test]
async fn another_servers_session_is_refused() {
    let (ours, theirs) = (Fleet::start("", SHARED).await, Fleet::start("", SHARED).await);
    let session = Session::open(&theirs.balancer()).await;
    let (status, _, message) = ours.replica(0).send(session.request("ping", json!({}))).await.error().await;
    assert!(status == 404 && message.contains("another server"), "{message}");
}

#[tokio::test]
async fn closing_the_lane_ends_streams_and_a_policy_with_an_unknown_restriction_refuses_everything() {
    let fleet = Fleet::start("", SHARED).await;
    let (replica, session) = (fleet.replica(0), Session::open(&fleet.balancer()).await);
    let mut stream = replica.send(session.stream()).await;
    fleet.add_to_policy(r#""legacyClosesAt": 0"#);
    assert_eq!(stream.next().await, None);
    assert!(matches!(replica.send(session.request("ping", json!({}))).await.error().await, (400, -32022, _)));

    fleet.add_to_policy(r#""fromTheFuture": true"#);
    eventually(async || {
        require(replica.send(session.request("ping", json!({}))).await.status == 200, "closed")
    })
    .await;

    fleet.add_to_policy(r#""fromTheFuture": true, "requires": ["fromTheFuture"]"#);
    replica.until_readiness("policy is unreadable").await;
    assert_eq!(replica.send(Request::tool("echo", json!({}))).await.status, 503);
}

#[tokio::test]
async fn a_stalled_holder_does_not_split_its_callers_state() {
    let fleet = Fleet::start("", PER_CALLER).await;
    let pid = fleet.replica(0).pid().await;
    let holder = fleet.seat_of(&pid).await;
    let (stalled, other) = (&fleet.replica(holder).program, fleet.replica((holder + 1) % 3));
    stalled.signal(Signal::STOP);
    assert_eq!(other.send(Request::tool("echo", json!({}))).await.status, 503);
    stalled.signal(Signal::CONT);
    assert_eq!(other.pid().await, pid);
}

#[tokio::test]
async fn an_extensions_notification_reaches_the_callers_own_process() {
    let fleet = Fleet::start("--eras legacy", PER_CALLER).await;
    let pid = fleet.replica(0).pid().await;
    let holder = fleet.seat_of(&pid).await;
    let notification = Request::modern("notifications/example", json!({}))
        .edit(|body| _ = body.as_object_mut().unwrap().remove("id"));
    assert_eq!(fleet.replica((holder + 1) % 3).send(notification).await.status, 202);
    fleet
        .replica(holder)
        .log
        .line(|line| line["pid"] == pid && line["detail"]["method"] == "notifications/example")
        .await;
}

#[tokio::test]
async fn a_request_that_is_forwarded_or_offered_is_audited_once() {
    for mode in [PER_CALLER, SHARED] {
        let fleet = Fleet::start("--eras legacy", mode).await;
        let session = Session::open(&fleet.balancer()).await;
        fleet
            .replica(1)
            .send(session.request("logging/setLevel", json!({"level": "error"})))
            .await
            .result()
            .await;
        for replica in fleet.replicas.iter().flatten() {
            replica.send(Request::bare(http::Method::PUT)).await;
            replica.log.line(|line| line["httpMethod"] == "PUT").await;
        }
        let lines = fleet
            .replicas
            .iter()
            .flatten()
            .flat_map(|replica| replica.log.lines(|line| line["method"] == "logging/setLevel"));
        assert_eq!(
            Vec::from_iter(lines.map(|line| json!([line["clientName"], line["status"]]))),
            [json!(["test", 200])]
        );
    }
}

#[tokio::test]
async fn a_request_whose_body_arrives_after_the_emergency_stop_is_refused() {
    let fleet = Fleet::start("", SHARED).await;
    let (replica, call) = (fleet.replica(0), Request::tool("echo", json!({})));
    let (body, mut connection) =
        (call.body.to_string(), TcpStream::connect(replica.url.split('/').nth(2).unwrap()).await.unwrap());
    let headers: String =
        call.headers.iter().map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap())).collect();
    let head = format!(
        "POST /mcp HTTP/1.1\r\nhost: a\r\nexpect: 100-continue\r\ncontent-length: {}\r\n{headers}\r\n",
        body.len()
    );
    connection.write_all(head.as_bytes()).await.unwrap();
    connection.read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()]).await.unwrap();

    fleet.add_to_policy(r#""disabled": true"#);
    eventually(async || {
        require(replica.send(Request::modern("tools/list", json!({}))).await.status == 503, "still enabled")
    })
    .await;
    connection.write_all(body.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    connection.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 503");
}

#[tokio::test]
async fn a_callers_state_in_a_legacy_http_server_is_found_from_any_replica() {
    let (fleet, issuer) =
        (Fleet::start("--eras legacy --listen 127.0.0.1:0", SHARED).await, Issuer::start("127.0.0.1").await);
    let provider: Value = serde_yaml::from_str(&issuer.provider("")).unwrap();
    let mut policy: Value = serde_json::from_str(crate::mounted::POLICY).unwrap();
    (policy["anonymous"], policy["auth"]) = (
        json!(false),
        json!({"apiKeys": [], "oidc": [provider], "resource": "https://a.test", "scopeImplies": {}}),
    );
    fleet.set_policy(&policy.to_string());
    let anonymous = fleet.balancer();
    for url in &anonymous.urls {
        eventually(async || {
            require(Request::tool("echo", json!({})).send(url).await.status == 401, "still open")
        })
        .await;
    }

    let caller = fleet.balancer().with_token(&issuer.token(json!({})));
    for round in 0..6_u32 {
        let before = caller.send(Request::tool("remember", json!({"value": round}))).await.value().await;
        assert_eq!(before, json!(round.checked_sub(1)));
    }
}

#[tokio::test]
async fn a_batch_is_audited_although_an_answer_in_it_belongs_to_a_sibling() {
    let fleet = Fleet::start("--eras modern", SHARED).await;
    let (asked, other) = (fleet.replica(0), fleet.replica(1));
    let session = Session::open_as(&Balancer::one(&asked.url), "2025-03-26").await;
    let mut call = asked.send(session.tool("ask", json!({"tag": "a"}))).await;
    let batch =
        json!([session.answer(&call.next().await.unwrap()).body, session.tool("echo", json!({})).body]);
    other.send(session.within(Request::post(batch))).await.result().await;
    other.log.line(|line| line["audit"] == true && line["tool"] == "echo").await;
}
