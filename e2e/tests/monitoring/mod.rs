//! The alerts, the dashboard and the monitors, held against each other and against the programs.

mod rules;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::chart::template;
use crate::cluster::{Namespace, OPEN, Pod, STDIO, run, tool};
use crate::sign_in::rig::Rig;
use crate::support::{Request, eventually, metrics, require};

const RULES: &str = include_str!("../../../monitoring/rules.yaml");

/// The rule file for these chart values.
pub async fn rule_file(values: &Value) -> Result<String, String> {
    run(Command::new("monitoring/print-rules").args(["--values", "-"]), &values.to_string()).await
}

pub fn rules_in(file: &str) -> Vec<Value> {
    serde_yaml::from_str::<Value>(file).unwrap()["groups"][0]["rules"].as_array().unwrap().clone()
}

pub fn alerts() -> Vec<Value> {
    rules_in(RULES).into_iter().filter(|rule| rule["alert"].is_string()).collect()
}

/// With what Grafana would put in place of its variables.
pub fn dashboard_queries() -> Vec<String> {
    let dashboard: Value =
        serde_json::from_str(include_str!("../../../charts/mcp-operator/files/dashboard.json")).unwrap();
    let all = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let panels = all(&dashboard["panels"]).into_iter().flat_map(|panel| all(&panel["targets"]));
    let variables = all(&dashboard["templating"]["list"]).into_iter().filter_map(|variable| {
        let (series, label) = variable["query"].as_str()?.strip_prefix("label_values(")?.rsplit_once(", ")?;
        Some(format!("count by ({label} ({series})"))
    });
    let queries = panels.map(|target| target["expr"].as_str().unwrap().to_owned()).chain(variables);
    queries
        .map(|query| {
            query.replace("$namespace", ".+").replace("$server", ".+").replace("$__rate_interval", "5m")
        })
        .collect()
}

fn metric_names(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
    words.filter(|word| word.starts_with("mcp_")).map(str::to_owned).collect()
}

#[tokio::test]
async fn the_rule_file_is_the_charts_and_every_alert_has_its_runbook() {
    assert!(
        rule_file(&json!({})).await.unwrap() == RULES,
        "run: monitoring/print-rules >monitoring/rules.yaml"
    );
    let source: Value =
        serde_yaml::from_str(include_str!("../../../charts/mcp-operator/files/alerts.yaml")).unwrap();
    assert_eq!(source["alerts"].as_object().unwrap().len(), alerts().len(), "an alert has no values");
    let headings: BTreeSet<_> = include_str!("../../../docs/runbooks.md")
        .lines()
        .filter_map(|line| line.strip_prefix("## "))
        .collect();
    for alert in alerts() {
        let name = alert["alert"].as_str().unwrap();
        assert!(headings.contains(name), "{name}");
        assert_eq!(alert["annotations"]["runbook_url"], format!("docs/runbooks.md#{}", name.to_lowercase()));
    }
    assert_eq!(headings.len(), alerts().len());
}

#[tokio::test]
async fn alerts_follow_their_values_and_a_mistyped_one_is_refused() {
    let with = async |alerts| {
        let monitoring = json!({"alerts": alerts, "objective": "0.999", "alertLabels": {"team": "a"}, "runbookUrl": "https://docs.test/r"});
        rule_file(&json!({"monitoring": monitoring})).await
    };
    let changed = json!({"MCPServerErrorBudgetBurnFast": {"burnRate": 7, "for": "9m", "severity": "page"}, "MCPOperatorDown": {"enabled": false}});
    let rules = rules_in(&with(changed).await.unwrap());
    assert!(rules.iter().all(|rule| rule["alert"] != "MCPOperatorDown"));
    let burn = rules.iter().find(|rule| rule["alert"] == "MCPServerErrorBudgetBurnFast").unwrap();
    assert!(burn["expr"].as_str().unwrap().contains("> 7 * (1 - 0.999)"));
    assert_eq!((&burn["for"], &burn["labels"]), (&json!("9m"), &json!({"severity": "page", "team": "a"})));
    assert_eq!(burn["annotations"]["runbook_url"], "https://docs.test/r#mcpservererrorbudgetburnfast");

    assert!(
        with(json!({"MCPServerDown": {"for": "1m"}}))
            .await
            .unwrap_err()
            .contains("MCPServerDown is no alert")
    );
    assert!(
        with(json!({"MCPServerSlowCalls": {"second": 1}})).await.unwrap_err().contains("has no value second")
    );
}

