//! Legacy clients, on one replica.

use http::Method;
use serde_json::{Value, json};

use crate::harness::{Adapter, EVERY_KIND, Setup};
use crate::support::clients::{Balancer, Session, initialize};
use crate::support::{MODERN, Request};

async fn start(setup: Setup) -> (Adapter, Session) {
    let adapter = setup.ready().await;
    let session = Session::open(&Balancer::one(&adapter.url)).await;
    (adapter, session)
}

/// Each era on each transport, and each in `PerCaller`.
fn every_setup() -> impl Iterator<Item = Setup> {
    EVERY_KIND
        .map(Setup::new)
        .into_iter()
        .chain(["--eras modern", "--eras legacy"].map(|kind| Setup::new(kind).per_caller("")))
}

#[tokio::test]
async fn every_server_looks_legacy() {
    for setup in every_setup() {
        let (adapter, session) = start(setup).await;
        assert_eq!(
            [&session.result["serverInfo"]["name"], &session.result["instructions"]],
            ["fixture", "Be brief."]
        );
        let send = async |method, params| adapter.send(session.request(method, params)).await;
        assert_eq!(send("ping", json!({})).await.result().await, json!({}));
        assert_eq!(send("example/extension", json!({"new": 1})).await.result().await["echo"]["new"], 1);
        assert_eq!(
            send("resources/read", json!({"uri": "a:"})).await.result().await,
            json!({"contents": [{"uri": "a:", "text": "content"}]})
        );
        assert!(matches!(
            send("resources/read", json!({"uri": "missing:"})).await.error().await,
            (200, -32002, _)
        ));
        assert!(
            matches!(send("example/unknown", json!({})).await.error().await, (200, -32601, _)),
            "404 would end the session"
        );
        assert_eq!(
            adapter.send(session.tool("locate", json!({"zone": "eu"}))).await.value().await["zone"],
            "eu"
        );
    }
}

#[tokio::test]
async fn a_known_version_is_agreed_to_and_any_other_gets_the_newest() {
    let adapter = Setup::new("").ready().await;
    for (asked, agreed) in
        [("2025-03-26", "2025-03-26"), ("2025-06-18", "2025-06-18"), ("2031-01-01", "2025-11-25")]
    {
        assert_eq!(Session::open_as(&Balancer::one(&adapter.url), asked).await.version, agreed);
    }
}

#[tokio::test]
async fn a_dual_era_server_is_spoken_to_in_each_clients_own_era() {
    for kind in ["--eras dual", "--eras dual --listen 127.0.0.1:0"] {
        let (adapter, session) = start(Setup::new(kind)).await;
        assert_eq!(session.result["x-new"], 1);
        assert_eq!(adapter.send(session.tool("inspect", json!({}))).await.value().await["modern"], false);
        assert_eq!(adapter.tool("inspect", json!({})).await["modern"], true);
    }
}

#[tokio::test]
async fn a_shared_process_lists_no_tasks_and_a_private_one_is_told_of_no_roots() {
    let (adapter, session) = start(Setup::new("--eras legacy")).await;
    assert_eq!(session.result["capabilities"]["tasks"], json!({}));
    assert!(matches!(
        adapter.send(session.request("tasks/list", json!({}))).await.error().await,
        (200, -32601, _)
    ));
    assert_eq!(adapter.received("tasks/list").len(), 0);

    let (adapter, session) = start(Setup::new("--eras legacy").per_caller("")).await;
    assert_eq!(session.result["capabilities"]["tasks"], json!({"list": {}}));
    assert_eq!(
        adapter.send(session.tool("inspect", json!({}))).await.value().await["capabilities"],
        json!({"elicitation": {}})
    );
    assert_eq!(
        adapter.send(session.tool("request", json!({"method": "roots/list"}))).await.value().await["error"]["code"],
        -32601
    );
}

