//! Things die under load. No reply goes to the wrong caller, no call runs twice, and service comes back.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use futures::future::join_all;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::net::UdpSocket;
use tokio::time::{sleep, timeout};

use super::size;
use crate::cluster::{HTTP, NODE, Namespace, OPEN, Pod, STDIO, Server};
use crate::support::clients::{Balancer, Session};
use crate::support::process::Process;
use crate::support::{Connections, Request, eventually, require};

const MOST_CALLS: usize = 200_000;
/// A call that takes longer has hung. The server's `limits.timeout` is a third of it.
const PATIENCE: Duration = Duration::from_secs(30);
const FIELDS: &str = "replicas: 2, limits: {timeout: 10s}, resources: {limits: {memory: 64Mi}},";

/// The address of a pod that has gone swallows packets, and only the client's TCP can notice that. An adapter
/// that hangs is still found, since its kernel answers.
fn connections() -> Connections {
    let (mut tcp, silence) = (HttpConnector::new(), Some(Duration::from_secs(5)));
    tcp.set_connect_timeout(silence);
    tcp.set_tcp_user_timeout(silence);
    tcp.set_keepalive(silence);
    tcp.set_keepalive_interval(silence);
    Client::builder(TokioExecutor::new()).build(tcp)
}

/// Clients of both eras. Every request has the id 1 and a tag of its own, which the server tells the witness as it runs.
struct Crowd<'s> {
    server: &'s Server<'s>,
    witness: UdpSocket,
    is_done: Cell<bool>,
    answered: Cell<usize>,
    /// How often each failure was seen, and how long it took at most.
    failures: RefCell<BTreeMap<String, (usize, Duration)>>,
}

impl<'s> Crowd<'s> {
    /// Runs `faults` under load. Returns the failures.
    async fn during(server: &'s Server<'s>, faults: impl AsyncFnOnce(&Self)) -> Vec<String> {
        server.serving().await;
        let (witness, session) =
            (UdpSocket::bind((NODE, 0)).await.unwrap(), Session::open(&Balancer::one(&server.url)).await);
        let crowd =
            Self { server, witness, is_done: false.into(), answered: 0.into(), failures: RefCell::default() };
        let clients =
            (0..size(4, 16)).map(|client| crowd.client(client, Some(&session).filter(|_| client % 2 == 1)));
        let faults = async {
            crowd.until_recovered().await;
            faults(&crowd).await;
            crowd.is_done.set(true);
        };
        let mut ran = HashSet::new();
        tokio::select! {
            () = crowd.watch(&mut ran) => {}
            _ = async { tokio::join!(join_all(clients), faults) } => {}
        }
        let (answered, failures) = (crowd.answered.get(), crowd.failures.take());
        println!("{}: {answered} answered, {} witnessed, failed: {failures:#.1?}", server.url, ran.len());
        assert!(ran.len() > answered / 2, "the witness saw too few calls");
        failures.into_keys().collect()
    }

    async fn watch(&self, ran: &mut HashSet<Vec<u8>>) {
        loop {
            let mut tag = Vec::with_capacity(64);
            self.witness.recv_buf(&mut tag).await.unwrap();
            assert!(ran.insert(tag), "a call ran twice");
        }
    }

    async fn client(&self, client: usize, session: Option<&Session>) {
        let kept = connections();
        for call in (0..MOST_CALLS).take_while(|_| !self.is_done.get()) {
            let (tag, start) = (format!("{client}-{call}"), Instant::now());
            let arguments = json!({"tag": tag, "by": self.witness.local_addr().unwrap(), "ms": call % 40});
            let request = session
                .map_or(Request::tool("witnessed", arguments.clone()), |it| it.tool("witnessed", arguments));
            // A new connection now and then, so that every replica has calls.
            let connections = if call % 4 == 0 { &connections() } else { &kept };
            match timeout(PATIENCE, self.call(request, connections)).await.expect("a call hangs") {
                Ok(value) => {
                    assert_eq!(value, tag, "a reply went to the wrong caller");
                    self.answered.set(self.answered.get() + 1);
                }
                Err(failure) => {
                    let mut failures = self.failures.borrow_mut();
                    let (count, longest) = failures.entry(failure).or_default();
                    (*count, *longest) = (*count + 1, start.elapsed().max(*longest));
                }
            }
            sleep(Duration::from_millis(size(50, 5))).await;
        }
    }

    async fn call(&self, request: Request, connections: &Connections) -> Result<Value, String> {
        const BROKEN: &str = "The connection failed";
        let mut response =
            request.send_on(connections, &self.server.url).await.map_err(|_| BROKEN)?.last().await;
        if let Some(message) = response["error"]["message"].as_str() {
            assert!(
                message.contains("try again") || message.contains("outcome is unknown"),
                "unclear: {message}"
            );
            return Err(message.into());
        }
        if response.is_null() {
            Err(BROKEN.into())
        } else {
            Ok(response["result"]["structuredContent"]["value"].take())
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
        let (pods, enough) = (pods.await, self.answered.get() + size(20, 2000));
        eventually(async || require(self.answered.get() > enough, "no call is answered")).await;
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
