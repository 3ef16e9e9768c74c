//! A new revision that meets a share of real calls.

use std::cell::Cell;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Transport, on_both_transports, until_all_have, version};
use crate::cluster::{Namespace, Pod, Server};
use crate::load::without_a_failed_call;
use crate::support::{Request, connections, eventually, require};

/// A patch that makes revision 2 with this canary.
pub fn update(canary: Value) -> Value {
    json!({"env": version("2")["env"], "rollout": {"canary": canary}})
}

/// Waits until a call through the Service is answered by revision 2.
pub async fn until_drawn(server: &Server<'_>) {
    eventually(async || {
        require(server.tool("variable", json!({"name": "VERSION"})).await == "2", "not drawn")
    })
    .await;
}

on_both_transports!(a_revision_that_fails_real_calls_meets_only_its_first_share);

async fn a_revision_that_fails_real_calls_meets_only_its_first_share(transport: Transport) {
    let namespace = transport.namespace("bad-canary").await;
    let server = transport.serving(&namespace, "").await;
    let flags = ["--echo faults", "--echo raises"][transport as usize];
    let mut patch = update(json!({"steps": [{"weight": 10, "duration": "10m"}, {"weight": 50}]}));
    (patch["args"], patch["rollout"]["checks"]) = (transport.args(flags), json!([{"tool": "locate"}]));
    let pod = server.pods().await.remove(0);
    server.patch(patch).await;
    server.until("Canary").await;

    let (is_over, kept) = (Cell::new(false), connections());
    let calls = async {
        let mut failed = Vec::new();
        while !is_over.get() && failed.len() < 20_000 {
            let last =
                Request::tool("echo", json!({})).send_on(&kept, &server.url).await.unwrap().last().await;
            failed.push(last["error"].is_object() || last["result"]["isError"] == true);
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        failed
    };
    let verdict = async {
        let status = server.until("TooManyErrors").await;
        namespace.kubectl("wait pods -l mcp-operator.dev/role=trial --for delete --timeout 3m").await;
        is_over.set(true);
        status
    };
    let (failed, status) = tokio::join!(calls, verdict);
    assert!(
        status.holds("RolledBack") && status.message().contains("and the old pods in 0 of"),
        "{}",
        status.message()
    );
    assert_eq!(server.pods().await[0].name(), pod.name(), "it must never reach the roll");
    let (first, last) =
        (failed.iter().position(|it| *it).unwrap(), failed.iter().rposition(|it| *it).unwrap());
    let count = failed.iter().filter(|it| **it).count();
    println!("{count} of {} calls failed, from the first that did to the last", last + 1 - first);
    // Its share, and what chance may add.
    assert!(count <= (last - first) / 10 + 10 + (last - first) / 20);
}

#[tokio::test]
async fn a_good_revision_takes_its_steps_and_is_rolled_out_with_no_failed_call() {
    let namespace = Namespace::new("good-canary").await;
    let server = Transport::Http.serving(&namespace, "replicas: 2").await;
    without_a_failed_call(&server.url, async {
        server
            .patch(update(
                json!({"steps": [{"weight": 20, "duration": "3s"}, {"weight": 60, "duration": "3s"}]}),
            ))
            .await;
        let watched = namespace.mcp(0, "status server --watch").await;
        watched.says("takes 20% of the calls, in step 1 of 2").says("takes 60% of the calls, in step 2 of 2");
    })
    .await;
    until_all_have(&server, "VERSION", json!("2")).await;
    let status = server.status().await;
    assert!(status.history() == ["1 Passed", "2 Passed"] && status.0["history"][1]["canary"].is_null());
    server.until_event("Normal", "Canary", "takes 60%").await;
    assert!(namespace.get("deployment server-mcp-trial").await.is_null());
}

#[tokio::test]
async fn a_quiet_canary_waits_for_a_person_or_goes_on_and_says_so() {
    let namespace = Namespace::new("quiet-canary").await;
    let server = Transport::Stdio.serving(&namespace, "").await;
    let canary = |when_quiet| json!({"steps": [{"weight": 100, "duration": "1s"}], "minCalls": 9999, "whenQuiet": when_quiet});
    namespace.mcp(3, "promote server").await.says("has no canary");
    server.patch(update(canary("Wait"))).await;
    until_drawn(&server).await;
    namespace.mcp(4, "status server").await.says("canary Ready");

    // The policy holds for the canary's pods too.
    server.patch(json!({"disabledTools": ["variable"]})).await;
    eventually(async || {
        require(server.until("Canary").await.0["replicasAwaitingPolicy"] == 0, "the old policy")
    })
    .await;
    let pods = namespace.get("pods -l mcp-operator.dev/role=trial").await;
    let own = Pod(pods["items"][0].clone()).url();
    assert_eq!(Request::tool("variable", json!({})).send(&own).await.status, 403);
    server.patch(json!({"disabledTools": null})).await;

    without_a_failed_call(&server.url, async {
        namespace
            .mcp(1, "abort server --watch")
            .await
            .says("Aborted: Revision 2 failed, and revision 1 serves");
        namespace.kubectl("wait pods -l mcp-operator.dev/role=trial --for delete --timeout 3m").await;
    })
    .await;
    namespace.mcp(0, "retry server").await;
    until_drawn(&server).await;
    server.patch(json!({"rollout": {"deadline": "1s"}})).await;
    server.until("CanaryWaiting").await;
    server.patch(json!({"rollout": {"deadline": null}})).await;
    namespace.mcp(0, "promote server --watch").await;

    let mut next = update(canary("Proceed"));
    (next["env"], next["rollout"]["deadline"]) = (version("3")["env"].take(), json!("30s"));
    server.patch(next).await;
    server.until("Canary").await;
    server.until("Serving").await;
    namespace
        .mcp(0, "history server")
        .await
        .says("Passed Promoted in step 1")
        .says("Passed Step 1 had only 0 calls");
}
