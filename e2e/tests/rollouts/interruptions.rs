//! Rollouts that are overtaken.

use serde_json::json;

use super::{Transport, on_both_transports, until_all_have, version};
use crate::load::without_a_failed_call;
use crate::support::{eventually, require};

on_both_transports!(a_newer_spec_abandons_the_candidate);

async fn a_newer_spec_abandons_the_candidate(transport: Transport) {
    let namespace = transport.namespace("overtaken").await;
    let server = transport.serving(&namespace, "replicas: 2").await;
    without_a_failed_call(&server.url, async {
        server.patch(json!({"args": transport.args("--wait-for /never")})).await;
        server.until("Trial").await;
        server
            .patch(
                json!({"args": transport.args(""), "env": version("3")["env"], "rollout": {"soak": "10m"}}),
            )
            .await;
        eventually(async || {
            require(
                server.pods().await.len() > 2 || server.status().await.0["candidate"]["phase"] == "Soak",
                "not rolling",
            )
        })
        .await;
        server.patch(json!({"env": version("4")["env"], "rollout": {"soak": "3s"}})).await;
        assert_eq!(
            server.until("Serving").await.history(),
            ["1 Passed", "2 Abandoned", "3 Abandoned", "4 Passed"]
        );
        until_all_have(&server, "VERSION", json!("4")).await;
    })
    .await;
}
