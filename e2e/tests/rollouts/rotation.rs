//! New content in Secrets and ConfigMaps.

use serde_json::json;

use super::{Transport, on_both_transports, until_all_have};
use crate::cluster::Namespace;
use crate::load::without_a_failed_call;
use crate::support::{eventually, require};

const USES: &str = "secrets: [{name: api, env: {TOKEN: token}}], envFrom: [{configMapRef: {name: settings}}]";

async fn set_token(namespace: &Namespace, value: &str) {
    namespace.kubectl(&format!(r#"patch secret api -p {{"stringData":{{"token":"{value}"}}}}"#)).await;
}

on_both_transports!(new_content_reaches_whichever_revision_serves);

async fn new_content_reaches_whichever_revision_serves(transport: Transport) {
    let namespace = transport.namespace("rotation").await;
    namespace.kubectl("create secret generic api --from-literal token=first").await;
    namespace.kubectl("create configmap settings --from-literal COLOUR=red").await;
    let server = transport.serving(&namespace, USES).await;
    without_a_failed_call(&server.url, async {
        let before = server.until("Serving").await.0["good"].take();
        namespace.kubectl("label secret api team=sales").await;
        namespace.kubectl(r#"patch secret api -p {"stringData":{"unused":"x"}}"#).await;
        server.patch(json!({"limits": {"timeout": "1m"}})).await;
        assert_eq!(
            server.until("Serving").await.0["good"],
            before,
            "metadata and unused keys restart nothing"
        );

        set_token(&namespace, "second").await;
        until_all_have(&server, "TOKEN", json!("second")).await;
        assert_eq!(server.until("Serving").await.history(), ["1 Passed"]);

        // While rolled back.
        server.patch(json!({"volumeMounts": [{"name": "absent", "mountPath": "/a"}]})).await;
        server.until("Rejected").await;
        namespace.kubectl(r#"patch configmap settings -p {"data":{"COLOUR":"blue"}}"#).await;
        until_all_have(&server, "COLOUR", json!("blue")).await;
        assert!(server.until("Rejected").await.holds("RolledBack"));

        // While pinned. The check came with revision 2, so revision 1 is not held to it.
        let check = json!([{"tool": "variable", "arguments": {"name": "TOKEN"}, "contains": "good"}]);
        server.patch(json!({"rollout": {"pinRevision": 1, "checks": check}})).await;
        set_token(&namespace, "third").await;
        until_all_have(&server, "TOKEN", json!("third")).await;
        server.until("Pinned").await;

        server.patch(json!({"volumeMounts": null, "rollout": {"pinRevision": null}})).await;
        server.until("Serving").await;
        let pod = server.pods().await.remove(0);
        set_token(&namespace, "wrong").await;
        let status = server.until("CheckFailed").await;
        assert!(
            status.message().starts_with("Revision 1 could not be restarted") && !status.holds("RolledBack"),
            "{}",
            status.0
        );
        eventually(async || {
            require(server.pods().await.iter().map(|pod| pod.name()).eq([pod.name()]), "the pod was replaced")
        })
        .await;
    })
    .await;
}
