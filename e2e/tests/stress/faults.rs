//! Things die under load. No reply goes to the wrong caller, no call runs twice, and service comes back.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures::future::join_all;
use rustix::process::Signal;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::size;
use super::tally::{Tally, Witness, connections, result};
use crate::cluster::{HTTP, Namespace, OPEN, Pod, STDIO, Server};
use crate::support::clients::{Balancer, Session};
use crate::support::process::Process;
use crate::support::{Request, eventually, require};

const MOST_CALLS: usize = 200_000;
/// A call that takes longer has hung. The server's `limits.timeout` is a third of it.
const PATIENCE: Duration = Duration::from_secs(30);
const FIELDS: &str = "replicas: 2, limits: {timeout: 10s}, resources: {limits: {memory: 64Mi}},";

/// Clients of both eras. Every request has the id 1.
struct Crowd<'s> {
    server: &'s Server<'s>,
    witness: Witness,
    is_done: Cell<bool>,
    tally: Tally,
}

impl<'s> Crowd<'s> {
    /// Runs `faults` under load. Returns the failures.
    async fn during(server: &'s Server<'s>, faults: impl AsyncFnOnce(&Self)) -> Vec<String> {
        server.serving().await;
        let session = Session::open(&Balancer::one(&server.url)).await;
        let crowd =
            Self { server, witness: Witness::start().await, is_done: false.into(), tally: Tally::default() };
        let clients =
            (0..size(4, 16)).map(|client| crowd.client(client, Some(&session).filter(|_| client % 2 == 1)));
        let faults = async {
            crowd.until_recovered().await;
            faults(&crowd).await;
            crowd.is_done.set(true);
        };
        let (_, ran) = crowd.witness.during(async { tokio::join!(join_all(clients), faults) }).await;
        let (answered, failures) = (crowd.tally.answered.get(), crowd.tally.failures.borrow().clone());
        println!("{}: {answered} answered, {} witnessed, failed: {failures:#.1?}", server.url, ran.len());
        assert!(ran.len() > answered / 2, "the witness saw too few calls");
        crowd.tally.assert_clear();
        failures.into_keys().collect()
    }

    async fn client(&self, client: usize, session: Option<&Session>) {
        let kept = connections();
        for call in (0..MOST_CALLS).take_while(|_| !self.is_done.get()) {
            let (tag, start) = (format!("{client}-{call}"), Instant::now());
            let arguments = json!({"tag": tag, "by": self.witness.address(), "ms": call % 40});
            let request = session
                .map_or(Request::tool("witnessed", arguments.clone()), |it| it.tool("witnessed", arguments));
            // A new connection now and then, so that every replica has calls.
            let connections = if call % 4 == 0 { &connections() } else { &kept };
            let result = timeout(PATIENCE, result(request, connections, &self.server.url))
                .await
                .expect("a call hangs");
            assert!(
                result.iter().all(|it| it["structuredContent"]["value"] == tag),
                "a reply went to the wrong caller"
            );
            self.tally.count(result.err(), start);
            sleep(Duration::from_millis(size(50, 5))).await;
        }
    }

    /// Until two replicas answer, and then the clients have had some more answers.
    async fn until_recovered(&self) -> Vec<Pod> {
        let pods = eventually(async || {
            let pods = self.server.pods().await;
            require(pods.len() == 2 && pods.iter().all(Pod::is_ready), "a pod is not ready")?;
            for pod in &pods {
                let reply = Request::tool("echo", json!({})).send_on(&connections(), &pod.url()).await?;
                require(reply.status == 200, reply.status)?;
            }
            Ok(pods)
        });
        let (pods, enough) = (pods.await, self.tally.answered.get() + size(20, 2000));
        eventually(async || require(self.tally.answered.get() > enough, "no call is answered")).await;
        pods
    }

    /// Strikes each pod in turn, since the kubelet waits longer after each crash of one container.
    async fn strike(&self, fault: impl AsyncFn(&Pod)) {
        for turn in 0..size(1, 4) {
            fault(&self.until_recovered().await[turn % 2]).await;
        }
        self.until_recovered().await;
    }
}

fn fixture(pod: &Pod) -> Process {
    pod.process("server").family().into_iter().find(|process| process.name() == "fixture").unwrap()
}

async fn until_gone(process: Process) {
    eventually(async || require(process.name().is_empty(), process)).await;
}

async fn kill(process: Process) {
    process.signal(Signal::KILL);
    until_gone(process).await;
}

async fn under_fault(name: &str, transport: &str, fault: impl AsyncFn(&Namespace, &Pod)) {
    let namespace = Namespace::new(name).await;
    let server = namespace.server("victim", &format!("{transport} {OPEN} {FIELDS}")).await;
    Crowd::during(&server, async |crowd| crowd.strike(async |pod| fault(&namespace, pod).await).await).await;
}