#[tokio::test]
async fn a_request_with_a_forged_session_or_a_false_header_is_refused() {
    let (adapter, session) = start(Setup::new("--eras legacy")).await;
    let echo = || session.tool("echo", json!({}));
    let forged = session.id.replacen("mcp1.", "mcp1.AAAA", 1);
    for (request, expected) in [
        (echo().header("mcp-session-id", &forged), (404, -31404)),
        (echo().header("mcp-method", "tools/call").header("mcp-name", "harmless"), (400, -32020)),
        (session.tool("locate", json!({"zone": "eu"})).header("mcp-param-zone", "us"), (400, -32020)),
        (session.request("resources/subscribe", json!({"uri": "missing:"})), (200, -32002)),
        (
            initialize("2025-11-25", json!({})).edit(|body| body["params"]["clientInfo"] = Value::Null),
            (200, -32602),
        ),
        (session.stream().without("mcp-session-id"), (405, -31405)),
        (session.within(Request::bare(Method::DELETE)), (405, -31405)),
    ] {
        let (status, code, _) = adapter.send(request).await.error().await;
        assert_eq!((status, code), expected);
    }
    assert_eq!(adapter.calls_so_far().await, 0);
}

#[tokio::test]
async fn only_a_cancellation_from_its_own_session_stops_a_call() {
    for setup in every_setup() {
        let (adapter, session) = start(setup).await;
        let stranger = Session::open(&Balancer::one(&adapter.url)).await;
        let cancel =
            |session: &Session| session.notification("notifications/cancelled", json!({"requestId": 1}));
        let mut survivor =
            adapter.send(stranger.tool("wait", json!({"for": adapter.folder.path().join("release")}))).await;
        let mut doomed = adapter.send(session.tool("wait", json!({"for": "/never"}))).await;
        assert!(survivor.next().await.is_some() && doomed.next().await.is_some());

        assert_eq!(adapter.send(cancel(&session)).await.status, 202);
        assert_eq!(doomed.next().await, None, "a cancelled call gets no response");
        adapter.until_cancelled().await;
        adapter.release();
        assert_eq!(survivor.value().await, "released");
    }
}

#[tokio::test]
async fn a_dropped_connection_is_not_a_cancellation() {
    let (adapter, session) = start(Setup::new("--eras legacy")).await;
    let mut call = adapter.send(session.tool("wait", json!({"for": "/never"}))).await;
    call.next().await.unwrap();
    drop(call);
    adapter.send(session.tool("work", json!({"steps": 5, "ms": 20}))).await.value().await;
    adapter.calls_so_far().await;
    assert_eq!(adapter.received("notifications/cancelled").len(), 0);
}

#[tokio::test]
async fn the_stream_carries_list_changes_and_subscribed_resources() {
    for setup in every_setup() {
        let (adapter, session) = start(setup).await;
        let send = async |request| adapter.send(request).await.result().await;
        let mut stream = adapter.send(session.stream()).await;
        let mut next = async || {
            stream
                .next()
                .await
                .map(|message| (message["method"].as_str().unwrap().to_owned(), message["params"].clone()))
                .unwrap()
        };

        send(session.request("resources/subscribe", json!({"uri": "a:"}))).await;
        send(session.tool("announce", json!({"uri": "a:"}))).await;
        assert_eq!(next().await.0, "notifications/tools/list_changed");
        assert_eq!(next().await, ("notifications/resources/updated".into(), json!({"uri": "a:"})));

        send(session.request("resources/unsubscribe", json!({"uri": "a:"}))).await;
        for _ in 0..2 {
            send(session.tool("announce", json!({"uri": "a:"}))).await;
            assert_eq!(next().await.0, "notifications/tools/list_changed");
        }
    }
}

#[tokio::test]
async fn the_log_level_reaches_a_modern_server_with_each_request() {
    let (adapter, session) = start(Setup::new("--listen 127.0.0.1:0")).await;
    for (level, messages) in [("debug", 3), ("error", 2)] {
        adapter.send(session.request("logging/setLevel", json!({"level": level}))).await.result().await;
        assert_eq!(
            adapter.send(session.tool("inspect", json!({}))).await.value().await["meta"]["io.modelcontextprotocol/logLevel"],
            level
        );
        assert_eq!(adapter.send(session.tool("work", json!({"steps": 1}))).await.all().await.len(), messages);
    }
}

