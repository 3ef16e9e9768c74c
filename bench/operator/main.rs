//! The operator against kubectl alone. Run by `bench/run`, inside the embedded cluster.

#![allow(clippy::unwrap_used, reason = "a panic is how a benchmark refuses to give a figure")]
#![allow(dead_code, reason = "it uses a part of the tests' helpers")]

#[path = "../../e2e/tests/cluster.rs"]
mod cluster;
mod company;
#[path = "../../tests/support/invalid.rs"]
mod invalid;
mod sleep;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use cluster::{HTTP, Namespace, OPEN, Pod, STDIO};
use serde_json::{Value, json};
use support::{DEADLINE, Request, connections, eventually, metrics, require};
use tokio::time::{sleep, timeout};

const CHILDREN: &str =
    "deployments,services,networkpolicies,serviceaccounts,configmaps,secrets,controllerrevisions";
const QUIET: Duration = Duration::from_mins(5);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|word| word == part);
    if wants("start") {
        start().await;
    }
    if wants("sleep") {
        sleep::run(&leader().await).await;
    }
    if wants("fleet") {
        let (operator, mut kept) = (leader().await, Vec::new());
        println!("The operator with no server: {:.0} MiB", mebibytes(&operator, "VmRSS"));
        println!(
            "\n| Servers | Settled, s | Applied directly, s | Ratio | Writes for each | Operator's peak, MiB |\n|---|---|---|---|---|---|"
        );
        for count in [100, 1000] {
            kept.extend(fleet(&operator, count).await);
        }
        settled(&operator, &kept[0]).await;
    }
    if wants("company") {
        company::run().await;
    }
}

async fn start() {
    let namespace = Namespace::new("start").await;
    let bare = |name: &str| {
        let security = json!({"runAsUser": 1, "runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}});
        let container = json!({"name": "server", "image": "localhost/fixture:1", "args": ["--listen", "0.0.0.0:8080"], "securityContext": security});
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}, "template": template}});
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}});
        format!("{deployment}{service}")
    };
    let kinds = [("bare", None), ("http", Some(HTTP)), ("stdio", Some(STDIO))];
    let mut seconds = kinds.map(|_| Vec::new());
    for round in 0..5 {
        for ((kind, fields), seconds) in kinds.iter().zip(&mut seconds) {
            let (name, start) = (format!("{kind}-{round}"), Instant::now());
            namespace
                .apply(
                    &fields
                        .map_or(bare(&name), |fields| invalid::manifest(&name, &format!("{fields} {OPEN}"))),
                )
                .await;
            first_answer(&format!("http://{name}.{}.svc.cluster.local./mcp", namespace.0)).await;
            seconds.push(start.elapsed().as_secs_f64());
        }
    }
    for ((kind, _), mut seconds) in kinds.into_iter().zip(seconds) {
        seconds.sort_by(f64::total_cmp);
        println!("From apply to the first answer, {kind}: {:.1} s, the median of {seconds:.1?}", seconds[2]);
    }
    namespace.kubectl("delete mcpsrv,deployments --all --cascade=foreground").await;
}

async fn first_answer(url: &str) {
    let call = async || Request::tool("echo", json!({})).send_on(&connections(), url).await;
    let start = Instant::now();
    while !timeout(Duration::from_millis(100), call())
        .await
        .is_ok_and(|it| it.is_ok_and(|reply| reply.status == 200))
    {
        assert!(start.elapsed() < DEADLINE, "{url} never answers");
        sleep(Duration::from_millis(20)).await;
    }
}

async fn leader() -> Pod {
    let namespace = Namespace::new("leader").await;
    eventually(async || {
        for pod in namespace.get("pods --namespace mcp-operator").await["items"].as_array().unwrap() {
            if metrics::value(&Pod(pod.clone()).admin(), "mcp_operator_leader").await == 1.0 {
                return Ok(Pod(pod.clone()));
            }
        }
        Err("no replica leads".into())
    })
    .await
}

