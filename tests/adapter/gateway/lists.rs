//! Lists, and searching them.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{LEGACY, MODERN, MODERN_HTTP, Rig, list, names, until_listed};
use crate::support::clients::{Balancer, Session};
use crate::support::{Request, metrics};

const MISSING: &str = "dev.mcp-operator/missing";

async fn asked(rig: &Rig) -> f64 {
    metrics::value(&rig.gateway.replica(0).admin, "mcp_adapter_member_requests_total").await
}

#[tokio::test]
async fn a_list_has_every_page_of_every_member_and_asks_none_again() {
    let rig = Rig::start(&[LEGACY, MODERN]).await;
    let client = rig.ada_at(0);
    let (first, before) = (list(&client).await, asked(&rig).await);
    assert_eq!(names(&first), ["a_echo", "a_locate", "b_echo", "b_locate"]);
    assert!(
        first["cacheScope"] == "private"
            && first["ttlMs"].as_u64() > Some(0)
            && first["_meta"][MISSING].is_null()
    );
    assert_eq!((&list(&client).await["tools"], asked(&rig).await), (&first["tools"], before));

    let session = Session::open(&client).await;
    assert_eq!(
        client.send(session.request("tools/list", json!({}))).await.result().await,
        json!({"tools": first["tools"]})
    );
    let none = client.send(Request::modern("prompts/list", json!({}))).await.result().await;
    assert!(none["prompts"] == json!([]) && none["_meta"][MISSING].is_null(), "{none}");
    assert_eq!(rig.member("b").counter("mcp_adapter_process_starts_total").await, 1);
}

#[tokio::test]
async fn pages_survive_another_replica_and_a_change_of_members() {
    let thousands = "--eras modern --tools thousands";
    let rig = Rig::start(&[("", thousands, "Shared"), ("a", thousands, "Shared"), MODERN_HTTP]).await;
    let (client, mut all, mut cursor) = (rig.ada(), Vec::new(), Value::Null);
    loop {
        let page = client.send(Request::modern("tools/list", json!({"cursor": cursor}))).await.result().await;
        assert!(names(&page).len() <= 1000);
        if page["_meta"][MISSING].is_array() {
            continue;
        }
        if all.is_empty() {
            rig.set(|policy| _ = policy["group"]["members"].as_array_mut().unwrap().pop()).await;
        }
        all.extend(names(&page).into_iter().map(String::from));
        cursor = page["nextCursor"].clone();
        if cursor.is_null() {
            break;
        }
    }
    // The prefix takes all but one of a's names past 64 characters.
    assert!(
        all.is_sorted() && all.len() == 4002 && all[4000..] == ["a_echo", "echo"],
        "{:?}",
        &all[all.len() - 3..]
    );
    let forged = client.send(Request::modern("tools/list", json!({"cursor": "a_echo"}))).await.error().await;
    assert!(forged.1 == -32602 && forged.2.contains("list again without it"));
}

#[tokio::test]
async fn a_frozen_member_costs_only_its_own_tools_and_its_late_answer_is_announced_on_every_replica() {
    let rig = Rig::start(&[MODERN, MODERN_HTTP]).await;
    let (client, other_replica) = (rig.ada_at(0), rig.ada_at(1));
    let mut heard = super::streams::listen(&other_replica, json!({"toolsListChanged": true})).await;
    rig.member("a").program.signal(Signal::STOP);
    until_listed(&client, &["c_echo", "c_locate"]).await;
    let without = list(&client).await;
    assert_eq!([&without["_meta"][MISSING], &without["ttlMs"]], [&json!(["a"]), &json!(0)]);
    rig.member("a").program.signal(Signal::CONT);
    assert_eq!(heard.next().await.unwrap()["method"], "notifications/tools/list_changed");
    until_listed(&client, &["a_echo", "a_locate", "c_echo", "c_locate"]).await;
}

#[tokio::test]
async fn a_dead_members_last_list_stands_for_those_who_had_it() {
    let mut rig = Rig::start(&[MODERN, MODERN_HTTP]).await;
    let (ada, all) = (rig.ada_at(0), ["a_echo", "a_locate", "c_echo", "c_locate"]);
    let bob = Balancer::one(&ada.urls[0]).with_token(&rig.issuer.token(json!({"sub": "bob"})));
    until_listed(&ada, &all).await;
    rig.members[0].1.replicas[0] = None;
    let admin = rig.gateway.replica(0).admin.clone();
    metrics::until(&admin, "mcp_adapter_member_up member=shop/a", 0.0).await;
    rig.gateway.replica(0).until_readiness("ready").await;
    assert_eq!(names(&list(&ada).await), all);
    until_listed(&bob, &all[2..]).await;

    rig.members[0].1.kind = "--tools fewer".into();
    rig.members[0].1.seat(0).await;
    metrics::until(&admin, "mcp_adapter_member_up member=shop/a", 1.0).await;
    for client in [ada, bob] {
        until_listed(&client, &["a_echo", "c_echo", "c_locate"]).await;
    }
}

