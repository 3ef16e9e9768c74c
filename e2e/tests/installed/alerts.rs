//! A real Prometheus, with the configuration that is shipped, while real things go wrong.

use std::collections::BTreeSet;
use std::process::Command;

use futures::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Release;
use crate::cluster::{OPEN, STDIO, tool};
use crate::monitoring::{alerts, dashboard_queries, rule_file};
use crate::rollouts::canary;
use crate::support::program::{Log, Program};
use crate::support::{Request, connections, eventually, require};

/// Nothing else listens there in the cluster's network.
const ADDRESS: &str = "127.0.0.1:9090";

struct Prometheus {
    _program: Program,
    _folder: TempDir,
}

impl Prometheus {
    /// The alerts that the test waits for fire at once. Their thresholds stay as they are.
    async fn start(release: &Release, hurried: &[&str]) -> Self {
        let mut config: Value =
            serde_yaml::from_str(include_str!("../../../monitoring/prometheus.yaml")).unwrap();
        config["global"] = json!({"scrape_interval": "2s", "evaluation_interval": "2s"});
        for job in config["scrape_configs"].as_array_mut().unwrap() {
            let discovery = &mut job["kubernetes_sd_configs"][0];
            discovery["kubeconfig_file"] = std::env::var("KUBECONFIG").unwrap().into();
            discovery["namespaces"] = json!({"names": [release.home.0, release.watched.0]});
        }
        let waits: Value = hurried.iter().map(|alert| (*alert, json!({"for": "2s"}))).collect();
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(
            folder.path().join("rules.yaml"),
            rule_file(&json!({"monitoring": {"alerts": waits}})).await.unwrap(),
        )
        .unwrap();
        std::fs::write(folder.path().join("prometheus.yaml"), config.to_string()).unwrap();
        let mut command = Command::new(tool("conda/bin/prometheus"));
        command.args([
            "--config.file=prometheus.yaml",
            "--storage.tsdb.path=data",
            "--web.listen-address",
            ADDRESS,
        ]);
        Self { _program: Program::start(command.current_dir(&folder), &Log::default()), _folder: folder }
    }

    async fn get(&self, path: &str) -> Result<Value, String> {
        let text = Request::bare(http::Method::GET)
            .send_on(&connections(), &format!("http://{ADDRESS}/api/v1/{path}"))
            .await?
            .text()
            .await;
        serde_json::from_str(&text).map_err(|_| text)
    }

    async fn until_data(&self, query: &str) {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        eventually(async || {
            let answer = self.get(&format!("query?query={encoded}")).await?;
            let mut results = answer["data"]["result"].as_array().into_iter().flatten();
            require(results.any(|result| result["value"][1] != "NaN"), (query, &answer))
        })
        .await;
    }

    /// Waits until these alerts, each with its server, fire and no other does.
    async fn until_firing(&self, expected: &[(&str, &str)]) {
        eventually(async || {
            let answer = self.get("alerts").await?;
            let firing = answer["data"]["alerts"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|alert| alert["state"] == "firing");
            let firing: BTreeSet<_> = firing
                .inspect(|alert| assert!(!alert["annotations"].to_string().contains(['<', '$']), "{alert}"))
                .map(|alert| {
                    ["alertname", "server"]
                        .map(|label| alert["labels"][label].as_str().unwrap_or_default())
                        .into()
                })
                .collect();
            require(firing == expected.iter().copied().collect(), firing)
        })
        .await;
    }
}

