//! Driving the cluster as a user would, with kubectl.

use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::invalid::manifest;
use crate::support::clients::Balancer;
use crate::support::process::Process;
use crate::support::{Request, eventually, metrics, require};

/// Spec fields for the fixture server on each transport. They end with a comma.
pub const STDIO: &str = "image: 'localhost/fixture:1', command: [fixture],";
pub const HTTP: &str =
    "image: 'localhost/fixture:1', args: [--listen, '127.0.0.1:8080'], transport: streamable-http,";
/// Where pods can reach a server that a test runs.
pub const NODE: &str = "10.244.0.1";
pub const OPEN: &str = "auth: {anonymous: true},";
pub const API: &str = "apis/mcp-operator.dev/v1alpha1";

/// A file under the folder of installed tools.
pub fn tool(path: &str) -> PathBuf {
    PathBuf::from(std::env::var("E2E_TOOLS").expect("run these tests with e2e/test")).join(path)
}

fn assert_own_cluster() {
    let ours = std::env::var("KUBECACHEDIR").is_ok()
        && std::fs::read_to_string("/proc/sys/kernel/hostname").is_ok_and(|name| name == "node\n");
    assert!(ours, "run these tests with e2e/test, so that they cannot touch another cluster");
}

/// For what is done most often, since it costs far less than kubectl.
async fn client() -> kube::Client {
    assert_own_cluster();
    kube::Client::try_default().await.unwrap()
}

/// Runs a program, and returns its stdout or else everything that it wrote.
pub async fn run(command: &mut Command, input: &str) -> Result<String, String> {
    match outcome(command, input).await {
        (Some(0), stdout, _) => Ok(stdout),
        (_, stdout, stderr) => Err(format!("{command:?}: {stdout}{stderr}")),
    }
}

/// A program's exit code, stdout and stderr.
pub async fn outcome(command: &mut Command, input: &str) -> (Option<i32>, String, String) {
    assert_own_cluster();
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = tokio::time::timeout(3 * crate::support::DEADLINE, child.wait_with_output())
        .await
        .expect("the program hangs")
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    (output.status.code(), stdout, stderr)
}

/// Runs containerd's own command line, for what kubectl cannot do.
pub async fn ctr(arguments: &str) {
    run(Command::new("ctr").args(["--namespace", "k8s.io"]).args(arguments.split(' ')), "").await.unwrap();
}

/// A namespace of one test's own, which enforces the `restricted` Pod Security Standard.
pub struct Namespace(pub String, kube::Client);

impl Namespace {
    pub async fn new(name: &str) -> Self {
        let name = format!("{name}-{}", std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() % 100_000);
        let metadata = json!({"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
        let (client, namespace) = (client().await, json!({"metadata": metadata}).to_string());
        let create = http::Request::post("/api/v1/namespaces").body(namespace.into()).unwrap();
        client.request_text(create).await.unwrap();
        Self(name, client)
    }

    /// The arguments are separated by spaces.
    pub async fn try_kubectl(&self, arguments: &str, input: &str) -> Result<String, String> {
        run(Command::new("kubectl").args(["--namespace", &self.0]).args(arguments.split_whitespace()), input)
            .await
    }

    pub async fn kubectl(&self, arguments: &str) -> String {
        self.try_kubectl(arguments, "").await.unwrap()
    }

    pub async fn apply(&self, manifests: &str) {
        self.try_kubectl("apply -f -", manifests).await.unwrap();
    }

    pub async fn get(&self, what: &str) -> Value {
        self.try_kubectl(&format!("get {what} -o json"), "")
            .await
            .map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
    }

    pub async fn read(&self, api: &str, path: &str) -> Value {
        let request =
            http::Request::get(format!("/{api}/namespaces/{}/{path}", self.0)).body(Vec::new()).unwrap();
        self.1.request(request).await.unwrap_or_default()
    }

    pub async fn merge(&self, api: &str, path: &str, patch: Value) -> kube::Result<String> {
        let request = http::Request::patch(format!("/{api}/namespaces/{}/{path}", self.0));
        let request = request.header("content-type", "application/merge-patch+json");
        self.1.request_text(request.body(patch.to_string().into()).unwrap()).await
    }

    /// Applies an `MCPServer` with these spec fields, in YAML's flow style.
    pub async fn server(&self, name: &str, fields: &str) -> Server<'_> {
        self.apply(&manifest(name, fields)).await;
        self.existing(name)
    }

    pub async fn gateway(&self, name: &str, fields: &str) -> Server<'_> {
        self.apply(&manifest(name, fields).replace("MCPServer", "MCPGateway")).await;
        Server { resource: "mcpgateways", ..self.existing(name) }
    }

