//! A status that is removed or spoilt, as by a restore or by another release.

use serde_json::{Value, json};

use super::{Transport, version};
use crate::cluster::{Namespace, Server};
use crate::load::without_a_failed_call;
use crate::support::{eventually, require};

async fn edit_status(server: &Server<'_>, operations: &Value) {
    let arguments =
        format!("patch mcpsrv {} --subresource status --type json --patch-file /dev/stdin", server.name);
    server.namespace.try_kubectl(&arguments, &operations.to_string()).await.unwrap();
}

/// What runs and what is stored, each with its UID, so that one that was made again shows.
async fn objects(server: &Server<'_>) -> Vec<Value> {
    let stored = server.namespace.get("controllerrevisions").await["items"].take();
    let pods = server.pods().await.into_iter().map(|pod| pod.0);
    stored
        .as_array()
        .unwrap()
        .iter()
        .cloned()
        .chain(pods)
        .map(|it| json!([it["metadata"]["name"], it["metadata"]["uid"]]))
        .collect()
}

/// Damages the status in each way, and expects the same record, pods and stored revisions after each.
async fn survives_any_damage(server: &Server<'_>, reason: &str, templates: usize) {
    let record =
        |status: &Value| json!([status["good"], status["candidate"], status["rejected"], status["history"]]);
    let before = record(&server.until(reason).await.0);
    let objects_before = eventually(async || {
        let objects = objects(server).await;
        let stored = objects.iter().filter(|it| it[0].as_str().unwrap().contains("-template-"));
        require(stored.count() == templates, &objects).map(|()| objects)
    });
    let objects_before = objects_before.await;
    let stray = json!({"release": {"revision": 9, "template": "t", "content": ""}, "phase": "Later", "since": "2027-01-01T00:00:00Z"});
    without_a_failed_call(&server.url, async {
        for damage in [
            json!({"op": "remove", "path": "/status"}),
            json!({"op": "replace", "path": "/status/history/0/number", "value": 1_u64 << 40}),
            json!({"op": "remove", "path": "/status/good"}),
            json!({"op": "remove", "path": "/status/history"}),
            json!({"op": "add", "path": "/status/candidate", "value": stray}),
        ] {
            edit_status(server, &json!([damage])).await;
            eventually(async || {
                let status = server.until(reason).await.0;
                require(record(&status) == before, (&damage, status))
            })
            .await;
            assert_eq!(objects(server).await, objects_before, "{damage}");
        }
    })
    .await;
    server.until_event("Warning", "StatusRecovered", "is the good one").await;
}

#[tokio::test]
async fn a_server_that_was_rolled_back_stays_so() {
    let namespace = Namespace::new("lost-rolled-back").await;
    let server = Transport::Stdio.serving(&namespace, "").await;
    server.patch(json!({"env": version("2")["env"], "rollout": {"checks": [{"tool": "absent"}]}})).await;
    survives_any_damage(&server, "CheckFailed", 2).await;
    assert_eq!(server.tool("variable", json!({"name": "VERSION"})).await, Value::Null);
}

#[tokio::test]
async fn a_pinned_server_serves_the_same_revision() {
    let namespace = Namespace::new("lost-pinned").await;
    let server = Transport::Http.serving(&namespace, "").await;
    server.patch(version("2")).await;
    server.until("Serving").await;
    server.patch(json!({"rollout": {"pinRevision": 1}})).await;
    survives_any_damage(&server, "Pinned", 1).await;
    assert_eq!(server.tool("variable", json!({"name": "VERSION"})).await, Value::Null);
}

#[tokio::test]
async fn what_a_later_release_wrote_is_kept_and_its_restrictions_stay() {
    let namespace = Namespace::new("later-release").await;
    let server = Transport::Stdio.serving(&namespace, "").await;
    edit_status(&server, &json!([{"op": "replace", "path": "/status/history/0/outcome", "value": "Later"}]))
        .await;
    let mut policy = namespace.get("configmap server-mcp-policy").await;
    let text = policy["data"]["policy.json"].as_str().unwrap().replacen(
        '{',
        r#"{"later": 1, "requires": ["later"],"#,
        1,
    );
    policy["data"]["policy.json"] = text.into();
    namespace.try_kubectl("replace -f -", &policy.to_string()).await.unwrap();

    let status = server.until("UnknownField").await;
    assert!(
        status.message().contains("stay in force: later") && status.history() == ["1 Later"],
        "{}",
        status.0
    );
    namespace.kubectl("delete configmap server-mcp-policy").await;
    assert_eq!(server.until("Serving").await.history(), ["1 Later"]);
}
