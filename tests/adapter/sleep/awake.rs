//! What keeps a pod from agreeing to go, and what it does once it has.

use serde_json::{Value, json};

use super::Rig;
use crate::support::clients::{Session, asking, retry};
use crate::support::{Request, eventually, require};

async fn until_it_agrees(rig: &Rig) {
    eventually(async || require(rig.ask_pod("/doze").await == true, "it is in use")).await;
}

#[tokio::test]
async fn calls_subscriptions_questions_and_tasks_keep_it_awake_until_they_end() {
    let rig = Rig::awake("", "Shared", json!({})).await;
    let (pod, is_kept) = (rig.fleet.replica(0), async || rig.ask_pod("/activity").await["idleMs"] == 0);

    let call = pod.waiting_call().await;
    assert!(is_kept().await && rig.ask_pod("/doze").await == false);
    drop(call);
    until_it_agrees(&rig).await;

    let listen = json!({"notifications": {"resourceSubscriptions": ["a:"]}});
    let stream = pod.send(Request::modern("subscriptions/listen", listen)).await;
    assert!(is_kept().await);
    drop(stream);
    until_it_agrees(&rig).await;

    let call = asking("ask", json!({}));
    let question = pod.send(call.clone()).await.result().await;
    assert!(is_kept().await && rig.ask_pod("/doze").await == false);
    pod.send(retry(&call, &question)).await.result().await;
    until_it_agrees(&rig).await;

    let task = pod.send(Request::tool("task", json!({}))).await.result().await;
    assert!(is_kept().await && rig.ask_pod("/doze").await == false);
    pod.send(Request::modern("tasks/cancel", json!({"taskId": task["taskId"]}))).await.last().await;
    until_it_agrees(&rig).await;
}

#[tokio::test]
async fn once_it_has_agreed_its_streams_end_and_held_calls_wait_until_it_is_released() {
    let rig = Rig::awake("", "Shared", json!({})).await;
    let (pod, replica) = (rig.fleet.balancer(), rig.fleet.replica(0));
    let session = Session::open(&pod).await;
    let stream = pod.send(session.stream()).await;
    for method in ["ping", "tools/list", "prompts/list"] {
        pod.send(session.request(method, json!({}))).await.last().await;
    }
    assert_eq!(rig.ask_pod("/activity").await["busyMs"], 0);
    rig.store_catalogue().await;
    rig.tell("Dozing").await;
    until_it_agrees(&rig).await;
    assert!(stream.all().await.is_empty());

    let release = async {
        eventually(async || require(rig.tell("Dozing").await["wanted"] == true, "nothing wants it")).await;
        assert_eq!((rig.ask_pod("/awake").await, replica.received("tools/call")), (Value::Null, Vec::new()));
        rig.ask_pod("/rouse").await;
    };
    let (reply, ()) = tokio::join!(rig.client.send(Request::tool("echo", json!({"a": 1}))), release);
    assert_eq!(reply.value().await, json!({"a": 1}));

    // A client that still reaches the pod is served, and the operator learns that the agreement is off.
    until_it_agrees(&rig).await;
    replica.tool("echo", json!({})).await;
    assert_eq!(rig.ask_pod("/activity").await["dozing"], false);
}