    pub fn existing(&self, name: &str) -> Server<'_> {
        Server {
            resource: "mcpservers",
            namespace: self,
            name: name.into(),
            url: format!("http://{name}.{}.svc/mcp", self.0),
        }
    }
}

impl Drop for Namespace {
    /// A failed test's objects stay, to be looked at.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            _ = std::process::Command::new("kubectl")
                .args(["delete", "namespace", &self.0, "--wait=false"])
                .output();
        }
    }
}

/// Or a gateway.
pub struct Server<'n> {
    resource: &'static str,
    pub namespace: &'n Namespace,
    pub name: String,
    pub url: String,
}

impl Server<'_> {
    pub async fn patch(&self, spec: Value) {
        self.namespace.merge(API, &self.path(), json!({"spec": spec})).await.unwrap();
    }

    pub async fn object(&self) -> Value {
        self.namespace.read(API, &self.path()).await
    }

    fn path(&self) -> String {
        format!("{}/{}", self.resource, self.name)
    }

    pub async fn status(&self) -> Status {
        Status(self.object().await["status"].take())
    }

    /// The status, once it describes the current spec and `Ready` has this reason.
    pub async fn until(&self, reason: &str) -> Status {
        self.until_condition("Ready", reason).await
    }

    pub async fn until_condition(&self, kind: &str, reason: &str) -> Status {
        eventually(async || {
            let mut server = self.object().await;
            let status = Status(server["status"].take());
            let current = status.0["observedGeneration"] == server["metadata"]["generation"];
            require(
                current && status.condition(kind)["reason"] == reason,
                (&self.name, reason, status.condition(kind)),
            )
            .map(|()| status)
        })
        .await
    }

    /// Waits until the server is ready and the node routes its Service.
    pub async fn serving(&self) -> Status {
        let status = self.until("Serving").await;
        let connections = crate::support::connections();
        eventually(async || Request::bare(http::Method::OPTIONS).send_on(&connections, &self.url).await)
            .await;
        status
    }

    /// Waits until a gateway and all its members serve.
    pub async fn whole(&self) -> Status {
        self.serving().await;
        self.until_condition("MembersReady", "Serving").await
    }

    /// A settled server is looked at once a minute. This changes its pods, since a change of the server
    /// itself would void the status that a slow reconcile is about to write. A pod may be gone by then.
    pub async fn wake_operator(&self) {
        let now = format!("{:?}", std::time::UNIX_EPOCH.elapsed().unwrap());
        for pod in self.pods().await {
            let change = json!({"metadata": {"annotations": {"woken": now}}});
            match self.namespace.merge("api/v1", &format!("pods/{}", pod.name()), change).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => {}
                patched => _ = patched.unwrap(),
            }
        }
    }

    /// Waits for an Event of this type and reason whose message has these words.
    pub async fn until_event(&self, kind: &str, reason: &str, words: &str) {
        let path =
            format!("events?fieldSelector=involvedObject.name={},type={kind},reason={reason}", self.name);
        eventually(async || {
            let events = self.namespace.read("api/v1", &path).await;
            let mut messages = events["items"].as_array().into_iter().flatten().map(|it| &it["message"]);
            require(messages.any(|it| it.as_str().unwrap().contains(words)), (&path, words, &events))
        })
        .await;
    }

    /// The serving pods that are not being deleted.
    pub async fn pods(&self) -> Vec<Pod> {
        let selector = format!("mcp-operator.dev/server={},mcp-operator.dev/role=serving", self.name);
        let list = self.namespace.read("api/v1", &format!("pods?labelSelector={selector}")).await;
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
            .cloned()
            .map(Pod)
            .collect()
    }

    /// A round robin over the pods that exist now.
    pub async fn balancer(&self) -> Balancer {
        Balancer::new(self.pods().await.iter().map(Pod::url))
    }

    pub async fn tool(&self, name: &str, arguments: Value) -> Value {
        Request::tool(name, arguments).send(&self.url).await.value().await
    }
}