#[tokio::test]
async fn batches_are_for_2025_03_26() {
    let (adapter, newer) = start(Setup::new("")).await;
    let session = Session::open_as(&Balancer::one(&adapter.url), "2025-03-26").await;
    let echo = |id: u64| session.tool("echo", json!({"n": id})).edit(|body| body["id"] = id.into()).body;
    let initialized = session.notification("notifications/initialized", json!({})).body;
    let batch = |session: &Session, items: Value| {
        session.within(Request::post(items)).without("mcp-protocol-version")
    };
    let mixed = json!([echo(1), initialized, initialize("2025-03-26", json!({})).body, 7, echo(2)]);
    let outline = |responses: Vec<Value>| {
        let mut all: Vec<_> = responses
            .iter()
            .map(|it| {
                format!(
                    "{} {} {}",
                    it["id"], it["result"]["structuredContent"]["value"]["n"], it["error"]["code"]
                )
            })
            .collect();
        all.sort();
        all
    };
    let expected = ["0 null -32601", "1 1 null", "2 2 null", "null null -32600"];

    assert_eq!(outline(adapter.send(batch(&session, mixed.clone())).await.all().await), expected);
    let array =
        adapter.send(batch(&session, mixed.clone()).header("accept", "application/json")).await.last().await;
    assert_eq!(outline(array.as_array().unwrap().clone()), expected);
    assert_eq!(adapter.send(batch(&session, json!([initialized]))).await.status, 202);
    for refused in [
        batch(&newer, mixed),
        batch(&session, json!([])),
        batch(&session, json!([echo(1), echo(1)])),
        batch(&session, (0..257).map(echo).collect()),
    ] {
        assert!(matches!(adapter.send(refused).await.error().await, (400, -32600, _)));
    }
}

#[tokio::test]
async fn a_closed_lane_names_the_supported_versions() {
    for (lane, is_open) in
        [("allow: false", false), ("until: 2020-01-01", false), ("until: 2999-01-01", true)]
    {
        let adapter = Setup::new("")
            .spec(&format!("auth: {{anonymous: true}}, legacyClients: {{{lane}}}"))
            .ready()
            .await;
        let reply = adapter.send(initialize("2025-06-18", json!({}))).await;
        let expected = if is_open {
            (200, Value::Null)
        } else {
            (400, json!({"supported": [MODERN], "requested": "2025-06-18"}))
        };
        assert_eq!((reply.status, reply.last().await["error"]["data"].clone()), expected);
        assert_eq!(adapter.tool("echo", json!({"a": 1})).await["a"], 1);
    }
}

#[tokio::test]
async fn a_shared_server_that_dies_of_the_unknown_is_sent_nothing_that_it_did_not_declare() {
    let (adapter, session) = start(Setup::new("--eras legacy --unknown die --no-resources")).await;
    assert_eq!(adapter.send(session.notification("notifications/example", json!({}))).await.status, 202);
    adapter.send(session.request("resources/subscribe", json!({"uri": "a:"}))).await.error().await;

    adapter.send(session.tool("echo", json!({}))).await.value().await;
    adapter.log.line(|line| line["detail"]["method"] == "tools/call").await;
    assert_eq!(
        [adapter.received("notifications/example"), adapter.received("resources/subscribe")].concat().len(),
        0
    );
}

#[tokio::test]
async fn each_mirrored_header_may_be_sent_without_the_other() {
    let (adapter, session) = start(Setup::new("--eras legacy")).await;
    for (name, value, status) in [
        ("mcp-method", "tools/call", 200),
        ("mcp-name", "echo", 200),
        ("mcp-method", "ping", 400),
        ("mcp-name", "other", 400),
    ] {
        assert_eq!(
            adapter.send(session.tool("echo", json!({})).header(name, value)).await.status,
            status,
            "{name}"
        );
    }
}

#[tokio::test]
async fn an_item_of_a_batch_that_is_no_message_is_audited_as_malformed() {
    let adapter = Setup::new("").ready().await;
    let session = Session::open_as(&Balancer::one(&adapter.url), "2025-03-26").await;
    adapter.send(session.within(Request::post(json!([1])))).await.all().await;
    adapter.log.line(|line| line["outcome"] == "malformed" && line["decision"] == "deny").await;
}
