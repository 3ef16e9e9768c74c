//! The gateways that are compared, and the members that they share: adapters in front of the echo server.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::load::{Load, read_reply, written};
use crate::support::clients::initialize;
use crate::support::process::Process;
use crate::support::program::ADAPTER;
use crate::support::{Request, connections, eventually, metrics, require};

const VERSION: &str = "2025-11-25";

/// The members run a copy of the adapter, or they would take a share of the gateway's memory.
static COPY: LazyLock<PathBuf> = LazyLock::new(|| {
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mcp-adapter");
    std::fs::copy(ADAPTER, &copy).unwrap();
    copy
});

/// A program that is killed with its descendants when this is dropped. What it writes goes to a file.
pub struct Started {
    child: Child,
    _folder: TempDir,
}

impl Started {
    fn new(command: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = std::fs::File::create(folder.path().join("log")).unwrap();
        command.current_dir(&folder).stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        Self { child: command.spawn().unwrap(), _folder: folder }
    }

    pub fn process(&self) -> Process {
        Process(self.child.id())
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        for process in self.process().family().into_iter().rev() {
            _ = rustix::process::kill_process(
                rustix::process::Pid::from_raw(process.0.cast_signed()).unwrap(),
                Signal::KILL,
            );
        }
        _ = self.child.wait();
    }
}

fn free_ports() -> [u16; 2] {
    [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|it| it.local_addr().unwrap().port())
}

pub struct Member {
    url: String,
    admin: String,
    tools: usize,
    pub program: Started,
}

impl Member {
    pub async fn start(count: usize, tools: usize) -> Vec<Self> {
        let mut all = Vec::new();
        for _ in 0..count {
            let ([port, admin], mut adapter) = (free_ports(), Command::new(&*COPY));
            adapter.args([
                "serve",
                &format!("--listen=127.0.0.1:{port}"),
                &format!("--admin-listen=127.0.0.1:{admin}"),
                "--",
            ]);
            adapter
                .arg(Path::new(ADAPTER).with_file_name("examples/echo"))
                .env("TOOL_COUNT", tools.to_string());
            let (url, admin) = (format!("http://127.0.0.1:{port}/mcp"), format!("http://127.0.0.1:{admin}"));
            let program = Started::new(&mut adapter);
            metrics::until(&admin, "mcp_adapter_server_up", 1.0).await;
            all.push(Self { url, admin, tools, program });
        }
        all
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://").trim_end_matches("/mcp")
    }

    /// How many pages of tools it has been asked for.
    pub async fn lists(&self) -> f64 {
        metrics::value(&self.admin, "mcp_adapter_requests_total method=tools/list").await
    }
}

#[derive(Clone, Copy)]
pub struct Contender {
    pub name: &'static str,
    /// Its name in `peer.py`, which is also that of its Python environment.
    pub peer: Option<&'static str>,
    /// What it puts between a prefix and a tool's name.
    pub separator: char,
}

/// A gateway, and a client of 2025-11-25, which is the newest revision that all of them speak.
pub struct Running {
    pub address: String,
    session: Option<String>,
    echo: String,
    program: Started,
}

impl Contender {
    /// Returns once it lists every member's tools.
    pub async fn start(&self, members: &[Member]) -> Running {
        let [port, _] = free_ports();
        let pairs = members.iter().enumerate().map(|(number, it)| format!("m{number}={}", it.url));
        let mut command;
        match self.peer {
            Some(peer) => {
                command = Command::new(format!(
                    "{}/gateways/{peer}/bin/python",
                    std::env::var("E2E_TOOLS").unwrap()
                ));
                command
                    .args([
                        concat!(env!("CARGO_MANIFEST_DIR"), "/bench/gateway/peer.py"),
                        peer,
                        &port.to_string(),
                    ])
                    .args(pairs)
            }
            None => {
                command = Command::new(ADAPTER);
                command
                    .args(["serve", &format!("--listen=127.0.0.1:{port}")])
                    .args(pairs.map(|it| format!("--member={it}")))
            }
        };
        let (program, address) = (Started::new(&mut command), format!("127.0.0.1:{port}"));
        let url = format!("http://{address}/mcp");
        let handshake =
            eventually(async || initialize(VERSION, json!({})).send_on(&connections(), &url).await).await;
        let session = handshake.header("mcp-session-id").map(String::from);
        let running = Running { address, session, echo: format!("m0{}echo", self.separator), program };
        running.message("notifications/initialized", json!({})).send(&url).await;
        let expected = members.iter().map(|it| it.tools).sum::<usize>();
        eventually(async || {
            running.list().await.and_then(|(_, tools)| require(tools == expected, (self.name, tools)))
        })
        .await;
        running
    }
}

impl Running {
    fn message(&self, method: &str, params: Value) -> Request {
        let request = Request::post(json!({"jsonrpc": "2.0", "method": method, "params": params}));
        self.session
            .iter()
            .fold(request.header("mcp-protocol-version", VERSION), |it, id| it.header("mcp-session-id", id))
    }

    /// Calls of the first member's `echo`.
    pub fn load(&self) -> Load {
        Load::new(&self.address, 200, |arguments| {
            self.message("tools/call", json!({"name": self.echo, "arguments": arguments}))
        })
    }

    /// How long all pages of the tools took to arrive, and how many tools they had.
    pub async fn list(&self) -> Result<(Duration, usize), String> {
        let mut stream = TcpStream::connect(&self.address).await.map_err(|error| error.to_string())?;
        let (mut time, mut tools, mut params, mut reply) =
            (Duration::ZERO, 0, json!({}), Vec::with_capacity(1 << 20));
        loop {
            let (request, began) = (
                written(&self.message("tools/list", params).edit(|body| body["id"] = 1.into())),
                Instant::now(),
            );
            stream.write_all(&request).await.unwrap();
            read_reply(&mut stream, &mut reply).await;
            time += began.elapsed();
            let text = String::from_utf8_lossy(&reply);
            tools += text.matches(r#""inputSchema""#).count();
            match text.split_once(r#""nextCursor":""#).and_then(|(_, rest)| rest.split('"').next()) {
                Some(cursor) => params = json!({"cursor": cursor}),
                None => return Ok((time, tools)),
            }
        }
    }

    /// The proportional set size of the gateway and its helpers.
    pub fn mebibytes(&self) -> f64 {
        let all = self.program.process().family().into_iter();
        all.map(|process| process.kibibytes("smaps_rollup", "Pss")).sum::<u64>() as f64 / 1024.0
    }
}
