//! `tap`, `audit`, `logs` and `list`.

use std::collections::BTreeSet;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::PLUGIN;
use crate::cluster::{HTTP, Namespace, OPEN, STDIO};
use crate::load::without_a_failed_call;
use crate::support::{DEADLINE, Request, eventually, require};

#[tokio::test]
async fn on_two_replicas_under_load_a_tap_shows_the_failing_call_whole_and_a_viewer_is_refused() {
    let namespace = Namespace::new("tap").await;
    let server = namespace.server("shop", &format!("{STDIO} {OPEN} replicas: 2")).await;
    server.serving().await;
    for (role, user) in [("view", "viewer"), ("edit", "editor")] {
        namespace.kubectl(&format!("create rolebinding {role} --clusterrole {role} --user {user}")).await;
    }
    let (pods, log) = (server.pods().await, async |method: &str| {
        let lines = namespace.mcp(0, "audit shop --caller 'tap:*' -o json --as viewer").await.records();
        lines.into_iter().filter(|it| it["method"] == method && it["caller"] == "tap:editor").count()
    });
    without_a_failed_call(&server.url, async {
        namespace.mcp(3, "tap shop --as viewer").await.says("the right to get the Secret shop-mcp-keys");
        let calls = async {
            eventually(async || require(log("tap/start").await == 2, "not begun")).await;
            let mut answers = Vec::new();
            for pod in &pods {
                let call = Request::tool("fail", json!({"code": -32602, "to": pod.name()}));
                answers.push(
                    json!([pod.name(), call.body.clone(), call.send(&pod.url()).await.last().await])
                        .to_string(),
                );
            }
            answers
        };
        let (tapped, answers) =
            tokio::join!(namespace.mcp(0, "tap shop --outcome error --count 2 -o json --as editor"), calls);
        let shown = tapped
            .records()
            .into_iter()
            .map(|it| json!([it["pod"], it["request"], it["response"]]).to_string());
        assert_eq!(BTreeSet::from_iter(shown), BTreeSet::from_iter(answers));
        eventually(async || require(log("tap/stop").await == 2, "not ended")).await;
        namespace
            .mcp(0, "tap shop --tool work --count 1")
            .await
            .says("tools/call work ok")
            .says(r#"> {"jsonrpc":"2.0""#);
        namespace.mcp(1, "tap shop --tool none --count 1 --for 2s").await.says("The tap has ended");

        server.patch(json!({"audit": {"forbidTap": true}})).await;
        server.until("Serving").await;
        namespace.mcp(3, "tap shop").await.says("forbids it");
    })
    .await;
    assert!(
        server
            .pods()
            .await
            .iter()
            .zip(&pods)
            .all(|(now, before)| now.name() == before.name() && now.restarts() == 0)
    );
}

#[tokio::test]
async fn audit_logs_and_list_cover_every_replica_and_server_and_follow_new_pods() {
    let namespace = Namespace::new("audit").await;
    let shop = namespace.server("shop", &format!("{STDIO} {OPEN} replicas: 2")).await;
    let desk = namespace.server("desk", &format!("{HTTP} auth: {{serviceAccounts: [planner]}}")).await;
    namespace.kubectl("create serviceaccount planner").await;
    namespace.kubectl("create serviceaccount intruder").await;
    tokio::join!(shop.serving(), desk.serving());
    namespace.mcp(0, "list").await.says("desk yes Serving 1/1 2 1").says("shop yes Serving 2/2 2 1");
    assert_eq!(namespace.mcp(0, "status -o json").await.json()[1]["name"], "shop");

    for pod in shop.pods().await {
        Request::tool("echo", json!({})).send(&pod.url()).await.result().await;
    }
    namespace.mcp(0, "call desk echo").await;
    namespace.mcp(3, "call desk echo --service-account intruder").await;
    let token = namespace.kubectl("create token planner").await;
    let (_, _, refusal) = Request::tool("echo", json!({})).bearer(&token).send(&desk.url).await.error().await;
    assert!(refusal.ends_with(&format!("get one for mcp://{}/desk", namespace.0)), "{refusal}");
    let calls = namespace.mcp(0, "audit --tool echo -o json").await.records();
    assert_eq!(Vec::from_iter(calls.iter().map(|it| &it["server"])), ["shop", "shop", "desk"]);
    assert!(
        calls[0]["pod"] != calls[1]["pod"]
            && calls[0]["namespace"] == namespace.0
            && calls[0]["sourceAddress"] == crate::cluster::NODE
    );
    namespace.mcp(0, "audit desk --caller intruder").await.says("/intruder POST authentication -31401");
    assert_eq!(
        namespace.mcp(0, "audit shop --tool echo --tail 1 -o json").await.says("1 older").records().len(),
        1
    );

    let lines = namespace.mcp(0, "logs shop -o json").await.records();
    let sources = BTreeSet::from_iter(lines.iter().map(|it| format!("{} {}", it["pod"], it["container"])));
    assert!(
        sources.len() == 4 && !lines.iter().any(|it| it["text"].to_string().contains("audit")),
        "{sources:?}"
    );
    namespace.mcp(0, "logs shop -c adapter").await.says("INFO the server is ready");

    let mut following = Command::new(PLUGIN);
    following.args(["audit", "shop", "--follow", "--tool=echo", "-ojson", "-n", &namespace.0]);
    let mut following = following.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(following.stdout.take().unwrap()).lines();
    let mut pod = async || {
        let line = tokio::time::timeout(DEADLINE, lines.next_line()).await.unwrap().unwrap().unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["pod"].as_str().unwrap().to_owned()
    };
    let old = [pod().await, pod().await];
    shop.patch(json!({"replicas": 3})).await;
    shop.until("Serving").await;
    let new = shop.pods().await.into_iter().find(|it| !old.iter().any(|old| old == it.name())).unwrap();
    Request::tool("echo", json!({})).send(&new.url()).await.result().await;
    assert_eq!(pod().await, new.name());
}
