//! Starting an adapter and a fixture on loopback, and reading what they log.

use std::io::PipeWriter;
use std::path::{Path, PathBuf};
use std::process::Command;

use http::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::program::{ADAPTER, Log, Program};
use crate::support::{Reply, Request, eventually, metrics, require};

/// Each era on each transport.
pub const EVERY_KIND: [&str; 5] = [
    "--eras modern",
    "--eras legacy",
    "--eras modern --listen 127.0.0.1:0",
    "--eras legacy --listen 127.0.0.1:0",
    "--eras legacy --listen 127.0.0.1:0 --sse",
];

pub fn fixture() -> PathBuf {
    let path = Path::new(ADAPTER).with_file_name("examples/fixture");
    assert!(path.exists(), "build the fixture first: cargo build --examples");
    path
}

pub fn signal(pid: &Value, signal: Signal) {
    kill_process(Pid::from_raw(pid.as_i64().unwrap().try_into().unwrap()).unwrap(), signal).unwrap();
}

/// A zombie still has an entry in /proc, so this also waits for it to be reaped.
pub async fn until_gone(pid: &Value) {
    assert!(pid.is_u64());
    eventually(async || require(!Path::new(&format!("/proc/{pid}")).exists(), pid)).await;
}

pub struct Setup {
    fixture_flags: String,
    has_fixture: bool,
    spec: Option<String>,
    stdout: Option<PipeWriter>,
    pub command: Command,
    pub folder: TempDir,
}

impl Setup {
    /// `FOLDER` in the flags stands for the test's own folder.
    pub fn new(fixture_flags: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(ADAPTER);
        command
            .args(["serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"])
            .env("TMPDIR", folder.path());
        Self {
            fixture_flags: fixture_flags.replace("FOLDER", folder.path().to_str().unwrap()),
            has_fixture: true,
            spec: None,
            stdout: None,
            command,
            folder,
        }
    }

    /// In front of a server of the test's own.
    pub fn upstream(url: &str) -> Self {
        Self::alone().flag(&format!("--upstream={url}"))
    }

    /// With no server but the one that later flags or its spec name.
    pub fn alone() -> Self {
        Self { has_fixture: false, ..Self::new("") }
    }

    /// Fields of an `MCPServer` spec, in YAML's flow style.
    pub fn spec(self, fields: &str) -> Self {
        Self { spec: Some(fields.to_owned()), ..self }
    }

    /// `PerCaller`, with further `stdio` fields.
    pub fn per_caller(self, fields: &str) -> Self {
        self.spec(&format!("auth: {{anonymous: true}}, stdio: {{mode: PerCaller, {fields}}}"))
    }

    /// Where the audit lines go, in place of the log.
    pub fn stdout(self, pipe: PipeWriter) -> Self {
        Self { stdout: Some(pipe), ..self }
    }

    pub fn flag(mut self, flag: &str) -> Self {
        self.command.arg(flag);
        self
    }

    pub async fn start(mut self) -> Adapter {
        let (log, flags) = (Log::default(), self.fixture_flags.split_whitespace());
        if let Some(fields) = &self.spec {
            let file = self.folder.path().join("server.yaml");
            let head = "apiVersion: mcp-operator.dev/v1alpha1\nkind: MCPServer\nmetadata: {name: test}";
            let image = if fields.contains("remote:") { "" } else { "image: unused, command: [unused]," };
            std::fs::write(&file, format!("{head}\nspec: {{{image} {fields}}}")).unwrap();
            self.command.arg("--file").arg(file);
        }
        let mut server = None;
        if self.fixture_flags.contains("--listen") {
            server = Some(Program::start(Command::new(fixture()).args(flags), &log));
            let listening = log.line(|line| line["fixture"] == "listening").await;
            self.command.args(["--upstream", listening["detail"].as_str().unwrap()]);
            self.command.args(self.fixture_flags.contains("--sse").then_some("--sse"));
        } else if self.has_fixture {
            self.command.arg("--").arg(fixture()).args(flags);
        }
        let program = Program::with_stdout(&mut self.command, self.stdout, &log);
        Adapter {
            url: log.url("serving MCP").await,
            admin: log.url("serving probes").await,
            log,
            program,
            server,
            folder: self.folder,
        }
    }

    pub async fn ready(self) -> Adapter {
        let adapter = self.start().await;
        adapter.until_readiness("ready").await;
        adapter
    }
}

pub struct Adapter {
    pub url: String,
    pub admin: String,
    pub log: Log,
    pub program: Program,
    pub server: Option<Program>,
    pub folder: TempDir,
}

impl Adapter {
    pub async fn send(&self, request: Request) -> Reply {
        request.send(&self.url).await
    }

    pub async fn tool(&self, name: &str, arguments: Value) -> Value {
        self.send(Request::tool(name, arguments)).await.value().await
    }

    pub async fn pid(&self) -> Value {
        self.tool("inspect", json!({})).await["pid"].take()
    }

    /// A call that has reached the server, and stays there until `release`.
    pub async fn waiting_call(&self) -> Reply {
        let mut reply =
            self.send(Request::tool("wait", json!({"for": self.folder.path().join("release")}))).await;
        assert_eq!(reply.next().await.unwrap()["method"], "notifications/progress");
        reply
    }

    pub fn release(&self) {
        std::fs::write(self.folder.path().join("release"), "").unwrap();
    }

    pub async fn until_readiness(&self, text: &str) {
        eventually(async || {
            let mut reply = Request::bare(Method::GET).send(&format!("{}/readyz", self.admin)).await;
            let said = reply.text().await;
            require(said.contains(text) && (reply.status == 200) == (text == "ready"), said)
        })
        .await;
    }

    /// The messages with this method that the server has logged so far.
    pub fn received(&self, method: &str) -> Vec<Value> {
        self.log.lines(|line| line["fixture"] == "received" && line["detail"]["method"] == method)
    }

    /// How many tool calls reached the server before now.
    pub async fn calls_so_far(&self) -> usize {
        self.send(Request::modern("example/extension", json!({}))).await.result().await;
        self.log.line(|line| line["detail"]["method"] == "example/extension").await;
        self.received("tools/call").len()
    }

    pub async fn until_cancelled(&self) {
        self.log.line(|line| line["fixture"] == "cancelled").await;
    }

    pub async fn counter(&self, name: &str) -> u64 {
        metrics::value(&self.admin, name).await as u64
    }
}
