//! `subscriptions/listen`.

use serde_json::{Value, json};

use crate::harness::{Adapter, EVERY_KIND, Setup};
use crate::support::{Reply, Request};

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

pub async fn listen(adapter: &Adapter, filter: Value) -> Reply {
    let request = Request::modern("subscriptions/listen", json!({"notifications": filter}))
        .edit(|body| body["id"] = json!("mine"));
    let mut stream = adapter.send(request).await;
    let first = stream.next().await.unwrap();
    assert_eq!(first["method"], "notifications/subscriptions/acknowledged");
    assert_eq!(first["params"], json!({"notifications": filter, "_meta": {SUBSCRIPTION: "mine"}}));
    stream
}

#[tokio::test]
async fn each_listener_hears_what_it_asked_for_under_its_own_id() {
    for kind in EVERY_KIND {
        let adapter = Setup::new(kind).ready().await;
        let mut tools = listen(&adapter, json!({"toolsListChanged": true})).await;
        let mut resource = listen(&adapter, json!({"resourceSubscriptions": ["b:"]})).await;
        for uri in ["a:", "b:"] {
            adapter.tool("announce", json!({"uri": uri})).await;
            assert_eq!(tools.next().await.unwrap()["method"], "notifications/tools/list_changed", "{kind}");
        }
        assert_eq!(
            resource.next().await.unwrap()["params"],
            json!({"uri": "b:", "_meta": {SUBSCRIPTION: "mine"}})
        );
    }
}

#[tokio::test]
async fn a_legacy_subscription_lasts_until_its_last_listener_leaves() {
    let adapter = Setup::new("--eras legacy").ready().await;
    let first = listen(&adapter, json!({"resourceSubscriptions": ["a:", "b:"]})).await;
    let mut second = listen(&adapter, json!({"resourceSubscriptions": ["a:"]})).await;
    let unsubscribed = async |uri| {
        adapter
            .log
            .line(|line| {
                line["detail"]["method"] == "resources/unsubscribe" && line["detail"]["params"]["uri"] == uri
            })
            .await
    };

    drop(first);
    unsubscribed("b:").await;
    adapter.tool("announce", json!({"uri": "a:"})).await;
    assert_eq!(second.next().await.unwrap()["params"]["uri"], "a:");
    drop(second);
    unsubscribed("a:").await;
}

#[tokio::test]
async fn a_crash_is_no_deliberate_end_of_a_listen() {
    for kind in ["--eras modern", "--eras legacy"] {
        let adapter = Setup::new(kind).ready().await;
        let stream = listen(&adapter, json!({"toolsListChanged": true})).await;
        adapter.send(Request::tool("crash", json!({}))).await.error().await;
        assert_eq!(stream.error().await.1, -31502);
    }
}
