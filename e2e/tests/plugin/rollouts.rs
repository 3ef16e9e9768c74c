//! `status`, `history`, `diff`, `rollback` and `retry`.

use serde_json::json;

use crate::cluster::{Namespace, OPEN, STDIO, ctr};
use crate::rollouts::version;
use crate::support::Request;

#[tokio::test]
async fn a_rollout_is_followed_explained_and_taken_back() {
    let namespace = Namespace::new("steer").await;
    let server =
        namespace.server("shop", &format!("{STDIO} rollout: {{soak: 1s, toolChanges: Compatible}}")).await;
    let status = namespace.mcp(0, "status shop --watch").await;
    status.says("Health: Ready").says("Revision: 1, localhost/fixture:1").says("serving Ready 0");
    namespace.mcp(3, "rollback shop").await.says("no earlier revision has passed");

    server.patch(json!({"args": ["--tools", "reworded"], "rollout": {"soak": "10m"}})).await;
    namespace.mcp(4, "status shop").await.says("Not ready");
    server.patch(json!({"rollout": {"soak": "1s"}})).await;
    namespace.mcp(0, "status shop --watch").await.says("Revision: 2");
    namespace.mcp(0, "diff shop --from 2").await.says("have the same tools");

    server.patch(json!({"args": ["--tools", "fewer"]})).await;
    let refused = namespace.mcp(1, "status shop --watch").await;
    refused.says("Revision: 2").says("RECENT EVENT").says("Next: See what changed: kubectl mcp diff shop");
    assert_eq!(namespace.mcp(1, "status shop -o json").await.json()["status"]["good"]["revision"], 2);
    namespace.mcp(1, "diff shop").await.says("FROM REVISION 2 TO 3 yes").says("locate");
    assert_eq!(namespace.mcp(1, "diff shop --to 2 -o json").await.json()["changes"][0]["breaking"], false);
    namespace.mcp(0, "history shop").await.says("2 good Passed").says("ToolsChanged localhost/fixture:1");
    assert_eq!(namespace.mcp(0, "history shop -o json").await.json()[2]["number"], 3);

    namespace.mcp(3, "rollback shop --to 9").await.says("one of [1, 2, 3]");
    namespace.mcp(0, "rollback shop --watch").await.says("pinned to revision 2");
    namespace.mcp(0, "rollback shop --to 1 --watch").await;
    assert_eq!(namespace.mcp(0, "tools shop -o json").await.json()[1]["description"], "");
    namespace.mcp(1, "rollback shop --unpin --watch").await.says("ToolsChanged");
}

#[tokio::test]
async fn a_revision_that_failed_for_an_outside_cause_passes_when_it_is_retried() {
    let namespace = Namespace::new("retry").await;
    let server = namespace.server("shop", &format!("{STDIO} rollout: {{soak: 1s}}")).await;
    server.until("Serving").await;
    let image = format!("localhost/{}:1", namespace.0);
    server.patch(json!({"image": image, "imagePullPolicy": "Never"})).await;
    namespace.mcp(1, "status shop --watch").await.says("kubectl mcp retry shop");
    ctr(&format!("images tag localhost/fixture:1 {image}")).await;
    namespace.mcp(0, "retry shop --watch").await;
    namespace.mcp(0, "history shop").await.says("2 good Passed");
}

#[tokio::test]
async fn a_watch_succeeds_only_with_the_change_in_effect_and_what_was_taken_back_stays_so() {
    let namespace = Namespace::new("in-effect").await;
    namespace.kubectl("create secret generic api --from-literal token=first").await;
    let fields =
        format!("{STDIO} {OPEN} secrets: [{{name: api, env: {{TOKEN: token}}}}], rollout: {{soak: 1s}}");
    let server = namespace.server("shop", &fields).await;
    server.until("Serving").await;
    namespace.kubectl(r#"patch secret api -p {"stringData":{"token":"second"}}"#).await;
    namespace.mcp(0, "status shop --watch").await;
    let token = Request::tool("variable", json!({"name": "TOKEN"}));
    assert_eq!(server.balancer().await.send(token).await.value().await, "second");

    server.patch(version("2")).await;
    server.until("Serving").await;
    namespace.mcp(0, "rollback shop").await.says("pinned to revision 1");
    // Flux would take back a field of such a manager.
    let managers = namespace.kubectl("get mcpsrv shop --show-managed-fields -o json").await;
    let managers =
        serde_json::from_str::<serde_json::Value>(&managers).unwrap()["metadata"]["managedFields"].take();
    let pinner =
        managers.as_array().unwrap().iter().find(|it| it.to_string().contains("pinRevision")).unwrap();
    assert!(!pinner["manager"].as_str().unwrap().starts_with("kubectl"));
    namespace.mcp(0, "status shop --watch").await;
    server.patch(version("3")).await;
    namespace.mcp(1, "status shop --watch").await.says("holds back revision 3").says("--unpin");
    namespace.mcp(0, "rollback shop --unpin --watch").await;
    namespace.mcp(0, "history shop").await.says("2 Passed TakenBack");
    namespace.mcp(0, "rollback shop").await.says("pinned to revision 1");
}
