//! The operator at the size of a large company: teams, each with a namespace, its servers and a gateway.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::process::Command;
use tokio::time::sleep;

use crate::cluster::{Namespace, OPEN, Pod, STDIO, Server};
use crate::support::{DEADLINE, Request, connections, eventually, metrics, require};
use crate::{leader, list, mebibytes, until_quiet};

const SERVERS: usize = 100;
const EDITS: usize = 9;

pub async fn run() {
    let (operator, own) = (leader().await, Namespace::new("edited").await);
    let edited = own.server("edited", &format!("{STDIO} {OPEN}")).await;
    edited.serving().await;
    println!(
        "\n| Servers | Gateways | Added in, s | The operator's peak, MiB | An edit takes effect in, s |\n|---|---|---|---|---|"
    );
    let mut made = 0;
    for teams in [0, 5, 25, 50] {
        let start = Instant::now();
        for number in std::mem::replace(&mut made, teams)..teams {
            team(number).await;
        }
        let added = start.elapsed().as_secs_f64();
        until_quiet(&operator).await;
        assert_eq!(ready(&operator).await, 1 + teams * (SERVERS + 1));
        println!(
            "| {} | {teams} | {added:.0} | {:.0} | {:.2} |",
            teams * SERVERS,
            mebibytes(&operator, "VmHWM"),
            edit(&edited).await
        );
    }

    let upgrade = "upgrade mcp-operator charts/mcp-operator --namespace mcp-operator --reuse-values --set adapter.logLevel=debug --wait";
    crate::cluster::run(Command::new("helm").args(upgrade.split(' ')), "").await.unwrap();
    let handed_over = Instant::now();
    let operator = eventually(async || {
        Some(leader().await).filter(|it| it.name() != operator.name()).ok_or("the old one leads".into())
    })
    .await;
    eventually(async || {
        require(metrics::value(&operator.admin(), "mcp_operator_reconciles_total").await > 0.0, "no pass yet")
    })
    .await;
    println!("\nAfter an upgrade, the new leader makes its first pass in {:.0?}", handed_over.elapsed());
    for _ in 0..3 {
        let (time, upgraded) = (edit(&edited).await, upgraded(&own).await);
        println!(
            "An edit takes {time:.2} s with {upgraded} Deployments upgraded. Peak: {:.0} MiB",
            mebibytes(&operator, "VmHWM")
        );
        sleep(Duration::from_secs(15)).await;
    }
}

/// Its namespace stays until the cluster goes.
async fn team(number: usize) {
    let namespace = Namespace::new(&format!("team{number}")).await;
    let spec =
        json!({"image": "localhost/fixture:1", "command": ["fixture"], "replicas": 0, "gateways": ["tools"]});
    let server = |n| json!({"apiVersion": "mcp-operator.dev/v1alpha1", "kind": "MCPServer", "metadata": {"name": format!("server-{n}")}, "spec": spec});
    namespace.gateway("tools", "replicas: 0, members: [{selector: {}}]").await;
    namespace.try_kubectl("create -f -", &list((0..SERVERS).map(server))).await.unwrap();
    let last = namespace.existing(&format!("server-{}", SERVERS - 1));
    eventually(async || require(last.status().await.holds("Ready"), "the last is not ready")).await;
    std::mem::forget(namespace);
}

async fn ready(operator: &Pod) -> usize {
    metrics::value(&operator.admin(), "mcp_operator_server_condition condition=Ready").await as usize
}

async fn upgraded(namespace: &Namespace) -> usize {
    let changed = r#"{range .items[?(@.metadata.generation>1)]}x{end}"#;
    crate::cluster::run(
        Command::new("kubectl")
            .args(["get", "deployments", "-A", "-l", "mcp-operator.dev/server", "-n", &namespace.0, "-o"])
            .arg(format!("jsonpath={changed}")),
        "",
    )
    .await
    .unwrap()
    .len()
}

/// The median time from `kubectl patch` of `allowedOrigins` to the first call that is let in from the new origin.
async fn edit(server: &Server<'_>) -> f64 {
    let mut seconds = Vec::new();
    for _ in 0..EDITS {
        let (origin, start) = (format!("https://{}.test", fastrand::u64(..)), Instant::now());
        let patch = json!({"spec": {"allowedOrigins": [origin]}});
        server.namespace.kubectl(&format!("patch mcpsrv {} --type merge --patch {patch}", server.name)).await;
        let call = Request::tool("echo", json!({})).header("origin", &origin);
        while !call.clone().send_on(&connections(), &server.url).await.is_ok_and(|it| it.status == 200) {
            assert!(start.elapsed() < DEADLINE, "the edit never takes effect");
            sleep(Duration::from_millis(20)).await;
        }
        seconds.push(start.elapsed().as_secs_f64());
        // So that the next does not fall in with the kubelet's rhythm.
        sleep(Duration::from_millis(fastrand::u64(2000..3000))).await;
    }
    seconds.sort_by(f64::total_cmp);
    seconds[EDITS / 2]
}
