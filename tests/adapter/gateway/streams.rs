//! What clients hear of changes.

use serde_json::{Value, json};

use super::{EVERY_KIND, MODERN, MODERN_HTTP, Rig, list, names, until_listed};
use crate::support::clients::{Balancer, Session};
use crate::support::{Reply, Request, metrics};

pub async fn listen(client: &Balancer, filter: Value) -> Reply {
    let mut stream =
        client.send(Request::modern("subscriptions/listen", json!({"notifications": filter}))).await;
    assert_eq!(stream.next().await.unwrap()["params"]["notifications"], filter);
    stream
}

async fn next(stream: &mut Reply, kind: &str) -> Value {
    loop {
        let message = stream.next().await.unwrap();
        if message["method"] == format!("notifications/{kind}") {
            return message["params"]["uri"].clone();
        }
    }
}

#[tokio::test]
async fn a_subscription_reaches_its_member_in_any_pair_of_eras() {
    let rig = Rig::start(&EVERY_KIND).await;
    let client = rig.ada();
    let uris = EVERY_KIND.map(|(prefix, ..)| format!("{prefix}+file:///x"));
    let session = Session::open(&client).await;
    let (mut modern, mut legacy) =
        (listen(&client, json!({"resourceSubscriptions": uris})).await, client.send(session.stream()).await);
    for ((prefix, ..), uri) in EVERY_KIND.iter().zip(&uris) {
        client.send(session.request("resources/subscribe", json!({"uri": uri}))).await.result().await;
        let (tool, arguments) = (format!("{prefix}_announce"), json!({"uri": "file:///x"}));
        for (call, stream) in [
            (Request::tool(&tool, arguments.clone()), &mut modern),
            (session.tool(&tool, arguments), &mut legacy),
        ] {
            let announce = async || client.send(call.clone()).await.result().await;
            let hear = async { while next(stream, "resources/updated").await != *uri {} };
            // On a busy machine the gateway may acknowledge before a slow member has.
            let keep_announcing =
                crate::support::eventually(async || Err::<(), _>(announce().await.to_string()));
            tokio::select! {
                () = hear => {}
                () = keep_announcing => {}
            }
        }
    }
    for uri in ["b+missing:", "file:///x"] {
        assert_eq!(
            client.send(session.request("resources/subscribe", json!({"uri": uri}))).await.error().await.1,
            -32002
        );
    }
}

#[tokio::test]
async fn a_subscription_outlives_its_members_replica() {
    let mut rig = Rig::start(&[MODERN]).await;
    let client = rig.ada();
    let mut stream = listen(&client, json!({"resourceSubscriptions": ["a+x:", "a+y:"]})).await;
    rig.members[0].1.seat(0).await;
    // Either may have changed meanwhile.
    for uri in ["a+x:", "a+y:"] {
        assert_eq!(next(&mut stream, "resources/updated").await, uri);
    }
    client.send(Request::tool("a_announce", json!({"uri": "y:"}))).await.result().await;
    assert_eq!(next(&mut stream, "resources/updated").await, "a+y:");
}

#[tokio::test]
async fn a_members_change_of_tools_or_of_rules_is_announced_and_listed() {
    for kind in [MODERN, ("a", "--eras legacy", "Shared")] {
        let rig = Rig::start(&[kind]).await;
        let client = rig.ada_at(0);
        metrics::until(&rig.member("a").admin, "mcp_adapter_open_streams", 2.0).await;
        until_listed(&client, &["a_echo", "a_locate"]).await;
        let mut stream = listen(&client, json!({"toolsListChanged": true})).await;
        client.send(Request::tool("a_drop-a-tool", json!({}))).await.result().await;
        while names(&list(&client).await) != ["a_echo"] {
            next(&mut stream, "tools/list_changed").await;
        }
        rig.set_member("a", json!({"disabledTools": ["echo"]})).await;
        while !names(&list(&client).await).is_empty() {
            next(&mut stream, "tools/list_changed").await;
        }
    }
}

#[tokio::test]
async fn a_new_member_is_announced_in_both_eras() {
    let rig = Rig::start(&[MODERN, MODERN_HTTP]).await;
    rig.set(|policy| _ = policy["group"]["members"].as_array_mut().unwrap().pop()).await;
    let client = rig.ada();
    let session = Session::open(&client).await;
    let mut streams =
        [listen(&client, json!({"toolsListChanged": true})).await, client.send(session.stream()).await];
    until_listed(&client, &["a_echo", "a_locate"]).await;
    rig.set(|_| ()).await;
    for stream in &mut streams {
        next(stream, "tools/list_changed").await;
    }
    until_listed(&client, &["a_echo", "a_locate", "c_echo", "c_locate"]).await;
}