#[tokio::test]
async fn search_finds_and_calls_only_what_the_caller_may_use() {
    let rig = Rig::start(&[MODERN, LEGACY]).await;
    rig.set(|policy| {
        policy["group"]["toolSearch"] = json!({"alwaysListed": ["*_echo"]});
        policy["access"] = json!([{"everyone": true, "tools": ["a_*"]}]);
    })
    .await;
    let client = rig.ada_at(0);
    until_listed(&client, &["a_echo", "call-tool", "find-tools"]).await;
    let session = Session::open(&client).await;
    let query = json!({"query": "locating a zone", "limit": 1});
    for find in [Request::tool("find-tools", query.clone()), session.tool("find-tools", query)] {
        let result = client.send(find).await.result().await;
        let found = &result["structuredContent"];
        assert!(
            names(found) == ["a_locate"]
                && found["tools"][0]["inputSchema"]["properties"]["zone"].is_object()
        );
        assert_eq!(
            &serde_json::from_str::<Value>(result["content"][0]["text"].as_str().unwrap()).unwrap(),
            found
        );
    }

    let wrapped = |name| Request::tool("call-tool", json!({"name": name, "arguments": {"n": 1}}));
    assert_eq!(client.send(wrapped("a_echo")).await.value().await, json!({"n": 1}));
    assert_eq!(client.send(wrapped("b_echo")).await.status, 403);
    let line = rig.gateway.replica(0).log.line(|line| line["decision"] == "deny").await;
    assert_eq!([&line["tool"], &line["member"]], ["b_echo", "shop/b"]);
    for mistake in [
        wrapped("call-tool"),
        Request::tool("call-tool", json!({})),
        Request::tool("find-tools", json!({"query": "x", "limit": 0})),
    ] {
        assert_eq!(client.send(mistake).await.result().await["isError"], true);
    }
    rig.set(|policy| {
        policy["group"]["toolSearch"] = json!({});
        policy["disabledTools"] = json!(["call-tool"]);
    })
    .await;
    assert_eq!(client.send(wrapped("a_echo")).await.status, 403);
}

#[tokio::test]
async fn a_list_that_fails_is_reported_and_asked_for_again_until_the_client_can_be_told() {
    let rig = Rig::start(&[MODERN]).await;
    let (client, admin) = (rig.ada_at(0), &rig.gateway.replica(0).admin);
    metrics::until(admin, "mcp_adapter_member_up", 1.0).await;
    let mut heard = super::streams::listen(&client, json!({"toolsListChanged": true})).await;
    client.send(Request::tool("a_list-as", json!({"tools": "failing"}))).await.result().await;
    assert_eq!(list(&client).await["_meta"][MISSING], json!(["a"]));
    metrics::until(admin, "mcp_adapter_member_up", 0.0).await;

    client.send(Request::tool("a_list-as", json!({}))).await.result().await;
    assert_eq!(heard.next().await.unwrap()["method"], "notifications/tools/list_changed");
    until_listed(&client, &["a_echo", "a_locate"]).await;
    metrics::until(admin, "mcp_adapter_member_up", 1.0).await;
}

#[tokio::test]
async fn a_rate_limit_below_the_number_of_pages_only_delays_a_list() {
    let rig = Rig::start(&[MODERN]).await;
    rig.set_member("a", json!({"perReplica": {"callerRequestsPerSecond": 1}})).await;
    until_listed(&rig.ada_at(0), &["a_echo", "a_locate"]).await;
}

#[tokio::test]
async fn one_callers_hanging_lists_keep_nobody_from_the_tools() {
    let rig = Rig::start(&[("a", "--eras modern --tools slow-prompts", "Shared")]).await;
    let greedy =
        Balancer::one(&rig.gateway.replica(0).url).with_token(&rig.issuer.token(json!({"sub": "bob"})));
    let prompts = |note: String| {
        let mut request = Request::modern("prompts/list", json!({}));
        request.body["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
            json!({"experimental": {note: {}}});
        greedy.send(request)
    };
    futures::future::join_all((0..64).map(|number| prompts(number.to_string()))).await;
    assert!(prompts("x".repeat(20_000)).await.error().await.2.contains("at most 16 KiB"));
    until_listed(&rig.ada_at(0), &["a_echo", "a_locate"]).await;
    assert!(rig.member("a").received("prompts/list").len() <= 4);
}