#[tokio::test]
async fn a_server_is_killed() {
    let fault = async |_: &Namespace, pod: &Pod| kill(fixture(pod)).await;
    tokio::join!(under_fault("killed-stdio", STDIO, fault), under_fault("killed-http", HTTP, fault));
}

#[tokio::test]
async fn an_adapter_is_killed() {
    under_fault("killed-adapter", STDIO, async |_, pod| kill(pod.process("adapter")).await).await;
}

/// As cgroup v2 does when any one process runs out of memory.
#[tokio::test]
async fn a_servers_whole_container_is_killed() {
    let fields = format!("{STDIO} stdio: {{mode: PerCaller}},");
    let namespace = Namespace::new("killed-container").await;
    let server = namespace.server("victim", &format!("{fields} {OPEN}")).await;
    server.serving().await;
    let mut call = Request::tool("wait", json!({"for": "/never"})).send(&server.url).await;
    call.next().await.unwrap();
    let pod = server.pods().await.remove(0);
    kill(pod.process("server")).await;
    assert!(call.error().await.2.contains("outcome is unknown"));
    eventually(async || {
        require(Request::tool("echo", json!({})).send(&pod.url()).await.status == 200, "still down")
    })
    .await;
}

#[tokio::test]
async fn a_pod_is_killed() {
    under_fault("killed-pod", STDIO, async |namespace, pod| {
        ["adapter", "server"]
            .map(|container| pod.process(container))
            .iter()
            .for_each(|it| it.signal(Signal::KILL));
        namespace.kubectl(&format!("delete pod {} --force --grace-period 0", pod.name())).await;
    })
    .await;
}

#[tokio::test]
async fn a_server_freezes() {
    let fault = async |_: &Namespace, pod: &Pod| {
        let frozen = fixture(pod);
        frozen.signal(Signal::STOP);
        until_gone(frozen).await;
    };
    tokio::join!(under_fault("frozen-stdio", STDIO, fault), under_fault("frozen-http", HTTP, fault));
}

#[tokio::test]
async fn a_server_runs_out_of_memory() {
    under_fault("greedy", STDIO, async |_, pod| {
        let greedy = fixture(pod);
        let (status, _, message) =
            Request::tool("hoard", json!({"bytes": 1 << 28})).send(&pod.url()).await.error().await;
        assert!(status == 502 && message.contains("outcome is unknown"), "{message}");
        until_gone(greedy).await;
    })
    .await;
}

async fn restart_the_api_server() {
    kill(Process(std::fs::read_to_string("/run/kube-apiserver.pid").unwrap().trim().parse().unwrap())).await;
}

#[tokio::test]
async fn alone_a_new_key_for_service_account_tokens_reaches_the_adapters_unasked() {
    let namespace = Namespace::new("new-key").await;
    let server = namespace.server("server", STDIO).await;
    let audience = server.serving().await.0["audience"].take();
    let pki = std::path::Path::new(&std::env::var("KUBECONFIG").unwrap()).with_file_name("pki");
    let (key, known) = (
        rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap(),
        std::fs::read_to_string(pki.join("sa.pub")).unwrap(),
    );
    std::fs::write(pki.join("sa.pub"), known + &key.public_key_pem()).unwrap();
    std::fs::write(pki.join("sa.key"), key.serialize_pem()).unwrap();
    restart_the_api_server().await;

    let mint = format!("create token default --audience {}", audience.as_str().unwrap());
    let echo = Request::tool("echo", json!({}))
        .bearer(&eventually(async || namespace.try_kubectl(&mint, "").await).await);
    eventually(async || require(echo.clone().send(&server.url).await.status == 200, "the key is unknown"))
        .await;
}

/// It disturbs every other test, so it runs by itself.
#[tokio::test]
async fn alone_the_operator_and_the_api_server_are_killed() {
    let namespace = Namespace::new("headless").await;
    let server = namespace.server("victim", &format!("{STDIO} {OPEN} {FIELDS}")).await;
    let failures = Crowd::during(&server, async |crowd| {
        for turn in 0..size(1, 2) {
            let operators = namespace.get("pods --namespace mcp-operator").await["items"].take();
            operators
                .as_array()
                .unwrap()
                .iter()
                .for_each(|pod| Pod(pod.clone()).process("operator").signal(Signal::KILL));
            restart_the_api_server().await;
            let change = json!({"spec": {"allowedOrigins": [format!("https://{turn}.test")]}}).to_string();
            eventually(async || {
                namespace
                    .try_kubectl("patch mcpsrv victim --type merge --patch-file /dev/stdin", &change)
                    .await
            })
            .await;
            server.until("Serving").await;
            crowd.until_recovered().await;
        }
    });
    assert_eq!(failures.await, [""; 0]);
}
