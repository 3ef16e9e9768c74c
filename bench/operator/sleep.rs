//! What sleeping servers cost, and what a wake adds to a server's own start.

use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::time::sleep;

use crate::cluster::{HTTP, Namespace, OPEN, Pod, STDIO, Server};
use crate::support::clients::{Balancer, Session};
use crate::support::{DEADLINE, Reply, Request, connections, eventually, require};
use crate::{invalid, until_quiet, writes};

const SERVERS: usize = 100;
/// So many have their pods at once, which a small node can hold.
const BATCH: usize = 20;
const CLIENTS: usize = 1000;
const PING: Duration = Duration::from_secs(10);
const PINGS: usize = 12;
const WAKES: usize = 7;
const KINDS: [(&str, &str); 2] = [("stdio", STDIO), ("http", HTTP)];

pub async fn run(operator: &Pod) {
    let namespace = Namespace::new("sleep").await;
    let servers = Vec::from_iter(
        (0..SERVERS).map(|number| namespace.existing(&format!("{}-{number}", KINDS[number % 2].0))),
    );
    for batch in servers.chunks(BATCH) {
        let manifest = |(number, server): (usize, &Server)| {
            invalid::manifest(&server.name, &format!("{} {OPEN} sleep: {{after: 10s}}", KINDS[number % 2].1))
        };
        namespace.apply(&Vec::from_iter(batch.iter().enumerate().map(manifest)).join("---\n")).await;
        for server in batch {
            eventually(async || require(server.status().await.0["good"].is_object(), "it has not served"))
                .await;
        }
    }
    for server in &servers {
        server.until("Sleeping").await;
    }
    let stand_in = eventually(async || {
        let mut pods = namespace.read("api/v1", "pods").await["items"].take();
        require(pods.as_array().unwrap().len() == 1, "other pods").map(|()| Pod(pods[0].take()))
    })
    .await;
    connected(operator, &servers, &stand_in).await;
    wakes(&namespace, &servers).await;
}

async fn connected(operator: &Pod, servers: &[Server<'_>], stand_in: &Pod) {
    until_quiet(operator).await;
    let (before, versions_before) = (writes(operator).await, versions(servers[0].namespace).await);
    let connect = async |number: usize| {
        let url = &servers[number % SERVERS].url;
        let (ping, stream) = if (number / SERVERS).is_multiple_of(2) {
            let session = Session::open(&Balancer::one(url)).await;
            (session.request("ping", json!({})), session.stream())
        } else {
            let listen =
                Request::modern("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
            (Request::modern("tools/list", json!({})), listen)
        };
        (url, ping, stream.send(url).await)
    };
    let clients: Vec<(_, _, Reply)> = stream::iter(0..CLIENTS).map(connect).buffered(16).collect().await;
    join_all(clients.iter().enumerate().map(async |(number, (url, ping, stream))| {
        assert_eq!(stream.status, 200);
        let kept = connections();
        sleep(PING * number as u32 / CLIENTS as u32).await;
        for _ in 0..PINGS {
            ping.clone().send_on(&kept, url).await.unwrap().result().await;
            sleep(PING).await;
        }
    }))
    .await;
    let (peak, written) =
        (stand_in.process("adapter").kibibytes("status", "VmHWM") / 1024, writes(operator).await - before);
    assert_eq!(versions(servers[0].namespace).await, versions_before, "an object has changed");
    println!(
        "{SERVERS} servers asleep, {CLIENTS} clients for {:?}: 1 pod, {peak} MiB at its peak, {written} writes",
        PING * PINGS as u32
    );
}

async fn versions(namespace: &Namespace) -> String {
    let all = "mcpsrv,deployments,pods,services,endpointslices,configmaps";
    namespace.kubectl(&format!("get {all} -o jsonpath={{.items[*].metadata.resourceVersion}}")).await
}

/// A wake, in turns with a start of the same pod that no operator and no Service has a part in.
async fn wakes(namespace: &Namespace, servers: &[Server<'_>]) {
    for (first, (kind, _)) in KINDS.into_iter().enumerate() {
        let mut seconds = [Vec::new(), Vec::new()];
        for server in servers.iter().skip(first).step_by(2).take(WAKES) {
            seconds[0].push(cold_start(namespace, server).await);
            let start = Instant::now();
            server.tool("echo", json!({})).await;
            seconds[1].push(start.elapsed().as_secs_f64());
            server.until("Serving").await;
        }
        for all in &mut seconds {
            all.sort_by(f64::total_cmp);
        }
        let [cold, woken] = seconds.each_ref().map(|all| all[WAKES / 2]);
        println!(
            "{kind}: a cold start takes {cold:.2} s and a wake {woken:.2} s, {:+.2} s, by the medians of {seconds:.1?}",
            woken - cold
        );
    }
}

/// From the request that scales a copy of its Deployment, to the first answer at the pod's own address.
async fn cold_start(namespace: &Namespace, server: &Server<'_>) -> f64 {
    let name = format!("cold-{}", server.name);
    let mut template = namespace.get(&format!("deployment {}", server.name)).await["spec"]["template"].take();
    template["metadata"]["labels"] = json!({"app": name});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template});
    namespace
        .apply(
            &json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
                .to_string(),
        )
        .await;
    let start = Instant::now();
    namespace
        .merge("apis/apps/v1", &format!("deployments/{name}/scale"), json!({"spec": {"replicas": 1}}))
        .await
        .unwrap();
    loop {
        assert!(start.elapsed() < DEADLINE, "{name} never answers");
        let pod = Pod(
            namespace.read("api/v1", &format!("pods?labelSelector=app={name}")).await["items"][0].clone()
        );
        if pod.0["status"]["podIP"].is_string()
            && Request::tool("echo", json!({}))
                .send_on(&connections(), &pod.url())
                .await
                .is_ok_and(|it| it.status == 200)
        {
            return start.elapsed().as_secs_f64();
        }
        sleep(Duration::from_millis(50)).await;
    }
}
