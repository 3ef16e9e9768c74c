//! The objects that a server owns.

use serde_json::{Value, json};
use tokio::process::Command;

use crate::cluster::{Namespace, OPEN, STDIO, run};
use crate::support::{eventually, require};

const KINDS: &str = "deployments,services,serviceaccounts,configmaps,secrets,networkpolicies -l mcp-operator.dev/server=server";

/// Each child's name and content, without what the cluster assigns or the operator generates.
async fn children(namespace: &Namespace) -> Vec<Value> {
    let mut items = namespace.get(KINDS).await["items"].take();
    let summary = |child: &mut Value| {
        child["spec"]
            .as_object_mut()
            .into_iter()
            .for_each(|spec| spec.retain(|key, _| !key.starts_with("clusterIP")));
        json!([
            child["kind"],
            child["metadata"]["name"],
            child["metadata"]["ownerReferences"],
            child["spec"],
            child["data"]["policy.json"]
        ])
    };
    items.as_array_mut().unwrap().iter_mut().map(summary).collect()
}

#[tokio::test]
async fn children_are_repaired_and_go_with_their_server() {
    let namespace = Namespace::new("repair").await;
    let server = namespace.server("server", &format!("{STDIO} {OPEN}")).await;
    server.serving().await;
    let original = children(&namespace).await;
    for damage in [
        "scale deployment server --replicas 0",
        "set env deployment/server ADDED=1",
        r#"patch service server -p {"spec":{"selector":{"other":"x"},"sessionAffinity":"ClientIP"}}"#,
        r#"patch configmap server-mcp-policy -p {"data":{"policy.json":"{}"}}"#,
        r#"patch networkpolicy server --type merge -p {"spec":{"ingress":[{}]},"metadata":{"ownerReferences":null}}"#,
        "label service server mcp-operator.dev/server-",
        "delete secret server-mcp-keys",
        &format!("delete {KINDS}"),
    ] {
        namespace.kubectl(damage).await;
        eventually(async || require(children(&namespace).await == original, damage)).await;
    }
    server.serving().await;

    namespace.kubectl("delete mcpsrv server").await;
    eventually(async || {
        require(children(&namespace).await.is_empty() && server.pods().await.is_empty(), "children remain")
    })
    .await;
}

#[tokio::test]
async fn running_pods_take_new_keys_and_strangers_get_no_report() {
    let namespace = Namespace::new("keys").await;
    let server = namespace.server("server", &format!("{STDIO} {OPEN}")).await;
    server.serving().await;
    let pod = server.pods().await.remove(0);
    let report = format!("https://{}/report", pod.address(7782));
    let stranger =
        run(Command::new("curl").args(["--silent", "--show-error", "--insecure", &report]), "").await;
    assert!(stranger.as_ref().is_err_and(|error| error.contains("certificate required")), "{stranger:?}");

    namespace.kubectl(r#"patch secret server-mcp-keys -p {"stringData":{"tls.key":"edited"}}"#).await;
    // Ready now needs a new report, which needs the new keys at both ends.
    server.patch(json!({"limits": {"timeout": "1m"}})).await;
    server.serving().await;
    assert_eq!(server.pods().await[0].name(), pod.name());
}

#[tokio::test]
async fn an_object_of_the_same_name_is_never_taken_over() {
    let namespace = Namespace::new("taken").await;
    namespace.kubectl("create service clusterip server --tcp 5432").await;
    let theirs = namespace.get("service server").await;
    let server = namespace.server("server", &format!("{STDIO} {OPEN} replicas: 0")).await;
    assert!(server.until("NameTaken").await.message().contains(r#"Service named "server""#));
    assert_eq!(namespace.get("service server").await, theirs);

    namespace.kubectl("delete service server").await;
    server.until("ScaledToZero").await;
}

#[tokio::test]
async fn the_operators_account_goes_when_the_spec_names_another() {
    let namespace = Namespace::new("account").await;
    let server = namespace.server("server", &format!("{STDIO} {OPEN} replicas: 0")).await;
    server.until("ScaledToZero").await;
    assert!(namespace.get("serviceaccount server-mcp").await.is_object());
    server.patch(json!({"pod": {"serviceAccountName": "default"}})).await;
    server.until("ScaledToZero").await;
    eventually(async || require(namespace.get("serviceaccount server-mcp").await.is_null(), "it remains"))
        .await;
}
