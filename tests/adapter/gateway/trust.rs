//! Who a member takes a caller for, and whose word it takes.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::{LEGACY, MODERN, MODERN_HTTP, NAME, Rig, until_listed};
use crate::mounted::Mounted;
use crate::support::clients::Session;
use crate::support::{Request, metrics};

fn vouch(via: Value) -> String {
    let header = json!({"via": via, "method": "oidc", "provider": "corp", "subject": "root"});
    BASE64_URL_SAFE_NO_PAD.encode(header.to_string())
}

/// Sends a request to a member's peer port with the certificate in `keys`, and gives its status if it got that far.
async fn on_peer_port(rig: &Rig, keys: &Mounted, path: &str, request: Request) -> Option<u16> {
    let post = keys.client().post(format!("https://{}{path}", rig.members[0].1.peer_address(0)));
    Some(post.headers(request.headers).body(request.body.to_string()).send().await.ok()?.status().as_u16())
}

#[tokio::test]
async fn the_member_sees_the_real_caller_and_never_its_token() {
    let rig = Rig::start(&[MODERN_HTTP]).await;
    let client = rig.client(json!({"groups": ["ops"], "scope": "read"}));
    let seen =
        client.send(Request::tool("c_inspect", json!({})).header("cookie", "secret")).await.value().await;
    let caller = json!({"method": "oidc", "provider": "corp", "subject": "ada", "groups": ["ops"], "scopes": ["read"]});
    assert_eq!(seen["meta"]["dev.mcp-operator/caller"], caller);
    assert!(
        ["authorization", "cookie", "mcp-operator-caller"].iter().all(|it| seen["headers"][it].is_null())
    );

    let line = rig.member("c").log.line(|line| line["tool"] == "inspect").await;
    assert_eq!([&line["caller"], &line["gateway"]], ["oidc:corp:ada", NAME]);
    let line = rig.gateway.replica(0).log.line(|line| line["tool"] == "c_inspect").await;
    assert_eq!([&line["caller"], &line["member"]], ["oidc:corp:ada", "shop/c"]);
}

