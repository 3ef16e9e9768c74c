//! A rule of the cluster that comes after a server, and refuses what the server already has.

use serde_json::json;

use super::Transport;
use crate::cluster::{Namespace, STDIO};
use crate::support::{Request, eventually, require};

/// Refuses updates of this namespace's `resource` unless `expression` holds, and waits until `probe` is refused.
pub async fn demand(namespace: &Namespace, resource: &str, expression: &str, probe: &str) {
    let (api, metadata) = ("admissionregistration.k8s.io/v1", json!({"name": namespace.0}));
    let rule =
        json!({"apiGroups": ["*"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": [resource]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace.0}});
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": expression, "message": "against the house rules"}],
    });
    let binding = json!({"policyName": namespace.0, "validationActions": ["Deny"]});
    for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
    {
        namespace
            .apply(&json!({"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec}).to_string())
            .await;
    }
    eventually(async || {
        let tried = namespace.try_kubectl(&format!("annotate --dry-run=server {probe} a=b"), "").await;
        require(tried.as_ref().is_err_and(|error| error.contains("house rules")), tried)
    })
    .await;
}

#[tokio::test]
async fn a_revision_that_meets_a_new_rule_replaces_one_that_does_not() {
    let namespace = Namespace::new("new-rule").await;
    let server = Transport::Stdio.serving(&namespace, "").await;
    demand(&namespace, "deployments", "'team' in object.spec.template.metadata.labels", "deployment server")
        .await;
    server.patch(json!({"replicas": 2})).await;
    assert!(server.until("Rejected").await.message().contains("house rules"));

    server.patch(json!({"pod": {"labels": {"team": "sales"}}})).await;
    assert_eq!(server.until("Serving").await.history(), ["1 Passed", "2 Passed"]);
}

#[tokio::test]
async fn callers_stay_admitted_while_the_key_secret_cannot_be_written() {
    let namespace = Namespace::new("frozen-keys").await;
    let key = "a-key-of-enough-length";
    namespace.kubectl(&format!("create secret generic callers --from-literal app={key}")).await;
    let server =
        namespace.server("server", &format!("{STDIO} auth: {{apiKeys: [{{secretName: callers}}]}}")).await;
    server.serving().await;
    demand(
        &namespace,
        "secrets",
        "'team' in object.metadata.labels && !request.userInfo.username.contains('mcp-operator')",
        "secret server-mcp-keys",
    )
    .await;
    namespace.kubectl("label secret server-mcp-keys team=sales").await;

    assert!(server.until("Rejected").await.message().contains("house rules"));
    assert!(namespace.get("configmap server-mcp-policy").await["data"].to_string().contains("digest"));
    Request::tool("echo", json!({})).bearer(key).send(&server.url).await.value().await;
}

#[tokio::test]
async fn a_write_that_keeps_failing_is_named_meets_its_deadline_and_stops_no_later_edit() {
    let namespace = Namespace::new("failing-write").await;
    let server = Transport::Stdio.serving(&namespace, "").await;
    // A webhook that nothing serves makes the API server answer 500.
    let webhook = json!({
        "name": "absent.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["deployments"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.0}},
        "matchConditions": [{"name": "marked", "expression": "'marked' in object.spec.template.metadata.labels"}],
    });
    let kind = "ValidatingWebhookConfiguration";
    let object = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": namespace.0}, "webhooks": [webhook]});
    namespace.apply(&object.to_string()).await;
    eventually(async || {
        let mark = r#"{"spec":{"template":{"metadata":{"labels":{"marked":"a"}}}}}"#;
        let tried =
            namespace.try_kubectl(&format!("patch deployment server --dry-run=server -p {mark}"), "").await;
        require(tried.is_err(), tried)
    })
    .await;

    server.patch(json!({"pod": {"labels": {"marked": "a"}}, "rollout": {"deadline": "1h"}})).await;
    assert!(server.until("RequestFailed").await.message().contains("absent.example.com"));
    server.patch(json!({"rollout": {"deadline": "1s"}})).await;
    assert!(server.until("DeadlineExceeded").await.message().contains("absent.example.com"));
    server
        .patch(json!({"pod": {"labels": {"marked": null, "other": "a"}}, "rollout": {"deadline": "5m"}}))
        .await;
    assert_eq!(
        server.until("Serving").await.history(),
        ["1 Passed", "2 Failed DeadlineExceeded", "3 Passed"]
    );
    namespace.kubectl(&format!("delete {kind} {}", namespace.0)).await;
}
