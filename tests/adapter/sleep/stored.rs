//! What the stand-in answers by itself.

use serde_json::{Value, json};

use super::Rig;
use crate::harness::EVERY_KIND;
use crate::support::Request;
use crate::support::clients::{Balancer, Session};

const LISTS: [(&str, &str); 4] = [
    ("tools/list", "tools"),
    ("prompts/list", "prompts"),
    ("resources/list", "resources"),
    ("resources/templates/list", "resourceTemplates"),
];

/// Both handshakes, and each list through all its pages or else its error's code, for a client of each era.
async fn answers(client: &Balancer) -> Vec<Value> {
    let session = Session::open(client).await;
    let discovered = client.send(Request::modern("server/discover", json!({}))).await.result().await;
    let mut all =
        vec![session.result.clone(), discovered["capabilities"].clone(), discovered["_meta"].clone()];
    for (is_legacy, (method, member)) in
        [false, true].into_iter().flat_map(|era| LISTS.map(|list| (era, list)))
    {
        let mut params = Some(json!({}));
        while let Some(asked) = params {
            let request =
                if is_legacy { session.request(method, asked) } else { Request::modern(method, asked) };
            let page = client.send(request).await.last().await;
            all.extend(
                page["result"][member].as_array().cloned().unwrap_or(vec![page["error"]["code"].clone()]),
            );
            params = page["result"].get("nextCursor").map(|cursor| json!({"cursor": cursor}));
        }
    }
    for (method, params) in [("ping", json!({})), ("logging/setLevel", json!({"level": "info"}))] {
        all.push(
            client.send(session.request(method, params)).await.last().await["result"].is_object().into(),
        );
    }
    all
}

#[tokio::test]
async fn handshakes_pings_and_lists_are_what_the_server_gave_and_wake_nothing() {
    for kind in EVERY_KIND {
        let mut rig = Rig::awake(kind, "Shared", json!({"disabledTools": ["echo"]})).await;
        let awake = answers(&rig.fleet.balancer()).await;
        rig.fall_asleep().await;
        let asleep = answers(&rig.client).await;
        assert_eq!(asleep.len(), awake.len(), "{kind}: {asleep:?}");
        for (asleep, awake) in asleep.iter().zip(&awake) {
            assert_eq!(asleep, awake, "{kind}");
        }
        assert!(awake.iter().any(|it| it["name"] == "locate") && awake.iter().all(|it| it["name"] != "echo"));
        assert!(!rig.is_wanted().await);
        let line = rig.log.line(|line| line["method"] == "tools/list").await;
        assert_eq!([&line["server"], &line["outcome"]], ["a", "ok"]);
    }
}

#[tokio::test]
async fn a_request_that_would_be_refused_wakes_nothing() {
    let rig = Rig::start("", "Shared", json!({})).await;
    let (session, echo) = (Session::open(&rig.client).await, Request::tool("echo", json!({})));
    for (policy, request, status) in [
        (json!({"allowedOrigins": ["https://a.test"]}), echo.clone().header("origin", "https://b.test"), 403),
        (json!({"anonymous": false}), echo.clone(), 401),
        (json!({"disabled": true}), echo.clone(), 503),
        (json!({"access": []}), echo.clone(), 403),
        (json!({"disabledTools": ["echo"]}), session.tool("echo", json!({})), 200),
        (json!({"approvedTools": {}}), echo.clone(), 403),
        (json!({"legacyClosesAt": 0}), session.tool("echo", json!({})), 400),
        (json!({}), Request::modern("tasks/get", json!({"taskId": "made-up"})), 200),
    ] {
        rig.set_policy(policy.clone()).await;
        assert_eq!(rig.client.send(request).await.error().await.0, status, "{policy}");
        assert!(!rig.is_wanted().await, "{policy}");
    }
}

#[tokio::test]
async fn open_streams_hear_of_a_new_policy_and_of_the_lists_of_a_new_pod() {
    let mut rig = Rig::start("", "Shared", json!({})).await;
    let listen =
        Request::modern("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    let mut modern = rig.client.send(listen).await;
    assert_eq!(modern.next().await.unwrap()["method"], "notifications/subscriptions/acknowledged");
    let session = Session::open(&rig.client).await;
    let mut legacy = rig.client.send(session.stream()).await;
    rig.set_policy(json!({"disabledTools": ["locate"]})).await;
    assert!(!rig.is_wanted().await);
    rig.fleet.kind = "--tools reworded".into();
    let url = rig.client.pick().to_owned();
    tokio::join!(Request::tool("echo", json!({})).send(&url), rig.wake(1));
    for stream in [&mut modern, &mut legacy] {
        for _ in 0..2 {
            assert_eq!(stream.next().await.unwrap()["method"], "notifications/tools/list_changed");
        }
    }
    rig.tell("Awake").await;
    assert_eq!(modern.last().await["result"]["resultType"], "complete");
    assert!(legacy.all().await.is_empty());
}

#[tokio::test]
async fn lists_wake_the_server_if_that_is_asked_for() {
    let mut rig = Rig::start("", "Shared", json!({"sleep": {"after": "1ms", "lists": "Wake"}})).await;
    let url = rig.client.pick().to_owned();
    let (list, ()) = tokio::join!(Request::modern("tools/list", json!({})).send(&url), rig.wake(1));
    assert_eq!(list.result().await["nextCursor"], "");
}
