//! Calls, between any eras.

use rustix::process::Signal;
use serde_json::json;

use super::{EVERY_KIND, LEGACY, LEGACY_HTTP, MODERN, MODERN_HTTP, Rig, list, names};
use crate::harness::Setup;
use crate::support::clients::{Balancer, Session, asking, converse, final_value};
use crate::support::{Request, eventually, metrics, require};

#[tokio::test]
async fn progress_and_questions_pass_between_all_eras_on_any_replica() {
    let rig = Rig::start(&EVERY_KIND).await;
    let client = rig.ada();
    let session = Session::open(&client).await;
    for (prefix, ..) in EVERY_KIND {
        let (tool, arguments) = (format!("{prefix}_ask"), json!({"tag": "t", "times": 2}));
        for heard in [
            converse(&client, asking(&tool, arguments.clone())).await,
            session.converse(&client, session.tool(&tool, arguments)).await,
        ] {
            assert_eq!(final_value(&heard), &json!(["t", "t"]), "{prefix}");
            assert_eq!(heard[heard.len() - 2]["params"]["progressToken"], 1, "{prefix}");
        }
    }
}

#[tokio::test]
async fn a_cancellation_reaches_the_server_from_either_era() {
    let rig = Rig::start(&[MODERN, LEGACY]).await;
    let (client, never) = (rig.ada(), json!({"for": "/nowhere"}));
    client.send(Request::tool("b_wait", never.clone())).await.next().await.unwrap();
    rig.member("b").until_cancelled().await;

    let session = Session::open(&client).await;
    let mut call = client.send(session.tool("a_wait", never)).await;
    call.next().await.unwrap();
    client.send(session.notification("notifications/cancelled", json!({"requestId": 1}))).await;
    rig.member("a").until_cancelled().await;
}

#[tokio::test]
async fn a_task_is_followed_from_any_replica_and_by_its_caller_alone() {
    let rig = Rig::start(&[MODERN, MODERN_HTTP]).await;
    let client = rig.ada();
    let id = client.send(Request::tool("c_task", json!({}))).await.result().await["taskId"].take();
    let get = Request::modern("tasks/get", json!({"taskId": id}));
    for _ in 0..2 {
        assert_eq!(client.send(get.clone()).await.result().await["taskId"], id);
    }
    assert!(rig.client(json!({"sub": "bob"})).send(get).await.error().await.2.starts_with("This task id"));

    let mut heard = client
        .send(Request::modern("subscriptions/listen", json!({"notifications": {"taskIds": [id]}})))
        .await;
    assert_eq!(heard.next().await.unwrap()["params"]["notifications"], json!({"taskIds": [id]}));
    client.send(Request::tool("c_announce", json!({}))).await.result().await;
    assert_eq!(heard.next().await.unwrap()["params"]["taskId"], id);

    let session = Session::open(&client).await;
    assert_eq!(client.send(session.tool("a_only-as-task", json!({}))).await.value().await, "by task");
}

#[tokio::test]
async fn two_sessions_of_one_caller_share_no_state_and_each_keeps_its_own() {
    let rig =
        Rig::with_replicas(&[LEGACY, LEGACY_HTTP, ("e", "--eras dual --listen 127.0.0.1:0", "Shared")], 3)
            .await;
    let client = rig.ada();
    for tool in ["b_remember", "d_remember", "e_remember"] {
        let sessions = [Session::open(&client).await, Session::open(&client).await];
        for round in 0..3 {
            for (number, session) in sessions.iter().enumerate() {
                let before =
                    client.send(session.tool(tool, json!({"value": [number, round]}))).await.value().await;
                assert_eq!(
                    before,
                    if round == 0 { json!(null) } else { json!([number, round - 1]) },
                    "{tool}"
                );
            }
        }
    }
}

#[tokio::test]
async fn parameter_headers_are_checked_or_else_written_by_the_member() {
    let rig = Rig::start(&[MODERN_HTTP]).await;
    let (client, zone) = (rig.ada(), json!({"zone": "north"}));
    let call = Request::tool("c_locate", zone.clone());
    assert_eq!(client.send(call.clone().header("mcp-param-zone", "north")).await.value().await, zone);
    for wrong in [call.clone(), call.header("mcp-param-zone", "south")] {
        let (status, code, _) = client.send(wrong).await.error().await;
        assert_eq!((status, code), (400, -32020));
    }
    let session = Session::open(&client).await;
    assert_eq!(client.send(session.tool("c_locate", zone.clone())).await.value().await, zone);

    rig.set(|policy| policy["group"]["toolSearch"] = json!({})).await;
    let wrapped = Request::tool("call-tool", json!({"name": "c_locate", "arguments": zone}));
    assert_eq!(client.send(wrapped).await.value().await, zone);
}

