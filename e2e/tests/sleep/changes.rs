//! What happens to a server while it sleeps.

use rustix::process::Signal;
use serde_json::json;

use super::{SLEEP, stand_in};
use crate::cluster::{HTTP, Namespace, OPEN, STDIO};
use crate::reach::certify;
use crate::rollouts::version;
use crate::support::clients::Balancer;
use crate::support::{Request, eventually, require};

#[tokio::test]
async fn a_revoked_key_and_a_bad_update_wake_nothing_and_a_good_one_is_tried_first() {
    let namespace = Namespace::new("changed").await;
    let keys = ["kept", "revoked"].map(|name| format!("{name}-0123456789abcdef"));
    namespace
        .kubectl(&format!(
            "create secret generic keys --from-literal a={} --from-literal b={}",
            keys[0], keys[1]
        ))
        .await;
    let fields = format!("{HTTP} {SLEEP} auth: {{apiKeys: [{{secretName: keys}}]}}, rollout: {{soak: 1s}}");
    let server = namespace.server("server", &fields).await;
    let [kept, revoked] = keys.map(|key| Balancer::one(&server.url).with_token(&key));
    server.asleep().await;
    let sleep = server.until("Sleeping").await.0["sleep"].take();

    namespace.kubectl(r#"patch secret keys --patch {"data":{"b":null}}"#).await;
    eventually(async || {
        require(revoked.send(Request::modern("tools/list", json!({}))).await.status == 401, "it lists")
    })
    .await;
    assert_eq!(revoked.send(Request::tool("echo", json!({}))).await.status, 401);
    server.patch(json!({"env": version("2")["env"], "rollout": {"checks": [{"tool": "absent"}]}})).await;
    let status = server.until("CheckFailed").await;
    assert!(
        status.holds("RolledBack") && status.holds("Available") && status.0["sleep"] == sleep,
        "{}",
        status.0
    );

    server.patch(json!({"env": version("3")["env"], "rollout": {"checks": null}})).await;
    assert_eq!(server.until("Sleeping").await.history(), ["1 Passed", "2 Failed CheckFailed", "3 Passed"]);
    assert_eq!(kept.send(Request::tool("variable", json!({"name": "VERSION"}))).await.value().await, "3");
}

#[tokio::test]
async fn a_call_waits_for_the_trial_of_a_rotated_secret() {
    let namespace = Namespace::new("rotated").await;
    namespace.kubectl("create secret generic api --from-literal token=first").await;
    let checks = "rollout: {soak: 1s, checks: [{tool: work, arguments: {steps: 1, ms: 5000}}]}";
    let server = namespace
        .server(
            "server",
            &format!("{STDIO} {OPEN} {SLEEP} {checks}, secrets: [{{name: api, env: {{TOKEN: token}}}}]"),
        )
        .await;
    server.asleep().await;
    namespace.kubectl(r#"patch secret api --patch {"stringData":{"token":"second"}}"#).await;
    server.until("Trial").await;
    assert_eq!(server.tool("variable", json!({"name": "TOKEN"})).await, "second");
    assert_ne!(server.status().await.0["candidate"]["phase"], "Trial");
}

#[tokio::test]
async fn a_stand_in_that_is_deleted_is_made_again_and_one_that_hangs_has_its_servers_woken() {
    let namespace = Namespace::new("stood-in").await;
    let server = namespace.server("server", &format!("{STDIO} {OPEN} {SLEEP}")).await;
    server.asleep().await;
    let first = stand_in(&namespace).await;
    namespace.kubectl("delete deployment mcp-stand-in").await;
    eventually(async || require(stand_in(&namespace).await.name() != first.name(), "the same pod")).await;

    stand_in(&namespace).await.process("adapter").signal(Signal::STOP);
    server.until_sleep("Awake").await;
    assert!(server.status().await.0["warnings"].to_string().contains("no stand-in answers"));
    server.serving().await;
}

#[tokio::test]
async fn a_certificate_that_cannot_be_used_has_it_woken_with_the_last_good_one() {
    let namespace = Namespace::new("certified").await;
    let folder = tempfile::tempdir().unwrap();
    certify(folder.path(), "localhost");
    namespace.kubectl(&format!("create secret generic good --from-file {}", folder.path().display())).await;
    let server =
        namespace.server("server", &format!("{HTTP} {OPEN} {SLEEP} tls: {{secretName: good}}")).await;
    server.asleep().await;
    namespace.mcp(0, "tools server").await.says("locate");
    assert!(server.pods().await.is_empty());

    server.patch(json!({"tls": {"secretName": "absent"}})).await;
    server.until_sleep("Awake").await;
    namespace.mcp(0, "call server echo word=again").await.says("again");
}

#[tokio::test]
async fn a_call_wakes_it_although_its_spec_cannot_be_acted_on() {
    let namespace = Namespace::new("unreadable").await;
    let server = namespace.server("server", &format!("{HTTP} {OPEN} {SLEEP}")).await;
    server.asleep().await;
    let too_large = json!({"name": "a", "livenessProbe": {"tcpSocket": {"port": 3_000_000_000u32}}});
    server.patch(json!({"pod": {"initContainers": [too_large]}})).await;
    server.until("InvalidSpec").await;
    assert_eq!(server.tool("work", json!({"tag": 1})).await, 1);
}