fn mebibytes(operator: &Pod, field: &str) -> f64 {
    operator.process("operator").kibibytes("status", field) as f64 / 1024.0
}

async fn writes(operator: &Pod) -> f64 {
    metrics::value(&operator.admin(), "mcp_operator_writes_total").await
}

fn list(items: impl IntoIterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(items)}).to_string()
}

/// Prints a row. Returns the fleet's namespace and that of the copy, which stay so that their deletion disturbs nothing.
async fn fleet(operator: &Pod, count: usize) -> [Namespace; 2] {
    let (namespace, direct) =
        (Namespace::new(&format!("fleet{count}")).await, Namespace::new(&format!("direct{count}")).await);
    let spec = json!({"image": "localhost/fixture:1", "command": ["fixture"], "replicas": 0});
    let server = |n| json!({"apiVersion": "mcp-operator.dev/v1alpha1", "kind": "MCPServer", "metadata": {"name": format!("server-{n}")}, "spec": spec});
    let (writes_before, start) = (writes(operator).await, Instant::now());
    namespace.try_kubectl("apply --server-side -f -", &list((0..count).map(server))).await.unwrap();
    let ready = format!("mcp_operator_server_condition namespace={} condition=Ready", namespace.0);
    eventually(async || {
        require(metrics::sum(&metrics::text(&operator.admin()).await, &ready) == Some(count as f64), &ready)
    })
    .await;
    let settled = start.elapsed().as_secs_f64();
    until_quiet(operator).await;
    let written = (writes(operator).await - writes_before) / count as f64;

    let children = namespace.get(&format!("{CHILDREN} -l mcp-operator.dev/server")).await["items"].take();
    let children = list(children.as_array().unwrap().iter().cloned().map(as_written));
    let start = Instant::now();
    direct.try_kubectl("apply --server-side -f -", &children).await.unwrap();
    let (applied, peak) = (start.elapsed().as_secs_f64(), mebibytes(operator, "VmHWM"));
    println!(
        "| {count} | {settled:.1} | {applied:.1} | {:.2} | {written:.1} | {peak:.0} |",
        settled / applied
    );
    [namespace, direct]
}

/// A child without what the cluster added to it, or would make the operator watch it.
fn as_written(mut child: Value) -> Value {
    child["metadata"] =
        json!({"name": child["metadata"]["name"], "annotations": child["metadata"]["annotations"]});
    child.as_object_mut().unwrap().remove("status");
    if child["kind"] == "Service" && child["spec"]["clusterIP"] != "None" {
        child["spec"].as_object_mut().unwrap().retain(|field, _| !field.starts_with("clusterIP"));
    }
    child
}

async fn until_quiet(operator: &Pod) {
    eventually(async || {
        let before = writes(operator).await;
        sleep(Duration::from_secs(3)).await;
        require(writes(operator).await == before, "it still writes")
    })
    .await;
}

/// Some servers with pods join the fleet first, since those are asked for reports.
async fn settled(operator: &Pod, namespace: &Namespace) {
    for (name, fields) in [("stdio", STDIO), ("http", HTTP)] {
        namespace.server(name, &format!("{fields} replicas: 2")).await.until("Serving").await;
    }
    until_quiet(operator).await;
    let (writes_before, resident, start) =
        (writes(operator).await, mebibytes(operator, "VmRSS"), Instant::now());
    let secret = |n| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": format!("unrelated-{n}")}, "stringData": {"a": "x".repeat(4096)}});
    namespace.try_kubectl("create -f -", &list((0..5000).map(secret))).await.unwrap();
    sleep(QUIET.saturating_sub(start.elapsed())).await;
    let (written, grown) = (writes(operator).await - writes_before, mebibytes(operator, "VmRSS") - resident);
    println!(
        "\nIn {QUIET:?}, while 5,000 unrelated Secrets came: {written} writes beside the Lease, and {grown:+.1} MiB"
    );
}