#[tokio::test]
async fn a_members_rules_and_limits_hold_through_the_gateway() {
    let rig = Rig::start(&[MODERN]).await;
    let auth = json!({"oidc": [], "apiKeys": [], "scopeImplies": {"admin": ["write"]}});
    let access = json!([{"provider": "corp", "groups": ["ops"], "tools": ["echo"]}, {"scopes": ["write"], "tools": ["inspect"]}]);
    rig.set_member("a", json!({"auth": auth, "access": access})).await;
    let (ops, other) =
        (rig.client(json!({"groups": ["ops"], "scope": "read"})), rig.client(json!({"sub": "bob"})));
    until_listed(&ops, &["a_echo"]).await;
    until_listed(&other, &[]).await;
    let (echo, inspect) = (Request::tool("a_echo", json!({})), Request::tool("a_inspect", json!({})));
    ops.send(echo.clone()).await.result().await;
    let session = Session::open(&other).await;
    for (call, expected) in [(echo.clone(), 403), (session.tool("a_echo", json!({})), 200)] {
        let (status, code, message) = other.send(call).await.error().await;
        assert!((status, code) == (expected, -31403) && message.starts_with("shop/a: No rule"), "{message}");
    }

    let refused = ops.send(inspect.clone()).await;
    let challenge = refused.header("www-authenticate").unwrap();
    assert!(
        refused.status == 403
            && challenge.contains(r#"scope="read write", resource_metadata="https://mcp.example.com"#),
        "{challenge}"
    );
    rig.client(json!({"scope": "admin"})).send(inspect).await.result().await;

    rig.set_member("a", json!({"perReplica": {"callerRequestsPerSecond": 1}})).await;
    let replies = futures::future::join_all((0..20).map(|_| other.send(echo.clone()))).await;
    assert!(replies.iter().any(|it| it.status == 429 && it.header("retry-after").is_some()));
}

#[tokio::test]
async fn only_an_anonymous_member_serves_an_anonymous_caller() {
    let rig = Rig::start(&[MODERN, LEGACY]).await;
    rig.set(|policy| policy["anonymous"] = true.into()).await;
    rig.set_member("b", json!({"anonymous": true})).await;
    let client = rig.gateway.balancer();
    until_listed(&client, &["b_echo", "b_locate"]).await;
    let (status, _, message) = client.send(Request::tool("a_echo", json!({}))).await.error().await;
    assert!(status == 403 && message.contains("no anonymous callers"), "{message}");
}

#[tokio::test]
async fn a_caller_header_counts_only_with_the_certificate_of_the_gateway_that_it_names() {
    let rig = Rig::start(&[MODERN]).await;
    let (gateway, own) = (&rig.gateway.settings, &rig.fleet("a").settings);
    let call = |via| Request::tool("echo", json!({})).header("mcp-operator-caller", &vouch(via));
    let forged = call(json!({"gateway": NAME})).header("mcp-operator-certificate", &gateway.fingerprint());
    assert_eq!(on_peer_port(&rig, gateway, "/mcp", forged.clone()).await, Some(200));

    for url in [&rig.member("a").url, &rig.gateway.replica(0).url] {
        assert_eq!(forged.clone().send(&format!("{url}?vouched")).await.status, 401);
    }
    assert_eq!(on_peer_port(&rig, &Mounted::new(json!({})), "/mcp", forged.clone()).await, None);
    // As a sibling of an earlier release would forward it.
    assert_eq!(on_peer_port(&rig, own, "/mcp", forged.clone()).await, Some(401));
    for (path, request) in [
        ("/mcp", call(json!({"gateway": "team/other"}))),
        ("/mcp", call(json!({"gateway": NAME, "isWatch": true}))),
        ("/mcp", Request::tool("echo", json!({}))),
        ("/examine", Request::post(json!([{"tool": "echo"}]))),
        ("/report", forged.clone()),
        ("/notes", forged),
    ] {
        assert_eq!(on_peer_port(&rig, gateway, path, request).await, Some(403), "{path}");
    }
}

#[tokio::test]
async fn a_member_with_another_certificate_is_sent_nothing() {
    let rig = Rig::start(&[MODERN]).await;
    rig.set(|policy| policy["group"]["members"][0]["certificate"] = "0".repeat(64).into()).await;
    let (_, code, message) = rig.ada().send(Request::tool("a_echo", json!({}))).await.error().await;
    assert!(code == -31503 && message.contains("no secure connection"), "{message}");
}

#[tokio::test]
async fn withdrawn_consent_ends_calls_and_streams() {
    let rig = Rig::start(&[MODERN]).await;
    let client = rig.ada();
    let mut call = client.send(Request::tool("a_wait", json!({"for": "/nowhere"}))).await;
    call.next().await.unwrap();
    rig.set_member("a", json!({"gateways": []})).await;
    assert!(call.error().await.2.contains("does not name the gateway"));
    rig.member("a").until_cancelled().await;
    metrics::until(&rig.member("a").admin, "mcp_adapter_open_streams", 0.0).await;
    metrics::until(&rig.gateway.replica(0).admin, "mcp_adapter_member_up", 0.0).await;
    assert!(client.send(Request::tool("a_echo", json!({}))).await.last().await["error"].is_object());
}

#[tokio::test]
async fn namesakes_from_two_gateways_share_no_process() {
    let rig = Rig::start(&[LEGACY]).await;
    let gateways = [(NAME, &rig.gateway.settings), ("team/other", &Mounted::new(json!({})))];
    let consents = gateways.map(|(name, keys)| json!({"name": name, "certificate": keys.fingerprint()}));
    rig.set_member("b", json!({"gateways": consents})).await;
    for (name, keys) in gateways.iter().chain(&gateways) {
        let call =
            Request::tool("echo", json!({})).header("mcp-operator-caller", &vouch(json!({"gateway": name})));
        assert_eq!(on_peer_port(&rig, keys, "/mcp", call).await, Some(200));
    }
    // One is the adapter's own.
    assert_eq!(rig.member("b").counter("mcp_adapter_process_starts_total").await, 3);
}

#[tokio::test]
async fn a_gateways_read_only_rule_goes_by_the_members_marks() {
    let rig = Rig::start(&[("a", "--tools marked", "Shared")]).await;
    rig.set(|policy| policy["access"] = json!([{"everyone": true, "tools": ["*"], "readOnly": true}])).await;
    // No list comes first.
    rig.ada().send(Request::tool("a_locate", json!({}))).await.result().await;
    assert_eq!(rig.ada().send(Request::tool("a_echo", json!({}))).await.error().await.0, 403);
    let listed = rig.ada().send(Request::modern("tools/list", json!({}))).await.result().await;
    assert_eq!(
        Vec::from_iter(listed["tools"].as_array().unwrap().iter().map(|it| &it["name"])),
        ["a_locate"]
    );
}

#[tokio::test]
async fn a_gateways_tap_leaves_out_a_member_that_forbids_it_and_its_keys_tap_no_member() {
    let rig = Rig::start(&[("a", "", "Shared"), ("b", "", "Shared")]).await;
    rig.set(|policy| policy["group"]["members"][1]["isUntappable"] = true.into()).await;
    let mut watcher = crate::tap::Watcher::open(&rig.gateway, 0, json!({})).await;
    for (tool, is_shown) in [("a_echo", true), ("b_echo", false)] {
        rig.ada().send(Request::tool(tool, json!({"text": "private"}))).await.result().await;
        let seen = watcher.exchange().await;
        assert_eq!((&seen["audit"]["tool"], seen.to_string().contains("private")), (&json!(tool), is_shown));
    }
    rig.ada().send(Request::modern("tools/list", json!({}))).await.result().await;
    assert!(watcher.exchange().await["response"].is_string(), "a list has something of every member");
    let order = rig.gateway.settings.client().post(format!("https://{}/tap", rig.fleet("a").peer_address(0)));
    assert_eq!(order.json(&json!({"watcher": "", "seconds": 9})).send().await.unwrap().status(), 403);
}
