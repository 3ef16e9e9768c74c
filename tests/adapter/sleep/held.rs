//! Calls that wait at the stand-in, and sessions that live through a sleep.

use futures::future::join_all;
use serde_json::{Value, json};

use super::Rig;
use crate::harness::EVERY_KIND;
use crate::support::clients::{Balancer, Session, final_value};
use crate::support::{Request, eventually, metrics, require};

#[tokio::test]
async fn held_calls_of_both_eras_each_run_once_and_sessions_from_before_go_on() {
    for kind in EVERY_KIND {
        let mut rig = Rig::awake(kind, "Shared", json!({})).await;
        let before = Session::open(&rig.fleet.balancer()).await;
        rig.fall_asleep().await;
        let (during, url) = (Session::open(&rig.client).await, rig.client.pick().to_owned());
        let call = async |tag: usize| {
            let arguments = json!({"tag": tag, "steps": tag % 2});
            let request = [None, Some(&before), Some(&during)][tag % 3]
                .map_or(Request::tool("work", arguments.clone()), |it| it.tool("work", arguments));
            assert_eq!(
                request.edit(|body| body["id"] = tag.into()).send(&url).await.value().await,
                tag,
                "{kind}"
            );
        };
        tokio::join!(join_all((0..30).map(call)), rig.wake(1));
        assert_eq!(rig.fleet.replica(1).calls_so_far().await, 30, "{kind}");
        assert_eq!(metrics::value(&rig.admin, "mcp_adapter_wake_seconds_count server=a").await, 1.0);
        assert_eq!(rig.tell("Waking").await["wanted"], false);
    }
}

#[tokio::test]
async fn sessions_get_a_process_each_with_their_first_call_and_keep_it_on_any_replica() {
    let mut rig = Rig::awake("--eras legacy", "PerCaller", json!({})).await;
    let old = Session::open(&rig.fleet.balancer()).await;
    rig.fall_asleep().await;
    let (new, idle) = (Session::open(&rig.client).await, Session::open(&rig.client).await);
    let url = rig.client.pick().to_owned();
    let remember = async |session: &Session, value: u8, url: &str| {
        session.tool("remember", json!({"value": value})).send(url).await.value().await
    };
    let (first, second, ()) = tokio::join!(remember(&old, 1, &url), remember(&new, 2, &url), rig.wake(2));
    assert_eq!([first, second], [Value::Null, Value::Null]);
    let replicas = rig.fleet.balancer();
    for url in &replicas.urls {
        assert_eq!([remember(&old, 1, url).await, remember(&new, 2, url).await], [1, 2]);
    }
    let asked = new.converse(&replicas, new.tool("ask", json!({"tag": "mine"}))).await;
    assert_eq!(final_value(&asked), &json!(["mine"]));

    let stream = replicas.send(idle.stream()).await;
    replicas.send(idle.request("ping", json!({}))).await.result().await;
    let starts =
        join_all([1, 2].map(|seat| rig.fleet.replica(seat).counter("mcp_adapter_process_starts_total")))
            .await;
    assert_eq!(starts.iter().sum::<u64>(), 2 + 2);
    remember(&idle, 3, replicas.pick()).await;
    assert!(stream.all().await.is_empty(), "its next stream hears the process");
}

#[tokio::test]
async fn a_subscription_from_before_wakes_the_server_with_its_stream_and_is_heard_again() {
    for (kind, mode) in [("--eras modern", "Shared"), ("--eras legacy", "PerCaller")] {
        let mut rig = Rig::awake(kind, mode, json!({})).await;
        let (pod, url) = (rig.fleet.balancer(), rig.client.pick().to_owned());
        let session = Session::open(&pod).await;
        pod.send(session.request("resources/subscribe", json!({"uri": "a:"}))).await.result().await;
        // A pod takes seconds to stop, in which the stand-in copies its sessions.
        rig.doze().await;
        eventually(async || {
            tokio::select! {
                _ = session.stream().send(&url) => Err("the stand-in has not copied the session".into()),
                () = eventually(async || require(rig.is_wanted().await, "nothing wants it")) => Ok(()),
            }
        })
        .await;
        rig.fleet.replicas.fill_with(|| None);
        let (mut stream, ()) = tokio::join!(session.stream().send(&url), rig.wake(1));
        rig.client.send(session.tool("announce", json!({"uri": "a:"}))).await.value().await;
        while stream.next().await.unwrap()["params"]["uri"] != "a:" {}
    }
}

#[tokio::test]
async fn a_call_that_is_given_up_is_never_sent_but_the_server_is_still_wanted() {
    let mut rig = Rig::start("", "Shared", json!({})).await;
    let (session, held) = (Session::open(&rig.client).await, "mcp_adapter_held_calls server=a");
    tokio::select! {
        _ = rig.client.send(Request::tool("echo", json!({}))) => panic!("it was answered"),
        () = metrics::until(&rig.admin, held, 1.0) => {}
    }
    metrics::until(&rig.admin, held, 0.0).await;
    let cancel = async {
        metrics::until(&rig.admin, held, 1.0).await;
        rig.client.send(session.notification("notifications/cancelled", json!({"requestId": 1}))).await
    };
    let (call, _) = tokio::join!(rig.client.send(session.tool("echo", json!({}))), cancel);
    assert!(call.all().await.is_empty());
    rig.wake(1).await;
    eventually(async || require(rig.tell("Waking").await["wanted"] == false, "still wanted")).await;
    assert_eq!(rig.fleet.replica(1).calls_so_far().await, 0);
}

#[tokio::test]
async fn too_many_calls_and_too_long_a_wait_get_a_503_that_says_so() {
    let rig = Rig::start("", "Shared", json!({})).await;
    let call = async || {
        rig.client
            .send(Request::tool("echo", json!({})).header("accept", "application/json"))
            .await
            .error()
            .await
    };
    let one_more = async {
        metrics::until(&rig.admin, "mcp_adapter_held_calls", 256.0).await;
        call().await
    };
    tokio::select! {
        _ = join_all((0..256).map(|_| call())) => panic!("they were answered"),
        (status, _, message) = one_more => assert!(status == 503 && message.contains("wait for the server to wake"), "{message}"),
    }
    metrics::until(&rig.admin, "mcp_adapter_held_calls", 0.0).await;
    rig.set_policy(json!({"sleep": {"wakeTimeout": "50ms"}})).await;
    let (status, _, message) = call().await;
    assert!(status == 503 && message.contains("spec.sleep.wakeTimeout"), "{message}");
    assert_eq!(metrics::value(&rig.admin, "mcp_adapter_wake_timeouts_total server=a").await, 1.0);
}

#[tokio::test]
async fn a_long_wait_becomes_a_stream_and_a_pod_that_was_started_by_hand_is_found() {
    let mut rig = Rig::start("", "Shared", json!({})).await;
    let client = Balancer::one(rig.client.pick());
    let replies = join_all(
        [0, 2].map(|steps| client.send(Request::tool("work", json!({"tag": "late", "steps": steps})))),
    )
    .await;
    rig.fleet.seat(0).await;
    for reply in replies {
        assert_eq!(reply.header("content-type"), Some("text/event-stream"));
        assert_eq!(reply.value().await, "late");
    }
}
