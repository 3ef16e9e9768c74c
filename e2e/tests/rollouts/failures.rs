//! Updates that must not take the server down.

use serde_json::{Value, json};

use super::{Transport, on_both_transports, until_all_have, version};
use crate::load::{failed_calls, without_a_failed_call};
use crate::support::{Request, eventually, require};

on_both_transports!(
    a_revision_that_fails_its_trial_never_serves,
    a_revision_that_fails_real_calls_is_rolled_back_in_the_soak
);

async fn a_revision_that_fails_its_trial_never_serves(transport: Transport) {
    let namespace = transport.namespace("trial").await;
    let server = transport.serving(&namespace, "allowedOrigins: ['https://a.example']").await;
    let (good, deployment) =
        (namespace.get("mcpsrv server").await["spec"].take(), namespace.get("deployment server").await);
    let check = json!([{"tool": "echo", "arguments": {"sku": "A-1"}, "contains": "B-2"}]);
    let cases = [
        (
            json!({"image": "localhost/absent:1", "allowedOrigins": []}),
            "ImagePullFailed",
            "localhost/absent:1",
        ),
        (json!({"args": transport.args("--no-such-flag")}), "ServerCrashing", "exited with code 2"),
        (json!({"args": transport.args("--help")}), "NotAnMCPServer", "exited with code 0"),
        (
            json!({"args": transport.args("--wait-for /never"), "rollout": {"deadline": "8s"}}),
            "DeadlineExceeded",
            "within 8s",
        ),
        (
            json!({"args": transport.args("--banner $"), "rollout": {"checks": check}}),
            "CheckFailed",
            r#"got a result without "B-2""#,
        ),
        (
            json!({"args": transport.args("--tools fewer"), "rollout": {"toolChanges": "Compatible"}}),
            "ToolsChanged",
            "locate was removed",
        ),
        (json!({"volumeMounts": [{"name": "absent", "mountPath": "/a"}]}), "Rejected", "absent"),
        (json!({"secrets": [{"name": "absent"}]}), "SecretMissing", "absent"),
    ];
    without_a_failed_call(&server.url, async {
        for (changes, reason, cause) in &cases {
            let mut spec = good.clone();
            changes.as_object().unwrap().iter().for_each(|(field, value)| spec[field] = value.clone());
            namespace
                .try_kubectl(
                    "patch mcpsrv server --type json --patch-file /dev/stdin",
                    &json!([{"op": "replace", "path": "/spec", "value": spec}]).to_string(),
                )
                .await
                .unwrap();

            let status = server.until(reason).await;
            assert!(
                status.holds("Available") && status.holds("RolledBack") && status.holds("Stalled"),
                "{}",
                status.0
            );
            assert!(
                status.message().contains("and revision 1 serves") && status.message().contains(cause),
                "{}",
                status.message()
            );
            if changes["allowedOrigins"].is_array() {
                assert_eq!(
                    Request::tool("echo", json!({}))
                        .header("origin", "https://a.example")
                        .send(&server.url)
                        .await
                        .status,
                    403
                );
            }
        }
    })
    .await;

    let history: Vec<_> = cases
        .iter()
        .enumerate()
        .map(|(index, (_, reason, _))| format!("{} Failed {reason}", index + 2))
        .collect();
    assert_eq!(server.until("SecretMissing").await.history()[1..], history);
    assert_eq!(
        namespace.get("deployment server").await["spec"]["template"],
        deployment["spec"]["template"],
        "the Deployment was touched"
    );
    assert_eq!(
        namespace.get("replicasets -l mcp-operator.dev/role=serving").await["items"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    server.until_event("Warning", "RolledBack", "Revision 2 failed").await;
    server.until_event("Warning", "RolledBack", "Revision 3 failed").await;
}

async fn a_revision_that_fails_real_calls_is_rolled_back_in_the_soak(transport: Transport) {
    let namespace = transport.namespace("soak").await;
    let server = transport.serving(&namespace, "replicas: 2").await;
    let failures = failed_calls(&server.url, async {
        // The calls begin to fail only once the soak has begun.
        let mut update = version("2");
        (update["args"], update["rollout"]) =
            (transport.args("--fail-if /tmp/broken"), json!({"soak": "10m"}));
        server.patch(update).await;
        server.until("Soaking").await;
        for pod in server.pods().await {
            Request::tool("write", json!({"path": "/tmp/broken"})).send(&pod.url()).await.value().await;
        }
        assert!(server.until("TooManyErrors").await.holds("RolledBack"));
        until_all_have(&server, "VERSION", Value::Null).await;
    });
    assert!(failures.await.iter().all(|failure| failure.contains("-32603")));

    // Nothing tries it again but the annotation. With no traffic, health alone decides.
    assert_eq!(server.until("TooManyErrors").await.history(), ["1 Passed", "2 Failed TooManyErrors"]);
    namespace.kubectl("annotate mcpsrv server mcp-operator.dev/retry=1").await;
    server.until("Soaking").await;
    server.patch(json!({"rollout": {"soak": "1s"}})).await;
    assert_eq!(server.until("Serving").await.history(), ["1 Passed", "2 Passed"]);
}

#[tokio::test]
async fn a_first_revision_that_fails_its_check_is_stalled_until_it_passes() {
    let namespace = crate::cluster::Namespace::new("first").await;
    let check = "rollout: {checks: [{tool: file, arguments: {path: /tmp/mended}, contains: x}]}";
    let server = namespace
        .server("server", &format!("{} {} {check}", crate::cluster::STDIO, crate::cluster::OPEN))
        .await;
    let status = server.until("CheckFailed").await;
    assert!(
        status.holds("Stalled")
            && !status.holds("RolledBack")
            && status.history() == ["1 Failed CheckFailed"],
        "{}",
        status.0
    );

    server.balancer().await.send(Request::tool("write", json!({"path": "/tmp/mended"}))).await.value().await;
    assert_eq!(server.until("Serving").await.history(), ["1 Passed"]);

    namespace.kubectl("delete controllerrevisions --all").await;
    eventually(async || {
        require(
            namespace.get("controllerrevisions").await["items"].as_array().unwrap().len() == 3,
            "not put back",
        )
    })
    .await;
}

#[tokio::test]
async fn a_check_that_hangs_holds_back_no_policy() {
    let namespace = crate::cluster::Namespace::new("hanging").await;
    let server = Transport::Stdio.serving(&namespace, "").await;
    let mut update = version("2");
    update["rollout"] = json!({"checks": [{"tool": "wait", "arguments": {"for": "/never"}}]});
    server.patch(update).await;
    eventually(async || {
        let log = namespace.try_kubectl("logs deployment/server-mcp-trial -c server", "").await?;
        require(log.contains("/never"), log)
    })
    .await;

    server.patch(json!({"disabled": true})).await;
    eventually(async || {
        let status = Request::tool("echo", json!({})).send(&server.url).await.status;
        require(status == 503, status)
    })
    .await;
    assert_eq!(server.status().await.0["candidate"]["phase"], "Trial", "the policy waited for the verdict");
    assert!(server.until("CheckFailed").await.message().contains("got no answer"));
    assert!(namespace.get("deployment server-mcp-trial").await.is_object(), "its log is gone");
}