#[tokio::test]
async fn the_monitors_and_the_rule_fit_the_prometheus_operators_schemas() {
    let monitoring = json!({"enabled": true, "labels": {"release": "p"}, "interval": "7s", "dashboard": {"labels": {"folder": "f"}}});
    let objects = template(json!({"image": {"repository": "r"}, "monitoring": monitoring})).await.unwrap();
    let theirs: Vec<_> = objects.iter().filter(|it| it["apiVersion"] == "monitoring.coreos.com/v1").collect();
    assert_eq!(
        Vec::from_iter(theirs.iter().map(|it| &it["kind"])),
        ["PodMonitor", "PodMonitor", "PrometheusRule"]
    );
    assert!(theirs.iter().all(|it| it["metadata"]["labels"]["release"] == "p"));
    assert!(theirs[..2].iter().all(|it| it["spec"]["podMetricsEndpoints"][0]["interval"] == "7s"));
    let mut check = Command::new(tool("node/usr/local/bin/node"));
    run(check.arg(tool("node/sdk/check_monitors.mjs")), &json!(theirs).to_string()).await.unwrap();

    let dashboard = objects.iter().find(|it| it["kind"] == "ConfigMap").unwrap();
    assert_eq!(
        ["grafana_dashboard", "folder"].map(|label| &dashboard["metadata"]["labels"][label]),
        ["1", "f"]
    );
    assert_eq!(
        dashboard["data"]["mcp-operator.json"].as_str().unwrap().trim(),
        include_str!("../../../charts/mcp-operator/files/dashboard.json").trim()
    );
}

#[tokio::test]
async fn rules_read_only_what_is_exported_from_the_start_and_panels_and_docs_what_is_exported_at_all() {
    let namespace = Namespace::new("exported").await;
    let server = namespace.server("server", &format!("{STDIO} {OPEN} gateways: [gateway], sleep: {{}}, autoscaling: {{maxReplicas: 1, targetCallsInFlight: 8}}")).await;
    let gateway =
        namespace.gateway("gateway", &format!("{OPEN} replicas: 1, members: [{{name: server}}]")).await;
    gateway.whole().await;
    let (adapter, gateway) = (server.pods().await[0].admin(), gateway.pods().await[0].admin());
    let stand_in = crate::sleep::stand_in(&namespace).await.admin();
    let sign_in = Rig::start("exported-people", json!({})).await;
    let exported = async || {
        let operator = eventually(async || {
            let pods = namespace.get("pods --namespace mcp-operator").await;
            let mut text = String::new();
            for pod in pods["items"].as_array().unwrap().iter().cloned().map(Pod).filter(|pod| pod.is_ready())
            {
                text += &metrics::try_text(&pod.admin()).await?;
            }
            require(text.contains("mcp_operator_server_calls_in_flight"), "no leader has read the server")
                .map(|()| text)
        });
        metric_names(
            &(operator.await
                + &metrics::text(&sign_in.admin(0)).await
                + &metrics::text(&adapter).await
                + &metrics::text(&stand_in).await
                + &metrics::text(&gateway).await),
        )
    };
    let missing = |used: String, exported: BTreeSet<String>| &metric_names(&used) - &exported;

    let mut from_the_start = exported().await;
    from_the_start
        .extend(rules_in(RULES).iter().filter_map(|rule| Some(rule["record"].as_str()?.to_owned())));
    assert_eq!(missing(RULES.into(), from_the_start), BTreeSet::new());

    server.balancer().await.send(Request::tool("echo", json!({}))).await.result().await;
    metrics::until(&adapter, "mcp_adapter_tool_duration_seconds_count", 1.0).await;
    let used = dashboard_queries().join(" ")
        + include_str!("../../../docs/runbooks.md")
        + include_str!("../../../docs/monitoring.md");
    assert_eq!(missing(used, exported().await), BTreeSet::from(["mcp_server:active".into()]));
}
