//! The inventory example on three replicas: 24 cases, three times on each transport.

mod cases;
mod stock;

use std::sync::Arc;

use futures::future::join_all;
use serde_json::{Value, json};
use stock::{CREDENTIAL, Stock};

use crate::cluster::{NODE, Pod, Server};
use crate::rollouts::{Transport, on_both_transports};
use crate::support::issuer::Issuer;
use crate::support::{Request, eventually, require};

const ROUNDS: usize = 3;
/// The image's, the manifest's, Kubernetes' own, and the one that the operator adds.
const VARIABLES: [&str; 5] = ["PATH=", "STOCK_API=", "HOSTNAME=", "KUBERNETES_", "HOME="];

struct Bench<'n> {
    server: Server<'n>,
    stock: Arc<Stock>,
    issuer: Arc<Issuer>,
    reader: String,
    writer: String,
}

fn environment(pid: i32) -> Vec<String> {
    std::fs::read_to_string(format!("/proc/{pid}/environ"))
        .unwrap_or_default()
        .split_terminator('\0')
        .map(String::from)
        .collect()
}

/// The processes of one of this test's pods that were started as `program`.
fn processes(pod: &Pod, program: &str) -> Vec<i32> {
    let pids = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let runs = |pid: &i32| {
        std::fs::read_to_string(format!("/proc/{pid}/cmdline"))
            .is_ok_and(|line| line.starts_with(&format!("{program}\0")))
    };
    pids.filter(|pid| runs(pid) && environment(*pid).contains(&format!("HOSTNAME={}", pod.name()))).collect()
}

on_both_transports!(every_case_meets_its_pass_line);

async fn every_case_meets_its_pass_line(transport: Transport) {
    let (namespace, (stock, stock_url), issuer) =
        (transport.namespace("acceptance").await, Stock::start().await, Issuer::start(NODE).await);
    namespace.kubectl("create configmap inventory-source --from-file examples/inventory/server.py").await;
    namespace.kubectl(&format!("create secret generic stock-api --from-literal token={CREDENTIAL}")).await;
    let mut spec = serde_yaml::from_str::<Value>(include_str!("../../../examples/inventory/inventory.yaml"))
        .unwrap()["spec"]
        .take();
    (spec["env"][0]["value"], spec["auth"]["oidc"][0]) =
        (json!(stock_url), serde_yaml::from_str(&issuer.provider("")).unwrap());
    if matches!(transport, Transport::Http) {
        (spec["args"], spec["transport"], spec["http"]) =
            (json!(["http"]), json!("streamable-http"), json!({"port": 8000}));
    }
    let fields = spec.to_string();
    let server = namespace.server("inventory", &fields[1..fields.len() - 1]).await;
    server.serving().await;
    let [reader, writer] = ["sales.read", "sales.write"].map(|scope| issuer.token(json!({"scope": scope})));
    let (pods, bench) = (server.pods().await, Bench { server, stock, issuer, reader, writer });

    let round = async |round| {
        let (normal, refusals, (abandoned, cancellation)) =
            (bench.normal(round).await, bench.refusals().await, bench.abandoned(round).await);
        (normal + refusals + abandoned, cancellation)
    };
    let (counts, cancellations): (Vec<_>, Vec<_>) =
        join_all((0..ROUNDS).map(round)).await.into_iter().unzip();
    let (p95, variables) = (bench.p95().await, environment(processes(&pods[0], "python")[0]));
    let killed =
        join_all((0..ROUNDS).map(|round| bench.killed(round, &pods[round], &pods[(round + 1) % ROUNDS])))
            .await;
    assert_eq!((counts.iter().chain(&killed).sum::<usize>(), bench.stock.count("refused")), (24 * ROUNDS, 0));
    assert!(
        variables.iter().all(|variable| VARIABLES.iter().any(|known| variable.starts_with(known))),
        "{variables:?}"
    );

    let logs = namespace.kubectl("logs -l mcp-operator.dev/server --all-containers --tail=-1").await;
    let audited: Vec<Value> = logs
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .filter(|line: &Value| line["method"] == "tools/call")
        .collect();
    assert!(
        audited.len() > 100
            && audited.iter().all(|line| line["caller"] == "oidc:corp:ada" && line["revision"] == 1)
    );
    let ended = |outcome| audited.iter().filter(|line| line["outcome"] == outcome).count();
    assert_eq!(
        [ended("cancelled"), ended("timeout")],
        [ROUNDS; 2],
        "closing a stream must stop the work before its timeout does"
    );
    let mut visible = logs + &namespace.kubectl("get mcpsrv,events,configmaps -o yaml").await;
    for pod in &pods {
        visible += &Request::bare(http::Method::GET)
            .send(&format!("http://{}/metrics", pod.address(7781)))
            .await
            .text()
            .await;
    }
    assert!([CREDENTIAL, &bench.reader, &bench.writer].iter().all(|secret| !visible.contains(secret)));
    let upstream = json!(*bench.stock.requests.lock()).to_string();
    assert!(!upstream.contains(&bench.reader) && !upstream.contains(&bench.writer));
    println!(
        "{}: 72 of 72; p95 {p95:.1?}; slowest cancellation {:.1?}",
        namespace.0,
        cancellations.iter().max().unwrap()
    );

    if matches!(transport, Transport::Stdio) {
        bench.server.until("Serving").await;
        namespace.kubectl("delete mcpsrv inventory").await;
        let until_gone = async |program| {
            eventually(async || require(processes(&pods[0], program).is_empty(), program)).await
        };
        until_gone("/usr/local/bin/mcp-adapter").await;
        let began = std::time::Instant::now();
        until_gone("python").await;
        println!("{}: the server exited {:.1?} after its adapter", namespace.0, began.elapsed());
    }
}