#[tokio::test]
async fn real_faults_fire_the_right_alerts_and_every_panel_has_data() {
    let faults = [
        ("MCPServerCrashLooping", "killed"),
        ("MCPServerUnavailable", "killed"),
        ("MCPServerRolledBack", "updated"),
        ("MCPServerRefusalSpike", "embedded"),
        ("MCPServerErrorBudgetBurnFast", "failing"),
        ("MCPServerToolsChanged", "failing"),
    ];
    let release = Release::install("alerts", json!({})).await;
    release.leader().await;
    let hurried: Vec<_> =
        faults.iter().map(|fault| fault.0).chain(["MCPGatewayMemberDown", "MCPOperatorDown"]).collect();
    let (prometheus, namespace) = (Prometheus::start(&release, &hurried).await, &release.watched);
    let gate = "args: [--wait-for-content, /gate/open], volumeMounts: [{name: gate, mountPath: /gate}], pod: {annotations: {open: 'yes'}},
        volumes: [{name: gate, downwardAPI: {items: [{path: open, fieldRef: {fieldPath: \"metadata.annotations['open']\"}}]}}]";
    let kinds =
        [("killed", gate), ("updated", ""), ("embedded", ""), ("failing", ""), ("parked", "replicas: 0")];
    let servers = join_all(
        kinds.map(async |(name, fields)| namespace.server(name, &format!("{STDIO} {OPEN} {fields}")).await),
    )
    .await;
    let [killed, updated, embedded, failing, _] = &servers[..] else { unreachable!() };
    join_all(servers[..4].iter().map(|server| server.serving())).await;
    prometheus
        .until_data(
            "count(mcp_adapter_server_up == 1) == 4 and count(mcp_operator_server_revision == 1) == 8",
        )
        .await;
    prometheus.until_firing(&[]).await;
    let rules = prometheus.get("rules?type=alert").await.unwrap();
    let rules = rules["data"]["groups"][0]["rules"].as_array().unwrap();
    assert!(rules.len() == alerts().len() && rules.iter().all(|rule| rule["health"] == "ok"), "{rules:#?}");

    updated.patch(json!({"rollout": {"checks": [{"tool": "no-such-tool"}]}, "env": [{"name": "VERSION", "value": "2"}]})).await;
    for _ in 0..60 {
        let foreign = Request::tool("echo", json!({})).header("origin", "https://foreign.test");
        assert_eq!(foreign.send(&embedded.url).await.status, 403);
    }
    for _ in 0..10 {
        Request::tool("fail", json!({"code": -32603})).send(&failing.url).await.error().await;
    }
    failing.tool("drop-a-tool", json!({})).await;
    let pod = killed.balancer().await;
    let until_gate = async |content: &str| {
        eventually(async || {
            let read = pod.send(Request::tool("file", json!({"path": "/gate/open"}))).await.last().await;
            require(read["result"]["structuredContent"]["value"] == content, read)
        })
        .await
    };
    for last in [false, false, true] {
        until_gate("yes").await;
        if last {
            namespace.kubectl("annotate --overwrite pods -l mcp-operator.dev/server=killed open=").await;
            until_gate("").await;
        }
        pod.send(Request::tool("crash", json!({}))).await.error().await;
    }
    eventually(async || {
        failing.wake_operator().await;
        let status = failing.status().await.0;
        require(status["warnings"].is_array(), ("no warning", status.to_string()))
    })
    .await;
    prometheus.until_firing(&faults).await;

    let gateway =
        namespace.gateway("gateway", "auth: {anonymous: true}, replicas: 1, members: [{name: member}]").await;
    namespace.server("member", &format!("{STDIO} {OPEN} gateways: [gateway]")).await;
    gateway.whole().await;
    // A rate needs calls between two scrapes.
    let calls = eventually(async || {
        Err::<(), _>(embedded.tool("echo", json!({"amiss": "a panel has no data"})).await.to_string())
    });
    let panels = async {
        for query in dashboard_queries() {
            prometheus.until_data(&query).await;
        }
    };
    tokio::select! {
        () = panels => {}
        () = calls => {}
    }
    let sleeper =
        namespace.server("sleeper", &format!("{STDIO} {OPEN} sleep: {{after: 10s, wakeTimeout: 1ms}}")).await;
    embedded.patch(canary::update(json!({"steps": [{"weight": 1, "duration": "1h"}]}))).await;
    prometheus.until_data("mcp_adapter_server_up{server='embedded', role='canary'}").await;
    prometheus
        .until_data("mcp_operator_server_asleep{server='sleeper'} == 1 unless on (server) ALERTS")
        .await;
    assert_eq!(Request::tool("echo", json!({})).send(&sleeper.url).await.status, 503);
    prometheus.until_data("ALERTS{alertname='MCPServerWakeFailing', server='sleeper'}").await;
    sleeper.patch(json!({"replicas": 0})).await;
    prometheus.until_data("mcp_operator_server_rollbacks_total{server='updated'} == 1").await;
    prometheus.until_data("mcp_operator_server_tool_changes_total{server='failing'} == 1").await;

    namespace.kubectl("delete mcpsrv member").await;
    prometheus.until_data("ALERTS{alertname='MCPGatewayMemberDown', alertstate='firing'}").await;
    namespace.kubectl("delete mcpgw gateway").await;

    killed.patch(json!({"replicas": 0})).await;
    embedded.patch(json!({"disabled": true})).await;
    namespace.kubectl("delete mcpsrv updated").await;
    prometheus.until_firing(&faults[4..]).await;
    prometheus.until_data("absent({server='updated', job='mcp-operator'})").await;

    release.home.kubectl("scale deployment/mcp-operator --replicas 0").await;
    prometheus.until_data("ALERTS{alertname='MCPOperatorDown', alertstate='firing'}").await;
}