pub struct Status(pub Value);

impl Status {
    pub fn condition(&self, kind: &str) -> Value {
        self.0["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|condition| condition["type"] == kind)
            .cloned()
            .unwrap_or_default()
    }

    pub fn holds(&self, kind: &str) -> bool {
        self.condition(kind)["status"] == "True"
    }

    /// Each revision's number, outcome and any reason.
    pub fn history(&self) -> Vec<String> {
        let line = |it: &Value| {
            format!(
                "{} {} {}",
                it["number"],
                it["outcome"].as_str().unwrap(),
                it["reason"].as_str().unwrap_or_default()
            )
        };
        self.0["history"]
            .as_array()
            .unwrap()
            .iter()
            .map(|revision| line(revision).trim_end().to_owned())
            .collect()
    }

    pub fn message(&self) -> String {
        self.condition("Ready")["message"].as_str().unwrap().to_owned()
    }
}

pub struct Pod(pub Value);

impl Pod {
    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap()
    }

    pub fn is_ready(&self) -> bool {
        Status(self.0["status"].clone()).holds("Ready")
    }

    /// The first process of one of its containers.
    pub fn process(&self, container: &str) -> Process {
        let mut containers = self.0["status"]["containerStatuses"].as_array().unwrap().iter();
        first_process(containers.find(|it| it["name"] == container).unwrap()).unwrap()
    }

    /// The same for each container that runs.
    pub fn processes(&self) -> Vec<Process> {
        self.0["status"]["containerStatuses"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(first_process)
            .collect()
    }

    /// As behind a policy that drops them.
    pub async fn lose_packets_to(&self, other: &Self) {
        let (own, ip) = (self.process("adapter").0.to_string(), other.0["status"]["podIP"].as_str().unwrap());
        run(
            Command::new("nsenter").args(["--net", "--target", &own, "ip", "route", "add", "blackhole", ip]),
            "",
        )
        .await
        .unwrap();
    }

    /// Where a path of one of its containers is, as seen from outside.
    pub fn path(&self, container: &str, path: &str) -> PathBuf {
        format!("/proc/{}/root{path}", self.process(container).0).into()
    }

    pub fn restarts(&self) -> u64 {
        self.0["status"]["containerStatuses"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|it| it["restartCount"].as_u64())
            .sum()
    }

    pub fn address(&self, port: u16) -> String {
        format!("{}:{port}", self.0["status"]["podIP"].as_str().unwrap())
    }

    /// The MCP endpoint of this replica alone.
    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address(7780))
    }

    pub fn admin(&self) -> String {
        format!("http://{}", self.address(7781))
    }

    /// Those that it served or forwarded.
    pub async fn requests(&self) -> u64 {
        let text = metrics::text(&self.admin()).await;
        ["mcp_adapter_requests_total", "mcp_adapter_forwards_total"]
            .iter()
            .filter_map(|name| metrics::sum(&text, name))
            .sum::<f64>() as u64
    }
}

fn first_process(container: &Value) -> Option<Process> {
    let task = container["containerID"]
        .as_str()?
        .replace("containerd://", "/run/containerd/io.containerd.runtime.v2.task/k8s.io/");
    std::fs::read_to_string(task + "/init.pid").ok()?.parse().ok().map(Process)
}