#[tokio::test]
async fn what_has_no_prefix_goes_to_the_member_with_none() {
    let rig = Rig::start(&[MODERN, ("", "--eras legacy", "Shared")]).await;
    let client = rig.ada();
    for (tool, is_modern) in [("a_inspect", true), ("inspect", false)] {
        assert_eq!(client.send(Request::tool(tool, json!({}))).await.value().await["modern"], is_modern);
    }
    for uri in ["a+file:///x", "ui://a+x", "file:///x", "git+https://x"] {
        let read = client.send(Request::modern("resources/read", json!({"uri": uri}))).await.result().await;
        assert_eq!(read["contents"][0]["uri"], uri);
    }
    let asked = |prefix| {
        Vec::from_iter(
            rig.member(prefix)
                .received("resources/read")
                .iter()
                .map(|it| it["detail"]["params"]["uri"].clone()),
        )
    };
    eventually(async || {
        require(
            asked("a") == ["file:///x", "ui://x"] && asked("") == ["file:///x", "git+https://x"],
            asked("a"),
        )
    })
    .await;
    assert!(
        client.send(Request::modern("example/extension", json!({}))).await.result().await["echo"].is_object()
    );

    // A member that may not be used keeps its prefix.
    rig.set(|policy| policy["group"]["members"][0]["url"] = json!(null)).await;
    let (status, code, message) = client.send(Request::tool("a_echo", json!({}))).await.error().await;
    assert!((status, code) == (200, -31503) && message.starts_with("shop/a: "), "{message}");
}

#[tokio::test]
async fn a_name_that_leads_nowhere_and_a_servers_own_error_are_told_apart() {
    let rig = Rig::start(&[MODERN]).await;
    let client = rig.ada();
    let session = Session::open(&client).await;
    for (request, status, code, text) in [
        (Request::tool("echo", json!({})), 200, -32602, "No member of this gateway has echo"),
        (Request::tool("a_fail", json!({"code": 7})), 200, 7, "As asked"),
        (Request::tool("a_fail", json!({"code": -31403, "data": null})), 200, -31403, "As asked"),
        (Request::modern("example/extension", json!({})), 404, -32601, "Method not found"),
        (session.request("resources/read", json!({"uri": "file:///x"})), 200, -32002, "No member"),
        (session.request("resources/read", json!({"uri": "a+missing:"})), 200, -32002, "No such resource"),
        (Request::tool("a_crash", json!({})), 200, -31502, "shop/a: The server exited with code 3"),
    ] {
        let error = client.send(request).await.error().await;
        assert!((error.0, error.1) == (status, code) && error.2.starts_with(text), "{error:?}");
    }
}

#[tokio::test]
async fn a_frozen_member_cannot_take_every_place() {
    let rig = Rig::start(&[MODERN, MODERN_HTTP]).await;
    rig.set(|policy| policy["perReplica"] = json!({"inFlight": 8})).await;
    let (client, admin) = (std::sync::Arc::new(rig.ada_at(0)), &rig.gateway.replica(0).admin);
    rig.member("a").program.signal(Signal::STOP);
    let call = |_| {
        let client = client.clone();
        tokio::spawn(async move { client.send(Request::tool("a_echo", json!({}))).await.result().await })
    };
    let stuck = Vec::from_iter((0..4).map(call));
    metrics::until(admin, "mcp_adapter_calls_in_flight", 4.0).await;
    let (status, code, message) = client.send(Request::tool("a_echo", json!({}))).await.error().await;
    assert!((status, code) == (200, -31503) && message.contains("to this member"), "{message}");
    client.send(Request::tool("c_echo", json!({}))).await.result().await;
    rig.member("a").program.signal(Signal::CONT);
    futures::future::try_join_all(stuck).await.unwrap();
    metrics::until(admin, "mcp_adapter_member_requests_total member=shop/a result=answered", 4.0).await;
}

#[tokio::test]
async fn a_member_that_stops_finishes_its_calls_and_begins_no_more() {
    let rig = Rig::start(&[MODERN]).await;
    let (client, member) = (rig.ada(), rig.member("a"));
    let mut call =
        client.send(Request::tool("a_wait", json!({"for": member.folder.path().join("release")}))).await;
    call.next().await.unwrap();
    member.program.signal(Signal::TERM);
    member.until_readiness("stopping").await;
    eventually(async || {
        let last = client.send(Request::tool("a_echo", json!({}))).await.last().await;
        require(last["error"]["code"] == -31503, last)
    })
    .await;
    member.release();
    assert_eq!(call.value().await, "released");
}

#[tokio::test]
async fn with_no_cluster_it_fronts_other_adapters() {
    let (one, two) =
        (Setup::new("--listen 127.0.0.1:0").ready().await, Setup::new("--eras legacy").ready().await);
    let gateway = Setup::alone()
        .flag(&format!("--member=one={}", one.url))
        .flag(&format!("--member=={}", two.url))
        .ready()
        .await;
    assert_eq!(
        names(&list(&Balancer::one(&gateway.url)).await),
        ["echo", "locate", "one_echo", "one_locate"]
    );
    assert_eq!(gateway.tool("one_inspect", json!({})).await["pid"], one.pid().await);
    let (client, zone) = (Balancer::one(&gateway.url), json!({"zone": "north"}));
    assert_eq!(
        client.send(Session::open(&client).await.tool("one_locate", zone.clone())).await.value().await,
        zone
    );

    for (flags, help) in [
        (["A=http://localhost", "b=http://localhost"], "lowercase"),
        (["a=http://localhost"; 2], "two members"),
    ] {
        let refused = Setup::alone().command.args(flags.map(|it| format!("--member={it}"))).output().unwrap();
        assert!(!refused.status.success() && String::from_utf8_lossy(&refused.stderr).contains(help));
    }
}
