//! An operator that goes away.

use std::time::{Duration, Instant};

use futures::future::join_all;
use rustix::process::Signal;
use serde_json::json;

use super::Release;
use crate::cluster::{OPEN, STDIO, Server};
use crate::load::without_a_failed_call;
use crate::rollouts::{Transport, canary, until_all_have, version};
use crate::sleep::SLEEP;
use crate::support::{Request, eventually, require};

/// Holds a pod back from answering until the test lets it, which keeps a rollout in its phase.
pub(super) fn gated(transport: Transport) -> serde_json::Value {
    let gate = json!([{"name": "gate", "downwardAPI": {"items": [{"path": "open", "fieldRef": {"fieldPath": "metadata.annotations['open']"}}]}}]);
    json!({"args": transport.args("--wait-for-content /gate/open"), "env": version("2")["env"], "volumes": gate,
        "volumeMounts": [{"name": "gate", "mountPath": "/gate"}], "rollout": {"soak": "10m"}, "startupTimeout": "10m"})
}

async fn open_gates_until(server: &Server<'_>, phase: &str, role: &str) {
    eventually(async || {
        _ = server
            .namespace
            .try_kubectl(&format!("annotate --overwrite pods -l mcp-operator.dev/role={role} open=yes"), "")
            .await;
        require(server.status().await.0["candidate"]["phase"] == phase, phase)
    })
    .await;
}

/// One test for both transports, since there is one operator to take away.
#[tokio::test]
async fn the_operator_can_be_killed_in_each_phase_and_is_not_needed_for_serving() {
    let transports = [Transport::Stdio, Transport::Http];
    let namespaces = join_all(transports.map(|transport| transport.namespace("outage"))).await;
    let release =
        Release::install("outage", json!({"watchNamespaces": [namespaces[0].0, namespaces[1].0]})).await;
    let servers = join_all(
        transports
            .iter()
            .zip(&namespaces)
            .map(|(transport, namespace)| transport.serving(namespace, "replicas: 2")),
    )
    .await;
    let operator = async |arguments: &str| release.home.kubectl(arguments).await;
    let kill = async || {
        operator("delete pods --all --grace-period 0 --force").await;
        operator("rollout status deployment/mcp-operator").await;
    };
    let changes = async {
        join_all(servers.iter().zip(transports).map(|(server, transport)| server.patch(gated(transport))))
            .await;
        join_all(servers.iter().map(|server| server.until("Trial"))).await;
        for (next, role) in [("Roll", "trial"), ("Soak", "serving")] {
            kill().await;
            join_all(servers.iter().map(|server| open_gates_until(server, next, role))).await;
        }
        kill().await;
        for server in &servers {
            server.patch(json!({"rollout": {"soak": "1s"}})).await;
            assert_eq!(server.until("Serving").await.history(), ["1 Passed", "2 Passed"]);
        }

        operator("scale deployment/mcp-operator --replicas 0").await;
        eventually(async || {
            require(operator("get pods -o name").await.is_empty(), "the operator still runs")
        })
        .await;
        let replace_a_pod = async |server: &Server<'_>| {
            server.namespace.kubectl(&format!("delete pod {}", server.pods().await[0].name())).await;
            server.namespace.kubectl("annotate --overwrite pods --all open=yes").await;
            until_all_have(server, "VERSION", json!("2")).await;
            assert_eq!(server.pods().await.len(), 2);
        };
        join_all(servers.iter().map(replace_a_pod)).await;
    };
    without_a_failed_call(&servers[0].url, without_a_failed_call(&servers[1].url, changes)).await;
}

#[tokio::test]
async fn without_the_operator_nothing_wakes_which_a_call_is_told_and_no_canary_gets_calls() {
    let release = Release::install("unattended", json!({"replicas": 1})).await;
    let (namespace, operator) =
        (&release.watched, async |arguments: &str| release.home.kubectl(arguments).await);
    let sleeper = namespace.server("sleeper", &format!("{STDIO} {OPEN} {SLEEP}")).await;
    let awake = Transport::Stdio.serving(namespace, "sleep: {after: 1h}").await;
    let kill = async || release.leader().await.process("operator").signal(Signal::KILL);
    sleeper.until_sleep("Dozing").await;
    kill().await;
    sleeper.asleep().await;
    let killed = Instant::now();
    kill().await;
    // The call is held. On a busy node the kubelet's back-off and the Lease can outlast the stand-in's 30 s.
    let woken = eventually(async || {
        let reply = Request::tool("work", json!({"tag": "woken"})).send(&sleeper.url).await.last().await;
        let is_refused = reply["error"].to_string().contains("which wakes it, is not running");
        assert!(!is_refused || killed.elapsed() > Duration::from_secs(15), "it was not held: {reply}");
        require(!is_refused, &reply).map(|()| reply)
    })
    .await;
    assert_eq!(woken["result"]["structuredContent"]["value"], "woken", "{woken}");
    awake.patch(canary::update(json!({"steps": [{"weight": 100, "duration": "1h"}]}))).await;
    canary::until_drawn(&awake).await;
    sleeper.asleep().await;

    without_a_failed_call(&awake.url, async {
        operator("scale deployment/mcp-operator --replicas 0").await;
        eventually(async || {
            require(operator("get pods -o name").await.is_empty(), "the operator still runs")
        })
        .await;
        let (_, code, message) = Request::tool("echo", json!({})).send(&sleeper.url).await.error().await;
        assert!(
            code == -31503 && message.contains("mcp-operator, which wakes it, is not running"),
            "{message}"
        );
        Request::modern("tools/list", json!({})).send(&sleeper.url).await.result().await;
        eventually(async || {
            require(awake.tool("variable", json!({"name": "VERSION"})).await.is_null(), "still drawn")
        })
        .await;
    })
    .await;
    namespace.kubectl("scale deployment sleeper --replicas 1").await;
    eventually(async || {
        require(Request::tool("echo", json!({})).send(&sleeper.url).await.status == 200, "no pod")
    })
    .await;
    operator("scale deployment/mcp-operator --replicas 1").await;
    sleeper.until_sleep("Awake").await;
}
